//! Pruning and defaulting, which bring a custom object into the shape of its schema.

use doorward_object::field::Field;
use doorward_object::json::{Json, JsonKind};
use doorward_object::schema::Schema;
use doorward_object::text;
use serde_json::Value;

use super::keyword_of;
use crate::apiserver::error::{MAX_DEFAULT_MIB, MAX_DEFAULT_VALUES};
use crate::apiserver::{ManifestError, defaults};

/// A place in a schema.
#[derive(Clone, Copy)]
pub(super) struct Place<'s> {
    schema: Schema<'s>,
    /// Whether the value is an object of its own, with `apiVersion`, `kind` and `metadata`.
    is_resource: bool,
    keeps_unknown: bool,
}

/// What pruning does with a member.
enum Member<'s> {
    Described(Place<'s>),
    Metadata,
    Kept,
    Dropped,
}

/// The schema that a schema gives to one of its members.
pub(super) fn described<'s>(schema: Schema<'s>, name: &str) -> Option<Schema<'s>> {
    let named = schema.says("properties").and_then(|all| all.get(name));
    named.or_else(|| keyword_of(schema, "additionalProperties")).map(Schema::Custom)
}

impl<'s> Place<'s> {
    pub(super) fn root(schema: Schema<'s>) -> Self {
        Self { is_resource: true, ..Self::of(schema) }
    }

    pub(super) fn of(schema: Schema<'s>) -> Self {
        Self {
            schema,
            is_resource: schema.affirms("x-kubernetes-embedded-resource"),
            keeps_unknown: schema.affirms("x-kubernetes-preserve-unknown-fields"),
        }
    }

    fn member(self, name: &str) -> Member<'s> {
        match name {
            "metadata" if self.is_resource => Member::Metadata,
            "apiVersion" | "kind" if self.is_resource && described(self.schema, name).is_none() => {
                Member::Kept
            }
            _ => match described(self.schema, name) {
                Some(schema) => Member::Described(Self::of(schema)),
                None if self.keeps_unknown => Member::Kept,
                None => Member::Dropped,
            },
        }
    }

    /// The items of a list that keeps unknown fields keep them too.
    fn item(self) -> Option<Self> {
        let item = Self::of(Schema::Custom(keyword_of(self.schema, "items")?));
        Some(Self { keeps_unknown: item.keeps_unknown || self.keeps_unknown, ..item })
    }

    fn default(self) -> Option<Json<'s>> {
        self.schema.says("default")
    }

    /// Whether a value stands for an absent one here.
    fn is_absent(self, value: &Value) -> bool {
        value.is_null()
            && !self.schema.affirms("nullable")
            && self
                .schema
                .says("type")
                .or(self.schema.says("x-kubernetes-int-or-string"))
                .or(self.schema.says("x-kubernetes-preserve-unknown-fields"))
                .is_some()
    }

    /// Whether an object or a list is out of place here. Validation reports that by itself.
    fn takes_scalar(self) -> bool {
        !matches!(&*self.schema.text("type"), "" | "object" | "array")
    }
}

/// Reports each field that `fill` would drop as unknown, and hands each resource's `metadata` to
/// `check_metadata`.
pub(super) fn report(field: Field<'_>, place: Place<'_>, check_metadata: fn(Field<'_>)) {
    match field.json().map(Json::kind) {
        _ if place.takes_scalar() => {}
        Some(JsonKind::List) => {
            if let Some(item) = place.item() {
                for entry in field.items() {
                    report(entry, item, check_metadata);
                }
            }
        }
        Some(JsonKind::Object) if place.item().is_none() => {
            for (name, value) in field.members() {
                match place.member(&name) {
                    Member::Described(inner) => report(value, inner, check_metadata),
                    Member::Metadata => check_metadata(value),
                    Member::Kept => {}
                    Member::Dropped => value.report_unknown(text::unknown(
                        "field",
                        &name,
                        text::alike(&name, place.schema.fields()),
                    )),
                }
            }
        }
        _ => {}
    }
}

/// What the defaults of a schema may still add to one object. A default may hold a list whose items
/// have defaults, so a small CRD can describe an enormous object.
pub(super) struct Room {
    values: usize,
    bytes: usize,
}

impl Default for Room {
    fn default() -> Self {
        Self { values: MAX_DEFAULT_VALUES, bytes: MAX_DEFAULT_MIB << 20 }
    }
}

impl Room {
    fn take(&mut self, name: &str, default: Json<'_>) -> Result<Value, ManifestError> {
        let values = self.values.checked_sub(1 + default.inner_tokens().len());
        let bytes = self.bytes.checked_sub(name.len() + default.raw().len());
        (self.values, self.bytes) = values.zip(bytes).ok_or(ManifestError::TooManyDefaults)?;
        default.to_tree().ok_or(ManifestError::TooDeep)
    }
}

pub(super) fn fill(
    value: &mut Value,
    place: Place<'_>,
    room: &mut Room,
) -> Result<(), ManifestError> {
    match value {
        Value::Array(items) => {
            let Some(inner) = place.item() else { return Ok(()) };
            for item in items {
                if let Some(default) = inner.default().filter(|_| inner.is_absent(item)) {
                    *item = room.take("", default)?;
                }
                fill(item, inner, room)?;
            }
        }
        Value::Object(members) => {
            for (name, schema) in
                place.schema.says("properties").into_iter().flat_map(Json::members)
            {
                if let Some(default) =
                    schema.get("default").filter(|_| !members.contains_key(&*name))
                {
                    let default = room.take(&name, default)?;
                    members.insert(name.into_owned(), default);
                }
            }
            let mut failure = None;
            members.retain(|name, member| {
                let is_kept = match failure {
                    None => fill_member(member, place.member(name), room),
                    Some(_) => Ok(true),
                };
                is_kept.unwrap_or_else(|error| {
                    failure = Some(error);
                    true
                })
            });
            return failure.map_or(Ok(()), Err);
        }
        _ => {}
    }
    Ok(())
}

/// Returns whether the member stays.
fn fill_member(
    value: &mut Value,
    member: Member<'_>,
    room: &mut Room,
) -> Result<bool, ManifestError> {
    match member {
        Member::Described(inner) => {
            if inner.is_absent(value) {
                let Some(default) = inner.default() else { return Ok(false) };
                *value = room.take("", default)?;
            }
            fill(value, inner, room)?;
        }
        Member::Metadata => defaults::fill_metadata(value),
        Member::Kept => {}
        Member::Dropped => return Ok(false),
    }
    Ok(true)
}
