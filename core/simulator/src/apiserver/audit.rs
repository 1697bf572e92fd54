//! What a report on stored objects needs to know beyond their findings.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_engine::policy::Phase;
use doorward_engine::{Installed, Origin, Outcome, Verdict};
use doorward_object::json::Json;
use doorward_object::schema::Resource;

use super::Finding;

/// What the audit of one stored object has involved.
#[derive(Debug, Default)]
pub struct Audit {
    /// The policies that ran on the object or on its pods.
    policies: BTreeMap<Arc<str>, Part>,
    /// Whether a policy that makes lookups has changed the object, which may then hold what it found.
    has_copied: bool,
    pub(crate) exposure: Exposure,
}

#[derive(Debug, Default)]
struct Part {
    has_validated: bool,
    makes_lookups: bool,
    /// The code of a compiled policy does not say which of its messages quote a value.
    is_compiled: bool,
}

/// Which policies may have seen something that a reader of the object's namespace may not see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exposure {
    #[default]
    None,
    ThoseWithLookups,
    All,
}

impl Exposure {
    /// The exposure by an object that was found for one in the namespace `home`.
    pub(crate) fn by(resource: &Resource, found: Json<'_>, home: &str) -> Self {
        let metadata = |key| found.find_str(&["metadata", key]).unwrap_or_default();
        if resource.has_kind_of(&Resource::namespaces()) {
            // Every policy declares that it reads Namespaces, so it cannot be told which one did.
            return if metadata("name") == home || home.is_empty() {
                Self::None
            } else {
                Self::All
            };
        }
        let is_secret = (resource.group(), resource.kind()) == ("", "Secret");
        let is_public = resource.has_kind_of(&Resource::definitions());
        if is_secret || !is_public && metadata("namespace") != home {
            Self::ThoseWithLookups
        } else {
            Self::None
        }
    }
}

fn makes_lookups(policy: &Installed) -> bool {
    let is_implied = |read: &Resource| read.has_kind_of(&Resource::namespaces());
    policy.declaration.traits.reads_anything
        || !policy.declaration.resources_read().iter().all(is_implied)
}

impl Audit {
    pub(super) fn add(&mut self, outcome: &Outcome<'_>) {
        let policy = outcome.policy;
        let part = self.policies.entry(Arc::clone(&policy.name)).or_insert_with(|| Part {
            has_validated: false,
            makes_lookups: makes_lookups(policy),
            is_compiled: policy.origin != Origin::Loaded,
        });
        part.has_validated |= outcome.phase == Phase::Validate && !outcome.findings.is_skipped;
        self.has_copied |= part.makes_lookups && outcome.verdict == Verdict::Mutated;
    }

    /// The policies that have validated the object or its pods, with whatever result.
    pub fn validators(&self) -> impl Iterator<Item = &Arc<str>> {
        self.policies.iter().filter(|(_, part)| part.has_validated).map(|(name, _)| name)
    }

    /// Whether the policy that made a finding may have seen a Secret, or an object from outside the
    /// audited object's namespace.
    pub fn is_exposed(&self, finding: &Finding) -> bool {
        match self.exposure {
            Exposure::None => false,
            Exposure::ThoseWithLookups => {
                self.has_copied
                    || self.policies.get(&finding.policy).is_none_or(|part| part.makes_lookups)
            }
            Exposure::All => true,
        }
    }

    /// Whether the finding's message may quote a value, and is not just its author's text.
    pub fn may_quote(&self, finding: &Finding) -> bool {
        finding.is_computed
            || finding.is_error
            || self.policies.get(&finding.policy).is_none_or(|part| part.is_compiled)
    }
}
