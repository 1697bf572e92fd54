//! Policies that are kept in ConfigMaps.

use serde_json::{Value, json};

use crate::fixtures::{list, policy, rule};

pub fn selector() -> Value {
    json!({"matchLabels": {"doorward/policies": "true"}})
}

/// A ConfigMap that `selector` picks.
pub fn config_map(name: &str, data: Value) -> Value {
    let metadata =
        json!({"name": name, "namespace": "doorward", "labels": selector()["matchLabels"]});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

/// The text of a policy on the creation of a core resource, with its binding.
pub fn policy_text(name: &str, resource: &str, expression: &str) -> String {
    let validation = json!({"expression": expression, "message": format!("{name} says no")});
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", resource)]}, "validations": [validation]});
    list(policy(name, spec, json!({}))).to_string()
}
