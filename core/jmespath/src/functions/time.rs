//! The functions on times. The local time zone is UTC, as in Kyverno's container.

use doorward_object::kubernetes::duration::{self, SECOND};
use doorward_object::kubernetes::layout::{self, EPOCH, RFC_3339, Time};
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{Answer, Call, Function, function};
use crate::Error;
use crate::Value::Bool;

/// Go rounds a time down to a multiple of a duration since the year 1.
const YEAR_ONE_TO_EPOCH: i128 = 62_135_596_800 * SECOND as i128;

pub(super) const FUNCTIONS: &[Function] = &[
    function("time_add", 2, |call| {
        let time = time(call, 0)?;
        written(call, Time { nanos: time.nanos + span(call, 1)?, ..time })
    }),
    function("time_after", 2, |call| Ok(Bool(time(call, 0)?.nanos > time(call, 1)?.nanos))),
    function("time_before", 2, |call| Ok(Bool(time(call, 0)?.nanos < time(call, 1)?.nanos))),
    function("time_between", 3, |call| {
        let between = time(call, 1)?.nanos + 1..time(call, 2)?.nanos;
        Ok(Bool(between.contains(&time(call, 0)?.nanos)))
    }),
    function("time_diff", 2, |call| difference(call, time(call, 0)?, time(call, 1)?)),
    // Kyverno ignores the arguments of these two.
    function("time_now", 0, |call| written(call, now())).or_more(),
    function("time_now_utc", 0, |call| written(call, now())).or_more(),
    function("time_parse", 2, time_parse),
    function("time_since", 3, time_since),
    function("time_to_cron", 1, |call| {
        let local = local(call, time(call, 0)?)?;
        let weekday = local.weekday().to_sunday_zero_offset();
        let fields = [local.minute(), local.hour(), local.day(), local.month(), weekday];
        call.string(&fields.map(|field| field.to_string()).join(" "))
    }),
    function("time_truncate", 2, |call| {
        let time = time(call, 0)?;
        let excess = (time.nanos + YEAR_ONE_TO_EPOCH).rem_euclid(span(call, 1)?.max(1));
        written(call, Time { nanos: time.nanos - excess, ..time })
    }),
    function("time_utc", 1, |call| written(call, Time { offset: 0, ..time(call, 0)? })),
];

fn now() -> Time {
    Time { nanos: jiff::Timestamp::now().as_nanosecond(), offset: 0 }
}

fn time(call: &Call<'_, '_>, place: usize) -> Result<Time, Error> {
    time_in(call, place, RFC_3339)
}

fn time_in(call: &Call<'_, '_>, place: usize, layout: &str) -> Result<Time, Error> {
    let text = call.text(place)?;
    call.meter.add_effort(10 + 4 * layout.len())?;
    let wanted =
        if layout == RFC_3339 { "a time in RFC 3339" } else { "a time in the given layout" };
    layout::parse(layout, text).ok_or_else(|| call.invalid(place, wanted))
}

fn span(call: &Call<'_, '_>, place: usize) -> Result<i128, Error> {
    let text = call.text(place)?;
    call.meter.add_effort(5 + 2 * text.len())?;
    call.meter.ensure_room(text.len())?;
    duration::parse(text).map(i128::from).ok_or_else(|| call.invalid(place, "a duration"))
}

/// The time on the clock of its own zone.
fn local(call: &Call<'_, '_>, time: Time) -> Result<DateTime, Error> {
    call.meter.add_effort(25)?;
    let nanos = time.nanos + i128::from(time.offset) * i128::from(SECOND);
    let local =
        SignedDuration::try_from_nanos_i128(nanos).and_then(|span| EPOCH.checked_add(span).ok());
    local.ok_or_else(|| call.fails("the year has more than four digits"))
}

/// Writes RFC 3339, in whole seconds.
fn written<'a>(call: &Call<'_, 'a>, time: Time) -> Answer<'a> {
    let local = local(call, time)?;
    let minutes = time.offset / 60;
    let zone = match time.offset {
        0 => "Z".to_owned(),
        _ if minutes < 0 => format!("-{:02}:{:02}", -minutes / 60, -minutes % 60),
        _ => format!("+{:02}:{:02}", minutes / 60, minutes % 60),
    };
    let era = if local.year() < 0 { "-" } else { "" };
    let year = local.year().abs();
    call.string(&format!("{era}{year:04}{}{zone}", local.strftime("-%m-%dT%H:%M:%S")))
}

/// As in Go, a difference of more than 292 years is cut to that.
fn difference<'a>(call: &Call<'_, 'a>, start: Time, end: Time) -> Answer<'a> {
    call.meter.add_effort(20)?;
    let nanos = (end.nanos - start.nanos).clamp(i64::MIN.into(), i64::MAX.into());
    call.string(&duration::format(nanos as i64))
}

/// A layout that is an integer, even `2006`, stands for seconds since 1970.
fn time_parse<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let layout = call.text(0)?;
    if layout.parse::<i64>().is_err() {
        return written(call, time_in(call, 1, layout)?);
    }
    let seconds: i64 = call.text(1)?.parse().map_err(|_| call.invalid(1, "a count of seconds"))?;
    written(call, Time { nanos: i128::from(seconds) * i128::from(SECOND), offset: 0 })
}

fn time_since<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let given = call.text(0)?;
    let layout = if given.is_empty() { RFC_3339 } else { given };
    let end = if call.text(2)?.is_empty() { now() } else { time_in(call, 2, layout)? };
    difference(call, time_in(call, 1, layout)?, end)
}
