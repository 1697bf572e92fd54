//! The mutations that run in rounds until the object stays the same, as Gatekeeper's mutators do.
//!
//! To the rest of the phase, all rounds are one step: they add one patch, a simulation decodes only
//! their result, and a later attempt reuses either all of them or none.

use doorward_object::field::{Edits, Fault, Report};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::review::Request;

use super::finished::{Conclusion, FinishedMutation};
use super::mutations::Changes;
use super::run::{Run, Task};
use super::{Installed, Outcome};
use crate::secret;
use crate::settings::Mutations;

/// This many rounds may change the object even after the deadline, as when a slow policy ran before.
const USUAL_ROUNDS: usize = 2;

/// What one policy has done in the rounds so far.
struct Member<'e> {
    policy: &'e Installed,
    /// The report of its most notable run.
    report: Option<(Notability, Report)>,
    /// The fields that it changes in the current round.
    changing: Vec<FieldPath>,
    /// The fields that it has changed in the rounds that count.
    changed: Vec<FieldPath>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Notability {
    Skipped,
    Matched,
    Edited,
    Failed,
}

impl<'e> Member<'e> {
    fn new(policy: &'e Installed) -> Self {
        Self { policy, report: None, changing: Vec::new(), changed: Vec::new() }
    }

    fn applies(&self) -> bool {
        self.policy.common.mutations == Mutations::Apply
    }

    fn has_failed(&self) -> bool {
        matches!(self.report, Some((Notability::Failed, _)))
    }

    fn record(&mut self, report: Report) {
        let notability = if report.fault_count() > 0 {
            Notability::Failed
        } else if !self.changing.is_empty() {
            Notability::Edited
        } else if report.skip_reason.borrow().is_none() {
            Notability::Matched
        } else {
            Notability::Skipped
        };
        if self.report.as_ref().is_none_or(|(earlier, _)| *earlier < notability) {
            self.report = Some((notability, report));
        }
    }

    fn fail(&mut self, fault: Fault) {
        let report = Report::default();
        report.findings.borrow_mut().add(fault.kind(), || fault);
        self.record(report);
    }

    /// Edits that cancel each other within a round have changed nothing.
    fn end_round(&mut self, is_settled: bool) {
        let changing = std::mem::take(&mut self.changing);
        if !changing.is_empty() && (!is_settled || !self.applies()) {
            self.changed.extend(changing);
            self.changed.sort();
            self.changed.dedup();
        }
    }

    fn finish(self) -> FinishedMutation {
        let has_changed = !self.changed.is_empty() && !self.has_failed();
        let report = self.report.map(|(_, report)| report).unwrap_or_default();
        FinishedMutation {
            conclusion: Conclusion::of(&report),
            changed: has_changed.then_some(self.changed),
        }
    }
}

