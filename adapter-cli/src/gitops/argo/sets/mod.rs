//! Expands an ApplicationSet into the Applications that Argo CD's controller would create.

mod application;
mod clusters;
mod combine;
mod context;
mod generators;
mod git;
mod glob;
mod go_chart;
mod go_lookup;
mod go_rewrite;
mod go_syntax;
mod list;
mod parameters;
mod render;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use context::{Context, check_count, items, text};

/// Runs `helm template` on a chart's files (relative path, text) with values in JSON.
type Helm<'a> = dyn Fn(&[(&str, &str)], &str) -> Result<String, String> + 'a;

/// What an ApplicationSet may read.
pub(crate) struct Surroundings<'a> {
    /// The real path of the repository's top folder.
    pub top: &'a Path,
    /// Whether a repoURL at a revision is the working tree.
    pub is_own: &'a dyn Fn(&str, &str) -> bool,
    /// The Secrets labelled `argocd.argoproj.io/secret-type: cluster`, perhaps encrypted by SOPS.
    /// It is called only if a generator needs them.
    pub clusters: &'a dyn Fn() -> Vec<Value>,
    /// Gives helm's output or its error text. Equal calls are cached.
    pub helm: &'a Helm<'a>,
}

/// Why a set gave no Applications.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unexpanded {
    /// Doorward cannot know the result. The phrase completes "because ...", and is the same for all
    /// sets with that cause.
    NotJudged(String),
    /// The controller would fail, or a limit is passed. This is a whole message with the cause.
    Invalid(String),
}

/// What a set expands to.
#[derive(Debug)]
pub(crate) struct Expansion {
    pub applications: Vec<Value>,
    /// Why generators were left out while others worked, in phrases that complete "because ...".
    pub left_out: Vec<String>,
    /// The files that git file generators read.
    pub files: Vec<PathBuf>,
}

/// Runs the set's generators, and fills its template with each of their entries.
pub(crate) fn expand(set: &Value, around: &Surroundings<'_>) -> Result<Expansion, Unexpanded> {
    let context = Context::new(set, around)?;
    let mut applications = Vec::new();
    let mut has_worked = false;
    for generator in items(&set["spec"]["generators"], "spec.generators")? {
        match applications_of(generator, applications.len(), &context) {
            Ok(generated) => {
                applications.extend(generated);
                has_worked = true;
            }
            Err(Unexpanded::NotJudged(cause)) => context.leave_out(cause),
            Err(invalid) => return Err(invalid),
        }
    }
    check_names(&applications, &context)?;
    let left_out = context.left_out.take();
    if !has_worked && let Some(cause) = left_out.first() {
        return Err(Unexpanded::NotJudged(cause.clone()));
    }
    Ok(Expansion { applications, left_out, files: Vec::from_iter(context.files.take()) })
}

fn applications_of(
    generator: &Value,
    earlier: usize,
    context: &Context<'_>,
) -> Result<Vec<Value>, Unexpanded> {
    let mut applications = Vec::new();
    // At the top, the controller runs every generator that one item names.
    for kind in generators::kinds_of(generator)? {
        let entries = generators::entries_of(kind, generator, 0, context)?;
        check_count(earlier + applications.len() + entries.len())?;
        let own_template = &generator[kind.key()]["template"];
        applications.extend(application::build(own_template, &entries, context)?);
    }
    Ok(applications)
}

fn check_names(applications: &[Value], context: &Context<'_>) -> Result<(), Unexpanded> {
    let mut seen = HashSet::new();
    for application in applications {
        let name = text(&application["metadata"]["name"]);
        if name.is_empty() {
            return Err(Unexpanded::Invalid("the template gives an Application no name".into()));
        }
        if !seen.insert(name) {
            let name = context.shown(name);
            return Err(Unexpanded::Invalid(format!(
                "two of the set's Applications have the name {name}"
            )));
        }
    }
    Ok(())
}
