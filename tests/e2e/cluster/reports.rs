//! The PolicyReports of a standing audit.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{deployment, list, pod};
use doorward_e2e::policy_objects::{account, classic, classic_ban, create_namespaces, install};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, eventually, wait_until};
use serde_json::{Value, json};

fn start(plane: &ControlPlane, policies: &[Value], has_reports: bool) -> Server {
    let file = plane.folder.write("policies.json", list(policies.to_vec()).to_string());
    let settings = json!({"enable": [], "policy_reports": has_reports, "policy_files": [file], "state": {"kubeconfig": plane.kubeconfig}});
    Server::start(&settings.to_string(), &["--audit-interval=0.2"])
}

/// Waits until a scan has both begun and ended after this call.
fn await_scan(server: &Server) {
    let scans = || server.daemon.log().matches("audited the cluster").count();
    let before = scans();
    wait_until("two audits", || scans() >= before + 2);
}

fn reports(plane: &ControlPlane, resource: &str) -> Vec<Value> {
    plane.get(&[resource, "--all-namespaces"])["items"].as_array().unwrap().clone()
}

fn report_in(plane: &ControlPlane, namespace: &str) -> Value {
    plane.get(&["policyreport/doorward", "--namespace", namespace])
}

fn owned(mut object: Value, name: &str, owner: &Value) -> Value {
    object["metadata"]["name"] = name.into();
    object["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": "1", "controller": true}]);
    object
}

#[test]
fn a_workload_has_one_result_which_is_written_once_and_leaves_nothing_behind() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let mut replica = pod(json!({}));
    let workload = deployment(&replica);
    replica["metadata"]["labels"]["pod-template-hash"] = "abc".into();
    let mut set = owned(workload.clone(), "web-abc", &workload);
    set["kind"] = "ReplicaSet".into();
    let pods = ["pod-b", "pod-c", "pod-d"].map(|name| owned(replica.clone(), name, &set));
    plane.apply(list([workload, set.clone()].into_iter().chain(pods))).ok();
    let on_pods = |name, image| {
        classic(
            name,
            &["Pod"],
            json!({"message": "wrong image", "pattern": {"spec": {"containers": [{"image": image}]}}}),
        )
    };
    let mut failing = on_pods("failing", "other");
    failing["metadata"]["annotations"] =
        json!({"policies.kyverno.io/severity": "High", "policies.kyverno.io/category": "Images"});
    let mut for_requests = on_pods("for-requests", "other");
    for_requests["spec"]["background"] = false.into();
    let roles =
        classic("roles", &["ClusterRole"], json!({"pattern": {"metadata": {"name": "!view"}}}));
    let mut naming = classic(
        "naming",
        &["Pod"],
        json!({"message": "{{ request.object.metadata.name }} is named", "deny": {}}),
    );
    naming["spec"]["rules"][0]["match"]["any"][0]["resources"]["names"] = json!(["pod-*"]);
    let policies = [naming, failing, on_pods("passing", "web*"), for_requests, roles];

    let server = start(&plane, &policies, true);
    await_scan(&server);
    assert_eq!(server.daemon.log().matches("Install the CRDs").count(), 1);
    install(&plane, &["Report", "ClusterReport"]);
    eventually("a report of openreports.io", || reports(&plane, "reports.openreports.io").pop());
    install(&plane, &["PolicyReport", "ClusterPolicyReport"]);
    await_scan(&server);
    assert_eq!(reports(&plane, "reports.openreports.io,clusterreports"), [Value::Null; 0]);

    let report = report_in(&plane, "default");
    assert_eq!(report["summary"], json!({"pass": 1, "fail": 2, "warn": 0, "error": 0, "skip": 0}));
    let mut result = report["results"][0].clone();
    assert!(result["timestamp"].take()["seconds"].is_u64());
    let uid = plane.get(&["deployment/web"])["metadata"]["uid"].take();
    let expected = json!({
        "source": "doorward", "policy": "failing", "rule": "check", "result": "fail", "message": "wrong image",
        "severity": "high", "category": "Images", "scored": true, "timestamp": null,
        "properties": {"field": "spec.template.spec.containers[0].image"},
        "resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web", "uid": uid}],
    });
    assert_eq!(result, expected);
    assert_eq!(report["results"][1]["message"], "web is named");
    assert_eq!(
        reports(&plane, "clusterpolicyreports")[0]["results"][0]["resources"][0]["name"],
        "view"
    );

    // Neither another pod nor a restart is news.
    plane.apply(owned(replica, "pod-a", &set)).ok();
    drop(server);
    let server = start(&plane, &policies, true);
    await_scan(&server);
    assert_eq!(report_in(&plane, "default"), report);
    assert_eq!(server.metric(&["policy_reports_current"]), 1.0);
    assert!(!server.daemon.log().contains("reports_written=1"));

    plane.kubectl(&["delete", "deployments,replicasets,pods", "--all"], "").ok();
    wait_until("the namespace's report to go", || reports(&plane, "policyreports").is_empty());
    drop(server);
    let _server = start(&plane, &policies, false);
    wait_until("the cluster's report to go", || reports(&plane, "clusterpolicyreports").is_empty());
}

