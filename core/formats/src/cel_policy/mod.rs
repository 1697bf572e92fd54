//! Policies that users write in CEL.
//!
//! `read` turns an object such as a ValidatingAdmissionPolicy into the model in this file, `set`
//! joins policies with their bindings, and `run` judges a request with the result. Kyverno's and
//! Gatekeeper's documents become the same model, and `format` says how they differ. `lint` finds the
//! mistakes that do not keep a policy from loading.

mod declare;
pub(crate) mod lint;
mod list;
mod patch;
pub(crate) mod read;
pub(crate) mod run;
pub(crate) mod semantics;
mod set;
mod trial;

use std::sync::Arc;

use doorward_cel::Expression;
use doorward_engine::policy::{Context, Declaration, Phase, Policy};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Edits, Fault, FaultKind, Mode};

pub(crate) use lint::Remarks;
pub use lint::{Cluster, Depth, Foreign, Linted, lint};
pub(crate) use list::SharedList;
pub use read::{is_policy, policy_name};
pub use set::{LoadError, Loaded, PolicySet};
pub use trial::PolicyResult;

use crate::gatekeeper::Template;
use run::{Exception, Exclusions, Matching, ObjectMatch, ParamKind, ParamRef, mutate, validate};
use semantics::Semantics;

/// A policy with its bindings.
pub struct CelPolicy {
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) format: &'static Semantics,
    pub(crate) phase: Phase,
    /// Why the policy judges no request, as the end of a sentence about it.
    pub(crate) idle: Option<&'static str>,
    pub(crate) matching: Matching,
    pub(crate) exclusions: Exclusions,
    pub(crate) param_kind: Option<ParamKind>,
    /// Whether the policy's `failurePolicy` ignores an error in a condition, and any other error.
    pub(crate) ignores_broken_conditions: bool,
    pub(crate) ignores_errors: bool,
    pub(crate) conditions: SharedList<(String, Expression)>,
    pub(crate) variables: SharedList<(String, Expression)>,
    pub(crate) validations: SharedList<Validation>,
    pub(crate) annotations: SharedList<(String, Expression)>,
    pub(crate) mutations: Vec<Mutation>,
    pub(crate) is_reinvoked: bool,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) exceptions: Vec<Arc<Exception>>,
    /// The copies of a policy on pods that judge controllers instead.
    pub(crate) generated: Vec<Self>,
    /// A constraint keeps its template alive, so that later loads find it compiled.
    pub(crate) _template: Option<Arc<Template>>,
}

pub(crate) struct Binding {
    /// Empty in a format that has no bindings, where each policy gets an implicit one.
    pub name: String,
    pub matching: Matching,
    pub objects: Option<ObjectMatch>,
    pub param_ref: Option<ParamRef>,
    /// The params that the binding holds itself.
    pub parameters: Option<StoredObject>,
    /// The strictest of the binding's `validationActions`.
    pub mode: Mode,
}

pub(crate) struct Validation {
    pub expression: Expression,
    pub message_expression: Option<Expression>,
    pub message: String,
    pub kind: FaultKind,
}

pub(crate) enum Mutation {
    JsonPatch(Expression),
    ApplyConfiguration(Expression),
}

impl CelPolicy {
    /// A policy that has no expressions yet.
    pub(crate) fn new(
        name: String,
        format: &'static Semantics,
        phase: Phase,
        matching: Matching,
    ) -> Self {
        Self {
            name,
            summary: String::new(),
            format,
            phase,
            idle: None,
            matching,
            exclusions: Exclusions::default(),
            param_kind: None,
            ignores_broken_conditions: false,
            ignores_errors: false,
            conditions: SharedList::default(),
            variables: SharedList::default(),
            validations: SharedList::default(),
            annotations: SharedList::default(),
            mutations: Vec::new(),
            is_reinvoked: false,
            bindings: Vec::new(),
            exceptions: Vec::new(),
            generated: Vec::new(),
            _template: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn set_exceptions(&mut self, exceptions: Vec<Arc<Exception>>) {
        self.generated.iter_mut().for_each(|copy| copy.exceptions.clone_from(&exceptions));
        self.exceptions = exceptions;
    }

    /// The generated copy that is for this request, or else the policy itself.
    fn variant_for(&self, context: &Context<'_>) -> &Self {
        let request = context.request();
        let is_for = |copy: &&Self| copy.matching.rules.iter().any(|it| it.rule.matches(request));
        self.generated.iter().find(is_for).unwrap_or(self)
    }
}

impl Binding {
    pub(crate) fn implicit(mode: Mode) -> Self {
        let (name, matching, objects, param_ref, parameters) = Default::default();
        Self { name, matching, objects, param_ref, parameters, mode }
    }
}

impl Policy for CelPolicy {
    fn declare(&self) -> Declaration {
        self.declaration()
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        mutate::run(self.variant_for(context), context, edits)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        self.variant_for(context).each_use(context, context.host.object, validate::run);
        Ok(())
    }
}
