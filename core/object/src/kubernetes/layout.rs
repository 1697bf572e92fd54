//! Reads a time by one of Go's layouts, which show how the time `Mon Jan 2 15:04:05 MST 2006` looks.

use jiff::civil::{Date, DateTime};

use super::duration::SECOND;

/// The layout of RFC 3339, in whole seconds.
pub const RFC_3339: &str = "2006-01-02T15:04:05Z07:00";
/// The start of 1970.
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The parts of a layout that stand for a field. Each comes before the parts that it begins with.
const FIELDS: [&str; 32] = [
    "2006",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "002",
    "15",
    "1",
    "2",
    "_2",
    "__2",
    "3",
    "4",
    "5",
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "PM",
    "pm",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
];

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// An instant, with the zone in which it was written.
#[derive(Clone, Copy)]
pub struct Time {
    /// Nanoseconds since 1970.
    pub nanos: i128,
    /// The seconds by which its zone is ahead of UTC.
    pub offset: i32,
}

#[derive(Default)]
struct Reader<'t> {
    rest: &'t str,
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    day_of_year: Option<i32>,
    hour: i32,
    minute: i32,
    second: i32,
    nanos: i32,
    is_morning: bool,
    is_afternoon: bool,
    is_utc: bool,
    offset: Option<i32>,
    /// The offset in a name such as `GMT+3`. Go shows the time in it, but reads the clock as UTC.
    named_offset: i32,
}

/// Returns `None` if the text does not follow the layout, or names no real time.
pub fn parse(mut layout: &str, text: &str) -> Option<Time> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    while let Some(first) = layout.chars().next() {
        if let Some(field) = field_at(layout) {
            layout = &layout[field.len()..];
            reader.field(field, layout)?;
        } else if first == ' ' && (reader.rest.is_empty() || reader.rest.starts_with(' ')) {
            layout = layout.trim_start_matches(' ');
            reader.rest = reader.rest.trim_start_matches(' ');
        } else {
            layout = &layout[first.len_utf8()..];
            reader.rest = reader.rest.strip_prefix(first)?;
        }
    }
    reader.rest.is_empty().then(|| reader.time())?
}

fn count_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// The field with which a layout begins.
pub fn field_at(layout: &str) -> Option<&str> {
    if let Some(after) = layout.strip_prefix(['.', ',']) {
        let digits = &after[..count_digits(after)];
        let is_all = |digit| digits.bytes().all(|byte| byte == digit);
        return (!digits.is_empty() && (is_all(b'0') || is_all(b'9')))
            .then(|| &layout[..=digits.len()]);
    }
    let field = FIELDS.into_iter().chain(["Z07"]).find(|field| layout.starts_with(field))?;
    let is_word = matches!(field, "Jan" | "Mon")
        && layout[field.len()..].starts_with(|letter: char| letter.is_ascii_lowercase());
    (!is_word && !layout.starts_with("_2006")).then_some(field)
}

