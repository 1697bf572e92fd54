//! The record of the versions that were last in force, from which a starting replica goes on.
//!
//! The record is a ConfigMap that holds a gzipped List of the ConfigMaps in force. It must be written while
//! they are good, because a broken version is mostly stored while no replica runs to refuse it.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_engine::settings::{PolicyConfigMaps, SetupError};
use doorward_engine::state::{ClusterState, Query, StateError, StoredObject};
use doorward_formats::{Unit, Versions, by_name};
use doorward_kube::{ApiError, Cluster, Write};
use doorward_object::json::{Document, Json};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::Resource;
use flate2::{Compression, read};
use openssl::base64::{decode_block, encode_block};
use serde_json::{Value, json};

use crate::first_read::first_read;

const KEY: &str = "config-maps.json.gz";

/// No record is read beyond this size, since no server could load so many policies.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;

/// The thread that reloads waits this long for the record, at most.
const READ_TIME: Duration = Duration::from_secs(3);

#[derive(PartialEq)]
pub(super) struct Record {
    /// The selector by which the ConfigMaps were found.
    pub selector: LabelSelector,
    pub in_force: Versions,
}

pub(super) enum Written {
    Current,
    /// Another replica wrote the record at the same moment, so it must be read again.
    Overtaken,
}

/// Reads the record. Returns `None` if no server has written one yet.
pub(super) fn read(
    maps: &PolicyConfigMaps,
    cluster: &Cluster,
) -> Result<Option<Record>, SetupError> {
    let resource = config_maps();
    let query = Query::all(&resource).in_namespace(&maps.namespace).named(&maps.last_good);
    let found = first_read(cluster, &query).map_err(|cause| {
        SetupError::new(format_args!("policy_config_maps: cannot read {}: {cause}", maps.last_good))
    })?;
    Ok(found.first().and_then(decode))
}

/// Makes the record hold `in_force`. Unless `replaces` is true, a record that exists stays.
pub(super) fn write(
    maps: &PolicyConfigMaps,
    cluster: &Cluster,
    in_force: &Versions,
    replaces: bool,
) -> Result<Written, StateError> {
    let resource = config_maps();
    let query = Query::all(&resource).in_namespace(&maps.namespace).named(&maps.last_good);
    let stored = cluster.find(&query, Instant::now() + READ_TIME)?.pop();
    let own = Record { selector: maps.selector.clone(), in_force: in_force.clone() };
    if stored.as_ref().and_then(decode).is_some_and(|record| !replaces || record == own) {
        return Ok(Written::Current);
    }
    let (how, mut object) = match stored {
        Some(stored) => (Write::Update, serde_json::from_str::<Value>(stored.json().raw())?),
        None => (
            Write::Create,
            json!({"metadata": {"name": maps.last_good, "namespace": maps.namespace}}),
        ),
    };
    object["binaryData"] = json!({KEY: encode(&own)?});
    match cluster.write(how, &resource, &object) {
        Err(ApiError::Refused(409, _)) => Ok(Written::Overtaken),
        result => Ok(result.map(|()| Written::Current)?),
    }
}

pub(super) fn config_maps() -> Resource {
    Resource::new("", &["v1"], "ConfigMap", "configmaps")
}

fn encode(record: &Record) -> io::Result<String> {
    let items = Value::from_iter(record.in_force.values().map(|unit| unit.to_config_map()));
    let list =
        json!({"apiVersion": "v1", "kind": "List", "selector": record.selector, "items": items})
            .to_string();
    let mut packed = Vec::new();
    read::GzEncoder::new(list.as_bytes(), Compression::default()).read_to_end(&mut packed)?;
    Ok(encode_block(&packed))
}

fn decode(record: &StoredObject) -> Option<Record> {
    let packed = decode_block(&record.json().find_str(&["binaryData", KEY])?).ok()?;
    let text = io::read_to_string(read::GzDecoder::new(&*packed).take(MAX_UNPACKED_BYTES)).ok()?;
    let list = Document::parse(text).ok()?;
    let units = list.root().get("items").map(Json::items)?.map(Unit::of_config_map);
    Some(Record {
        selector: serde_json::from_str(list.root().get("selector")?.raw()).ok()?,
        in_force: by_name(units.map(Arc::new)),
    })
}
