//! Which requests a policy wants.

use serde::Serialize;

use crate::review::{Operation, Request};

/// A resource and the operations on it, with the meaning of a rule in a webhook registration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub(crate) api_groups: Vec<String>,
    pub(crate) api_versions: Vec<String>,
    pub(crate) operations: Vec<Operation>,
    pub(crate) resources: Vec<String>,
}

impl Rule {
    /// The core group is `""`. A resource is plural, and `pods/status` names a subresource.
    /// `*` stands for any group, version, resource or subresource.
    pub fn new(group: &str, versions: &[&str], resource: &str, operations: &[Operation]) -> Self {
        Self {
            api_groups: vec![group.to_owned()],
            api_versions: versions.iter().map(|&version| version.to_owned()).collect(),
            operations: operations.to_vec(),
            resources: vec![resource.to_owned()],
        }
    }

    pub(crate) fn has_any_resource(&self) -> bool {
        self.resources.iter().any(|pattern| pattern.starts_with('*'))
    }

    pub(crate) fn matches(&self, request: &Request<'_>) -> bool {
        let covers = |pattern: &str, given: &str| pattern == "*" || pattern == given;
        let covers_resource = |pattern: &String| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            covers(resource, request.resource()) && covers(subresource, request.subresource())
        };
        request.operation().is_some_and(|operation| self.operations.contains(&operation))
            && self.api_groups.iter().any(|group| covers(group, request.group()))
            && self.api_versions.iter().any(|version| covers(version, request.version()))
            && self.resources.iter().any(covers_resource)
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operations: Vec<_> = self.operations.iter().map(|each| each.as_str()).collect();
        let groups = self.api_groups.join(",");
        write!(
            f,
            "{} of {} ({groups}{}{})",
            operations.join(", "),
            self.resources.join(", "),
            if groups.is_empty() { "" } else { "/" },
            self.api_versions.join(","),
        )
    }
}
