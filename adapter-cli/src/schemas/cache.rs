//! Keeps what a remote catalog has answered in the user's cache folder.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::NamedTempFile;

/// How long an answer counts. A kind that is added to a catalog should not stay unjudged for long.
const FOUND_FOR: Duration = Duration::from_secs(24 * 3600);
const MISSING_FOR: Duration = Duration::from_secs(3600);

/// The answer for one URL. An empty file stands for a 404.
pub(super) struct Cached(PathBuf);

impl Cached {
    /// Returns `None` if the user has no home.
    pub fn of(url: &str) -> Option<Self> {
        crate::cache::entry("schemas", url).map(Self)
    }

    /// The answer, if it is recent enough.
    pub fn read(&self) -> Option<Option<Vec<u8>>> {
        let age = self.0.metadata().and_then(|file| file.modified()).ok()?.elapsed().ok()?;
        let content = Some(fs::read(&self.0).ok()?).filter(|content| !content.is_empty());
        (age < if content.is_some() { FOUND_FOR } else { MISSING_FOR }).then_some(content)
    }

    /// Another run may read at any time, so the file appears whole or not at all.
    pub fn write(&self, content: Option<&[u8]>) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(content.unwrap_or_default())?;
        file.persist(&self.0).map(drop).map_err(|failure| failure.error)
    }
}
