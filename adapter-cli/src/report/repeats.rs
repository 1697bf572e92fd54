//! One mistake in a base or a chart is one finding, however many roots and clusters have it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use doorward_object::field::FaultKind;
use doorward_object::text::Position;
use doorward_simulator::{Finding, FindingSource, Level};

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
    let (position, file) = if is_unset_variable(finding) {
        (Position::START, "")
    } else {
        (spot.position, &*spot.file)
    };
    (
        position,
        [file, &*finding.policy, finding.verdict.as_str(), &finding.message].map(str::to_owned),
    )
}

/// A variable that is not set is one mistake, wherever it is used.
fn is_unset_variable(finding: &Finding) -> bool {
    finding.source == FindingSource::Deployer
        && finding.kind == FaultKind::Required
        && finding.level() == Level::Warning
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
        match self.first.entry(key(finding, spot)) {
            Entry::Occupied(first) => *first.get() != root.number || is_unset_variable(finding),
            Entry::Vacant(first) => {
                first.insert(root.number);
                false
            }
        }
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
