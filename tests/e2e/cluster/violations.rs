//! The standing audit, and what `audit` makes of workloads and of an API server in trouble.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use doorward_e2e::config_maps::policy_text;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{deployment, list, object, pod, rule};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

const PINNED: &str = "object.spec.containers.all(c, c.image.contains('@'))";

fn replica(name: &str) -> Value {
    let mut replica = pod(json!({}));
    replica["metadata"]["name"] = name.into();
    replica["metadata"]["labels"]["pod-template-hash"] = "abc".into();
    replica["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "1", "controller": true}]);
    replica
}

#[test]
fn templates_are_judged_replicas_fold_and_a_standing_audit_logs_changes() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let (workload, mut template) =
        (deployment(&pod(json!({}))), json!({"spec": pod(json!({}))["spec"]}));
    template["spec"]["restartPolicy"] = "Never".into();
    let mut cron = object(
        "batch/v1",
        "CronJob",
        "nightly",
        json!({"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": template}}}),
    );
    cron["metadata"]["namespace"] = "shop".into();
    plane.kubectl(&["create", "namespace", "shop"], "").ok();
    plane.apply(list([workload, cron, replica("a"), replica("b"), replica("c")])).ok();
    let file = plane.folder.write("p.json", policy_text("pinned", "pods", PINNED));
    let common = ["--policies", &file, "--kubeconfig", &plane.kubeconfig];
    let audit = |flags: &[&str]| doorward(&[&["audit"], &common[..], flags].concat(), "");
    let text = audit(&[]).out;
    assert_eq!(text.matches("error[pinned]").count(), 2, "{text}");
    assert_mentions(
        &text,
        &[
            "spec.template.spec.containers[0].image in the pods of Deployment default/web (3 stored)",
            "the pods of CronJob shop/nightly\n",
        ],
    );
    assert_eq!(audit(&["--output=json"]).out.matches("pinned says no").count(), 5);
    assert_mentions(&audit(&["--namespace=shop"]).out, &["nightly", "1 object read"]);
    audit(&["--namespace=kube-public"]).ok();
    assert_mentions(&audit(&["--namespace=shpo"]).failed(), &["has no namespace shpo"]);

    let server = Server::start(
        "enable: []",
        &[&common[..], &["--audit-interval=0.2", "--read-only", "--read-only"]].concat(),
    );
    let count = || server.metric(&["doorward_violations", r#"policy="pinned",outcome="denied""#]);
    let logged = |message: &str| server.daemon.log().matches(message).count();
    wait_until("three audits", || logged("audited the cluster") >= 3);
    assert_eq!(
        (count(), logged("a violation appeared"), server.metric(&["audit_complete"])),
        (5.0, 5, 1.0)
    );
    plane.kubectl(&["delete", "pod", "a"], "").ok();
    wait_until("the violation to go", || count() == 4.0);
    assert_eq!(
        (logged("a violation is gone"), logged("a violation appeared"), logged("says no")),
        (1, 5, 0)
    );
}

#[test]
fn an_aggregated_api_that_is_down_is_named_with_its_status() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let spec = json!({"group": "down.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "missing"}});
    plane.apply(json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.down.example"}, "spec": spec})).ok();
    wait_until("the group to be listed", || {
        plane.send("GET", "/apis", "").body.contains("down.example")
    });
    let text = policy_text("p", "things", "true")
        .replace(r#""apiGroups":[""]"#, r#""apiGroups":["down.example"]"#);
    let ran = doorward(
        &[
            "audit",
            "--policies",
            &plane.folder.write("p.json", text),
            "--kubeconfig",
            &plane.kubeconfig,
        ],
        "",
    );
    assert_mentions(
        &ran.failed(),
        &["cannot discover down.example/v1: the API server answered 503"],
    );
}

#[test]
fn a_list_goes_on_after_its_token_has_expired() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
    let page = |name: &str, next: &str| json!({"metadata": {"continue": next}, "items": [{"metadata": {"name": name, "namespace": "a"}}]});
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = String::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|it| !it.is_empty()),
            );
            let path = head.split(' ').nth(1).unwrap_or_default();
            let (status, body) = match path.rsplit_once("continue=") {
                // The cluster has no policies of its own.
                Some((list, _))
                    if list.contains("labelSelector") || !list.contains("configmaps") =>
                {
                    (200, json!({"metadata": {}, "items": []}))
                }
                Some((_, "")) => (200, page("first", "old")),
                Some((_, "old")) => (
                    410,
                    json!({"kind": "Status", "status": "Failure", "code": 410, "metadata": {"continue": "new"}}),
                ),
                Some(_) => (200, page("second", "")),
                None => (
                    200,
                    json!({"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true, "verbs": ["list"]}]}),
                ),
            };
            let _ = write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{body}");
        }
    });
    let folder = Folder::default();
    let kubeconfig = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": cluster}]});
    let (kubeconfig, file) = (
        folder.write("k", kubeconfig.to_string()),
        folder.write("p.json", policy_text("p", "configmaps", "false")),
    );
    let ran = doorward(&["audit", "--policies", &file, "--kubeconfig", &kubeconfig], "");
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_mentions(&ran.out, &["a/first", "a/second"]);
}