#[test]
fn a_report_has_a_limit_and_nothing_that_its_readers_may_not_see() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(&plane, &["PolicyReport"]);
    create_namespaces(&plane, &["shop", "bank", "crowd"]);
    let holding = |kind: &str, namespace: &str, value: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "data", "namespace": namespace}, "data": {"key": value}});
    let objects = [
        holding("ConfigMap", "shop", "own-text"),
        holding("ConfigMap", "bank", "bank-text"),
        holding("Secret", "shop", "aHVudGVyMi1odW50ZXIy"),
    ];
    plane.apply(list(objects.into_iter().chain([account("shop", "web")]))).ok();
    plane.store_all((0..1200).map(|number| {
        (
            format!("serviceaccounts/crowd/many-{number}"),
            account("crowd", &format!("many-{number}")),
        )
    }));
    let quoting = |name: &str, path: &str, message: &str| {
        let mut policy = classic(
            name,
            &["ServiceAccount"],
            json!({"message": message, "deny": {"conditions": [{"key": "{{ found }}", "operator": "NotEquals", "value": ""}]}}),
        );
        policy["spec"]["rules"][0]["match"]["any"][0]["resources"]["namespaces"] = json!(["shop"]);
        policy["spec"]["rules"][0]["context"] = json!([{"name": "found", "apiCall": {"urlPath": format!("/api/v1/namespaces/{path}/data"), "jmesPath": "data.key"}}]);
        policy
    };
    let of_secret = classic(
        "of-secret",
        &["Secret"],
        json!({"message": "it is {{ to_upper(request.object.data.key) }}", "deny": {}}),
    );
    let message_of = |policies: &[Value]| {
        let server = start(&plane, policies, true);
        await_scan(&server);
        let results = report_in(&plane, "shop")["results"].take();
        Vec::from_iter(
            results
                .as_array()
                .unwrap()
                .iter()
                .map(|result| format!("{}: {}", result["policy"], result["message"])),
        )
        .join("\n")
    };
    assert_mentions(
        &message_of(&[quoting("own", "shop/configmaps", "it is {{ found }}")]),
        &["it is own-text"],
    );
    let plain = classic(
        "plain",
        &["ServiceAccount"],
        json!({"message": "no {{ request.object.metadata.name }}", "pattern": {"metadata": {"name": "many*"}}}),
    );
    let mut keyed = quoting("keyed", "bank/configmaps", "");
    let pattern = json!({"metadata": {"{{ found }}": "x"}});
    keyed["spec"]["rules"][0]["validate"] =
        json!({"message": "fixed", "anyPattern": [pattern, pattern]});
    let said = message_of(&[
        keyed,
        quoting("foreign", "bank/configmaps", "it is {{ found }}"),
        quoting("fixed", "bank/configmaps", "the bank has one"),
        quoting("secret", "shop/secrets", "it is {{ to_upper(found) }}"),
        of_secret,
        plain,
        classic_ban("crowded", "many*"),
    ]);
    assert_mentions(&said, &["the bank has one", "no web"]);
    assert_eq!(
        (said.matches("The message is left out").count(), said.contains("it is")),
        (4, false),
        "{said}"
    );

    assert!(!report_in(&plane, "shop").to_string().contains("bank-text"));

    let crowd = report_in(&plane, "crowd");
    let listed = crowd["results"].as_array().unwrap().len();
    assert_eq!(crowd["summary"]["fail"], 1200);
    assert_eq!(
        crowd["metadata"]["annotations"]["doorward/results-left-out"],
        (1200 - listed).to_string()
    );
    assert!(listed > 500 && crowd["results"].to_string().len() < 258 << 10, "{listed}");
}
