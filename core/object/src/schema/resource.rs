//! The resources that policies look up.

use std::fmt;

use super::{BuiltIn, TypeName};

/// A kind of object that a policy looks up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub(super) group: String,
    versions: Vec<String>,
    pub(super) kind: String,
    plural: String,
    pub(super) watched: Option<Watched>,
    /// The only namespace in which a policy looks, where it does so without a watch.
    only_in: Option<String>,
    /// Whether a policy compares an object with those that came before it.
    is_inventory: bool,
}

/// The objects of a resource that a server may read from a watch, which lags slightly behind the
/// cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Watched {
    /// If set, only the objects in this namespace are watched.
    pub namespace: Option<String>,
    /// If set, only the objects with this name are watched.
    pub name: Option<String>,
}

impl Resource {
    /// The core group is `""`. Objects are read in one of `versions` that the cluster serves.
    pub fn new(group: &str, versions: &[&str], kind: &str, plural: &str) -> Self {
        Self {
            group: group.to_owned(),
            versions: versions.iter().map(|&version| version.to_owned()).collect(),
            kind: kind.to_owned(),
            plural: plural.to_owned(),
            watched: None,
            only_in: None,
            is_inventory: false,
        }
    }

    /// Its API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The versions that the policy understands.
    pub fn versions(&self) -> &[String] {
        &self.versions
    }

    /// Its kind, such as `ConfigMap`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Its name in URLs and RBAC rules, such as `configmaps`.
    pub fn plural(&self) -> &str {
        &self.plural
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.plural, self.group)
    }
}

#[doc(hidden)]
impl Resource {
    pub fn namespaces() -> Self {
        Self::new("", &["v1"], "Namespace", "namespaces").watching(Watched::default())
    }

    pub fn definitions() -> Self {
        let kind = "CustomResourceDefinition";
        let plural = "customresourcedefinitions";
        Self::new("apiextensions.k8s.io", &["v1"], kind, plural)
    }

    /// A built-in resource in its version `v1`.
    pub fn built_in(group: &str, kind: &str) -> Self {
        let known = BuiltIn::find(TypeName { group, version: "v1", kind });
        Self::new(group, &["v1"], kind, known.map_or("", |built_in| built_in.plural))
    }

    pub fn only_in(self, namespace: Option<String>) -> Self {
        Self { only_in: namespace, ..self }
    }

    /// The namespace to which the permission to read this resource can be confined.
    pub fn namespace(&self) -> Option<&str> {
        self.watched.as_ref().map_or(&self.only_in, |watched| &watched.namespace).as_deref()
    }

    pub fn is_secrets(&self) -> bool {
        self.group.is_empty() && self.plural == "secrets"
    }

    /// The RBAC verbs that are needed to read this resource.
    pub fn verbs(&self) -> &'static [&'static str] {
        if self.watched.is_some() { &["list", "watch"] } else { &["list"] }
    }

    /// Lets a server read these objects from a watch.
    #[must_use]
    pub fn watching(mut self, watched: Watched) -> Self {
        self.watched = Some(watched);
        self
    }

    /// Lets a server read all of these objects from a watch, although they are no params.
    #[must_use]
    pub fn as_inventory(&self) -> Self {
        Self { is_inventory: true, ..self.clone() }.watching(Watched::default())
    }

    /// Whether the objects configure a policy, so that their place in a set of manifests is of no account.
    pub fn is_param(&self) -> bool {
        self.watched.is_some() && !self.is_inventory
    }

    /// The objects of this resource that may be read from a watch, if any.
    pub fn watched(&self) -> Option<&Watched> {
        self.watched.as_ref()
    }

    /// Whether both resources have the same group and kind, in any version.
    pub fn has_kind_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group == other.group
    }
}
