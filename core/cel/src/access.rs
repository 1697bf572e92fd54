//! Reading from the inputs, lists and maps. Every accessor takes the meter, so that no read goes
//! uncounted.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use doorward_object::json::{Json, JsonKind};
use doorward_object::text;
use hashbrown::HashTable;

use super::footprint::ALLOCATION;
use super::value::{Key, List, Map, Text};
use super::{Error, Meter, Result, Value};

/// A JSON container with up to this many children is searched linearly. A larger one gets an index,
/// so that lookups from a loop do not take quadratic time.
const SMALL: usize = 48;

/// A string with escapes that is longer than this is decoded once and cached. Caching the shorter
/// ones too would take several times the memory of the object.
const SHORT_TEXT: usize = 128;

/// The indexes and decoded strings of the inputs, keyed by the address of their JSON text. Because
/// the keys are addresses, a meter must not outlive the documents that it has read.
#[derive(Default)]
pub(super) struct Caches {
    indexes: RefCell<BTreeMap<usize, Index>>,
    decoded: RefCell<BTreeMap<usize, Arc<str>>>,
}

/// The positions (`Json::ordinal`) of a list's items, or of an object's member names.
#[derive(Default)]
struct Index {
    items: Vec<u32>,
    names: HashTable<u32>,
    hasher: RandomState,
}

/// A key or an item of a container that has not been converted to a `Value` yet.
#[derive(Clone, Copy)]
pub(super) enum Part<'v, 'a> {
    Read(Json<'a>),
    Made(&'v Value<'a>),
}

impl<'a> Part<'_, 'a> {
    #[inline]
    pub(super) fn value(self, meter: &Meter) -> Result<Value<'a>> {
        meter.add_effort(1)?;
        match self {
            Self::Read(json) => meter.read(json),
            Self::Made(value) => Ok(value.clone()),
        }
    }

    /// Returns the part's JSON, if the part is a list or a map from an input.
    pub(super) fn container(self) -> Option<Json<'a>> {
        match self {
            Self::Read(json) => {
                matches!(json.kind(), JsonKind::List | JsonKind::Object).then_some(json)
            }
            Self::Made(value) => value.json(),
        }
    }
}

fn address(json: Json<'_>) -> usize {
    json.raw().as_ptr().addr()
}

