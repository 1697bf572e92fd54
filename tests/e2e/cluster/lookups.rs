//! What the server's lookups cost the API server, and how they bear a bad connection to it.

use std::thread;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, definition, list, object, pod, policy};
use doorward_e2e::process::{doorward, megabytes, program};
use doorward_e2e::relay::Relay;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

const NAMESPACES: &str = "/api/v1/namespaces";
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// A server behind a relay of its own.
struct Gate {
    server: Server,
    relay: Relay,
}

impl Gate {
    fn start(plane: &ControlPlane, policies: &[[Value; 2]], settings: &str) -> Self {
        let relay = Relay::start(plane);
        let file = relay.folder.write("policies.json", list(policies.concat()).to_string());
        let mut command = program("doorward-server");
        command.args(["--workers=2", "--policies", &file]);
        command.args(["--kubeconfig", &relay.kubeconfig(&plane.kubeconfig)]);
        Self { server: Server::start_as(&mut command, settings), relay }
    }

    /// What one policy says against a pod in this namespace. It is empty if the pod is allowed.
    fn denial(&self, policy: &str, namespace: &str) -> String {
        let mut pod = pod(json!({}));
        pod["metadata"]["labels"] = json!({"policy": policy});
        let mut review: Value = serde_json::from_str(&creation(&pod)).unwrap();
        review["request"]["namespace"] = namespace.into();
        let answer = self.server.connect().post("/validate?timeout=30s", review.to_string()).json();
        answer["response"]["status"]["message"].as_str().unwrap_or_default().to_owned()
    }

    fn watch_metric(&self, name: &str, label: &str) -> f64 {
        self.server.metric(&[&format!("doorward_state_watch_{name}"), label])
    }

    fn wait_for_watch(&self, label: &str) {
        wait_until("a watch to be in step", || self.watch_metric("synced", label) == 1.0);
    }
}

/// A policy for the pods that name it, which denies them with the message that `says` computes.
fn denying(name: &str, says: &str, kind: Value, mut reference: Value) -> [Value; 2] {
    if !reference.is_null() {
        reference["parameterNotFoundAction"] = "Allow".into();
    }
    let validations = json!([{"expression": "false", "messageExpression": says}]);
    let selector = json!({"objectSelector": {"matchLabels": {"policy": name}}});
    policy(
        name,
        json!({"paramKind": kind, "validations": validations}),
        json!({"paramRef": reference, "matchResources": selector}),
    )
}

/// It names each param that it is given.
fn by_params(name: &str, api_version: &str, kind: &str, reference: Value) -> [Value; 2] {
    let says = "'<' + params.metadata.name + '>'";
    denying(name, says, json!({"apiVersion": api_version, "kind": kind}), reference)
}

fn by_config_maps(name: &str, selector: Value) -> [Value; 2] {
    by_params(name, "v1", "ConfigMap", json!({"selector": selector}))
}

/// It names the label `team` of the pod's namespace.
fn by_team() -> [Value; 2] {
    let says = "'team ' + namespaceObject.metadata.labels.team";
    let [mut policy, binding] = denying("team", says, Value::Null, Value::Null);
    policy["spec"]["validations"][0]["expression"] = "namespaceObject.metadata.name == ''".into();
    [policy, binding]
}

fn create(plane: &ControlPlane, path: &str, name: &str, labels: Value) {
    let created = plane.create(path, &json!({"metadata": {"name": name, "labels": labels}}));
    assert_eq!(created.status, 201, "{}", created.body);
}

fn set_team(plane: &ControlPlane, team: &str) {
    plane.kubectl(&["label", "--overwrite", "namespace/default", &format!("team={team}")], "").ok();
}

#[test]
fn misses_cost_little_and_hide_nothing() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    selectors_mean_the_same_to_the_api_server(&plane);
    lasting_misses(&plane);
    reinstalled_definitions(&plane);
}

