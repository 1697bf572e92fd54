//! The engine, which holds the configured policies and runs each request through them.

mod decision;
mod exceptions;
mod explain;
mod finished;
mod hooks;
mod index;
mod installed;
mod log;
mod mutations;
mod progress;
mod response;
mod rounds;
mod run;
mod share;
mod trace;
mod validations;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_object::review::{Operation, Request, Review, ReviewError};
use doorward_object::schema::{Kind, KubernetesVersion, Resource};
use doorward_object::text;
use doorward_object::work::Allowance;

pub use decision::{Decision, Outcome, Verdict};
pub use explain::Explanation;
pub use hooks::ApiServerHooks;
pub use installed::{Enforcer, Installed, Origin, Reporting};
pub use progress::Progress;
pub use share::Share;
pub use trace::TraceId;

use crate::policy::{Attempt, Blocking, Context, Deadlines, Phase, Rule};
use crate::state::ClusterState;
use index::Index;
use run::Run;

/// The name that selects all loaded policies at once, whatever their language.
pub const ALL_CEL: &str = "cel";

/// The name of the policy that the setting `workload_warnings` adds.
pub const WORKLOADS: &str = "workloads";

/// The name of the webhook with which a server tests that the API server can reach it.
pub const PING: &str = "doorward-ping";

/// How long an API server waits for a webhook unless told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A set of configured policies. It answers AdmissionReviews, from any number of threads.
pub struct Engine {
    /// The policies, in the order in which they run.
    policies: Vec<Installed>,
    index: Index,
    state: Option<Arc<dyn ClusterState>>,
    warnings: Vec<String>,
    version: KubernetesVersion,
    /// Whether a policy that reads Secrets also mutates.
    mutates_from_secrets: bool,
}

/// Which policies a call asks for. A value is valid only for the engine that produced it, because
/// it may hold an index into that engine's policies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Chosen {
    /// All enabled policies.
    #[default]
    All,
    /// The policy at this index in [`Engine::policies`].
    One(usize),
    /// All loaded policies.
    Loaded,
    /// No policy. The route belongs to a policy that this engine does not have.
    Nothing,
}

impl Chosen {
    /// Whether this choice includes `policy`, whose index in the engine is `place`.
    pub fn includes(self, place: usize, policy: &Installed) -> bool {
        match self {
            Self::All => true,
            Self::One(chosen) => chosen == place,
            Self::Loaded => policy.origin == Origin::Loaded,
            Self::Nothing => false,
        }
    }
}

/// No policy has the requested name. The message suggests the most similar known name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownPolicy(String);

/// The options with which a caller runs a review.
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    /// The only phase to run. With `None`, mutation runs and then validation.
    pub phase: Option<Phase>,
    /// The policies to run.
    pub chosen: Chosen,
    /// The bindings to run, if not all of those of the chosen policies.
    pub share: Option<&'a Share>,
    /// When the answer is due.
    pub deadline: Option<Instant>,
    /// A source of cluster state to use instead of the engine's own.
    pub state: Option<&'a dyn ClusterState>,
    /// Whether to record what [`Decision::explanation`] needs.
    pub explains: bool,
}

impl Call<'_> {
    fn deadlines(&self) -> Deadlines {
        let now = Instant::now();
        Deadlines::new(now, self.deadline.unwrap_or(now + DEFAULT_TIMEOUT))
    }
}

impl Engine {
    /// `policies` run in the order given. `warnings` are about the configuration.
    pub fn new(
        policies: Vec<Installed>,
        state: Option<Arc<dyn ClusterState>>,
        warnings: Vec<String>,
        version: KubernetesVersion,
    ) -> Self {
        let mut mutating = policies
            .iter()
            .map(|policy| &policy.declaration)
            .filter(|declaration| !declaration.rules(Phase::Mutate).is_empty());
        let mutates_from_secrets = mutating.any(|declaration| {
            declaration.traits.reads_anything
                || declaration.resources_read().iter().any(Resource::is_secrets)
        });
        Self {
            index: Index::new(&policies),
            policies,
            state,
            warnings,
            version,
            mutates_from_secrets,
        }
    }

    /// The release of Kubernetes whose behaviour the policies follow.
    pub fn version(&self) -> KubernetesVersion {
        self.version
    }

    /// Takes an AdmissionReview in JSON, runs mutation and then validation, and returns the
    /// response as an AdmissionReview in JSON.
    ///
    /// A denial is a normal response. An error means that `body` is not a valid AdmissionReview.
    pub fn review(&self, body: &[u8]) -> Result<String, ReviewError> {
        Ok(self.decide(&Review::parse(body)?, Call::default())?.response())
    }

