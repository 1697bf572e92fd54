//! The check of a CRD's rule, which sees `self` and `oldSelf` and no other input.

use std::collections::HashMap;
use std::ops::Range;

use cel::common::ast::{Expr, IdedExpr};
use doorward_object::text;

use super::unify::MAX_DEPTH;
use super::{Checker, Inferred, Note, Outcome, Pass, Place, Problem, Scope, Type, select};
use crate::rule::{Declared, Setting};
use crate::{Budget, Dialect, Syntax};

/// The search for a similar field takes long in a large schema, so only the first faults get one.
const MAX_ADVISED: usize = 3;

/// What the checker has seen of a rule.
#[derive(Default)]
pub(crate) struct Observed<'s> {
    /// The type of each node, by its id.
    pub types: HashMap<u64, Type<'s>>,
    /// As in the API server, a loop's variable of that name counts too.
    pub names_old_self: bool,
    /// Whether the rule has something that the checker cannot follow.
    pub is_beyond_checker: bool,
    pub faults: Vec<(Range<usize>, Problem)>,
}

impl<'s> Observed<'s> {
    pub(super) fn observe(&mut self, tree: &IdedExpr, of: &Type<'s>) {
        self.names_old_self |= matches!(&tree.expr, Expr::Ident(name) if name == "oldSelf");
        self.is_beyond_checker |= depth(of) >= MAX_DEPTH || is_unsupported(&tree.expr);
        self.types.insert(tree.id, of.clone());
    }
}

/// The API server takes `.self` and `google.protobuf.Duration{seconds: 1}`, which Doorward lacks.
fn is_unsupported(expression: &Expr) -> bool {
    match expression {
        Expr::Ident(name) => name.starts_with('.'),
        Expr::Struct(object) => object.type_name.contains("google.protobuf."),
        _ => false,
    }
}

fn depth(of: &Type<'_>) -> usize {
    match of {
        Type::Generic(_, inner) => 1 + inner.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub(crate) fn check<'s>(syntax: &Syntax, setting: Setting<'s>, budget: &Budget) -> Observed<'s> {
    let scope = Scope {
        pass: Pass::Apply(setting.functions_of()),
        role: setting.role,
        dialect: Dialect::Kubernetes,
        has_params: false,
        has_variables: false,
        has_namespace: false,
        can_mutate: false,
        replaces_atomic: false,
        variables: &[],
        compiles: false,
        budget,
    };
    let mut checker = Checker::new(syntax, 0, scope);
    checker.rule = Some(Observed::default());
    let new = setting.subject.cel_type();
    let old = if setting.has_optional_old_self { Type::optional(new.clone()) } else { new.clone() };
    for (name, of) in [("self", new), ("oldSelf", old)] {
        checker.locals.push((name, Inferred { of, ..Inferred::default() }));
    }
    let mut result = checker.infer(&syntax.tree);
    result.of = checker.bindings.settled(&result.of);
    checker.finish_deferred();
    checker.check_result(&mut result);

    let mut observed = checker.rule.unwrap_or_default();
    for of in observed.types.values_mut() {
        *of = checker.bindings.settled(of);
    }
    for note in checker.notes {
        if let Note::Fault(at, problem) = note {
            observed.faults.push((at.token, problem));
        }
    }
    observed
}

impl<'s> Checker<'_, 's> {
    pub(super) fn unknown_name_in_rule(&mut self, name: &str, at: &Place) -> Outcome<'s> {
        let cure = match name {
            "object" => "a rule reads self",
            "oldObject" => "a rule reads oldSelf",
            _ if self.syntax.before(at.token.start).ends_with('-') => {
                "a - in the name of a field is written __dash__"
            }
            _ => {
                let known = text::alike(name, self.locals.iter().map(|(local, _)| *local));
                return self.fault(at, text::unknown("name", name, known));
            }
        };
        self.fault(at, format_args!("unknown name {}; {cure}", text::quoted(name)))
    }

    /// Says why a rule cannot select this field.
    pub(super) fn undeclared(&self, object: &Declared, field: &str) -> Problem {
        if object.has_untyped(field) {
            let name = text::quoted(field);
            return Problem::new(format_args!("a rule cannot read {name}, which has no type"));
        }
        let known = (self.notes.len() < MAX_ADVISED).then(|| object.selectors());
        select::unknown(field, &Type::Declared(object), known.into_iter().flatten())
    }
}
