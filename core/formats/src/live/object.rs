//! A policy object, without the parts that change while its meaning stays.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use doorward_engine::settings::PolicyFormat;
use doorward_object::json::{Document, Json};
use doorward_object::schema::TypeName;
use doorward_object::source::objects;
use doorward_object::text::printable;

use super::format_of_group;
use crate::UnitId;
use crate::deployed::Entry;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Names an object of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    /// Its namespace, or `""`.
    pub namespace: String,
    /// Its API group.
    pub group: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl ObjectId {
    /// The format of the object's kind.
    pub fn format(&self) -> Option<PolicyFormat> {
        format_of_group(&self.group)
    }

    /// The namespace of a namespaced policy, whose owners may have written it. Exceptions and
    /// Configs count only in namespaces that are trusted.
    pub fn tenant(&self) -> Option<&str> {
        (self.kind.ends_with("Policy") && !self.namespace.is_empty()).then_some(&self.namespace)
    }
}

/// Shows the object as in `Policy shop/labels`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let Self { kind, namespace, name, .. } = self;
        f.write_str(&printable(&format!("{kind} {namespace}{slash}{name}")))
    }
}

/// One version of a policy, a binding, an exception, a template or a constraint.
#[derive(Debug, PartialEq, Eq)]
pub struct PolicyObject {
    /// Which object it is.
    pub id: Arc<ObjectId>,
    /// The `apiVersion` in which it was read.
    pub api_version: String,
    /// Its uid.
    pub uid: String,
    /// The format of the object that owns this one. Kyverno and Gatekeeper can copy their policies
    /// into Kubernetes' own.
    pub(super) generated_from: Option<PolicyFormat>,
    text: String,
}

impl PolicyObject {
    /// Reads an object of this type. The items of a list need not state their own.
    pub fn new(of: TypeName<'_>, object: Json<'_>) -> Self {
        let metadata = |key| object.find(&["metadata", key]);
        let text_of = |key| object.find_str(&["metadata", key]).unwrap_or_default().into_owned();
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let annotations = metadata("annotations").into_iter().flat_map(Json::members);
        let annotations = annotations
            .filter(|(key, _)| key != LAST_APPLIED)
            .map(|(key, value)| format!("{}:{}", quoted(&key), value.raw()));
        let mut members =
            vec![format!(r#""annotations":{{{}}}"#, Vec::from_iter(annotations).join(","))];
        for key in ["name", "namespace", "uid", "labels", "ownerReferences"] {
            members.extend(metadata(key).map(|value| format!(r#""{key}":{}"#, value.raw())));
        }
        let api_version = of.api_version();
        let text = format!(
            r#"{{"apiVersion":{},"kind":{},"metadata":{{{}}},"spec":{}}}"#,
            quoted(&api_version),
            quoted(of.kind),
            members.join(","),
            object.get("spec").map_or("{}", Json::raw),
        );
        let owners = metadata("ownerReferences").into_iter().flat_map(Json::items);
        let generated_from = owners
            .filter_map(|owner| owner.find_str(&["apiVersion"]))
            .find_map(|api_version| format_of_group(TypeName::new(&api_version, "").group));
        let id = ObjectId {
            namespace: text_of("namespace"),
            group: of.group.to_owned(),
            kind: of.kind.to_owned(),
            name: text_of("name"),
        };
        Self { id: Arc::new(id), api_version, uid: text_of("uid"), generated_from, text }
    }

    /// The object as JSON, from which [`Self::new`] reads the same again.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The object as the loader takes it.
    pub(super) fn entry(&self) -> Option<Entry> {
        self.entry_of(&self.text)
    }

    /// The same with a change. Returns `None` if the object is nested too deeply for that.
    pub(super) fn changed_entry(
        &self,
        change: impl FnOnce(&mut serde_json::Value),
    ) -> Option<Entry> {
        let mut tree = serde_json::from_str(&self.text).ok()?;
        change(&mut tree);
        self.entry_of(&tree.to_string())
    }

    fn entry_of(&self, text: &str) -> Option<Entry> {
        let document = Document::parse(text).ok()?;
        let object = objects(document.root()).pop()?.ok()?;
        let unit = UnitId::Object(Arc::clone(&self.id));
        Entry::new(&object, unit, Path::new(&self.id.to_string()), None).ok()
    }
}
