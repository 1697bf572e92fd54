//! Reading a part of an object as a Rust type.

use std::borrow::Cow;

use super::Cause;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserialize, Deserializer, Error, IntoDeserializer, Visitor};

use super::{Fault, FaultKind, Field, Mismatch};
use crate::json::{Json, JsonKind, Step};

/// The nesting limit. serde recurses, so a deeply nested object could overflow the stack.
const MAX_DEPTH: usize = 128;

impl<'a> Field<'a> {
    /// Reads the value as any type that serde can make, such as `k8s_openapi`'s `Pod`.
    ///
    /// The error is a fault at the path of the first value that does not fit the type. The fault
    /// does not quote the value, unless the type has an error message of its own that does. As
    /// elsewhere, a structure's `null` member counts as absent. If the
    /// field itself is not set, an `Option` is `None` and any other type is an error.
    ///
    /// ```
    /// # use doorward_object::field::{Fault, Field};
    /// #[derive(serde::Deserialize)]
    /// struct Container {
    ///     name: String,
    ///     image: Option<String>,
    /// }
    ///
    /// fn containers(pod: Field<'_>) -> Result<Vec<Container>, Fault> {
    ///     pod.get("spec").get("containers").deserialize()
    /// }
    /// ```
    pub fn deserialize<T: Deserialize<'a>>(self) -> Result<T, Fault> {
        let Some(json) = self.if_set().and_then(Self::json) else {
            return T::deserialize(().into_deserializer()).map_err(|_: Mismatch| {
                Fault::new(FaultKind::Required, self, "is required").with_cause(Cause::Missing)
            });
        };
        let read = Mismatch::read(Typed { json, depth: 0 }, || self.path(), Step::named);
        read.map_err(|(path, mismatch)| {
            let kind = match mismatch {
                Mismatch::WrongType { .. } => FaultKind::Unreadable,
                Mismatch::Missing(_) => FaultKind::Required,
                Mismatch::UnknownField { .. } => FaultKind::Forbidden,
                Mismatch::UnknownVariant { .. } => FaultKind::NotSupported,
                Mismatch::Custom(_) => FaultKind::Invalid,
            };
            let cause = match mismatch {
                Mismatch::Missing(_) => Cause::Missing,
                Mismatch::UnknownField { .. } => Cause::UnknownField,
                _ => Cause::Unspecified,
            };
            Fault::new(kind, path, mismatch).with_cause(cause)
        })
    }
}

/// A serde deserializer for a parsed value. Unlike `serde_json`, it does not scan the text a second
/// time.
#[derive(Clone, Copy)]
struct Typed<'a> {
    json: Json<'a>,
    depth: usize,
}

impl<'a> Typed<'a> {
    fn child(self, json: Json<'a>) -> Self {
        Self { json, depth: self.depth + 1 }
    }

    fn members(self) -> impl Iterator<Item = (Self, Self)> {
        self.json.named_members().map(move |(name, value)| (self.child(name), self.child(value)))
    }

    fn check_depth(self) -> Result<(), Mismatch> {
        if self.depth > MAX_DEPTH {
            return Err(Mismatch::custom(format_args!("is nested over {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }
}

impl<'a> Deserializer<'a> for Typed<'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.check_depth()?;
        let json = self.json;
        match json.kind() {
            JsonKind::Null => visitor.visit_unit(),
            JsonKind::Bool => visitor.visit_bool(json.as_bool() == Some(true)),
            JsonKind::Number => match (json.raw().parse(), json.as_i64()) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(json.raw().parse().map_err(Mismatch::custom)?),
            },
            JsonKind::String => match json.as_str().unwrap_or_default() {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            JsonKind::List => {
                let items = json.items().map(|item| self.child(item));
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            JsonKind::Object => visitor.visit_map(MapDeserializer::new(self.members())),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.check_depth()?;
        match self.json.kind() {
            JsonKind::Object => {
                let set = self.members().filter(|(_, value)| !value.json.is_null());
                visitor.visit_map(MapDeserializer::new(set))
            }
            // A list is refused here, because serde would fill the structure's fields from it in
            // order.
            JsonKind::List => Err(Mismatch::invalid_type(serde::de::Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.json.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.check_depth()?;
        if let Some(name) = self.json.as_str() {
            return visitor.visit_enum(name.into_deserializer());
        }
        if self.members().count() != 1 {
            return self.deserialize_any(visitor);
        }
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(self.members())))
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier
    }
}

impl<'a> IntoDeserializer<'a, Mismatch> for Typed<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
