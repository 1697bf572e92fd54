//! Doorward beside the answers that were recorded from kube-apiserver and kubectl.

use doorward_core::Settings;
use doorward_engine::Engine;
use doorward_object::json::Document;
use doorward_object::source::{Splitter, objects};
use doorward_simulator::{Admission, Scenario, Simulator};
use serde_json::{Value, json};

use crate::cel_policies::load;
use crate::recorded::{self, FAILED, INVALID, REFUSED, pod};

/// A policy on the creation of any object, with its binding.
fn policy(name: &str, mut spec: Value) -> String {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    spec["matchConstraints"] = json!({"resourceRules": [rule]});
    let mut binding = json!({"policyName": name});
    let phase = if spec["mutations"].is_null() {
        binding["validationActions"] = json!(["Deny"]);
        "Validating"
    } else {
        spec["reinvocationPolicy"] = "Never".into();
        "Mutating"
    };
    let documents = [("", spec), ("Binding", binding)].map(|(suffix, spec)| {
        let kind = format!("{phase}AdmissionPolicy{suffix}");
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    });
    format!("{}{}", documents[0], documents[1])
}

/// It runs last, and copies what it sees to `seen`. That brings the defaults into the manifest.
fn copying() -> String {
    policy("zz-copy", recorded::mutating("[JSONPatch{op: 'add', path: '/seen', value: object}]"))
}

fn apply(engine: &Engine, manifest: &Value) -> Admission {
    let scenario = Scenario { keeps_changes: true, ..Scenario::default() };
    let document = Document::parse(manifest.to_string()).unwrap();
    let manifest = objects(document.root()).remove(0).unwrap();
    Simulator::new(engine, &Settings::default(), scenario).apply(&manifest).unwrap()
}

fn changed(admission: &Admission) -> Value {
    serde_json::from_str(admission.changed.as_ref().unwrap().root().raw()).unwrap()
}

/// The objects of a text, read as `check` reads them.
fn read(text: &str) -> Vec<Value> {
    let mut all = Vec::new();
    for document in Splitter::new(text.as_bytes()).flat_map(|chunk| chunk.unwrap().parse()) {
        for object in objects(document.unwrap().root()) {
            all.push(serde_json::from_str(object.unwrap().json.raw()).unwrap());
        }
    }
    all
}

/// Fails with every case of a `.cel` file to which `answer` is not the recorded one.
fn replay(file: &str, answer: impl Fn(usize, &str, &Value) -> Value) {
    let (cases, answers) = (recorded::expressions(file), recorded::answers(file));
    let is_current = cases.iter().map(|case| &case.0).eq(answers.iter().map(|case| &case.0));
    assert!(is_current, "run the end-to-end tests with {} set", recorded::UPDATE);
    let mut differences = Vec::new();
    for (case, (expression, theirs)) in answers.iter().enumerate() {
        let ours = answer(case, expression, theirs);
        if ours != *theirs {
            differences.push(format!("{expression}\n  server:   {theirs}\n  doorward: {ours}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn expressions_have_the_api_servers_values_and_its_kinds_of_error() {
    replay("expressions.cel", |case, expression, _| {
        let Ok(engine) = load(&policy("p", recorded::showing(expression)), "enable: []") else {
            return REFUSED.into();
        };
        let finding = apply(&engine, &pod(case)).findings.remove(0);
        if finding.is_error { FAILED.into() } else { recorded::value_in(&finding.message).into() }
    });
}

#[test]
fn patches_and_merges_give_the_api_servers_object() {
    let unmutated = load(&copying(), "enable: []").unwrap();
    replay("mutations.cel", |case, expression, theirs| {
        let policies = policy("p", recorded::mutating(expression)) + &copying();
        let Ok(engine) = load(&policies, "enable: []") else { return REFUSED.into() };
        let admission = apply(&engine, &pod(case));
        if admission.is_denied() {
            return FAILED.into();
        }
        // The mutation worked on both sides. Only the API server goes on to validate its result.
        if theirs == INVALID {
            return INVALID.into();
        }
        let before = changed(&apply(&unmutated, &pod(case)));
        recorded::change(&before["seen"], &changed(&admission)["seen"])
    });
}

#[test]
fn defaults_are_the_api_servers_and_are_not_written_out() {
    let engine = load(&copying(), "enable: []").unwrap();
    let manifests = read(&recorded::input("undefaulted.yaml"));
    let answers = recorded::answers("undefaulted.yaml");
    assert_eq!(manifests.len(), answers.len());
    for (manifest, (name, theirs)) in manifests.iter().zip(answers) {
        let mut written = changed(&apply(&engine, manifest));
        let seen = written.as_object_mut().unwrap().remove("seen").unwrap();
        assert_eq!(recorded::defaulted_parts(&seen), theirs, "{name}");
        assert_eq!(written, *manifest, "{name}");
    }
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let yaml = recorded::input("tricky.yaml");
    let theirs = recorded::answers("tricky.yaml");
    for text in [yaml.clone(), yaml.replace('\n', "\r\n"), format!("\u{FEFF}{yaml}")] {
        let ours = read(&text);
        assert_eq!(ours.len(), theirs.len());
        for (ours, (name, theirs)) in ours.iter().zip(&theirs) {
            assert_eq!((&recorded::name_of(ours), &ours["spec"]), (name, &theirs["spec"]));
        }
    }
}

#[test]
fn yaml_syntax_is_taken_and_refused_as_by_kubectl() {
    let cases = recorded::answers("syntax.jsonl");
    assert_eq!(cases.len(), recorded::input("syntax.jsonl").lines().count());
    for (case, theirs) in cases {
        let text = recorded::manifest(&case, "a");
        let mut parsed = Splitter::new(text.as_bytes()).flat_map(|chunk| chunk.unwrap().parse());
        let ours = if parsed.all(|document| document.is_ok()) {
            read(&text)[0]["spec"].take()
        } else {
            recorded::UNREADABLE.into()
        };
        assert_eq!(ours, theirs, "{case:?}");
    }
}
