//! The part of JSON Schema that a CRD may use.

use std::collections::HashSet;

use doorward_cel::{Budget, Error, check_regex_syntax};
use doorward_object::field::FaultKind::Forbidden;
use doorward_object::json::JsonKind;
use doorward_object::kubernetes::Form::{self, OneOf};

use super::node::{EMBEDDED, LIST_KEYS, MAP_TYPE, Node, PRESERVE_UNKNOWN, VALIDATIONS};
use super::{Judge, lists, rules};

const TYPES: Form = OneOf(&["array", "boolean", "integer", "number", "object", "string"]);

/// The keywords that the API server knows and refuses, each with what to do about it.
const UNSUPPORTED: [(&str, &str); 7] = [
    ("$ref", "write the schema out in its place"),
    ("additionalItems", "give all items one schema in items"),
    ("definitions", "write each schema out where it is used"),
    ("dependencies", "use a rule in x-kubernetes-validations"),
    ("id", "remove it"),
    ("patternProperties", "use additionalProperties, and a rule for the keys"),
    ("uniqueItems", "use x-kubernetes-list-type: set"),
];

/// With the `status` subresource, `status` is validated by itself. So the root may have only what
/// cannot say anything about it from outside.
const AT_ROOT_WITH_STATUS: [&str; 22] = [
    "description",
    "example",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "externalDocs",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "properties",
    "required",
    "title",
    "type",
    "uniqueItems",
    PRESERVE_UNKNOWN,
    VALIDATIONS,
];

/// The members that the API server manages in every resource.
pub(super) const IDENTITY: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// What the schemas around a schema forbid in it.
#[derive(Clone, Copy, Default)]
struct Around {
    is_in_identity: bool,
    /// Where the schema is, if no default is allowed there.
    forbids_default: Option<&'static str>,
}

pub(super) fn check_root(root: &Node<'_>, has_status: bool) {
    if root.has("nullable") {
        root.at("nullable").fault(Forbidden, "cannot be true at the root");
    }
    if !has_status {
        return;
    }
    // Here even an empty list or map counts.
    let lists = ["allOf", "anyOf", "definitions", "enum", "oneOf", "patternProperties", LIST_KEYS]
        .into_iter();
    let empty = lists.filter(|list| root.has_empty(list));
    for keyword in root.keywords().chain(empty) {
        if !AT_ROOT_WITH_STATUS.contains(&keyword) && keyword != "nullable" {
            let problem = "cannot be at the root of a version that has the status subresource";
            root.at(keyword).fault(Forbidden, problem);
        }
    }
}

/// Checks each schema within `root` by itself.
pub(super) fn check(root: &Node<'_>, judge: &Judge<'_>) {
    root.for_each(&mut |node| {
        check_support(node);
        if !judge.waivers.unknown_types {
            check_type(node);
        }
        check_map(node);
        lists::check(node, judge.waivers);
        rules::check_members(node);
    });
    check_place(root, true, Around::default());
}

pub(super) fn check_patterns(root: &Node<'_>, judge: &Judge<'_>) {
    let mut valid_patterns = HashSet::new();
    root.for_each(&mut |node| {
        if let Some(pattern) = node.text("pattern").filter(|text| !valid_patterns.contains(text)) {
            match check_regex_syntax(&pattern, &Budget::default()) {
                Ok(()) => drop(valid_patterns.insert(pattern)),
                Err(error @ Error::Failed(_)) => node.at("pattern").invalid(error),
                Err(error) => judge.skip(node.at("pattern"), error),
            }
        }
    });
}

fn check_support(node: &Node<'_>) {
    for (keyword, cure) in UNSUPPORTED {
        if node.has(keyword) || keyword == "dependencies" && node.has_empty(keyword) {
            node.at(keyword).fault(Forbidden, format_args!("is not supported in a CRD; {cure}"));
        }
    }
    if node.says("items").is_some_and(|items| items.kind() == JsonKind::List && !items.is_empty()) {
        node.at("items").fault(Forbidden, "must be one schema for all items, and not a list");
    }
    if node.type_name() == "null" {
        node.at("type").fault(Forbidden, "cannot be null; use nullable: true beside another type");
    }
    if node.says(PRESERVE_UNKNOWN).is_some_and(|value| value.as_bool() == Some(false)) {
        node.at(PRESERVE_UNKNOWN).invalid("cannot be false; leave it out instead");
    }
}

pub(super) fn check_type(node: &Node<'_>) {
    if let Some(name) = node.text("type").filter(|name| name != "null" && !TYPES.accepts(name)) {
        TYPES.check(node.at("type"), &name);
    }
}

fn check_map(node: &Node<'_>) {
    let others = node.says("additionalProperties");
    if node.has("properties") && others.is_some_and(|others| others.as_bool() != Some(true)) {
        node.at("additionalProperties").fault(
            Forbidden,
            "cannot stand beside properties: an object has either fixed fields or free keys",
        );
    }
    if let Some(map_type) = node.text(MAP_TYPE) {
        OneOf(&["atomic", "granular"]).check(node.at(MAP_TYPE), &map_type);
        require_type(node, "object", MAP_TYPE);
    }
}

/// Reports a schema that lacks the type which `keyword` needs.
pub(super) fn require_type(node: &Node<'_>, expected: &str, keyword: &str) {
    if node.type_name() != expected {
        node.at("type").invalid(format_args!("must be {expected}, because of {keyword}"));
    }
}

/// Checks what depends on whether a schema describes the identity of a resource.
fn check_place(node: &Node<'_>, is_root: bool, around: Around) {
    if let Some(place) = around.forbids_default.filter(|_| node.has("default")) {
        node.at("default").fault(Forbidden, format_args!("is not allowed in {place}"));
    }
    if around.is_in_identity && node.has(EMBEDDED) {
        node.at(EMBEDDED).fault(Forbidden, "is not allowed within apiVersion, kind or metadata");
    }
    for (name, property) in &node.properties {
        let mut inner = around;
        if (is_root || node.has(EMBEDDED)) && IDENTITY.contains(&&**name) {
            inner.is_in_identity = true;
            if is_root {
                inner.forbids_default = Some("the apiVersion, kind or metadata of the root");
            }
        }
        check_place(property, false, inner);
    }
    if let Some(entries) = &node.entries {
        let in_map = around.is_in_identity.then_some("the values of a map in metadata");
        let forbids_default = around.forbids_default.or(in_map);
        check_place(entries, false, Around { forbids_default, ..around });
    }
    if let Some(items) = &node.items {
        check_place(items, false, around);
    }
}
