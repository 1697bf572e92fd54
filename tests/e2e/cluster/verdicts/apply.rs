//! The same comparison for both ways of applying, on objects to which a controller has added.

use std::collections::BTreeSet;

use doorward_core::{EngineBuilder, FaultKind, Settings};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, read_by_kubectl};
use doorward_e2e::http::Response;
use doorward_e2e::setting;
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::source::objects;
use doorward_simulator::{Admission, Applier, Scenario, Simulator, Way};
use fastrand::Rng;
use serde_json::{Value, json};

use super::changes::Changer;
use super::comparison::valid_objects;
use super::{Base, Witness, difference, is_not_judged, merge_patch};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MERGE: &str = "application/merge-patch+json";
const APPLY: &str = "application/apply-patch+yaml";

fn url_of(base: &Base, object: &Value, query: &str) -> String {
    format!("{}/{}?{query}", base.collection, object["metadata"]["name"].as_str().unwrap())
}

/// Applies a manifest, and answers as the API server would.
fn apply(
    plane: &ControlPlane,
    base: &Base,
    manifest: &Value,
    way: Way,
    is_dry: bool,
) -> Option<Response> {
    if way == Way::ServerSide {
        let dry = if is_dry { "&dryRun=All" } else { "" };
        let query = format!("fieldManager=helm&force=true&fieldValidation=Strict&timeout=1s{dry}");
        return plane.try_send("PATCH", &url_of(base, manifest, &query), APPLY, manifest);
    }
    let dry = if is_dry { "--dry-run=server" } else { "--dry-run=none" };
    let ran = plane.kubectl(&["apply", dry, "--output=json", "--filename=-"], manifest.to_string());
    let warnings = ran.err.lines().filter_map(|line| line.strip_prefix("Warning: "));
    let head =
        warnings.map(|text| format!("\nwarning: 299 - \"{}\"", text.to_lowercase())).collect();
    Some(match ran.code {
        0 => Response { status: 200, body: ran.out, head },
        _ => Response {
            status: 422,
            body: json!({"message": ran.err}).to_string(),
            head: String::new(),
        },
    })
}

/// Makes one change that leaves the object's identity as it is.
fn change(base: &Base, object: &mut Value, random: &mut Rng) -> String {
    loop {
        let mut changed = object.clone();
        let pointer =
            Changer { random, schemas: &base.schemas }.change(&mut changed, base.schema());
        let is_kept = |name: &str| changed["metadata"][name] == object["metadata"][name];
        if ["name", "namespace", "generateName"].into_iter().all(is_kept) {
            *object = changed;
            return pointer;
        }
    }
}

/// Lets another manager make a few changes, and returns the stored object.
fn meddle(plane: &ControlPlane, base: &Base, random: &mut Rng) -> Value {
    let url = url_of(base, &base.object, "fieldManager=controller&timeout=1s");
    let stored = || plane.send("GET", &url_of(base, &base.object, ""), "").json();
    for _ in 0..8 {
        let before = stored();
        let mut after = before.clone();
        let pointer = change(base, &mut after, random);
        let is_record = pointer.contains("managedFields")
            || after["metadata"]["annotations"].get(LAST_APPLIED)
                != before["metadata"]["annotations"].get(LAST_APPLIED)
            || after["metadata"]["managedFields"] != before["metadata"]["managedFields"];
        if !is_record {
            plane.try_send("PATCH", &url, MERGE, &merge_patch(&before, &after));
        }
    }
    stored()
}

/// Judges each manifest by itself against this state.
fn check(
    plane: &ControlPlane,
    state: Vec<Value>,
    manifests: &[Value],
    applier: Applier,
) -> Vec<Option<Admission>> {
    let state = plane.folder.write("state.json", list(state).to_string());
    let settings = Settings::from_yaml(&json!({"state": {"files": [state]}}).to_string()).unwrap();
    let engine =
        EngineBuilder::empty().policy::<Witness<true>>().build(&settings).unwrap().into_inner();
    let scenario = Scenario { validation: Validation::Strict, applier, ..Scenario::default() };
    let judge = |manifest: &Value| {
        let document = Document::parse(manifest.to_string()).unwrap();
        let mut simulator = Simulator::new(&engine, &settings, scenario.clone());
        simulator.apply(&objects(document.root()).remove(0).unwrap()).ok()
    };
    manifests.iter().map(judge).collect()
}

