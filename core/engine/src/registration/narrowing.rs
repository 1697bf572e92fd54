//! The requests that a webhook's rules match although none of its bindings judges them.
//!
//! A rule cannot say "all but these", nor "only in that namespace". `matchConditions` can, and so keep such
//! requests from failing during an outage.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::webhook::add_rules;
use crate::engine::Installed;
use crate::policy::Rule;

/// The names of the conditions, which hold only for the policies that they were made from.
pub const NARROWING_CONDITIONS: [&str; 2] =
    ["no-repairs-of-policies", "only-the-rules-of-the-namespace"];

/// Both webhook configurations must fit in etcd, so a longer condition is left out.
const MAX_CONDITION_BYTES: usize = 64 << 10;

const EVENT_GROUPS: [&str; 2] = ["", "events.k8s.io"];

/// A CEL expression that is true if `rule` matches the request.
const MATCHES: &str = "\
request.operation in rule.operations
  && rule.apiGroups.exists(group, group in ['*', request.resource.group])
  && [has(request.subResource) ? '/' + request.subResource : ''].exists(sub, rule.resources.exists(name,
    name in ['*/*', '*' + sub, request.resource.resource + '/*', request.resource.resource + sub]))";

/// The rules of a webhook, by who needs them.
#[derive(Clone, Default)]
pub(super) struct Narrowing {
    /// What some of the policies never judge, although their rules match it.
    spared: Vec<Rule>,
    /// The rules of the other policies.
    unsparing: Vec<Rule>,
    by_tenant: BTreeMap<String, Vec<Rule>>,
}

impl Narrowing {
    pub(super) fn of(policy: &Installed, rules: &[Rule]) -> Self {
        let spared = policy.declaration.traits.spared.clone();
        Self {
            unsparing: if spared.is_empty() { rules.to_vec() } else { Vec::new() },
            spared,
            by_tenant: policy
                .tenant
                .iter()
                .map(|name| (name.to_string(), rules.to_vec()))
                .collect(),
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        add_rules(&mut self.spared, &other.spared);
        add_rules(&mut self.unsparing, &other.unsparing);
        for (namespace, rules) in other.by_tenant {
            add_rules(self.by_tenant.entry(namespace).or_default(), &rules);
        }
    }

    pub(super) fn lists_of_rules(&mut self) -> impl Iterator<Item = &mut Vec<Rule>> {
        self.by_tenant.values_mut().chain([&mut self.unsparing])
    }

    pub(super) fn conditions(&self) -> impl Iterator<Item = (&'static str, String)> {
        let both = NARROWING_CONDITIONS.into_iter().zip([self.of_spared(), self.of_tenants()]);
        both.filter_map(|(name, expression)| {
            Some((name, expression.filter(|text| text.len() <= MAX_CONDITION_BYTES)?))
        })
    }

    fn of_spared(&self) -> Option<String> {
        let is_spared_group = |group: &String| {
            group == "*" || self.spared.iter().any(|rule| rule.api_groups.contains(group))
        };
        let needed =
            self.unsparing.iter().filter(|rule| rule.api_groups.iter().any(is_spared_group));
        (!self.spared.is_empty()).then(|| {
            format!(
                "!{}.exists(rule, {MATCHES})\n|| dyn({}).exists(rule, {MATCHES})",
                as_cel(&self.spared),
                as_cel(needed)
            )
        })
    }

    /// There is none if all namespaces have the same rules.
    fn of_tenants(&self) -> Option<String> {
        let mut by_rules = BTreeMap::<_, Vec<_>>::new();
        for (namespace, rules) in &self.by_tenant {
            let rules = Vec::from_iter(rules.iter().flat_map(with_equivalent));
            by_rules.entry(as_cel(&rules).to_string()).or_default().push(namespace);
        }
        let each = by_rules.iter().map(|(rules, namespaces)| {
            format!(r#"{{"namespaces":dyn({}),"rules":dyn({rules})}}"#, json!(namespaces))
        });
        (by_rules.len() > 1).then(|| {
            format!(
                "[{}].exists(own, request.namespace in own.namespaces && own.rules.exists(rule, {MATCHES}))",
                Vec::from_iter(each).join(",")
            )
        })
    }
}

/// Events are in two groups, and the API server names the one that any rule of the webhook has.
fn with_equivalent(rule: &Rule) -> impl Iterator<Item = Rule> {
    let has_events = EVENT_GROUPS.iter().any(|group| rule.covers(group, "v1", "events", ""));
    let events = EVENT_GROUPS.map(|group| Rule::new(group, &["*"], "events", &rule.operations));
    [rule.clone()].into_iter().chain(events.into_iter().filter(move |_| has_events))
}

/// Writes rules as a list that is both JSON and CEL.
pub(super) fn as_cel<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> Value {
    Value::from_iter(rules.into_iter().map(|rule| {
        json!({"apiGroups": rule.api_groups, "operations": rule.operations, "resources": rule.resources})
    }))
}
