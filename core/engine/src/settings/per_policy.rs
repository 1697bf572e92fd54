//! The settings that every policy has. They decide how the engine handles a policy's findings. The
//! policy itself never sees them.

use std::collections::BTreeMap;

use doorward_object::field::Mode;
use doorward_object::text;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// How a policy's patches are handled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mutations {
    /// Patches are sent to the API server.
    #[default]
    Apply,
    /// Patches are only described, and the object stays unchanged.
    Report,
}

/// The settings that every policy has.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct CommonSettings {
    /// How the policy's faults are handled.
    pub mode: Mode,
    /// How the policy's patches are handled.
    pub mutations: Mutations,
    /// The requests that are exempt from the policy's denials.
    pub exceptions: Vec<Exception>,
}

impl CommonSettings {
    /// The names of these settings.
    pub const KEYS: [&str; 3] = ["mode", "mutations", "exceptions"];
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(extend("required" = ["reason"])))]
#[serde(deny_unknown_fields)]
pub struct WrittenException {
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// A workload's name, alone or as in `Deployment/web`. It covers the workload and its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// The object's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A group of the user who asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Why the exception exists. It is required.
    #[serde(default)]
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
}

/// An exception, which exempts the requests that it matches from a policy's denials.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "WrittenException", into = "WrittenException")]
pub struct Exception {
    pub written: WrittenException,
    pub namespace: Option<WildMatch>,
    pub name: Option<WildMatch>,
    pub end: Option<Timestamp>,
}

impl Exception {
    pub(crate) fn reason(&self) -> &str {
        &self.written.reason
    }
}

impl TryFrom<WrittenException> for Exception {
    type Error = String;

    fn try_from(written: WrittenException) -> Result<Self, String> {
        let is_anchored =
            written.namespace.is_some() || written.user.is_some() || written.group.is_some();
        if written.reason.trim().is_empty() {
            return Err("an exception needs a reason".into());
        }
        if written.labels.as_ref().is_some_and(BTreeMap::is_empty) {
            return Err("labels is empty, which would match every object".into());
        }
        if !is_anchored && written.labels.is_some() {
            return Err(
                "anyone can set a label, so labels needs a namespace or user too, or a group"
                    .into(),
            );
        }
        if written.workload.is_some() && written.namespace.is_none() {
            return Err("anyone can name a pod's owner, so workload needs a namespace too".into());
        }
        if written.workload.as_ref().is_some_and(|workload| !is_workload(workload)) {
            return Err("workload must be an exact name, such as web or Deployment/web".into());
        }
        if written.kind.as_ref().is_some_and(|kind| !is_kind(kind)) {
            return Err("kind must be written as in a manifest, such as Deployment".into());
        }
        if !is_anchored && written.name.is_none() && written.kind.is_none() {
            return Err(
                "an exception needs a namespace, a name or a user, or else a kind or a group"
                    .into(),
            );
        }
        Ok(Self {
            namespace: written.namespace.as_deref().map(WildMatch::new),
            name: written.name.as_deref().map(WildMatch::new),
            end: written.expires.as_deref().map(expiry).transpose()?,
            written,
        })
    }
}

impl From<Exception> for WrittenException {
    fn from(exception: Exception) -> Self {
        exception.written
    }
}

fn is_kind(written: &str) -> bool {
    written.starts_with(char::is_uppercase) && written.chars().all(char::is_alphanumeric)
}

/// Refuses kubectl's short forms such as `deploy/web`, which would silently match nothing.
fn is_workload(written: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['*', '?', '/']);
    match written.split_once('/') {
        Some((kind, name)) => is_kind(kind) && is_name(name),
        None => is_name(written),
    }
}

/// Parses `expires`. A date without a time means the start of that day in UTC, so that every
/// machine agrees.
fn expiry(written: &str) -> Result<Timestamp, String> {
    let start_of_day = || {
        if written.len() != "2027-03-01".len() {
            return None;
        }
        let date: Date = written.parse().ok()?;
        Some(date.to_zoned(TimeZone::UTC).ok()?.timestamp())
    };
    written.parse().ok().or_else(start_of_day).ok_or_else(|| {
        let given = text::quoted(written);
        format!("expires is {given}; write it like 2027-03-01 or 2027-03-01T12:00:00Z")
    })
}
