//! Comparisons, the operators on sets, `in` and `count`.

use std::cmp::Ordering;

use super::{Builtin, Call, Outcome};
use crate::Value;
use crate::value::{compare, equal};

pub(super) const TABLE: &[Builtin] = &[
    Builtin::new("equal", 2, |call, args| Ok(Some(equal(&args[0], &args[1], call.meter)?.into()))),
    Builtin::new("neq", 2, |call, args| Ok(Some((!equal(&args[0], &args[1], call.meter)?).into()))),
    Builtin::new("lt", 2, |call, args| ordered(call, args, Ordering::is_lt)),
    Builtin::new("lte", 2, |call, args| ordered(call, args, Ordering::is_le)),
    Builtin::new("gt", 2, |call, args| ordered(call, args, Ordering::is_gt)),
    Builtin::new("gte", 2, |call, args| ordered(call, args, Ordering::is_ge)),
    Builtin::new("and", 2, |call, args| filter_set(call, args, true)),
    Builtin::new("or", 2, union),
    Builtin::new("internal.member_2", 2, has_value),
    Builtin::new("internal.member_3", 3, has_entry),
    Builtin::new("count", 1, count),
    Builtin::new("trace", 1, |_, args| Ok(args[0].as_str().map(|_| true.into()))),
];

fn ordered<'a>(call: &Call<'_>, args: &[Value<'a>], holds: fn(Ordering) -> bool) -> Outcome<'a> {
    Ok(Some(holds(compare(&args[0], &args[1], call.meter)?).into()))
}

/// The members of the first set that the second has, or those that it lacks.
pub(super) fn filter_set<'a>(call: &Call<'_>, args: &[Value<'a>], is_shared: bool) -> Outcome<'a> {
    let [Value::Set(members), other @ Value::Set(_)] = args else { return Ok(None) };
    let mut kept = Vec::new();
    for member in members.iter() {
        if other.get(member, call.meter)?.is_some() == is_shared {
            call.meter.push(&mut kept, member.clone())?;
        }
    }
    Value::new_sorted_set(kept, call.meter).map(Some)
}

fn union<'a>(call: &Call<'_>, args: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Set(left), Value::Set(right)] = args else { return Ok(None) };
    call.meter.ensure_room((left.len() + right.len()) * size_of::<Value<'_>>())?;
    Value::new_set([&left[..], &right[..]].concat(), call.meter).map(Some)
}

fn has_value<'a>(call: &Call<'_>, args: &[Value<'a>]) -> Outcome<'a> {
    let wanted = &args[0];
    let collection = &args[1];
    if let Value::Set(_) = collection {
        return Ok(Some(collection.get(wanted, call.meter)?.is_some().into()));
    }
    let items = collection.items(call.meter)?.unwrap_or_default();
    let entries = collection.entries(call.meter)?.unwrap_or_default();
    call.meter.add_effort((items.len() + entries.len()) / 4)?;
    for value in items.iter().chain(entries.iter().map(|entry| &entry.1)) {
        if equal(value, wanted, call.meter)? {
            return Ok(Some(true.into()));
        }
    }
    Ok(Some(false.into()))
}

fn has_entry<'a>(call: &Call<'_>, args: &[Value<'a>]) -> Outcome<'a> {
    Ok(Some(Value::Bool(match args[2].get(&args[0], call.meter)? {
        Some(value) => equal(&value, &args[1], call.meter)?,
        None => false,
    })))
}

fn count<'a>(call: &Call<'_>, args: &[Value<'a>]) -> Outcome<'a> {
    let size = match args[0].as_str() {
        Some(text) => {
            call.meter.add_effort(text.len() / 64)?;
            Some(text.chars().count())
        }
        None => args[0].size(call.meter)?,
    };
    Ok(size.map(|size| Value::Int(size as i64)))
}
