//! Reading settings into their Rust types.
//!
//! The `config` crate converts scalars, so that the text of an environment variable can become a
//! number. But its errors are plain text, and do not say which keys or variants are valid. So this
//! module deserializes maps, lists and enums itself.

use config::{ConfigError, Value, ValueKind};
use doorward_object::field::Mismatch;
use doorward_object::text;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, Visitor};

use super::Table;

pub(super) struct Setting(pub Value);

fn entries<'de>(
    table: Table,
) -> MapDeserializer<'de, impl Iterator<Item = (Setting, Setting)>, Mismatch> {
    MapDeserializer::new(
        table.into_iter().map(|(key, value)| (Setting(key.into()), Setting(value))),
    )
}

fn mismatch(error: ConfigError) -> Mismatch {
    match error {
        ConfigError::Type { expected, .. } => {
            Mismatch::WrongType { expected: expected.to_owned(), found: None }
        }
        other => Mismatch::custom(other),
    }
}

macro_rules! convert_with_config {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            self.0.$method(visitor).map_err(mismatch)
        }
    )*};
}

impl<'de> Deserializer<'de> for Setting {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0.kind {
            ValueKind::Table(table) => visitor.visit_map(entries(table)),
            ValueKind::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Setting)))
            }
            ValueKind::String(text) => visitor.visit_string(text),
            ValueKind::I64(number) => visitor.visit_i64(number),
            ValueKind::Float(number) => visitor.visit_f64(number),
            ValueKind::Boolean(truth) => visitor.visit_bool(truth),
            _ => self.0.deserialize_any(visitor).map_err(mismatch),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if matches!(self.0.kind, ValueKind::Table(_) | ValueKind::Array(_)) {
            return self.deserialize_any(visitor);
        }
        let expected = match keys {
            [] => "a map".to_owned(),
            _ => format!("a map with keys such as {}", text::one_of(keys.iter().take(3))),
        };
        Err(Mismatch::WrongType { expected, found: None })
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.kind == ValueKind::Nil {
            return visitor.visit_unit();
        }
        Err(Mismatch::WrongType { expected: "this name alone, with no value".into(), found: None })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.kind == ValueKind::Nil { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match self.0.kind {
            ValueKind::Table(table) if table.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(table)))
            }
            _ => visitor.visit_enum(self.0.into_string().map_err(mismatch)?.into_deserializer()),
        }
    }

    convert_with_config! {
        deserialize_bool deserialize_f32 deserialize_f64 deserialize_str deserialize_string
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Mismatch> for Setting {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
