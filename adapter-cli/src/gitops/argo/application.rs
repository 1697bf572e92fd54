//! Builds each source of an Application with the tool that Argo CD would choose.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::environment::Environment;
use super::sync::Sync;
use super::{directory, helm, kustomize, sources_of};
use crate::gitops::context::Context;
use crate::gitops::declaration::{Outcome, entries, spelt, text};
use crate::render::{
    Built, CHART_FILE, Draft, Head, Remote, Stop, Values, kustomization_in, shown,
};

/// One source of an Application, with all that its tool needs.
pub(super) struct Source<'a> {
    /// Its entry in the Application, with the overrides from its folder.
    pub spec: Value,
    /// Its real folder.
    pub folder: PathBuf,
    pub is_remote: bool,
    pub application: &'a Value,
    pub environment: Environment,
    pub context: &'a Context<'a>,
}

/// The objects of one source, and the files of values that went into them, the strongest first.
pub(super) type Made = (Vec<Draft>, Vec<PathBuf>);

pub(in crate::gitops) fn follow(
    application: &Value,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<(), Stop> {
    let spec = &application["spec"];
    outcome.destination = destination(&spec["destination"], context);
    let sync = Sync::of(spec, context);
    let mut roots = Vec::new();
    for entry in sources_of(spec) {
        match build(entry, application, context, outcome) {
            Ok(Some((label, (mut drafts, files)))) => {
                let setters = context.setters(files);
                drafts.iter_mut().for_each(|draft| context.pass_on(draft, &setters));
                drafts.retain_mut(|draft| sync.adopt(draft));
                roots.push((label, drafts));
            }
            Ok(None) => {}
            Err(stop) => outcome.stops.push(stop),
        }
    }
    // Of two copies of an object, the last one is applied.
    let mut seen = HashSet::new();
    for (_, drafts) in roots.iter_mut().rev() {
        drafts.reverse();
        drafts.retain(|draft| {
            Some(draft.head())
                .filter(|head| !head.name.is_empty())
                .is_none_or(|head| seen.insert(head))
        });
        drafts.reverse();
    }
    outcome.roots.extend(roots.into_iter().map(|(label, drafts)| Built::of(label, drafts)));
    outcome.namespaces.extend(sync.namespace(spec, context));
    Ok(())
}

/// The name of the cluster, unless it is that of Argo CD itself.
fn destination(given: &Value, context: &Context<'_>) -> Option<String> {
    let Some(server) = text(&given["server"]).map(|server| server.trim_end_matches('/')) else {
        return text(&given["name"]).filter(|name| *name != "in-cluster").map(String::from);
    };
    if server == "https://kubernetes.default.svc" {
        return None;
    }
    // Other Applications may call the same cluster by its name.
    let entry = |secret: &Value, key: &str| {
        let decoded =
            || String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])?).ok()?).ok();
        text(&secret["stringData"][key]).map(String::from).or_else(decoded)
    };
    let registered = context
        .clusters()
        .into_iter()
        .find(|secret| entry(secret, "server").as_deref() == Some(server));
    let host = server.split_once("://").map_or(server, |(_, host)| host);
    Some(registered.and_then(|secret| entry(&secret, "name")).unwrap_or_else(|| host.to_owned()))
}

/// Fails unless a source is the working tree.
pub(super) fn check_is_own(entry: &Value, context: &Context<'_>) -> Result<(), Stop> {
    let repository = context.shared.repository;
    let reason = if !repository.has_url(&spelt(&entry["repoURL"])) {
        "a source is another repository"
    } else if !repository.is_branch(&spelt(&entry["targetRevision"])) {
        "a source is pinned to a tag or a commit"
    } else {
        return Ok(());
    };
    Err(Stop::NotJudged(reason.to_owned()))
}

/// Returns the source's label and its objects, unless it deploys nothing.
fn build(
    entry: &Value,
    application: &Value,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<Option<(String, Made)>, Stop> {
    let repository = context.shared.repository;
    let environment = Environment::of(application, entry, context);
    let url = spelt(&entry["repoURL"]);
    if let Some(chart) = text(&entry["chart"]) {
        let url = if url.contains("://") { url } else { format!("oci://{url}") };
        let folder = context.shared.builder.fetch(&Remote::new(
            &url,
            chart,
            &spelt(&entry["targetRevision"]),
        ))?;
        let source = Source {
            spec: entry.clone(),
            folder,
            is_remote: true,
            application,
            environment,
            context,
        };
        return Ok(Some((chart.to_owned(), helm::build(&source, outcome)?)));
    }
    let Some(path) = text(&entry["path"]).or(entry["ref"].is_null().then_some(".")) else {
        return Ok(None);
    };
    if let Err(stop) = check_is_own(entry, context) {
        // Built with its default values, a chart would get findings that no cluster has.
        let folder = repository
            .find(&repository.top, path)
            .ok()
            .flatten()
            .filter(|_| repository.has_url(&url));
        outcome.covered.extend(folder.filter(|folder| folder.join(CHART_FILE).is_file()));
        return Err(stop);
    }
    let folder = repository.resolve(&repository.top, path)?;
    if !folder.is_dir() {
        return Err(Stop::Failed(format!("{} is no folder", shown(&folder))));
    }
    outcome.sources.push(folder.clone());
    if context.shared.excludes(&folder) {
        return Ok(None);
    }
    let spec = with_overrides(entry, &folder, context, outcome)?;
    let source = Source { spec, folder, is_remote: false, application, environment, context };
    let has = |options: &str| entries(&source.spec[options]).next().is_some();
    let is_implied = !has("helm") && !has("kustomize") && !has("directory");
    let made = if source.spec["plugin"].is_object() {
        outcome.covered.push(source.folder.clone());
        return Err(Stop::NotJudged("a source needs a plugin".to_owned()));
    } else if has("kustomize") || is_implied && kustomization_in(&source.folder).is_some() {
        kustomize::build(&source, outcome)?
    } else if has("helm") || is_implied && source.folder.join(CHART_FILE).is_file() {
        helm::build(&source, outcome)?
    } else {
        directory::build(&source, outcome)?
    };
    Ok(Some((shown(&source.folder), made)))
}

/// Files in a source's folder may change its options, as Argo CD's image updater has them do.
fn with_overrides(
    entry: &Value,
    folder: &Path,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<Value, Stop> {
    let mut merged = Values(entry.as_object().cloned().unwrap_or_default());
    for name in [
        ".argocd-source.yaml".to_owned(),
        format!(".argocd-source-{}.yaml", context.declared.head.name),
    ] {
        if let Some(file) = context.shared.repository.find(folder, &name)? {
            merged.add_file(&file).map_err(|error| Stop::Failed(error.to_string()))?;
            outcome.covered.push(file);
        }
    }
    Ok(merged.0.into())
}

/// An entry of Argo CD's own settings.
pub(super) fn setting(context: &Context<'_>, key: &str) -> Option<String> {
    let mut namespaces = [&*context.declared.head.namespace, "argocd"].into_iter();
    let settings = namespaces
        .find_map(|namespace| context.find(Head::new("", "ConfigMap", namespace, "argocd-cm")))?;
    text(&settings.tree()["data"][key]).map(String::from)
}
