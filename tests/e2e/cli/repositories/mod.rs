//! `check` on a repository as teams hold it: with overlays, charts, and findings of long standing.

mod argo;
mod base;
mod baseline;
mod build_errors;
mod cores;
mod definitions;
mod deployed;
mod embedded;
mod fetch;
mod findings;
mod flux;
mod forgiven;
mod further;
mod ignored;
mod render;
mod roots;
mod secrets;
mod shared;
mod skipped;

use std::path::PathBuf;
use std::process::Command;

use doorward_e2e::fixtures::read_by_kubectl;
use doorward_e2e::process::{Ran, has, program, run};
use doorward_e2e::{Folder, in_repository};
use serde_json::{Value, json};

fn repository(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::default();
    files.iter().for_each(|(name, text)| drop(folder.write(name, text)));
    folder
}

/// A Deployment whose image stands on line 11.
fn deployment(name: &str, image: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: a}}}}
  template:
    metadata: {{labels: {{app: a}}}}
    spec:
      containers:
      - name: web
        image: {image}
"
    )
}

/// A Namespace that enforces a level of Pod Security.
fn namespace(name: &str, level: &str) -> String {
    let labels = format!("{{pod-security.kubernetes.io/enforce: '{level}'}}");
    format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, labels: {labels}}}\n")
}

/// A pod that the level `baseline` refuses.
const HOST_POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: host, namespace: shop}, spec: {hostPID: true, containers: [{name: a, image: 'a:1'}]}}\n";

/// A Flux Kustomization that substitutes variables.
const FLUX: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps}
spec:
  path: ./apps
  postBuild: {substitute: {ENV: prod}}
";

fn has_tools() -> bool {
    has(&["kustomize", "helm", "kubectl"])
}

/// A Flux Kustomization for a folder of this repository. `more` stands from line 7 on.
fn flux_kustomization(name: &str, path: &str, more: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  sourceRef: {{kind: GitRepository, name: flux-system}}
  path: {path}
{more}"
    )
}

/// An Argo CD Application for the namespace `shop`. `source` is the inside of a flow mapping, on line 6.
fn application(name: &str, source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {name}, namespace: argocd}}
spec:
  destination: {{name: in-cluster, namespace: shop}}
  source: {{repoURL: 'https://git.example/team/deploy.git', {source}}}
"
    )
}

/// Writes a chart whose Deployment has the name of the release, and the value `image`.
fn write_chart(folder: &Folder, path: &str) {
    let template = deployment("'{{ .Release.Name }}'", "{{ .Values.image }}");
    folder.write(&format!("{path}/Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    folder.write(&format!("{path}/values.yaml"), "image: web:1\n");
    folder.write(&format!("{path}/templates/web.yaml"), template);
}

/// The objects of one kind that `mutate --render` writes.
fn applied(folder: &Folder, kind: &str) -> Vec<Value> {
    let mut objects = read_by_kubectl(doorward_in(folder, &["mutate", ".", "--render"]).ok());
    objects.retain(|object| object["kind"] == kind);
    objects
}

/// Each Deployment that `mutate --render` writes, as `name image`.
fn images(folder: &Folder) -> Vec<String> {
    let described = |object: &Value| {
        let image = &object["spec"]["template"]["spec"]["containers"][0]["image"];
        format!("{} {image}", object["metadata"]["name"]).replace('"', "")
    };
    applied(folder, "Deployment").iter().map(described).collect()
}

/// The CRD of the kind `Lamp`, whose `spec` has this one field.
fn definition(field: &str) -> String {
    definition_with(json!({"type": "object", "properties": {field: {"type": "integer"}}}))
}

fn definition_with(spec: Value) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let whole = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "lamps.a.example"},
        "spec": {
            "group": "a.example", "scope": "Namespaced", "names": {"kind": "Lamp", "plural": "lamps"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    format!("{whole}\n")
}

fn example_policy() -> PathBuf {
    in_repository("examples/policies/no-latest-tag.yaml")
}

/// `doorward` in the folder, with only these arguments.
fn doorward_in(folder: &Folder, arguments: &[&str]) -> Ran {
    run(program("doorward").current_dir(folder.path("")).args(arguments), "")
}

/// `doorward check` in the folder, with the example policy against the tag `latest`.
fn command(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = program("doorward");
    command.current_dir(folder.path("")).args(["check", "--policies"]);
    command.arg(example_policy()).args(arguments);
    command
}

fn check(folder: &Folder, arguments: &[&str]) -> Ran {
    run(&mut command(folder, arguments), "")
}

fn report(folder: &Folder, arguments: &[&str]) -> Value {
    let ran = check(folder, &[arguments, &["--output=json"]].concat());
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"))
}

/// Each finding as `file:line name`, apart from the warnings of kinds without a schema.
fn places(report: &Value) -> Vec<String> {
    assert_eq!(report["errors"], Value::Array(Vec::new()));
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["policy"] != "no-schema")
        .map(|it| format!("{}:{} {}", it["file"], it["line"], it["name"]).replace('"', ""))
        .collect()
}
