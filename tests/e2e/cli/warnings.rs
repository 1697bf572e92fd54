//! The API server's warnings in `check`. `verdicts` compares them with those of a real API server.

use doorward_e2e::fixtures::{deployment, object, pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const MEMORY: &str = "spec.template.spec.containers[0].resources.limits[memory]";

/// Each finding as `severity field`.
fn findings(arguments: &[&str], manifest: &Value) -> Vec<String> {
    let ran = doorward(&[&["check", "-o=json"], arguments].concat(), manifest.to_string());
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let line = |finding: &Value| {
        assert_eq!(finding["policy"], "api-server");
        ["severity", "field"].map(|name| finding[name].as_str().unwrap()).join(" ")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

fn limited_to(memory: &str) -> Value {
    let mut pod = pod(json!({}));
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": memory}});
    deployment(&pod)
}

#[test]
fn a_workload_is_warned_once_and_not_denied() {
    let workload = limited_to("256m");
    assert_eq!(findings(&[], &workload), [format!("warning {MEMORY}")]);
    assert!(findings(&["--validate=ignore"], &workload).is_empty());
    let ran = doorward(&["check"], workload.to_string()).ok();
    assert_mentions(&ran, &["256m is not a whole number of bytes", "Mi"]);
}

#[test]
fn a_refused_field_gets_no_warning_besides() {
    assert_eq!(findings(&[], &limited_to("-256m")), [format!("error {MEMORY}")]);
    assert_eq!(findings(&[], &limited_to("much")).len(), 1);
}

#[test]
fn a_warning_does_not_hide_that_the_pods_are_refused() {
    let folder = Folder::default();
    let limits = json!({"limits": [{"type": "Container", "min": {"memory": "1Mi"}}]});
    let state = folder.write("state.json", object("v1", "LimitRange", "least", limits).to_string());
    let found = findings(&["--state", &state], &limited_to("256m"));
    for severity in ["error", "warning"] {
        assert!(found.contains(&format!("{severity} {MEMORY}")), "{found:?}");
    }
}

#[test]
fn an_update_is_warned_of_its_template_only_if_it_changes_the_workload() {
    let folder = Folder::default();
    let mut workload = limited_to("256m");
    let state = folder.write("state.json", workload.to_string());
    assert!(findings(&["--state", &state], &workload).is_empty());
    workload["spec"]["replicas"] = 2.into();
    assert_eq!(findings(&["--state", &state], &workload), [format!("warning {MEMORY}")]);
}

#[test]
fn a_warning_begins_with_the_release_that_has_it() {
    let service = |member: &str, value: Value| {
        object("v1", "Service", "web", json!({"ports": [{"port": 80}], member: value}))
    };
    let headless = json!({"clusterIP": "None", "sessionAffinity": "ClientIP"});
    let hard = json!({"hard": {"cpu": "2", "limits.cpu": "1"}});
    for (minor, manifest, field) in [
        (34, object("v1", "Service", "web", headless), "spec.sessionAffinity"),
        (35, object("v1", "ResourceQuota", "share", hard), "spec.hard[cpu]"),
        (35, service("trafficDistribution", json!("PreferClose")), "spec.trafficDistribution"),
        (36, service("externalIPs", json!(["192.0.2.1"])), "spec.externalIPs"),
    ] {
        let found_in = |minor| findings(&[&format!("--kubernetes-version=1.{minor}")], &manifest);
        assert!(found_in(minor - 1).is_empty(), "{field}");
        assert_eq!(found_in(minor), [format!("warning {field}")]);
    }
}

#[test]
fn a_tls_secret_is_warned_of_without_its_values() {
    let secret = |key: &str| {
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": "-----BEGIN CERTIFICATE-----\n", "tls.key": key},
        })
    };
    assert!(findings(&[], &secret("-----BEGIN EC PRIVATE KEY-----\r\n")).is_empty());
    let ran = doorward(&["check"], secret("hunter2").to_string()).ok();
    assert_mentions(&ran, &["holds no private key"]);
    assert!(!ran.contains("hunter2"), "{ran}");
}
