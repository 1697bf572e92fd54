//! The validating phase of a request.

use std::sync::Arc;

use doorward_object::field::{Mode, Report};
use doorward_object::json::Json;
use doorward_object::review::Request;

use super::finished::Conclusion;
use super::run::{Run, Task};
use super::{Installed, Outcome};
use crate::policy::{Bindings, Phase, Stakes};

/// The state of a policy between the two rounds of validation.
struct Started {
    report: Report,
    /// Whether the policy's denying bindings ran in the first round.
    has_run: bool,
    /// False if those bindings need another attempt.
    is_finished: bool,
    lookup_stakes: Stakes,
}

impl<'e: 'c, 'c> Run<'e, 'c> {
    /// Validates in two rounds: first everything that can deny, and then everything that only warns
    /// or records. This way slow advice cannot use up the time that the verdict needs. The outcomes
    /// still come in the order of the policies.
    pub(super) fn validations(
        &self,
        policies: &[&'e Installed],
        request: &Request<'_>,
        object: Option<Json<'_>>,
        outcomes: &mut Vec<Outcome<'e>>,
    ) {
        let phase = Phase::Validate;
        let first_round = Vec::from_iter(policies.iter().map(|&policy| {
            let can_deny = policy.declaration.traits.can_deny && policy.common.enforces(request);
            let lookup_stakes = if can_deny { Stakes::Verdict } else { Stakes::Advice };
            let has_run = can_deny && policy.declaration.traits.strictest == Mode::Enforce;
            let report = Report::new(self.call.explains);
            let bindings = Bindings::Denying;
            let stakes = Stakes::Verdict;
            let task = Task { policy, phase, bindings, stakes, lookup_stakes };
            let is_finished = !has_run || self.validate(task, request, object, &report, true);
            Started { report, has_run, is_finished, lookup_stakes }
        }));
        for (&policy, started) in policies.iter().zip(first_round) {
            let Started { report, has_run, is_finished, lookup_stakes } = started;
            let advise = |bindings| {
                let task = Task { policy, phase, bindings, stakes: Stakes::Advice, lookup_stakes };
                self.validate(task, request, object, &report, is_finished);
            };
            if !has_run {
                advise(Bindings::All);
            } else if policy.declaration.traits.mildest != Mode::Enforce {
                report.resume(|| advise(Bindings::Others));
            }
            if let Some(findings) = self.conclude(policy, phase, report) {
                Outcome::record(outcomes, policy, phase, findings, request);
            }
        }
    }

    /// Runs a task, or reuses its result from an earlier attempt, and returns whether the task is
    /// finished. `is_report_final` says whether what `report` already holds is complete. Only then
    /// is the report kept for the next attempt.
    fn validate(
        &self,
        task: Task<'e>,
        request: &Request<'_>,
        object: Option<Json<'_>>,
        report: &Report,
        is_report_final: bool,
    ) -> bool {
        let policy = task.policy;
        let run = || {
            self.consult(task, request, object, report, |context| policy.policy.validate(context))
        };
        let Some(finished) = self.finished else { return run() };
        let key = (Arc::clone(&policy.name), task.bindings);
        if let Some(earlier) = finished.borrow().validations.get(&key) {
            earlier.clone().restore_to(report);
            return true;
        }
        let is_finished = run();
        if is_finished && is_report_final && self.keeps_results() {
            finished.borrow_mut().validations.insert(key, Conclusion::of(report));
        }
        is_finished
    }
}
