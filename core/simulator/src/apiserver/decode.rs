//! Decoding: the first thing that the API server does with the body of any write.

use doorward_object::json::{Json, JsonKind};
use serde_json::Value;

use super::defaults::{self, Unknown, child, put};
use super::lifecycle::UID;
use super::{ManifestError, Served};

/// A manifest that is well-formed enough for the API server to build a request from it.
///
/// Every manifest is decoded, so this reads the text in place. A tree with defaults is built only
/// for an object that goes on to admission.
pub(crate) struct Decoded<'a> {
    pub served: &'a Served,
    pub unknown: Unknown,
    pub json: Json<'a>,
    pub identity: Identity,
}

/// The namespace and name that distinguish an object from others of its kind.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// Empty if the kind is cluster-scoped.
    pub namespace: String,
    /// The `name`, or else the `generateName`.
    pub name: String,
    pub has_generated_name: bool,
}

impl<'a> Decoded<'a> {
    /// Decodes a manifest. A namespaced object that states no namespace goes into
    /// `default_namespace`.
    pub(crate) fn new(
        json: Json<'a>,
        served: &'a Served,
        default_namespace: &str,
    ) -> Result<Self, ManifestError> {
        let given = |member| match json.find(&["metadata", member]) {
            Some(value) if !matches!(value.kind(), JsonKind::String | JsonKind::Null) => {
                Err(ManifestError::NotAString { member, found: value.kind() })
            }
            value => Ok(value.and_then(Json::as_str).filter(|text| !text.is_empty())),
        };
        let name = given("name")?;
        let has_generated_name = name.is_none();
        // The API server invents a name for a LimitRange that has none.
        let invented = served.is("", "LimitRange").then_some(UID.into());
        let name =
            name.or(given("generateName")?).or(invented).ok_or(ManifestError::NoName)?.into_owned();
        let namespace = given("namespace")?.unwrap_or(default_namespace.into());
        let namespace =
            if served.kind.is_namespaced { namespace.into_owned() } else { String::new() };
        Ok(Self {
            served,
            unknown: Unknown::Dropped,
            json,
            identity: Identity { namespace, name, has_generated_name },
        })
    }

    /// Returns `version` with its defaults, as the API server holds it in memory. `version` is
    /// either the manifest or the stored copy of the same object.
    pub(super) fn with_defaults(&self, version: Json<'_>) -> Result<Value, ManifestError> {
        self.received(version.to_tree().ok_or(ManifestError::TooDeep)?)
    }

    /// Like `with_defaults`, for a tree.
    pub(super) fn received(&self, mut object: Value) -> Result<Value, ManifestError> {
        receive(&mut object, self.served, &self.identity.namespace, self.unknown)?;
        Ok(object)
    }
}

/// Gives an object its type, its namespace and its defaults.
pub(super) fn receive(
    object: &mut Value,
    served: &Served,
    namespace: &str,
    unknown: Unknown,
) -> Result<(), ManifestError> {
    let kind = &served.kind;
    let of = served.kind.type_name();
    put(object, "apiVersion", || of.api_version().into());
    put(object, "kind", || of.kind.into());
    if let Some(metadata) = child(object, "metadata").as_object_mut() {
        metadata.shift_remove("managedFields");
        if kind.is_namespaced {
            metadata.insert("namespace".to_owned(), namespace.into());
        } else {
            metadata.shift_remove("namespace");
        }
    }
    defaults::fill(object, served, unknown)
}
