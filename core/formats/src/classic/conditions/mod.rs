//! `preconditions`, and the conditions of a `deny` or of an exception.

mod compare;
mod membership;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use doorward_jmespath::{Error, Value};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::JsonKind;
use doorward_object::text;
use doorward_object::work::{Exhausted, Meter};

use super::scope::Scope;
use super::template::Template;
use crate::cel_policy::read::Outline;
use membership::Membership;

#[derive(Default)]
pub(super) struct Conditions {
    /// An empty list is false, so it differs from none.
    any: Option<Vec<Condition>>,
    all: Vec<Condition>,
}

pub(super) struct Condition {
    key: Template,
    name: &'static str,
    operator: Operator,
    value: Template,
    pub message: Template,
}

#[derive(Clone, Copy)]
enum Operator {
    Equals,
    NotEquals,
    /// It holds if the key compares to the value in one of these ways.
    Order(&'static [Ordering]),
    DurationOrder(&'static [Ordering]),
    Member(Membership),
}

const OPERATORS: [(&str, Operator); 18] = [
    ("Equals", Operator::Equals),
    ("Equal", Operator::Equals),
    ("NotEquals", Operator::NotEquals),
    ("NotEqual", Operator::NotEquals),
    ("GreaterThan", Operator::Order(&[Greater])),
    ("GreaterThanOrEquals", Operator::Order(&[Greater, Equal])),
    ("LessThan", Operator::Order(&[Less])),
    ("LessThanOrEquals", Operator::Order(&[Less, Equal])),
    ("DurationGreaterThan", Operator::DurationOrder(&[Greater])),
    ("DurationGreaterThanOrEquals", Operator::DurationOrder(&[Greater, Equal])),
    ("DurationLessThan", Operator::DurationOrder(&[Less])),
    ("DurationLessThanOrEquals", Operator::DurationOrder(&[Less, Equal])),
    ("AnyIn", Operator::Member(Membership::AnyIn)),
    ("AllIn", Operator::Member(Membership::AllIn)),
    ("AnyNotIn", Operator::Member(Membership::AnyNotIn)),
    ("AllNotIn", Operator::Member(Membership::AllNotIn)),
    ("In", Operator::Member(Membership::In)),
    ("NotIn", Operator::Member(Membership::NotIn)),
];

impl Conditions {
    /// A bare list means `all`.
    pub(super) fn read(field: Field<'_>, outline: &mut Outline) -> Self {
        let mut list = |list: Field<'_>| {
            Vec::from_iter(list.items().map(|item| Condition::read(item, outline)))
        };
        if field.json().is_some_and(|json| json.kind() == JsonKind::List) {
            return Self { any: None, all: list(field) };
        }
        field.allow_only(&["any", "all"]);
        Self { any: field.get("any").if_set().map(&mut list), all: list(field.get("all")) }
    }

    pub(super) fn hold(&self, scope: Scope<'_, '_>) -> Result<bool, Error> {
        Ok(self.deciding(scope)?.is_some())
    }

    /// If the conditions hold, returns those that have made them so.
    pub(super) fn deciding(
        &self,
        scope: Scope<'_, '_>,
    ) -> Result<Option<impl Iterator<Item = &Condition>>, Error> {
        let mut first = None;
        for condition in self.any.iter().flatten() {
            if condition.holds(scope)? {
                first = Some(condition);
                break;
            }
        }
        // Kyverno goes on to `all` even if `any` is false, so an error there still counts.
        for condition in &self.all {
            if !condition.holds(scope)? {
                return Ok(None);
            }
        }
        Ok((first.is_some() || self.any.is_none()).then(|| first.into_iter().chain(&self.all)))
    }
}

impl Condition {
    fn read(field: Field<'_>, outline: &mut Outline) -> Self {
        field.allow_only(&["key", "operator", "value", "message"]);
        let written = field.get("operator").text();
        let known = OPERATORS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&written));
        let (name, operator) = known.unwrap_or_else(|| {
            field.get("operator").fault(
                FaultKind::NotSupported,
                text::unknown("operator", &written, OPERATORS.map(|(name, _)| name)),
            );
            OPERATORS[0]
        });
        Self {
            key: Template::read(field.get("key"), outline),
            name,
            operator,
            value: Template::read(field.get("value"), outline),
            message: Template::message(field.get("message"), outline),
        }
    }

    fn holds(&self, scope: Scope<'_, '_>) -> Result<bool, Error> {
        let run = scope.run();
        let mark = run.meter.mark();
        let key = self.key.fill(scope)?;
        // A finding points at what the key has read, unless that is not in the object.
        let focus = scope.focus();
        let value = self.value.fill(scope)?;
        run.evaluation.focus.set(focus.or(run.evaluation.focus.get()));
        let holds = self.operator.holds(&key, &value, run.meter)?;
        run.explain_condition(scope.rule(), [&key, &value], self.name, holds);
        run.meter.release(mark);
        Ok(holds)
    }
}

impl Operator {
    fn holds(
        self,
        key: &Value<'_>,
        value: &Value<'_>,
        meter: &Meter<'_>,
    ) -> Result<bool, Exhausted> {
        let among = |wanted: &[Ordering], found: Option<Ordering>| {
            found.is_some_and(|found| wanted.contains(&found))
        };
        meter.add_effort(
            10 + [key, value].iter().filter_map(|side| side.as_str()).map(str::len).sum::<usize>()
                / 2,
        )?;
        Ok(match self {
            _ if key.is_null() => false,
            Self::Equals => compare::equals(key, value, meter)?,
            Self::NotEquals => !compare::equals(key, value, meter)?,
            Self::Order(wanted) => among(wanted, compare::order(key, value)),
            Self::DurationOrder(wanted) => among(wanted, compare::order_of_durations(key, value)),
            Self::Member(membership) => membership.holds(key, value, meter)?,
        })
    }
}
