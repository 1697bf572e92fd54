//! Whole files, given to `doorward check` and to a cluster with the generated registration.

use std::{env, fs};

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    ANTI_AFFINITY, app, budget, decoration, install_definitions, pod, read_by_kubectl, spread_pod,
};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use serde_json::{Value, json};

/// How many of `own_samples` a policy denies.
const OWN_DENIALS: usize = 3;

fn own_samples() -> Vec<String> {
    let malformed = pod(json!({ANTI_AFFINITY: "[{"}));
    let mut unregistered = malformed.clone();
    unregistered["metadata"]["namespace"] = "kube-system".into();
    let allowed = [spread_pod(), unregistered, app("a")];
    let denied: [_; OWN_DENIALS] =
        [malformed, budget("b", json!({})), decoration(json!({"volumes": [{}]}))];
    allowed.iter().chain(&denied).map(Value::to_string).collect()
}

/// Reads the files in the folders below `root`.
fn samples_in(root: &str) -> Vec<String> {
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

    let mut denials = compare_verdicts(&plane, &own_samples());
    assert_eq!(denials, OWN_DENIALS);
    if let Ok(root) = env::var("DOORWARD_TEST_SAMPLES") {
        let samples = samples_in(&root);
        assert!(!samples.is_empty(), "{root} has no samples");
        denials += compare_verdicts(&plane, &samples);
    }
    assert!(server.metric(&["decisions_total"]) > denials as f64);
}

/// Requires that `check` denies just the samples that the webhooks deny, and returns their number.
fn compare_verdicts(plane: &ControlPlane, samples: &[String]) -> usize {
    let mut denials = 0;
    for sample in samples {
        let objects = read_by_kubectl(sample);
        for namespace in
            objects.iter().filter_map(|object| object["metadata"]["namespace"].as_str())
        {
            plane.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        }
        let applied = plane
            .kubectl(&["apply", "--dry-run=server", "--validate=false", "--filename=-"], sample);
        let checked = doorward(&["check", "-"], sample);
        let is_denied =
            applied.err.contains("(policy ") || applied.err.contains("denied the request");
        assert_eq!(checked.code, i32::from(is_denied), "{checked:?}\n{applied:?}");
        if applied.code != 0 && !is_denied {
            println!("refused by the API server itself: {}", applied.err.trim());
        }
        denials += usize::from(is_denied);
    }
    println!("{} samples, {denials} denied", samples.len());
    denials
}
