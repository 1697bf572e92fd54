//! The two policies on built-in kinds, in a cluster with controllers and a scheduler.

use std::collections::BTreeSet;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{ANTI_AFFINITY, object, pod, spread_pod};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, eventually};
use serde_json::{Value, json};

const GARDENER: &str = "high-availability-config.resources.gardener.cloud";

#[test]
fn a_rollout_spreads_each_revision_by_itself() {
    let Some(mut plane) = ControlPlane::start(&["kube-controller-manager", "kube-scheduler"])
    else {
        return;
    };
    let server = Server::start("policies: {azure-zones: {region: westeurope}}", &[]);
    plane.register(&server);
    plane.start_controllers();
    for name in ["a", "b", "c"] {
        let status = json!({"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "10"}});
        let node = json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}, "status": status});
        assert_eq!(plane.create("/api/v1/nodes", &node).status, 201);
        plane.kubectl(&["taint", "node", name, "node.kubernetes.io/not-ready-"], "").ok();
    }
    let term = json!([{"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname", "matchLabelKeys": ["pod-template-hash"]}]);
    let template = pod(json!({ANTI_AFFINITY: term.to_string()}));
    let spec = json!({
        "replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}},
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": template["metadata"], "spec": template["spec"]},
    });
    let bound = |count| {
        eventually("the pods to be bound", || {
            let pods: Vec<Value> = plane.get(&["pods"])["items"].as_array()?.clone();
            (pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == count)
                .then_some(pods)
        })
    };
    plane.apply(object("apps/v1", "Deployment", "web", spec)).ok();
    bound(3);
    plane.kubectl(&["set", "image", "deployment/web", "web=web:2"], "").ok();
    let mut places = BTreeSet::new();
    for pod in bound(6) {
        let revision = &pod["metadata"]["labels"]["pod-template-hash"];
        let term = &pod["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            [0];
        assert_eq!(&term["labelSelector"]["matchExpressions"][0]["values"][0], revision);
        assert!(places.insert(format!("{revision} {}", pod["spec"]["nodeName"])), "{places:?}");
    }

    let mut malformed = pod(json!({ANTI_AFFINITY: "[\n  {\"topologyKey\": 5}]"}));
    assert_mentions(
        &plane.apply(&malformed).failed(),
        &[ANTI_AFFINITY, "line 2, column 19", "affinity-label-keys"],
    );
    malformed["metadata"]["labels"]["kep-3633-alt.10h.in/ignore"] = "".into();
    plane.apply(&malformed).ok();

    let metadata = json!({
        "name": "shoot", "labels": {"gardener.cloud/role": "shoot", format!("{GARDENER}/consider"): "true"},
        "annotations": {format!("{GARDENER}/failure-tolerance-type"): "zone", format!("{GARDENER}/zones"): "3,westeurope-1,1"},
    });
    plane.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).ok();
    assert_eq!(
        plane.get(&["namespace/shoot"])["metadata"]["annotations"][format!("{GARDENER}/zones")],
        "1,3"
    );
}

#[test]
fn while_doorward_is_down_its_own_pods_can_be_created() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.kubectl(&["create", "namespace", "doorward"], "").ok();
    if plane.minor_version < 21 {
        for name in ["doorward", "kube-system"] {
            plane
                .kubectl(
                    &["label", "namespace", name, &format!("kubernetes.io/metadata.name={name}")],
                    "",
                )
                .ok();
        }
    }
    plane.register(&Server::start("", &[]));
    for (namespace, status) in [("default", 500), ("doorward", 201), ("kube-system", 201)] {
        let mut pod = spread_pod();
        pod["metadata"]["namespace"] = namespace.into();
        assert_eq!(
            plane.create(&format!("/api/v1/namespaces/{namespace}/pods"), &pod).status,
            status
        );
    }
}
