//! The roots that no controller describes, and what any root gives.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use doorward_engine::settings::RootSettings;
use doorward_object::source::FileError;
use doorward_simulator::{Applier, DefaultNamespace};

use super::{
    Bounds, Builder, CHART_FILE, Draft, Install, Overlay, Package, Rendered, Setters, Stop, Survey,
    Tool, Values, kustomization_in, real, shown,
};

/// What a package is installed with.
#[derive(Clone)]
pub(crate) struct Release {
    pub name: String,
    pub namespace: String,
    values: Values,
    setters: Arc<Setters>,
}

impl Release {
    /// Reads the files of values. A later one overrides an earlier one.
    pub fn new(name: Option<&str>, namespace: &str, values: &[PathBuf]) -> Result<Self, FileError> {
        // A pipe cannot be read again.
        let files =
            values.iter().rev().filter(|file| file.is_file()).map(|file| real(file)).collect();
        Ok(Self {
            name: name.unwrap_or("release-name").to_owned(),
            namespace: namespace.to_owned(),
            values: Values::of_files(values)?,
            setters: Arc::new(Setters { files, owners: Vec::new() }),
        })
    }
}

/// What the user has said of the roots that no controller describes.
pub(crate) struct Plan {
    /// For each package that has no setting.
    general: Arc<Release>,
    /// The roots of the settings: each real folder, its release, and what tells it from others.
    configured: Vec<(PathBuf, Arc<Release>, String)>,
}

impl Plan {
    pub fn new(
        namespace: &str,
        values: &[PathBuf],
        settings: &[RootSettings],
    ) -> Result<Self, FileError> {
        let mut configured = Vec::new();
        for root in settings {
            let is_chart = root.path.join(CHART_FILE).is_file();
            if !is_chart && (kustomization_in(&root.path).is_none() || !root.values.is_empty()) {
                let problem = "check.roots needs a chart here, or a kustomization and no values";
                return Err(FileError::new(&root.path, problem));
            }
            let own_namespace = root.namespace.as_deref().unwrap_or(namespace);
            let release = Release::new(root.name.as_deref(), own_namespace, &root.values)?;
            let files = root
                .values
                .last()
                .and_then(|file| Some(file.file_name()?.to_string_lossy().into_owned()));
            let variant = Vec::from_iter(
                [root.name.clone(), root.namespace.clone(), files].into_iter().flatten(),
            );
            configured.push((real(&root.path), Arc::new(release), variant.join(", ")));
        }
        let general = Arc::new(Release::new(None, namespace, values)?);
        Ok(Self { general, configured })
    }

    /// The same for another tree. Without `values` of its own, it gets these.
    pub fn with_other_files(
        &self,
        values: Option<&[PathBuf]>,
        settings: &[RootSettings],
    ) -> Result<Self, FileError> {
        let other = Self::new(self.namespace(), values.unwrap_or_default(), settings)?;
        Ok(if values.is_some() {
            other
        } else {
            Self { general: Arc::clone(&self.general), ..other }
        })
    }

    /// The namespace for the objects that state none.
    pub fn namespace(&self) -> &str {
        &self.general.namespace
    }

    /// The survey's packages, and those of the settings that lie within the given paths.
    pub fn roots(&self, survey: &Survey, paths: &[PathBuf], builder: &Builder) -> Vec<Root> {
        let paths = Vec::from_iter(paths.iter().map(|path| real(path)));
        let mut roots = Vec::new();
        for (folder, release, variant) in self
            .configured
            .iter()
            .filter(|(folder, ..)| paths.iter().any(|path| folder.starts_with(path)))
        {
            let package =
                match kustomization_in(folder).filter(|_| !folder.join(CHART_FILE).is_file()) {
                    Some(file) => Package {
                        file,
                        tool: Tool::Kustomize(builder.kustomizations.closure_at(folder)),
                    },
                    None => Package { file: folder.join(CHART_FILE), tool: Tool::Helm },
                };
            roots.push(Root {
                package,
                release: Arc::clone(release),
                variant: Some(variant.clone()),
            });
        }
        let configured = HashSet::<_>::from_iter(roots.iter().map(|root| root.package.folder()));
        let others = survey.roots.iter().filter(|package| !configured.contains(&package.folder()));
        roots.extend(others.map(|package| Root {
            package: package.clone(),
            release: Arc::clone(&self.general),
            variant: None,
        }));
        roots
    }
}

/// One installation of a package.
pub(crate) struct Root {
    pub package: Package,
    pub release: Arc<Release>,
    /// For a root of the settings, what tells it from other installations of the same package.
    pub variant: Option<String>,
}

/// The output of a root.
#[derive(Clone)]
pub(crate) struct Built {
    /// The folder that it was built from, as reports show it.
    pub label: String,
    pub objects: Vec<Arc<Rendered>>,
}

impl Built {
    pub fn of(label: String, drafts: Vec<Draft>) -> Self {
        Self { label, objects: drafts.into_iter().map(Draft::finish).collect() }
    }
}

impl Root {
    /// Adds what tells this root from others to a name of its folder.
    pub fn with_variant(&self, name: String) -> String {
        let variant = self
            .variant
            .as_ref()
            .filter(|variant| !variant.is_empty())
            .map(|variant| format!(" ({variant})"));
        name + &variant.unwrap_or_default()
    }

    /// `apis` gives the API versions that the known CRDs add. In a repository of Flux, every kustomization
    /// is meant to be built with no restrictor, and so is held to the repository's bounds.
    pub fn build(
        &self,
        builder: &Builder,
        bounds: Bounds<'_>,
        apis: &dyn Fn() -> BTreeSet<String>,
    ) -> Result<Built, Stop> {
        let Release { name, namespace, values, setters } = &*self.release;
        let folder = self.package.folder();
        let mut drafts;
        if let Tool::Helm = self.package.tool {
            let install =
                Install { values: values.clone(), ..Install::new(folder, name, namespace) };
            drafts = builder.install(
                &install,
                Bounds { is_enforced: false, ..bounds },
                apis,
                &mut Vec::new(),
            )?;
            for draft in &mut drafts {
                draft.accept_repeated_keys();
                install.adopt(draft, Applier::Helm);
                draft.terms.setters = Some(Arc::clone(setters));
            }
        } else {
            let mut overlay = Overlay::at(&folder)
                .ok_or_else(|| Stop::Failed("it has no kustomization".to_owned()))?;
            overlay.is_unrestricted = bounds.is_enforced;
            drafts = builder.kustomize(&overlay, bounds, &mut Vec::new())?;
            for draft in &mut drafts {
                draft.terms.handling.namespace = DefaultNamespace::Named(namespace.as_str().into());
            }
        }
        Ok(Built::of(self.with_variant(shown(&self.package.folder())), drafts))
    }
}