impl<'e: 'c, 'c> Run<'e, 'c> {
    /// Runs these policies in rounds, or reuses their results from an earlier attempt.
    pub(super) fn rounds(
        &self,
        mut policies: Vec<&'e Installed>,
        request: &Request<'_>,
        changes: &mut Changes,
    ) -> Vec<Outcome<'e>> {
        // Deployed policies and given ones are sorted apart from each other.
        policies.sort_by_key(|policy| &policy.name);
        let runs = changes.runs..changes.runs + policies.len();
        changes.runs = runs.end;
        let earlier = self
            .finished
            .and_then(|finished| Some(finished.borrow().mutations.get(runs)?.to_vec()));
        let results = earlier.unwrap_or_else(|| self.run_rounds(&policies, request, changes));
        let outcomes = policies.into_iter().zip(results).filter_map(|(policy, result)| {
            let report = Report::new(self.call.explains);
            result.conclusion.restore_to(&report);
            self.outcome_of(policy, request, report, result.changed)
        });
        outcomes.collect()
    }

    fn run_rounds(
        &self,
        policies: &[&'e Installed],
        request: &Request<'_>,
        changes: &mut Changes,
    ) -> Vec<FinishedMutation> {
        let mut members = Vec::from_iter(policies.iter().copied().map(Member::new));
        let settled = self.settle(&mut members, request, changes.current(request));
        // The next attempt continues from `changes`, so unfinished rounds must leave nothing there.
        let is_provisional = self.finished.is_some() && !self.keeps_results();
        if let Some(settled) = settled.filter(|_| !is_provisional)
            && let Err(fault) = self.adopt(settled, request, changes)
        {
            for member in members.iter_mut().filter(|member| member.applies()) {
                if !member.changed.is_empty() {
                    member.fail(fault.clone());
                }
            }
        }
        let results = Vec::from_iter(members.into_iter().map(Member::finish));
        if let Some(finished) = self.finished.filter(|_| !is_provisional) {
            finished.borrow_mut().mutations.extend_from_slice(&results);
        }
        results
    }

    /// Returns the object after the last round, if any round has changed it.
    fn settle(
        &self,
        members: &mut [Member<'e>],
        request: &Request<'_>,
        original: Option<Json<'_>>,
    ) -> Option<Document<'static>> {
        let mut latest: Option<Document<'static>> = None;
        for round in 1.. {
            let before = latest.as_ref().map(Document::root).or(original);
            let mut after: Option<Document<'static>> = None;
            for member in members.iter_mut().filter(|member| !member.has_failed()) {
                let current = after.as_ref().map(Document::root).or(before);
                after = self.take_turn(member, request, current).or(after);
            }
            let after = after.filter(|after| before.is_some_and(|old| !old.same_as(after.root())));
            let is_settled = after.is_none();
            let fault = if is_settled { None } else { self.reason_to_stop(round, members.len()) };
            for member in members.iter_mut() {
                if let Some(fault) = &fault
                    && member.applies()
                    && !member.changing.is_empty()
                {
                    member.fail(fault.clone());
                }
                member.end_round(is_settled);
            }
            latest = after.or(latest);
            if is_settled || fault.is_some() {
                break;
            }
        }
        latest
    }

    /// Says why no round may follow one that has changed the object, if none may.
    fn reason_to_stop(&self, round: usize, matching: usize) -> Option<Fault> {
        // There may be one round more than there are such policies, whether or not they match.
        let policies = self.engine.policies().iter();
        let all = policies.filter(|policy| policy.declaration.traits.runs_in_rounds);
        if round > matching && round > all.count() {
            return Some(Fault::failed(format_args!(
                "the mutators do not converge: this one still changes the object in round {round}"
            )));
        }
        // A short run never looks at the clock, but very many of them can outlast the request.
        (round > USUAL_ROUNDS && self.is_overdue())
            .then(|| Fault::unjudged("the mutators ran out of time"))
    }

    /// Runs one policy once. Returns the object if the policy has changed it.
    fn take_turn(
        &self,
        member: &mut Member<'e>,
        request: &Request<'_>,
        before: Option<Json<'_>>,
    ) -> Option<Document<'static>> {
        let report = Report::new(self.call.explains);
        let task = Task::mutation(member.policy, request);
        let mut edits = Edits::new(before);
        let mut after = None;
        let is_finished = self.consult(task, request, before, &report, |context| {
            member.policy.policy.mutate(context, &mut edits)?;
            if member.applies() && !edits.is_empty() {
                after = Some(edits.object()?);
            }
            Ok(())
        });
        if self.finished.is_some() && !is_finished {
            self.make_provisional();
        }
        if report.fault_count() == 0 {
            (_, member.changing) = edits.into_parts();
            secret::hide_in_paths(&mut member.changing, request);
        }
        member.record(report);
        after.filter(|_| !member.has_failed())
    }

    /// Adds the difference that the rounds have made to `changes`.
    fn adopt(
        &self,
        settled: Document<'static>,
        request: &Request<'_>,
        changes: &mut Changes,
    ) -> Result<(), Fault> {
        let before = changes.current(request);
        let mut edits = Edits::new(before);
        edits.change_to(settled)?;
        if edits.is_empty() {
            return Ok(());
        }
        let after = self.decoded(before, edits.object()?)?;
        let (operations, _) = edits.into_parts();
        changes.object = Some(after);
        changes.add_operations(operations);
        Ok(())
    }
}
