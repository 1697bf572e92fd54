//! `doorward test` on Kyverno's tests and gator's suites.

use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::{TEMPLATE, config_map, constraint, of_kyverno, validating};

/// The first word of each test's line, and the whole output.
fn outcomes(folder: &Folder) -> (String, String) {
    let ran = doorward(&["test", &folder.path("")], "");
    let words = ran.out.lines().filter(|it| it.contains(".yaml: ") && !it.starts_with(' '));
    (Vec::from_iter(words.filter_map(|it| it.split(' ').next())).join(" "), ran.out + &ran.err)
}

#[test]
fn a_stated_result_passes_fails_or_is_skipped_with_its_reason() {
    let folder = Folder::default();
    let adding = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'add', path: '/data/new', value: 'x'}]"}});
    let (mut unscored, mut selecting, mut elsewhere) = (
        validating("unscored", "false"),
        validating("selecting", "false"),
        validating("elsewhere", "false"),
    );
    unscored["metadata"]["annotations"] = json!({"policies.kyverno.io/scored": "false"});
    selecting["spec"]["matchConstraints"]["objectSelector"] = json!({"matchLabels": {"a": "b"}});
    elsewhere["spec"]["matchConstraints"] = super::on("", "services");
    let policies = [
        validating("sees-changes", "has(object.data.new) && request.operation == 'CREATE'"),
        of_kyverno("MutatingPolicy", "adds", json!({"mutations": [adding]})),
        validating("remote", "image.GetMetadata('ab') != null"),
        unscored,
        selecting,
        elsewhere,
    ];
    folder.write("policies.yaml", String::from_iter(policies.map(|it| format!("---\n{it}\n"))));
    folder.write(".kyverno-test/object.yaml", config_map("shop", "c").to_string());
    let results = [
        (
            "ok",
            json!({"policy": "sees-changes", "result": "pass", "resources": ["shop/c"], "isVALidatingPolicy": true}),
        ),
        ("FAILED", json!({"policy": "sees-changes", "result": "fail", "resources": ["c"]})),
        (
            "ok",
            json!({"policy": "sees-changes", "result": "fail", "resources": ["c"], "operation": "UPDATE"}),
        ),
        ("FAILED", json!({"policy": "adds", "result": "pass", "patchedResources": "object.yaml"})),
        ("skip", json!({"policy": "remote", "result": "pass"})),
        ("skip", json!({"policy": "adds", "result": "pass", "resourceSpecs": []})),
        ("ok", json!({"policy": "unscored", "result": "warn", "resources": ["misspelt"]})),
        ("FAILED", json!({"policy": "selecting", "result": "fail"})),
        ("ok", json!({"policy": "elsewhere", "result": "fail"})),
        ("ERROR", json!({"policy": "add", "result": "pass"})),
    ];
    let stated = Value::from_iter(results.iter().map(|it| it.1.clone()));
    let mut test =
        json!({"policies": ["../policies.yaml"], "resources": ["object.yaml"], "results": stated});
    folder.write(".kyverno-test/kyverno-test.yaml", test.to_string());
    let (words, output) = outcomes(&folder);
    assert_eq!(words, results.map(|it| it.0).join(" "), "{output}");
    assert_mentions(
        &output,
        &[
            "at data.new, which is not expected",
            "does not run image.GetMetadata",
            "warning: no resource has this name",
            "warning: the policy does not match",
            "10 tests, 4 passed, 3 failed, 2 skipped, 1 error, 2 warnings",
        ],
    );
    let report =
        doorward(&["test", &folder.path(""), "--filter=remote", "--output=junit"], "").ok();
    assert_mentions(
        &report,
        &[r#"tests="1" failures="0" errors="0" skipped="1""#, "<skipped message="],
    );
    let covered =
        doorward(&["test", &folder.path(""), "--filter=sees-changes", "--coverage"], "").out;
    assert_mentions(&covered, &["unscored: no test matches the policy", "1 of 5 validations"]);

    test["resorces"] = json!([]);
    folder.write(".kyverno-test/kyverno-test.yaml", test.to_string());
    assert_mentions(&outcomes(&folder).1, &["the nearest is \"resources\""]);
}

#[test]
fn gators_assertions_count_violations() {
    let folder = Folder::default();
    let write = |name: &str, document: Value| drop(folder.write(name, document.to_string()));
    let selector = json!({"namespaceSelector": {"matchLabels": {"env": "live"}}});
    write(
        "plain.json",
        constraint("c", json!({"parameters": {"keys": ["a", "b"]}, "enforcementAction": "dryrun"})),
    );
    write("selecting.json", constraint("c", json!({"parameters": {}, "match": selector})));
    write("invalid.json", constraint("c", json!({"parameters": {"keys": 1}})));
    write("object.json", config_map("shop", "c"));
    write(
        "namespace.json",
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}),
    );
    let request = json!({"operation": "DELETE", "oldObject": config_map("shop", "c")});
    write(
        "review.json",
        json!({"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview", "request": request}),
    );
    let suite = "
apiVersion: test.gatekeeper.sh/v1alpha1
kind: Suite
tests:
- name: plain
  template: TEMPLATE
  constraint: plain.json
  cases:
  - {name: holds, object: object.json, assertions: [{violations: yes}, {violations: 1, message: 'a,\\sb$'}, {violations: no, message: many}]}
  - {name: wrong, object: object.json, assertions: [{violations: 2}]}
  - {name: review, object: review.json, assertions: [{message: lacks}]}
  - {name: marked, skip: true, object: object.json, assertions: [{}]}
  - {name: missing, object: missing.json, assertions: [{}]}
- name: selecting
  template: TEMPLATE
  constraint: selecting.json
  cases:
  - {name: unknown, object: object.json, assertions: [{message: no Namespace}]}
  - {name: known, object: object.json, inventory: [namespace.json], assertions: [{violations: no}]}
- {name: invalid, template: TEMPLATE, constraint: invalid.json, invalid: true}
- {name: valid, template: TEMPLATE, constraint: plain.json, invalid: true}
";
    folder.write(
        "any-name.yaml",
        suite.replace("TEMPLATE", in_repository(TEMPLATE).to_str().unwrap()),
    );
    let (words, output) = outcomes(&folder);
    assert_eq!(words, "ok FAILED ok skip ERROR ok ok ok FAILED", "{output}");
    assert_mentions(
        &output,
        &["expected 2 violations, found 1", "violation: lacks the label a, b"],
    );
}