fn selectors_mean_the_same_to_the_api_server(plane: &ControlPlane) {
    let labels =
        [json!({}), json!({"in": ""}), json!({"in": "notin"}), json!({"in": "a", "x.test/y": "b"})];
    for (number, labels) in labels.into_iter().enumerate() {
        create(plane, CONFIG_MAPS, &format!("m{number}"), labels);
    }
    let requiring = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "in", "operator": operator, "values": values}]});
    let cases = [
        (json!({}), "0123"),
        (json!({"matchLabels": {"in": ""}}), "1"),
        (json!({"matchLabels": {"in": "a", "x.test/y": "b"}}), "3"),
        (requiring("In", &[""]), "1"),
        (requiring("In", &["notin", "", ""]), "12"),
        (requiring("NotIn", &["a", ""]), "02"),
        (requiring("Exists", &[]), "123"),
        (requiring("DoesNotExist", &[]), "0"),
    ];
    let policies = cases
        .iter()
        .enumerate()
        .map(|(at, (selector, _))| by_config_maps(&format!("p{at}"), selector.clone()));
    let gate = Gate::start(plane, &Vec::from_iter(policies), "");
    let check_all = || {
        for (at, (selector, expected)) in cases.iter().enumerate() {
            let denial = gate.denial(&format!("p{at}"), "default");
            let named = "0123".chars().filter(|number| denial.contains(&format!("<m{number}>")));
            assert_eq!(String::from_iter(named), *expected, "{selector}: {denial}");
        }
    };
    check_all();
    wait_until("the watches", || gate.watch_metric("synced", "configmaps") == 8.0);
    let lists = gate.relay.lists("configmaps");
    check_all();
    assert_eq!(gate.relay.lists("configmaps"), lists);

    // An object that loses its label leaves the watch, and one that a manifest relabels leaves `check`.
    plane.kubectl(&["label", "configmap/m1", "in-"], "").ok();
    wait_until("the param to go", || gate.denial("p1", "default").is_empty());
    let mut pod = pod(json!({}));
    pod["metadata"]["labels"] = json!({"policy": "p2"});
    let relabelled = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m3", "labels": {"in": "b"}}});
    let policies = gate.relay.folder.path("policies.json");
    let arguments = ["check", "--policies", &policies, "--kubeconfig", &plane.kubeconfig];
    assert_eq!(doorward(&arguments, pod.to_string()).code, 1);
    doorward(&arguments, list([relabelled, pod]).to_string()).ok();
}

fn lasting_misses(plane: &ControlPlane) {
    let policies = [by_team(), by_config_maps("rules", json!({"matchLabels": {"is": "rule"}}))];
    let gate = Gate::start(plane, &policies, "");
    let miss = || {
        assert_eq!(gate.denial("rules", "default"), "");
        assert_mentions(&gate.denial("team", "new"), &["has no Namespace \"new\""]);
    };
    miss();
    gate.wait_for_watch("is=rule");
    gate.wait_for_watch("\"namespaces\"");
    let before = gate.relay.lists("");
    (0..20).for_each(|_| miss());
    let lists = gate.relay.lists("") - before;
    assert!(lists < 14, "40 misses cost {lists} lists");
    assert_eq!(gate.relay.requests("configmaps"), gate.relay.requests("labelSelector=is%3Drule"));

    create(plane, NAMESPACES, "new", json!({"team": "red"}));
    assert_mentions(&gate.denial("team", "new"), &["team red"]);
    create(plane, CONFIG_MAPS, "rule", json!({"is": "rule"}));
    assert_mentions(&gate.denial("rules", "default"), &["<rule>"]);

    // What was never missed counts however far the watch lags, and the rest soon does.
    assert_mentions(&gate.denial("team", "missed"), &["has no Namespace"]);
    gate.relay.hold("watch=true");
    create(plane, NAMESPACES, "missed", json!({"team": "green"}));
    create(plane, NAMESPACES, "newer", json!({"team": "blue"}));
    assert_mentions(&gate.denial("team", "newer"), &["team blue"]);
    wait_until("a miss to be checked", || gate.denial("team", "missed").contains("team green"));
    assert_mentions(&gate.denial("team", "missed"), &["team green"]);
}

