//! The kustomization that Flux generates for a folder that has none.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::gitops::Repository;
use crate::render::{Stop, kustomization_in, real};

const FILE: &str = ".sourceignore";

/// What Flux leaves out of a source that has no patterns of its own, as far as it may be YAML.
const BY_DEFAULT: &str = ".github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml \
    codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";

/// The patterns of a repository's `.sourceignore` files, the innermost first.
pub(in crate::gitops) struct SourceIgnore(Vec<Gitignore>);

impl SourceIgnore {
    fn below(top: &Path) -> Self {
        let mut walk = WalkBuilder::new(top);
        walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
        let files = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_name() == FILE && !entry.path_is_symlink());
        let mut all = Vec::from_iter(
            files.map(|file| Gitignore::new(file.path()).0).filter(|patterns| !patterns.is_empty()),
        );
        all.sort_by_key(|patterns| std::cmp::Reverse(patterns.path().components().count()));
        Self(all)
    }
}

/// The files that a source leaves out.
pub(super) struct Absent<'r> {
    own: Gitignore,
    files: &'r [Gitignore],
}

impl<'r> Absent<'r> {
    /// `patterns` is the source's `spec.ignore`.
    pub fn new(repository: &'r Repository, patterns: Option<&str>) -> Self {
        let files = &repository.ignore.get_or_init(|| SourceIgnore::below(&repository.top)).0;
        let mut own = GitignoreBuilder::new(&repository.top);
        let given = Vec::from_iter(
            patterns.unwrap_or_default().lines().filter(|line| !line.trim().is_empty()),
        );
        let defaults =
            BY_DEFAULT.split_whitespace().filter(|_| given.is_empty() && files.is_empty());
        for line in given.iter().copied().chain(defaults) {
            // Flux passes over a pattern that it cannot read, too.
            drop(own.add_line(None, line));
        }
        Self { own: own.build().unwrap_or_else(|_| Gitignore::empty()), files }
    }

    /// Unlike Git, Flux asks only about files, so a pattern can bring back a file in a folder that is left out.
    pub fn has(&self, file: &Path) -> bool {
        let all = [&self.own]
            .into_iter()
            .chain(self.files)
            .filter(|patterns| file.starts_with(patterns.path()));
        let mut verdicts = all.map(|patterns| patterns.matched_path_or_any_parents(file, false));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// The YAML files below a real folder, in which a subfolder with a kustomization counts as one.
pub(super) fn resources_in(
    folder: &Path,
    absent: &Absent<'_>,
    repository: &Repository,
) -> Result<Vec<PathBuf>, Stop> {
    let mut resources = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() && !path.is_symlink() {
            match kustomization_in(&path).filter(|file| !absent.has(file)) {
                Some(_) => resources.push(path),
                None => {
                    let unreadable =
                        |error| Stop::Failed(format!("{}: {error}", repository.name_of(&path)));
                    let entries = std::fs::read_dir(&path).map_err(unreadable)?.flatten();
                    let mut inner = Vec::from_iter(
                        entries.map(|entry| entry.path()).filter(|inner| !inner.ends_with(".git")),
                    );
                    inner.sort_by(|left, right| right.cmp(left));
                    pending.extend(inner);
                }
            }
        } else if path.extension().is_some_and(|end| end == "yaml" || end == "yml")
            && !absent.has(&path)
        {
            repository.bounds().admit([&real(&path)])?;
            resources.push(path);
        }
    }
    Ok(resources)
}
