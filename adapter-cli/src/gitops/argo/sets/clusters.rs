//! The clusters generator.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::text::quoted;
use serde_json::{Map, Value};

use super::Unexpanded;
use super::context::{Context, Mode, check_count, text};
use super::generators::selector_of;
use super::parameters::{Parameters, normalized};

const LOCAL_NAME: &str = "in-cluster";
const LOCAL_SERVER: &str = "https://kubernetes.default.svc";

/// Gives an entry for each selected cluster, in the order of their names.
pub(super) fn generate(
    clusters: &Value,
    context: &Context<'_>,
) -> Result<Vec<Parameters>, Unexpanded> {
    let selector = selector_of(&clusters["selector"], "clusters.selector")?;
    if let Some(problem) = selector.problem() {
        let problem = context.shown(&problem);
        return Err(Unexpanded::Invalid(format!("clusters.selector is not valid: {problem}")));
    }
    let mut by_name = BTreeMap::new();
    for secret in context.cluster_secrets() {
        if is_selected(secret, &selector)? {
            let entry = entry_of(secret, context.mode)?;
            context.spend(entry.weight())?;
            by_name.insert(field(secret, "name")?, entry);
        }
    }
    let mut entries = Vec::from_iter(by_name.into_values());
    let is_local =
        |entry: &Parameters| entry.map.get("server").is_some_and(|url| url == LOCAL_SERVER);
    // Without a Secret the local cluster has no labels, and no selector finds it.
    if selector.is_empty() && !entries.iter().any(is_local) {
        entries.push(identity(LOCAL_NAME, LOCAL_SERVER, ""));
    }
    check_count(entries.len())?;
    Ok(entries)
}

/// Refuses a set that reads the labels or annotations of clusters while no Secret is known. Such a
/// set expects Secrets that are made elsewhere, often one for the local cluster too.
pub(super) fn check_known(context: &Context<'_>) -> Result<(), Unexpanded> {
    if context.cluster_secrets().is_empty() && reads_metadata(&context.set["spec"]) {
        let cause = "its generator clusters needs a Secret that the repository lacks";
        return Err(Unexpanded::NotJudged(cause.into()));
    }
    Ok(())
}

fn reads_metadata(spec: &Value) -> bool {
    let json = spec.to_string();
    let mut tags = json.split("{{").skip(1).filter_map(|opened| opened.split("}}").next());
    tags.any(|tag| tag.contains("metadata.labels") || tag.contains("metadata.annotations"))
}

/// Gathers all clusters into the one entry that `flatList` asks for.
pub(super) fn flat_list(entries: Vec<Parameters>) -> Parameters {
    let mut flat = Parameters::default();
    for entry in &entries {
        flat.string_maps.add(entry.string_maps);
    }
    flat.set("clusters", Value::from_iter(entries.into_iter().map(|entry| entry.map)));
    flat
}

fn is_selected(secret: &Value, selector: &LabelSelector) -> Result<bool, Unexpanded> {
    let labels = &secret["metadata"]["labels"];
    if !selector.is_empty() {
        check_readable(labels)?;
    }
    Ok(selector.matches(|key| labels[key].as_str().map(Cow::Borrowed)))
}

fn identity(name: &str, server: &str, project: &str) -> Parameters {
    let mut entry = Parameters::default();
    entry.set("name", name);
    entry.set("nameNormalized", normalized(name));
    entry.set("server", server);
    entry.set("project", project);
    entry
}

fn entry_of(secret: &Value, mode: Mode) -> Result<Parameters, Unexpanded> {
    let mut entry =
        identity(&field(secret, "name")?, &field(secret, "server")?, &field(secret, "project")?);
    let mut metadata = Map::new();
    for section in ["labels", "annotations"] {
        let written = &secret["metadata"][section];
        check_readable(written)?;
        let mut members = written.as_object().cloned().unwrap_or_default();
        // This annotation repeats the whole Secret, with its credentials.
        members.remove("kubectl.kubernetes.io/last-applied-configuration");
        if mode == Mode::Flat {
            for (key, value) in members {
                entry.set(format!("metadata.{section}.{key}"), value);
            }
        } else if !members.is_empty() {
            metadata.insert(section.into(), members.into());
        }
    }
    if mode != Mode::Flat {
        entry.set("metadata", metadata);
        entry.string_maps.metadata = true;
    }
    Ok(entry)
}

/// A value of the Secret, which is empty if it is absent. `stringData` wins over `data`.
fn field(secret: &Value, key: &str) -> Result<String, Unexpanded> {
    let plain = &secret["stringData"][key];
    if let Some(value) = plain.as_str() {
        check_readable(plain)?;
        return Ok(value.to_owned());
    }
    let encoded = &secret["data"][key];
    check_readable(encoded)?;
    let Ok(bytes) = BASE64_STANDARD.decode(text(encoded).replace(['\r', '\n'], "")) else {
        let name = quoted(text(&secret["metadata"]["name"]));
        return Err(Unexpanded::Invalid(format!("data.{key} of the Secret {name} is not base64")));
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn check_readable(value: &Value) -> Result<(), Unexpanded> {
    match value {
        Value::Object(members) => members.values().try_for_each(check_readable),
        Value::String(text) if text.starts_with("ENC[") => {
            Err(Unexpanded::NotJudged("its generator clusters needs an encrypted Secret".into()))
        }
        _ => Ok(()),
    }
}
