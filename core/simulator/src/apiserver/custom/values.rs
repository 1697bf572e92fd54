//! The validations of an OpenAPI schema.

use std::collections::HashSet;

use doorward_cel::{self, Meter};
use doorward_object::field::{FaultKind, Field, shown};
use doorward_object::json::{Json, JsonKind};
use doorward_object::kubernetes::Check::{self, Is, Object, Opt};
use doorward_object::kubernetes::Form::Like;
use doorward_object::kubernetes::metadata::{self, Finalizers};
use doorward_object::kubernetes::names::{PATH_SEGMENT, is_letter_label};
use doorward_object::schema::{KubernetesVersion, Schema};
use doorward_object::text;

use super::{children, formats, identity, keyword_of};

/// An object within an object. It needs no name.
const EMBEDDED: Check = Object(&[
    (
        "apiVersion",
        Is(Like("a version, or a group and a version", |api_version| {
            !api_version.is_empty() && api_version.matches('/').count() < 2
        })),
    ),
    (
        "kind",
        Is(Like("up to 63 letters, digits and inner '-', with a letter first", |kind| {
            is_letter_label(&kind.to_lowercase())
        })),
    ),
    (
        "metadata",
        Object(&[
            ("name", Opt(PATH_SEGMENT)),
            (
                "generateName",
                Opt(Like("free of '/' and '%'", |prefix| !prefix.contains(['/', '%']))),
            ),
        ]),
    ),
]);

/// What all the values of one object are judged with.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub meter: &'a Meter<'a>,
    pub version: KubernetesVersion,
    /// Whether the value is a `default` in the CRD. The API server then looks neither for repeated
    /// items nor at the type of an int-or-string.
    pub is_default: bool,
}

/// Validates a value. `old` is its stored counterpart: a value that an update leaves unchanged is
/// accepted, so that a stricter CRD does not freeze the objects that exist.
pub(super) fn check(field: Field<'_>, schema: Schema<'_>, old: Option<Json<'_>>, judge: Judge<'_>) {
    let Some(value) = field.json().filter(|new| !old.is_some_and(|old| new.same_as(old))) else {
        return;
    };
    if let Some(expected) = other_type(value, schema, judge) {
        return field.fault(
            FaultKind::Unreadable,
            format_args!("must be {expected}, not {}", shown(value)),
        );
    }
    check_choices(field, value, schema);
    match value.kind() {
        JsonKind::Null => return,
        JsonKind::Bool => {}
        JsonKind::Number => check_number(field, value, schema),
        JsonKind::String => check_string(field, schema, judge),
        JsonKind::List => {
            check_size(field, schema, ["minItems", "maxItems"], "items", || value.items().count());
            if !judge.is_default {
                check_repeats(field, value, schema, old);
            }
        }
        JsonKind::Object => check_object(field, value, schema),
    }
    for (child, schema, old) in children(field, schema, old) {
        check(child, schema, old, judge);
    }
    check_alternatives(field, value, schema, judge);
}

