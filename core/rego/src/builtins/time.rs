//! The functions on times, which are nanoseconds since 1970. The local zone is UTC, as in
//! Gatekeeper's container.

use doorward_object::kubernetes::{duration, layout};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};

use super::Builtin;
use super::args::{Answer, Args, Output, Step, defined, require, row};
use super::ratio::Ratio;
use crate::Value;
use crate::value::Kind;

pub(super) const TABLE: &[Builtin] = &[
    row!("time.now_ns", 0, |args| {
        let now = args.call.now.get().unwrap_or_else(|| Timestamp::now().as_nanosecond() as i64);
        args.call.now.set(Some(now));
        Ok(Value::Int(now))
    }),
    row!("time.parse_ns", 2, |args| parse(args, named_layout(args.text(0)?), args.text(1)?)),
    row!("time.parse_rfc3339_ns", 1, |args| parse(args, layout::RFC_3339, args.text(0)?)),
    row!("time.parse_duration_ns", 1, parse_duration),
    row!("time.date", 1, |args| {
        let time = zoned(args, 0)?;
        integers(args, &fields(time.datetime())[..3])
    }),
    row!("time.clock", 1, |args| {
        let time = zoned(args, 0)?;
        integers(args, &fields(time.datetime())[3..])
    }),
    row!("time.weekday", 1, |args| args.new_string(&zoned(args, 0)?.strftime("%A").to_string())),
    row!("time.add_date", 4, add_date),
    row!("time.diff", 2, diff),
    row!("time.format", 1, format),
];

fn named_layout(name: &str) -> &str {
    match name {
        "ANSIC" => "Mon Jan _2 15:04:05 2006",
        "UnixDate" => "Mon Jan _2 15:04:05 MST 2006",
        "RubyDate" => "Mon Jan 02 15:04:05 -0700 2006",
        "RFC822" => "02 Jan 06 15:04 MST",
        "RFC822Z" => "02 Jan 06 15:04 -0700",
        "RFC850" => "Monday, 02-Jan-06 15:04:05 MST",
        "RFC1123" => "Mon, 02 Jan 2006 15:04:05 MST",
        "RFC1123Z" => "Mon, 02 Jan 2006 15:04:05 -0700",
        "RFC3339" => layout::RFC_3339,
        "RFC3339Nano" => "2006-01-02T15:04:05.999999999Z07:00",
        _ => name,
    }
}

fn nanoseconds<'a>(count: i128) -> Answer<'a> {
    defined(count.try_into().ok()).map(Value::Int)
}

fn integers<'a>(args: &Args<'_, 'a>, numbers: &[i64]) -> Answer<'a> {
    args.new_array(numbers.iter().copied().map(Value::Int).collect())
}

fn parse<'a>(args: &Args<'_, 'a>, layout: &str, text: &str) -> Answer<'a> {
    args.meter.add_effort(10 + 8 * layout.len())?;
    nanoseconds(defined(layout::parse(layout, text))?.nanos)
}

/// OPA adds days, weeks and years to Go's units.
fn parse_duration<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut in_hours = args.output();
    for part in args.worked_text(0, 2)?.split_inclusive(['d', 'w', 'y']) {
        let hours = match part.chars().next_back() {
            Some('d') => 24.0,
            Some('w') => 7.0 * 24.0,
            Some('y') => 365.0 * 24.0,
            _ => {
                in_hours.push(part)?;
                continue;
            }
        };
        let part = &part[..part.len() - 1];
        let before = part.trim_end_matches(|next: char| next.is_ascii_digit() || next == '.');
        let amount: f64 = defined(part[before.len()..].parse().ok())?;
        in_hours.push(before)?;
        write!(in_hours, "{}h", amount * hours)?;
    }
    args.meter.add_effort(2 * in_hours.text.len())?;
    defined(duration::parse(&in_hours.text)).map(Value::Int)
}

/// Reads a time, or an array of a time and optionally its zone and a layout.
fn zoned(args: &Args<'_, '_>, place: usize) -> Step<Zoned> {
    let is_array = args.values[place].kind() == Kind::Array;
    let parts = if is_array { args.array(place)? } else { args.values[place..=place].into() };
    let count = Ratio::of(args, defined(parts.first())?)?.as_float();
    require(count.is_whole() && parts.get(2).is_none_or(|layout| layout.as_str().is_some()))?;
    let count = defined(i64::try_from(count.truncated()).ok())?;
    let zone = match parts.get(1).map(|name| args.text_of(name)).transpose()? {
        None | Some("" | "UTC" | "Local") => TimeZone::UTC,
        Some(name) => {
            args.meter.add_effort(500)?;
            // Go's names are case-sensitive.
            defined(TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name)))?
        }
    };
    Ok(defined(Timestamp::from_nanosecond(count.into()).ok())?.to_zoned(zone))
}

