//! The manifests of `--base`, which stand for the stored objects.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use doorward_engine::state::StoredObject;
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::source::Counterpart;

use crate::memo::Memo;
use crate::render::{Draft, Head, Variables};

/// Within what an object's name is unique.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// A file or a root, as reports show it.
    Path(Arc<str>),
    Cluster(Arc<str>),
}

/// A manifest of the base that the API server would have taken.
pub(crate) type Recorded = (Scope, Head, Manifest);

pub(crate) struct Manifest {
    pub object: StoredObject,
    pub variables: Variables,
}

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
    manifests: HashMap<Head, Vec<(Scope, Manifest)>>,
    /// The objects of the input's roots and clusters.
    built: HashSet<(Scope, Head)>,
    /// The objects in those of the input's files that have been looked into.
    written: Memo<Arc<str>, Arc<HashSet<Head>>>,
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
    /// The scopes of `recorded` have the names that they have in the input.
    pub fn of(recorded: impl Iterator<Item = Recorded>, built: HashSet<(Scope, Head)>) -> Self {
        let mut earlier = Self { built, ..Self::default() };
        for (scope, head, manifest) in recorded {
            let versions = earlier.manifests.entry(head).or_default();
            versions.retain(|(own, _)| *own != scope);
            versions.push((scope, manifest));
        }
        earlier
    }

    /// The earlier version of a manifest. One that has not changed has none: it is judged as it was in the
    /// base, and so gets the same findings unless something around it has changed.
    pub(super) fn version_of(
        &self,
        scope: &Scope,
        head: &Head,
        manifest: Json<'_>,
    ) -> Option<StoredObject> {
        let versions = self.manifests.get(head)?;
        // An object that has left one place and appears in another has moved. If it has left several, none counts.
        let moved = || {
            let mut gone = versions.iter().filter(|(own, _)| !self.still_has(own, head));
            gone.next().filter(|_| gone.next().is_none())
        };
        let (_, found) = versions.iter().find(|(own, _)| own == scope).or_else(moved)?;
        let earlier = match found.variables {
            Variables::Unknown => with_values_of(found.object.json(), manifest)?,
            _ => found.object.clone(),
        };
        Some(earlier).filter(|earlier| !earlier.json().same_as(manifest))
    }

    fn still_has(&self, scope: &Scope, head: &Head) -> bool {
        let in_file = |file: &Arc<str>| {
            let heads = self.written.get(Arc::clone(file), || {
                Arc::new(
                    Draft::all_of(Path::new(&**file)).iter().flatten().map(Draft::head).collect(),
                )
            });
            heads.contains(head)
                || heads.contains(&Head { namespace: String::new(), ..head.clone() })
        };
        self.built.contains(&(scope.clone(), head.clone()))
            || matches!(scope, Scope::Path(file) if in_file(file))
    }
}

/// Takes each value with an unknown variable to have been what it is now, if it can have been.
fn with_values_of(earlier: Json<'_>, manifest: Json<'_>) -> Option<StoredObject> {
    let changes = earlier.descendants().filter_map(|old| {
        let text = old.as_str()?;
        let (start, _) = text.split_once("${")?;
        let (_, end) = text.rsplit_once('}')?;
        let field = FieldPath::between(earlier, old);
        let new = Counterpart::of(&field, earlier, manifest);
        let written = new.value.as_str().unwrap_or(new.value.raw().into());
        let fits = written.starts_with(start) && written.ends_with(end);
        (fits && new.depth == field.0.len()).then(|| (old, new.value.raw()))
    });
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|(old, _)| old.ordinal());
    Document::parse(earlier.with_replaced(changes)).ok().map(StoredObject::new)
}
