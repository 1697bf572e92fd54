//! What users wrote for each release, held against today's programs.

use std::fs;
use std::path::{Path, PathBuf};

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, object, read_by_kubectl, values};
use doorward_e2e::http::{Connection, JSON};
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::{self, program, program_path, run, tool};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, eventually, in_repository};
use serde_json::{Value, json};

const RELEASES: [&str; 1] = ["0.1.0"];

/// These members must stay and keep their type, but their values may change: they hold wording, a
/// time, a version, or a patch. A patch is compared by its effect, in `patched`.
const FREE_VALUES: [&str; 7] =
    ["message", "text", "summary", "timestamp", "version", "patch", "expression"];

/// These lists must keep their length, but their items are all wording.
const FREE_LISTS: [&str; 2] = ["warnings", "faults"];

fn releases() -> impl Iterator<Item = PathBuf> {
    RELEASES.into_iter().map(|release| in_repository("tests/released").join(release))
}

fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap()
}

/// Whether `now` has all that `then` had. Members and items may be added, and items reordered.
fn keeps(name: &str, then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| keeps(name, then, now)))
        }
        (Value::Array(then), Value::Array(now)) if FREE_LISTS.contains(&name) => {
            then.len() == now.len()
        }
        // A further finding could fail a pipeline that passed.
        (Value::Array(then), Value::Array(now)) if errors(then) != errors(now) => false,
        (Value::Array(then), Value::Array(now)) => {
            then.iter().all(|then| now.iter().any(|now| keeps(name, then, now)))
        }
        (Value::String(_), Value::String(_)) if FREE_VALUES.contains(&name) => true,
        // An audit annotation is a JSON list in a string.
        (Value::String(then), Value::String(now)) if then.starts_with("[{") => {
            keeps(name, &values(then)[0], &serde_json::from_str(now).unwrap_or_default())
        }
        _ => then == now,
    }
}

fn errors(findings: &[Value]) -> usize {
    findings.iter().filter(|it| it["severity"] == "error" || it["level"] == "error").count()
}

/// The object of the release's review after the patch in `answer`.
fn patched(folder: &Path, answer: &Value) -> Option<Value> {
    let patch = openssl::base64::decode_block(answer["response"]["patch"].as_str()?).unwrap();
    let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
    let mut object = values(&read(folder.join("review.json")))[0]["request"]["object"].take();
    json_patch::patch(&mut object, &patch).unwrap();
    Some(object)
}

#[test]
fn a_lost_member_or_a_changed_value_is_noticed() {
    let then = json!({"findings": [{"policy": "a", "message": "old", "line": 1}]});
    let findings = |findings: Value| keeps("", &then, &json!({"findings": findings, "new": 1}));
    assert!(findings(json!([{}, {"policy": "a", "message": "new", "line": 1, "more": 2}])));
    assert!(!findings(json!([{"policy": "a", "line": 1}])));
    assert!(!findings(json!([{"policy": "a", "message": "", "line": 1}, {"severity": "error"}])));
    assert!(!findings(json!([{"policy": "b", "message": "old", "line": 1}])));
    assert!(!findings(json!([{"policy": "a", "message": ["old"], "line": 1}])));
}

#[test]
fn commands_keep_their_exit_codes_and_the_members_of_their_json() {
    for folder in releases() {
        for then in values(&read(folder.join("commands.jsonl"))) {
            let arguments = then["arguments"].as_array().unwrap().iter().flat_map(Value::as_str);
            let ran = run(program("doorward").current_dir(&folder).args(arguments), "");
            assert_eq!(ran.code, then["code"], "{}: {}", then["arguments"], ran.err);
            let now = serde_json::from_str(&ran.out).unwrap();
            assert!(keeps("", &then["output"], &now), "then: {then}\nnow: {now}");
            assert_eq!(patched(&folder, &then["output"]), patched(&folder, &now));
        }
    }
}

#[test]
fn a_junit_report_keeps_its_elements_and_attributes() {
    let outline = |report: &str| {
        let tags = report.split('<').flat_map(|part| part.split_once('>')).map(|(tag, _)| tag);
        Vec::from_iter(tags.flat_map(|tag| tag.split(" message=").next()).map(str::to_owned))
    };
    for folder in releases() {
        let arguments = ["check", "manifests", "--policies=policies", "--output=junit"];
        let now = run(program("doorward").current_dir(&folder).args(arguments), "").out;
        for tag in outline(&read(folder.join("junit.xml"))) {
            assert!(outline(&now).contains(&tag), "<{tag}> is not in: {now}");
        }
    }
}

