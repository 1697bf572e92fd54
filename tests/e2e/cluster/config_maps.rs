//! What a server does with ConfigMaps that are broken, or that depend on each other.

use std::fs;

use doorward_e2e::config_maps::{config_map, policy_text, selector};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, definition, list, object, pod, policy};
use doorward_e2e::process::{Daemon, doorward, program};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

fn settings() -> Value {
    json!({"enable": [], "policy_config_maps": {"selector": selector()}})
}

/// Completes the settings with a kubeconfig that has just the printed permissions.
fn connected(plane: &ControlPlane, mut settings: Value) -> String {
    let file = plane.folder.write("settings.json", settings.to_string());
    settings["state"] =
        json!({"kubeconfig": plane.least_privileged_kubeconfig(&["--config", &file])});
    settings.to_string()
}

fn answer(server: &Server) -> String {
    server.connect().post("/validate", creation(&pod(json!({})))).body
}

fn constraint() -> String {
    json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "NeedsLabels", "metadata": {"name": "c"}, "spec": {"parameters": {}, "match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}}}).to_string()
}

fn template() -> String {
    fs::read_to_string(in_repository("tests/e2e/data/gatekeeper/template.yaml")).unwrap()
}

fn store(plane: &ControlPlane, name: &str, expression: &str) {
    plane.apply(config_map(name, json!({"p.yaml": policy_text(name, "pods", expression)}))).ok();
}

fn wait_for_event(plane: &ControlPlane, config_map: &str, parts: &[&str]) {
    let about = format!("--field-selector=involvedObject.name={config_map}");
    wait_until(&format!("an Event with {parts:?}"), || {
        let events = plane.get(&["events", "--namespace=doorward", &about])["items"].take();
        let mut events = events.as_array().unwrap().iter().map(Value::to_string);
        events.any(|event| parts.iter().all(|part| event.contains(part)))
    });
}

/// Starts a server that must refuse to start, and returns what it says.
fn failed_start(plane: &ControlPlane, settings: &str, flags: &[&str]) -> String {
    let file = plane.folder.write("failing.json", settings);
    let mut server = program("doorward-server");
    server.args(["--disable-tls", "--listen=127.0.0.1:0", "--config", &file]).args(flags);
    let mut server = Daemon::start(server.env("DOORWARD__AUTH__ANONYMOUS", "true"));
    assert_eq!(server.ended().code(), Some(2));
    server.log()
}

#[test]
fn a_broken_one_keeps_its_last_good_version_also_on_a_new_replica() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let settings = connected(&plane, settings());
    store(&plane, "first", "1 +");
    // Nothing is recorded yet, so this ConfigMap may be in force on a replica that is running.
    assert_mentions(&failed_start(&plane, &settings, &[]), &["ConfigMap first, key p.yaml"]);

    store(&plane, "first", "false");
    store(&plane, "emptied", "false");
    // Together these are larger than the ConfigMap that records them.
    for name in ["large-a", "large-b"] {
        let comments = json!({"notes.yaml": "# A line of comment.\n".repeat(30_000)});
        plane.kubectl(&["create", "--filename=-"], config_map(name, comments).to_string()).ok();
    }
    let running = Server::start(&settings, &["--reload-interval=0.05"]);
    store(&plane, "first", "1 +");
    plane.apply(config_map("emptied", json!({"p.yaml": ""}))).ok();
    store(&plane, "never-good", "1 +");
    store(&plane, "second", "false");
    wait_until("the other ConfigMap", || answer(&running).contains("second says no"));
    let starting = Server::start(&settings, &[]);
    for server in [&running, &starting] {
        assert_mentions(&answer(server), &["first says no", "emptied says no", "second says no"]);
        wait_until("the log", || {
            server.daemon.log().matches("cannot load a ConfigMap").count() == 3
        });
        assert_eq!(server.metric(&["config_map_loaded", "second"]), 1.0);
        assert_eq!(server.metric(&["config_map_loaded"]), 3.0);
        assert_eq!(server.metric(&["last_good_recorded"]), 1.0);
    }
    wait_for_event(&plane, "first", &["its last good version stays in force"]);
    wait_for_event(&plane, "emptied", &["the value has become empty"]);
    wait_for_event(&plane, "never-good", &["its policies are not in force"]);
    store(&plane, "first", "true");
    wait_until("the mended version", || running.metric(&["config_map_loaded", "first"]) == 1.0);
    assert!(!answer(&running).contains("first says no"));
}

