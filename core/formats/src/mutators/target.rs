//! The kinds and operations of a mutator's `applyTo`, and the rules of a webhook for them.

use std::borrow::Cow;

use doorward_engine::policy::Rule;
use doorward_object::field::Field;
use doorward_object::json::{Document, Json};
use doorward_object::kubernetes::{Check, Unique};
use doorward_object::review::Operation;
use doorward_object::schema::TypeName;
use serde_json::json;

use super::read::Mutator;
use crate::Cluster;
use crate::cel_policy::read::Outline;
use crate::cel_policy::read::parts::{self, word};
use crate::gatekeeper::rules;

const OPERATIONS: [Operation; 2] = [Operation::Create, Operation::Update];

/// The search for a name among the resources, and one copy of a name in a rule.
const EFFORT_PER_NAME: usize = 500;
const BYTES_PER_NAME: usize = 64;

/// One entry of `applyTo`. It stands for each combination of its lists.
pub(super) struct Target {
    pub groups: Vec<String>,
    pub versions: Vec<String>,
    pub kinds: Vec<String>,
    operations: Vec<Operation>,
}

impl Target {
    pub(super) fn read_all(list: Field<'_>, outline: &mut Outline) -> Vec<Self> {
        Check::NotEmpty.apply(list);
        let targets = Vec::from_iter(list.set_items().map(|entry| Self::read(entry, outline)));
        let names: usize = targets.iter().map(Self::name_count).sum();
        // A charge that fails is reported for the document as a whole.
        let _ = outline.budget.add_effort(names.saturating_mul(EFFORT_PER_NAME + names));
        targets
    }

    fn read(entry: Field<'_>, outline: &mut Outline) -> Self {
        entry.allow_only(&["groups", "versions", "kinds", "operations"]);
        let [groups, versions, kinds] = ["groups", "versions", "kinds"].map(|list| {
            let list = entry.get(list);
            Check::NotEmpty.apply(list);
            let mut names = parts::strings(list);
            if names.iter().any(|name| name == "*") {
                outline.warn(list, "applyTo has no wildcards, so '*' matches nothing");
                names.retain(|name| name != "*");
            }
            names
        });
        // Each kind may get a rule of its own, with all groups and versions.
        let copied = groups.iter().chain(&versions).map(|name| BYTES_PER_NAME + name.len());
        let _ = outline.budget.hold(copied.sum::<usize>().saturating_mul(kinds.len()));
        Self { groups, versions, kinds, operations: operations(entry.get("operations")) }
    }

    pub(super) fn name_count(&self) -> usize {
        self.groups.len() + self.versions.len() + self.kinds.len()
    }

    pub(super) fn has_type(&self, of: TypeName<'_>) -> bool {
        let has = |names: &[String], own: &str| names.iter().any(|name| name == own);
        has(&self.kinds, of.kind) && has(&self.groups, of.group) && has(&self.versions, of.version)
    }

    pub(super) fn has_operation(&self, operation: Operation) -> bool {
        self.operations.contains(&operation)
    }

    /// Whether some request is meant by both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let share =
            |own: &[String], theirs: &[String]| own.iter().any(|name| theirs.contains(name));
        share(&self.kinds, &other.kinds)
            && share(&self.groups, &other.groups)
            && share(&self.versions, &other.versions)
            && self.operations.iter().any(|&operation| other.has_operation(operation))
    }

    /// The rules of a constraint on the same kinds, in these versions only.
    fn rules(&self, cluster: Cluster<'_>) -> Vec<Rule> {
        if self.groups.is_empty() || self.versions.is_empty() || self.kinds.is_empty() {
            return Vec::new();
        }
        let matched = json!({"kinds": [{"apiGroups": self.groups, "kinds": self.kinds}]});
        let Ok(matched) = Document::parse(matched.to_string()) else { return Vec::new() };
        let names = self.operations.iter().map(|operation| Cow::Borrowed(operation.as_str()));
        let mut rules = rules::of(Some(matched.root()), &Vec::from_iter(names), cluster);
        for rule in &mut rules {
            rule.api_versions.clone_from(&self.versions);
        }
        rules
    }
}

fn operations(list: Field<'_>) -> Vec<Operation> {
    let mut seen = Unique::default();
    let names = Vec::from_iter(list.set_items().map(|item| {
        seen.check(item);
        word(item, &["CREATE", "UPDATE", "*"], None)
    }));
    let has_all = names.contains(&"*");
    if has_all && names.len() > 1 {
        list.invalid("must not have another operation beside '*'");
    }
    let is_meant =
        |operation: &Operation| names.is_empty() || has_all || names.contains(&operation.as_str());
    OPERATIONS.into_iter().filter(is_meant).collect()
}

/// `matched` is the mutator's `match`, whose kinds count where there is no `applyTo`.
pub(super) fn rules(
    mutator: &Mutator,
    matched: Option<Json<'_>>,
    cluster: Cluster<'_>,
) -> Vec<Rule> {
    let mut rules = match &mutator.targets {
        _ if mutator.is_for_generated => Vec::new(),
        Some(targets) => targets.iter().flat_map(|target| target.rules(cluster)).collect(),
        None => rules::of(matched, &[], cluster),
    };
    // Unlike its validating webhook, Gatekeeper's mutating one gets no subresource.
    rules.retain(|rule| rule.resources.iter().all(|resource| !resource.contains('/')));
    rules
}
