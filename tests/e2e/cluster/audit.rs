//! `doorward audit`, and `check` against a live cluster.

use doorward_e2e::assert_mentions;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    budget, decoration, install_definitions, list, pod, policy, spread_pod, values,
};
use doorward_e2e::process::doorward;
use serde_json::json;

#[test]
fn it_reports_what_would_be_denied_or_changed_and_only_reads() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install_definitions(&plane);
    let budgets = [("alone", "a"), ("left", "b"), ("right", "b")]
        .map(|(name, app)| budget(name, json!({"app": app})));
    plane
        .apply(list(
            budgets.into_iter().chain([spread_pod(), decoration(json!({"volumes": [{}]}))]),
        ))
        .ok();
    for number in 0..501 {
        let mut plain = pod(json!({}));
        plain["metadata"]["name"] = format!("plain-{number}").into();
        assert_eq!(plane.create("/api/v1/namespaces/default/pods", &plain).status, 201);
    }

    // It may list just the kinds that the policies match, and do nothing else.
    let kubeconfig = plane.least_privileged_kubeconfig(&[]);
    let audit = || doorward(&["audit", "--output=json", "--kubeconfig", &kubeconfig], "");
    assert_mentions(&audit().failed(), &["RBAC permission to list pods"]);
    plane
        .kubectl(
            &[
                "create",
                "clusterrole",
                "audit",
                "--verb=list",
                "--resource=pods,namespaces,poddecorations",
            ],
            "",
        )
        .ok();
    plane
        .kubectl(
            &[
                "create",
                "clusterrolebinding",
                "audit",
                "--clusterrole=audit",
                "--serviceaccount=doorward:doorward",
            ],
            "",
        )
        .ok();
    let ran = doorward_e2e::eventually("the role to take effect", || {
        Some(audit()).filter(|ran| ran.code == 1)
    });
    let report = values(&ran.out).remove(0);
    let findings = report["findings"].as_array().unwrap().iter();
    let mut found = Vec::from_iter(
        findings.map(|it| format!("{} {}", it["name"], it["outcome"]).replace('"', "")),
    );
    found.sort();
    assert_eq!(found, ["left denied", "right denied", "sidecar denied", "web mutated"]);
    assert!(report["summary"]["objects"].as_u64() > Some(506));

    let check = |name| {
        doorward(
            &["check", "--explain", "--kubeconfig", &plane.kubeconfig],
            budget(name, json!({"app": "a"})).to_string(),
        )
    };
    assert_eq!([check("alone").code, check("rival").code], [0, 1]);
    assert_mentions(&doorward(&["audit"], "").failed(), &["--kubeconfig"]);
}

#[test]
fn policy_documents_judge_stored_objects_in_their_live_namespace() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.apply(pod(json!({}))).ok();
    let spec =
        json!({"validations": [{"expression": "'team' in namespaceObject.metadata.labels"}]});
    let file = plane.folder.write("p.json", list(policy("owned", spec, json!({}))).to_string());
    let audit = || doorward(&["audit", "--policies", &file, "--kubeconfig", &plane.kubeconfig], "");
    let ran = audit();
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_mentions(&ran.out, &["owned", "web"]);
    plane.kubectl(&["label", "namespace", "default", "team=shop"], "").ok();
    audit().ok();
}
