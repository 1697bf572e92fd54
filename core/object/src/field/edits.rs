//! The changes that a mutation asks for.

use std::borrow::Cow;

use serde::Serialize;

use super::Field;
use super::fault::{Fault, FaultKind};
use super::removed::Removed;
use crate::json::{Document, Draft, FieldPath, Json, MAX_PATCH_BYTES, Step, path, write_string};

/// Changes to the object under review, kept as a patch that applies under strict RFC 6902.
///
/// Missing parents are created, existing ones are never overwritten, and each edit sees the edits
/// before it. Fields that no edit names stay as they were. List items are always addressed by their
/// original index, so it is safe to remove some while iterating over the list.
#[derive(Debug)]
pub struct Edits<'a> {
    pub(super) original: Option<Json<'a>>,
    pub(super) draft: Draft<'a>,
    /// The patch's operations, with commas between them.
    pub(super) operations: String,
    changed: Vec<FieldPath>,
    pub(super) removed: Removed,
    /// Whether a patch has moved the items of a list, so that their original indices no longer
    /// identify them.
    pub(super) has_moved_items: bool,
    /// The changed object, if the edits were computed from it by `change_to`.
    pub(super) result: Option<Document<'static>>,
}

impl<'a> Edits<'a> {
    /// Sets a field, a map entry or an existing list item.
    pub fn set(&mut self, at: impl Into<FieldPath>, value: impl Serialize) -> Result<(), Fault> {
        let path = at.into();
        let now = self.shifted(&path)?.ok_or_else(|| is_gone(&path))?;
        self.put(&now, to_json(value)?).ok_or_else(|| no_place(&path))?;
        self.removed.forget_within(&path);
        self.note(path);
        self.check_size()
    }

    /// Adds an item at the end of a list.
    pub fn append(&mut self, to: impl Into<FieldPath>, item: impl Serialize) -> Result<(), Fault> {
        let path = to.into();
        let item = to_json(item)?;
        let now = self.shifted(&path)?.ok_or_else(|| is_gone(&path))?;
        match self.find(&now.0).filter(|list| !list.is_null()).map(Draft::open) {
            None => self.put(&now, format!("[{item}]")).ok_or_else(|| no_place(&path))?,
            Some(Draft::List(items)) => {
                items.push(Draft::Written(item.clone()));
                self.record("add", &(path::pointer(&now.0) + "/-"), Some(&item));
            }
            Some(_) => return Err(Fault::new(FaultKind::Unreadable, path, "must be a list")),
        }
        self.note(path);
        self.check_size()
    }

    /// Removes a field, a map entry or a list item, if it is there.
    pub fn remove(&mut self, at: impl Into<FieldPath>) -> Result<(), Fault> {
        let path = at.into();
        let Some(now) = self.shifted(&path)? else { return Ok(()) };
        let Some((last, parents)) = now.0.split_last() else { return Ok(()) };
        match (self.find(parents).map(Draft::open), last) {
            (Some(Draft::List(items)), &Step::Index(index)) if index < items.len() => {
                items.remove(index);
            }
            (Some(Draft::Object(members)), Step::Member(name) | Step::Key(name))
                if members.iter().any(|(key, _)| key == name) =>
            {
                members.retain(|(key, _)| key != name);
            }
            _ => return Ok(()),
        }
        self.record("remove", &path::pointer(&now.0), None);
        self.removed.add(&path);
        self.note(path);
        self.check_size()
    }

