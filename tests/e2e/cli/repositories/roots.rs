//! The section `check` of the configuration, and what counts as a root without a controller.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use doorward_e2e::process::run;
use doorward_e2e::{Folder, assert_mentions};

use super::{
    applied, check, command, definition, deployment, has_tools, places, report, repository,
    write_chart,
};

#[test]
fn one_chart_with_several_values_files_is_several_roots() {
    if !has_tools() {
        return;
    }
    let settings = "check:
  exclude: [examples]
  roots:
  - {path: web, name: dev, values: [dev.yaml]}
  - {path: web, name: prod, namespace: shop, values: [prod.yaml]}
";
    let folder = repository(&[
        ("doorward.yaml", settings),
        ("dev.yaml", "image: web:latest\n"),
        ("prod.yaml", "image: web:2\n"),
        ("examples/web.yaml", &deployment("example", "web:latest")),
    ]);
    write_chart(&folder, "web");
    let report = report(&folder, &[".", "--config=doorward.yaml"]);
    assert_eq!(places(&report), ["dev.yaml:1 dev"]);
    assert_eq!(report["summary"]["objects"], 2);
}

#[test]
fn a_chart_sees_the_kinds_that_its_cluster_has() {
    if !has_tools() {
        return;
    }
    let asks =
        "{{- range list \"a.example/v1/Lamp\" \"b.example/v1\" \"policy/v1\" \"policy/v1beta1\" }}
  '{{ . | replace \"/\" \"_\" }}': '{{ $.Capabilities.APIVersions.Has . }}'
{{- end }}
";
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n{asks}");
    let folder =
        repository(&[("lamps.yaml", &definition("watts")), ("web/templates/asks.yaml", &template)]);
    write_chart(&folder, "web");
    let answers = applied(&folder, "ConfigMap").remove(0)["data"].take();
    let has = ["a.example_v1_Lamp", "b.example_v1", "policy_v1", "policy_v1beta1"]
        .map(|api| answers[api] == "true");
    assert_eq!(has, [true, false, true, false]);
}

#[test]
fn what_nobody_applies_is_not_judged() {
    if !has_tools() {
        return;
    }
    let folder = repository(&[
        ("app/kustomization.yaml", "resources: [web.yaml]\n"),
        ("app/web.yaml", &deployment("web", "web:1")),
        (
            "app/replicas-patch.yaml",
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}",
        ),
        ("skaffold.yaml", "{apiVersion: skaffold/v4beta6, kind: Config, metadata: {name: a}}"),
        (
            "catalog-info.yaml",
            "{apiVersion: backstage.io/v1alpha1, kind: Component, metadata: {name: A}}",
        ),
        (
            "eks.yaml",
            "{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: a, region: b}}",
        ),
    ]);
    assert_mentions(&check(&folder, &[".", "--render"]).ok(), &["1 object read", "0 findings"]);
}

#[test]
fn a_tool_that_hangs_is_stopped() {
    let folder = repository(&[
        ("app/kustomization.yaml", "resources: []\n"),
        ("doorward.yaml", "check: {timeout_seconds: 1}"),
    ]);
    let tools = Folder::default();
    let script = tools.write("kustomize", "#!/bin/sh\nexec sleep 600\n");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", tools.path(""));
    let ran =
        run(command(&folder, &["app", "--render", "--config=doorward.yaml"]).env("PATH", path), "");
    assert_eq!(ran.code, 2, "{ran:?}");
    assert_mentions(&ran.err, &["app/kustomization.yaml", "check.timeout_seconds"]);
}
