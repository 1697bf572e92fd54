//! The repository under check: where it begins, which paths lie in it, and what Git knows of it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use doorward_object::text::quoted;

use super::flux::SourceIgnore;
use super::sources::OwnUrls;
use crate::render::{Bounds, Stop, normalized, real, shown};

pub(crate) struct Repository {
    /// The real path at which the paths of Flux and Argo CD begin.
    pub top: PathBuf,
    /// The folder that Git is asked in. An exported revision has that of the working tree.
    git_folder: Option<PathBuf>,
    tags: OnceLock<HashSet<String>>,
    pub(super) ignore: OnceLock<SourceIgnore>,
    /// The URLs that stand for this repository, once they are chosen.
    pub(super) own: OnceLock<OwnUrls>,
}

/// A command of Git that runs no program of the repository's own choice.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false"]).current_dir(folder).stdin(Stdio::null());
    git
}

impl Repository {
    /// The repository that holds these files and folders.
    pub fn around(paths: &[PathBuf]) -> Self {
        let working = real(Path::new("."));
        let folders =
            paths.iter().map(|path| real(path)).filter(|path| path.exists()).map(|path| match path
                .parent()
            {
                _ if path.is_dir() => path,
                Some(parent) if !parent.starts_with(&working) => parent.to_owned(),
                _ => working.clone(),
            });
        let common = folders.reduce(|left, right| {
            left.ancestors().find(|outer| right.starts_with(outer)).unwrap_or(&left).to_owned()
        });
        let common = common.unwrap_or_else(|| working.clone());
        let git_folder =
            common.ancestors().find(|outer| outer.join(".git").exists()).map(PathBuf::from);
        Self::at(git_folder.clone().unwrap_or(common), git_folder)
    }

    /// An earlier state of this repository. The same URLs stand for it.
    pub fn copy_at(&self, top: PathBuf) -> Self {
        Self { own: self.own.clone(), ..Self::at(top, self.git_folder.clone()) }
    }

    /// A downloaded chart, as the bounds of the paths in it.
    pub(super) fn of_chart(folder: &Path) -> Self {
        Self::at(folder.to_owned(), None)
    }

    fn at(top: PathBuf, git_folder: Option<PathBuf>) -> Self {
        Self {
            top,
            git_folder,
            tags: OnceLock::new(),
            ignore: OnceLock::new(),
            own: OnceLock::new(),
        }
    }

    pub(super) fn bounds(&self) -> Bounds<'_> {
        Bounds { top: &self.top, is_enforced: true }
    }

    /// A real path as it is known in any copy of the repository.
    pub(super) fn name_of(&self, path: &Path) -> String {
        match path.strip_prefix(&self.top) {
            Ok(within) if within.as_os_str().is_empty() => ".".to_owned(),
            within => within.unwrap_or(path).to_string_lossy().into_owned(),
        }
    }

    /// Follows a written path from the real folder `from`, or from the top if it begins with a slash.
    /// Returns its real path, or `None` if it does not exist.
    pub(super) fn find(&self, from: &Path, written: &str) -> Result<Option<PathBuf>, Stop> {
        if written.contains("${") {
            return Err(Stop::NotJudged(
                "a path has a variable whose value is not known".to_owned(),
            ));
        }
        let from = if written.starts_with('/') { &self.top } else { from };
        let path = normalized(&from.join(written.trim_start_matches('/')));
        self.bounds().admit([&path])?;
        let found = path.canonicalize().ok();
        self.bounds().admit(&found)?;
        Ok(found)
    }

    /// Like [`Self::find`], for a path that must exist.
    pub(super) fn resolve(&self, from: &Path, written: &str) -> Result<PathBuf, Stop> {
        let missing = || {
            Stop::Failed(format!("there is no {} in the folder {}", quoted(written), shown(from)))
        };
        self.find(from, written)?.ok_or_else(missing)
    }

    /// The URLs of Git's remotes.
    pub(super) fn remotes(&self) -> Vec<String> {
        let lines = self.ask_git(&["config", "--get-regexp", r"^remote\..*\.url$"]);
        lines.iter().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect()
    }

    /// Whether a revision as Argo CD writes it is a branch, for which the working tree stands.
    pub(super) fn is_branch(&self, revision: &str) -> bool {
        let is_commit =
            revision.len() >= 7 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = revision.strip_prefix('v').unwrap_or(revision);
        let is_version = semver::Version::parse(number).is_ok()
            || revision.contains(['*', '^', '~', '<', '>', '=', ' ']);
        let is_tag = || {
            let tags =
                self.tags.get_or_init(|| self.ask_git(&["tag", "--list"]).into_iter().collect());
            revision.starts_with("refs/tags/") || tags.contains(revision)
        };
        matches!(revision, "" | "HEAD") || !(is_commit || is_version || is_tag())
    }

    /// Without Git there are no lines.
    fn ask_git(&self, arguments: &[&str]) -> Vec<String> {
        let ran =
            self.git_folder.as_ref().and_then(|folder| git(folder).args(arguments).output().ok());
        let printed = ran.map(|ran| ran.stdout).unwrap_or_default();
        String::from_utf8_lossy(&printed).lines().map(String::from).collect()
    }
}
