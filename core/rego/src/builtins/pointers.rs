//! Filters and patches a value at paths, each of which is a JSON pointer or an array of keys.

use super::Builtin;
use super::args::{Answer, Args, Halt, Step, defined, require, row};
use super::spell::deeper;
use crate::Value;
use crate::value::{Kind, equal};

pub(super) const TABLE: &[Builtin] = &[
    row!("json.filter", 2, |args| select(args, true)),
    row!("json.remove", 2, |args| select(args, false)),
    row!("json.patch", 2, |args| {
        let mut patched = args.values[0].clone();
        for operation in args.array(1)?.iter() {
            patched = apply(args, &patched, operation)?;
        }
        Ok(patched)
    }),
];

fn parse_path<'a>(args: &Args<'_, 'a>, path: &Value<'a>) -> Step<Vec<Value<'a>>> {
    if path.kind() == Kind::Array {
        return args.collect(args.items_of(path)?.iter().cloned().map(Ok));
    }
    let pointer = args.text_of(path)?;
    if pointer.is_empty() {
        return Ok(Vec::new());
    }
    args.meter.add_effort(pointer.len())?;
    args.meter.ensure_room(4 * pointer.len())?;
    let names = pointer.trim_start_matches('/').split('/');
    args.collect(names.map(|name| args.new_string(&name.replace("~1", "/").replace("~0", "~"))))
}

/// Keeps what the paths lead to, or all else.
fn select<'a>(args: &Args<'_, 'a>, keeps_listed: bool) -> Answer<'a> {
    let paths = args.collect(args.items(1)?.iter().map(|path| parse_path(args, path)))?;
    let paths =
        args.collect(paths.iter().filter(|path| !path.is_empty()).map(|path| Ok(&path[..])))?;
    select_in(args, args.of_kind(0, Kind::Object)?, &paths, keeps_listed, 0)
}

fn select_in<'a>(
    args: &Args<'_, 'a>,
    value: &Value<'a>,
    paths: &[&[Value<'a>]],
    keeps_listed: bool,
    depth: usize,
) -> Answer<'a> {
    let selected = |key: &Value<'a>, inner: &Value<'a>| -> Step<Option<Value<'a>>> {
        let mut below = Vec::new();
        args.meter.add_effort(paths.len())?;
        for (first, rest) in paths.iter().filter_map(|path| path.split_first()) {
            if equal(first, key, args.meter)? {
                args.push(&mut below, rest)?;
            }
        }
        if below.is_empty() || below.iter().any(|rest| rest.is_empty()) {
            return Ok((below.is_empty() != keeps_listed).then(|| inner.clone()));
        }
        select_in(args, inner, &below, keeps_listed, deeper(depth)?).map(Some)
    };
    match value.kind() {
        Kind::Object => {
            let mut kept = Vec::new();
            for (key, member) in args.entries_of(value)?.iter() {
                if let Some(member) = selected(key, member)? {
                    args.push(&mut kept, (key.clone(), member))?;
                }
            }
            args.new_object(kept)
        }
        kind @ (Kind::Array | Kind::Set) => {
            let mut kept = Vec::new();
            for (index, item) in args.items_of(value)?.iter().enumerate() {
                let key = match kind {
                    Kind::Set => item.clone(),
                    _ => args.new_string(&index.to_string())?,
                };
                if let Some(item) = selected(&key, item)? {
                    args.push(&mut kept, item)?;
                }
            }
            if kind == Kind::Set { args.new_set(kept) } else { args.new_array(kept) }
        }
        _ => Ok(value.clone()),
    }
}

/// What is done at the end of a path.
#[derive(Clone, Copy)]
enum Edit<'e, 'a> {
    Add(&'e Value<'a>),
    Replace(&'e Value<'a>),
    Remove,
}

