//! What is said of a custom kind that nothing describes, and of a Namespace that nothing creates.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;
use std::time::Instant;

use doorward_engine::state::{ClusterState, Query};
use doorward_engine::{DEFAULT_TIMEOUT, Verdict};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::Json;
use doorward_object::schema::{Resource, TypeName};
use doorward_object::text;

use super::Simulator;
use crate::apiserver::{Admission, FindingSource, Identity, PluginLookups};

/// A group, and the kind in it if that is known.
type Named = (String, Option<String>);

/// The custom kinds and groups that exist, whether or not the manifest at hand can see them.
#[derive(Default)]
pub(super) struct CustomKinds {
    in_input: BTreeSet<Named>,
    /// Those of the state and the catalog. Most runs never need them.
    elsewhere: OnceLock<BTreeSet<Named>>,
    /// The `apiVersion` and kind of each warning so far.
    warned: HashSet<(String, String)>,
}

impl CustomKinds {
    pub(super) fn add(&mut self, definition: Json<'_>) {
        self.in_input.extend(defined_by(definition));
    }
}

fn defined_by(definition: Json<'_>) -> Option<Named> {
    let spec = definition.get("spec")?;
    Some((spec.find_str(&["group"])?.into(), Some(spec.find_str(&["names", "kind"])?.into())))
}

impl Simulator<'_> {
    /// Warns at the first object of each kind that has no schema.
    pub(super) fn warn_of_missing_schema(&mut self, admission: &mut Admission) {
        if !admission.lacks_schema
            || !self.scenario.wants_schemas
            || !self.custom.warned.insert((admission.api_version.clone(), admission.kind.clone()))
            || admission.error.is_some()
        {
            return;
        }
        let of = TypeName::new(&admission.api_version, &admission.kind);
        let problem = format!("{of} has no schema{}; give its CRD, or --schemas", self.near(of));
        let fault = Fault::new(FaultKind::NotSupported, ["kind"], problem);
        admission.add_finding(FindingSource::NoSchema, Verdict::Warned, &fault, None);
    }

    /// For a kind that a live cluster does not have.
    pub(super) fn unless_in_input(&self, of: TypeName<'_>) -> Option<Fault> {
        let named = (of.group.to_owned(), Some(of.kind.to_owned()));
        (!self.custom.in_input.contains(&named)).then(|| {
            let near = self.near(of);
            let problem = format_args!(
                "the cluster does not serve {of}, and the input has no CRD for it{near}"
            );
            Fault::new(FaultKind::NotSupported, ["kind"], problem)
        })
    }

    /// Names the group or the kind that may have been meant, in brackets.
    fn near(&self, of: TypeName<'_>) -> String {
        let known = || {
            self.custom
                .in_input
                .iter()
                .chain(self.custom.elsewhere.get_or_init(|| self.kinds_elsewhere()))
        };
        let is_slip = |given: &str, meant: &str| {
            // The distance is costly, and a catalog has hundreds of groups.
            let lacked = || given.chars().filter(|&letter| !meant.contains(letter)).count();
            let is_close =
                given.len() <= 253 && given.len().abs_diff(meant.len()) <= 2 && lacked() <= 2;
            given != meant && is_close && strsim::osa_distance(given, meant) <= 2
        };
        let is_group_known = known().any(|(group, _)| group == of.group);
        let with_kind =
            known().find(|(group, kind)| group != of.group && kind.as_deref() == Some(of.kind));
        let misspelt = || known().find(|(group, _)| !is_group_known && is_slip(of.group, group));
        let mut kinds =
            known().filter(|(group, _)| group == of.group).filter_map(|(_, kind)| kind.as_deref());
        match (kinds.find(|kind| is_slip(of.kind, kind)), misspelt().or(with_kind)) {
            (Some(kind), _) => format!(" (did you mean the kind {}?)", text::shortened(kind, 63)),
            (None, Some((group, _))) => {
                format!(" (did you mean the group {}?)", text::shortened(group, 253))
            }
            (None, None) => String::new(),
        }
    }

    /// This is only for advice, so a lookup that fails is left out.
    fn kinds_elsewhere(&self) -> BTreeSet<Named> {
        let deadline = Instant::now() + DEFAULT_TIMEOUT;
        let view = self.state.view();
        let mut groups = self.catalog.map(|catalog| catalog.groups()).unwrap_or_default();
        let mut definitions = Vec::new();
        // The CRDs of a cluster are many megabytes, so only its groups are read.
        if !view.knows_every_kind() {
            definitions =
                view.find(&Query::all(&Resource::definitions()), deadline).unwrap_or_default();
        } else if let Ok(Some(served)) = view.describe("/apis", deadline) {
            let listed = served.json().get("groups").into_iter().flat_map(Json::items);
            groups.extend(listed.filter_map(|group| Some(group.find_str(&["name"])?.into_owned())));
        }
        let defined = definitions.iter().filter_map(|definition| defined_by(definition.json()));
        defined.chain(groups.into_iter().map(|group| (group, None))).collect()
    }
}

/// Only a live cluster is known to have no other Namespaces than those that can be found.
pub(super) fn missing_namespace(
    identity: &Identity,
    state: &dyn ClusterState,
    cluster: &PluginLookups<'_>,
) -> Option<Fault> {
    let name = &identity.namespace;
    if name.is_empty() || !state.knows_every_kind() {
        return None;
    }
    cluster.find(&Query::all(&Resource::namespaces()).named(name))?.is_empty().then(|| {
        let problem = format_args!(
            "neither the cluster nor the input has the Namespace {}",
            text::quoted(name)
        );
        Fault::new(FaultKind::Invalid, ["metadata", "namespace"], problem)
    })
}
