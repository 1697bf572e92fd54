//! Finds the mistakes in a document that reading it does not: wrong types, and what cannot work as
//! it is written.

mod expressions;
mod requests;
mod resources;
mod rules;

use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::schema::KubernetesVersion;

pub(super) use expressions::add_failures;

use super::CelPolicy;
use super::read::Outline;
use crate::diagnostic::Diagnostics;
use crate::ledger::Depth;
use crate::{Cluster, Severity};

/// The first release that serves ValidatingAdmissionPolicy by default.
const FIRST_WITH_POLICIES: KubernetesVersion = KubernetesVersion(30);

/// Returns the effort that went into warnings alone.
pub(super) fn check(
    object: Json<'_>,
    policy: Option<&CelPolicy>,
    outline: &Outline,
    cluster: Cluster<'_>,
    depth: Depth,
    diagnostics: &mut Diagnostics,
) -> u64 {
    diagnostics.add_all(Severity::Warning, outline.warnings.iter().cloned());
    let effort =
        policy.map_or(0, |policy| check_types(policy, outline, cluster, depth, diagnostics));
    if depth == Depth::Warnings {
        let ((), mut warnings) = Field::faults_of(object, |root| rules::check(root, cluster));
        // The reader has already reported each value of the wrong type.
        warnings.retain(|warning| warning.kind() != FaultKind::Unreadable);
        diagnostics.add_all(Severity::Warning, warnings);
    }
    effort
}

/// Returns the effort that went into warnings alone.
pub(crate) fn check_types(
    policy: &CelPolicy,
    outline: &Outline,
    cluster: Cluster<'_>,
    depth: Depth,
    diagnostics: &mut Diagnostics,
) -> u64 {
    // On an older cluster only Doorward can run the policy, and it has every function.
    let is_applied = cluster.release >= FIRST_WITH_POLICIES && policy.format.is_native;
    let release = if is_applied { cluster.release } else { KubernetesVersion(u32::MAX) };
    expressions::check(policy, outline, Cluster { release, ..cluster }, depth, diagnostics)
}
