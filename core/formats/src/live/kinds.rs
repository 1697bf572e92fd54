//! The kinds that a cluster stores policies in.

use doorward_engine::settings::PolicyFormat::{self, Gatekeeper, Kubernetes, Kyverno};
use doorward_object::schema::{Resource, TypeName, Watched};

use crate::Role;
use crate::format::pattern_of;

/// Each API group, with the resources in it that a server follows.
const GROUPS: [(PolicyFormat, &str, &[&str]); 10] = [
    (Kyverno, "kyverno.io", &["clusterpolicies", "policies", "policyexceptions"]),
    (
        Kyverno,
        "policies.kyverno.io",
        &[
            "mutatingpolicies",
            "namespacedmutatingpolicies",
            "namespacedvalidatingpolicies",
            "policyexceptions",
            "validatingpolicies",
        ],
    ),
    (Gatekeeper, "config.gatekeeper.sh", &["configs"]),
    (Gatekeeper, "constraints.gatekeeper.sh", &["*"]),
    (Gatekeeper, "expansion.gatekeeper.sh", &[]),
    (Gatekeeper, "externaldata.gatekeeper.sh", &[]),
    (
        Gatekeeper,
        "mutations.gatekeeper.sh",
        &["assign", "assignimage", "assignmetadata", "modifyset"],
    ),
    (Gatekeeper, "syncset.gatekeeper.sh", &["syncsets"]),
    (Gatekeeper, "templates.gatekeeper.sh", &["constrainttemplates"]),
    (
        Kubernetes,
        "admissionregistration.k8s.io",
        &[
            "mutatingadmissionpolicies",
            "mutatingadmissionpolicybindings",
            "validatingadmissionpolicies",
            "validatingadmissionpolicybindings",
        ],
    ),
];

/// The format that has its kinds in this API group.
pub fn format_of_group(group: &str) -> Option<PolicyFormat> {
    GROUPS.iter().find(|(_, known, _)| *known == group).map(|(format, ..)| *format)
}

/// The followed resources whose objects are in a namespace.
const NAMESPACED: [&str; 5] = [
    "configs",
    "namespacedmutatingpolicies",
    "namespacedvalidatingpolicies",
    "policies",
    "policyexceptions",
];

/// Whether a server follows this resource, and if so, whether its objects are in a namespace.
pub(super) fn is_followed_and_namespaced(group: &str, resource: &str) -> Option<bool> {
    let (.., plurals) = GROUPS.iter().find(|(_, known, _)| *known == group)?;
    plurals
        .iter()
        .any(|plural| ["*", resource].contains(plural))
        .then(|| *plurals != ["*"] && NAMESPACED.contains(&resource))
}

/// The group and the plural of each resource that a server follows.
pub(super) fn followed() -> impl Iterator<Item = (&'static str, &'static str)> {
    GROUPS
        .iter()
        .flat_map(|(_, group, plurals)| plurals.iter().map(move |plural| (*group, *plural)))
}

/// What a server must be allowed to list and watch, to follow a format. Any policy may need its
/// Namespace, and a merge into a custom resource needs the CRD.
pub fn followed_resources(format: PolicyFormat) -> impl Iterator<Item = Resource> {
    let groups = GROUPS.iter().filter(move |(own, ..)| *own == format);
    let own = groups.flat_map(|(_, group, plurals)| {
        plurals.iter().map(|plural| Resource::new(group, &[], "", plural))
    });
    let definitions = (format != Gatekeeper).then(Resource::definitions);
    own.chain([Resource::namespaces()])
        .chain(definitions)
        .map(|resource| resource.watching(Watched::default()))
}

/// Ranks the versions of a kind: the one with the lowest number is to be read. Returns `None` for what
/// is no policy, and unless `is_all_wanted` also for the kinds that Doorward does not run.
pub fn version_to_read(of: TypeName<'_>, is_all_wanted: bool) -> Option<usize> {
    let pattern = pattern_of(of)?;
    let rank = pattern.versions.iter().position(|version| *version == of.version);
    (is_all_wanted || !matches!(pattern.role, Role::Refused(_))).then(|| rank.unwrap_or_default())
}