fn reinstalled_definitions(plane: &ControlPlane) {
    let policies = [by_params("limits", "example.test/v1", "Limit", json!({"name": "pods"}))];
    let gate = Gate::start(plane, &policies, "");
    let mut limit = object("example.test/v1", "Limit", "pods", json!({}));
    limit["metadata"] = json!({"name": "pods"});
    let (installed, mut crd) = (format!("{DEFINITIONS}/limits.example.test"), definition(&limit));
    let in_namespace = "/namespaces/default";
    for (scope, place) in
        [("Namespaced", in_namespace), ("Cluster", ""), ("Namespaced", in_namespace)]
    {
        assert_eq!(gate.denial("limits", "default"), "");
        crd["spec"]["scope"] = scope.into();
        wait_until("the earlier CRD to go", || plane.create(DEFINITIONS, &crd).status == 201);
        let path = format!("/apis/example.test/v1{place}/limits");
        wait_until("the CRD to be served", || plane.create(&path, &limit).status == 201);
        assert_mentions(&gate.denial("limits", "default"), &["<pods>"]);

        // While the watch lasts, neither the kind nor the param is asked for again.
        gate.wait_for_watch("limits");
        wait_until("a review that asks for nothing", || {
            thread::sleep(std::time::Duration::from_millis(if scope == "Cluster" {
                1100
            } else {
                0
            }));
            let before = gate.relay.lists("");
            gate.denial("limits", "default").contains("<pods>") && gate.relay.lists("") == before
        });
        assert_eq!(plane.send("DELETE", &installed, "").status, 200);
        wait_until("the param to go", || gate.denial("limits", "default").is_empty());
    }
}

#[test]
fn watches_and_lookups_get_over_bad_connections() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let limit = object("example.test/v1", "Limit", "pods", json!({}));
    assert_eq!(plane.create(DEFINITIONS, &definition(&limit)).status, 201);
    set_team(&plane, "red");
    let policies =
        [by_team(), by_params("limits", "example.test/v1", "Limit", json!({"name": "pods"}))];
    let gate = Gate::start(&plane, &policies, "");
    let (relay, namespaces) = (&gate.relay, "\"namespaces\"");
    let sees = |team: &str| gate.denial("team", "default").contains(team);
    assert!(sees("team red"));
    gate.wait_for_watch(namespaces);

    // Dropped connections are noticed at once.
    relay.drop_connections();
    set_team(&plane, "green");
    wait_until("a failure", || gate.watch_metric("failures_total", namespaces) == 1.0);
    assert!(sees("team green"));
    gate.wait_for_watch(namespaces);

    // Six lookups at once leave six connections in the pool. Then all go silent.
    relay.hold("pooled");
    thread::scope(|scope| {
        for name in (0..6).map(|number| format!("pooled{number}")) {
            let gate = &gate;
            scope.spawn(move || gate.denial("team", &name));
        }
        wait_until("the lookups", || (0..6).all(|it| relay.lists(&format!("pooled{it}")) > 0));
        relay.release();
    });
    relay.silence_connections();
    set_team(&plane, "blue");
    for number in 0..6 {
        assert_mentions(&gate.denial("team", &format!("absent{number}")), &["has no Namespace"]);
    }
    wait_until("the watch to age", || gate.watch_metric("age_seconds", namespaces) > 5.0);
    wait_until("the silence to be noticed", || sees("team blue"));
    assert_eq!(gate.watch_metric("failures_total", namespaces), 2.0);
    gate.wait_for_watch(namespaces);
    wait_until("the log", || gate.server.daemon.log().contains("watching again"));
    assert_mentions(&gate.server.daemon.log(), &["cannot watch", "the connection went silent"]);
    drop(gate);

    // 410 leads to a new list, and is no failure.
    let gate = Gate::start(&plane, &policies, "");
    let limits = "/apis/example.test/v1/namespaces/default/limits";
    assert_eq!(plane.create(limits, &limit).status, 201);
    gate.relay.expire_next_watch();
    assert_mentions(&gate.denial("limits", "default"), &["<pods>"]);
    wait_until("a second list", || gate.relay.lists("v1/limits?") >= 2);
    gate.wait_for_watch("limits");
    plane.send("DELETE", &format!("{limits}/pods"), "");
    wait_until("the param to go", || gate.denial("limits", "default").is_empty());
    assert_eq!(gate.watch_metric("failures_total", "limits"), 0.0);
}

