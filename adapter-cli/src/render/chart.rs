//! Reads a Helm chart's description, and renders the chart.

use std::path::{Path, PathBuf};
use std::process::Command;

use doorward_object::json::Json;
use doorward_object::source::{Chunk, FileError, documents, read_text};
use doorward_simulator::Simulator;
use tempfile::TempDir;

use super::tool::{Unbuilt, output_of};
use super::{Origin, Root, SourceLines, folder_of, real};

pub(super) const FILE: &str = "Chart.yaml";

#[derive(Default)]
pub(super) struct Chart {
    pub name: String,
    pub is_library: bool,
    pub dependencies: Vec<Dependency>,
}

pub(super) struct Dependency {
    /// Its alias, or else its name.
    known_as: String,
    /// The real path at which its source would be.
    pub folder: PathBuf,
}

impl Chart {
    /// A broken file says nothing, and rendering it reports the cause.
    pub fn read(file: &Path) -> Self {
        let text = read_text(file).unwrap_or_default();
        let Some(document) = documents(&text).flatten().find(|document| !document.root().is_null())
        else {
            return Self::default();
        };
        let root = document.root();
        let dependencies =
            root.get("dependencies").into_iter().flat_map(Json::items).map(|dependency| {
                let [name, alias, repository] = ["name", "alias", "repository"]
                    .map(|member| dependency.find_str(&[member]).unwrap_or_default());
                let within = repository
                    .strip_prefix("file://")
                    .map_or(Path::new("charts").join(&*name), PathBuf::from);
                let known_as = if alias.is_empty() { name } else { alias }.into_owned();
                Dependency { known_as, folder: real(&folder_of(file).join(within)) }
            });
        Self {
            name: root.find_str(&["name"]).unwrap_or_default().into_owned(),
            is_library: root.find_str(&["type"]).is_some_and(|chart_type| chart_type == "library"),
            dependencies: dependencies.collect(),
        }
    }
}

/// The source of the file that Helm calls `within` this chart, which may be one of a subchart.
pub(super) fn source_of(folder: &Path, within: &str) -> Option<PathBuf> {
    let Some((subchart, rest)) =
        within.strip_prefix("charts/").and_then(|below| below.split_once('/'))
    else {
        return Some(folder.join(within)).filter(|file| file.is_file());
    };
    let declared = Chart::read(&folder.join(FILE))
        .dependencies
        .into_iter()
        .find(|dependency| dependency.known_as == subchart);
    source_of(
        &declared.map_or(folder.join("charts").join(subchart), |dependency| dependency.folder),
        rest,
    )
}

/// What Helm is told for every chart.
pub(crate) struct Helm {
    /// The flags that describe the cluster.
    arguments: Vec<String>,
    /// This folder stays empty, so that Helm looks for plugins there in vain.
    temporary: TempDir,
}

impl Helm {
    /// Prepares to render charts for the simulator's cluster.
    pub fn new(simulator: &Simulator<'_>) -> Result<Self, FileError> {
        let unwritable = |error| FileError::new(&std::env::temp_dir(), error);
        let temporary = tempfile::tempdir().map_err(unwritable)?;
        let arguments = vec![
            format!("--kube-version={}.0", simulator.version()),
            // Without a cluster, Helm knows only some API versions and none of their kinds.
            format!("--api-versions={}", Vec::from_iter(simulator.built_in_apis()).join(",")),
        ];
        Ok(Self { arguments, temporary })
    }

    /// `helm template` for a root. The command takes the release's values on standard input.
    pub(super) fn command(&self, root: &Root) -> Command {
        let mut helm = Command::new("helm");
        helm.env("HELM_PLUGINS", self.temporary.path().join("plugins"));
        helm.args(["template", "--include-crds", "--values=-"]).arg(real(root.package.folder()));
        helm.arg(format!("--namespace={}", root.release.namespace));
        helm.args(&self.arguments);
        helm
    }
}

pub(super) fn render(root: &Root, helm: &Helm) -> Result<Vec<(Chunk, Origin)>, Unbuilt> {
    let chunks = output_of(&mut [helm.command(root)], &root.release.values)?;
    let mut lines = SourceLines::of_chart(root.package.folder());
    Ok(chunks.into_iter().map(|chunk| lines.with_origin(chunk)).collect())
}
