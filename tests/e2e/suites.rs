//! `doorward test`.

use doorward_e2e::fixtures::{pod, spread_pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

#[test]
fn the_example_policies_pass_their_suites() {
    let out = doorward(&["test", "examples/policies"], "").ok();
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
            "verdict: must be allowed or denied",
        ),
    ] {
        let ran = doorward(&["test", &folder.write("suite.yaml", suite)], "");
        assert_eq!(ran.code, 2);
        assert_mentions(&ran.err, &[said]);
    }
}
