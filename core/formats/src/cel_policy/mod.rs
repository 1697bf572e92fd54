//! Policies that users write in CEL.
//!
//! `read` turns an object such as a ValidatingAdmissionPolicy into the model in this file, `set`
//! joins policies with their bindings, and `run` judges a request with the result. Kyverno's and
//! Gatekeeper's documents become the same model, and `format` says how they differ. `lint` finds the
//! mistakes that do not keep a policy from loading.

mod declare;
mod format;
mod lint;
mod list;
mod patch;
mod read;
mod run;
mod set;
mod shared;
mod trial;

use std::sync::Arc;

use doorward_cel::Expression;
use doorward_engine::policy::{Context, Declaration, Phase, Policy};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Edits, Fault, FaultKind, Mode};

pub use lint::{Cluster, Depth, Foreign, Linted, lint};
pub use read::gatekeeper::EnforcementPoint;
pub use read::{is_policy, policy_name};
pub use set::{LoadError, Loaded, PolicySet};
pub use shared::{Bound, SharedPolicies};
pub use trial::PolicyResult;

use format::Format;
use lint::Remarks;
use list::SharedList;
use read::gatekeeper::Template;
use run::{Exception, Exclusions, Matching, ObjectMatch, ParamKind, ParamRef, mutate, validate};

/// A policy with its bindings.
pub struct CelPolicy {
    name: String,
    summary: String,
    format: &'static Format,
    phase: Phase,
    /// Why the policy judges no request, as the end of a sentence about it.
    idle: Option<&'static str>,
    matching: Matching,
    exclusions: Exclusions,
    param_kind: Option<ParamKind>,
    /// Whether the policy's `failurePolicy` ignores an error in a condition, and any other error.
    ignores_broken_conditions: bool,
    ignores_errors: bool,
    conditions: SharedList<(String, Expression)>,
    variables: SharedList<(String, Expression)>,
    validations: SharedList<Validation>,
    annotations: SharedList<(String, Expression)>,
    mutations: Vec<Mutation>,
    is_reinvoked: bool,
    bindings: Vec<Binding>,
    exceptions: Vec<Arc<Exception>>,
    /// The copies of a policy on pods that judge controllers instead.
    generated: Vec<Self>,
    /// A constraint keeps its template alive, so that later loads find it compiled.
    _template: Option<Arc<Template>>,
}

struct Binding {
    /// Empty in a format that has no bindings, where each policy gets an implicit one.
    name: String,
    matching: Matching,
    objects: Option<ObjectMatch>,
    param_ref: Option<ParamRef>,
    /// The params that the binding holds itself.
    parameters: Option<StoredObject>,
    /// The strictest of the binding's `validationActions`.
    mode: Mode,
}

struct Validation {
    expression: Expression,
    message_expression: Option<Expression>,
    message: String,
    kind: FaultKind,
}

enum Mutation {
    JsonPatch(Expression),
    ApplyConfiguration(Expression),
}

impl CelPolicy {
    /// A policy that has no expressions yet.
    fn new(name: String, format: &'static Format, phase: Phase, matching: Matching) -> Self {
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

    fn set_exceptions(&mut self, exceptions: Vec<Arc<Exception>>) {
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
    fn implicit(mode: Mode) -> Self {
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
