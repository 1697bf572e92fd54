//! Gatekeeper's Rego and mutators through the chart and a real API server.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{object, pod};
use doorward_e2e::node::with_node;
use doorward_e2e::process::doorward;
use doorward_e2e::{assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

use super::gitops::helm;

const EXAMPLE: &str = "examples/gatekeeper/policies.yaml";
const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";

fn ingress(name: &str, host: &str) -> Value {
    object("networking.k8s.io/v1", "Ingress", name, json!({"rules": [{"host": host}]}))
}

#[test]
fn the_second_ingress_of_a_host_is_denied_and_mutators_change_a_pod_once() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    plane.apply(fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap()).ok();
    // This one reaches the server in a list, where the API server leaves out its kind.
    plane.apply(ingress("listed", "listed.example")).ok();
    let example = fs::read_to_string(in_repository(EXAMPLE)).unwrap();
    assert_mentions(
        &doorward(&["webhooks", "--rbac", "--policies", EXAMPLE], "").ok(),
        &["ingresses"],
    );
    let rights = json!([{"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": ["list", "watch"]}]);
    let try_out = |path: &str, object: &Value| plane.create(&format!("{path}?dryRun=All"), object);
    with_node(&plane, |port| {
        let values = json!({"service": {"port": port}, "config": {"enable": []}, "policies": [example], "rbac": {"rules": rights}});
        let install = [
            "install",
            "doorward",
            "deploy/helm/doorward",
            "--values=-",
            "--wait",
            "--timeout=90s",
        ];
        helm(&plane, &install, values).ok();

        let denied = try_out(INGRESSES, &ingress("second", "listed.example"));
        assert_eq!(denied.status, 403, "{}", denied.body);
        assert_mentions(&denied.body, &["default/listed already has the host listed.example"]);

        assert_eq!(plane.create(INGRESSES, &ingress("watched", "watched.example")).status, 201);
        let rival = ingress("second", "watched.example");
        wait_until("the watch has the new Ingress", || try_out(INGRESSES, &rival).status == 403);
        assert_eq!(try_out(INGRESSES, &ingress("second", "free.example")).status, 201);

        let taken = try_out("/api/v1/namespaces/default/pods", &pod(json!({}))).json();
        assert_eq!(taken["spec"]["containers"][0]["imagePullPolicy"], "Always", "{taken}");
        let tolerations = taken["spec"]["tolerations"].as_array().unwrap();
        assert_eq!(tolerations.iter().filter(|toleration| toleration["key"] == "spot").count(), 1);
    });
}
