//! The Pod Security Standards, in each of their versions.

mod baseline;
mod restricted;
mod standard;

use std::borrow::Cow;
use std::fmt::Display;

pub use standard::{Level, Standard, Version, check_labels, has_unreadable_level};

use super::container::all_containers;
use crate::field::{Fault, FaultKind, Field, Mode};
use crate::json::Json;
use crate::schema::KubernetesVersion;

/// The name of the built-in policy, and of the findings of the API server's own plugin.
pub const NAME: &str = "pod-security";

/// A pod or a pod template, under one standard.
struct Pod<'a> {
    metadata: Field<'a>,
    spec: Field<'a>,
    level: Level,
    /// The minor version of the standard.
    version: u32,
}

/// Finds each field of a pod that breaks one of the standards. A field is reported only in the first
/// mode that objects to it. `cluster` is the newest version of the standards that there is.
pub fn faults(
    pod: Json<'_>,
    standards: &[(Mode, Standard)],
    cluster: KubernetesVersion,
) -> Vec<(Mode, Fault)> {
    let mut all: Vec<(Mode, Fault)> = Vec::new();
    for &(mode, standard) in standards {
        let ((), mut faults) = Field::faults_of(pod, |root| check(root, standard, cluster));
        faults.retain(|fault| all.iter().all(|(_, earlier)| earlier.field() != fault.field()));
        all.extend(faults.into_iter().map(|fault| (mode, fault)));
    }
    all
}

fn check(pod: Field<'_>, standard: Standard, cluster: KubernetesVersion) {
    let Standard { level, version } = standard;
    let pod = Pod {
        metadata: pod.get("metadata"),
        spec: pod.get("spec"),
        level,
        version: version.in_cluster(cluster),
    };
    if level >= Level::Baseline {
        for check in baseline::CHECKS {
            check(&pod);
        }
    }
    if level >= Level::Restricted {
        for check in restricted::CHECKS {
            check(&pod);
        }
    }
}

/// Whether an update is judged again. One that changes no image and adds no container is not, so
/// that a running pod can still be labelled and finalized after its namespace has become stricter.
pub fn is_significant_update(new: Json<'_>, old: Json<'_>) -> bool {
    fn images<'a>(pod: Json<'a>, list: &str) -> Vec<Option<Cow<'a, str>>> {
        let containers = pod.find(&["spec", list]).into_iter().flat_map(Json::items);
        containers.map(|container| container.find_str(&["image"])).collect()
    }
    ["containers", "initContainers", "ephemeralContainers"]
        .iter()
        .any(|list| images(new, list) != images(old, list))
}

impl<'a> Pod<'a> {
    fn refuse(&self, field: Field<'_>, rule: impl Display) {
        field.fault(FaultKind::Refused, format_args!("{rule} at the level {}", self.level));
    }

    fn containers(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        all_containers(self.spec)
    }

    /// A member of each container's security context.
    fn of_containers(&self, name: &'static str) -> impl Iterator<Item = Field<'a>> + use<'a> {
        self.containers().map(move |container| container.get("securityContext").get(name))
    }

    /// A member of the pod's security context.
    fn own(&self, name: &'static str) -> Field<'a> {
        self.spec.get("securityContext").get(name)
    }

    /// A member of the pod's security context, and of each container's.
    fn everywhere(&self, name: &'static str) -> impl Iterator<Item = Field<'a>> + use<'a> {
        std::iter::once(self.own(name)).chain(self.of_containers(name))
    }

    fn is_restricted_since(&self, version: u32) -> bool {
        self.level == Level::Restricted && self.version >= version
    }

    /// From 1.25 on, the restricted level spares Windows pods the rules that are about Linux.
    fn is_spared_as_windows(&self) -> bool {
        self.version >= 25 && self.spec.get("os").get("name").text() == "windows"
    }

    /// From 1.35 on, a pod in a user namespace of its own is spared some rules.
    fn is_spared_by_user_namespace(&self) -> bool {
        self.version >= 35 && self.spec.get("hostUsers").as_bool() == Some(false)
    }
}
