//! The cluster as it would be once the earlier manifests are applied.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use super::answers::Answers;
use super::offers::Disputes;
use super::preload::is_early;
use super::writes::Subject;
use crate::apiserver::{Identity, ManifestError};
use crate::engine::DEFAULT_TIMEOUT;
use crate::schema::{Kind, Resource, TypeName};
use crate::state::{ClusterState, MemoryState, Query, QueryKey, StateError, StoredObject};

/// The applied objects, on top of the engine's own source of state.
#[derive(Default)]
pub(super) struct Overlay<'a> {
    base: Option<&'a dyn ClusterState>,
    /// Layers of objects on top of `base`, which several simulations share. A later layer overrides
    /// an earlier one.
    shared: Vec<&'a MemoryState>,
    applied: MemoryState,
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

/// The overlay as the policies see it while they judge one manifest.
pub(super) struct View<'a> {
    overlay: &'a Overlay<'a>,
    /// The object under audit. Lookups do not find it, so that it cannot conflict with itself.
    hidden: Option<QueryKey>,
    /// The param that is being judged. It does not exist yet for its own admission.
    judged_param: OnceLock<QueryKey>,
    notes: Mutex<Vec<String>>,
    secrets_read: Mutex<Vec<StoredObject>>,
    subjects_read: Mutex<Vec<Subject>>,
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
    pub fn new(base: Option<&'a dyn ClusterState>) -> Self {
        Self { base, ..Self::default() }
    }

    pub fn limit_answers(&mut self, bytes: usize) {
        locked(&self.answers).max_bytes = Some(bytes);
    }

    pub fn start_from(&mut self, objects: MemoryState) {
        self.has_given_objects |= !objects.is_empty();
        self.applied = objects;
    }

    pub fn share(&mut self, layer: &'a MemoryState) {
        self.has_given_objects |= !layer.is_empty();
        self.shared.push(layer);
    }

    pub fn view(&self) -> View<'_> {
        View {
            overlay: self,
            hidden: None,
            judged_param: OnceLock::new(),
            notes: Mutex::default(),
            secrets_read: Mutex::default(),
            subjects_read: Mutex::default(),
        }
    }

    pub fn take_preloaded(&mut self) -> MemoryState {
        std::mem::take(&mut self.preloaded)
    }

    /// Adds objects that outlast [`Self::clear`], in place of any earlier ones of their names. One of
    /// several versions, such as the CRD of an old release, takes the place of none.
    pub fn add_background(&mut self, objects: &MemoryState) {
        for (group, kind, object) in objects.all() {
            let resource = Resource::new(&group, &[], &kind, "");
            let subject = subject_of(&resource, &object);
            if !(self.ambiguous.remove(&subject) && holds(&self.background, &resource, &object)) {
                self.disputes.remove(&subject);
                self.background.insert(&group, &kind, object);
            }
        }
    }

    pub fn add_disputes(&mut self, disputes: Disputes) {
        self.disputes.extend(disputes);
    }

    /// Forgets all that was applied, preloaded or deleted.
    pub fn clear(&mut self) {
        (self.applied, self.preloaded, self.from_input, self.gone) = Default::default();
        self.before_denied.clear();
        self.ambiguous.clear();
    }

    pub fn put(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        if !identity.has_generated_name {
            let subject = query(kind, identity).subject();
            self.before_denied.remove(&subject);
            self.from_input.insert(subject);
            self.applied.insert(kind.resource.group(), kind.resource.kind(), object);
        }
    }

    /// Lets lookups find a denied object. A later copy is still no update of it, because many
    /// policies pass an update that keeps a fault.
    pub fn put_denied(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        if !identity.has_generated_name {
            let query = query(kind, identity);
            let before = self.above_base(&query);
            self.before_denied.entry(query.subject()).or_insert(before);
            self.applied.insert(kind.resource.group(), kind.resource.kind(), object);
        }
    }

    /// Of several objects with one name, the first is preloaded.
    pub fn preload(&mut self, kind: &Kind, identity: &Identity, object: StoredObject) {
        let query = query(kind, identity);
        match self.preloaded.select(&query).pop() {
            _ if identity.has_generated_name => {}
            None => self.preloaded.insert(kind.resource.group(), kind.resource.kind(), object),
            Some(first) if first.json().same_as(object.json()) => {}
            Some(_) => _ = self.ambiguous.insert(query.subject()),
        }
    }

    pub fn delete(&mut self, kind: &Kind, identity: &Identity) {
        let Identity { namespace, name, .. } = identity;
        self.applied.remove(kind.resource.group(), kind.resource.kind(), namespace, name);
        self.gone.insert(query(kind, identity).subject());
    }

    /// Returns the applied and shared objects that match the query, sorted by namespace and name.
    fn above_base(&self, query: &Query<'_>) -> Vec<StoredObject> {
        let mut found = self.applied.select(query);
        for (place, layer) in self.shared.iter().enumerate() {
            found.extend(layer.select(query).into_iter().filter(|object| {
                let (namespace, name) = (object.namespace(), object.name());
                let itself = Query::all(query.resource()).in_namespace(&namespace).named(&name);
                !self.is_replaced(&itself, &self.shared[place + 1..])
            }));
        }
        if !self.shared.is_empty() {
            found.sort_by_cached_key(|it| (it.namespace().into_owned(), it.name().into_owned()));
        }
        found
    }

    /// Whether the object with this name was deleted or applied, or is in one of `layers`.
    fn is_replaced(&self, object: &Query<'_>, layers: &[&MemoryState]) -> bool {
        let mut layers = layers.iter().copied().chain([&self.applied]);
        self.gone.contains(&object.subject()) || layers.any(|it| !it.select(object).is_empty())
    }
}

