//! Rules, which select the requests that a policy is called for.

use doorward_object::review::{Operation, Request};
use doorward_object::schema::Kind;
use serde::Serialize;

/// A resource and the operations on it, with the meaning of a rule in a webhook registration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    #[doc(hidden)]
    pub api_groups: Vec<String>,
    #[doc(hidden)]
    pub api_versions: Vec<String>,
    #[doc(hidden)]
    pub operations: Vec<Operation>,
    #[doc(hidden)]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub scope: Option<Scope>,
    /// The kind that the rule stands for, if `resources` is only a guess at its plural. The rule
    /// then matches the objects of that kind under any resource name.
    #[serde(skip)]
    #[doc(hidden)]
    pub guessed_kind: Option<String>,
}

/// Whether a rule is for objects in a namespace, for the others, or for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Scope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    Any,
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
            scope: None,
            guessed_kind: None,
        }
    }

    /// The kind that the rule stands for, if its resource was guessed from that kind. Discovery then
    /// knows the right resource in each of the rule's groups, where `*` is any group.
    #[doc(hidden)]
    pub fn guessed_kind(&self) -> Option<&str> {
        self.guessed_kind.as_deref()
    }

    /// The same rule in a form that the API server takes, or `None` if it can match nothing. The
    /// server refuses a whole webhook configuration for one name that stands beside its wildcard.
    pub(crate) fn registrable(&self) -> Option<Self> {
        let is_any = |wide: &str, _: &str| wide == "*";
        let rule = Self {
            api_groups: without_covered(self.api_groups.iter(), is_any),
            api_versions: without_covered(
                self.api_versions.iter().filter(|version| !version.is_empty()),
                is_any,
            ),
            resources: without_covered(
                self.resources.iter().filter(|resource| !resource.is_empty()),
                |wide, name| match (wide.split_once('/'), name.split_once('/')) {
                    (None, None) => wide == "*",
                    (Some(wide), Some(name)) => {
                        ["*", name.0].contains(&wide.0) && ["*", name.1].contains(&wide.1)
                    }
                    _ => wide == "*/*",
                },
            ),
            ..self.clone()
        };
        let lists = [&rule.api_groups, &rule.api_versions, &rule.resources];
        (!rule.operations.is_empty() && !lists.iter().any(|list| list.is_empty())).then_some(rule)
    }

    fn is_about_version(&self, kind: &Kind, version: &str) -> bool {
        let resource = &kind.resource;
        let is_guessed = self.guessed_kind() == Some(resource.kind())
            && self.covers_group(resource.group(), version)
            && self.covers_subresource("");
        (is_guessed || self.covers(resource.group(), version, resource.plural(), ""))
            && self.admits_scope(|| kind.is_namespaced)
    }

    fn covers_group(&self, group: &str, version: &str) -> bool {
        self.api_groups.iter().any(|pattern| covers(pattern, group))
            && self.api_versions.iter().any(|pattern| covers(pattern, version))
    }

    fn covers_subresource(&self, subresource: &str) -> bool {
        let mut below =
            self.resources.iter().map(|name| name.split_once('/').unwrap_or_default().1);
        below.any(|pattern| covers(pattern, subresource))
    }

    fn admits_scope(&self, is_namespaced: impl FnOnce() -> bool) -> bool {
        match self.scope {
            Some(Scope::Cluster) => !is_namespaced(),
            Some(Scope::Namespaced) => is_namespaced(),
            Some(Scope::Any) | None => true,
        }
    }
}

#[doc(hidden)]
impl Rule {
    pub fn flaw(&self) -> Option<String> {
        let is_misnamed = |name: &&String| name.is_empty() || name.contains(char::is_uppercase);
        if let Some(name) = self.resources.iter().find(is_misnamed) {
            return Some(format!("{name:?} is no resource; those are plural and in lower case"));
        }
        if let Some(name) = self.api_groups.iter().find(|name| name.contains('/')) {
            return Some(format!("{name:?} is no group; give the version apart"));
        }
        let is_empty = self.api_versions.is_empty() || self.operations.is_empty();
        is_empty.then(|| "it needs a version and an operation".to_owned())
    }

    pub fn has_any_resource(&self) -> bool {
        self.resources.iter().any(|pattern| pattern.starts_with('*'))
    }

    pub fn matches(&self, request: &Request<'_>) -> bool {
        let is_guessed = || {
            self.guessed_kind.as_ref().is_some_and(|kind| {
                self.covers_group(request.api_group(), request.version())
                    && self.covers_subresource(request.subresource())
                    && match request.subresource() {
                        "" => *kind == request.kind(),
                        // Such a request need not name its parent's kind, so the policy must look that up.
                        _ => !Kind::is_built_in_group(request.api_group()),
                    }
            })
        };
        request.operation().is_some_and(|operation| self.operations.contains(&operation))
            && (self.covers(
                request.api_group(),
                request.version(),
                request.resource(),
                request.subresource(),
            ) || is_guessed())
            && self.admits_scope(|| request.is_namespaced())
    }

    /// Whether the rule matches objects of this kind in any operation. A rule that names only their
    /// subresources does not count.
    pub fn is_about(&self, kind: &Kind) -> bool {
        self.is_about_version(kind, kind.type_name().version)
    }

    pub fn is_about_any_version_of(&self, kind: &Kind) -> bool {
        self.api_versions.iter().any(|version| self.is_about_version(kind, version))
    }

    pub fn covers(&self, group: &str, version: &str, resource: &str, subresource: &str) -> bool {
        let covers_resource = |pattern: &String| {
            let (own, below) = pattern.split_once('/').unwrap_or((pattern, ""));
            covers(own, resource) && covers(below, subresource)
        };
        self.covers_group(group, version) && self.resources.iter().any(covers_resource)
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
        )?;
        match self.scope {
            Some(Scope::Cluster) => f.write_str(" outside namespaces"),
            Some(Scope::Namespaced) => f.write_str(" in namespaces"),
            Some(Scope::Any) | None => Ok(()),
        }
    }
}

fn covers(pattern: &str, given: &str) -> bool {
    pattern == "*" || pattern == given
}

/// Each name once, leaving out those that another one covers.
fn without_covered<'a>(
    names: impl Iterator<Item = &'a String> + Clone,
    covers: impl Fn(&str, &str) -> bool,
) -> Vec<String> {
    let mut kept = Vec::new();
    for name in names.clone() {
        if !kept.contains(name) && !names.clone().any(|wide| wide != name && covers(wide, name)) {
            kept.push(name.clone());
        }
    }
    kept
}
