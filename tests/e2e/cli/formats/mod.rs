//! Kyverno's CEL policies and Gatekeeper's CEL templates.

mod atomic;
mod budget;
mod classic;
mod classic_cases;
mod classic_comparison;
mod classic_tools;
mod cluster;
mod config_maps;
mod exclusions;
mod gatekeeper;
mod jmespath;
mod kyverno;
mod loading;
mod lookups;
mod mutators;
mod namesakes;
mod parsing;
mod plurals;
mod rego;
mod request;
mod runners;

use doorward_e2e::Folder;
use doorward_e2e::fixtures::list;
use doorward_e2e::process::{Ran, doorward};
use serde_json::{Value, json};

const TEMPLATE: &str = "tests/e2e/data/gatekeeper/template.yaml";

/// One of Kyverno's documents. A policy is on ConfigMaps, unless `spec` says otherwise.
fn of_kyverno(kind: &str, name: &str, mut spec: Value) -> Value {
    if kind.ends_with("Policy") && spec["matchConstraints"].is_null() {
        spec["matchConstraints"] = on("", "configmaps");
    }
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn on(group: &str, resource: &str) -> Value {
    let rule = json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    json!({"resourceRules": [rule]})
}

fn validating(name: &str, expression: &str) -> Value {
    of_kyverno("ValidatingPolicy", name, json!({"validations": [{"expression": expression}]}))
}

fn exception(policy: &str, condition: &str) -> Value {
    let references = json!([{"kind": "ValidatingPolicy", "name": policy}]);
    let conditions = json!([{"name": "c", "expression": condition}]);
    of_kyverno(
        "PolicyException",
        "lifted",
        json!({"policyRefs": references, "matchConditions": conditions}),
    )
}

fn constraint(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "NeedsLabels", "metadata": {"name": name}, "spec": spec})
}

fn config_map(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": {"a": "b"}})
}

/// Runs a command with these policies and no built-in one.
fn with_policies(policies: &[Value], arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::default();
    let file = folder.write("policies.json", list(policies.to_vec()).to_string());
    let config = folder.write("doorward.json", r#"{"enable": []}"#);
    doorward(&[arguments, &["--config", &config, "--policies", &file]].concat(), input)
}

/// Each finding of `check`, as `<outcome> <name of the object>: <message>`.
fn findings(policies: &[Value], arguments: &[&str], manifests: &[Value]) -> Vec<String> {
    let arguments = [&["check", "-", "--output=json", "--validate=ignore"], arguments].concat();
    let ran = with_policies(policies, &arguments, list(manifests.to_vec()).to_string());
    assert!(ran.code < 2, "{}", ran.err);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let described = report["findings"].as_array().unwrap().iter().map(|it| {
        let [outcome, name, message] =
            ["outcome", "name", "message"].map(|member| it[member].as_str().unwrap());
        format!("{outcome} {name}: {message}")
    });
    described.collect()
}
