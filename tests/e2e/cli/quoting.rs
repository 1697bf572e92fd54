//! Users' text stays text, in every format of every command.

use doorward_e2e::fixtures::{creation, list, policy, rule};
use doorward_e2e::process::{doorward, program, run};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const TEXTS: [&str; 3] = [
    "::warning ::made-up",
    "a\n::warning ::made-up\r ::warning ::made-up",
    "##[warning]made-up ##vso[task.debug]made-up \u{1b}[2J\u{9b}2J\u{2028}\u{202e}",
];

/// Fails if a runner or a terminal would act on anything but Doorward's own annotations.
#[track_caller]
fn assert_inert(output: &str, arguments: &[&str]) {
    for line in output.split('\n') {
        let is_annotation = ["::error ", "::warning file=", "::warning title=doorward::"]
            .iter()
            .any(|start| line.starts_with(start));
        let is_own = arguments.contains(&"github") && is_annotation;
        let is_command = line.trim_start().starts_with("::") && !is_own;
        let has_marker = line.contains("##[") || line.contains("##vso[");
        let has_control = line.contains(|c: char| c.is_control() || "\u{2028}\u{202e}".contains(c));
        assert!(!is_command && !has_marker && !has_control, "{arguments:?}: {line:?}");
    }
}

fn object_with(text: &str) -> Value {
    let metadata = json!({"name": text, "namespace": text});
    json!({"apiVersion": "example.test/v1", "kind": text, "metadata": metadata, text: text})
}

/// Two validations that quote the object, and a mutation of it.
fn policies_with(text: &str) -> [String; 2] {
    let any = json!({"resourceRules": [rule("example.test", "*")]});
    let validations = json!([
        {"expression": "object[object.kind] == ''", "message": text},
        {"expression": "int(object.kind) > 0"},
    ]);
    let spec = json!({"matchConstraints": any, "validations": validations});
    let mut validating = policy("validates", spec, json!({}));
    validating[0]["metadata"]["annotations"] = json!({"kubernetes.io/description": text});
    let patch = json!({"expression": "[JSONPatch{op: 'add', path: '/copy', value: object.kind}]"});
    let mutations = json!([{"patchType": "JSONPatch", "jsonPatch": patch}]);
    let spec = json!({"matchConstraints": any, "mutations": mutations});
    [validating, policy("mutates", spec, json!({}))].map(|documents| list(documents).to_string())
}

#[test]
fn no_output_holds_a_command() {
    for text in TEXTS {
        let (folder, object) = (Folder::default(), object_with(text));
        let [file, broken, suite] =
            ["json", "yaml", "test.yaml"].map(|end| format!("{text}.{end}"));
        let [validating, mutating] = policies_with(text);
        let expect = json!({"verdict": "allowed", "object": file, "messages": text});
        let tests = json!({"tests": [{"name": text, "input": file, "expect": expect}]});
        folder.write(&file, format!("{object:#}"));
        folder.write(&broken, "a: [");
        folder.write(&suite, tests.to_string());
        folder.write("policies/validating.json", validating);
        folder.write("policies/mutating.json", mutating);
        let flag = format!("--{text}");
        let mut review: Value = serde_json::from_str(&creation(&object)).unwrap();
        review["request"]["uid"] = text.into();
        let mut commands = vec![
            vec!["mutate", &file],
            vec!["mutate", &file, "--diff", "--policies=policies/mutating.json"],
            vec!["test", &suite],
            vec!["test", &suite, "-o", "junit"],
            vec!["policies"],
            vec!["policies", "validates"],
            vec!["policies", "-o", "json"],
            vec!["review", "--explain"],
            vec!["check", &flag],
        ];
        let formats = ["text", "json", "sarif", "junit", "github"];
        commands.extend(formats.map(|it| vec!["check", &file, &broken, "--explain", "-o", it]));
        for arguments in commands {
            let mut command = program("doorward");
            command.current_dir(folder.path("")).env("DOORWARD__POLICY_FILES", "policies");
            let ran = run(command.args(&arguments), review.to_string());
            // The answers of `review` are the server's, byte for byte.
            let output = if arguments[0] == "review" { ran.err } else { ran.out + &ran.err };
            assert!(output.contains("made-up"), "{arguments:?}: {output}");
            assert_inert(&output, &arguments);
        }
    }
}

#[test]
fn json_and_xml_keep_their_meaning() {
    let (folder, text) = (Folder::default(), TEXTS[2]);
    let policies = folder.write("policies.json", &policies_with(text)[0]);
    let file = folder.write("a\nb.json", object_with(text).to_string());
    let check = |format| doorward(&["check", &file, "--policies", &policies, "-o", format], "").out;
    let report: Value = serde_json::from_str(&check("json")).unwrap();
    assert_eq!([&report["findings"][0]["name"], &report["findings"][0]["file"]], [text, &file]);
    assert_mentions(&check("junit"), &[r"a\nb.json:1:", "##&#91;warning]"]);
}
