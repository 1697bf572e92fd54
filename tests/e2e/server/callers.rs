//! Who gets an answer from a server that reads a cluster.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, pod};
use doorward_e2e::process::{Daemon, program};
use doorward_e2e::server::Server;
use doorward_e2e::{assert_mentions, wait_until};
use serde_json::json;

#[test]
fn a_server_that_reads_a_cluster_never_answers_strangers_by_default() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let server = || {
        let mut server = program("doorward-server");
        server.args(["--kubeconfig", &plane.kubeconfig, "--reload-interval=0.05"]);
        server
    };
    let mut open = Daemon::start(server().args(["--disable-tls", "--listen=127.0.0.1:0"]));
    assert_eq!(open.ended().code(), Some(2));
    assert_mentions(&open.log(), &["auth.tokens", "--client-ca", "auth.anonymous"]);

    let guarded = Server::start_as_configured(&mut server(), "auth: {tokens: [right]}");
    let status = |path| guarded.connect().post(path, creation(&pod(json!({})))).status;
    assert_eq!([status("/validate"), status("/t/right/validate")], [401, 200]);
    guarded.folder.write("doorward.yaml", "{}");
    wait_until("the reload", || guarded.daemon.log().contains("cannot reload"));
    assert_eq!(status("/validate"), 401);
}
