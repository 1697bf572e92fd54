//! The functions that build one list from another. New policies may use them from Kubernetes 1.35
//! on.

use std::cmp::Ordering;

use super::{Function, global, method, takes};
use crate::Value::{self, Int, List};
use crate::compare::{order, partial_order, position};
use crate::cost::{Cost, Known};
use crate::footprint::ITEM;
use crate::{Error, Meter, Result, value};

/// Sorting has an overload for each type of key, and so has its price only where that type is known.
const KNOWN_KEYS: &[Known] = &[Known::Strings, Known::Numbers];

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "distinct",
        &["list<A> -> list<A>"],
        Cost::Sorting { stride: 1 },
        takes!(|meter| [List(list)] => distinct(list, meter)?),
    ),
    method(
        "flatten",
        &["list<list<A>> -> list<A>", "list<dyn>, int -> list<dyn>"],
        Cost::Flattening,
        takes! { |meter|
            [List(list)] => flatten(list, 1, meter)?,
            [List(list), Int(levels)] => flatten(list, *levels, meter)?,
        },
    ),
    global(
        "lists.range",
        &["int -> list<int>"],
        Cost::NewList,
        takes!(|meter| [Int(end)] => range(*end, meter)?),
    ),
    method(
        "reverse",
        &["list<A> -> list<A>"],
        Cost::NewList,
        takes! { |meter|
            [List(list)] => Vec::from_iter(items(list, meter)?.into_iter().rev()),
        },
    ),
    method(
        "slice",
        &["list<A>, int, int -> list<A>"],
        Cost::NewList,
        takes! { |meter|
            [List(list), Int(start), Int(end)] => slice(list, *start, *end, meter)?,
        },
    ),
    method(
        "sort",
        &["list<Ordered> -> list<Ordered>"],
        Cost::If(KNOWN_KEYS, &Cost::Sorting { stride: 1 }),
        takes! { |meter|
            [List(list)] => sorted(items(list, meter)?, |item| item, meter)?,
        },
    ),
    // `sortBy` is compiled into a loop that puts a key before each item, and this call.
    global(
        "@sortBy",
        &["list<dyn> -> list<dyn>"],
        Cost::If(KNOWN_KEYS, &Cost::Sorting { stride: 2 }),
        takes!(|meter| [List(keyed)] => sort_by(keyed, meter)?),
    ),
];

fn items<'a>(list: &value::List<'a>, meter: &Meter) -> Result<Vec<Value<'a>>> {
    let mut all = Vec::new();
    append(&mut all, list, meter).map(|()| all)
}

fn append<'a>(all: &mut Vec<Value<'a>>, list: &value::List<'a>, meter: &Meter) -> Result<()> {
    let length = list.len(meter)?;
    // A growing list may have capacity for twice its items.
    meter.hold(2 * length * ITEM)?;
    all.reserve(length);
    list.items(meter).try_for_each(|item| item.map(|item| all.push(item)))
}

fn distinct<'a>(list: &value::List<'a>, meter: &Meter) -> Result<Vec<Value<'a>>> {
    let mut kept: Vec<Value<'a>> = Vec::new();
    for item in items(list, meter)? {
        meter.add_effort(kept.len())?;
        if position(kept.iter().cloned().map(Ok), &item, meter)?.is_none() {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn flatten<'a>(list: &value::List<'a>, levels: i64, meter: &Meter) -> Result<Vec<Value<'a>>> {
    if levels < 0 {
        return Err(Error::new("flatten takes no negative depth"));
    }
    let mut all = items(list, meter)?;
    for _ in 0..levels {
        meter.add_effort(all.len())?;
        if !all.iter().any(|item| matches!(item, List(_))) {
            break;
        }
        meter.hold(2 * all.len() * ITEM)?;
        for item in std::mem::take(&mut all) {
            match item {
                List(inner) => append(&mut all, &inner, meter)?,
                other => all.push(other),
            }
        }
    }
    Ok(all)
}

fn range(end: i64, meter: &Meter) -> Result<Vec<Value<'static>>> {
    let length = usize::try_from(end).unwrap_or(0);
    // A list that costs too much is refused before it is built.
    if length > meter.cost_left() {
        meter.charge(length)?;
    }
    meter.ensure_room(length * ITEM)?;
    Ok((0..end).map(Int).collect())
}

fn slice<'a>(
    list: &value::List<'a>,
    start: i64,
    end: i64,
    meter: &Meter,
) -> Result<Vec<Value<'a>>> {
    let length = list.len(meter)?;
    if start < 0 || end < start || end > length as i64 {
        return Err(Error::showing(
            "the slice ",
            format_args!("from {start} to {end}"),
            " is not within the list",
        ));
    }
    let start = start as usize;
    let end = end as usize;
    meter.ensure_room(2 * (end - start) * ITEM)?;
    meter.add_effort(start / 4)?;
    list.parts().take(end).skip(start).map(|item| item.value(meter)).collect()
}

fn sorted<'a, T>(mut all: Vec<T>, key: fn(&T) -> &Value<'a>, meter: &Meter) -> Result<Vec<T>> {
    let rounds = all.len().max(2).ilog2() as usize;
    // The keys are checked first, because sorting needs an order that cannot fail.
    for item in all.iter().map(key) {
        let first = key(&all[0]);
        if item.type_name() != first.type_name() {
            return Err(item.is_not(&format!("only values of type {} to sort", first.type_name())));
        }
        match order(item, first, meter) {
            Err(Error::Mismatch) => return Err(item.is_not("values that have an order")),
            ordered => ordered?,
        };
        meter.add_effort(rounds * (1 + item.flat_bytes() / 128))?;
    }
    all.sort_by(|left, right| partial_order(key(left), key(right)).unwrap_or(Ordering::Equal));
    Ok(all)
}

fn sort_by<'a>(keyed: &value::List<'a>, meter: &Meter) -> Result<Vec<Value<'a>>> {
    let keyed = items(keyed, meter)?;
    meter.hold(2 * keyed.len() * ITEM)?;
    let pairs = sorted(keyed.as_chunks().0.to_vec(), |[key, _]| key, meter)?;
    Ok(pairs.into_iter().map(|[_, item]| item).collect())
}
