//! The defaults of a pod that follow from its other fields.

use doorward_object::json::Document;
use doorward_object::kubernetes::resources;
use serde_json::Value;

use super::{child, items, put};

/// An image with the tag `latest`, or with neither tag nor digest, is always pulled.
pub(super) fn pull_policy(image: &Value) -> &'static str {
    let image = image.as_str().unwrap_or_default();
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let is_latest = match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, tag)) => tag == "latest",
        None => digest.is_empty() && !name.is_empty(),
    };
    if is_latest && is_repository(name.trim_end_matches(":latest")) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

/// Whether a name can be that of an image, which a placeholder such as `${IMAGE}` cannot.
fn is_repository(name: &str) -> bool {
    let is_word = |word: &str, inner: &str| {
        let is_end = |c: char| c.is_ascii_alphanumeric();
        word.starts_with(is_end)
            && word.ends_with(is_end)
            && word.chars().all(|c| is_end(c) || inner.contains(c))
    };
    let path = match name.split_once('/') {
        Some((host, path)) if host.starts_with('[') || is_word(host, ".-:") => path,
        _ => name,
    };
    let is_lower_case = !path.contains(|c: char| c.is_ascii_uppercase());
    let is_id = name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let implied = if name.contains('/') { 0 } else { "library/".len() };
    is_lower_case
        && !is_id
        && implied + path.len() <= 255
        && path.split('/').all(|step| is_word(step, "._-"))
}

/// `serviceAccount` is the old name of `serviceAccountName`, and is kept equal to it.
pub(super) fn name_service_account(spec: &mut Value) {
    if let Some(name) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec["serviceAccount"] = name.clone();
        spec["serviceAccountName"] = name;
    }
}

/// Fills in the defaults that a Pod gets but a pod template does not.
pub(super) fn complete(spec: &mut Value) {
    put(spec, "enableServiceLinks", || true.into());
    let is_on_host = spec["hostNetwork"] == true;
    for list in ["containers", "initContainers"] {
        for container in items(spec, list) {
            let resources = child(container, "resources");
            for (name, limit) in resources["limits"].as_object().cloned().unwrap_or_default() {
                put(child(resources, "requests"), &name, || limit);
            }
            if is_on_host {
                for port in items(container, "ports") {
                    let number = port["containerPort"].clone();
                    put(port, "hostPort", || number);
                }
            }
        }
    }
    complete_pod_level(spec);
    if spec["terminationGracePeriodSeconds"].as_i64().is_some_and(|seconds| seconds < 0) {
        spec["terminationGracePeriodSeconds"] = 1.into();
    }
}

/// A pod that has limits of its own requests what its containers need together, or else its limits.
fn complete_pod_level(spec: &mut Value) {
    let Some(limits) = spec["resources"]["limits"].as_object().cloned() else { return };
    let Ok(whole) = Document::parse(spec.to_string()) else { return };
    let requests = child(child(spec, "resources"), "requests");
    for name in ["cpu", "memory"] {
        if let Some(total) = resources::total(whole.root(), "requests", name) {
            put(requests, name, || total.to_string().into());
        }
    }
    for (name, limit) in limits.into_iter().filter(|(name, _)| resources::is_pod_level(name)) {
        put(requests, &name, || limit);
    }
}
