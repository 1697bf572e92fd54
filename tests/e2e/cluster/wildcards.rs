//! What still works while a Doorward that is registered for every resource is down.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::process::{doorward, free_port};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const KUBELET: &str = "system:node:a";

/// Registers a validation and a mutation with these rules at a port where nothing listens.
fn register(plane: &ControlPlane, rules: Value) {
    let on = json!({"resourceRules": rules});
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}});
    let documents = [
        policy(
            "v",
            json!({"matchConstraints": on, "validations": [{"expression": "true"}]}),
            json!({}),
        ),
        policy("m", json!({"matchConstraints": on, "mutations": [mutation]}), json!({})),
    ];
    let folder = Folder::default();
    folder.write("p.json", list(documents.concat()).to_string());
    let settings = "{enable: [], policy_files: [p.json], registration: {allow_wildcards: true}}";
    let url = format!("--url=https://127.0.0.1:{}", free_port());
    let printed = doorward(&["webhooks", &url, "--config", &folder.write("c.yaml", settings)], "");
    // The harness settles by writing to `default`, which must not wait for these webhooks.
    plane.apply(printed.ok().replace("- kube-system", "- default")).ok();
    plane.settle();
}

/// Whether the write passed. It may fail only for the webhook.
fn passes(plane: &ControlPlane, user: &str, arguments: &[&str], input: Value) -> bool {
    let identity = ["--as", user, "--as-group=system:masters"];
    let ran = plane.kubectl(&[&identity, arguments].concat(), input.to_string());
    if ran.code != 0 {
        assert_mentions(&ran.err, &["failed calling webhook \"cel."]);
    }
    ran.code == 0
}

fn creates(plane: &ControlPlane, user: &str, path: &str, object: Value) -> bool {
    passes(plane, user, &["create", "--raw", path, "--filename=-"], object)
}

#[test]
fn a_wildcard_leaves_out_what_the_cluster_needs_to_recover() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.kubectl(&["create", "namespace", "shop"], "").ok();
    let everything = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
    register(&plane, json!([everything]));

    let reviews_pass = || {
        let attributes = json!({"verb": "get", "resource": "pods", "namespace": "shop"});
        let access = json!({"user": "a", "resourceAttributes": attributes});
        for (group, path, spec) in [
            ("authentication", "tokenreviews", json!({"token": "admin-token"})),
            ("authentication", "selfsubjectreviews", json!({})),
            ("authorization", "subjectaccessreviews", access.clone()),
            ("authorization", "namespaces/shop/localsubjectaccessreviews", access.clone()),
            (
                "authorization",
                "selfsubjectaccessreviews",
                json!({"resourceAttributes": attributes}),
            ),
            ("authorization", "selfsubjectrulesreviews", json!({"namespace": "shop"})),
        ] {
            let path = format!("/apis/{group}.k8s.io/v1/{path}");
            assert!(creates(&plane, "jo", &path, json!({"spec": spec})), "{path}");
        }
    };
    reviews_pass();

    let named = |name: &str| json!({"metadata": {"name": name}, "spec": {}});
    let leases = "/apis/coordination.k8s.io/v1/namespaces/shop/leases";
    let heartbeat = ["patch", "node/a", "--subresource=status", "--patch={\"status\": {}}"];
    let untaint = ["patch", "node/a", "--patch={\"spec\": {\"taints\": null}}"];
    assert!(creates(&plane, "jo", leases, named("a")));
    assert!(creates(&plane, KUBELET, "/api/v1/nodes", named("a")));
    assert!(creates(&plane, KUBELET, "/apis/storage.k8s.io/v1/csinodes", named("a")));
    assert!(passes(&plane, KUBELET, &heartbeat, Value::Null));
    let controller = "system:serviceaccount:kube-system:node-controller";
    assert!(passes(&plane, controller, &untaint, Value::Null));
    // The API server itself writes an IPAddress for a Service, which has no namespace to leave out.
    plane.kubectl(&["create", "service", "clusterip", "doorward", "--tcp=443"], "").ok();

    assert!(!creates(&plane, "jo", "/api/v1/nodes", named("b")));
    assert!(!passes(&plane, "system:serviceaccount:shop:web", &heartbeat, Value::Null));
    assert!(!creates(&plane, KUBELET, "/api/v1/namespaces/shop/configmaps", named("a")));

    register(&plane, json!([everything, rule("", "nodes"), rule("*", "leases")]));
    assert!(!creates(&plane, KUBELET, "/api/v1/nodes", named("b")));
    assert!(!creates(&plane, "jo", leases, named("b")));
    assert!(passes(&plane, KUBELET, &heartbeat, Value::Null));
    assert!(passes(&plane, KUBELET, &untaint, Value::Null));

    register(&plane, json!([rule("*", "tokenreviews"), rule("*", "subjectaccessreviews")]));
    reviews_pass();
}

#[test]
fn check_judges_a_lease_only_if_a_policy_names_leases() {
    let code_for = |rules: Value| {
        let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false"}]});
        let folder = Folder::default();
        let file = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
        let lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}";
        doorward(&["check", "--policies", &file], lease).code
    };
    assert_eq!(code_for(json!([rule("*", "*")])), 0);
    assert_eq!(code_for(json!([rule("*", "*"), rule("coordination.k8s.io", "leases")])), 1);
}
