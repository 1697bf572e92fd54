//! A policy as an engine holds it.

use std::sync::Arc;

use doorward_object::field::Mode;
use doorward_object::review::Operation;

use super::Verdict;
use crate::policy::{Declaration, Phase, Policy};
use crate::settings::{CommonSettings, Mutations};

/// A policy with its settings applied.
#[derive(Clone)]
pub struct Installed {
    pub(super) policy: Arc<dyn Policy>,
    /// The policy's name. It is an `Arc` so that it can be kept after the engine is dropped.
    pub name: Arc<str>,
    /// The policy's declaration: the requests that it matches and the state that it reads.
    pub declaration: Arc<Declaration>,
    /// The settings that every policy has. They decide how its faults and patches are handled.
    pub common: CommonSettings,
    /// The settings that are specific to this policy.
    pub settings: serde_json::Value,
    /// Whether the setting `enable` lets the policy run.
    pub is_enabled: bool,
    /// Where the policy comes from.
    pub origin: Origin,
    /// What enforces the policy, if it was found in a cluster or among the manifests of one.
    pub deployed_for: Option<Enforcer>,
    /// Whether the policy was found in a live cluster.
    pub is_found: bool,
    /// The namespace whose owners have stored the policy there, if it is a namespaced object.
    pub tenant: Option<Arc<str>>,
    /// What its author says about reporting it.
    pub reporting: Reporting,
}

/// What a policy's document says about reports of its findings.
#[derive(Clone, Debug, Default)]
pub struct Reporting {
    /// The category, in the author's words.
    pub category: Option<Arc<str>>,
    /// The severity, in the author's words.
    pub severity: Option<Arc<str>>,
    /// Whether the policy is only for real requests, as one that asks who sends them.
    pub spares_stored_objects: bool,
}

impl Installed {
    /// Installs a policy that only this engine has.
    pub fn new(policy: impl Policy, common: CommonSettings, origin: Origin) -> Self {
        let declaration = Arc::new(policy.declare());
        Self::shared(Arc::new(policy), declaration, common, origin)
    }

    /// Wraps a policy that is already behind an `Arc`, so that the engines before and after a
    /// reload can share it.
    pub fn shared(
        policy: Arc<dyn Policy>,
        declaration: Arc<Declaration>,
        common: CommonSettings,
        origin: Origin,
    ) -> Self {
        Self {
            name: declaration.name().into(),
            declaration,
            common,
            settings: serde_json::Value::Null,
            is_enabled: true,
            origin,
            deployed_for: None,
            is_found: false,
            tenant: None,
            reporting: Reporting::default(),
            policy,
        }
    }

    /// Turns the policy on or off.
    pub fn enabled_if(self, is_enabled: bool) -> Self {
        Self { is_enabled, ..self }
    }

    /// Says what enforces the policy in the cluster that has it.
    pub fn deployed_for(self, deployed_for: Option<Enforcer>) -> Self {
        Self { deployed_for, ..self }
    }

    /// Whether the cluster runs the policy without a call to Doorward.
    pub fn is_enforced_elsewhere(&self) -> bool {
        self.deployed_for.is_some_and(|enforcer| enforcer != Enforcer::Doorward)
    }

    /// The strictest mode that the policy's settings and bindings allow. Returns `None` if the
    /// policy is disabled or has no rules.
    pub fn mode(&self) -> Option<Mode> {
        let has_rules = Phase::ALL.iter().any(|&phase| !self.declaration.rules(phase).is_empty());
        (self.is_enabled && has_rules)
            .then(|| self.common.mode.max(self.declaration.traits.strictest))
    }

    /// The decisions other than `allowed` that the policy's rules and settings lead one to expect.
    pub fn expected_decisions(&self) -> Vec<(Phase, Operation, Verdict)> {
        let modes = [self.declaration.traits.strictest, self.declaration.traits.mildest];
        let mut verdicts = Vec::from(modes.map(|mode| match mode.max(self.common.mode) {
            Mode::Enforce => Verdict::Denied,
            Mode::Warn => Verdict::Warned,
            Mode::Audit => Verdict::Audited,
        }));
        verdicts.extend((!self.common.exceptions.is_empty()).then_some(Verdict::Excepted));
        let change = match self.common.mutations {
            Mutations::Apply => Verdict::Mutated,
            Mutations::Report => Verdict::Reported,
        };
        let mut expected = Vec::new();
        for phase in Phase::ALL {
            for &operation in self.declaration.rules(phase).iter().flat_map(|rule| &rule.operations)
            {
                let all =
                    verdicts.iter().copied().chain((phase == Phase::Mutate).then_some(change));
                expected.extend(all.map(|verdict| (phase, operation, verdict)));
            }
        }
        expected
    }
}

/// Where a policy comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The program's own code.
    Compiled,
    /// A document in a file or in a ConfigMap, or an object of the cluster.
    Loaded,
    /// The setting `workload_warnings`.
    Workloads,
    /// The setting `policy_config_maps`.
    Guard,
}

/// What enforces a policy in the cluster that deploys it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcer {
    /// The API server itself.
    ApiServer,
    /// The webhooks of another engine.
    OtherEngine,
    /// Doorward's webhooks.
    Doorward,
}
