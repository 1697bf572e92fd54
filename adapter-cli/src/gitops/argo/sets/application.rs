//! Builds Applications from the set's template, a generator's own, and `templatePatch`.

use serde_json::{Map, Value, json};

use super::Unexpanded;
use super::context::{Context, parse_yaml};
use super::parameters::Parameters;
use super::render::{Job, fill_all, render};

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
/// The fields of a template's metadata that reach an Application.
const METADATA: [&str; 4] = ["name", "labels", "annotations", "finalizers"];

pub(super) fn build(
    own_template: &Value,
    entries: &[Parameters],
    context: &Context<'_>,
) -> Result<Vec<Value>, Unexpanded> {
    let spec = &context.set["spec"];
    let mut applications =
        fill_all(&template_of(own_template, &spec["template"]), entries, context)?;
    let mut patches = Vec::new();
    if let Some(template) = spec["templatePatch"].as_str() {
        let jobs = Vec::from_iter(entries.iter().map(|parameters| Job { template, parameters }));
        patches = render(&jobs, context.mode, context)?;
    }
    let needs_finalizer = spec["syncPolicy"]["preserveResourcesOnDeletion"] != true;
    for (index, (application, entry)) in applications.iter_mut().zip(entries).enumerate() {
        let is_bare = is_unset(&application["metadata"]["finalizers"]);
        if needs_finalizer && is_bare && !entry.map.is_empty() {
            set(application, "metadata", "finalizers", &json!([FINALIZER]));
        }
        if let Some(patch) = patches.get(index) {
            apply_patch(application, patch)?;
        }
        set(application, "metadata", "namespace", &context.set["metadata"]["namespace"]);
    }
    Ok(applications)
}

fn template_of(own: &Value, shared: &Value) -> Value {
    let mut merged = own.clone();
    fill_gaps(&mut merged, shared);
    let mut application = json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {},
        "spec": merged["spec"].as_object().cloned().unwrap_or_default(),
    });
    for field in METADATA {
        set(&mut application, "metadata", field, &merged["metadata"][field]);
    }
    application
}

/// Whether Go's zero value stands for this field.
fn is_unset(field: &Value) -> bool {
    match field {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(_) => *field == 0,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(_) => false,
    }
}

/// Takes from the set's template whatever a generator's own leaves unset.
fn fill_gaps(own: &mut Value, shared: &Value) {
    if let (Value::Object(own), Value::Object(shared)) = (&mut *own, shared) {
        for (key, value) in shared {
            let field = own.entry(key).or_insert(Value::Null);
            // The controller holds Helm's values as raw JSON, which it cannot merge.
            if key != "valuesObject" || field.is_null() {
                fill_gaps(field, value);
            }
        }
    } else if is_unset(own) {
        own.clone_from(shared);
    }
}

/// Sets a field of `metadata` or `spec`. Null removes it.
fn set(application: &mut Value, section: &str, key: &str, value: &Value) {
    let Some(members) = application.get_mut(section).and_then(Value::as_object_mut) else { return };
    if value.is_null() {
        members.shift_remove(key);
    } else {
        members.insert(key.into(), value.clone());
    }
}

fn apply_patch(application: &mut Value, yaml: &str) -> Result<(), Unexpanded> {
    let patch = parse_yaml(yaml, "the rendered templatePatch")?;
    check_types(&patch)?;
    if has_directive(&patch) || overlaps_in_values(application, &patch) {
        let cause = "its templatePatch needs more than a plain merge";
        return Err(Unexpanded::NotJudged(cause.into()));
    }
    let project = application["spec"]["project"].clone();
    let earlier = application["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
    for section in ["metadata", "spec"] {
        if let Some(target) = application.get_mut(section)
            && patch[section].is_object()
        {
            merge(target, &patch[section]);
        }
    }
    // Finalizers merge, while other lists are replaced.
    if let Some(added) = patch["metadata"]["finalizers"].as_array() {
        let kept = earlier.iter().filter(|finalizer| !added.contains(finalizer));
        set(application, "metadata", "finalizers", &added.iter().chain(kept).cloned().collect());
    }
    // The controller does not let a patch change the project.
    set(application, "spec", "project", &project);
    Ok(())
}

/// Catches the usual slip of a patch: a value without quotes where a string belongs.
fn check_types(patch: &Value) -> Result<(), Unexpanded> {
    let mistyped = |field: &str, expected: &str| {
        Err(Unexpanded::Invalid(format!(
            "{field} of the rendered templatePatch must be {expected}"
        )))
    };
    let is_map = |value: &Value| value.is_null() || value.is_object();
    if !is_map(patch) || !is_map(&patch["metadata"]) || !is_map(&patch["spec"]) {
        return mistyped("each of the top, metadata and spec", "an object");
    }
    for section in ["labels", "annotations"] {
        let map = &patch["metadata"][section];
        let mut values = map.as_object().into_iter().flat_map(Map::values);
        if !is_map(map) || !values.all(|value| value.is_string() || value.is_null()) {
            return mistyped(&format!("metadata.{section}"), "a map of strings");
        }
    }
    Ok(())
}

fn has_directive(patch: &Value) -> bool {
    let directives = ["$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];
    match patch {
        Value::Array(items) => items.iter().any(has_directive),
        Value::Object(members) => members.iter().any(|(key, value)| {
            directives.iter().any(|directive| key.starts_with(directive)) || has_directive(value)
        }),
        _ => false,
    }
}

/// A strategic merge needs a schema to enter a map or a list, and Helm's values have none.
fn overlaps_in_values(application: &Value, patch: &Value) -> bool {
    let pointer = "/spec/source/helm/valuesObject";
    let (Some(old), Some(Value::Object(new))) =
        (application.pointer(pointer), patch.pointer(pointer))
    else {
        return false;
    };
    new.iter().any(|(key, value)| {
        (value.is_object() && old[key].is_object()) || (value.is_array() && old[key].is_array())
    })
}

fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        target.clone_from(patch);
        return;
    };
    let mut members = match target.take() {
        Value::Object(members) => members,
        _ => Map::new(),
    };
    for (key, change) in changes {
        if change.is_null() {
            members.shift_remove(key);
        } else {
            merge(members.entry(key).or_insert(Value::Null), change);
        }
    }
    *target = members.into();
}
