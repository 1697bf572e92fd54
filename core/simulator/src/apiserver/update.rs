//! What an update keeps of the stored object.

use doorward_object::json::Json;
use doorward_object::schema::Schema;
use serde_json::Value;

use super::Served;
use super::additions::{Sources, keep_additions};
use super::defaults::{child, items, put};
use super::lifecycle::{self, OWNED};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Completes a manifest with what the cluster has added to the stored object and no tool would take
/// away. `object` is the manifest with its defaults, and `written` is the manifest without.
pub(super) fn inherit(object: &mut Value, written: Json<'_>, old: &Value, served: &Served) {
    // In an object that a user wrote as state, nothing was filled in by controllers or webhooks.
    let is_from_cluster = old["metadata"].get("resourceVersion").is_some();
    if is_from_cluster {
        keep_what_others_added(object, written, old, served);
    }
    let mut keep = |parent: &str, members: &[&str]| {
        for &member in members {
            if let Some(value) = old[parent].get(member) {
                put(child(object, parent), member, || value.clone());
            }
        }
    };
    keep("metadata", &OWNED);
    keep("metadata", &["finalizers"]);
    if served.is("", "Service") {
        keep(
            "spec",
            &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"],
        );
        keep_node_ports(&mut object["spec"], &old["spec"]);
    } else if served.is("", "Namespace") {
        // Only a subresource can change the finalizers in a Namespace's spec.
        object["spec"] = old["spec"].clone();
    } else if served.is("", "PersistentVolumeClaim") && is_from_cluster {
        keep(
            "spec",
            &[
                "volumeName",
                "storageClassName",
                "volumeAttributesClassName",
                "dataSource",
                "dataSourceRef",
            ],
        );
    } else if served.is("", "PersistentVolume") && is_from_cluster {
        keep("spec", &["claimRef"]);
    } else if served.is("batch", "Job") && old["spec"]["manualSelector"] != true {
        keep_job_labels(&mut object["spec"], &old["spec"]);
    } else if served.is("", "Pod") {
        keep("spec", &["nodeName", "priority", "preemptionPolicy"]);
        lifecycle::admit(object, served);
        if !is_from_cluster {
            lifecycle::select_by_label_keys(object);
        }
    }
    if let Some((object, status)) = object.as_object_mut().zip(old.get("status"))
        && served.definition().is_none_or(|definition| definition.keeps_status_apart())
    {
        object.insert("status".to_owned(), status.clone());
    }
}

/// Keeps the labels that the API server generated, in the selector and in the template.
fn keep_job_labels(spec: &mut Value, old: &Value) {
    for key in lifecycle::JOB_LABELS {
        if let Some(value) = old["selector"]["matchLabels"].get(key) {
            put(child(child(spec, "selector"), "matchLabels"), key, || value.clone());
        }
        if let Some(value) = old["template"]["metadata"]["labels"].get(key) {
            put(child(child(child(spec, "template"), "metadata"), "labels"), key, || value.clone());
        }
    }
}

fn keep_node_ports(spec: &mut Value, old: &Value) {
    let taken = Vec::from_iter(items(spec, "ports").map(|port| port["nodePort"].clone()));
    for port in items(spec, "ports") {
        let mut earlier = old["ports"].as_array().into_iter().flatten();
        let number = earlier
            .find(|old_port| old_port["name"] == port["name"])
            .and_then(|old_port| old_port.get("nodePort"));
        if let Some(number) = number.filter(|number| !taken.contains(number)) {
            put(port, "nodePort", || number.clone());
        }
    }
}

/// Keeps what webhooks, controllers and other users have added to the parts of an object that may
/// not change, and to the labels that choose a Namespace's Pod Security.
fn keep_what_others_added(object: &mut Value, written: Json<'_>, old: &Value, served: &Served) {
    let applied = old["metadata"]["annotations"][LAST_APPLIED].as_str();
    let (parent, member) = if served.is("", "Pod") || served.is("batch", "Job") {
        ("spec", None)
    } else if served.is("", "Service") {
        ("spec", Some("loadBalancerClass"))
    } else if served.is("", "Namespace") && applied.is_some() {
        // Without kubectl's record, a label that the manifest lacks may be one that it has dropped.
        ("metadata", Some("labels"))
    } else {
        return;
    };
    let applied: Value =
        applied.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let written = written.to_tree().unwrap_or_default();
    let part = match member {
        Some(name) => Value::from_iter(old[parent].get(name).map(|value| (name, value.clone()))),
        None => old[parent].clone(),
    };
    let schema = served.structure().and_then(|structure| Schema::from(structure).member(parent));
    let sources = Sources { written: &written[parent], applied: &applied[parent] };
    keep_additions(child(object, parent), &part, sources, schema.unwrap_or_default());
}

/// Brings an updated object into the form in which validations receive it and it is stored.
pub(super) fn store(object: &mut Value, old: &Value, served: &Served) {
    if served.is("", "Service") {
        drop_needless_fields(&mut object["spec"], &old["spec"]);
    } else if served.is("", "PersistentVolumeClaim") {
        lifecycle::settle_data_source(&mut object["spec"]);
    }
    if let Some(generation) = old["metadata"]["generation"].as_i64()
        && object["spec"] != old["spec"]
        && let Some(metadata) = object["metadata"].as_object_mut()
    {
        metadata.insert("generation".to_owned(), generation.saturating_add(1).into());
    }
}

/// When a Service changes its type or its traffic policy, it loses the unchanged fields that only
/// the old one may have.
fn drop_needless_fields(spec: &mut Value, old: &Value) {
    if spec["externalTrafficPolicy"] != "Local"
        && spec["healthCheckNodePort"] == old["healthCheckNodePort"]
        && let Some(members) = spec.as_object_mut()
    {
        members.shift_remove("healthCheckNodePort");
    }
    if spec["type"] == old["type"] {
        return;
    }
    const BALANCED: [&str; 3] =
        ["allocateLoadBalancerNodePorts", "loadBalancerClass", "healthCheckNodePort"];
    const ADDRESSED: [&str; 5] =
        ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"];
    let [is_alias, is_inner] = ["ExternalName", "ClusterIP"].map(|name| spec["type"] == name);
    let mut dropped = Vec::from(BALANCED);
    if is_alias {
        dropped.extend(ADDRESSED);
    }
    if is_alias || is_inner && spec.get("externalIPs").is_none() {
        dropped.push("externalTrafficPolicy");
    }
    if let Some(members) = spec.as_object_mut() {
        members.retain(|name, value| !dropped.contains(&name.as_str()) || *value != old[name]);
    }
    let earlier =
        Vec::from_iter(old["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]));
    if (is_alias || is_inner)
        && items(spec, "ports")
            .all(|port| port.get("nodePort").is_none_or(|number| earlier.contains(&number)))
    {
        for port in items(spec, "ports").filter_map(Value::as_object_mut) {
            port.shift_remove("nodePort");
        }
    }
}
