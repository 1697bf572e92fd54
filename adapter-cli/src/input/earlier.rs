//! The manifests of `--base`, which stand for the stored objects.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use doorward_engine::state::StoredObject;
use doorward_object::json::Json;

use crate::render::Head;

/// Within what an object's name is unique.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// A file or a root, as reports show it.
    Path(Arc<str>),
    Cluster(Arc<str>),
}

/// A manifest of the base that the API server would have taken.
pub(crate) type Recorded = (Scope, Head, StoredObject);

/// What a reader has to do with a base.
#[derive(Default)]
pub(crate) enum Memory<'a> {
    #[default]
    None,
    /// The input is the base.
    Recording(&'a mut Vec<Recorded>),
    Comparing(&'a Earlier),
}

#[derive(Default)]
pub(crate) struct Earlier {
    kept: HashMap<(Scope, Head), StoredObject>,
    /// The manifests of the files and roots that are gone, and may have been renamed. Of several with one
    /// name, none counts.
    moved: HashMap<Head, Option<StoredObject>>,
}

impl<'a> Memory<'a> {
    pub fn reborrow(&mut self) -> Memory<'_> {
        match self {
            Self::None => Memory::None,
            Self::Recording(recorded) => Memory::Recording(recorded),
            Self::Comparing(earlier) => Memory::Comparing(earlier),
        }
    }

    pub(super) fn earlier(&self) -> Option<&'a Earlier> {
        if let Self::Comparing(earlier) = self { Some(earlier) } else { None }
    }
}

impl Earlier {
    /// `translate` tells whether the input has lost a scope of the base, and its name there.
    pub fn of(recorded: Vec<Recorded>, translate: impl Fn(&Scope) -> (bool, Scope)) -> Self {
        let mut earlier = Self::default();
        let mut scopes = HashMap::new();
        for (scope, head, manifest) in recorded {
            let (has_gone, scope) = scopes.entry(scope).or_insert_with_key(&translate);
            if !*has_gone {
                earlier.kept.insert((scope.clone(), head), manifest);
                continue;
            }
            match earlier.moved.entry(head) {
                Entry::Vacant(place) => drop(place.insert(Some(manifest))),
                Entry::Occupied(mut place) => drop(place.insert(None)),
            }
        }
        earlier
    }

    /// The earlier version of a manifest. One that has not changed has none: it is judged as it was in the
    /// base, and so gets the same findings unless something around it has changed.
    pub(super) fn version_of(
        &self,
        scope: &Scope,
        head: Head,
        manifest: Json<'_>,
    ) -> Option<Json<'_>> {
        let key = (scope.clone(), head);
        let found = self.kept.get(&key).or_else(|| self.moved.get(&key.1)?.as_ref())?;
        Some(found.json()).filter(|earlier| !earlier.same_as(manifest))
    }
}
