//! The Kubernetes objects in a document.

use std::borrow::Cow;

use crate::json::{Json, JsonKind};
use crate::schema::TypeName;

/// An object in a manifest, with the type that it states or inherits from its list.
#[derive(Clone, Debug)]
pub struct Object<'a> {
    /// The object as written.
    pub json: Json<'a>,
    /// Its `apiVersion`.
    pub api_version: Cow<'a, str>,
    /// Its `kind`.
    pub kind: Cow<'a, str>,
}

impl Object<'_> {
    /// Its type.
    pub fn type_name(&self) -> TypeName<'_> {
        TypeName::new(&self.api_version, &self.kind)
    }

    /// Whether it has the type of a CRD and defines no kind, like the patches that operators keep
    /// beside their CRDs. Such an object must not take the place of the real one.
    pub fn is_definition_fragment(&self) -> bool {
        let lacks = |members: &[&str]| self.json.find_str(members).is_none();
        self.kind == "CustomResourceDefinition"
            && self.type_name().group == "apiextensions.k8s.io"
            && (lacks(&["spec", "group"]) || lacks(&["spec", "names", "kind"]))
    }
}

/// The error message for a value that [`objects`] returns as an error.
pub const NOT_AN_OBJECT: &str = "expected a Kubernetes object, with apiVersion and kind";

/// Returns the objects in a document: the document itself, or the items of a `List`. An empty
/// document has none. A value that is not a Kubernetes object is returned as an error.
pub fn objects(document: Json<'_>) -> Vec<Result<Object<'_>, Json<'_>>> {
    let mut found = Vec::new();
    let mut pending: Vec<(Json<'_>, Option<Object<'_>>)> = vec![(document, None)];
    while let Some((json, list)) = pending.pop() {
        let stated = |name| json.find_str(&[name]).filter(|text| !text.is_empty());
        // The API server leaves the type out of the items of a typed list such as `PodList`.
        let implied = || {
            if json.kind() != JsonKind::Object {
                return None;
            }
            let list = list?;
            let kind = list.kind.strip_suffix("List").filter(|kind| !kind.is_empty())?.to_owned();
            Some((list.api_version, kind.into()))
        };
        let Some((api_version, kind)) = stated("apiVersion").zip(stated("kind")).or_else(implied)
        else {
            found.extend((!json.is_null()).then_some(Err(json)));
            continue;
        };
        let object = Object { json, api_version, kind };
        if object.kind.ends_with("List")
            && let Some(items) = json.get("items")
            && matches!(items.kind(), JsonKind::List | JsonKind::Null)
        {
            let first = pending.len();
            pending.extend(items.items().map(|item| (item, Some(object.clone()))));
            pending[first..].reverse();
        } else {
            found.push(Ok(object));
        }
    }
    found
}
