//! The requests that Kyverno's chart keeps from its policies.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::{creation, list, object, policy};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use super::{config_map, findings, of_kyverno, validating, with_policies};

fn matching(resources: &[&str]) -> Value {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": resources});
    json!({"resourceRules": [rule]})
}

fn denying(constraints: Value) -> Value {
    let spec = json!({"matchConstraints": constraints, "validations": [{"expression": "false"}]});
    of_kyverno("ValidatingPolicy", "p", spec)
}

/// The review of a write to `resource`, which may have a subresource.
fn write_to(resource: &str, namespace: &str) -> Value {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let mut review: Value = serde_json::from_str(&creation(&config_map(namespace, "c"))).unwrap();
    review["request"]["resource"]["resource"] = resource.into();
    review["request"]["subResource"] = subresource.into();
    review["request"]["namespace"] = namespace.into();
    review
}

fn response(policies: &[Value], review: &Value) -> Value {
    with_policies(policies, &["review"], review.to_string()).json()["response"].take()
}

fn allows(policy: &Value, review: &Value) -> bool {
    response(std::slice::from_ref(policy), review)["allowed"] == true
}

#[test]
fn a_kubelet_is_neither_denied_nor_mutated() {
    let mut review = write_to("configmaps", "shop");
    let patch = "[JSONPatch{op: 'add', path: '/data/new', value: 'x'}]";
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
    let mutating = [of_kyverno("MutatingPolicy", "m", json!({"mutations": [mutation]}))];
    assert!(!allows(&validating("p", "false"), &review));
    assert!(response(&mutating, &review)["patch"].is_string());

    review["request"]["userInfo"] =
        json!({"username": "system:node:a", "groups": ["system:nodes"]});
    assert!(allows(&validating("p", "false"), &review));
    assert!(response(&mutating, &review)["patch"].is_null());

    let spec = denying(matching(&["configmaps"]))["spec"].take();
    assert_eq!(response(&policy("native", spec, json!({})), &review)["allowed"], false);
}

#[test]
fn the_filtered_resources_and_namespaces_are_left_out() {
    let everything = denying(matching(&["*/*"]));
    for (resource, namespace, is_left_out) in [
        ("events", "shop", true),
        ("nodes", "", true),
        ("nodes/status", "", true),
        ("apiservices", "", true),
        ("replicasets/scale", "shop", true),
        ("bindings", "shop", true),
        ("pods/binding", "shop", true),
        ("pods", "kube-system", true),
        ("pods/status", "kube-public", true),
        ("leases", "kube-node-lease", true),
        ("pods", "shop", false),
        ("pods/status", "kube-other", false),
    ] {
        let review = write_to(resource, namespace);
        assert_eq!(allows(&everything, &review), is_left_out, "{resource} in {namespace}");
    }
    let namespaces = ["kube-public", "shop"]
        .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    assert_eq!(
        findings(std::slice::from_ref(&everything), &[], &namespaces),
        [r#"denied shop: the expression "false" is false"#]
    );
    let manifest = config_map("kube-public", "c").to_string();
    assert_mentions(
        &with_policies(&[everything], &["check", "-", "--explain"], manifest).ok(),
        &["Kyverno's default exclusions leave out this namespace"],
    );
}

#[test]
fn an_exclusion_never_turns_a_whole_policy_off() {
    let on_nodes = denying(matching(&["nodes"]));
    let mut review = write_to("nodes", "");
    assert!(!allows(&on_nodes, &review));
    review["request"]["userInfo"]["groups"] = json!(["system:nodes"]);
    assert!(allows(&on_nodes, &review));

    let mut namespaced = denying(matching(&["pods"]));
    namespaced["kind"] = "NamespacedValidatingPolicy".into();
    namespaced["metadata"]["namespace"] = "kube-public".into();
    let mut selecting = matching(&["pods"]);
    selecting["namespaceSelector"] =
        json!({"matchLabels": {"kubernetes.io/metadata.name": "kube-public"}});
    for policy in [namespaced, denying(selecting)] {
        assert!(!allows(&policy, &write_to("pods", "kube-public")), "{policy}");
    }

    let mixed = denying(matching(&["services", "nodes"]));
    assert!(allows(&mixed, &write_to("nodes", "")));
    let linted = doorward(&["lint", "-"], list([mixed]).to_string()).ok();
    assert_mentions(&linted, &["leave nodes out; to judge them, give them a policy of their own"]);
}

#[test]
fn check_still_judges_the_pods_of_a_replica_set() {
    let labels = json!({"app": "web"});
    let containers = json!([{"name": "web", "image": "web"}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let set = object("apps/v1", "ReplicaSet", "web", spec);
    let on_pods = denying(super::on("", "pods"));
    assert!(allows(&on_pods, &serde_json::from_str(&creation(&set)).unwrap()));
    assert_eq!(findings(&[on_pods], &[], &[set]).len(), 1);
}
