//! What the tests of sets share.

mod generators;
mod git;
mod templates;

use std::cell::Cell;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::context::{parse_yaml, text};
use super::{Expansion, Surroundings, Unexpanded, expand};

/// A repository whose URL is `own`.
struct Repository {
    folder: TempDir,
    secrets: Vec<Value>,
    helm_calls: Cell<usize>,
}

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        Self { folder: folder_with(files), secrets: Vec::new(), helm_calls: Cell::new(0) }
    }

    fn expand(&self, spec: &Value) -> Result<Expansion, Unexpanded> {
        let around = Surroundings {
            top: &self.folder.path().canonicalize().unwrap(),
            is_own: &|url, _| url == "own",
            clusters: &|| self.secrets.clone(),
            helm: &|files, values| {
                self.helm_calls.set(self.helm_calls.get() + 1);
                helm(files, values)
            },
        };
        expand(&json!({"metadata": {"name": "set", "namespace": "argocd"}, "spec": spec}), &around)
    }

    /// The names of the Applications of a set.
    fn names(&self, spec: &Value) -> Vec<String> {
        let applications = self.expand(spec).unwrap().applications;
        applications.iter().map(|found| text(&found["metadata"]["name"]).to_owned()).collect()
    }

    /// The message with which a set is refused.
    fn refusal(&self, spec: &Value) -> String {
        match self.expand(spec) {
            Err(Unexpanded::Invalid(message)) => message,
            other => panic!("not refused: {other:?}"),
        }
    }

    /// The cause for which a set is not judged.
    fn cause(&self, spec: &Value) -> String {
        match self.expand(spec) {
            Err(Unexpanded::NotJudged(cause)) => cause,
            other => panic!("judged: {other:?}"),
        }
    }
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn has_helm() -> bool {
    Command::new("helm").arg("version").output().is_ok()
}

fn helm(files: &[(&str, &str)], values: &str) -> Result<String, String> {
    let chart = folder_with(&[files, &[("given.json", values)]].concat());
    let mut command = Command::new("helm");
    command.args(["template", ".", "--values", "given.json"]).current_dir(chart.path());
    let ran = command.output().map_err(|error| error.to_string())?;
    if ran.status.success() {
        Ok(String::from_utf8(ran.stdout).unwrap())
    } else {
        Err(String::from_utf8(ran.stderr).unwrap())
    }
}

fn yaml(text: &str) -> Value {
    parse_yaml(text, "the test").unwrap()
}

/// The spec of a set with one generator, whose template has only a name.
fn flat(generator: &str, name: &str) -> Value {
    json!({"generators": [yaml(generator)], "template": {"metadata": {"name": name}}})
}

fn go(generator: &str, name: &str) -> Value {
    let mut spec = flat(generator, name);
    spec["goTemplate"] = true.into();
    spec
}
