//! What the roots of a repository may take from each other.
//!
//! An object that only one root has, or that all have alike, is the one that any cluster will get.
//! Where roots differ, they are environments, and none may be judged by another's object.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use doorward_engine::state::{MemoryState, Query, QueryKey, StoredObject};
use doorward_object::json::{Document, Json};
use doorward_object::schema::Resource;
use doorward_object::text;
use serde_json::Value;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

/// The note for each object on which the roots differ in a way that may matter.
pub(super) type Disputes = HashMap<QueryKey, String>;

/// Each root's copy of an object, by group, kind, namespace and name.
#[derive(Default)]
pub(super) struct Offers(BTreeMap<[String; 4], Vec<StoredObject>>);

impl Offers {
    pub(super) fn add(&mut self, root: &MemoryState) {
        for (group, kind, object) in root.all() {
            let key = [group, kind, object.namespace().into_owned(), object.name().into_owned()];
            let copies = self.0.entry(key).or_default();
            if copies.last().is_none_or(|last| last.json().raw() != object.json().raw()) {
                copies.push(object);
            }
        }
    }

    pub(super) fn settle(self) -> (MemoryState, Disputes) {
        let mut agreed = MemoryState::default();
        let mut disputes = Disputes::new();
        for ([group, kind, namespace, name], copies) in self.0 {
            let common = common_part(&copies);
            let keeps_levels = |common: &StoredObject| {
                copies.iter().all(|copy| security_labels(copy) == security_labels(common))
            };
            if !common.as_ref().is_some_and(keeps_levels) {
                let resource = Resource::new(&group, &[], &kind, "");
                let subject = Query::all(&resource).in_namespace(&namespace).named(&name).subject();
                let note = format!(
                    "the roots define the {kind} {} differently, so the objects of other roots are judged without what differs",
                    text::quoted(&name)
                );
                disputes.insert(subject, note);
            }
            if let Some(common) = common {
                agreed.insert(&group, &kind, common);
            }
        }
        (agreed, disputes)
    }
}

fn security_labels(object: &StoredObject) -> BTreeMap<Cow<'_, str>, &str> {
    let labels = object.json().find(&["metadata", "labels"]).into_iter().flat_map(Json::members);
    let own = labels.filter(|(key, _)| key.starts_with("pod-security.kubernetes.io/"));
    own.map(|(key, value)| (key, value.raw())).collect()
}

/// The object with the labels and annotations that all copies have, unless they differ in content.
fn common_part(copies: &[StoredObject]) -> Option<StoredObject> {
    let (first, others) = copies.split_first()?;
    if others.is_empty() {
        return Some(first.clone());
    }
    let split = |copy: &StoredObject| {
        let mut content = copy.json().to_tree()?;
        let metadata = content.get_mut("metadata")?.take();
        Some((content, metadata))
    };
    let (mut content, mut metadata) = split(first)?;
    for other in others {
        let (other_content, other_metadata) = split(other)?;
        if other_content != content {
            return None;
        }
        for map in ["labels", "annotations"] {
            if let Some(entries) = metadata.get_mut(map).and_then(Value::as_object_mut) {
                entries.retain(|key, value| other_metadata[map][key] == *value);
            }
        }
    }
    // Whichever copy a cluster gets, it enforces at least the mildest of their levels.
    let enforces = |copy: &StoredObject| {
        let level = copy.json().find_str(&["metadata", "labels", ENFORCE]);
        level.is_some_and(|level| level == "baseline" || level == "restricted")
    };
    if copies.iter().all(enforces)
        && let Some(labels) = metadata["labels"].as_object_mut()
    {
        labels.entry(ENFORCE).or_insert("baseline".into());
    }
    content["metadata"] = metadata;
    Document::parse(content.to_string()).ok().map(StoredObject::new)
}
