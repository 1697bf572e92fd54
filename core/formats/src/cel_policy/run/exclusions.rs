//! The requests that Kyverno, as its chart installs it, keeps from every policy.
//!
//! Kyverno's policies are written on the assumption that they never see these. A policy on DELETE,
//! for example, has no condition that lets a kubelet remove its own pods.

use doorward_object::review::Request;

const GROUP_OF_KUBELETS: &str = "system:nodes";

/// Which of the exclusions hold for one policy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Exclusions {
    pub kubelets: bool,
    pub namespaces: bool,
    pub resources: bool,
}

impl Exclusions {
    pub(crate) const NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];

    /// Says what is left out, if the request is a part of it.
    #[inline]
    pub(crate) fn covering(self, request: &Request<'_>) -> Option<&'static str> {
        if self.kubelets && request.user_groups().any(|group| group == GROUP_OF_KUBELETS) {
            Some("the group system:nodes")
        } else if self.resources && Self::has_resource(request.resource(), request.subresource()) {
            Some("this resource")
        } else if self.namespaces && Self::has_namespace_of(request) {
            Some("this namespace")
        } else {
            None
        }
    }

    pub(crate) fn has_namespace(name: &str) -> bool {
        Self::NAMESPACES.contains(&name)
    }

    fn has_namespace_of(request: &Request<'_>) -> bool {
        let name = if request.is_for_namespace() { request.name() } else { request.namespace() };
        Self::has_namespace(&name)
    }

    /// Kyverno's filters name no API group, so they also hold for custom kinds of the same names.
    /// The reviews that they name are kept from policies of every format.
    pub(crate) fn has_resource(resource: &str, subresource: &str) -> bool {
        matches!(
            (resource, subresource),
            ("nodes" | "apiservices" | "replicasets", _)
                | ("events" | "bindings", "")
                | ("pods", "binding")
                | ("ephemeralreports" | "clusterephemeralreports", "")
                | ("updaterequests", "" | "status")
        )
    }
}
