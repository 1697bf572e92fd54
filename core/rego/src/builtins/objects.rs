//! The functions on objects.

use super::Builtin;
use super::args::{Answer, Args, Halt, Step, row};
use super::spell::deeper;
use crate::Value;
use crate::value::{Kind, equal};

pub(super) const TABLE: &[Builtin] =
    &[
        row!("object.get", 3, get),
        row!("object.keys", 1, |args| keys(args, 0)),
        row!("object.filter", 2, |args| select(args, true)),
        row!("object.remove", 2, |args| select(args, false)),
        row!("object.subset", 2, |args| Ok(
            includes(args, &args.values[0], &args.values[1], 0)?.into()
        )),
        row!("object.union", 2, |args| union(args, &args.values[0], &args.values[1], 0)),
        row!("object.union_n", 1, |args| {
            let mut merged = args.new_object(Vec::new())?;
            for object in args.array(0)?.iter() {
                merged = union(args, &merged, object, 0)?;
            }
            Ok(merged)
        }),
    ];

/// A key that is an array is a path.
fn get<'a>(args: &Args<'_, 'a>) -> Answer<'a> {
    let mut found = args.of_kind(0, Kind::Object)?.clone();
    let is_path = args.values[1].kind() == Kind::Array;
    let path = if is_path { args.array(1)? } else { args.values[1..2].into() };
    for key in path.iter() {
        match found.get(key, args.meter)? {
            Some(inner) => found = inner,
            None => return Ok(args.values[2].clone()),
        }
    }
    Ok(found)
}

fn keys<'a>(args: &Args<'_, 'a>, place: usize) -> Answer<'a> {
    let keys = args.collect(args.entries(place)?.iter().map(|(key, _)| Ok(key.clone())))?;
    Ok(Value::new_sorted_set(keys, args.meter)?)
}

/// Keeps the entries whose keys are listed, or those whose keys are not.
fn select<'a>(args: &Args<'_, 'a>, keeps_listed: bool) -> Answer<'a> {
    let listed = match args.values[1].kind() {
        Kind::Object => keys(args, 1)?,
        _ => args.new_set(args.copy(&args.items(1)?)?)?,
    };
    let mut kept = Vec::new();
    for entry in args.entries(0)?.iter() {
        if listed.get(&entry.0, args.meter)?.is_some() == keeps_listed {
            args.push(&mut kept, entry.clone())?;
        }
    }
    Ok(Value::new_sorted_object(kept, args.meter)?)
}

/// Objects under one key are merged in turn. Otherwise the later value wins.
fn union<'a>(args: &Args<'_, 'a>, old: &Value<'a>, new: &Value<'a>, depth: usize) -> Answer<'a> {
    let mut entries = args.copy(&args.entries_of(old)?)?;
    args.meter.hold(size_of_val(&*entries))?;
    for (key, value) in args.entries_of(new)?.iter() {
        let earlier = if value.kind() == Kind::Object { old.get(key, args.meter)? } else { None };
        let merged = match earlier.filter(|earlier| earlier.kind() == Kind::Object) {
            Some(earlier) => union(args, &earlier, value, deeper(depth)?)?,
            None => value.clone(),
        };
        args.push(&mut entries, (key.clone(), merged))?;
    }
    args.new_object(entries)
}

fn includes<'a>(
    args: &Args<'_, 'a>,
    whole: &Value<'a>,
    part: &Value<'a>,
    depth: usize,
) -> Step<bool> {
    match (whole.kind(), part.kind()) {
        (Kind::Object, Kind::Object) => {
            for (key, inner) in args.entries_of(part)?.iter() {
                let Some(outer) = whole.get(key, args.meter)? else { return Ok(false) };
                if !includes(args, &outer, inner, deeper(depth)?)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Kind::Set, Kind::Set) => {
            let members = args.items_of(part)?;
            Ok(count_members(args, &members, whole)? == members.len())
        }
        (Kind::Array, Kind::Array) => has_run(args, &args.items_of(whole)?, &args.items_of(part)?),
        _ if depth > 0 => Ok(equal(whole, part, args.meter)?),
        // OPA counts the items that are in the set, so one that repeats counts for another.
        (Kind::Array, Kind::Set) => {
            let items = args.items_of(whole)?;
            let found = count_members(args, &items, part)?;
            Ok(!items.is_empty() && found >= args.items_of(part)?.len())
        }
        _ => Err(Halt::Undefined),
    }
}

fn count_members<'a>(args: &Args<'_, 'a>, items: &[Value<'a>], set: &Value<'a>) -> Step<usize> {
    let mut count = 0;
    for item in items {
        count += usize::from(set.get(item, args.meter)?.is_some());
    }
    Ok(count)
}

/// Whether the items of `run` follow one another somewhere in `items`.
fn has_run(args: &Args<'_, '_>, items: &[Value<'_>], run: &[Value<'_>]) -> Step<bool> {
    let mut start = 0;
    let mut matched = 0;
    while matched < run.len() && start + run.len() <= items.len() {
        args.meter.add_effort(1)?;
        if equal(&items[start + matched], &run[matched], args.meter)? {
            matched += 1;
        } else {
            start += 1;
            matched = 0;
        }
    }
    Ok(matched == run.len())
}
