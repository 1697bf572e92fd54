//! What Argo CD does with an Application and an ApplicationSet.

mod application;
mod directory;
mod environment;
mod helm;
mod kustomize;
mod sets;
mod sync;

use serde_json::Value;

pub(super) use application::follow as follow_application;

use super::context::{Context, Shared};
use super::declaration::{Declaration, Outcome, items, paths_in, text};
use super::sources::{Mentions, Url};
use super::written::Written;
use crate::render::{CHART_FILE, Draft, Stop};
use sets::{Expansion, Surroundings, Unexpanded};

/// An Application's sources. Only without `sources` does `source` count.
fn sources_of(spec: &Value) -> Vec<&Value> {
    let several = Vec::from_iter(items(&spec["sources"]));
    if several.is_empty() { Vec::from_iter(spec.get("source")) } else { several }
}

fn expand(
    set: &Value,
    shared: Shared<'_>,
    is_own: &dyn Fn(&str, &str) -> bool,
    clusters: &dyn Fn() -> Vec<Value>,
) -> Result<Expansion, Unexpanded> {
    let helm = |files: &[(&str, &str)], values: &str| {
        shared.builder.evaluate(files, values).map(|printed| printed.to_string())
    };
    sets::expand(set, &Surroundings { top: &shared.repository.top, is_own, clusters, helm: &helm })
}

pub(super) fn follow_set(
    set: &Value,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<(), Stop> {
    let repository = context.shared.repository;
    // Even if the set cannot be expanded, its chart is not meant to be built with its default values.
    let named = paths_in(&set["spec"]["template"])
        .filter_map(|path| repository.find(&repository.top, path).ok()?);
    outcome.covered.extend(named.filter(|folder| folder.join(CHART_FILE).is_file()));
    let is_own =
        |url: &str, revision: &str| repository.has_url(url) && repository.is_branch(revision);
    let expansion =
        expand(set, context.shared, &is_own, &|| context.clusters()).map_err(|unexpanded| {
            match unexpanded {
                Unexpanded::NotJudged(reason) => Stop::NotJudged(reason),
                Unexpanded::Invalid(problem) => Stop::Failed(problem),
            }
        })?;
    outcome.stops.extend(expansion.left_out.into_iter().map(Stop::NotJudged));
    let place = context.declared.place();
    let setters = context.setters(Vec::new());
    for application in expansion.applications {
        let mut draft = Draft::made(application, place.clone());
        context.pass_on(&mut draft, &setters);
        draft.terms.handling = context.declared.terms.handling.clone();
        outcome.generated.push(draft.finish());
    }
    outcome.covered.extend(expansion.files);
    Ok(())
}

/// Adds the URLs of the Applications, each with the paths that are taken from it. `expands` says whether
/// the Applications of sets count, and not only their templates.
pub(super) fn add_mentions(
    written: &Written,
    shared: Shared<'_>,
    expands: bool,
    mentions: &mut Mentions,
) {
    for declared in &written.declarations {
        let applications = match Declaration::of(&declared.head) {
            Some(Declaration::Application) => vec![declared.tree()],
            Some(Declaration::ApplicationSet) => {
                let set = declared.tree();
                let expansion =
                    expands.then(|| expand(&set, shared, &|_, _| true, &Vec::new).ok()).flatten();
                expansion.map_or_else(
                    || vec![set["spec"]["template"].clone()],
                    |expansion| expansion.applications,
                )
            }
            _ => continue,
        };
        for application in &applications {
            let sources = sources_of(&application["spec"]);
            for source in sources.iter().filter(|source| source["chart"].is_null()) {
                let Some(url) = text(&source["repoURL"]) else { continue };
                let paths = mentions.paths.entry(Url::new(url)).or_default();
                paths.extend(text(&source["path"]).map(String::from));
                // A source that only lends its files to others has those as its paths.
                let prefix = text(&source["ref"]).map(|name| format!("${name}/"));
                let files = sources
                    .iter()
                    .flat_map(|other| items(&other["helm"]["valueFiles"]))
                    .filter_map(text);
                paths.extend(
                    files.filter_map(|file| Some(file.strip_prefix(prefix.as_ref()?)?.to_owned())),
                );
            }
        }
    }
}
