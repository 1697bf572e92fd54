//! `doorward lint`, and the same findings in the other commands.

mod changes;
mod refusals;
mod warnings;

use doorward_e2e::fixtures::{list, pod, policy};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

/// A policy that loads, and has an error on line 13 and a warning on line 16.
const SLOPPY: &str = "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sloppy
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
  - expression: >-
      true ||

      request.name != 0
  - expression: \"object.metadata.name != \\\"\\u00e9\\\" &&
      !has(object.spec.hostIPC) &&
      !has(object.spec.hostPid)\"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: sloppy}
spec: {policyName: sloppy, validationActions: [Deny]}
";

fn places(arguments: &[&str]) -> Vec<String> {
    let ran = doorward(&[arguments, &["--output", "json"]].concat(), "");
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let place = |it: &Value| {
        format!("{} {}:{}", it["severity"].as_str().unwrap(), it["line"], it["column"])
    };
    report["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn the_mark_is_under_the_token_however_the_file_is_saved() {
    let folder = Folder::default();
    let in_utf16 =
        Vec::from_iter(format!("\u{FEFF}{SLOPPY}").encode_utf16().flat_map(u16::to_le_bytes));
    for content in [SLOPPY.into(), SLOPPY.replace('\n', "\r\n").into(), in_utf16] {
        let file = folder.write("sloppy.yaml", content);
        assert_eq!(places(&["lint", &file]), ["error 13:20", "warning 16:24"]);
        let ran = doorward(&["lint", &file], "");
        assert_eq!(ran.code, 1);
        assert_mentions(
            &ran.out,
            &[
                "hostPid)\"\n   |                        ^^^^^^^\n",
                "2 documents read, 1 error, 1 warning",
            ],
        );
    }
}

#[test]
fn every_fault_of_every_file_is_reported_in_one_run() {
    let folder = Folder::default();
    let expressions =
        ["1 +", "objct.a == 1 && 'a'.startWith('b') && 'a'.matches('(')", "int('x') == 1"];
    let spec = json!({"failurePolicy": "fail", "validations": expressions.map(|it| json!({"expression": it}))});
    folder.write(
        "a.json",
        list(policy("a", spec, json!({"validationActions": ["Block"]}))).to_string(),
    );
    folder.write("b.yaml", "kind: [");
    folder.write("c.yaml", SLOPPY.replace("{policyName: sloppy", "{policyName: slopy"));
    folder.write(
        "d.yaml",
        SLOPPY.replace("Policy\n", "Polcy\n").replace(
            "io/v1\nkind: ValidatingAdmissionPolicyB",
            "io/v2\nkind: ValidatingAdmissionPolicyB",
        ),
    );
    folder.write("values.yaml", "replicas: 1");
    folder.write("pod.json", pod(json!({})).to_string());
    let ran = doorward(&["lint", &folder.path("")], "");
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.err, &["b.yaml:1:"]);
    assert_mentions(
        &ran.out,
        &[
            "syntax error",
            "the nearest is \"object\"",
            "the nearest is \"startsWith\"",
            "regex",
            "is not an int",
            "\"fail\" is not supported",
            "\"Block\" is not supported",
            "hostPID",
            "has no binding",
            "unknown policy \"slopy\"; the nearest is \"sloppy\"",
            "the nearest is \"ValidatingAdmissionPolicy\"",
            "does not exist; use admissionregistration.k8s.io/v1",
            "6 documents read, 10 errors, 3 warnings",
        ],
    );
    assert_mentions(
        &doorward(&["lint", &folder.path("pod.json")], "").failed(),
        &["holds no policy"],
    );
}

#[test]
fn a_warning_fails_a_run_only_if_that_is_asked_for() {
    let folder = Folder::default();
    let file = folder.write("p.yaml", SLOPPY.replace("!= 0", "!= ''"));
    for command in [
        &["lint", "--policies", &file][..],
        &["check", "--validate=warn", "examples/mistakes.yaml"],
    ] {
        assert_eq!(doorward(command, "").code, 0);
        let ran = doorward(&[command, &["--fail-on", "warning", "--output", "junit"]].concat(), "");
        assert_eq!(ran.code, 1);
        assert_mentions(&ran.out, &["<failure message="]);
    }
}

#[test]
fn check_gives_the_same_errors_under_validate() {
    let folder = Folder::default();
    let file = folder.write("sloppy.yaml", SLOPPY);
    assert_eq!(places(&["check", &file, "--validate=strict"]), ["error 13:20"]);
    assert_eq!(places(&["check", "--validate=warn", &file]), ["warning 13:20"]);
    assert_eq!(places(&["check", &file, "--validate=ignore"]), [""; 0]);
}

