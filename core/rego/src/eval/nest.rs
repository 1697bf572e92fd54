//! Builds nested objects from values and the keys that lead to them.

use std::cmp::Ordering;

use doorward_object::work::Meter;

use crate::value::{compare, equal, sort_by, too_deep};
use crate::{Error, MAX_VALUE_DEPTH, Result, Value};

pub(super) struct Row<'a> {
    /// There is at least one.
    pub(super) keys: Vec<Value<'a>>,
    pub(super) value: Value<'a>,
    /// Whether the keys lead to a set that has the value.
    pub(super) is_member: bool,
}

impl Row<'_> {
    /// What a row with this many keys takes, with its place in the sort.
    pub(super) fn bytes(keys: usize) -> usize {
        size_of::<Self>() + 16 + keys * size_of::<Value<'_>>()
    }
}

/// What happens if the same keys lead to different values.
#[derive(Clone, Copy)]
pub(super) enum Clash<'n> {
    /// It is an error, which names this as its source.
    Fails(&'n str),
    LaterWins,
}

pub(super) fn nest<'r, 'a: 'r>(
    rows: impl IntoIterator<Item = &'r Row<'a>>,
    clash: Clash<'_>,
    meter: &Meter<'_>,
) -> Result<Value<'a>> {
    let mut sorted = Vec::from_iter(rows);
    sort_by(&mut sorted, meter, |left, right| compare_keys(left, right, meter))?;
    object_at(&sorted, 0, clash, meter)
}

fn compare_keys(left: &Row<'_>, right: &Row<'_>, meter: &Meter<'_>) -> Result<Ordering> {
    for (left, right) in left.keys.iter().zip(&right.keys) {
        let order = compare(left, right, meter)?;
        if order.is_ne() {
            return Ok(order);
        }
    }
    Ok(left.keys.len().cmp(&right.keys.len()))
}

/// The rows agree in their first `level` keys, and all have more.
fn object_at<'a>(
    mut rows: &[&Row<'a>],
    level: usize,
    clash: Clash<'_>,
    meter: &Meter<'_>,
) -> Result<Value<'a>> {
    if level > MAX_VALUE_DEPTH {
        return Err(too_deep());
    }
    let mut entries = Vec::new();
    while let Some(first) = rows.first() {
        let key = &first.keys[level];
        let mut count = 1;
        while count < rows.len() && equal(key, &rows[count].keys[level], meter)? {
            count += 1;
        }
        let (alike, rest) = rows.split_at(count);
        let is_leaf = first.keys.len() == level + 1;
        let value = if is_leaf {
            leaf(alike, clash, meter)
        } else {
            object_at(alike, level + 1, clash, meter)
        };
        entries.push((key.clone(), value?));
        rows = rest;
    }
    Value::new_sorted_object(entries, meter)
}

/// The keys of the first row end here.
fn leaf<'a>(rows: &[&Row<'a>], clash: Clash<'_>, meter: &Meter<'_>) -> Result<Value<'a>> {
    let first = rows[0];
    let Clash::Fails(source) = clash else { return Ok(rows[rows.len() - 1].value.clone()) };
    for row in &rows[1..] {
        let is_alike = row.keys.len() == first.keys.len() && row.is_member == first.is_member;
        if !is_alike || !row.is_member && !equal(&row.value, &first.value, meter)? {
            return Err(Error::Failed(format!("{source} gives one key different values")));
        }
    }
    if first.is_member {
        return Value::new_set(rows.iter().map(|row| row.value.clone()).collect(), meter);
    }
    Ok(first.value.clone())
}
