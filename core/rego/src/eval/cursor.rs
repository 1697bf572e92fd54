//! Steps through a collection, in the order of its keys.

use std::sync::Arc;

use doorward_object::json::{Json, JsonKind};
use doorward_object::work::Meter;

use crate::value::{Entry, Parts};
use crate::{Result, Value};

pub(super) struct Cursor<'a> {
    over: Over<'a>,
    index: usize,
}

enum Over<'a> {
    Array(Arc<Parts<Value<'a>>>),
    Set(Arc<Parts<Value<'a>>>),
    Object(Arc<Parts<Entry<'a>>>),
    /// An array in a document, and the ordinal of its next item.
    List(Json<'a>, usize),
    Members(Vec<(Value<'a>, Json<'a>)>),
    /// Everything within a value, each with the index of what it lies in.
    Walk(Vec<(Turn<'a>, usize)>),
}

#[derive(Clone)]
pub(super) struct Turn<'a> {
    pub(super) index: usize,
    pub(super) key: Value<'a>,
    pub(super) value: Value<'a>,
    /// Where the value stands, if that is in a document.
    pub(super) place: Option<Json<'a>>,
}

impl<'a> Cursor<'a> {
    /// Returns `None` for a scalar.
    pub(super) fn new(collection: &Value<'a>, meter: &Meter<'_>) -> Result<Option<Self>> {
        let over = match collection {
            Value::Array(items) => Over::Array(Arc::clone(items)),
            Value::Set(items) => Over::Set(Arc::clone(items)),
            Value::Object(entries) => Over::Object(Arc::clone(entries)),
            Value::Json(json) if json.kind() == JsonKind::List => {
                Over::List(*json, json.ordinal() + 1)
            }
            Value::Json(json) => Over::Members(sorted_members(*json, meter)?),
            _ => return Ok(None),
        };
        Ok(Some(Self { over, index: 0 }))
    }

    /// Lists a value and all values within it, without recursion. Paths are built only when wanted.
    pub(super) fn walk(root: &Value<'a>, meter: &Meter<'_>) -> Result<Option<Self>> {
        let mut found =
            vec![(Turn { index: 0, key: Value::Null, value: root.clone(), place: None }, 0)];
        let mut open = Vec::from_iter(Self::new(root, meter)?.map(|cursor| (cursor, 0)));
        while let Some((cursor, parent)) = open.last_mut() {
            let parent = *parent;
            let Some(turn) = cursor.next(true, meter)? else {
                open.pop();
                continue;
            };
            meter.add_effort(2)?;
            meter.hold(2 * size_of::<(Turn<'_>, usize)>())?;
            meter.ensure_room(2 * size_of_val(&open[..]))?;
            open.extend(Self::new(&turn.value, meter)?.map(|cursor| (cursor, found.len())));
            found.push((turn, parent));
        }
        Ok(Some(Self { over: Over::Walk(found), index: 0 }))
    }

    /// Unless `wants_key` is set, the turn's key may be anything.
    #[inline]
    pub(super) fn next(&mut self, wants_key: bool, meter: &Meter<'_>) -> Result<Option<Turn<'a>>> {
        let index = self.index;
        self.index += 1;
        let position = Value::Int(index as i64);
        let built = |key, value: &Value<'a>| Turn { index, key, value: value.clone(), place: None };
        let read = |key, json| {
            Ok(Turn { index, key, value: Value::read(json, meter)?, place: Some(json) })
        };
        match &mut self.over {
            Over::Array(items) => Ok(items.get(index).map(|item| built(position, item))),
            Over::Set(items) => Ok(items
                .get(index)
                .map(|item| built(if wants_key { item.clone() } else { position }, item))),
            Over::Object(entries) => {
                Ok(entries.get(index).map(|(key, value)| built(key.clone(), value)))
            }
            Over::List(list, next) => {
                if *next > list.ordinal() + list.inner_tokens().len() {
                    return Ok(None);
                }
                let item = list.other(*next);
                *next += 1 + item.inner_tokens().len();
                read(position, item).map(Some)
            }
            Over::Members(members) => {
                members.get(index).map(|(key, json)| read(key.clone(), *json)).transpose()
            }
            Over::Walk(found) => {
                let Some((turn, _)) = found.get(index) else { return Ok(None) };
                let key = if wants_key { path_to(found, index, meter)? } else { position };
                Ok(Some(Turn { key, ..turn.clone() }))
            }
        }
    }
}

fn path_to<'a>(
    found: &[(Turn<'a>, usize)],
    mut index: usize,
    meter: &Meter<'_>,
) -> Result<Value<'a>> {
    let mut path = Vec::new();
    while index > 0 {
        path.push(found[index].0.key.clone());
        index = found[index].1;
    }
    path.reverse();
    Value::new_array(path, meter)
}

/// Of two members with one name, the later one counts.
fn sorted_members<'a>(object: Json<'a>, meter: &Meter<'_>) -> Result<Vec<(Value<'a>, Json<'a>)>> {
    let count = object.named_members().count();
    let bytes = count * size_of::<(Value<'_>, Json<'_>)>();
    meter.hold(bytes)?;
    meter.ensure_room(bytes)?;
    let rounds = 1 + count.max(1).ilog2() as usize;
    let mut members = Vec::with_capacity(count);
    for (name, value) in object.named_members() {
        meter.add_effort(rounds * (1 + name.raw().len() / 256))?;
        members.push((Value::read(name, meter)?, value));
    }
    if !members.is_sorted_by(|left, right| left.0.as_str() < right.0.as_str()) {
        members.reverse();
        members.sort_by(|left, right| left.0.as_str().cmp(&right.0.as_str()));
        members.dedup_by(|later, earlier| later.0.as_str() == earlier.0.as_str());
    }
    Ok(members)
}