    /// Adjusts the list indices in `path` for the items removed so far. Returns `None` if the field
    /// was removed along with an item.
    fn shifted<'p>(&self, path: &'p FieldPath) -> Result<Option<Cow<'p, FieldPath>>, Fault> {
        if self.has_moved_items && path.0.iter().any(|step| matches!(step, Step::Index(_))) {
            let problem =
                format_args!("the policy edits {path} after a patch that moves list items");
            return Err(Fault::failed(problem));
        }
        Ok(self.removed.shifted(path))
    }

    fn find(&mut self, steps: &[Step]) -> Option<&mut Draft<'a>> {
        steps.iter().try_fold(&mut self.draft, |draft, step| draft.child(step))
    }

    /// Follows `path` as far as it exists, and writes `value` there, wrapped in one object for each
    /// remaining step.
    fn put(&mut self, path: &FieldPath, value: String) -> Option<()> {
        let steps = path.0.as_slice();
        let last = steps.len().checked_sub(1)?;
        let mut depth = 0;
        let mut parent = &mut self.draft;
        while depth < last && parent.child(&steps[depth]).is_some_and(|child| !child.is_null()) {
            parent = parent.child(&steps[depth])?;
            depth += 1;
        }
        let value = wrapped(value, &steps[depth + 1..])?;
        let written = Draft::Written(value.clone());
        let operation = if let Some(existing) = parent.child(&steps[depth]) {
            *existing = written;
            // On a list, `add` would insert. On an object it also sets a member that is null.
            if matches!(steps[depth], Step::Index(_)) { "replace" } else { "add" }
        } else if let (Draft::Object(members), Step::Member(name) | Step::Key(name)) =
            (parent, &steps[depth])
        {
            members.push((name.clone(), written));
            "add"
        } else {
            return None;
        };
        self.record(operation, &path::pointer(&steps[..=depth]), Some(&value));
        Some(())
    }

    pub(super) fn record(&mut self, operation: &str, pointer: &str, value: Option<&str>) {
        let json = &mut self.operations;
        json.reserve(40 + pointer.len() + value.map_or(0, str::len));
        json.extend([if json.is_empty() { "" } else { "," }, r#"{"op":""#, operation]);
        json.push_str(r#"","path":"#);
        write_string(json, pointer);
        if let Some(value) = value {
            json.extend([r#","value":"#, value]);
        }
        json.push('}');
    }

    pub(super) fn check_size(&self) -> Result<(), Fault> {
        if self.operations.len() <= MAX_PATCH_BYTES {
            return Ok(());
        }
        let problem = format!("the changes would be larger than {} MiB", MAX_PATCH_BYTES >> 20);
        Err(Fault::new(
            FaultKind::Invalid,
            self.changed.last().cloned().unwrap_or_default(),
            problem,
        ))
    }

    pub(super) fn note(&mut self, path: FieldPath) {
        if self.changed.last() != Some(&path) {
            self.changed.push(path);
        }
    }
}

#[doc(hidden)]
impl<'a> Edits<'a> {
    pub fn new(object: Option<Json<'a>>) -> Self {
        let draft = object.map_or_else(|| Draft::Written("null".to_owned()), Draft::Untouched);
        Self {
            original: object,
            draft,
            operations: String::new(),
            changed: Vec::new(),
            removed: Removed::default(),
            has_moved_items: false,
            result: None,
        }
    }

    /// Runs `edit`, which must make all of the policy's edits. If `edit` finds a fault in the
    /// object, the edits are discarded and the fault is not reported.
    pub fn if_readable(
        &mut self,
        edit: impl FnOnce(Field<'_>, &mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(object) = self.original else { return Ok(()) };
        Field::read_apart(object, |object| edit(object, self)).unwrap_or_else(|| {
            *self = Self::new(Some(object));
            Ok(())
        })
    }

    /// The object as it stands after the last edit.
    pub fn object(&mut self) -> Result<Document<'static>, Fault> {
        if let Some(result) = self.result.take() {
            return Ok(result);
        }
        let mut json = String::new();
        self.draft.write(&mut json);
        Document::parse(json).map_err(Fault::failed)
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The fields that were changed, as findings and logs will show them.
    pub fn changed_mut(&mut self) -> &mut [FieldPath] {
        &mut self.changed
    }

    /// The patch's operations, and the fields that they change.
    pub fn into_parts(self) -> (String, Vec<FieldPath>) {
        (self.operations, self.changed)
    }
}

fn to_json(value: impl Serialize) -> Result<String, Fault> {
    serde_json::to_string(&value).map_err(Fault::failed)
}

/// Wraps `value` in one object for each step. Returns `None` if a step is a list index, because a
/// missing list item cannot be created.
fn wrapped(value: String, steps: &[Step]) -> Option<String> {
    if steps.is_empty() {
        return Some(value);
    }
    let mut json = String::with_capacity(value.len() + 128);
    for step in steps {
        let (Step::Member(name) | Step::Key(name)) = step else { return None };
        json.push('{');
        write_string(&mut json, name);
        json.push(':');
    }
    json.push_str(&value);
    json.extend(steps.iter().map(|_| '}'));
    Some(json)
}

fn is_gone(path: &FieldPath) -> Fault {
    Fault::failed(format_args!("the policy edits {path} after removing it"))
}

fn no_place(path: &FieldPath) -> Fault {
    if path.is_root() {
        return Fault::failed("an edit needs a field");
    }
    let problem = "cannot be set: what should hold it is missing or has another type";
    Fault::new(FaultKind::Unreadable, path.clone(), problem)
}
