//! The Helm chart and the Kustomize base.

use std::collections::BTreeSet;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{policy, read_by_kubectl, rule};
use doorward_e2e::process::{self, doorward, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

/// The webhook configurations and RBAC objects among these, without their labels and annotations.
pub(super) fn registration(yaml: &str) -> Vec<Value> {
    let mut objects = read_by_kubectl(yaml);
    objects.retain(|object| !object["webhooks"].is_null() || !object["rules"].is_null());
    for object in &mut objects {
        object["metadata"]["labels"].take();
        object["metadata"]["annotations"].take();
    }
    objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["namespace"]));
    objects
}

/// Each verb that the roles among these objects grant, with its namespace, resource and name.
pub(super) fn permissions(yaml: &str) -> BTreeSet<String> {
    let mut granted = BTreeSet::new();
    for role in read_by_kubectl(yaml) {
        for rule in role["rules"].as_array().into_iter().flatten() {
            let items = |member: &str| rule[member].as_array().unwrap().iter();
            for resource in items("resources") {
                let place = format!(
                    "{} {} {resource} {}",
                    role["metadata"]["namespace"], rule["apiGroups"], rule["resourceNames"]
                );
                granted.extend(items("verbs").map(|verb| format!("{place} {verb}")));
            }
        }
    }
    granted
}

fn template(flags: &[&str], values: &str) -> process::Ran {
    let mut helm = tool("helm");
    helm.args(["template", "doorward", "--namespace=admission", "--values=-"]).args(flags);
    run(helm.arg(in_repository("deploy/helm/doorward")), values)
}

/// Renders the chart. No built-in policy is enabled unless the values name one.
pub(super) fn rendered(values: &str) -> process::Ran {
    let flags: &[&str] =
        if values.contains("\"enable\"") { &[] } else { &["--set-json=config.enable=[]"] };
    template(flags, values)
}

#[test]
fn the_chart_registers_nothing_that_was_not_chosen_and_renders_the_same_each_time() {
    if !process::has(&["helm", "kubectl"]) {
        return;
    }
    let refusal = template(&[], "{}").failed();
    for policy in
        doorward(&["policies", "--output=json"], "").json()["policies"].as_array().unwrap()
    {
        assert_mentions(&refusal, &["config.enable is required", policy["name"].as_str().unwrap()]);
    }
    let chart = rendered("{}").ok();
    assert_eq!(chart, rendered("{}").ok());
    assert_eq!(chart, template(&["--set=config.enable={}"], "{}").ok());
    let objects = read_by_kubectl(chart);
    let webhooks =
        Vec::from_iter(objects.iter().flat_map(|object| object["webhooks"].as_array()).flatten());
    assert!(webhooks.len() == 2 && webhooks.iter().all(|webhook| webhook["rules"].is_null()));
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(
        of_kind("Deployment")["spec"]["template"]["spec"]["priorityClassName"],
        of_kind("PriorityClass")["metadata"]["name"]
    );
}

#[test]
fn the_chart_grants_what_doorward_prints() {
    if !process::has(&["helm", "kubectl"]) {
        return;
    }
    let all = doorward(&["policies", "--output=json"], "").json()["policies"].take();
    let names =
        Value::from_iter(all.as_array().unwrap().iter().map(|policy| policy["name"].clone()));
    let mutations = json!([{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "Object{}"}}]);
    let merging = json!({"matchConstraints": {"resourceRules": [rule("example.test", "widgets")]}, "mutations": mutations});
    let config =
        json!({"enable": names, "policy_config_maps": {"selector": {"matchLabels": {"a": "b"}}}});
    let chart = rendered(
        &json!({"config": config, "policies": policy("merging", merging, json!({}))}).to_string(),
    )
    .ok();
    let folder = Folder::default();
    let files =
        read_by_kubectl(&chart).into_iter().find(|object| object["data"].is_object()).unwrap();
    for (name, content) in files["data"].as_object().unwrap() {
        folder.write(name, content.as_str().unwrap());
    }
    let printed =
        doorward(&["webhooks", "--rbac", "--config", &folder.path("doorward.yaml")], "").ok();
    let mut granted = permissions(&chart);
    // Only the audit lists these.
    granted.retain(|permission| !permission.contains("poddecorations"));
    assert_eq!(granted, permissions(&printed));
    assert_eq!(registration(&chart).last(), registration(&printed).last());
}

#[test]
fn a_map_of_settings_may_lose_its_last_entry() {
    if !process::has(&["helm"]) {
        return;
    }
    let values =
        "config: {enable: [], overrides: null, policies: null, registration: {webhooks: null}}";
    let objects = read_by_kubectl(rendered(values).ok());
    let settings = objects.iter().find_map(|it| it["data"]["doorward.yaml"].as_str()).unwrap();
    let folder = Folder::default();
    doorward(&["policies", "--config", &folder.write("c.yaml", settings)], "").ok();
}

