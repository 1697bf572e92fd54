//! One version of a kind, as an API server serves it.

use std::sync::Arc;

use doorward_object::schema::{BuiltIn, Kind, Structure, TypeName, Types};

use super::Definition;

#[derive(Clone)]
pub(crate) struct Served {
    pub kind: Kind,
    pub model: Model,
}

/// What describes the objects of a kind.
#[derive(Clone)]
pub(crate) enum Model {
    /// The structure of this name among these types.
    BuiltIn(Arc<Types>, String),
    Custom(Arc<Definition>),
    /// Nothing does, so only `metadata` is known.
    Unknown,
}

impl Served {
    /// Describes a kind by the table of built-in types, as far as that has the kind.
    pub(crate) fn by_table(kind: Kind) -> Self {
        let structure = BuiltIn::structure_for(kind.type_name());
        let model =
            structure.map(|name| Model::BuiltIn(Arc::clone(Types::built_in()), name.into()));
        Self { kind, model: model.unwrap_or(Model::Unknown) }
    }

    pub(super) fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self::by_table(Kind::new(TypeName::new(api_version, kind), plural, true))
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        (self.kind.resource.kind(), self.kind.resource.group()) == (kind, group)
    }

    pub(super) fn structure(&self) -> Option<Structure<'_>> {
        match &self.model {
            Model::BuiltIn(types, name) => types.named(name),
            Model::Custom(_) | Model::Unknown => None,
        }
    }

    pub(super) fn definition(&self) -> Option<&Definition> {
        match &self.model {
            Model::Custom(definition) => Some(definition),
            Model::BuiltIn(..) | Model::Unknown => None,
        }
    }
}
