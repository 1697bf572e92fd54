//! Runs templates on a review, and on each copy of it in which one field is absent or null.

use serde_json::{Value, json};

use crate::judge::Case;

/// The package of each template, whether it is v1, and its modules.
const TEMPLATES: &[(&str, bool, &[&str])] = &[
    (
        "workloads",
        false,
        &[include_str!("templates/workloads.rego"), include_str!("templates/pods.rego")],
    ),
    ("ownership", true, &[include_str!("templates/ownership.rego")]),
];

pub fn cases() -> impl Iterator<Item = Case> {
    TEMPLATES.iter().map(|(package, is_v1, modules)| {
        let input = serde_json::from_str(include_str!("templates/input.json")).unwrap();
        let neighbour = json!({"metadata": {"name": "old", "labels": {"app": "shop"}}});
        Case {
            modules: modules.iter().map(|module| (*module).to_owned()).collect(),
            is_v1: *is_v1,
            rule: format!("{package}.violation"),
            inputs: variants(&input)
                .iter()
                .map(Value::to_string)
                .chain([input.to_string()])
                .collect(),
            inventory: json!({"namespace": {"red": {"v1": {"Pod": {"old": neighbour}}}}}),
        }
    })
}

/// Each copy of the value in which one field, at any depth, is absent or null.
pub fn variants(value: &Value) -> Vec<Value> {
    let mut copies = Vec::new();
    for (name, member) in value.as_object().into_iter().flatten() {
        let mut without = value.clone();
        without.as_object_mut().unwrap().shift_remove(name);
        copies.push(without);
        for changed in variants(member).into_iter().chain([Value::Null]) {
            let mut copy = value.clone();
            copy[name] = changed;
            copies.push(copy);
        }
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        for changed in variants(item) {
            let mut copy = value.clone();
            copy[index] = changed;
            copies.push(copy);
        }
    }
    copies
}