#[test]
fn values_that_would_lose_a_policy_or_a_permission_are_refused() {
    if !process::has(&["helm"]) {
        return;
    }
    let read = |file| std::fs::read_to_string(in_repository(file)).unwrap();
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]);
    for file in
        ["examples/policies/required-labels.yaml", "examples/lookups/ingress-host-owner.yaml"]
    {
        let values = json!({"policies": [read(file)]});
        assert_mentions(
            &rendered(&values.to_string()).failed(),
            &["doorward webhooks --rbac", "rbac.rules"],
        );
        rendered(&json!({"policies": [read(file)], "rbac": {"rules": rules}}).to_string()).ok();
    }
    rendered(&json!({"policies": [read("tests/e2e/data/gatekeeper/template.yaml")]}).to_string())
        .ok();
    for (values, said) in [
        ("policies: ['']", "policies[0] is empty"),
        ("policies: ['{apiVersion: v1, kind: List, items: []}']", "policies[0] is empty"),
        ("certificate: {source: generated}", "--reset-then-reuse-values"),
        ("certificate: {source: manged}", "must be managed, cert-manager or existing"),
        ("config: {registration: {managed: false}}", "the value registration"),
        ("replica: 3", "'replica' not allowed"),
        ("config: {state: {files: [a]}}", "'files' not allowed"),
    ] {
        assert_mentions(&rendered(values).failed(), &[said]);
    }
}

#[test]
fn plain_values_reach_their_objects() {
    if !process::has(&["helm"]) {
        return;
    }
    let digest = format!("sha256:{}", "a".repeat(64));
    for (values, said) in [
        (
            &*format!("{{enabled: true, image: {{tag: v1, digest: '{digest}'}}}}"),
            &*format!("\"doorward:v1@{digest}\""),
        ),
        ("serviceMonitor: {enabled: true}", "kind: ServiceMonitor"),
        ("config: {state: {max_memory_mib: 200}}", "in_cluster: true\n      max_memory_mib: 200\n"),
        ("config: {overrides: {'*': {mode: audit}}}", "'*':\n        mode: audit\n"),
        ("certificate: {source: cert-manager}", "inject-ca-from: admission/doorward"),
    ] {
        assert_mentions(&rendered(values).ok(), &[said]);
    }
}

fn kustomize_base() -> String {
    run(tool("kustomize").arg("build").arg(in_repository("deploy/kustomize")), "").ok()
}

fn create_namespace(plane: &ControlPlane) {
    plane
        .apply(std::fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap())
        .ok();
}

#[test]
fn the_kustomize_base_is_valid_and_registers_what_doorward_prints() {
    let Some(plane) = ControlPlane::shared(&["kustomize"]) else { return };
    let base = kustomize_base();
    let printed =
        doorward(&["webhooks", "--rbac", "--config=deploy/kustomize/doorward.yaml"], "").ok();
    assert_eq!(registration(&base), registration(&printed));
    create_namespace(plane);
    let ran = plane.kubectl(&["apply", "--dry-run=server", "--filename=-"], base);
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));

    let mut server = process::program("doorward-server");
    server.args([
        "--kubeconfig",
        &plane.kubeconfig,
        "--disable-tls",
        "--listen=127.0.0.1:0",
        "--config",
    ]);
    let refusal = run(server.arg(in_repository("deploy/kustomize/doorward.yaml")), "").failed();
    assert_mentions(&refusal, &["enable: ", "[] for none"]);
}

#[test]
fn argo_cd_is_told_to_keep_what_earlier_pods_need() {
    if !process::has(&["helm", "kubectl", "kustomize"]) {
        return;
    }
    for objects in [rendered("{}").ok(), kustomize_base()].map(read_by_kubectl) {
        let files = objects.iter().find(|object| object["kind"] == "ConfigMap").unwrap();
        assert_eq!(
            files["metadata"]["annotations"]["argocd.argoproj.io/sync-options"],
            "PruneLast=true"
        );
        for annotations in objects.iter().map(|object| &object["metadata"]["annotations"]) {
            // kubectl would create a hook like any other object, and pods wait for their anchors.
            assert!(annotations["helm.sh/hook"].is_null());
            assert!(annotations["argocd.argoproj.io/sync-wave"].is_null());
        }
    }
}

#[test]
fn the_pods_of_the_kustomize_base_are_those_of_the_chart() {
    if !process::has(&["helm", "kubectl", "kustomize"]) {
        return;
    }
    let chart = rendered("{}").ok().replace("doorward.admission.svc", "doorward.doorward.svc");
    let [chart, base] = [chart, kustomize_base()].map(|yaml| {
        let mut objects = read_by_kubectl(yaml).into_iter();
        let mut pod =
            objects.find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]
                .take();
        // These two hold the release's name and the hash of the configuration.
        pod["spec"]["topologySpreadConstraints"].take();
        pod["spec"]["volumes"][0]["configMap"].take();
        (pod["metadata"]["labels"]["kep-3633-alt.10h.in/ignore"].take(), pod["spec"].take())
    });
    assert_eq!(chart, base);
    assert_eq!(base.0, "true");
}
