//! Reading from lists and maps.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::value::{Key, List, Map};
use super::{Error, Meter, Result, Value};
use crate::json::Json;
use crate::text;

/// JSON is searched in order up to this many children. A larger container gets an index, so that
/// looking into it from a loop is not quadratic.
const SMALL: usize = 48;

/// By the address of the container's text.
#[derive(Default)]
pub(super) struct Indexes(RefCell<BTreeMap<usize, Index>>);

/// The ordinals of a container's values.
struct Index {
    items: Vec<usize>,
    members: HashMap<String, usize>,
}

impl Meter {
    fn with_index<T>(&self, container: Json<'_>, read: impl FnOnce(&Index) -> T) -> T {
        let mut indexes = self.indexes.0.borrow_mut();
        read(indexes.entry(container.raw().as_ptr().addr()).or_insert_with(|| Index {
            items: container.items().map(Json::ordinal).collect(),
            members:
                container.members().map(|(key, it)| (key.into_owned(), it.ordinal())).collect(),
        }))
    }

    pub(super) fn member<'a>(&self, object: Json<'a>, name: &str) -> Option<Json<'a>> {
        let mut found = None;
        for (place, (key, value)) in object.named_members().enumerate() {
            if place == SMALL {
                let ordinal = self.with_index(object, |index| index.members.get(name).copied());
                return ordinal.map(|ordinal| object.other(ordinal));
            }
            if key.is_string(name) {
                found = Some(value);
            }
        }
        found
    }
}

impl<'a> List<'a> {
    pub(super) fn len(&self, meter: &Meter) -> usize {
        match self {
            Self::Made(items) => items.len(),
            Self::Read(json) => match json.items().take(SMALL).count() {
                SMALL => meter.with_index(*json, |index| index.items.len()),
                count => count,
            },
        }
    }

    pub(super) fn get(&self, place: usize, meter: &Meter) -> Option<Value<'a>> {
        match self {
            Self::Made(items) => items.get(place).cloned(),
            Self::Read(json) if place < SMALL => json.items().nth(place).map(Value::from),
            Self::Read(json) => {
                let ordinal = meter.with_index(*json, |index| index.items.get(place).copied())?;
                Some(json.other(ordinal).into())
            }
        }
    }
}

impl<'a> Map<'a> {
    pub(super) fn len(&self, meter: &Meter) -> usize {
        match self {
            Self::Made(entries) => entries.members.len(),
            Self::Read(json) => match json.named_members().take(SMALL).count() {
                SMALL => meter.with_index(*json, |index| index.members.len()),
                count => count,
            },
        }
    }

    pub(super) fn get(&self, key: &Value<'a>, meter: &Meter) -> Option<Value<'a>> {
        match (self, key) {
            (Self::Made(entries), _) => entries.members.get(&Key(key.clone())).cloned(),
            (Self::Read(json), Value::String(name)) => meter.member(*json, name).map(Value::from),
            (Self::Read(_), _) => None,
        }
    }
}

/// `container[key]`, if it is there. Null and scalars have nothing.
pub(super) fn look_up<'a>(
    container: &Value<'a>,
    key: &Value<'a>,
    meter: &Meter,
) -> Result<Option<Value<'a>>> {
    match container {
        Value::Map(map) => Ok(map.get(key, meter)),
        Value::List(list) => {
            let place = key.whole_number().ok_or_else(|| key.is_not("an index into the list"))?;
            Ok(usize::try_from(place).ok().and_then(|place| list.get(place, meter)))
        }
        _ => Ok(None),
    }
}

/// The error for a key that [`look_up`] did not find.
pub(super) fn absent(container: &Value<'_>, key: &Value<'_>) -> Error {
    let shown = match key {
        Value::String(name) => text::quoted(name),
        _ => key.whole_number().map_or(format!("of type {}", key.type_name()), |it| it.to_string()),
    };
    Error::new(match container {
        Value::Map(_) => format!("the key {shown} is absent"),
        Value::List(_) => format!("the list has no item {shown}"),
        Value::Null => format!("null has no key {shown}"),
        _ => format!("a value of type {} has no key {shown}", container.type_name()),
    })
}
