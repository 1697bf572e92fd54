//! Cluster state held in memory, as `--state` gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use doorward_object::field::Edits;
use doorward_object::schema::{Kind, Resource, TypeName};
use doorward_object::source::{self, File, FileError, Object};
use doorward_object::text::SourceError;

use super::index::Objects;
use super::{ClusterState, Query, StateError, StoredObject};

type ByName<T> = BTreeMap<String, T>;

/// Objects by group, kind, namespace and name. The API version is ignored.
#[derive(Clone, Debug, Default)]
pub struct MemoryState {
    groups: ByName<ByName<ByName<Objects>>>,
    /// For each group and kind, the names of the CRDs that define it or once defined it.
    definers: BTreeMap<GroupKind, BTreeSet<String>>,
}

/// The type that a CRD defines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct GroupKind {
    group: String,
    kind: String,
}

impl MemoryState {
    /// Reads files and folders of objects. If two objects have the same name, the later one wins.
    pub fn load(paths: &[PathBuf]) -> Result<Self, FileError> {
        let mut state = Self::default();
        for path in source::files_to_read(paths)? {
            let file = File::read(path)?;
            let added = file.each_object(|document, object| {
                let start = document.span_of(object.json).start;
                state.add(object, "default").map_err(|problem| SourceError::new(start, problem))
            });
            added.map_err(|error| FileError::new(&file.path, error.describe(&file.text)))?;
        }
        Ok(state)
    }

    /// Adds an object from a manifest. An object of a built-in namespaced kind that states no
    /// namespace goes into `namespace`, as with kubectl.
    pub fn add(&mut self, object: &Object<'_>, namespace: &str) -> Result<(), &'static str> {
        let mut stored = StoredObject::copy_of(object.json);
        let of = object.type_name();
        if stored.name().is_empty() {
            return Err("an object of cluster state needs a metadata.name");
        }
        if stored.namespace().is_empty()
            && Kind::built_in(of).is_some_and(|kind| kind.is_namespaced)
        {
            let mut edits = Edits::new(Some(object.json));
            let placed =
                edits.set(["metadata", "namespace"], namespace).and_then(|()| edits.object());
            stored = placed.map_or(stored, StoredObject::new);
        }
        self.insert(of.group, of.kind, stored);
        Ok(())
    }

    /// Adds an object, replacing any object with the same name.
    pub fn insert(&mut self, group: &str, kind: &str, object: StoredObject) {
        if kind == "CustomResourceDefinition" {
            let text_at =
                |path: &[&str]| object.json().find_str(path).unwrap_or_default().into_owned();
            let defined = GroupKind {
                group: text_at(&["spec", "group"]),
                kind: text_at(&["spec", "names", "kind"]),
            };
            self.definers.entry(defined).or_default().insert(object.name().into_owned());
        }
        let kinds = self.groups.entry(group.to_owned()).or_default();
        let namespaces = kinds.entry(kind.to_owned()).or_default();
        namespaces.entry(object.namespace().into_owned()).or_default().insert(object);
    }

    /// Forgets an object.
    pub fn remove(&mut self, group: &str, kind: &str, namespace: &str, name: &str) {
        let Some(namespaces) = self.groups.get_mut(group).and_then(|kinds| kinds.get_mut(kind))
        else {
            return;
        };
        if namespaces.get_mut(namespace).is_some_and(|names| {
            names.remove(name);
            names.is_empty()
        }) {
            namespaces.remove(namespace);
        }
    }

    /// Every object, with its group and its kind.
    pub fn all(&self) -> Vec<(String, String, StoredObject)> {
        let kinds = self
            .groups
            .iter()
            .flat_map(|(group, kinds)| kinds.keys().map(move |kind| (group, kind)));
        let objects = kinds.flat_map(|(group, kind)| {
            let objects = self.select(&Query::all(&Resource::new(group, &[], kind, "")));
            objects.into_iter().map(|object| (group.clone(), kind.clone(), object))
        });
        objects.collect()
    }

    /// The CRD that defines a kind, and what it says of the kind.
    pub fn definition_of(&self, of: TypeName<'_>) -> Option<(Kind, StoredObject)> {
        let resource = Resource::definitions();
        let wanted = GroupKind { group: of.group.to_owned(), kind: of.kind.to_owned() };
        let names = self.definers.get(&wanted).into_iter().flatten();
        let mut definitions =
            names.flat_map(|name| self.select(&Query::all(&resource).named(name)));
        definitions
            .find_map(|definition| Some((Kind::defined_by(definition.json(), of)?, definition)))
    }

    /// The kind whose resource is `of.kind`, by a CRD or else by a guess.
    fn kind_named(&self, of: TypeName<'_>) -> Option<&str> {
        let name = format!("{}.{}", of.kind, of.group);
        let defined = self.definers.iter().find(|(_, names)| names.contains(&name));
        let mut stored = self.groups.get(of.group).into_iter().flat_map(BTreeMap::keys);
        let is_meant = |kind: &&String| {
            Kind::guess(TypeName { kind, ..of }, true).resource.plural() == of.kind
        };
        defined
            .map(|(defined, _)| &defined.kind)
            .or_else(|| stored.find(is_meant))
            .map(String::as_str)
    }

    /// Whether the state holds no object.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Returns the objects that match the query, sorted by namespace and name.
    pub fn select(&self, query: &Query<'_>) -> Vec<StoredObject> {
        let resource = query.resource();
        let namespaces = self.groups.get(resource.group()).and_then(|all| all.get(resource.kind()));
        let mut found = Vec::new();
        for objects in namespaces.into_iter().flat_map(|all| one_or_all(all, query.namespace())) {
            objects.select(query, &mut found);
        }
        found
    }
}

fn one_or_all<'a, T>(
    map: &'a ByName<T>,
    name: Option<&str>,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let all = name.is_none().then(|| map.values());
    name.and_then(|name| map.get(name)).into_iter().chain(all.into_iter().flatten())
}

impl ClusterState for MemoryState {
    fn find(&self, query: &Query<'_>, _: Instant) -> Result<Vec<StoredObject>, StateError> {
        Ok(self.select(query))
    }

    fn try_find(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        Some(self.select(query))
    }

    fn kind(&self, of: TypeName<'_>, _: Instant) -> Result<Option<Kind>, StateError> {
        Ok(self.try_kind(of).flatten())
    }

    /// If the state has no CRD for the kind, the kind is taken to be namespaced if its objects have
    /// a namespace.
    fn try_kind(&self, of: TypeName<'_>) -> Option<Option<Kind>> {
        let of = if of.is_plural() {
            TypeName { kind: self.kind_named(of).unwrap_or_default(), ..of }
        } else {
            of
        };
        let defined = self.definition_of(of).map(|(kind, _)| kind);
        Some(defined.or_else(|| {
            let (last_namespace, _) = self.groups.get(of.group)?.get(of.kind)?.last_key_value()?;
            Some(Kind::guess(of, !last_namespace.is_empty()))
        }))
    }
}
