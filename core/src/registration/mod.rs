//! The webhooks through which an API server calls the policies.
//!
//! Each compiled policy has its own in each phase, so that one policy's opt-out label never lets
//! an object past another. Policy documents share one.

mod objects;
mod settings;

pub use objects::{Authority, Subject, Target};
use settings::FailurePolicy;
pub(crate) use settings::RegistrationSettings;

use crate::engine::{ALL_DOCUMENTS, Engine, Installed, Mode, Mutations};
use crate::kubernetes::{LabelSelector, Operator};
use crate::policy::{Phase, Rule};
use crate::settings::Settings;
use crate::state::Resource;

/// The API server keeps a Namespace's name in this label.
pub(crate) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

const DEFAULT_TIMEOUT_SECONDS: u8 = 5;

/// What must exist in a cluster for an engine to do its work there.
pub struct Registration {
    webhooks: Vec<Webhook>,
    reads: Vec<Resource>,
    namespace: String,
    allows_wildcards: bool,
}

struct Webhook {
    /// The last segment of its path.
    name: String,
    phase: Phase,
    rules: Vec<Rule>,
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
    failure_policy: FailurePolicy,
    timeout_seconds: u8,
    /// A policy of it that matches every resource.
    wildcard_policy: Option<String>,
}

impl Registration {
    /// For the enabled policies. `namespace` is Doorward's own, if not the one in the settings.
    pub fn new(engine: &Engine, settings: &Settings, namespace: Option<&str>) -> Self {
        let settings = settings.registration();
        let namespace = namespace.unwrap_or(&settings.namespace);
        let mut left_out: Vec<_> = settings.exclude_namespaces.iter().map(String::as_str).collect();
        left_out.push(namespace);
        left_out.sort_unstable();
        left_out.dedup();
        let enabled = || engine.policies().iter().filter(|policy| policy.is_enabled);
        let compiled = enabled().filter(|policy| !policy.is_document);
        let mut groups: Vec<_> = compiled.map(|policy| (&*policy.name, vec![policy])).collect();
        groups.push((ALL_DOCUMENTS, enabled().filter(|policy| policy.is_document).collect()));
        let webhooks = groups.iter().flat_map(|(name, policies)| {
            Phase::ALL.map(|phase| Webhook::new(name, phase, policies, settings, &left_out))
        });
        Self {
            webhooks: webhooks.flatten().collect(),
            reads: enabled().flat_map(|policy| policy.declaration.reads.iter().cloned()).collect(),
            namespace: namespace.to_owned(),
            allows_wildcards: settings.allow_wildcards,
        }
    }

    /// The namespace in which Doorward runs.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }
}

impl Webhook {
    fn new(
        name: &str,
        phase: Phase,
        policies: &[&Installed],
        settings: &RegistrationSettings,
        left_out: &[&str],
    ) -> Option<Self> {
        let policies: Vec<_> =
            policies.iter().filter(|it| !it.declaration.rules(phase).is_empty()).collect();
        let first = &policies.first()?.declaration;
        let mut rules = Vec::new();
        for rule in policies.iter().flat_map(|policy| policy.declaration.rules(phase)) {
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
        let can_stop_or_change = policies.iter().any(|policy| {
            let handling = &policy.handling;
            handling.mode == Mode::Enforce && policy.declaration.can_deny
                || phase == Phase::Mutate && handling.mutations == Mutations::Apply
        });
        let has_wildcard = |policy: &&&&Installed| {
            policy.declaration.rules(phase).iter().any(Rule::has_any_resource)
        };
        let given = settings.webhooks.get(name).cloned().unwrap_or_default();
        let namespaces =
            given.namespace_selector.unwrap_or_else(|| first.namespace_selector.clone());
        Some(Self {
            name: name.to_owned(),
            phase,
            rules,
            namespace_selector: namespaces.and(NAME_LABEL, Operator::NotIn, left_out),
            object_selector: given.object_selector.unwrap_or_else(|| first.object_selector.clone()),
            failure_policy: given.failure_policy.unwrap_or(if can_stop_or_change {
                FailurePolicy::Fail
            } else {
                FailurePolicy::Ignore
            }),
            timeout_seconds: given.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS),
            wildcard_policy: policies
                .iter()
                .find(has_wildcard)
                .map(|policy| policy.name.to_string()),
        })
    }
}
