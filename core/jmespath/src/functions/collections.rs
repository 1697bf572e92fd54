//! Kyverno's functions on lists and maps.

use super::{Answer, Call, Function, function, short_text, whole};
use crate::build::{self, NewMap};
use crate::{Text, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("items", 3, items),
    function("label_match", 2, label_match),
    function("lookup", 2, lookup),
    function("object_from_lists", 2, object_from_lists),
];

fn items<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let key_name = call.text(1)?;
    let value_name = call.text(2)?;
    let pair = |key: Value<'a>, value: Value<'a>| -> Answer<'a> {
        let mut pair = NewMap::default();
        pair.insert(key_name, key, call.meter)?;
        pair.insert(value_name, value, call.meter)?;
        Ok(pair.finish(call.meter)?)
    };
    match &call.arguments[0] {
        Value::Map(map) => {
            let entries = map.sorted(call.meter)?.into_iter();
            build::list(entries.map(|(key, value)| pair(Value::String(key), value)), call.meter)
        }
        Value::List(list) => {
            let items = list.items(call.meter).enumerate();
            let pairs = items.map(|(place, item)| pair(Value::Number(place as f64), item?));
            build::list(pairs, call.meter)
        }
        _ => Err(call.mismatch(0, "an object or an array")),
    }
}

fn label_match<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let selector = call.map(0)?;
    let labels = call.map(1)?;
    for entry in selector.entries(call.meter) {
        let (key, wanted) = entry?;
        match labels.find(&key, call.meter)? {
            Some((found, _)) if found.equals(&wanted, call.meter)? => {}
            _ => return Ok(Value::Bool(false)),
        }
    }
    Ok(Value::Bool(true))
}

fn lookup<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    match &call.arguments[0] {
        Value::Map(map) => Ok(map.find(call.text(1)?, call.meter)?.unwrap_or_default().0),
        Value::List(list) => {
            let index = whole(call.number(1)?).ok_or_else(|| call.invalid(1, "a whole number"))?;
            match usize::try_from(index) {
                Ok(index) => Ok(list.at(index, call.meter)?.0),
                Err(_) => Ok(Value::Null),
            }
        }
        _ => Err(call.mismatch(0, "an object or an array")),
    }
}

fn object_from_lists<'a>(call: &Call<'_, 'a>) -> Answer<'a> {
    let keys = call.list(0)?.items(call.meter);
    let mut values = call.list(1)?.items(call.meter);
    let mut map = NewMap::default();
    for key in keys {
        let value = values.next().transpose()?.unwrap_or_default();
        match key? {
            Value::String(key) => map.insert(&key, value, call.meter)?,
            Value::Number(key) => {
                call.meter.add_effort(8)?;
                map.insert(&Text::Borrowed(&short_text(key)), value, call.meter)?;
            }
            Value::Bool(key) => map.insert(&Text::Borrowed(&key.to_string()), value, call.meter)?,
            _ => return Err(call.invalid(0, "an array of strings, numbers or booleans")),
        }
    }
    Ok(map.finish(call.meter)?)
}
