//! Finds out whether Flux substitutes variables in a repository.

use std::collections::HashSet;

use doorward_object::json::{Json, JsonKind};
use doorward_object::source::{documents, may_spell, objects};

const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const POST_BUILD: &str = "postBuild";

/// A patch may give a Kustomization patches of its own. They are followed through this many levels.
const MAX_PATCH_DEPTH: usize = 4;

/// Whether the text has a Flux Kustomization with `postBuild`, or a patch that gives it to one.
pub(super) fn has_post_build(text: &str) -> bool {
    // This only saves parsing: each way to that field has its name in a key or a string.
    if !may_spell(text, [POST_BUILD]) {
        return false;
    }
    let mut search = Search::default();
    for document in documents(text).flatten() {
        search.document(document.root());
    }
    for _ in 0..MAX_PATCH_DEPTH {
        for patch in std::mem::take(&mut search.patches) {
            for document in documents(&patch).flatten() {
                search.patch(document.root());
            }
        }
    }
    search.is_found
}

#[derive(Default)]
struct Search {
    is_found: bool,
    /// The inline patches that have yet to be parsed.
    patches: HashSet<String>,
}

impl Search {
    /// Searches a manifest, a kustomization file, or a file with a JSON patch.
    fn document(&mut self, root: Json<'_>) {
        for object in objects(root).into_iter().flatten() {
            if object.type_name().group == GROUP {
                self.field(&[], object.json);
            }
        }
        if let Some(patches) = root.get("patches") {
            self.field(&["spec", "patches"], patches);
        }
        if root.kind() == JsonKind::List {
            self.patch(root);
        }
    }

    /// Searches a strategic merge patch or a JSON patch.
    fn patch(&mut self, patch: Json<'_>) {
        self.field(&[], patch);
        for operation in patch.items() {
            let verb = operation.find_str(&["op"]).unwrap_or_default();
            let pointer = operation.find_str(&["path"]).unwrap_or_default();
            let path = Vec::from_iter(pointer.split('/').skip(1));
            match (&*verb, operation.get("value")) {
                ("add" | "replace", Some(value)) => self.field(&path, value),
                ("copy" | "move", _) => self.is_found |= path.starts_with(&["spec", POST_BUILD]),
                _ => {}
            }
        }
    }

    /// Searches a value that a Flux Kustomization has, or gets, at `path`.
    fn field(&mut self, path: &[&str], value: Json<'_>) {
        match path {
            ["spec", POST_BUILD, ..] => self.is_found = true,
            ["spec", "patches", _, "patch"] => {
                self.patches.extend(value.as_str().map(String::from))
            }
            ["spec", "patches"] => {
                for entry in value.items() {
                    self.field(&["spec", "patches", "-"], entry);
                }
            }
            [] | ["spec"] | ["spec", "patches", _] => {
                for (name, member) in value.members() {
                    self.field(&[path, &[&name]].concat(), member);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(patch: &str) -> String {
        json!({"patches": [{"patch": patch}]}).to_string()
    }

    #[test]
    fn the_field_counts_under_any_spelling() {
        let flux = |spec| format!("{{apiVersion: {GROUP}/v1, kind: Kustomization, spec: {spec}}}");
        assert!(has_post_build(&flux(r#"{"post\x42uild": {}}"#)));
        assert!(!has_post_build(&flux("{path: postBuild}")));
    }

    #[test]
    fn a_patch_counts_only_if_it_writes_the_field() {
        let nested = format!("spec: {}", patched("spec: {postBuild: {}}"));
        for (patch, gives) in [
            ("spec: {postBuild: {substitute: {a: b}}}", true),
            (r#"spec: {"post\x42uild": {}}"#, true),
            ("- {op: add, path: /spec/postBuild/substitute/a, value: b}", true),
            ("- {op: replace, path: /spec, value: {postBuild: {}}}", true),
            (&nested, true),
            ("- {op: remove, path: /spec/postBuild}", false),
            ("spec: {prune: true} # no postBuild", false),
            ("metadata: {labels: {postBuild: a}}", false),
        ] {
            assert_eq!(has_post_build(&patched(patch)), gives, "{patch}");
        }
    }
}
