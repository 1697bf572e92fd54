//! What objects get from a PriorityClass, a RuntimeClass, a StorageClass or an IngressClass.

use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::Field;
use doorward_object::json::Json;
use doorward_object::kubernetes::objects::SYSTEM_PRIORITIES;
use doorward_object::schema::Resource;
use doorward_object::text;
use serde_json::Value;

use super::{PluginLookups, READ};
use crate::apiserver::defaults::{child, items, push, put};

const PREEMPTS: &str = "PreemptLowerPriority";

fn named(
    resource: &Resource,
    name: &str,
    cluster: &PluginLookups<'_>,
) -> Option<Option<StoredObject>> {
    Some(cluster.find(&Query::all(resource).named(name))?.pop())
}

/// What a PriorityClass gives to its pods.
struct Priority {
    class: Option<String>,
    value: i64,
    preemption: String,
}

impl Priority {
    fn of(class: &StoredObject) -> Self {
        Self {
            class: Some(class.name().into_owned()),
            value: class.json().get("value").and_then(Json::as_i64).unwrap_or(0),
            preemption: class
                .json()
                .find_str(&["preemptionPolicy"])
                .unwrap_or(PREEMPTS.into())
                .into_owned(),
        }
    }

    /// The priority of a pod that names this class or none. Returns `None` if that is not known.
    fn find(class: Option<&str>, cluster: &PluginLookups<'_>) -> Option<Self> {
        let plain =
            |value| Self { class: class.map(str::to_owned), value, preemption: PREEMPTS.into() };
        let Some(name) = class else {
            let all = cluster.find(&Query::all(&READ.priority_classes))?;
            let defaults = all.iter().filter(|class| {
                class.json().get("globalDefault").and_then(Json::as_bool) == Some(true)
            });
            return Some(
                defaults.map(Self::of).min_by_key(|class| class.value).unwrap_or(plain(0)),
            );
        };
        match SYSTEM_PRIORITIES.iter().find(|(known, _)| *known == name) {
            Some(&(_, value)) => Some(plain(value)),
            None => named(&READ.priority_classes, name, cluster)?.as_ref().map(Self::of),
        }
    }
}

pub(super) fn set_priority(spec: &mut Value, cluster: &PluginLookups<'_>) {
    let Some(priority) = Priority::find(spec["priorityClassName"].as_str(), cluster) else {
        return;
    };
    if let Some(class) = priority.class {
        put(spec, "priorityClassName", || class.into());
    }
    put(spec, "priority", || priority.value.into());
    put(spec, "preemptionPolicy", || priority.preemption.into());
}

pub(super) fn apply_runtime_class(spec: &mut Value, cluster: &PluginLookups<'_>) {
    let class = spec["runtimeClassName"]
        .as_str()
        .and_then(|name| named(&READ.runtime_classes, name, cluster)?);
    let Some(class) = class.and_then(|class| class.json().to_tree()) else { return };
    if let Some(overhead) = class["overhead"].get("podFixed") {
        put(spec, "overhead", || overhead.clone());
    }
    for (key, value) in class["scheduling"]["nodeSelector"].as_object().into_iter().flatten() {
        put(child(spec, "nodeSelector"), key, || value.clone());
    }
    for toleration in class["scheduling"]["tolerations"].as_array().into_iter().flatten() {
        if !items(spec, "tolerations").any(|own| own == toleration) {
            push(spec, "tolerations", toleration.clone());
        }
    }
}

/// Checks the fields that only a class may set. A class that is missing is reported only if the
/// state stands for the whole cluster.
pub(super) fn check_pod(spec: Field<'_>, cluster: &PluginLookups<'_>) {
    let must_exist = |resource: &Resource, name: Field<'_>| {
        if let Some(given) =
            name.as_str().filter(|given| !given.is_empty() && cluster.state.is_complete())
            && named(resource, &given, cluster).is_some_and(|found| found.is_none())
        {
            name.invalid(format_args!(
                "the cluster's state has no {} {}",
                resource.kind(),
                text::quoted(&given)
            ));
        }
    };
    let class = spec.get("priorityClassName");
    match Priority::find(class.as_str().as_deref(), cluster) {
        None => must_exist(&READ.priority_classes, class),
        Some(priority) if priority.class.is_some() || cluster.state.is_complete() => {
            let value = spec.get("priority");
            let preemption = spec.get("preemptionPolicy");
            if value.as_i64().is_some_and(|given| given != priority.value) {
                value.invalid(format_args!(
                    "must be left out, or be {} as the priority class says",
                    priority.value
                ));
            }
            if preemption.as_str().is_some_and(|given| given != priority.preemption) {
                preemption.invalid(format_args!(
                    "must be left out, or be {} as the priority class says",
                    priority.preemption
                ));
            }
        }
        Some(_) => {}
    }
    must_exist(&READ.runtime_classes, spec.get("runtimeClassName"));
    if !spec.get("runtimeClassName").is_set() {
        spec.get("overhead").forbid("may be set only by a RuntimeClass");
    }
}

/// The name of the class that has one of these annotations. Of several, the newest one counts.
fn default_class(
    resource: &Resource,
    marks: &[&str],
    cluster: &PluginLookups<'_>,
) -> Option<String> {
    let is_default = |class: &&StoredObject| {
        marks.iter().any(|mark| {
            class.json().find_str(&["metadata", "annotations", mark]).as_deref() == Some("true")
        })
    };
    let age = |class: &&StoredObject| {
        let created = class.json().find_str(&["metadata", "creationTimestamp"]).map(String::from);
        (created, std::cmp::Reverse(class.name().into_owned()))
    };
    cluster
        .all(resource)
        .iter()
        .filter(is_default)
        .max_by_key(age)
        .map(|class| class.name().into_owned())
}

fn set_class(
    object: &mut Value,
    field: &str,
    annotation: &str,
    default: impl FnOnce() -> Option<String>,
) {
    if object["spec"].get(field).is_none()
        && object["metadata"]["annotations"].get(annotation).is_none()
        && let Some(class) = default()
    {
        put(child(object, "spec"), field, || class.into());
    }
}

pub(super) fn set_storage_class(claim: &mut Value, cluster: &PluginLookups<'_>) {
    const MARKS: [&str; 2] = [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ];
    set_class(claim, "storageClassName", "volume.beta.kubernetes.io/storage-class", || {
        default_class(&READ.storage_classes, &MARKS, cluster)
    });
}

pub(super) fn set_ingress_class(ingress: &mut Value, cluster: &PluginLookups<'_>) {
    const MARKS: [&str; 1] = ["ingressclass.kubernetes.io/is-default-class"];
    set_class(ingress, "ingressClassName", "kubernetes.io/ingress.class", || {
        default_class(&READ.ingress_classes, &MARKS, cluster)
    });
}
