//! The PolicyException of `kyverno.io`, which lifts single rules.

use doorward_jmespath::Error;
use doorward_object::field::Field;
use doorward_object::kubernetes::Check;

use super::conditions::Conditions;
use super::matching::{Block, Usage, is_among};
use super::pod_security::Exclusion;
use super::read::mentions_roles;
use super::scope::Scope;
use crate::cel_policy::examine::Compiled;
use crate::cel_policy::read::Outline;
use crate::cel_policy::read::parts::{self, strings};

pub(super) struct Exception {
    pub name: String,
    /// Each policy as `name` or `namespace/name`, with wildcards for its rules.
    pub rules: Vec<(String, Vec<String>)>,
    pub matching: Block,
    conditions: Conditions,
    /// If there are any, only these controls are lifted from a rule with `podSecurity`.
    pub controls: Vec<Exclusion>,
    pub reads_roles: bool,
}

impl Compiled for Exception {}

impl Exception {
    pub(super) fn read(root: Field<'_>, name: String, outline: &mut Outline) -> Self {
        parts::metadata(root);
        let spec = root.get("spec").allow_only(&[
            "exceptions",
            "match",
            "conditions",
            "podSecurity",
            "background",
        ]);
        Check::NotEmpty.apply(spec.get("exceptions"));
        let rules = spec.get("exceptions").set_items().map(|entry| {
            Check::Req.apply(entry.allow_only(&["policyName", "ruleNames"]).get("policyName"));
            Check::NotEmpty.apply(entry.get("ruleNames"));
            (entry.get("policyName").text().into_owned(), strings(entry.get("ruleNames")))
        });
        if !spec.get("match").allow_only(&["any", "all"]).is_set() {
            spec.get("match").report_missing();
        }
        Self {
            name,
            rules: rules.collect(),
            matching: Block::read(spec.get("match")),
            conditions: Conditions::read(spec.get("conditions"), outline),
            controls: Exclusion::read_all(spec.get("podSecurity")),
            reads_roles: mentions_roles(spec),
        }
    }

    /// Whether it is for the rule at hand, and for the request. Conditions that break lift nothing.
    pub(super) fn applies(&self, scope: Scope<'_, '_>) -> Result<bool, Error> {
        let run = scope.run();
        let mut is_named = false;
        for (_, rules) in
            self.rules.iter().filter(|(policy, _)| *policy == run.policy.code.reference)
        {
            is_named |= is_among(rules, scope.rule(), run.meter)?;
        }
        if !is_named || !self.matching.selects(run, scope.view(), Usage::Exception)? {
            return Ok(false);
        }
        match self.conditions.hold(scope) {
            Err(Error::Failed(_) | Error::MissingKey(_)) => Ok(false),
            other => other,
        }
    }
}
