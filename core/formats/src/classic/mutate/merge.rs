//! Merges a plain patch into an object as Kustomize does. What the patch does not touch is copied as text.

use std::borrow::Cow;

use doorward_jmespath::Error;
use doorward_object::json::{Json, JsonKind, write_string};
use doorward_object::schema::{ListType, Schema, Shape};
use doorward_object::work::Meter;
use serde_json::Value as Tree;

const DIRECTIVE: &str = "$patch";

/// The keyed lists that Kustomize replaces, since its schema is that of Kubernetes 1.21.
const REPLACED: [&str; 5] =
    ["claims", "evictionResponders", "matchConditions", "resourceClaims", "schedulingGates"];

/// The lists of scalars that it merges.
const MERGED_SETS: [&str; 2] = ["finalizers", "podCIDRs"];

struct Merge<'m> {
    json: String,
    meter: &'m Meter<'m>,
}

/// A custom kind has no `schema`, so each of its lists is replaced.
pub(super) fn merged(
    object: Json<'_>,
    patch: &Tree,
    schema: Option<Schema<'_>>,
    meter: &Meter<'_>,
) -> Result<String, Error> {
    let mut merge = Merge { json: String::with_capacity(object.raw().len() + 256), meter };
    merge.value(Some(object), patch, schema.unwrap_or_default(), "")?;
    Ok(merge.json)
}

fn directive(patch: &Tree) -> Option<&str> {
    patch.get(DIRECTIVE)?.as_str()
}

/// A list's directive is an item of its own.
fn is_only_directive(item: &Tree) -> bool {
    item.as_object().is_some_and(|members| members.len() == 1) && directive(item).is_some()
}

fn directive_of_list(patch: &Tree) -> Option<&str> {
    patch.as_array()?.iter().find(|item| is_only_directive(item)).and_then(directive)
}

fn removes(patch: &Tree) -> bool {
    patch.is_null() || directive(patch).or(directive_of_list(patch)) == Some("delete")
}

