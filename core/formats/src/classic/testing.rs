//! Runs a policy as Kyverno's tests do, which state a result for each rule.

use doorward_engine::policy::{Bindings, Context, Phase};
use doorward_jmespath::Value;
use doorward_object::json::{Document, Json};
use serde_json::Value as Tree;

use super::ClassicPolicy;
use super::policy::{Ended, of_rule};
use super::run::{Outcome, Run};
use super::scope::dotted;

/// The path of a variable, and its value.
type Given = (Vec<String>, Value<'static>);

/// What a test gives one policy for one resource, beside the request.
#[derive(Default)]
pub struct TestValues {
    /// Whether the test names a user. Without one, `match` asks for none.
    pub has_user: bool,
    /// Whether the test has objects to look up. Without any, values stand in for the lookups.
    pub has_cluster: bool,
    /// The user's roles, as `namespace:name`.
    pub roles: Vec<String>,
    /// The user's cluster roles.
    pub cluster_roles: Vec<String>,
    /// Each value with the rule that it is for, if it is not for all.
    values: Vec<(Option<String>, Given)>,
    of_request: Vec<(Vec<String>, Tree)>,
}

/// How one rule has ended.
#[derive(Debug)]
pub struct RuleResult {
    /// The rule's name.
    pub rule: String,
    /// Whether it is a mutation.
    pub is_mutation: bool,
    /// `pass`, `fail`, `skip` or `error`.
    pub result: &'static str,
    /// Why it has not passed.
    pub cause: String,
}

fn is_rule_or_twin(rule: &str, written: &str) -> bool {
    ["", "autogen-", "autogen-cronjob-"]
        .iter()
        .any(|prefix| rule.strip_prefix(prefix) == Some(written))
}

impl RuleResult {
    /// Whether it is the result of this rule, or of one of its twins.
    pub fn is_of(&self, written: &str) -> bool {
        is_rule_or_twin(&self.rule, written)
    }
}

impl TestValues {
    /// Gives the variable with this dotted name a value, in one rule or in all.
    pub fn set(&mut self, rule: Option<&str>, name: &str, value: &Tree) {
        let path = dotted(name);
        if rule.is_none()
            && path[0] == "request"
            && path.len() > 1
            && !["roles", "clusterRoles"].contains(&&*path[1])
        {
            return self.of_request.push((path[1..].to_vec(), value.clone()));
        }
        let value = Document::parse(value.to_string())
            .ok()
            .and_then(|document| Value::copy_of(document.root()));
        self.values.push((rule.map(String::from), (path, value.unwrap_or_default())));
    }

    /// The request with the values that change it. Those of its object count for patterns too.
    pub(crate) fn laid_over(&self, request: &Tree) -> Tree {
        let mut request = request.clone();
        let object = if request["object"].is_null() {
            request["oldObject"].clone()
        } else {
            request["object"].clone()
        };
        let stated = self
            .of_request
            .iter()
            .rfind(|(path, _)| path[..] == ["operation"])
            .map(|(_, operation)| operation);
        let operation = stated.unwrap_or(&request["operation"]).clone();
        request["object"] = if operation == "DELETE" { Tree::Null } else { object.clone() };
        request["oldObject"] =
            if operation == "DELETE" || operation == "UPDATE" { object } else { Tree::Null };
        for (path, value) in &self.of_request {
            let place = path.iter().fold(&mut request, |outer, step| {
                if !outer.is_object() {
                    *outer = Tree::Null;
                }
                &mut outer[step]
            });
            json_patch::merge(place, value);
        }
        request
    }

    pub(super) fn of_rule<'t>(
        &'t self,
        rule: &'t str,
    ) -> impl Iterator<Item = &'t (Vec<String>, Value<'static>)> {
        self.values
            .iter()
            .filter(move |(own, _)| own.as_ref().is_none_or(|own| is_rule_or_twin(rule, own)))
            .map(|(_, value)| value)
    }
}

impl ClassicPolicy {
    /// Runs the rules of one phase, whatever their actions are. Also returns the object if they change it.
    pub(crate) fn try_rules(
        &self,
        phase: Phase,
        context: &Context<'_>,
        values: &TestValues,
    ) -> (Vec<RuleResult>, Option<Document<'static>>) {
        let mut results = Vec::new();
        let mut add = |(rule, ended): Ended<'_>| {
            let (result, cause) = match ended {
                Ok(Outcome::Pass) => ("pass", String::new()),
                Ok(Outcome::Skip(reason)) => ("skip", reason),
                Ok(Outcome::Fail(faults)) => (
                    "fail",
                    Vec::from_iter(faults.iter().map(|fault| of_rule(rule, fault).to_string()))
                        .join("; "),
                ),
                Err(fault) => ("error", fault.to_string()),
            };
            results.push(RuleResult {
                rule: rule.to_owned(),
                is_mutation: phase == Phase::Mutate,
                result,
                cause,
            });
        };
        let changed = Run::with(self, context, Some(values), |run| match phase {
            _ if !self.is_at_home(run) => None,
            Phase::Mutate => run.policy.each_mutation(run, &mut add).map(Json::to_document),
            Phase::Validate => {
                run.policy.each_validation(run, Bindings::All, |_, ended| add(ended));
                None
            }
        });
        (results, changed)
    }
}
