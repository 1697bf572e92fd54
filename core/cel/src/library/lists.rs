//! Lists, and lists as sets.

use std::cmp::Ordering;

use super::{Function, global, method, operators, takes};
use crate::Value::{self, Double, Duration, Int, List, Uint};
use crate::compare::{order, position};
use crate::cost::Cost;
use crate::{Error, Meter, Result, value};

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "isSorted",
        &["list<Ordered> -> bool"],
        Cost::Traversal,
        takes!(|meter| [List(list)] => is_sorted(list, meter)?),
    ),
    method(
        "sum",
        &["list<Number> -> Number", "list<duration> -> duration"],
        Cost::Traversal,
        takes!(|meter| [List(list)] => sum(list, meter)?),
    ),
    method(
        "min",
        &["list<Ordered> -> Ordered"],
        Cost::Traversal,
        takes!(|meter| [List(list)] => extreme(list, Ordering::Less, meter)?),
    ),
    method(
        "max",
        &["list<Ordered> -> Ordered"],
        Cost::Traversal,
        takes!(|meter| [List(list)] => extreme(list, Ordering::Greater, meter)?),
    ),
    method(
        "indexOf",
        &["list<A>, A -> int"],
        Cost::Traversal,
        takes! { |meter|
            [List(list), item] => position(list.items(meter), item, meter)?.map_or(Int(-1), Value::from),
        },
    ),
    method(
        "lastIndexOf",
        &["list<A>, A -> int"],
        Cost::Traversal,
        takes! { |meter|
            [List(list), item] => last_position(list, item, meter)?.map_or(Int(-1), Value::from),
        },
    ),
    global(
        "sets.contains",
        &["list<A>, list<A> -> bool"],
        Cost::Pairs(1),
        takes! { |meter|
            [List(all), List(some)] => contains(all, some, meter)?,
        },
    ),
    global(
        "sets.equivalent",
        &["list<A>, list<A> -> bool"],
        Cost::Pairs(2),
        takes! { |meter|
            [List(left), List(right)] => contains(left, right, meter)? && contains(right, left, meter)?,
        },
    ),
    global(
        "sets.intersects",
        &["list<A>, list<A> -> bool"],
        Cost::Pairs(1),
        takes!(|meter| [List(left), List(right)] => any(left, right, true, meter)?),
    ),
];

fn is_sorted(list: &value::List<'_>, meter: &Meter) -> Result<bool> {
    let mark = meter.mark();
    let mut last = None;
    for item in list.items(meter) {
        let item = item?;
        if let Some(last) = &last
            && order(last, &item, meter)?.is_gt()
        {
            return Ok(false);
        }
        meter.release_all_but(mark, &item);
        last = Some(item);
    }
    Ok(true)
}

fn sum<'a>(list: &value::List<'a>, meter: &Meter) -> Result<Value<'a>> {
    let mut items = list.items(meter);
    let first = items.next().unwrap_or(Ok(Int(0)))?;
    if !matches!(first, Int(_) | Uint(_) | Double(_) | Duration(_)) {
        return Err(first.is_not("numbers or durations to sum"));
    }
    items.try_fold(first, |sum, item| operators::add(&[sum, item?], meter))
}

fn extreme<'a>(list: &value::List<'a>, wanted: Ordering, meter: &Meter) -> Result<Value<'a>> {
    let mark = meter.mark();
    let mut items = list.items(meter);
    let first =
        items.next().ok_or_else(|| Error::new("an empty list has no least or greatest item"))??;
    items.try_fold(first, |best, item| {
        let item = item?;
        let best = if order(&item, &best, meter)? == wanted { item } else { best };
        meter.release_all_but(mark, &best);
        Ok(best)
    })
}

fn last_position<'a>(
    list: &value::List<'a>,
    item: &Value<'a>,
    meter: &Meter,
) -> Result<Option<usize>> {
    let length = list.len(meter)?;
    let backwards = (0..length).rev().map(|place| Ok(list.get(place, meter)?.unwrap_or_default()));
    meter.add_effort(length)?;
    Ok(position(backwards, item, meter)?.map(|from_end| length - 1 - from_end))
}

/// Whether any item of `some` is in `all`. If `is_there` is false, whether any item is missing from
/// `all`.
fn any<'a>(
    all: &value::List<'a>,
    some: &value::List<'a>,
    is_there: bool,
    meter: &Meter,
) -> Result<bool> {
    let mark = meter.mark();
    for item in some.items(meter) {
        if position(all.items(meter), &item?, meter)?.is_some() == is_there {
            return Ok(true);
        }
        meter.release(mark);
    }
    Ok(false)
}

fn contains<'a>(all: &value::List<'a>, some: &value::List<'a>, meter: &Meter) -> Result<bool> {
    Ok(!any(all, some, false, meter)?)
}
