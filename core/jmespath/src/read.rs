//! Reads the parts of values, and charges the meter for it.

use doorward_object::json::{Json, JsonKind};
use doorward_object::work::{Exhausted, Meter};

use crate::build::ALLOCATION;
use crate::{List, Map, Text, Value};

pub(crate) type Entry<'a> = (Text<'a>, Value<'a>);

impl<'a> Value<'a> {
    /// Like `from`, but it charges for the work. A string with escapes is copied, and stays held.
    #[inline]
    pub fn read(json: Json<'a>, meter: &Meter<'_>) -> Result<Self, Exhausted> {
        match json.kind() {
            JsonKind::String => return Ok(Self::String(text(json, meter)?)),
            JsonKind::Number => meter.add_effort(2 + json.raw().len() / 4)?,
            _ => meter.add_effort(1)?,
        }
        Ok(json.into())
    }

    /// The name that the function `type` gives.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::List(_) => "array",
            Self::Map(_) => "object",
        }
    }

    /// Whether it is anything but null, false or empty. Zero is true.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Number(_) => true,
            Self::String(text) => !text.is_empty(),
            Self::List(List::InPlace(json)) => json.items().next().is_some(),
            Self::List(List::Built(items)) => !items.is_empty(),
            Self::Map(Map::InPlace(json)) => json.named_members().next().is_some(),
            Self::Map(Map::Built(entries)) => !entries.is_empty(),
        }
    }
}

#[inline]
fn text<'a>(json: Json<'a>, meter: &Meter<'_>) -> Result<Text<'a>, Exhausted> {
    if let Some(plain) = json.as_plain_str() {
        meter.add_effort(1)?;
        return Ok(Text::Borrowed(plain));
    }
    let bytes = json.raw().len();
    meter.add_effort(4 + bytes / 4)?;
    meter.ensure_room(2 * bytes)?;
    meter.hold(ALLOCATION + bytes)?;
    Ok(json.as_str().unwrap_or_default().into())
}

impl<'a> List<'a> {
    /// The items, each charged as by [`Value::read`].
    pub fn items(&self, meter: &Meter<'_>) -> impl Iterator<Item = Result<Value<'a>, Exhausted>> {
        let (in_place, built) = match self {
            Self::InPlace(json) => (Some(json.items()), &[][..]),
            Self::Built(items) => (None, &**items),
        };
        let in_place = in_place.into_iter().flatten().map(|json| Value::read(json, meter));
        in_place.chain(built.iter().map(|item| meter.add_effort(1).map(|()| item.clone())))
    }

    /// The number of items.
    pub fn count(&self, meter: &Meter<'_>) -> Result<usize, Exhausted> {
        match self {
            Self::Built(items) => Ok(items.len()),
            Self::InPlace(json) => {
                let count = json.items().count();
                meter.add_effort(count / 4).map(|()| count)
            }
        }
    }

    /// The item at an index, and its place if it lies in a document.
    pub(crate) fn at(
        &self,
        index: usize,
        meter: &Meter<'_>,
    ) -> Result<(Value<'a>, Option<Json<'a>>), Exhausted> {
        match self {
            Self::Built(items) => Ok((items.get(index).cloned().unwrap_or_default(), None)),
            Self::InPlace(json) => {
                let mut passed = 0;
                let found = json.items().inspect(|_| passed += 1).nth(index);
                meter.add_effort(passed / 4)?;
                let value = found.map(|json| Value::read(json, meter)).transpose()?;
                Ok((value.unwrap_or_default(), found))
            }
        }
    }
}

impl<'a> Map<'a> {
    /// The entries, each charged as by [`Value::read`].
    pub fn entries(
        &self,
        meter: &Meter<'_>,
    ) -> impl Iterator<Item = Result<(Text<'a>, Value<'a>), Exhausted>> {
        let (in_place, built) = match self {
            Self::InPlace(json) => (Some(json.named_members()), None),
            Self::Built(_) => (None, Some(self.iter())),
        };
        let in_place = (in_place.into_iter().flatten())
            .map(|(key, value)| Ok((text(key, meter)?, Value::read(value, meter)?)));
        in_place.chain(built.into_iter().flatten().map(|entry| meter.add_effort(2).map(|()| entry)))
    }

    /// The number of entries.
    pub fn count(&self, meter: &Meter<'_>) -> Result<usize, Exhausted> {
        match self {
            Self::Built(entries) => Ok(entries.len()),
            Self::InPlace(json) => {
                let count = json.named_members().count();
                meter.add_effort(count / 2).map(|()| count)
            }
        }
    }

    /// The value of a key, and its place if it lies in a document.
    #[inline]
    pub(crate) fn find(
        &self,
        key: &str,
        meter: &Meter<'_>,
    ) -> Result<Option<(Value<'a>, Option<Json<'a>>)>, Exhausted> {
        let Self::InPlace(json) = self else {
            return Ok(self.get(key, meter)?.map(|value| (value, None)));
        };
        let (found, passed) = json.search(key, usize::MAX);
        // Each name of the same length is compared with the key.
        meter.add_effort(passed / 2 + passed * (key.len() / 256))?;
        found.map(|json| Ok((Value::read(json, meter)?, Some(json)))).transpose()
    }

    /// The entries in the order of their keys. Of two with one key, the later one counts.
    pub(crate) fn sorted(&self, meter: &Meter<'_>) -> Result<Vec<Entry<'a>>, Exhausted> {
        let count = self.count(meter)?;
        meter.hold(ALLOCATION + count * size_of::<Entry<'_>>())?;
        meter.ensure_room(count * size_of::<Entry<'_>>())?;
        let mut entries = Vec::with_capacity(count);
        for entry in self.entries(meter) {
            entries.push(entry?);
        }
        add_sorting(count, entries.iter().map(|(key, _)| key.len()).sum(), meter)?;
        entries.reverse();
        entries.sort_by(|(left, _), (right, _)| left.cmp(right));
        entries.dedup_by(|(earlier, _), (later, _)| **earlier == **later);
        Ok(entries)
    }
}

/// Charges for sorting `count` keys that have `bytes` of text together.
pub(crate) fn add_sorting(count: usize, bytes: usize, meter: &Meter<'_>) -> Result<(), Exhausted> {
    /// A sort cannot be interrupted, so it is refused if it could take more than about half a second.
    const MAX_EFFORT: usize = 25_000_000;
    let effort = (count + bytes / 64).saturating_mul(1 + count.max(1).ilog2() as usize);
    if effort > MAX_EFFORT { Err(Exhausted::Effort) } else { meter.add_effort(effort) }
}
