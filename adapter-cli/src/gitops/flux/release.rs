//! Renders what a HelmRelease deploys.

use std::path::PathBuf;

use doorward_simulator::{Applier, Way};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::release_values::ReleaseValues;
use super::source::{self, not_judged};
use crate::gitops::Repository;
use crate::gitops::context::Context;
use crate::gitops::declaration::{Outcome, items, spelt, text};
use crate::render::{Built, Draft, HOOK, Install, Remote, Stop, Values, Variables, shown};

/// Helm's limit on the name of a release.
const MAX_NAME: usize = 53;

/// A chart, as a HelmRelease or a HelmChart names it.
struct Chart {
    /// Its real folder.
    folder: PathBuf,
    /// For a chart that was downloaded, its name.
    remote: Option<String>,
    /// The real paths of the files that replace its `values.yaml`.
    values_files: Option<Vec<PathBuf>>,
}

pub(in crate::gitops) fn follow(
    declared: &Value,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<(), Stop> {
    let spec = &declared["spec"];
    let own = &context.declared.head;
    outcome.destination = super::destination(spec, own);
    let chart = chart_of(spec, context, outcome)?;
    outcome.sources.push(chart.folder.clone());
    outcome.covered.push(chart.folder.clone());
    if context.shared.excludes(&chart.folder) {
        return Ok(());
    }
    let ReleaseValues { values, mut files, secrets, has_placeholders } =
        ReleaseValues::of(spec, context)?;
    let namespace = text(&spec["targetNamespace"]).unwrap_or(&own.namespace);
    let defaults = chart.values_files.as_deref().map(Values::of_files).transpose();
    let install = Install {
        values,
        defaults: defaults.map_err(|error| Stop::Failed(error.to_string()))?,
        includes_crds: spec["install"]["crds"] != "Skip" && spec["install"]["skipCRDs"] != true,
        secrets: context.declared.terms.secrets.iter().chain(&secrets).cloned().collect(),
        has_placeholders,
        ..Install::new(chart.folder.clone(), &release_name(spec, &own.name), namespace)
    };
    let mut drafts = context.install(&install, chart.remote.is_some(), outcome)?;
    let has_hooks = spec["install"]["disableHooks"] != true;
    drafts.retain(|draft| {
        if draft.is_test() {
            spec["test"]["enable"] == true
        } else {
            has_hooks || draft.annotation(HOOK).is_none()
        }
    });

    let is_apart = |draft: &Draft| {
        draft.is_from_crds()
            || draft.annotation(HOOK).is_some() && spec["postRenderStrategy"] == "nohooks"
    };
    let (apart, mut rendered): (Vec<_>, Vec<_>) = drafts.into_iter().partition(is_apart);
    for renderer in
        items(&spec["postRenderers"]).filter_map(|renderer| renderer["kustomize"].as_object())
    {
        let mut content = renderer.clone();
        content.retain(|key, _| ["patches", "images"].contains(&key.as_str()));
        if !rendered.is_empty() {
            rendered = context.shared.builder.patch(rendered, content)?;
        }
    }
    rendered.iter_mut().for_each(|draft| super::mark(draft, spec, own));

    files.extend(chart.values_files.into_iter().flatten().rev());
    let setters = context.setters(files);
    let is_client_side = spec["install"]["serverSideApply"] == false;
    let applier = if is_client_side { Applier::Helm } else { Applier::Applies(Way::ServerSide) };
    let mut drafts = Vec::from_iter(apart.into_iter().chain(rendered));
    for draft in &mut drafts {
        install.adopt(draft, applier);
        context.pass_on(draft, &setters);
        draft.terms.secrets.extend_from_slice(&secrets);
        if has_placeholders {
            draft.terms.variables = Variables::Unknown;
        }
    }
    if spec["install"]["createNamespace"] == true {
        outcome.namespaces.push(context.namespace(namespace, Map::new()));
    }
    outcome.roots.push(Built::of(chart.remote.unwrap_or_else(|| shown(&chart.folder)), drafts));
    Ok(())
}

fn release_name(spec: &Value, own: &str) -> String {
    let with_target = text(&spec["targetNamespace"]).map(|target| format!("{target}-{own}"));
    let name = text(&spec["releaseName"])
        .map(String::from)
        .or(with_target)
        .unwrap_or_else(|| own.to_owned());
    match name.get(..MAX_NAME - 13).filter(|_| name.len() > MAX_NAME) {
        Some(start) => format!("{start}-{}", &hex::encode(Sha256::digest(&name))[..12]),
        None => name,
    }
}

fn chart_of(spec: &Value, context: &Context<'_>, outcome: &mut Outcome) -> Result<Chart, Stop> {
    let namespace = &context.declared.head.namespace;
    if spec["chartRef"].is_null() {
        return described_by(&spec["chart"]["spec"], namespace, context, outcome);
    }
    let head = source::head_of(&spec["chartRef"], namespace);
    match &*head.kind {
        "HelmChart" => {
            described_by(&source::find(&head, context)?["spec"], &head.namespace, context, outcome)
        }
        "OCIRepository" => {
            context.shared.builder.may_fetch()?;
            let spec = &source::find(&head, context)?["spec"];
            let (registry, name) =
                text(&spec["url"]).and_then(|url| url.rsplit_once('/')).unwrap_or_default();
            let version = ["digest", "semver", "tag"]
                .iter()
                .map(|key| spelt(&spec["ref"][key]))
                .find(|given| !given.is_empty());
            let remote = Remote {
                is_plain_http: spec["insecure"] == true,
                ..Remote::new(registry, name, &version.unwrap_or_default())
            };
            Ok(Chart {
                folder: context.shared.builder.fetch(&remote)?,
                remote: Some(name.to_owned()),
                values_files: None,
            })
        }
        _ => Err(not_judged("a source is an artifact or a bucket")),
    }
}

/// `spec` is that of a HelmChart in this namespace.
fn described_by(
    spec: &Value,
    namespace: &str,
    context: &Context<'_>,
    outcome: &mut Outcome,
) -> Result<Chart, Stop> {
    let head = source::head_of(&spec["sourceRef"], namespace);
    let name = text(&spec["chart"]).ok_or_else(|| not_judged("no chart is named"))?;
    let repository = context.shared.repository;
    let mut chart = if head.kind == "HelmRepository" {
        context.shared.builder.may_fetch()?;
        let source = &source::find(&head, context)?["spec"];
        let remote = Remote {
            is_plain_http: source["insecure"] == true,
            ..Remote::new(&spelt(&source["url"]), name, &spelt(&spec["version"]))
        };
        Chart {
            folder: context.shared.builder.fetch(&remote)?,
            remote: Some(name.to_owned()),
            values_files: None,
        }
    } else {
        Chart {
            folder: source::resolve(&head, name, context, outcome)?.0,
            remote: None,
            values_files: None,
        }
    };
    let within = chart.remote.as_ref().map(|_| Repository::of_chart(&chart.folder));
    let within = within.as_ref().unwrap_or(repository);
    for file in items(&spec["valuesFiles"]).filter_map(text) {
        let found = match spec["ignoreMissingValuesFiles"] == true {
            true => within.find(&within.top, file)?,
            false => Some(within.resolve(&within.top, file)?),
        };
        chart.values_files.get_or_insert_default().extend(found);
    }
    Ok(chart)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_name_ends_in_its_hash() {
        assert_eq!(release_name(&json!({"targetNamespace": "quay"}), "lock"), "quay-lock");
        let long = release_name(&json!({}), &"a".repeat(64));
        assert_eq!(long, "a".repeat(40) + "-ffe054fe7ae0");
    }
}
