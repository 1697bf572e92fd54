//! Why a document does not load.

use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;

/// Why one object cannot join a set.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct LoadError {
    /// The field at fault, or the root if the error is about the whole object.
    pub field: FieldPath,
    /// Whether the object may be right, but needs what Doorward does not have.
    pub is_unsupported: bool,
    problem: String,
}

impl LoadError {
    pub(super) fn whole(problem: String) -> Self {
        Self { field: FieldPath::root(), is_unsupported: false, problem }
    }

    pub(super) fn of_fault(subject: &str, fault: &Fault) -> Self {
        Self { field: fault.field().clone(), ..Self::whole(format!("{subject}: {fault}")) }
    }

    /// Builds an error that shows one fault and counts the others. Returns `None` if there are no
    /// faults.
    pub(super) fn of_faults(subject: &str, faults: &[Fault]) -> Option<Self> {
        // Mending the other faults would be in vain if Doorward cannot run the object anyway.
        let refusal = faults.iter().find(|it| it.kind() == FaultKind::Refused);
        let first = refusal.or(faults.first())?;
        let problem = match faults.len() - 1 {
            0 => format!("{subject}: {first}"),
            count => format!("{subject}: {first} (and {count} more)"),
        };
        Some(Self { field: first.field().clone(), is_unsupported: refusal.is_some(), problem })
    }
}
