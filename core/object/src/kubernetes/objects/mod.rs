//! The API server's validation of whole objects, which have their defaults by then.

mod api_service;
mod autoscaler;
mod config;
mod cron;
mod csi_driver;
mod endpoints;
mod flow_control;
mod job;
mod lease;
mod limits;
mod network;
mod pod;
mod rbac;
mod runtime_class;
mod service;
mod storage;
mod webhook;
mod workload;

pub(super) use config::decoded;
pub use limits::SYSTEM_PRIORITIES;
pub use webhook::{WEBHOOK_CLIENT, WILDCARDS_OF_RULE};

use super::Check::{self, With};
use super::addresses::strict;
use super::change::Change;
use super::metadata::{self, Finalizers};
use super::names::{LABEL, LETTER_LABEL, PATH_SEGMENT, SUBDOMAIN};
use super::{Form, Gate, pod_gates};
use crate::field::Field;
use crate::json::Json;
use crate::schema::{BuiltIn, KubernetesVersion, TypeName};

/// The rules for one version of a kind.
struct Rules {
    api_version: &'static str,
    kind: &'static str,
    name: Form,
    finalizers: Finalizers,
    table: Check,
    /// The rules that differ between releases, such as those of a pod template.
    by_version: fn(Field<'_>, KubernetesVersion),
    /// The path of the pod's `spec`, in a kind that has one.
    pod_spec: Option<&'static [&'static str]>,
    /// The rules for any write that need more than the object: the stored one, or the release.
    on_write: fn(Change<'_>),
    /// The rules that only a new object must meet.
    on_create: Check,
    on_update: fn(Change<'_>),
}

/// The rules of a kind whose name is a DNS name, and of which nothing else is checked yet.
const fn kind(api_version: &'static str, kind: &'static str) -> Rules {
    Rules {
        api_version,
        kind,
        name: SUBDOMAIN,
        finalizers: Finalizers::NeedDomain,
        table: Check::All(&[]),
        by_version: |_, _| {},
        pod_spec: None,
        on_write: |_| {},
        on_create: Check::All(&[]),
        on_update: |_| {},
    }
}

const IN_WORKLOAD: Option<&[&str]> = Some(&["spec", "template", "spec"]);

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io/v1";
const NETWORKING: &str = "networking.k8s.io/v1";

#[rustfmt::skip]
const KINDS: &[Rules] = &[
    Rules { by_version: pod::check, pod_spec: Some(&["spec"]), on_create: With(pod::check_new), on_update: pod::update, ..kind("v1", "Pod") },
    Rules { by_version: workload::pod_template, pod_spec: Some(&["template", "spec"]), ..kind("v1", "PodTemplate") },
    Rules { by_version: workload::replication_controller, pod_spec: IN_WORKLOAD, ..kind("v1", "ReplicationController") },
    Rules { by_version: workload::deployment, pod_spec: IN_WORKLOAD, on_update: workload::keep_selector, ..kind("apps/v1", "Deployment") },
    Rules { by_version: workload::replica_set, pod_spec: IN_WORKLOAD, on_update: workload::keep_selector, ..kind("apps/v1", "ReplicaSet") },
    Rules { by_version: workload::daemon_set, pod_spec: IN_WORKLOAD, on_update: workload::keep_selector, ..kind("apps/v1", "DaemonSet") },
    Rules { name: LABEL, by_version: workload::stateful_set, pod_spec: IN_WORKLOAD, on_write: workload::most_unavailable, on_create: workload::NEW_STATEFUL_SET, on_update: workload::update_stateful_set, ..kind("apps/v1", "StatefulSet") },
    Rules { by_version: job::check, pod_spec: IN_WORKLOAD, on_update: job::update, ..kind("batch/v1", "Job") },
    Rules { by_version: job::check_cron_job, on_write: cron::check_schedule, pod_spec: Some(&["spec", "jobTemplate", "spec", "template", "spec"]), on_create: job::NEW_CRON_JOB, ..kind("batch/v1", "CronJob") },
    Rules { name: LETTER_LABEL, table: service::SERVICE, on_write: strict::service, on_update: service::update, ..kind("v1", "Service") },
    Rules { table: network::INGRESS, on_write: network::service_names, on_create: With(network::class_is_given_once), ..kind(NETWORKING, "Ingress") },
    Rules { table: network::INGRESS_CLASS, on_update: network::update_class, ..kind(NETWORKING, "IngressClass") },
    Rules { table: network::NETWORK_POLICY, on_write: strict::network_policy, ..kind(NETWORKING, "NetworkPolicy") },
    Rules { table: With(config::config_map), on_update: config::keep_if_immutable, ..kind("v1", "ConfigMap") },
    Rules { table: With(config::secret), on_update: config::update_secret, ..kind("v1", "Secret") },
    Rules { name: LABEL, table: config::NAMESPACE, ..kind("v1", "Namespace") },
    Rules { table: storage::CLAIM, on_update: storage::update_claim, ..kind("v1", "PersistentVolumeClaim") },
    Rules { table: storage::VOLUME, on_update: storage::update_volume, ..kind("v1", "PersistentVolume") },
    Rules { table: storage::CLASS, on_update: storage::update_class, ..kind("storage.k8s.io/v1", "StorageClass") },
    Rules { name: PATH_SEGMENT, table: With(rbac::role), on_create: rbac::NEW, ..kind(RBAC, "Role") },
    Rules { name: PATH_SEGMENT, table: With(rbac::role), on_create: rbac::NEW, ..kind(RBAC, "ClusterRole") },
    Rules { name: PATH_SEGMENT, table: With(rbac::binding), on_create: rbac::NEW, on_update: rbac::update, ..kind(RBAC, "RoleBinding") },
    Rules { name: PATH_SEGMENT, table: With(rbac::binding), on_create: rbac::NEW, on_update: rbac::update, ..kind(RBAC, "ClusterRoleBinding") },
    Rules { table: autoscaler::V1, on_write: autoscaler::check, ..kind("autoscaling/v1", "HorizontalPodAutoscaler") },
    Rules { table: autoscaler::V2, on_write: autoscaler::check, ..kind("autoscaling/v2", "HorizontalPodAutoscaler") },
    Rules { name: PATH_SEGMENT, finalizers: Finalizers::Any, table: limits::BUDGET, ..kind("policy/v1", "PodDisruptionBudget") },
    Rules { table: limits::QUOTA, on_update: limits::update_quota, ..kind("v1", "ResourceQuota") },
    Rules { table: limits::LIMIT_RANGE, ..kind("v1", "LimitRange") },
    Rules { table: limits::PRIORITY_CLASS, on_update: limits::update_priority_class, ..kind("scheduling.k8s.io/v1", "PriorityClass") },
    Rules { finalizers: Finalizers::Any, table: webhook::CONFIGURATION, ..kind(ADMISSION, "MutatingWebhookConfiguration") },
    Rules { finalizers: Finalizers::Any, table: webhook::CONFIGURATION, ..kind(ADMISSION, "ValidatingWebhookConfiguration") },
    Rules { finalizers: Finalizers::Any, ..kind(ADMISSION, "ValidatingAdmissionPolicy") },
    Rules { finalizers: Finalizers::Any, ..kind(ADMISSION, "ValidatingAdmissionPolicyBinding") },
    Rules { finalizers: Finalizers::Any, ..kind("apiextensions.k8s.io/v1", "CustomResourceDefinition") },
    kind("v1", "Node"),
    kind("v1", "ServiceAccount"),
    kind("apps/v1", "ControllerRevision"),
    Rules { on_write: endpoints::check, ..kind("v1", "Endpoints") },
    Rules { table: endpoints::SLICE, on_write: endpoints::check_slice, on_update: endpoints::update_slice, ..kind("discovery.k8s.io/v1", "EndpointSlice") },
    Rules { name: PATH_SEGMENT, finalizers: Finalizers::Any, table: api_service::API_SERVICE, ..kind("apiregistration.k8s.io/v1", "APIService") },
    Rules { finalizers: Finalizers::Any, table: lease::LEASE, ..kind("coordination.k8s.io/v1", "Lease") },
    Rules { finalizers: Finalizers::Any, table: runtime_class::CLASS, on_update: runtime_class::update, ..kind("node.k8s.io/v1", "RuntimeClass") },
    Rules { table: csi_driver::DRIVER, on_write: csi_driver::check, on_update: csi_driver::update, ..kind("storage.k8s.io/v1", "CSIDriver") },
    Rules { table: flow_control::SCHEMA, on_write: flow_control::check_schema, ..kind(FLOW_CONTROL, "FlowSchema") },
    Rules { on_write: flow_control::check_level, ..kind(FLOW_CONTROL, "PriorityLevelConfiguration") },
];

/// Reports what the API server refuses in an object. Of a kind that has no rules here, only the
/// metadata is checked. `has_definition` says whether a CRD defines the kind.
pub fn validate(
    of: TypeName<'_>,
    has_definition: bool,
    object: Field<'_>,
    old: Option<Json<'_>>,
    version: KubernetesVersion,
) {
    // A stored object keeps its name, even if an older release gave it one that is no longer valid.
    let check_metadata = |name, finalizers| match old {
        Some(_) => metadata::check_all_but_name(object.get("metadata"), finalizers),
        None => metadata::check(object.get("metadata"), name, finalizers),
    };
    if of.group == "admissionregistration.k8s.io"
        && old.is_none()
        && Gate::ManifestBasedAdmissionControlConfig.is_on(version)
    {
        webhook::name_is_not_reserved(object.get("metadata").get("name"));
    }
    let is_for_type = |rules: &&Rules| {
        rules.kind == of.kind && TypeName::new(rules.api_version, rules.kind) == of
    };
    let Some(rules) = KINDS.iter().find(is_for_type) else {
        // A kind without a known CRD may belong to an aggregated server, which has its own names.
        let name =
            if has_definition && BuiltIn::find(of).is_none() { SUBDOMAIN } else { PATH_SEGMENT };
        return check_metadata(name, Finalizers::Any);
    };
    let is_relaxed = of.kind == "Service" && Gate::RelaxedServiceNameValidation.is_on(version);
    check_metadata(if is_relaxed { LABEL } else { rules.name }, rules.finalizers);
    rules.table.apply(object);
    (rules.by_version)(object, version);
    let change = Change { new: object, old, version };
    if let Some(path) = rules.pod_spec {
        pod_gates::check(path.iter().fold(change, |parent, member| parent.get(member)));
    }
    (rules.on_write)(change);
    match old {
        Some(_) => (rules.on_update)(change),
        None => rules.on_create.apply(object),
    }
}
