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

/// Whether a key or a string in this YAML or JSON text may contain one of these words, which must
/// consist of letters and digits. It also answers for YAML that is nested in a string.
///
/// A caller may skip parsing a text for which this is false. Only two things make a letter that the
/// text does not show in its place: an escape, and base64 under the tag `!!binary`, however that tag is
/// spelt. Any text with either passes. Folding keeps a space or a line break between its lines, and an
/// alias copies what the same text has.
pub fn may_spell<'w>(text: &str, words: impl IntoIterator<Item = &'w str>) -> bool {
    let bytes = text.as_bytes();
    let may_hide_letters = |place: usize| match bytes[place..] {
        // The escapes `\"` and `\n` are common, and neither stands for a letter.
        [b'\\', b'"' | b'n', ..] => false,
        [b'\\', ..] | [b'!', b'!' | b'<', ..] => true,
        _ => false,
    };
    words.into_iter().any(|word| text.contains(word))
        || memchr::memchr2_iter(b'\\', b'!', bytes).any(may_hide_letters)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::documents;

    #[test]
    fn no_spelling_of_a_word_is_missed() {
        for text in [
            "kind: Pod",
            r#"{"kind": "\u0050od"}"#,
            r#"kind: "\x50od""#,
            "kind: \"P\\\n  od\"",
            "kind: !!binary UG9k",
            "kind: !<tag:yaml.org,2002:binary> UG9k",
        ] {
            let document = documents(text).next().unwrap().unwrap();
            assert_eq!(document.root().find_str(&["kind"]).unwrap(), "Pod", "{text}");
            assert!(may_spell(text, ["Pod"]), "{text}");
        }
        assert!(!may_spell(r#"kind: "a \"Job\"!\n""#, ["Pod"]));
    }
}
