//! Telling manifests from the other YAML and JSON that a repository holds.

use std::path::Path;

use doorward_object::json::Json;
use doorward_object::schema::Kind;
use doorward_object::source::{Object, SourceDocument, objects, own_documents, read_text};

use crate::render::real;

/// The API groups of tools whose own files have `metadata`.
pub(crate) const TOOL_GROUPS: [&str; 7] = [
    "backstage.io",
    "eksctl.io",
    "k3d.io",
    "kind.x-k8s.io",
    "kustomize.config.k8s.io",
    "scaffolder.backstage.io",
    "skaffold",
];

/// Whether the object is meant for a cluster. An `apiVersion` and a `kind` do not prove that,
/// because tools such as Kustomize and kubectl put them in their own files too.
pub(super) fn is_manifest(object: &Object<'_>) -> bool {
    let of = object.type_name();
    // A `List` counts as an object only if it has lost its `items`.
    let is_list = (of.group, of.kind) == ("", "List");
    !TOOL_GROUPS.contains(&of.group)
        && (object.json.get("metadata").is_some() || is_list || Kind::built_in(of).is_some())
}

/// Whether the object is meant for a cluster although it has no `metadata`: that key is misspelt, or
/// the object has a `spec`, which the files of tools do not.
pub(super) fn has_lost_metadata(object: &Object<'_>) -> bool {
    let is_slip = |key: &str| {
        key.len() <= 10 && strsim::damerau_levenshtein(&key.to_lowercase(), "metadata") <= 2
    };
    !is_manifest(object)
        && !TOOL_GROUPS.contains(&object.type_name().group)
        && object.json.members().any(|(key, _)| key == "spec" || is_slip(&key))
}

/// Whether the value looks like a manifest that lacks its `apiVersion` or its `kind`, or like bare
/// items of a `List`, as opposed to unrelated data such as a chart's values.
pub(super) fn resembles_object(json: Json<'_>) -> bool {
    let is_typed = |value: Json<'_>| {
        let names_type =
            |key: &str| ["apiVersion", "kind"].iter().any(|name| name.eq_ignore_ascii_case(key));
        value.get("metadata").is_some() && value.members().any(|(key, _)| names_type(&key))
    };
    is_typed(json) || json.items().next().is_some() && json.items().all(is_typed)
}

/// Whether a text that kubectl cannot parse is YAML 1.2 with nothing in it that is meant for a cluster.
pub(super) fn is_other_yaml(text: &str) -> bool {
    let is_for_cluster = |found: Result<Object<'_>, Json<'_>>| {
        found.map_or_else(resembles_object, |object| {
            is_manifest(&object) || has_lost_metadata(&object)
        })
    };
    own_documents(text).all(|document| {
        document.is_ok_and(|document| !objects(document.root()).into_iter().any(is_for_cluster))
    })
}

/// Whether the object is an item of a `ResourceList` that is marked as local configuration, such as
/// a function's own configuration. Kustomize does not send those to the cluster.
pub(super) fn is_local(object: &Object<'_>, document: &SourceDocument) -> bool {
    let mark =
        object.json.find_str(&["metadata", "annotations", "config.kubernetes.io/local-config"]);
    mark.is_some_and(|mark| mark != "false")
        && document.root().find_str(&["kind"]).as_deref() == Some("ResourceList")
}

/// Whether the file is a template of a Helm chart, which is not YAML until it is rendered.
pub(super) fn is_chart_template(file: &Path) -> bool {
    let is_templates = |folder: &Path| {
        folder.ends_with("templates") && folder.with_file_name("Chart.yaml").is_file()
    };
    // A template may be a link to a file outside its chart, so only its folder is resolved.
    let folder = real(file.parent().unwrap_or(file));
    let whole = std::path::absolute(folder).unwrap_or_default();
    whole.ancestors().any(is_templates) && read_text(file).is_ok_and(|text| text.contains("{{"))
}

/// Whether a chart may render the file with `tpl`. Helm applies the files in `crds` as they stand.
pub(super) fn may_be_chart_data(file: &Path) -> bool {
    let whole = real(file);
    let chart = whole.ancestors().find(|folder| folder.join("Chart.yaml").is_file());
    chart.is_some_and(|chart| !whole.starts_with(chart.join("crds")))
}

/// Whether a syntax error is on, or right after, a line that has a template's `{{` in place of a
/// key or a value. Braces within quotes are ordinary text.
pub(super) fn is_at_template(text: &str, offset: usize) -> bool {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let end = before.len() + after.find('\n').unwrap_or(after.len());
    let mut openings = text[..end].lines().rev().take(2).filter_map(|line| line.split_once("{{"));
    openings.any(|(before, _)| {
        before.trim().is_empty()
            || before.trim() == "-"
            || before.ends_with(": ") && !before.contains(['"', '\''])
    })
}