impl View<'_> {
    /// The same view, in which lookups do not find this object.
    pub fn hiding(self, kind: &Kind, identity: &Identity) -> Self {
        Self { hidden: Some(query(kind, identity).subject()), ..self }
    }

    /// Says that the object under judgment is of a kind that policies take params from.
    pub fn judge_param(&self, kind: &Kind, identity: &Identity) {
        self.judged_param.get_or_init(|| query(kind, identity).subject());
    }

    /// The notes on what the lookups so far could not know.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notes))
    }

    pub fn is_from_input(&self, kind: &Kind, identity: &Identity) -> bool {
        let (query, from_input) = (query(kind, identity), &self.overlay.from_input);
        locked(&self.subjects_read).push(Subject::of(&query));
        !identity.has_generated_name
            && !from_input.is_empty()
            && from_input.contains(&query.subject())
    }

    /// The object of this name, if there is one.
    pub fn existing(
        &self,
        kind: &Kind,
        identity: &Identity,
    ) -> Result<Option<StoredObject>, ManifestError> {
        if identity.has_generated_name {
            return Ok(None);
        }
        let (overlay, query) = (self.overlay, query(kind, identity));
        let before_denied = overlay.before_denied.get(&query.subject()).cloned();
        let mut found = before_denied.unwrap_or_else(|| overlay.above_base(&query));
        if let Some(base) = overlay.base
            && found.is_empty()
            && !overlay.gone.contains(&query.subject())
        {
            found = base.find(&query, Instant::now() + DEFAULT_TIMEOUT).map_err(|cause| {
                ManifestError::Lookup { resource: Box::new(kind.resource.clone()), cause }
            })?;
        }
        self.note_read(&query, &found);
        Ok(found.pop())
    }

    /// The Secrets that were found through this view.
    pub fn into_secrets_read(self) -> Vec<StoredObject> {
        self.secrets_read.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Everything that was looked up through this view so far.
    pub fn take_subjects_read(&self) -> Vec<Subject> {
        std::mem::take(&mut locked(&self.subjects_read))
    }

    fn note_read(&self, query: &Query<'_>, found: &[StoredObject]) {
        locked(&self.subjects_read).push(Subject::of(query));
        if (query.resource().group(), query.resource().kind()) == ("", "Secret") {
            locked(&self.secrets_read).extend_from_slice(found);
        }
    }

    /// The objects that match the query and whose turn has not come. A lookup by name finds those of
    /// the early kinds, and only a binding finds params. Any other list would let an object conflict
    /// with later ones.
    fn preloaded(&self, query: &Query<'_>) -> Vec<StoredObject> {
        let overlay = self.overlay;
        let resource = query.resource();
        let counts =
            if is_early(resource) { query.name().is_some() } else { resource.watched().is_some() };
        if !counts {
            return Vec::new();
        }
        let mut found = overlay.preloaded.select(query);
        if found.is_empty() && !overlay.disputes.is_empty() {
            let subject = query.in_namespace(query.namespace().unwrap_or_default()).subject();
            locked(&self.notes).extend(overlay.disputes.get(&subject).cloned());
        }
        let background = overlay.background.select(query).into_iter();
        found.extend(background.filter(|object| !holds(&overlay.preloaded, resource, object)));
        found.retain(|object| {
            !holds(&overlay.applied, resource, object)
                && self.judged_param.get().is_none_or(|own| *own != subject_of(resource, object))
        });
        found
    }

    /// Answers a query by laying the overlay over `base`, the objects that the base source found
    /// for it.
    fn over(&self, query: &Query<'_>, mut base: Vec<StoredObject>) -> Vec<StoredObject> {
        let overlay = self.overlay;
        let applied = overlay.above_base(query);
        let preloaded = self.preloaded(query);
        if applied.is_empty() && query.name().is_some() && !preloaded.is_empty() {
            self.note_read(query, &preloaded);
            return preloaded;
        }
        // A Namespace or a param stays visible, because the policies that judge it may need it.
        let is_namespace_or_param = query.resource().watched().is_some();
        let hidden = if is_namespace_or_param { None } else { self.hidden.as_ref() };
        // An applied object replaces the base object of the same name, even if the selector does
        // not match the applied object.
        let may_replace = !applied.is_empty() || query.selector().is_some();
        if hidden.is_some() || !overlay.gone.is_empty() || may_replace {
            base.retain(|object| {
                let (namespace, name) = (object.namespace(), object.name());
                let itself = Query::all(query.resource()).in_namespace(&namespace).named(&name);
                hidden != Some(&itself.subject()) && !overlay.is_replaced(&itself, &overlay.shared)
            });
        }
        if !preloaded.is_empty() && query.name().is_none() {
            let subject = |object: &StoredObject| subject_of(query.resource(), object);
            let replaced = HashSet::<_>::from_iter(preloaded.iter().map(subject));
            base.retain(|object| !replaced.contains(&subject(object)));
            base.extend(preloaded);
        }
        base.extend(applied);
        self.note_read(query, &base);
        base
    }
}

