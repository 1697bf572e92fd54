//! The record of the ConfigMaps that were last in force. It is a List of them.

use std::sync::Arc;

use doorward_engine::settings::{PolicyConfigMaps, SetupError};
use doorward_formats::{Unit, Versions, by_name};
use doorward_kube::Cluster;
use doorward_object::json::Json;
use doorward_object::kubernetes::LabelSelector;
use serde_json::{Value, json};

use crate::first_read::first_read;
use crate::record::Record;

pub(super) struct LastGood {
    /// The selector by which the ConfigMaps were found.
    pub selector: LabelSelector,
    pub in_force: Versions,
}

pub(super) fn record(maps: &PolicyConfigMaps) -> Record<'_> {
    Record { namespace: &maps.namespace, name: &maps.last_good, key: "config-maps.json.gz" }
}

/// Returns `None` if no server has written the record yet.
pub(super) fn read(
    maps: &PolicyConfigMaps,
    cluster: &Cluster,
) -> Result<Option<LastGood>, SetupError> {
    let list = record(maps).read(|query| first_read(cluster, query)).map_err(|cause| {
        SetupError::new(format_args!("policy_config_maps: cannot read {}: {cause}", maps.last_good))
    })?;
    Ok(list.and_then(|list| decode(list.root())))
}

pub(super) fn encode(maps: &PolicyConfigMaps, in_force: &Versions) -> String {
    let items = Value::from_iter(in_force.values().map(|unit| unit.to_config_map()));
    json!({"apiVersion": "v1", "kind": "List", "selector": maps.selector, "items": items})
        .to_string()
}

fn decode(list: Json<'_>) -> Option<LastGood> {
    let units = list.get("items").map(Json::items)?.map(Unit::of_config_map);
    Some(LastGood {
        selector: serde_json::from_str(list.get("selector")?.raw()).ok()?,
        in_force: by_name(units.map(Arc::new)),
    })
}
