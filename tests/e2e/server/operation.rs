//! Reloads and shutdown, under load.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use doorward_e2e::fixtures::{ANTI_AFFINITY, creation, pod, spread_pod};
use doorward_e2e::http::Connection;
use doorward_e2e::server::{Server, mount};
use doorward_e2e::wait_until;
use serde_json::json;

/// Runs `work` while clients call as an API server does: they keep a connection until they are
/// told to close it, and never retry. Any failed call is a panic.
fn under_load(server: &Server, work: impl FnOnce(&AtomicUsize)) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (is_done, calls, review) =
        (AtomicBool::new(false), AtomicUsize::new(0), creation(&spread_pod()));
    thread::scope(|scope| {
        let _stop = StopOnDrop(&is_done);
        for _ in 0..4 {
            scope.spawn(|| {
                let mut connection = server.connect();
                while !is_done.load(Ordering::Relaxed) {
                    let response = connection.post("/mutate", &review);
                    assert_eq!(response.json()["response"]["patchType"], "JSONPatch");
                    if response.head.contains("connection: close") {
                        connection = server.connect();
                    }
                    calls.fetch_add(1, Ordering::Relaxed);
                    thread::sleep(std::time::Duration::from_millis(1));
                }
            });
        }
        wait_until("the load to begin", || calls.load(Ordering::Relaxed) > 20);
        work(&calls);
    });
}

#[test]
fn certificates_and_configuration_change_without_a_failed_call() {
    let server = Server::start("", &["--reload-interval=0.02"]);
    let failures = |subject| server.metric(&["doorward_reloads_total", subject, "failure"]);
    let served = || server.connect().server_certificate.unwrap();
    let is_allowed = || {
        server.connect().post("/mutate", creation(&pod(json!({ANTI_AFFINITY: "["})))).json()["response"]
            ["allowed"]
            == true
    };
    under_load(&server, |_| {
        for round in 1..=20 {
            let (pair, mode) =
                (server.authority.issue(round), ["enforce", "warn"][round as usize % 2]);
            let configuration = format!("policies: {{affinity-label-keys: {{mode: {mode}}}}}");
            let before =
                (served(), is_allowed(), failures("certificate"), failures("configuration"));
            // Half a certificate, or one whose key has not come yet; half a configuration, or none.
            let pem = pair.certificate_pem();
            server
                .folder
                .write("certs/tls.crt", &pem[..if round % 2 == 0 { 200 } else { pem.len() }]);
            server
                .folder
                .write("doorward.yaml", &configuration[..if round % 2 == 0 { 20 } else { 0 }]);
            wait_until("the bad files to be counted", || {
                failures("certificate") > before.2
                    && (round == 1 || failures("configuration") > before.3)
            });
            assert_eq!((served(), is_allowed()), (before.0, before.1));

            mount(&server.folder, &pair, round);
            server.folder.write("doorward.yaml", &configuration);
            wait_until("the good files to be in force", || {
                served() == pair.certificate && is_allowed() == (mode == "warn")
            });
        }
    });
    assert_eq!(server.metric(&["doorward_last_reload_successful"]), 2.0);
    assert!(server.daemon.log().contains("doorward.yaml: line 1"));
}

#[test]
fn no_call_fails_during_the_shutdown_delay() {
    let mut server = Server::start("", &["--shutdown-delay=600"]);
    under_load(&server, |calls| {
        server.daemon.signal("TERM");
        wait_until("it to turn unready", || {
            Connection::open(server.admin_port, None).unwrap().get("/readyz").status == 503
        });
        let before = calls.load(Ordering::Relaxed);
        wait_until("more calls", || calls.load(Ordering::Relaxed) > before + 100);
    });
    let response = server.connect().get("/healthz");
    assert!(response.status == 200 && response.head.contains("connection: close"));
    server.daemon.signal("INT");
    assert!(server.daemon.ended().success());
}

#[test]
fn a_request_under_way_is_finished_before_the_exit() {
    let mut server = Server::start("", &["--shutdown-delay=0"]);
    let (review, mut idle, mut busy) =
        (creation(&spread_pod()), server.connect(), server.connect());
    idle.get("/healthz");
    busy.write(doorward_e2e::http::head(
        "POST",
        "/mutate",
        &[doorward_e2e::http::JSON, "Expect: 100-continue"],
        review.len(),
    ))
    .unwrap();
    assert_eq!(busy.read().unwrap().status, 100);
    server.daemon.signal("TERM");
    assert!(idle.read().is_err());
    busy.write(&review).unwrap();
    assert_eq!(busy.read().unwrap().status, 200);
    drop((idle, busy));
    assert!(server.daemon.ended().success());
}