fn fields(time: DateTime) -> [i64; 6] {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i64::from);
    [time.year().into(), month, day, hour, minute, second]
}

/// As in Go, days beyond the end of a month run on into the next.
fn add_date<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let time = zoned(args, 0)?;
    let [year, month, day, ..] = fields(time.datetime()).map(i128::from);
    let months = 12 * (year + i128::from(args.int(1)?)) + month - 1 + i128::from(args.int(2)?);
    let days = day - 1 + i128::from(args.int(3)?);
    let moved = || {
        let year = months.div_euclid(12).try_into().ok()?;
        let first = Date::new(year, months.rem_euclid(12) as i8 + 1, 1).ok()?;
        let days = Span::new().try_days(i64::try_from(days).ok()?).ok()?;
        let clock = first.checked_add(days).ok()?.to_datetime(time.time());
        // Where the zone's offset changes, Go guesses it by reading the clock as UTC.
        let zone = time.time_zone();
        let guess = zone.to_offset(TimeZone::UTC.to_timestamp(clock).ok()?);
        zone.to_offset(guess.to_timestamp(clock).ok()?).to_timestamp(clock).ok()
    };
    nanoseconds(defined(moved())?.as_nanosecond())
}

/// The years, months, days, hours, minutes and seconds between two times, in the zone of the first.
fn diff<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let first = zoned(args, 0)?;
    let second = zoned(args, 1)?.with_time_zone(first.time_zone().clone());
    let earlier = (&first).min(&second);
    let start = fields(earlier.datetime());
    let mut between = fields((&first).max(&second).datetime());
    let units = [0, 12, earlier.days_in_month().into(), 24, 60, 60];
    for place in (0..between.len()).rev() {
        between[place] -= start[place];
        if between[place] < 0 && place > 0 {
            between[place] += units[place];
            between[place - 1] -= 1;
        }
    }
    integers(args, &between)
}

fn format<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let time = zoned(args, 0)?;
    let given = args.values[0].get(&Value::Int(2), args.meter)?;
    let given = given.as_ref().and_then(Value::as_str).filter(|layout| !layout.is_empty());
    let mut rest = named_layout(given.unwrap_or("RFC3339Nano"));
    let mut output = args.output();
    while let Some(next) = rest.chars().next() {
        args.meter.add_effort(10)?;
        let field = layout::field_at(rest);
        match field {
            Some(field) => write_field(&mut output, &time, field)?,
            None => output.push_char(next)?,
        }
        rest = &rest[field.map_or(next.len_utf8(), str::len)..];
    }
    output.finish()
}

fn write_field(output: &mut Output<'_>, time: &Zoned, field: &str) -> Step<()> {
    let directive = match field {
        "2006" => "%Y",
        "06" => return write!(output, "{:02}", time.year() % 100),
        "January" => "%B",
        "Jan" => "%b",
        "01" => "%m",
        "1" => "%-m",
        "Monday" => "%A",
        "Mon" => "%a",
        "02" => "%d",
        "2" => "%-d",
        "_2" => "%e",
        "002" => "%j",
        "__2" => "%_j",
        "15" => "%H",
        "03" => "%I",
        "3" => "%-I",
        "04" => "%M",
        "4" => "%-M",
        "05" => "%S",
        "5" => "%-S",
        "PM" => "%p",
        "pm" => "%P",
        "MST" => "%Z",
        _ if field.starts_with(['Z', '-']) => {
            return write_offset(output, time.offset().seconds(), field);
        }
        _ => {
            let digits = format!("{:09}", time.subsec_nanosecond());
            let digits = &digits[..digits.len().min(field.len() - 1)];
            let digits = if field.ends_with('9') { digits.trim_end_matches('0') } else { digits };
            return write!(output, "{}{digits}", if digits.is_empty() { "" } else { &field[..1] });
        }
    };
    write!(output, "{}", time.strftime(directive))
}

fn write_offset(output: &mut Output<'_>, seconds: i32, field: &str) -> Step<()> {
    if seconds == 0 && field.starts_with('Z') {
        return output.push("Z");
    }
    let size = seconds.abs();
    let separator = if field.contains(':') { ":" } else { "" };
    write!(output, "{}{:02}", if seconds <= -60 { '-' } else { '+' }, size / 3600)?;
    for part in [size / 60 % 60, size % 60].into_iter().take(field.matches("00").count()) {
        write!(output, "{separator}{part:02}")?;
    }
    Ok(())
}
