//! Resolves the anchors of a `patchStrategicMerge` against an object, which leaves a plain patch.

use doorward_jmespath::{Error, Value};
use doorward_object::json::{Document, Json, JsonKind};
use doorward_object::work::Meter;
use serde_json::{Map, Value as Tree};

use crate::classic::pattern::{Anchor, Match, Matcher, Pattern};

/// Why a part of a patch does not apply.
enum Unmet {
    Condition,
    Global,
    Error(Error),
}

impl<E: Into<Error>> From<E> for Unmet {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// Returns `None` if a condition cancels the whole patch.
pub(super) fn resolved(
    mut patch: Tree,
    object: Json<'_>,
    meter: &Meter<'_>,
) -> Result<Option<Tree>, Error> {
    match resolve(&mut patch, Some(object), meter) {
        Ok(()) => Ok((!strip(&mut patch, false)).then_some(patch)),
        Err(Unmet::Error(error)) => Err(error),
        Err(_) => Ok(None),
    }
}

fn is_condition(key: &str) -> bool {
    matches!(Anchor::split(key).0, Some(Anchor::Conditional | Anchor::Global))
}

/// Whether any key in the tree has one of these anchors.
fn has_anchor(tree: &Tree, wanted: &[Anchor]) -> bool {
    match tree {
        Tree::Object(members) => members.iter().any(|(key, member)| {
            Anchor::split(key).0.is_some_and(|anchor| wanted.contains(&anchor))
                || has_anchor(member, wanted)
        }),
        Tree::Array(items) => items.iter().any(|item| has_anchor(item, wanted)),
        _ => false,
    }
}

fn is_anchored(tree: &Tree) -> bool {
    has_anchor(tree, &[Anchor::Conditional, Anchor::Global, Anchor::Addition])
}

fn member<'a>(
    object: Option<Json<'a>>,
    key: &str,
    meter: &Meter<'_>,
) -> Result<Option<Json<'a>>, Unmet> {
    let (found, passed) = object.map_or((None, 0), |object| object.search(key, usize::MAX));
    meter.add_effort(4 + passed / 2)?;
    Ok(found)
}

fn resolve(patch: &mut Tree, object: Option<Json<'_>>, meter: &Meter<'_>) -> Result<(), Unmet> {
    match patch {
        Tree::Object(members) => {
            decide_additions(members, object, meter)?;
            for (anchor, unmet) in
                [(Anchor::Global, Unmet::Global), (Anchor::Conditional, Unmet::Condition)]
            {
                if !conditions_hold(members, anchor, object, meter)? {
                    return Err(unmet);
                }
            }
            let mut plain = members.iter_mut().filter(|(key, _)| !is_condition(key));
            plain.try_for_each(|(key, inner)| resolve(inner, member(object, key, meter)?, meter))
        }
        Tree::Array(items) if items.first().is_some_and(Tree::is_object) => {
            resolve_items(items, object, meter)
        }
        _ => Ok(()),
    }
}

/// Keeps each `+(key)` that the object lacks, as a plain key. Returns whether there was any.
fn decide_additions(
    members: &mut Map<String, Tree>,
    object: Option<Json<'_>>,
    meter: &Meter<'_>,
) -> Result<bool, Unmet> {
    if members.keys().all(|key| Anchor::split(key).0 != Some(Anchor::Addition)) {
        return Ok(false);
    }
    for (written, inner) in std::mem::take(members) {
        match Anchor::split(&written) {
            (Some(Anchor::Addition), key) if member(object, key, meter)?.is_some() => {}
            (Some(Anchor::Addition), key) => drop(members.insert(key.to_owned(), inner)),
            // An addition outranks the same key without an anchor.
            _ => drop(members.entry(written).or_insert(inner)),
        }
    }
    Ok(true)
}

