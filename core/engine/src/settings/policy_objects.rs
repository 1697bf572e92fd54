//! The setting `policy_objects`.

use std::collections::BTreeSet;
use std::fmt;

use doorward_object::kubernetes::names::{LABEL, SUBDOMAIN};
use doorward_object::text;
use serde::Deserialize;

use super::Settings;

/// The policies that a server takes from the cluster's own objects.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PolicyObjects {
    /// Whose objects to follow. By default they are all three.
    pub formats: BTreeSet<PolicyFormat>,
    /// The namespaces in which a PolicyException counts. A name may have `*`.
    pub exception_namespaces: Vec<String>,
    /// The ConfigMap in `registration.namespace` in which the server records the last good versions.
    pub last_good: String,
}

/// The project that has defined a kind of policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PolicyFormat {
    /// Kyverno's policies and exceptions.
    Kyverno,
    /// Gatekeeper's templates, constraints and mutators.
    Gatekeeper,
    /// Kubernetes' own policies, which are only audited.
    Kubernetes,
}

impl PolicyFormat {
    /// Every format.
    pub const ALL: [Self; 3] = [Self::Kyverno, Self::Gatekeeper, Self::Kubernetes];
}

/// Shows the format as the settings spell it.
impl fmt::Display for PolicyFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kyverno => "kyverno",
            Self::Gatekeeper => "gatekeeper",
            Self::Kubernetes => "kubernetes",
        })
    }
}

impl Default for PolicyObjects {
    fn default() -> Self {
        Self {
            formats: PolicyFormat::ALL.into(),
            exception_namespaces: Vec::new(),
            last_good: "doorward-last-good-objects".to_owned(),
        }
    }
}

impl PolicyObjects {
    /// The first key whose value cannot be used, and why.
    pub(super) fn problem(&self) -> Option<(&'static str, String)> {
        let mut patterns = self.exception_namespaces.iter();
        if let Some(pattern) = patterns.find(|pattern| !LABEL.accepts(&pattern.replace('*', "a"))) {
            let problem = format!("{} must be {}", text::quoted(pattern), LABEL.expected());
            return Some(("exception_namespaces", problem));
        }
        (!SUBDOMAIN.accepts(&self.last_good))
            .then(|| ("last_good", format!("must be {}", SUBDOMAIN.expected())))
    }
}

#[doc(hidden)]
impl Settings {
    /// The objects from which a server takes further policies.
    pub fn policy_objects(&self) -> Option<&PolicyObjects> {
        self.keys.policy_objects.as_ref()
    }

    /// Whether a standing audit writes PolicyReports.
    pub fn writes_policy_reports(&self) -> bool {
        self.keys.policy_reports
    }
}
