//! ClusterPolicies through the chart and a real API server.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{deployment, pod};
use doorward_e2e::node::with_node;
use doorward_e2e::{assert_mentions, in_repository};
use serde_json::{Value, json};

use super::gitops::helm;

/// A JSON patch that is applied twice shows as two gates.
const APPENDING: &str = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: appending}
spec:
  rules:
  - name: gate
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
    context:
    - {name: gate, configMap: {name: gate, namespace: default}}
    - {name: maps, apiCall: {urlPath: '/api/v1/namespaces/{{ request.namespace }}/configmaps', jmesPath: 'items[?data.type].metadata.name | [0]'}}
    exclude: {any: [{clusterRoles: [nobody]}]}
    mutate:
      patchesJson6902: '[{op: add, path: /spec/readinessGates/-, value: {conditionType: \"{{ gate.data.type }}-{{ maps }}\"}}]'
";

#[test]
fn a_deployment_is_denied_an_exception_lifts_one_rule_and_a_mutation_acts_once() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    plane.apply(fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap()).ok();
    plane.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "gate"}, "data": {"type": "ready"}})).ok();
    let example = fs::read_to_string(in_repository("examples/classic/policies.yaml")).unwrap();
    let named = |name: &str, image: &str| {
        let mut pod = pod(json!({}));
        pod["metadata"]["name"] = name.into();
        pod["spec"]["containers"][0]["image"] = image.into();
        pod
    };
    let create = |path: &str, object: &Value| plane.create(&format!("{path}?dryRun=All"), object);
    let verbs = ["list", "watch"];
    let rights = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs},
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["rolebindings", "clusterrolebindings"], "verbs": verbs},
    ]);
    with_node(&plane, |port| {
        let values = json!({"service": {"port": port}, "config": {"enable": []}, "policies": [example, APPENDING], "rbac": {"rules": rights}});
        helm(
            &plane,
            &[
                "install",
                "doorward",
                "deploy/helm/doorward",
                "--values=-",
                "--wait",
                "--timeout=90s",
            ],
            values,
        )
        .ok();

        let denied = create(
            "/apis/apps/v1/namespaces/default/deployments",
            &deployment(&named("web", "web:1")),
        );
        assert_eq!(denied.status, 422, "{}", denied.body);
        assert_mentions(&denied.body, &["rule autogen-restricted", "allowPrivilegeEscalation"]);

        let pods = "/api/v1/namespaces/default/pods";
        let unpinned = create(pods, &named("agent", "agent:latest")).body;
        assert!(
            unpinned.contains("rule pinned-images") && !unpinned.contains("rule restricted"),
            "{unpinned}"
        );
        let taken = create(pods, &named("agent", "agent:1")).json();
        assert_eq!(taken["metadata"]["labels"]["team"], "default", "{taken}");
        assert_eq!(taken["spec"]["readinessGates"], json!([{"conditionType": "ready-gate"}]));
    });
}
