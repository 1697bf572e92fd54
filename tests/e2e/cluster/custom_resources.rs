//! The three policies on custom resources, through an API server and with the least RBAC.

use doorward_e2e::assert_mentions;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{app, budget, cluster, decoration, install_definitions, list};
use doorward_e2e::server::Server;
use serde_json::json;

#[test]
fn custom_resources_are_judged_by_live_state() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install_definitions(&plane);
    let mut old = budget("stored-before", json!({}));
    old["metadata"]["finalizers"] = json!(["example.com/hold"]);
    plane.apply(&old).ok();
    let server = Server::start("", &["--kubeconfig", &plane.least_privileged_kubeconfig(&[])]);
    plane.register(&server);
    budgets_cannot_conflict(&plane);
    an_old_violation_can_be_deleted(&plane);
    an_app_in_use_is_protected(&plane);
    a_decoration_shows_all_its_faults(&plane);
    assert!(server.metric(&["doorward_state_lookup_duration_seconds_count", "success"]) > 0.0);
    assert_eq!(server.metric(&["doorward_policy_errors_total"]), 0.0);
}

fn budgets_cannot_conflict(plane: &ControlPlane) {
    let both =
        plane.apply(list(["first", "second"].map(|name| budget(name, json!({"app": "web"})))));
    assert_mentions(&both.out, &["first created"]);
    assert_mentions(
        &both.failed(),
        &["\"second\" is invalid", "spec.selector", "\"first\"", "pod-unavailable-budget"],
    );
    plane.apply(budget("other", json!({"app": "db"}))).ok();
}

fn an_old_violation_can_be_deleted(plane: &ControlPlane) {
    let patch = |patch| {
        plane.kubectl(
            &["patch", "podunavailablebudget/stored-before", "--type=merge", "--patch", patch],
            "",
        )
    };
    plane.kubectl(&["delete", "podunavailablebudget/stored-before", "--wait=false"], "").ok();
    assert_mentions(&patch(r#"{"spec": {"maxUnavailable": 2}}"#).failed(), &["spec.selector"]);
    patch(r#"{"metadata": {"finalizers": null}}"#).ok();
    assert_mentions(
        &plane.kubectl(&["get", "podunavailablebudget/stored-before"], "").failed(),
        &["NotFound"],
    );
}

fn an_app_in_use_is_protected(plane: &ControlPlane) {
    plane.apply(list([app("spark"), cluster("analytics", "spark")])).ok();
    let stored = plane.get(&["kubedirectorapp/spark"]);
    assert_eq!(stored["spec"]["roles"][0]["imageRepoTag"], "app:1");
    assert!(stored["spec"].get("defaultImageRepoTag").is_none());
    plane.apply(app("spark")).ok();
    plane.kubectl(&["label", "kubedirectorapp/spark", "team=data"], "").ok();

    let mut changed = app("spark");
    changed["spec"]["defaultImageRepoTag"] = "app:2".into();
    let delete_all = || {
        plane.send(
            "DELETE",
            "/apis/kubedirector.hpe.com/v1beta1/namespaces/default/kubedirectorapps",
            "",
        )
    };
    for said in [
        plane.apply(&changed).failed(),
        plane.kubectl(&["delete", "kubedirectorapp/spark"], "").failed(),
        delete_all().body,
    ] {
        assert_mentions(&said, &["default/analytics", "kubedirector-app"]);
    }
    plane.kubectl(&["delete", "kubedirectorcluster/analytics"], "").ok();
    plane.apply(&changed).ok();
    assert_eq!(delete_all().status, 200);
    assert_eq!(plane.get(&["kubedirectorapps"])["items"], json!([]));
}

fn a_decoration_shows_all_its_faults(plane: &ControlPlane) {
    let said = plane.apply(decoration(json!({
        "containers": [{"name": "Log_Agent", "image": "agent:1", "env": [{"name": "A=B"}]}],
        "volumes": [{"name": "logs", "hostPath": {"path": "/var/../etc"}}],
    })));
    let fields = ["containers[0].name", "containers[0].env[0].name", "volumes[0].hostPath.path"]
        .map(|field| format!("* spec.template.{field}: "));
    assert_mentions(&said.failed(), &fields.each_ref().map(String::as_str));
}
