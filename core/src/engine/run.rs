//! One request's way through the policies that match it.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::{
    Call, Chosen, DEFAULT_TIMEOUT, Decision, Engine, Installed, Mutations, Outcome, Verdict,
};
use crate::json::{Document, Json};
use crate::policy::{Context, Edits, Fault, Findings, Lookups, Phase, Report, Waiting};
use crate::review::Request;

pub(super) struct Run<'e, 'c> {
    engine: &'e Engine,
    call: Call<'c>,
    lookups: Lookups<'c>,
}

/// What the mutations have done so far.
#[derive(Default)]
struct Changes {
    operations: String,
    /// The changed object, where a later step will read it.
    object: Option<Document<'static>>,
}

impl<'e: 'c, 'c> Run<'e, 'c> {
    pub fn new(engine: &'e Engine, call: Call<'c>, waiting: Waiting) -> Self {
        let lookups = Lookups {
            source: call.state.or(engine.state.as_deref()),
            waiting,
            deadline: call.deadline.unwrap_or_else(|| Instant::now() + DEFAULT_TIMEOUT),
            must_wait: Cell::new(false),
            made: RefCell::default(),
        };
        Self { engine, call, lookups }
    }

    pub fn is_put_off(&self) -> bool {
        self.lookups.must_wait.get()
    }

    pub fn decide(&self, request: Request<'e>) -> Decision<'e> {
        let mut outcomes = Vec::new();
        let mut changes = Changes::default();
        let validations = self.matching(&request, Phase::Validate);
        let mutations = self.matching(&request, Phase::Mutate);
        for (place, policy) in mutations.iter().enumerate() {
            let is_read_later = place + 1 < mutations.len() || !validations.is_empty();
            outcomes.push(self.mutate(policy, &request, &mut changes, is_read_later));
        }
        // They run even after a mutation's denial, so that one answer holds every fault.
        let object = changes.object.as_ref().map(Document::root).or(request.object);
        for policy in validations {
            let findings = self.consult(policy, &request, object, |at| policy.policy.validate(at));
            outcomes.push(Outcome::new(policy, Phase::Validate, findings, &request));
        }
        Decision {
            notice: self.notice(&request),
            request,
            outcomes,
            operations: changes.operations,
            lookups: self.lookups.made.take(),
        }
    }

    fn matching(&self, request: &Request<'_>, phase: Phase) -> Vec<&'e Installed> {
        if self.call.phase.is_some_and(|asked| asked != phase) {
            return Vec::new();
        }
        let policies = &self.engine.policies;
        let is_chosen = |place: usize| match self.call.chosen {
            Chosen::All => true,
            Chosen::One(chosen) => chosen == place,
            Chosen::Documents => policies[place].is_document,
        };
        (self.engine.index.candidates(request.resource()).iter())
            .filter(|&&place| is_chosen(place))
            .map(|&place| &policies[place])
            .filter(|policy| {
                policy.declaration.rules(phase).iter().any(|rule| rule.matches(request))
            })
            .collect()
    }

    fn mutate(
        &self,
        policy: &'e Installed,
        request: &Request<'_>,
        changes: &mut Changes,
        is_read_later: bool,
    ) -> Outcome<'e> {
        let applies = policy.handling.mutations == Mutations::Apply;
        let object = changes.object.as_ref().map(Document::root).or(request.object);
        let mut edits = Edits::new(object);
        let mut changed_object = None;
        let findings = self.consult(policy, request, object, |context| {
            policy.policy.mutate(context, &mut edits)?;
            if applies && is_read_later && !edits.is_empty() {
                changed_object = Some(edits.object()?);
            }
            Ok(())
        });
        let mut outcome = Outcome::new(policy, Phase::Mutate, findings, request);
        if outcome.verdict != Verdict::Allowed || edits.is_empty() {
            return outcome;
        }
        let operations;
        (operations, outcome.changed) = edits.into_parts();
        outcome.verdict = if applies { Verdict::Mutated } else { Verdict::Reported };
        if applies {
            changes.object = changed_object;
            if changes.operations.is_empty() {
                changes.operations = operations;
            } else {
                changes.operations.extend([",", &operations]);
            }
        }
        outcome
    }

    /// The boundary around a policy's own code.
    fn consult(
        &self,
        policy: &Installed,
        request: &Request<'_>,
        object: Option<Json<'_>>,
        work: impl FnOnce(&Context<'_>) -> Result<(), Fault>,
    ) -> Findings {
        if self.is_put_off() {
            return Findings::default();
        }
        let (declaration, lookups, report) =
            (&policy.declaration, &self.lookups, Report::default());
        let context = Context { request, object, declaration, lookups, report: &report };
        // A panic's own text may quote the object, so it is not passed on.
        let ended = catch_unwind(AssertUnwindSafe(|| work(&context)))
            .unwrap_or_else(|_| Err(Fault::failed("the policy panicked; this is a bug in it")));
        let mut findings = report.findings.into_inner();
        // An edit below a value of the wrong type fails for a reason that is already reported.
        if let Err(fault) = ended
            && !findings.faults.iter().any(|earlier| earlier.explains(&fault))
        {
            findings.add(fault.kind(), || fault);
        }
        findings
    }

    /// Why nothing ran, where silence would be taken for approval.
    fn notice(&self, request: &Request<'_>) -> Option<String> {
        if request.operation().is_none() || request.resource().is_empty() {
            let problem = "the request has no known operation or no resource, so no policy ran";
            return Some(format!("doorward: {problem}"));
        }
        let Chosen::One(place) = self.call.chosen else { return None };
        let off = self.engine.policies.get(place).filter(|policy| !policy.is_enabled)?;
        Some(format!("{}: the policy is not enabled, so it did not run", off.name))
    }
}
