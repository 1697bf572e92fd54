//! Calls of functions and operators.

use std::rc::Rc;

use super::Problem;
use cel::common::ast::{CallExpr, Expr, IdedExpr, LiteralValue};
use doorward_object::schema::KubernetesVersion;

use super::facts::{self, Fact};
use super::signature::{self, Overloads};
use super::types::{Generic, Type};
use super::{Checker, FAULTY, Inferred, Outcome, Pass, Place, advice};
use crate::compile::{CONVERSIONS, TAKE_REGEXES};
use crate::library::{Pattern, check_regex_syntax};
use crate::lookup::Verb;
use crate::node::Access;
use crate::parse::qualified_name;
use crate::{Dialect, Error, Value, loops};

impl<'a, 's> Checker<'a, 's> {
    pub(super) fn call(&mut self, call: &'a CallExpr, at: &Place) -> Outcome<'s> {
        let name = call.func_name.as_str();
        let arguments = call.args.as_slice();
        let Some(target) = call.target.as_deref() else {
            return self.global_call(name, arguments, at);
        };
        // A variable named `ip` does not hide the function `ip.isCanonical`.
        let is_namespace = |prefix: &String| match self.local(prefix) {
            Some(_) => signature::overloads(self.scope.dialect, &format!("{prefix}.{name}"), false)
                .is_some(),
            None => self.scope.dialect.is_namespace(prefix),
        };
        if let Some(namespace) = qualified_name(target).filter(is_namespace) {
            return self.namespaced_call(&format!("{namespace}.{name}"), arguments, at);
        }
        match (name, arguments) {
            ("or" | "orValue", [other]) => self.fallback(name, target, other, at),
            ("optMap" | "optFlatMap", [variable, body]) => {
                self.map_optional(name, target, [variable, body], at)
            }
            ("format", [list]) => self.format(target, list, at),
            _ if let Some(form) = loops::form(name, arguments.len()) => {
                self.fold(call, target, form, at)
            }
            // The arguments of a macro name its variables, so checking them would only add noise.
            _ if signature::overloads(self.scope.dialect, name, true).is_none()
                && arguments.len() > 1 =>
            {
                self.infer(target);
                self.fault(at, self.scope.dialect.why_not(name, true, arguments.len()))
            }
            _ => {
                let given = self.each([target].into_iter().chain(arguments));
                self.function(name, true, &given, at)
            }
        }
    }

    fn namespaced_call(
        &mut self,
        name: &str,
        arguments: &'a [IdedExpr],
        at: &Place,
    ) -> Outcome<'s> {
        let dialect = self.scope.dialect;
        if let (Dialect::Kyverno, "cel.bind", [local, value, body]) = (dialect, name, arguments) {
            return self.with_local([local, value, body]);
        }
        let given = self.each(arguments);
        let is_variadic =
            dialect.overloads(name, false, given.len()).iter().any(|function| function.is_variadic);
        // The compiler checks the arguments of a lookup, whose forms depend on the policy.
        if dialect == Dialect::Kyverno && Verb::of(name).is_some() || is_variadic && given.len() > 1
        {
            return (Type::Dyn, Fact::Unknown);
        }
        self.function(name, false, &given, at)
    }

