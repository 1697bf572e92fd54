//! One webhook, derived from the declarations of its policies and from the settings.

use doorward_object::field::Mode;
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::review::Operation;
use doorward_object::schema::Resource;
use serde::Deserialize;

use super::groups::groups;
use super::narrowing::Narrowing;
use crate::engine::{ALL_CEL, Installed, Origin, PING, Share};
use crate::policy::{BindingId, Phase, Rule};
use crate::settings::{FailurePolicy, Mutations, RegistrationSettings};

const DEFAULT_TIMEOUT_SECONDS: u8 = 5;

/// The label that makes an update of a Secret match [`Webhook::ping`].
pub const PING_LABEL: &str = "doorward/ping";

/// An entry of a webhook configuration, without the address of the server.
#[derive(Clone)]
pub struct Webhook {
    /// The webhook's name, which is unique in its phase.
    pub name: String,
    /// Whether the webhook mutates or validates.
    pub phase: Phase,
    /// The rules of all its policies.
    pub rules: Vec<Rule>,
    /// Its `namespaceSelector`.
    pub namespace_selector: LabelSelector,
    /// Its `objectSelector`.
    pub object_selector: LabelSelector,
    /// Its `failurePolicy`.
    pub failure_policy: FailurePolicy,
    /// Its `timeoutSeconds`.
    pub timeout_seconds: u8,
    /// Whether the API server may call this webhook again after a later webhook's change.
    pub is_reinvoked: bool,
    /// The name of one of its policies that matches every resource, if any does.
    pub(super) wildcard_policy: Option<String>,
    pub(super) narrowing: Narrowing,
    /// The bindings that the webhook calls, if it is one of the CEL policies'.
    pub share: Option<Share>,
    /// The bindings in `share` that are known here.
    bindings: Vec<BindingId>,
}

/// A rule without its scope, on which no `matchConditions` depend.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredRule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<Operation>,
    resources: Vec<String>,
}

impl Webhook {
    /// A webhook that is never called, since it has no rules.
    pub fn idle(name: &str, phase: Phase) -> Self {
        Self {
            name: name.to_owned(),
            phase,
            rules: Vec::new(),
            namespace_selector: LabelSelector::default(),
            object_selector: LabelSelector::default(),
            failure_policy: FailurePolicy::Ignore,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            is_reinvoked: false,
            wildcard_policy: None,
            narrowing: Narrowing::default(),
            share: None,
            bindings: Vec::new(),
        }
    }

    /// The webhook with which a server in `namespace` tests that the API server can reach it.
    pub fn ping(phase: Phase, namespace: &str) -> Self {
        let any = LabelSelector::default;
        Self {
            rules: vec![Rule::new("", &["v1"], "secrets", &[Operation::Update])],
            namespace_selector: any().and(NAME_LABEL, Operator::In, &[namespace]),
            object_selector: any().and(PING_LABEL, Operator::Exists, &[]),
            timeout_seconds: 2,
            ..Self::idle(PING, phase)
        }
    }

    /// The path at which a server answers the webhook's calls.
    pub fn route(&self) -> String {
        match &self.share {
            Some(share) => format!("/{}/{ALL_CEL}{share}", self.phase),
            None => format!("/{}/{}", self.phase, self.name),
        }
    }

    /// Whether a webhook with this share calls any of this webhook's bindings.
    pub fn has_bindings_in(&self, share: &Share) -> bool {
        self.bindings.iter().any(|&id| share.has(id))
    }

