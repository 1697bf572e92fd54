//! A document that has been parsed and named, so that it can be chosen before it is compiled.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_engine::policy::Phase;
use doorward_object::json::Json;
use doorward_object::schema::TypeName;
use doorward_object::source::{Object, SourceDocument};
use doorward_object::text::{Position, SourceError};
use serde_json::Value;

use crate::format::{self, name_of};
use crate::{DocumentInfo, KindPattern, Loader, Role, SourceText, UnitId, kyverno};

/// A document cannot be loaded beside one that has a key among its [rivals](Key::rivals).
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    /// It has a phase if the policy leaves its name free for the other one.
    Policy(Option<Phase>, String),
    Binding(Phase, String),
    Exception(String),
    Template(String),
}

impl Key {
    /// The keys that clash with this one, which is among them.
    pub(crate) fn rivals(&self) -> Vec<Self> {
        let Self::Policy(own, name) = self else { return vec![self.clone()] };
        let phases = Phase::ALL.into_iter().filter(|&phase| own.is_none_or(|own| own == phase));
        phases.map(Some).chain([None]).map(|phase| Self::Policy(phase, name.clone())).collect()
    }
}

pub(crate) struct Entry {
    /// Its name in Doorward.
    pub name: String,
    pub kind: String,
    pub pattern: Option<&'static KindPattern>,
    pub unit: UnitId,
    file: PathBuf,
    api_version: String,
    source: SourceDocument,
}

impl Entry {
    /// `namespace` is for an object that needs one and states none.
    pub(crate) fn new(
        object: &Object<'_>,
        unit: UnitId,
        file: &Path,
        namespace: Option<&str>,
    ) -> Result<Self, SourceError> {
        let pattern = format::pattern_of(object.type_name());
        let placed = namespace
            .filter(|_| pattern.is_some_and(kyverno::is_namespaced))
            .and_then(|namespace| in_namespace(object.json, namespace));
        let source = SourceDocument::json(placed.as_deref().unwrap_or(object.json.raw()))?;
        let name = format::full_name(&Object { json: source.root(), ..object.clone() });
        Ok(Self {
            name,
            kind: object.kind.to_string(),
            pattern,
            unit,
            file: file.to_owned(),
            api_version: object.api_version.to_string(),
            source,
        })
    }

    pub(crate) fn role(&self) -> Option<Role> {
        self.pattern.map(|pattern| pattern.role)
    }

    /// Returns `None` for a document that is never loaded.
    pub(crate) fn key(&self) -> Option<Key> {
        let name = self.name.clone();
        match self.role()? {
            Role::Policy(_) | Role::Constraint => {
                Some(Key::Policy(kyverno::phase_of_name(self.pattern), name))
            }
            Role::Binding(phase) => Some(Key::Binding(phase, name)),
            Role::Exception => Some(Key::Exception(name)),
            Role::Template => Some(Key::Template(name)),
            Role::Needless | Role::Refused(_) => None,
        }
    }

    /// Its `metadata.name`, by which other documents refer to it.
    pub(crate) fn written_name(&self) -> String {
        name_of(self.source.root())
    }

    /// The names of the policies that a binding or an exception is for.
    pub(crate) fn policies_meant(&self) -> Vec<Cow<'_, str>> {
        let root = self.source.root();
        match self.role() {
            Some(Role::Binding(_)) => Vec::from_iter(root.find_str(&["spec", "policyName"])),
            Some(Role::Exception) => {
                let references =
                    root.find(&["spec", "policyRefs"]).into_iter().flat_map(Json::items);
                references.filter_map(|reference| reference.find_str(&["name"])).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The keys of the policies that a binding or an exception is for.
    pub(crate) fn keys_meant(&self) -> Vec<Key> {
        if self.role() != Some(Role::Exception) {
            let names = self.policies_meant().into_iter();
            return names.map(|name| Key::Policy(None, name.into_owned())).collect();
        }
        let references = self.source.root().find(&["spec", "policyRefs"]);
        let key_of = |reference: Json<'_>| {
            let kind = reference.find_str(&["kind"]).unwrap_or_default();
            let pattern = format::pattern_of(TypeName::new(&self.api_version, &kind));
            let name = reference.find_str(&["name"])?.into_owned();
            Some(Key::Policy(kyverno::phase_of_name(pattern), name))
        };
        references.into_iter().flat_map(Json::items).filter_map(key_of).collect()
    }

    /// Whether both say the same. Tools add labels and sort keys, so neither of those counts.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        let spec = |entry: &Self| entry.source.root().get("spec").and_then(Json::to_tree);
        self.kind == other.kind && spec(self) == spec(other)
    }

    pub(crate) fn add_to(&self, loader: &mut Loader<'_>) -> Arc<DocumentInfo> {
        let json = self.source.root();
        let mut text = SourceText::new(self.unit.clone(), &self.file, json.raw(), Position::START);
        let object = Object {
            json,
            api_version: self.api_version.as_str().into(),
            kind: self.kind.as_str().into(),
        };
        loader.add(&mut text, &self.source, &object)
    }
}

/// The namespace that an object states.
pub(crate) fn stated_namespace(object: Json<'_>) -> Option<Cow<'_, str>> {
    object.find_str(&["metadata", "namespace"]).filter(|name| !name.is_empty())
}

/// The object with this namespace, if it states none.
fn in_namespace(object: Json<'_>, namespace: &str) -> Option<String> {
    if stated_namespace(object).is_some() {
        return None;
    }
    let mut tree = object.to_tree()?;
    let metadata = tree.get_mut("metadata")?.as_object_mut()?;
    metadata.insert("namespace".to_owned(), Value::from(namespace));
    Some(tree.to_string())
}
