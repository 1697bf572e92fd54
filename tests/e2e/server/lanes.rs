//! Reviews that compute for long or wait for state, beside each other in one server.

use std::net::TcpListener;

use doorward_e2e::fixtures::{creation, list, policy};
use doorward_e2e::http::{Connection, JSON, head};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, calls};
use serde_json::{Value, json};

/// Within the cost limit on `slow_pod`, and it would take minutes.
const ENDLESS: &str = "numbers.all(i, text.findAll('[a-z]+@x|[a-z]', 20000).size() > 0)";

/// More than a connection's thread does in passing.
const THOROUGH: &str = "numbers.all(a, numbers.all(b, a >= 0))";

/// A policy on the pods that have a label of its name.
fn labelled(name: &str, body: &str, mut spec: Value, binding: Value) -> [Value; 2] {
    spec["matchConstraints"] = json!({"objectSelector": {"matchLabels": {name: "yes"}}});
    spec["validations"] = json!([{"expression": calls::with_inputs(body)}]);
    policy(name, spec, binding)
}

fn review(labels: &[&str], characters: usize) -> String {
    let mut pod = calls::pod(characters, 300);
    pod["metadata"]["labels"] = Value::from_iter(labels.iter().map(|&label| (label, "yes")));
    creation(&pod)
}

fn start(documents: Vec<[Value; 2]>, mut settings: Value, folder: &Folder) -> Server {
    let file = folder.write("policies.json", list(documents.into_iter().flatten()).to_string());
    settings["policy_files"] = json!([file]);
    Server::start(&settings.to_string(), &["--workers=1"])
}

fn send(server: &Server, seconds: u32, body: &str) -> Connection {
    let mut connection = server.connect();
    let path = format!("/validate?timeout={seconds}s");
    connection.write(head("POST", &path, &[JSON], body.len()) + body).unwrap();
    connection
}

fn state_at(api_server: &TcpListener, folder: &Folder) -> Value {
    let cluster = json!({"server": format!("http://{}", api_server.local_addr().unwrap())});
    let kubeconfig = json!({
        "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
    });
    json!({"kubeconfig": folder.write("kubeconfig", kubeconfig.to_string())})
}

#[test]
fn a_silent_api_server_can_be_ignored_but_doorwards_own_queue_cannot() {
    let (api_server, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::default());
    let spec =
        json!({"failurePolicy": "Ignore", "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
    // This is more than are read at once.
    let names = Vec::from_iter((0..40).map(|number| format!("p{number}")));
    let documents = names.iter().map(|name| {
        let reference = json!({"paramRef": {"name": name, "parameterNotFoundAction": "Deny"}});
        labelled(name, "false", spec.clone(), reference)
    });
    let server =
        start(documents.collect(), json!({"state": state_at(&api_server, &folder)}), &folder);
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let alone = send(&server, 2, &review(&names[..1], 10)).read().unwrap();
    assert_mentions(&alone.body, &[r#""allowed":true"#]);
    assert_mentions(&server.daemon.log(), &["cannot read configmaps"]);
    let queued = send(&server, 2, &review(&names, 10)).read().unwrap();
    assert_mentions(&queued.body, &[r#""allowed":false"#, "p39: cannot read configmaps"]);
}

#[test]
fn reviews_that_wait_for_state_hold_no_thread() {
    // It takes connections, and never answers.
    let (api_server, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::default());
    let with_param = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let reference = json!({"paramRef": {"name": "limits", "parameterNotFoundAction": "Deny"}});
    let documents = vec![
        labelled("waits", "true", with_param, reference),
        labelled("computes", THOROUGH, json!({}), json!({})),
    ];
    let state = state_at(&api_server, &folder);
    let server = start(documents, json!({"state": state}), &folder);

    let mut waiting = Vec::from_iter((0..64).map(|_| send(&server, 30, &review(&["waits"], 10))));
    waiting.push(send(&server, 30, &review(&["waits"], 300_000)));
    for characters in [10, 300_000] {
        let answer = send(&server, 30, &review(&["computes"], characters)).read().unwrap().json();
        assert_eq!(answer["response"]["allowed"], true, "{answer}");
    }
    let answer = send(&server, 1, &review(&["waits"], 10)).read().unwrap();
    assert_mentions(&answer.body, &[r#""allowed":false"#, "cannot read configmaps"]);
    assert_eq!(
        server.metric(&["doorward_review_duration_seconds_count"]),
        3.0,
        "the others are still waiting"
    );
}

#[test]
fn with_every_thread_busy_a_verdict_waits_until_its_deadline_and_advice_is_given_up() {
    let folder = Folder::default();
    let documents = vec![
        labelled("endless", ENDLESS, json!({}), json!({})),
        labelled("advises", ENDLESS, json!({}), json!({"validationActions": ["Warn"]})),
    ];
    let server = start(documents, json!({}), &folder);
    let _busy = [(); 2].map(|()| send(&server, 30, &review(&["endless"], 100_000)));

    let refused = doorward_e2e::eventually("a review to find the lane busy", || {
        let answer = send(&server, 1, &review(&["endless"], 100_000)).read().unwrap();
        assert!(!answer.body.contains(r#""allowed":true"#));
        (answer.status == 429).then_some(answer)
    });
    assert_mentions(&refused.head, &["retry-after: 1"]);
    let advised = send(&server, 30, &review(&["advises"], 100_000)).read().unwrap();
    assert_mentions(&advised.body, &[r#""allowed":true"#, "advises: ", "ran out"]);
}
