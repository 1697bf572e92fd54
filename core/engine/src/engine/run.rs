//! Runs one request through the policies that match it.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use doorward_object::field::{Fault, Findings, Report};
use doorward_object::json::Json;
use doorward_object::review::Request;

use super::finished::Finished;
use super::{ApiServerHooks, Call, Chosen, Decision, Engine, Installed};
use crate::policy::{Attempt, Bindings, Context, Host, Lookups, Phase, Stakes};
use crate::settings::Mutations;

pub(super) struct Run<'e, 'c> {
    pub engine: &'e Engine,
    pub call: Call<'c>,
    pub hooks: Option<&'c dyn ApiServerHooks>,
    attempt: &'c Attempt<'c>,
    /// Where this attempt stores its results for the next attempt. `None` if results are not kept.
    pub finished: Option<&'c RefCell<Finished>>,
    /// Whether a mutation is unfinished. If so, later policies see an object that lacks its edits,
    /// and their results cannot be kept.
    is_provisional: Cell<bool>,
    highest_stakes: Stakes,
    skipped: RefCell<Vec<(&'e Installed, Phase, String)>>,
}

/// One run of a policy's code.
#[derive(Clone, Copy)]
pub(super) struct Task<'e> {
    pub policy: &'e Installed,
    pub phase: Phase,
    pub bindings: Bindings,
    /// Whether the verdict or only advice depends on the policy's computation.
    pub stakes: Stakes,
    /// Whether the verdict or only advice depends on the policy's lookups. A failed lookup can deny
    /// a request even where the policy's rules cannot.
    pub lookup_stakes: Stakes,
}

impl<'e> Task<'e> {
    pub(super) fn mutation(policy: &'e Installed, request: &Request<'_>) -> Self {
        let applies = policy.common.mutations == Mutations::Apply;
        let matters = applies || policy.common.enforces(request);
        let stakes = if matters { Stakes::Verdict } else { Stakes::Advice };
        Self {
            policy,
            phase: Phase::Mutate,
            bindings: Bindings::All,
            stakes,
            lookup_stakes: stakes,
        }
    }
}

