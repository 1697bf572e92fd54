//! What Flux's controllers do with a Kustomization and a HelmRelease.

mod envsubst;
mod kustomization;
mod listing;
mod release;
mod release_values;
mod source;
mod variables;

use serde_json::Value;

pub(super) use kustomization::follow as follow_kustomization;
pub(super) use listing::SourceIgnore;
pub(super) use release::follow as follow_release;
pub(super) use source::add_mentions;

use super::declaration::{entries, text};
use crate::render::{Draft, Head};

/// The name of the cluster that `spec.kubeConfig` leads to, if there is one.
fn destination(spec: &Value, own: &Head) -> Option<String> {
    let given = &spec["kubeConfig"];
    let name = ["secretRef", "configMapRef"]
        .iter()
        .find_map(|reference| text(&given[reference]["name"]))?;
    Some(format!("{}/{name}", own.namespace))
}

/// Adds the `commonMetadata`, and the labels by which the controller of the `owner` knows its objects.
fn mark(draft: &mut Draft, spec: &Value, owner: &Head) {
    for map in ["labels", "annotations"] {
        for (key, value) in entries(&spec["commonMetadata"][map]) {
            draft.set(map, key, value.clone());
        }
    }
    draft.set("labels", &format!("{}/name", owner.group), &*owner.name);
    draft.set("labels", &format!("{}/namespace", owner.group), &*owner.namespace);
}
