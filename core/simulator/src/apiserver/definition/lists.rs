//! `x-kubernetes-list-type` and `x-kubernetes-list-map-keys`.

use std::collections::HashSet;

use doorward_object::field::FaultKind::{Forbidden, Required};
use doorward_object::json::Json;
use doorward_object::kubernetes::Form::OneOf;
use doorward_object::kubernetes::Unique;
use doorward_object::text;
use indexmap::IndexSet;

use super::keywords::require_type;
use super::node::{LIST_KEYS, LIST_TYPE, MAP_TYPE, Node};
use super::stored::Waivers;

pub(super) fn check(list: &Node<'_>, waivers: Waivers) {
    let list_type = list.text(LIST_TYPE);
    if let Some(list_type) = &list_type {
        OneOf(&["atomic", "map", "set"]).check(list.at(LIST_TYPE), list_type);
        require_type(list, "array", LIST_TYPE);
    }
    if list_type.as_deref() == Some("map") {
        check_keys(list);
    } else if list.has(LIST_KEYS) {
        list.at(LIST_TYPE).invalid(format_args!("must be map, because of {LIST_KEYS}"));
    }
    if !waivers.granular_set_items {
        check_set_items_are_atomic(list);
    }
    if !waivers.absent_keys {
        check_items_have_identity(list);
    }
}

fn check_keys(list: &Node<'_>) {
    if !list.has(LIST_KEYS) {
        list.at(LIST_KEYS).fault(Required, "needs at least one entry in a list of the type map");
    }
    let Some(item) = &list.items else { return list.at("items").report_missing() };
    if item.type_name() != "object" {
        return item.at("type").invalid("must be object in a list of the type map");
    }
    let mut seen = Unique::default();
    for key in list.at(LIST_KEYS).items() {
        let is_repeated = seen.contains(&key.text());
        seen.check(key);
        match item.properties.get(&key.text()) {
            _ if is_repeated => {}
            None => {
                let name = text::quoted(&key.text());
                key.invalid(format_args!("{name} is not among the properties of the items"));
            }
            Some(property) if matches!(&*property.type_name(), "array" | "object") => {
                property
                    .at("type")
                    .invalid("must be a scalar type, since this is a key of the list");
            }
            Some(_) => {}
        }
    }
}

/// The items of a set are compared as a whole, so they cannot be merged in parts.
pub(super) fn check_set_items_are_atomic(list: &Node<'_>) {
    let is_set = list.text(LIST_TYPE).as_deref() == Some("set");
    let Some(item) = list.items.as_ref().filter(|_| is_set) else { return };
    let (keyword, default) = match &*item.type_name() {
        "array" => (LIST_TYPE, "atomic"),
        "object" => (MAP_TYPE, "granular"),
        _ => return,
    };
    if item.text(keyword).as_deref().unwrap_or(default) != "atomic" {
        item.at(keyword).invalid("must be atomic for the items of a set");
    }
}

/// What identifies an item of a set or a map can be neither null nor absent.
pub(super) fn check_items_have_identity(list: &Node<'_>) {
    let list_type = list.text(LIST_TYPE).unwrap_or_default();
    let Some(item) = list.items.as_ref().filter(|_| matches!(&*list_type, "map" | "set")) else {
        return;
    };
    if item.has("nullable") {
        let problem = format_args!("cannot be true in a list of the type {list_type}");
        item.at("nullable").fault(Forbidden, problem);
    }
    if list_type != "map" {
        return;
    }
    let required = item.says("required").into_iter().flat_map(Json::items);
    let required = HashSet::<_>::from_iter(required.filter_map(Json::as_str));
    let keys = list.says(LIST_KEYS).into_iter().flat_map(Json::items);
    for key in IndexSet::<_>::from_iter(keys.filter_map(Json::as_str)) {
        let Some(property) = item.properties.get(&key) else { continue };
        if !required.contains(&key) && !property.has("default") {
            let problem = "is a key of the list, so it must be required or have a default";
            property.field.fault(Required, problem);
        }
        if property.has("nullable") {
            property.at("nullable").fault(Forbidden, "cannot be true for a key of the list");
        }
    }
}
