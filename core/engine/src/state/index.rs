//! The objects of one kind in one namespace, by name and by label.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use doorward_object::json::Json;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::metadata::label;

use super::{Query, StoredObject};

#[derive(Debug, Default)]
pub(super) struct Objects {
    by_name: BTreeMap<String, StoredObject>,
    /// The label index. It is built for the first query that has a selector, and kept current from
    /// then on.
    index: Mutex<Option<Box<Index>>>,
}

impl Clone for Objects {
    fn clone(&self) -> Self {
        Self { by_name: self.by_name.clone(), index: Mutex::default() }
    }
}

impl Objects {
    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn insert(&mut self, object: StoredObject) {
        let name = object.name().into_owned();
        self.remove(&name);
        if let Some(index) = self.index().as_mut() {
            index.add(&name, &object);
        }
        self.by_name.insert(name, object);
    }

    pub(super) fn remove(&mut self, name: &str) {
        if let (Some(object), Some(index)) = (self.by_name.remove(name), self.index().as_mut()) {
            index.remove(name, &object);
        }
    }

    /// Appends the objects that match the query to `found`, in the order of their names.
    pub(super) fn select(&self, query: &Query<'_>, found: &mut Vec<StoredObject>) {
        match (query.name(), query.selector()) {
            (Some(name), selector) => {
                let is_selected =
                    |object: &&StoredObject| selector.is_none_or(|by| selects(by, object));
                found.extend(self.by_name.get(name).filter(is_selected).cloned());
            }
            (None, None) => found.extend(self.by_name.values().cloned()),
            (None, Some(selector)) => {
                let mut index = self.index();
                let index = index.get_or_insert_with(|| Index::of(&self.by_name).into());
                let names = index.selected_by(selector, &self.by_name);
                found.extend(names.iter().filter_map(|name| self.by_name.get(name)).cloned());
            }
        }
    }

    fn index(&self) -> MutexGuard<'_, Option<Box<Index>>> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Object names by label and by selector, so that neither a repeated query nor a new selector has
/// to scan all objects.
#[derive(Debug, Default)]
struct Index {
    by_label: HashMap<Label, Names>,
    /// The matches of each selector that was queried. Selectors come only from policies, so there
    /// are few of them.
    by_selector: HashMap<LabelSelector, Names>,
}

/// A label key with a specific value, or with `None` for any value.
type Label = (String, Option<String>);
type Names = BTreeSet<String>;

impl Index {
    fn of(objects: &BTreeMap<String, StoredObject>) -> Self {
        let mut index = Self::default();
        for (name, object) in objects {
            index.add(name, object);
        }
        index
    }

    fn add(&mut self, name: &str, object: &StoredObject) {
        for label in labels(object) {
            self.by_label.entry(label).or_default().insert(name.to_owned());
        }
        for (selector, names) in &mut self.by_selector {
            if selects(selector, object) {
                names.insert(name.to_owned());
            }
        }
    }

    fn remove(&mut self, name: &str, object: &StoredObject) {
        for label in labels(object) {
            // Label values such as hashes never come back, so an empty entry must not stay.
            if let Entry::Occupied(mut names) = self.by_label.entry(label) {
                names.get_mut().remove(name);
                if names.get().is_empty() {
                    names.remove();
                }
            }
        }
        for names in self.by_selector.values_mut() {
            names.remove(name);
        }
    }

    fn selected_by(
        &mut self,
        selector: &LabelSelector,
        objects: &BTreeMap<String, StoredObject>,
    ) -> &Names {
        if !self.by_selector.contains_key(selector) {
            let candidates = self.candidates(selector).unwrap_or_else(|| objects.keys().collect());
            let is_selected =
                |name: &&String| objects.get(*name).is_some_and(|object| selects(selector, object));
            let names = candidates.into_iter().filter(is_selected).cloned().collect();
            self.by_selector.insert(selector.clone(), names);
        }
        &self.by_selector[selector]
    }

    /// Returns the names of the objects that meet the selector's narrowest requirement for a label.
    /// Returns `None` if the selector only excludes labels.
    fn candidates(&self, selector: &LabelSelector) -> Option<Vec<&String>> {
        let names = |key: &str, value| self.by_label.get(&(key.to_owned(), value));
        let each = selector.required_labels().map(|(key, values)| match values {
            Some(values) => {
                values.iter().filter_map(|value| names(key, Some(value.clone()))).collect()
            }
            None => Vec::from_iter(names(key, None)),
        });
        let narrowest = each.min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>())?;
        Some(narrowest.into_iter().flatten().collect())
    }
}

fn selects(selector: &LabelSelector, object: &StoredObject) -> bool {
    selector.matches(|key| label(object.json(), key))
}

fn labels(object: &StoredObject) -> impl Iterator<Item = Label> {
    let members = object.json().find(&["metadata", "labels"]).into_iter().flat_map(Json::members);
    members.flat_map(|(key, value)| {
        [(key.to_string(), None), (key.into_owned(), value.as_str().map(String::from))]
    })
}

#[cfg(test)]
mod tests {
    use doorward_object::json::Document;
    use serde_json::json;

    use super::*;
    use crate::state::Resource;

    #[test]
    fn the_index_selects_what_a_scan_would_while_objects_change() {
        let selectors = [
            json!({"matchLabels": {"a": "1"}}),
            json!({"matchLabels": {"a": "1", "b": ""}}),
            json!({"matchExpressions": [{"key": "a", "operator": "In", "values": ["2", "0", "2"]}]}),
            json!({"matchExpressions": [{"key": "b", "operator": "Exists"}]}),
            json!({"matchExpressions": [{"key": "b", "operator": "DoesNotExist"}]}),
            json!({"matchLabels": {"b": ""}, "matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["1"]}]}),
        ];
        let selectors =
            selectors.map(|selector| serde_json::from_value::<LabelSelector>(selector).unwrap());
        let mut objects = Objects::default();
        let resource = Resource::namespaces();
        let mut selected = 0;
        for step in 0..100 {
            let mut labels = json!({"a": (step % 3).to_string()});
            if step % 4 < 2 {
                labels["b"] = "".into();
            }
            let object = json!({"metadata": {"name": (step % 7).to_string(), "labels": labels}});
            objects.insert(StoredObject::new(Document::parse(object.to_string()).unwrap()));
            objects.remove(&(step * 3 % 11).to_string());
            for selector in &selectors {
                let query = Query::all(&resource).selecting(selector);
                let mut found = Vec::new();
                objects.select(&query, &mut found);
                let scanned = objects.by_name.values().filter(|object| selects(selector, object));
                let names = found.iter().map(StoredObject::name);
                assert!(names.eq(scanned.map(StoredObject::name)), "{selector} at step {step}");
                selected += found.len();
            }
        }
        assert!(selected > 500);
    }

    #[test]
    fn the_index_forgets_a_label_value_that_no_object_has() {
        let mut index = Index::default();
        for hash in 0..10 {
            let object = json!({"metadata": {"name": "a", "labels": {"hash": hash.to_string()}}});
            let object = StoredObject::new(Document::parse(object.to_string()).unwrap());
            index.add("a", &object);
            assert_eq!(index.by_label.len(), 2, "the key, and the key with its value");
            index.remove("a", &object);
        }
    }
}
