//! The objects that a workload's controller would create: its pods, and what stands between.

use std::sync::LazyLock;

use doorward_engine::Engine;
use doorward_object::json::{FieldPath, Json, JsonKind};
use doorward_object::review::Operation;
use doorward_object::schema::TypeName;
use serde_json::{Value, json};

use super::defaults::{Unknown, child, put};
use super::findings::ChildOrigin;
use super::lifecycle::{self, GENERATED_SUFFIX, UID};
use super::{Served, User, Write, decode};

static POD: LazyLock<Served> = LazyLock::new(|| Served::namespaced("v1", "Pod", "pods"));
static CLAIM: LazyLock<Served> =
    LazyLock::new(|| Served::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims"));
static REPLICA_SET: LazyLock<Served> =
    LazyLock::new(|| Served::namespaced("apps/v1", "ReplicaSet", "replicasets"));
static JOB: LazyLock<Served> = LazyLock::new(|| Served::namespaced("batch/v1", "Job", "jobs"));

/// A placeholder for the hash of a pod template.
const HASH: &str = "5d8f7c9b64";
const HASH_LABEL: &str = "pod-template-hash";

const TEMPLATE: &[&str] = &["spec", "template"];

/// A placeholder for the minute at which a CronJob starts a Job.
const MINUTE: &str = "29000000";

/// Each kind of workload: its group, the path of its template, and the kind that owns its pods.
/// The custom kinds are those whose controllers take the template as it is written.
const WORKLOADS: [(&str, &str, &[&str], &str); 13] = [
    ("apps", "Deployment", TEMPLATE, "ReplicaSet"),
    ("apps", "StatefulSet", TEMPLATE, "StatefulSet"),
    ("apps", "DaemonSet", TEMPLATE, "DaemonSet"),
    ("apps", "ReplicaSet", TEMPLATE, "ReplicaSet"),
    ("batch", "Job", TEMPLATE, "Job"),
    ("batch", "CronJob", &["spec", "jobTemplate", "spec", "template"], "Job"),
    ("", "ReplicationController", TEMPLATE, "ReplicationController"),
    ("argoproj.io", "Rollout", TEMPLATE, "ReplicaSet"),
    ("apps.kruise.io", "CloneSet", TEMPLATE, "CloneSet"),
    ("apps.kruise.io", "StatefulSet", TEMPLATE, "StatefulSet"),
    ("apps.kruise.io", "DaemonSet", TEMPLATE, "DaemonSet"),
    ("apps.kruise.io", "BroadcastJob", TEMPLATE, "BroadcastJob"),
    ("keda.sh", "ScaledJob", &["spec", "jobTargetRef", "template"], "Job"),
];

/// A write that a controller makes.
pub(super) struct Child {
    pub made: ChildOrigin,
    pub write: Write<'static>,
}

impl Child {
    fn new(
        served: &'static Served,
        mut object: Value,
        path: FieldPath,
        controller: &str,
        namespace: &str,
    ) -> Self {
        // Only the defaults of a CRD can fail, and controllers make built-in kinds.
        let _ = decode::receive(&mut object, served, namespace, Unknown::Kept);
        let user = service_account("kube-system", &format!("{controller}-controller"));
        Self {
            made: ChildOrigin { kind: served.kind.resource.kind(), path },
            write: Write::creation(served, object, user),
        }
    }
}

fn service_account(namespace: &str, name: &str) -> User {
    User {
        name: format!("system:serviceaccount:{namespace}:{name}"),
        groups: vec![
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}"),
        ],
    }
}

fn workload(
    served: &Served,
) -> Option<(&'static str, &'static str, &'static [&'static str], &'static str)> {
    WORKLOADS.into_iter().find(|&(group, name, ..)| served.is(group, name))
}

pub(crate) fn is_workload(served: &Served) -> bool {
    workload(served).is_some()
}

pub(crate) fn has_workloads(group: &str) -> bool {
    WORKLOADS.iter().any(|(own_group, ..)| *own_group == group)
}

pub(crate) fn pod_kind() -> &'static Served {
    &POD
}

pub(super) fn claim_kind() -> &'static Served {
    &CLAIM
}

/// The kind that this workload's controller creates, if that in turn creates the pods.
pub(super) fn kind_between(served: &Served) -> Option<&'static Served> {
    match workload(served)?.1 {
        "Deployment" => Some(&REPLICA_SET),
        "CronJob" => Some(&JOB),
        _ => None,
    }
}