fn apply<'a>(args: &Args<'_, 'a>, target: &Value<'a>, operation: &Value<'a>) -> Answer<'a> {
    require(operation.kind() == Kind::Object)?;
    let field = |name: &str| defined(operation.get(&name.into(), args.meter)?);
    let path = parse_path(args, &field("path")?)?;
    match args.text_of(&field("op")?)? {
        "add" => edit(args, target, &path, Edit::Add(&field("value")?), 0),
        "replace" => edit(args, target, &path, Edit::Replace(&field("value")?), 0),
        "remove" => edit(args, target, &path, Edit::Remove, 0),
        name @ ("copy" | "move") => {
            let from = parse_path(args, &field("from")?)?;
            let value = follow(args, target, &from)?;
            let target = match name {
                "move" if !from.is_empty() || !path.is_empty() => {
                    edit(args, target, &from, Edit::Remove, 0)?
                }
                _ => target.clone(),
            };
            edit(args, &target, &path, Edit::Add(&value), 0)
        }
        "test" if equal(&follow(args, target, &path)?, &field("value")?, args.meter)? => {
            Ok(target.clone())
        }
        _ => Err(Halt::Undefined),
    }
}

/// Reads a key as an index into an array of this length. `-` is the place after its end.
fn index(key: &Value<'_>, length: usize) -> Step<usize> {
    defined(match key.as_str() {
        Some("-") => Some(length),
        Some(digits) if digits.len() > 1 && digits.starts_with('0') => None,
        Some(digits) => digits.parse().ok(),
        None => key.as_int().and_then(|number| number.try_into().ok()),
    })
}

fn follow<'a>(args: &Args<'_, 'a>, value: &Value<'a>, path: &[Value<'a>]) -> Answer<'a> {
    let mut found = value.clone();
    for key in path {
        args.meter.add_effort(1 + key.as_str().map_or(0, str::len) / 8)?;
        found = defined(match found.kind() {
            Kind::Array => {
                let items = args.items_of(&found)?;
                items.get(index(key, items.len())?).cloned()
            }
            _ => found.get(key, args.meter)?,
        })?;
    }
    Ok(found)
}

fn edit<'a>(
    args: &Args<'_, 'a>,
    value: &Value<'a>,
    path: &[Value<'a>],
    change: Edit<'_, 'a>,
    depth: usize,
) -> Answer<'a> {
    let new = match change {
        Edit::Add(new) | Edit::Replace(new) => Some(new),
        Edit::Remove => None,
    };
    let Some((key, rest)) = path.split_first() else { return defined(new.cloned()) };
    let inserts = rest.is_empty() && matches!(change, Edit::Add(_));
    let old = if inserts { None } else { Some(follow(args, value, &path[..1])?) };
    let new = match old {
        Some(old) if !rest.is_empty() => Some(edit(args, &old, rest, change, deeper(depth)?)?),
        _ => new.cloned(),
    };
    match value.kind() {
        Kind::Array => {
            let items = args.items_of(value)?;
            let (before, after) = defined(items.split_at_checked(index(key, items.len())?))?;
            let items = before.iter().chain(&new).chain(after.iter().skip(usize::from(!inserts)));
            args.new_array(args.collect(items.cloned().map(Ok))?)
        }
        Kind::Set => {
            // A member of a set is its own key.
            if let Some(new) = new.as_ref().filter(|_| rest.is_empty()) {
                require(equal(new, key, args.meter)?)?;
            }
            let mut members = Vec::from_iter(new);
            for member in args.items_of(value)?.iter() {
                if !equal(member, key, args.meter)? {
                    args.push(&mut members, member.clone())?;
                }
            }
            args.new_set(members)
        }
        _ => {
            let mut entries = Vec::from_iter(new.map(|new| (key.clone(), new)));
            for entry in args.entries_of(value)?.iter() {
                if !equal(&entry.0, key, args.meter)? {
                    args.push(&mut entries, entry.clone())?;
                }
            }
            args.new_object(entries)
        }
    }
}
