//! The roots and the folders of loose files that may be entry points, and the order in which to try them.
//!
//! Only following an entry point shows which other roots it deploys. Those must not be built by themselves,
//! so the roots that are likeliest to be entry points go first.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use doorward_simulator::DefaultNamespace;

use super::context::Shared;
use super::declaration::{Declaration, paths_in};
use crate::render::{Bounds, Built, Draft, Root, Stop, Tool, folder_of, real, shown};

/// How likely a candidate is to be an entry point. The likeliest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It holds Kustomizations or Applications, and no other file names its folder.
    Unnamed,
    Named,
    /// It holds only HelmReleases.
    Releases,
    Kustomization,
    /// A chart needs the CRDs of the others.
    Chart,
}

pub(super) struct Candidate {
    pub content: Content,
    pub rank: Rank,
    /// Its real folder.
    pub folder: PathBuf,
    /// Whoever deploys all of these real paths deploys the candidate.
    pub marks: Vec<PathBuf>,
}

pub(super) enum Content {
    Root(Root),
    /// Real paths.
    Files(Vec<PathBuf>),
}

impl Candidate {
    /// `loose` are the files that no root includes.
    pub fn all(roots: Vec<Root>, loose: &[&PathBuf], shared: Shared<'_>) -> Vec<Self> {
        let Shared { repository, written, builder, .. } = shared;
        // Whether each file with a declaration has more than HelmReleases, and which files name each folder.
        let mut holders = HashMap::<&Path, bool>::new();
        let mut namers = HashMap::<PathBuf, Vec<&Path>>::new();
        for object in &written.declarations {
            let Some(file) = object.origin.path() else { continue };
            *holders.entry(file).or_default() |=
                Declaration::of(&object.head) != Some(Declaration::HelmRelease);
            for folder in paths_in(&object.tree())
                .filter_map(|path| repository.find(&repository.top, path).ok()?)
            {
                namers.entry(folder).or_default().push(file);
            }
        }
        let rank = |folder: &Path, files: &HashSet<&Path>, deploys: Option<bool>| {
            let mut namers = folder.ancestors().filter_map(|outer| namers.get(outer)).flatten();
            match deploys {
                Some(true) if namers.any(|file| !files.contains(file)) => Rank::Named,
                Some(true) => Rank::Unnamed,
                Some(false) => Rank::Releases,
                None => Rank::Kustomization,
            }
        };
        let most_among = |files: &HashSet<&Path>| {
            files.iter().filter_map(|file| holders.get(file).copied()).max()
        };
        let mut all = Vec::from_iter(roots.into_iter().map(|root| {
            let folder = root.package.folder();
            let rank = match &root.package.tool {
                Tool::Helm if builder.may_deploy(&folder) => {
                    rank(&folder, &HashSet::new(), Some(true))
                }
                Tool::Helm => Rank::Chart,
                Tool::Kustomize(closure) => {
                    let files = closure.paths().map(PathBuf::as_path).collect();
                    rank(&folder, &files, most_among(&files))
                }
            };
            // The user has asked for a configured root, whoever else deploys it.
            let marks = Vec::from_iter(root.variant.is_none().then(|| folder.clone()));
            Self { content: Content::Root(root), rank, folder, marks }
        }));
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for file in loose.iter().filter(|_| !holders.is_empty()).map(|file| real(file)) {
            folders.entry(folder_of(&file).to_owned()).or_default().push(file);
        }
        for (folder, files) in folders {
            let own = files.iter().map(PathBuf::as_path).collect();
            if let Some(deploys) = most_among(&own) {
                let rank = rank(&folder, &own, Some(deploys));
                let marks = files
                    .iter()
                    .filter(|file| holders.contains_key(file.as_path()))
                    .cloned()
                    .collect();
                all.push(Self { content: Content::Files(files), rank, folder, marks });
            }
        }
        all
    }

    pub fn is_deployed_by(&self, covered: impl Fn(&PathBuf) -> bool) -> bool {
        !self.marks.is_empty() && self.marks.iter().all(covered)
    }

    /// Its name in any copy of the repository.
    pub fn name(&self, shared: Shared<'_>) -> String {
        let name = shared.repository.name_of(&self.folder);
        match &self.content {
            Content::Root(root) => root.with_variant(name),
            Content::Files(_) => name,
        }
    }

    /// The file that stands for it in a report.
    pub fn file(&self) -> String {
        match &self.content {
            Content::Root(root) => shown(&root.package.file),
            Content::Files(_) => shown(&self.folder),
        }
    }

    pub fn build(
        &self,
        shared: Shared<'_>,
        surroundings: &Surroundings<'_>,
    ) -> Result<Built, Stop> {
        let mut built = match &self.content {
            Content::Root(root) => {
                root.build(shared.builder, surroundings.bounds, surroundings.apis)?
            }
            Content::Files(files) => {
                let own = files.iter().filter(|file| !surroundings.covered.contains(*file));
                let mut drafts =
                    Vec::from_iter(own.filter_map(|file| manifests_in(file)).flatten());
                for draft in &mut drafts {
                    draft.terms.handling.namespace =
                        DefaultNamespace::Named(surroundings.namespace.into());
                }
                Built::of(shown(&self.folder), drafts)
            }
        };
        shared.leave_out_excluded(&mut built);
        Ok(built)
    }
}

/// What a candidate is built with.
pub(super) struct Surroundings<'a> {
    pub bounds: Bounds<'a>,
    /// For the objects that state none.
    pub namespace: &'a str,
    /// The real paths that entry points deploy.
    pub covered: &'a HashSet<PathBuf>,
    /// Gives the API versions that the known CRDs add.
    pub apis: &'a (dyn Fn() -> BTreeSet<String> + Sync),
}

/// A file with anything else in it stays a loose one, and the reader says what it is.
fn manifests_in(file: &Path) -> Option<Vec<Draft>> {
    Draft::all_of(file).ok().filter(|drafts| drafts.iter().all(Draft::is_manifest))
}
