//! Joins a constraint with its template.
//!
//! Each constraint becomes one policy. It shares the compiled expressions of its template.

use std::sync::Arc;

use doorward_engine::policy::{Phase, Rule};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Fault, Field, Mode};
use doorward_object::json::{Document, Json};
use doorward_object::text;
use doorward_object::work::Usage;
use serde_json::json;

use super::template::{self, Code, Template, code_of};
use super::{constraint, rules};
use crate::Cluster;
use crate::cache::Fingerprint;
use crate::cel_policy::run::{Matching, NamedRule};
use crate::cel_policy::semantics::GATEKEEPER;
use crate::cel_policy::{Binding, CelPolicy};

/// The fields of a constraint that `params` has, besides the parameters.
const SEEN_BY_TEMPLATES: [&[&str]; 8] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "labels"],
    &["metadata", "annotations"],
    &["spec", "match"],
    &["spec", "enforcementAction"],
    &["spec", "scopedEnforcementActions"],
];

/// Who enforces a constraint. One with `enforcementAction: scoped` has actions for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EnforcementPoint {
    /// The admission of a write.
    Admission,
    /// A test of `gator verify`.
    Gator,
}

impl EnforcementPoint {
    /// Gatekeeper's names for it. A write passes both Gatekeeper's webhook and the
    /// ValidatingAdmissionPolicy that Gatekeeper makes of the template, if it makes one.
    fn names(self, template: Json<'_>) -> &'static [&'static str] {
        let has_native_policy = code_of(template)
            .is_some_and(|code| code.get("generateVAP").and_then(Json::as_bool) != Some(false));
        match self {
            Self::Admission if has_native_policy => &["validation.gatekeeper.sh", "vap.k8s.io"],
            Self::Admission => &["validation.gatekeeper.sh"],
            Self::Gator => &["gator.gatekeeper.sh"],
        }
    }
}

/// A constraint with its template. Their own faults were already reported.
pub(super) struct Joined<'a> {
    constraint: Json<'a>,
    template: Json<'a>,
    /// `None` if the constraint has no action at the enforcement point.
    mode: Option<Mode>,
    pub rules: Vec<Rule>,
}

impl<'a> Joined<'a> {
    pub(super) fn new(
        constraint: Json<'a>,
        template: Json<'a>,
        cluster: Cluster<'_>,
        point: EnforcementPoint,
    ) -> Self {
        let (action, _) = Field::faults_of(constraint, |root| {
            constraint::action(root.get("spec"), point.names(template))
        });
        let matched = constraint.find(&["spec", "match"]);
        let rules = match point {
            EnforcementPoint::Admission => {
                rules::of(matched, &template::operations(template), cluster)
            }
            // gator hands every object to the constraint, in a request that has no operation.
            EnforcementPoint::Gator => Vec::new(),
        };
        Self { constraint, template, mode: action.map(constraint::mode), rules }
    }

    /// Stands for everything that determines what the constraint means, apart from its template.
    pub(super) fn fingerprint(&self, name: &str) -> Fingerprint {
        let [api_version, labels, annotations, spec] =
            [&["apiVersion"][..], &["metadata", "labels"], &["metadata", "annotations"], &["spec"]]
                .map(|path| self.constraint.find(path).map_or("", Json::raw));
        let registered = format!("{:?}{:?}", self.mode, self.rules);
        Fingerprint::of([name, &registered, api_version, labels, annotations, spec])
    }

    /// Why the constraint judges no request, as the end of a sentence about it.
    pub(super) fn idle(&self) -> Option<&'static str> {
        self.mode.is_none().then_some("has no action for an enforcement point that judges writes")
    }

    /// The constraint as its template sees it: with the defaults of its parameters, and without what
    /// an API server adds. The faults are at the constraint's fields.
    fn as_params(&self, cluster: Cluster<'_>) -> Result<StoredObject, Vec<Fault>> {
        let parameters = template::parameters(self.template, self.constraint, cluster)?;
        let mut whole = json!({"metadata": {}, "spec": {}});
        for path in SEEN_BY_TEMPLATES {
            let found = self.constraint.find(path).and_then(Json::to_tree);
            if let Some(value) = found.filter(|value| !value.is_null()) {
                *path.iter().fold(&mut whole, |outer, name| &mut outer[name]) = value;
            }
        }
        if !parameters.is_null() {
            whole["spec"]["parameters"] = parameters;
        }
        let document = Document::parse(whole.to_string());
        Ok(StoredObject::new(document.map_err(|error| vec![Fault::failed(error)])?))
    }

    /// The policy has no expressions if the template is in Rego. Also returns what it has taken beyond
    /// the constraint and the template themselves.
    pub(super) fn into_policy(
        self,
        name: &str,
        template: &Arc<Template>,
        cluster: Cluster<'_>,
    ) -> Result<(CelPolicy, Usage), Vec<Fault>> {
        let params = self.as_params(cluster)?;
        let title =
            self.template.find_str(&["metadata", "annotations", "metadata.gatekeeper.sh/title"]);
        let summary = text::one_line(title.as_deref().unwrap_or("A constraint of Gatekeeper"));
        let mut usage = Usage {
            effort: template.effort_per_constraint,
            memory: 2 * summary.len() + self.rules.iter().map(rules::bytes_of).sum::<usize>(),
        };
        let parameters = params.json().find(&["spec", "parameters"]);
        usage.effort += parameters.map_or(0, template::effort_of_checking);
        usage.memory += params.memory_bytes();
        let (objects, _) = Field::faults_of(self.constraint, |root| {
            constraint::matched(root.get("spec").get("match"))
        });
        let binding = Binding {
            objects: Some(objects),
            parameters: Some(params),
            ..Binding::implicit(self.mode.unwrap_or_default())
        };
        let idle = self.idle();
        let rules = self.rules.into_iter().map(|rule| NamedRule { rule, names: Vec::new() });
        let matching = Matching { rules: rules.collect(), ..Matching::default() };
        let mut policy = CelPolicy {
            summary,
            idle,
            bindings: vec![binding],
            _template: Some(Arc::clone(template)),
            ..CelPolicy::new(name.to_owned(), &GATEKEEPER, Phase::Validate, matching)
        };
        if let Code::Cel(code) = &template.code {
            policy.ignores_errors = code.ignores_errors;
            policy.ignores_broken_conditions = code.ignores_broken_conditions;
            policy.conditions = code.conditions.clone();
            policy.variables = code.variables.clone();
            policy.validations = code.validations.clone();
        }
        Ok((policy, usage))
    }
}
