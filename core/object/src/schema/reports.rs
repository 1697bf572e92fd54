//! The two APIs in which a cluster can store reports of policies.

use super::{Kind, TypeName};

/// An API group with a namespaced and a cluster-scoped kind of report.
pub struct ReportApi {
    /// The API group.
    pub group: &'static str,
    /// The version that Doorward writes.
    pub version: &'static str,
    /// The kind for the objects of a namespace.
    pub namespaced: ReportKind,
    /// The kind for the objects in no namespace.
    pub of_cluster: ReportKind,
}

/// The names of one kind of report.
pub struct ReportKind {
    /// Such as `PolicyReport`.
    pub kind: &'static str,
    /// Such as `policyreports`.
    pub plural: &'static str,
}

impl ReportApi {
    /// Both APIs. The first is preferred, since `kubectl get policyreports` finds only that one.
    pub const ALL: [Self; 2] = [
        Self {
            group: "wgpolicyk8s.io",
            version: "v1alpha2",
            namespaced: ReportKind { kind: "PolicyReport", plural: "policyreports" },
            of_cluster: ReportKind { kind: "ClusterPolicyReport", plural: "clusterpolicyreports" },
        },
        Self {
            group: "openreports.io",
            version: "v1alpha1",
            namespaced: ReportKind { kind: "Report", plural: "reports" },
            of_cluster: ReportKind { kind: "ClusterReport", plural: "clusterreports" },
        },
    ];

    /// The namespaced kind and the cluster-scoped one.
    pub fn kinds(&self) -> [Kind; 2] {
        [(&self.namespaced, true), (&self.of_cluster, false)].map(|(names, is_namespaced)| {
            let of = TypeName { group: self.group, version: self.version, kind: names.kind };
            Kind::new(of, names.plural, is_namespaced)
        })
    }

    /// Whether this is the group of one of the APIs.
    pub fn has_group(group: &str) -> bool {
        Self::ALL.iter().any(|api| api.group == group)
    }
}
