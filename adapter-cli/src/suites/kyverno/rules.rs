//! Checks a stated result of a ClusterPolicy or a Policy, which is that of a rule and of its twins.

use std::collections::hash_map::Entry;

use doorward_formats::RuleResult;
use doorward_object::field::Trace;
use doorward_object::text::printable;
use serde_json::Value;

use super::Check;
use super::read::Expectation;
use super::world::identity;

impl Check<'_, '_> {
    /// Returns what the policy did with the resource of this index.
    pub(super) fn rules(
        &mut self,
        policy: &str,
        expected: &Expectation,
        (index, object): (usize, &Value),
        patched: Option<&[Value]>,
    ) -> Result<Vec<Trace>, String> {
        let [_, kind, _, name] = identity(object);
        let subject = printable(&format!("{kind} {name}")).into_owned();
        let operation = expected.operation.as_deref();
        let run = match self.runs_of_rules.entry((index, expected.operation.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let values = |policy: &str| self.world.values(policy, name, operation);
                place.insert(self.harness.run_rules(
                    self.world.request(object, operation),
                    self.world,
                    &values,
                )?)
            }
        };
        let run = &run[policy];
        let is_meant =
            |result: &&RuleResult| expected.rule.as_ref().is_none_or(|rule| result.is_of(rule));
        let results = Vec::from_iter(run.rules.iter().filter(is_meant));
        if results.is_empty() && expected.result != "skip" {
            self.warnings.push(format!("the rule has no result for {subject}"));
        }
        for RuleResult { result, cause, .. } in &results {
            let result =
                if *result == "fail" && !self.harness.is_scored(policy) { "warn" } else { result };
            if result != expected.result {
                let colon = if cause.is_empty() { "" } else { ": " };
                self.misses.push(format!(
                    "expected {}, but {subject} is {result}{colon}{}",
                    expected.result,
                    printable(cause)
                ));
            }
        }
        let trace = run.trace.clone();
        if let Some(patched) = patched.filter(|_| results.iter().any(|result| result.is_mutation)) {
            let outcome = run.object.clone();
            self.compare(patched, &outcome, expected);
        }
        Ok(trace)
    }
}
