//! A number that is the same on replicas which would give the same verdicts.

use doorward_formats::{ObjectVersions, Units, Versions};
use openssl::sha::{Sha256, sha256};
use serde_json::json;

use crate::configuration::Served;

/// The ConfigMaps and the objects have digests of their own, because files differ rightly for as long as a rollout takes.
pub(crate) fn digests(
    served: &Served,
    files: &Units,
    config_maps: &Versions,
    objects: &ObjectVersions,
) -> [(&'static str, i64); 3] {
    let mut of_config_maps = Sha256::new();
    for unit in config_maps.values() {
        of_config_maps.update(unit.to_config_map().to_string().as_bytes());
    }
    let mut of_objects = Sha256::new();
    let mut of_all = of_all(served, files, config_maps);
    for object in objects.values() {
        of_objects.update(object.text().as_bytes());
        of_all.update(object.text().as_bytes());
    }
    [("config_maps", of_config_maps), ("objects", of_objects), ("all", of_all)]
        .map(|(of, hasher)| (of, number(hasher)))
}

fn of_all(served: &Served, files: &Units, config_maps: &Versions) -> Sha256 {
    let mut hasher = Sha256::new();
    for policy in served.gateway.engine().policies().iter().filter(|policy| policy.is_enabled) {
        hasher
            .update(json!([&*policy.name, policy.common, policy.settings]).to_string().as_bytes());
    }
    for file in files.units.iter().flat_map(|unit| &unit.files) {
        hasher.update(&sha256(file.text.as_bytes()));
    }
    for unit in config_maps.values() {
        hasher.update(unit.to_config_map().to_string().as_bytes());
    }
    hasher
}

/// The number has 48 bits, which a sample of Prometheus holds exactly.
fn number(hasher: Sha256) -> i64 {
    hasher.finish()[..6].iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}
