//! `doorward test`.

use doorward_e2e::fixtures::{list, pod, policy, rule, spread_pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions, recorded};
use serde_json::json;

#[test]
fn the_example_policies_pass_their_suites_which_cover_them() {
    let out =
        doorward(&["test", "examples/policies", "--coverage", "--fail-on", "warning"], "").ok();
    let suites = out.lines().filter_map(|line| line.split_once(".test.yaml")).map(|it| it.0);
    assert_eq!(std::collections::HashSet::<_>::from_iter(suites).len(), 8);
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let folder = Folder::default();
    folder.write("pod.json", spread_pod().to_string());
    for (expect, said) in [
        (json!({"verdict": "denied"}), "expected denied, but it is allowed"),
        (json!({"verdict": "allowed", "fields": ["spec"]}), "no denial is about \"spec\""),
        (json!({"verdict": "allowed", "messages": "a"}), "no denial says \"a\""),
        (json!({"verdict": "allowed", "warnings": ["a"]}), "no warning says \"a\""),
        (json!({"verdict": "allowed", "object": "pod.json"}), "+  affinity:"),
    ] {
        let tests = json!([{"name": "<it>", "input": "pod.json", "expect": expect}, {"name": "fine", "input": pod(json!({})), "expect": {"verdict": "allowed", "warnings": []}}]);
        folder.write("a.test.yaml", json!({"tests": tests}).to_string());
        let [text, junit] = ["text", "junit"]
            .map(|output| doorward(&["test", &folder.path(""), "--output", output], ""));
        assert_eq!([text.code, junit.code], [1, 1]);
        assert_mentions(&text.out, &[said, "2 tests, 1 passed, 1 failed"]);
        assert_mentions(&junit.out, &[r#"tests="2" failures="1""#, r#"name="&lt;it&gt;""#]);
        assert!(!junit.out.contains("u{1b}"), "{}", junit.out);
    }
}

#[test]
fn a_suite_that_tests_nothing_or_is_misspelt_is_trouble() {
    let folder = Folder::default();
    assert_mentions(&doorward(&["test", &folder.path("")], "").failed(), &["found no test"]);
    for (suite, said) in [
        (
            "policies: ['']\ntests: [{name: a, input: {apiVersion: v1, kind: Pod}, expect: {verdict: denied}}]",
            "policies: is empty",
        ),
        ("tests: []", "line 1, column 1: tests: needs at least one test"),
        (
            "tests:\n- {name: a, input: none.yaml, expect: {verdict: allowed}}",
            "none.yaml: No such file",
        ),
        (
            "tests:\n- name: a\n  expekt: {}",
            "line 3, column 3: tests[0].expekt: unknown field \"expekt\"; the nearest is \"expect\"",
        ),
        (
            "tests:\n- {name: a, input: {apiVersion: v1, kind: Pod}}",
            "verdict: must be allowed, denied, skipped or error",
        ),
        (
            "tests:\n- {name: a, input: {apiVersion: v1, kind: Pod}, expect: {verdict: denied, fields: []}}",
            "fields: is empty",
        ),
    ] {
        let ran = doorward(&["test", &folder.write("suite.yaml", suite)], "");
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.err, &[said]);
    }
}

/// Writes a policy of this name with one validation, and returns its file.
fn write_policy(folder: &Folder, name: &str, expression: &str) -> String {
    let documents = policy(name, json!({"validations": [{"expression": expression}]}), json!({}));
    folder.write(&format!("{name}.json"), list(documents).to_string())
}

fn write_suite(folder: &Folder, mut suite: serde_json::Value, verdict: &str) -> String {
    suite["tests"] =
        json!([{"name": "a", "input": pod(json!({})), "expect": {"verdict": verdict}}]);
    folder.write("a.test.yaml", suite.to_string())
}

#[test]
fn a_broken_policy_does_not_pass_for_one_that_denies() {
    let folder = Folder::default();
    let suite = json!({"policies": write_policy(&folder, "typo", "object.spec.contaners == []")});
    let ran = doorward(&["test", &write_suite(&folder, suite.clone(), "denied")], "");
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.out, &["expected denied, but typo has an error", "contaners"]);
    doorward(&["test", &write_suite(&folder, suite.clone(), "error")], "").ok();

    let spec = json!({"failurePolicy": "Ignore", "validations": [{"expression": "object.oops"}]});
    folder.write("typo.json", list(policy("typo", spec, json!({}))).to_string());
    let ran = doorward(&["test", &write_suite(&folder, suite, "allowed")], "");
    assert_mentions(&ran.out, &["expected allowed, but typo has an error", "oops"]);
}

