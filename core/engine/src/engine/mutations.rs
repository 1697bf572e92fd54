//! The mutating phase of a request.

use doorward_object::field::{Edits, Fault, Mode, Report};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::review::Request;

use super::finished::{Conclusion, FinishedMutation};
use super::run::{Run, Task};
use super::{Enforcer, Installed, Origin, Outcome, Verdict};
use crate::policy::Phase;
use crate::secret;
use crate::settings::Mutations;

/// What the mutations have done so far.
#[derive(Default)]
pub(super) struct Changes {
    /// The patch's operations, with commas between them.
    pub operations: String,
    /// The changed object. It is serialized only if a later step will read it.
    pub object: Option<Document<'static>>,
    /// How many policy runs the current attempt has executed or reused from an earlier attempt.
    pub runs: usize,
}

impl Changes {
    /// Restores the changes of an abandoned attempt, so that the next attempt can continue from
    /// them.
    pub(super) fn resumed(operations: String, object: Option<Document<'static>>) -> Self {
        Self { operations, object, runs: 0 }
    }

    /// The object as the next policy gets it.
    pub(super) fn current<'a>(&'a self, request: &Request<'a>) -> Option<Json<'a>> {
        self.object.as_ref().map(Document::root).or(request.object)
    }

    pub(super) fn add_operations(&mut self, operations: String) {
        if self.operations.is_empty() {
            self.operations = operations;
        } else {
            self.operations.extend([",", &operations]);
        }
    }
}

