//! One mistake in a base or a chart is one finding, however many roots and clusters have it.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_object::text::Position;
use doorward_simulator::Finding;

use super::Spot;

/// One build of a kustomization or a chart.
pub(crate) struct RootName {
    /// Its folder.
    pub label: String,
    /// The entry point that deploys it.
    pub cluster: Option<Arc<str>>,
    /// One folder may be built for many applications.
    pub(super) number: usize,
}

/// A finding's position, file, policy, outcome and message.
type Key = (Position, [String; 4]);

#[derive(Default)]
pub(super) struct Repeats {
    /// The number of the root that first had a finding.
    first: BTreeMap<Key, usize>,
    clusters: BTreeMap<Key, Vec<Arc<str>>>,
}

fn key(finding: &Finding, spot: &Spot) -> Key {
    let said = [&spot.file, &*finding.policy, finding.verdict.as_str(), &finding.message];
    (spot.position, said.map(str::to_owned))
}

impl Repeats {
    /// Whether another root has had the same finding at the same place.
    pub fn has_seen(
        &mut self,
        root: Option<&RootName>,
        finding: &Finding,
        spot: Option<&Spot>,
    ) -> bool {
        let Some((root, spot)) = root.zip(spot) else { return false };
        *self.first.entry(key(finding, spot)).or_insert(root.number) != root.number
    }

    /// The findings of one cluster must be added one after another.
    pub fn add_cluster(&mut self, cluster: &Arc<str>, finding: &Finding, spot: &Spot) {
        let clusters = self.clusters.entry(key(finding, spot)).or_default();
        if clusters.last() != Some(cluster) {
            clusters.push(Arc::clone(cluster));
        }
    }

    /// The clusters that have this finding.
    pub fn clusters_with(&self, finding: &Finding, spot: Option<&Spot>) -> &[Arc<str>] {
        spot.and_then(|spot| self.clusters.get(&key(finding, spot))).map_or(&[], Vec::as_slice)
    }
}
