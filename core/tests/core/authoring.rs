//! What the author of a policy in Rust can rely on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use doorward_core::Operation::{Create, Update};
use doorward_core::{
    Context, Declaration, Edits, EngineBuilder, Fault, FaultKind, Policy, Query, Resource, Rule,
    Settings, StoredObject,
};
use doorward_engine::state::{ClusterState, StateError};
use doorward_engine::{Call, Engine};
use doorward_object::review::Review;
use doorward_object::schema::{Kind, TypeName};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{ask, create, object, review, with};

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Pruner {
    name: Option<String>,
    resource: Option<String>,
}

fn widgets(version: &str) -> Resource {
    Resource::new("example.test", &[version], "Widget", "widgets")
}

impl Policy for Pruner {
    fn declare(&self) -> Declaration {
        let resource = self.resource.as_deref().unwrap_or("things");
        Declaration::new(self.name.as_deref().unwrap_or("p"), "")
            .mutates(Rule::new("", &["v1"], resource, &[Create]))
            .validates(Rule::new("", &["v1"], resource, &[Update]))
            .reads(widgets("v1"))
            .reads(widgets("v2"))
    }

    /// Removes each row and cell that is 0, doubles the other cells, and adds a 1 to each row.
    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        for row in context.object()?.get("spec").items() {
            if row.json().is_some_and(|row| row.raw() == "0") {
                edits.remove(row)?;
                edits.remove(row)?;
                assert_eq!(edits.set(row, 1).unwrap_err().kind(), FaultKind::Failed);
                continue;
            }
            for cell in row.items() {
                match cell.as_i64() {
                    Some(0) | None => edits.remove(cell)?,
                    Some(number) => edits.set(cell, number * 2)?,
                }
            }
            edits.append(row, 1)?;
        }
        Ok(())
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        for version in ["v1", "v2", "v1"] {
            context.find(&Query::all(&widgets(version)))?;
        }
        context.warn(format_args!("{} {context:?}", context.is_finalizing()));
        Ok(())
    }
}

fn engine(settings: &str) -> Result<Engine, String> {
    let settings = Settings::from_yaml(&format!("policies: {{p: {settings}}}")).unwrap();
    EngineBuilder::empty()
        .policy::<Pruner>()
        .build(&settings)
        .map(doorward_core::Engine::into_inner)
        .map_err(|error| error.to_string())
}

#[test]
fn items_keep_their_index_while_others_are_removed() {
    let thing = object("v1", "Thing", json!([0, 0, [0, 0, 2, 0, 3], 0, [4, 0]]));
    let patched = create(&engine("{}").unwrap(), &thing).patched(&thing);
    assert_eq!(patched["spec"], json!([[4, 6, 1], [8, 1]]));
}

#[test]
fn only_the_winding_up_of_an_object_is_finalizing() {
    let alive = with(object("v1", "Thing", json!({})), "/data", json!({"key": "hunter2"}));
    let old = with(alive.clone(), "/metadata/deletionTimestamp", json!("2026-01-01T00:00:00Z"));
    for (old, pointer, is_finalizing) in [
        (&old, "/metadata/finalizers", true),
        (&old, "/status", true),
        (&old, "/data", false),
        (&old, "/metadata/labels", false),
        (&alive, "/metadata/finalizers", false),
    ] {
        let update = review(&with(old.clone(), pointer, json!(["a"])), old);
        let said = ask(&engine("{}").unwrap(), &update, &[]).warnings().concat();
        assert!(said.starts_with(&format!("p: {is_finalizing} ")), "{pointer}: {said}");
        assert!(said.contains("UPDATE of things") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_cluster_is_asked_once_for_each_version() {
    #[derive(Default)]
    struct Counting(AtomicUsize);
    impl ClusterState for Counting {
        fn find(&self, _: &Query<'_>, _: Instant) -> Result<Vec<StoredObject>, StateError> {
            self.0.fetch_add(1, Relaxed);
            Ok(Vec::new())
        }
        fn try_find(&self, _: &Query<'_>) -> Option<Vec<StoredObject>> {
            None
        }
        fn kind(&self, _: TypeName<'_>, _: Instant) -> Result<Option<Kind>, StateError> {
            Ok(None)
        }
        fn try_kind(&self, _: TypeName<'_>) -> Option<Option<Kind>> {
            None
        }
    }
    let (cluster, thing) = (Counting::default(), object("v1", "Thing", Value::Null));
    let (body, engine) = (review(&thing, &thing).to_string(), engine("{}").unwrap());
    let call = Call { state: Some(&cluster), ..Call::default() };
    engine.decide(&Review::parse(body.as_bytes()).unwrap(), call).unwrap();
    assert_eq!(cluster.0.load(Relaxed), 2);
}

#[test]
fn a_policy_that_could_not_work_is_refused() {
    assert!(engine("{resource: Thing}").unwrap_err().contains("\"Thing\" is no resource"));
    assert!(engine("{name: q}").unwrap_err().contains("declares another name"));

    #[derive(Default, Deserialize, Serialize)]
    struct Modal {
        mode: String,
    }
    impl Policy for Modal {
        fn declare(&self) -> Declaration {
            Declaration::new("modal", "")
        }
    }
    let error =
        doorward_core::Engine::builder().policy::<Modal>().build(&Settings::default()).unwrap_err();
    assert!(error.to_string().contains("has a field named mode"));
}
