//! The defaults of pods, workloads and Services that the table of types does not state.

use serde_json::{Value, json};

use super::{child, numbers, other_kinds, pod, priority_levels, put, text};

/// Applies the defaults of a type that are set before its members get their own defaults.
pub(super) fn apply(type_name: &str, value: &mut Value) {
    match short_name(type_name) {
        "PodSpec" => {
            text(value, &[("dnsPolicy", "ClusterFirst"), ("restartPolicy", "Always")]);
            text(value, &[("schedulerName", "default-scheduler")]);
            numbers(value, &[("terminationGracePeriodSeconds", 30)]);
            child(value, "securityContext");
            pod::name_service_account(value);
        }
        "Container" | "EphemeralContainer" => {
            let pull_policy = pod::pull_policy(&value["image"]);
            text(value, &[("imagePullPolicy", pull_policy), ("terminationMessagePolicy", "File")]);
            text(value, &[("terminationMessagePath", "/dev/termination-log")]);
        }
        "Probe" => {
            numbers(value, &[("timeoutSeconds", 1), ("periodSeconds", 10)]);
            numbers(value, &[("successThreshold", 1), ("failureThreshold", 3)]);
        }
        "HTTPGetAction" => text(value, &[("path", "/"), ("scheme", "HTTP")]),
        "ObjectFieldSelector" => text(value, &[("apiVersion", "v1")]),
        "ImageVolumeSource" => {
            let pull_policy = pod::pull_policy(&value["reference"]);
            text(value, &[("pullPolicy", pull_policy)]);
        }
        "Volume"
            if value.as_object().is_some_and(|volume| volume.keys().all(|key| key == "name")) =>
        {
            child(value, "emptyDir");
        }
        "SecretVolumeSource"
        | "ConfigMapVolumeSource"
        | "DownwardAPIVolumeSource"
        | "ProjectedVolumeSource" => numbers(value, &[("defaultMode", 0o644)]),
        "ServiceAccountTokenProjection" => numbers(value, &[("expirationSeconds", 3600)]),
        "HostPathVolumeSource" => text(value, &[("type", "")]),
        "PersistentVolumeClaimSpec" => text(value, &[("volumeMode", "Filesystem")]),
        "PersistentVolumeClaim" => {
            text(value, &[("apiVersion", "v1"), ("kind", "PersistentVolumeClaim")]);
        }
        "PersistentVolumeClaimStatus" => text(value, &[("phase", "Pending")]),
        "ReplicationController" => {
            let labels = value["spec"]["template"]["metadata"]["labels"].clone();
            for (parent, member) in [("spec", "selector"), ("metadata", "labels")] {
                default_to_labels(child(value, parent), member, &labels);
            }
        }
        "DeploymentSpec" => {
            numbers(value, &[("replicas", 1), ("revisionHistoryLimit", 10)]);
            numbers(value, &[("progressDeadlineSeconds", 600)]);
        }
        "DeploymentStrategy" => {
            rolling(value, |update| {
                text(update, &[("maxUnavailable", "25%"), ("maxSurge", "25%")])
            });
        }
        "DaemonSetSpec" => numbers(value, &[("revisionHistoryLimit", 10)]),
        "DaemonSetUpdateStrategy" => {
            rolling(value, |update| numbers(update, &[("maxUnavailable", 1), ("maxSurge", 0)]));
        }
        "RollingUpdateDaemonSet" => numbers(value, &[("maxUnavailable", 0), ("maxSurge", 0)]),
        "ReplicaSetSpec" => numbers(value, &[("replicas", 1)]),
        "StatefulSetSpec" => {
            numbers(value, &[("replicas", 1), ("revisionHistoryLimit", 10)]);
            text(value, &[("podManagementPolicy", "OrderedReady")]);
            child(value, "persistentVolumeClaimRetentionPolicy");
        }
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => {
            text(value, &[("whenDeleted", "Retain"), ("whenScaled", "Retain")]);
        }
        // The API server adds `rollingUpdate` only if the strategy's `type` is not given.
        "StatefulSetUpdateStrategy" if value.get("type").is_none() => rolling(value, |_| {}),
        "RollingUpdateStatefulSetStrategy" => numbers(value, &[("partition", 0)]),
        "Job" => job(value),
        "PodFailurePolicyOnPodConditionsPattern" => text(value, &[("status", "True")]),
        "CronJobSpec" => {
            text(value, &[("concurrencyPolicy", "Allow")]);
            numbers(value, &[("successfulJobsHistoryLimit", 3), ("failedJobsHistoryLimit", 1)]);
            put(value, "suspend", || false.into());
        }
        "ServiceSpec" => service(value),
        "ServicePort" => {
            let port = value["port"].clone();
            if value["targetPort"] == "" {
                value["targetPort"].take();
            }
            put(value, "targetPort", || port);
        }
        // Only a version of EndpointSlice that is no longer served could write this field.
        "Endpoint" => {
            if let Some(members) = value.as_object_mut() {
                members.shift_remove("deprecatedTopology");
            }
        }
        "ExemptPriorityLevelConfiguration" => priority_levels::exempt(value),
        "LimitedPriorityLevelConfiguration" => priority_levels::limited(value),
        "QueuingConfiguration" => priority_levels::queuing(value),
        _ => other_kinds::apply(type_name, value),
    }
}

