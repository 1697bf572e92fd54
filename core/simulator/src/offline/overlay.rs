//! The cluster as it would be once the earlier manifests are applied.

mod view;

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use doorward_engine::state::{ClusterState, MemoryState, Query, QueryKey, StoredObject};
use doorward_object::schema::{Kind, Resource};

pub(super) use view::View;

use super::answers::Answers;
use super::offers::Disputes;
use crate::apiserver::Identity;

/// The applied objects, on top of the engine's own source of state.
#[derive(Default)]
pub(super) struct Overlay<'a> {
    base: Option<&'a dyn ClusterState>,
    /// Layers of objects on top of `base`, which several simulations share. A later layer overrides
    /// an earlier one.
    shared: Vec<&'a MemoryState>,
    applied: MemoryState,
    /// The text of the applied objects that no lookup can find. An index would triple their memory.
    remembered: HashMap<QueryKey, Box<str>>,
    has_given_objects: bool,
    /// The objects from anywhere in the input that count before their turn.
    preloaded: MemoryState,
    /// Those that count for every root. `preloaded` overrides them.
    background: MemoryState,
    /// The objects of `preloaded` of which the input also has another version.
    ambiguous: HashSet<QueryKey>,
    disputes: Disputes,
    from_input: HashSet<QueryKey>,
    /// For each denied object in `applied`, what it has taken the place of above the base.
    before_denied: HashMap<QueryKey, Vec<StoredObject>>,
    /// The objects of the base and of the shared layers that were deleted.
    gone: HashSet<QueryKey>,
    answers: Mutex<Answers>,
}

fn query<'a>(kind: &'a Kind, identity: &'a Identity) -> Query<'a> {
    Query::all(&kind.resource).in_namespace(&identity.namespace).named(&identity.name)
}

fn subject_of(resource: &Resource, object: &StoredObject) -> QueryKey {
    Query::all(resource).in_namespace(&object.namespace()).named(&object.name()).subject()
}

/// Whether the layer has an object of this one's name.
fn holds(layer: &MemoryState, resource: &Resource, object: &StoredObject) -> bool {
    let namespace = object.namespace();
    let name = object.name();
    !layer.select(&Query::all(resource).in_namespace(&namespace).named(&name)).is_empty()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Overlay<'a> {
    pub(super) fn new(base: Option<&'a dyn ClusterState>) -> Self {
        Self { base, ..Self::default() }
    }

    pub(super) fn limit_answers(&mut self, bytes: usize) {
        locked(&self.answers).max_bytes = Some(bytes);
    }

    pub(super) fn start_from(&mut self, objects: MemoryState) {
        self.has_given_objects |= !objects.is_empty();
        self.applied = objects;
    }

    pub(super) fn share(&mut self, layer: &'a MemoryState) {
        self.has_given_objects |= !layer.is_empty();
        self.shared.push(layer);
    }

    pub(super) fn view(&self) -> View<'_> {
        View::of(self)
    }

    pub(super) fn take_preloaded(&mut self) -> MemoryState {
        std::mem::take(&mut self.preloaded)
    }

    /// Adds objects that outlast [`Self::clear`], in place of any earlier ones of their names. One of
    /// several versions, such as the CRD of an old release, takes the place of none.
    pub(super) fn add_background(&mut self, objects: &MemoryState) {
        for (group, kind, object) in objects.all() {
            let resource = Resource::new(&group, &[], &kind, "");
            let subject = subject_of(&resource, &object);
            if !(self.ambiguous.remove(&subject) && holds(&self.background, &resource, &object)) {
                self.disputes.remove(&subject);
                self.background.insert(&group, &kind, object);
            }
        }
    }

    pub(super) fn in_background(&self, resource: &Resource) -> Vec<StoredObject> {
        self.background.select(&Query::all(resource))
    }

    pub(super) fn add_disputes(&mut self, disputes: Disputes) {
        self.disputes.extend(disputes);
    }

    /// Forgets all that was applied, preloaded or deleted.
    pub(super) fn clear(&mut self) {
        (self.applied, self.preloaded, self.from_input, self.gone) = Default::default();
        self.before_denied.clear();
        self.remembered.clear();
        self.ambiguous.clear();
    }

    pub(super) fn put(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        if !identity.has_generated_name {
            let subject = query(kind, identity).subject();
            self.before_denied.remove(&subject);
            self.from_input.insert(subject);
            self.applied.insert(kind.resource.group(), kind.resource.kind(), object);
        }
    }

    pub(super) fn remember(&mut self, kind: &Kind, identity: &Identity, text: Box<str>) {
        if !identity.has_generated_name {
            let subject = query(kind, identity).subject();
            self.from_input.insert(subject.clone());
            self.remembered.insert(subject, text);
        }
    }

    /// Lets lookups find a denied object. A later copy is still no update of it, because many
    /// policies pass an update that keeps a fault.
    pub(super) fn put_denied(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        if !identity.has_generated_name {
            let query = query(kind, identity);
            let before = self.above_base(&query);
            self.before_denied.entry(query.subject()).or_insert(before);
            self.applied.insert(kind.resource.group(), kind.resource.kind(), object);
        }
    }

    /// Of several objects with one name, the first is preloaded.
    pub(super) fn preload(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        let query = query(kind, identity);
        match self.preloaded.select(&query).pop() {
            _ if identity.has_generated_name => {}
            None => self.preloaded.insert(kind.resource.group(), kind.resource.kind(), object),
            Some(first) if first.json().same_as(object.json()) => {}
            Some(_) => {
                self.ambiguous.insert(query.subject());
            }
        }
    }

    pub(super) fn delete(&mut self, kind: &Kind, identity: &Identity) {
        let Identity { namespace, name, .. } = identity;
        self.applied.remove(kind.resource.group(), kind.resource.kind(), namespace, name);
        let subject = query(kind, identity).subject();
        self.remembered.remove(&subject);
        self.gone.insert(subject);
    }

    /// Returns the applied and shared objects that match the query, sorted by namespace and name.
    fn above_base(&self, query: &Query<'_>) -> Vec<StoredObject> {
        let mut found = self.applied.select(query);
        for (place, layer) in self.shared.iter().enumerate() {
            found.extend(layer.select(query).into_iter().filter(|object| {
                let namespace = object.namespace();
                let name = object.name();
                let itself = Query::all(query.resource()).in_namespace(&namespace).named(&name);
                !self.is_replaced(&itself, &self.shared[place + 1..])
            }));
        }
        if !self.shared.is_empty() {
            found.sort_by_cached_key(|object| {
                (object.namespace().into_owned(), object.name().into_owned())
            });
        }
        found
    }

    /// Whether the object with this name was deleted or applied, or is in one of `layers`.
    fn is_replaced(&self, object: &Query<'_>, layers: &[&MemoryState]) -> bool {
        let mut layers = layers.iter().copied().chain([&self.applied]);
        self.gone.contains(&object.subject())
            || layers.any(|layer| !layer.select(object).is_empty())
    }
}
