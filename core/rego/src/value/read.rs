//! Reads collections, whether they are built or in a document.

use std::borrow::Cow;
use std::cmp::Ordering;

use doorward_object::json::{Json, JsonKind};
use doorward_object::work::Meter;

use super::build::sort_named;
use super::{Entry, Value, compare};
use crate::Result;

impl<'a> Value<'a> {
    /// The items of an array or a set, in order. Those in a document are listed, and the list is held.
    pub(crate) fn items(&self, meter: &Meter<'_>) -> Result<Option<Cow<'_, [Self]>>> {
        match self {
            Self::Array(items) | Self::Set(items) => Ok(Some(Cow::Borrowed(items))),
            Self::Json(json) if json.kind() == JsonKind::List => {
                let count = json.items().count();
                meter.add_effort(2 + count)?;
                meter.hold(count * size_of::<Self>())?;
                let mut items = Vec::with_capacity(count);
                for item in json.items() {
                    items.push(Self::read(item, meter)?);
                }
                Ok(Some(Cow::Owned(items)))
            }
            _ => Ok(None),
        }
    }

    /// The entries of an object, sorted by key. Those in a document are listed, and the list is held.
    pub(crate) fn entries(&self, meter: &Meter<'_>) -> Result<Option<Cow<'_, [Entry<'a>]>>> {
        match self {
            Self::Object(entries) => Ok(Some(Cow::Borrowed(entries))),
            Self::Json(json) if json.kind() == JsonKind::Object => {
                let count = json.named_members().count();
                let rounds = 1 + count.max(1).ilog2() as usize;
                meter.hold(count * size_of::<Entry<'_>>())?;
                // The sort takes as much again.
                meter.ensure_room(count * size_of::<Entry<'_>>())?;
                meter.add_effort(2)?;
                let mut entries = Vec::with_capacity(count);
                for (name, value) in json.named_members() {
                    meter.add_effort(rounds * (1 + name.raw().len() / 256))?;
                    entries.push((Self::read(name, meter)?, Self::read(value, meter)?));
                }
                sort_named(&mut entries);
                Ok(Some(Cow::Owned(entries)))
            }
            _ => Ok(None),
        }
    }

    /// The number of items or entries of a collection.
    pub(crate) fn size(&self, meter: &Meter<'_>) -> Result<Option<usize>> {
        Ok(match self {
            Self::Array(items) | Self::Set(items) => Some(items.len()),
            Self::Json(json) if json.kind() == JsonKind::List => {
                let count = json.items().count();
                meter.add_effort(count / 4)?;
                Some(count)
            }
            _ => {
                let mark = meter.mark();
                let count = self.entries(meter)?.map(|entries| entries.len());
                meter.release(mark);
                count
            }
        })
    }

    /// What `self[key]` is: an item of an array, a value of an object, or a member of a set.
    pub(crate) fn get(&self, key: &Value<'_>, meter: &Meter<'_>) -> Result<Option<Self>> {
        Ok(match self {
            Self::Json(json) => match key.find_in(*json, meter)? {
                Some(found) => Some(Self::read(found, meter)?),
                None => None,
            },
            Self::Array(items) => key.as_index().and_then(|index| items.get(index)).cloned(),
            Self::Set(items) => search(items, |item| compare(item, key, meter))?.cloned(),
            Self::Object(entries) => {
                let found = search(entries, |entry| compare(&entry.0, key, meter))?;
                found.map(|entry| entry.1.clone())
            }
            _ => None,
        })
    }

    /// What this key leads to in an array or an object of a document.
    #[inline]
    pub(crate) fn find_in<'j>(
        &self,
        json: Json<'j>,
        meter: &Meter<'_>,
    ) -> Result<Option<Json<'j>>> {
        if let Some(name) = self.as_str() {
            let (found, seen) = json.search(name, usize::MAX);
            meter.add_effort(1 + seen / 4 + seen * (name.len() / 256))?;
            return Ok(found);
        }
        let Some(index) = self.as_index() else { return Ok(None) };
        meter.add_effort(1 + index.min(json.inner_tokens().len()) / 4)?;
        Ok(json.items().nth(index))
    }

    fn as_index(&self) -> Option<usize> {
        usize::try_from(self.as_int()?).ok()
    }
}

fn search<T>(sorted: &[T], order: impl Fn(&T) -> Result<Ordering>) -> Result<Option<&T>> {
    let mut rest = sorted;
    while let Some(middle) = rest.get(rest.len() / 2) {
        rest = match order(middle)? {
            Ordering::Equal => return Ok(Some(middle)),
            Ordering::Less => &rest[rest.len() / 2 + 1..],
            Ordering::Greater => &rest[..rest.len() / 2],
        };
    }
    Ok(None)
}
