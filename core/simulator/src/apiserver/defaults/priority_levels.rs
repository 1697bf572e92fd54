//! The defaults of a PriorityLevelConfiguration.

use serde_json::Value;

use super::numbers;

pub(super) fn exempt(level: &mut Value) {
    numbers(level, &[("nominalConcurrencyShares", 0), ("lendablePercent", 0)]);
}

pub(super) fn limited(level: &mut Value) {
    numbers(level, &[("nominalConcurrencyShares", 30), ("lendablePercent", 0)]);
}

pub(super) fn queuing(queuing: &mut Value) {
    numbers(queuing, &[("queues", 64), ("handSize", 8), ("queueLengthLimit", 50)]);
}
