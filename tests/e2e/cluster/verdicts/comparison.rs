//! Sends objects to an API server as dry runs and to `check`, and collects where they differ.

use std::collections::BTreeSet;
use std::env;

use doorward_core::{EngineBuilder, Settings};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::list;
use doorward_e2e::http::Response;
use doorward_e2e::recorded;
use doorward_e2e::setting;
use doorward_engine::Engine;
use doorward_simulator::Admission;
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Base, Changer, Witness, check, difference, is_not_judged, merge_patch};

const DRY: &str = "dryRun=All&fieldValidation=Strict&timeout=1s";

/// `check`, for one release and with some stored objects.
pub struct Checker {
    engine: Engine,
    settings: Settings,
}

impl Checker {
    pub fn new(plane: &ControlPlane, minor_version: u32, stored: Vec<Value>) -> Self {
        let placed = stored.into_iter().map(|mut object| {
            if object["apiVersion"] == "example.com/v1" {
                object["metadata"]["namespace"] = "default".into();
            }
            object
        });
        let state = plane.folder.write("state.json", list(placed).to_string());
        let settings = json!({"state": {"files": [state]}, "kubernetes_version": format!("1.{minor_version}")});
        let settings = Settings::from_yaml(&settings.to_string()).unwrap();
        let engine = EngineBuilder::empty()
            .policy::<Witness<false>>()
            .build(&settings)
            .unwrap()
            .into_inner();
        Self { engine, settings }
    }

    pub fn check(&self, object: &Value) -> Option<Admission> {
        check(&self.engine, &self.settings, object)
    }
}

impl Base {
    pub fn dry_create(&self, plane: &ControlPlane, object: &Value) -> Option<Response> {
        plane.try_send("POST", &format!("{}?{DRY}", self.collection), "application/json", object)
    }

    pub fn dry_patch(&self, plane: &ControlPlane, patch: &Value) -> Option<Response> {
        let name = self.object["metadata"]["name"].as_str().unwrap();
        let path = format!("{}/{name}?{DRY}", self.collection);
        plane.try_send("PATCH", &path, "application/merge-patch+json", patch)
    }

    /// The object under a name that is not taken.
    fn renamed(&self) -> Value {
        let mut object = self.object.clone();
        object["metadata"]["name"] = "new".into();
        if object["kind"] == "APIService" {
            object["metadata"]["name"] = "v1.new".into();
            object["spec"]["group"] = "new".into();
        }
        object
    }

    fn has_name_of(&self, object: &Value) -> bool {
        self.object["kind"] == object["kind"]
            && self.object["metadata"]["name"] == object["metadata"]["name"]
    }
}

/// The text of this file of the tests' data, unless the environment names another.
pub fn valid_objects(file: &str) -> String {
    let chosen = env::var("DOORWARD_TEST_OBJECTS");
    chosen.map_or_else(|_| recorded::input(file), |path| std::fs::read_to_string(path).unwrap())
}

/// Stores the valid objects, and fails unless `check` agrees with the API server on random changes
/// of each. `cases` is the number of changes for each object, unless the environment gives one.
pub fn compare_changes(plane: &ControlPlane, minor_version: u32, valid: Vec<Value>, cases: u64) {
    let random = &mut Rng::with_seed(setting("DOORWARD_TEST_SEED", 1));
    let mut bases = Vec::from_iter(valid.iter().map(|object| {
        let base = Base::new(plane, object.clone());
        let created = plane.create(&base.collection, object);
        assert_eq!(created.status, 201, "{}", created.body);
        base
    }));
    bases.retain(|base| base.object["kind"] != "CustomResourceDefinition");
    let checker = Checker::new(plane, minor_version, valid);
    let mut differences = BTreeSet::new();
    let mut counts = [[0; 2]; 2];
    let mut warned = 0;
    for base in &bases {
        let mut grown = base.renamed();
        for case in 0..setting("DOORWARD_TEST_CASES", cases) {
            if case % 150 == 0 {
                grown = base.renamed();
            }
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
            let theirs = if is_update {
                // To a merge patch, a null means that the member is to be removed.
                let patch = merge_patch(&base.object, &object);
                object = base.object.clone();
                json_patch::merge(&mut object, &patch);
                base.dry_patch(plane, &patch)
            } else if bases.iter().any(|other| other.has_name_of(&object)) {
                // Where a name is taken, `check` judges an update.
                continue;
            } else {
                base.dry_create(plane, &object)
            };
            let Some(theirs) = theirs.filter(|theirs| !is_not_judged(&theirs.body, &object)) else {
                continue;
            };
            let is_taken = theirs.status < 300;
            counts[usize::from(is_update)][usize::from(is_taken)] += 1;
            warned += usize::from(is_taken && theirs.head.contains("\nwarning: "));
            if let Some(difference) = difference(&theirs, checker.check(&object)) {
                let verb = if is_update { "update" } else { "create" };
                let changed = object.pointer(&pointer).unwrap_or_default().to_string();
                differences.insert(format!(
                    "{} {verb}: {difference}\n    at {pointer} = {changed:.400}",
                    object["kind"]
                ));
            } else if is_taken && !is_update && object.to_string().len() < 6000 {
                // Later cases build on this one, and so reach fields that the valid objects lack.
                grown = object;
            }
        }
    }
    println!("refused and taken, of creations and of updates: {counts:?}; {warned} with warnings");
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences).join("\n"));
    assert!(counts.as_flattened().iter().all(|&count| count > bases.len()), "{counts:?}");
}
