//! Input that is too large, too deep, too slow or too much.

use doorward_e2e::fixtures::{creation, pod, spread_pod};
use doorward_e2e::http::{JSON, head};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, eventually, wait_until};
use serde_json::json;

#[test]
fn the_largest_review_of_a_valid_cluster_passes_and_a_larger_one_does_not() {
    let server = Server::start("", &[]);
    let large = creation(&pod(json!({"a": "x".repeat(29_000_000)})));
    assert_eq!(server.connect().post("/mutate", large).json()["response"]["allowed"], true);

    let mut stated = server.connect();
    stated.write(head("POST", "/mutate", &[JSON], (32 << 20) + 1)).unwrap();
    let mut chunked = server.connect();
    chunked
        .write(format!(
            "POST /mutate HTTP/1.1\r\nHost: x\r\n{JSON}\r\nTransfer-Encoding: chunked\r\n\r\n"
        ))
        .unwrap();
    let _ =
        (0..33).try_for_each(|_| chunked.write(format!("100000\r\n{}\r\n", " ".repeat(1 << 20))));
    for response in [stated.read().unwrap(), chunked.read().unwrap()] {
        assert_eq!(response.status, 413);
        assert_mentions(&response.body, &["32 MiB"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_review_that_does_not_fit_in_memory_is_told_to_retry() {
    let mut capped = doorward_e2e::process::capped("doorward-server", 64);
    let server = Server::start_as(capped.arg("--workers=1"), "");
    // Its index alone would take 61 MiB.
    let wide = format!("\"wide\":[{}1],\"spec\"", "1,".repeat(4_000_000));
    let response =
        server.connect().post("/mutate", creation(&spread_pod()).replace("\"spec\"", &wide));
    assert_eq!(response.status, 429);
    assert_mentions(&response.body, &["not enough memory"]);
    assert_eq!(server.connect().post("/mutate", creation(&spread_pod())).status, 200);
}

#[test]
fn any_depth_gets_an_answer() {
    let server = Server::start("", &[]);
    for (depth, code) in [(9_990, json!(null)), (1_000_000, json!(400))] {
        let deep = format!("\"deep\":{}{},\"spec\"", "[".repeat(depth), "]".repeat(depth));
        let answer = server
            .connect()
            .post(
                "/policies/affinity-label-keys",
                creation(&spread_pod()).replace("\"spec\"", &deep),
            )
            .json();
        assert_eq!(answer["response"]["status"]["code"], code);
    }
}

#[test]
fn stalled_requests_are_ended() {
    let server = Server::start("", &["--header-timeout=2", "--body-timeout=0.2"]);
    let [mut in_body, mut in_head, mut in_second_head] = [(); 3].map(|()| server.connect());
    in_body.write(head("POST", "/mutate", &[JSON], 100) + "{").unwrap();
    in_head.write("POST /mu").unwrap();
    in_second_head.get("/healthz");
    in_second_head.write("POST /mu").unwrap();
    for mut stalled in [in_body, in_head, in_second_head] {
        assert_eq!(stalled.read().unwrap().status, 408);
    }
}

#[test]
fn large_bodies_are_told_to_retry_while_ordinary_reviews_pass() {
    let server = Server::start("", &["--max-in-flight-mib=40", "--body-timeout=100"]);
    let large = creation(&pod(json!({"a": "x".repeat(3 << 20)})));
    let (holder, refusal) = eventually("the budget to be used up", || {
        let mut holder = server.connect();
        holder.write(head("POST", "/mutate", &[JSON], 31 << 20)).unwrap();
        Some((holder, server.connect().post("/mutate", &large)))
            .filter(|(_, response)| response.status == 429)
    });
    assert_mentions(&refusal.head, &["retry-after: 1"]);
    assert_eq!(server.connect().post("/mutate", creation(&spread_pod())).status, 200);
    drop(holder);
    wait_until("the budget to be given back", || {
        server.connect().post("/mutate", &large).status == 200
    });
}
