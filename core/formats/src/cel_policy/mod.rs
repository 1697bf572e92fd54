//! The model of a policy in CEL, which the three formats share.
//!
//! A format reads a document into the types of this file, with the help of `read` and `examine`. `lint`
//! finds the mistakes that do not keep a policy from loading, and `run` judges a request. `semantics`
//! says where the formats differ at run time.

mod declare;
pub(crate) mod examine;
pub(crate) mod lint;
mod list;
mod patch;
pub(crate) mod pending;
pub(crate) mod read;
pub(crate) mod run;
pub(crate) mod semantics;

use std::sync::{Arc, OnceLock};

use doorward_cel::Expression;
use doorward_engine::policy::{Context, Declaration, Phase, Policy};
use doorward_engine::state::StoredObject;
use doorward_object::field::{Edits, Fault, FaultKind, Mode};

pub(crate) use list::SharedList;

use crate::gatekeeper::Template;
use run::{Exception, Exclusions, Matching, ObjectMatch, ParamKind, ParamRef, mutate, validate};
use semantics::Semantics;

/// A policy with its bindings.
pub(crate) struct CelPolicy {
    pub name: String,
    pub summary: String,
    pub format: &'static Semantics,
    pub phase: Phase,
    /// Why the policy judges no request, as the end of a sentence about it.
    pub idle: Option<&'static str>,
    pub matching: Matching,
    pub exclusions: Exclusions,
    pub param_kind: Option<ParamKind>,
    /// Whether the policy's `failurePolicy` ignores an error in a condition, and any other error.
    pub ignores_broken_conditions: bool,
    pub ignores_errors: bool,
    pub conditions: SharedList<(String, Expression)>,
    pub variables: SharedList<(String, Expression)>,
    pub validations: SharedList<Validation>,
    pub annotations: SharedList<(String, Expression)>,
    pub mutations: Vec<Mutation>,
    /// Whether an ApplyConfiguration may replace a list or a map that cannot be merged.
    pub replaces_atomic: bool,
    pub is_reinvoked: bool,
    pub bindings: Vec<Binding>,
    pub exceptions: Vec<Arc<Exception>>,
    /// The copies of a policy on pods that judge controllers instead.
    pub generated: Vec<Self>,
    /// A constraint keeps its template alive, so that later loads find it compiled.
    pub _template: Option<Arc<Template>>,
    /// The declaration of the finished policy, which the engines before and after a reload share.
    pub declaration: OnceLock<Arc<Declaration>>,
}

pub(crate) struct Binding {
    /// Empty in a format that has no bindings, where each policy gets an implicit one.
    pub name: String,
    pub matching: Matching,
    pub objects: Option<ObjectMatch>,
    pub param_ref: Option<ParamRef>,
    /// The params that the binding holds itself. Those of a constraint are the whole constraint.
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
            replaces_atomic: false,
            is_reinvoked: false,
            bindings: Vec::new(),
            exceptions: Vec::new(),
            generated: Vec::new(),
            _template: None,
            declaration: OnceLock::new(),
        }
    }

    pub(crate) fn set_exceptions(&mut self, exceptions: Vec<Arc<Exception>>) {
        for copy in &mut self.generated {
            copy.exceptions.clone_from(&exceptions);
        }
        self.exceptions = exceptions;
    }

    /// The generated copy that is for this request, or else the policy itself.
    fn variant_for(&self, context: &Context<'_>) -> &Self {
        let request = context.request();
        let is_for =
            |copy: &&Self| copy.matching.rules.iter().any(|named| named.rule.matches(request));
        self.generated.iter().find(is_for).unwrap_or(self)
    }
}

impl Binding {
    pub(crate) fn implicit(mode: Mode) -> Self {
        Self {
            name: String::new(),
            matching: Matching::default(),
            objects: None,
            param_ref: None,
            parameters: None,
            mode,
        }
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
