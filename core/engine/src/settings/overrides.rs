//! The setting `overrides`, which has the last word on a policy's mode and mutations.

use doorward_object::field::Mode;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{CommonSettings, Mutations, Settings};

/// What replaces the settings of the policies that a name matches.
#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Override {
    mode: Option<Mode>,
    mutations: Option<Mutations>,
}

pub(super) fn is_pattern(name: &str) -> bool {
    name.contains('*')
}

pub(super) fn matches(pattern: &str, policy: &str) -> bool {
    WildMatch::new(pattern).matches(policy)
}

impl Settings {
    /// Applies the overrides that match a policy. The most specific name wins.
    pub(super) fn apply_overrides(&self, policy: &str, common: &mut CommonSettings) {
        let all = self.keys.overrides.iter();
        let mut matching = Vec::from_iter(all.filter(|(name, _)| matches(name, policy)));
        matching.sort_by_key(|(name, _)| (!is_pattern(name), name.replace('*', "").len()));
        for (_, given) in matching {
            common.mode = given.mode.unwrap_or(common.mode);
            common.mutations = given.mutations.unwrap_or(common.mutations);
        }
    }
}