impl Meter<'_> {
    #[inline]
    pub(super) fn read<'a>(&self, json: Json<'a>) -> Result<Value<'a>> {
        Ok(match json.kind() {
            JsonKind::Null => Value::Null,
            JsonKind::Bool => Value::Bool(json.raw() == "true"),
            JsonKind::String => Value::String(match json.as_plain_str() {
                Some(text) => Text::Borrowed(text),
                None => Text::Shared(self.decode(json)?),
            }),
            JsonKind::List => Value::List(List::Read(json)),
            JsonKind::Object => Value::Map(Map::Read(json)),
            JsonKind::Number => self.add_pass(json.raw().len()).map(|()| number(json))?,
        })
    }

    fn decode(&self, string: Json<'_>) -> Result<Arc<str>> {
        let length = string.raw().len();
        let decode = || -> Result<Arc<str>> {
            self.add_effort(4 + length / 4)?;
            self.ensure_room(2 * length)?;
            Ok(string.as_str().unwrap_or_default().into())
        };
        if length <= SHORT_TEXT {
            return self.hold(ALLOCATION + length).and_then(|()| decode());
        }
        match self.caches.decoded.borrow_mut().entry(address(string)) {
            Entry::Occupied(known) => Ok(Arc::clone(known.get())),
            Entry::Vacant(place) => {
                let text = decode()?;
                self.keep(2 * ALLOCATION + text.len())?;
                Ok(Arc::clone(place.insert(text)))
            }
        }
    }

    fn with_index<T>(&self, container: Json<'_>, read: impl FnOnce(&Index) -> T) -> Result<T> {
        self.add_effort(2)?;
        match self.caches.indexes.borrow_mut().entry(address(container)) {
            Entry::Occupied(known) => Ok(read(known.get())),
            Entry::Vacant(place) => Ok(read(place.insert(self.index(container)?))),
        }
    }

    fn index(&self, container: Json<'_>) -> Result<Index> {
        let items = container.items().count();
        let members = container.named_members().count();
        self.add_effort(items / 2 + 3 * members)?;
        // The hash table has up to 16 slots of 5 bytes for every 7 names, or under 12 bytes a name.
        self.keep(4 * size_of::<Index>() + 4 * items + 12 * members)?;
        let mut index = Index { names: HashTable::with_capacity(members), ..Index::default() };
        index.items.reserve_exact(items);
        index.items.extend(container.items().map(|item| item.ordinal() as u32));
        let name = |ordinal: &u32| container.other(*ordinal as usize).as_str().unwrap_or_default();
        let hash = |ordinal: &u32| index.hasher.hash_one(&*name(ordinal));
        for (key, _) in container.named_members() {
            self.add_pass(key.raw().len())?;
            let new = key.ordinal() as u32;
            // If two members have the same name, the later one wins.
            index.names.entry(hash(&new), |old| name(old) == name(&new), hash).insert(new);
        }
        Ok(index)
    }

    #[inline]
    pub(super) fn member<'a>(&self, object: Json<'a>, name: &str) -> Result<Option<Json<'a>>> {
        let (found, compared) = object.search(name, SMALL + 1);
        self.add_effort(search_effort(compared, name))?;
        if compared > SMALL { self.indexed_member(object, name) } else { Ok(found) }
    }

    #[cold]
    fn indexed_member<'a>(&self, object: Json<'a>, name: &str) -> Result<Option<Json<'a>>> {
        let is_wanted = |key: &u32| object.other(*key as usize).is_string(name);
        let key = self.with_index(object, |index| {
            index.names.find(index.hasher.hash_one(name), is_wanted).copied()
        })?;
        Ok(key.map(|key| object.other(key as usize + 1)))
    }
}

fn search_effort(compared: usize, name: &str) -> usize {
    compared * (4 + name.len() / 4) / 32
}

/// Searches an object that needs no index, for a short name. The caller has to count the effort that is returned.
#[inline]
pub(super) fn small_member<'a>(object: Json<'a>, name: &str) -> Option<(Option<Json<'a>>, usize)> {
    let (found, compared) = (name.len() <= SHORT_TEXT).then(|| object.search(name, SMALL + 1))?;
    (compared <= SMALL).then(|| (found, search_effort(compared, name)))
}

/// Converts a JSON number. As on the API server, a whole number is an int however it is written.
fn number(json: Json<'_>) -> Value<'static> {
    json.as_i64().map(Value::Int).unwrap_or_else(|| {
        let number: f64 = json.raw().parse().unwrap_or_default();
        let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
        if is_whole { Value::Int(number as i64) } else { Value::Double(number) }
    })
}

impl<'a> List<'a> {
    pub(super) fn parts(&self) -> impl Iterator<Item = Part<'_, 'a>> {
        let (read, made) = match self {
            Self::Read(json) => (Some(json.items()), &[][..]),
            Self::Made(items) | Self::Unordered(items) => (None, items.as_slice()),
        };
        read.into_iter().flatten().map(Part::Read).chain(made.iter().map(Part::Made))
    }

    pub(super) fn items(&self, meter: &Meter) -> impl Iterator<Item = Result<Value<'a>>> {
        self.parts().map(|item| item.value(meter))
    }

    pub(super) fn len(&self, meter: &Meter) -> Result<usize> {
        match self {
            Self::Made(items) | Self::Unordered(items) => Ok(items.len()),
            Self::Read(json) => match json.items().take(SMALL).count() {
                SMALL => meter.with_index(*json, |index| index.items.len()),
                count => meter.add_effort(count / 8).map(|()| count),
            },
        }
    }

    pub(super) fn get(&self, place: usize, meter: &Meter) -> Result<Option<Value<'a>>> {
        let item = match self {
            Self::Made(items) | Self::Unordered(items) => return Ok(items.get(place).cloned()),
            Self::Read(json) if place < SMALL => json.items().nth(place),
            Self::Read(json) => {
                let ordinal = meter.with_index(*json, |index| index.items.get(place).copied())?;
                ordinal.map(|ordinal| json.other(ordinal as usize))
            }
        };
        meter.add_effort(place.min(SMALL) / 8)?;
        item.map(|item| meter.read(item)).transpose()
    }
}