impl<'e: 'c, 'c> Run<'e, 'c> {
    /// Runs each mutating policy on the result of the one before, and then reinvokes the policies
    /// that an API server would reinvoke. `is_validated` says whether validations will read the
    /// result.
    pub(super) fn mutations(
        &self,
        request: &Request<'_>,
        is_validated: bool,
    ) -> (Vec<Outcome<'e>>, Changes) {
        let earlier =
            self.finished.map(|finished| std::mem::take(&mut finished.borrow_mut().changes));
        let mut outcomes = Vec::new();
        let mut changes = earlier.unwrap_or_default();
        let policies = self.matching(request, Phase::Mutate);
        let is_result_read = is_validated || self.hooks.is_some();
        let runs_in_rounds = |policy: &&Installed| policy.declaration.traits.runs_in_rounds;
        let mut in_rounds = Vec::from_iter(policies.iter().copied().filter(runs_in_rounds));
        for (place, policy) in policies.iter().enumerate() {
            // The rounds come before every other loaded policy that a webhook runs, but for tenants'.
            if !in_rounds.is_empty()
                && policy.origin == Origin::Loaded
                && policy.deployed_for != Some(Enforcer::ApiServer)
                && policy.tenant.is_none()
            {
                outcomes.extend(self.rounds(std::mem::take(&mut in_rounds), request, &mut changes));
            }
            if runs_in_rounds(policy) {
                continue;
            }
            // A change by a CEL policy triggers reinvocation, so another policy may run after it
            // even if it is the last in the list.
            let may_be_followed = place + 1 < policies.len() || policy.origin == Origin::Loaded;
            let is_read_later = may_be_followed || is_result_read;
            outcomes.extend(self.mutate(policy, request, &mut changes, is_read_later));
        }
        self.reinvoke(&mut outcomes, request, &mut changes);
        (outcomes, changes)
    }

    /// Reinvokes policies as the API server's second pass does. A CEL policy runs again after any
    /// change, if its `reinvocationPolicy` asks for that. A compiled policy runs again after a
    /// change by a CEL policy, because its webhook is called before the CEL policies' webhook.
    fn reinvoke(&self, outcomes: &mut [Outcome<'e>], request: &Request<'_>, changes: &mut Changes) {
        let mutated = || outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Mutated);
        let is_changed = mutated().next().is_some();
        let is_changed_by_cel = mutated().any(|outcome| outcome.policy.origin == Origin::Loaded);
        for first in outcomes {
            let runs_again = match first.policy.origin {
                Origin::Loaded => is_changed && first.policy.declaration.traits.is_reinvoked,
                Origin::Compiled | Origin::Workloads | Origin::Guard => is_changed_by_cel,
            };
            if runs_again
                && matches!(first.verdict, Verdict::Allowed | Verdict::Mutated)
                && let Some(second) = self.mutate(first.policy, request, changes, true)
            {
                first.absorb(second);
            }
        }
    }

    /// Runs one policy, or reuses its result from an earlier attempt. Returns `None` if the policy
    /// is skipped and has no warnings to report.
    fn mutate(
        &self,
        policy: &'e Installed,
        request: &Request<'_>,
        changes: &mut Changes,
        is_read_later: bool,
    ) -> Option<Outcome<'e>> {
        let report = Report::new(self.call.explains);
        let earlier = self
            .finished
            .and_then(|finished| finished.borrow().mutations.get(changes.runs).cloned());
        changes.runs += 1;
        let changed = match earlier {
            Some(FinishedMutation { conclusion, changed }) => {
                conclusion.restore_to(&report);
                changed
            }
            None => {
                let changed = self.edit(policy, request, changes, is_read_later, &report);
                if self.keeps_results()
                    && let Some(finished) = self.finished
                {
                    let conclusion = Conclusion::of(&report);
                    let changed = changed.clone();
                    finished.borrow_mut().mutations.push(FinishedMutation { conclusion, changed });
                }
                changed
            }
        };
        self.outcome_of(policy, request, report, changed)
    }

    /// Returns `None` if the policy was skipped and has no warnings to report.
    pub(super) fn outcome_of(
        &self,
        policy: &'e Installed,
        request: &Request<'_>,
        report: Report,
        changed: Option<Vec<FieldPath>>,
    ) -> Option<Outcome<'e>> {
        let findings = self.conclude(policy, Phase::Mutate, report)?;
        let mut outcome = Outcome::new(policy, Phase::Mutate, findings, request, Mode::Enforce);
        if let Some(changed) = changed {
            outcome.changed = changed;
            outcome.verdict = match policy.common.mutations {
                Mutations::Apply => Verdict::Mutated,
                Mutations::Report => Verdict::Reported,
            };
        }
        Some(outcome)
    }

    /// Runs a policy and adds its edits to `changes`, unless they are only to be reported. Returns
    /// the fields that the edits change, or `None` if the policy made no edit, found a fault or has
    /// to run again.
    fn edit(
        &self,
        policy: &'e Installed,
        request: &Request<'_>,
        changes: &mut Changes,
        is_read_later: bool,
        report: &Report,
    ) -> Option<Vec<FieldPath>> {
        let applies = policy.common.mutations == Mutations::Apply;
        let task = Task::mutation(policy, request);
        let before = changes.current(request);
        let mut after = None;
        let mut edits = Edits::new(before);
        let is_finished = self.consult(task, request, before, report, |context| {
            policy.policy.mutate(context, &mut edits)?;
            if applies && is_read_later && !edits.is_empty() && report.fault_count() == 0 {
                after = Some(self.decoded(before, edits.object()?)?);
            }
            Ok(())
        });
        if self.finished.is_some() && !(is_finished && self.keeps_results()) {
            // The next attempt continues from `changes`, so `changes` must hold only the edits of
            // finished runs.
            self.make_provisional();
            return None;
        }
        if report.fault_count() > 0 || edits.is_empty() {
            return None;
        }
        let (operations, mut changed) = edits.into_parts();
        secret::hide_in_paths(&mut changed, request);
        if applies {
            changes.object = after;
            changes.add_operations(operations);
        }
        Some(changed)
    }

    /// The edited object as the next step gets it. In a simulation, the API server decodes it first.
    pub(super) fn decoded(
        &self,
        before: Option<Json<'_>>,
        edited: Document<'static>,
    ) -> Result<Document<'static>, Fault> {
        let decoded = self
            .hooks
            .zip(before)
            .map(|(hooks, before)| hooks.after_mutation(before, edited.root()));
        Ok(decoded.transpose()?.flatten().unwrap_or(edited))
    }
}
