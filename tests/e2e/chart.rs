//! The Helm chart and the Kustomize base.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{
    budget, install_definitions, list, policy, read_by_kubectl, rule, spread_pod,
};
use doorward_e2e::http::Connection;
use doorward_e2e::process::{self, Daemon, doorward, free_port, program, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

/// The webhook configurations and RBAC objects among these, without their labels.
fn registration(yaml: &str) -> Vec<Value> {
    let mut objects = read_by_kubectl(yaml);
    objects.retain(|object| {
        ["admissionregistration", "rbac"]
            .iter()
            .any(|group| object["apiVersion"].as_str().unwrap().starts_with(group))
    });
    objects
        .iter_mut()
        .for_each(|object| drop(object["metadata"].as_object_mut().unwrap().remove("labels")));
    objects.sort_by_key(|object| format!("{}{}", object["kind"], object["metadata"]["namespace"]));
    objects
}

fn rendered(values: &str) -> process::Ran {
    let mut helm = tool("helm");
    helm.args([
        "template",
        "doorward",
        "--namespace=admission",
        "--values=-",
        "--set=certificate.source=cert-manager",
    ]);
    run(helm.arg(in_repository("deploy/helm/doorward")), values)
}

#[test]
fn the_chart_registers_what_doorward_prints() {
    if !process::has(&["helm", "kubectl"]) {
        return;
    }
    let tuned = json!({"failure_policy": "Ignore", "timeout_seconds": 2, "object_selector": {}, "namespace_selector": {"matchLabels": {"a": "b"}}});
    let examples =
        std::fs::read_dir(in_repository("examples/policies")).unwrap().map(|it| it.unwrap().path());
    let examples = examples.filter(|file| !file.to_str().unwrap().ends_with(".test.yaml"));
    let examples = Value::from_iter(examples.map(|file| std::fs::read_to_string(file).unwrap()));
    let mutation =
        |kind: &str, member: &str| json!([{"patchType": kind, member: {"expression": "[]"}}]);
    let unusual = [
        policy(
            "by-quota",
            json!({"paramKind": {"apiVersion": "example.test/v1", "kind": "Policy"}, "failurePolicy": "Ignore", "validations": [{"expression": "true"}]}),
            json!({"validationActions": ["Warn"], "paramRef": {"name": "a", "namespace": "platform", "parameterNotFoundAction": "Allow"}}),
        ),
        policy("once", json!({"mutations": mutation("JSONPatch", "jsonPatch")}), json!({})),
        policy(
            "all",
            json!({"matchConstraints": {"resourceRules": [rule("*", "*")]}, "mutations": mutation("ApplyConfiguration", "applyConfiguration")}),
            json!({}),
        ),
    ];
    let selecting = json!({"allow_wildcards": true, "webhooks": {"cel": tuned}});
    for values in [
        json!({}),
        json!({"policies": examples, "config": {"workload_warnings": true, "policies": {"replica-cap": {"mode": "warn"}}}}),
        json!({"policies": unusual.concat(), "config": {"registration": selecting}}),
        json!({"config": {"workload_warnings": true, "registration": selecting}}),
        json!({"config": {"workload_warnings": true, "enable": ["azure-zones"]}}),
        json!({"config": {"enable": ["pod-decoration"], "policies": {"pod-decoration": {"set_defaults": true, "mode": "warn"}}}}),
        json!({"config": {"policies": {"kubedirector-app": {"mode": "audit", "mutations": "report"}}}}),
        json!({"config": {"registration": {"exclude_namespaces": ["z", "a"], "webhooks": {"affinity-label-keys": tuned, "azure-zones": tuned}}}}),
    ] {
        let (folder, chart) = (Folder::default(), rendered(&values.to_string()).ok());
        let files = read_by_kubectl(&chart)
            .into_iter()
            .find(|object| object["kind"] == "ConfigMap")
            .unwrap();
        for (name, content) in files["data"].as_object().unwrap() {
            folder.write(name, content.as_str().unwrap());
        }
        let printed = doorward(
            &[
                "webhooks",
                "--rbac",
                "--cert-manager=doorward",
                "--config",
                &folder.path("doorward.yaml"),
            ],
            "",
        )
        .ok();
        assert_eq!(registration(&chart), registration(&printed), "{values}");
    }
    assert_mentions(
        &rendered("config: {policies: {azure: {mode: warn}}}").failed(),
        &["config.policies.azure"],
    );
    let digest = format!("sha256:{}", "a".repeat(64));
    let pinned =
        rendered(&format!("{{enabled: true, image: {{tag: v1, digest: '{digest}'}}}}")).ok();
    assert_mentions(&pinned, &[&format!("\"doorward:v1@{digest}\"")]);
    assert_mentions(&rendered("replica: 3").failed(), &["replica"]);
    assert_mentions(&rendered("serviceMonitor: {enabled: true}").ok(), &["kind: ServiceMonitor"]);
}

fn create_namespace(plane: &ControlPlane) {
    plane
        .apply(std::fs::read_to_string(in_repository("deploy/kustomize/namespace.yaml")).unwrap())
        .ok();
}

#[test]
fn the_kustomize_base_is_valid_and_registers_what_doorward_prints() {
    let Some(plane) = ControlPlane::start(&["kustomize"]) else { return };
    let base = run(tool("kustomize").arg("build").arg(in_repository("deploy/kustomize")), "").ok();
    assert_eq!(
        registration(&base),
        registration(&doorward(&["webhooks", "--rbac", "--cert-manager=doorward"], "").ok())
    );
    let known = read_by_kubectl(&base)
        .into_iter()
        .filter(|object| object["apiVersion"] != "cert-manager.io/v1");
    create_namespace(&plane);
    let ran =
        plane.kubectl(&["apply", "--dry-run=server", "--filename=-"], list(known).to_string());
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
}

#[test]
fn the_chart_installs_serves_upgrades_and_leaves() {
    let Some(plane) = ControlPlane::start(&["helm"]) else { return };
    install_definitions(&plane);
    create_namespace(&plane);
    let (port, admin_port) = (free_port(), free_port());
    let helm = |verb: &str, values: &str| {
        let ports =
            format!("--set=service.port={port},ports.webhook={port},ports.admin={admin_port}");
        let ran = run(
            plane
                .command("helm")
                .args([verb, "doorward", "--namespace=doorward", &ports, "--values=-"])
                .arg(in_repository("deploy/helm/doorward")),
            values,
        );
        assert!(!ran.err.contains("PodSecurity"), "{}", ran.err);
        ran.ok();
    };
    let ours = |what: &str| plane.get(&["--namespace=doorward", what]);
    let trust = || {
        (ours("secret/doorward-tls")["data"].take(), ours("validatingwebhookconfiguration/doorward")["webhooks"][0]["clientConfig"]["caBundle"].take())
    };
    helm("install", "{}");
    let mut adopting = plane.command("helm");
    adopting.args([
        "upgrade",
        "doorward",
        "--namespace=doorward",
        "--reuse-values",
        "--set=certificate.source=existing,certificate.existingSecret=doorward-tls",
    ]);
    assert_mentions(
        &run(adopting.arg(in_repository("deploy/helm/doorward")), "").failed(),
        &["would delete"],
    );
    let installed = trust();
    helm("upgrade", "config: {policies: {pod-decoration: {mode: warn}}}");
    assert_eq!(trust(), installed);
    assert!(installed.1.is_string());

    // With no kubelet, a local process plays the pod.
    plane.kubectl(&["delete", "service/doorward", "--namespace=doorward"], "").ok();
    plane
        .kubectl(
            &[
                "create",
                "service",
                "externalname",
                "doorward",
                "--namespace=doorward",
                "--external-name=localhost",
            ],
            "",
        )
        .ok();
    let root = Folder::default();
    for (name, content) in installed.0.as_object().unwrap() {
        root.write(
            &format!("certs/{name}"),
            BASE64_STANDARD.decode(content.as_str().unwrap()).unwrap(),
        );
    }
    for (name, content) in ours("configmap/doorward")["data"].as_object().unwrap() {
        root.write(&format!("etc/doorward/{name}"), content.as_str().unwrap());
    }
    let pod = ours("deployment/doorward")["spec"]["template"]["spec"].take();
    assert_eq!(pod["serviceAccountName"], "doorward");
    let arguments =
        pod["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let mut server = program("doorward-server");
    server.args(
        arguments.map(|it| {
            it.replace("=/", &format!("={}", root.path(""))).replace("=:", "=127.0.0.1:")
        }),
    );
    server.args(["--kubeconfig", &plane.service_account_kubeconfig()]);
    let _server = Daemon::start(&mut server).started(|| Connection::open(admin_port, None).is_ok());
    plane.settle();
    doorward_e2e::wait_until("the new Service to be used", || plane.apply(spread_pod()).code == 0);
    assert!(plane.get(&["pod/web"])["spec"]["affinity"].is_object());
    assert_mentions(
        &plane
            .apply(list(["first", "second"].map(|name| budget(name, json!({"a": "b"})))))
            .failed(),
        &["\"first\" already covers"],
    );

    run(plane.command("helm").args(["uninstall", "doorward", "--namespace=doorward"]), "").ok();
    assert_eq!(
        plane.get(&["mutatingwebhookconfigurations,validatingwebhookconfigurations"])["items"],
        json!([])
    );
}