#[test]
fn large_and_long_lists_are_bounded_and_hold_up_no_other() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    for number in 0..40 {
        let metadata = json!({"name": format!("large{number}"), "labels": {"is": "large"}});
        let large = json!({"metadata": metadata, "data": {"text": "x".repeat(900_000)}});
        assert_eq!(plane.create(CONFIG_MAPS, &large).status, 201);
    }
    let mut policies = [
        by_config_maps("none", json!({"matchLabels": {"is": "absent"}})),
        by_config_maps("large", json!({"matchLabels": {"is": "large"}})),
    ];
    let gate = Gate::start(&plane, &policies, "");
    let at_once = |clients, ask: &(dyn Fn() + Sync)| {
        thread::scope(|scope| (0..clients).for_each(|_| drop(scope.spawn(ask))));
    };
    at_once(8, &|| assert_eq!(gate.denial("none", "default"), ""));
    assert_eq!(gate.server.metric(&["state_memory_bytes"]), 0.0);
    at_once(32, &|| assert_mentions(&gate.denial("large", "default"), &["<large0>"]));
    gate.wait_for_watch("is=large");
    wait_until("only the watch to hold the objects", || {
        (36e6..37e6).contains(&gate.server.metric(&["state_memory_bytes"]))
    });
    let peak = megabytes(gate.server.daemon.id(), "VmHWM").unwrap();
    assert!(peak < 180.0, "{peak} MB");
    drop(gate);

    // What does not fit is an error that names the setting, and other lookups go on. The API server
    // has no such limit, so the failure policy does not speak of it.
    policies[1][0]["spec"]["failurePolicy"] = "Ignore".into();
    let gate = Gate::start(&plane, &policies, "state: {max_memory_mib: 12}");
    assert_mentions(&gate.denial("large", "default"), &["5 MiB of state.max_memory_mib"]);
    wait_until("the watch to fail", || gate.server.daemon.log().contains("6 MiB of state.max"));
    assert_eq!(gate.watch_metric("synced", "is=large"), 0.0);
    assert_eq!(gate.denial("none", "default"), "");
    drop(gate);

    long_lists_hold_up_no_short_one(&plane);
}

/// Forty different lists, which is more than are read at once, all stall on their second page.
fn long_lists_hold_up_no_short_one(plane: &ControlPlane) {
    create(plane, NAMESPACES, "many", json!({"team": "red"}));
    for number in 0..501 {
        create(plane, "/api/v1/namespaces/many/secrets", &format!("s{number}"), json!({}));
    }
    let policies = (0..40).map(|number| {
        let requirement = json!({"key": format!("k{number}"), "operator": "DoesNotExist"});
        let selector = json!({"selector": {"matchExpressions": [requirement]}});
        let [mut policy, binding] = by_params(&format!("p{number}"), "v1", "Secret", selector);
        policy["spec"]["validations"][0]["expression"] = "params.metadata.name != 's99'".into();
        [policy, binding]
    });
    let gate = Gate::start(plane, &Vec::from_iter(policies.chain([by_team()])), "");
    // Each token is JSON in base64.
    gate.relay.hold("continue=ey");
    thread::scope(|scope| {
        let gate = &gate;
        let long = (0..40).map(|it| scope.spawn(move || gate.denial(&format!("p{it}"), "many")));
        let long = Vec::from_iter(long);
        let has_begun =
            |number| gate.relay.lists(&format!("many/secrets?labelSelector=%21k{number}&")) > 0;
        wait_until("the first pages", || (0..40).all(has_begun));
        assert_mentions(&gate.denial("team", "many"), &["team red"]);
        assert!(!long.iter().any(|review| review.is_finished()));
        gate.relay.release();
        // The last name in order is on the second page.
        long.into_iter().for_each(|review| assert_mentions(&review.join().unwrap(), &["<s99>"]));
    });
}

#[test]
fn too_little_memory_for_state_is_refused() {
    let folder = Folder::default();
    let file = folder.write("doorward.yaml", "state: {max_memory_mib: 1}");
    let problem = doorward(&["policies", "--config", &file], "").failed();
    assert_mentions(&problem, &["state.max_memory_mib", "at least 12"]);
}
