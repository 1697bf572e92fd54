//! Why a value does not fit the Rust type that it is read as.

use std::fmt::Display;

use serde::de::{self, Deserialize, Deserializer, Expected, Unexpected};
use serde_path_to_error::Segment;

use crate::json::{FieldPath, Step};
use crate::text;

/// A deserialization error in structured form. serde's own message is not used, because it would
/// quote the value, which may be secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Mismatch {
    #[error("expected {expected}{}", found.map(|found| format!(", found {found}")).unwrap_or_default())]
    WrongType { expected: String, found: Option<&'static str> },
    #[error("is required")]
    Missing(&'static str),
    #[error("{}", text::unknown("field", given, known.iter().copied()))]
    UnknownField { given: String, known: &'static [&'static str] },
    #[error("must be {}", text::one_of(*known))]
    UnknownVariant { given: String, known: &'static [&'static str] },
    /// The type's own message.
    #[error("{0}")]
    Custom(String),
}

impl Mismatch {
    /// Deserializes the value at `path`. An error comes with the full path of the value that caused
    /// it. `step` converts each field name on the way into a step of that path.
    pub fn read<'de, T: Deserialize<'de>>(
        value: impl Deserializer<'de, Error = Self>,
        path: impl FnOnce() -> FieldPath,
        step: fn(String) -> Step,
    ) -> Result<T, (FieldPath, Self)> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let mut path = path();
            path.0.extend(error.path().iter().map_while(|segment| match segment {
                Segment::Seq { index } => Some(Step::Index(*index)),
                Segment::Map { key } | Segment::Enum { variant: key } => Some(step(key.clone())),
                Segment::Unknown => None,
            }));
            if let Self::Missing(name) = error.inner() {
                path = path.member(*name);
            }
            (path, error.into_inner())
        })
    }
}

impl de::Error for Mismatch {
    fn custom<T: Display>(message: T) -> Self {
        Self::Custom(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => Some("a boolean"),
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => Some("a number"),
            Unexpected::Float(_) => Some("a decimal number"),
            Unexpected::Char(_) | Unexpected::Str(_) => Some("a string"),
            Unexpected::Unit => Some("null"),
            Unexpected::Seq => Some("a list"),
            Unexpected::Map => Some("an object"),
            _ => None,
        };
        Self::WrongType { expected: expected.to_string(), found }
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::WrongType { expected: expected.to_string(), found: None }
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Missing(name)
    }

    fn unknown_field(given: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownField { given: given.to_owned(), known }
    }

    fn unknown_variant(given: &str, known: &'static [&'static str]) -> Self {
        Self::UnknownVariant { given: given.to_owned(), known }
    }
}
