//! Reviews to send, and answers to read.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_core::{Settings, StoredObject};
use doorward_engine::state::MemoryState;
use doorward_engine::{Call, Engine};
use doorward_object::json::Document;
use doorward_object::review::Review;
use serde_json::{Value, json};

pub fn engine(configuration: &str) -> Engine {
    doorward_core::Engine::builder()
        .build(&Settings::from_yaml(configuration).unwrap())
        .unwrap()
        .into_inner()
}

pub fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "it", "namespace": "shop"}, "spec": spec})
}

pub fn with(mut value: Value, pointer: &str, new: Value) -> Value {
    *pointer.split('/').skip(1).fold(&mut value, |value, step| match step.parse::<usize>() {
        Ok(index) => &mut value[index],
        Err(_) => &mut value[step],
    }) = new;
    value
}

fn type_of(object: &Value) -> (&str, &str, &str) {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    (group, version, object["kind"].as_str().unwrap())
}

/// The operation follows from which of the two objects is null.
pub fn review(object: &Value, old: &Value) -> Value {
    let (operation, some) = match (object, old) {
        (_, Value::Null) => ("CREATE", object),
        (Value::Null, _) => ("DELETE", old),
        _ => ("UPDATE", object),
    };
    let (group, version, kind) = type_of(some);
    let request = json!({
        "uid": "1", "operation": operation, "namespace": some["metadata"]["namespace"], "userInfo": {"username": "tester"},
        "kind": {"group": group, "version": version, "kind": kind},
        "resource": {"group": group, "version": version, "resource": kind.to_lowercase() + "s"},
        "object": object, "oldObject": old,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub struct Answer(pub Value);

pub fn ask(engine: &Engine, review: &Value, cluster: &[Value]) -> Answer {
    let mut state = MemoryState::default();
    for object in cluster {
        let (group, _, kind) = type_of(object);
        state.insert(
            group,
            kind,
            StoredObject::copy_of(Document::parse(object.to_string()).unwrap().root()),
        );
    }
    let (body, call) = (review.to_string(), Call { state: Some(&state), ..Call::default() });
    let response =
        engine.decide(&Review::parse(body.as_bytes()).unwrap(), call).unwrap().response();
    Answer(serde_json::from_str::<Value>(&response).unwrap()["response"].take())
}

pub fn create(engine: &Engine, object: &Value) -> Answer {
    ask(engine, &review(object, &Value::Null), &[])
}

impl Answer {
    /// 200 if it is allowed.
    pub fn code(&self) -> u64 {
        assert_eq!(self.0["allowed"], self.0["status"].is_null());
        self.0["status"]["code"].as_u64().unwrap_or(200)
    }

    pub fn fields(&self) -> Vec<&str> {
        let causes = self.0["status"]["details"]["causes"].as_array().into_iter().flatten();
        causes.map(|cause| cause["field"].as_str().unwrap()).collect()
    }

    pub fn message(&self) -> &str {
        self.0["status"]["message"].as_str().unwrap_or_default()
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.0["warnings"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap()).collect()
    }

    /// Applies the patch under strict RFC 6902.
    pub fn patched(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if let Some(patch) = self.0["patch"].as_str() {
            let patch: json_patch::Patch =
                serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
            json_patch::patch(&mut object, &patch).unwrap();
        }
        object
    }
}
