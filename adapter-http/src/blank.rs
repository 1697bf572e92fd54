//! Detects files that a failed write has left blank, so that a reload can refuse them.
//!
//! A blank file is a valid configuration and a valid list of policies. It is also what a failed
//! export, a full disk or a template with no values leaves behind, and loading it would drop the
//! tokens or the policies.

use std::collections::BTreeSet;
use std::path::PathBuf;

use doorward_object::source::{FileError, files_at, is_blank, read_text};

const ADVICE: &str = "If that is meant, write {} for no settings, or delete a file of objects";

/// A set of files, split into those that have content and those that are blank.
#[derive(Default)]
pub(crate) struct Contents {
    filled: BTreeSet<PathBuf>,
    blank: BTreeSet<PathBuf>,
}

impl Contents {
    /// Reads these files, and the files in these folders. An unreadable file is not an error here,
    /// because loading the configuration reports it with its cause.
    pub fn of(paths: &[PathBuf]) -> Self {
        let files = paths.iter().flat_map(|path| files_at(path)).filter_map(Result::ok);
        // Only regular files are read here, because a pipe can be read only once.
        let (blank, filled) = files
            .partition(|file| file.is_file() && read_text(file).is_ok_and(|text| is_blank(&text)));
        Self { filled, blank }
    }

    /// Fails if a file that had content in `earlier` is now blank, or if such a file is gone and a
    /// new blank file has appeared.
    pub fn check_against(&self, earlier: &Self) -> Result<(), FileError> {
        if let Some(file) = self.blank.intersection(&earlier.filled).next() {
            return Err(FileError::new(file, format_args!("the file has become empty. {ADVICE}")));
        }
        let new = self.blank.difference(&earlier.blank).next();
        let Some((new, gone)) = new.zip(earlier.filled.difference(&self.filled).next()) else {
            return Ok(());
        };
        let gone = gone.display();
        Err(FileError::new(new, format_args!("the file is empty, and {gone} is gone. {ADVICE}")))
    }
}
