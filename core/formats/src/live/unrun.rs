//! Why something that a cluster stores has no effect.

use std::fmt;

use doorward_object::text::printable;

use crate::deployed::{Cause, Entry, Results};
use crate::{Blame, Severity, UnitId};

/// An object, or a document in a ConfigMap, that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unrun {
    /// The object or the ConfigMap.
    pub unit: UnitId,
    /// Its kind and name.
    pub subject: String,
    /// The sort of cause.
    pub reason: Reason,
    /// The cause, with the field at fault.
    pub cause: String,
}

/// The sorts of cause for which an object has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It needs what Doorward does not have.
    Unsupported,
    /// It has a mistake, whatever is stored beside it.
    Invalid,
    /// It does not go with what is stored beside it.
    Conflict,
    /// It is in a namespace from which its kind does not count.
    Untrusted,
    /// A file or a ConfigMap has its name, and takes its place.
    Replaced,
    /// It would judge nothing under its own engine either.
    Idle,
    /// It runs as its own engine would run it, but a server that followed it would refuse it.
    NotForServer,
}

impl Reason {
    /// Whether the object is meant to have an effect, and does not load.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Unsupported | Self::Invalid | Self::Conflict)
    }
}

impl Unrun {
    pub(super) fn new(entry: &Entry, reason: Reason, cause: impl fmt::Display) -> Self {
        Self::of(&entry.unit, (&entry.kind, &entry.name), reason, cause)
    }

    /// Says why a unit has no effect. `document` is the kind and the name, which count only within a ConfigMap.
    pub fn of(
        unit: &UnitId,
        document: (&str, &str),
        reason: Reason,
        cause: impl fmt::Display,
    ) -> Self {
        let subject = match unit.object() {
            Some(id) => id.to_string(),
            None => printable(&format!("{} {}", document.0, document.1)).into_owned(),
        };
        Self { unit: unit.clone(), subject, reason, cause: cause.to_string() }
    }

    pub(super) fn without_room(entry: &Entry) -> Self {
        let cause = "the policies before it take all the time and memory that loading may take";
        Self::new(entry, Reason::Conflict, cause)
    }

    /// Returns `None` if the document with this index has its effect.
    pub(super) fn of_loaded(index: usize, entry: &Entry, results: &Results<'_>) -> Option<Self> {
        if let Some(error) = results.errors.get(&index) {
            let reason = match (error.blame, error.severity) {
                (Blame::Unit, Severity::Unsupported) => Reason::Unsupported,
                (Blame::Unit, _) => Reason::Invalid,
                _ => Reason::Conflict,
            };
            return Some(Self::new(entry, reason, &error.fault));
        }
        let (reason, cause) = match results.why_idle(index, entry)? {
            Cause::LacksTemplate => (Reason::Conflict, "its template cannot be run"),
            Cause::LacksPolicy => (Reason::Idle, "its policy is absent, or cannot be run"),
            Cause::LacksBinding => (Reason::Idle, "it has no binding"),
            _ => (Reason::Idle, "it is not turned on for any write"),
        };
        Some(Self::new(entry, reason, cause))
    }
}
