//! `patchType: ApplyConfiguration`: a partial object merged in by the rules of server-side apply.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use doorward_object::json::{
    Amended, Document, FieldPath, Json, JsonKind, MAX_TREE_DEPTH, Spliced, Step,
};
use doorward_object::schema::{KubernetesVersion, ListType, Schema, Shape};
use doorward_object::text;
use doorward_object::work::Meter;

use super::PatchError;

/// What a merge does with a list or a map that can only be replaced as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Atomic {
    /// It fails, as in a MutatingAdmissionPolicy.
    Refused,
    /// It takes the patch's value, as server-side apply does.
    Replaced,
}

/// Why a merge failed. Its path is collected as the error propagates, so `steps` is innermost
/// first.
struct Problem {
    steps: Vec<Step>,
    text: String,
    /// The message to use when the inputs hold a Secret. It is set only if `text` quotes a value.
    discreet: Option<&'static str>,
}

/// The most effort and memory that a merge takes for each value in the patch, or in a container
/// that the patch changes.
const EFFORT_PER_VALUE: usize = 8;
const BYTES_PER_VALUE: usize = 160;

/// Up to this many members of a patch are each searched for in the object, which may have many more.
/// For a larger patch, the object's members are indexed.
const FEW_MEMBERS: usize = 8;

fn problem(text: impl ToString) -> Problem {
    Problem { steps: Vec::new(), text: text.to_string(), discreet: None }
}

fn quoting_problem(text: String, discreet: &'static str) -> Problem {
    Problem { discreet: Some(discreet), ..problem(text) }
}

fn below<T>(step: impl FnOnce() -> Step, result: Result<T, Problem>) -> Result<T, Problem> {
    result.map_err(|mut problem| {
        problem.steps.push(step());
        problem
    })
}

fn member_step(name: &str) -> Step {
    Step::Member(name.to_owned().into())
}

/// Merges `patch` into `object`, and returns the result. Without a schema, maps can be
/// merged but lists cannot. From Kubernetes 1.35 on, a list in the object may repeat a key.
pub(crate) fn merge(
    object: Json<'_>,
    patch: Json<'_>,
    schema: Option<Schema<'_>>,
    atomic: Atomic,
    version: KubernetesVersion,
    meter: &Meter,
) -> Result<Document<'static>, PatchError> {
    if patch.kind() != JsonKind::Object {
        return Err(PatchError::new(format!("expected an Object, found {}", patch.kind())));
    }
    let in_object = object.inner_tokens().len();
    let in_patch = patch.inner_tokens().len();
    meter.add_effort(100 + (in_object + in_patch) * EFFORT_PER_VALUE)?;
    meter.ensure_room((in_patch + opened(object, patch, 0)) * BYTES_PER_VALUE)?;
    let root = schema.unwrap_or_default();
    let may_repeat = version >= KubernetesVersion(35) || atomic == Atomic::Replaced;
    let repeats = if may_repeat { Repeats::Allowed } else { Repeats::Refused };
    let merged = check_keys(object, root, repeats, 0)
        .and_then(|()| merge_value(Some(object), patch, root, atomic, 0));
    let merged = merged.map_err(|Problem { mut steps, text, discreet }| {
        steps.reverse();
        let hint =
            if schema.is_none() { " (the cluster's state has no CRD for this kind)" } else { "" };
        let declared = FieldPath(steps[..declared_steps(&steps, root)].to_vec());
        PatchError::Refused {
            message: format!("{}: {text}{hint}", FieldPath(steps)),
            discreet: format!("{declared}: {}{hint}", discreet.unwrap_or(&text)),
        }
    })?;
    Ok(merged.to_document())
}

/// An upper bound on the number of values in `old` that merging `patch` has to take apart.
fn opened(old: Json<'_>, patch: Json<'_>, depth: usize) -> usize {
    // Looking up each member of a large patch would be more work than the merge, so assume that all
    // of `old` is taken apart.
    if patch.kind() != JsonKind::Object
        || depth > 2
        || patch.named_members().nth(FEW_MEMBERS).is_some()
    {
        return old.inner_tokens().len();
    }
    let containers = patch.members().filter(|(_, new)| is_container(*new));
    containers.filter_map(|(name, new)| Some(opened(old.get(&name)?, new, depth + 1))).sum()
}

fn is_container(value: Json<'_>) -> bool {
    matches!(value.kind(), JsonKind::List | JsonKind::Object)
}

/// Counts the leading steps that the schema itself declares. Only those are safe to show beside a
/// Secret, because the key of a map may have been computed from it.
fn declared_steps(steps: &[Step], mut schema: Schema<'_>) -> usize {
    for (depth, step) in steps.iter().enumerate() {
        schema = match (step, schema.shape()) {
            (Step::Index(_), Shape::List(item)) => item,
            (Step::Member(name), _)
                if (depth, &**name) == (0, "metadata")
                    || schema.fields().any(|field| field == name) =>
            {
                member_of(schema, name, depth).unwrap_or_default()
            }
            _ => return depth,
        };
    }
    steps.len()
}

