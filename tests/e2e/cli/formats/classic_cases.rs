//! Cases in which a ClusterPolicy once had another result than in Kyverno. They need no CLI.

use std::fs;

use doorward_e2e::in_repository;
use serde_json::{Value, json};

use super::classic_comparison::ours::{judge, load, parsed};

#[test]
fn each_rule_gives_the_result_that_it_gives_in_kyverno() {
    let table = fs::read_to_string(in_repository("tests/e2e/data/classic-cases.yaml")).unwrap();
    for (name, case) in parsed(&table).as_object().unwrap() {
        let mut rule = json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}});
        for part in ["match", "exclude", "context", "validate", "mutate"] {
            if let Some(given) = case.get(part) {
                rule[part] = given.clone();
            }
        }
        let policy = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": [rule]}});
        let mut object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "n", "namespace": "shop"}});
        json_patch::merge(&mut object, case.get("object").unwrap_or(&json!({})));
        object["spec"] = case["spec"].clone();
        let judged = judge(&load(&[policy]).unwrap(), &object, &Value::Null);
        let result = judged.rules.values().next().map_or("none", |(result, _)| result);
        assert_eq!(result, case["result"], "{name}");
        if let Some(patched) = case.get("patched") {
            assert_eq!(&judged.object["spec"], patched, "{name}");
        }
    }
}
