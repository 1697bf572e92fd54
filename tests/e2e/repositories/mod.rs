//! `check` on a repository as teams hold it: with overlays, charts, and findings of long standing.

mod baseline;
mod cores;
mod findings;
mod ignored;
mod render;

use std::path::PathBuf;
use std::process::Command;

use doorward_e2e::process::{Ran, program, run};
use doorward_e2e::{Folder, in_repository};
use serde_json::Value;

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
    command.current_dir(folder.path("")).args(["check", "--validate=strict", "--policies"]);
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

/// Each finding as `file:line name`.
fn places(report: &Value) -> Vec<String> {
    assert_eq!(report["errors"], Value::Array(Vec::new()));
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| format!("{}:{} {}", it["file"], it["line"], it["name"]).replace('"', ""))
        .collect()
}
