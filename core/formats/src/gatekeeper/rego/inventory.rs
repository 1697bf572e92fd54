//! Answers a template's reads of `data.inventory` from the engine's state.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashSet;

use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::Fault;
use doorward_object::json::Json;
use doorward_object::kubernetes::names::{PATH_SEGMENT, is_label};
use doorward_object::schema::{Kind, TypeName};
use doorward_rego::{Error, Wanted};
use typed_arena::Arena;

use super::Synced;
use crate::cel_policy::run::Session;

/// The inventory of one evaluation.
pub(super) struct Inventory<'s, 'c> {
    pub session: &'s Session<'c>,
    pub synced: &'s Synced,
    /// The results of lookups, which values borrow from.
    pub found: &'s OnceCell<Arena<Vec<StoredObject>>>,
}

impl Inventory<'_, '_> {
    fn find(&self, wanted: &Wanted<'_>) -> Result<Vec<StoredObject>, Fault> {
        let lookups = &self.session.context.host.lookups;
        // In a suite of gator, the inventory has whatever the case gives.
        if let Some(objects) = lookups.made_up_objects() {
            return Ok(objects);
        }
        // A template would take an empty inventory for proof that there is no such object.
        if !lookups.has_source() {
            return Err(Fault::failed(
                "it reads data.inventory, and no source of cluster state is configured; set state.kubeconfig, state.in_cluster or state.files",
            ));
        }
        // These may come from the object under review, and they become parts of a URL.
        if !wanted.namespace.is_none_or(is_label)
            || !wanted.name.is_none_or(|name| !name.is_empty() && PATH_SEGMENT.accepts(name))
        {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for kind in self.synced.kinds.iter().filter(|kind| is_of_type(wanted, kind.type_name())) {
            all.extend(self.objects_of(kind, wanted)?);
        }
        // State from files gives the same object for each version of its kind.
        if self.synced.kinds.len() > 1 {
            let mut seen = HashSet::new();
            all.retain(|object| seen.insert(object.json().raw().as_ptr()));
        }
        if !self.synced.excluded.is_empty() {
            all.retain(|object| !self.is_excluded(object));
        }
        Ok(all)
    }

    fn is_excluded(&self, object: &StoredObject) -> bool {
        let is_namespace =
            object.json().get("kind").is_some_and(|kind| kind.is_string("Namespace"));
        let name = if is_namespace { object.name() } else { object.namespace() };
        !name.is_empty() && self.synced.excluded.iter().any(|pattern| pattern.matches(&name))
    }

    fn objects_of(&self, kind: &Kind, wanted: &Wanted<'_>) -> Result<Vec<StoredObject>, Fault> {
        let context = self.session.context;
        let lookups = &context.host.lookups;
        let actual = match kind.is_guessed {
            true => lookups.kind(kind.type_name())?.map(Cow::Owned),
            false => Some(Cow::Borrowed(kind)),
        };
        context.note_missing_state(&kind.resource);
        // A kind that the cluster does not serve has no objects.
        let has_scope =
            |kind: &Kind| wanted.is_namespaced.is_none_or(|is| is == kind.is_namespaced);
        let Some(actual) = actual.filter(|kind| has_scope(kind)) else {
            return Ok(Vec::new());
        };
        let resource = actual.resource.as_inventory();
        let mut query = Query::all(&resource);
        query = wanted.namespace.map_or(query, |namespace| query.in_namespace(namespace));
        query = wanted.name.map_or(query, |name| query.named(name));
        lookups.find_recent(&query)
    }
}

fn is_of_type(wanted: &Wanted<'_>, of: TypeName<'_>) -> bool {
    wanted.kind.is_none_or(|kind| kind == of.kind)
        && wanted.api_version.is_none_or(|api_version| TypeName::new(api_version, of.kind) == of)
}

impl<'s> doorward_rego::Inventory<'s> for Inventory<'s, '_> {
    fn objects(&self, wanted: &Wanted<'_>) -> Result<Vec<Json<'s>>, Error> {
        let objects = self.find(wanted).map_err(|fault| {
            self.session.stop(fault);
            Error::Interrupted
        })?;
        Ok(self
            .found
            .get_or_init(Arena::new)
            .alloc(objects)
            .iter()
            .map(StoredObject::json)
            .collect())
    }
}
