//! `check` against dry runs: valid objects are changed at random, and then created or applied as
//! updates. The verdicts must agree, and so must the objects that policies see.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more cases, and
//! `DOORWARD_TEST_OBJECTS` names another file of valid objects.

mod apply;
pub mod changes;

use std::collections::BTreeSet;
use std::env;

use changes::Changer;
use doorward_core::{
    Context, Declaration, EngineBuilder, Fault, Operation, Policy, Rule, Settings,
};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, read_by_kubectl};
use doorward_e2e::http::Response;
use doorward_e2e::{recorded, wait_until};
use doorward_engine::Engine;
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::objects;
use doorward_simulator::{Admission, Level, Scenario, Simulator};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Refusals for the reasons that docs/check.md lists as not judged.
const NOT_JUDGED: [&str; 11] = [
    "error looking up service account",
    "failed to allocate",
    "provided port is",
    "as indicated by `ipFamilies",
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
        && object["spec"]["healthCheckNodePort"].is_null();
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
    match ours.pointer(path) {
        Some(_)
            if step["op"] == "remove"
                && ours["kind"] == "StatefulSet"
                && path.ends_with("/maxUnavailable") =>
        {
            true
        }
        None => ADDED_ON_READING.iter().any(|it| path.starts_with(it)),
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

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |given| given.parse().unwrap())
}

fn valid_objects() -> Vec<Value> {
    let given =
        env::var("DOORWARD_TEST_OBJECTS").map(|file| std::fs::read_to_string(file).unwrap());
    read_by_kubectl(given.unwrap_or_else(|_| recorded::input("valid.yaml")))
}

#[test]
fn changed_objects_get_the_verdict_of_a_dry_run() {
    let Some(plane) = ControlPlane::start_with_service_accounts() else { return };
    let random = &mut Rng::with_seed(setting("DOORWARD_TEST_SEED", 1));
    let valid = valid_objects();
    let mut bases = Vec::from_iter(valid.iter().map(|object| {
        let base = Base::new(&plane, object.clone());
        let created = plane.create(&base.collection, object);
        assert_eq!(created.status, 201, "{}", created.body);
        base
    }));
    bases.retain(|base| base.object["kind"] != "CustomResourceDefinition");
    let placed = valid.into_iter().map(|mut object| {
        if object["apiVersion"] == "example.com/v1" {
            object["metadata"]["namespace"] = "default".into();
        }
        object
    });
    let state = plane.folder.write("state.json", list(placed).to_string());
    let settings = Settings::from_yaml(&json!({"state": {"files": [state]}}).to_string()).unwrap();
    let engine =
        EngineBuilder::empty().policy::<Witness<false>>().build(&settings).unwrap().into_inner();

    const DRY: &str = "dryRun=All&fieldValidation=Strict&timeout=1s";
    let (mut differences, mut counts) = (BTreeSet::new(), [[0; 2]; 2]);
    for base in &bases {
        let (name, mut grown) = (&base.object["metadata"]["name"], base.object.clone());
        grown["metadata"]["name"] = "new".into();
        for case in 0..setting("DOORWARD_TEST_CASES", 60) {
            let is_update = case % 3 == 0;
            let mut object = if is_update { &base.object } else { &grown }.clone();
            let pointer =
                Changer { random, schemas: &base.schemas }.change(&mut object, base.schema());
            let is_changed = |name| object["metadata"][name] != base.object["metadata"][name];
            if is_changed("namespace")
                || is_update && (is_changed("name") || is_changed("generateName"))
            {
                continue;
            }
            let is_twin = |it: &Base| {
                it.object["kind"] == object["kind"]
                    && it.object["metadata"]["name"] == object["metadata"]["name"]
            };
            // Where a name is taken, `check` judges an update.
            if !is_update && bases.iter().any(is_twin) {
                continue;
            }
            let patch = merge_patch(&base.object, &object);
            if is_update {
                // To a merge patch, a null means that the member is to be removed.
                object = base.object.clone();
                json_patch::merge(&mut object, &patch);
            }
            let theirs = match is_update {
                true => plane.try_send(
                    "PATCH",
                    &format!("{}/{}?{DRY}", base.collection, name.as_str().unwrap()),
                    "application/merge-patch+json",
                    &patch,
                ),
                false => plane.try_send(
                    "POST",
                    &format!("{}?{DRY}", base.collection),
                    "application/json",
                    &object,
                ),
            };
            let Some(theirs) = theirs else { continue };
            if is_not_judged(&theirs.body, &object) {
                continue;
            }
            let is_taken = theirs.status < 300;
            counts[usize::from(is_update)][usize::from(is_taken)] += 1;
            if let Some(difference) = difference(&theirs, check(&engine, &settings, &object)) {
                let (verb, changed) = (
                    if is_update { "update" } else { "create" },
                    object.pointer(&pointer).unwrap_or_default().to_string(),
                );
                differences.insert(format!(
                    "{} {verb}: {difference}\n    at {pointer} = {changed:.400}",
                    object["kind"]
                ));
            } else if is_taken && !is_update && object.to_string().len() < 6000 {
                // Later cases build on this one, and so reach fields that the valid objects lack.
                grown = object;
            }
            if case % 150 == 149 {
                grown = base.object.clone();
                grown["metadata"]["name"] = "new".into();
            }
        }
    }
    println!("refused and taken, of creations and of updates: {counts:?}");
    assert!(counts.as_flattened().iter().all(|&count| count > bases.len()), "{counts:?}");
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences).join("\n"));
}
