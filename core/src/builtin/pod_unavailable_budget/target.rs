//! The pods that a budget covers, and when two budgets cover the same ones.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use doorward_object::field::Field;
use doorward_object::kubernetes::Operator;

type Text<'a> = Cow<'a, str>;

/// A `targetRef` as written. A missing member equals an empty one.
#[derive(PartialEq)]
pub(super) struct Reference<'a> {
    api_version: Text<'a>,
    kind: Text<'a>,
    name: Text<'a>,
}

impl<'a> Reference<'a> {
    pub(super) fn read(field: Field<'a>) -> Option<Self> {
        field.if_object()?;
        let [api_version, kind, name] =
            ["apiVersion", "kind", "name"].map(|member| field.get(member).text());
        Some(Self { api_version, kind, name })
    }

    fn workload(&self) -> [&str; 3] {
        let split = self.api_version.split_once('/').filter(|(_, version)| !version.contains('/'));
        [split.map_or("", |(group, _)| group), &self.kind, &self.name]
    }
}

/// A `selector` as written. A missing member equals an empty one.
#[derive(PartialEq)]
pub(super) struct Selector<'a> {
    labels: BTreeMap<Text<'a>, Text<'a>>,
    /// The key, the operator and the values of each entry of `matchExpressions`.
    expressions: Vec<(Text<'a>, Text<'a>, Vec<Text<'a>>)>,
}

impl<'a> Selector<'a> {
    pub(super) fn read(field: Field<'a>) -> Option<Self> {
        field.if_object()?;
        let expression = |requirement: Field<'a>| {
            (
                requirement.get("key").text(),
                requirement.get("operator").text(),
                requirement.get("values").items().map(Field::text).collect(),
            )
        };
        Some(Self {
            labels: field
                .get("matchLabels")
                .entries()
                .map(|(key, value)| (key, value.text()))
                .collect(),
            expressions: field.get("matchExpressions").items().map(expression).collect(),
        })
    }

    fn demands(self) -> BTreeMap<Text<'a>, Demand<'a>> {
        let mut demands: BTreeMap<_, Demand<'_>> = BTreeMap::new();
        for (key, value) in self.labels {
            demands.entry(key).or_default().add(Some(Operator::In), vec![value]);
        }
        for (key, operator, values) in self.expressions {
            demands.entry(key).or_default().add(Operator::named(&operator), values);
        }
        demands
    }
}

/// Everything that one selector requires of one label.
#[derive(Default)]
struct Demand<'a> {
    has_unknown_operator: bool,
    present: bool,
    absent: bool,
    /// The values that all the `In` requirements allow, or `None` if there is no `In`.
    allowed: Option<BTreeSet<Text<'a>>>,
    excluded: BTreeSet<Text<'a>>,
}

impl<'a> Demand<'a> {
    fn add(&mut self, operator: Option<Operator>, values: Vec<Text<'a>>) {
        match operator {
            None => self.has_unknown_operator = true,
            Some(Operator::Exists) => self.present = true,
            Some(Operator::DoesNotExist) => self.absent = true,
            Some(Operator::NotIn) => self.excluded.extend(values),
            Some(Operator::In) => {
                let still_allowed =
                    |value: &Text<'_>| self.allowed.as_ref().is_none_or(|all| all.contains(value));
                self.allowed = Some(values.into_iter().filter(still_allowed).collect());
                self.present = true;
            }
        }
    }

    fn allows(&self, value: &str) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(value))
            && !self.excluded.contains(value)
    }

    /// Whether some pod can meet both demands.
    fn agrees_with(&self, other: &Demand<'_>) -> bool {
        if self.has_unknown_operator || other.has_unknown_operator {
            return false;
        }
        if self.absent || other.absent {
            return !self.present && !other.present;
        }
        let candidates =
            [&self.allowed, &other.allowed].into_iter().flatten().min_by_key(|values| values.len());
        candidates.is_none_or(|values| {
            values.iter().any(|value| self.allows(value) && other.allows(value))
        })
    }
}

pub(super) enum Overlap {
    Conflict,
    /// A pod could match both selectors, although they do not use the same set of label keys.
    Possible,
}

pub(super) struct Target<'a> {
    reference: Option<Reference<'a>>,
    demands: BTreeMap<Text<'a>, Demand<'a>>,
    /// Whether any pod can match the budget's selector.
    is_satisfiable: bool,
}

impl<'a> Target<'a> {
    pub(super) fn read(spec: Field<'a>) -> Self {
        let demands =
            Selector::read(spec.get("selector")).map(Selector::demands).unwrap_or_default();
        Self {
            reference: Reference::read(spec.get("targetRef")),
            is_satisfiable: demands.values().all(|demand| demand.agrees_with(&Demand::default())),
            demands,
        }
    }

    /// Compares two targets. The work depends only on the size of `other`, because one budget may
    /// be compared with thousands.
    pub(super) fn overlap(&self, other: &Target<'_>) -> Option<Overlap> {
        if let (Some(own), Some(theirs)) = (&self.reference, &other.reference) {
            return (own.workload() == theirs.workload()).then_some(Overlap::Conflict);
        }
        let shared = || {
            other
                .demands
                .iter()
                .filter_map(|(key, theirs)| Some((self.demands.get(&**key)?, theirs)))
        };
        let can_meet = self.is_satisfiable
            && other.is_satisfiable
            && shared().all(|(own, theirs)| own.agrees_with(theirs));
        match shared().count() {
            count if count == 0 || !can_meet => None,
            count if count == self.demands.len() && count == other.demands.len() => {
                Some(Overlap::Conflict)
            }
            _ => Some(Overlap::Possible),
        }
    }
}
