//! Tests of types, and the old casts.

use super::Builtin;
use super::args::{Answer, Args, row};
use crate::value::Kind;

pub(super) const TABLE: &[Builtin] = &[
    row!("is_array", 1, |args| is(args, Kind::Array)),
    row!("is_boolean", 1, |args| is(args, Kind::Bool)),
    row!("is_null", 1, |args| is(args, Kind::Null)),
    row!("is_number", 1, |args| is(args, Kind::Number)),
    row!("is_object", 1, |args| is(args, Kind::Object)),
    row!("is_set", 1, |args| is(args, Kind::Set)),
    row!("is_string", 1, |args| is(args, Kind::String)),
    row!("type_name", 1, |args| Ok(name(args.values[0].kind()).into())),
    row!("cast_array", 1, |args| args.new_array(args.copy(&args.items(0)?)?)),
    row!("cast_set", 1, |args| args.new_set(args.copy(&args.items(0)?)?)),
    row!("cast_boolean", 1, |args| args.of_kind(0, Kind::Bool).cloned()),
    row!("cast_null", 1, |args| args.of_kind(0, Kind::Null).cloned()),
    row!("cast_object", 1, |args| args.of_kind(0, Kind::Object).cloned()),
    row!("cast_string", 1, |args| args.of_kind(0, Kind::String).cloned()),
];

fn is<'a>(args: &Args<'_, 'a>, kind: Kind) -> Answer<'a> {
    Ok((args.values[0].kind() == kind).into())
}

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Null => "null",
        Kind::Bool => "boolean",
        Kind::Number => "number",
        Kind::String => "string",
        Kind::Array => "array",
        Kind::Object => "object",
        Kind::Set => "set",
    }
}