/// Whether any policy judges something that this kind's controller creates.
pub(crate) fn has_judged_children(served: &Served, engine: &Engine) -> bool {
    let claims = served.is("apps", "StatefulSet").then(claim_kind);
    let mut children =
        [is_workload(served).then(pod_kind), claims, kind_between(served)].into_iter().flatten();
    children.any(|child| engine.judges(&child.kind, Operation::Create))
}

/// Whether the object is a ReplicaSet or a Job that another workload made. The findings about their
/// pods are reported on that owner.
pub(super) fn has_judged_owner(served: &Served, object: Json<'_>) -> bool {
    let own = served.kind.resource.kind();
    let mut owners =
        object.find(&["metadata", "ownerReferences"]).into_iter().flat_map(Json::items);
    owners.any(|owner| {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|key| owner.find_str(&[key]).unwrap_or_default());
        let of = TypeName::new(&api_version, &kind);
        of.kind != own
            && WORKLOADS.iter().any(|&(group, kind, _, pod_owner)| {
                (group, kind, pod_owner) == (of.group, of.kind, own)
            })
    })
}

fn name_of(object: Json<'_>) -> String {
    let stated = |member| object.find_str(&["metadata", member]);
    stated("name")
        .unwrap_or_else(|| stated("generateName").unwrap_or_default() + GENERATED_SUFFIX)
        .into_owned()
}

fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": UID, "controller": true, "blockOwnerDeletion": true}])
}

/// The ReplicaSet of a Deployment, or a Job of a CronJob.
pub(super) fn between(served: &Served, object: Json<'_>, namespace: &str) -> Option<Child> {
    let name = name_of(object);
    let part = |members: &[&str]| object.find(members).and_then(Json::to_tree);
    if served.is("batch", "CronJob") {
        let template = part(&["spec", "jobTemplate"])?;
        let metadata = json!({
            "name": format!("{name}-{MINUTE}"),
            "labels": template["metadata"]["labels"],
            "annotations": template["metadata"]["annotations"],
            "ownerReferences": owned_by("batch/v1", "CronJob", &name),
        });
        let job = json!({"metadata": metadata, "spec": template["spec"]});
        return Some(Child::new(&JOB, job, ["spec", "jobTemplate"].into(), "cronjob", namespace));
    }
    let mut spec = part(&["spec"])?;
    spec.as_object_mut()?.retain(|name, _| {
        matches!(&**name, "replicas" | "minReadySeconds" | "selector" | "template")
    });
    put(child(child(&mut spec, "selector"), "matchLabels"), HASH_LABEL, || HASH.into());
    put(child(child(child(&mut spec, "template"), "metadata"), "labels"), HASH_LABEL, || {
        HASH.into()
    });
    let mut metadata = json!({
        "name": format!("{name}-{HASH}"),
        "labels": spec["template"]["metadata"]["labels"],
        "annotations": part(&["metadata", "annotations"]),
        "ownerReferences": owned_by("apps/v1", "Deployment", &name),
    });
    put(child(&mut metadata, "annotations"), "deployment.kubernetes.io/revision", || "1".into());
    Some(Child::new(
        &REPLICA_SET,
        json!({"metadata": metadata, "spec": spec}),
        FieldPath::root(),
        "deployment",
        namespace,
    ))
}

/// The claims of a StatefulSet's first pod.
pub(super) fn claims_of(served: &Served, object: Json<'_>, namespace: &str) -> Vec<Child> {
    let Some(spec) = object.get("spec").filter(|_| served.is("apps", "StatefulSet")) else {
        return Vec::new();
    };
    let pod = format!("{}-{}", name_of(object), first_ordinal(spec));
    let templates = spec.get("volumeClaimTemplates").into_iter().flat_map(Json::items).enumerate();
    let claims = templates.filter_map(|(place, template)| {
        let mut claim = template.to_tree().filter(Value::is_object)?;
        let metadata = child(&mut claim, "metadata");
        metadata.as_object_mut()?.insert(
            "name".to_owned(),
            format!("{}-{pod}", template.find_str(&["metadata", "name"])?).into(),
        );
        for (key, value) in
            spec.find(&["selector", "matchLabels"]).into_iter().flat_map(Json::members)
        {
            child(metadata, "labels").as_object_mut()?.insert(key.into_owned(), value.to_tree()?);
        }
        let path = FieldPath::from(["spec", "volumeClaimTemplates"]).index(place);
        Some(Child::new(&CLAIM, claim, path, "statefulset", namespace))
    });
    claims.collect()
}

fn first_ordinal(set: Json<'_>) -> i64 {
    set.find(&["ordinals", "start"]).and_then(Json::as_i64).unwrap_or(0)
}

