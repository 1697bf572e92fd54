//! Policies from ConfigMaps, managed webhooks, the standing audit, and what watches over them.

mod callers;
mod chart;
mod config_maps;
mod denials;
mod gitops;
mod monitoring;
mod violations;

use doorward_e2e::fixtures::{list, policy, rule};
use serde_json::{Value, json};

fn selector() -> Value {
    json!({"matchLabels": {"doorward/policies": "true"}})
}

/// A ConfigMap that `selector` picks.
fn config_map(name: &str, data: Value) -> Value {
    let metadata =
        json!({"name": name, "namespace": "doorward", "labels": selector()["matchLabels"]});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

/// The text of a policy on the creation of a core resource, with its binding.
fn policy_text(name: &str, resource: &str, expression: &str) -> String {
    let validation = json!({"expression": expression, "message": format!("{name} says no")});
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", resource)]}, "validations": [validation]});
    list(policy(name, spec, json!({}))).to_string()
}
