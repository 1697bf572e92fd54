//! What an update keeps of the stored object.

use serde_json::Value;

use super::Served;
use super::apply::{self, Record, Way};
use super::defaults::{child, items, put};
use super::lifecycle::{self, OWNED};

/// Gives an updated object what the API server takes over from the stored one, whatever the request says.
pub(super) fn inherit(object: &mut Value, old: &Value, served: &Served) {
    keep(object, old, "metadata", &OWNED);
    if served.is("", "Service") {
        let allocated =
            ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"];
        keep(object, old, "spec", &allocated);
        keep_node_ports(&mut object["spec"], &old["spec"]);
    } else if served.is("", "Namespace") {
        // Only a subresource can change the finalizers in a Namespace's spec.
        object["spec"] = old["spec"].clone();
    } else if served.is("", "Pod") {
        lifecycle::admit(object, served);
    }
    if let Some((object, status)) = object.as_object_mut().zip(old.get("status"))
        && served.definition().is_none_or(|definition| definition.keeps_status_apart())
    {
        object.insert("status".to_owned(), status.clone());
    }
}

/// A stored object without a record stands for the earlier manifest. That manifest did not have what
/// the cluster has added where no change is allowed, so this keeps those parts. `written` has no defaults.
pub(super) fn keep_fixed_parts(written: &mut Value, old: &Value, served: &Served) {
    // In an object that a user wrote as state, nothing was filled in by controllers or webhooks.
    if old["metadata"].get("resourceVersion").is_none() {
        return;
    }
    if served.is("", "Pod") || served.is("batch", "Job") {
        let spec = Value::from_iter([("spec", old["spec"].clone())]);
        *written = apply::merged(&spec, written.take(), &Record::EMPTY, served, Way::ClientSide);
    } else if served.is("", "Service") {
        keep(written, old, "spec", &["loadBalancerClass"]);
    } else if served.is("", "PersistentVolumeClaim") {
        let bound = [
            "volumeName",
            "storageClassName",
            "volumeAttributesClassName",
            "dataSource",
            "dataSourceRef",
        ];
        keep(written, old, "spec", &bound);
    } else if served.is("", "PersistentVolume") {
        keep(written, old, "spec", &["claimRef"]);
    }
}

/// Likewise keeps what the API server added when it created the object. `object` has its defaults.
pub(super) fn keep_assigned(object: &mut Value, old: &Value, served: &Served) {
    keep(object, old, "metadata", &["finalizers"]);
    if served.is("batch", "Job") && old["spec"]["manualSelector"] != true {
        keep_job_labels(&mut object["spec"], &old["spec"]);
    } else if served.is("", "Pod") {
        keep(object, old, "spec", &["nodeName", "priority", "preemptionPolicy"]);
        if old["metadata"].get("resourceVersion").is_none() {
            lifecycle::select_by_label_keys(object);
        }
    }
}

fn keep(object: &mut Value, old: &Value, parent: &str, members: &[&str]) {
    for &member in members {
        if let Some(value) = old[parent].get(member) {
            put(child(object, parent), member, || value.clone());
        }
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

/// Brings an updated object into the form in which validations receive it and it is stored.
pub(super) fn store(object: &mut Value, old: &Value, served: &Served) {
    if served.is("", "Service") {
        drop_needless_fields(&mut object["spec"], &old["spec"]);
    } else if served.is("", "PersistentVolumeClaim") {
        lifecycle::settle_data_source(&mut object["spec"]);
    } else if served.is("apps", "DaemonSet") {
        count_templates(object, old);
    }
    if let Some(generation) = old["metadata"]["generation"].as_i64()
        && object["spec"] != old["spec"]
        && let Some(metadata) = object["metadata"].as_object_mut()
    {
        metadata.insert("generation".to_owned(), generation.saturating_add(1).into());
    }
}

/// A DaemonSet has an annotation that goes up with each new template.
fn count_templates(object: &mut Value, old: &Value) {
    const KEY: &str = "deprecated.daemonset.template.generation";
    let earlier = old["metadata"]["annotations"][KEY].as_str().and_then(|text| text.parse().ok());
    let is_changed = object["spec"]["template"] != old["spec"]["template"];
    if let Some(count) = earlier.map(|count: u64| count.saturating_add(is_changed.into()))
        && let Some(annotations) = child(child(object, "metadata"), "annotations").as_object_mut()
    {
        annotations.insert(KEY.to_owned(), count.to_string().into());
    }
}

fn is_reached_from_outside(spec: &Value) -> bool {
    ["NodePort", "LoadBalancer"].iter().any(|name| spec["type"] == *name)
        || spec["type"] == "ClusterIP" && !spec["externalIPs"][0].is_null()
}

/// When a Service changes its type, its addresses or its traffic policy, it loses the unchanged fields that only
/// the old one may have.
fn drop_needless_fields(spec: &mut Value, old: &Value) {
    if spec["externalTrafficPolicy"] != "Local"
        && spec["healthCheckNodePort"] == old["healthCheckNodePort"]
        && let Some(members) = spec.as_object_mut()
    {
        members.shift_remove("healthCheckNodePort");
    }
    if is_reached_from_outside(old)
        && !is_reached_from_outside(spec)
        && spec["externalTrafficPolicy"] == old["externalTrafficPolicy"]
        && let Some(members) = spec.as_object_mut()
    {
        members.shift_remove("externalTrafficPolicy");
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
