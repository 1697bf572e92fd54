//! Other projects' libraries of policies, which the benchmarks read from a checkout.

use std::fs;
use std::path::Path;

use doorward_e2e::fixtures::read_by_kubectl;
use serde_json::Value;

/// The ClusterPolicies of these levels of Pod Security in a checkout of kyverno/policies.
pub fn pod_security(checkout: &Path, levels: &[&str]) -> Vec<Value> {
    let folders = levels.iter().flat_map(|level| {
        let folder = checkout.join("pod-security").join(level);
        fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()))
    });
    let mut files = Vec::from_iter(
        folders
            .map(|entry| entry.unwrap())
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.path().join(entry.file_name()).with_extension("yaml")),
    );
    files.sort();
    files.iter().flat_map(|file| read_by_kubectl(fs::read(file).unwrap())).collect()
}