/// Returns the schema of a member. `metadata`, `apiVersion` and `kind` are special cases, because a
/// CRD does not describe the members that every object has.
fn member_of<'a>(schema: Schema<'a>, name: &str, depth: usize) -> Option<Schema<'a>> {
    match (depth, name) {
        (0, "metadata") => Some(Schema::metadata()),
        (0, "apiVersion" | "kind") => Some(Schema::default()),
        _ => schema.member(name),
    }
}

/// Whether two items of a list may have the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeats {
    Allowed,
    Refused,
}

/// Fails if an item of any list in `value` lacks its key, or repeats one where that is refused. The
/// API server cannot merge into such an object.
fn check_keys(
    value: Json<'_>,
    schema: Schema<'_>,
    repeats: Repeats,
    depth: usize,
) -> Result<(), Problem> {
    match schema.shape() {
        _ if depth > MAX_TREE_DEPTH => Ok(()),
        Shape::List(item) => {
            identities(value, schema, item, repeats)?;
            let check = |(place, inner)| {
                below(|| Step::Index(place), check_keys(inner, item, repeats, depth + 1))
            };
            value.items().enumerate().try_for_each(check)
        }
        Shape::Any if depth > 0 => Ok(()),
        // A map of scalars, such as the labels, has no list to check.
        Shape::Map(entry) if depth > 0 && matches!(entry.shape(), Shape::Scalar(_)) => Ok(()),
        _ => value.members().filter(|(_, member)| is_container(*member)).try_for_each(
            |(name, member)| {
                let inner = member_of(schema, &name, depth).unwrap_or_default();
                below(|| member_step(&name), check_keys(member, inner, repeats, depth + 1))
            },
        ),
    }
}

/// Returns the identity of each item of a list: its keys, or in a set its value. The result is
/// empty for an atomic list.
fn identities<'a>(
    list: Json<'a>,
    schema: Schema<'a>,
    item_schema: Schema<'a>,
    repeats: Repeats,
) -> Result<Vec<Cow<'a, str>>, Problem> {
    // The same string may be written with or without escapes, so compare its decoded text.
    let spelt = |value: Json<'a>| match (value.as_plain_str(), value.as_str()) {
        (None, Some(text)) => Cow::Owned(format!("\"{text}\"")),
        _ => Cow::Borrowed(value.raw()),
    };
    let keys = match schema.list_type() {
        ListType::Atomic => return Ok(Vec::new()),
        ListType::Set => Vec::new(),
        ListType::Keyed(keys) => keys,
    };
    let part = |item: Json<'a>, key: &str| {
        let default = || item_schema.member(key)?.default_value().map(Cow::Borrowed);
        item.get(key)
            .map(spelt)
            .or_else(default)
            .ok_or_else(|| problem(format_args!("an item has no {key}")))
    };
    let described = |item| {
        let parts = keys.iter().map(|key| Ok(format!("{key} {}", part(item, key)?)));
        Ok(parts.collect::<Result<Vec<_>, Problem>>()?.join(" and "))
    };
    let identity = |item| match keys.as_slice() {
        [] => Ok(spelt(item)),
        [key] => part(item, key),
        _ => described(item).map(Cow::Owned),
    };
    let identities = list.items().map(identity).collect::<Result<Vec<_>, Problem>>()?;
    if repeats == Repeats::Allowed {
        return Ok(identities);
    }
    let mut seen = HashSet::with_capacity(identities.len());
    let mut all = identities.iter().zip(list.items());
    if let Some((identity, item)) = all.find(|&(identity, _)| !seen.insert(identity)) {
        let shown = if keys.is_empty() { identity.to_string() } else { described(item)? };
        return Err(quoting_problem(
            format!("two items have {}", text::shortened(&shown, 320)),
            "two items have the same key",
        ));
    }
    Ok(identities)
}

fn merge_value<'a>(
    old: Option<Json<'a>>,
    patch: Json<'a>,
    schema: Schema<'_>,
    atomic: Atomic,
    depth: usize,
) -> Result<Spliced<'a>, Problem> {
    let whole = || match atomic {
        Atomic::Refused => {
            Err(problem("it can only be replaced as a whole, which takes a JSONPatch"))
        }
        Atomic::Replaced => check_types(patch, schema, depth).map(|()| Spliced::Copied(patch)),
    };
    match (schema.shape(), patch.kind()) {
        _ if depth > MAX_TREE_DEPTH => Err(problem("it is nested too deeply")),
        (_, JsonKind::Null) => Err(problem("it must not be null")),
        (Shape::List(_) | Shape::Any, JsonKind::List)
            if matches!(schema.list_type(), ListType::Atomic) =>
        {
            whole()
        }
        (Shape::List(item), JsonKind::List) => {
            merge_items(old, patch, [schema, item], atomic, depth)
        }
        (Shape::Map(_) | Shape::Structure | Shape::Any, JsonKind::Object) => {
            if schema.is_atomic() {
                whole()
            } else {
                merge_members(old, patch, schema, atomic, depth)
            }
        }
        (Shape::Any, _) | (Shape::Quantity, JsonKind::String | JsonKind::Number) => {
            Ok(Spliced::Copied(patch))
        }
        (Shape::Scalar(expected), given) if expected == given => Ok(Spliced::Copied(patch)),
        (_, given) => Err(problem(format_args!("it cannot be {given}"))),
    }
}

