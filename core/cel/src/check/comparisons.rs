//! Comparisons whose types fit, but which cannot mean what they say.

use super::Problem;
use cel::common::ast::{Expr, IdedExpr, LiteralValue};
use doorward_object::schema::BuiltIn;
use doorward_object::text;

use super::facts::Fact;
use super::{Checker, Inferred, Note, Place, Type};
use crate::Value;
use crate::parse::dotted_name;

/// Stands in [`Checker::tested`] for any use of `in`.
const ANY_KEY: &str = "in";

impl<'s> Checker<'_, 's> {
    pub(super) fn check_comparison(
        &mut self,
        name: &str,
        trees: &[IdedExpr],
        given: &[Inferred<'s>],
        at: &Place,
    ) {
        match (name, trees, given) {
            _ if self.request().is_none() => {}
            ("_==_" | "_!=_", [left, right], [first, second]) => {
                self.check_guard(first, left, right);
                self.check_guard(second, right, left);
                if matches!(second.fact, Fact::Constant(Value::Null)) {
                    self.check_null_test(first, left, at);
                }
            }
            ("@in", [left, right], [first, _]) => {
                self.tested.insert(ANY_KEY.to_owned());
                if let Expr::List(list) = &right.expr {
                    for element in &list.elements {
                        self.check_guard(first, left, element);
                    }
                }
            }
            _ => {}
        }
    }

    /// A misspelt kind or operation in a guard switches off all that stands behind the guard.
    fn check_guard(&mut self, known: &Inferred<'s>, tree: &IdedExpr, other: &IdedExpr) {
        let (Some(actual), Expr::Select(_), Expr::Literal(LiteralValue::String(written))) =
            (known.fact.string(), &tree.expr, &other.expr)
        else {
            return;
        };
        let written = written.inner();
        let at = self.place(self.syntax.token(other));
        if written == actual {
            self.notes.push(Note::Found(at, String::new()));
        } else if is_slip(written, actual) {
            let problem = Problem::advised(
                format_args!("no request has {} here", text::quoted(written)),
                Some(format_args!("the nearest is {}", text::quoted(actual))),
            );
            self.notes.push(Note::Absent {
                at,
                problem,
                field: String::new(),
                is_elsewhere: false,
            });
        }
    }

    /// Reading an absent field is an error, so `!= null` does not guard it. Beside a real test of
    /// presence, it is only needless.
    fn check_null_test(&mut self, field: &Inferred<'s>, tree: &IdedExpr, at: &Place) {
        let cure = match (&tree.expr, &field.fact) {
            _ if field.of.is_open() => return,
            (Expr::Select(_), Fact::NeverNull) => match dotted_name(tree, 32) {
                Some(name) if !self.tested.contains(&name) && !name.starts_with("variables.") => {
                    format!("use has({name})")
                }
                _ => return,
            },
            (Expr::Call(call), _)
                if call.func_name == "_[_]"
                    && field.of == Type::String
                    && !self.tested.contains(ANY_KEY) =>
            {
                "write key in map".to_owned()
            }
            _ => return,
        };
        self.report(
            at,
            Problem::advised("the value is never null, but it may be absent", Some(cure)),
        );
    }
}

fn is_slip(written: &str, actual: &str) -> bool {
    let is_name =
        |word: &str| (3..100).contains(&word.len()) && !word.contains(|c: char| c.is_ascii_digit());
    is_name(written)
        && strsim::damerau_levenshtein(&written.to_lowercase(), &actual.to_lowercase()) <= 1
        && BuiltIn::all().all(|built_in| {
            built_in.of.kind != written && built_in.plural != written
                || built_in.of.kind.eq_ignore_ascii_case(actual)
                || built_in.plural.eq_ignore_ascii_case(actual)
        })
}
