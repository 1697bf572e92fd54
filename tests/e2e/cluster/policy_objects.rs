//! A server that follows the cluster's own policy objects.

use doorward_e2e::config_maps::policy_text;
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, deployment, pod};
use doorward_e2e::policy_objects::{
    HAS_BANNED_NAME, account, classic, classic_ban, constraint, create_namespaces, delete,
    exception, install, stored, template, validating, wait_for_event,
};
use doorward_e2e::process::{Daemon, doorward, program};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, wait_until};
use serde_json::{Value, json};

/// Settings with a kubeconfig that has just the permissions that `doorward webhooks` prints.
fn connected(plane: &ControlPlane, mut settings: Value) -> Value {
    settings["enable"] = json!([]);
    let file = plane.folder.write("settings.json", settings.to_string());
    settings["state"] =
        json!({"kubeconfig": plane.least_privileged_kubeconfig(&["--config", &file])});
    settings
}

fn start(settings: &Value) -> Server {
    Server::start(&settings.to_string(), &["--reload-interval=0.05"])
}

fn answer(server: &Server, namespace: &str, name: &str) -> String {
    let review = creation(&account(namespace, name))
        .replace(r#""namespace":"default""#, &format!(r#""namespace":"{namespace}""#));
    server.connect().post("/validate", review).body
}

fn wait_for_state(server: &Server, name: &str, state: &str) {
    wait_until(&format!("{name} to be {state}"), || {
        let page = server.metrics();
        page.contains(&format!(r#"object_name="{name}",state="{state}""#))
    });
}

#[test]
fn namesakes_all_run_and_only_a_change_that_loads_counts() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(
        &plane,
        &[
            "ClusterPolicy",
            "PolicyException",
            "ValidatingPolicy",
            "ConstraintTemplate",
            "BannedName",
            "Config",
        ],
    );
    let mut settings =
        connected(&plane, json!({"policy_objects": {"exception_namespaces": ["doorward"]}}));
    let generating = stored(
        "ClusterPolicy",
        "generating",
        json!({"rules": [
            {"name": "copy", "match": {"any": [{"resources": {"kinds": ["Namespace"]}}]}, "generate": {"kind": "ConfigMap"}},
        ]}),
    );
    let excluding = json!({"match": [{"processes": ["*"], "excludedNamespaces": ["default"]}]});
    for object in [
        classic_ban("same", "one"),
        validating("same", "object.metadata.name != 'two'"),
        classic_ban("workloads", "four"),
        template(HAS_BANNED_NAME),
        constraint("three"),
        generating,
        classic("anything", &["*"], json!({"deny": {}})),
        stored("Config", "default/config", excluding),
    ] {
        plane.apply(object).ok();
    }
    // Nothing is awaited: a server that answers has all of its policies.
    let server = start(&settings);
    let denies = |server: &Server, name| answer(server, "default", name).contains("says no");
    assert_eq!(
        ["one", "two", "three", "four", "good"].map(|name| denies(&server, name)),
        [true, true, true, true, false]
    );
    assert_eq!(server.metric(&["policy_in_force", r#""validatingpolicy.same""#]), 1.0);
    wait_for_state(&server, "generating", "unsupported");
    wait_for_state(&server, "config", "ignored");
    wait_for_event(&plane, "anything", &["allow_wildcards"]);

    // An exception finds its policy under the name that this has got here.
    plane.apply(exception("doorward/granted", "workloads")).ok();
    wait_until("the exception", || !denies(&server, "four"));

    // The new template is valid, but the constraint in force does not suit it.
    let mut changed = template("false");
    changed["spec"]["crd"]["spec"]["validation"]["openAPIV3Schema"]["properties"]["name"]["type"] =
        "integer".into();
    plane.apply(changed).ok();
    wait_for_event(&plane, "bannedname", &["BannedName accounts would no longer load"]);
    wait_for_state(&server, "bannedname", "last_good");
    assert!(denies(&server, "three"));
    assert!(denies(&start(&settings), "three"));

    delete(&plane, &classic_ban("same", "one"));
    wait_until("the deletion", || !denies(&server, "one"));
    assert!(denies(&server, "two"));
    wait_until("its counters to go", || {
        let page = server.metrics();
        !page.contains("validatingpolicy.same")
    });
    drop(server);

    // A policy on everything can still be mended and removed.
    settings["registration"] = json!({"allow_wildcards": true});
    let server = start(&settings);
    let is_allowed = |object: &Value, operation: &str| {
        let mut review: Value =
            serde_json::from_str(&creation(object).replace("policys", "policies")).unwrap();
        review["request"]["operation"] = operation.into();
        server.connect().post("/validate", review.to_string()).json()["response"]["allowed"] == true
    };
    let itself = classic_ban("anything", "a");
    assert!(
        is_allowed(&itself, "UPDATE")
            && is_allowed(&itself, "DELETE")
            && !is_allowed(&itself, "CREATE")
    );
    assert!(!is_allowed(&classic_ban("default/guarded", "a"), "DELETE"));
    wait_until("the record", || server.metric(&["policy_objects_recorded"]) == 1.0);
    settings["registration"] = json!({});
    let mut trial = program("doorward-server");
    trial.args([
        "--trial",
        "--disable-tls",
        "--listen=127.0.0.1:0",
        "--config",
        &plane.folder.write("trial.json", settings.to_string()),
    ]);
    let mut trial = Daemon::start(trial.env("DOORWARD__AUTH__ANONYMOUS", "true"));
    assert_eq!(trial.ended().code(), Some(2));
    assert_mentions(&trial.log(), &["ClusterPolicy anything is in force"]);
}

#[test]
fn a_tenant_judges_and_reads_only_its_namespace() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(&plane, &["ClusterPolicy", "Policy"]);
    create_namespaces(&plane, &["shop", "doorward"]);
    let reading = |name: &str, path: &str| {
        let mut policy =
            classic(name, &["ServiceAccount"], json!({"message": "found {{ found }}", "deny": {}}));
        policy["spec"]["rules"][0]["context"] =
            json!([{"name": "found", "apiCall": {"urlPath": path}}]);
        policy
    };
    let checks = (60..70).map(|length| json!({"expression": format!(r"object.metadata.name.matches(r'^[\pL\pN]{{1,{length}}}$')")}));
    let costly = classic(
        "shop/z-costly",
        &["ServiceAccount"],
        json!({"cel": {"expressions": Value::from_iter(checks)}}),
    );
    for object in [
        classic_ban("shop/own", "one"),
        classic_ban("shop.own", "two"),
        classic("guarding", &["kyverno.io/v1/ClusterPolicy"], json!({"deny": {}})),
        classic("shop/wide", &["ClusterRole"], json!({"deny": {}})),
        reading("shop/secrets", "/api/v1/namespaces/shop/secrets"),
        reading("shop/others", "/api/v1/namespaces/default/configmaps"),
        reading("shop/computed", "/api/v1/namespaces/shop/{{ request.name }}"),
        costly,
    ] {
        plane.apply(object).ok();
    }
    let settings = json!({"enable": [], "policy_objects": {}, "registration": {"managed": true}, "state": {"kubeconfig": plane.kubeconfig}});
    let file = plane.folder.write("settings.json", settings.to_string());
    plane.apply(doorward(&["webhooks", "--config", &file], "").ok()).ok();
    let server = start(&settings);
    assert_mentions(&answer(&server, "shop", "one"), &["shop/own says no"]);
    assert_mentions(&answer(&server, "shop", "two"), &["shop.own says no"]);
    for (namespace, name) in [("default", "one"), ("shop", "good")] {
        assert_mentions(&answer(&server, namespace, name), &[r#""allowed":true"#]);
    }
    for (name, cause) in [
        ("secrets", "Secrets"),
        ("others", "only its own namespace"),
        ("computed", "must name the resource"),
        ("z-costly", "one namespace"),
    ] {
        wait_for_event(&plane, name, &["PoliciesNotLoaded", cause]);
    }
    for number in 0..14 {
        let namespace = format!("team-{number}");
        create_namespaces(&plane, &[&namespace]);
        plane
            .apply(classic(
                &format!("{namespace}/leases"),
                &["Lease", &format!("Kind{number}")],
                json!({"deny": {}}),
            ))
            .ok();
    }
    // An outage must block neither what lies outside the tenants' namespaces, nor the removal of a policy.
    wait_until("the webhooks", || {
        let webhooks = plane.get(&["validatingwebhookconfiguration/doorward"])["webhooks"].take();
        let with = |resource: &'static str| {
            webhooks
                .as_array()
                .unwrap()
                .iter()
                .filter(move |webhook| webhook["rules"].to_string().contains(resource))
        };
        let is_confined = |webhook: &Value| {
            let mut rules = webhook["rules"].as_array().unwrap().iter();
            webhook["namespaceSelector"].to_string().contains(r#""In""#)
                && rules.all(|rule| rule["scope"] == "Namespaced")
        };
        let guarding =
            with("clusterpolicies").flat_map(|webhook| webhook["rules"].as_array().unwrap());
        let mut guarding =
            guarding.filter(|rule| rule["resources"][0] == "clusterpolicies").peekable();
        with("kind13").count() == 1
            && with("leases").chain(with("clusterroles")).all(is_confined)
            && guarding.peek().is_some()
            && guarding.all(|rule| {
                !["UPDATE", "DELETE"]
                    .iter()
                    .any(|name| rule["operations"].to_string().contains(name))
            })
    });
}

#[test]
fn native_policies_are_only_audited_and_unfollowed_objects_are_told() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install(&plane, &["ClusterPolicy"]);
    plane.apply(account("kube-system", "stored")).ok();
    plane.apply(policy_text("no-accounts", "serviceaccounts", "false")).ok();
    plane.apply(policy_text("no-pods", "pods", "false")).ok();
    plane.apply(classic_ban("ignored", "*")).ok();
    let settings = json!({"enable": [], "workload_warnings": true, "overrides": {"*": {"mode": "audit"}}, "state": {"kubeconfig": plane.kubeconfig}});
    let server = Server::start(&settings.to_string(), &["--audit-interval=0.2"]);
    wait_until("the audit", || {
        server.metric(&["doorward_violations", r#"policy="no-accounts",outcome="denied""#]) == 1.0
    });
    let metrics = server.metrics();
    assert!(!metrics.contains(r#"doorward_violations{policy="workloads""#), "{metrics}");
    assert_mentions(&answer(&server, "default", "new"), &[r#""allowed":true"#]);
    assert_eq!(server.metric(&["doorward_decisions"]), 0.0);
    let warned = server.connect().post("/validate", creation(&deployment(&pod(json!({}))))).body;
    assert_mentions(&warned, &["its pods would be denied by no-pods", r#""allowed":true"#]);
    wait_until("the warning", || server.metric(&["policy_objects_unfollowed", "kyverno"]) == 1.0);
    assert_mentions(
        &server.daemon.log(),
        &["not following", "ClusterPolicy ignored", "policy_objects.formats"],
    );
}
