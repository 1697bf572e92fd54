//! Valid CRDs are changed at random, and then created or applied as updates.

use std::collections::BTreeSet;

use doorward_core::Settings;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, read_by_kubectl};
use doorward_e2e::http::Response;
use doorward_e2e::{recorded, wait_until};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{COLLECTION, Checker, DRY, difference, dry_creation, setting};
use crate::cluster::verdicts::changes::Changer;

const PACKAGE: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1";

/// The API server's description of a CRD, with likely values for the fields that it leaves open.
fn guide(plane: &ControlPlane) -> Value {
    let described = plane.send("GET", "/openapi/v3/apis/apiextensions.k8s.io/v1", "");
    let mut schemas = described.json()["components"]["schemas"].take();
    let paths = json!([
        ".crew",
        ".spec.hull",
        ".spec",
        ".colour",
        ".depth",
        ".fees.a",
        "['day']",
        ".a",
        ".metadata.name",
        ".sails[0]",
        "."
    ]);
    let likely = json!({
        "JSONSchemaProps": {
            "type": ["object", "object", "array", "string", "string", "integer", "number", "boolean", "null"],
            "format": ["date", "date-time", "duration", "byte", "int32", "int64", "float", "ipv4", "uuid", "hostname"],
            "pattern": ["^a", "a++", "(?=a)", "[b-a]", "(a{40}){40}", "\\pL{1,9}", "\\h", "(", "[[:alpha:]]"],
            "x-kubernetes-list-type": ["atomic", "set", "map"],
            "x-kubernetes-map-type": ["atomic", "granular"],
        },
        "ValidationRule": {
            "rule": ["true", "false", "self == oldSelf", "self != oldSelf", "size(self) > 0", "self > 1", "has(self.name)", "oldSelf.hasValue()", "self.all(a, self.all(b, a == b))", "true\n&& true", " "],
            "messageExpression": ["'a'", "self", "string(self)", "'a' + string(self)", " "],
            "message": ["a", "a\nb", " "],
            "reason": ["FieldValueInvalid", "FieldValueRequired"],
            "fieldPath": paths,
        },
        "SelectableField": {"jsonPath": paths},
        "CustomResourceColumnDefinition": {"jsonPath": paths, "type": ["string", "date"], "format": ["byte", "name"]},
        "CustomResourceConversion": {"strategy": ["None", "Webhook"]},
        "CustomResourceDefinitionSpec": {"scope": ["Cluster", "Namespaced"]},
        "WebhookClientConfig": {"caBundle": ["Cg==", ""]},
    });
    for (name, members) in likely.as_object().unwrap() {
        for (member, choices) in members.as_object().unwrap() {
            schemas[format!("{PACKAGE}.{name}")]["properties"][member]["enum"] = choices.clone();
        }
    }
    schemas[format!("{PACKAGE}.JSON")]["enum"] = json!([
        0, 5, 1.5, 4_000_000_000_u64, true, "a", "wood", "", "2026-03-01", [], ["a", "a"], [1], [null], [{}], [{"name": "a"}],
        {}, {"crew": 3}, {"crew": null}, {"a": "b"}, {"apiVersion": "v1", "kind": "A", "metadata": {"name": "a", "more": 1}},
    ]);
    for name in ["JSONSchemaPropsOrArray", "JSONSchemaPropsOrBool"] {
        schemas[format!("{PACKAGE}.{name}")] =
            schemas[format!("{PACKAGE}.JSONSchemaProps")].clone();
    }
    schemas
}

