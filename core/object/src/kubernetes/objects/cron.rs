//! The schedule and the time zone of a CronJob.

use crate::kubernetes::Form::{self, Like};
use crate::kubernetes::change::Change;
use crate::kubernetes::duration;

const SCHEDULE: Form = Like(
    "a schedule of minute, hour, day, month and weekday, such as \"15 3 * * MON\", or one such as @daily",
    is_schedule,
);

pub(super) const TIME_ZONE: Form = Like("a time zone such as Europe/Lisbon", |name| {
    let zones = jiff::tz::db();
    // The lookup ignores case, and the API server's does not. A machine without a database of time
    // zones cannot tell.
    zones.get(name).is_ok_and(|zone| zone.iana_name() == Some(name))
        || zones.is_definitively_empty() && !name.is_empty()
});

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// For each part of a schedule: its least and greatest value, and the names of its values.
const PARTS: [(u32, u32, &[&str]); 5] =
    [(0, 59, &[]), (0, 23, &[]), (1, 31, &[]), (1, 12, &MONTHS), (0, 6, &DAYS)];

/// Only a CronJob that already begins its schedule with a time zone may go on doing so.
pub(super) fn check_schedule(cron_job: Change<'_>) {
    let spec = cron_job.get("spec");
    let schedule = spec.get("schedule");
    let given = schedule.new.text();
    let may_have_zone = schedule.old_text().contains("TZ") && !spec.new.get("timeZone").is_set();
    let zoned = given.strip_prefix("TZ=").or(given.strip_prefix("CRON_TZ="));
    match zoned.and_then(|rest| rest.split_once(' ')) {
        Some((_, times)) if may_have_zone => SCHEDULE.check(schedule.new, times.trim()),
        _ => SCHEDULE.check(schedule.new, &given),
    }
}

fn is_schedule(given: &str) -> bool {
    if let Some(word) = given.strip_prefix('@') {
        return ["yearly", "annually", "monthly", "weekly", "daily", "midnight", "hourly"]
            .contains(&word)
            || word.strip_prefix("every ").and_then(duration::parse).is_some();
    }
    let parts = Vec::from_iter(given.split_whitespace());
    parts.len() == PARTS.len()
        && parts.iter().zip(PARTS).all(|(part, bounds)| {
            part.split(',').filter(|range| !range.is_empty()).all(|range| is_range(range, bounds))
        })
}

fn is_range(range: &str, (least, most, names): (u32, u32, &[&str])) -> bool {
    let value = |word: &str| {
        let named = (least..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(word));
        named
            .map(|(value, _)| value)
            .or(word.parse().ok())
            .filter(|number| (least..=most).contains(number))
    };
    let (span, step) = range.split_once('/').unwrap_or((range, "1"));
    let (from, to) = span.split_once('-').unwrap_or((span, span));
    let is_span = matches!(from, "*" | "?")
        || value(from).zip(value(to)).is_some_and(|(from, to)| from <= to);
    is_span && step.parse::<u64>().is_ok_and(|step| step > 0)
}
