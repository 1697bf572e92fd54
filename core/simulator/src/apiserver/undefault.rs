//! Transfers a mutation from the defaulted object that the policy saw to the manifest as it was
//! written.

use std::collections::HashMap;

use doorward_object::field::Edits;
use doorward_object::json::{Document, Draft, FieldPath, Json, JsonKind, MAX_TREE_DEPTH, align};
use doorward_object::review::Operation;

use super::write::text_of;
use super::{Decoded, ManifestError};

/// Returns `written` with the change from `before` to `after` applied. Defaults that the mutation
/// did not change are left out.
pub(super) fn carry(
    written: Json<'_>,
    before: Json<'_>,
    after: Json<'_>,
    operation: Operation,
) -> String {
    // A Secret's `stringData` would override the mutation's change to the `data` derived from it,
    // so `stringData` is replaced by that `data` first.
    if written.get("stringData").is_some()
        && before.get("stringData").is_none()
        && !before.same_at(after, &["data"])
    {
        let mut edits = Edits::new(Some(written));
        let moved = edits.remove(["stringData"]).and(edits.set(["data"], before.get("data")));
        if let Ok(encoded) = moved.and_then(|()| edits.object()) {
            return carry(encoded.root(), before, after, operation);
        }
    }
    let mut json = String::new();
    merge(Some(written), Some(before), after, operation, 0)
        .unwrap_or(Draft::Untouched(written))
        .write(&mut json);
    json
}

/// Merges one value. Returns `None` for a default that the mutation left unchanged.
fn merge<'a>(
    written: Option<Json<'a>>,
    before: Option<Json<'a>>,
    after: Json<'a>,
    operation: Operation,
    depth: usize,
) -> Option<Draft<'a>> {
    let Some(before) =
        before.filter(|before| before.kind() == after.kind() && depth < MAX_TREE_DEPTH)
    else {
        return Some(Draft::Untouched(after));
    };
    Some(match after.kind() {
        _ if before.same_as(after) => return written.map(Draft::Untouched),
        // There are no defaults here to leave out.
        _ if written.is_some_and(|written| written.raw() == before.raw()) => {
            Draft::Untouched(after)
        }
        JsonKind::Object => match members(written, before, after, operation, depth + 1) {
            members
                if members.is_empty() && written.is_none() && operation == Operation::Update =>
            {
                return None;
            }
            members => Draft::Object(members),
        },
        JsonKind::List => match items(written, before, after, operation, depth + 1) {
            items if items.is_empty() && written.is_none() && operation == Operation::Update => {
                return None;
            }
            items => Draft::List(items),
        },
        _ => Draft::Untouched(after),
    })
}

fn members<'a>(
    written: Option<Json<'a>>,
    before: Json<'a>,
    after: Json<'a>,
    operation: Operation,
    depth: usize,
) -> Vec<(std::borrow::Cow<'a, str>, Draft<'a>)> {
    let seen: HashMap<_, _> = before.members().collect();
    let mut new: HashMap<_, _> = after.members().collect();
    let mut merged = Vec::new();
    for (name, own) in written.into_iter().flat_map(Json::members) {
        let value = match (seen.get(&name), new.remove(&name)) {
            (was, Some(is)) => merge(Some(own), was.copied(), is, operation, depth),
            // The policy never saw this member, because decoding drops values such as a null or an
            // empty list.
            (None, None) => Some(Draft::Untouched(own)),
            (Some(_), None) => None,
        };
        merged.extend(value.map(|value| (name, value)));
    }
    for (name, is) in after.members().filter(|(name, _)| new.contains_key(name)) {
        let value = merge(None, seen.get(&name).copied(), is, operation, depth);
        merged.extend(value.map(|value| (name, value)));
    }
    merged
}