#[test]
fn variables_still_set_routes_and_tokens_on_the_server_and_on_lambda() {
    for folder in releases() {
        let variables = read(folder.join("environment.txt"));
        let variables = Vec::from_iter(variables.lines().flat_map(|line| line.split_once('=')));
        let review = read(folder.join("review.json"));
        let server = Server::start_as(program("doorward-server").envs(variables.clone()), "{}");
        assert_eq!(server.connect().post("/kd", &review).status, 401);
        let headers = [JSON, "Authorization: Bearer old"];
        let answer = server.connect().send("POST", "/kd", &headers, &review).unwrap().json();
        assert_eq!(answer["response"]["allowed"], true);

        if process::has(&["aws-lambda-rie"]) {
            let variables = [variables, vec![("TRANSPORT", "lambda")]].concat();
            let function = Emulator::start_as(&program_path("released-policy"), &variables);
            let mut event = Front::FunctionUrl.event("/kd", &review);
            assert_eq!(function.invoke(&event)["statusCode"], 401);
            event["headers"]["authorization"] = "Bearer old".into();
            assert_eq!(values(function.invoke(&event)["body"].as_str().unwrap()), [answer]);
        }
    }
}

#[test]
fn suites_still_pass() {
    for folder in releases() {
        run(program("doorward").current_dir(&folder).args(["test", "policies"]), "").ok();
        let suite = ["test", "rust-policy/unique-hosts.yaml"];
        run(program("released-policy").current_dir(&folder).args(suite), "").ok();
    }
}

#[test]
fn policies_and_suites_may_still_use_what_only_yaml_1_2_allows() {
    for folder in releases() {
        let doorward = |arguments: [&str; 2]| {
            run(program("doorward").current_dir(folder.join("yaml-1.2")).args(arguments), "").ok()
        };
        assert_mentions(&doorward(["test", "team-label.test.yaml"]), &["3 passed"]);
        doorward(["lint", "config-map.yaml"]);
    }
}

#[test]
fn the_server_still_serves_the_policies_and_reports_the_same_members_and_metrics() {
    for folder in releases() {
        let ingress = object("networking.k8s.io/v1", "Ingress", "web", json!({}));
        let mut command = program("released-policy");
        command.env("TRANSPORT", "server").args(["--log-format=json", "--policies"]);
        let server = Server::start_as(command.arg(folder.join("policies")), "{}");
        let review = creation(&ingress).replace("ingresss", "ingresses");
        let answer = server.connect().post("/validate/unique-hosts", review);
        assert_mentions(&answer.body, &[r#""allowed":true"#, "unique-hosts: "]);

        server.connect().post("/validate", read(folder.join("review.json")));
        let then = Value::from(values(&read(folder.join("log.jsonl"))));
        eventually("the released lines in the log", || {
            keeps("", &then, &values(&server.daemon.log()).into()).then_some(())
        });
        for series in read(folder.join("metrics.txt")).lines() {
            let page = Connection::open(server.admin_port, None).unwrap().get("/metrics").body;
            assert!(page.lines().any(|line| line.starts_with(series)), "{series}\n{page}");
        }
    }
}

#[test]
fn chart_values_still_render() {
    if !process::has(&["helm", "kubectl"]) {
        return;
    }
    for folder in releases() {
        let mut helm = tool("helm");
        helm.args(["template", "doorward", "--namespace=admission", "--values"]);
        helm.arg(folder.join("chart/every-value.yaml")).arg(in_repository("deploy/helm/doorward"));
        let objects = read_by_kubectl(run(&mut helm, "").ok());
        let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
        assert_eq!(deployment["metadata"]["name"], "gate");
        assert_eq!(deployment["spec"]["replicas"], 3);
        let files = objects.iter().find(|object| object["data"]["doorward.yaml"].is_string());
        assert_mentions(&files.unwrap()["data"].to_string(), &["westeurope", "no-host-network"]);
    }
}

#[test]
fn stored_config_maps_still_load_whole() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.kubectl(&["create", "namespace", "doorward"], "").ok();
    for folder in releases() {
        plane.apply(read(folder.join("config-maps.yaml"))).ok();
        let settings = json!({"policy_config_maps": {"selector": {"matchLabels": {"doorward/policies": "true"}}}});
        // The second server starts from what the first has recorded.
        for _ in 0..2 {
            let server = Server::start(&settings.to_string(), &["--kubeconfig", &plane.kubeconfig]);
            assert_eq!(server.metric(&["config_map_loaded"]), 2.0);
            assert_eq!(server.metric(&["policy_in_force{", "team-label", "audit"]), 1.0);
            assert_eq!(server.metric(&["last_good_recorded"]), 1.0);
        }
    }
}
