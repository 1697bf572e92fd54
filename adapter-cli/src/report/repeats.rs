//! One mistake in a base is one finding, however many overlays render it.

use std::collections::BTreeMap;

use doorward_object::text::Position;
use doorward_simulator::Finding;

use super::Spot;

/// The root that first had a finding, by the finding's position, file, policy, outcome and message.
#[derive(Default)]
pub(super) struct Repeats(BTreeMap<(Position, [String; 4]), String>);

impl Repeats {
    /// Whether another root has had the same finding at the same place.
    pub fn has_seen(&mut self, root: Option<&str>, finding: &Finding, spot: Option<&Spot>) -> bool {
        let Some((root, spot)) = root.zip(spot) else { return false };
        let said = [&spot.file, &*finding.policy, finding.verdict.as_str(), &finding.message];
        self.0.entry((spot.position, said.map(str::to_owned))).or_insert_with(|| root.to_owned())
            != root
    }
}
