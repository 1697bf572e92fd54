//! Lists the inputs that the paths on the command line stand for.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use doorward_object::source::{FileError, files_at};
use globset::{GlobBuilder, GlobMatcher};

use super::ignored::{self, LeftOut, Search};
use crate::Failure;

pub(crate) enum Input {
    Standard,
    File {
        path: PathBuf,
        /// Whether it was found in a folder, so that it may be unrelated YAML or JSON.
        is_found: bool,
    },
    /// A file that is known to be no manifest.
    Skipped(PathBuf),
    Excluded(PathBuf),
    /// A file or a folder that the search of a folder has passed over.
    LeftOut(PathBuf, LeftOut),
    Unreadable(FileError),
}

impl Input {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            _ => None,
        }
    }

    pub fn excluded(&self) -> Option<&Path> {
        match self {
            Self::Excluded(path) => Some(path),
            _ => None,
        }
    }
}

/// The manifests at `paths`, or standard input if there are no paths.
pub(crate) fn manifest_inputs(
    paths: &[PathBuf],
    excluded: &[GlobMatcher],
) -> Result<Vec<Input>, Failure> {
    inputs(paths, excluded, manifests_at)
}

/// The manifests at some paths of a base. Each comes with the path of the input that it stands for, which is
/// what the patterns are meant for.
pub(crate) fn inputs_standing_for(
    paths: &[(PathBuf, &PathBuf)],
    excluded: &[GlobMatcher],
) -> Vec<Input> {
    paths
        .iter()
        .flat_map(|(own, given)| found_at(own, given, excluded, manifests_at(own)))
        .collect()
}

fn manifests_at(path: &Path) -> Search {
    if path.is_dir() { ignored::search(path) } else { everything_at(path) }
}

/// Like `manifest_inputs`, for files that a `.gitignore` must not hide.
pub(crate) fn policy_inputs(paths: &[PathBuf]) -> Result<Vec<Input>, Failure> {
    inputs(paths, &[], everything_at)
}

fn everything_at(path: &Path) -> Search {
    Search { files: files_at(path), ..Search::default() }
}

fn inputs(
    paths: &[PathBuf],
    excluded: &[GlobMatcher],
    search: fn(&Path) -> Search,
) -> Result<Vec<Input>, Failure> {
    if paths.is_empty() && io::stdin().is_terminal() {
        return Err(Failure::trouble(
            "name a file or a folder, or send manifests to standard input",
        ));
    }
    let mut inputs = Vec::from_iter(paths.is_empty().then_some(Input::Standard));
    for given in paths {
        if given == "-" {
            inputs.push(Input::Standard);
            continue;
        }
        inputs.extend(found_at(given, given, excluded, search(given)));
    }
    Ok(inputs)
}

/// `searched` is matched against the patterns as if it lay at `given`.
fn found_at(searched: &Path, given: &Path, excluded: &[GlobMatcher], search: Search) -> Vec<Input> {
    let is_wanted = |path: &Path| {
        let moved = || given.join(path.strip_prefix(searched).unwrap_or(path));
        !excluded.iter().any(|pattern| excludes(pattern, given, &moved()))
    };
    let files = search.files.into_iter().filter_map(|found| match found {
        Ok(path) if is_wanted(&path) => Some(Input::File { is_found: path != searched, path }),
        Ok(path) => Some(Input::Excluded(path)),
        // A pattern for all that a folder holds also stands for the folder.
        Err(error) => is_wanted(&error.path.join("_")).then_some(Input::Unreadable(error)),
    });
    files
        .chain(search.left_out.into_iter().map(|(path, reason)| Input::LeftOut(path, reason)))
        .collect()
}

/// Parses the value of `--exclude`.
pub(crate) fn pattern(written: &str) -> Result<GlobMatcher, String> {
    let glob = written.strip_prefix("./").unwrap_or(written).trim_end_matches('/');
    let built = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
    built.map(|glob| glob.compile_matcher()).map_err(|error| error.kind().to_string())
}

/// Whether the pattern matches the file or a folder above it: by its name, by its path as reports
/// show it, or by its path within the folder that was `given`.
fn excludes(pattern: &GlobMatcher, given: &Path, file: &Path) -> bool {
    let within = file.strip_prefix(given).ok().filter(|rest| !rest.as_os_str().is_empty());
    // The folders above an absolute path are no part of the repository.
    let shown = file.strip_prefix(".").unwrap_or(file);
    let is_absolute = Path::new(pattern.glob().glob()).is_absolute();
    let named = (shown.is_relative() || is_absolute).then_some(shown);
    let paths = [named, within].into_iter().flatten().flat_map(Path::ancestors);
    let names = within.or(file.file_name().map(Path::new)).into_iter().flatten().map(Path::new);
    paths.chain(names).any(|path| !path.as_os_str().is_empty() && pattern.is_match(path))
}
