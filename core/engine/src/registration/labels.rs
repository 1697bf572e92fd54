//! Label selectors as sets, so that they can be compared, narrowed and widened.

use std::collections::{BTreeMap, BTreeSet};

use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};

/// The sets of labels that a selector takes. Equal selectors are equal here however they are written.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Labels(BTreeMap<String, Allowed>);

/// The states of one label that a selector takes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Allowed {
    may_be_absent: bool,
    /// Whether the label may have any value but those in `values`. Otherwise it may have only those.
    is_inverted: bool,
    values: BTreeSet<String>,
}

impl Allowed {
    const ANY: Self = Self { may_be_absent: true, is_inverted: true, values: BTreeSet::new() };

    fn by(operator: Operator, values: &[String]) -> Self {
        Self {
            may_be_absent: matches!(operator, Operator::NotIn | Operator::DoesNotExist),
            is_inverted: matches!(operator, Operator::NotIn | Operator::Exists),
            values: values.iter().cloned().collect(),
        }
    }

    /// Takes each state for which `keep` is true, given whether `self` and `other` take it.
    fn combine(&self, other: &Self, keep: fn(bool, bool) -> bool) -> Self {
        let takes = |allowed: &Self, value| allowed.values.contains(value) != allowed.is_inverted;
        let is_inverted = keep(self.is_inverted, other.is_inverted);
        let named = self.values.union(&other.values);
        let values =
            named.filter(|&value| keep(takes(self, value), takes(other, value)) != is_inverted);
        Self {
            may_be_absent: keep(self.may_be_absent, other.may_be_absent),
            is_inverted,
            values: values.cloned().collect(),
        }
    }
}

impl Labels {
    /// The labels that all of these selectors take.
    pub(super) fn of<'s>(selectors: impl IntoIterator<Item = &'s LabelSelector>) -> Self {
        let mut labels = BTreeMap::new();
        for (key, operator, values) in selectors.into_iter().flat_map(LabelSelector::requirements) {
            let allowed = labels.entry(key.to_owned()).or_insert(Allowed::ANY);
            *allowed = allowed.combine(&Allowed::by(operator, values), |left, right| left && right);
        }
        Self(labels)
    }

    /// The narrowest selector that takes all that either of the two takes.
    pub(super) fn or(&self, other: &Self) -> Self {
        let mut labels = BTreeMap::new();
        for (key, own) in &self.0 {
            let Some(other) = other.0.get(key) else { continue };
            let mut allowed = own.combine(other, |left, right| left || right);
            // No selector can say "absent, or one of these values".
            if allowed.may_be_absent && !allowed.is_inverted && !allowed.values.is_empty() {
                if key != NAME_LABEL {
                    continue;
                }
                // Every Namespace has the name label, and requiring it keeps Doorward's own
                // namespace out.
                allowed.may_be_absent = false;
            }
            if allowed != Allowed::ANY {
                labels.insert(key.clone(), allowed);
            }
        }
        Self(labels)
    }

    pub(super) fn has_keys_of(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys())
    }

    pub(super) fn selector(&self) -> LabelSelector {
        let mut selector = LabelSelector::default();
        for (key, Allowed { may_be_absent, is_inverted, values }) in &self.0 {
            let values = Vec::from_iter(values.iter().map(String::as_str));
            if !may_be_absent && (*is_inverted || values.is_empty()) {
                selector = selector.and(key, Operator::Exists, &[]);
            }
            selector = match (is_inverted, values.is_empty()) {
                (true, true) => selector,
                (true, false) => selector.and(key, Operator::NotIn, &values),
                (false, true) => selector.and(key, Operator::DoesNotExist, &[]),
                (false, false) => selector.and(key, Operator::In, &values),
            };
        }
        selector
    }
}

/// Returns a selector that takes what either takes, or `None` if `stored` already does.
pub fn widened_selector(stored: &LabelSelector, wanted: &LabelSelector) -> Option<LabelSelector> {
    let stored = Labels::of([stored]);
    let wider = stored.or(&Labels::of([wanted]));
    (wider != stored).then(|| wider.selector())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 2] = ["a", "b"];
    const VALUES: [&str; 3] = ["x", "y", "z"];

    fn random_selector(random: &mut fastrand::Rng) -> LabelSelector {
        (0..random.usize(..4)).fold(LabelSelector::default(), |selector, _| {
            let key = KEYS[random.usize(..2)];
            let values = &VALUES[random.usize(..2)..2];
            match random.usize(..4) {
                0 => selector.and(key, Operator::In, values),
                1 => selector.and(key, Operator::NotIn, values),
                2 => selector.and(key, Operator::Exists, &[]),
                _ => selector.and(key, Operator::DoesNotExist, &[]),
            }
        })
    }

    #[test]
    fn narrowing_is_exact_and_widening_loses_nothing() {
        let random = &mut fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let [left, right] = [(); 2].map(|()| random_selector(random));
            let both = Labels::of([&left, &right]).selector();
            let either = widened_selector(&left, &right).unwrap_or(left.clone());
            assert_eq!([both.problem(), either.problem()], [None, None]);
            assert_eq!(widened_selector(&either, &left), None);
            assert_eq!(widened_selector(&either, &right), None);
            for state in 0..16 {
                let takes = |selector: &LabelSelector| {
                    let place = |key: &str| if key == "a" { state % 4 } else { state / 4 };
                    selector.matches(|key| VALUES.get(place(key)).map(|&value| value.into()))
                };
                assert_eq!(takes(&both), takes(&left) && takes(&right), "{left} and {right}");
                assert!(takes(&either) || !takes(&left) && !takes(&right), "{left} or {right}");
            }
        }
    }
}