impl<'a> Map<'a> {
    /// Iterates over the entries as `[key, value]`.
    pub(super) fn parts(&self) -> impl Iterator<Item = [Part<'_, 'a>; 2]> {
        let (read, made) = match self {
            Self::Read(json) => (Some(json.named_members()), None),
            Self::Made(entries) => (None, Some(&entries.members)),
        };
        let read = read.into_iter().flatten().map(|(key, value)| [key, value].map(Part::Read));
        read.chain(made.into_iter().flatten().map(|(key, value)| [&key.0, value].map(Part::Made)))
    }

    pub(super) fn entries(&self, meter: &Meter) -> impl Iterator<Item = Result<[Value<'a>; 2]>> {
        self.parts().map(|[key, value]| Ok([key.value(meter)?, value.value(meter)?]))
    }

    pub(super) fn len(&self, meter: &Meter) -> Result<usize> {
        match self {
            Self::Made(entries) => Ok(entries.members.len()),
            Self::Read(json) => match json.named_members().take(SMALL).count() {
                SMALL => meter.with_index(*json, |index| index.names.len()),
                count => meter.add_effort(count / 8).map(|()| count),
            },
        }
    }

    pub(super) fn get(&self, key: &Value<'a>, meter: &Meter) -> Result<Option<Part<'_, 'a>>> {
        match (self, key) {
            (Self::Made(entries), _) => {
                meter.add_effort(2 + key.flat_bytes() / 8)?;
                Ok(entries.members.get(&Key(key.clone())).map(Part::Made))
            }
            (Self::Read(json), Value::String(name)) => {
                Ok(meter.member(*json, name)?.map(Part::Read))
            }
            (Self::Read(_), _) => Ok(None),
        }
    }
}

/// Returns `container[key]` if it exists. Looking into null or a scalar finds nothing.
pub(super) fn look_up<'a>(
    container: &Value<'a>,
    key: &Value<'a>,
    meter: &Meter,
) -> Result<Option<Value<'a>>> {
    match container {
        Value::Map(map) => map.get(key, meter)?.map(|found| found.value(meter)).transpose(),
        Value::List(list) => {
            let place = key.whole_number().ok_or_else(|| key.is_not("an index into the list"))?;
            usize::try_from(place).map_or(Ok(None), |place| list.get(place, meter))
        }
        _ => Ok(None),
    }
}

/// The error for a key that [`look_up`] did not find. A literal key is the policy's own text, so it
/// is always shown. A computed key is hidden if it may come from a Secret.
pub(super) fn absent(container: &Value<'_>, key: &Value<'_>, is_literal: bool) -> Error {
    let shown = match key {
        Value::String(name) => text::quoted(name),
        _ => key
            .whole_number()
            .map_or(format!("of type {}", key.type_name()), |number| number.to_string()),
    };
    let (before, after) = match container {
        Value::Map(_) => ("the key ".to_owned(), " is absent"),
        Value::List(_) => ("the list has no item ".to_owned(), ""),
        Value::Null => ("null has no key ".to_owned(), ""),
        _ => (format!("a value of type {} has no key ", container.type_name()), ""),
    };
    if is_literal {
        Error::new(format_args!("{before}{shown}{after}"))
    } else {
        Error::showing(&before, shown, after)
    }
}
