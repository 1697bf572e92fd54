//! Searches a folder for manifests, and leaves out what Git does not keep.
//!
//! Only `.gitignore` files count. A user's own lists of ignored files would give each machine
//! another verdict.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use doorward_object::source::{Found, files_below, is_hidden};
use ignore::gitignore::Gitignore;

use crate::gitops::git;
use crate::render::real;

/// The result of searching a folder.
#[derive(Default)]
pub(super) struct Search {
    pub files: Vec<Found>,
    /// The files and folders that were passed over, each with the reason.
    pub left_out: Vec<(PathBuf, LeftOut)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeftOut {
    Hidden,
    Ignored,
}

pub(super) fn search(folder: &Path) -> Search {
    let found = search_with(folder, Some(Rules::around(folder)));
    // Whoever names a folder of which all is ignored, such as a build's output, means its files.
    if found.files.is_empty() && real(folder) != real(Path::new(".")) {
        return search_with(folder, None);
    }
    found
}

fn search_with(folder: &Path, mut rules: Option<Rules>) -> Search {
    let mut left_out = Vec::new();
    let files = files_below(folder, |entry, is_folder| {
        let within = entry.strip_prefix(folder).unwrap_or(entry);
        let reason = if is_hidden(entry) {
            LeftOut::Hidden
        } else if rules.as_mut().is_some_and(|rules| rules.hide(within, is_folder)) {
            LeftOut::Ignored
        } else {
            return true;
        };
        left_out.push((entry.to_owned(), reason));
        false
    });
    Search { files, left_out }
}

/// The `.gitignore` files that apply where a search stands.
struct Rules {
    /// The real path of the folder that is searched.
    folder: PathBuf,
    /// The folders from the outermost one down to the current one.
    levels: Vec<Level>,
    /// The files that Git tracks although they are ignored, and the folders above them. It is filled
    /// when something is first ignored.
    tracked: Option<Option<HashSet<PathBuf>>>,
}

struct Level {
    folder: PathBuf,
    patterns: Gitignore,
    /// The patterns of the folders above do not reach into a repository.
    is_repository: bool,
    /// Whether the folder is ignored, and is entered only for the files that Git tracks.
    is_ignored: bool,
}

impl Level {
    fn of(folder: &Path, is_ignored: bool) -> Self {
        // Git passes over a line that is no valid pattern, and so does this.
        let (patterns, _) = Gitignore::new(folder.join(".gitignore"));
        Self {
            folder: folder.to_owned(),
            patterns,
            is_repository: is_repository(folder),
            is_ignored,
        }
    }
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

impl Rules {
    /// Reads the files from the top of the repository down to `folder`. Outside a repository, the
    /// working folder counts as the top.
    fn around(folder: &Path) -> Self {
        let folder = real(folder);
        let working = real(Path::new("."));
        let above = Vec::from_iter(folder.ancestors());
        let top = (above.iter().position(|outer| is_repository(outer)))
            .or_else(|| above.iter().position(|outer| *outer == working))
            .unwrap_or(0);
        let mut rules = Self { folder: folder.clone(), levels: Vec::new(), tracked: None };
        for outer in above[..=top].iter().rev() {
            // The user has named a folder that is ignored, so those patterns no longer count.
            if rules.matches(outer, true) {
                rules.levels.clear();
            }
            rules.levels.push(Level::of(outer, false));
        }
        rules
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        for level in self.levels.iter().rev() {
            let found = level.patterns.matched(path, is_folder);
            if level.is_ignored || !found.is_none() || level.is_repository {
                return level.is_ignored || found.is_ignore();
            }
        }
        false
    }

    /// Whether to leave out the next entry of the search, which lies `within` the folder.
    fn hide(&mut self, within: &Path, is_folder: bool) -> bool {
        let path = self.folder.join(within);
        while self.levels.pop_if(|level| !path.starts_with(&level.folder)).is_some() {}
        let is_ignored = self.matches(&path, is_folder);
        if is_ignored
            && let Some(tracked) = self.tracked.get_or_insert_with(|| tracked_in(&self.folder))
            && !tracked.contains(within)
        {
            return true;
        }
        if is_folder {
            self.levels.push(Level::of(&path, is_ignored));
        }
        false
    }
}

/// A file that was committed in spite of a pattern gets deployed like any other. Only Git knows of
/// those. So this returns `None` in a repository that Git cannot read, where nothing may be hidden.
fn tracked_in(folder: &Path) -> Option<HashSet<PathBuf>> {
    // A repository with no index tracks nothing. In a worktree or a submodule, `.git` is a file.
    let has_index =
        |outer: &Path| outer.join(".git").is_file() || outer.join(".git/index").exists();
    if !folder.ancestors().any(has_index) {
        return Some(HashSet::new());
    }
    let arguments = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
    let listed =
        git(folder).args(arguments).output().ok().filter(|ran| ran.status.success())?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    Some(
        listed
            .split('\0')
            .flat_map(|file| Path::new(file).ancestors())
            .map(PathBuf::from)
            .collect(),
    )
}
