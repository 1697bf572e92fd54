//! In every format, a review that outgrows an allowance is repeated, and ends as if it had no limit.

use std::time::{Duration, Instant};

use doorward_engine::{Call, Progress};
use doorward_object::review::Review;
use doorward_object::work::Allowance;
use serde_json::{Value, json};

use crate::cel_policies::{load, pod};
use crate::support::review;

const CONTAINERS: &str = "request.object.spec.containers";

fn cluster_policy(action: &str, body: Value) -> Vec<Value> {
    let rule = json!({"name": "r", "match": {"resources": {"kinds": ["Pod"]}}, action: body});
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    vec![
        json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": spec}),
    ]
}

fn constraint(condition: &str) -> Vec<Value> {
    let rego = format!("package p\nviolation[{{\"msg\": \"no\"}}] {{ {condition} }}");
    let targets = json!([{"target": "admission.k8s.gatekeeper.sh", "rego": rego}]);
    vec![
        json!({
            "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "pairs"},
            "spec": {"crd": {"spec": {"names": {"kind": "Pairs"}}}, "targets": targets},
        }),
        json!({
            "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Pairs", "metadata": {"name": "p"},
            "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}},
        }),
    ]
}

fn mutators() -> Vec<Value> {
    let each = (0..20).map(|number| {
        let spec = json!({
            "applyTo": [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}],
            "location": format!("spec.containers[name: *].env[name: E{number}]"),
            "parameters": {"assign": {"value": {"name": format!("E{number}")}}},
        });
        json!({"apiVersion": "mutations.gatekeeper.sh/v1", "kind": "Assign", "metadata": {"name": format!("m{number}")}, "spec": spec})
    });
    each.collect()
}

#[test]
fn a_small_allowance_decides_no_verdict() {
    let pairs =
        json!({"list": CONTAINERS, "foreach": [{"list": CONTAINERS, "pattern": {"name": "?*"}}]});
    let long_text = format!(
        "{{{{ length(replace_all(to_string({CONTAINERS}), 'c', '{}')) }}}}",
        "x".repeat(5000)
    );
    let denying = |key: &str| json!({"deny": {"conditions": [{"key": key, "operator": "Equals", "value": -1}]}});
    let named =
        json!({"spec": {"containers": [{"name": "{{ element.name }}", "workingDir": "/"}]}});
    let in_cel = "object.spec.containers.all(a, object.spec.containers.all(b, a.name != ''))";
    let containers = (0..200).map(|number| json!({"name": format!("c{number}"), "image": "web:1"}));
    let body =
        review(&pod(json!({"containers": Value::from_iter(containers)})), &Value::Null).to_string();
    let review = Review::parse(body.as_bytes()).unwrap();
    for documents in [
        cluster_policy("validate", json!({"foreach": [pairs]})),
        cluster_policy("validate", denying(&long_text)),
        cluster_policy("validate", json!({"cel": {"expressions": [{"expression": in_cel}]}})),
        cluster_policy(
            "mutate",
            json!({"foreach": [{"list": CONTAINERS, "patchStrategicMerge": named}]}),
        ),
        constraint("all := input.review.object.spec.containers; all[_].name == all[_].image"),
        mutators(),
    ] {
        let documents =
            String::from_iter(documents.iter().map(|document| format!("---\n{document}\n")));
        let engine = load(&documents, "enable: []").unwrap();
        let [(by_steps, attempts), (at_once, _)] =
            [Allowance::Inline, Allowance::Full].map(|first| {
                let call = Call {
                    deadline: Some(Instant::now() + Duration::from_secs(600)),
                    ..Call::default()
                };
                let mut progress = Progress::new(call, first);
                let mut attempt = |count| {
                    Some((progress.attempt(&engine, &review, None).unwrap()?.response(), count))
                };
                (1..=3).find_map(&mut attempt).unwrap()
            });
        assert!(at_once.contains(r#""allowed":true"#), "{at_once}");
        assert_eq!(by_steps, at_once);
        assert!(attempts > 1, "{documents}");
    }
}

#[test]
fn a_loop_of_json_patches_does_not_read_the_object_for_each_element() {
    let patch = "[{op: add, path: '/spec/containers/{{ elementIndex0 }}/args/-', value: a}]";
    let flat = json!({"list": CONTAINERS, "patchesJson6902": patch});
    let inner = json!({"list": "element.command", "patchesJson6902": patch});
    let containers = (0..200).map(|number| json!({"name": format!("c{number}"), "command": ["a"]}));
    let body =
        review(&pod(json!({"containers": Value::from_iter(containers)})), &Value::Null).to_string();
    let review = Review::parse(body.as_bytes()).unwrap();
    for each in [flat, json!({"list": CONTAINERS, "foreach": [inner]})] {
        let policy = cluster_policy("mutate", json!({"foreach": [each]}));
        let engine = load(&policy[0].to_string(), "enable: []").unwrap();
        let deadline = Some(Instant::now() + Duration::from_secs(600));
        let mut progress = Progress::new(Call { deadline, ..Call::default() }, Allowance::Short);
        let decision = progress.attempt(&engine, &review, None).unwrap();
        assert!(decision.unwrap().response().contains(r#""patchType":"JSONPatch""#));
    }
}
