//! Durations and timestamps.

use std::fmt;

use doorward_object::kubernetes::duration::{self, SECOND};
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::tz::{Offset, TimeZone};

use super::{Function, global, invalid, method, overflow, takes};
use crate::Value::{self, Duration, Int, String, Timestamp};
use crate::cost::Cost;
use crate::{Error, Meter, Result};

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// Go's zero time.
const ZERO: DateTime = civil::datetime(1, 1, 1, 0, 0, 0, 0);

/// The string is a time zone.
const PARTS: &[&str] = &["timestamp -> int", "timestamp, string -> int"];

pub(super) const FUNCTIONS: &[Function] = &[
    global(
        "duration",
        &["duration -> duration", "int -> duration", "string -> duration"],
        Cost::One,
        takes! { |_|
            [Duration(nanos)] => Duration(*nanos),
            // The API server declares this conversion, but does not have it.
            [Int(_)] => Err::<Value<'_>, _>(Error::new("an int is no duration; write one such as '90s'"))?,
            [String(text)] => Duration(duration::parse(text).ok_or_else(|| invalid(text, "a duration such as 1h30m"))?),
        },
    ),
    global(
        "timestamp",
        &["timestamp -> timestamp", "int -> timestamp", "string -> timestamp"],
        Cost::One,
        takes! { |_|
            [Timestamp(time)] => Timestamp(*time),
            [Int(seconds)] => Timestamp(Time { utc: EPOCH, offset: 0 }.plus(i128::from(*seconds) * i128::from(SECOND))?),
            [String(text)] => {
                Timestamp(Time::parse(text).ok_or_else(|| invalid(text, "a timestamp such as 2027-03-01T12:00:00Z"))?)
            },
        },
    ),
    method(
        "getHours",
        &["duration -> int"],
        Cost::One,
        takes!(|_| [Duration(nanos)] => Int(nanos / (3600 * SECOND))),
    ),
    method(
        "getMinutes",
        &["duration -> int"],
        Cost::One,
        takes!(|_| [Duration(nanos)] => Int(nanos / (60 * SECOND))),
    ),
    method(
        "getSeconds",
        &["duration -> int"],
        Cost::One,
        takes!(|_| [Duration(nanos)] => Int(nanos / SECOND)),
    ),
    method(
        "getMilliseconds",
        &["duration -> int"],
        Cost::One,
        takes!(|_| [Duration(nanos)] => Int(nanos / 1_000_000)),
    ),
    method("getFullYear", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, DateTime::year)
    }),
    method("getMonth", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, |time| time.month() - 1)
    }),
    method("getDayOfYear", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, |time| time.day_of_year() - 1)
    }),
    method("getDate", PARTS, Cost::One, |arguments, meter| part(arguments, meter, DateTime::day)),
    method("getDayOfMonth", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, |time| time.day() - 1)
    }),
    method("getDayOfWeek", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, |time| time.weekday().to_sunday_zero_offset())
    }),
    method("getHours", PARTS, Cost::One, |arguments, meter| part(arguments, meter, DateTime::hour)),
    method("getMinutes", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, DateTime::minute)
    }),
    method("getSeconds", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, DateTime::second)
    }),
    method("getMilliseconds", PARTS, Cost::One, |arguments, meter| {
        part(arguments, meter, DateTime::millisecond)
    }),
];

/// An instant in the years 1 to 9999.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub utc: DateTime,
    /// The UTC offset that the timestamp was written with, in seconds. Only `string()` shows it.
    offset: i32,
}

impl Time {
    pub(super) fn now() -> Self {
        Self { utc: Offset::UTC.to_datetime(jiff::Timestamp::now()), offset: 0 }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.utc == ZERO
    }

    /// Rounds down to a multiple of `nanos` since the zero time, as Go does.
    pub(super) fn truncated(self, nanos: i64) -> Result<Self> {
        self.plus(-(self.utc.duration_since(ZERO).as_nanos() % i128::from(nanos.max(1))))
    }

    /// The time on the clock of the zone that it was written in.
    pub(super) fn local(self) -> DateTime {
        self.at(self.offset)
    }

    /// Parses strict RFC 3339. The shape is checked here because `jiff` accepts many more forms.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (local, offset) = match text.strip_suffix('Z') {
            Some(local) => (local, 0),
            None => {
                let (local, zone) = text.split_at_checked(text.len().checked_sub(6)?)?;
                if !has_shape(zone.strip_prefix(['+', '-'])?, "00:00") {
                    return None;
                }
                (local, fixed_offset(zone)?)
            }
        };
        let (whole, fraction) = local.split_once(['.', ',']).unwrap_or((local, "0"));
        let is_digits = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits || !has_shape(whole, "0000-00-00T00:00:00") || whole.ends_with("60") {
            return None;
        }
        let local = format!("{whole}.{fraction:.9}").parse().ok()?;
        Self { utc: local, offset }.plus(-i128::from(offset) * i128::from(SECOND)).ok()
    }

    pub(super) fn plus(self, nanos: i128) -> Result<Self> {
        let span = SignedDuration::try_from_nanos_i128(nanos).ok_or_else(overflow)?;
        let utc = self.utc.checked_add(span).ok().filter(|utc| utc.year() > 0);
        Ok(Self { utc: utc.ok_or_else(overflow)?, ..self })
    }

    pub(super) fn seconds(self) -> i64 {
        self.utc.duration_since(EPOCH).as_nanos().div_euclid(SECOND.into()) as i64
    }

    fn at(self, offset: i32) -> DateTime {
        self.utc.saturating_add(SignedDuration::from_secs(offset.into()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let local = self.local();
        let minutes = self.offset.abs() / 60;
        match self.offset {
            0 => write!(f, "{local}Z"),
            offset => write!(
                f,
                "{local}{}{:02}:{:02}",
                if offset < 0 { '-' } else { '+' },
                minutes / 60,
                minutes % 60
            ),
        }
    }
}

/// Whether `text` matches `shape`, in which each `0` stands for any digit.
pub(super) fn has_shape(text: &str, shape: &str) -> bool {
    let fits = |(given, wanted): (u8, u8)| {
        if wanted == b'0' { given.is_ascii_digit() } else { given == wanted }
    };
    text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

fn fixed_offset(zone: &str) -> Option<i32> {
    let (hours, minutes) = zone.split_once(':')?;
    let hours = hours.parse::<i8>().ok()?;
    let minutes = minutes.parse::<u8>().ok()?;
    let seconds = i32::from(hours).abs() * 3600 + i32::from(minutes) * 60;
    (hours.unsigned_abs() <= 24 && minutes <= 60).then_some(if zone.starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

fn part<'a, N: Into<i64>>(
    arguments: &[Value<'a>],
    meter: &Meter,
    read: fn(DateTime) -> N,
) -> Result<Value<'a>> {
    let local = match arguments {
        [Timestamp(time)] => time.utc,
        [Timestamp(time), String(zone)] => {
            meter.add_effort(20)?;
            let named = || {
                let zone =
                    if zone.is_empty() { TimeZone::UTC } else { TimeZone::get(zone).ok()? };
                Some(zone.to_offset(Offset::UTC.to_timestamp(time.utc).ok()?).seconds())
            };
            time.at(fixed_offset(zone)
                .or_else(named)
                .ok_or_else(|| invalid(zone, "a time zone"))?)
        }
        _ => return Err(Error::Mismatch),
    };
    Ok(Int(read(local).into()))
}