impl ClusterState for View<'_> {
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError> {
        let found = match self.overlay.base {
            Some(base) => base.find(query, deadline)?,
            None => Vec::new(),
        };
        locked(&self.overlay.answers).insert(query.key(), &found);
        Ok(self.over(query, found))
    }

    fn try_find(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        let remembered = || locked(&self.overlay.answers).get(&query.key());
        let found = match self.overlay.base {
            Some(base) => base.try_find(query).or_else(remembered)?,
            None => Vec::new(),
        };
        Some(self.over(query, found))
    }

    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError> {
        locked(&self.subjects_read).push(Subject::group(of.group));
        let Overlay { base, shared, applied, preloaded, background, .. } = self.overlay;
        let layers =
            [applied, preloaded, background].into_iter().chain(shared.iter().rev().copied());
        let kinds = layers.filter_map(|layer| layer.try_kind(of).flatten());
        let applied = kinds.min_by_key(|kind| kind.is_guessed);
        let is_certain = applied.as_ref().is_some_and(|kind| !kind.is_guessed);
        match base {
            Some(base) if !is_certain => Ok(base.kind(of, deadline)?.or(applied)),
            _ => Ok(applied),
        }
    }

    fn try_kind(&self, _: TypeName<'_>) -> Option<Option<Kind>> {
        None
    }

    fn describe(&self, path: &str, deadline: Instant) -> Result<Option<StoredObject>, StateError> {
        self.overlay.base.map_or(Ok(None), |base| base.describe(path, deadline))
    }

    fn is_complete(&self) -> bool {
        self.overlay.base.is_some_and(ClusterState::is_complete)
    }

    fn knows_every_kind(&self) -> bool {
        self.overlay.base.is_some_and(ClusterState::knows_every_kind)
    }

    fn has_given_objects(&self) -> bool {
        self.overlay.has_given_objects
    }
}
