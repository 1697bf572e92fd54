//! The types of expressions.

use std::fmt;

use doorward_object::json::JsonKind;
use doorward_object::schema::{Scalar, Schema, Shape, Typed};
use doorward_object::text;

use super::records::Record;
use crate::rule::Declared;

/// The static type of an expression.
#[derive(Clone, Default, PartialEq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Type<'s> {
    #[default]
    Dyn,
    /// The type of a part that already has a fault. It fits anywhere, so that one mistake is
    /// reported once.
    Faulty,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    /// A type of the library, such as `Quantity`.
    Opaque(&'static str),
    Generic(Generic, Vec<Type<'s>>),
    /// A type that is yet to be inferred, such as that of the items of `[]`.
    Parameter(usize),
    Record(&'static Record),
    /// The type of a literal such as `Object.spec{}`, in which any field is allowed.
    Object(String),
    /// The type of `variables`.
    Variables,
    /// An object as the rules of a CRD see it. Each place in the schema is a type of its own.
    Declared(&'s Declared),
    /// A part of an object with fixed fields. This and the next two occur only with a schema.
    Structure(Fields<'s>),
    /// A quantity as it stands in an object, which is a string.
    QuantityText,
    /// One of several types, such as an int-or-string. It fits wherever any of them fits.
    Either(Vec<Type<'s>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generic {
    List,
    Map,
    Optional,
    Type,
}

/// The schema of a structure.
#[derive(Clone, Copy)]
pub struct Fields<'s> {
    pub(super) schema: Schema<'s>,
    /// Whether the structure is a whole object. A CRD does not describe the `apiVersion`, `kind` and
    /// `metadata` that it then has.
    is_object: bool,
}

impl<'s> Fields<'s> {
    pub(super) fn member(self, name: &str) -> Option<Schema<'s>> {
        match name {
            "metadata" if self.is_object => Some(Schema::metadata()),
            "apiVersion" | "kind" if self.is_object => {
                Some(Schema::BuiltIn(Typed::Scalar(Scalar::String), None))
            }
            _ => self.schema.member(name),
        }
    }

    pub(super) fn names(self) -> impl Iterator<Item = &'s str> {
        let common = if self.is_object { &["apiVersion", "kind", "metadata"][..] } else { &[] };
        self.schema.fields().chain(common.iter().copied())
    }
}

impl PartialEq for Fields<'_> {
    fn eq(&self, other: &Self) -> bool {
        use Schema::{Any, BuiltIn, Custom};
        match (self.schema, other.schema) {
            (BuiltIn(Typed::Structure(own), _), BuiltIn(Typed::Structure(other), _)) => {
                own.name() == other.name()
            }
            (Custom(own), Custom(other)) => std::ptr::eq(own.raw(), other.raw()),
            (own, other) => matches!((own, other), (Any, Any)),
        }
    }
}

impl<'s> Type<'s> {
    /// The type of a whole object. With the default schema, only its metadata is known.
    pub fn object(schema: Schema<'s>) -> Self {
        Self::Structure(Fields { schema, is_object: true })
    }

    /// The type that a value has when a policy reads it. A policy reads plain JSON, so times and
    /// bytes are strings, although the API server's own checker says otherwise.
    pub(super) fn of(schema: Schema<'s>) -> Self {
        let is_built_in =
            |scalar| matches!(schema, Schema::BuiltIn(Typed::Scalar(own), _) if own == scalar);
        if is_built_in(Scalar::IntOrString) || schema.affirms("x-kubernetes-int-or-string") {
            return Self::Either(vec![Self::Int, Self::String]);
        }
        if is_built_in(Scalar::Number) || schema.text("type") == "number" {
            return Self::Either(vec![Self::Double, Self::Int]);
        }
        if schema.affirms("x-kubernetes-embedded-resource") {
            return Self::object(schema);
        }
        match schema.shape() {
            Shape::Any => Self::Dyn,
            Shape::Scalar(JsonKind::Bool) => Self::Bool,
            Shape::Scalar(JsonKind::Number) => Self::Int,
            Shape::Scalar(_) => Self::String,
            Shape::Quantity => Self::QuantityText,
            Shape::List(item) => Self::list(Self::of(item)),
            Shape::Map(entry) => Self::map(Self::String, Self::of(entry)),
            Shape::Structure => Self::Structure(Fields { schema, is_object: false }),
        }
    }

    pub(crate) fn list(item: Self) -> Self {
        Self::Generic(Generic::List, vec![item])
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Generic(Generic::Map, vec![key, value])
    }

    pub(crate) fn optional(inner: Self) -> Self {
        Self::Generic(Generic::Optional, vec![inner])
    }

    /// The type's arguments, if it is made by `generic`.
    pub(crate) fn within(&self, generic: Generic) -> Option<&[Self]> {
        match self {
            Self::Generic(own, arguments) if *own == generic => Some(arguments),
            _ => None,
        }
    }

    /// The types that a value of this type may have.
    pub(super) fn choices(&self) -> &[Self] {
        match self {
            Self::Either(choices) => choices,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn either(choices: impl IntoIterator<Item = Self>) -> Self {
        let mut distinct = Vec::new();
        for choice in choices.into_iter().flat_map(|choice| choice.choices().to_vec()) {
            if !distinct.contains(&choice) {
                distinct.push(choice);
            }
        }
        match distinct.len() {
            1 => distinct.remove(0),
            2..=16 => Self::Either(distinct),
            _ => Self::Dyn,
        }
    }

    /// Whether nothing is known of the type.
    pub(super) fn is_open(&self) -> bool {
        matches!(self, Self::Dyn | Self::Faulty | Self::Parameter(_))
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Uint | Self::Double)
    }

    /// Whether values of the type are maps with fixed keys at run time.
    pub(super) fn has_fields(&self) -> bool {
        matches!(self, Self::Structure(_) | Self::Record(_) | Self::Object(_) | Self::Declared(_))
    }

    /// How many types this one is made of, itself included.
    pub(super) fn parts(&self) -> usize {
        match self {
            Self::Generic(_, inner) | Self::Either(inner) => {
                1 + inner.iter().map(Self::parts).sum::<usize>()
            }
            _ => 1,
        }
    }

    pub(super) fn has_fault(&self) -> bool {
        match self {
            Self::Generic(_, inner) | Self::Either(inner) => inner.iter().any(Self::has_fault),
            _ => *self == Self::Faulty,
        }
    }

    /// The type that the API server gives to a variable with a value of this type. It keeps only
    /// scalars, lists and maps.
    pub(super) fn as_variable(&self) -> Self {
        match self {
            Self::Generic(generic @ (Generic::List | Generic::Map), inner) => {
                Self::Generic(*generic, inner.iter().map(Self::as_variable).collect())
            }
            Self::Generic(..)
            | Self::Opaque(_)
            | Self::Record(_)
            | Self::Object(_)
            | Self::Variables => Self::Dyn,
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Faulty | Self::Parameter(_) => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String | Self::QuantityText => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Opaque(name) => name,
            Self::Record(record) => record.name,
            Self::Object(name) => name,
            Self::Variables => "variables",
            Self::Structure(Fields {
                schema: Schema::BuiltIn(Typed::Structure(structure), _),
                ..
            }) => structure.name().rsplit('.').next().unwrap_or_default(),
            Self::Structure(_) | Self::Declared(_) => "object",
            Self::Either(choices) => return f.write_str(&text::one_of(choices)),
            Self::Generic(generic, inner) => {
                let inner = Vec::from_iter(inner.iter().map(Self::to_string)).join(", ");
                return write!(f, "{}<{inner}>", generic.name());
            }
        })
    }
}

impl Generic {
    pub(super) const ALL: [Self; 4] = [Self::List, Self::Map, Self::Optional, Self::Type];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Map => "map",
            Self::Optional => "optional",
            Self::Type => "type",
        }
    }
}
