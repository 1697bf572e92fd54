//! Finds the numbers that a chart makes of a variable whose value is not known.
//!
//! Helm's `int` turns `${PORT}` into 0, which would be refused as a port. So the chart is rendered once more, with a
//! digit for each such variable, and the numbers that change become placeholders again.

use std::collections::HashMap;

use serde_json::Value;

use crate::render::{Draft, Install};

const SAMPLE: char = '3';
const PLACEHOLDER: &str = "${UNKNOWN}";

/// The same installation with a sample in each value that may be a number, or `None` if it has no such value.
pub(super) fn with_samples(install: &Install) -> Option<Install> {
    let mut other = install.clone();
    other.values.0.values_mut().for_each(put_samples);
    for flag in &mut other.flags {
        if let Some((name, value)) = flag.rsplit_once('=')
            && let Some(sample) = sample_for(value)
        {
            *flag = format!("{name}={sample}");
        }
    }
    (other.values.0 != install.values.0 || other.flags != install.flags).then_some(other)
}

fn put_samples(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(put_samples),
        Value::Array(items) => items.iter_mut().for_each(put_samples),
        Value::String(text) => *text = sample_for(text).unwrap_or_else(|| std::mem::take(text)),
        _ => {}
    }
}

fn sample_for(text: &str) -> Option<String> {
    let (start, rest) = text.split_once("${")?;
    let mut sample = start.to_owned();
    for variable in rest.split("${") {
        sample.push(SAMPLE);
        sample.push_str(variable.split_once('}')?.1);
    }
    sample.parse::<f64>().is_ok().then_some(sample)
}

/// Puts a placeholder wherever the `sampled` rendering has another number.
pub(super) fn restore_placeholders(drafts: &mut [Draft], sampled: &[Draft]) {
    let by_head = HashMap::<_, _>::from_iter(sampled.iter().map(|other| (other.head(), other)));
    for draft in drafts {
        if let Some(other) = by_head.get(&draft.head()) {
            restore(&mut draft.object, &other.object);
        }
    }
}

fn restore(value: &mut Value, sampled: &Value) {
    match (&mut *value, sampled) {
        (Value::Object(members), _) => {
            members.iter_mut().for_each(|(key, member)| restore(member, &sampled[key]));
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter_mut().zip(others).for_each(|(item, other)| restore(item, other));
        }
        (Value::Number(number), Value::Number(other)) if number != other => {
            *value = PLACEHOLDER.into();
        }
        (Value::String(text), Value::String(other)) if text != other => {
            if let Some(restored) = with_placeholders(text, other) {
                *text = restored;
            }
        }
        _ => {}
    }
}

/// For two texts that differ only in their numbers, such as `0Mi` and `3Mi`.
fn with_placeholders(text: &str, sampled: &str) -> Option<String> {
    let runs = |text| {
        <[u8]>::chunk_by(text, |left, right| left.is_ascii_digit() == right.is_ascii_digit())
    };
    let mut others = runs(sampled.as_bytes());
    let mut restored = Vec::new();
    for run in runs(text.as_bytes()) {
        match others.next()? {
            other if other == run => restored.extend(run),
            other if run[0].is_ascii_digit() && other[0].is_ascii_digit() => {
                restored.extend(PLACEHOLDER.as_bytes());
            }
            _ => return None,
        }
    }
    String::from_utf8(restored).ok().filter(|_| others.next().is_none())
}
