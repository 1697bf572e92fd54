//! The defaults that come with a feature gate of a release after 1.34.

use doorward_object::json::Document;
use doorward_object::kubernetes::{Gate, Quantity, resources};
use doorward_object::schema::KubernetesVersion;
use serde_json::Value;

use super::{child, numbers, put};
use crate::apiserver::Served;

/// Fills in what decoding does, in an object that has its other defaults.
pub(crate) fn on_decoding(object: &mut Value, served: &Served, version: KubernetesVersion) {
    if served.is("apps", "StatefulSet") && Gate::MaxUnavailableStatefulSet.is_on(version) {
        if let Some(rolling) = object.pointer_mut("/spec/updateStrategy/rollingUpdate") {
            numbers(rolling, &[("maxUnavailable", 1)]);
        }
    } else if served.is("storage.k8s.io", "CSIDriver") && Gate::VolumeLimitScaling.is_on(version) {
        put(child(object, "spec"), "preventPodSchedulingIfMissing", || false.into());
    }
}

/// Fills in what the API server adds once the mutations are done.
pub(crate) fn on_storing(object: &mut Value, served: &Served, version: KubernetesVersion) {
    on_decoding(object, served, version);
    if served.is("", "Pod") && Gate::PodLevelResourcesFixDefaulting.is_on(version) {
        pod_level_resources(child(object, "spec"));
    }
}

/// A pod with any resources of its own requests what its containers need together. It also gets a
/// limit for each resource that all of them limit.
fn pod_level_resources(spec: &mut Value) {
    if !["requests", "limits"].iter().any(|side| spec["resources"][side].is_object()) {
        return;
    }
    let Ok(whole) = Document::parse(spec.to_string()) else { return };
    for name in ["cpu", "memory"] {
        let all_limit = all_containers_limit(spec, name);
        let own = child(spec, "resources");
        if let Some(total) = resources::total(whole.root(), "requests", name) {
            put(child(own, "requests"), name, || total.to_string().into());
        }
        if let Some(request) = own["requests"][name].as_str().and_then(Quantity::parse)
            && let Some(total) =
                resources::total(whole.root(), "limits", name).filter(|_| all_limit)
        {
            let limit = if request.nanos > total.nanos { request } else { total };
            put(child(own, "limits"), name, || limit.to_string().into());
        }
    }
}

fn all_containers_limit(spec: &Value, name: &str) -> bool {
    let lists = ["initContainers", "containers"].map(|list| spec[list].as_array());
    let mut containers = lists.into_iter().flatten().flatten();
    containers.all(|container| !container["resources"]["limits"][name].is_null())
}
