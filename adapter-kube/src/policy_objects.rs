//! Finds the kinds of policy that a cluster serves, and reads their objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::settings::PolicyFormat;
use doorward_formats::{PolicyObject, format_of_group, version_to_read};
use doorward_object::schema::Kind;

use crate::{ApiError, Cluster};

/// What a cluster serves of some formats.
#[derive(Default)]
pub struct PolicyKinds {
    /// Each kind, in the version to read, by its group and name.
    pub kinds: BTreeMap<(String, String), Kind>,
    /// The groups that could not be discovered.
    pub undiscovered: Vec<(String, ApiError)>,
}

/// Which kinds of a format to find.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WantedKinds {
    /// Those that Doorward can run.
    Runnable,
    /// Also those that it can only name, such as Kyverno's GeneratingPolicy.
    All,
}

impl Cluster {
    /// Discovers the kinds of these formats, which needs no permission.
    pub fn policy_kinds(
        &self,
        formats: &BTreeSet<PolicyFormat>,
        wanted: WantedKinds,
    ) -> Result<PolicyKinds, ApiError> {
        let rank = |kind: &Kind| version_to_read(kind.type_name(), wanted == WantedKinds::All);
        let mut found = PolicyKinds::default();
        for (group, versions) in self.groups()? {
            if !format_of_group(&group).is_some_and(|format| formats.contains(&format)) {
                continue;
            }
            let served = versions.iter().map(|version| self.listable(&group, version));
            let served = match served.collect::<Result<Vec<_>, _>>() {
                Ok(served) => served,
                Err(error) => {
                    found.undiscovered.push((group, error));
                    continue;
                }
            };
            let mut kinds =
                Vec::from_iter(served.into_iter().flatten().filter(|kind| rank(kind).is_some()));
            kinds.sort_by_cached_key(rank);
            for kind in kinds {
                found.kinds.entry((group.clone(), kind.resource.kind().to_owned())).or_insert(kind);
            }
        }
        Ok(found)
    }

    /// Lists the objects of a kind of policy. A kind whose CRD has gone meanwhile has none.
    pub fn policy_objects(&self, kind: &Kind) -> Result<Vec<Arc<PolicyObject>>, ApiError> {
        let mut objects = Vec::new();
        let read = self.each_object(kind, None, |object| {
            objects.push(Arc::new(PolicyObject::new(kind.type_name(), object.json())));
        });
        match read {
            Ok(()) | Err(ApiError::NotServed) => Ok(objects),
            Err(error) => Err(error),
        }
    }
}