    /// Runs the policies, with `hooks` playing the API server. If a policy starts the simulation,
    /// it passes its `context`, and the work is charged to the attempt in which that policy runs.
    pub fn simulate<'a>(
        &'a self,
        review: &'a Review<'a>,
        call: Call<'_>,
        hooks: &dyn ApiServerHooks,
        context: Option<&Context<'_>>,
    ) -> Result<Decision<'a>, ReviewError> {
        let Some(context) = context else {
            return self.decide_blocking(review, call, Some(hooks));
        };
        let run = Run::new(self, call, context.host.lookups.attempt).with_hooks(Some(hooks));
        Ok(run.with_stakes_up_to(context.host.lookups.stakes).decide(Request::read(review)?))
    }

    fn decide_blocking<'a>(
        &'a self,
        review: &'a Review<'a>,
        call: Call<'_>,
        hooks: Option<&dyn ApiServerHooks>,
    ) -> Result<Decision<'a>, ReviewError> {
        let deadlines = call.deadlines();
        let answers = RefCell::default();
        let source = call.state.or(self.state.as_deref());
        let attempt =
            Attempt::new(source, Blocking::Allowed, Allowance::Full, &deadlines, &answers);
        Ok(Run::new(self, call, &attempt).with_hooks(hooks).decide(Request::read(review)?))
    }

    /// The enabled policies that have a rule on this kind's resource name or on `*`. The rule's
    /// group and version are not checked.
    pub fn policies_near(&self, kind: &Kind) -> impl Iterator<Item = &Installed> {
        self.index.candidates(kind.resource.plural()).iter().map(|&place| &self.policies[place])
    }

    /// The enabled policies with a rule on the objects of this kind, each with that rule. The guard
    /// is not among them, since it is about a few ConfigMaps only.
    pub fn rules_about<'a>(
        &'a self,
        kind: &'a Kind,
    ) -> impl Iterator<Item = (&'a Installed, &'a Rule)> {
        self.policies_near(kind).filter(|policy| policy.origin != Origin::Guard).flat_map(
            move |policy| {
                let rules =
                    Phase::ALL.into_iter().flat_map(|phase| policy.declaration.rules(phase));
                rules.filter(|rule| rule.is_about(kind)).map(move |rule| (policy, rule))
            },
        )
    }

    /// Warnings about configuration that is valid but suspicious, such as a policy with no binding.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let enabled = self.policies.iter().filter(|policy| policy.is_enabled);
        f.debug_set().entries(enabled.map(|policy| &policy.name)).finish()
    }
}

impl Engine {
    /// Runs the policies. This may block the thread until the call's deadline.
    pub fn decide<'a>(
        &'a self,
        review: &'a Review<'a>,
        call: Call<'_>,
    ) -> Result<Decision<'a>, ReviewError> {
        self.decide_blocking(review, call, None)
    }

    /// Whether any policy judges this operation on the objects of this kind.
    pub fn judges(&self, kind: &Kind, operation: Operation) -> bool {
        self.rules_about(kind).any(|(_, rule)| rule.operations.contains(&operation))
    }

    /// Whether any policy has a rule on this API group.
    pub fn judges_group(&self, group: &str) -> bool {
        let enabled = self.policies.iter().filter(|policy| policy.is_enabled);
        let rules =
            enabled.flat_map(|policy| Phase::ALL.map(|phase| policy.declaration.rules(phase)));
        rules
            .flatten()
            .flat_map(|rule| &rule.api_groups)
            .any(|named| named == group || named == "*")
    }

    /// Every policy of the engine, enabled or not.
    pub fn policies(&self) -> &[Installed] {
        &self.policies
    }

    /// The engine's source of cluster state.
    pub fn state(&self) -> Option<&Arc<dyn ClusterState>> {
        self.state.as_ref()
    }

    /// Finds a policy by name. The error suggests the most similar known name.
    pub fn choose(&self, name: &str) -> Result<Chosen, UnknownPolicy> {
        let names = || self.policies.iter().map(|policy| &*policy.name);
        match names().position(|known| known == name) {
            Some(place) => Ok(Chosen::One(place)),
            None if name == ALL_CEL => Ok(Chosen::Loaded),
            None => Err(UnknownPolicy(text::unknown("policy", name, names().chain([ALL_CEL])))),
        }
    }
}
