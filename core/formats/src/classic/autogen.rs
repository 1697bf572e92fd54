//! Writes the twins of a rule on pods, which judge the templates in their controllers.

use doorward_object::json::Json;
use doorward_object::schema::TypeName;
use doorward_object::work::{Account, Allowance, Meter};
use serde_json::{Value, json};

use super::matching::KindSelector;

const ANNOTATION: &str = "pod-policies.kyverno.io/autogen-controllers";
const MAX_NAME_BYTES: usize = 63;

const CONTROLLERS: [&str; 7] = [
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "apps/v1/ReplicaSet",
    "apps/v1/StatefulSet",
    "batch/v1/Job",
    "v1/ReplicationController",
    CRON_JOB,
];
const CRON_JOB: &str = "batch/v1/CronJob";

/// The controllers that the policy's rules get twins for.
pub(super) fn controllers(policy: Json<'_>, rules: &[Value]) -> Vec<&'static str> {
    let names_one = |filter: &Value| {
        let resources = &filter["resources"];
        let is_given = |key: &&str| {
            !resources[key].is_null() && resources[key] != "" && resources[key] != json!([])
        };
        ["name", "names", "selector", "annotations"].iter().any(is_given)
            || kinds_of(filter).count() > 1 && has_pod(filter)
    };
    let has_json_patch = |mutate: &Value| {
        std::iter::once(mutate)
            .chain(items(&mutate["foreach"]))
            .any(|part| part["patchesJson6902"].is_string())
    };
    let is_unfit = |rule: &Value| {
        has_json_patch(&rule["mutate"])
            || filters(&rule["match"]).chain(filters(&rule["exclude"])).any(names_one)
    };
    // Kyverno takes only the bare name of a kind for a sign that twins are needed.
    let is_plain = |kind: &str| {
        kind == "Pod" || CONTROLLERS.iter().any(|known| known.rsplit('/').next() == Some(kind))
    };
    let is_needed = |rule: &Value| {
        filters(&rule["match"]).chain(filters(&rule["exclude"])).flat_map(kinds_of).any(is_plain)
    };
    if rules.iter().any(is_unfit) || !rules.iter().any(is_needed) {
        return Vec::new();
    }
    let listed = policy.find_str(&["metadata", "annotations", ANNOTATION]).unwrap_or("all".into());
    let is_listed = |known: &&str| {
        listed == "all" || listed.split(',').any(|kind| known.rsplit('/').next() == Some(kind))
    };
    CONTROLLERS.into_iter().filter(is_listed).collect()
}

/// The rule for the controllers that have a pod's template in their `spec`, and the one for CronJobs.
pub(super) fn twins(rule: &Value, controllers: &[&str]) -> Vec<Value> {
    let name = rule["name"].as_str().unwrap_or_default();
    let excludes_others = filters(&rule["exclude"]).flat_map(kinds_of).next().is_some()
        && !filters(&rule["exclude"]).any(has_pod);
    if name.starts_with("autogen-") || !filters(&rule["match"]).any(has_pod) || excludes_others {
        return Vec::new();
    }
    let (cron, others): (Vec<&str>, Vec<&str>) =
        controllers.iter().partition(|kind| **kind == CRON_JOB);
    let variants = [
        ("autogen-", others, &["spec", "template"][..]),
        ("autogen-cronjob-", cron, &["spec", "jobTemplate", "spec", "template"]),
    ];
    let wanted = variants.into_iter().filter(|(_, kinds, _)| !kinds.is_empty());
    wanted
        .filter_map(|(prefix, kinds, path)| {
            twin(rule.clone(), &format!("{prefix}{name}"), &kinds, path)
        })
        .collect()
}

fn twin(mut rule: Value, name: &str, kinds: &[&str], path: &[&str]) -> Option<Value> {
    rule["name"] = name[..name.floor_char_boundary(MAX_NAME_BYTES)].into();
    for block in ["match", "exclude"] {
        let Some(block) = rule.get_mut(block) else { continue };
        retarget(block, kinds);
        for list in ["any", "all"] {
            items_mut(block, list).for_each(|filter| retarget(filter, kinds));
        }
    }
    // Kyverno tries the twin of a validation only on the kinds that it is made for.
    if rule.get("validate").is_some()
        && let Some(Value::Array(filters)) = rule.pointer_mut("/match/any")
    {
        filters.retain_mut(|filter| narrow(filter, kinds));
    }
    let wrap = |pod: &mut Value| {
        *pod = path.iter().rev().fold(pod.take(), |inner, step| json!({*step: inner}))
    };
    if let Some(validate) = rule.get_mut("validate") {
        validate.get_mut("pattern").into_iter().for_each(wrap);
        items_mut(validate, "anyPattern").for_each(wrap);
    }
    if let Some(mutate) = rule.get_mut("mutate") {
        mutate.get_mut("patchStrategicMerge").into_iter().for_each(wrap);
        // Kyverno's twins have no order and no inner loops.
        if let Some(Value::Array(entries)) = mutate.get_mut("foreach") {
            entries.retain(|each| each.get("patchStrategicMerge").is_some());
            for each in entries.iter_mut().filter_map(Value::as_object_mut) {
                each.retain(|key, _| key != "order" && key != "foreach");
                each.get_mut("patchStrategicMerge").into_iter().for_each(wrap);
            }
            entries.first()?;
        }
    }
    let start = if rule["validate"]["cel"].is_null() { "request." } else { "" };
    let mut text = rule.to_string();
    for part in ["spec", "metadata"] {
        for object in ["object", "oldObject"] {
            text = text.replace(
                &format!("{start}{object}.{part}"),
                &format!("{start}{object}.{}.{part}", path.join(".")),
            );
        }
    }
    serde_json::from_str(&text).ok()
}

/// A filter on another kind stays as it is, as in Kyverno, whose twin for CronJobs takes every filter.
fn retarget(filter: &mut Value, kinds: &[&str]) {
    let is_taken = has_pod(filter) || kinds == [CRON_JOB] && kinds_of(filter).next().is_some();
    if is_taken {
        set_kinds(filter, kinds);
    }
}

/// Takes all but these kinds out of a filter. Returns whether any is left.
fn narrow(filter: &mut Value, kinds: &[&str]) -> bool {
    let account = Account::new(Allowance::Full);
    let meter = Meter::new(&account);
    let is_named = |controller: &&str| {
        let (api_version, kind) = controller.rsplit_once('/').unwrap_or_default();
        let of = TypeName::new(api_version, kind);
        kinds_of(filter)
            .filter_map(KindSelector::parse)
            .any(|selector| selector.matches(of, "", &meter).unwrap_or(true))
    };
    let has_kinds = kinds_of(filter).next().is_some();
    let left = Vec::from_iter(kinds.iter().copied().filter(|kind| !has_kinds || is_named(kind)));
    set_kinds(filter, &left);
    !left.is_empty()
}

/// A filter of the wrong shape is left to the reader, which reports it.
fn set_kinds(filter: &mut Value, kinds: &[&str]) {
    let Some(filter) = filter.as_object_mut() else { return };
    let resources = filter.entry("resources").or_insert(json!({}));
    if let Some(resources) = resources.as_object_mut() {
        resources.insert("kinds".to_owned(), kinds.into());
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn items_mut<'v>(
    outer: &'v mut Value,
    list: &str,
) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    outer.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn filters(block: &Value) -> impl Iterator<Item = &Value> {
    items(&block["any"]).chain(items(&block["all"])).chain([block])
}

fn kinds_of(filter: &Value) -> impl Iterator<Item = &str> {
    items(&filter["resources"]["kinds"]).filter_map(Value::as_str)
}

fn has_pod(filter: &Value) -> bool {
    kinds_of(filter).filter_map(KindSelector::parse).any(|selector| selector.kind == "Pod")
}
