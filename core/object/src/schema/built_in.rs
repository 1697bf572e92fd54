//! The kinds that any release since Kubernetes 1.17 serves.
//!
//! `scripts/generate_types.py` writes `kinds.txt`. A line has the `apiVersion`, the kind, the
//! resource, the scope, the structure in `types.txt` or `-`, and the kind's lifetime.

use std::sync::LazyLock;

use super::{KubernetesVersion, Lifetime, TypeName};

/// One version of a built-in kind.
pub struct BuiltIn {
    /// The kind's group, version and name.
    pub of: TypeName<'static>,
    /// The name of the kind's resource.
    pub plural: &'static str,
    /// Whether its objects are in a namespace.
    pub is_namespaced: bool,
    /// The name of its structure, if one of the described releases serves it.
    pub structure: Option<&'static str>,
    /// The releases that serve this version.
    pub lifetime: Lifetime,
}

impl BuiltIn {
    /// Every version of every built-in kind.
    pub fn all() -> std::slice::Iter<'static, Self> {
        static ALL: LazyLock<Vec<BuiltIn>> =
            LazyLock::new(|| include_str!("kinds.txt").lines().filter_map(BuiltIn::read).collect());
        ALL.iter()
    }

    fn read(line: &'static str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            of: TypeName::new(words.next()?, words.next()?),
            plural: words.next()?,
            is_namespaced: words.next()? == "Namespaced",
            structure: words.next().filter(|&name| name != "-"),
            lifetime: Lifetime::read(words),
        })
    }

    /// The built-in kind of exactly this group, version and name.
    pub fn find(of: TypeName<'_>) -> Option<&'static Self> {
        Self::all().find(|built_in| built_in.of.kind == of.kind && built_in.of == of)
    }

    /// The name of a kind's structure. A version that has none gets that of `v1`.
    pub fn structure_for(of: TypeName<'_>) -> Option<&'static str> {
        let in_version = |version| Self::find(TypeName { version, ..of })?.structure;
        in_version(of.version).or_else(|| in_version("v1"))
    }

    /// The version of a kind that is best to use in a release: one of the same group if there is
    /// any, and then the most stable and the newest.
    pub fn preferred(of: TypeName<'_>, release: KubernetesVersion) -> Option<&'static Self> {
        let served = Self::all()
            .filter(|built_in| built_in.of.kind == of.kind && built_in.lifetime.includes(release));
        served.max_by_key(|built_in| {
            let version = built_in.of.version;
            let stability = ["alpha", "beta"].map(|stage| !version.contains(stage));
            (built_in.of.group == of.group && of.group != "extensions", stability, version)
        })
    }
}
