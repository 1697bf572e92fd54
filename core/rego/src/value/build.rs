//! Builds values, and charges for them.

use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::work::Meter;

use super::{Entry, MAX_VALUE_DEPTH, Parts, Value, compare, equal, sort_by, too_deep};
use crate::Result;

/// What an allocation takes beyond its contents.
pub(super) const ALLOCATION: usize = 32;

impl<T> Parts<T> {
    /// `measure` gives the bytes and the depth of a part.
    fn new(mut parts: Vec<T>, measure: impl Fn(&T) -> (usize, usize)) -> Self {
        if parts.capacity() > 2 * parts.len() + 4 {
            parts.shrink_to_fit();
        }
        let mut built = Self { parts, bytes: 0, depth: 1 };
        built.bytes = built.own_bytes();
        for (bytes, depth) in built.parts.iter().map(measure) {
            built.bytes = built.bytes.saturating_add(bytes);
            built.depth = built.depth.max(depth + 1);
        }
        built
    }

    fn own_bytes(&self) -> usize {
        size_of::<Self>() + 2 * ALLOCATION + self.parts.capacity() * size_of::<T>()
    }

    fn charged(self, meter: &Meter<'_>) -> Result<Arc<Self>> {
        if self.depth > MAX_VALUE_DEPTH {
            return Err(too_deep());
        }
        meter.add_effort(3 + self.parts.len())?;
        meter.hold(self.own_bytes())?;
        Ok(Arc::new(self))
    }
}

fn measure_item(item: &Value<'_>) -> (usize, usize) {
    (item.bytes(), item.depth())
}

fn measure_entry((key, value): &Entry<'_>) -> (usize, usize) {
    (key.bytes().saturating_add(value.bytes()), key.depth().max(value.depth()))
}

impl<'a> Value<'a> {
    /// An object. Of two entries with one name, the later one wins.
    pub fn object(entries: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Self {
        let named = entries.into_iter().map(|(name, value)| (Self::Str(name), value));
        let mut entries = Vec::from_iter(named);
        sort_named(&mut entries);
        Self::Object(Arc::new(Parts::new(entries, measure_entry)))
    }

    /// Reads a value of a document. Only a string with escapes and a decimal are copied.
    #[inline]
    pub(crate) fn read(json: Json<'a>, meter: &Meter<'_>) -> Result<Self> {
        let value = Self::from(json);
        if let Self::String(text) | Self::Decimal(text) = &value {
            meter.add_effort(3 + text.len() / 4)?;
            meter.hold(value.bytes())?;
        }
        Ok(value)
    }

    /// Copies a string. A caller that builds a long one first calls `Meter::ensure_room`.
    pub(crate) fn new_string(text: &str, meter: &Meter<'_>) -> Result<Self> {
        meter.add_effort(2 + text.len() / 32)?;
        meter.hold(ALLOCATION + text.len())?;
        Ok(Self::String(text.into()))
    }

    /// The number with this spelling, which must be JSON's.
    pub(crate) fn new_number(text: &str, meter: &Meter<'_>) -> Result<Self> {
        let number = Self::number(text);
        meter.add_pass(text.len())?;
        meter.hold(number.bytes())?;
        Ok(number)
    }

    /// Charges for the array itself. Its items have been charged for when they were made.
    pub(crate) fn new_array(items: Vec<Self>, meter: &Meter<'_>) -> Result<Self> {
        Ok(Self::Array(Parts::new(items, measure_item).charged(meter)?))
    }

    /// A set of items that come in any order and may repeat.
    pub(crate) fn new_set(mut items: Vec<Self>, meter: &Meter<'_>) -> Result<Self> {
        sort_by(&mut items, meter, |left, right| compare(left, right, meter))?;
        let mut kept = 0;
        for next in 0..items.len() {
            if kept == 0 || !equal(&items[kept - 1], &items[next], meter)? {
                items.swap(kept, next);
                kept += 1;
            }
        }
        items.truncate(kept);
        Self::new_sorted_set(items, meter)
    }

    /// A set of items that are sorted and do not repeat.
    pub(crate) fn new_sorted_set(items: Vec<Self>, meter: &Meter<'_>) -> Result<Self> {
        Ok(Self::Set(Parts::new(items, measure_item).charged(meter)?))
    }

    /// An object of entries that come in any order. Of two with one key, the later one wins.
    pub(crate) fn new_object(mut entries: Vec<Entry<'a>>, meter: &Meter<'_>) -> Result<Self> {
        sort_by(&mut entries, meter, |left, right| compare(&left.0, &right.0, meter))?;
        let mut kept = 0;
        for next in 0..entries.len() {
            if kept == 0 || !equal(&entries[kept - 1].0, &entries[next].0, meter)? {
                kept += 1;
            }
            entries.swap(kept - 1, next);
        }
        entries.truncate(kept);
        Self::new_sorted_object(entries, meter)
    }

    /// An object of entries whose keys are sorted and do not repeat.
    pub(crate) fn new_sorted_object(entries: Vec<Entry<'a>>, meter: &Meter<'_>) -> Result<Self> {
        Ok(Self::Object(Parts::new(entries, measure_entry).charged(meter)?))
    }
}

/// Sorts entries whose keys are strings, and keeps the last of each key.
pub(super) fn sort_named(entries: &mut Vec<Entry<'_>>) {
    if entries.is_sorted_by(|left, right| left.0.as_str() < right.0.as_str()) {
        return;
    }
    entries.reverse();
    entries.sort_by(|left, right| left.0.as_str().cmp(&right.0.as_str()));
    entries.dedup_by(|later, earlier| later.0.as_str() == earlier.0.as_str());
}
