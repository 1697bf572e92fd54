//! The trace id in a decision's log line.

use doorward_e2e::config_maps::policy_text;
use doorward_e2e::control_plane::{ADMIN, ControlPlane};
use doorward_e2e::fixtures::pod;
use doorward_e2e::process::free_port;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, wait_until};
use serde_json::json;

#[test]
fn a_denial_is_logged_with_the_trace_of_its_request() {
    // This only tells whether the programs are installed.
    let Some(_) = ControlPlane::shared(&[]) else { return };
    let folder = Folder::default();
    let tracing = json!({
        "apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "TracingConfiguration",
        "endpoint": format!("127.0.0.1:{}", free_port()),
    });
    let plane = ControlPlane::start_with(&[
        "--tracing-config-file",
        &folder.write("tracing.json", tracing.to_string()),
    ]);
    let policy = folder.write("p.json", policy_text("p", "pods", "false"));
    let server = Server::start(
        &json!({"enable": [], "policy_files": [policy]}).to_string(),
        &["--log-format=json"],
    );
    plane.register(&server);

    let id = "5a".repeat(16);
    let parent = format!("traceparent: 00-{id}-{}-01", "7c".repeat(8));
    let headers = [ADMIN, "Content-Type: application/json", &parent];
    let denied = plane.connect().send(
        "POST",
        "/api/v1/namespaces/default/pods",
        &headers,
        pod(json!({})).to_string(),
    );
    assert_eq!(denied.unwrap().status, 422);
    wait_until("the log line", || server.daemon.log().contains(&format!(r#""trace_id":"{id}""#)));
}