/// Whether the verdict is one of the accidents of a way that docs/applying.md lists.
fn is_accident(theirs: &Response, ours: Option<&Admission>, way: Way) -> bool {
    let mut findings = ours.into_iter().flat_map(|admission| &admission.findings);
    match way {
        Way::ServerSide if theirs.status >= 300 => {
            theirs.body.contains("expected string, got &value.valueUnstructured{Value:[]")
        }
        Way::ServerSide => findings.any(|finding| finding.message.contains("must fit in 32 bits")),
        Way::ClientSide if theirs.status >= 300 => {
            theirs.body.contains("does not contain declared merge key")
        }
        Way::ClientSide => findings.any(|finding| finding.kind == FaultKind::Duplicate),
    }
}

fn compare(way: Way, cases: u64) {
    let Some(plane) = ControlPlane::start_with_service_accounts() else { return };
    let random = &mut Rng::with_seed(setting("DOORWARD_TEST_SEED", 1));
    let mut state = Vec::new();
    let mut differences = BTreeSet::new();
    let mut counts = [0; 2];
    for object in read_by_kubectl(valid_objects("valid.yaml")) {
        let base = Base::new(&plane, object);
        let created = apply(&plane, &base, &base.object, way, false).unwrap();
        // Some objects repeat a key to draw a warning, and a server-side apply cannot create those.
        if created.status >= 300 && created.body.contains("duplicate entries for key") {
            continue;
        }
        assert!(created.status < 300, "{}", created.body);
        if base.object["kind"] == "CustomResourceDefinition" {
            state.push(created.json());
            continue;
        }
        let stored = meddle(&plane, &base, random);
        // Some writes make the API server forget all managers. We then take the object for the earlier manifest.
        let cases = if stored["metadata"]["managedFields"].is_null() { 0 } else { cases };
        let mut changes = Vec::new();
        let manifests = Vec::from_iter((0..cases).map(|case| {
            let mut manifest = base.object.clone();
            if way == Way::ServerSide && case % 4 == 3 {
                manifest["metadata"]["name"] = "new".into();
            }
            let pointer = change(&base, &mut manifest, random);
            changes.push(format!(
                "{pointer} = {:.400}",
                manifest.pointer(&pointer).unwrap_or_default().to_string()
            ));
            manifest
        }));
        let with_stored = state.iter().chain([&stored]).cloned().collect();
        let ours = check(&plane, with_stored, &manifests, Applier::Applies(way));
        for ((manifest, ours), change) in manifests.iter().zip(ours).zip(changes) {
            let Some(theirs) = apply(&plane, &base, manifest, way, true) else { continue };
            if is_not_judged(&theirs.body, manifest) || is_accident(&theirs, ours.as_ref(), way) {
                continue;
            }
            counts[usize::from(theirs.status < 300)] += 1;
            if let Some(difference) = difference(&theirs, ours) {
                let [kind, name] = [&manifest["kind"], &manifest["metadata"]["name"]];
                differences.insert(format!("{kind} {name}: {difference}\n    at {change}"));
            }
        }
        // Later objects may depend on this one, so the cluster gets it back as it was.
        let mut patch = merge_patch(&stored, &created.json());
        if let Some(metadata) = patch.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.shift_remove("resourceVersion");
        }
        let restored = plane.try_send("PATCH", &url_of(&base, &base.object, ""), MERGE, &patch);
        state.push(
            restored.filter(|answer| answer.status < 300).map_or(stored, |answer| answer.json()),
        );
    }
    println!("refused and taken: {counts:?}");
    assert!(counts.iter().all(|&count| count > 5), "{counts:?}");
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences).join("\n"));
}

#[test]
fn changed_manifests_get_the_verdict_of_a_server_side_apply() {
    compare(Way::ServerSide, setting("DOORWARD_TEST_CASES", 60) / 3);
}

/// Each case starts kubectl, so there are few.
#[test]
fn changed_manifests_get_the_verdict_of_a_client_side_apply() {
    compare(Way::ClientSide, setting("DOORWARD_TEST_CASES", 60) / 60);
}
