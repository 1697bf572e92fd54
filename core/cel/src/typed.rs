//! Values as the rules of a CRD see them: with the types that the CRD's schema gives.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine as _};
use doorward_object::json::{Json, JsonKind};
use doorward_object::kubernetes::duration::{self, SECOND};
use doorward_object::schema::{ListType, Schema, Shape};

use super::footprint::{ALLOCATION, ENTRY, ITEM};
use super::library::{Pattern, Time};
use super::value::{Entries, Key, List};
use super::{Error, Meter, Result, Value};

impl<'a> Value<'a> {
    /// Converts a value of a custom object. This recurses only as deep as the schema goes.
    pub fn typed(json: Json<'a>, schema: Schema<'_>, meter: &Meter) -> Result<Self> {
        meter.add_effort(4)?;
        Ok(match (json.kind(), schema.shape()) {
            (JsonKind::Object, shape @ (Shape::Structure | Shape::Map(_))) => {
                meter.hold(3 * ALLOCATION + size_of::<Entries<'_>>())?;
                let mut entries = Entries::default();
                for (name, member) in json.named_members() {
                    // A field that is null counts as absent, but an entry of a map does not.
                    if !member.is_null() || matches!(shape, Shape::Map(_)) {
                        let inner =
                            schema.member(&name.as_str().unwrap_or_default()).unwrap_or_default();
                        meter.hold(2 * ENTRY)?;
                        entries
                            .members
                            .insert(Key(meter.read(name)?), Self::typed(member, inner, meter)?);
                    }
                }
                entries.into()
            }
            (JsonKind::List, Shape::List(item)) => {
                meter.hold(2 * ALLOCATION + 2 * json.items().count() * ITEM)?;
                let items = json
                    .items()
                    .map(|element| Self::typed(element, item, meter))
                    .collect::<Result<Vec<_>>>()?;
                match schema.list_type() {
                    ListType::Atomic => items.into(),
                    ListType::Set | ListType::Keyed(_) => Self::List(List::Unordered(items.into())),
                }
            }
            (JsonKind::Number, _) if schema.text("type") == "number" => {
                Self::Double(json.raw().parse().unwrap_or_default())
            }
            (JsonKind::String, _) => formatted(meter.read(json)?, &schema.text("format"), meter)?,
            _ => meter.read(json)?,
        })
    }
}

fn formatted<'a>(value: Value<'a>, format: &str, meter: &Meter) -> Result<Value<'a>> {
    let Value::String(text) = &value else { return Ok(value) };
    let converted = match format {
        "date-time" => Time::parse(&text.to_uppercase()).map(Value::Timestamp),
        "date" => Time::parse(&format!("{}T00:00:00Z", &**text)).map(Value::Timestamp),
        "duration" => schema_duration(text).map(Value::Duration),
        "byte" => {
            meter.hold(ALLOCATION + text.len())?;
            let bytes =
                BASE64_STANDARD.decode(&**text).or_else(|_| BASE64_URL_SAFE.decode(&**text));
            bytes.ok().map(|bytes| Value::Bytes(bytes.into()))
        }
        _ => return Ok(value),
    };
    converted.ok_or_else(|| Error::new(format_args!("a string does not have its format {format}")))
}

/// Reads the format `duration`, in nanoseconds. Beside Go's notation, it takes any text in which a
/// number is followed by the name of a unit, as in `2 days`.
pub fn schema_duration(text: &str) -> Option<i64> {
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", 60 * SECOND),
        (&["h", "hr"], "hour", 3600 * SECOND),
        (&["d"], "day", 86_400 * SECOND),
        (&["w", "wk"], "week", 604_800 * SECOND),
    ];
    if let Some(nanos) = duration::parse(text) {
        return Some(nanos);
    }
    let mut rest = text;
    let mut total = None;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        rest = &rest[start..];
        let count;
        (count, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let word = rest.trim_start().split(|c: char| !c.is_ascii_alphabetic() && c != 'µ').next();
        let word = word.unwrap_or_default().to_lowercase();
        if let Some((.., unit)) =
            UNITS.iter().find(|(short, long, _)| short.contains(&&*word) || word.starts_with(long))
        {
            total = Some(
                count.parse::<i64>().ok()?.wrapping_mul(*unit).wrapping_add(total.unwrap_or(0)),
            );
        }
    }
    total
}

/// Whether `text` matches a CRD's `pattern`.
pub fn matches(pattern: &str, text: &str, meter: &Meter) -> Result<bool> {
    Pattern::computed(pattern, false, meter)?.is_match(text, meter)
}

/// Returns the name of the field that a rule selects. A rule escapes the characters that CEL's names
/// cannot hold, and writes a reserved word such as `namespace` as `__namespace__`.
pub(super) fn unescaped(name: &str) -> String {
    let mut plain = String::new();
    let mut rest = name;
    while let Some((before, after)) = rest.split_once("__")
        && let Some((word, after)) = after.split_once("__")
    {
        let meant = match word {
            "underscores" => "__",
            "dot" => ".",
            "dash" => "-",
            "slash" => "/",
            _ if name.len() == word.len() + 4 => word,
            _ => return name.to_owned(),
        };
        plain.extend([before, meant]);
        rest = after;
    }
    plain + rest
}
