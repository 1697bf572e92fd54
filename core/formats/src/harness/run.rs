//! Runs a policy on a request that a test of Kyverno or of gator makes up.
//!
//! Those tests ask what a policy itself finds, whatever its actions and the settings are. So the
//! harness needs no engine.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use doorward_engine::policy::{
    Attempt, Bindings, Blocking, Context, Deadlines, Host, Lookups, Phase, Stakes,
};
use doorward_engine::state::ClusterState;
use doorward_object::field::{Edits, Fault, Report, Trace};
use doorward_object::json::Document;
use doorward_object::review::Request;
use doorward_object::schema::KubernetesVersion;
use doorward_object::work::Allowance;

use crate::LoadedPolicy;

const TIME: Duration = Duration::from_secs(10);

/// What one policy made of one request.
#[derive(Debug)]
pub struct PolicyResult {
    /// Why the policy did not judge the request, if it did not.
    pub skip_reason: Option<String>,
    /// Whether the policy has a namespace selector or an object selector.
    pub has_selector: bool,
    /// The validations that were false, and the errors that count.
    pub faults: Vec<Fault>,
    /// Whether one of the faults is an error.
    pub is_broken: bool,
    /// The first error that the `failurePolicy` ignores.
    pub ignored: Option<Fault>,
    /// What the policy did.
    pub trace: Vec<Trace>,
    /// The object, if the policy changed it.
    pub changed: Option<Document<'static>>,
    /// If this is the result of a validating policy, that of the mutating one of the same name.
    pub of_mutating: Option<Box<Self>>,
}

impl LoadedPolicy {
    pub(super) fn in_context<T>(
        &self,
        request: &Request<'_>,
        state: &dyn ClusterState,
        report: &Report,
        work: impl FnOnce(&Context<'_>) -> T,
    ) -> T {
        let now = Instant::now();
        let answers = RefCell::default();
        let deadlines = Deadlines::new(now, now + TIME);
        let attempt =
            &Attempt::new(Some(state), Blocking::Allowed, Allowance::Full, &deadlines, &answers);
        let host = Host {
            object: request.object,
            declaration: &self.declaration,
            lookups: Lookups { attempt, stakes: Stakes::Verdict },
            account: attempt.account(Stakes::Verdict),
            bindings: Bindings::All,
            has_binding: None,
            report,
            decoder: None,
            version: KubernetesVersion::DEFAULT,
            may_hold_secrets: false,
            is_deployed: false,
        };
        work(&Context::new(request, host))
    }

    pub(super) fn try_on(&self, request: &Request<'_>, state: &dyn ClusterState) -> PolicyResult {
        let report = Report::new(true);
        let mut edits = Edits::new(request.object);
        let ended = self.in_context(request, state, &report, |context| match self.in_tests.phase {
            Phase::Mutate => self.policy.mutate(context, &mut edits),
            Phase::Validate => self.policy.validate(context),
        });
        let findings = report.findings.take();
        let lesser = findings.non_enforced.into_iter().map(|(_, fault)| fault);
        let faults = Vec::from_iter(findings.faults.into_iter().chain(lesser).chain(ended.err()));
        let skip_reason = report.skip_reason.take();
        let matched = skip_reason.is_none().then_some(Trace::Matched);
        PolicyResult {
            skip_reason,
            has_selector: self.in_tests.has_selector,
            is_broken: faults.iter().any(|fault| fault.detail.is_error),
            changed: (faults.is_empty() && !edits.is_empty())
                .then(|| edits.object().ok())
                .flatten(),
            of_mutating: None,
            faults,
            ignored: findings.ignored,
            trace: matched.into_iter().chain(findings.trace).collect(),
        }
    }
}
