//! Whether a fault denies, warns or is only recorded.

use serde::{Deserialize, Serialize};

/// How a policy's faults are handled. The variants are ordered from strictest to mildest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Faults deny the request.
    #[default]
    Enforce,
    /// Faults become warnings.
    Warn,
    /// Faults are only recorded.
    Audit,
}
