//! Finding the YAML and JSON files below a folder.
//!
//! Nothing here reads a `.gitignore`, because that must never hide a policy or a state file.

use std::collections::HashSet;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::FileError;

/// A file that a search has found, or a folder that it cannot read.
pub type Found = Result<PathBuf, FileError>;

/// Returns `path` itself if it is a file, or else the YAML and JSON files below it in name order.
///
/// Hidden entries are skipped. That also keeps the `..data` folders of a mounted ConfigMap from
/// showing each file three times.
pub fn files_at(path: &Path) -> Vec<Found> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    files_below(path, |entry, _| !is_hidden(entry))
}

/// Like `files_at` for a folder, with the hidden entries too. It leaves out what cannot be read,
/// Git's own folder and the copies in a mounted ConfigMap.
pub fn files_even_hidden(folder: &Path) -> Vec<PathBuf> {
    let files =
        files_below(folder, |entry, _| !entry.ends_with(".git") && !name_begins_with(entry, ".."));
    files.into_iter().flatten().collect()
}

/// Whether the name of a file or a folder begins with a dot.
pub fn is_hidden(entry: &Path) -> bool {
    name_begins_with(entry, ".")
}

fn name_begins_with(entry: &Path, start: &str) -> bool {
    entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// The YAML and JSON files below `folder`, in name order. `is_wanted` is asked of each such file
/// and of each subfolder, with whether it is a folder. A folder is asked for before its entries.
pub fn files_below(folder: &Path, mut is_wanted: impl FnMut(&Path, bool) -> bool) -> Vec<Found> {
    let mut files = Vec::new();
    // Several symbolic links may lead to one folder.
    let mut visited = HashSet::new();
    let mut walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                let path = entry.path();
                let is_entered = (entry.depth() == 0 || is_wanted(path, true))
                    && visited.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
                if !is_entered {
                    walk.skip_current_dir();
                }
            }
            Ok(entry) => {
                if is_data_file(entry.path()) && is_wanted(entry.path(), false) {
                    files.push(Ok(entry.into_path()));
                }
            }
            Err(error) => {
                // The only error without an I/O cause is a link back to a folder above, and
                // skipping that link hides no file.
                let Some(cause) = error.io_error() else { continue };
                let path = error.path().unwrap_or(folder);
                // A dangling link counts as a file. A link that we may not follow might be a folder.
                let is_dangling = path.is_symlink() && cause.kind() != ErrorKind::PermissionDenied;
                if is_dangling && is_data_file(path) && is_wanted(path, false) {
                    files.push(Ok(path.to_owned()));
                } else if !is_dangling && (path == folder || is_wanted(path, true)) {
                    files.push(Err(FileError::new(path, cause)));
                }
            }
        }
    }
    files
}

/// A number that changes whenever one of the [`files_at`] these paths changes, comes or goes.
pub fn stamp(paths: &[PathBuf]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for found in paths.iter().flat_map(|path| files_at(path)) {
        // An unreadable folder is stamped too, so that mending it counts as a change.
        let path = found.unwrap_or_else(|error| error.path);
        (&path, path.metadata().ok().map(|file| version_of(&file))).hash(&mut hasher);
    }
    hasher.finish()
}

/// A copy may keep the time of modification, but it has another inode and another ctime.
#[cfg(unix)]
fn version_of(file: &Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn version_of(file: &Metadata) -> impl Hash + use<> {
    (file.len(), file.modified().ok())
}

/// Whether the name is that of a YAML or a JSON file.
pub fn is_data_file(file: &Path) -> bool {
    let ends_in = |suffix| file.extension().is_some_and(|end| end.eq_ignore_ascii_case(suffix));
    ["yaml", "yml", "json"].into_iter().any(ends_in) || file.ends_with("Kustomization")
}
