//! The kustomizations and charts of a repository: finding them, building them with the user's own
//! tools, and leading a finding about their output back to its source.

mod blame;
mod chart;
mod kustomization;
mod origin;
mod placeholders;
mod source_lines;
mod survey;
mod template;
mod tool;
mod unrendered;
mod values;

use std::path::{Path, PathBuf};

use doorward_object::source::Chunk;

use crate::cores;
use crate::report::Trouble;
pub(crate) use chart::Release;
use kustomization::Kustomization;
pub(crate) use origin::{Origin, Sources};
pub(crate) use placeholders::Placeholders;
pub(crate) use source_lines::SourceLines;
pub(crate) use survey::Survey;
pub(crate) use unrendered::Unrendered;

/// A kustomization or a chart that no other one includes.
pub(crate) struct Root {
    /// Its kustomization file or its `Chart.yaml`.
    pub file: PathBuf,
    tool: Tool,
}

enum Tool {
    Helm,
    Kustomize {
        /// The files and folders that it includes.
        included: Vec<PathBuf>,
        /// The patch files among all those, the last to apply first.
        patches: Vec<PathBuf>,
    },
}

/// The output of a root.
pub(crate) struct Built {
    /// The root's own file.
    pub file: PathBuf,
    /// Each document, with where it came from.
    pub chunks: Result<Vec<(Chunk, Origin)>, Trouble>,
}

/// Builds the roots on all cores.
pub(crate) fn build(roots: &[Root], release: &Release) -> Vec<Built> {
    cores::map(Vec::from_iter(roots), |root| Built {
        file: root.file.clone(),
        chunks: root.render(release),
    })
}

impl Root {
    fn folder(&self) -> &Path {
        folder_of(&self.file)
    }

    fn render(&self, release: &Release) -> Result<Vec<(Chunk, Origin)>, Trouble> {
        let rendered = match &self.tool {
            Tool::Helm => chart::render(self.folder(), release),
            Tool::Kustomize { patches, .. } => kustomization::render(&self.file, patches),
        };
        rendered.map_err(|unbuilt| blame::trouble(self, release, unbuilt))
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
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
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
