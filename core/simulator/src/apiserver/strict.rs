//! Strict decoding: what makes the API server refuse a body before it looks at its meaning.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{FieldPath, Json, JsonKind, MAX_TREE_DEPTH};
use doorward_object::schema::{KubernetesVersion, Scalar, Structure, Typed};
use doorward_object::text;

use super::{Model, Served};

/// Finds unknown fields, values of the wrong type and repeated keys. With no `version`, a field of
/// any release is accepted.
pub(super) fn faults(
    object: Json<'_>,
    served: &Served,
    version: Option<KubernetesVersion>,
) -> Vec<Fault> {
    let mut faults =
        Field::all_faults_of(object, |object| match (&served.model, served.structure()) {
            (Model::Custom(definition), _) => definition.report_unknown(object),
            (_, Some(structure)) => check(object, Typed::Structure(structure), version, 0),
            (_, None) => check_metadata(object.get("metadata")),
        });
    let objects = [object]
        .into_iter()
        .chain(object.inner_tokens())
        .filter(|value| value.kind() == JsonKind::Object);
    for (_, value) in objects.flat_map(Json::repeated_members).take(100) {
        let problem = "is given more than once; only the last one counts";
        faults.push(Fault::new(FaultKind::Duplicate, FieldPath::between(object, value), problem));
    }
    faults
}

pub(super) fn check_metadata(metadata: Field<'_>) {
    check(metadata, Typed::Structure(Structure::metadata()), None, 0);
}

fn check(field: Field<'_>, typed: Typed<'_>, version: Option<KubernetesVersion>, depth: usize) {
    if !field.is_set() || depth > MAX_TREE_DEPTH {
        return;
    }
    let inner = |field, typed| check(field, typed, version, depth + 1);
    match typed {
        Typed::Any => {}
        Typed::Scalar(scalar) => check_scalar(field, scalar),
        Typed::List(item) => field.items().for_each(|entry| inner(entry, item.get())),
        Typed::Map(entry) => field.entries().for_each(|(_, value)| inner(value, entry.get())),
        Typed::Structure(structure) => {
            for (name, value) in field.of_kind(JsonKind::Object).into_iter().flat_map(Json::members)
            {
                let member = structure.member(&name);
                // Most fields are right at a glance, and those need no path.
                if member.is_some_and(|member| {
                    member.is_lasting() && is_plainly_right(value, structure.type_of(member))
                }) {
                    continue;
                }
                let value = field.member(
                    member.map_or_else(|| name.to_string().into(), |member| member.name.clone()),
                    value,
                );
                let Some(member) = member else {
                    let known = structure.members().iter();
                    let known = known.filter(|member| {
                        version.is_none_or(|version| member.lifetime.includes(version))
                    });
                    value.report_unknown(text::unknown(
                        "field",
                        &name,
                        text::alike(&name, known.map(|member| &*member.name)),
                    ));
                    continue;
                };
                match version.and_then(|version| member.lifetime.absence_from(version)) {
                    Some(why) => value.report_unknown(format_args!("the field {name} {why}")),
                    None => inner(value, structure.type_of(member)),
                }
            }
        }
    }
}

/// Whether this is the string or boolean that is expected, or a list or map of those.
fn is_plainly_right(value: Json<'_>, typed: Typed<'_>) -> bool {
    match (typed, value.kind()) {
        (Typed::Scalar(Scalar::String), JsonKind::String)
        | (Typed::Scalar(Scalar::Boolean), JsonKind::Bool) => true,
        (Typed::List(item), JsonKind::List) => {
            value.items().all(|entry| is_plainly_right(entry, item.get()))
        }
        (Typed::Map(entry), JsonKind::Object) => {
            value.named_members().all(|(_, value)| is_plainly_right(value, entry.get()))
        }
        _ => false,
    }
}

fn check_scalar(field: Field<'_>, scalar: Scalar) {
    let kind = field.json().map(Json::kind);
    match scalar {
        // YAML makes a boolean of `yes` and a number of `8080`, which is the usual cause here.
        Scalar::String if matches!(kind, Some(JsonKind::Bool | JsonKind::Number)) => {
            let found = kind.unwrap_or(JsonKind::Null);
            field.fault(
                FaultKind::Unreadable,
                format_args!("must be a string, not {found}; put it in quotes"),
            );
        }
        Scalar::String => drop(field.of_kind(JsonKind::String)),
        Scalar::Boolean => drop(field.as_bool()),
        Scalar::Number => drop(field.of_kind(JsonKind::Number)),
        Scalar::Int64 => drop(field.read("an integer", Json::as_whole)),
        Scalar::Int32 => check_int32(field, "an integer"),
        Scalar::IntOrString if kind == Some(JsonKind::String) => {}
        Scalar::IntOrString => check_int32(field, "an integer or a string"),
        Scalar::Quantity => drop(field.as_quantity()),
        Scalar::Time => {
            if field
                .as_str()
                .is_some_and(|time| doorward_cel::has_format("datetime", &time) == Some(false))
            {
                field.invalid("must be a time such as 2027-03-01T12:00:00Z");
            }
        }
        // Go also reads bytes from a list of numbers.
        Scalar::Bytes if kind == Some(JsonKind::List) => {
            if !field.items().all(|item| item.json().and_then(Json::as_whole).is_some_and(is_byte))
            {
                field.invalid("must be base64");
            }
        }
        Scalar::Bytes => {
            // The message must not quote the value, which is usually a Secret's.
            if field.as_str().is_some_and(|encoded| !is_base64(&encoded)) {
                field.invalid("must be base64");
            }
        }
    }
}

fn check_int32(field: Field<'_>, expected: &str) {
    if let Some(number) =
        field.read(expected, Json::as_whole).filter(|&number| i32::try_from(number).is_err())
    {
        field.invalid(format_args!("{number} must fit in 32 bits"));
    }
}

fn is_byte(number: i64) -> bool {
    u8::try_from(number).is_ok()
}

/// Go skips line breaks, and ignores the unused bits after the last byte.
fn is_base64(text: &str) -> bool {
    let decoded = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
    matches!(decoded, Ok(_) | Err(base64::DecodeError::InvalidLastSymbol { .. }))
}
