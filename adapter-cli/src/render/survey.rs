//! Works out which kustomizations and charts stand for themselves, and which files belong to them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_object::source::{documents, is_kustomization, objects, read_text};

use super::chart::{self, Chart};
use super::kustomization::Kustomization;
use super::{Kustomizations, Package, Tool, folder_of, real};
use crate::memo::Memo;

/// The kustomizations and charts among some files. All its own paths are real ones.
#[derive(Default)]
pub(crate) struct Survey {
    /// The packages that no other one includes.
    pub roots: Vec<Package>,
    /// By folder. It also has those that lie outside the given files but are included.
    kustomizations: HashMap<PathBuf, Arc<Kustomization>>,
    read: Kustomizations,
    charts: HashSet<PathBuf>,
    /// The files that a kustomization reads and none applies as they stand, such as patches.
    parts: HashSet<PathBuf>,
    /// All that any kustomization names.
    named: HashSet<PathBuf>,
    /// The kinds and names of the objects that the kustomization in a folder includes.
    applied_names: Memo<PathBuf, Arc<HashSet<(String, String)>>>,
    /// The files that building the roots applies.
    built: HashSet<PathBuf>,
}

/// How many roots of each sort a survey has found.
#[derive(Clone, Copy, Default)]
pub(crate) struct RootCounts {
    pub kustomizations: usize,
    pub charts: usize,
}

impl Survey {
    /// `excluded` are the real paths of those among `files` that are left out. An excluded
    /// kustomization or chart is no root, and hides nothing that it includes. It still tells which of
    /// the other files are patches.
    pub fn of(files: &[PathBuf], excluded: &HashSet<PathBuf>) -> Self {
        let mut survey = Self::default();
        let is_wanted = |file: &Path| excluded.is_empty() || !excluded.contains(&real(file));
        survey.add_charts(files, &is_wanted);
        survey.add_kustomizations(files, &is_wanted);
        survey.roots.sort_by(|left, right| left.file.cmp(&right.file));
        survey
    }

    /// Whether the file is a patch, or another part of a kustomization that is no manifest.
    pub fn is_part(&self, file: &Path) -> bool {
        !self.parts.is_empty() && self.parts.contains(&real(file))
    }

    /// Whether the file is a patch that lies with a kustomization, and that none names. Scaffolded
    /// operators keep several, to be switched on later.
    pub fn is_unused_patch(&self, file: &Path) -> bool {
        if self.kustomizations.is_empty() {
            return false;
        }
        let file = real(file);
        let owner = file
            .ancestors()
            .skip(1)
            .take(3)
            .find(|folder| self.kustomizations.contains_key(*folder));
        let Some(owner) = owner.filter(|_| !self.named.contains(&file) && !is_kustomization(&file))
        else {
            return false;
        };
        let within = file.strip_prefix(owner).unwrap_or(&file).to_string_lossy().to_lowercase();
        let own = names_in(&file);
        let has_namesakes = || {
            let applied = self.applied_names.get(owner.to_owned(), || {
                Arc::new(
                    self.read
                        .closure_at(owner)
                        .included
                        .iter()
                        .flat_map(|file| names_in(file))
                        .collect(),
                )
            });
            own.iter().all(|name| applied.contains(name))
        };
        !own.is_empty()
            && (within.contains("patch") && !within.contains("dispatch") || has_namesakes())
    }

    /// Whether rendering the roots takes the place of reading this file. A manifest that the user has
    /// named, as opposed to one that `is_found` in a folder, is always read.
    pub fn is_rendered(&self, file: &Path, is_found: bool) -> bool {
        if self.kustomizations.is_empty() && self.charts.is_empty() {
            return false;
        }
        // A template may be a link to a file outside its chart.
        let is_of_chart = self.is_within_chart(&real(folder_of(file)));
        let is_listing = is_kustomization(file) || file.ends_with(chart::FILE);
        let file = real(file);
        let is_of_a_tool =
            |folder| self.kustomizations.contains_key(folder) || self.charts.contains(folder);
        is_found && (self.built.contains(&file) || is_of_chart)
            || is_listing && is_of_a_tool(folder_of(&file))
    }

    /// Whether a kustomization that includes this file has a `namespace`.
    pub fn sets_namespace_of(&self, file: &Path) -> bool {
        let file = real(file);
        let mut setters =
            self.kustomizations.iter().filter(|(_, kustomization)| kustomization.sets_namespace);
        setters
            .any(|(folder, _)| self.read.closure_at(folder).included.binary_search(&file).is_ok())
    }

