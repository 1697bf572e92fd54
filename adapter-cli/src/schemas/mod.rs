//! `--schemas`: the catalogs that give custom kinds a schema where no CRD is at hand.

mod cache;
mod location;

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::{fs, io};

use doorward_engine::settings::Settings;
use doorward_engine::state::StoredObject;
use doorward_kube::download::{DownloadError, Downloader, MAX_MIB};
use doorward_object::schema::TypeName;
use doorward_object::source::{Decoded, SourceDocument};
use doorward_simulator::{Catalog, definition_from};

use crate::Failure;
use crate::memo::Memo;
use cache::Cached;
use location::{Location, shown};

/// This many schemas are downloaded at once.
const SIDE_BY_SIDE: usize = 8;

#[derive(clap::Args)]
pub(crate) struct SchemasFlag {
    /// A catalog of JSON Schemas for custom kinds: a folder, a URL or a template; may be repeated
    #[arg(long, value_name = "FOLDER_OR_URL")]
    schemas: Vec<String>,
}

type Found = Result<Option<StoredObject>, String>;

/// The catalogs, in the order in which they are asked.
pub(crate) struct Catalogs {
    sources: Vec<Source>,
    downloader: OnceLock<Result<Downloader, String>>,
    /// The answer for each `apiVersion` and kind.
    found: Memo<String, Found>,
}

struct Source {
    location: Location,
    /// Why its server cannot be reached. Waiting for that again for each kind could take hours.
    outage: OnceLock<DownloadError>,
}

impl SchemasFlag {
    pub fn catalogs(&self, settings: &Settings) -> Result<Catalogs, Failure> {
        let given = if self.schemas.is_empty() { settings.schemas() } else { &self.schemas };
        let source = |given: &String| {
            Ok(Source { location: Location::parse(given)?, outage: OnceLock::new() })
        };
        let sources =
            given.iter().map(source).collect::<Result<_, String>>().map_err(Failure::trouble)?;
        Ok(Catalogs { sources, downloader: OnceLock::new(), found: Memo::default() })
    }
}

impl Catalogs {
    /// Whether it pays to call [`Self::prefetch`].
    pub fn are_remote(&self) -> bool {
        self.sources.iter().any(|source| source.location.is_remote())
    }

    /// Looks for these kinds side by side, so that nobody has to wait for them one after another.
    pub fn prefetch(&self, wanted: &[TypeName<'_>]) {
        if !self.are_remote() {
            return;
        }
        let queue = Mutex::new(wanted.iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).for_each(|&of| drop(self.definition(of)));
        thread::scope(|scope| {
            for _ in 0..SIDE_BY_SIDE.min(wanted.len()) {
                // Without a thread, a kind is looked for when it is needed.
                drop(thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work));
            }
        });
    }

    fn search(&self, of: TypeName<'_>) -> Found {
        for source in &self.sources {
            let Some(place) = source.location.of(of) else { break };
            let found = match source.location.is_remote() {
                true => self.download(source, &place, of),
                false => read(Path::new(&place), of),
            };
            let failed =
                |cause| format!("the schema of {of} at {} cannot be used: {cause}", shown(&place));
            if let Some(definition) = found.map_err(failed)? {
                return Ok(Some(definition));
            }
        }
        Ok(None)
    }

    fn download(&self, source: &Source, url: &str, of: TypeName<'_>) -> Found {
        let understood = |content: &Option<Vec<u8>>| {
            content.as_deref().map(|bytes| parse(bytes, of)).transpose()
        };
        let cached = Cached::of(url);
        if let Some(Ok(known)) = cached.as_ref().and_then(Cached::read).as_ref().map(understood) {
            return Ok(known);
        }
        if let Some(outage) = source.outage.get() {
            return Err(outage.to_string());
        }
        let downloader =
            self.downloader.get_or_init(|| Downloader::start().map_err(|cause| cause.to_string()));
        let content = downloader.as_ref()?.get(url).map_err(|error| match error {
            DownloadError::Unreachable(_) => source.outage.get_or_init(|| error).to_string(),
            DownloadError::Unusable(cause) => cause,
        })?;
        let definition = understood(&content)?;
        // A run needs no cache, so one that cannot be written is no failure.
        drop(cached.map(|cached| cached.write(content.as_deref())));
        Ok(definition)
    }
}

fn read(path: &Path, of: TypeName<'_>) -> Found {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(file) if file.len() > (MAX_MIB as u64) << 20 => {
            Err(format!("it is larger than the limit of {MAX_MIB} MiB"))
        }
        _ => parse(&fs::read(path).map_err(|cause| cause.to_string())?, of).map(Some),
    }
}

fn parse(bytes: &[u8], of: TypeName<'_>) -> Result<StoredObject, String> {
    let text = &io::read_to_string(Decoded::new(bytes)).map_err(|cause| cause.to_string())?;
    let schema = SourceDocument::json(text)
        .map_err(|error| format!("it is not JSON: {}", error.describe(text)))?;
    definition_from(schema.root(), of)
}

impl Catalog for Catalogs {
    fn definition(&self, of: TypeName<'_>) -> Found {
        if self.sources.is_empty() {
            return Ok(None);
        }
        self.found.get(of.to_string(), || self.search(of))
    }

    fn groups(&self) -> Vec<String> {
        let local = self.sources.iter().filter(|source| !source.location.is_remote());
        let entries =
            local.flat_map(|source| fs::read_dir(source.location.folder())).flatten().flatten();
        let folders = entries.filter(|entry| entry.path().is_dir());
        folders.filter_map(|folder| folder.file_name().into_string().ok()).collect()
    }
}
