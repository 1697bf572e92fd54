//! Charges for what a document takes apart from its expressions.

use crate::cel::{Budget, Excess};
use crate::json::Json;

/// A policy or a binding with its declaration, and its entries in an engine's tables.
const DOCUMENT_BYTES: usize = 1_500;
const DOCUMENT_EFFORT: usize = 2_000;

/// A value of the JSON stays as a string in a list at most. It may be part of a tree meanwhile.
const KEPT_BYTES_PER_VALUE: usize = 32;
const HELD_BYTES_PER_VALUE: usize = 256;
const EFFORT_PER_VALUE: usize = 20;

/// A name in a rule is copied into declarations and webhooks, and searched for among the resources.
const BYTES_PER_NAME: usize = 160;
const EFFORT_PER_NAME: usize = 500;

/// Where the formats have their rules, below `spec`.
const RULES: [[&str; 2]; 5] = [
    ["matchConstraints", "resourceRules"],
    ["matchConstraints", "excludeResourceRules"],
    ["matchResources", "resourceRules"],
    ["matchResources", "excludeResourceRules"],
    ["match", "kinds"],
];

/// Only the `spec` counts, since nothing else of any size is kept.
pub(super) fn charge(document: Json<'_>, budget: &Budget) -> Result<(), Excess> {
    let Some(spec) = document.get("spec") else { return Ok(()) };
    let values = spec.inner_tokens().len();
    budget.hold(values * HELD_BYTES_PER_VALUE)?;
    let rules = RULES.iter().filter_map(|path| spec.find(path)).flat_map(Json::items);
    let lists = rules.flat_map(Json::members).filter(|(name, _)| name != "resourceNames");
    let names: usize = lists.map(|(_, list)| list.items().count()).sum();
    let text = spec.raw().len();
    budget.keep(DOCUMENT_BYTES + text + values * KEPT_BYTES_PER_VALUE + names * BYTES_PER_NAME)?;
    budget.add_effort(DOCUMENT_EFFORT + text + values * EFFORT_PER_VALUE)?;
    // Each name is compared with the others, so that no webhook has one twice.
    budget.add_effort(names.saturating_mul(EFFORT_PER_NAME + names))
}
