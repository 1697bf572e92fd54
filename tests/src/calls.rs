//! A call of each function of CEL's library, and a pod that holds inputs of any size for them.

use serde_json::{Value, json};

/// Each line of the file is a call, unless it is a comment.
const FILE: &str = include_str!("../e2e/data/calls.cel");
const KYVERNO_FILE: &str = include_str!("../e2e/data/kyverno-calls.cel");

/// The names that the calls use, where in the pod each value is, and a literal of its type.
const INPUTS: [(&str, &str, &str); 11] = [
    ("text", "object.spec.containers[0].command[0]", "''"),
    ("digits", "object.spec.containers[0].command[1]", "''"),
    ("link", "object.spec.containers[0].command[2]", "''"),
    ("version", "object.spec.containers[0].command[3]", "''"),
    ("pattern", "object.spec.containers[0].command[4]", "''"),
    ("address", "object.spec.containers[0].command[5]", "''"),
    ("time", "object.spec.containers[0].command[6]", "''"),
    ("words", "object.spec.containers[0].args", "['']"),
    ("numbers", "object.spec.securityContext.supplementalGroups", "[0]"),
    ("n", "object.spec.securityContext.runAsUser", "0"),
    ("pairs", "object.metadata.annotations", "{'': ''}"),
];

pub fn all() -> Vec<&'static str> {
    calls_in(FILE)
}

/// The calls that only Kyverno's policies can make.
pub fn of_kyverno() -> Vec<&'static str> {
    calls_in(KYVERNO_FILE)
}

fn calls_in(file: &str) -> Vec<&str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect()
}

/// Returns a CEL condition that evaluates the call, and is true unless the call fails.
pub fn made(call: &str) -> String {
    format!("size([{call}]) == 1")
}

/// Wraps the expression `body` so that each input is bound to its name.
pub fn with_inputs(body: &str) -> String {
    let bind =
        |body, (name, place, _): &(&str, &str, &str)| format!("[{place}].all({name}, {body})");
    INPUTS.iter().fold(body.to_owned(), bind)
}

/// An expression with the call, in which the type checker knows nothing of the inputs.
pub fn with_dynamic_values(call: &str) -> String {
    INPUTS.iter().rfold(call.to_owned(), |body, (name, ..)| format!("object.a.map({name}, {body})"))
}

/// An expression with the call, in which each input has its type.
pub fn with_typed_values(call: &str) -> String {
    INPUTS
        .iter()
        .rfold(call.to_owned(), |body, (name, _, it)| format!("[{it}].map({name}, {body})"))
}

/// Builds the pod that holds the inputs. Its long strings grow with `characters`, and its lists and
/// maps have `items` items. Most strings need escapes in JSON.
pub fn pod(characters: usize, items: usize) -> Value {
    let command = [
        format!("é\"\n,b,{}", "a".repeat(characters)),
        format!("{}7", "0".repeat(characters / 4)),
        format!("https://example.test:8443/a b?{}", "k=1&".repeat(characters / 16)),
        format!("1.2.3-{}", "rc".repeat(characters / 16 + 1)),
        "[a-z]+@x|[ab]".to_owned(),
        "2001:db8::1".to_owned(),
        "2027-03-01T12:00:00Z".to_owned(),
    ];
    let words = Vec::from_iter((0..items).map(|n| format!("\t{n:05}")));
    let container = json!({"name": "app", "image": "app", "command": command, "args": words});
    let security = json!({"runAsUser": 1, "supplementalGroups": Vec::from_iter(0..items)});
    let annotations = Value::from_iter((0..items).map(|n| (format!("k{n}"), "a\n")));
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "web", "namespace": "default", "annotations": annotations},
        "spec": {"containers": [container], "securityContext": security},
    })
}
