//! A validating and a mutating policy of Kyverno that have the same name.

use doorward_e2e::fixtures::{list, policy};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::{config_map, exception, findings, of_kyverno, validating, with_policies};

fn mutating(name: &str) -> Value {
    let patch = "[JSONPatch{op: 'add', path: '/data/new', value: 'x'}]";
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}});
    of_kyverno("MutatingPolicy", name, json!({"mutations": [mutation]}))
}

/// Its message tells whether the mutation has run.
fn telling(name: &str) -> Value {
    let message = "has(object.data.new) ? 'changed' : 'unchanged'";
    let validation = json!({"expression": "false", "messageExpression": message});
    of_kyverno("ValidatingPolicy", name, json!({"validations": [validation]}))
}

fn denials(policies: &[Value]) -> Vec<String> {
    let mut found = findings(policies, &[], &[config_map("shop", "c")]);
    found.retain(|finding| finding.starts_with("denied"));
    found
}

fn holding(name: &str, value: &Value) -> Value {
    let mut holder = config_map("doorward", name);
    holder["data"] = json!({"a.yaml": value.to_string()});
    holder
}

#[test]
fn both_run_wherever_they_are_written() {
    let namespaced = |mut policy: Value| {
        policy["kind"] = format!("Namespaced{}", policy["kind"].as_str().unwrap()).into();
        policy["metadata"]["namespace"] = "shop".into();
        policy
    };
    for policies in [
        [mutating("p"), telling("p")],
        [telling("p"), mutating("p")],
        [namespaced(telling("p")), namespaced(mutating("p"))],
        [holding("a", &telling("p")), holding("b", &mutating("p"))],
    ] {
        assert_eq!(denials(&policies), ["denied c: changed"]);
        assert_eq!(with_policies(&policies, &["lint", "--fail-on=warning"], "").code, 0);
    }
}

#[test]
fn no_other_two_policies_share_a_name() {
    let native = policy("p", json!({"validations": [{"expression": "true"}]}), json!({}));
    for policies in [
        vec![mutating("p"), telling("p"), mutating("p")],
        vec![mutating("p"), telling("p"), telling("p")],
        [&[mutating("p")], &native[..]].concat(),
    ] {
        assert_mentions(&with_policies(&policies, &["policies"], "").failed(), &["already used"]);
    }
}

#[test]
fn each_keeps_its_own_exceptions_and_both_have_the_settings() {
    let beside = |other: Value| denials(&[mutating("p"), telling("p"), other]);
    let mut lifting = exception("p", "true");
    assert_eq!(beside(lifting.clone()), [""; 0]);
    lifting["spec"]["policyRefs"][0]["kind"] = "MutatingPolicy".into();
    assert_eq!(beside(lifting), ["denied c: unchanged"]);
    let with_settings = |own: Value| {
        let settings = holding("c", &json!({"policies": {"p": own}}));
        denials(&[holding("a", &mutating("p")), holding("b", &telling("p")), settings])
    };
    assert_eq!(with_settings(json!({"mutations": "report"})), ["denied c: unchanged"]);
    assert_eq!(with_settings(json!({"mode": "warn"})), [""; 0]);
}

#[test]
fn one_that_does_nothing_leaves_the_other_as_it_is() {
    let idle = |mut policy: Value| {
        policy["spec"]["evaluation"] = json!({"admission": {"enabled": false}});
        policy
    };
    assert_eq!(denials(&[idle(mutating("p")), telling("p")]), ["denied c: unchanged"]);
    assert_eq!(denials(&[telling("p"), idle(mutating("p"))]), ["denied c: unchanged"]);
    assert_eq!(denials(&[idle(telling("p")), mutating("p")]), [""; 0]);
}

#[test]
fn the_webhooks_are_those_of_two_policies() {
    let webhooks = |name: &str| {
        let mut warning = telling("p");
        warning["spec"]["validationActions"] = json!(["Warn"]);
        warning["spec"]["matchConstraints"]["objectSelector"] = json!({"matchLabels": {"a": "b"}});
        with_policies(&[warning, mutating(name)], &["webhooks"], "").ok()
    };
    assert_mentions(&webhooks("p"), &["failurePolicy: Fail", "failurePolicy: Ignore"]);
    assert_eq!(webhooks("p"), webhooks("q"));
}

#[test]
fn each_is_explained_by_itself() {
    let policies = [mutating("p"), telling("p"), exception("p", "true")];
    let object = config_map("shop", "c").to_string();
    assert_mentions(
        &with_policies(&policies, &["check", "-", "--explain"], object).ok(),
        &["p (mutate): matched", "p (validate): not matched: the PolicyException"],
    );
}

#[test]
fn a_test_of_kyverno_says_which_it_means_and_covers_both() {
    let folder = Folder::default();
    let both = list([validating("p", "object.metadata.name == 'good'"), mutating("p")]);
    folder.write("policies.yaml", both.to_string());
    let objects = format!("{}\n---\n{}", config_map("shop", "good"), config_map("shop", "bad"));
    folder.write("objects.yaml", objects);
    let mut patched = config_map("shop", "bad");
    patched["data"]["new"] = "x".into();
    folder.write("patched.yaml", patched.to_string());
    let results = json!([
        {"policy": "p", "resources": ["good"], "result": "pass", "isValidatingPolicy": true},
        {"policy": "p", "resources": ["bad"], "result": "fail"},
        {"policy": "p", "resources": ["bad"], "result": "pass", "isMutatingPolicy": true},
        {"policy": "p", "resources": ["bad"], "result": "pass", "patchedResources": "patched.yaml"},
    ]);
    let test =
        json!({"policies": ["policies.yaml"], "resources": ["objects.yaml"], "results": results});
    folder.write("kyverno-test.yaml", test.to_string());
    assert_mentions(
        &doorward(&["test", &folder.path(""), "--coverage", "--fail-on=warning"], "").ok(),
        &["4 passed", "2 of 2 policies, 1 of 1 validations, 1 of 1 mutations"],
    );
}
