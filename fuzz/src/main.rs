//! The fuzz targets. `fuzz/run` builds this program and picks a target with `DOORWARD_FUZZ_TARGET`.
//!
//! libFuzzer stops at any panic, even one that the engine would catch.

#![no_main]

#[path = "../../tests/src/calls.rs"]
#[allow(dead_code, reason = "the list of calls reaches the fuzzer as its corpus")]
mod calls;
mod cel;
mod jmespath;
mod policies;
mod rego;
#[path = "../../adapter-cli/src/yaml.rs"]
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_core::Settings;
use doorward_engine::Engine;
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::source::{Splitter, documents, objects};
use doorward_simulator::{Scenario, Simulator};
use serde_json::{Value, json};

use crate::yaml::to_yaml;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

static POD: LazyLock<Vec<u8>> = LazyLock::new(|| {
    std::fs::read(in_repository("tests/reviews/pod-create-affinity.json")).unwrap()
});

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("DOORWARD_FUZZ_TARGET").unwrap_or_default().as_str() {
        "reviews" => review,
        "annotations" => |input| annotation(&String::from_utf8_lossy(input)),
        "quantities" => |input| quantity(&String::from_utf8_lossy(input)),
        "manifests" => manifests,
        "definitions" => definitions,
        "policies" => policies::documents,
        "types" => |input| policies::expression(&String::from_utf8_lossy(input)),
        "cel" => |input| cel::expression(&String::from_utf8_lossy(input)),
        "jmespath" => |input| jmespath::expression(&String::from_utf8_lossy(input)),
        "rego" => |input| rego::module(&String::from_utf8_lossy(input)),
        other => panic!("there is no target {other:?}"),
    });

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let examples = in_repository("examples/policies");
    let policies =
        json!({"azure-zones": {"region": "eastus"}, "pod-decoration": {"set_defaults": true}});
    let settings =
        json!({"policy_files": [examples], "policies": policies, "workload_warnings": true});
    Settings::from_yaml(&settings.to_string()).unwrap()
});

static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| doorward_core::Engine::builder().build(&SETTINGS).unwrap().into_inner());

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

fn review(input: &[u8]) {
    check_answer(&ENGINE, input);
}

/// Asserts that the response is JSON, and that its patch applies strictly to the review's object.
fn check_answer(engine: &Engine, review: &[u8]) {
    let Ok(answer) = engine.review(review) else { return };
    let answer: Value = serde_json::from_str(&answer).unwrap();
    let Some(patch) = answer["response"]["patch"].as_str() else { return };
    let patch = BASE64_STANDARD.decode(patch).unwrap();
    Document::parse(String::from_utf8(patch.clone()).unwrap()).unwrap();
    // Skip the check if `serde_json` refuses the input: it is stricter than an API server.
    if let (Ok(mut review), Ok(patch)) = (
        serde_json::from_slice::<Value>(review),
        serde_json::from_slice::<json_patch::Patch>(&patch),
    ) {
        json_patch::patch(&mut review["request"]["object"], &patch).unwrap();
    }
}

fn creation(group: &str, version: &str, resource: &str, object: Value) -> String {
    let resource = json!({"group": group, "version": version, "resource": resource});
    let request =
        json!({"uid": "1", "operation": "CREATE", "resource": resource, "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

fn annotation(text: &str) {
    static BUILT_IN: LazyLock<Engine> = LazyLock::new(|| {
        doorward_core::Engine::builder().build(&Settings::default()).unwrap().into_inner()
    });
    let annotations = Value::from_iter(
        [
            "podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
            "podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution",
            "topologySpreadConstraints",
        ]
        .map(|name| (format!("kep-3633-alt.10h.in/{name}"), text)),
    );
    let pod = json!({"metadata": {"labels": {"app": "a"}, "annotations": annotations}});
    check_answer(&BUILT_IN, creation("", "v1", "pods", pod).as_bytes());
}

/// Sends the text as a quantity through the validation of containers, the defaults, and CEL.
fn quantity(text: &str) {
    let resources = json!({"limits": {"memory": text, "hugepages-2Mi": text, "a.test/b": text}, "requests": {"memory": "1Gi", "cpu": text}});
    let spec = json!({"containers": [{"name": "a", "image": "a", "resources": resources}]});
    let decoration = json!({"spec": {"template": spec}});
    review(creation("apps.kusionstack.io", "v1alpha1", "poddecorations", decoration).as_bytes());
    manifests(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
            .to_string()
            .as_bytes(),
    );
}

fn manifests(input: &[u8]) {
    check_manifests(input, &ENGINE, &SETTINGS);
}

/// Checks the input as new objects, and then as updates of the objects in the target's seed.
fn definitions(input: &[u8]) {
    static WITH_SEED: LazyLock<(Engine, Settings)> = LazyLock::new(|| {
        let settings = json!({"state": {"files": [in_repository("fuzz/definition.yaml")]}});
        let settings = Settings::from_yaml(&settings.to_string()).unwrap();
        (doorward_core::Engine::builder().build(&settings).unwrap().into_inner(), settings)
    });
    manifests(input);
    check_manifests(input, &WITH_SEED.0, &WITH_SEED.1);
}

/// Checks the input as manifests. It also asserts that the span of each finding lies within the
/// source, and that an object from YAML reads back the same after it is written as YAML.
fn check_manifests(input: &[u8], engine: &Engine, settings: &Settings) {
    let scenario = Scenario {
        keeps_changes: true,
        explains: true,
        validation: Validation::Strict,
        ..Scenario::default()
    };
    let mut simulator = Simulator::new(engine, settings, scenario);
    for mut chunk in Splitter::new(input).map_while(Result::ok) {
        for document in chunk.parse().into_iter().flatten() {
            // Only the full parser reads a text that is not ASCII.
            if !document.is_json()
                && chunk.text.is_ascii()
                && !chunk.text.contains(['|', '>'])
                && chunk.text.ends_with('\n')
            {
                let text = chunk.text.clone() + "# é\n";
                assert!(
                    documents(&text).flatten().any(|it| it.root().raw() == document.root().raw())
                );
            }
            for object in objects(document.root()).into_iter().flatten() {
                for finding in simulator.apply(&object).map(|it| it.findings).unwrap_or_default() {
                    assert!(
                        chunk.text.get(document.span_at(object.json, &finding.place)).is_some()
                    );
                }
                let yaml = to_yaml(object.json);
                if let (false, Some(again)) = (document.is_json(), documents(&yaml).next()) {
                    assert!(again.unwrap().root().same_as(object.json), "{yaml}");
                }
            }
        }
    }
}