/// Puts the CRDs straight into etcd, and returns them as they are once they are established.
fn store(plane: &ControlPlane, definitions: &[Value]) -> Vec<Value> {
    plane.store_all(definitions.iter().enumerate().map(|(index, definition)| {
        let mut stored = definition.clone();
        stored["metadata"]["uid"] = format!("00000000-0000-4000-8000-{index:012}").into();
        stored["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z".into();
        stored["metadata"]["generation"] = 1.into();
        (format!("apiextensions.k8s.io/customresourcedefinitions/{}", name_of(definition)), stored)
    }));
    let established = |definition| {
        let read = || plane.send("GET", &format!("{COLLECTION}/{}", name_of(definition)), "");
        wait_until("the CRD to be established", || read().body.contains("InitialNamesAccepted"));
        read().json()
    };
    definitions.iter().map(established).collect()
}

fn name_of(definition: &Value) -> &str {
    definition["metadata"]["name"].as_str().unwrap_or_default()
}

/// Replaces the `spec` and the annotations, so that no `resourceVersion` is needed.
fn dry_update(plane: &ControlPlane, definition: &Value) -> Option<Response> {
    let patch = json!([
        {"op": "add", "path": "/spec", "value": definition["spec"]},
        {"op": "add", "path": "/metadata/annotations", "value": definition["metadata"]["annotations"]},
    ]);
    let path = format!("{COLLECTION}/{}?{DRY}", name_of(definition));
    plane.try_send("PATCH", &path, "application/json-patch+json", &patch)
}

/// The same CRD in a group that the cluster does not have.
fn renamed(definition: &Value) -> Value {
    let mut renamed = definition.clone();
    let group = format!("new.{}", definition["spec"]["group"].as_str().unwrap());
    let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
    renamed["metadata"]["name"] = format!("{plural}.{group}").into();
    renamed["spec"]["group"] = group.into();
    renamed
}

/// What `dry_update` would not send. Other tests compare the rules for metadata.
fn without_annotations(definition: &Value) -> Value {
    let mut metadata = definition["metadata"].clone();
    metadata.as_object_mut().map(|members| members.shift_remove("annotations"));
    metadata
}

#[test]
fn changed_definitions_get_the_verdict_of_a_dry_run() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let random = &mut Rng::with_seed(setting("DOORWARD_TEST_SEED", 1));
    let schemas = guide(&plane);
    let schema = &schemas[format!("{PACKAGE}.CustomResourceDefinition")];
    let bases = read_by_kubectl(recorded::input("definitions.yaml"));
    let state = plane.folder.write("state.json", list(store(&plane, &bases)).to_string());
    let settings = json!({"state": {"files": [state]}});
    let checker = Checker::new(Settings::from_yaml(&settings.to_string()).unwrap());

    let mut differences = BTreeSet::new();
    for is_update in [false, true] {
        let mut taken = 0;
        let mut refused = 0;
        for base in &bases {
            let start = if is_update { base.clone() } else { renamed(base) };
            let mut grown = start.clone();
            for case in 0..setting("DOORWARD_TEST_CASES", 48) {
                if case % 30 == 0 {
                    grown = start.clone();
                }
                let mut changed = grown.clone();
                let pointer = Changer { random, schemas: &schemas }.change(&mut changed, schema);
                if pointer.is_empty()
                    || is_update && without_annotations(&changed) != without_annotations(base)
                {
                    continue;
                }
                let theirs = if is_update { dry_update } else { dry_creation }(&plane, &changed);
                let Some((theirs, ours)) = theirs.zip(checker.refusals(&changed)) else { continue };
                if let Some(difference) = difference(&theirs, &ours) {
                    let value = changed.pointer(&pointer).unwrap_or_default().to_string();
                    let verb = if is_update { "update" } else { "create" };
                    let name = name_of(base);
                    differences.insert(format!(
                        "{verb} {name}: {difference}\n    at {pointer} = {value:.500}"
                    ));
                } else if ours.is_empty() {
                    taken += 1;
                    // Later cases build on this one, and so reach what the valid CRDs lack.
                    grown = changed;
                } else {
                    refused += 1;
                }
            }
        }
        println!("updates: {is_update}; taken: {taken}; refused: {refused}");
        assert!(taken > bases.len() && refused > bases.len(), "{differences:#?}");
    }
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences).join("\n"));
}
