//! The building blocks from which the rule tables are written.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::field::Cause;
use crate::field::FaultKind::{Duplicate, Forbidden, Invalid, NotSupported, Required};
use crate::field::Field;
use crate::json::Step;
use crate::text;

/// The strings that a field may hold.
#[derive(Clone, Copy)]
pub enum Form {
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// A description that completes "must be ..." in a message, and the test for it.
    Like(&'static str, fn(&str) -> bool),
}

impl Form {
    /// Whether the text has this form.
    pub fn accepts(self, given: &str) -> bool {
        match self {
            Self::OneOf(choices) => choices.contains(&given),
            Self::Like(_, accepts) => accepts(given),
        }
    }

    /// The description that completes "must be ..." in a message.
    pub fn expected(self) -> Cow<'static, str> {
        match self {
            Self::OneOf(choices) => text::one_of(choices).into(),
            Self::Like(expected, _) => expected.into(),
        }
    }

    /// Reports a fault at `field` unless `given` has this form. `given` is the field's value or its
    /// key.
    pub fn check(self, field: Field<'_>, given: &str) {
        if self.accepts(given) {
            return;
        }
        let expected = self.expected();
        let shown = text::quoted(given);
        let cause = Cause::Text(given.into());
        match self {
            _ if given.is_empty() => {
                field.fault(Required, format_args!("is required, and must be {expected}"))
            }
            Self::OneOf(_) => field.fault_with(
                NotSupported,
                cause,
                format_args!("{shown} is not supported; use {expected}"),
            ),
            Self::Like(..) => {
                field.fault_with(Invalid, cause, format_args!("{shown} must be {expected}"))
            }
        }
    }
}

/// The members of a structure, each with its rule.
pub(crate) type Members = &'static [(&'static str, Check)];

