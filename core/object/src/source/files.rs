//! Reading files of manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use super::{Decoded, NOT_AN_OBJECT, Object, SourceDocument, documents, files_at, objects};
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
#[derive(Debug, PartialEq, Eq)]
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

/// Visits the Kubernetes objects in these files and folders, and returns the files that it read.
/// Any other content is an error. Test suites and kustomization files inside a folder are skipped,
/// and so are the patches of CRDs.
pub fn each_object(
    paths: &[PathBuf],
    mut visit: impl FnMut(&File, &SourceDocument, &Object<'_>) -> Result<(), SourceError>,
) -> Result<Vec<PathBuf>, FileError> {
    let files: Vec<_> = paths.iter().flat_map(|path| files_at(path)).collect::<Result<_, _>>()?;
    let (mut seen, mut read) = (HashSet::new(), Vec::new());
    for path in files {
        let is_aside = !paths.contains(&path) && (is_test_suite(&path) || is_kustomization(&path));
        if is_aside || !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        let file = File { text: read_text(&path)?, path };
        file.each_object(|file, document, object| match object.is_definition_fragment() {
            true => Ok(()),
            false => visit(file, document, object),
        })?;
        read.push(file.path);
    }
    Ok(read)
}

impl File {
    /// Visits the Kubernetes objects in the text. Any other content is an error.
    pub fn each_object(
        &self,
        mut visit: impl FnMut(&Self, &SourceDocument, &Object<'_>) -> Result<(), SourceError>,
    ) -> Result<(), FileError> {
        let visited = documents(&self.text).try_for_each(|document| {
            let document = document?;
            if document.root().is_in_document_deeper_than(MAX_TREE_DEPTH) {
                let start = document.span_of(document.root()).start;
                return Err(SourceError::new(
                    start,
                    format_args!("nested over {MAX_TREE_DEPTH} deep"),
                ));
            }
            objects(document.root()).into_iter().try_for_each(|object| match object {
                Ok(object) => visit(self, &document, &object),
                Err(value) => Err(SourceError::new(document.span_of(value).start, NOT_AN_OBJECT)),
            })
        });
        visited.map_err(|error| FileError::new(&self.path, error.describe(&self.text)))
    }
}
