//! A number that is the same on replicas which would give the same verdicts.

use std::fs;

use doorward_engine::settings::Bundles;
use doorward_object::source::files_at;
use openssl::sha::{Sha256, sha256};
use serde_json::json;

use crate::configuration::Served;

/// The ConfigMaps have a digest of their own, because files differ rightly for as long as a rollout takes.
pub(crate) fn digests(served: &Served, config_maps: &Bundles) -> [(&'static str, i64); 2] {
    let mut of_config_maps = Sha256::new();
    for bundle in config_maps.values() {
        of_config_maps.update(bundle.to_config_map().to_string().as_bytes());
    }
    [("config_maps", number(of_config_maps)), ("all", number(of_all(served, config_maps)))]
}

fn of_all(served: &Served, config_maps: &Bundles) -> Sha256 {
    let mut hasher = Sha256::new();
    for policy in served.gateway.engine().policies().iter().filter(|policy| policy.is_enabled) {
        hasher
            .update(json!([&*policy.name, policy.common, policy.settings]).to_string().as_bytes());
    }
    let files = served.settings.policy_files().iter().flat_map(|path| files_at(path)).flatten();
    // Only regular files are read, because a pipe can be read only once.
    for content in files.filter(|file| file.is_file()).flat_map(fs::read) {
        hasher.update(&sha256(&content));
    }
    for bundle in config_maps.values() {
        hasher.update(bundle.to_config_map().to_string().as_bytes());
    }
    hasher
}

/// The number has 48 bits, which a sample of Prometheus holds exactly.
fn number(hasher: Sha256) -> i64 {
    hasher.finish()[..6].iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}
