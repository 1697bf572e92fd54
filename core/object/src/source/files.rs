//! Reading files of manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::{Decoded, NOT_AN_OBJECT, Object, SourceDocument, files_at, objects, own_documents};
use crate::json::MAX_TREE_DEPTH;
use crate::text::{self, SourceError};

/// A file or folder that cannot be used, and why.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {}", text::printable(&path.to_string_lossy()), text::printable(problem))]
pub struct FileError {
    /// The file or folder.
    pub path: PathBuf,
    /// The cause, prefixed with its line and column if it has a position.
    pub problem: String,
}

impl FileError {
    /// A problem with `path`.
    pub fn new(path: &Path, problem: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// Reads a file as text.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let read = |file| io::read_to_string(Decoded::new(io::BufReader::new(file)));
    fs::File::open(path).and_then(read).map_err(|error| FileError::new(path, error))
}

/// A file's name and text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// The name by which messages refer to the file.
    pub path: PathBuf,
    /// The content.
    pub text: String,
}

/// Whether `doorward test` takes the file for a suite: `*.test.yaml`.
pub fn is_test_suite(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(".test"))
}

/// Whether Kustomize takes a file of this name for its folder's kustomization.
pub fn is_kustomization(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem == "kustomization") || file.ends_with("Kustomization")
}

/// Lists these files, and those in these folders, each once. Test suites and kustomization files
/// inside a folder are skipped.
pub fn files_to_read(paths: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut seen = HashSet::new();
    let mut files = Vec::new();
    for given in paths {
        for path in files_at(given) {
            let path = path?;
            let is_aside = path != *given && (is_test_suite(&path) || is_kustomization(&path));
            if !is_aside && seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                files.push(path);
            }
        }
    }
    Ok(files)
}

/// Reads the [`files_to_read`] of these paths.
pub fn read_files(paths: &[PathBuf]) -> Result<Vec<File>, FileError> {
    files_to_read(paths)?.into_iter().map(File::read).collect()
}

impl File {
    /// Reads a file as text.
    pub fn read(path: PathBuf) -> Result<Self, FileError> {
        Ok(Self { text: read_text(&path)?, path })
    }

    /// Visits the Kubernetes objects in the text, apart from the patches of CRDs. Any other content is
    /// an error.
    pub fn each_object(
        &self,
        mut visit: impl FnMut(&SourceDocument, &Object<'_>) -> Result<(), SourceError>,
    ) -> Result<(), SourceError> {
        for document in own_documents(&self.text) {
            let document = document?;
            if document.root().is_deeper_than(MAX_TREE_DEPTH) {
                let start = document.span_of(document.root()).start;
                return Err(SourceError::new(
                    start,
                    format_args!("nested over {MAX_TREE_DEPTH} deep"),
                ));
            }
            for object in objects(document.root()) {
                match object {
                    Ok(object) if object.is_definition_fragment() => {}
                    Ok(object) => visit(&document, &object)?,
                    Err(value) => {
                        return Err(SourceError::new(document.span_of(value).start, NOT_AN_OBJECT));
                    }
                }
            }
        }
        Ok(())
    }
}
