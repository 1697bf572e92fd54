//! Finds the fields that a chart makes of a variable whose value is not known.
//!
//! Helm's `int` turns `${PORT}` into 0, which would be refused as a port, and `b64enc` hides a placeholder too. So the
//! chart is rendered once more with a sample for such a variable, and what changes becomes a placeholder again.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;

use crate::render::{Draft, Install};

/// The samples are ports, and are large enough to outlast a division.
const FIRST_SAMPLE: usize = 2048;

/// Each variable that is tried by itself costs a run of Helm.
const MAX_TRIED_ALONE: usize = 16;

/// `render` gives the objects of an installation, unless it fails.
pub(super) fn restore_placeholders(
    drafts: &mut [Draft],
    install: &Install,
    render: impl Fn(&Install) -> Option<Vec<Draft>>,
) {
    let mut variables = IndexSet::new();
    let all = with_samples(install, &mut |name| Some(variables.insert_full(name.to_owned()).0));
    let Some(all) = all else { return };
    let mut restorer = Restorer::default();
    let is_whole = render(&all).is_some_and(|sampled| restorer.objects(drafts, &sampled));
    if is_whole || variables.len() == 1 {
        return;
    }
    // One sample may have failed the chart, as a short password does, or changed the objects' names.
    for (place, variable) in variables.iter().enumerate().take(MAX_TRIED_ALONE) {
        let one = with_samples(install, &mut |name| (name == variable).then_some(place));
        if let Some(sampled) = one.and_then(|one| render(&one)) {
            restorer.objects(drafts, &sampled);
        }
    }
}

/// Gives the variables that are to get a sample each a number of its own.
type Numbering<'n> = &'n mut dyn FnMut(&str) -> Option<usize>;

/// Returns `None` if no value has got a sample.
fn with_samples(install: &Install, numbering: Numbering<'_>) -> Option<Install> {
    let mut other = install.clone();
    other.values.change_scalars(|value| {
        if let Some(sample) = value.as_str().and_then(|text| sample_for(text, numbering)) {
            *value = sample.into();
        }
    });
    for flag in &mut other.flags {
        if let Some((name, value)) = flag.rsplit_once('=')
            && let Some(sample) = sample_for(value, numbering)
        {
            *flag = format!("{name}={sample}");
        }
    }
    (other.values.0 != install.values.0 || other.flags != install.flags).then_some(other)
}

/// A value with words around its variable, such as a host name, is no number and gets no sample.
fn sample_for(text: &str, numbering: Numbering<'_>) -> Option<String> {
    let (before, rest) = text.split_once("${")?;
    let (name, after) = rest.split_once('}')?;
    let is_number = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit());
    let number = is_number.then(|| numbering(name))??;
    Some((FIRST_SAMPLE + number).to_string())
}

/// The values that samples have led to. Equal ones get the same placeholder, and others never do.
#[derive(Default)]
struct Restorer(IndexSet<String>);

impl Restorer {
    /// Returns whether each object was found among the sampled ones.
    fn objects(&mut self, drafts: &mut [Draft], sampled: &[Draft]) -> bool {
        let kind = |draft: &Draft| draft.object["kind"].clone();
        if drafts.iter().map(kind).eq(sampled.iter().map(kind)) {
            let pairs = drafts.iter_mut().zip(sampled);
            pairs.for_each(|(draft, other)| self.value(&mut draft.object, &other.object));
            return true;
        }
        let by_head = HashMap::<_, _>::from_iter(sampled.iter().map(|own| (own.head(), own)));
        let mut is_whole = true;
        for draft in drafts {
            match by_head.get(&draft.head()) {
                Some(other) => self.value(&mut draft.object, &other.object),
                None => is_whole = false,
            }
        }
        is_whole
    }

    fn value(&mut self, value: &mut Value, sampled: &Value) {
        let differs = is_scalar(value) && is_scalar(sampled) && value != sampled;
        match (&mut *value, sampled) {
            (Value::Object(members), _) => {
                members.iter_mut().for_each(|(key, member)| self.value(member, &sampled[key]));
            }
            (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
                items.iter_mut().zip(others).for_each(|(item, other)| self.value(item, other));
            }
            (Value::Array(items), Value::Array(others)) => {
                let named =
                    others.iter().filter_map(|other| Some((other["name"].as_str()?, other)));
                let named = HashMap::<_, _>::from_iter(named);
                for item in items {
                    if let Some(other) = item["name"].as_str().and_then(|name| named.get(name)) {
                        self.value(item, other);
                    }
                }
            }
            (Value::String(text), _) if text.contains("${") => {}
            _ if differs => {
                let (place, _) = self.0.insert_full(sampled.to_string());
                *value = format!("${{UNKNOWN_{}}}", place + 1).into();
            }
            _ => {}
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}