    /// The group and the kind of each rule whose resource is only a guess. The group may be `*`.
    pub fn guessed_kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        let guesses = self.rules.iter().filter_map(|rule| Some((rule, rule.guessed_kind()?)));
        guesses.flat_map(|(rule, kind)| rule.api_groups.iter().map(move |group| (&**group, kind)))
    }

    /// Adds a rule for each of these resources that a guessed rule is meant for but does not name.
    pub fn add_discovered<'r>(&mut self, resources: impl IntoIterator<Item = &'r Resource>) {
        for resource in resources {
            for rules in self.narrowing.lists_of_rules().chain([&mut self.rules]) {
                add_missed(rules, resource);
            }
        }
    }

    pub(super) fn calls(&self, policy: &Installed) -> bool {
        match &self.share {
            Some(share) => share.has_part_of(policy),
            None => policy.origin != Origin::Loaded && *policy.name == self.name,
        }
    }

    /// Whether writes still succeed if the webhook is called on a replica of another version. Every
    /// version serves the CEL policies' path, but a compiled policy may be new to the program.
    pub fn is_safe_before_rollout(&self) -> bool {
        self.share.is_some() || self.failure_policy == FailurePolicy::Ignore
    }

    /// The same webhook with rules that include its own, which are given as they stand in a webhook configuration.
    pub fn with_rules(&self, rules: &serde_json::Value) -> serde_json::Result<Self> {
        let rules =
            Vec::from_iter(Vec::<StoredRule>::deserialize(rules)?.into_iter().map(|stored| Rule {
                api_groups: stored.api_groups,
                api_versions: stored.api_versions,
                operations: stored.operations,
                resources: stored.resources,
                ..Rule::new("", &[], "", &[])
            }));
        let wildcard_policy = rules.iter().any(Rule::has_any_resource).then(|| self.name.clone());
        // It is not known which policies need any further rules.
        let has_only_own = rules.len() == self.rules.len();
        let narrowing = if has_only_own { self.narrowing.clone() } else { Narrowing::default() };
        Ok(Self { rules, wildcard_policy, narrowing, ..self.clone() })
    }

    /// Builds the webhook of a policy that is not in CEL, or returns `None` if it has no rule in
    /// this phase. The webhook never covers the namespaces in `left_out`.
    pub(super) fn of_compiled(
        phase: Phase,
        policy: &Installed,
        settings: &RegistrationSettings,
        left_out: &[&str],
    ) -> Option<Self> {
        let declared = &policy.declaration;
        let mut rules = Vec::new();
        add_rules(&mut rules, declared.rules(phase));
        if rules.is_empty() {
            return None;
        }
        let given = settings.webhooks.get(&*policy.name).cloned().unwrap_or_default();
        let mut namespaces =
            given.namespace_selector.unwrap_or(declared.traits.namespace_selector.clone());
        // The guard is for Doorward's own namespace, and must never keep anyone from mending a policy.
        let is_guard = policy.origin == Origin::Guard;
        if !is_guard {
            namespaces = namespaces.and(NAME_LABEL, Operator::NotIn, left_out);
        }
        let can_deny = policy.common.mode == Mode::Enforce && declared.traits.can_deny && !is_guard;
        let can_change = phase == Phase::Mutate && policy.common.mutations == Mutations::Apply;
        Some(Self {
            wildcard_policy: rules
                .iter()
                .any(Rule::has_any_resource)
                .then(|| policy.name.to_string()),
            rules,
            namespace_selector: namespaces,
            object_selector: given
                .object_selector
                .unwrap_or(declared.traits.object_selector.clone()),
            failure_policy: given
                .failure_policy
                .unwrap_or(FailurePolicy::of(can_deny || can_change)),
            timeout_seconds: given.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            is_reinvoked: !declared.traits.must_run_once,
            ..Self::idle(&policy.name, phase)
        })
    }

    /// Builds the webhooks of the CEL policies in one phase. The one with the most bindings is
    /// named `cel`, and has the shortest path.
    pub(super) fn of_cel(
        phase: Phase,
        policies: &[&Installed],
        settings: &RegistrationSettings,
        left_out: &[&str],
    ) -> Vec<Self> {
        let given = settings.webhooks.get(ALL_CEL).cloned().unwrap_or_default();
        let groups = groups(policies, phase, &given);
        let largest = (0..groups.len()).rev().max_by_key(|&place| groups[place].bindings.len());
        let others = groups.iter().enumerate().filter(|(place, _)| Some(*place) != largest);
        let elsewhere = Vec::from_iter(others.flat_map(|(_, group)| &group.bindings).copied());
        let webhooks = groups.into_iter().enumerate().map(|(place, group)| {
            let (name, share) = match Some(place) == largest {
                true => (ALL_CEL.to_owned(), Share::except(elsewhere.clone())),
                false => (format!("{ALL_CEL}-{}", place + 1), Share::only(group.bindings.clone())),
            };
            let namespaces = group.terms.namespaces.selector();
            Self {
                name,
                phase,
                rules: group.rules,
                namespace_selector: namespaces.and(NAME_LABEL, Operator::NotIn, left_out),
                object_selector: group.terms.objects.selector(),
                failure_policy: group.terms.failure_policy,
                timeout_seconds: given.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
                is_reinvoked: !group.terms.must_run_once,
                wildcard_policy: group.wildcard_policy,
                narrowing: group.narrowing,
                share: Some(share),
                bindings: group.bindings,
            }
        });
        webhooks.collect()
    }
}

/// Adds each of `more` that `rules` lacks, in the form that the API server takes.
pub(super) fn add_rules(rules: &mut Vec<Rule>, more: &[Rule]) {
    for rule in more.iter().filter_map(Rule::registrable) {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
}

/// Adds a rule for the resource, for each guessed rule that is meant for it but does not name it.
fn add_missed(rules: &mut Vec<Rule>, resource: &Resource) {
    let group = resource.group();
    let plural = resource.plural();
    let meant = rules.iter().filter(|rule| {
        rule.guessed_kind() == Some(resource.kind())
            && rule.api_groups.iter().any(|own| own == "*" || own == group)
    });
    let exact = meant.flat_map(|rule| {
        let names = rule.resources.iter().map(|own| match own.split_once('/') {
            Some((_, subresource)) => format!("{plural}/{subresource}"),
            None => plural.to_owned(),
        });
        names.filter(|name| !rule.resources.contains(name)).map(|name| Rule {
            scope: rule.scope,
            ..Rule::new(group, &["*"], &name, &rule.operations)
        })
    });
    let exact = Vec::from_iter(exact);
    add_rules(rules, &exact);
}
