//! `check` against dry runs: valid objects are changed at random, and then created or applied as
//! updates. The verdicts must agree, and so must the fields that are warned of and the objects
//! that policies see.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more cases, and
//! `DOORWARD_TEST_OBJECTS` names another file of valid objects.

mod apply;
pub mod changes;
mod comparison;
mod gates;
mod warnings;

use changes::Changer;
use comparison::{compare_changes, valid_objects};
use doorward_core::{
    Context, Declaration, EngineBuilder, Fault, Operation, Policy, Rule, Settings,
};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::read_by_kubectl;
use doorward_e2e::http::Response;
use doorward_e2e::wait_until;
use doorward_engine::Engine;
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::objects;
use doorward_simulator::{Admission, Level, Scenario, Simulator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Refusals for the reasons that docs/validation.md lists as not judged.
const NOT_JUDGED: [&str; 12] = [
    "error looking up service account",
    "failed to allocate",
    "provided port is",
    "as indicated by `ipFamilies",
    "to release the secondary IP family",
    "healthCheckNodePort: Forbidden: field is immutable",
    "not configured on this cluster",
    "not configured for dual-stack",
    "compilation failed",
    "must evaluate to bool",
    "is already marked as default",
    "Pod Overhead set without",
];

fn is_not_judged(refusal: &str, object: &Value) -> bool {
    // A dry run invents this port from the highest of the others, and may then refuse it.
    let is_invented = refusal.contains("healthCheckNodePort: Invalid")
        && object["spec"]["healthCheckNodePort"].as_i64().unwrap_or(0) == 0;
    let is_empty =
        refusal.contains("claims may not be set") && object.to_string().contains(r#""claims":[]"#);
    // The merge patch of this test removes the ServiceAccount's secrets, which `kubectl apply` keeps.
    let loses_secrets =
        refusal.contains("pod updates may not") && object["spec"]["imagePullSecrets"] == json!([]);
    is_invented || is_empty || loses_secrets || NOT_JUDGED.iter().any(|it| refusal.contains(it))
}

/// A dry run answers with the object as it would be read back, which gets defaults a second time.
const ADDED_ON_READING: [&str; 3] =
    ["/metadata/labels", "/spec/resources/requests", "/spec/targetCPUUtilizationPercentage"];

/// Fields that the API server of the tests lacks, or drops because their feature gates are off.
const GATED: [(&str, &str); 5] = [
    ("CSIDriver", "/nodeAllocatableUpdatePeriodSeconds"),
    ("CSIDriver", "/preventPodSchedulingIfMissing"),
    ("Lease", "/preferredHolder"),
    ("Lease", "/strategy"),
    ("StatefulSet", "/maxUnavailable"),
];

/// Tells the object that a validating policy gets.
#[derive(Default, Deserialize, Serialize)]
struct Witness<const SEES_UPDATES: bool> {}

impl<const SEES_UPDATES: bool> Policy for Witness<SEES_UPDATES> {
    fn declare(&self) -> Declaration {
        let operations = [Operation::Create, Operation::Update];
        let rule = Rule::new("*", &["*"], "*", &operations[..=usize::from(SEES_UPDATES)]);
        Declaration::new("witness", "").validates(rule)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        context.warn(context.object()?.json().unwrap().raw());
        Ok(())
    }
}

/// A valid object, and where the API server keeps its kind.
struct Base {
    object: Value,
    collection: String,
    schemas: Value,
}

impl Base {
    fn new(plane: &ControlPlane, object: Value) -> Self {
        let [api_version, kind] = ["apiVersion", "kind"].map(|name| object[name].as_str().unwrap());
        let root = format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" });
        let describe = || plane.send("GET", &format!("/openapi/v3{root}"), "");
        wait_until("the kind to be served", || {
            describe().body.contains(&format!("\"kind\":\"{kind}\""))
        });
        let of = TypeName::new(api_version, kind);
        let known = Kind::built_in(of);
        let plural = known
            .as_ref()
            .map_or_else(|| plural_of(plane, &root, kind), |it| it.resource.plural().to_owned());
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let scope = if known.is_none_or(|it| it.is_namespaced) {
            format!("/namespaces/{namespace}")
        } else {
            String::new()
        };
        let schemas = describe().json()["components"]["schemas"].take();
        Self { collection: format!("{root}{scope}/{plural}"), schemas, object }
    }

    fn schema(&self) -> &Value {
        let is_it =
            |it: &&Value| it["x-kubernetes-group-version-kind"][0]["kind"] == self.object["kind"];
        self.schemas.as_object().unwrap().values().find(is_it).unwrap()
    }
}

fn plural_of(plane: &ControlPlane, root: &str, kind: &str) -> String {
    let served = plane.send("GET", root, "").json();
    let found = served["resources"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.unwrap()["name"].as_str().unwrap().to_owned()
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(before), Some(after)) = (old.as_object(), new.as_object()) else {
        return new.clone();
    };
    let removed =
        before.keys().filter(|name| !after.contains_key(*name)).map(|name| (name, Value::Null));
    let changed = after.iter().filter(|(name, value)| before.get(*name) != Some(value));
    Value::from_iter(
        removed.chain(changed.map(|(name, value)| (name, merge_patch(&old[name], value)))),
    )
}

fn check(engine: &Engine, settings: &Settings, object: &Value) -> Option<Admission> {
    let document = Document::parse(object.to_string()).unwrap();
    let scenario = Scenario { validation: Validation::Strict, ..Scenario::default() };
    Simulator::new(engine, settings, scenario)
        .apply(&objects(document.root()).remove(0).unwrap())
        .ok()
}

/// An object without what only a cluster can know.
fn comparable(mut object: Value) -> Value {
    let is_service = object["kind"] == "Service";
    let mut drop_all = |pointer: &str, names: &str| {
        let members = object.pointer_mut(pointer).and_then(Value::as_object_mut);
        members
            .into_iter()
            .for_each(|it| it.retain(|name, _| !names.split(' ').any(|it| it == name)));
    };
    drop_all("", "status");
    drop_all("/metadata", "uid creationTimestamp managedFields generation resourceVersion");
    drop_all("/metadata/annotations", apply::LAST_APPLIED);
    if is_service {
        drop_all("/spec", "clusterIP clusterIPs ipFamilies ipFamilyPolicy healthCheckNodePort");
        (0..9).for_each(|port| drop_all(&format!("/spec/ports/{port}"), "nodePort"));
    }
    if object["metadata"]["annotations"] == json!({}) {
        object["metadata"].as_object_mut().unwrap().shift_remove("annotations");
    }
    object
}

/// Whether a step of the patch from our object to the dry run's is to be expected. The simulation
/// has placeholders for generated values, and assumes that feature gates are on.
fn is_expected(step: &Value, ours: &Value) -> bool {
    let path = step["path"].as_str().unwrap();
    let is_gated = |(kind, end): &(&str, &str)| ours["kind"] == *kind && path.ends_with(end);
    // The API server copies a pod's AppArmor annotations into fields, and the simulation does not.
    let is_copied = step.to_string().contains("appArmorProfile")
        && ours["metadata"]["annotations"].to_string().contains("apparmor");
    match ours.pointer(path) {
        Some(_) if step["op"] == "remove" && GATED.iter().any(is_gated) => true,
        None => is_copied || ADDED_ON_READING.iter().any(|added| path.starts_with(added)),
        Some(Value::String(own)) => {
            own.ends_with("xxxxx")
                || own.starts_with("00000000-")
                || step["op"] == "remove"
                    && (path.ends_with("/restartPolicy") || path == "/spec/internalTrafficPolicy")
        }
        Some(own) => *own == json!([]) && step["value"].is_null(),
    }
}

fn difference(theirs: &Response, ours: Option<Admission>) -> Option<String> {
    let findings = ours.as_ref().map_or(&[][..], |it| &it.findings);
    let mut own = findings.iter().filter(|it| it.created_kind.is_none());
    let denial = own.clone().find(|it| it.level() == Level::Denial);
    match (theirs.status, denial) {
        (200 | 201, Some(denial)) => Some(format!("false alarm: {denial}")),
        (200 | 201, None) if ours.is_none() => Some("false alarm: no request".to_owned()),
        (200 | 201, None) => {
            if let Some(difference) = warnings::difference(theirs, findings) {
                return Some(difference);
            }
            let seen = comparable(
                serde_json::from_str(&own.find(|it| &*it.policy == "witness")?.message).unwrap(),
            );
            let patch = json!(json_patch::diff(&seen, &comparable(theirs.json())));
            let real = Vec::from_iter(
                patch.as_array().unwrap().iter().filter(|it| !is_expected(it, &seen)),
            );
            (!real.is_empty()).then(|| format!("other object: {}", json!(real)))
        }
        (_, None) if ours.is_some() => {
            Some(format!("missed: {:.400}", theirs.json()["message"].to_string()))
        }
        _ => None,
    }
}

#[test]
fn changed_objects_get_the_verdict_of_a_dry_run() {
    let Some(plane) = ControlPlane::start_with_service_accounts() else { return };
    let valid = read_by_kubectl(valid_objects("valid.yaml"));
    compare_changes(&plane, plane.minor_version, valid, 48);
}

#[test]
fn the_flow_control_objects_of_every_cluster_are_valid_and_fixed() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let settings = Settings::from_yaml("{}").unwrap();
    let engine = EngineBuilder::empty().build(&settings).unwrap().into_inner();
    let is_denied = |object: &Value| check(&engine, &settings, object).unwrap().is_denied();
    for (path, fixed) in [
        ("flowschemas/exempt", json!({"distinguisherMethod": {"type": "ByUser"}})),
        ("flowschemas/catch-all", json!({"matchingPrecedence": 9000})),
        ("prioritylevelconfigurations/catch-all", json!({"limited": {"lendablePercent": 1}})),
    ] {
        let path = format!("/apis/flowcontrol.apiserver.k8s.io/v1/{path}");
        wait_until("the object to be made", || plane.send("GET", &path, "").status == 200);
        let mut object = plane.send("GET", &path, "").json();
        assert!(!is_denied(&object), "{path}");
        json_patch::merge(&mut object["spec"], &fixed);
        assert!(is_denied(&object), "{path}");
        let patch = json!({"spec": fixed});
        let dry_run = format!("{path}?dryRun=All");
        let theirs = plane.try_send("PATCH", &dry_run, "application/merge-patch+json", &patch);
        assert_eq!(theirs.unwrap().status, 422, "{path}");
    }
}
