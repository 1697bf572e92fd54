//! What is known of a value before any request arrives.
//!
//! Facts tell which branches a kind can reach, as in `object.kind == 'Pod' ? a : b`, and what a
//! mutation writes.

use std::rc::Rc;

use super::Inferred;
use super::types::Generic;
use crate::{Budget, Dialect, Result, Value, library};

/// Stands for an unknown part of a [`Fact::Text`].
pub(super) const GAP: char = '\0';

/// Longer texts are not followed, because each variable can double a text's length.
const MAX_TEXT_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub(super) enum Fact<'s> {
    #[default]
    Unknown,
    Constant(Value<'static>),
    /// An object of which these members are known.
    Partly(&'s serde_json::Value),
    /// A field that is left out when it is empty, so that it is never null.
    NeverNull,
    /// An optional that has a value.
    Present,
    /// A string with gaps.
    Text(String),
    /// A list of which each item is one of these.
    Items(Rc<[Inferred<'s>]>),
    /// A map or an object that is written out, as pairs of key and value.
    Entries(Rc<[[Inferred<'s>; 2]]>),
    /// A value, or a list, that is made of these two.
    Branches(Rc<[Inferred<'s>; 2]>),
}

impl<'s> Fact<'s> {
    pub(super) fn of(truth: bool) -> Self {
        Self::Constant(truth.into())
    }

    pub(super) fn truth(&self) -> Option<bool> {
        self.constant()?.truth().ok()
    }

    pub(super) fn constant(&self) -> Option<&Value<'static>> {
        match self {
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn string(&self) -> Option<&str> {
        match self {
            Self::Constant(Value::String(text)) => Some(text),
            _ => None,
        }
    }

    /// The string, with a [`GAP`] for each part that is not known.
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => self.string().unwrap_or("\0"),
        }
    }

    /// Whether an optional has a value, if that is known.
    pub(super) fn has_value(&self) -> Option<bool> {
        match self {
            Self::Constant(Value::Optional(inner)) => Some(inner.is_some()),
            Self::Present | Self::Partly(_) => Some(true),
            _ => None,
        }
    }

    /// What is known of a member of this value.
    pub(super) fn member(&self, name: &str) -> Self {
        match self {
            Self::Partly(known) => match known.get(name) {
                Some(serde_json::Value::String(text)) => Self::Constant(text.clone().into()),
                Some(inner) => Self::Partly(inner),
                None => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    /// What is known of a call whose arguments are not all constant.
    pub(super) fn of_call(name: &str, arguments: &[Inferred<'s>]) -> Self {
        let facts = Vec::from_iter(arguments.iter().map(|argument| &argument.fact));
        match (name, &*facts, arguments) {
            ("hasValue", [optional], _) => optional.has_value().map_or(Self::Unknown, Self::of),
            ("_==_" | "_!=_", [Self::Partly(_), null] | [null, Self::Partly(_)], _)
                if matches!(null, Self::Constant(Value::Null)) =>
            {
                Self::of(name == "_!=_")
            }
            ("dyn", [known], _) => (*known).clone(),
            ("optional.of", [written @ (Self::Items(_) | Self::Entries(_))], _) => {
                (*written).clone()
            }
            ("_+_", _, [left, right]) if left.of.within(Generic::List).is_some() => {
                Self::Branches(Rc::new([left.clone(), right.clone()]))
            }
            ("_+_", [left, right], _)
                if left.text().len() + right.text().len() <= MAX_TEXT_BYTES =>
            {
                Self::Text([left.text(), right.text()].concat())
            }
            _ => Self::Unknown,
        }
    }
}

/// Makes a call whose arguments are all constant. Returns `None` if they are not, or if the library
/// has no such function.
pub(super) fn evaluate(
    dialect: Dialect,
    name: &str,
    is_method: bool,
    arguments: &[Inferred<'_>],
    budget: &Budget,
) -> Option<Result<Value<'static>>> {
    let values: Vec<_> = arguments
        .iter()
        .map(|argument| argument.fact.constant().cloned())
        .collect::<Option<_>>()?;
    let overloads = dialect.overloads(name, is_method, values.len());
    let cost = overloads.first()?.cost;
    Some(library::call_early(&overloads, &values, cost, budget).map(|(value, _)| value))
}