#[test]
fn settings_that_would_drop_a_config_map_fail_the_trial_and_the_start() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let mut settings = settings();
    settings["registration"] = json!({"managed": true, "allow_wildcards": true});
    let settings = connected(&plane, settings);
    plane.apply(config_map("all", json!({"p.yaml": policy_text("all", "*", "false")}))).ok();
    assert_mentions(&answer(&Server::start(&settings, &[])), &["all says no"]);
    let stricter = settings.replace(r#""allow_wildcards":true"#, r#""allow_wildcards":false"#);
    for flags in [&["--trial"][..], &[]] {
        assert_mentions(&failed_start(&plane, &stricter, flags), &["allow_wildcards"]);
    }
    let idle = settings.replacen('{', r#"{"overrides":{"everything":{"mode":"audit"}},"#, 1);
    assert_mentions(&failed_start(&plane, &idle, &["--trial"]), &["overrides.everything"]);
    let misspelt = settings.replace("doorward/policies", "doorward/polices");
    assert_mentions(
        &failed_start(&plane, &misspelt, &["--trial"]),
        &["no longer selects the ConfigMap all"],
    );
    plane.kubectl(&["label", "configmap/all", "doorward/polices=true", "-n=doorward"], "").ok();
    assert_mentions(&answer(&Server::start(&misspelt, &[])), &["all says no"]);
}

#[test]
fn a_removal_is_reported_and_takes_nothing_else_with_it() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let settings = connected(&plane, settings());
    let beside = policy_text("beside", "pods", "false");
    plane.apply(config_map("constraint", json!({"c": constraint(), "p": beside}))).ok();
    plane.apply(config_map("template", json!({"t": template()}))).ok();
    store(&plane, "unlabelled", "false");
    let server = Server::start(&settings, &["--reload-interval=0.05"]);
    let in_force = |policy: &str| server.metric(&["policy_in_force{", policy, "enforce"]);
    assert_eq!([in_force("unlabelled"), in_force("beside")], [1.0, 1.0]);

    let kubectl =
        |arguments: &[&str]| plane.kubectl(&[arguments, &["-n=doorward"]].concat(), "").ok();
    kubectl(&["delete", "configmap/template"]);
    kubectl(&["label", "configmap/unlabelled", "doorward/policies-"]);
    wait_for_event(&plane, "unlabelled", &["PoliciesRemoved", "no longer applies unlabelled"]);
    wait_for_event(&plane, "template", &["cannot remove it", "ConfigMap constraint"]);
    assert_eq!([in_force("unlabelled"), in_force("beside")], [0.0, 1.0]);
    for server in [&server, &Server::start(&settings, &[])] {
        assert_mentions(&answer(server), &["beside says no", "lacks the label owner"]);
    }
    kubectl(&["delete", "configmap/constraint"]);
    wait_for_event(&plane, "template", &["PoliciesRemoved"]);
    assert_eq!(in_force("beside"), 0.0);
}

#[test]
fn the_printed_anchors_are_filled_and_a_missing_permission_is_named() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let mut settings = settings();
    settings["registration"] = json!({"managed": true});
    let server = Server::start(&connected(&plane, settings), &["--reload-interval=0.05"]);
    wait_until("the log line", || server.daemon.log().contains("nothing is registered"));
    plane.register(&server);
    let broken = config_map("rules", json!({"p.yaml": "kind: ["}));
    wait_until("the guard", || {
        plane.kubectl(&["create", "--dry-run=server", "--filename=-"], broken.to_string()).code != 0
    });
    wait_until("the metric", || server.metric(&["registration_current"]) == 2.0);

    let spec = json!({"paramKind": {"apiVersion": "v1", "kind": "Secret"}, "validations": [{"expression": "has(params.data)"}]});
    let reference =
        json!({"name": "s", "namespace": "default", "parameterNotFoundAction": "Allow"});
    let documents = list(policy("reads", spec, json!({"paramRef": reference})));
    let in_mode = |mode: &str| {
        let settings = json!({"policies": {"reads": {"mode": mode}}});
        plane.apply(config_map(
            "rules",
            json!({"p.yaml": documents.to_string(), "s.yaml": settings.to_string()}),
        ))
    };
    let said = "reads: the RBAC permission to list secrets is missing";
    assert_mentions(&in_mode("enforce").failed(), &[said, "grant that first"]);
    let applied = in_mode("audit");
    assert_mentions(&applied.err, &["Warning: policy-config-maps: ", said]);
    applied.ok();

    drop(server);
    plane.apply(broken).ok();
}

