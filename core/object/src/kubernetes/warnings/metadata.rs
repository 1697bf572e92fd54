//! Warnings about the `metadata` of an object.

use std::collections::HashSet;

use crate::field::Field;
use crate::kubernetes::change::Change;
use crate::kubernetes::metadata::DOMAIN_FINALIZER;
use crate::kubernetes::names;

/// The name of a new pod becomes its host name, and a workload's becomes a part of that.
pub(super) fn host_name(write: Change<'_>) {
    let metadata = write.new.get("metadata");
    if write.old.is_some() || names::is_label(&metadata.get("name").text()) {
        return;
    }
    let name = metadata.get("name");
    let prefix = metadata.get("generateName");
    let is_generated = prefix.text().contains('.') && name.text().starts_with(&*prefix.text());
    let written = if is_generated { prefix } else { name };
    written.invalid(
        "becomes part of a pod's host name, so it should have no '.' and at most 63 characters",
    );
}

/// A custom resource takes any finalizer, but two controllers may choose the same plain name.
pub(super) fn new_finalizers(write: Change<'_>) {
    let finalizers = write.get("metadata").get("finalizers");
    let stored = finalizers.old_texts();
    for finalizer in finalizers.new.items() {
        let name = finalizer.text();
        if !DOMAIN_FINALIZER.accepts(&name) && !stored.contains(&name) {
            finalizer.invalid("should have a domain and a path, such as example.com/cleanup");
        }
    }
}

/// Reports the owners that the API server drops as repeats. It does so before admission, so
/// `manifest` is the object as it was written.
pub fn repeated_owners(manifest: Field<'_>) {
    let mut seen = HashSet::new();
    for owner in manifest.get("metadata").get("ownerReferences").items() {
        let names = ["apiVersion", "kind", "name", "uid"].map(|name| owner.get(name).text());
        let flags = ["controller", "blockOwnerDeletion"].map(|name| owner.get(name).as_bool());
        if !seen.insert((names, flags)) {
            owner.invalid("repeats an earlier owner, and is dropped");
        }
    }
}
