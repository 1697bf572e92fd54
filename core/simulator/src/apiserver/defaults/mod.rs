//! The defaults that kube-apiserver 1.34 fills in before any policy sees an object.
//!
//! A test compares the result with server-side dry runs.

pub(super) mod gated;
mod other_kinds;
mod pod;
mod priority_levels;
mod rules;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::kubernetes::Quantity;
use doorward_object::schema::{Member, Scalar, Structure, Typed};
use serde_json::{Map, Value};

use super::{ManifestError, Served};

/// What becomes of a field of a built-in kind that no described release has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknown {
    Dropped,
    /// The object came from a cluster, or from a part that was already decoded.
    Kept,
}

/// Brings an object into the form that decoding gives it: with its defaults, and without the empty
/// values that the Go types cannot hold. Of a kind without a schema, only `metadata` is known.
pub(super) fn fill(
    object: &mut Value,
    served: &Served,
    unknown: Unknown,
) -> Result<(), ManifestError> {
    if served.is("", "Secret") {
        encode_secret(object);
    }
    match (served.definition(), served.structure()) {
        (Some(definition), _) => definition.fill(object)?,
        // In a CRD, nulls and empty values are part of the schema that it defines, so they stay.
        (_, Some(structure)) if structure.name() != "apiextensions.v1.CustomResourceDefinition" => {
            walk(object, Typed::Structure(structure), unknown);
        }
        _ => walk(child(object, "metadata"), Typed::Structure(Structure::metadata()), unknown),
    }
    if served.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        object.get_mut("spec").into_iter().for_each(fill_definition);
    }
    Ok(())
}

fn fill_definition(spec: &mut Value) {
    if let Some(kind) =
        spec["names"]["kind"].as_str().filter(|kind| !kind.is_empty()).map(String::from)
    {
        text(
            &mut spec["names"],
            &[("singular", &kind.to_lowercase()), ("listKind", &format!("{kind}List"))],
        );
    }
    put(spec, "conversion", || Value::from_iter([("strategy", "None")]));
    if let Some(service) = spec.pointer_mut("/conversion/webhook/clientConfig/service") {
        numbers(service, &[("port", 443)]);
    }
}

pub(super) fn fill_metadata(metadata: &mut Value) {
    walk(metadata, Typed::Structure(Structure::metadata()), Unknown::Dropped);
}

/// The value that a top-level field of a built-in kind has when nothing in it is set.
pub(super) fn empty_member(served: &Served, name: &str) -> Option<Value> {
    let structure = served.structure()?;
    let mut value = Value::Null;
    walk(&mut value, structure.type_of(structure.member(name)?), Unknown::Dropped);
    Some(value)
}

fn walk(value: &mut Value, typed: Typed<'_>, unknown: Unknown) {
    if value.is_null() {
        *value = zero(typed);
    }
    match (typed, &mut *value) {
        (Typed::Structure(structure), Value::Object(_)) => {
            walk_structure(value, structure, unknown)
        }
        (Typed::List(item), Value::Array(items)) => {
            for entry in items {
                walk(entry, item.get(), unknown);
            }
        }
        (Typed::Map(entry), Value::Object(entries)) => {
            for value in entries.values_mut() {
                match entry.get() {
                    // A list of resources is rounded up to thousandths.
                    Typed::Scalar(Scalar::Quantity) if !value.is_null() => {
                        respell(value, Quantity::rounded_to_millis)
                    }
                    typed => walk(value, typed, unknown),
                }
            }
        }
        (Typed::Scalar(Scalar::Quantity), _) => respell(value, |exact| exact),
        (
            Typed::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::IntOrString),
            Value::Number(number),
        ) => {
            if let Some(whole) = number
                .as_f64()
                .filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15)
            {
                *value = (whole as i64).into();
            }
        }
        (Typed::Scalar(Scalar::Bytes), Value::Array(numbers)) => {
            if let Some(bytes) = numbers
                .iter()
                .map(|byte| u8::try_from(byte.as_u64()?).ok())
                .collect::<Option<Vec<_>>>()
            {
                *value = BASE64_STANDARD.encode(bytes).into();
            }
        }
        (Typed::Scalar(Scalar::Bytes), Value::String(encoded)) => {
            encoded.retain(|c| !matches!(c, '\r' | '\n'))
        }
        _ => {}
    }
}

