//! The functions that take `&expression`, and the order that they share with `sort`, `min` and `max`.

use std::cmp::Ordering;

use doorward_object::work::Meter;

use super::Answer;
use crate::read::add_sorting;
use crate::{Error, List, Value, build};

/// What a function does with the key of each item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyed {
    Map,
    Sort,
    Min,
    Max,
}

type KeyOf<'k, 'a> = &'k dyn Fn(Value<'a>) -> Answer<'a>;

impl Keyed {
    pub(super) const ALL: [Self; 4] = [Self::Map, Self::Sort, Self::Min, Self::Max];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Sort => "sort_by",
            Self::Min => "min_by",
            Self::Max => "max_by",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|keyed| keyed.name() == name)
    }

    pub(crate) fn call<'a>(
        self,
        argument: &Value<'a>,
        key_of: KeyOf<'_, 'a>,
        meter: &Meter<'_>,
    ) -> Answer<'a> {
        let Value::List(list) = argument else {
            meter.add_effort(15)?;
            let found = argument.type_name();
            return Err(Error::failed(format_args!("{} takes an array, not {found}", self.name())));
        };
        match self {
            Self::Map => build::list(list.items(meter).map(|item| key_of(item?)), meter),
            // Kyverno does not look at the key of an only item.
            _ if list.count(meter)? == 1 => {
                self.order(self.name(), list, &|_| Ok(Value::Number(0.0)), meter)
            }
            _ => self.order(self.name(), list, key_of, meter),
        }
    }

    /// Sorts the items, or picks the first with the least or the greatest key.
    pub(super) fn order<'a>(
        self,
        name: &str,
        list: &List<'a>,
        key_of: KeyOf<'_, 'a>,
        meter: &Meter<'_>,
    ) -> Answer<'a> {
        let mut pairs: Vec<(Value<'a>, Value<'a>)> = Vec::new();
        let mut bytes = 0;
        for item in list.items(meter) {
            let item = item?;
            let key = key_of(item.clone())?;
            let first = pairs.first().map_or(&key, |(first, _)| first);
            if !matches!(key, Value::Number(_) | Value::String(_))
                || key.type_name() != first.type_name()
            {
                meter.add_effort(15)?;
                let problem = "it can order only numbers or only strings";
                return Err(Error::failed(format_args!("{name}: {problem}")));
            }
            let length = key.as_str().map_or(0, str::len);
            meter.add_effort(2 + length / 64)?;
            if self == Self::Sort {
                // The list grows by doubling, and sorting takes room of its own.
                meter.hold(6 * build::ITEM)?;
                bytes += length;
            } else {
                let better = if self == Self::Min { Ordering::Less } else { Ordering::Greater };
                if !pairs.is_empty() && compare(&key, first) != better {
                    continue;
                }
                pairs.clear();
            }
            pairs.push((key, item));
        }
        if self != Self::Sort {
            return Ok(pairs.pop().unwrap_or_default().1);
        }
        add_sorting(pairs.len(), bytes, meter)?;
        pairs.sort_by(|(left, _), (right, _)| compare(left, right));
        build::list(pairs.into_iter().map(|(_, item)| Ok(item)), meter)
    }
}

/// A total order of numbers or of strings. As in Go's sort, NaN comes first.
fn compare(left: &Value<'_>, right: &Value<'_>) -> Ordering {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            left.partial_cmp(right).unwrap_or_else(|| right.is_nan().cmp(&left.is_nan()))
        }
        _ => left.as_str().cmp(&right.as_str()),
    }
}