fn conditions_hold(
    members: &mut Map<String, Tree>,
    anchor: Anchor,
    object: Option<Json<'_>>,
    meter: &Meter<'_>,
) -> Result<bool, Unmet> {
    for (written, condition) in
        members.iter_mut().filter(|(written, _)| Anchor::split(written).0 == Some(anchor))
    {
        let Some(found) = member(object, Anchor::split(written).1, meter)? else {
            return Ok(false);
        };
        // With additions directly below it, a condition asks only that its key be there.
        if let Tree::Object(inner) = condition
            && decide_additions(inner, Some(found), meter)?
        {
            continue;
        }
        if !holds(condition, found, meter)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Kyverno compares a scalar directly below an anchor by its text.
fn holds(condition: &Tree, found: Json<'_>, meter: &Meter<'_>) -> Result<bool, Error> {
    fn value_of(json: Json<'_>) -> Value<'_> {
        if matches!(json.kind(), JsonKind::Null | JsonKind::Bool | JsonKind::Number) {
            json.raw().into()
        } else {
            json.into()
        }
    }
    let text = condition.to_string();
    meter.add_effort(20 + text.len())?;
    let document = Document::parse(text).map_err(|error| Error::Failed(error.to_string()))?;
    let mark = meter.mark();
    let found = Matcher::run(
        &Pattern::of(&value_of(document.root()), None, meter)?,
        &value_of(found),
        false,
        meter,
    )?;
    meter.release(mark);
    Ok(matches!(found, Match::Holds))
}

/// An item with anchors is tried on each item of the object. Each match adds an item with that one's name.
fn resolve_items(
    items: &mut Vec<Tree>,
    list: Option<Json<'_>>,
    meter: &Meter<'_>,
) -> Result<(), Unmet> {
    if list.is_some_and(|list| !matches!(list.kind(), JsonKind::List | JsonKind::Null)) {
        return Err(
            Error::Failed("the patch has a list where the object has none".to_owned()).into()
        );
    }
    let mut added = Vec::new();
    for item in items.iter().filter(|item| is_anchored(item)) {
        let is_global = has_anchor(item, &[Anchor::Global]);
        let bytes = item.to_string().len();
        // One copy serves all items, so the first decides each `+()` for the others, as in Kyverno.
        let mut copy = item.clone();
        let mut has_matched = false;
        let mut is_cancelled = false;
        let candidates =
            list.into_iter().flat_map(Json::items).map(Some).chain(list.is_none().then_some(None));
        for candidate in candidates {
            meter.add_effort(10 + bytes)?;
            match resolve(&mut copy, candidate, meter) {
                Err(Unmet::Condition) => continue,
                Err(Unmet::Global) => {
                    is_cancelled = true;
                    continue;
                }
                other => other?,
            }
            has_matched = true;
            let name = candidate
                .and_then(|candidate| candidate.get("name")?.to_tree())
                .filter(|name| !name.is_null() && !is_global);
            meter.hold(super::BYTES_PER_BYTE * bytes)?;
            let mut named = copy.clone();
            if let Some(name) = name.filter(|_| named.is_object() && !strip(&mut named, false)) {
                named["name"] = name;
                added.push(named);
            }
        }
        if is_cancelled && !has_matched {
            return Err(Unmet::Global);
        }
    }
    items.append(&mut added);
    Ok(())
}

/// Takes out the conditions, and whatever is left empty. Returns whether the value itself is to go.
fn strip(tree: &mut Tree, is_condition_itself: bool) -> bool {
    match tree {
        Tree::Object(members) => {
            for (written, mut inner) in std::mem::take(members) {
                let is_condition = is_condition(&written);
                if !strip(&mut inner, is_condition) {
                    members.insert(
                        if is_condition { Anchor::split(&written).1.to_owned() } else { written },
                        inner,
                    );
                }
            }
            members.is_empty()
        }
        Tree::Array(items) if !items.is_empty() => {
            items.retain_mut(|item| !is_anchored(item) && !strip(item, false));
            items.is_empty()
        }
        Tree::Array(_) => false,
        _ => is_condition_itself,
    }
}
