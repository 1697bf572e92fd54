//! Policies that are stored as objects, and the CRDs of them and of reports.

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::fixtures::rule;

/// The `apiVersion`, the kind, the plural, and whether it is namespaced.
const KINDS: [(&str, &str, &str, bool); 12] = [
    ("kyverno.io/v1", "ClusterPolicy", "clusterpolicies", false),
    ("kyverno.io/v1", "Policy", "policies", true),
    ("kyverno.io/v2", "PolicyException", "policyexceptions", true),
    ("policies.kyverno.io/v1", "ValidatingPolicy", "validatingpolicies", false),
    ("policies.kyverno.io/v1", "DeletingPolicy", "deletingpolicies", false),
    ("templates.gatekeeper.sh/v1", "ConstraintTemplate", "constrainttemplates", false),
    ("constraints.gatekeeper.sh/v1beta1", "BannedName", "bannedname", false),
    ("config.gatekeeper.sh/v1alpha1", "Config", "configs", true),
    ("wgpolicyk8s.io/v1alpha2", "PolicyReport", "policyreports", true),
    ("wgpolicyk8s.io/v1alpha2", "ClusterPolicyReport", "clusterpolicyreports", false),
    ("openreports.io/v1alpha1", "Report", "reports", true),
    ("openreports.io/v1alpha1", "ClusterReport", "clusterreports", false),
];

/// Installs the CRDs of these kinds, with schemas that take anything. The folder that
/// `DOORWARD_TEST_POLICY_CRDS` names may have the real ones, each as `<plural>.<group>.yaml`.
pub fn install(plane: &ControlPlane, kinds: &[&str]) {
    let real = std::env::var("DOORWARD_TEST_POLICY_CRDS").ok();
    let wanted = Vec::from_iter(KINDS.iter().filter(|(_, kind, ..)| kinds.contains(kind)));
    assert_eq!(wanted.len(), kinds.len());
    for (api_version, kind, plural, is_namespaced) in &wanted {
        let (group, version) = api_version.split_once('/').unwrap();
        let name = format!("{plural}.{group}");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let own = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name},
            "spec": {
                "group": group, "names": {"kind": kind, "plural": plural},
                "scope": if *is_namespaced { "Namespaced" } else { "Cluster" },
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        let text = real
            .as_ref()
            .and_then(|folder| std::fs::read_to_string(format!("{folder}/{name}.yaml")).ok());
        plane.kubectl(&["create", "--filename=-"], text.unwrap_or(own.to_string())).ok();
    }
    crate::wait_until("the CRDs to be served", || {
        wanted.iter().all(|(api_version, kind, plural, _)| {
            plane.send("GET", &format!("/apis/{api_version}/{plural}"), "").status == 200
                && plane
                    .send("GET", &format!("/apis/{api_version}"), "")
                    .body
                    .contains(&format!("\"{kind}\""))
        })
    });
}

/// An object of one of those kinds. `name` is `namespace/name` for a namespaced one.
pub fn stored(kind: &str, name: &str, spec: Value) -> Value {
    let (api_version, ..) = KINDS.iter().find(|(_, known, ..)| *known == kind).unwrap();
    let metadata = match name.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": name}),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// A ClusterPolicy, or a Policy if `name` has a namespace. Its one rule `check` is enforced.
pub fn classic(name: &str, kinds: &[&str], validate: Value) -> Value {
    let rule = json!({"name": "check", "match": {"any": [{"resources": {"kinds": kinds}}]}, "validate": validate});
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    stored(if name.contains('/') { "Policy" } else { "ClusterPolicy" }, name, spec)
}

/// Such a policy that denies the ServiceAccounts whose name matches a pattern.
pub fn classic_ban(name: &str, banned: &str) -> Value {
    let pattern = json!({"metadata": {"name": format!("!{banned}")}});
    classic(
        name,
        &["ServiceAccount"],
        json!({"message": format!("{name} says no"), "pattern": pattern}),
    )
}

/// A ValidatingPolicy on ServiceAccounts.
pub fn validating(name: &str, expression: &str) -> Value {
    let validation = json!({"expression": expression, "message": format!("{name} says no in CEL")});
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", "serviceaccounts")]}, "validations": [validation]});
    stored("ValidatingPolicy", name, spec)
}

/// The template of the kind BannedName, whose rule has this condition.
pub fn template(condition: &str) -> Value {
    let rego =
        format!("package banned\nviolation[{{\"msg\": \"Rego says no\"}}] {{ {condition} }}");
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "rego": rego});
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    let crd = json!({"spec": {"names": {"kind": "BannedName"}, "validation": {"openAPIV3Schema": schema}}});
    stored("ConstraintTemplate", "bannedname", json!({"crd": crd, "targets": [target]}))
}

/// The condition with which the template does what its name says.
pub const HAS_BANNED_NAME: &str = "input.review.object.metadata.name == input.parameters.name";

/// A constraint that denies the ServiceAccounts of a name.
pub fn constraint(banned: &str) -> Value {
    let kinds = json!([{"apiGroups": [""], "kinds": ["ServiceAccount"]}]);
    stored(
        "BannedName",
        "accounts",
        json!({"match": {"kinds": kinds}, "parameters": {"name": banned}}),
    )
}

/// An exception to a ClusterPolicy for all ServiceAccounts.
pub fn exception(name: &str, policy: &str) -> Value {
    let matching = json!({"any": [{"resources": {"kinds": ["ServiceAccount"]}}]});
    stored(
        "PolicyException",
        name,
        json!({"exceptions": [{"policyName": policy, "ruleNames": ["*"]}], "match": matching}),
    )
}

pub fn account(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}})
}

pub fn create_namespaces(plane: &ControlPlane, names: &[&str]) {
    for name in names {
        assert_eq!(
            plane.create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).status,
            201
        );
    }
}

pub fn delete(plane: &ControlPlane, object: &Value) {
    plane.kubectl(&["delete", "--filename=-"], object.to_string()).ok();
}

/// Waits for an Event about an object of this name that holds all of `parts`.
pub fn wait_for_event(plane: &ControlPlane, name: &str, parts: &[&str]) {
    crate::wait_until(&format!("an Event about {name} with {parts:?}"), || {
        let path = format!("/api/v1/events?fieldSelector=involvedObject.name%3D{name}");
        let events = plane.send("GET", &path, "").json()["items"].take();
        let mut events = events.as_array().unwrap().iter().map(Value::to_string);
        events.any(|event| parts.iter().all(|part| event.contains(part)))
    });
}
