//! Releases of Kubernetes.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::text;

/// A minor release of Kubernetes, such as 1.34.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct KubernetesVersion(pub u32);

impl KubernetesVersion {
    /// The release that the tests run, which applies when no other is known.
    pub const DEFAULT: Self = Self(34);
    const OLDEST_DESCRIBED: Self = Self(33);
    const NEWEST_DESCRIBED: Self = Self(37);

    /// Says which release stands in for this one, if its fields are not in the table of types.
    pub fn note(self) -> Option<String> {
        let nearest = self.nearest_described();
        (nearest != self).then(|| format!("the fields and rules of Kubernetes {nearest} apply, which is the nearest known release to {self}"))
    }

    /// The nearest release whose fields are in the table of types.
    pub fn nearest_described(self) -> Self {
        self.clamp(Self::OLDEST_DESCRIBED, Self::NEWEST_DESCRIBED)
    }
}

/// Reads `1.34`, and what a cluster reports, such as `v1.34.3-eks-1`.
impl FromStr for KubernetesVersion {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let rest = given.strip_prefix('v').unwrap_or(given).strip_prefix("1.");
        let minor = rest.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        match minor {
            // TOML reads an unquoted `1.30` as the number 1.3.
            Some(minor @ 2..=4) => Err(format!("1.{minor} is too old; for 1.{minor}0, use quotes")),
            Some(minor) => Ok(Self(minor)),
            None => Err(format!("{} is no version such as {}", text::quoted(given), Self::DEFAULT)),
        }
    }
}

impl TryFrom<String> for KubernetesVersion {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        given.parse()
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

/// The releases in which a kind or a field came, was deprecated and went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    /// The first release that has it.
    pub since: Option<KubernetesVersion>,
    /// The release that deprecates it.
    pub deprecated: Option<KubernetesVersion>,
    /// The first release that no longer has it.
    pub removed: Option<KubernetesVersion>,
}

impl Lifetime {
    /// Reads words such as `since=35` from a line of a table, and ignores other words.
    pub(super) fn read<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut lifetime = Self::default();
        for (step, minor) in words.filter_map(|word| word.split_once('=')) {
            let version = minor.parse().ok().map(KubernetesVersion);
            match step {
                "since" => lifetime.since = version,
                "deprecated" => lifetime.deprecated = version,
                "removed" => lifetime.removed = version,
                _ => {}
            }
        }
        lifetime
    }

    /// Whether this release has it.
    pub fn includes(self, version: KubernetesVersion) -> bool {
        self.absence_from(version).is_none()
    }

    /// Why `version` lacks the kind or field, as the end of a sentence about it.
    pub fn absence_from(self, version: KubernetesVersion) -> Option<String> {
        match self {
            Self { removed: Some(removed), .. } if removed <= version => {
                Some(format!("was removed in Kubernetes {removed}"))
            }
            Self { since: Some(since), .. } if since > version => {
                Some(format!("came in Kubernetes {since}, and this is {version}"))
            }
            _ => None,
        }
    }
}