/// A pod of a workload's template. `at` is the place of the workload in the manifest.
pub(super) fn pod_of(
    served: &Served,
    object: Json<'_>,
    at: FieldPath,
    namespace: &str,
) -> Option<Child> {
    let (_, name_of_kind, path, owner_kind) = workload(served)?;
    let template = object.find(path).filter(|template| template.kind() == JsonKind::Object)?;
    // Such a Rollout takes its pods from a Deployment.
    if name_of_kind == "Rollout" && object.find(&["spec", "workloadRef"]).is_some() {
        return None;
    }
    let owner = match (name_of_kind, name_of(object)) {
        ("Deployment" | "Rollout", name) => format!("{name}-{HASH}"),
        ("ScaledJob", name) => format!("{name}-{GENERATED_SUFFIX}"),
        ("CronJob", name) => format!("{name}-{MINUTE}"),
        (_, name) => name,
    };
    let owner_version = match owner_kind {
        "ReplicaSet" => "apps/v1".to_owned(),
        "Job" => "batch/v1".to_owned(),
        _ => served.kind.type_name().api_version(),
    };
    let part = |members: &[&str]| template.find(members).and_then(Json::to_tree);
    let mut pod = json!({"metadata": {
        "generateName": format!("{owner}-"),
        "labels": part(&["metadata", "labels"]),
        "annotations": part(&["metadata", "annotations"]),
        "finalizers": part(&["metadata", "finalizers"]),
        "ownerReferences": owned_by(&owner_version, owner_kind, &owner),
    }});
    pod["spec"] = part(&["spec"]).into();
    let controller = mark(&mut pod, name_of_kind, &owner, object.find(&path[..path.len() - 1])?);
    let path = path.iter().fold(at, |at, &name| at.member(name));
    let mut pod = Child::new(&POD, pod, path, controller, namespace);
    if served.kind.resource.group() == "apps.kruise.io" {
        pod.write.user = service_account("kruise-system", "kruise-manager");
    }
    Some(pod)
}

/// Adds the labels and fields that the controller adds to a pod, and returns the controller's name.
/// `spec` is the object that holds the template.
fn mark(pod: &mut Value, kind: &str, owner: &str, spec: Json<'_>) -> &'static str {
    let labels = child(child(pod, "metadata"), "labels");
    let mut label = |key: &str, value: &str| put(labels, key, || value.into());
    match kind {
        "Deployment" => label(HASH_LABEL, HASH),
        "Rollout" => label("rollouts-pod-template-hash", HASH),
        "CloneSet" => {
            label("controller-revision-hash", &format!("{owner}-{HASH}"));
            give_claims(child(pod, "spec"), &format!("{owner}-{GENERATED_SUFFIX}"), spec);
        }
        "ReplicationController" => return "replication",
        "DaemonSet" => {
            label("controller-revision-hash", HASH);
            label("pod-template-generation", "1");
            return "daemon-set";
        }
        "StatefulSet" => {
            let first = first_ordinal(spec);
            let name = format!("{owner}-{first}");
            label("controller-revision-hash", &format!("{owner}-{HASH}"));
            label("statefulset.kubernetes.io/pod-name", &name);
            label("apps.kubernetes.io/pod-index", &first.to_string());
            put(child(pod, "metadata"), "name", || name.as_str().into());
            give_identity(child(pod, "spec"), &name, spec);
            return "statefulset";
        }
        "Job" | "CronJob" | "ScaledJob" => {
            if spec.find_str(&["completionMode"]).as_deref() == Some("Indexed") {
                label("batch.kubernetes.io/job-completion-index", "0");
            }
            if spec.get("manualSelector").and_then(Json::as_bool) != Some(true) {
                lifecycle::label_for_job(labels, &owner.into());
            }
            return "job";
        }
        _ => {}
    }
    "replicaset"
}

/// Gives a StatefulSet's pod its host name, and a volume for each claim template.
fn give_identity(pod_spec: &mut Value, name: &str, set: Json<'_>) {
    put(pod_spec, "hostname", || name.into());
    put(pod_spec, "subdomain", || set.find_str(&["serviceName"]).into());
    give_claims(pod_spec, name, set);
}

fn give_claims(pod_spec: &mut Value, name: &str, set: Json<'_>) {
    put(pod_spec, "volumes", || json!([]));
    let Some(volumes) = pod_spec.get_mut("volumes").and_then(Value::as_array_mut) else { return };
    let claims = set.get("volumeClaimTemplates").into_iter().flat_map(Json::items);
    for claim in claims.filter_map(|claim| claim.find_str(&["metadata", "name"])) {
        volumes.retain(|volume| volume["name"] != *claim);
        let source = json!({"claimName": format!("{claim}-{name}")});
        volumes.push(json!({"name": claim, "persistentVolumeClaim": source}));
    }
}
