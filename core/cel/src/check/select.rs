//! Selections of fields, and tests of their presence.

use cel::common::ast::{IdedExpr, SelectExpr};
use doorward_object::schema::Schema;
use doorward_object::text;

use super::facts::Fact;
use super::types::{Fields, Generic, Type};
use super::{
    Checker, FAULT_BYTES, FAULT_EFFORT, FAULTY, Inferred, Note, Outcome, Place, Problem, Role,
};
use crate::Value;
use crate::node::{Access, Input};
use crate::parse::dotted_name;

/// The ways from a workload's `spec` to that of its pods. People often leave out a part of them.
const DETOURS: [&[&str]; 5] = [
    &["spec"],
    &["template"],
    &["template", "spec"],
    &["jobTemplate", "spec"],
    &["jobTemplate", "spec", "template", "spec"],
];

/// Why a type has no such field, and whether the field is at another place.
type Missing = (Problem, bool);

impl<'a, 's> Checker<'a, 's> {
    pub(super) fn selection(&mut self, select: &'a SelectExpr, at: &Place) -> Outcome<'s> {
        let operand = self.infer(&select.operand);
        self.select(&operand, &select.field, Access::Required, at)
    }

    /// Checks `has(tree)`, where `select` is the content of `tree`.
    pub(super) fn presence(&mut self, tree: &IdedExpr, select: &'a SelectExpr) -> Outcome<'s> {
        let operand = self.infer(&select.operand);
        let at = self.place(self.syntax.token(tree));
        self.tested.extend(dotted_name(tree, 32));
        self.select(&operand, &select.field, Access::Test, &at)
    }

    pub(super) fn select(
        &mut self,
        operand: &Inferred<'s>,
        field: &str,
        access: Access,
        at: &Place,
    ) -> Outcome<'s> {
        let resolved = self.bindings.resolved(&operand.of);
        if let Some(input) = self.object_of_request(&resolved, field) {
            let (of, fact) = self.input(input);
            return match access {
                Access::Required => (of, fact),
                Access::Optional => (Type::optional(of), Fact::Present),
                Access::Test => (Type::Bool, Fact::of(true)),
            };
        }
        let inner = resolved.within(Generic::Optional).map(|inner| &inner[0]);
        // Once one step of a chain of selections is optional, every later step is optional too.
        let is_optional = inner.is_some() || access == Access::Optional;
        let is_tolerant = is_optional || access == Access::Test;
        let is_kind_test = self.request().is_some_and(|request| request.kind_tests.contains(at));
        let mut is_present = inner.and(operand.fact.has_value());
        let (of, fact) = match self.member(inner.unwrap_or(&resolved), field) {
            Ok((of, fact)) => {
                if self.request().is_some() && of != Type::Faulty {
                    self.notes.push(Note::Found(at.clone(), field.to_owned()));
                }
                is_present = is_present.or(is_kind_test.then_some(true));
                match operand.fact.member(field) {
                    Fact::Unknown => (of, fact),
                    known => (of, known),
                }
            }
            Err((problem, is_elsewhere)) if is_tolerant && self.request().is_some() => {
                let field = field.to_owned();
                self.charge(FAULT_EFFORT, FAULT_BYTES + problem.bytes());
                self.notes.push(Note::Absent { at: at.clone(), problem, field, is_elsewhere });
                is_present = is_kind_test.then_some(false);
                FAULTY
            }
            Err((problem, _)) => self.report(at, problem),
        };
        if !is_tolerant {
            return (of, fact);
        }
        // An empty field of the request, such as its `subResource`, is left out.
        let fact = match (fact, is_present) {
            (Fact::Constant(Value::String(text)), _) if text.is_empty() => {
                Fact::Constant(Value::optional(None))
            }
            (Fact::Constant(value), _) => Fact::Constant(Value::optional(Some(value))),
            (known @ Fact::Partly(_), _) => known,
            (_, Some(true)) => Fact::Present,
            (_, Some(false)) => Fact::Constant(Value::optional(None)),
            (_, None) => Fact::Unknown,
        };
        match access {
            Access::Test => (Type::Bool, fact.has_value().map_or(Fact::Unknown, Fact::of)),
            _ => (Type::optional(of), fact),
        }
    }

    fn object_of_request(&self, of: &Type<'s>, field: &str) -> Option<Input> {
        let is_request = matches!(of, Type::Record(record) if record.name == "AdmissionRequest");
        let mut objects = self.scope.dialect.objects_of_request().iter();
        objects.find(|(name, _)| is_request && *name == field).map(|(_, input)| *input)
    }

    fn member(&mut self, of: &Type<'s>, field: &str) -> Result<Outcome<'s>, Missing> {
        let found = match of {
            Type::Dyn | Type::Object(_) => Type::Dyn,
            Type::Faulty => Type::Faulty,
            // An unbound parameter stands for the items of `[]`, so the selection is never made.
            Type::Parameter(_) if self.request().is_some() => Type::Faulty,
            Type::Parameter(_) => {
                self.bindings.fits(&Type::Dyn, of);
                Type::Dyn
            }
            Type::Generic(Generic::Map, inner) => match resource_meant_by(field) {
                Some(meant) if inner[1] == Type::QuantityText => {
                    let advice = format!("the nearest is {}", text::quoted(meant));
                    let problem = Problem::advised(
                        format_args!("unknown resource {}", text::quoted(field)),
                        Some(advice),
                    );
                    return Err((problem, false));
                }
                _ => inner[1].clone(),
            },
            Type::Opaque("Authorizer") if field == "requestResource" => {
                Type::Opaque("ResourceCheck")
            }
            Type::Record(record) => {
                record.member(field).ok_or_else(|| (unknown(field, of, record.names()), false))?
            }
            Type::Declared(object) => match object.selected(field) {
                Some(declared) => declared.cel_type(),
                None => return Err((self.undeclared(object, field), false)),
            },
            Type::Variables => return self.variable(field),
            Type::Structure(fields) => return member_of(*fields, field),
            Type::Either(choices) => {
                let all = Vec::from_iter(choices.iter().map(|choice| self.member(choice, field)));
                let Some(Err(first)) = all.first().filter(|_| all.iter().all(Result::is_err))
                else {
                    return Ok((
                        Type::either(all.into_iter().flatten().map(|(of, _)| of)),
                        Fact::Unknown,
                    ));
                };
                return Err(first.clone());
            }
            Type::Null if let Some(types) = self.request() => {
                let operation = types.known["operation"].as_str().unwrap_or_default();
                let problem = match (&types.object, &types.old_object) {
                    _ if let Some(why) = self.why_null => Problem::new(why),
                    (Type::Null, _) => Problem::advised(
                        format_args!("object is null on {operation}"),
                        Some("use oldObject"),
                    ),
                    (_, Type::Null) => {
                        Problem::new(format_args!("oldObject is null on {operation}"))
                    }
                    _ => Problem::new("null has no fields"),
                };
                return Err((problem, false));
            }
            Type::Generic(Generic::List, _) => {
                return Err((
                    Problem::advised(
                        format_args!("{of} has no fields"),
                        Some("use an index, or a loop such as all"),
                    ),
                    false,
                ));
            }
            _ => return Err((Problem::new(format_args!("{of} has no fields")), false)),
        };
        Ok((found, Fact::Unknown))
    }

    fn variable(&mut self, name: &str) -> Result<Outcome<'s>, Missing> {
        let all = self.scope.variables;
        let Some(place) = all.iter().rposition(|(known, _)| *known == name) else {
            let unknown = text::unknown("variable", name, all.iter().map(|(known, _)| *known));
            let is_variable = self.scope.role == Role::Variable;
            let rule = if is_variable { " (a variable sees only earlier ones)" } else { "" };
            return Err((Problem::new(unknown + rule), false));
        };
        self.notes.push(Note::Uses(place));
        Ok((all[place].1.of.clone(), all[place].1.fact.clone()))
    }
}

/// The standard resource of which `key` is a misspelling. Any other key may be a resource too.
fn resource_meant_by(key: &str) -> Option<&'static str> {
    let is_meant = |resource: &&str| {
        // `gpu` is no slip for `cpu`, so a short name may only differ in case or by an added letter.
        let typed = text::shortened(key, 20).to_lowercase();
        let is_short = resource.len() < 4;
        *resource != key
            && strsim::damerau_levenshtein(&typed, resource) <= 1
            && (!is_short || typed.starts_with(resource))
    };
    ["cpu", "memory", "storage"].into_iter().find(is_meant)
}

