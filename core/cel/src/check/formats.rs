//! Calls of `format` whose template and list are both written out.

use cel::common::ast::{Expr, IdedExpr};

use super::facts::Fact;
use super::literals::Deferred;
use super::types::{Generic, Type};
use super::{Checker, Inferred, Outcome, Place};
use crate::library;

const VERBS: &str = "sdfebxXo";

impl<'a, 's> Checker<'a, 's> {
    pub(super) fn format(
        &mut self,
        template: &'a IdedExpr,
        list: &'a IdedExpr,
        at: &Place,
    ) -> Outcome<'s> {
        let was_in_format = std::mem::replace(&mut self.is_in_format, true);
        let outcome = match (self.infer(template), &template.expr, &list.expr) {
            (template, Expr::Literal(_), Expr::List(list)) if template.of == Type::String => {
                // The API server does not unwrap an item that is written with `?`.
                let arguments = self.each(&list.elements);
                self.match_clauses(&template, arguments);
                (Type::String, Fact::Unknown)
            }
            (template, ..) => {
                let given = [template, self.infer(list)];
                self.function("format", true, &given, at)
            }
        };
        self.is_in_format = was_in_format;
        outcome
    }

    fn match_clauses(&mut self, template: &Inferred<'s>, arguments: Vec<Inferred<'s>>) {
        let problem = match library::clauses(template.fact.text()) {
            Err(error) => error.to_string(),
            Ok(ref verbs) if let Some(verb) = verbs.iter().find(|verb| !VERBS.contains(**verb)) => {
                format!("there is no clause %{verb}; %s takes most values")
            }
            Ok(verbs) if verbs.len() != arguments.len() => {
                format!(
                    "the format has {} clause(s), but {} argument(s)",
                    verbs.len(),
                    arguments.len()
                )
            }
            Ok(verbs) => {
                let pairs = verbs.into_iter().zip(arguments);
                return self
                    .deferred
                    .extend(pairs.map(|(verb, argument)| Deferred::Clause(verb, argument)));
            }
        };
        self.fault(&template.at, problem);
    }

    pub(super) fn check_clause(&mut self, verb: char, argument: &Inferred<'s>) {
        use Type::{Bool, Bytes, Double, Int, Opaque, QuantityText, String, Uint, Variables};
        let of = self.bindings.settled(&argument.of);
        let has_schema = self.request().is_some();
        let suits = |of: &Type<'_>| match (verb, of) {
            _ if of.is_open() => true,
            ('s', Opaque(_) | Variables | Type::Generic(Generic::Optional, _)) => false,
            ('s', _) => has_schema || !of.has_fields(),
            ('f' | 'e', Double) | ('d' | 'b' | 'o' | 'x' | 'X', Int | Uint) | ('b', Bool) => true,
            ('x' | 'X', String | QuantityText | Bytes) => true,
            // The API server lets a string pass, although it fails at run time.
            ('f' | 'e', String) => !has_schema,
            _ => false,
        };
        if !of.choices().iter().any(suits) {
            self.fault(&argument.at, format_args!("%{verb} cannot format {of}"));
        } else if !has_schema {
            match &argument.fact {
                Fact::Items(items) => {
                    for item in items.iter() {
                        self.check_clause(verb, item);
                    }
                }
                Fact::Entries(entries) => {
                    for part in entries.iter().flatten() {
                        self.check_clause(verb, part);
                    }
                }
                _ => {}
            }
        }
    }
}
