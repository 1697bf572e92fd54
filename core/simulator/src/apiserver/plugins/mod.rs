//! The admission plugins that are on by default and read other objects of the cluster.

mod classes;
mod limit_ranges;
mod service_account;
mod topology;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use doorward_engine::DEFAULT_TIMEOUT;
use doorward_engine::state::{ClusterState, Query, StoredObject};
use doorward_object::field::Field;
use doorward_object::kubernetes::Gate;
use doorward_object::schema::{KubernetesVersion, Resource};
use doorward_object::text;
use serde_json::Value;

use super::Served;
use super::defaults::child;

/// The resources that plugins read.
struct Read {
    namespaces: Resource,
    nodes: Resource,
    service_accounts: Resource,
    limit_ranges: Resource,
    priority_classes: Resource,
    runtime_classes: Resource,
    storage_classes: Resource,
    ingress_classes: Resource,
}

static READ: LazyLock<Read> = LazyLock::new(|| Read {
    namespaces: Resource::namespaces(),
    nodes: Resource::built_in("", "Node"),
    service_accounts: Resource::built_in("", "ServiceAccount"),
    limit_ranges: Resource::built_in("", "LimitRange"),
    priority_classes: Resource::built_in("scheduling.k8s.io", "PriorityClass"),
    runtime_classes: Resource::built_in("node.k8s.io", "RuntimeClass"),
    storage_classes: Resource::built_in("storage.k8s.io", "StorageClass"),
    ingress_classes: Resource::built_in("networking.k8s.io", "IngressClass"),
});

pub(crate) fn is_read_by_plugins(resource: &Resource) -> bool {
    let Read {
        namespaces,
        nodes,
        service_accounts,
        limit_ranges,
        priority_classes,
        runtime_classes,
        storage_classes,
        ingress_classes,
    } = &*READ;
    [
        namespaces,
        nodes,
        service_accounts,
        limit_ranges,
        priority_classes,
        runtime_classes,
        storage_classes,
        ingress_classes,
    ]
    .iter()
    .any(|read| read.has_kind_of(resource))
}

/// The resources that a cluster did not let us read, each with its note. They are not asked for again.
pub(crate) type Unreadable = Mutex<HashMap<Resource, String>>;

/// The cluster as the API server's own steps see it. A user who may check a manifest may not be
/// allowed to read all of that, so a failed lookup is only a note.
pub(crate) struct PluginLookups<'a> {
    state: &'a dyn ClusterState,
    unreadable: &'a Unreadable,
    pub notes: RefCell<Vec<String>>,
}

impl<'a> PluginLookups<'a> {
    pub(crate) fn new(state: &'a dyn ClusterState, unreadable: &'a Unreadable) -> Self {
        Self { state, unreadable, notes: RefCell::default() }
    }

    /// Returns `None` if the lookup fails.
    pub(crate) fn find(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.state.try_find(query).or_else(|| {
            self.attempt(query.resource(), || {
                self.state.find(query, Instant::now() + DEFAULT_TIMEOUT)
            })
        })
    }

    /// Runs a lookup of `resource`, unless one has failed before.
    pub(crate) fn attempt<T, E: std::fmt::Display>(
        &self,
        resource: &Resource,
        look_up: impl FnOnce() -> Result<T, E>,
    ) -> Option<T> {
        let unreadable = || self.unreadable.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(note) = unreadable().get(resource) {
            self.notes.borrow_mut().push(note.clone());
            return None;
        }
        let failed = |cause: E| {
            let note = format!("what depends on the cluster's {resource} is not judged: {cause}");
            let note = text::printable(&note).into_owned();
            let first = unreadable().entry(resource.clone()).or_insert(note).clone();
            self.notes.borrow_mut().push(first);
        };
        look_up().map_err(failed).ok()
    }

    fn all(&self, resource: &Resource) -> Vec<StoredObject> {
        self.find(&Query::all(resource)).unwrap_or_default()
    }

    pub(super) fn namespace(&self, name: &str) -> Option<StoredObject> {
        self.find(&Query::all(&READ.namespaces).named(name))?.pop()
    }

    /// Changes a new object as the plugins do. Running this twice changes nothing more.
    pub(super) fn mutate(&self, object: &mut Value, served: &Served, version: KubernetesVersion) {
        if served.is("", "Pod") && object["spec"].is_object() {
            limit_ranges::set_defaults(object, self);
            service_account::apply(object, self);
            self.prioritize(object);
            classes::apply_runtime_class(&mut object["spec"], self);
            if Gate::PodTopologyLabelsAdmission.is_on(version) {
                topology::copy_labels(object, self);
            }
        } else if served.is("", "PersistentVolumeClaim") {
            classes::set_storage_class(object, self);
        } else if served.is("networking.k8s.io", "Ingress") {
            classes::set_ingress_class(object, self);
        }
    }

    /// Gives a pod the priority of its class.
    pub(super) fn prioritize(&self, pod: &mut Value) {
        classes::set_priority(child(pod, "spec"), self);
    }

    /// Reports what the plugins refuse in a new object.
    pub(super) fn validate(&self, object: Field<'_>, served: &Served) {
        if served.is("", "Pod") {
            limit_ranges::check_pod(object, self);
            classes::check_pod(object.get("spec"), self);
        } else if served.is("", "PersistentVolumeClaim") {
            limit_ranges::check_claim(object, self);
        }
    }
}
