//! The warnings with which the API server answers a write.

use std::collections::HashSet;

use doorward_engine::Verdict;
use doorward_engine::settings::Validation;
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{Json, Step};
use doorward_object::kubernetes::warnings;

use super::{Admission, ApiServer, FindingSource, Served, definition};

impl ApiServer<'_> {
    /// Adds the warnings about an object. `old` is the stored object, if this is an update.
    pub(super) fn warn(
        &self,
        served: &Served,
        object: Json<'_>,
        old: Option<Json<'_>>,
        admission: &mut Admission,
    ) {
        let has_definition = served.definition().is_some();
        add(admission, object, |root| {
            warnings::find(served.kind.type_name(), has_definition, root, old, self.version);
            if served.kind.type_name() == definition::TYPE {
                definition::warn_of_formats(root, old, self.version);
            }
        });
    }

    /// Adds the warnings about what the API server removes from a manifest before admission.
    pub(super) fn warn_of_manifest(&self, manifest: Json<'_>, admission: &mut Admission) {
        if self.validation != Validation::Ignore {
            add(admission, manifest, warnings::repeated_owners);
        }
    }
}

/// Adds what `find` reports, except in a field that the API server has already objected to.
fn add(admission: &mut Admission, object: Json<'_>, find: impl FnOnce(Field<'_>)) {
    let faults = Field::all_faults_of(object, find);
    if faults.is_empty() {
        return;
    }
    let earlier =
        admission.findings.iter().filter(|finding| finding.source == FindingSource::ApiServer);
    // A key and a member of the same name are different steps, but the same field.
    let names = |steps: &[Step]| Vec::from_iter(steps.iter().map(name_of));
    let refused = HashSet::<_>::from_iter(earlier.map(|finding| names(&finding.field.0)));
    for fault in faults.iter().filter(|fault| fault.kind() != FaultKind::Unreadable) {
        let path = names(&fault.field().0);
        if !(1..=path.len()).any(|length| refused.contains(&path[..length])) {
            admission.add_finding(FindingSource::ApiServer, Verdict::Warned, fault, None);
        }
    }
}

fn name_of(step: &Step) -> String {
    match step {
        Step::Member(name) | Step::Key(name) => name.to_string(),
        Step::Index(index) => index.to_string(),
    }
}
