//! Runs a generator of any kind, and applies its `values` and `selector`.

use std::borrow::Cow;

use doorward_object::kubernetes::LabelSelector;
use serde_json::{Map, Value};

use super::context::{Context, Mode};
use super::parameters::Parameters;
use super::render::{Job, render};
use super::{Unexpanded, clusters, combine, git, list};

/// The generators whose entries come from outside the repository.
const SERVICES: [&str; 4] = ["pullRequest", "scmProvider", "clusterDecisionResource", "plugin"];
/// The depth from which a generator can no longer be a matrix or a merge.
const MAX_DEPTH: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    List,
    Clusters,
    Git,
    Matrix,
    Merge,
}

impl Kind {
    const ALL: [Self; 5] = [Self::List, Self::Clusters, Self::Git, Self::Matrix, Self::Merge];

    pub fn key(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Clusters => "clusters",
            Self::Git => "git",
            Self::Matrix => "matrix",
            Self::Merge => "merge",
        }
    }
}

/// The kinds that an item of `generators` names. There is at least one.
pub(super) fn kinds_of(generator: &Value) -> Result<Vec<Kind>, Unexpanded> {
    if let Some(service) = SERVICES.iter().find(|service| !generator[**service].is_null()) {
        return Err(Unexpanded::NotJudged(format!("its generator {service} needs a service")));
    }
    let kinds =
        Vec::from_iter(Kind::ALL.into_iter().filter(|kind| generator[kind.key()].is_object()));
    if !kinds.is_empty() {
        return Ok(kinds);
    }
    let is_known =
        |key: &String| key == "selector" || Kind::ALL.iter().any(|kind| kind.key() == key);
    if generator.as_object().is_some_and(|members| !members.keys().all(is_known)) {
        return Err(Unexpanded::NotJudged("it has a generator of an unknown kind".into()));
    }
    Err(Unexpanded::Invalid("a generator is empty; one without settings needs {}".into()))
}

/// The entries of one generator, below `depth` matrices or merges.
pub(super) fn entries_of(
    kind: Kind,
    generator: &Value,
    depth: usize,
    context: &Context<'_>,
) -> Result<Vec<Parameters>, Unexpanded> {
    let settings = [&generator[kind.key()]];
    let mut groups = run_all(kind, &settings, &generator["selector"], depth, context)?;
    Ok(groups.pop().unwrap_or_default())
}

/// The entries for each of several settings of one generator. They share one call of helm.
pub(super) fn run_all(
    kind: Kind,
    variants: &[&Value],
    selector: &Value,
    depth: usize,
    context: &Context<'_>,
) -> Result<Vec<Vec<Parameters>>, Unexpanded> {
    let selector = selector_of(selector, "a generator's selector")?;
    if kind == Kind::Clusters {
        clusters::check_known(context)?;
    }
    let mut groups = Vec::new();
    for settings in variants {
        groups.push(match kind {
            Kind::List => list::generate(settings, context)?,
            Kind::Clusters => clusters::generate(settings, context)?,
            Kind::Git => git::generate(settings, context)?,
            Kind::Matrix | Kind::Merge if depth >= MAX_DEPTH => {
                let message = "a matrix or a merge can be nested only once";
                return Err(Unexpanded::Invalid(message.into()));
            }
            Kind::Matrix => combine::matrix(settings, depth + 1, context)?,
            Kind::Merge => combine::merge(settings, depth + 1, context)?,
        });
    }
    if kind == Kind::Clusters && groups.iter().any(Vec::is_empty) {
        // Clusters are often registered by hand, so finding none does not show that there are none.
        let cause = "its generator clusters selects no known cluster".to_owned();
        if groups.iter().all(Vec::is_empty) {
            return Err(Unexpanded::NotJudged(cause));
        }
        context.leave_out(cause);
    }
    if matches!(kind, Kind::Clusters | Kind::Git) {
        add_values(variants, &mut groups, context)?;
    }
    let mut selected = Vec::new();
    for (settings, mut entries) in variants.iter().zip(groups) {
        if kind == Kind::Clusters && settings["flatList"] == true && !entries.is_empty() {
            entries = vec![clusters::flat_list(entries)];
        }
        selected.push(select(entries, &selector, context)?);
    }
    Ok(selected)
}

pub(super) fn selector_of(selector: &Value, name: &str) -> Result<LabelSelector, Unexpanded> {
    let mut members = selector.as_object().cloned().unwrap_or_default();
    members.retain(|_, value| !value.is_null());
    match serde_json::from_value(members.into()) {
        Ok(parsed) if selector.is_object() || selector.is_null() => Ok(parsed),
        _ => Err(Unexpanded::Invalid(format!("{name} is not a label selector of strings"))),
    }
}

fn select(
    entries: Vec<Parameters>,
    selector: &LabelSelector,
    context: &Context<'_>,
) -> Result<Vec<Parameters>, Unexpanded> {
    if selector.is_empty() {
        return Ok(entries);
    }
    let mut selected = Vec::new();
    for entry in entries {
        let flat = entry.flattened(context)?;
        if selector.matches(|key| flat.get(key).and_then(Value::as_str).map(Cow::Borrowed)) {
            selected.push(entry);
        }
    }
    Ok(selected)
}

/// Templates `values` with each entry and adds them to it. One value cannot use another.
fn add_values(
    variants: &[&Value],
    groups: &mut [Vec<Parameters>],
    context: &Context<'_>,
) -> Result<(), Unexpanded> {
    let mut jobs = Vec::new();
    for (settings, entries) in variants.iter().zip(groups.iter()) {
        for (_, value) in values_of(settings) {
            let Some(template) = value.as_str() else {
                return Err(Unexpanded::Invalid("a generator's values must be strings".into()));
            };
            context.spend(entries.len().saturating_mul(size_of::<Job<'_>>()))?;
            jobs.extend(entries.iter().map(|parameters| Job { template, parameters }));
        }
    }
    let mut rendered = render(&jobs, context.mode, context)?.into_iter();
    for (settings, entries) in variants.iter().zip(groups) {
        let mut added = vec![Map::new(); entries.len()];
        for (key, _) in values_of(settings) {
            context.spend(entries.len().saturating_mul(key.len()))?;
            for (values, value) in added.iter_mut().zip(&mut rendered) {
                values.insert(key.clone(), value.into());
            }
        }
        for (entry, values) in entries.iter_mut().zip(added) {
            if context.mode == Mode::Flat {
                let flat = values.into_iter().map(|(key, value)| (format!("values.{key}"), value));
                entry.map.extend(flat);
            } else if !values.is_empty() {
                entry.set("values", values);
                entry.string_maps.values = true;
            }
        }
    }
    Ok(())
}

pub(super) fn values_of(settings: &Value) -> impl Iterator<Item = (&String, &Value)> {
    settings["values"].as_object().into_iter().flatten()
}