#[test]
fn what_a_suite_names_replaces_what_the_command_is_given() {
    let folder = Folder::default();
    let (yes, no) = (write_policy(&folder, "yes", "true"), write_policy(&folder, "no", "false"));
    let settings = json!({"policy_files": [no], "policies": {"no": {"mode": "enforce"}}});
    let config = folder.write("config.json", settings.to_string());
    for (suite, verdict) in [
        (json!({}), "denied"),
        (json!({"policies": yes}), "allowed"),
        (json!({"policies": yes, "config": config}), "denied"),
    ] {
        doorward(&["test", &write_suite(&folder, suite, verdict), "--config", &config], "").ok();
    }
}

#[test]
fn each_test_sees_the_suites_state_in_its_own_namespace_and_cannot_change_it() {
    let folder = Folder::default();
    let map = |name: &str, namespace: Option<&str>, says: &str| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"says": says}})
    };
    let validation =
        json!({"expression": "params.data.says == 'yes'", "messageExpression": "params.data.says"});
    let spec = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [validation]});
    let binding = json!({"paramRef": {"selector": {}, "parameterNotFoundAction": "Deny"}});
    let policies = folder.write("p.json", list(policy("p", spec, binding)).to_string());
    let state =
        [map("m", Some("a"), "earlier"), map("m", None, "anywhere"), map("m", Some("b"), "yes")];
    let mut pod = pod(json!({}));
    pod["metadata"]["namespace"].take();
    let (allowed, denied) =
        (json!({"verdict": "allowed"}), |says| json!({"verdict": "denied", "messages": says}));
    let tests = json!([
        {"name": "0", "namespace": "b", "input": pod, "expect": allowed},
        {"name": "1", "namespace": "a", "input": pod, "state": map("m", None, "yes"), "expect": allowed},
        {"name": "2", "namespace": "a", "input": [map("m", None, "yes"), pod], "expect": allowed},
        {"name": "3", "namespace": "a", "input": pod, "expect": denied("anywhere")},
        {"name": "4", "namespace": "b", "input": pod, "state": map("n", None, "own"), "expect": denied("own")},
        {"name": "5", "namespace": "c", "input": pod, "expect": denied("anywhere")},
    ]);
    let suite = json!({"policies": policies, "state": state, "tests": tests});
    let out = doorward(&["test", &folder.write("a.test.yaml", suite.to_string())], "").ok();
    let order = out.lines().filter_map(|line| Some(line.split_once(".yaml: ")?.1));
    assert_eq!(String::from_iter(order), "012345");
}

#[test]
fn allowed_warns_if_no_policy_under_test_matched_and_skipped_expects_that() {
    let folder = Folder::default();
    let spec = json!({"matchConditions": [{"name": "never", "expression": "false"}], "validations": [{"expression": "false"}]});
    let idle = folder.write("idle.json", list(policy("idle", spec, json!({}))).to_string());
    // A built-in policy matches every pod, which must not count.
    for (suite, flags) in
        [(json!({"policies": idle}), &[][..]), (json!({}), &["--policies", &idle])]
    {
        let run = |verdict, more: &[&str]| {
            doorward(
                &[&["test", &write_suite(&folder, suite.clone(), verdict)], flags, more].concat(),
                "",
            )
        };
        assert_mentions(
            &run("allowed", &[]).ok(),
            &[
                "warning: idle is skipped: its condition never is false",
                "1 passed, 0 failed, 1 warning",
            ],
        );
        assert_eq!(run("allowed", &["--fail-on", "warning"]).code, 1);
        assert!(!run("skipped", &[]).ok().contains("warning"));
    }
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", "services")]}, "validations": [{"expression": "false"}]});
    let suite = json!({"policies": folder.write("idle.json", list(policy("idle", spec, json!({}))).to_string())});
    let out = doorward(&["test", &write_suite(&folder, suite, "allowed")], "").ok();
    assert_mentions(&out, &["no policy matches it; idle takes", "of services"]);
    let suite = json!({"policies": write_policy(&folder, "yes", "true")});
    let ran = doorward(&["test", &write_suite(&folder, suite, "skipped")], "");
    assert_mentions(&ran.out, &["expected skipped, but it is allowed by yes"]);
}