/// The type that the schema asks for, unless the value has it.
fn other_type(value: Json<'_>, schema: Schema<'_>, judge: Judge<'_>) -> Option<&'static str> {
    let is = |kind| value.kind() == kind;
    let type_name = schema.text("type");
    // In a default, a `format` admits any string and any list unless the type is a number, and admits
    // nothing else where there is no type.
    if judge.is_default && !schema.text("format").is_empty() && !value.is_null() {
        match (&*type_name, is(JsonKind::String) || is(JsonKind::List)) {
            ("integer" | "number", _) => {}
            (_, true) => return None,
            ("", false) => return Some("a string, since its schema has a format and no type"),
            (_, false) => {}
        }
    }
    let (expected, fits) = match &*type_name {
        _ if schema.affirms("x-kubernetes-int-or-string") && !judge.is_default => {
            ("an integer or a string", is(JsonKind::String) || value.as_whole().is_some())
        }
        "integer" => ("an integer", value.as_whole().is_some()),
        "number" => ("a number", is(JsonKind::Number)),
        "string" => ("a string", is(JsonKind::String)),
        "boolean" => ("a boolean", is(JsonKind::Bool)),
        "array" => ("a list", is(JsonKind::List)),
        "object" => ("an object", is(JsonKind::Object)),
        _ => return None,
    };
    let is_allowed = fits || value.is_null() && schema.affirms("nullable");
    (!is_allowed).then_some(expected)
}

fn check_choices(field: Field<'_>, value: Json<'_>, schema: Schema<'_>) {
    let Some(choices) = schema.says("enum").filter(|choices| !choices.is_empty()) else { return };
    // The API server converts a number to the type of each choice, and so may cut its fraction off.
    let is_cut_to =
        |choice: Json<'_>| choice.as_i64().is_some_and(|whole| truncated(value) == Some(whole));
    if !choices.items().any(|choice| choice.same_as(value) || is_cut_to(choice)) {
        let given = text::shortened(value.raw(), 320);
        let choices = text::one_of(choices.items().map(Json::raw));
        field.fault(
            FaultKind::NotSupported,
            format_args!("{given} is not supported; use {}", text::shortened(&choices, 640)),
        );
    }
}

/// The whole part of a number, if that fits in 64 bits.
fn truncated(number: Json<'_>) -> Option<i64> {
    let float = || number.raw().parse::<f64>().ok().filter(|float| float.abs() < i64::MAX as f64);
    number.as_i64().or_else(|| float().map(|float| float as i64))
}

/// For a whole value, the API server cuts the fractions off the numbers in the schema.
fn check_number(field: Field<'_>, value: Json<'_>, schema: Schema<'_>) {
    let number = |json: Json<'_>| json.raw().parse::<f64>().unwrap_or_default();
    let as_integers = |other: Json<'_>| value.as_whole().zip(truncated(other));
    let shown = |other: Json<'_>| match as_integers(other) {
        Some((_, whole)) if other.as_whole().is_none() => {
            format!("{}, which counts as {whole} for a whole number", other.raw())
        }
        _ => other.raw().to_owned(),
    };
    let order = |bound: Json<'_>| match as_integers(bound) {
        Some((given, bound)) => given.cmp(&bound),
        None => (number(value) + 0.0).total_cmp(&number(bound)),
    };
    for (keyword, exclusive, beyond, words) in [
        ("minimum", "exclusiveMinimum", std::cmp::Ordering::Less, ["at least", "more than"]),
        ("maximum", "exclusiveMaximum", std::cmp::Ordering::Greater, ["at most", "less than"]),
    ] {
        let is_exclusive = schema.affirms(exclusive);
        if let Some(bound) = keyword_of(schema, keyword)
            .filter(|&bound| order(bound) == beyond || is_exclusive && order(bound).is_eq())
        {
            let words = words[usize::from(is_exclusive)];
            field.invalid(format_args!("{} must be {words} {}", value.raw(), shown(bound)));
        }
    }
    if let Some(factor) = keyword_of(schema, "multipleOf") {
        let is_multiple = match as_integers(factor) {
            Some((given, factor)) => given.checked_rem(factor) == Some(0),
            None => {
                let times = number(value) / number(factor);
                (times - times.round()).abs() <= 1e-9 * times.abs()
            }
        };
        if number(factor) <= 0.0 {
            field.invalid("cannot be valid, because the multipleOf of its schema is not positive");
        } else if !is_multiple {
            field.invalid(format_args!("{} must be a multiple of {}", value.raw(), shown(factor)));
        }
    }
}

fn check_size(
    field: Field<'_>,
    schema: Schema<'_>,
    [least, most]: [&str; 2],
    things: &str,
    count: impl Fn() -> usize,
) {
    let bound = |keyword| schema.says(keyword)?.as_i64();
    let count = || i64::try_from(count()).unwrap_or(i64::MAX);
    if let Some(least) = bound(least).filter(|&least| count() < least) {
        field.invalid(format_args!("has {} {things}, and needs at least {least}", count()));
    }
    if let Some(most) = bound(most).filter(|&most| count() > most) {
        field.invalid(format_args!("has {} {things}, and may have at most {most}", count()));
    }
}

