//! An index of the policies by resource, so that a request spends no time on policies for other
//! resources.

use std::collections::{BTreeMap, BTreeSet};

use super::Installed;
use crate::policy::Phase;

const ANY: &str = "*";

/// For each resource, the indices of the enabled policies that have a rule on it, in the order in
/// which they run.
pub(super) struct Index(BTreeMap<String, Vec<usize>>);

impl Index {
    pub(super) fn new(policies: &[Installed]) -> Self {
        let mut places: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for (place, policy) in policies.iter().enumerate().filter(|(_, policy)| policy.is_enabled) {
            let rules = Phase::ALL.into_iter().flat_map(|phase| policy.declaration.rules(phase));
            // A rule for a kind matches it under any resource name.
            let guessed = rules.clone().filter(|rule| rule.guessed_kind.is_some()).map(|_| ANY);
            for pattern in rules.flat_map(|rule| &rule.resources).map(String::as_str).chain(guessed)
            {
                let resource = pattern.split_once('/').map_or(pattern, |(resource, _)| resource);
                places.entry(resource).or_default().insert(place);
            }
        }
        let on_any = places.get(ANY).cloned().unwrap_or_default();
        let with_any = |own: &BTreeSet<usize>| own.union(&on_any).copied().collect();
        Self(places.iter().map(|(&resource, own)| (resource.to_owned(), with_any(own))).collect())
    }

    pub(super) fn candidates(&self, resource: &str) -> &[usize] {
        self.0.get(resource).or_else(|| self.0.get(ANY)).map_or(&[], Vec::as_slice)
    }
}