impl Merge<'_> {
    fn value(
        &mut self,
        old: Option<Json<'_>>,
        patch: &Tree,
        schema: Schema<'_>,
        name: &str,
    ) -> Result<(), Error> {
        self.meter.add_effort(8)?;
        let old = old.filter(|old| !old.is_null());
        let kind = match patch {
            Tree::Object(_) => JsonKind::Object,
            Tree::Array(_) => JsonKind::List,
            _ => JsonKind::String,
        };
        let is_container = |kind| matches!(kind, JsonKind::Object | JsonKind::List);
        if old.is_some_and(|old| {
            old.kind() != kind && (is_container(old.kind()) || is_container(kind))
        }) {
            return Err(Error::Failed(
                "the patch and the object have different types at one field".to_owned(),
            ));
        }
        let old = match directive(patch).or(directive_of_list(patch)) {
            None | Some("merge") => old,
            Some("replace" | "delete") => None,
            Some(_) => {
                return Err(Error::Failed("$patch must be merge, replace or delete".to_owned()));
            }
        };
        match patch {
            Tree::Object(members) => self.members(old, members, schema),
            Tree::Array(items) => match (schema.list_type(), schema.shape()) {
                (ListType::Keyed(keys), Shape::List(item)) if !REPLACED.contains(&name) => {
                    self.items(old, items, &keys, item)
                }
                (ListType::Set, Shape::List(item)) if MERGED_SETS.contains(&name) => {
                    self.items(old, items, &[], item)
                }
                _ => self.write(
                    &Tree::from_iter(items.iter().filter(|item| !is_only_directive(item)).cloned())
                        .to_string(),
                ),
            },
            scalar => self.write(&scalar.to_string()),
        }
    }

    fn members(
        &mut self,
        old: Option<Json<'_>>,
        patch: &serde_json::Map<String, Tree>,
        schema: Schema<'_>,
    ) -> Result<(), Error> {
        self.json.push('{');
        let mut has = std::collections::HashSet::new();
        for (name, value) in old.into_iter().flat_map(Json::members) {
            match patch.get_key_value(&*name) {
                Some((name, inner)) => {
                    has.insert(name);
                    self.member(name, Some(value), inner, schema)?;
                }
                None => {
                    self.name(&name);
                    self.write(value.raw())?;
                }
            }
        }
        for (name, inner) in
            patch.iter().filter(|(name, _)| !has.contains(name) && *name != DIRECTIVE)
        {
            self.member(name, None, inner, schema)?;
        }
        self.json.push('}');
        Ok(())
    }

    fn member(
        &mut self,
        name: &str,
        old: Option<Json<'_>>,
        patch: &Tree,
        outer: Schema<'_>,
    ) -> Result<(), Error> {
        if removes(patch) {
            return Ok(());
        }
        self.name(name);
        self.value(old, patch, outer.member(name).unwrap_or_default(), name)
    }

    /// The patch's items come first. Those that the object has already do too, unless there are several keys.
    fn items(
        &mut self,
        old: Option<Json<'_>>,
        patch: &[Tree],
        keys: &[Cow<'_, str>],
        schema: Schema<'_>,
    ) -> Result<(), Error> {
        let mut rest = Vec::from_iter(old.into_iter().flat_map(Json::items).map(Some));
        let mut done = Vec::<&Tree>::new();
        let mut in_place = vec![None; rest.len()];
        self.json.push('[');
        for item in patch.iter().filter(|item| !is_only_directive(item)) {
            if keys.first().is_some_and(|key| item.get(&**key).is_none()) {
                return Err(Error::Failed(format!(
                    "an item of the patch lacks its key {}",
                    keys[0]
                )));
            }
            self.meter.add_effort(4 * (3 * rest.len() + done.len()))?;
            // Of two items with one key, only the first counts.
            if done.iter().any(|earlier| {
                if keys.is_empty() {
                    *earlier == item
                } else {
                    keys.iter().all(|key| earlier.get(&**key) == item.get(&**key))
                }
            }) {
                continue;
            }
            done.push(item);
            if rest.iter().flatten().any(|old| is_ambiguous(*old, item, keys)) {
                continue;
            }
            let is_meant =
                |old: &Option<Json<'_>>| old.is_some_and(|old| is_same_item(old, item, keys));
            if keys.len() > 1
                && !removes(item)
                && let Some(place) = rest.iter().position(is_meant)
            {
                in_place[place] = Some(item);
                continue;
            }
            let same = rest.iter_mut().filter(|old| is_meant(old));
            let old = Vec::from_iter(same.filter_map(Option::take)).into_iter().next();
            if !removes(item) {
                self.separate();
                self.value(old, item, schema, "")?;
            }
        }
        for (old, item) in rest.into_iter().zip(in_place) {
            let Some(old) = old else { continue };
            self.separate();
            match item {
                Some(item) => self.value(Some(old), item, schema, "")?,
                None => self.write(old.raw())?,
            }
        }
        self.json.push(']');
        Ok(())
    }

    fn separate(&mut self) {
        if !self.json.ends_with(['{', '[']) {
            self.json.push(',');
        }
    }

    fn name(&mut self, name: &str) {
        self.separate();
        write_string(&mut self.json, name);
        self.json.push(':');
    }

    fn write(&mut self, json: &str) -> Result<(), Error> {
        self.meter.add_effort(2 + json.len() / 64)?;
        // Doubling the capacity would double the memory of a large object.
        if self.json.capacity() - self.json.len() < json.len() {
            self.json.reserve_exact(json.len() + self.json.len() / 4);
        }
        self.json.push_str(json);
        Ok(())
    }
}

/// Kustomize leaves out an item that matches an old one, if only one of the two has a later key such
/// as a port's protocol.
fn is_ambiguous(old: Json<'_>, item: &Tree, keys: &[Cow<'_, str>]) -> bool {
    keys.iter().skip(1).any(|key| old.get(key).is_some() != item.get(&**key).is_some())
        && is_same_item(old, item, keys)
}

/// A key after the first, such as a port's protocol, counts only if both items have it.
fn is_same_item(old: Json<'_>, item: &Tree, keys: &[Cow<'_, str>]) -> bool {
    let is_same = |old: Json<'_>, new: &Tree| match new.as_str() {
        Some(text) => old.is_string(text),
        None => old.to_tree().as_ref() == Some(new),
    };
    let mut pairs = keys.iter().map(|key| old.get(key).zip(item.get(&**key)));
    match pairs.next() {
        Some(first) => {
            first.is_some_and(|(old, new)| is_same(old, new))
                && pairs.flatten().all(|(old, new)| is_same(old, new))
        }
        None => is_same(old, item),
    }
}