#[test]
fn check_judges_a_config_map_as_the_guard_does() {
    let folder = Folder::default();
    let mut settings = settings();
    settings["registration"] = json!({"managed": true});
    let file = folder.write("doorward.json", settings.to_string());
    let check =
        |manifest: Value| doorward(&["check", "-", "--config", &file], manifest.to_string());
    for (data, said) in [
        (
            json!({"p.yaml": policy_text("p", "pods", "1 + 'a' == 2")}),
            "+ does not work on int and string",
        ),
        (json!({"p.yaml": policy_text("p", "*", "true")}), "allow_wildcards"),
        (
            json!({"a": policy_text("p", "pods", "true"), "b": policy_text("p", "pods", "true")}),
            "already used at ConfigMap rules, key a",
        ),
        (
            json!({"s.yaml": "policies: {later: {mode: wran}}"}),
            "key s.yaml: line 1, column 20: policies.later.mode",
        ),
        (json!({"c": constraint()}), "no ConstraintTemplate among the policies"),
        (json!({"p.yaml": "", "s.yaml": "policies: {}"}), "key p.yaml: the value is empty"),
        (
            json!({"p": policy_text("team-label", "pods", "true"), "s": "policies: {team-lable: {mode: audit}}"}),
            "the policy team-label would run without these settings",
        ),
        (json!({"s.yaml": "{policies: {}, auth: {anonymous: true}}"}), "unknown key \"auth\""),
        (
            json!({"a": "policies: {p: {mode: warn}}", "b": "policies: {p: {mode: audit}}"}),
            "also set in ConfigMap rules, key a",
        ),
    ] {
        let ran = check(config_map("rules", data));
        assert_eq!(ran.code, 1, "{ran:?}");
        assert_mentions(&ran.out, &["error[policy-config-maps]", said]);
    }
    let harmless = json!({"README.md": "[", "p.test.yaml": "tests: []", "s.yaml": "\u{FEFF}policies: {later: {mode: warn}}\r\n"});
    assert_mentions(
        &check(config_map("rules", harmless)).ok(),
        &["warning[policy-config-maps]", "once it is loaded"],
    );
    check(list([
        config_map("a", json!({"t": template()})),
        config_map("b", json!({"c": constraint()})),
    ]))
    .ok();
    let mut unselected = config_map("rules", json!({"p.yaml": "["}));
    unselected["metadata"]["labels"] = json!({});
    check(unselected).ok();
    let everything = folder.write("empty.yaml", "policy_config_maps: {selector: {}}");
    assert_mentions(
        &doorward(&["policies", "--config", &everything], "").failed(),
        &["policy_config_maps.selector: is empty"],
    );
}

#[test]
fn a_template_and_its_constraint_are_taken_from_one_apply_in_either_order() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let server = Server::start(&connected(&plane, settings()), &[]);
    plane.register(&server);
    let mut both =
        [config_map("a", json!({"t": template()})), config_map("b", json!({"c": constraint()}))];
    for has_to_wait in [false, true] {
        let applied = plane.apply(list(both.clone()));
        assert_eq!(
            applied
                .err
                .contains("Until that is there, this version of the ConfigMap is not in force"),
            has_to_wait
        );
        applied.ok();
        wait_until("the constraint", || answer(&server).contains("lacks the label owner"));
        let without_template = config_map("a", json!({"p": policy_text("p", "pods", "true")}));
        assert_mentions(
            &plane.apply(without_template).failed(),
            &["ConfigMap b", "no ConstraintTemplate"],
        );
        plane.kubectl(&["delete", "configmap", "a", "b", "--namespace=doorward"], "").ok();
        wait_until("its removal", || {
            server.metric(&["config_map_loaded"]) == 0.0 && !answer(&server).contains("lacks")
        });
        both.reverse();
    }
}

#[test]
fn a_constraint_judges_a_kind_with_an_irregular_plural_whose_crd_comes_later() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let mut settings = settings();
    settings["registration"] = json!({"managed": true});
    let server = Server::start(&connected(&plane, settings), &["--reload-interval=0.05"]);
    plane.register(&server);
    let mut constraint: Value = serde_json::from_str(&constraint()).unwrap();
    constraint["spec"]["match"] =
        json!({"kinds": [{"apiGroups": ["zoo.test"], "kinds": ["Mouse"]}]});
    let documents = json!({"c": constraint.to_string(), "t": template()});
    plane.apply(config_map("mice", documents)).ok();
    wait_until("the guess", || {
        plane.get(&["validatingwebhookconfigurations"]).to_string().contains("mouses")
    });

    let mouse = object("zoo.test/v1", "Mouse", "m", json!({}));
    plane.apply(definition(&mouse).to_string().replace("mouses", "mice")).ok();
    wait_until("the denial", || {
        let path = "/apis/zoo.test/v1/namespaces/default/mice?dryRun=All";
        plane.create(path, &mouse).body.contains("lacks the label owner")
    });

    let file = plane.folder.write("mice.yaml", format!("{}\n---\n{constraint}", template()));
    let print =
        |flags: &[&str]| doorward(&[&["webhooks", "--policies", &file], flags].concat(), "");
    assert_mentions(&print(&["--kubeconfig", &plane.kubeconfig]).ok(), &["- mice"]);
    let definitions = plane.folder.write("crds.json", plane.get(&["crds"]).to_string());
    assert_mentions(&print(&["--state", &definitions]).ok(), &["- mice"]);
    assert_mentions(&print(&[]).err, &["no CRD is known for Mouse"]);
}