fn items<'a>(
    written: Option<Json<'a>>,
    before: Json<'a>,
    after: Json<'a>,
    operation: Operation,
    depth: usize,
) -> Vec<Draft<'a>> {
    let own = Vec::from_iter(written.into_iter().flat_map(Json::items));
    let seen = Vec::from_iter(before.items());
    let new = Vec::from_iter(after.items());
    let own_places = align(&own, &seen);
    let merged = align(&seen, &new).into_iter().zip(new).filter_map(|(place, is)| {
        let Some(place) = place else { return Some(Draft::Untouched(is)) };
        match own_places[place] {
            Some(own_place) => merge(Some(own[own_place]), Some(seen[place]), is, operation, depth),
            // Somebody else put this item into the stored object, and an apply of it would take it over.
            None if operation == Operation::Update => None,
            // The API server added this item. If the mutation changed it, the whole item is
            // written, because the changed fields alone would not be a valid item.
            None if seen[place].same_as(is) => None,
            None => Some(Draft::Untouched(is)),
        }
    });
    merged.collect()
}

/// Writes into a changed manifest the defaults that would come out differently because of the change.
///
/// The API server fills in defaults before it mutates. So a pod whose image a policy changes from
/// `latest` to a version still has `imagePullPolicy: Always`, and the changed manifest must say so.
pub(super) fn pin(
    manifest: &Decoded<'_>,
    changed: Document<'static>,
    result: Json<'_>,
) -> Result<Document<'static>, ManifestError> {
    let defaulted = |version| {
        Ok::<_, ManifestError>(Document::parse(text_of(&manifest.with_defaults(version)?))?)
    };
    let first = defaulted(manifest.json)?;
    let second = defaulted(changed.root())?;
    let mut edits = Edits::new(Some(changed.root()));
    let versions = Versions {
        written: Some(changed.root()),
        first: Some(first.root()),
        second: Some(second.root()),
    };
    for (name, value) in result.members().filter(|(name, _)| name == "spec") {
        versions.member(&name).pin(value, FieldPath::root().member(name.into_owned()), &mut edits);
    }
    let pinned = if edits.is_empty() { None } else { edits.object().ok() };
    Ok(pinned.unwrap_or(changed))
}

/// One value in the changed manifest, and with defaults both before and after the change.
#[derive(Clone, Copy)]
struct Versions<'a> {
    written: Option<Json<'a>>,
    first: Option<Json<'a>>,
    second: Option<Json<'a>>,
}

impl Versions<'_> {
    fn member(self, name: &str) -> Self {
        let [written, first, second] =
            [self.written, self.first, self.second].map(|version| version?.get(name));
        Self { written, first, second }
    }

    fn pin(self, result: Json<'_>, path: FieldPath, edits: &mut Edits<'_>) {
        // A value that neither version has was added by a plugin, which will add it again.
        if self.first.or(self.second).is_none()
            || self.second.is_some_and(|second| second.same_as(result))
        {
            return;
        }
        match (result.kind(), self.written.filter(|written| !written.is_null())) {
            (JsonKind::Object, _) => {
                for (name, value) in result.members() {
                    self.member(&name).pin(value, path.clone().member(name.into_owned()), edits);
                }
            }
            (JsonKind::List, Some(written)) => {
                let [written, first, second] = [Some(written), self.first, self.second]
                    .map(|list| Vec::from_iter(list.into_iter().flat_map(Json::items)));
                let results = Vec::from_iter(result.items());
                for ((value, place), earlier) in
                    results.iter().zip(align(&second, &results)).zip(align(&first, &results))
                {
                    let Some(place) = place else { continue };
                    let versions = Self {
                        written: written.get(place).copied(),
                        first: earlier.map(|index| first[index]),
                        second: Some(second[place]),
                    };
                    versions.pin(*value, path.clone().index(place), edits);
                }
            }
            // A value that cannot be placed keeps the default that it gets.
            (_, None) if self.first.is_some_and(|first| first.same_as(result)) => {
                drop(edits.set(path, result))
            }
            _ => {}
        }
    }
}
