//! Maps the kind that a manifest states to the resource that a request names.

use std::fmt;

use super::{BuiltIn, Resource};
use crate::json::Json;

/// The `apiVersion` and `kind` of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeName<'a> {
    /// `""` for the core group.
    pub group: &'a str,
    /// Such as `v1`.
    pub version: &'a str,
    /// Such as `Pod`.
    pub kind: &'a str,
}

impl<'a> TypeName<'a> {
    /// Splits the `apiVersion`.
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group, version, kind }
    }

    /// Whether `kind` holds the name of a resource instead, which is in lower case.
    pub fn is_plural(self) -> bool {
        !self.kind.contains(char::is_uppercase)
    }

    /// The group and the version, as an object states them.
    pub fn api_version(self) -> String {
        let slash = if self.group.is_empty() { "" } else { "/" };
        [self.group, slash, self.version].concat()
    }
}

impl fmt::Display for TypeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version(), self.kind)
    }
}

/// The resource and the scope of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Its resource, in one version.
    pub resource: Resource,
    /// Whether each object lies in a namespace.
    pub is_namespaced: bool,
    /// Whether the resource's name and the scope are only guesses.
    pub is_guessed: bool,
}

impl Kind {
    /// Creates a kind whose resource and scope are known for certain.
    pub fn new(of: TypeName<'_>, plural: &str, is_namespaced: bool) -> Self {
        let resource = Resource::new(of.group, &[of.version], of.kind, plural);
        Self { resource, is_namespaced, is_guessed: false }
    }

    /// Its `apiVersion` and `kind`.
    pub fn type_name(&self) -> TypeName<'_> {
        let version = self.resource.versions().first().map_or("", String::as_str);
        TypeName { group: self.resource.group(), version, kind: self.resource.kind() }
    }

    /// Looks up a built-in kind. The version is ignored, since resource and scope are the same in
    /// all versions.
    pub fn built_in(of: TypeName<'_>) -> Option<Self> {
        let known = BuiltIn::all()
            .find(|built_in| (built_in.of.kind, built_in.of.group) == (of.kind, of.group))?;
        Some(Self::new(of, known.plural, known.is_namespaced))
    }

    /// Like `built_in`, where `of` may also name the kind by its resource.
    pub fn built_in_by_any_name(of: TypeName<'_>) -> Option<Self> {
        let known = BuiltIn::all().find(|built_in| {
            built_in.of.group == of.group && [built_in.of.kind, built_in.plural].contains(&of.kind)
        })?;
        Some(Self::new(TypeName { kind: known.of.kind, ..of }, known.plural, known.is_namespaced))
    }

    /// Whether Kubernetes itself has kinds in this API group.
    pub fn is_built_in_group(group: &str) -> bool {
        BuiltIn::all().any(|built_in| built_in.of.group == group)
    }

    /// Reads the resource and the scope from a CustomResourceDefinition, if it defines the kind
    /// `of`.
    pub fn defined_by(definition: Json<'_>, of: TypeName<'_>) -> Option<Self> {
        let says = |members: &[&str]| definition.get("spec")?.find_str(members);
        if says(&["group"])? != of.group || says(&["names", "kind"])? != of.kind {
            return None;
        }
        let plural = says(&["names", "plural"])?;
        Some(Self::new(of, &plural, says(&["scope"]).as_deref() != Some("Cluster")))
    }

    /// Guesses the resource's name as the English plural of the kind.
    pub fn guess(of: TypeName<'_>, is_namespaced: bool) -> Self {
        let singular = of.kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
            _ if ["ss", "us", "x", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => {
                singular + "es"
            }
            _ if singular.ends_with('s') => singular,
            _ => singular + "s",
        };
        Self { is_guessed: true, ..Self::new(of, &plural, is_namespaced) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guess_is_right_for_every_built_in_kind() {
        assert!(BuiltIn::all().len() > 50);
        for known in BuiltIn::all() {
            assert_eq!(Kind::guess(known.of, true).resource.plural(), known.plural);
        }
    }
}
