//! A ConfigMap in which the replicas record what is in force, so that a starting one can go on from there.
//!
//! It holds gzipped JSON. It must be written while all is well, because a broken version may be stored
//! while no replica runs.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use doorward_engine::state::{ClusterState, Query, StateError, StoredObject};
use doorward_kube::{ApiError, Cluster, Write};
use doorward_object::json::Document;
use doorward_object::schema::Resource;
use flate2::{Compression, read};
use openssl::base64::{decode_block, encode_block};
use serde_json::{Value, json};

/// No record is read beyond this size, since no server could load so many policies.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// The thread that reloads waits this long for the record, at most.
const READ_TIME: Duration = Duration::from_secs(3);

/// How often a replica makes sure that nobody has emptied the record.
const CHECK_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Where a record is kept.
pub(crate) struct Record<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The key in the ConfigMap's `binaryData`.
    pub key: &'static str,
}

/// When a replica next looks at its record.
#[derive(Default)]
pub(crate) struct Recorder {
    is_recorded: bool,
    next: Option<Instant>,
}

pub(crate) fn config_maps() -> Resource {
    Resource::new("", &["v1"], "ConfigMap", "configmaps")
}

pub(crate) fn pack(text: &str) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    read::GzEncoder::new(text.as_bytes(), Compression::default()).read_to_end(&mut packed)?;
    Ok(packed)
}

impl Record<'_> {
    /// Reads the record with `find`. Returns `None` if no server has written one yet.
    pub fn read(
        &self,
        find: impl FnOnce(&Query<'_>) -> Result<Vec<StoredObject>, StateError>,
    ) -> Result<Option<Document<'static>>, StateError> {
        Ok(self.stored(find)?.and_then(|stored| self.unpack(&stored)))
    }

    fn stored(
        &self,
        find: impl FnOnce(&Query<'_>) -> Result<Vec<StoredObject>, StateError>,
    ) -> Result<Option<StoredObject>, StateError> {
        Ok(find(&Query::all(&config_maps()).in_namespace(self.namespace).named(self.name))?.pop())
    }

    fn unpack(&self, stored: &StoredObject) -> Option<Document<'static>> {
        let packed = decode_block(&stored.json().find_str(&["binaryData", self.key])?).ok()?;
        let text =
            io::read_to_string(read::GzDecoder::new(&*packed).take(MAX_UNPACKED_BYTES)).ok()?;
        Document::parse(text).ok()
    }

    /// Makes the record hold the text. Unless `replaces` is true, a record that exists stays. Returns
    /// false if another replica has written at the same moment, so that the record must be read again.
    fn write(
        &self,
        cluster: &Cluster,
        text: impl FnOnce() -> String,
        replaces: bool,
    ) -> Result<bool, StateError> {
        let stored = self.stored(|query| cluster.find(query, Instant::now() + READ_TIME))?;
        let recorded = stored.as_ref().and_then(|stored| self.unpack(stored));
        if recorded.is_some() && !replaces {
            return Ok(true);
        }
        let text = text();
        if recorded.is_some_and(|recorded| recorded.root().raw() == text) {
            return Ok(true);
        }
        let (how, mut object) = match stored {
            Some(stored) => (Write::Update, serde_json::from_str::<Value>(stored.json().raw())?),
            None => (
                Write::Create,
                json!({"metadata": {"name": self.name, "namespace": self.namespace}}),
            ),
        };
        object["binaryData"] = json!({self.key: encode_block(&pack(&text)?)});
        match cluster.write(how, &config_maps(), &object) {
            Err(ApiError::Refused(409, _)) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }
}

impl Recorder {
    /// Writes the record if that is due, and then returns whether it could. A new `Recorder` replaces what
    /// is recorded, and later only fills a record that has been emptied.
    pub fn keep(
        &mut self,
        record: &Record<'_>,
        cluster: &Cluster,
        text: impl FnOnce() -> String,
    ) -> Option<bool> {
        if self.next.is_some_and(|next| Instant::now() < next) {
            return None;
        }
        let written = record.write(cluster, text, !self.is_recorded);
        let pause = match &written {
            Ok(true) => {
                self.is_recorded = true;
                CHECK_EVERY
            }
            Ok(false) => Duration::ZERO,
            Err(cause) => {
                tracing::error!(config_map = record.name, %cause, "cannot record the last good versions");
                RETRY_AFTER
            }
        };
        self.next = Some(Instant::now() + pause);
        Some(written.is_ok())
    }
}
