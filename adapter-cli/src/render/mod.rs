//! The kustomizations and charts of a repository: finding them, building them with the user's own
//! tools, and leading a finding about their output back to its source.

mod blame;
mod chart;
mod kustomization;
mod origin;
mod placeholders;
mod plan;
mod source_file;
mod source_lines;
mod survey;
mod template;
mod tool;
mod unrendered;
mod values;

use std::path::{Path, PathBuf};

pub(crate) use chart::Helm;
use plan::Root;
pub(crate) use plan::{Built, Plan, Release};
use kustomization::Kustomization;
pub(crate) use origin::{Origin, Sources};
pub(crate) use placeholders::Placeholders;
pub(crate) use source_lines::SourceLines;
pub(crate) use survey::{RootCounts, Survey};
pub(crate) use unrendered::Unrendered;

/// A kustomization or a chart.
#[derive(Clone)]
pub(crate) struct Package {
    /// Its kustomization file or its `Chart.yaml`.
    pub file: PathBuf,
    tool: Tool,
}

#[derive(Clone)]
enum Tool {
    Helm,
    Kustomize {
        /// The files and folders that it includes.
        included: Vec<PathBuf>,
        /// The patch files among all those, the last to apply first.
        patches: Vec<PathBuf>,
    },
}

impl Package {
    fn folder(&self) -> &Path {
        folder_of(&self.file)
    }
}

/// Whether a template or a kustomization, which need not be valid YAML, may make a Secret.
fn may_make_secret(text: &str) -> bool {
    let mut words = text.split(|character: char| !character.is_alphanumeric());
    words.any(|word| {
        ["Secret", "SecretList", "secretGenerator", "SecretGenerator", "stringData"].contains(&word)
    })
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one name that a file has, whichever way leads to it.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The name of a file in a report: relative to the working folder if it lies below that.
fn shown(path: &Path) -> String {
    let path = real(path);
    let below = path.strip_prefix(real(Path::new("."))).unwrap_or(&path);
    below.to_string_lossy().into_owned()
}
