//! `useServerSideApply`, with which a merge replaces atomic lists and maps.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::creation;
use serde_json::{Value, json};

use super::{of_kyverno, on, with_policies};

const REPLACING: &str = "Object{spec: Object.spec{nodeSelector: {'new': 'b'}, \
    tolerations: [Object.spec.tolerations{key: 'new', operator: 'Exists'}], \
    containers: [Object.spec.containers{name: 'app', args: ['new']}]}}";

fn merging(expression: &str, is_server_side: bool) -> Value {
    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
    let spec = json!({
        "matchConstraints": on("", "pods"),
        "evaluation": {"useServerSideApply": is_server_side},
        "mutations": [mutation],
    });
    of_kyverno("MutatingPolicy", "p", spec)
}

fn pod() -> Value {
    let spec = json!({
        "nodeSelector": {"old": "a"},
        "tolerations": [{"key": "old", "operator": "Exists"}],
        "containers": [{"name": "app", "image": "app:1", "args": ["old"]}, {"name": "other", "image": "other:1"}],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}, "spec": spec})
}

#[test]
fn atomic_values_are_replaced_and_all_else_is_merged() {
    let mutated = with_policies(&[merging(REPLACING, true)], &["mutate", "-"], pod().to_string());
    let spec = &mutated.json()["spec"];
    assert_eq!(spec["nodeSelector"], json!({"new": "b"}));
    assert_eq!(spec["tolerations"], json!([{"key": "new", "operator": "Exists"}]));
    assert_eq!(spec["containers"][0], json!({"name": "app", "image": "app:1", "args": ["new"]}));
    assert_eq!(spec["containers"][1]["name"], "other");
}

#[test]
fn only_a_policy_that_asks_for_it_may_replace() {
    for is_server_side in [false, true] {
        let policies = [merging(REPLACING, is_server_side)];
        let linted = with_policies(&policies, &["lint"], "").out;
        let answer = with_policies(&policies, &["review"], creation(&pod())).out;
        for said in [linted, answer] {
            assert_eq!(said.contains("replaced as a whole"), !is_server_side, "{said}");
        }
    }
}

#[test]
fn a_replacement_must_fit_the_schema() {
    for (list, said) in [("[{'kee': 'a'}]", "kee"), ("[{'key': 1}]", "tolerations[0].key")] {
        let policy = merging(&format!("Object{{spec: Object.spec{{tolerations: {list}}}}}"), true);
        let answer = with_policies(&[policy], &["review"], creation(&pod())).json();
        assert_mentions(answer["response"]["status"]["message"].as_str().unwrap(), &[said]);
    }
}
