//! The few things that the server writes to a cluster.

use std::sync::Arc;
use std::time::Instant;

use doorward_object::schema::Resource;
use http::Method;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::cluster::CALL_TIME;
use crate::list::group_path;
use crate::{ApiError, Cluster};

/// A way to write a whole object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Write {
    /// Creates the object.
    Create,
    /// Replaces the object. If it has a `resourceVersion`, a write on an outdated copy is refused.
    Update,
    /// Sends an update through admission, and stores nothing.
    DryRun,
    /// Deletes the object.
    Delete,
}

/// An Event of the type `Warning`.
pub struct Warning<'a> {
    /// The `apiVersion` of the object that it is about.
    pub api_version: &'a str,
    /// The object's kind.
    pub kind: &'a str,
    /// The object's namespace, or `""`.
    pub namespace: &'a str,
    /// The object's name.
    pub name: &'a str,
    /// The object's uid, unless it was deleted before this process saw it.
    pub uid: Option<&'a str>,
    /// The Event's reason.
    pub reason: &'static str,
    /// The Event's message.
    pub message: &'a str,
}

impl Cluster {
    /// Writes an object in the first version of its resource.
    pub fn write(&self, how: Write, resource: &Resource, object: &Value) -> Result<(), ApiError> {
        let version = resource.versions().first().map_or("v1", String::as_str);
        let mut path = group_path(resource.group(), version);
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            path = format!("{path}/namespaces/{namespace}");
        }
        let plural = resource.plural();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let (method, verb, target) = match how {
            Write::Create => (Method::POST, "create", format!("{plural}?")),
            Write::Update => (Method::PUT, "update", format!("{plural}/{name}?")),
            Write::DryRun => (Method::PUT, "update", format!("{plural}/{name}?dryRun=All&")),
            Write::Delete => (Method::DELETE, "delete", format!("{plural}/{name}?")),
        };
        let path = format!("{path}/{target}fieldManager=doorward");
        let sessions = Arc::clone(&self.sessions);
        let body = if how == Write::Delete { "{}".to_owned() } else { object.to_string() };
        let resource = resource.to_string();
        let write =
            async move { sessions.send(method, &path, body, verb, &resource).await.map(drop) };
        self.worker.wait(write, Instant::now() + CALL_TIME)?
    }

    /// Records an Event, and does not wait for it.
    pub fn warn(&self, warning: &Warning<'_>) {
        let Warning { api_version, kind, namespace, name, uid, reason, message } = warning;
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "doorward-"},
            "involvedObject": {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": uid},
            "type": "Warning", "reason": reason, "message": &message[..message.floor_char_boundary(1024)],
            "source": {"component": "doorward"}, "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        let sessions = Arc::clone(&self.sessions);
        // The API server keeps the Events of cluster-scoped objects in this namespace.
        let home = if namespace.is_empty() { "default" } else { namespace };
        let path = format!("/api/v1/namespaces/{home}/events");
        self.worker.handle.spawn(async move {
            let write = sessions.send(Method::POST, &path, event.to_string(), "create", "events");
            if let Err(cause) = timeout(CALL_TIME, write).await.unwrap_or(Err(ApiError::TooSlow)) {
                tracing::warn!(%cause, "cannot record an Event");
            }
        });
    }
}
