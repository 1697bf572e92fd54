//! What the server answers.

use doorward_e2e::certificates::Pair;
use doorward_e2e::fixtures::{ANTI_AFFINITY, creation, pod, reviews, spread_pod};
use doorward_e2e::http::{self, Connection, JSON};
use doorward_e2e::process::{Daemon, doorward, free_port, program, run};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

#[test]
fn the_server_and_the_filter_give_the_same_bytes() {
    let server = Server::start("", &[]);
    let mut connection = server.connect();
    for review in reviews() {
        for phase in ["mutate", "validate"] {
            let filtered = doorward(&["review", "--phase", phase], &review).ok();
            assert_eq!(
                connection.post(&format!("/{phase}?timeout=10s"), &review).body,
                filtered.trim_end()
            );
        }
    }
}

#[test]
fn bad_requests_get_their_status_and_a_cause() {
    let server = Server::start("", &[]);
    let good = creation(&spread_pod());
    for (method, path, header, body, status, said) in [
        ("POST", "/mutate", JSON, "", 400, "empty"),
        ("POST", "/mutate", JSON, &good[..50], 400, "ends before"),
        ("POST", "/mutate", JSON, "<html>", 400, "line 1, column 1"),
        ("POST", "/mutate", JSON, "{}", 400, "not an AdmissionReview"),
        ("POST", "/mutate/azure", JSON, &good, 404, "azure-zones"),
        ("POST", "/other", JSON, &good, 404, "/validate"),
        ("GET", "/mutate", JSON, "", 405, "POST"),
        ("POST", "/healthz", JSON, "", 405, "GET"),
        ("POST", "/mutate", "Content-Type: text/plain", &good, 415, "application/json"),
    ] {
        let response = server.connect().send(method, path, &[header], body).unwrap();
        assert_eq!(response.status, status, "{said}");
        assert_mentions(response.json()["message"].as_str().unwrap(), &[said]);
    }
    assert_eq!(server.connect().get("/healthz").json(), json!({"status": "UP"}));
}

#[test]
fn a_token_is_required_of_reviews_and_not_of_probes() {
    let server =
        Server::start("auth: {tokens: [first-secret, second-secret]}", &["--log-level=debug"]);
    let status = |path, header| {
        server
            .connect()
            .send("POST", path, &[JSON, header], creation(&spread_pod()))
            .unwrap()
            .status
    };
    assert_eq!(status("/mutate", "Authorization: Bearer second-secret"), 200);
    assert_eq!(status("/t/first-secret/mutate", "X: y"), 200);
    assert_eq!(status("/t/first-secret/other", "X: y"), 404);
    for (path, header) in [
        ("/mutate", "X: y"),
        ("/mutate", "Authorization: Bearer first-secre"),
        ("/t//mutate", "X: y"),
        ("/other", "X: y"),
    ] {
        assert_eq!(status(path, header), 401);
    }
    assert_eq!(server.connect().get("/readyz").status, 200);
    assert!(!server.daemon.log().contains("-secre"));
}

#[test]
fn a_client_certificate_is_required_of_reviews_and_not_of_probes() {
    let (folder, clients) = (Folder::default(), Pair::authority());
    let server =
        Server::start("", &["--client-ca", &folder.write("ca.crt", clients.certificate_pem())]);
    let status = |client: Option<&Pair>| {
        let mut connection =
            Connection::open(server.port, Some(&http::connector(&server.authority, client)))
                .ok()?;
        Some(connection.send("POST", "/mutate", &[JSON], creation(&spread_pod())).ok()?.status)
    };
    assert_eq!(status(Some(&clients.issue(2))), Some(200));
    assert_eq!(status(None), Some(401));
    assert_eq!(status(Some(&Pair::authority().issue(2))), None);
    assert_eq!(server.connect().get("/readyz").status, 200);
}

#[test]
fn logs_and_metrics_tell_of_a_denial_and_not_of_the_object() {
    let server = Server::start("", &["--log-format=json"]);
    let mut denied = pod(json!({ANTI_AFFINITY: "[{\"hunter2\": 1}, hunter2]", "note": "hunter2"}));
    denied["metadata"]["name"] = "web\n\u{1b}[2J".into();
    let mut connection = server.connect();
    assert_eq!(connection.post("/mutate", creation(&denied)).json()["response"]["allowed"], false);
    connection.post("/mutate", creation(&spread_pod()));
    let log = server.daemon.log();
    let lines: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let decisions: Vec<_> = lines.iter().filter(|line| line["uid"] == "1").collect();
    assert_eq!(decisions.len(), 1, "{log}");
    for (key, value) in [
        ("outcome", "denied"),
        ("policy", "affinity-label-keys"),
        ("user", "tester"),
        ("resource", "pods"),
        ("namespace", "default"),
        ("name", r"web\n\u{1b}[2J"),
    ] {
        assert_eq!(decisions[0][key], value);
    }
    assert!(!log.contains("hunter2"));
    assert_eq!(server.metric(&["review_duration_seconds_count", r#"route="/mutate""#]), 2.0);
    // Its registration may outlive the setting `workload_warnings`.
    assert_mentions(
        &connection.post("/validate/workloads", creation(&denied)).body,
        &["not enabled"],
    );
    for outcome in ["\"denied\"", "\"mutated\""] {
        assert_eq!(
            server.metric(&["doorward_decisions_total", "affinity-label-keys", "CREATE", outcome]),
            1.0
        );
    }
    assert_eq!(server.metric(&["doorward_review_duration_seconds_count"]), 3.0);
    assert_eq!(server.metric(&["doorward_build_info"]), 1.0);
    assert!(server.metric(&["doorward_certificate_expiry_timestamp_seconds "]) > 1.7e9);
}

#[test]
fn plain_http_takes_the_flag_as_go_spells_it() {
    let port = free_port();
    let mut command = program("doorward-server");
    command.args(["-disable-tls", "--listen", &format!("127.0.0.1:{port}")]);
    let _server = Daemon::start(&mut command).started(|| Connection::open(port, None).is_ok());
    let answer = Connection::open(port, None).unwrap().post("/", creation(&spread_pod())).json();
    assert_eq!(answer["response"]["patchType"], "JSONPatch");
}

#[test]
fn it_does_not_start_unless_it_can_answer() {
    let (folder, authority) = (Folder::default(), Pair::authority());
    let (pair, other) = (authority.issue(2), authority.issue(3));
    let (certificate, key) =
        (folder.write("tls.crt", pair.certificate_pem()), folder.write("tls.key", pair.key_pem()));
    let error = |key: &str, more: &[&str]| {
        let flags = ["--listen=127.0.0.1:0", "--tls-cert", &certificate, "--tls-key", key];
        run(program("doorward-server").args(flags).args(more), "").failed()
    };
    assert_mentions(
        &error(&folder.write("other.key", other.key_pem()), &[]),
        &["other.key is not the key", "one pair"],
    );
    assert_mentions(&error(&certificate, &[]), &["no private key", "--disable-tls"]);
    assert_mentions(
        &error(&key, &["--state", &folder.write("state.yaml", "a: [")]),
        &["state.yaml: line"],
    );
}
