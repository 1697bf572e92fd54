//! Reading an API server, and the ways in which that fails.

use std::net::TcpListener;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{budget, creation, definition, spread_pod};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

const BUDGETS: &str = "/apis/policy.kruise.io/v1alpha1/namespaces/default/podunavailablebudgets";

#[test]
fn lookups_follow_what_the_cluster_serves() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let kubeconfig = plane.least_privileged_kubeconfig(&[]);
    let mut rival = budget("rival", json!({"app": "zzz"}));
    rival["apiVersion"] = "policy.kruise.io/v1beta1".into();
    let answer = || -> Value {
        doorward(&["review", "--kubeconfig", &kubeconfig], creation(&rival)).json()["response"]
            .take()
    };
    wait_until("the role to take effect", || answer() == json!({"uid": "1", "allowed": true}));

    // Only v1alpha1 is served; the conflict lies on the second page, behind a malformed budget.
    plane.apply(definition(&budget("", json!({})))).ok();
    wait_until("the CRD to be served", || {
        plane.create(BUDGETS, &budget("malformed", json!([1]))).status == 201
    });
    for name in (0..500).map(|number| format!("a{number}")).chain(["zzz".to_owned()]) {
        assert_eq!(plane.create(BUDGETS, &budget(&name, json!({"app": name}))).status, 201);
    }
    assert_mentions(answer()["status"]["message"].as_str().unwrap(), &["\"zzz\" already covers"]);

    plane.kubectl(&["delete", "clusterrolebinding/doorward"], "").ok();
    wait_until("the role to go", || answer()["status"]["code"] == 500);
    assert_mentions(
        answer()["status"]["message"].as_str().unwrap(),
        &["RBAC permission to list podunavailablebudgets.policy.kruise.io"],
    );
}

#[test]
fn a_silent_or_absent_api_server_denies_only_what_needs_it() {
    let (folder, silent) = (Folder::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let kubeconfig = format!(
        "{{current-context: c, contexts: [{{name: c, context: {{cluster: c}}}}], clusters: [{{name: c, cluster: {{server: 'https://{}'}}}}]}}",
        silent.local_addr().unwrap()
    );
    let server = Server::start(
        "",
        &["--workers=1", "--kubeconfig", &folder.write("kubeconfig", kubeconfig)],
    );
    let status = |timeout| {
        let review = creation(&budget("b", json!({"app": "web"})));
        server.connect().post(&format!("/validate?timeout={timeout}s"), review).json()["response"]["status"].take()
    };
    let late = status(2);
    assert_eq!(late["code"], 500);
    assert_mentions(late["message"].as_str().unwrap(), &["did not answer in time"]);
    drop(silent.accept().unwrap());

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| status(30));
        let held = silent.accept().unwrap();
        assert_eq!(
            server.connect().post("/mutate", creation(&spread_pod())).json()["response"]["patchType"],
            "JSONPatch"
        );
        assert!(!waiting.is_finished());
        drop((silent, held));
        assert_mentions(
            waiting.join().unwrap()["message"].as_str().unwrap(),
            &["cannot be reached"],
        );
    });
}