fn check_string(field: Field<'_>, schema: Schema<'_>, judge: Judge<'_>) {
    let given = field.text();
    let pattern = schema.text("pattern");
    let format = schema.text("format");
    check_size(field, schema, ["minLength", "maxLength"], "characters", || given.chars().count());
    if !pattern.is_empty() {
        let shown = || text::shortened(&pattern, 320);
        match doorward_cel::matches(&pattern, &given, judge.meter) {
            Ok(true) => {}
            Ok(false) => {
                field.invalid(format_args!("{} must match {}", text::quoted(&given), shown()))
            }
            Err(error) => field
                .fault(FaultKind::Failed, format_args!("the pattern {} failed: {error}", shown())),
        }
    }
    if !formats::accepts(&format, &given, judge.version) {
        field.invalid(format_args!("{} must have the format {format}", text::quoted(&given)));
    }
}

fn check_repeats(field: Field<'_>, value: Json<'_>, schema: Schema<'_>, old: Option<Json<'_>>) {
    let list_type = schema.list_type();
    let repeats = |list: Json<'_>| {
        let mut seen = HashSet::new();
        Vec::from_iter(
            list.items()
                .map(|item| identity(item, &list_type).is_some_and(|key| !seen.insert(key))),
        )
    };
    // A list that already had repeats may keep having them.
    if old.is_some_and(|old| repeats(old).contains(&true)) {
        return;
    }
    for (item, _) in field.items().zip(repeats(value)).filter(|&(_, is_repeat)| is_repeat) {
        match schema.says("x-kubernetes-list-map-keys") {
            Some(keys) => {
                let keys = Vec::from_iter(keys.items().filter_map(Json::as_str)).join(" and ");
                item.fault(
                    FaultKind::Duplicate,
                    format_args!("has the same {keys} as an earlier item"),
                );
            }
            None => item.fault(FaultKind::Duplicate, "is the same as an earlier item"),
        }
    }
}

fn check_object(field: Field<'_>, value: Json<'_>, schema: Schema<'_>) {
    check_size(field, schema, ["minProperties", "maxProperties"], "entries", || {
        value.members().count()
    });
    let required =
        schema.says("required").into_iter().flat_map(Json::items).filter_map(Json::as_str);
    for name in required.filter(|name| value.get(name).is_none()) {
        field.named(&name).report_missing();
    }
    if schema.affirms("x-kubernetes-embedded-resource") {
        check_embedded(field);
    }
}

/// Checks the type and the metadata of an object within an object.
pub(super) fn check_embedded(object: Field<'_>) {
    EMBEDDED.apply(object);
    metadata::check_all_but_name(object.get("metadata"), Finalizers::Any);
}

fn check_alternatives(field: Field<'_>, value: Json<'_>, schema: Schema<'_>, judge: Judge<'_>) {
    let faults = |branch| {
        Field::faults_of(value, |field| check(field, Schema::Custom(branch), None, judge)).1
    };
    for branch in schema.says("allOf").into_iter().flat_map(Json::items) {
        check(field, Schema::Custom(branch), None, judge);
    }
    for (keyword, most) in [("anyOf", usize::MAX), ("oneOf", 1)] {
        let Some(branches) = schema.says(keyword).filter(|branches| !branches.is_empty()) else {
            continue;
        };
        let objections =
            Vec::from_iter(branches.items().filter_map(|branch| faults(branch).into_iter().next()));
        if let Some(failure) = objections.iter().find(|fault| fault.kind() == FaultKind::Failed) {
            field.fault(FaultKind::Failed, failure.message());
            continue;
        }
        match branches.items().count() - objections.len() {
            0 => {
                let reasons = Vec::from_iter(objections.iter().take(4).map(ToString::to_string));
                field.invalid(format_args!(
                    "fits none of the forms in its schema's {keyword} ({})",
                    reasons.join("; ")
                ));
            }
            count if count > most => field.invalid(format_args!(
                "fits {count} of the forms in its schema's oneOf, and may fit only one"
            )),
            _ => {}
        }
    }
    if keyword_of(schema, "not").is_some_and(|forbidden| faults(forbidden).is_empty()) {
        field.invalid("has a form that its schema forbids with not");
    }
}
