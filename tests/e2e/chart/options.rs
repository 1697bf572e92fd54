//! The chart's optional objects, and its value `registration`.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, read_by_kubectl};
use doorward_e2e::process::{self, doorward};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::rendering::{permissions, registration, rendered};

#[test]
fn printed_webhooks_and_roles_take_the_place_of_the_servers_own() {
    if !process::has(&["helm", "kubectl"]) {
        return;
    }
    let files = [
        "examples/lookups/ingress-host-owner.yaml",
        "examples/policies/no-latest-tag.yaml",
        "examples/policies/required-labels.yaml",
    ];
    let folder = Folder::default();
    let config = folder.write("c.yaml", "{enable: [], policies: {no-latest-tag: {mode: warn}}}");
    let print = |flags: &[&str]| {
        let policies = files.map(|file| ["--policies", file]);
        doorward(
            &[&["webhooks", "--rbac", "--config", &config], &*policies.concat(), flags].concat(),
            "",
        )
        .ok()
    };
    let values = |printed: String| {
        let policies = files.map(|file| fs::read_to_string(in_repository(file)).unwrap());
        json!({"policies": policies, "registration": printed, "certificate": {"source": "cert-manager"}, "config": {"auth": {"anonymous": true}}})
    };
    let expected = print(&["--namespace=admission"]);
    assert_mentions(&expected, &["/validate/cel/only/"]);
    for output in ["--output=yaml", "--output=json"] {
        let printed = print(&["--namespace=admission", "--service=elsewhere", output]);
        let chart = rendered(&values(printed).to_string()).ok();
        assert_eq!(registration(&chart).last(), registration(&expected).last());
        assert_eq!(permissions(&chart), permissions(&expected));
        assert_mentions(&chart, &["argocd.argoproj.io/sync-wave"]);
    }
    assert_mentions(
        &rendered(&values(print(&[])).to_string()).failed(),
        &["printed for another namespace"],
    );
    for (left_out, said) in [("certificate", "its own CA"), ("config", "no anonymous caller")] {
        let mut values = values(expected.clone());
        values.as_object_mut().unwrap().remove(left_out);
        assert_mentions(&rendered(&values.to_string()).failed(), &[said]);
    }
    assert_mentions(
        &rendered("rbac: {rules: [{apiGroups: [a], resources: [b], verbs: [list, patch]}]}")
            .failed(),
        &["verbs"],
    );
}

#[test]
fn the_api_server_takes_every_optional_object() {
    let Some(plane) = ControlPlane::shared(&["helm"]) else { return };
    let on = json!({"enabled": true});
    let from =
        json!({"enabled": true, "adminFrom": [{"namespaceSelector": {"matchLabels": {"a": "b"}}}]});
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"], "namespace": "default"}]);
    let values = json!({"audit": on, "autoscaling": on, "networkPolicy": from, "prometheusRule": on, "dashboard": on, "rbac": {"rules": rules}});
    let mut objects = read_by_kubectl(rendered(&values.to_string()).ok());
    let find = |kind: &str, name: &str| {
        objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
    };
    assert_eq!(
        find("PrometheusRule", "doorward")["spec"]["groups"][0]["rules"][0]["alert"],
        "DoorwardDown"
    );
    assert_eq!(find("Deployment", "doorward")["spec"]["replicas"], Value::Null);
    assert_eq!(find("HorizontalPodAutoscaler", "doorward")["spec"]["minReplicas"], 2);
    assert_eq!(
        find("NetworkPolicy", "doorward")["spec"]["ingress"][0],
        json!({"ports": [{"port": 8443}]})
    );
    assert_eq!(find("Role", "doorward")["rules"][0]["resources"][0], "secrets");
    serde_json::from_str::<Value>(
        find("ConfigMap", "doorward-dashboard")["data"]["doorward.json"].as_str().unwrap(),
    )
    .unwrap();
    objects.retain(|it| {
        !["cert-manager.io/v1", "monitoring.coreos.com/v1"]
            .contains(&it["apiVersion"].as_str().unwrap())
    });
    plane.kubectl(&["create", "namespace", "admission"], "").ok();
    let ran =
        plane.kubectl(&["apply", "--dry-run=server", "--filename=-"], list(objects).to_string());
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
}

#[test]
fn a_name_beside_its_wildcard_does_not_make_the_api_server_refuse_the_webhooks() {
    let Some(plane) = ControlPlane::shared(&[]) else { return };
    let rule = |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "apiVersions": ["v1", "*"], "operations": ["UPDATE"], "resources": resources});
    let rules = [
        rule(&["*", "apps"], &["deployments/*", "deployments/scale", "deployments/*", "pods"]),
        rule(&["batch"], &["jobs", "*", "*/status", "jobs/status"]),
        rule(&["policy"], &["poddisruptionbudgets", "*/*"]),
    ];
    let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "true"}]});
    let policy = json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec});
    let folder = Folder::default();
    let file = folder.write("p.json", policy.to_string());
    let config = folder.write("c.yaml", "{enable: [], registration: {allow_wildcards: true}}");
    let printed =
        doorward(&["webhooks", "--output=json", "--policies", &file, "--config", &config], "")
            .json();
    plane.kubectl(&["create", "--dry-run=server", "--filename=-"], printed.to_string()).ok();
    let rules = printed["items"][0]["webhooks"][0]["rules"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(rules.iter().map(|it| it["resources"].clone())),
        json!([["deployments/*", "pods"], ["*", "*/status"], ["*/*"]])
    );
}
