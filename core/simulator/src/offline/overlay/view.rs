//! Answers the lookups of one judgment from the overlay, and notes what was read.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use doorward_engine::DEFAULT_TIMEOUT;
use doorward_engine::state::{ClusterState, Query, QueryKey, StateError, StoredObject};
use doorward_object::json::Document;
use doorward_object::schema::{Kind, TypeName};

use super::{Overlay, holds, locked, query, subject_of};
use crate::apiserver::{Exposure, Identity, ManifestError};
use crate::offline::preload::is_early;
use crate::offline::writes::Subject;

/// The overlay as the policies see it while they judge one manifest.
pub(in crate::offline) struct View<'a> {
    overlay: &'a Overlay<'a>,
    /// The object under audit. Lookups do not find it, so that it cannot conflict with itself.
    hidden: Option<QueryKey>,
    /// The namespace of that object, and what the lookups have found that is private to others.
    exposure: Option<(String, Mutex<Exposure>)>,
    /// The param that is being judged. It does not exist yet for its own admission.
    judged_param: OnceLock<QueryKey>,
    notes: Mutex<Vec<String>>,
    secrets_read: Mutex<Vec<StoredObject>>,
    subjects_read: Mutex<Vec<Subject>>,
}

impl<'a> View<'a> {
    pub(super) fn of(overlay: &'a Overlay<'a>) -> Self {
        Self {
            overlay,
            hidden: None,
            exposure: None,
            judged_param: OnceLock::new(),
            notes: Mutex::default(),
            secrets_read: Mutex::default(),
            subjects_read: Mutex::default(),
        }
    }

    /// The same view, in which lookups do not find this object.
    pub(crate) fn hiding(self, kind: &Kind, identity: &Identity) -> Self {
        let exposure = Some((identity.namespace.clone(), Mutex::default()));
        Self { hidden: Some(query(kind, identity).subject()), exposure, ..self }
    }

    /// What the lookups for the hidden object have exposed.
    pub(crate) fn exposure(&self) -> Exposure {
        self.exposure.as_ref().map_or(Exposure::All, |(_, exposure)| *locked(exposure))
    }

    /// Says that the object under judgment is of a kind that policies take params from.
    pub(crate) fn judge_param(&self, kind: &Kind, identity: &Identity) {
        self.judged_param.get_or_init(|| query(kind, identity).subject());
    }

    /// The notes on what the lookups so far could not know.
    pub(crate) fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notes))
    }

    pub(crate) fn is_from_input(&self, kind: &Kind, identity: &Identity) -> bool {
        let query = query(kind, identity);
        let from_input = &self.overlay.from_input;
        locked(&self.subjects_read).push(Subject::of(&query));
        !identity.has_generated_name
            && !from_input.is_empty()
            && from_input.contains(&query.subject())
    }

    /// The object of this name, if there is one.
    pub(crate) fn existing(
        &self,
        kind: &Kind,
        identity: &Identity,
    ) -> Result<Option<StoredObject>, ManifestError> {
        if identity.has_generated_name {
            return Ok(None);
        }
        let overlay = self.overlay;
        let query = query(kind, identity);
        let subject = query.subject();
        let mut found = match overlay.remembered.get(&subject) {
            Some(text) => vec![StoredObject::new(Document::parse(text.to_string())?)],
            None => overlay
                .before_denied
                .get(&subject)
                .cloned()
                .unwrap_or_else(|| overlay.above_base(&query)),
        };
        if let Some(base) = overlay.base
            && found.is_empty()
            && !overlay.gone.contains(&subject)
        {
            found = base.find(&query, Instant::now() + DEFAULT_TIMEOUT).map_err(|cause| {
                ManifestError::Lookup { resource: Box::new(kind.resource.clone()), cause }
            })?;
        }
        self.note_read(&query, &found);
        Ok(found.pop())
    }

    /// The Secrets that were found through this view.
    pub(crate) fn into_secrets_read(self) -> Vec<StoredObject> {
        self.secrets_read.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Everything that was looked up through this view so far.
    pub(in crate::offline) fn take_subjects_read(&self) -> Vec<Subject> {
        std::mem::take(&mut locked(&self.subjects_read))
    }

    fn note_read(&self, query: &Query<'_>, found: &[StoredObject]) {
        locked(&self.subjects_read).push(Subject::of(query));
        if let Some((home, exposure)) = &self.exposure {
            let mut exposure = locked(exposure);
            let each =
                found.iter().map(|object| Exposure::by(query.resource(), object.json(), home));
            *exposure = each.fold(*exposure, Ord::max);
        }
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
        let counts = if is_early(resource) { query.name().is_some() } else { resource.is_param() };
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
                let namespace = object.namespace();
                let name = object.name();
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
