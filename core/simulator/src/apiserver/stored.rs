//! Brings hand-written objects of cluster state into the form in which a cluster would hold them.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_engine::state::{MemoryState, Query, StoredObject};
use doorward_object::json::Document;
use doorward_object::schema::{Kind, Resource, TypeName};
use doorward_object::text::{printable, quoted};
use serde_json::json;

use super::write::text_of;
use super::{Definition, Model, PluginLookups, Served, Unknown, Unreadable, decode, lifecycle};

/// Adds the Namespaces that every cluster has, unless the state has them.
pub fn add_initial_namespaces(state: &mut MemoryState) {
    let resource = Resource::namespaces();
    for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        if state.select(&Query::all(&resource).named(name)).is_empty()
            && let Ok(namespace) = Document::parse(text_of(&namespace))
        {
            state.insert("", "Namespace", StoredObject::new(namespace));
        }
    }
}

/// Gives each object its defaults, and the fields that the API server sets. An object with a
/// `resourceVersion` came from a cluster, and stays as it is. The error names an object that is
/// beyond a limit.
pub fn as_stored(mut state: MemoryState) -> Result<MemoryState, String> {
    let mut kinds = HashMap::new();
    for (group, kind, object) in state.all() {
        let json = object.json();
        if json.find(&["metadata", "resourceVersion"]).is_some()
            || kind == "CustomResourceDefinition"
        {
            continue;
        }
        let api_version = json.find_str(&["apiVersion"]).unwrap_or("v1".into());
        let of = TypeName { group: &group, ..TypeName::new(&api_version, &kind) };
        let served = kinds.entry(of.to_string()).or_insert_with(|| served_in(&state, of));
        let Some(mut tree) = json.to_tree() else { continue };
        let mut namespace = object.namespace();
        let status = tree.get("status").cloned();
        let managed = tree["metadata"].get("managedFields").cloned();
        if served.definition().is_none() {
            // Where a custom kind has no CRD, the object itself says whether it is namespaced.
            served.kind.is_namespaced = !namespace.is_empty();
        } else if served.kind.is_namespaced == namespace.is_empty() {
            state.remove(&group, &kind, &namespace, &object.name());
            namespace = "default".into();
        }
        decode::receive(&mut tree, served, &namespace, Unknown::Kept).map_err(|limit| {
            format!("state: the {} {}: {limit}", printable(&kind), quoted(&object.name()))
        })?;
        if served.is("", "Pod") {
            PluginLookups::new(&state, &Unreadable::default()).prioritize(&mut tree);
        }
        if !matches!(served.model, Model::Unknown) {
            lifecycle::admit(&mut tree, served);
            lifecycle::store(&mut tree, served, *lifecycle::BEFORE_INPUT);
        }
        if let Some(status) = status {
            tree["status"] = status;
        }
        if let Some(managed) = managed {
            tree["metadata"]["managedFields"] = managed;
        }
        if let Ok(stored) = Document::parse(text_of(&tree)) {
            state.insert(&group, &kind, StoredObject::new(stored));
        }
    }
    Ok(state)
}

fn served_in(state: &MemoryState, of: TypeName<'_>) -> Served {
    let mut served = Served::by_table(Kind::built_in(of).unwrap_or_else(|| Kind::guess(of, true)));
    if let Some((kind, definition)) = state.definition_of(of) {
        served.kind = kind;
        served.model = Definition::read(definition, of.version)
            .map_or(Model::Unknown, |read| Model::Custom(Arc::new(read)));
    }
    served
}