#[test]
fn the_functions_of_a_new_policy_depend_on_the_release() {
    let spec = json!({"validations": [{"expression": "[2, 1].sort() == [1, 2]"}]});
    let input = list(policy("p", spec, json!({}))).to_string();
    // Before 1.30, the policy can only be meant for Doorward.
    for (release, code) in [("1.25", 0), ("1.34", 1), ("1.35", 0)] {
        let ran = doorward(&["lint", "-", "--kubernetes-version", release], &input);
        assert_eq!(ran.code, code, "{release}: {}", ran.out);
    }
}

#[test]
fn a_policy_with_findings_still_loads_and_they_are_logged() {
    let folder = Folder::default();
    let file = folder.write("sloppy.yaml", SLOPPY);
    let said = [
        "sloppy.yaml: line 13, column 20: the API server would refuse sloppy: spec.validations[0].expression: cannot compare string with int",
        "sloppy.yaml: line 16, column 24: sloppy: spec.validations[1].expression: PodSpec has no field",
    ];
    let ran = doorward(&["check", "-", "--policies", &file], pod(json!({})).to_string());
    assert_eq!(ran.code, 0);
    assert_mentions(&ran.err, &said);
    assert_mentions(&Server::start("{}", &["--policies", &file]).daemon.log(), &said);
}

#[test]
fn no_expression_makes_the_checker_run_away() {
    let nested = |body: &str, count| {
        (0..count).fold("true".to_owned(), |inner, _| body.replace('_', &inner))
    };
    let mut variables = vec![json!({"name": "v0", "expression": "['a' + object.kind]"})];
    variables.extend((1..60).map(|it| json!({"name": format!("v{it}"), "expression": "variables.v_ + variables.v_".replace('_', &(it - 1).to_string())})));
    let mutation = "[JSONPatch{op: 'add', path: '/spec/containers/0/args', value: variables.v59}]";
    let mut mutating = doorward_e2e::recorded::mutating(mutation);
    mutating["variables"] = variables.into();
    let expressions = [
        format!("size([1]{}) > 0", ".map(x, {x: x})".repeat(100)),
        nested("['a', 'b', 'c'].all(x, _)", 40),
        format!("object{} == 1", ".a".repeat(5000)),
    ];
    let specs = expressions.map(|it| json!({"validations": [{"expression": it}]}));
    for (spec, code) in specs.into_iter().chain([mutating]).zip([0, 0, 1, 0]) {
        let ran = doorward(&["lint", "-"], list(policy("p", spec, json!({}))).to_string());
        assert_eq!(ran.code, code, "{}{}", ran.out, ran.err);
    }
}

#[test]
fn habits_from_other_languages_get_their_cure() {
    for (expression, code, said) in [
        (
            "!has(object.spec.hostPID) && object.metadata.name != 'x'",
            1,
            "put the expression in quotes",
        ),
        ("!has(object.spec.hostPID)", 1, "put the expression in quotes"),
        ("! has(object.spec.hostPID)", 0, "put the expression in quotes"),
        ("len(object.spec.containers) > 1", 1, "the nearest is \"size\""),
        ("object.metadata.labels.app-name == ''", 1, "labels['app-name']"),
        (r"object.kind.matches('a\.b')", 1, "raw string"),
        ("object.kind = 'Pod'", 1, "compare with =="),
        ("true and false", 1, "write &&"),
    ] {
        let (start, end) = (SLOPPY.find("  - expression").unwrap(), SLOPPY.find("---").unwrap());
        let input = format!("{}  - expression: {expression}\n{}", &SLOPPY[..start], &SLOPPY[end..]);
        let ran = doorward(&["lint", "-"], input);
        assert_eq!(ran.code, code, "{}{}", ran.out, ran.err);
        assert_mentions(&ran.out, &[said]);
    }
}

#[test]
fn a_binding_must_give_the_params_that_its_policy_needs() {
    for (expression, code) in
        [("params.data.a == ''", 1), ("params == null || params.data.a == ''", 0)]
    {
        let spec = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": expression}]});
        let ran = doorward(
            &["lint", "-", "--fail-on", "warning"],
            list(policy("p", spec, json!({}))).to_string(),
        );
        assert_eq!(
            (ran.code, ran.out.contains("has no paramRef")),
            (code, code == 1),
            "{}",
            ran.out
        );
    }
}
