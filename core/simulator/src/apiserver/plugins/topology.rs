//! The labels that a pod gets from the node that it names.

use doorward_engine::state::Query;
use doorward_object::kubernetes::metadata::label;
use serde_json::Value;

use super::{PluginLookups, READ};
use crate::apiserver::defaults::child;

const COPIED: [&str; 2] = ["topology.kubernetes.io/region", "topology.kubernetes.io/zone"];

/// The node's values replace the pod's own.
pub(super) fn copy_labels(pod: &mut Value, cluster: &PluginLookups<'_>) {
    let name = pod["spec"]["nodeName"].as_str().filter(|name| !name.is_empty());
    let node = name.and_then(|name| cluster.find(&Query::all(&READ.nodes).named(name))?.pop());
    let Some(node) = node else { return };
    for key in COPIED {
        if let Some(value) = label(node.json(), key)
            && let Some(labels) = child(child(pod, "metadata"), "labels").as_object_mut()
        {
            labels.insert(key.to_owned(), value.into());
        }
    }
}
