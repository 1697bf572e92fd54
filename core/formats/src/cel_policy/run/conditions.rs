//! What decides whether a policy that matches also runs: its exceptions, and then its conditions.

use doorward_cel::{Error, Evaluator, Expression, Inputs, Meter};
use doorward_object::field::Trace;
use doorward_object::json::{Document, Json};
use jiff::Timestamp;
use serde_json::json;

use super::session::{Miss, Session};
use crate::cel_policy::SharedList;

/// The API server's limit on the total cost of the `matchConditions`.
const BUDGET: u64 = 2_500_000;

/// One of Kyverno's PolicyExceptions.
pub(crate) struct Exception {
    /// The namespace and the name.
    pub name: String,
    /// The policies that it is for.
    pub policies: Vec<PolicyRef>,
    pub conditions: SharedList<(String, Expression)>,
    /// If this or `values` has an entry, the policy still runs, and reads them from `exceptions`.
    pub images: Vec<String>,
    pub values: Vec<String>,
    pub end: Option<Timestamp>,
    /// Whether Kyverno's tests take a request that it spares for a pass instead of a skip.
    pub counts_as_pass: bool,
}

/// How an exception names a policy.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct PolicyRef {
    pub kind: String,
    pub name: String,
}

enum Outcome<'c> {
    AllHold,
    False(&'c str),
    Broken(&'c str, Error),
}

impl<'a> Session<'a> {
    /// Whether the policy is to run. `Ok(false)` means that an error was reported instead.
    pub(crate) fn is_due(&self, object: Option<Json<'_>>) -> Result<bool, Miss<'a>> {
        if !self.applies_exceptions(object)? {
            return Ok(false);
        }
        if self.policy.conditions.is_empty() {
            return Ok(true);
        }
        let meter = Meter::new(self.context.host.account, BUDGET);
        self.meets_conditions(&mut self.evaluator_of_conditions(object, &meter))
    }

    fn evaluator_of_conditions<'s>(
        &'s self,
        object: Option<Json<'s>>,
        meter: &'s Meter<'s>,
    ) -> Evaluator<'s> {
        let inputs = self.inputs(object);
        let cluster = inputs.cluster.filter(|_| self.policy.format.conditions_see_cluster);
        Evaluator::new(Inputs { cluster, ..inputs }, meter)
    }

    pub(crate) fn meets_conditions<'s>(
        &self,
        evaluator: &mut Evaluator<'s>,
    ) -> Result<bool, Miss<'a>>
    where
        'a: 's,
    {
        match self.test(&self.policy.conditions, evaluator) {
            Outcome::AllHold => Ok(true),
            Outcome::False(name) => Err(self.spare(Miss::Condition(name), false)),
            Outcome::Broken(name, error) => {
                self.fail_condition(format_args!("the condition {name}"), &error);
                Ok(false)
            }
        }
    }

    /// Gathers what the exceptions that match allow. It is a miss if one of them allows everything.
    pub(crate) fn applies_exceptions(&self, object: Option<Json<'_>>) -> Result<bool, Miss<'a>> {
        let mut images = Vec::new();
        let mut values = Vec::new();
        for exception in &self.policy.exceptions {
            if exception.end.is_some_and(|end| end <= Timestamp::now()) {
                continue;
            }
            let meter = Meter::new(self.context.host.account, BUDGET);
            match self
                .test(&exception.conditions, &mut self.evaluator_of_conditions(object, &meter))
            {
                Outcome::False(_) => {}
                // An exception that cannot be evaluated must never lift a validation.
                Outcome::Broken(_, Error::Failed(_))
                    if self.policy.ignores_broken_conditions && !self.policy.ignores_errors => {}
                Outcome::AllHold if exception.images.is_empty() && exception.values.is_empty() => {
                    return Err(
                        self.spare(Miss::Exception(&exception.name), exception.counts_as_pass)
                    );
                }
                Outcome::AllHold => {
                    images.extend(&exception.images);
                    values.extend(&exception.values);
                }
                Outcome::Broken(name, error) => {
                    let what = format_args!(
                        "the condition {name} of the PolicyException {}",
                        exception.name
                    );
                    self.fail(what, &error, None);
                    return Ok(false);
                }
            }
        }
        if images.len() + values.len() > 0 {
            let allowed = json!({"allowedImages": images, "allowedValues": values}).to_string();
            // If this uses up the allowance, the next expression fails.
            let _ = self.context.host.account.add_effort(allowed.len() / 2);
            if let Ok(document) = Document::parse(allowed) {
                let _ = self.allowed.set(document);
            }
        }
        Ok(true)
    }

    /// A condition that is false takes precedence over an error in another.
    fn test<'s>(
        &self,
        conditions: &'a [(String, Expression)],
        evaluator: &mut Evaluator<'s>,
    ) -> Outcome<'a>
    where
        'a: 's,
    {
        let mut failure = None;
        for (name, condition) in conditions {
            match evaluator.evaluate(condition).and_then(|value| value.truth()) {
                Ok(true) => {}
                Ok(false) => return Outcome::False(name),
                Err(error) if self.retries_after(&error) => return Outcome::Broken(name, error),
                Err(error) => failure = failure.or(Some(Outcome::Broken(name, error))),
            }
        }
        failure.unwrap_or(Outcome::AllHold)
    }

    fn spare(&self, miss: Miss<'a>, counts_as_pass: bool) -> Miss<'a> {
        self.trace(Trace::Spared { counts_as_pass });
        miss
    }
}