    /// The numbers of kustomizations and of charts among the roots.
    pub fn counts(&self) -> RootCounts {
        let charts = self.roots.iter().filter(|root| matches!(root.tool, Tool::Helm)).count();
        RootCounts { kustomizations: self.roots.len() - charts, charts }
    }

    fn is_within_chart(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| {
            ["templates", "crds", "charts"].iter().any(|name| folder.ends_with(name))
                && self.charts.contains(folder_of(folder))
        })
    }

    fn add_charts(&mut self, files: &[PathBuf], is_wanted: &dyn Fn(&Path) -> bool) {
        let listings = files.iter().filter(|file| file.ends_with(chart::FILE) && is_wanted(file));
        let mut found = Vec::from_iter(listings.map(|file| (file, real(folder_of(file)))));
        found.retain(|(_, folder)| self.charts.insert(folder.clone()));
        let charts = HashMap::<_, _>::from_iter(
            found.iter().map(|(file, folder)| (folder.clone(), Chart::read(file))),
        );
        let dependencies = |folder: &PathBuf| {
            let declared = charts.get(folder).into_iter().flat_map(|chart| &chart.dependencies);
            declared.map(|dependency| &dependency.folder)
        };
        let included = HashSet::<_>::from_iter(charts.keys().flat_map(dependencies));
        // Charts that no other chart includes come first. The charts that are still left include
        // each other, or only a library chart includes them, and they must be judged too.
        found.sort_by_key(|(_, folder)| included.contains(folder));
        let mut built = HashSet::new();
        for (file, folder) in &found {
            if charts[folder].is_library || built.contains(folder) {
                continue;
            }
            let mut pending = vec![folder];
            while let Some(next) = pending.pop() {
                if built.insert(next) {
                    pending.extend(dependencies(next));
                }
            }
            if !self.is_within_chart(folder) {
                self.roots.push(Package { file: file.to_path_buf(), tool: Tool::Helm });
            }
        }
    }

    fn add_kustomizations(&mut self, files: &[PathBuf], is_wanted: &dyn Fn(&Path) -> bool) {
        let listings = files.iter().filter(|file| is_kustomization(file));
        let mut found = Vec::from_iter(listings.map(|file| (file, real(folder_of(file)))));
        found.retain(|(_, folder)| !self.is_within_chart(folder));
        let (mut wanted, excluded): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(file, _)| is_wanted(file));

        self.load(wanted.iter().map(|(_, folder)| folder.clone()).collect());
        let included = HashSet::<_>::from_iter(
            self.kustomizations.values().flat_map(|own| own.resources.iter().chain(&own.inputs)),
        );
        // As with charts, the kustomizations that nothing includes come first.
        wanted.sort_by_key(|(_, folder)| included.contains(folder));

        self.load(excluded.into_iter().map(|(_, folder)| folder).collect());
        let all = || self.kustomizations.values();
        let applied = HashSet::<_>::from_iter(all().flat_map(|own| &own.resources));
        let read = all().flat_map(|own| own.patches.iter().chain(&own.inputs));
        self.parts = read.filter(|file| !applied.contains(file)).cloned().collect();
        self.named = applied.into_iter().chain(&self.parts).cloned().collect();

        for (file, folder) in wanted {
            if self.kustomizations.get(&folder).is_some_and(|own| !own.is_component)
                && !self.built.contains(&folder)
            {
                let closure = self.read.closure_at(&folder);
                self.built.extend(closure.included.iter().cloned());
                self.roots
                    .push(Package { file: file.to_path_buf(), tool: Tool::Kustomize(closure) });
            }
        }
    }

    /// Reads the kustomizations in these folders, and those that they name.
    fn load(&mut self, mut pending: Vec<PathBuf>) {
        while let Some(folder) = pending.pop() {
            if !self.kustomizations.contains_key(&folder)
                && let Some(read) = self.read.at(&folder)
            {
                pending.extend(read.resources.iter().chain(&read.inputs).cloned());
                self.kustomizations.insert(folder, read);
            }
        }
    }
}

/// The kind and the name of each object in a file.
fn names_in(file: &Path) -> Vec<(String, String)> {
    let text = file.is_file().then(|| read_text(file).ok()).flatten().unwrap_or_default();
    let mut names = Vec::new();
    for document in documents(&text).flatten() {
        for object in objects(document.root()).into_iter().flatten() {
            let name = object.json.find_str(&["metadata", "name"]).unwrap_or_default();
            names.push((object.kind.into_owned(), name.into_owned()));
        }
    }
    names
}
