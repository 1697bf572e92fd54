//! What all builds of a run share: the tools' settings, their results so far, and the progress line.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use doorward_object::source::FileError;
use doorward_simulator::Simulator;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::chart::Contents;
use super::tool::Unbuilt;
use super::{Kustomizations, kustomization_in, real, shown};
use crate::memo::Memo;
use crate::report::InputError;

/// A run that has taken this long shows its progress.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) type Hash = [u8; 32];

/// Why a root gives no objects.
#[derive(Clone)]
pub(crate) enum Stop {
    /// Doorward cannot know them. This completes a sentence such as "3 Applications, because".
    NotJudged(String),
    /// The root is at fault, or what declares it.
    Failed(String),
    /// A tool has failed at this place.
    Unbuilt(InputError),
}

/// The folder that a build must not read beyond.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    /// The real path of the repository's top folder.
    pub top: &'a Path,
    /// A root that the user has named may include anything, as it may when built by hand.
    pub is_enforced: bool,
}

pub(crate) struct BuildSettings {
    /// Whether charts may be downloaded.
    pub fetches: bool,
    /// Whether two trees are built, so that equal files in different places must count as the same.
    pub compares_trees: bool,
    pub time_limit: Duration,
}

pub(crate) struct Builder {
    pub(super) settings: BuildSettings,
    /// The release of Kubernetes, as in `1.34`.
    pub version: String,
    /// The API versions and kinds that Kubernetes itself serves.
    pub(super) built_in_apis: BTreeSet<String>,
    /// It holds the charts that are downloaded for one run, and none of Helm's plugins.
    pub(super) scratch: TempDir,
    pub kustomizations: Kustomizations,
    pub(super) contents: Memo<PathBuf, Arc<Contents>>,
    pub(super) fetched: Memo<String, Result<PathBuf, Stop>>,
    hashes: Memo<PathBuf, Hash>,
    outputs: Memo<Hash, Result<Arc<str>, Unbuilt>>,
    started: Instant,
    runs: AtomicUsize,
}

impl Builder {
    /// Prepares to build for the simulator's cluster.
    pub fn new(simulator: &Simulator<'_>, settings: BuildSettings) -> Result<Self, FileError> {
        let unwritable = |error| FileError::new(&std::env::temp_dir(), error);
        Ok(Self {
            settings,
            version: simulator.version(),
            built_in_apis: simulator.built_in_apis(),
            scratch: tempfile::tempdir().map_err(unwritable)?,
            kustomizations: Kustomizations::default(),
            contents: Memo::default(),
            fetched: Memo::default(),
            hashes: Memo::default(),
            outputs: Memo::default(),
            started: Instant::now(),
            runs: AtomicUsize::new(0),
        })
    }

    /// Runs a tool, unless it has run with the same `options` on the same files.
    pub(super) fn once<'p>(
        &self,
        options: &[&str],
        (bounds, paths): (Bounds<'_>, impl IntoIterator<Item = &'p PathBuf>),
        run: impl FnOnce() -> Result<String, Unbuilt>,
    ) -> Result<Arc<str>, Unbuilt> {
        let mut key = Sha256::new();
        for option in options {
            key.update(Sha256::digest(option));
        }
        for path in paths {
            let mut name = &**path;
            if self.settings.compares_trees {
                key.update(self.hash_of(path));
                name = path.strip_prefix(bounds.top).unwrap_or(path);
            }
            key.update(Sha256::digest(name.as_os_str().as_encoded_bytes()));
        }
        self.outputs.get(key.finalize().into(), || {
            let output = run().map(Arc::from);
            self.count_run();
            output
        })
    }

    /// A folder stands for its kustomization, or else for all that it holds.
    fn hash_of(&self, path: &Path) -> Hash {
        self.hashes.get(path.to_owned(), || {
            let file = kustomization_in(path).filter(|_| !path.join(super::chart::FILE).is_file());
            match file.as_deref().unwrap_or(path) {
                file if file.is_file() => {
                    Sha256::digest(std::fs::read(file).unwrap_or_default()).into()
                }
                folder => self.contents_of(folder).hash,
            }
        })
    }

    pub(super) fn contents_of(&self, folder: &Path) -> Arc<Contents> {
        self.contents.get(folder.to_owned(), || Arc::new(Contents::of(folder)))
    }

    fn count_run(&self) {
        let runs = self.runs.fetch_add(1, Ordering::Relaxed) + 1;
        if self.shows_progress() {
            let _ = write!(io::stderr(), "\r\x1b[K{runs} builds done");
        }
    }

    fn shows_progress(&self) -> bool {
        self.started.elapsed() > PATIENCE && io::stderr().is_terminal()
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        if self.shows_progress() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Bounds<'_> {
    /// Fails if one of these real paths is not in the repository.
    pub fn admit<'p>(self, paths: impl IntoIterator<Item = &'p PathBuf>) -> Result<(), Stop> {
        match paths.into_iter().find(|path| self.is_enforced && !path.starts_with(self.top)) {
            Some(path) => Err(Stop::Failed(format!(
                "it reads {}, which is outside the repository {}",
                path.display(),
                shown(&real(self.top))
            ))),
            None => Ok(()),
        }
    }
}

impl From<io::Error> for Unbuilt {
    fn from(error: io::Error) -> Self {
        Self::Other(format!(
            "cannot prepare the build in {}: {error}",
            std::env::temp_dir().display()
        ))
    }
}
