//! The values of expressions. What comes from a JSON document stays in place there.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use doorward_object::json::{Json, JsonKind, MAX_TREE_DEPTH, write_string};
use doorward_object::work::{Exhausted, Meter};
use indexmap::IndexMap;

/// A JSON value. A clone shares all that the value holds.
#[derive(Clone, Default)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Kyverno has no other numbers.
    Number(f64),
    String(Text<'a>),
    List(List<'a>),
    Map(Map<'a>),
}

/// A string.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Arc<str>),
}

/// A list.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum List<'a> {
    InPlace(Json<'a>),
    Built(Arc<[Value<'a>]>),
}

/// A map, whose entries keep their order.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Map<'a> {
    InPlace(Json<'a>),
    Built(Arc<IndexMap<Arc<str>, Value<'a>>>),
}

impl<'a> From<Json<'a>> for Value<'a> {
    fn from(json: Json<'a>) -> Self {
        match json.kind() {
            JsonKind::Null => Self::Null,
            JsonKind::Bool => Self::Bool(json.as_bool() == Some(true)),
            JsonKind::Number => Self::Number(json.raw().parse().unwrap_or_default()),
            JsonKind::String => Self::String(json.as_str().unwrap_or_default().into()),
            JsonKind::List => Self::List(List::InPlace(json)),
            JsonKind::Object => Self::Map(Map::InPlace(json)),
        }
    }
}

impl<'a> From<Cow<'a, str>> for Text<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => Self::Borrowed(text),
            Cow::Owned(text) => Self::Shared(text.into()),
        }
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(Text::Shared(text.into()))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl<'a> From<Vec<Self>> for Value<'a> {
    fn from(items: Vec<Self>) -> Self {
        Self::List(List::Built(items.into()))
    }
}

impl<'a> From<IndexMap<Arc<str>, Self>> for Value<'a> {
    fn from(entries: IndexMap<Arc<str>, Self>) -> Self {
        Self::Map(Map::Built(Arc::new(entries)))
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> List<'a> {
    /// The items. The caller counts the effort.
    pub fn iter(&self) -> impl Iterator<Item = Value<'a>> {
        let (in_place, built) = match self {
            Self::InPlace(json) => (Some(json.items()), &[][..]),
            Self::Built(items) => (None, &**items),
        };
        in_place.into_iter().flatten().map(Value::from).chain(built.iter().cloned())
    }
}

impl<'a> Map<'a> {
    /// The entries. The caller counts the effort.
    pub fn iter(&self) -> impl Iterator<Item = (Text<'a>, Value<'a>)> {
        let (in_place, built) = match self {
            Self::InPlace(json) => (Some(json.members()), None),
            Self::Built(entries) => (None, Some(entries.iter())),
        };
        let in_place =
            in_place.into_iter().flatten().map(|(key, value)| (key.into(), value.into()));
        in_place.chain(
            built
                .into_iter()
                .flatten()
                .map(|(key, value)| (Text::Shared(Arc::clone(key)), value.clone())),
        )
    }

    /// The value of a key, which may be null.
    pub fn get(&self, key: &str, meter: &Meter<'_>) -> Result<Option<Value<'a>>, Exhausted> {
        let (found, passed) = match self {
            Self::InPlace(json) => {
                let (found, passed) = json.search(key, usize::MAX);
                (found.map(Value::from), passed)
            }
            Self::Built(entries) => (entries.get(key).cloned(), 0),
        };
        meter.add_effort(1 + passed / 2 + key.len() / 16)?;
        Ok(found)
    }
}

impl<'a> Value<'a> {
    /// A copy that outlives the document. Returns `None` if it is nested too deeply.
    pub fn copy_of(json: Json<'_>) -> Option<Value<'static>> {
        fn copy(json: Json<'_>, depth: usize) -> Option<Value<'static>> {
            let inner = |json| copy(json, depth.checked_sub(1)?);
            Some(match Value::from(json) {
                Value::Null => Value::Null,
                Value::Bool(truth) => Value::Bool(truth),
                Value::Number(number) => Value::Number(number),
                Value::String(text) => Value::String(Text::Shared((*text).into())),
                Value::List(_) => json.items().map(inner).collect::<Option<Vec<_>>>()?.into(),
                Value::Map(_) => {
                    let entries =
                        json.members().map(|(key, value)| Some((key.into(), inner(value)?)));
                    entries.collect::<Option<IndexMap<_, _>>>()?.into()
                }
            })
        }
        copy(json, MAX_TREE_DEPTH)
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The place of a list or a map in its document.
    pub fn in_place(&self) -> Option<Json<'a>> {
        match self {
            Self::List(List::InPlace(json)) | Self::Map(Map::InPlace(json)) => Some(*json),
            _ => None,
        }
    }

    /// Appends the value as JSON. Shared parts may make that far larger than the value, so the text must fit
    /// in the meter's room.
    pub fn write(&self, json: &mut String, meter: &Meter<'_>) -> Result<(), Exhausted> {
        self.write_within(json, meter, MAX_TREE_DEPTH)
    }

    fn write_within(
        &self,
        json: &mut String,
        meter: &Meter<'_>,
        depth: usize,
    ) -> Result<(), Exhausted> {
        let depth = depth.checked_sub(1).ok_or(Exhausted::Memory)?;
        meter.add_effort(2)?;
        meter.reserve(json, MAX_SCALAR_BYTES)?;
        let mark = meter.mark();
        match self {
            Self::Null => json.push_str("null"),
            Self::Bool(truth) => json.push_str(if *truth { "true" } else { "false" }),
            Self::Number(number) => {
                meter.add_effort(6)?;
                write_number(json, *number);
            }
            Self::String(text) => write_text(json, text, meter)?,
            Self::List(list) => {
                json.push('[');
                for (place, item) in list.items(meter).enumerate() {
                    json.extend((place > 0).then_some(','));
                    item?.write_within(json, meter, depth)?;
                }
                json.push(']');
            }
            Self::Map(map) => {
                // Go writes the keys of a map in order, and policies compare such texts.
                let entries = map.sorted(meter)?;
                json.push('{');
                for (place, (key, value)) in entries.iter().enumerate() {
                    json.extend((place > 0).then_some(','));
                    write_text(json, key, meter)?;
                    json.push(':');
                    value.write_within(json, meter, depth)?;
                }
                json.push('}');
            }
        }
        meter.release(mark);
        Ok(())
    }
}

/// A number or a keyword, with the punctuation that may follow it.
const MAX_SCALAR_BYTES: usize = 32 + MAX_TREE_DEPTH;

fn write_text(json: &mut String, text: &str, meter: &Meter<'_>) -> Result<(), Exhausted> {
    // An escape takes up to six bytes, and a text with escapes is written twice.
    let escapes = text.bytes().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
    let bytes = if escapes == 0 { text.len() } else { 2 * (text.len() + 5 * escapes) };
    meter.add_pass(bytes)?;
    meter.reserve(json, bytes + MAX_SCALAR_BYTES)?;
    write_string(json, text);
    Ok(())
}

/// Go uses an exponent only for very large and very small numbers.
fn write_number(json: &mut String, number: f64) {
    json.push_str(&match number.abs() {
        0.0 | 1e-6..1e21 => number.to_string(),
        ..1e-6 => format!("{number:e}"),
        ..f64::INFINITY => format!("{number:e}").replace('e', "e+"),
        _ => "null".to_owned(),
    });
}
