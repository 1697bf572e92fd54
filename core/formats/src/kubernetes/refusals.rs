//! Tells what the API server refuses in a policy or a binding from what only Doorward does.

use std::io;

use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{FieldPath, Json};
use doorward_object::schema::TypeName;

use super::{KINDS, read, stricter};
use crate::cel_policy::examine::{Examined, examine};
use crate::diagnostic::Diagnostics;
use crate::ledger::Depth;
use crate::{Cluster, Role, Severity};

/// What the API server refuses in an object's `spec`, if the object is a policy or a binding. The
/// error says why the object cannot be checked whole.
pub fn refusals_by_api_server(
    of: TypeName<'_>,
    object: Json<'_>,
    cluster: Cluster<'_>,
) -> io::Result<Vec<Fault>> {
    let Some(pattern) = KINDS.iter().find(|pattern| pattern.matches(of)) else {
        return Ok(Vec::new());
    };
    doorward_cel::with_room_to_parse(|| match pattern.role {
        Role::Binding(phase) => {
            refusals_in(examine(object, pattern, cluster, Depth::Errors, |root, _| {
                read::binding(root, phase)
            }))
        }
        _ => refusals_in(examine(object, pattern, cluster, Depth::Errors, |root, outline| {
            read::policy(root, pattern, outline)
        })),
    })?
}

fn refusals_in<T>(examined: Examined<T>) -> io::Result<Vec<Fault>> {
    let mut refusals = examined.summary.diagnostics.0;
    refusals.retain(|(severity, _)| {
        matches!(severity, Severity::Invalid | Severity::RefusedByApiServer)
    });
    match examined.excess {
        // The caller must not take the absence of refusals for approval.
        Some(excess) if refusals.is_empty() => Err(io::Error::other(excess.to_string())),
        _ => Ok(refusals.into_iter().map(|(_, fault)| fault).collect()),
    }
}

/// Adds the faults that reading a document has found, and those that only the API server minds.
pub(crate) fn classify(
    object: Json<'_>,
    role: Role,
    faults: Vec<Fault>,
    diagnostics: &mut Diagnostics,
) {
    let check = if let Role::Binding(_) = role { stricter::BINDING } else { stricter::POLICY };
    let ((), mut further) = Field::faults_of(object, |root| check.apply(root));
    for fault in faults {
        if is_only_ours(object, &fault) {
            diagnostics.add(Severity::Unsupported, fault);
        } else {
            further.retain(|other| other.field() != fault.field());
            diagnostics.add(Severity::Invalid, fault);
        }
    }
    diagnostics.add_all(Severity::RefusedByApiServer, further);
}

/// Whether Doorward refuses to load something that the API server takes.
fn is_only_ours(object: Json<'_>, fault: &Fault) -> bool {
    let is_below = |path: FieldPath| fault.field().0.starts_with(&path.0);
    let metadata = |name| object.find_str(&["metadata", name]).filter(|text| !text.is_empty());
    fault.kind() == FaultKind::Duplicate && is_below(["spec", "variables"].into())
        || is_below(["spec", "paramRef", "namespace"].into())
        || is_below(["metadata", "name"].into())
            && metadata("name").is_none()
            && metadata("generateName").is_some()
}