/// A rule for one field. As in Kubernetes, an absent string is `""` and an absent number is 0,
/// and an absent structure has no members to check.
#[derive(Clone, Copy)]
pub enum Check {
    /// Any string.
    Text,
    /// Any boolean.
    Bool,
    /// A string that is not empty.
    Req,
    /// A string of this form.
    Is(Form),
    /// An empty string, or one of this form.
    Opt(Form),
    /// An integer within these bounds.
    Int(i64, i64),
    /// Any value, as long as the field is set.
    Present,
    /// A field that is absent, or else passes this check.
    IfSet(&'static Check),
    /// A structure.
    Object(Members),
    /// A structure with at most one of these members.
    AtMostOne(Members),
    /// A structure with exactly one of these members.
    ExactlyOne(Members),
    /// A list whose items each pass this check and are not null.
    Each(&'static Check),
    /// A list that is not empty.
    NotEmpty,
    /// A list of at most this many items.
    AtMost(usize),
    /// A string of at most this many bytes.
    AtMostBytes(usize),
    /// A list of structures in which this member, unless empty, does not repeat.
    UniqueBy(&'static str),
    /// A field that passes all of these checks.
    All(&'static [Check]),
    /// A function, for a rule that the other variants cannot express. It is called only for a field
    /// that is set.
    With(fn(Field<'_>)),
}

impl Check {
    /// The largest value of an `int32`.
    pub const INT32_MAX: i64 = i32::MAX as i64;
    /// An `int32` that is zero or more.
    pub const NOT_NEGATIVE: Self = Self::Int(0, Self::INT32_MAX);
    pub(crate) const POSITIVE: Self = Self::Int(1, Self::INT32_MAX);
    /// Any whole number.
    pub const ANY_INT: Self = Self::Int(i64::MIN, i64::MAX);
    /// Any structure.
    pub const ANY_OBJECT: Self = Self::Object(&[]);
    pub(crate) const SOME_STRINGS: Self = Self::All(&[Self::Each(&Self::Text), Self::NotEmpty]);

    /// Whether a field that is absent can fail this check.
    fn minds_absence(&self) -> bool {
        matches!(
            self,
            Self::Req | Self::Is(_) | Self::Int(..) | Self::Present | Self::NotEmpty | Self::All(_)
        )
    }

    /// Reports the faults of `field`.
    pub fn apply(&self, field: Field<'_>) {
        match *self {
            Self::Req if field.text().is_empty() => field.report_missing(),
            Self::Is(form) => form.check(field, &field.text()),
            Self::Int(least, most) => within(field, least, most),
            Self::Present if !field.is_set() => field.report_missing(),
            Self::NotEmpty if field.items().next().is_none() => {
                field.fault(Required, "needs at least one entry")
            }
            Self::All(checks) => {
                for check in checks {
                    check.apply(field);
                }
            }
            Self::Req | Self::Present | Self::NotEmpty => {}
            _ if !field.is_set() => {}
            Self::Text => drop(field.as_str()),
            Self::Bool => drop(field.as_bool()),
            Self::Opt(_) if field.text().is_empty() => {}
            Self::Opt(form) => form.check(field, &field.text()),
            Self::IfSet(check) => check.apply(field),
            Self::Object(members) => each_member(field, members),
            Self::AtMostOne(members) => alternatives(field, members, false),
            Self::ExactlyOne(members) => alternatives(field, members, true),
            Self::Each(check) => {
                for item in field.set_items() {
                    check.apply(item);
                }
            }
            Self::AtMost(most) if field.items().nth(most).is_some() => {
                field.invalid(format_args!("may have at most {most} entries"))
            }
            Self::AtMostBytes(most) if field.text().len() > most => {
                field.invalid(format_args!("may be at most {most} bytes long"))
            }
            Self::AtMost(_) | Self::AtMostBytes(_) => {}
            Self::UniqueBy(member) => {
                let mut seen = Unique::default();
                for item in field.items() {
                    seen.check_unless_empty(item.get(member));
                }
            }
            Self::With(check) => check(field),
        }
    }
}

fn within(field: Field<'_>, least: i64, most: i64) {
    let given = field.as_i64();
    if (least..=most).contains(&given.unwrap_or(0)) {
        return;
    }
    let bounds = if given.unwrap_or(0) < least && most >= Check::INT32_MAX {
        format!("at least {least}")
    } else if least == i64::MIN {
        format!("at most {most}")
    } else {
        format!("from {least} to {most}")
    };
    match given {
        Some(given) => field.invalid(format_args!("{given} must be {bounds}")),
        None => field.fault(Required, format_args!("is required, and must be {bounds}")),
    }
}

fn each_member(field: Field<'_>, members: Members) {
    let Some(object) = field.if_object().and_then(Field::json) else { return };
    let get = object.sparse_getter();
    for (name, check) in members {
        let value = get(name);
        if value.is_some() || check.minds_absence() {
            check.apply(field.child(value, Step::Member((*name).into())));
        }
    }
}

fn alternatives(field: Field<'_>, members: Members, needs_one: bool) {
    let Some(object) = field.if_object().and_then(Field::json) else { return };
    let get = object.sparse_getter();
    let is_set = |name: &str| get(name).is_some_and(|value| !value.is_null());
    let set: Vec<_> = members.iter().filter(|(name, _)| is_set(name)).collect();
    let names: Vec<_> = set.iter().map(|(name, _)| *name).collect();
    match names.len() {
        0 if needs_one => {
            let choices = text::one_of(members.iter().map(|(name, _)| name));
            field.fault(Required, format_args!("needs one of {choices}"));
        }
        0 | 1 => {}
        _ => field.fault(Forbidden, format_args!("may have only one of {}", text::one_of(names))),
    }
    for (name, check) in set {
        check.apply(field.get(name));
    }
}

/// Strings that must not repeat. Each repeat is reported at its own field.
#[derive(Default)]
pub struct Unique<'a>(HashSet<Cow<'a, str>>);

impl<'a> Unique<'a> {
    /// Reports the field if an earlier one had the same text.
    pub fn check(&mut self, field: Field<'a>) {
        if let Some(earlier) = self.0.replace(field.text()) {
            field.fault(Duplicate, format_args!("{} is already used", text::quoted(&earlier)));
        }
    }

    pub(crate) fn check_unless_empty(&mut self, field: Field<'a>) {
        if !field.text().is_empty() {
            self.check(field);
        }
    }

    /// Whether any field so far had this text.
    pub fn contains(&self, given: &str) -> bool {
        self.0.contains(given)
    }
}

#[doc(hidden)]
impl Field<'_> {
    /// The items of this list that are not null. Each null item is reported as a fault.
    pub fn set_items(self) -> impl Iterator<Item = Self> {
        self.items().filter(|item| {
            if !item.is_set() {
                item.fault(Required, "must not be null");
            }
            item.is_set()
        })
    }

    /// Reports this field if it is set.
    pub fn forbid(self, why: impl std::fmt::Display) {
        if self.is_set() {
            self.fault(Forbidden, why);
        }
    }
}
