//! One rule, and its way from `match` to its result.

use doorward_jmespath::Error;
use doorward_object::field::{FaultKind, Field};
use doorward_object::kubernetes::Check;
use doorward_object::review::Operation;

use super::conditions::Conditions;
use super::context::Entry;
use super::matching::{Block, Usage};
use super::mutate::{self, Mutation};
use super::pod_security::Exclusion;
use super::read::Reader;
use super::run::{Outcome, Run, View};
use super::scope::{Frame, Scope};
use super::validate::Validation;

pub(super) struct Rule<Body> {
    pub name: String,
    /// Its place among the written rules of its phase. A twin has that of its original.
    pub place: usize,
    pub matching: Block,
    pub excluded: Block,
    context: Vec<Entry>,
    preconditions: Conditions,
    pub body: Body,
}

/// What the preconditions and the exceptions make of a request that matches.
enum Clearance<'a> {
    Spared(String),
    /// The rule runs, without these controls of Pod Security.
    Due(Vec<&'a Exclusion>),
}

impl Reader<'_> {
    /// Adds a rule to those of its phase.
    pub(super) fn rule(&mut self, field: Field<'_>, places: [usize; 2]) {
        const KEYS: [&str; 13] = [
            "name",
            "match",
            "exclude",
            "context",
            "preconditions",
            "celPreconditions",
            "validate",
            "mutate",
            "generate",
            "verifyImages",
            "imageExtractors",
            "reportProperties",
            "skipBackgroundRequests",
        ];
        Check::Req.apply(field.allow_only(&KEYS).get("name"));
        self.rule = field.get("name").text().into_owned();
        self.refuse(field.get("generate"), "does not create objects; leave this policy to Kyverno");
        for key in ["verifyImages", "imageExtractors"] {
            self.refuse(field.get(key), "verifies no images; leave this policy to Kyverno");
        }
        let has = |key| field.get(key).json().is_some_and(|body| !body.is_empty());
        if ["validate", "mutate", "generate", "verifyImages"]
            .into_iter()
            .filter(|key| has(key))
            .count()
            != 1
        {
            field.fault(FaultKind::Required, "needs exactly one of validate and mutate");
        } else if has("validate")
            && let Some(body) = Validation::read(field, self)
        {
            let rule = Rule::read(field, places[0], body, self);
            self.validations.push(rule);
        } else if has("mutate")
            && let Some(body) = Mutation::read_rule(field.get("mutate"), self)
        {
            let rule = Rule::read(field, places[1], body, self);
            self.mutations.push(rule);
        }
    }
}

impl<Body> Rule<Body> {
    fn read(field: Field<'_>, place: usize, body: Body, reader: &mut Reader<'_>) -> Self {
        let matching = Block::read(field.get("match"));
        if matching.kinds().next().is_none() {
            field.get("match").fault(FaultKind::Required, "needs at least one kind");
        }
        Self {
            name: reader.rule.clone(),
            place,
            matching,
            excluded: Block::read(field.get("exclude")),
            context: Entry::read_all(field.get("context"), reader),
            preconditions: Conditions::read(field.get("preconditions"), reader.outline),
            body,
        }
    }

    pub(super) fn matches(&self, run: &Run<'_>, view: View<'_>) -> Result<bool, Error> {
        Ok(self.matching.selects(run, view, Usage::Match)?
            && !self.excluded.selects(run, view, Usage::Exclude)?)
    }

    fn clear<'a>(&self, scope: Scope<'_, 'a>, has_controls: bool) -> Result<Clearance<'a>, Error> {
        if !self.preconditions.hold(scope)? {
            return Ok(Clearance::Spared("its preconditions do not hold".to_owned()));
        }
        let mut lifted = Vec::new();
        for exception in &scope.run().policy.exceptions {
            match exception.applies(scope)? {
                true if has_controls && !exception.controls.is_empty() => {
                    lifted.extend(&exception.controls)
                }
                true => {
                    return Ok(Clearance::Spared(format!(
                        "the PolicyException {} lifts it",
                        exception.name
                    )));
                }
                false => {}
            }
        }
        scope.run().evaluation.focus.set(None);
        Ok(Clearance::Due(lifted))
    }
}

impl Rule<Validation> {
    /// For a request that matches. Returns `None` if there is nothing to judge.
    pub(super) fn validate<'a>(
        &'a self,
        run: &Run<'a>,
        view: View<'a>,
    ) -> Result<Option<Outcome>, Error> {
        let outcome = self.judge(run, view)?;
        let is_enforced = self.body.action.general.or(run.policy.code.action.general) == Some(true);
        let is_update = view.operation == Some(Operation::Update) && view.old.is_some();
        if matches!(outcome, Some(Outcome::Fail(_)))
            && is_update
            && is_enforced
            && self.body.allows_existing
            && self.failed_before(run, view.of_old_object())?
        {
            return Ok(Some(Outcome::Skip(
                "the stored object breaks it already, and allowExistingViolations is on".to_owned(),
            )));
        }
        Ok(outcome)
    }

    fn judge<'a>(&'a self, run: &Run<'a>, view: View<'a>) -> Result<Option<Outcome>, Error> {
        let frame = Frame::new(run, &self.name, view, &self.context);
        match self.clear(frame.scope(), self.body.is_pod_security())? {
            Clearance::Spared(reason) => Ok(Some(Outcome::Skip(reason))),
            Clearance::Due(lifted) => self.body.run(frame.scope(), &lifted),
        }
    }

    fn failed_before<'a>(&'a self, run: &Run<'a>, old: View<'a>) -> Result<bool, Error> {
        match self.matches(run, old)?.then(|| self.judge(run, old)) {
            Some(Ok(Some(Outcome::Fail(_)))) => Ok(true),
            Some(Err(error @ (Error::Exhausted(_) | Error::Interrupted))) => Err(error),
            _ => Ok(false),
        }
    }
}

impl Rule<Mutation> {
    /// For a request that matches. It passes if it changes the object of `view`.
    pub(super) fn mutate<'a>(
        &'a self,
        run: &Run<'a>,
        view: &mut View<'a>,
    ) -> Result<Option<Outcome>, Error> {
        let Some(object) = view.object else { return Ok(None) };
        let frame = Frame::new(run, &self.name, *view, &self.context);
        if let Clearance::Spared(reason) = self.clear(frame.scope(), false)? {
            return Ok(Some(Outcome::Skip(reason)));
        }
        let Some(changed) = self.body.run(object, frame.scope())? else {
            return Ok(Some(Outcome::Skip("it changes nothing".to_owned())));
        };
        view.object = Some(mutate::keep(changed, frame.scope())?);
        Ok(Some(Outcome::Pass))
    }
}
