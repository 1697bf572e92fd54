//! The section `check`, which describes a repository.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;

/// How `doorward check` reads the repository.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct CheckSettings {
    /// Builds kustomizations and charts, as --render does. It is on by default if there are `roots`.
    pub render: Option<bool>,
    /// Lets Helm download remote charts and dependencies, as --fetch does.
    pub fetch: bool,
    /// Patterns of files and folders to leave out, beside those of --exclude.
    pub exclude: Vec<String>,
    /// Charts and kustomizations that no controller describes. One chart may be several roots.
    pub roots: Vec<RootSettings>,
    /// How long one run of Kustomize or Helm may take. By default it is 120.
    pub timeout_seconds: Option<NonZeroU32>,
}

impl CheckSettings {
    /// Whether roots are built without the flag.
    pub fn renders(&self) -> bool {
        self.render.unwrap_or(!self.roots.is_empty())
    }
}

/// One installation of a chart or a kustomization.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RootSettings {
    /// Its folder.
    pub path: PathBuf,
    /// The name of the release.
    pub name: Option<String>,
    /// The namespace of the objects that state none.
    pub namespace: Option<String>,
    /// A chart's files of values. A later one overrides an earlier one.
    #[serde(default)]
    pub values: Vec<PathBuf>,
}