#[test]
fn a_missing_param_is_named_as_the_cause() {
    let folder = Folder::default();
    let spec = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": "false"}]});
    let binding = json!({"paramRef": {"name": "limits", "parameterNotFoundAction": "Allow"}});
    let policies = folder.write("p.json", list(policy("p", spec, binding)).to_string());
    let state = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}});
    let ran = doorward(
        &["test", &write_suite(&folder, json!({"policies": policies, "state": state}), "denied")],
        "",
    );
    assert_mentions(
        &ran.out,
        &["expected denied, but p is skipped: the binding p finds no params"],
    );
    assert_mentions(
        &ran.err,
        &["no param ConfigMap \"limits\"", "the given state does not have it"],
    );
}

#[test]
fn a_suites_own_policies_keep_the_other_settings_and_say_what_they_replace() {
    let folder = Folder::default();
    let other = write_policy(&folder, "other", "false");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"a": "b"}}});
    let state = folder.write("state.json", namespace.to_string());
    let settings = json!({"policy_files": [other], "state": {"files": [state]}, "policies": {"own": {"mode": "warn"}, "other": {"mode": "enforce"}}});
    let own = write_policy(&folder, "own", "namespaceObject.metadata.labels.a != 'b'");
    let suite = write_suite(&folder, json!({"policies": own}), "allowed");
    let ran = doorward(
        &["test", &suite, "--config", &folder.write("config.json", settings.to_string())],
        "",
    );
    assert_eq!(ran.code, 0, "{}", ran.out);
    assert_mentions(&ran.err, &["runs without those of --policies and policy_files"]);
}

#[test]
fn a_filter_chooses_tests_by_name_or_by_suite() {
    let run = |filters: &[&str]| {
        let flags = filters.iter().flat_map(|it| ["--filter", it]);
        doorward(&Vec::from_iter(["test", "examples/policies"].into_iter().chain(flags)), "")
    };
    let all = run(&["replica-cap"]).ok();
    assert!(
        all.lines().count() > 2 && all.lines().rev().skip(1).all(|it| it.contains("replica-cap")),
        "{all}"
    );
    let name = all.lines().next().unwrap().split_once(".yaml: ").unwrap().1;
    assert_mentions(&run(&[name, "no such test"]).ok(), &[name, "1 test, 1 passed"]);
    assert_mentions(&run(&["no such test"]).failed(), &["no test that --filter chooses"]);
}

#[test]
fn coverage_lists_what_no_test_has_seen() {
    let folder = Folder::default();
    let expressions = ["object.metadata.?annotations.?a.orValue('') == ''", "true", "false"];
    let spec = json!({"validations": expressions.map(|it| json!({"expression": it}))});
    let mut mutating =
        recorded::mutating("Object{metadata: Object.metadata{labels: {'new': 'a'}}}");
    let idle = recorded::mutating("Object{}")["mutations"][0].take();
    mutating["mutations"].as_array_mut().unwrap().push(idle);
    let documents =
        policy("v", spec, json!({})).into_iter().chain(policy("m", mutating, json!({})));
    let policies = folder.write("p.json", list(documents).to_string());
    write_policy(&folder, "forgotten", "true");
    // The two suites cover the first validation only together.
    for (file, annotations) in [("a.test.yaml", json!({})), ("b.test.yaml", json!({"a": "b"}))] {
        let tests =
            json!([{"name": "a", "input": pod(annotations), "expect": {"verdict": "denied"}}]);
        folder.write(file, json!({"policies": policies, "tests": tests}).to_string());
    }
    let out = doorward(&["test", &folder.path(""), "--coverage"], "").ok();
    let gaps = Vec::from_iter(out.lines().skip(3).map(|line| line.split_once(": ").unwrap().1));
    assert_eq!(
        gaps,
        [
            "forgotten: no test matches the policy",
            "v: no test saw validations[1] fail",
            "v: no test saw validations[2] hold",
            "m: no test saw mutations[1] change an object",
            "0 of 3 policies, 1 of 4 validations, 1 of 2 mutations",
        ]
    );
    assert_eq!(
        doorward(&["test", &folder.path(""), "--coverage", "--fail-on", "warning"], "").code,
        1
    );
}
