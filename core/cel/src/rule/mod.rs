//! The rules of a CRD, as the API server examines them when the CRD is applied.
//!
//! [`Declared`] turns a schema into types with greatest sizes. [`examine`] checks an expression
//! against them, and estimates the highest cost that it can have.

mod calls;
mod declared;
mod estimate;
mod loops;
mod paths;
mod size;

use std::ops::Range;

pub use declared::{Bound, Declared};
use doorward_object::schema::KubernetesVersion;
pub use size::Source;

use crate::check::{self, Problem, Role};
use crate::{Budget, Syntax};

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Setting<'s> {
    /// The type of `self`.
    pub subject: &'s Declared,
    /// [`Role::Validation`] for a `rule`, and [`Role::Message`] for a `messageExpression`.
    pub role: Role,
    /// Whether `oldSelf` is an optional.
    pub has_optional_old_self: bool,
    /// The release of the API server.
    pub release: KubernetesVersion,
    /// Whether the stored CRD already has this expression.
    pub is_stored: bool,
}

impl Setting<'_> {
    /// A stored expression may use functions that a new one gets only in the next release.
    pub(crate) fn functions_of(self) -> KubernetesVersion {
        KubernetesVersion(self.release.0.saturating_add(self.is_stored.into()))
    }
}

/// What the API server learns of an expression that compiles.
pub struct Examined {
    /// The estimated cost of one evaluation.
    pub cost: u64,
    /// The values whose sizes went into the cost, the largest first.
    pub sources: Vec<Source>,
    /// Whether the expression names `oldSelf`.
    pub names_old_self: bool,
}

/// Why an expression has no estimate.
pub enum Failure {
    /// The API server refuses it. Each problem comes with its bytes in the expression.
    Faults(Vec<(Range<usize>, Problem)>),
    /// It is beyond one of Doorward's own limits, so the API server may well take it.
    BeyondLimits,
}

/// Checks an expression and estimates its cost. Must be called within
/// [`with_room_to_parse`](crate::with_room_to_parse).
pub fn examine(syntax: &Syntax, setting: Setting<'_>) -> Result<Examined, Failure> {
    let budget = Budget::default();
    let observed = check::rule::check(syntax, setting, &budget);
    if budget.excess().is_some() || observed.is_beyond_checker {
        return Err(Failure::BeyondLimits);
    }
    if !observed.faults.is_empty() {
        return Err(Failure::Faults(observed.faults));
    }
    let (cost, sources) = estimate::estimate(syntax, &observed.types, setting);
    Ok(Examined { cost, sources, names_old_self: observed.names_old_self })
}