impl Reader<'_> {
    /// Reads up to `most` digits, and no fewer than `least`.
    fn number(&mut self, least: usize, most: usize) -> Option<i32> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        digits.parse().ok().filter(|_| length >= least)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Returns the place of the name that comes next, counted from one.
    fn name(&mut self, names: &[&str], is_short: bool) -> Option<i32> {
        for (place, name) in (1..).zip(names) {
            let name = if is_short { &name[..3] } else { name };
            if let Some((found, rest)) = self.rest.split_at_checked(name.len())
                && found.eq_ignore_ascii_case(name)
            {
                self.rest = rest;
                return Some(place);
            }
        }
        None
    }

    fn field(&mut self, field: &str, later: &str) -> Option<()> {
        let least = if field.starts_with('0') { field.len() } else { 1 };
        for _ in field.matches('_') {
            self.skip(" ");
        }
        match field {
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = 1969 + (self.number(2, 2)? + 31) % 100,
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, field == "Jan")?),
            "01" | "1" => {
                self.month = Some(self.number(least, 2).filter(|month| (1..=12).contains(month))?)
            }
            "Monday" | "Mon" => _ = self.name(&WEEKDAYS, field == "Mon")?,
            "02" | "2" | "_2" => self.day = Some(self.number(least, 2)?),
            "002" | "__2" => self.day_of_year = Some(self.number(least, 3)?),
            "15" => self.hour = self.number(1, 2).filter(|hour| *hour < 24)?,
            "03" | "3" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.minute = self.number(least, 2).filter(|minute| *minute < 60)?,
            "05" | "5" => {
                self.second = self.number(least, 2).filter(|second| *second < 60)?;
                // A fraction may follow the seconds even if the layout shows none.
                let next = later.char_indices().find_map(|(at, _)| field_at(&later[at..]));
                if !next.is_some_and(|next| next.starts_with(['.', ','])) {
                    self.fraction(usize::MAX);
                }
            }
            "PM" | "pm" if self.skip(field) => self.is_afternoon = true,
            "PM" => self.is_morning = self.skip("AM").then_some(true)?,
            "pm" => self.is_morning = self.skip("am").then_some(true)?,
            "MST" => self.zone_name()?,
            _ if field.starts_with('Z') && self.skip("Z") => self.is_utc = true,
            _ if field.starts_with(['Z', '-']) => self.offset = Some(self.offset(&field[1..])?),
            _ if field.ends_with('9') => _ = self.fraction(usize::MAX),
            _ => return (self.fraction(field.len() - 1) == field.len() - 1).then_some(()),
        }
        Some(())
    }

    /// Reads a fraction of a second if one comes next, and returns the number of its digits.
    fn fraction(&mut self, most: usize) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let length = after.bytes().take(most).take_while(u8::is_ascii_digit).count();
        if length > 0 {
            self.nanos = format!("{:0<9.9}", &after[..length]).parse().unwrap_or_default();
            self.rest = &after[length..];
        }
        length
    }

    fn offset(&mut self, shape: &str) -> Option<i32> {
        let sign = if self.skip("-") { -1 } else { self.skip("+").then_some(1)? };
        let mut seconds = 3600 * self.number(2, 2).filter(|hours| *hours <= 24)?;
        let has_colons = shape.contains(':');
        for unit in [60, 1].into_iter().take(shape.matches("00").count()) {
            if has_colons && !self.skip(":") {
                return None;
            }
            seconds += unit * self.number(2, 2).filter(|count| *count <= 60)?;
        }
        Some(sign * seconds)
    }

    /// Go takes any name of a plausible shape, and gives it no offset.
    fn zone_name(&mut self) -> Option<()> {
        if self.skip("UTC") {
            self.is_utc = true;
            return Some(());
        }
        if self.rest.len() < 3 {
            return None;
        }
        if self.skip("GMT") {
            self.named_offset = 3600 * self.signed_hours().unwrap_or(0);
            return Some(());
        }
        if self.skip("ChST") || self.skip("MeST") || self.signed_hours().is_some() {
            return Some(());
        }
        let (name, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_uppercase).count());
        self.rest = rest;
        let is_long = matches!(name.len(), 4 | 5) && name.ends_with('T');
        (name.len() == 3 || is_long || name == "WITA").then_some(())
    }

    fn signed_hours(&mut self) -> Option<i32> {
        let length = 1 + count_digits(self.rest.strip_prefix(['+', '-'])?);
        let hours = self.rest[..length].parse().ok().filter(|hours| (-23..=23).contains(hours))?;
        self.rest = &self.rest[length..];
        Some(hours)
    }

    fn date(&self) -> Option<Date> {
        let year = self.year as i16;
        let Some(day_of_year) = self.day_of_year else {
            return Date::new(year, self.month.unwrap_or(1) as i8, self.day.unwrap_or(1) as i8)
                .ok();
        };
        let date =
            Date::new(year, 1, 1).ok()?.with().day_of_year(day_of_year as i16).build().ok()?;
        let agrees = self.month.is_none_or(|month| month == i32::from(date.month()))
            && self.day.is_none_or(|day| day == i32::from(date.day()));
        agrees.then_some(date)
    }

    fn time(&self) -> Option<Time> {
        let hour = match self.hour {
            ..12 if self.is_afternoon => self.hour + 12,
            12 if self.is_morning => 0,
            hour => hour,
        };
        let clock = self.date()?.at(hour as i8, self.minute as i8, self.second as i8, self.nanos);
        let offset = if self.is_utc { Some(0) } else { self.offset };
        let ahead = i128::from(offset.unwrap_or(0)) * i128::from(SECOND);
        let nanos = clock.duration_since(EPOCH).as_nanos() - ahead;
        Some(Time { nanos, offset: offset.unwrap_or(self.named_offset) })
    }
}
