//! Charges for what a document takes apart from its expressions.

use doorward_cel::{Budget, Excess};
use doorward_object::json::Json;

/// A policy or a binding with its declaration, and its entries in an engine's tables.
const DOCUMENT_BYTES: usize = 1_500;
const DOCUMENT_EFFORT: usize = 2_000;

/// A value of the JSON may be part of a tree during the load. An item of a list often stays as a
/// string of its own, also in the policy's declaration.
const KEPT_BYTES_PER_VALUE: usize = 24;
const KEPT_BYTES_PER_ITEM: usize = 112;
const HELD_BYTES_PER_VALUE: usize = 256;
const EFFORT_PER_VALUE: usize = 20;

/// A name in a rule is searched for among the resources.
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
pub(crate) fn charge(document: Json<'_>, budget: &Budget) -> Result<(), Excess> {
    let Some(spec) = document.get("spec") else { return Ok(()) };
    let values = spec.inner_tokens().len();
    budget.hold(values * HELD_BYTES_PER_VALUE)?;
    let rules = RULES.iter().filter_map(|path| spec.find(path)).flat_map(Json::items);
    let lists = rules.flat_map(Json::members).filter(|(name, _)| name != "resourceNames");
    let names: usize = lists.map(|(_, list)| list.items().count()).sum();
    let text = spec.raw().len();
    let items: usize = spec.inner_tokens().map(|value| value.items().count()).sum();
    budget.keep(
        DOCUMENT_BYTES + text + values * KEPT_BYTES_PER_VALUE + items * KEPT_BYTES_PER_ITEM,
    )?;
    budget.add_effort(DOCUMENT_EFFORT + text + values * EFFORT_PER_VALUE)?;
    // Each name is compared with the others, so that no webhook has one twice.
    budget.add_effort(names.saturating_mul(EFFORT_PER_NAME + names))
}

/// What each binding of a policy adds, since its declaration has the policy's selectors too.
pub(crate) fn bytes_per_binding(policy: Json<'_>) -> usize {
    let selectors = ["namespaceSelector", "objectSelector"]
        .map(|selector| policy.find(&["spec", "matchConstraints", selector]));
    let bytes = |selector: Json<'_>| {
        selector.raw().len() + selector.inner_tokens().len() * KEPT_BYTES_PER_ITEM
    };
    selectors.into_iter().flatten().map(bytes).sum()
}