fn member_of<'s>(fields: Fields<'s>, field: &str) -> Result<Outcome<'s>, Missing> {
    match fields.member(field) {
        // A pod's `securityContext` is filled in if it is absent.
        Some(schema @ Schema::BuiltIn(_, Some(member)))
            if !(member.is_always_written
                || field == "securityContext" && fields.member("containers").is_some()) =>
        {
            Ok((Type::of(schema), Fact::NeverNull))
        }
        Some(schema) => Ok((Type::of(schema), Fact::Unknown)),
        None => Err(missing_from(fields, field)),
    }
}

pub(super) fn missing_from(fields: Fields<'_>, field: &str) -> Missing {
    let leads_to_it = |detour: &&&[&str]| {
        let end = detour.iter().try_fold(fields.schema, |schema, step| schema.member(step));
        end.is_some_and(|schema| schema.fields().any(|name| name == field))
    };
    let of = Type::Structure(fields);
    match DETOURS.iter().find(leads_to_it) {
        Some(detour) => {
            let advice = format!("it is at {}.{field}", detour.join("."));
            (Problem::advised(unknown(field, &of, []), Some(advice)), true)
        }
        None => (unknown(field, &of, fields.names()), false),
    }
}

pub(super) fn unknown<'n>(
    field: &str,
    of: &Type<'_>,
    known: impl IntoIterator<Item = &'n str>,
) -> Problem {
    let nearest = text::nearest(field, text::alike(field, known));
    let advice = nearest.map(|name| format!("the nearest is {}", text::quoted(name)));
    let owner = Some(of.to_string())
        .filter(|name| name != "object")
        .unwrap_or("the CRD's schema".to_owned());
    Problem::advised(format_args!("{owner} has no field {}", text::quoted(field)), advice)
}
