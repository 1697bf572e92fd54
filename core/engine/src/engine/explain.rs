//! Why each policy did or did not judge a request.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_object::field::Trace;
use doorward_object::review::Request;
use doorward_object::text::Explained;

use super::{Call, Decision, Engine, Installed, Origin};
use crate::policy::{Phase, Rule};

/// What happened to each policy, over one or more decisions about the same write.
#[derive(Default)]
pub struct Explanation(HashMap<(Arc<str>, Part), Record>);

/// Each phase of a loaded policy has its own document, and so is explained by itself. `None` stands
/// for a whole policy.
type Part = Option<Phase>;

#[derive(Default)]
struct Record {
    rule: Option<Rule>,
    results: Vec<String>,
    details: Vec<Explained>,
    skip_reason: Option<String>,
}

impl Decision<'_> {
    /// Returns the lines that explain each policy of the engine. `call` must be the call that
    /// produced this decision.
    pub fn explanation(&self, engine: &Engine, call: Call<'_>) -> Vec<String> {
        let mut explanation = Explanation::default();
        explanation.add(self);
        explanation.lines(engine, call, &self.request).iter().map(ToString::to_string).collect()
    }
}

impl Explanation {
    /// Adds what each policy did in a decision.
    pub fn add(&mut self, decision: &Decision<'_>) {
        for outcome in decision.outcomes.iter().filter(|outcome| !outcome.findings.is_skipped) {
            let record = self.record_of(outcome.policy, outcome.phase);
            let mut rules = outcome.policy.declaration.rules(outcome.phase).iter();
            record.rule = record
                .rule
                .take()
                .or_else(|| rules.find(|rule| rule.matches(&decision.request)).cloned());
            record.results.push(format!("{}: {}", outcome.phase, outcome.verdict.as_str()));
            record.details.extend(outcome.findings.trace.iter().filter_map(|trace| match trace {
                Trace::Detail(line) => Some(line.clone()),
                _ => None,
            }));
        }
        for (policy, phase, reason) in &decision.skipped {
            let record = self.record_of(policy, *phase);
            record.skip_reason.get_or_insert_with(|| reason.clone());
        }
    }

    /// Returns a line for each policy of the engine, and after it the values that made its
    /// validations fail.
    pub fn lines(&self, engine: &Engine, call: Call<'_>, request: &Request<'_>) -> Vec<Explained> {
        let mut all = Vec::new();
        for (place, policy) in engine.policies().iter().enumerate() {
            for part in parts_of(policy, call.phase) {
                let record = self.0.get(&(Arc::clone(&policy.name), part));
                let why = match record {
                    _ if !policy.is_enabled => "not matched: it is not enabled".to_owned(),
                    _ if !call.chosen.includes(place, policy) => {
                        "not run: not asked for".to_owned()
                    }
                    Some(Record { rule: Some(rule), results, .. }) => {
                        format!("matched by its rule on {rule}; {}", results.join(", "))
                    }
                    Some(Record { skip_reason: Some(reason), .. }) => {
                        format!("not matched: {reason}")
                    }
                    _ => why_no_rule_matches(policy, call.phase.or(part), request),
                };
                let subject = match part.filter(|_| phases_of(policy).count() > 1) {
                    Some(phase) => format!("{} ({phase}): ", policy.name),
                    None => format!("{}: ", policy.name),
                };
                let details = record.into_iter().flat_map(|record| record.details.clone());
                let lines = [Explained::plain(why)].into_iter().chain(details);
                all.extend(lines.map(|line| line.after(&subject)));
            }
        }
        all
    }

    fn record_of(&mut self, policy: &Installed, phase: Phase) -> &mut Record {
        let part = (policy.origin == Origin::Loaded).then_some(phase);
        self.0.entry((Arc::clone(&policy.name), part)).or_default()
    }
}

fn phases_of(policy: &Installed) -> impl Iterator<Item = Phase> {
    Phase::ALL.into_iter().filter(|&phase| !policy.declaration.rules(phase).is_empty())
}

/// The parts of a policy that get a line, in a call for the phase `only`.
fn parts_of(policy: &Installed, only: Option<Phase>) -> Vec<Part> {
    let asked = phases_of(policy).filter(|&phase| only.is_none_or(|only| only == phase));
    let parts = Vec::from_iter(asked.map(Some));
    if policy.origin == Origin::Loaded && !parts.is_empty() { parts } else { vec![None] }
}

fn why_no_rule_matches(policy: &Installed, only: Option<Phase>, request: &Request<'_>) -> String {
    let phases = Phase::ALL.into_iter().filter(|&phase| only.is_none_or(|only| only == phase));
    let mut rules = Vec::from_iter(
        phases.flat_map(|phase| policy.declaration.rules(phase)).map(ToString::to_string),
    );
    rules.dedup();
    match only {
        _ if !rules.is_empty() => {
            format!("not matched: it takes {}, and this is {request}", rules.join("; "))
        }
        Some(phase) => format!("not matched: it has no rule to {phase}"),
        None => "not matched: it has no binding".to_owned(),
    }
}
