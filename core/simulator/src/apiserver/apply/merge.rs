//! Lays a manifest over the stored object. What the earlier manifest had and this one lacks goes, and
//! all else stays.

use std::collections::{HashMap, HashSet};

use doorward_object::schema::{ListType, Schema, Shape, Typed};
use serde_json::{Map, Value};

use super::record::Earlier;
use super::{Record, Way, identity, schema_of, top_level};
use crate::apiserver::Served;
use crate::apiserver::defaults::child;

/// A client-side apply keeps only the written members of these structures, which exclude each other.
const RETAINS_KEYS: [&str; 3] =
    ["apps.v1.DeploymentStrategy", "core.v1.PodResourceClaim", "core.v1.Volume"];

/// Returns the object that the API server goes on to decode. `manifest` has no defaults.
pub(in crate::apiserver) fn merged(
    stored: &Value,
    mut manifest: Value,
    record: &Record,
    served: &Served,
    way: Way,
) -> Value {
    let merge = Merge { way, is_built_in: served.structure().is_some() };
    let schema = schema_of(served);
    // kubectl always sends an annotation, so it never removes those of others with the map.
    if way == Way::ClientSide {
        child(child(&mut manifest, "metadata"), "annotations");
    }
    match stored.as_object().zip(manifest.as_object()) {
        Some((stored, manifest)) => {
            merge.members(stored, manifest, &record.root(), |name| top_level(schema, name)).into()
        }
        None => manifest,
    }
}

#[derive(Clone, Copy)]
struct Merge {
    way: Way,
    /// For any other kind, a client-side apply knows no schema, and so replaces each list.
    is_built_in: bool,
}

impl Merge {
    fn value(
        self,
        stored: &Value,
        new: &Value,
        earlier: &Earlier<'_>,
        schema: Schema<'_>,
    ) -> Value {
        let is_server_side = self.way == Way::ServerSide;
        match (stored, new, schema.shape()) {
            _ if is_server_side && schema.is_atomic() => new.clone(),
            (Value::Object(stored), Value::Object(new), _) => {
                let member = |name: &str| schema.member(name).unwrap_or_default();
                let mut merged = self.members(stored, new, earlier, member);
                if !is_server_side && !new.is_empty() && retains_keys(schema) {
                    merged.retain(|name, _| new.contains_key(name));
                }
                self.null_if_emptied(merged.into(), stored.len())
            }
            (Value::Array(stored), Value::Array(new), Shape::List(item))
                if is_server_side || self.is_built_in =>
            {
                let merged = self.items(stored, new, earlier, schema.list_type(), item);
                match schema.list_type() {
                    ListType::Atomic => merged.into(),
                    _ => self.null_if_emptied(merged.into(), stored.len()),
                }
            }
            // To the API server's merge, a null is a map or a list with nothing in it.
            (Value::Object(_) | Value::Array(_), Value::Null, _) if is_server_side => {
                self.remainder(stored, earlier, schema).unwrap_or_default()
            }
            _ => new.clone(),
        }
    }

    /// The API server leaves a null where it has removed the last entry.
    fn null_if_emptied(self, merged: Value, stored_entries: usize) -> Value {
        let is_emptied = self.way == Way::ServerSide && stored_entries > 0 && is_empty(&merged);
        if is_emptied { Value::Null } else { merged }
    }

    /// What others have put into a value of which the manifest says nothing.
    fn remainder(self, stored: &Value, earlier: &Earlier<'_>, schema: Schema<'_>) -> Option<Value> {
        let rest = match stored {
            Value::Object(_) => self.value(stored, &Map::new().into(), earlier, schema),
            Value::Array(_) => self.value(stored, &Value::Array(Vec::new()), earlier, schema),
            _ => return None,
        };
        (!rest.is_null() && !is_empty(&rest)).then_some(rest)
    }

    /// What stays of a value that the manifest leaves out, and that does not go as a whole.
    fn kept(self, stored: &Value, earlier: &Earlier<'_>, schema: Schema<'_>) -> Option<Value> {
        let has_parts = match stored {
            Value::Object(_) => !schema.is_atomic(),
            Value::Array(_) => !matches!(schema.list_type(), ListType::Atomic),
            _ => false,
        };
        match has_parts && !earlier.is_empty() && !is_empty(stored) {
            true => self.remainder(stored, earlier, schema),
            false => Some(stored.clone()),
        }
    }

