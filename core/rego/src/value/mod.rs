//! Rego's values. Those of the input stay in their document.

mod build;
mod order;
mod read;

use std::sync::Arc;

use doorward_object::json::{Json, JsonKind};

pub(crate) use order::{compare, equal, sort_by};

use crate::Error;

/// Values are built, compared and printed down to this depth. The input itself may be deeper.
pub const MAX_VALUE_DEPTH: usize = 128;

/// A key of an object, and its value.
pub(crate) type Entry<'a> = (Value<'a>, Value<'a>);

/// A value. A clone shares its contents.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// `null`
    Null,
    /// `true` or `false`
    Bool(bool),
    /// A number that is written as an integer and fits in 64 bits.
    Int(i64),
    /// Any other number, spelled as in JSON. OPA keeps the spelling too, so this may be `1.0`.
    Decimal(Arc<str>),
    /// A string of the program or of the input.
    Str(&'a str),
    /// A string that has been built.
    String(Arc<str>),
    /// An array that has been built.
    Array(Arc<Parts<Value<'a>>>),
    /// A set, sorted and without repeats.
    Set(Arc<Parts<Value<'a>>>),
    /// An object that has been built, sorted by key.
    Object(Arc<Parts<Entry<'a>>>),
    /// An array or an object in a document. It is never a scalar.
    Json(Json<'a>),
}

/// The contents of a collection that has been built.
#[derive(Debug)]
pub struct Parts<T> {
    parts: Vec<T>,
    /// An upper bound on the bytes that the collection keeps alive.
    bytes: usize,
    /// How deep built collections nest here, which bounds the recursion of a drop.
    depth: usize,
}

impl<T> std::ops::Deref for Parts<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.parts
    }
}

/// The types, in the order in which their values sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
    Set,
}

impl<'a> Value<'a> {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) | Self::Decimal(_) => Kind::Number,
            Self::Str(_) | Self::String(_) => Kind::String,
            Self::Array(_) => Kind::Array,
            Self::Set(_) => Kind::Set,
            Self::Json(json) if json.kind() == JsonKind::List => Kind::Array,
            Self::Object(_) | Self::Json(_) => Kind::Object,
        }
    }

    #[inline]
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value of a number that is written as an integer.
    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// An upper bound on the bytes that the value keeps alive.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Decimal(text) | Self::String(text) => build::ALLOCATION + text.len(),
            Self::Array(items) | Self::Set(items) => items.bytes,
            Self::Object(entries) => entries.bytes,
            _ => 0,
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Array(items) | Self::Set(items) => items.depth,
            Self::Object(entries) => entries.depth,
            _ => 0,
        }
    }

    /// The number with this spelling, which must be JSON's. Nothing is charged.
    pub(crate) fn number(text: &str) -> Self {
        match text.parse() {
            Ok(whole) if text != "-0" => Self::Int(whole),
            _ => Self::Decimal(text.into()),
        }
    }
}

impl<'a> From<Json<'a>> for Value<'a> {
    #[inline]
    fn from(json: Json<'a>) -> Self {
        match json.kind() {
            JsonKind::Null => Self::Null,
            JsonKind::Bool => Self::Bool(json.raw().len() == "true".len()),
            JsonKind::Number => Self::number(json.raw()),
            JsonKind::String => match json.as_plain_str() {
                Some(text) => Self::Str(text),
                None => Self::String(json.as_str().unwrap_or_default().into()),
            },
            JsonKind::List | JsonKind::Object => Self::Json(json),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Str(text)
    }
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

/// The error for a recursion over a value that has reached [`MAX_VALUE_DEPTH`].
#[cold]
pub(crate) fn too_deep() -> Error {
    Error::Failed(format!("a value is nested more than {MAX_VALUE_DEPTH} levels deep"))
}
