//! Answers that were recorded from kube-apiserver and kubectl, and the cases that they answer.
//!
//! The end-to-end tests check each recording against the real program. The core's tests replay the
//! recordings with no control plane. They include this file too, so it must not depend on the rest
//! of the harness.

use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Value, json};

/// Set this environment variable to make the end-to-end tests rewrite their recordings and tables.
pub const UPDATE: &str = "DOORWARD_TEST_UPDATE";

/// The answer for a policy that is refused when it is loaded.
pub const REFUSED: &str = "refused at load";

/// The answer for an expression or a patch that fails on a request.
pub const FAILED: &str = "failed at run time";

/// The answer for a mutation that succeeds, but whose result is not a valid pod.
pub const INVALID: &str = "made an invalid pod";

fn data(file: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tests/e2e/data").join(file)
}

/// Reads a file in `tests/e2e/data`.
pub fn input(file: &str) -> String {
    fs::read_to_string(data(file)).unwrap()
}

/// Reads the recording for a file in `tests/e2e/data`: each case with its answer.
pub fn answers(file: &str) -> Vec<(String, Value)> {
    let lines = input(&format!("{file}.recorded.jsonl"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Fails unless the recording for `file` holds these answers.
#[track_caller]
pub fn check(file: &str, now: &[(String, Value)]) {
    if env::var_os(UPDATE).is_some() {
        let lines = String::from_iter(now.iter().map(|case| format!("{}\n", json!(case))));
        fs::write(data(&format!("{file}.recorded.jsonl")), lines).unwrap();
    }
    let recorded = answers(file);
    let first_difference = now.iter().zip(&recorded).find(|(now, recorded)| now != recorded);
    assert!(now == recorded, "set {UPDATE} to record {file} again: {first_difference:?}");
}

/// The answer for a text that is not read as YAML.
pub const UNREADABLE: &str = "cannot be read";

/// The manifest for a line of `syntax.jsonl`, in which `OBJECT` stands for a type and a name.
pub fn manifest(case: &str, name: &str) -> String {
    let object = format!("apiVersion: example.test/v1\nkind: Thing\nmetadata: {{name: {name}}}");
    case.replace("OBJECT", &object)
}

/// What the API server does with a new policy that has an expression.
#[derive(Clone, Copy, PartialEq)]
pub enum Reception {
    Taken,
    /// The line starts with `refused: `.
    Refused,
    /// The line starts with `stored: `. The API server refuses the policy, but runs it if it finds
    /// it in etcd.
    OnlyStored,
}

/// Reads the expressions of a `.cel` file.
pub fn expressions(file: &str) -> Vec<(String, Reception)> {
    let text = input(file);
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
    let cases = lines.map(|line| match line.split_once(": ") {
        Some(("refused", expression)) => (expression.to_owned(), Reception::Refused),
        Some(("stored", expression)) => (expression.to_owned(), Reception::OnlyStored),
        _ => (line.to_owned(), Reception::Taken),
    });
    cases.collect()
}

/// The pod that the expressions are given. Only its label differs from case to case.
pub fn pod(case: usize) -> Value {
    let env = ["A", "B", "C", "D"].map(|name| json!({"name": name, "value": "1"}));
    let limits = json!({"memory": "0.5Gi", "cpu": 0.5});
    let app = json!({"name": "app", "image": "registry.example/web:1", "env": env, "ports": [{"containerPort": 80}], "resources": {"limits": limits}});
    let proxy = json!({"name": "proxy", "image": "proxy", "args": ["a", "b"]});
    let metadata = json!({
        "name": "web", "namespace": "default", "labels": {"case": case.to_string()},
        "annotations": {"a/b": "é\n\"", "many": "x".repeat(400)},
    });
    // The tests' control plane has no service accounts, so it would mount no token.
    let spec = json!({"containers": [app, proxy], "automountServiceAccountToken": false});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// The spec of a policy that denies with the value of an expression as its message.
pub fn showing(expression: &str) -> Value {
    let variables = json!([
        {"name": "many", "expression": "object.metadata.annotations.many.split('')"},
        {"name": "broken", "expression": "object.nothing"},
        {"name": "it", "expression": expression},
    ]);
    let message = "'value: %s'.format([[dyn(variables.it)]])";
    let validation = json!({"expression": "size([variables.it]) == 0", "messageExpression": message, "message": "value: not shown"});
    json!({"variables": variables, "validations": [validation]})
}

/// Extracts the value from the denial of a `showing` policy. Returns `None` if the expression
/// failed.
pub fn value_in(message: &str) -> Option<&str> {
    let start = message.find("value: [").or(message.find("value: not shown"))?;
    Some(&message[start..])
}

/// The spec of a policy with this mutation.
pub fn mutating(expression: &str) -> Value {
    let (patch_type, member) = match expression.starts_with("Object") {
        true => ("ApplyConfiguration", "applyConfiguration"),
        false => ("JSONPatch", "jsonPatch"),
    };
    json!({"mutations": [{"patchType": patch_type, member: {"expression": expression}}]})
}

/// What a mutation has done to the parts of a pod that the cases change, as a JSON patch.
pub fn change(before: &Value, after: &Value) -> Value {
    let [before, after] = [before, after].map(|pod| {
        let metadata = &pod["metadata"];
        let mut parts = json!({"spec": pod["spec"], "annotations": metadata["annotations"], "finalizers": metadata["finalizers"]});
        parts.sort_all_objects();
        parts
    });
    json!(json_patch::diff(&before, &after))
}

/// The parts of an object that defaults fill in, without the values that only a cluster can know.
pub fn defaulted_parts(object: &Value) -> Value {
    let mut spec = object["spec"].clone();
    if let Some(spec) = spec.as_object_mut() {
        for name in ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.remove(name);
        }
        // The tests' control plane has no service accounts.
        if spec.get("hostNetwork").is_some() {
            spec.retain(|name, _| !name.starts_with("serviceAccount"));
        }
        for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            port.as_object_mut().unwrap().remove("nodePort");
        }
    }
    let mut parts = json!({"spec": spec, "labels": object["metadata"]["labels"], "data": object["data"], "subjects": object["subjects"]});
    parts.sort_all_objects();
    parts
}

/// The name of an object's case in a recording.
pub fn name_of(object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(Value::as_str);
    format!("{} {}", kind.unwrap_or_default(), name.unwrap_or_default())
}
