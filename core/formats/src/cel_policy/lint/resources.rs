//! The resources that a rule can name.

use std::borrow::Cow;

use doorward_object::json::Json;
use doorward_object::review::Operation::{self, Connect, Create, Update};
use doorward_object::schema::{BuiltIn, Lifetime, Schema, TypeName};

use crate::Cluster;

/// One version of a built-in or a custom resource.
pub(crate) struct Known<'a> {
    pub group: Cow<'a, str>,
    pub version: Cow<'a, str>,
    pub kind: Cow<'a, str>,
    pub plural: Cow<'a, str>,
    pub is_namespaced: bool,
    pub lifetime: Lifetime,
    definition: Option<Json<'a>>,
}

impl<'a> Known<'a> {
    pub(crate) fn type_name(&self) -> TypeName<'_> {
        TypeName { group: &self.group, version: &self.version, kind: &self.kind }
    }

    pub(crate) fn schema(&self) -> Schema<'a> {
        let own = match self.definition {
            Some(definition) => Schema::defined_by(definition, &self.version),
            // An old version may differ much from `v1`, so only its own structure will do.
            None => BuiltIn::find(self.type_name())
                .filter(|built_in| built_in.structure.is_some())
                .and_then(|built_in| Schema::built_in(built_in.of)),
        };
        own.unwrap_or_default()
    }
}

impl<'a> Cluster<'a> {
    /// The known resources of these groups, in every version that any release has. `*` is any group.
    pub(crate) fn resources_in(
        self,
        groups: &[impl AsRef<str>],
    ) -> impl Iterator<Item = Known<'a>> {
        let has = |group: &str| groups.iter().any(|wanted| ["*", group].contains(&wanted.as_ref()));
        let built_in =
            BuiltIn::all().filter(move |built_in| has(built_in.of.group)).map(|built_in| Known {
                group: built_in.of.group.into(),
                version: built_in.of.version.into(),
                kind: built_in.of.kind.into(),
                plural: built_in.plural.into(),
                is_namespaced: built_in.is_namespaced,
                lifetime: built_in.lifetime,
                definition: None,
            });
        let definitions = self.definitions.iter().map(|definition| definition.json());
        let custom = definitions.filter(move |definition| {
            definition.find_str(&["spec", "group"]).is_some_and(|group| has(&group))
        });
        built_in.chain(custom.flat_map(versions_of))
    }

    /// The resources of which only a catalog has the schema.
    pub(crate) fn catalogued_resources(self) -> impl Iterator<Item = Known<'a>> {
        self.catalogued.iter().flat_map(|definition| versions_of(definition.json()))
    }
}

fn versions_of(definition: Json<'_>) -> impl Iterator<Item = Known<'_>> {
    let says = move |members: &[&str]| {
        definition.get("spec").and_then(|spec| spec.find_str(members)).unwrap_or_default()
    };
    let versions = definition.find(&["spec", "versions"]).into_iter().flat_map(Json::items);
    versions.filter(|version| version.get("served").and_then(Json::as_bool) != Some(false)).map(
        move |version| Known {
            group: says(&["group"]),
            version: version.find_str(&["name"]).unwrap_or_default(),
            kind: says(&["names", "kind"]),
            plural: says(&["names", "plural"]),
            is_namespaced: says(&["scope"]) != "Cluster",
            lifetime: Lifetime::default(),
            definition: Some(definition),
        },
    )
}

/// A subresource that reaches admission.
pub(super) struct Subresource {
    pub name: &'static str,
    /// The resources that have it. An empty list means that any resource may.
    parents: &'static [&'static str],
    /// The only operation on it.
    pub operation: Operation,
    /// The `apiVersion` and `kind` of the request's object, unless that is the parent itself.
    pub object: Option<[&'static str; 2]>,
}

const fn subresource(
    name: &'static str,
    parents: &'static [&'static str],
    operation: Operation,
    object: Option<[&'static str; 2]>,
) -> Subresource {
    Subresource { name, parents, operation, object }
}

#[rustfmt::skip]
const SUBRESOURCES: &[Subresource] = &[
    subresource("status", &[], Update, None),
    subresource("scale", &[], Update, Some(["autoscaling/v1", "Scale"])),
    subresource("ephemeralcontainers", &["pods"], Update, None),
    subresource("resize", &["pods"], Update, None),
    subresource("binding", &["pods"], Create, Some(["v1", "Binding"])),
    subresource("eviction", &["pods"], Create, Some(["policy/v1", "Eviction"])),
    subresource("exec", &["pods"], Connect, Some(["v1", "PodExecOptions"])),
    subresource("attach", &["pods"], Connect, Some(["v1", "PodAttachOptions"])),
    subresource("portforward", &["pods"], Connect, Some(["v1", "PodPortForwardOptions"])),
    subresource("proxy", &["pods"], Connect, Some(["v1", "PodProxyOptions"])),
    subresource("proxy", &["services"], Connect, Some(["v1", "ServiceProxyOptions"])),
    subresource("proxy", &["nodes"], Connect, Some(["v1", "NodeProxyOptions"])),
    subresource("finalize", &["namespaces"], Update, None),
    subresource("token", &["serviceaccounts"], Create, Some(["authentication.k8s.io/v1", "TokenRequest"])),
    subresource("approval", &["certificatesigningrequests"], Update, None),
];

pub(super) fn subresources_of(plural: &str) -> impl Iterator<Item = &'static Subresource> {
    SUBRESOURCES.iter().filter(move |subresource| {
        subresource.parents.is_empty() || subresource.parents.contains(&plural)
    })
}
