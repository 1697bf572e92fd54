//! What a mutator does to the value at the end of its location.

use doorward_engine::state::StoredObject;
use doorward_object::json::{Json, JsonKind};
use doorward_object::work::{Exhausted, Meter};

use super::image::ImageParts;
use super::location::json_string;

/// A comparison may sort the members of both values, which takes longer than a pass over them.
const PASSES_PER_COMPARISON: usize = 4;

pub(super) enum Change {
    Assign(StoredObject),
    AssignName,
    AssignNamespace,
    Merge(Vec<StoredObject>),
    Prune(Vec<StoredObject>),
    Image(ImageParts),
}

/// What `fromMetadata` can read of the object.
#[derive(Clone, Copy)]
pub(super) struct Identity<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
}

impl Change {
    /// The type that the value must have, if it exists.
    pub(super) fn needed_kind(&self) -> Option<JsonKind> {
        match self {
            Self::Assign(_) | Self::AssignName | Self::AssignNamespace => None,
            Self::Merge(_) | Self::Prune(_) => Some(JsonKind::List),
            Self::Image(_) => Some(JsonKind::String),
        }
    }

    /// The JSON that replaces `old`, or `None` if the value stays as it is, or stays absent.
    pub(super) fn applied_to(
        &self,
        old: Option<Json<'_>>,
        identity: Identity<'_>,
        meter: &Meter<'_>,
    ) -> Result<Option<String>, Exhausted> {
        match (self, old) {
            (Self::Assign(value), Some(old)) if are_equal(value.json(), old, meter)? => Ok(None),
            (Self::Assign(value), _) => Ok(Some(value.json().raw().to_owned())),
            (Self::AssignName, _) => string(identity.name, old, meter),
            (Self::AssignNamespace, _) => string(identity.namespace, old, meter),
            (Self::Merge(values), None) => Ok(Some(list(values.iter().map(StoredObject::json)))),
            (Self::Merge(values), Some(old)) => merged(old, values, meter),
            (Self::Prune(_), None) => Ok(None),
            (Self::Prune(values), Some(old)) => pruned(old, values, meter),
            (Self::Image(parts), _) => {
                let image = old.and_then(Json::as_str).unwrap_or_default();
                meter.add_pass(image.len() + parts.bytes())?;
                string(&parts.applied_to(&image), old, meter)
            }
        }
    }
}

fn string(
    new: &str,
    old: Option<Json<'_>>,
    meter: &Meter<'_>,
) -> Result<Option<String>, Exhausted> {
    meter.add_pass(new.len() + old.map_or(0, |old| old.raw().len()))?;
    Ok((!old.is_some_and(|old| old.is_string(new))).then(|| json_string(new)))
}

fn list<'a>(items: impl IntoIterator<Item = Json<'a>>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(Json::raw)).join(","))
}

fn are_equal(left: Json<'_>, right: Json<'_>, meter: &Meter<'_>) -> Result<bool, Exhausted> {
    meter.add_effort(2)?;
    meter.add_pass(PASSES_PER_COMPARISON * (left.raw().len() + right.raw().len()))?;
    Ok(left.same_as(right))
}

fn is_among<'a>(
    value: Json<'_>,
    items: impl Iterator<Item = Json<'a>>,
    meter: &Meter<'_>,
) -> Result<bool, Exhausted> {
    for item in items {
        if are_equal(value, item, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn merged(
    old: Json<'_>,
    values: &[StoredObject],
    meter: &Meter<'_>,
) -> Result<Option<String>, Exhausted> {
    let mut added = Vec::new();
    for value in values.iter().map(StoredObject::json) {
        if !is_among(value, old.items().chain(added.iter().copied()), meter)? {
            added.push(value);
        }
    }
    Ok((!added.is_empty()).then(|| list(old.items().chain(added))))
}

fn pruned(
    old: Json<'_>,
    values: &[StoredObject],
    meter: &Meter<'_>,
) -> Result<Option<String>, Exhausted> {
    let count = old.items().count();
    meter.add_effort(count)?;
    meter.ensure_room(count * size_of::<Json<'_>>())?;
    let mut kept = Vec::with_capacity(count);
    for item in old.items() {
        if !is_among(item, values.iter().map(StoredObject::json), meter)? {
            kept.push(item);
        }
    }
    Ok((kept.len() < count).then(|| list(kept)))
}
