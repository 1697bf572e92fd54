//! The record of the policy objects that were last in force. It is a List of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_engine::settings::PolicyFormat;
use doorward_engine::state::ClusterState;
use doorward_formats::{ObjectVersions, PolicyObject};
use doorward_kube::Cluster;
use doorward_object::source::objects;

use crate::record::{Record, pack};

pub(super) const KEY: &str = "objects.json.gz";

/// A ConfigMap holds 1 MiB.
const MAX_PACKED_BYTES: usize = 1000 << 10;

const READ_TIME: Duration = Duration::from_secs(5);

/// Without the record a start goes on, because a cluster may well have objects that never loaded.
pub(super) fn read(record: &Record<'_>, cluster: &Cluster) -> ObjectVersions {
    let list = record.read(|query| cluster.find(query, Instant::now() + READ_TIME)).unwrap_or_else(
        |cause| {
            tracing::error!(config_map = record.name, %cause, "cannot read the last good versions");
            None
        },
    );
    let all = list.iter().flat_map(|list| objects(list.root())).flatten();
    let all = all.map(|object| Arc::new(PolicyObject::new(object.type_name(), object.json)));
    all.map(|object| (Arc::clone(&object.id), object)).collect()
}

/// Tenants must not crowd the cluster's own policies out. So if the record would be too large, theirs
/// are left out, and then also the versions that a starting replica finds in the cluster anyway.
pub(super) fn encode(in_force: &ObjectVersions, stored: &ObjectVersions) -> String {
    let list_of = |is_kept: &dyn Fn(&Arc<PolicyObject>) -> bool| {
        let own =
            in_force.values().filter(|object| object.id.format() != Some(PolicyFormat::Kubernetes));
        let items =
            Vec::from_iter(own.filter(|object| is_kept(object)).map(|object| object.text()));
        format!(r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, items.join(","))
    };
    let fits = |text: &String| pack(text).is_ok_and(|packed| packed.len() <= MAX_PACKED_BYTES);
    let is_of_cluster = |object: &Arc<PolicyObject>| object.id.tenant().is_none();
    let is_needed = |object: &Arc<PolicyObject>| stored.get(&object.id) != Some(object);
    Some(list_of(&|_| true))
        .filter(fits)
        .or_else(|| {
            Some(list_of(&|object| is_of_cluster(object) || is_needed(object))).filter(fits)
        })
        .or_else(|| Some(list_of(&is_of_cluster)).filter(fits))
        .unwrap_or_else(|| list_of(&|object| is_of_cluster(object) && is_needed(object)))
}
