//! The macros that bind variables.

use std::rc::Rc;

use super::Problem;
use cel::common::ast::{CallExpr, Expr, IdedExpr};
use doorward_object::schema::KubernetesVersion;

use super::facts::Fact;
use super::types::{Generic, Type};
use super::{Checker, EXTRA_WORK, FAULTY, Inferred, Outcome, Place, advice, signature};
use crate::Value;
use crate::node::Fold;
use crate::value::List;

impl<'a, 's> Checker<'a, 's> {
    pub(super) fn fold(
        &mut self,
        call: &'a CallExpr,
        range: &'a IdedExpr,
        (fold, variables): (Fold, usize),
        at: &Place,
    ) -> Outcome<'s> {
        if variables == 2 {
            self.needs_release(KubernetesVersion(33), "a loop with two variables", at);
        } else if fold == Fold::Keyed {
            self.needs_release(KubernetesVersion(35), "sortBy", at);
        }
        let (names, parts) = call.args.split_at(variables);
        let range = self.infer(range);
        let types = self.variables_over(&range, variables);
        let outer = self.locals.len();
        if !self.bind(names, &types) {
            return FAULTY;
        }
        let first = types[0].clone();
        let outcome = match (fold, parts) {
            (Fold::All | Fold::Exists, [test]) => {
                let before = self.notes.len();
                self.condition(test);
                self.work += self.notes.len() - before;
                let truth = self.quantify(&range, test, fold == Fold::Exists);
                (Type::Bool, truth.map_or(Fact::Unknown, Fact::of))
            }
            (Fold::ExistsOne, [test]) => {
                self.condition(test);
                (Type::Bool, Fact::Unknown)
            }
            (_, [test]) if call.func_name == "filter" => {
                self.condition(test);
                (Type::list(first), Fact::Unknown)
            }
            (_, [filter @ .., body]) => {
                for test in filter {
                    self.condition(test);
                }
                let body = self.infer(body);
                self.gathered(fold, [range.of, first], body)
            }
            (_, []) => FAULTY,
        };
        self.locals.truncate(outer);
        (self.bindings.resolved(&outcome.0), outcome.1)
    }

    /// The types of a loop's variables.
    fn variables_over(&mut self, range: &Inferred<'s>, count: usize) -> Vec<Type<'s>> {
        let of = self.bindings.resolved(&range.of);
        let is_lenient = self.request().is_some();
        let mut types = match &of {
            Type::Generic(Generic::List, inner) if count == 1 => inner.clone(),
            Type::Generic(Generic::List, inner) => vec![Type::Int, inner[0].clone()],
            Type::Generic(Generic::Map, inner) => inner.clone(),
            Type::Faulty => vec![Type::Faulty; 2],
            Type::Dyn | Type::Parameter(_) => {
                self.bindings.fits(&Type::Dyn, &of);
                vec![Type::Dyn; 2]
            }
            _ if is_lenient && of.choices().iter().any(|choice| choice.has_fields()) => {
                vec![Type::String, Type::Dyn]
            }
            _ => {
                let advice = advice::on_result(&of, &Type::Dyn);
                self.report(
                    &range.at,
                    Problem::advised(
                        format_args!("a loop needs a list or a map, not {of}"),
                        advice,
                    ),
                );
                vec![Type::Faulty; 2]
            }
        };
        types.truncate(count);
        types
    }

    /// Brings new variables into scope, unless one of them is not a new name.
    fn bind(&mut self, names: &'a [IdedExpr], types: &[Type<'s>]) -> bool {
        let outer = self.locals.len();
        for (tree, of) in names.iter().zip(types) {
            let at = self.place(self.syntax.token(tree));
            match &tree.expr {
                Expr::Ident(name) if self.locals[outer..].iter().all(|(old, _)| old != name) => {
                    self.locals.push((name, Inferred { of: of.clone(), fact: Fact::Unknown, at }))
                }
                _ => {
                    self.fault(&at, "expected a new name for the loop's variable");
                    self.locals.truncate(outer);
                    return false;
                }
            }
        }
        true
    }

    /// The result of `all` or `exists` over a constant list, if it is known. People test for kinds
    /// with `['Job', 'CronJob'].all(k, object.kind != k)`.
    fn quantify(
        &mut self,
        range: &Inferred<'s>,
        test: &'a IdedExpr,
        settled_by: bool,
    ) -> Option<bool> {
        let Some(Value::List(List::Made(items))) = self.request().and(range.fact.constant()) else {
            return None;
        };
        let before = self.notes.len();
        for item in items.iter() {
            self.locals.last_mut().filter(|_| self.work < EXTRA_WORK)?.1.fact =
                Fact::Constant(item.clone());
            let truth = self.condition(test);
            self.work += 10 + self.notes.len() - before;
            self.notes.truncate(before);
            if truth? == settled_by {
                return truth;
            }
        }
        Some(!settled_by)
    }

    /// What a loop makes of the values of its `body`. `first` is the type of its first variable.
    fn gathered(
        &mut self,
        fold: Fold,
        [range, first]: [Type<'s>; 2],
        body: Inferred<'s>,
    ) -> Outcome<'s> {
        let (given, written, expected) = match fold {
            Fold::Map => return (Type::map(first, body.of), Fact::Unknown),
            Fold::MapEntries => (vec![body.of.clone()], "map<A, B> -> map<A, B>", "a map"),
            Fold::Keyed => (
                vec![range, body.of.clone()],
                "list<A>, Ordered -> list<A>",
                "a key that has an order",
            ),
            _ => return (Type::list(body.of.clone()), Fact::Items(Rc::new([body]))),
        };
        match self.bindings.apply(&signature::read(written), &given) {
            Some(of) => (of, Fact::Unknown),
            None => self.fault(
                &body.at,
                format_args!("expected {expected}, found {}", self.bindings.settled(&body.of)),
            ),
        }
    }

    /// Checks `cel.bind`.
    pub(super) fn with_local(&mut self, [name, value, body]: [&'a IdedExpr; 3]) -> Outcome<'s> {
        let value = self.infer(value);
        if !self.bind(std::slice::from_ref(name), &[value.of]) {
            return FAULTY;
        }
        let body = self.infer(body);
        self.locals.pop();
        (body.of, body.fact)
    }

    /// Checks `optMap` and `optFlatMap`.
    pub(super) fn map_optional(
        &mut self,
        name: &str,
        target: &'a IdedExpr,
        [variable, body]: [&'a IdedExpr; 2],
        at: &Place,
    ) -> Outcome<'s> {
        let optional = self.infer(target);
        let inner =
            self.apply("value", true, std::slice::from_ref(&optional.of)).unwrap_or_else(|| {
                let found = self.bindings.settled(&optional.of);
                self.fault(at, format_args!("{name} needs an optional, not {found}")).0
            });
        if !self.bind(std::slice::from_ref(variable), &[inner]) {
            return FAULTY;
        }
        let body = self.infer(body);
        self.locals.pop();
        let mapped = if name == "optMap" { Type::optional(body.of) } else { body.of };
        let none = Type::optional(self.bindings.fresh());
        match self.apply("_?_:_", false, &[Type::Bool, mapped.clone(), none]) {
            Some(of) => (of, Fact::Unknown),
            None => self.fault(
                &body.at,
                format_args!("expected an optional, found {}", self.bindings.settled(&mapped)),
            ),
        }
    }
}
