//! Edits that a policy gives as an RFC 6902 patch.

use json_patch::jsonptr::Pointer;
use json_patch::{Patch, PatchOperation};
use serde_json::Value;

use super::{Edits, Fault};
use crate::json::{Document, Draft, FieldPath, Step};

impl Edits<'_> {
    /// Applies a patch under strict RFC 6902, to the object as the earlier edits have left it.
    ///
    /// A policy that changes a typed copy of the object can pass the [`json_patch::diff`] of the
    /// copy before and after the change. The fields that the type does not know then stay as they
    /// are. That function compares lists by index. So add items only at the end of a list, and do
    /// not remove or reorder items, or their unknown fields end up in other items.
    ///
    /// If an operation does not apply, or a `test` fails, that is an error of the policy and none
    /// of the operations is applied. It is also an error to mix edits so that indices become
    /// ambiguous: a patch after [`Self::remove`] of a list item, or an edit by index after a patch
    /// that inserts or removes a list item.
    pub fn apply(&mut self, patch: &Patch) -> Result<(), Fault> {
        if patch.is_empty() {
            return Ok(());
        }
        if !self.removed.is_empty() {
            return Err(Fault::failed("the policy applies a patch after removing a list item"));
        }
        let mut json = String::new();
        self.draft.write(&mut json);
        // `serde_json` must not parse this text, because it gives some member names a meaning.
        let object = Document::parse(json).ok().and_then(|object| object.root().to_tree());
        let mut object = object.ok_or_else(|| {
            Fault::failed("the object is nested too deeply for the policy's patch")
        })?;
        let mut made = Vec::new();
        let mut moves_items = false;
        for (place, operation) in patch.iter().enumerate() {
            let paths = changed_by(operation).map(|pointer| path_in(&object, pointer));
            let paths = Vec::from_iter(paths);
            moves_items |= paths.iter().any(|path| moves_other_items(operation, &object, path));
            json_patch::patch_unsafe(&mut object, std::slice::from_ref(operation)).map_err(
                |error| {
                    let number = place + 1;
                    Fault::failed(format_args!(
                        "operation {number} of the policy's patch: {}",
                        error.kind
                    ))
                },
            )?;
            // A `test` operation is left out of the response. It has already been checked here, and
            // the API server evaluates `test` by different rules.
            if !paths.is_empty() {
                made.push((operation, paths));
            }
        }
        if !object.is_object() {
            return Err(Fault::failed("the policy's patch leaves no object"));
        }
        for (operation, paths) in made {
            let separator = if self.operations.is_empty() { "" } else { "," };
            self.operations
                .extend([separator, &serde_json::to_string(operation).map_err(Fault::failed)?]);
            for path in paths {
                self.note(path);
            }
        }
        self.draft = Draft::Written(object.to_string());
        self.has_moved_items |= moves_items;
        self.check_size()
    }
}

/// The JSON pointers that an operation changes.
fn changed_by(operation: &PatchOperation) -> impl Iterator<Item = &Pointer> {
    let (source, target) = match operation {
        PatchOperation::Test(_) => (None, None),
        PatchOperation::Move(moved) => (Some(&*moved.from), Some(operation.path())),
        _ => (None, Some(operation.path())),
    };
    source.into_iter().chain(target)
}

/// Converts a JSON pointer to a path. This needs the object, because a token of digits can be
/// either a list index or a key.
fn path_in(object: &Value, pointer: &Pointer) -> FieldPath {
    let mut value = object;
    let mut steps = Vec::new();
    for token in pointer.tokens() {
        let name = token.decoded();
        if let Value::Array(items) = value {
            // `-` stands for the end of the list.
            let index = name.parse().unwrap_or(items.len());
            steps.push(Step::Index(index));
            value = &value[index];
        } else {
            value = &value[&*name];
            steps.push(Step::named(name.into_owned()));
        }
    }
    FieldPath(steps)
}

/// Whether the operation inserts or removes an item at `path`, other than by appending it.
fn moves_other_items(operation: &PatchOperation, object: &Value, path: &FieldPath) -> bool {
    let names_an_item = matches!(path.0.last(), Some(Step::Index(_)));
    let exists = || object.pointer(&crate::json::path::pointer(&path.0)).is_some();
    names_an_item && !matches!(operation, PatchOperation::Replace(_)) && exists()
}