    fn members<'s>(
        self,
        stored: &Map<String, Value>,
        new: &Map<String, Value>,
        earlier: &Earlier<'_>,
        schema_of: impl Fn(&str) -> Schema<'s>,
    ) -> Map<String, Value> {
        let is_client_side = self.way == Way::ClientSide;
        let mut merged = Map::new();
        for (name, new) in new {
            let earlier = earlier.member(name);
            let value = match (stored.get(name), new) {
                // The patch of a custom object removes a field only when the field turns null.
                (stored, Value::Null) if is_client_side => {
                    stored.filter(|_| !self.is_built_in && earlier.was_null()).cloned()
                }
                (Some(stored), _) => Some(self.value(stored, new, &earlier, schema_of(name))),
                (None, Value::Object(_)) if is_client_side => {
                    Some(self.value(&Map::new().into(), new, &earlier, schema_of(name)))
                }
                (None, _) => Some(new.clone()),
            };
            merged.extend(value.map(|value| (name.clone(), value)));
        }
        for (name, stored) in stored.iter().filter(|(name, _)| !new.contains_key(*name)) {
            let earlier = earlier.member(name);
            if !earlier.drops_member() {
                let kept = self.kept(stored, &earlier, schema_of(name));
                merged.extend(kept.map(|value| (name.clone(), value)));
            }
        }
        merged
    }

    /// The manifest's items come in its order, and the others keep their places among them.
    fn items(
        self,
        stored: &[Value],
        new: &[Value],
        earlier: &Earlier<'_>,
        list: ListType<'_>,
        item: Schema<'_>,
    ) -> Vec<Value> {
        let mut keys = match list {
            ListType::Atomic => return new.to_vec(),
            ListType::Set => Vec::new(),
            ListType::Keyed(keys) => keys,
        };
        let is_told_apart = |items: &[Value]| {
            let mut seen = HashSet::new();
            items.iter().all(|value| seen.insert(identity(value, &keys[..1], item)))
        };
        // kubectl merges by one key, such as a port without its protocol.
        if self.way == Way::ClientSide
            && keys.len() > 1
            && is_told_apart(stored)
            && is_told_apart(new)
        {
            keys.truncate(1);
        }
        let [stored_names, new_names] = [stored, new]
            .map(|items| Vec::from_iter(items.iter().map(|value| identity(value, &keys, item))));
        let written = HashSet::<_>::from_iter(&new_names);
        if written.len() < new.len() {
            return new.to_vec();
        }
        let earlier = earlier.items(&keys, item);
        let earlier_of = |name: &String| earlier.get(name).unwrap_or(&Earlier::Written(None));
        let places = HashMap::<_, _>::from_iter(stored_names.iter().zip(0..));
        let left_out = stored_names.iter().zip(0..).filter(|(name, _)| !written.contains(name));
        let mut kept = left_out
            .filter(|(name, _)| !earlier_of(name).drops_item())
            .map(|(name, place)| (place, self.kept(&stored[place], earlier_of(name), item)))
            .peekable();
        let mut shared = new_names.iter().filter_map(|name| places.get(name).copied()).peekable();
        let mut merged = Vec::new();
        for (name, new) in new_names.iter().zip(new) {
            let place = places.get(name).and_then(|_| shared.next());
            // The API server puts a new item after those that stay, and kubectl puts it before them.
            let end = place.unwrap_or_else(|| match self.way {
                Way::ServerSide => shared.peek().copied().unwrap_or(stored.len()),
                Way::ClientSide => 0,
            });
            while let Some((_, value)) = kept.next_if(|(place, _)| *place < end) {
                merged.extend(value);
            }
            merged.push(match place {
                Some(place) => self.value(&stored[place], new, earlier_of(name), item),
                None => new.clone(),
            });
        }
        merged.extend(kept.filter_map(|(_, value)| value));
        merged
    }
}

fn retains_keys(schema: Schema<'_>) -> bool {
    matches!(schema, Schema::BuiltIn(Typed::Structure(structure), _) if RETAINS_KEYS.contains(&structure.name()))
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}
