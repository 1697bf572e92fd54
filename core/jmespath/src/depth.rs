//! Bounds the depth of built values, because dropping one recurses.
//!
//! One expression can add only so many levels as it has tokens. But its result may be the input of
//! the next expression, so results are checked.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_object::json::MAX_TREE_DEPTH;
use doorward_object::work::Meter;

use crate::{Error, List, Map, Value};

/// The heights of the shared lists and maps that were visited, by their address.
type Known = HashMap<usize, usize>;

/// Fails if the built lists and maps of a value nest too deeply. What lies in place does not count.
pub(crate) fn check(value: &Value<'_>, meter: &Meter<'_>) -> Result<(), Error> {
    height(value, MAX_TREE_DEPTH, &mut Known::new(), meter).map(drop)
}

fn too_deep() -> Error {
    Error::failed(format_args!("the result is nested more than {MAX_TREE_DEPTH} levels deep"))
}

fn height(
    value: &Value<'_>,
    room: usize,
    known: &mut Known,
    meter: &Meter<'_>,
) -> Result<usize, Error> {
    let (address, owners, items, entries) = match value {
        Value::List(List::Built(items)) => {
            (Arc::as_ptr(items).addr(), Arc::strong_count(items), &**items, None)
        }
        Value::Map(Map::Built(entries)) => {
            (Arc::as_ptr(entries).addr(), Arc::strong_count(entries), &[][..], Some(entries))
        }
        _ => return Ok(0),
    };
    let inner_room = room.checked_sub(1).ok_or_else(too_deep)?;
    if owners > 1
        && let Some(&height) = known.get(&address)
    {
        meter.add_effort(2)?;
        return if height <= room { Ok(height) } else { Err(too_deep()) };
    }
    meter.add_effort(1 + (items.len() + entries.map_or(0, |entries| entries.len())) / 4)?;
    let mut most = 0;
    for inner in items.iter().chain(entries.into_iter().flat_map(|entries| entries.values())) {
        most = most.max(height(inner, inner_room, known, meter)?);
    }
    if owners > 1 {
        meter.add_effort(3)?;
        meter.ensure_room(4 * known.len() * size_of::<(usize, usize)>())?;
        known.insert(address, most + 1);
    }
    Ok(most + 1)
}
