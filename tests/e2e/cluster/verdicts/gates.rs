//! `check --kubernetes-version` against an API server that has the feature gates of that release.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{object, read_by_kubectl};
use doorward_e2e::{eventually, recorded};
use serde_json::{Value, json};

use super::comparison::{Checker, compare_changes, valid_objects};
use super::{Base, difference};

/// Every gate of 1.34 that a later release turns on, including those that seem to bear on no write.
const GATES: [(u32, &str); 3] = [
    (
        35,
        "ClearingNominatedNodeNameAfterBinding ContainerRestartRules \
         DeploymentReplicaSetTerminatingReplicas EnvFiles HostnameOverride \
         HPAConfigurableTolerance ImageVolume InformerResourceVersion KubeletCrashLoopBackOffMax \
         KubeletEnsureSecretPulledImages MutableCSINodeAllocatableCount \
         NominatedNodeNameForExpectation PodTopologyLabelsAdmission \
         UserNamespacesPodSecurityStandards WatchListClient",
    ),
    (
        36,
        "ComponentFlagz ComponentStatusz CustomCPUCFSQuotaPeriod DRAConsumableCapacity \
         DRADeviceBindingConditions DRADeviceTaints DRAExtendedResource DRAPartitionableDevices \
         MutatingAdmissionPolicy NodeLogQuery RelaxedServiceNameValidation ResourceHealthStatus \
         StrictIPCIDRValidation",
    ),
    (
        37,
        "AllowUnsafeMalformedObjectDeletion ClusterTrustBundle ClusterTrustBundleProjection \
         ConcurrentWatchObjectDecode HPAScaleToZero KubeletInUserNamespace \
         MaxUnavailableStatefulSet MemoryQoS PodCertificateRequest SELinuxMount \
         StorageCapacityScoring StorageVersionMigrator UnknownVersionInteroperabilityProxy",
    ),
];

/// Refusals of what is left when the API server has dropped a field whose gate is off.
const AFTER_DROPPING: [&str; 2] = ["must specify a volume type", "must specify one of: `fieldRef`"];

/// The label that names the release whose gates an object is about.
const SINCE: &str = "since";

fn start_as(release: u32) -> Option<ControlPlane> {
    let names = GATES.iter().filter(|(since, _)| *since <= release);
    let gates = names.flat_map(|(_, names)| names.split(' ')).map(|name| format!("{name}=true"));
    ControlPlane::start_with_gates(&Vec::from_iter(gates))
}

fn is_meant_for(object: &Value, release: u32) -> bool {
    let since = object["metadata"]["labels"][SINCE].as_str();
    since.is_none_or(|since| since.parse::<u32>().unwrap() <= release)
}