/// Fails if a value that replaces another does not fit its schema. It may hold nulls, since it is
/// often built from the old value, which may have some.
fn check_types(value: Json<'_>, schema: Schema<'_>, depth: usize) -> Result<(), Problem> {
    match (schema.shape(), value.kind()) {
        _ if depth > MAX_TREE_DEPTH => Err(problem("it is nested too deeply")),
        (Shape::Any, _) | (_, JsonKind::Null) => Ok(()),
        (Shape::List(item), JsonKind::List) => {
            value.items().enumerate().try_for_each(|(place, inner)| {
                below(|| Step::Index(place), check_types(inner, item, depth + 1))
            })
        }
        (Shape::Map(_) | Shape::Structure, JsonKind::Object) => {
            value.members().try_for_each(|(name, member)| {
                let inner =
                    member_of(schema, &name, depth).ok_or_else(|| unknown_field(&name, schema))?;
                below(|| member_step(&name), check_types(member, inner, depth + 1))
            })
        }
        (Shape::Quantity, JsonKind::String | JsonKind::Number) => Ok(()),
        (Shape::Scalar(expected), given) if expected == given => Ok(()),
        (_, given) => Err(problem(format_args!("it cannot be {given}"))),
    }
}

fn unknown_field(name: &str, schema: Schema<'_>) -> Problem {
    quoting_problem(text::unknown("field", name, schema.fields()), "it has no such field")
}

fn merge_members<'a>(
    old: Option<Json<'a>>,
    patch: Json<'a>,
    schema: Schema<'_>,
    atomic: Atomic,
    depth: usize,
) -> Result<Spliced<'a>, Problem> {
    let mut merged = Amended::new(old);
    let is_large = patch.named_members().nth(FEW_MEMBERS).is_some();
    let index = old.filter(|_| is_large).map(|old| HashMap::<_, _>::from_iter(old.members()));
    for (key, new) in patch.named_members() {
        let name = key.as_str().unwrap_or_default();
        let was = match &index {
            Some(index) => index.get(&name).copied(),
            None => old.and_then(|old| old.get(&name)),
        };
        // Accept a field that the schema lacks if the object already has it: the cluster is newer
        // than the schema.
        let inner = member_of(schema, &name, depth).or(was.map(|_| Schema::default()));
        let inner = inner.ok_or_else(|| unknown_field(&name, schema))?;
        let value = below(|| member_step(&name), merge_value(was, new, inner, atomic, depth + 1))?;
        match was {
            Some(was) => merged.replace(was, value),
            None => merged.add(key, value),
        }
    }
    Ok(Spliced::Object(merged))
}

/// Merges two lists. Items that the patch names come in the patch's order, and the other items keep
/// their places among them.
fn merge_items<'a>(
    old: Option<Json<'a>>,
    patch: Json<'a>,
    [schema, item]: [Schema<'_>; 2],
    atomic: Atomic,
    depth: usize,
) -> Result<Spliced<'a>, Problem> {
    let old_names = old
        .map(|old| identities(old, schema, item, Repeats::Allowed))
        .transpose()?
        .unwrap_or_default();
    let old_items = || old_names.iter().zip(old.into_iter().flat_map(Json::items));
    // An item of the patch replaces all the items that share its key, and merges with none of them.
    let mut by_name = HashMap::new();
    for (name, old) in old_items() {
        by_name.entry(name).and_modify(|only| *only = None).or_insert(Some(old));
    }
    let new_names = identities(patch, schema, item, Repeats::Refused)?;
    let new_items = new_names.iter().zip(patch.items()).enumerate().map(|(place, (name, new))| {
        below(
            || Step::Index(place),
            merge_value(by_name.get(name).copied().flatten(), new, item, atomic, depth + 1),
        )
    });
    let mut new_items = new_items.collect::<Result<Vec<_>, _>>()?.into_iter();
    let named: HashSet<_> = new_names.iter().collect();
    let mut shared =
        new_names.iter().enumerate().filter(|(_, name)| by_name.contains_key(name)).peekable();
    let mut merged = Vec::new();
    let mut emitted = 0;
    for (name, kept) in old_items() {
        if !named.contains(name) {
            merged.push(Spliced::Copied(kept));
        } else if let Some((place, _)) = shared.next_if(|(_, next)| *next == name) {
            merged.extend(new_items.by_ref().take(place + 1 - emitted));
            emitted = place + 1;
        }
    }
    merged.extend(new_items);
    Ok(Spliced::List(merged))
}
