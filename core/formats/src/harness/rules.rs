//! Runs the ClusterPolicies and Policies of a test, whose results are those of single rules.

use std::collections::HashMap;

use doorward_engine::policy::Phase;
use doorward_engine::state::ClusterState;
use doorward_object::field::{Report, Trace};
use doorward_object::review::Request;
use serde_json::Value;

use super::{Harness, complete, review_of};
use crate::{RuleResult, TestValues};

/// What the rules of one policy made of one request.
#[derive(Default)]
pub struct RuleResults {
    /// Each rule that has a result.
    pub rules: Vec<RuleResult>,
    /// The object after the policy's mutations.
    pub object: Value,
    /// What the policy did.
    pub trace: Vec<Trace>,
}

impl Harness {
    /// Whether the policy of this name has rules.
    pub fn has_rules(&self, name: &str) -> bool {
        self.policies
            .iter()
            .any(|policy| policy.declaration.name() == name && policy.in_tests.classic.is_some())
    }

    /// Tries a request on each policy that has rules: first all mutations in a chain, and then all validations.
    /// `values` gets the `metadata.name` of a policy.
    pub fn run_rules(
        &self,
        mut request: Value,
        state: &dyn ClusterState,
        values: &dyn Fn(&str) -> TestValues,
    ) -> Result<HashMap<&str, RuleResults>, String> {
        complete(&mut request).ok_or("the request has no object with an apiVersion and a kind")?;
        let mut results = HashMap::<_, RuleResults>::new();
        for phase in Phase::ALL {
            for policy in &self.policies {
                let Some(classic) = &policy.in_tests.classic else { continue };
                let values = values(&policy.document.name);
                let own = values.laid_over(&request);
                let review = review_of(&own)?;
                let report = Report::new(true);
                let sent = Request::read(&review).map_err(|error| error.to_string())?;
                let (rules, changed) = policy.in_context(&sent, state, &report, |context| {
                    classic.try_rules(phase, context, &values)
                });
                let result = results.entry(policy.declaration.name()).or_default();
                result.trace.extend(
                    (!rules.is_empty())
                        .then_some(Trace::Matched)
                        .into_iter()
                        .chain(report.findings.take().trace),
                );
                result.rules.extend(rules);
                if let Some(changed) = changed {
                    request["object"] = changed
                        .root()
                        .to_tree()
                        .ok_or("the changed object is nested too deeply")?;
                    result.object = request["object"].clone();
                } else if phase == Phase::Mutate {
                    result.object = own["object"].clone();
                }
            }
        }
        Ok(results)
    }
}
