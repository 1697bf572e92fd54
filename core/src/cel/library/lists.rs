//! Lists, and lists as sets.

use std::cmp::Ordering;

use super::{Function, global, method, operators, takes};
use crate::cel::Value::{self, Double, Duration, Int, List, Uint};
use crate::cel::compare::{order, position};
use crate::cel::{Error, Meter, Result, value};

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "isSorted",
        1..=1,
        takes!(|meter| [List(list)] => is_sorted(&paid(list, meter)?, meter)?),
    ),
    method("sum", 1..=1, takes!(|meter| [List(list)] => sum(paid(list, meter)?, meter)?)),
    method(
        "min",
        1..=1,
        takes!(|meter| [List(list)] => extreme(paid(list, meter)?, Ordering::Less, meter)?),
    ),
    method(
        "max",
        1..=1,
        takes!(|meter| [List(list)] => extreme(paid(list, meter)?, Ordering::Greater, meter)?),
    ),
    method(
        "indexOf",
        2..=2,
        takes! { |meter|
            [List(list), item] => position(paid(list, meter)?.into_iter(), item, meter)?.map_or(Int(-1), Value::from),
        },
    ),
    method(
        "lastIndexOf",
        2..=2,
        takes! { |meter|
            [List(list), item] => {
                let from_end = position(paid(list, meter)?.into_iter().rev(), item, meter)?;
                from_end.map_or(Int(-1), |from_end| (list.len(meter) - 1 - from_end).into())
            },
        },
    ),
    global(
        "sets.contains",
        2..=2,
        takes! { |meter|
            [List(all), List(some)] => shared(all, some, meter)? == some.len(meter),
        },
    ),
    global(
        "sets.equivalent",
        2..=2,
        takes! { |meter|
            [List(left), List(right)] => {
                shared(left, right, meter)? == right.len(meter) && shared(right, left, meter)? == left.len(meter)
            },
        },
    ),
    global(
        "sets.intersects",
        2..=2,
        takes!(|meter| [List(left), List(right)] => shared(left, right, meter)? > 0),
    ),
];

/// The items, with one pass over them paid for.
pub(super) fn paid<'a>(list: &value::List<'a>, meter: &Meter) -> Result<Vec<Value<'a>>> {
    meter.charge(list.len(meter)).map(|()| list.items().collect())
}

fn is_sorted(items: &[Value<'_>], meter: &Meter) -> Result<bool> {
    for [left, right] in items.array_windows() {
        if order(left, right, meter)?.is_gt() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn sum<'a>(items: Vec<Value<'a>>, meter: &Meter) -> Result<Value<'a>> {
    let mut items = items.into_iter();
    let first = items.next().unwrap_or(Int(0));
    if !matches!(first, Int(_) | Uint(_) | Double(_) | Duration(_)) {
        return Err(first.is_not("numbers or durations to sum"));
    }
    items.try_fold(first, |sum, item| operators::add(&[sum, item], meter))
}

fn extreme<'a>(items: Vec<Value<'a>>, wanted: Ordering, meter: &Meter) -> Result<Value<'a>> {
    let mut items = items.into_iter();
    let first =
        items.next().ok_or_else(|| Error::new("an empty list has no least or greatest item"))?;
    items.try_fold(first, |best, item| {
        Ok(if order(&item, &best, meter)? == wanted { item } else { best })
    })
}

/// How many items of `some` are in `all`.
fn shared<'a>(all: &value::List<'a>, some: &value::List<'a>, meter: &Meter) -> Result<usize> {
    meter.charge(all.len(meter).saturating_mul(some.len(meter)))?;
    some.items().map(|item| Ok(usize::from(position(all.items(), &item, meter)?.is_some()))).sum()
}
