//! Reads the types that a live cluster publishes as OpenAPI v3.

use std::sync::OnceLock;

use super::types::{Base, Container, Definition, Member, Scalar, Type, Types};
use super::{Lifetime, TypeName};
use crate::json::Json;

impl Types {
    /// Reads the document of one group's version. Returns its types, and the name of the structure
    /// of the kind `of`.
    pub fn from_openapi(document: Json<'_>, of: TypeName<'_>) -> Option<(Self, String)> {
        let schemas = document.find(&["components", "schemas"])?;
        let (root, _) = schemas.members().find(|&(_, schema)| describes(schema, of))?;
        let mut structures = Vec::from_iter(
            schemas
                .members()
                .filter_map(|(name, schema)| Some((shortened(&name), schema.get("properties")?))),
        );
        structures.sort_by(|left, right| left.0.cmp(&right.0));
        let types = Self(Vec::from_iter(structures.iter().map(|(name, _)| Definition {
            name: name.as_str().into(),
            is_atomic: false,
            lines: "",
            members: OnceLock::new(),
            slots: OnceLock::new(),
        })));
        for (definition, (name, properties)) in types.0.iter().zip(&structures) {
            definition.members.get_or_init(|| types.members_of(name, *properties));
        }
        Some((types, shortened(&root)))
    }

    /// OpenAPI does not say which empty values a field drops. That comes from the built-in table,
    /// and a field that the table lacks keeps them.
    fn members_of(&self, structure: &str, properties: Json<'_>) -> Vec<Member> {
        let known = Self::built_in().named(structure);
        let mut members = Vec::from_iter(properties.members().map(|(name, schema)| {
            let flags = known.and_then(|structure| structure.member(&name)).cloned();
            let flags = flags.unwrap_or(Member { is_optional: true, ..Member::default() });
            let of = self.type_of(schema, 0);
            Member { name: name.into_owned().into(), of, lifetime: Lifetime::default(), ..flags }
        }));
        members.sort_by(|left, right| left.name.cmp(&right.name));
        members
    }

    fn type_of(&self, schema: Json<'_>, depth: usize) -> Type {
        let schema = schema.get("allOf").and_then(|all| all.items().next()).unwrap_or(schema);
        if let Some(target) = schema.find_str(&["$ref"]) {
            let name = shortened(target.rsplit('/').next().unwrap_or_default());
            let scalar = match name.rsplit('.').next() {
                Some("Quantity") => Scalar::Quantity,
                Some("IntOrString") => Scalar::IntOrString,
                Some("Time" | "MicroTime") => Scalar::Time,
                _ => return self.position(&name).map_or(Base::Any, Base::Structure).into(),
            };
            return Base::Scalar(scalar).into();
        }
        let within = |keyword, container| match schema.get(keyword) {
            Some(inner) if depth < 2 => self.type_of(inner, depth + 1).within(container),
            _ => Type::default(),
        };
        let [kind, format] =
            ["type", "format"].map(|keyword| schema.find_str(&[keyword]).unwrap_or_default());
        let scalar = match (&*kind, &*format) {
            ("string", "byte") => Scalar::Bytes,
            ("string", "int-or-string") => Scalar::IntOrString,
            ("string", _) => Scalar::String,
            ("boolean", _) => Scalar::Boolean,
            ("integer", "int32") => Scalar::Int32,
            ("integer", _) => Scalar::Int64,
            ("number", _) => Scalar::Number,
            ("array", _) => return within("items", Container::List),
            _ => return within("additionalProperties", Container::Map),
        };
        Base::Scalar(scalar).into()
    }
}

fn describes(schema: Json<'_>, of: TypeName<'_>) -> bool {
    let mut kinds = schema.get("x-kubernetes-group-version-kind").into_iter().flat_map(Json::items);
    kinds.any(|kind| {
        ["group", "version", "kind"].map(|name| kind.find_str(&[name]).unwrap_or_default())
            == [of.group, of.version, of.kind]
    })
}

/// Shortens Kubernetes' own names to those of the built-in table: `io.k8s.api.core.v1.Pod` becomes
/// `core.v1.Pod`.
fn shortened(name: &str) -> String {
    match name.rmatch_indices('.').nth(2) {
        Some((dot, _)) if name.starts_with("io.k8s.") => name[dot + 1..].to_owned(),
        _ => name.to_owned(),
    }
}