fn walk_structure(value: &mut Value, structure: Structure<'_>, unknown: Unknown) {
    if let Some(members) = value.as_object_mut() {
        members.retain(|name, given| match structure.member(name) {
            Some(member) => !is_unset(member, structure.type_of(member), given),
            None => unknown == Unknown::Kept && !given.is_null(),
        });
    }
    // A field that only some releases have gets no value, since the release may be another.
    for member in
        structure.members().iter().filter(|member| member.default.is_some() && member.is_lasting())
    {
        let default = member
            .default
            .filter(|&default| member.is_optional || !matches!(default, "0" | "\"\""));
        if let Some(default) = default {
            put(value, &member.name, || serde_json::from_str(default).unwrap_or_default());
        }
    }
    rules::apply(structure.name(), value);
    let may_be_written =
        |member: &&Member| (member.is_always_written || !member.is_optional) && member.is_lasting();
    for member in structure.members().iter().filter(may_be_written) {
        let typed = structure.type_of(member);
        // Go never leaves out a value that is a structure, which these scalars are too.
        let is_structure = matches!(
            typed,
            Typed::Structure(_) | Typed::Scalar(Scalar::Quantity | Scalar::IntOrString)
        );
        if member.is_always_written || is_structure && !member.is_optional {
            put(value, &member.name, || if member.is_optional { Value::Null } else { zero(typed) });
        }
    }
    for (name, given) in value.as_object_mut().into_iter().flatten() {
        if let Some(member) = structure.member(name).filter(|_| !given.is_null()) {
            walk(given, structure.type_of(member), unknown);
        }
    }
    rules::apply_last(structure.name(), value);
}

/// Whether the Go type cannot tell this value from an absent one.
fn is_unset(member: &Member, typed: Typed<'_>, value: &Value) -> bool {
    match (typed, value) {
        (_, Value::Null) => true,
        (Typed::List(_), Value::Array(items)) => items.is_empty() && !member.is_always_written,
        (Typed::Map(_), Value::Object(entries)) => entries.is_empty() && !member.is_always_written,
        (Typed::Scalar(_), _) => !member.is_optional && *value == zero(typed),
        _ => false,
    }
}

/// What the API server writes for a value of this type that was never set.
fn zero(typed: Typed<'_>) -> Value {
    match typed {
        Typed::Structure(_) => Map::new().into(),
        Typed::Scalar(Scalar::String | Scalar::Bytes) => "".into(),
        Typed::Scalar(Scalar::Boolean) => false.into(),
        Typed::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Number | Scalar::IntOrString) => {
            0.into()
        }
        Typed::Scalar(Scalar::Quantity) => "0".into(),
        Typed::Scalar(Scalar::Time) | Typed::List(_) | Typed::Map(_) | Typed::Any => Value::Null,
    }
}

/// Rewrites a quantity in the API server's canonical form.
fn respell(value: &mut Value, adjust: fn(Quantity) -> Quantity) {
    let given = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    if let Some(quantity) = Quantity::parse(&given) {
        *value = adjust(quantity).to_string().into();
    }
}

fn encode_secret(secret: &mut Value) {
    let plain = secret.as_object_mut().and_then(|members| members.shift_remove("stringData"));
    for (key, text) in plain.iter().filter_map(Value::as_object).flatten() {
        if let Some(data) = child(secret, "data").as_object_mut() {
            data.insert(
                key.clone(),
                BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into(),
            );
        }
    }
}

/// Sets a member if it is absent or null. If `object` is not a JSON object, it is left unchanged
/// for the policies to report.
pub(super) fn put(object: &mut Value, name: &str, value: impl FnOnce() -> Value) {
    if let Some(members) = object.as_object_mut()
        && members.get(name).is_none_or(Value::is_null)
    {
        members.insert(name.to_owned(), value());
    }
}

/// Returns a member, after setting it to an empty object if it was not set. If `object` is not a
/// JSON object, returns `object` itself.
pub(super) fn child<'v>(object: &'v mut Value, name: &str) -> &'v mut Value {
    put(object, name, || Map::new().into());
    if object.is_object() { &mut object[name] } else { object }
}

/// The items of a member that is a list.
pub(super) fn items<'v>(
    parent: &'v mut Value,
    list: &str,
) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Appends to a member that is a list or is not set.
pub(super) fn push(parent: &mut Value, list: &str, item: Value) {
    put(parent, list, || Value::Array(Vec::new()));
    if let Some(items) = parent.get_mut(list).and_then(Value::as_array_mut) {
        items.push(item);
    }
}

fn text(value: &mut Value, defaults: &[(&str, &str)]) {
    for &(name, default) in defaults {
        put(value, name, || default.into());
    }
}

fn numbers(value: &mut Value, defaults: &[(&str, i64)]) {
    for &(name, default) in defaults {
        put(value, name, || default.into());
    }
}
