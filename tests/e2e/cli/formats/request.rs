//! `request.object` and `request.oldObject` in Kyverno's policies.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::{creation, deployment, pod, policy};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use super::{config_map, exception, findings, of_kyverno, on, validating, with_policies};

fn adding(key: &str, value: &str) -> Value {
    let patch = format!("[JSONPatch{{op: 'add', path: '/data/{key}', value: {value}}}]");
    json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}})
}

#[test]
fn an_absent_object_is_null_in_the_request() {
    let object = config_map("shop", "c");
    for (operation, new, old, expression) in [
        ("CREATE", &object, &Value::Null, "request.object == object && request.oldObject == null"),
        ("CREATE", &object, &Value::Null, "has(request.oldObject) && oldObject == {}"),
        ("CREATE", &object, &Value::Null, "!request.?oldObject.data.hasValue()"),
        ("UPDATE", &object, &object, "request['oldObject'].data == request.?object.data.value()"),
        (
            "DELETE",
            &Value::Null,
            &object,
            "request.object == null && request.oldObject.data.a == 'b'",
        ),
    ] {
        let mut review: Value = serde_json::from_str(&creation(&object)).unwrap();
        review["request"]["operation"] = operation.into();
        review["request"]["object"] = new.clone();
        review["request"]["oldObject"] = old.clone();
        for (expression, is_allowed) in [(expression, true), (&format!("!({expression})"), false)] {
            let mut policy = validating("p", expression);
            policy["spec"]["matchConstraints"]["resourceRules"][0]["operations"] = json!(["*"]);
            let answer = with_policies(&[policy], &["review"], review.to_string()).json();
            assert_eq!(answer["response"]["allowed"], is_allowed, "{expression}: {answer}");
        }
    }
}

#[test]
fn every_part_of_a_policy_can_read_it() {
    let spec = json!({
        "matchConstraints": on("", "pods"),
        "matchConditions": [{"name": "c", "expression": "has(request.object.spec.containers)"}],
        "variables": [{"name": "count", "expression": "size(request.object.spec.containers)"}],
        "validations": [{
            "expression": "variables.count > 1",
            "messageExpression": "request.object.kind + ' has ' + string(variables.count)",
        }],
    });
    let policy = of_kyverno("ValidatingPolicy", "p", spec);
    let workload = [deployment(&pod(json!({})))];
    let found = findings(std::slice::from_ref(&policy), &[], &workload);
    assert_mentions(&found.concat(), &["denied", "Deployment has 1"]);
    let lifted = exception("p", "request.object.kind in ['Deployment', 'Pod']");
    assert_eq!(findings(&[policy, lifted], &[], &workload), [""; 0]);
}

#[test]
fn a_mutation_sees_it_unchanged_and_a_validation_sees_it_mutated() {
    let mutations = [adding("first", "'x'"), adding("seen", "string(size(request.object.data))")];
    let policies = [
        of_kyverno("MutatingPolicy", "m", json!({"mutations": mutations})),
        validating("v", "request.object.data.seen == '1'"),
    ];
    let answer = with_policies(&policies, &["review"], creation(&config_map("shop", "c"))).json();
    assert_eq!(answer["response"]["allowed"], true, "{answer}");
}

#[test]
fn a_secret_is_not_shown_through_it() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": "aHVudGVyMmh1bnRlcjI="}});
    let expressions = [
        "request.object.data.key.substring(1).lowerAscii() == ''",
        "int(request.object.data.key) == 1",
    ];
    for expression in expressions {
        let mut policy = validating("p", expression);
        policy["spec"]["matchConstraints"] = on("", "secrets");
        let ran = with_policies(&[policy], &["check", "-", "--explain"], secret.to_string());
        assert_mentions(&ran.out, &["request.object.data.key = (hidden)"]);
        assert!(!(ran.out + &ran.err).to_lowercase().contains("hvudgvy"), "{expression}");
    }
}

#[test]
fn lint_knows_its_type_and_only_kyverno_has_it() {
    let lint = |expression| doorward(&["lint", "-"], validating("p", expression).to_string()).ok();
    assert_mentions(
        &lint("request.oldObject == null || request.oldObject.data == request.object.data"),
        &["0 errors, 0 warnings"],
    );
    assert_mentions(&lint("size(request.object.dta) > 0"), &["the nearest is \"data\""]);
    assert_mentions(&lint("size(request.oldObject.data) > 0"), &["request.oldObject is null"]);
    let spec = json!({"validations": [{"expression": "request.object != null"}]});
    let native = with_policies(&policy("p", spec, json!({})), &["policies"], "");
    assert_mentions(&native.failed(), &[r#"AdmissionRequest has no field "object""#]);
}