/// Applies the defaults of a type that are set after its members have their own defaults.
pub(super) fn apply_last(type_name: &str, value: &mut Value) {
    if type_name == "core.v1.Pod" {
        pod::complete(child(value, "spec"));
    }
}

/// The name without its package. This runs for every structure, and `rsplit` costs more to set up.
pub(super) fn short_name(type_name: &str) -> &str {
    &type_name[type_name.bytes().rposition(|byte| byte == b'.').map_or(0, |dot| dot + 1)..]
}

fn rolling(strategy: &mut Value, limit: impl FnOnce(&mut Value)) {
    text(strategy, &[("type", "RollingUpdate")]);
    if strategy["type"] == "RollingUpdate" {
        limit(child(strategy, "rollingUpdate"));
    }
}

/// Gives a map that is absent or empty the labels of a pod template.
fn default_to_labels(parent: &mut Value, member: &str, labels: &Value) {
    if parent[member].as_object().is_none_or(|own| own.is_empty())
        && let Some(parent) = parent.as_object_mut()
    {
        parent.insert(member.to_owned(), labels.clone());
    }
}

/// Fills in the defaults of a Job. The Job template in a CronJob gets none of them.
fn job(job: &mut Value) {
    let labels = job["spec"]["template"]["metadata"]["labels"].clone();
    default_to_labels(child(job, "metadata"), "labels", &labels);
    let spec = child(job, "spec");
    if spec["parallelism"].is_null() {
        numbers(spec, &[("completions", 1), ("parallelism", 1)]);
    }
    let retries = if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX.into() };
    numbers(spec, &[("backoffLimit", retries)]);
    let replacement =
        if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" };
    text(spec, &[("completionMode", "NonIndexed"), ("podReplacementPolicy", replacement)]);
    put(spec, "suspend", || false.into());
    put(spec, "manualSelector", || false.into());
}

fn service(spec: &mut Value) {
    text(spec, &[("type", "ClusterIP"), ("sessionAffinity", "None")]);
    if spec["sessionAffinity"] == "ClientIP" {
        let affinity = child(child(spec, "sessionAffinityConfig"), "clientIP");
        numbers(affinity, &[("timeoutSeconds", 10800)]);
    } else if let Some(members) = spec.as_object_mut() {
        members.shift_remove("sessionAffinityConfig");
    }
    let [is_alias, has_node_port, is_balanced] =
        ["ExternalName", "NodePort", "LoadBalancer"].map(|name| spec["type"] == name);
    if has_node_port || is_balanced || !is_alias && !spec["externalIPs"].is_null() {
        text(spec, &[("externalTrafficPolicy", "Cluster")]);
    }
    if !is_alias {
        text(spec, &[("internalTrafficPolicy", "Cluster")]);
    }
    if is_balanced {
        put(spec, "allocateLoadBalancerNodePorts", || json!(true));
    }
}
