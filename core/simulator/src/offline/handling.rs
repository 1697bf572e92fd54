//! What the tool that deploys a manifest does with it, where that tool is known.

use std::sync::Arc;

use doorward_engine::Verdict;
use doorward_engine::settings::Validation;
use doorward_object::field::{Edits, Fault, FaultKind};
use doorward_object::json::{Document, Json};

use crate::apiserver::{Admission, Applier, Decoded, FindingSource};

/// How one manifest is sent. The default leaves everything to the [`Scenario`](super::Scenario).
#[derive(Clone, Debug, Default)]
pub struct Handling {
    /// What sends the manifest.
    pub applier: Option<Applier>,
    /// Where a namespaced object goes that states no namespace.
    pub namespace: DefaultNamespace,
    /// What becomes of a stored object of the same name.
    pub renewal: Renewal,
    /// Whether the request lets the API server drop unknown fields.
    pub drops_unknown_fields: bool,
    /// Why the tool would not send the manifest.
    pub refusals: Vec<Fault>,
    /// What else is amiss with the tool's part.
    pub warnings: Vec<Fault>,
}

/// Where a namespaced object goes that states no namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DefaultNamespace {
    /// Into the scenario's namespace.
    #[default]
    OfScenario,
    /// Into this one.
    Named(Arc<str>),
    /// Nowhere: it is refused.
    Refused,
}

/// What becomes of a stored object when its manifest is deployed again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Renewal {
    /// It is updated.
    #[default]
    Update,
    /// It is deleted and created anew.
    Recreate,
    /// Likewise, if the API server refuses the update.
    RecreateIfRefused,
    /// It is left as it is.
    Keep,
}

impl Admission {
    /// Adds what the tool itself has against a manifest.
    pub(super) fn add_objections(
        &mut self,
        handling: &Handling,
        manifest: &Decoded<'_>,
        validation: Validation,
    ) {
        let kind = &manifest.served.kind;
        let is_homeless = handling.namespace == DefaultNamespace::Refused
            && kind.is_namespaced
            && !kind.is_guessed
            && !has_namespace(manifest.json);
        let problem =
            "is required, since nothing gives this object a namespace when it is deployed";
        let homeless = is_homeless
            .then(|| Fault::new(FaultKind::Required, ["metadata", "namespace"], problem));
        for fault in handling.refusals.iter().chain(&homeless) {
            self.refuse(FindingSource::Deployer, fault, None, validation);
        }
        for fault in &handling.warnings {
            self.add_finding(FindingSource::Deployer, Verdict::Warned, fault, None);
        }
    }

    /// Makes the changed manifest state the namespace that its tool would send it to.
    pub(super) fn write_namespace(&mut self, manifest: Json<'_>) {
        let written = self.changed.as_ref().map_or(manifest, Document::root);
        if self.namespace.is_empty() || has_namespace(written) {
            return;
        }
        let mut edits = Edits::new(Some(written));
        let placed =
            edits.set(["metadata", "namespace"], &self.namespace).and_then(|()| edits.object());
        self.changed = placed.ok().or(self.changed.take());
    }
}

fn has_namespace(manifest: Json<'_>) -> bool {
    manifest.find_str(&["metadata", "namespace"]).is_some_and(|namespace| !namespace.is_empty())
}
