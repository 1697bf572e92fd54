//! The CEL policies that one of several webhooks calls.
//!
//! A webhook's path lists its bindings, so the registration decides which call runs which binding.
//! Replicas with different policies therefore still run each binding exactly once for a write. One
//! webhook has all bindings that the others do not list, and with them any that is new.

use std::fmt;

use super::{ALL_CEL, Installed};
use crate::policy::{BindingId, Phase};

/// A set of bindings. The default has all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Whether the set is `listed`. Otherwise it is everything else.
    is_listed: bool,
    /// The ids are sorted.
    listed: Vec<BindingId>,
}

impl Share {
    pub(crate) fn only(mut listed: Vec<BindingId>) -> Self {
        listed.sort_unstable();
        Self { is_listed: true, listed }
    }

    pub(crate) fn except(listed: Vec<BindingId>) -> Self {
        Self { is_listed: false, ..Self::only(listed) }
    }

    /// Reads a route such as `/validate/cel/only/ID/ID`.
    pub fn of_route(route: &str) -> Option<(Phase, Self)> {
        let mut segments = route.strip_prefix('/')?.split('/');
        let phase = segments.next()?.parse().ok()?;
        segments.next().filter(|name| *name == ALL_CEL)?;
        let from_list = match segments.next() {
            Some("only") => Self::only,
            Some("except") | None => Self::except,
            Some(_) => return None,
        };
        Some((phase, from_list(segments.map(BindingId::parse).collect::<Option<_>>()?)))
    }

    /// Whether this is the set that has the bindings which no webhook lists.
    pub fn is_rest(&self) -> bool {
        !self.is_listed
    }

    pub(crate) fn has(&self, id: BindingId) -> bool {
        self.listed.binary_search(&id).is_ok() == self.is_listed
    }

    pub(crate) fn has_part_of(&self, policy: &Installed) -> bool {
        policy.declaration.traits.reaches.iter().any(|reach| self.has(reach.id))
    }
}

/// Writes what follows `/validate/cel` in the route.
impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self != Self::default() {
            f.write_str(if self.is_listed { "/only" } else { "/except" })?;
        }
        self.listed.iter().try_for_each(|id| write!(f, "/{id}"))
    }
}
