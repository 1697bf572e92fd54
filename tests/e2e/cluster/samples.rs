//! Whole files, given to `doorward check` and to a cluster with the generated registration.

use std::{env, fs};

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    ANTI_AFFINITY, app, budget, decoration, install_definitions, pod, read_by_kubectl, spread_pod,
};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use serde_json::json;

/// The files in the folders below `DOORWARD_TEST_SAMPLES`, or else ours.
fn samples() -> Vec<String> {
    let Ok(root) = env::var("DOORWARD_TEST_SAMPLES") else {
        let mut unregistered = pod(json!({ANTI_AFFINITY: "[{"}));
        let denied = unregistered.clone();
        unregistered["metadata"]["namespace"] = "kube-system".into();
        let ours = [
            spread_pod(),
            denied,
            unregistered,
            app("a"),
            budget("b", json!({})),
            decoration(json!({"volumes": [{}]})),
        ];
        return ours.map(|it| it.to_string()).into();
    };
    let files = fs::read_dir(root)
        .unwrap()
        .flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
    let files =
        files.map(|file| file.unwrap().path()).filter(|file| file.extension().unwrap() != "txt");
    files.map(|file| fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn check_gives_the_clusters_verdict() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    install_definitions(&plane);
    // Before 1.21 the API server does not set it.
    plane
        .kubectl(
            &[
                "label",
                "--overwrite",
                "namespace/kube-system",
                "kubernetes.io/metadata.name=kube-system",
            ],
            "",
        )
        .ok();
    let server = Server::start("", &["--kubeconfig", &plane.least_privileged_kubeconfig(&[])]);
    plane.register(&server);
    let mut denials = 0;
    for sample in samples() {
        for namespace in
            read_by_kubectl(&sample).iter().filter_map(|it| it["metadata"]["namespace"].as_str())
        {
            plane.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        }
        let applied = plane
            .kubectl(&["apply", "--dry-run=server", "--validate=false", "--filename=-"], &sample);
        let checked = doorward(&["check", "-"], &sample);
        let is_denied =
            applied.err.contains("(policy ") || applied.err.contains("denied the request");
        assert_eq!(checked.code, i32::from(is_denied), "{checked:?}\n{applied:?}");
        if applied.code != 0 && !is_denied {
            println!("refused by the API server itself: {}", applied.err.trim());
        }
        denials += usize::from(is_denied);
    }
    println!("{} samples, {denials} denied", samples().len());
    assert!(server.metric(&["decisions_total"]) > denials as f64);
}
