//! Aggregates, and the functions on arrays and sets.

use std::cmp::Ordering;

use super::Builtin;
use super::args::{Answer, Args, defined, require, row};
use super::numbers::operate;
use super::operators::filter_set;
use crate::Value;
use crate::value::{Kind, compare, sort_by};

pub(super) const TABLE: &[Builtin] = &[
    row!("all", 1, |args| Ok(args.items(0)?.iter().all(is_true).into())),
    row!("any", 1, |args| Ok(args.items(0)?.iter().any(is_true).into())),
    row!("max", 1, |args| extreme(args, Ordering::is_ge)),
    row!("min", 1, |args| extreme(args, Ordering::is_le)),
    row!("sum", 1, |args| fold(args, "plus", 0)),
    row!("product", 1, |args| fold(args, "mul", 1)),
    row!("sort", 1, |args| {
        let mut items = args.copy(&args.items(0)?)?;
        sort_by(&mut items, args.meter, |left, right| compare(left, right, args.meter))?;
        args.new_array(items)
    }),
    row!("array.concat", 2, |args| {
        let first = args.array(0)?;
        let second = args.array(1)?;
        args.meter.ensure_room(size_of_val(&*first) + size_of_val(&*second))?;
        args.new_array([&*first, &*second].concat())
    }),
    row!("array.flatten", 1, flatten),
    row!("array.reverse", 1, |args| {
        let mut items = args.copy(&args.array(0)?)?;
        items.reverse();
        args.new_array(items)
    }),
    row!("array.slice", 3, |args| {
        let items = args.array(0)?;
        let end = args.int(2)?.clamp(0, items.len() as i64);
        let start = args.int(1)?.clamp(0, end);
        args.new_array(args.copy(&items[start as usize..end as usize])?)
    }),
    Builtin::new("set_diff", 2, |call, args| filter_set(call, args, false)),
    row!("intersection", 1, intersection),
    row!("union", 1, union),
];

fn is_true(value: &Value<'_>) -> bool {
    matches!(value, Value::Bool(true))
}

fn extreme<'a>(args: &Args<'_, 'a>, wins: fn(Ordering) -> bool) -> Answer<'a> {
    let items = args.items(0)?;
    let mut best = defined(items.first())?;
    for item in &items[1..] {
        // In a set, OPA takes null to mean that it has seen no member yet.
        let is_unset = matches!((&args.values[0], best), (Value::Set(_), Value::Null));
        if is_unset || wins(compare(item, best, args.meter)?) {
            best = item;
        }
    }
    Ok(best.clone())
}

fn fold<'a>(args: &Args<'_, 'a>, operator: &str, start: i64) -> Answer<'a> {
    let mut total = Value::Int(start);
    for item in args.items(0)?.iter() {
        total = operate(args, operator, [total, item.clone()])?;
    }
    Ok(total)
}

/// Flattens one level.
fn flatten<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut flat = Vec::new();
    for item in args.array(0)?.iter() {
        if item.kind() != Kind::Array {
            args.push(&mut flat, item.clone())?;
            continue;
        }
        for inner in args.items_of(item)?.iter() {
            args.push(&mut flat, inner.clone())?;
        }
    }
    args.new_array(flat)
}

fn intersection<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let sets = args.items_of(args.of_kind(0, Kind::Set)?)?;
    let Some(mut shared) = sets.first().cloned() else { return args.new_set(Vec::new()) };
    for set in sets.iter() {
        shared = defined(filter_set(args.call, &[shared, set.clone()], true)?)?;
    }
    Ok(shared)
}

fn union<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut members = Vec::new();
    for set in args.items_of(args.of_kind(0, Kind::Set)?)?.iter() {
        require(set.kind() == Kind::Set)?;
        for member in args.items_of(set)?.iter() {
            args.push(&mut members, member.clone())?;
        }
    }
    args.new_set(members)
}
