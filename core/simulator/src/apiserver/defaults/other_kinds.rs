//! The defaults of the kinds that run no pods, as far as the table of types does not state them.

use doorward_object::kubernetes::metadata::NAME_LABEL;
use serde_json::{Value, json};

use super::{child, numbers, put, text};

const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) fn apply(type_name: &str, value: &mut Value) {
    match (type_name.split('.').next().unwrap_or_default(), super::rules::short_name(type_name)) {
        ("core", "Namespace") => {
            // This label always holds the name, whatever the manifest says.
            let metadata = child(value, "metadata");
            if let Some(name) = metadata.get("name").filter(|name| **name != "").cloned()
                && let Some(labels) = child(metadata, "labels").as_object_mut()
            {
                labels.insert(NAME_LABEL.to_owned(), name);
            }
        }
        ("core", "NamespaceStatus") => text(value, &[("phase", "Active")]),
        ("core", "Secret") => text(value, &[("type", "Opaque")]),
        ("core", "PersistentVolumeSpec") => {
            text(
                value,
                &[("persistentVolumeReclaimPolicy", "Retain"), ("volumeMode", "Filesystem")],
            );
        }
        ("core", "PersistentVolumeStatus") => text(value, &[("phase", "Pending")]),
        ("core", "LimitRangeItem") if value["type"] == "Container" => {
            for (target, source) in
                [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")]
            {
                for (name, amount) in value[source].as_object().cloned().unwrap_or_default() {
                    put(child(value, target), &name, || amount);
                }
            }
        }
        ("core", "EndpointPort") | ("networking", "NetworkPolicyPort") => {
            text(value, &[("protocol", "TCP")])
        }
        ("discovery", "EndpointPort") => text(value, &[("name", ""), ("protocol", "TCP")]),
        ("networking", "NetworkPolicySpec") => {
            let types = if value["egress"].is_null() {
                json!(["Ingress"])
            } else {
                json!(["Ingress", "Egress"])
            };
            put(value, "policyTypes", || types);
        }
        ("networking", "IngressClassParametersReference") => text(value, &[("scope", "Cluster")]),
        ("rbac", "Subject") if value["kind"] == "User" || value["kind"] == "Group" => {
            text(value, &[("apiGroup", RBAC)])
        }
        ("rbac", "RoleRef") => text(value, &[("apiGroup", RBAC)]),
        ("scheduling", "PriorityClass") => {
            text(value, &[("preemptionPolicy", "PreemptLowerPriority")])
        }
        ("storage", "StorageClass") => {
            text(value, &[("reclaimPolicy", "Delete"), ("volumeBindingMode", "Immediate")])
        }
        ("storage", "CSIDriverSpec") => csi_driver(value),
        ("autoscaling", "HorizontalPodAutoscalerSpec") => {
            numbers(value, &[("minReplicas", 1)]);
            if type_name.contains(".v2.") {
                let target = json!({"type": "Utilization", "averageUtilization": 80});
                put(
                    value,
                    "metrics",
                    || json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]),
                );
            }
        }
        ("autoscaling", "HorizontalPodAutoscalerBehavior") => scaling_behavior(value),
        ("admissionregistration", name) => admission(name, value),
        ("apiregistration", "ServiceReference") => numbers(value, &[("port", 443)]),
        ("flowcontrol", "FlowSchemaSpec") => numbers(value, &[("matchingPrecedence", 1000)]),
        _ => {}
    }
}

fn csi_driver(spec: &mut Value) {
    put(spec, "attachRequired", || true.into());
    for name in ["podInfoOnMount", "storageCapacity", "requiresRepublish", "seLinuxMount"] {
        put(spec, name, || false.into());
    }
    text(spec, &[("fsGroupPolicy", "ReadWriteOnceWithFSType")]);
    put(spec, "volumeLifecycleModes", || json!(["Persistent"]));
}

fn scaling_behavior(behavior: &mut Value) {
    let step = |kind: &str, size: i64| json!({"type": kind, "value": size, "periodSeconds": 15});
    let up = child(behavior, "scaleUp");
    numbers(up, &[("stabilizationWindowSeconds", 0)]);
    text(up, &[("selectPolicy", "Max")]);
    put(up, "policies", || json!([step("Pods", 4), step("Percent", 100)]));
    let down = child(behavior, "scaleDown");
    text(down, &[("selectPolicy", "Max")]);
    put(down, "policies", || json!([step("Percent", 100)]));
}

fn admission(name: &str, value: &mut Value) {
    if matches!(name, "MutatingWebhook" | "ValidatingWebhook" | "MatchResources") {
        text(value, &[("matchPolicy", "Equivalent")]);
        child(value, "namespaceSelector");
        child(value, "objectSelector");
    }
    match name {
        "MutatingWebhook" | "ValidatingWebhook" => {
            text(value, &[("failurePolicy", "Fail")]);
            numbers(value, &[("timeoutSeconds", 10)]);
            if name == "MutatingWebhook" {
                text(value, &[("reinvocationPolicy", "Never")]);
            }
        }
        "ValidatingAdmissionPolicySpec" | "MutatingAdmissionPolicySpec" => {
            text(value, &[("failurePolicy", "Fail")])
        }
        "RuleWithOperations" | "NamedRuleWithOperations" => text(value, &[("scope", "*")]),
        "ServiceReference" => numbers(value, &[("port", 443)]),
        _ => {}
    }
}