fn standing_audit(configuration: &str, policies: &str, kubeconfig: &str) -> Server {
    let arguments = ["--policies", policies, "--kubeconfig", kubeconfig];
    let server = Server::start(
        configuration,
        &[&arguments[..], &["--audit-interval=0.2", "--read-only"]].concat(),
    );
    wait_until("an audit", || server.daemon.log().contains("audited the cluster"));
    server
}

/// The samples of the gauge of violations.
fn counts(server: &Server) -> Vec<String> {
    let page = server.metrics();
    page.lines()
        .filter_map(|line| line.strip_prefix("doorward_violations"))
        .map(String::from)
        .collect()
}

#[test]
fn what_a_standing_audit_has_looked_up_leaves_room_for_more() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    for number in 0..45 {
        let name = format!("n{number}");
        plane.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let map = json!({"metadata": {"name": "large"}, "data": {"a": "a".repeat(200_000)}});
        assert_eq!(
            plane.create(&format!("/api/v1/namespaces/{name}/configmaps"), &map).status,
            201
        );
        let pod = json!({"metadata": {"name": "a"}, "spec": pod(json!({}))["spec"]});
        assert_eq!(plane.create(&format!("/api/v1/namespaces/{name}/pods"), &pod).status, 201);
    }
    let expression =
        "resource.List('v1', 'configmaps', object.metadata.namespace).items.size() == 1";
    let listing = json!({
        "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "listing"},
        "spec": {"matchConstraints": {"resourceRules": [rule("", "pods")]}, "validations": [{"expression": expression}]},
    });
    let file = plane.folder.write("p.json", listing.to_string());
    let server = standing_audit("enable: []", &file, &plane.kubeconfig);
    assert_eq!(counts(&server), [r#"{policy="listing",outcome="denied"} 0"#]);
    assert_eq!(server.metric(&["audit_complete"]), 1.0);
}

#[test]
fn an_error_is_no_violation_and_an_unread_kind_has_no_count() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.apply(pod(json!({}))).ok();
    for arguments in [
        &["create", "namespace", "doorward"][..],
        &["create", "serviceaccount", "auditor", "--namespace=doorward"],
        &["create", "clusterrole", "auditor", "--verb=list,watch", "--resource=pods,namespaces"],
        &[
            "create",
            "clusterrolebinding",
            "auditor",
            "--clusterrole=auditor",
            "--group=system:serviceaccounts",
        ],
    ] {
        plane.kubectl(arguments, "").ok();
    }
    let kubeconfig = plane.kubeconfig_of("auditor");
    for (resource, expression, logged) in [
        ("pods", "object.metadata.labels.absent == 'a'", "a policy failed with an error"),
        ("secrets", "false", "cannot read secrets"),
    ] {
        plane.folder.write("policies/a.json", policy_text("fine", "pods", "true"));
        plane.folder.write("policies/b.json", policy_text("unknown", resource, expression));
        let server = standing_audit("enable: []", &plane.folder.path("policies"), &kubeconfig);
        wait_until("the pods to be read", || !counts(&server).is_empty());
        assert_eq!(counts(&server), [r#"{policy="fine",outcome="denied"} 0"#]);
        assert_eq!(server.metric(&["audit_complete"]), 0.0);
        assert_mentions(&server.daemon.log(), &[logged]);
        assert!(!server.daemon.log().contains("a violation appeared"));
    }
}
