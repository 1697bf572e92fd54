//! Builds values, and holds their memory on the meter.

use std::sync::Arc;

use doorward_object::json::{Json, JsonKind};
use doorward_object::work::{Exhausted, Mark, Meter};
use indexmap::IndexMap;

use crate::{List, Map, Text, Value};

/// The most that an allocation takes beyond its content.
pub(crate) const ALLOCATION: usize = 40;

/// The bytes of an item of a list.
pub(crate) const ITEM: usize = size_of::<Value<'_>>();

/// The bytes of an entry of a map, with its hash, its index and the spare capacity of both tables.
const ENTRY: usize = 2 * (ITEM + 48);

/// The bytes of a map whose tables have their smallest size.
const MAP: usize = size_of::<IndexMap<(), ()>>() + 3 * ALLOCATION + ENTRY;

/// A list under construction.
#[derive(Default)]
pub(crate) struct NewList<'a>(Vec<Value<'a>>);

impl<'a> NewList<'a> {
    pub(crate) fn push(&mut self, item: Value<'a>, meter: &Meter<'_>) -> Result<(), Exhausted> {
        meter.add_effort(1)?;
        meter.hold(ITEM)?;
        if self.0.len() == self.0.capacity() {
            // The doubled buffer stands beside the earlier one until that has been copied.
            meter.ensure_room(2 * self.0.len() * ITEM)?;
        }
        self.0.push(item);
        Ok(())
    }

    pub(crate) fn reverse(&mut self) {
        self.0.reverse();
    }

    pub(crate) fn finish(self, meter: &Meter<'_>) -> Result<Value<'a>, Exhausted> {
        meter.add_effort(3)?;
        meter.hold(ALLOCATION)?;
        // The items move to an allocation of their exact size.
        meter.ensure_room(self.0.capacity() * ITEM)?;
        Ok(self.0.into())
    }
}

/// Builds a list of items that may each fail.
pub(crate) fn list<'a, E: From<Exhausted>>(
    items: impl IntoIterator<Item = Result<Value<'a>, E>>,
    meter: &Meter<'_>,
) -> Result<Value<'a>, E> {
    let mut list = NewList::default();
    for item in items {
        list.push(item?, meter)?;
    }
    Ok(list.finish(meter)?)
}

/// A map under construction.
#[derive(Default)]
pub(crate) struct NewMap<'a>(IndexMap<Arc<str>, Value<'a>>);

impl<'a> NewMap<'a> {
    pub(crate) fn insert(
        &mut self,
        key: &Text<'_>,
        value: Value<'a>,
        meter: &Meter<'_>,
    ) -> Result<(), Exhausted> {
        meter.add_effort(5 + key.len() / 8)?;
        meter.hold(ENTRY)?;
        let key = match key {
            Text::Shared(key) => Arc::clone(key),
            Text::Borrowed(key) => meter.hold(ALLOCATION + key.len()).map(|()| (*key).into())?,
        };
        self.0.insert(key, value);
        Ok(())
    }

    pub(crate) fn finish(self, meter: &Meter<'_>) -> Result<Value<'a>, Exhausted> {
        meter.add_effort(6)?;
        meter.hold(MAP)?;
        Ok(self.0.into())
    }
}

/// Copies a text into a string.
pub(crate) fn string<'a>(text: &str, meter: &Meter<'_>) -> Result<Value<'a>, Exhausted> {
    meter.add_effort(3 + text.len() / 32)?;
    meter.hold(ALLOCATION + text.len())?;
    Ok(Value::String(Text::Shared(text.into())))
}

/// Pays for writing a text of up to this many bytes, before it is written and given to [`string`].
pub(crate) fn reserve(bytes: usize, meter: &Meter<'_>) -> Result<(), Exhausted> {
    meter.ensure_room(bytes.saturating_mul(2))?;
    meter.add_effort(2 + bytes / 8)
}

impl<'a> Text<'a> {
    /// A string of `part`, which lies within this text. It is copied only if it cannot be borrowed.
    pub(crate) fn part(&self, part: &str, meter: &Meter<'_>) -> Result<Value<'a>, Exhausted> {
        let start = part.as_ptr().addr().wrapping_sub(self.as_ptr().addr());
        match self {
            Self::Borrowed(whole) if start <= whole.len() => {
                Ok(whole[start..start + part.len()].into())
            }
            _ => string(part, meter),
        }
    }
}

/// An upper bound on the bytes of [`Value::copy_of`].
pub(crate) fn bytes_of_copy(json: Json<'_>) -> usize {
    let bytes = json.descendants().map(|inner| match inner.kind() {
        JsonKind::String => ALLOCATION,
        JsonKind::List => ALLOCATION + ITEM * inner.items().count(),
        JsonKind::Object => MAP + (ENTRY + ALLOCATION) * inner.named_members().count(),
        _ => 0,
    });
    json.raw().len() + bytes.sum::<usize>()
}

/// Records that `result` is all that is left of the values that were built since `mark`.
pub(crate) fn release_all_but(result: &Value<'_>, mark: Mark, meter: &Meter<'_>) {
    match result {
        Value::List(List::Built(_)) | Value::Map(Map::Built(_)) => {}
        Value::String(Text::Shared(text)) => meter.release_all_but(mark, ALLOCATION + text.len()),
        _ => meter.release(mark),
    }
}
