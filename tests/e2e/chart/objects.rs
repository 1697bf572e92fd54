//! Two replicas that follow the cluster's own policy objects, and the audit's reports, with the chart's roles.

use std::fs;
use std::sync::Mutex;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{deployment, pod};
use doorward_e2e::node::{repeating, with_node};
use doorward_e2e::policy_objects::{
    HAS_BANNED_NAME, account, classic, classic_ban, constraint, create_namespaces, delete,
    exception, install, template, validating, wait_for_event,
};
use doorward_e2e::process::doorward;
use doorward_e2e::{assert_mentions, eventually, in_repository, wait_until};
use serde_json::{Value, json};

use super::gitops::{helm, wait_for_both};

fn try_account(plane: &ControlPlane, name: &str) -> (u16, String) {
    let response =
        plane.create("/api/v1/namespaces/shop/serviceaccounts?dryRun=All", &account("shop", name));
    (response.status, response.body)
}

fn is_denied(plane: &ControlPlane, name: &str) -> bool {
    try_account(plane, name).1.contains("says no")
}

fn objects_live_and_go(plane: &ControlPlane) {
    // None of the CRDs was there when the replicas started.
    install(
        plane,
        &[
            "ClusterPolicy",
            "PolicyException",
            "ValidatingPolicy",
            "ConstraintTemplate",
            "BannedName",
        ],
    );
    let objects = [
        classic_ban("classic", "one"),
        validating("modern", "object.metadata.name != 'two'"),
        constraint("three"),
    ];
    for object in objects.iter().chain([&template(HAS_BANNED_NAME)]) {
        plane.apply(object).ok();
    }
    let are_all_denied = || ["one", "two", "three"].iter().all(|name| is_denied(plane, name));
    wait_for_both("the objects to deny", are_all_denied);

    plane.apply(exception("shop/mine", "classic")).ok();
    wait_for_event(plane, "mine", &["PoliciesIgnored", "exception_namespaces"]);
    let mut broken = objects[0].clone();
    broken["spec"]["rules"][0]["validate"]["pattern"]["metadata"]["name"] =
        "{{ request.[ }}".into();
    for edit in [broken, validating("modern", "1 +"), template("unsafe == variable")] {
        plane.apply(&edit).ok();
        wait_for_event(
            plane,
            edit["metadata"]["name"].as_str().unwrap(),
            &["PoliciesNotLoaded", "last good version"],
        );
    }
    assert!((0..12).all(|_| are_all_denied()));
    for step in ["restart", "status"] {
        plane.kubectl(&["rollout", step, "deployment/doorward", "--namespace=doorward"], "").ok();
    }
    assert!((0..12).all(|_| are_all_denied()));

    plane.apply(exception("platform/granted", "classic")).ok();
    wait_for_both("the trusted exception", || !is_denied(plane, "one"));
    for object in &objects[1..] {
        delete(plane, object);
    }
    wait_for_both("the deletions", || !is_denied(plane, "two") && !is_denied(plane, "three"));
    wait_for_event(plane, "modern", &["PoliciesRemoved"]);
    delete(plane, &objects[0]);
}

fn a_viewer_sees_a_violation_come_and_go(plane: &ControlPlane) {
    let mut workload = deployment(&pod(json!({})));
    workload["metadata"]["namespace"] = "shop".into();
    workload["spec"]["replicas"] = 3.into();
    workload["spec"]["strategy"] = json!({"type": "Recreate"});
    plane.apply(&workload).ok();
    let pods = || plane.get(&["pods", "--namespace=shop"])["items"].as_array().unwrap().len();
    wait_until("the pods", || pods() == 3);
    let pattern = json!({"spec": {"containers": [{"image": "*:2"}]}});
    plane
        .apply(classic(
            "current",
            &["Pod"],
            json!({"message": "use version 2", "pattern": pattern}),
        ))
        .ok();

    plane
        .kubectl(
            &[
                "create",
                "rolebinding",
                "view",
                "--namespace=shop",
                "--clusterrole=view",
                "--user=dev",
            ],
            "",
        )
        .ok();
    let as_viewer = |namespace: &str| {
        plane.kubectl(
            &["get", "policyreports", "--as=dev", "--output=json", "--namespace", namespace],
            "",
        )
    };
    let report = |fails: u64| {
        eventually("the report", || {
            let ran = as_viewer("shop");
            (ran.code == 0)
                .then(|| ran.json()["items"][0].clone())
                .filter(|report| report["summary"]["fail"] == fails)
        })
    };
    let result = report(1)["results"][0].take();
    assert_eq!(
        [&result["policy"], &result["rule"], &result["message"]],
        ["current", "check", "use version 2"]
    );
    assert_eq!(
        [&result["resources"][0]["kind"], &result["resources"][0]["name"]],
        ["Deployment", "web"]
    );
    assert_ne!(as_viewer("platform").code, 0);

    // A command finds the installation, and with it the mode that the server gives this policy.
    let audit = doorward(&["audit", "--kubeconfig", &plane.kubeconfig], "").ok();
    assert_mentions(&audit, &["note[current]"]);

    workload["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2".into();
    plane.apply(&workload).ok();
    assert_eq!(report(0)["summary"]["pass"], 1);
}

#[test]
fn objects_deny_while_no_other_write_fails_and_a_viewer_reads_the_reports() {
    let Some(plane) = ControlPlane::start(&["helm", "kube-controller-manager"]) else { return };
    plane.apply(fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap()).ok();
    create_namespaces(&plane, &["shop", "platform"]);
    install(&plane, &["PolicyReport", "ClusterPolicyReport"]);
    let wrong = Mutex::new(Vec::new());
    let unrelated_write = || {
        let answer = try_account(&plane, "good");
        wrong.lock().unwrap().extend((answer.0 != 201).then_some(answer));
        std::thread::sleep(std::time::Duration::from_millis(30));
    };
    with_node(&plane, |port| {
        let config = json!({
            "enable": [], "policy_objects": {"exception_namespaces": ["platform"]}, "policy_reports": true,
            "overrides": {"current": {"mode": "audit"}},
        });
        let audit = json!({"enabled": true, "intervalSeconds": 1, "rules": [{"apiGroups": [""], "resources": ["serviceaccounts"]}]});
        let values = json!({"service": {"port": port}, "shutdownDelaySeconds": 2, "config": config, "audit": audit});
        let release = [
            "install",
            "doorward",
            "deploy/helm/doorward",
            "--values=-",
            "--wait",
            "--timeout=90s",
        ];
        repeating(unrelated_write, || {
            helm(&plane, &release, values).ok();
            objects_live_and_go(&plane);
            a_viewer_sees_a_violation_come_and_go(&plane);
        });
        assert_eq!(*wrong.lock().unwrap(), []);
        helm(&plane, &["uninstall", "doorward"], Value::Null).ok();
        wait_until("the reports to go", || {
            plane.get(&["policyreports", "--all-namespaces"])["items"] == json!([])
        });
    });
}
