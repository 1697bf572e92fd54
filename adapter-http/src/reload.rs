//! Reloads changed files while the server runs.
//!
//! Files are polled, because a mounted Secret or ConfigMap changes by a swap of symbolic links
//! that file watches miss.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;
use std::{io, thread};

use doorward_object::source::stamp;

use crate::{Configuration, Credentials, Metrics, Shared};

/// The last value that loaded successfully. A request keeps the value that it began with.
pub(crate) struct Current<T>(RwLock<Arc<T>>);

impl<T> Current<T> {
    pub fn new(value: Arc<T>) -> Self {
        Self(RwLock::new(value))
    }

    pub fn get(&self) -> Arc<T> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn replace(&self, value: Arc<T>) -> Arc<T> {
        std::mem::replace(&mut self.0.write().unwrap_or_else(PoisonError::into_inner), value)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Certificate,
    Configuration,
}

impl Subject {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Certificate => "certificate",
            Self::Configuration => "configuration",
        }
    }
}

/// A value that is built from files, and built again when they change.
pub(crate) trait Reloadable {
    type Loaded;
    type Error: std::error::Error;
    const SUBJECT: Subject;

    /// The files and folders that the last attempt to load depended on.
    fn files(&self) -> Vec<PathBuf>;

    /// Whether anything but files has changed since this was last asked.
    fn has_news(&mut self, _: &Metrics) -> bool {
        false
    }

    /// Builds the value. It may be dropped unused, so metrics about it wait for `note_in_force`.
    fn load(&mut self) -> Result<Self::Loaded, Self::Error>;

    /// Is called when the value that was last loaded comes into force, replacing `earlier`.
    fn note_in_force(
        &mut self,
        loaded: &Self::Loaded,
        earlier: Option<&Self::Loaded>,
        metrics: &Metrics,
    );
}

pub(crate) struct Polled<R: Reloadable> {
    source: R,
    current: Arc<Current<R::Loaded>>,
    /// The stamp of the files at the last attempt to load. `seen` is that of the last poll.
    tried: u64,
    seen: u64,
}

impl<R: Reloadable> Polled<R> {
    pub fn load(mut source: R, metrics: &Metrics) -> Result<Self, R::Error> {
        let tried = stamp(&source.files());
        let loaded = source.load()?;
        source.note_in_force(&loaded, None, metrics);
        let current = Arc::new(Current::new(Arc::new(loaded)));
        metrics.note_first_load(R::SUBJECT);
        Ok(Self { source, current, seen: tried, tried })
    }

    pub fn current(&self) -> Arc<Current<R::Loaded>> {
        Arc::clone(&self.current)
    }

    /// Reloads changed files, but only once they have stayed the same for two polls in a row,
    /// because a half-written file can be valid too.
    fn poll(&mut self, metrics: &Metrics) {
        let files = self.source.files();
        let now = stamp(&files);
        if std::mem::replace(&mut self.seen, now) != now
            || !self.source.has_news(metrics) && self.tried == now
        {
            return;
        }
        let loaded = self.source.load();
        if stamp(&files) != now {
            return;
        }
        let subject = R::SUBJECT.as_str();
        metrics.count_reload(R::SUBJECT, loaded.is_ok());
        match loaded {
            Ok(loaded) => {
                let earlier = self.current.replace(Arc::new(loaded));
                self.source.note_in_force(&self.current.get(), Some(&earlier), metrics);
                tracing::info!(subject, "reloaded");
            }
            Err(error) => {
                let cause = error.to_string();
                tracing::error!(subject, cause, "cannot reload; the last good one keeps serving")
            }
        }
        self.tried = now;
    }
}

pub(crate) fn keep_fresh(
    mut configuration: Polled<Configuration>,
    mut credentials: Option<Polled<Credentials>>,
    interval: Duration,
    shared: Arc<Shared>,
) -> io::Result<()> {
    let watch = move || {
        loop {
            thread::sleep(interval);
            if let Some(credentials) = &mut credentials {
                credentials.poll(&shared.metrics);
            }
            configuration.poll(&shared.metrics);
        }
    };
    thread::Builder::new().name("doorward-reload".to_owned()).spawn(watch).map(drop)
}