/// Compares the verdicts on objects at the edges of the rules. Where an object is about a later
/// release, the API server drops some of its fields, so only the verdict counts.
fn compare_borderline_objects(plane: &ControlPlane, release: u32) {
    let checker = Checker::new(plane, release, Vec::new());
    let mut differences = Vec::new();
    let mut base: Option<Base> = None;
    for object in read_by_kubectl(recorded::input("borderline.yaml")) {
        let earlier = base.take().filter(|base| {
            ["apiVersion", "kind"].iter().all(|name| base.object[name] == object[name])
        });
        let base = base.insert(earlier.unwrap_or_else(|| Base::new(plane, object.clone())));
        let theirs = base.dry_create(plane, &object).unwrap();
        let ours = checker.check(&object);
        let found = if is_meant_for(&object, release) {
            difference(&theirs, ours)
        } else if AFTER_DROPPING.iter().any(|refusal| theirs.body.contains(refusal)) {
            None
        } else {
            let agrees = ours.unwrap().is_denied() == (theirs.status != 201);
            (!agrees).then(|| format!("other verdict: {:.400}", theirs.body))
        };
        differences.extend(found.map(|found| format!("{}: {found}", object["metadata"]["name"])));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Compares the verdicts on updates of objects that were stored under older rules.
fn compare_ratcheting(plane: &ControlPlane, release: u32) {
    let balancer = json!({
        "type": "LoadBalancer", "clusterIP": "10.0.0.09", "clusterIPs": ["10.0.0.09"],
        "ports": [{"port": 80, "nodePort": 30080}],
        "externalIPs": ["192.0.2.01"], "loadBalancerSourceRanges": ["192.0.2.7/24"],
    });
    let service = object("v1", "Service", "old", balancer);
    let endpoints = json!({
        "apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "old", "namespace": "default"},
        "subsets": [{"addresses": [{"ip": "192.0.2.01"}]}],
    });
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let zoned = json!({"schedule": "TZ=UTC 0 3 * * *", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let cron_job = object("batch/v1", "CronJob", "old", zoned);
    let stored =
        [("services/specs", &service), ("services/endpoints", &endpoints), ("cronjobs", &cron_job)];
    plane.store_all(stored.map(|(key, object)| {
        let mut object = object.clone();
        // Without a uid, an object does not count as existing.
        object["metadata"]["uid"] = key.into();
        (format!("{key}/default/old"), object)
    }));
    let checker = Checker::new(plane, release, stored.map(|(_, object)| object.clone()).into());
    let labelled = json!({"metadata": {"labels": {"a": "b"}}});
    for (old, patch, status) in [
        (&service, labelled.clone(), 200),
        (&service, json!({"spec": {"externalIPs": ["192.0.2.2", "192.0.2.01"]}}), 200),
        (&service, json!({"spec": {"externalIPs": ["192.0.2.02"]}}), 422),
        (&service, json!({"spec": {"loadBalancerSourceRanges": ["::/0", "192.0.2.7/24"]}}), 200),
        (&service, json!({"spec": {"loadBalancerSourceRanges": ["192.0.2.8/24"]}}), 422),
        (&cron_job, json!({"spec": {"schedule": "CRON_TZ=UTC 0 4 * * *"}}), 200),
        (&cron_job, json!({"spec": {"timeZone": "UTC"}}), 422),
        (&endpoints, labelled, 200),
        (&endpoints, json!({"subsets": [{"notReadyAddresses": [{"ip": "192.0.2.01"}]}]}), 422),
    ] {
        let base = Base::new(plane, old.clone());
        let theirs = eventually("the stored object to be seen", || {
            base.dry_patch(plane, &patch).filter(|answer| answer.status != 404)
        });
        assert_eq!(theirs.status, status, "{patch}: {}", theirs.body);
        let mut new = old.clone();
        json_patch::merge(&mut new, &patch);
        assert_eq!(difference(&theirs, checker.check(&new)), None, "{patch}");
    }
}

/// Compares the labels that a pod gets from its node, and what Pod Security spares a pod that has a
/// user namespace.
fn compare_admission_plugins(plane: &ControlPlane, release: u32) {
    let [zone, region] = ["zone", "region"].map(|name| format!("topology.kubernetes.io/{name}"));
    let labels = json!({&zone: "north-1", region: "north", "topology.kubernetes.io/rack": "7"});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "labels": labels}});
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}});
    plane.create("/api/v1/nodes", &node);
    plane.create("/api/v1/namespaces", &namespace);
    plane.create(
        "/api/v1/namespaces/strict/serviceaccounts",
        &json!({"metadata": {"name": "default"}}),
    );
    let checker = Checker::new(plane, release, vec![node, namespace]);
    let security = json!({
        "runAsUser": 0, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let containers = json!([{"name": "a", "image": "a", "securityContext": security}]);
    let spared = if release >= 35 { 201 } else { 403 };
    for (change, status) in [
        (json!({"spec": {"nodeName": "n"}}), 201),
        (json!({"spec": {"nodeName": "absent"}}), 201),
        (json!({"metadata": {"labels": {&zone: "own"}}, "spec": {"nodeName": "n"}}), 201),
        (json!({"metadata": {"namespace": "strict"}}), 403),
        (json!({"metadata": {"namespace": "strict"}, "spec": {"hostUsers": false}}), spared),
    ] {
        let mut pod = object("v1", "Pod", "p", json!({"containers": containers}));
        json_patch::merge(&mut pod, &change);
        let base = Base::new(plane, pod.clone());
        let gets_labels = release >= 35 && pod["spec"]["nodeName"] == "n";
        // The plugins read from caches.
        let theirs = eventually("the node and the namespace to be seen", || {
            base.dry_create(plane, &pod).filter(|answer| {
                answer.status == status && answer.body.contains("north-1") == gets_labels
            })
        });
        assert_eq!(difference(&theirs, checker.check(&pod)), None, "{change}");
    }
}

/// Returns the control plane, for further comparisons.
fn compare_as(release: u32) -> Option<ControlPlane> {
    let plane = start_as(release)?;
    let account = json!({"metadata": {"name": "default"}});
    plane.create("/api/v1/namespaces/default/serviceaccounts", &account);
    compare_borderline_objects(&plane, release);
    compare_admission_plugins(&plane, release);
    Some(plane)
}

#[test]
fn no_gate_applies_to_1_34() {
    compare_as(34);
}

#[test]
fn the_gates_of_1_35_apply_to_it() {
    compare_as(35);
}

#[test]
fn the_gates_of_1_36_apply_to_it_and_spare_stored_addresses() {
    if let Some(plane) = compare_as(36) {
        compare_ratcheting(&plane, 36);
    }
}

#[test]
fn the_gates_of_1_37_apply_to_it_and_to_changed_objects() {
    if let Some(plane) = compare_as(37) {
        plane.send("DELETE", "/api/v1/namespaces/default/serviceaccounts/default", "");
        compare_changes(&plane, 37, read_by_kubectl(valid_objects("gated.yaml")), 60);
    }
}
