//! Cluster state held in memory, as `--state` gives it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use super::{ClusterState, Query, StateError, StoredObject};
use crate::manifest::{self, FileError, Object};
use crate::source::SourceError;

type ByName<T> = BTreeMap<String, T>;

/// Objects by group, kind, namespace and name. The version plays no part.
#[derive(Clone, Debug, Default)]
pub struct MemoryState {
    groups: ByName<ByName<ByName<ByName<StoredObject>>>>,
}

impl MemoryState {
    /// Reads files and folders of objects. Of two objects with one name the later counts.
    pub fn load(paths: &[PathBuf]) -> Result<Self, FileError> {
        let mut state = Self::default();
        manifest::each_object(paths, |_, document, object| {
            state
                .add(object)
                .map_err(|problem| SourceError::new(document.span_of(object.json).start, problem))
        })?;
        Ok(state)
    }

    /// Adds an object of a manifest.
    pub fn add(&mut self, object: &Object<'_>) -> Result<(), &'static str> {
        let stored = StoredObject::copy_of(object.json);
        if stored.name().is_empty() {
            return Err("an object of cluster state needs a metadata.name");
        }
        self.insert(manifest::split_api_version(&object.api_version).0, &object.kind, stored);
        Ok(())
    }

    /// Adds an object, or replaces the one of its name.
    pub fn insert(&mut self, group: &str, kind: &str, object: StoredObject) {
        let kinds = self.groups.entry(group.to_owned()).or_default();
        let namespaces = kinds.entry(kind.to_owned()).or_default();
        let names = namespaces.entry(object.namespace().into_owned()).or_default();
        names.insert(object.name().into_owned(), object);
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

    /// The objects asked for, by namespace and name.
    pub fn select(&self, query: &Query<'_>) -> Vec<StoredObject> {
        let resource = query.resource();
        let namespaces = self.groups.get(resource.group()).and_then(|all| all.get(resource.kind()));
        namespaces
            .into_iter()
            .flat_map(|namespaces| one_or_all(namespaces, query.namespace()))
            .flat_map(|names| one_or_all(names, query.name()))
            .cloned()
            .collect()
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

    fn find_at_once(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        Some(self.select(query))
    }
}
