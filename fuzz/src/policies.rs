//! The fuzz targets `policies` and `types`: the readers of all formats, and the type checker.

use std::path::Path;
use std::sync::LazyLock;

use doorward_core::Settings;
use doorward_engine::Engine;
use doorward_object::source::{self};
use doorward_object::text::Position;
use doorward_simulator::{LintInput, LintOptions, Linter};
use serde_json::json;

use crate::{POD, check_answer};

static EMPTY: LazyLock<(Engine, Settings)> = LazyLock::new(|| {
    let settings = Settings::from_yaml("enable: []").unwrap();
    (doorward_core::Engine::builder().build(&settings).unwrap().into_inner(), settings)
});

/// Lints the text, and asserts that the token of each finding lies within it.
fn lint(text: &str) {
    let documents = Vec::from_iter(source::documents(text).flatten());
    let input = LintInput {
        file: Path::new("-"),
        text,
        start: Position::START,
        documents: documents.iter().collect(),
    };
    for linted in Linter::new(&EMPTY.0, &EMPTY.1)
        .lint(
            &[input],
            &LintOptions { reserved: &[], followed: None, check_settings: &|_, _, _| Ok(()) },
        )
        .unwrap()
    {
        for finding in linted.admission.into_iter().flat_map(|admission| admission.findings) {
            let token = finding.token.unwrap_or_default();
            let span =
                linted.document.span_of_token(text, linted.object.json, &finding.place, token);
            assert!(text.get(span).is_some());
        }
    }
}

/// Lints the input as a policy file. If it loads, its policies judge a pod.
pub fn documents(input: &[u8]) {
    static FILE: LazyLock<tempfile::NamedTempFile> =
        LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());
    let Ok(text) = str::from_utf8(input) else { return };
    lint(text);
    std::fs::write(FILE.path(), text).unwrap();
    let settings =
        Settings::from_yaml(&json!({"enable": [], "policy_files": [FILE.path()]}).to_string())
            .unwrap();
    if let Ok(engine) =
        doorward_core::Engine::builder().build(&settings).map(doorward_core::Engine::into_inner)
    {
        check_answer(&engine, &POD);
    }
}

/// Checks the types of an expression in each of its roles, against the schemas of two kinds.
pub fn expression(source: &str) {
    let rule = json!({"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods", "deployments"]});
    let mut spec = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule]},
        "variables": [{"name": "it", "expression": source}],
    });
    let kind = if source.contains("JSONPatch") || source.contains("Object") {
        spec["mutations"] = json!([
            {"patchType": "JSONPatch", "jsonPatch": {"expression": source}},
            {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": source}},
        ]);
        "MutatingAdmissionPolicy"
    } else {
        spec["validations"] =
            json!([{"expression": source, "messageExpression": "string(variables.it)"}]);
        "ValidatingAdmissionPolicy"
    };
    let api_version = "admissionregistration.k8s.io/v1beta1";
    lint(
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "p"}, "spec": spec})
            .to_string(),
    );
}