impl<'e: 'c, 'c> Run<'e, 'c> {
    pub(super) fn new(engine: &'e Engine, call: Call<'c>, attempt: &'c Attempt<'c>) -> Self {
        Self {
            engine,
            call,
            hooks: None,
            attempt,
            finished: None,
            is_provisional: Cell::new(false),
            highest_stakes: Stakes::Verdict,
            skipped: RefCell::default(),
        }
    }

    pub(super) fn with_hooks(self, hooks: Option<&'c dyn ApiServerHooks>) -> Self {
        Self { hooks, ..self }
    }

    /// Reuses the results that earlier attempts stored in `finished`, and stores new ones there.
    pub(super) fn resuming(self, finished: Option<&'c RefCell<Finished>>) -> Self {
        Self { finished, ..self }
    }

    /// Whether what a policy finds now can be kept for the next attempt.
    pub(super) fn keeps_results(&self) -> bool {
        self.finished.is_some() && !self.is_provisional.get()
    }

    /// Notes that a mutation is unfinished. The later policies will have to run again, so they now
    /// get only the little time that they need to start their own lookups.
    pub(super) fn make_provisional(&self) {
        self.is_provisional.set(true);
        self.attempt.account(Stakes::Verdict).end_at(Instant::now());
    }

    /// Whether the request's time is up.
    pub(super) fn is_overdue(&self) -> bool {
        self.attempt.deadlines.request < Instant::now()
    }

    /// Caps the stakes of all work in this run. This is for a nested run, whose verdict is only an
    /// input to another policy.
    pub(super) fn with_stakes_up_to(self, highest_stakes: Stakes) -> Self {
        Self { highest_stakes, ..self }
    }

    pub(super) fn decide(&self, request: Request<'e>) -> Decision<'e> {
        let validating = self.matching(&request, Phase::Validate);
        let (mut outcomes, changes) = self.mutations(&request, !validating.is_empty());
        // Validations run even after a mutation's denial, so that one answer holds every fault.
        self.validations(&validating, &request, changes.current(&request), &mut outcomes);
        Decision {
            notice: self.notice(&request),
            request,
            outcomes,
            operations: changes.operations,
            object: changes.object,
            lookups: self.attempt.answers.borrow().made(),
            skipped: self.skipped.take(),
        }
    }

    /// The policies of this call that have a rule on the request, in the order in which they run.
    pub(super) fn matching(&self, request: &Request<'_>, phase: Phase) -> Vec<&'e Installed> {
        if self.call.phase.is_some_and(|asked| asked != phase) {
            return Vec::new();
        }
        let policies = &self.engine.policies;
        (self.engine.index.candidates(request.resource()).iter())
            .filter(|&&place| self.call.chosen.includes(place, &policies[place]))
            .map(|&place| &policies[place])
            // Only a simulation plays the part of the API server and of other engines.
            .filter(|policy| self.hooks.is_some() || !policy.is_enforced_elsewhere())
            .filter(|policy| self.call.share.is_none_or(|share| share.has_part_of(policy)))
            .filter(|policy| {
                policy.declaration.rules(phase).iter().any(|rule| rule.matches(request))
            })
            .collect()
    }

    /// Runs a policy's own code. Its error, or its panic, becomes a fault in `report`.
    ///
    /// Returns whether the policy finished. If it did not, the request needs another attempt.
    pub(super) fn consult(
        &self,
        Task { policy, phase, bindings, stakes, lookup_stakes }: Task<'e>,
        request: &Request<'_>,
        object: Option<Json<'_>>,
        report: &Report,
        work: impl FnOnce(&Context<'_>) -> Result<(), Fault>,
    ) -> bool {
        let attempt = self.attempt;
        if attempt.outgrown() == Some(Stakes::Verdict) {
            return false;
        }
        let pending_reads = attempt.pending_reads.get();
        let has_binding = self.call.share.map(|share| move |id| share.has(id));
        let host = Host {
            object,
            declaration: &policy.declaration,
            lookups: Lookups { attempt, stakes: lookup_stakes.min(self.highest_stakes) },
            account: attempt.account(stakes.min(self.highest_stakes)),
            bindings,
            has_binding: has_binding.as_ref().map(|has| has as _),
            report,
            decoder: self.hooks.map(|hooks| hooks as _),
            version: self.engine.version,
            may_hold_secrets: self.engine.mutates_from_secrets,
            is_deployed: policy.deployed_for.is_some(),
        };
        let context = Context::new(request, host);
        context.host.account.begin_policy();
        let if_called = || {
            let skip_reason = self.hooks.map(|hooks| hooks.skip_reason(policy, phase, &context));
            match skip_reason.transpose()? {
                Some(Some(reason)) => context.skip(|| reason.to_owned()),
                _ => work(&context)?,
            }
            Ok(())
        };
        // A panic's own text may quote the object, so it is not passed on.
        let ended = catch_unwind(AssertUnwindSafe(if_called))
            .unwrap_or_else(|_| Err(Fault::failed("the policy panicked; this is a bug in it")));
        let findings = &mut report.findings.borrow_mut();
        // An edit below a value of the wrong type fails too. That failure is left out, because the
        // wrong type is already reported.
        if let Err(fault) = ended
            && !findings.faults.iter().any(|earlier| earlier.explains(&fault))
        {
            findings.add(fault.kind(), || fault);
        }
        attempt.pending_reads.get() == pending_reads && !context.host.account.is_outgrown()
    }

    /// Takes the findings out of a report. Returns `None` for a skipped policy, unless it has
    /// caveats (warnings about Doorward's setup).
    pub(super) fn conclude(
        &self,
        policy: &'e Installed,
        phase: Phase,
        report: Report,
    ) -> Option<Findings> {
        let findings = report.findings.into_inner();
        let Some(reason) = report.skip_reason.into_inner() else { return Some(findings) };
        if self.call.explains {
            self.skipped.borrow_mut().push((policy, phase, reason));
        }
        // A skipped policy still reports its warnings: a missing param may be why it was skipped.
        if findings.caveats.is_empty() {
            return None;
        }
        Some(Findings { is_skipped: true, ..findings })
    }

    /// Returns a warning that says why no policy ran, in cases where the user would otherwise take
    /// the silence for approval.
    fn notice(&self, request: &Request<'_>) -> Option<String> {
        if request.operation().is_none() || request.resource().is_empty() {
            let problem = "the request has no known operation or no resource, so no policy ran";
            return Some(format!("doorward: {problem}"));
        }
        if self.call.chosen == Chosen::Nothing {
            return Some("doorward: the policy of this route is not enabled".to_owned());
        }
        let Chosen::One(place) = self.call.chosen else { return None };
        let off = self.engine.policies.get(place).filter(|policy| !policy.is_enabled)?;
        Some(format!("{}: the policy is not enabled, so it did not run", off.name))
    }
}
