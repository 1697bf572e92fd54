//! Levels and versions of Pod Security, and the labels of a Namespace that choose them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::field::{Field, Mode};
use crate::json::Json;
use crate::kubernetes::Check::{IfSet, Is};
use crate::kubernetes::Form::{self, Like, OneOf};
use crate::kubernetes::metadata::label;
use crate::schema::KubernetesVersion;
use crate::text;

const LEVELS: [(&str, Level); 3] = [
    ("privileged", Level::Privileged),
    ("baseline", Level::Baseline),
    ("restricted", Level::Restricted),
];

const VERSION: Form =
    Like("latest, or a version such as v1.34", |text| Version::parse(text).is_some());

/// Each mode, with the label of its level and the label of its version.
const LABELS: [(Mode, &str, &str); 3] = [
    (
        Mode::Enforce,
        "pod-security.kubernetes.io/enforce",
        "pod-security.kubernetes.io/enforce-version",
    ),
    (Mode::Warn, "pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version"),
    (Mode::Audit, "pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Level {
    #[default]
    Privileged,
    Baseline,
    Restricted,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(LEVELS[*self as usize].0)
    }
}

/// A version of the standards, such as `v1.34` or `latest`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Version(
    /// The minor version, or `None` for `latest`.
    Option<u32>,
);

impl Version {
    fn parse(given: &str) -> Option<Self> {
        if given == "latest" {
            return Some(Self(None));
        }
        let digits = given.strip_prefix("v1.")?;
        let minor: u32 = digits.parse().ok()?;
        (minor.to_string() == digits).then_some(Self(Some(minor)))
    }

    /// A cluster takes a version that it does not know yet for its own.
    pub(super) fn in_cluster(self, cluster: KubernetesVersion) -> u32 {
        self.0.map_or(cluster.0, |minor| minor.min(cluster.0))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        Self::parse(&given)
            .ok_or_else(|| format!("{} must be {}", text::quoted(&given), VERSION.expected()))
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.0.map_or("latest".to_owned(), |minor| format!("v1.{minor}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Standard {
    pub level: Level,
    pub version: Version,
}

impl Standard {
    /// The standards that a Namespace asks for, the enforced one first. `self` is what is enforced
    /// where no label says otherwise. A mode whose level is `privileged` is left out.
    pub fn of_namespace(self, namespace: Json<'_>) -> Vec<(Mode, Self)> {
        let each = LABELS.into_iter().map(|(mode, level, version)| {
            let is_enforced = mode == Mode::Enforce;
            let default =
                if is_enforced { self } else { Self { level: Level::Privileged, ..self } };
            // As in Kubernetes, a level that cannot be read fails closed only where it is enforced.
            let unreadable = if is_enforced { Level::Restricted } else { Level::Privileged };
            let level = label(namespace, level).map_or(default.level, |given| {
                LEVELS
                    .iter()
                    .find(|(name, _)| *name == given)
                    .map_or(unreadable, |(_, level)| *level)
            });
            let version = label(namespace, version)
                .map_or(default.version, |text| Version::parse(&text).unwrap_or_default());
            (mode, Self { level, version })
        });
        each.filter(|(_, standard)| standard.level != Level::Privileged).collect()
    }
}

/// Whether a Namespace that no cluster has stored asks to enforce something that is not a level.
pub fn has_unreadable_level(namespace: Json<'_>) -> bool {
    let is_unreadable = |key| {
        label(namespace, key).is_some_and(|given| LEVELS.iter().all(|(name, _)| *name != given))
    };
    LABELS.into_iter().any(|(mode, level, _)| mode == Mode::Enforce && is_unreadable(level))
        && namespace.find(&["metadata", "resourceVersion"]).is_none()
}

/// Checks the labels with which a Namespace chooses its standards.
pub fn check_labels(namespace: Field<'_>) {
    let labels = namespace.get("metadata").get("labels");
    for (_, level, version) in LABELS {
        IfSet(&Is(OneOf(&["privileged", "baseline", "restricted"]))).apply(labels.key(level));
        IfSet(&Is(VERSION)).apply(labels.key(version));
    }
}
