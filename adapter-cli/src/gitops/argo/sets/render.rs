//! Templates strings, and all the keys and strings of a value, in either mode.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::{Map, Value};

use super::context::{Context, MissingKey, Mode, weight};
use super::go_chart::Batch;
use super::parameters::Parameters;
use super::{Unexpanded, go_lookup, go_syntax};

/// One string to template.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub template: &'a str,
    pub parameters: &'a Parameters,
}

/// Gives the text of each job, with at most one call of helm.
pub(super) fn render(
    jobs: &[Job<'_>],
    mode: Mode,
    context: &Context<'_>,
) -> Result<Vec<String>, Unexpanded> {
    match mode {
        Mode::Flat => jobs.iter().map(|job| render_flat(*job, context)).collect(),
        Mode::Go(missing) => render_go(jobs, missing, context),
    }
}

fn render_flat(job: Job<'_>, context: &Context<'_>) -> Result<String, Unexpanded> {
    context.spend(job.template.len())?;
    let has_tag = |line: &str| line.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
    if !job.template.split('\n').any(has_tag) {
        return Ok(job.template.to_owned());
    }
    let mut rendered = String::new();
    let mut rest = job.template;
    while let Some((before, opened)) = rest.split_once("{{") {
        let Some((tag, after)) = opened.split_once("}}") else {
            return Err(Unexpanded::Invalid("a template has {{ without }}".into()));
        };
        rendered.push_str(before);
        match job.parameters.map.get(tag.trim()) {
            Some(Value::String(value)) if !tag.trim().is_empty() => {
                context.spend(value.len())?;
                rendered.push_str(value);
            }
            _ => rendered.extend(["{{", tag, "}}"]),
        }
        rest = after;
    }
    rendered.push_str(rest);
    Ok(rendered)
}

fn render_go(
    jobs: &[Job<'_>],
    missing: MissingKey,
    context: &Context<'_>,
) -> Result<Vec<String>, Unexpanded> {
    let mut parsed = HashMap::new();
    let mut batch = Batch::new(missing);
    let mut direct = Vec::new();
    for job in jobs {
        context.spend(job.template.len())?;
        let pieces = match parsed.entry(job.template) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(go_syntax::parse(job.template)?),
        };
        let text = go_lookup::evaluate(pieces, job.parameters, missing, context)?;
        if text.is_none() {
            batch.add(*job, pieces, context)?;
        }
        direct.push(text);
    }
    let mut from_helm = batch.run(context)?.into_iter();
    Ok(direct.into_iter().filter_map(|text| text.or_else(|| from_helm.next())).collect())
}

/// Gives a copy of `template` for each entry, with its keys and strings templated.
pub(super) fn fill_all(
    template: &Value,
    entries: &[Parameters],
    context: &Context<'_>,
) -> Result<Vec<Value>, Unexpanded> {
    context.spend(weight(template).saturating_mul(entries.len()))?;
    let mut strings = Vec::new();
    collect_templated(template, &mut strings);
    let mut jobs = Vec::new();
    // The controller leaves a template as it is for an entry without parameters.
    for parameters in entries.iter().filter(|entry| !entry.map.is_empty()) {
        jobs.extend(strings.iter().map(|template| Job { template, parameters }));
    }
    let mut rendered = render(&jobs, context.mode, context)?.into_iter();
    let copy = |entry: &Parameters| {
        if entry.map.is_empty() { template.clone() } else { filled(template, &mut rendered) }
    };
    Ok(entries.iter().map(copy).collect())
}

fn is_templated(text: &str) -> bool {
    text.contains("{{")
}

/// The controller drops the members that are null while it templates an object.
fn present(members: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    members.iter().filter(|(_, value)| !value.is_null())
}

/// Lists the templated strings in the order in which `filled` takes their texts.
fn collect_templated<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if is_templated(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_templated(item, found)),
        Value::Object(members) => {
            for (key, member) in present(members) {
                if is_templated(key) {
                    found.push(key);
                }
                collect_templated(member, found);
            }
        }
        _ => {}
    }
}

fn filled(value: &Value, rendered: &mut impl Iterator<Item = String>) -> Value {
    match value {
        Value::String(text) => filled_text(text, rendered).into(),
        Value::Array(items) => items.iter().map(|item| filled(item, rendered)).collect(),
        Value::Object(members) => present(members)
            .map(|(key, member)| (filled_text(key, rendered), filled(member, rendered)))
            .collect(),
        _ => value.clone(),
    }
}

fn filled_text(text: &str, rendered: &mut impl Iterator<Item = String>) -> String {
    if is_templated(text) { rendered.next().unwrap_or_default() } else { text.to_owned() }
}
