//! Spreads the bindings of the CEL policies over a few webhooks.
//!
//! Bindings share a webhook if they agree in failure policy, selectors and reinvocation. So while
//! Doorward is down, only the writes that a binding could deny or change are blocked.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use doorward_object::field::Mode;

use super::labels::Labels;
use super::narrowing::Narrowing;
use super::webhook::add_rules;
use crate::engine::Installed;
use crate::policy::{BindingId, Phase, Reach, Rule};
use crate::settings::{FailurePolicy, Mutations, WebhookSettings};

/// Each webhook that matches costs a write one more call. Beyond this many in a phase, webhooks with
/// different selectors are merged.
const MAX_WEBHOOKS: usize = 12;

/// The policies that tenants store have this many more, which they share with no other policy.
const MAX_OF_TENANTS: usize = 8;

/// What the bindings of one webhook have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Terms {
    pub failure_policy: FailurePolicy,
    pub must_run_once: bool,
    pub namespaces: Labels,
    pub objects: Labels,
}

pub(super) struct Group {
    pub terms: Terms,
    pub rules: Vec<Rule>,
    pub bindings: Vec<BindingId>,
    /// The name of one of its policies that matches every resource, if any does.
    pub wildcard_policy: Option<String>,
    pub narrowing: Narrowing,
}

impl Group {
    /// The group of one binding, or `None` if the binding matches nothing in this phase.
    fn of(
        policy: &Installed,
        reach: &Reach,
        phase: Phase,
        given: &WebhookSettings,
    ) -> Option<Self> {
        let mut rules = Vec::new();
        add_rules(&mut rules, &reach.narrow(policy.declaration.rules(phase)));
        if rules.is_empty() {
            return None;
        }
        let can_deny = reach.denies && policy.common.mode == Mode::Enforce;
        let can_change = phase == Phase::Mutate && policy.common.mutations == Mutations::Apply;
        let terms = Terms {
            failure_policy: given
                .failure_policy
                .unwrap_or(FailurePolicy::of(can_deny || can_change)),
            must_run_once: phase == Phase::Mutate && policy.declaration.traits.must_run_once,
            namespaces: Labels::of(reach.namespaces.iter().chain(&given.namespace_selector)),
            objects: Labels::of(reach.objects.iter().chain(&given.object_selector)),
        };
        let wildcard_policy =
            rules.iter().any(Rule::has_any_resource).then(|| policy.name.to_string());
        let narrowing = Narrowing::of(policy, &rules);
        Some(Self { terms, rules, bindings: vec![reach.id], wildcard_policy, narrowing })
    }

    fn absorb(&mut self, other: Self) {
        if self.terms != other.terms {
            self.terms = Terms {
                failure_policy: self.terms.failure_policy.min(other.terms.failure_policy),
                must_run_once: self.terms.must_run_once || other.terms.must_run_once,
                namespaces: self.terms.namespaces.or(&other.terms.namespaces),
                objects: self.terms.objects.or(&other.terms.objects),
            };
        }
        add_rules(&mut self.rules, &other.rules);
        self.bindings.extend(other.bindings);
        self.narrowing.absorb(other.narrowing);
        self.wildcard_policy = self.wildcard_policy.take().or(other.wildcard_policy);
    }

    fn shares_requests_with(&self, other: &Self) -> bool {
        self.rules.iter().any(|own| other.rules.iter().any(|rule| own.shared_with(rule).is_some()))
    }
}

/// The groups of one phase, in the order in which the API server must call them.
pub(super) fn groups(policies: &[&Installed], phase: Phase, given: &WebhookSettings) -> Vec<Group> {
    let mut singles = Vec::new();
    let mut in_rounds = Vec::new();
    let mut of_tenants = BTreeMap::<&str, Group>::new();
    for policy in policies {
        let traits = &policy.declaration.traits;
        let reaches = traits.reaches.iter().filter(|reach| reach.phase == phase);
        for group in reaches.filter_map(|reach| Group::of(policy, reach, phase, given)) {
            match policy.tenant.as_deref().map(|namespace| of_tenants.entry(namespace)) {
                // The policies of one namespace have one id, so they must be in one webhook.
                Some(Entry::Occupied(mut own)) => {
                    own.get_mut().absorb(Group { bindings: Vec::new(), ..group })
                }
                Some(Entry::Vacant(place)) => {
                    place.insert(group);
                }
                None if traits.runs_in_rounds => in_rounds.push(group),
                None => singles.push(group),
            }
        }
    }
    // No request is in two namespaces, so the tenants' groups have no order among themselves.
    let mut all = in_any_order(MAX_OF_TENANTS, of_tenants.into_values().collect());
    if phase == Phase::Mutate {
        // Rounds cannot span several calls, so their policies share the first of these webhooks.
        singles.splice(..0, at_most(1, in_rounds));
        all.extend(at_most(MAX_WEBHOOKS, in_order(singles)));
    } else {
        all.extend(in_any_order(MAX_WEBHOOKS, singles));
    }
    all
}

/// Groups that ignore failures never share a webhook with groups that fail closed.
fn in_any_order(limit: usize, mut singles: Vec<Group>) -> Vec<Group> {
    singles.sort_by(|left, right| left.terms.cmp(&right.terms));
    let exact = merged_where(singles, |left, right| left.terms == right.terms);
    let (failing, ignored): (Vec<_>, Vec<_>) =
        exact.into_iter().partition(|group| group.terms.failure_policy == FailurePolicy::Fail);
    let mut all = fewer(limit - ignored.len().min(2), failing);
    all.extend(fewer(limit - all.len(), ignored));
    all
}

/// Merges mutations with equal terms, unless that would change the order of two that can meet the
/// same request.
fn in_order(singles: Vec<Group>) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    for single in singles {
        let mut recent = groups.iter_mut().rev().take(MAX_WEBHOOKS);
        match recent
            .find(|group| group.terms == single.terms || group.shares_requests_with(&single))
        {
            Some(group) if group.terms == single.terms => group.absorb(single),
            _ => groups.push(single),
        }
    }
    groups
}

/// Groups with the same rules are merged first. That is often exact, as for one binding for each of
/// many namespaces.
fn fewer(limit: usize, mut groups: Vec<Group>) -> Vec<Group> {
    if groups.len() <= limit {
        return groups;
    }
    groups.sort_by_cached_key(|group| Vec::from_iter(group.rules.iter().map(Rule::to_string)));
    let alike = merged_where(groups, |left, right| {
        left.rules == right.rules
            && left.terms.namespaces.has_keys_of(&right.terms.namespaces)
            && left.terms.objects.has_keys_of(&right.terms.objects)
    });
    at_most(limit, alike)
}

/// Merges runs of neighbours, so that their order stays.
fn at_most(limit: usize, groups: Vec<Group>) -> Vec<Group> {
    let count = groups.len();
    let mut merged = Vec::<Group>::new();
    for (place, group) in groups.into_iter().enumerate() {
        match merged.get_mut(place * limit.min(count) / count) {
            Some(earlier) => earlier.absorb(group),
            None => merged.push(group),
        }
    }
    merged
}

fn merged_where(groups: Vec<Group>, go_together: impl Fn(&Group, &Group) -> bool) -> Vec<Group> {
    let mut merged = Vec::<Group>::new();
    for group in groups {
        match merged.last_mut().filter(|last| go_together(last, &group)) {
            Some(last) => last.absorb(group),
            None => merged.push(group),
        }
    }
    merged
}
