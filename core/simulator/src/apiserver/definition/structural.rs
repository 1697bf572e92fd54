//! What makes a schema structural: every value has one type, which is stated outside `allOf`,
//! `anyOf`, `oneOf` and `not`. Only then can the API server prune, default and merge objects.

use doorward_object::field::FaultKind::{Forbidden, Required};

use super::keywords::require_type;
use super::node::{
    EMBEDDED, INT_OR_STRING, Junctor, LIST_KEYS, LIST_TYPE, MAP_TYPE, Node, PRESERVE_UNKNOWN,
    VALIDATIONS,
};

/// A branch may restrict values, but may not say anything of their structure.
const NOT_IN_BRANCHES: [&str; 12] = [
    "default",
    "description",
    "nullable",
    "title",
    "type",
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE_UNKNOWN,
    VALIDATIONS,
];

/// The API server drops these keywords before it looks at the structure.
const IGNORED: [&str; 2] = ["example", "externalDocs"];

pub(super) fn check(root: &Node<'_>) {
    if root.has("type") && root.type_name() != "object" {
        root.at("type").invalid("must be object at the root");
    }
    if root.has("additionalProperties") {
        root.at("additionalProperties").fault(Forbidden, "is not allowed at the root");
    }
    if !root.has(EMBEDDED) {
        check_identity(root);
    }
    if let Some(metadata) = root.properties.get("metadata") {
        check_root_metadata(metadata);
    }
    check_node(root);
    root.for_each(&mut |node| {
        if node.has("$schema") {
            node.at("$schema").fault(Forbidden, "is not supported in a CRD; remove it");
        }
    });
    // Only the branches of the root must keep to the fields that are described outside them.
    for (_, branch) in &root.branches {
        check_is_described(branch, root);
    }
}

fn check_node(node: &Node<'_>) {
    if node.has(EMBEDDED) {
        check_embedded(node);
    } else if !node.has("type") && !node.has(INT_OR_STRING) && !node.has(PRESERVE_UNKNOWN) {
        let problem =
            format_args!("is required, unless {INT_OR_STRING} or {PRESERVE_UNKNOWN} is true");
        node.at("type").fault(Required, problem);
    }
    if node.type_name() == "array" && node.items.is_none() {
        node.at("items").fault(Required, "is required for an array, and must be a schema");
    }
    for keyword in [EMBEDDED, PRESERVE_UNKNOWN] {
        if node.has(INT_OR_STRING) && node.has(keyword) {
            node.at(keyword).invalid(format_args!("cannot stand beside {INT_OR_STRING}"));
        }
    }
    check_branches(node, true, true);
    node.parts().for_each(check_node);
}

fn check_embedded(resource: &Node<'_>) {
    require_type(resource, "object", EMBEDDED);
    if resource.has("additionalProperties") {
        let problem = format_args!("cannot stand beside {EMBEDDED}");
        resource.at("additionalProperties").fault(Forbidden, problem);
    }
    if resource.properties.is_empty() && !resource.has(PRESERVE_UNKNOWN) {
        let problem =
            format_args!("is required in an embedded resource, unless {PRESERVE_UNKNOWN} is true");
        resource.at("properties").fault(Required, problem);
    }
    check_identity(resource);
}

fn check_identity(resource: &Node<'_>) {
    for (name, expected) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        if let Some(member) = resource.properties.get(name)
            && member.type_name() != expected
        {
            member.at("type").invalid(format_args!("must be {expected} for a resource's {name}"));
        }
    }
}

/// The API server has its own schema of `metadata`, which a CRD may narrow only for the names.
fn check_root_metadata(metadata: &Node<'_>) {
    let problem = "is not allowed: of metadata, a CRD may only restrict name and generateName";
    for keyword in metadata.keywords() {
        if !["default", "properties", "type"].contains(&keyword) && !IGNORED.contains(&keyword) {
            metadata.at(keyword).fault(Forbidden, problem);
        }
    }
    // Here even an empty list counts.
    for keyword in ["required", LIST_KEYS, VALIDATIONS] {
        if metadata.has_empty(keyword) {
            metadata.at(keyword).fault(Forbidden, problem);
        }
    }
    for (name, property) in &metadata.properties {
        if name != "name" && name != "generateName" {
            property.field.fault(Forbidden, problem);
        }
    }
}

/// An int-or-string may spell its two types out in `anyOf`, either directly or in the first branch
/// of `allOf`. The two flags say which of these places are open to `node`.
fn check_branches(node: &Node<'_>, may_spell_types: bool, first_may_spell_types: bool) {
    let spells_types = may_spell_types && spells_int_or_string(node);
    let mut is_first = first_may_spell_types;
    for (junctor, branch) in &node.branches {
        match junctor {
            Junctor::AnyOf if spells_types => {}
            Junctor::AllOf => check_branch(branch, std::mem::take(&mut is_first)),
            _ => check_branch(branch, false),
        }
    }
}

fn spells_int_or_string(node: &Node<'_>) -> bool {
    let only_type = |branch: &Node<'_>| {
        let has_more =
            branch.keywords().any(|keyword| keyword != "type" && !IGNORED.contains(&keyword));
        let has_empty = ["properties", "required", LIST_KEYS, VALIDATIONS]
            .into_iter()
            .any(|keyword| branch.has_empty(keyword));
        if has_more || has_empty { String::new() } else { branch.type_name().into_owned() }
    };
    node.branches_of(Junctor::AnyOf).map(only_type).eq(["integer", "string"])
}

fn check_branch(branch: &Node<'_>, may_spell_types: bool) {
    let problem =
        "is not allowed within allOf, anyOf, oneOf or not, which may only restrict values";
    for keyword in branch.keywords().filter(|keyword| NOT_IN_BRANCHES.contains(keyword)) {
        branch.at(keyword).fault(Forbidden, problem);
    }
    if branch.says("additionalProperties").is_some_and(|others| others.as_bool() != Some(false)) {
        branch.at("additionalProperties").fault(Forbidden, problem);
    }
    if let Some(metadata) = branch.properties.get("metadata") {
        metadata.field.fault(Forbidden, "cannot be restricted within allOf, anyOf, oneOf or not");
    }
    check_branches(branch, may_spell_types, false);
    for inner in branch.properties.values().chain(branch.items.as_deref()) {
        check_branch(inner, false);
    }
}

fn check_is_described(branch: &Node<'_>, outer: &Node<'_>) {
    for (_, inner) in &branch.branches {
        check_is_described(inner, outer);
    }
    let properties =
        branch.properties.iter().map(|(name, inner)| (inner, outer.properties.get(name)));
    let items = branch.items.as_deref().map(|inner| (inner, outer.items.as_deref()));
    for (inner, described) in properties.chain(items) {
        match described {
            Some(described) => check_is_described(inner, described),
            None => {
                let problem = "must also be described outside allOf, anyOf, oneOf and not";
                inner.field.fault(Required, problem);
            }
        }
    }
}