    pub(super) fn each(
        &mut self,
        trees: impl IntoIterator<Item = &'a IdedExpr>,
    ) -> Vec<Inferred<'s>> {
        trees.into_iter().map(|tree| self.infer(tree)).collect()
    }

    fn global_call(&mut self, name: &str, arguments: &'a [IdedExpr], at: &Place) -> Outcome<'s> {
        match (name, arguments) {
            ("_&&_" | "_||_", [left, right]) => self.logic([left, right], name == "_||_"),
            ("_?_:_", [condition, then, otherwise]) => {
                self.choice(condition, [then, otherwise], at)
            }
            ("has", [tree @ IdedExpr { expr: Expr::Select(select), .. }]) => {
                self.presence(tree, select)
            }
            ("has", _) => {
                self.each(arguments);
                self.fault(
                    at,
                    "has takes a field, as in has(object.spec); for a key, write 'key' in map",
                )
            }
            (
                "_?._",
                [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }],
            ) => {
                let operand = self.infer(operand);
                self.select(&operand, field.inner(), Access::Optional, at)
            }
            _ => {
                let given = self.each(arguments);
                if let Some(selected) = self.selection_by_key(name, &given) {
                    return selected;
                }
                self.check_comparison(name, arguments, &given, at);
                // The API server also takes the text for a regex in this form of the call.
                if let ("matches", [IdedExpr { expr: Expr::Literal(_), .. }, _], None) =
                    (name, arguments, self.request())
                {
                    self.check_regex(&given[0]);
                }
                self.function(name, false, &given, at)
            }
        }
    }

    /// With a schema, `spec['replicas']` and `'replicas' in spec` name a field like any other.
    fn selection_by_key(&mut self, name: &str, given: &[Inferred<'s>]) -> Option<Outcome<'s>> {
        let (operand, key, access) = match (name, given) {
            ("_[_]", [operand, key]) => (operand, key, Access::Required),
            ("_[?_]", [operand, key]) => (operand, key, Access::Optional),
            ("@in", [key, operand]) => (operand, key, Access::Test),
            _ => return None,
        };
        let of = self.bindings.resolved(&operand.of);
        let of = of.within(Generic::Optional).map_or(&of, |inner| &inner[0]);
        let field = key.fact.string().filter(|_| self.request().is_some() && of.has_fields())?;
        Some(self.select(operand, field, access, &key.at))
    }

    pub(super) fn condition(&mut self, tree: &'a IdedExpr) -> Option<bool> {
        let condition = self.infer(tree);
        if !self.bindings.fits(&condition.of, &Type::Bool) {
            let found = self.bindings.settled(&condition.of);
            let advice = advice::on_result(&found, &Type::Bool);
            self.report(
                &condition.at,
                Problem::advised(format_args!("expected bool, found {found}"), advice),
            );
        }
        self.request().and(condition.fact.truth())
    }

    /// If either side decides the result, the other side cannot make it fail.
    fn logic(&mut self, [left, right]: [&'a IdedExpr; 2], settled_by: bool) -> Outcome<'s> {
        let start = self.notes.len();
        let first = self.condition(left);
        let middle = self.notes.len();
        let second = if first == Some(settled_by) { first } else { self.condition(right) };
        if second == Some(settled_by) && first.is_none() {
            self.notes.drain(start..middle);
        }
        let truth = if second == Some(settled_by) { second } else { first.and(second) };
        (Type::Bool, truth.map_or(Fact::Unknown, Fact::of))
    }

    fn choice(
        &mut self,
        condition: &'a IdedExpr,
        branches: [&'a IdedExpr; 2],
        at: &Place,
    ) -> Outcome<'s> {
        if let Some(truth) = self.condition(condition) {
            let chosen = self.infer(branches[usize::from(!truth)]);
            return (chosen.of, chosen.fact);
        }
        let [then, otherwise] = branches.map(|branch| self.infer(branch));
        match self.apply("_?_:_", false, &[Type::Bool, then.of.clone(), otherwise.of.clone()]) {
            Some(of) => (of, Fact::Branches(Rc::new([then, otherwise]))),
            None => {
                let [then, otherwise] =
                    [then, otherwise].map(|branch| self.bindings.settled(&branch.of));
                self.fault(at, format_args!("one branch gives {then}, and the other {otherwise}"))
            }
        }
    }

    /// Checks `or` and `orValue`, which evaluate their argument only if the optional is empty.
    fn fallback(
        &mut self,
        name: &str,
        target: &'a IdedExpr,
        other: &'a IdedExpr,
        at: &Place,
    ) -> Outcome<'s> {
        let optional = self.infer(target);
        let of = self.bindings.resolved(&optional.of);
        match (self.request().and(optional.fact.has_value()), of.within(Generic::Optional)) {
            (Some(true), Some(_)) if name == "or" => (of, optional.fact),
            (Some(true), Some([inner])) => match optional.fact {
                Fact::Constant(Value::Optional(Some(value))) => {
                    (inner.clone(), Fact::Constant((*value).clone()))
                }
                _ => (inner.clone(), Fact::Unknown),
            },
            (_, None)
                if name == "orValue"
                    && self.scope.dialect == Dialect::Kyverno
                    && self.request().is_some() =>
            {
                self.infer(other);
                (of, Fact::Unknown)
            }
            (Some(false), Some(_)) => {
                let other = self.infer(other);
                (other.of, other.fact)
            }
            _ => {
                let given = [optional, self.infer(other)];
                self.function(name, true, &given, at)
            }
        }
    }

    pub(super) fn apply(
        &mut self,
        name: &str,
        is_method: bool,
        given: &[Type<'s>],
    ) -> Option<Type<'s>> {
        self.bindings
            .apply(&signature::overloads(self.scope.dialect, name, is_method)?.signatures, given)
    }

    pub(super) fn function(
        &mut self,
        name: &str,
        is_method: bool,
        given: &[Inferred<'s>],
        at: &Place,
    ) -> Outcome<'s> {
        let arguments = given.len() - usize::from(is_method);
        let has_arity = |overloads: &&Overloads| {
            overloads.signatures.iter().any(|signature| signature.takes.len() == given.len())
        };
        let Some(overloads) =
            signature::overloads(self.scope.dialect, name, is_method).filter(has_arity)
        else {
            return self.fault(at, self.scope.dialect.why_not(name, is_method, arguments));
        };
        if name.starts_with("jsonpatch.") && !self.can_mutate() {
            return self.fault(at, format_args!("{name} exists only in mutations"));
        }
        self.needs_release(overloads.since, name, at);
        let types = Vec::from_iter(given.iter().map(|argument| argument.of.clone()));
        let Some(gives) = self.bindings.apply(&overloads.signatures, &types) else {
            let types = Vec::from_iter(types.iter().map(|of| self.bindings.settled(of)));
            return self.report(at, advice::on_call(name, is_method, &types, overloads));
        };
        if types.iter().any(Type::has_fault) && gives == Type::Dyn {
            return FAULTY;
        }
        let fact = match self.request() {
            None => self.fact_at_apply(name, is_method, given),
            Some(_) => self.fact_on_request(name, is_method, given, at),
        };
        (gives, fact)
    }

    pub(super) fn needs_release(&mut self, since: KubernetesVersion, what: &str, at: &Place) {
        if let Pass::Apply(release) = self.scope.pass
            && release < since
        {
            let user = if self.rule.is_some() { "rule" } else { "policy" };
            self.fault(
                at,
                format_args!(
                    "a new {user} can use {what} from Kubernetes {since} on, and this is {release}"
                ),
            );
        }
    }

    /// The API server converts constants, compiles constant regexes and prepares constant indexes
    /// when a policy is applied.
    fn fact_at_apply(&mut self, name: &str, is_method: bool, given: &[Inferred<'s>]) -> Fact<'s> {
        match (name, given) {
            (_, [_, regex, ..]) if TAKE_REGEXES.contains(&name) && !self.scope.compiles => {
                self.check_regex(regex)
            }
            ("_[_]" | "_[?_]", [_, key]) => {
                use Value::{Bool, Double, Int, String, Uint};
                if let Some(value) = key.fact.constant()
                    && !matches!(value, Bool(_) | Double(_) | Int(_) | String(_) | Uint(_))
                {
                    self.fault(
                        &key.at,
                        format_args!("{} cannot be an index or a key", value.type_name()),
                    );
                } else if matches!(&key.fact, Fact::Entries(all) if all.iter().flatten().all(|part| part.fact.constant().is_some()))
                {
                    self.fault(&key.at, "map cannot be an index or a key");
                }
            }
            (_, [argument]) if CONVERSIONS.contains(&name) => {
                match facts::evaluate(self.scope.dialect, name, is_method, given, self.scope.budget)
                {
                    Some(Ok(value)) => return Fact::Constant(value),
                    Some(Err(error @ Error::Failed(_))) => {
                        self.fault(&argument.at, error);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Fact::Unknown
    }

    fn check_regex(&mut self, regex: &Inferred<'s>) {
        let Some(source) = regex.fact.string() else { return };
        // A policy will run its regexes, but those of a CRD may never be needed.
        let checked = match self.rule {
            Some(_) => check_regex_syntax(source, self.scope.budget),
            None => Pattern::literal(source, false, self.scope.budget).map(drop),
        };
        if let Err(error @ Error::Failed(_)) = checked {
            self.fault(&regex.at, error);
        }
    }

    fn fact_on_request(
        &mut self,
        name: &str,
        is_method: bool,
        given: &[Inferred<'s>],
        at: &Place,
    ) -> Fact<'s> {
        if matches!(name, "_<_" | "_<=_" | "_>_" | "_>=_")
            && given
                .iter()
                .any(|argument| self.bindings.resolved(&argument.of) == Type::QuantityText)
        {
            self.report(
                at,
                Problem::advised(
                    "this compares the spelling of quantities",
                    Some(advice::QUANTITIES),
                ),
            );
        }
        match (
            facts::evaluate(self.scope.dialect, name, is_method, given, self.scope.budget),
            given,
        ) {
            (Some(Ok(value)), _) => Fact::Constant(value),
            (Some(Err(error @ Error::Failed(_))), [only]) => self.fault(&only.at, error).1,
            (Some(Err(error @ Error::Failed(_))), [_, regex, ..])
                if TAKE_REGEXES.contains(&name) =>
            {
                self.fault(&regex.at, error).1
            }
            (Some(Err(error @ Error::Failed(_))), _) => self.fault(at, error).1,
            (_, [_, text]) if let Some(problem) = advice::on_argument(name, text) => {
                self.fault(&text.at, problem).1
            }
            _ => Fact::of_call(name, given),
        }
    }
}
