//! Label selectors applied to a request, as the API server applies them.

use std::sync::LazyLock;

use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{Document, FieldPath, Json};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::metadata::{NAME_LABEL, label};
use doorward_object::schema::Resource;
use doorward_object::text;
use serde_json::{Value, json};

use super::Context;
use crate::state::{Query, StoredObject};

static NAMESPACES: LazyLock<Resource> = LazyLock::new(Resource::namespaces);

#[doc(hidden)]
impl Context<'_> {
    /// Whether the selector matches the object or the old object.
    pub fn object_matches(&self, selector: &LabelSelector, object: Option<Json<'_>>) -> bool {
        let mut both = object.into_iter().chain(self.request().old_object);
        selector.is_empty() || both.any(|object| self.labels_match(selector, object))
    }

    pub fn labels_match(&self, selector: &LabelSelector, object: Json<'_>) -> bool {
        selector.matches(|key| {
            // The error is ignored: if this uses up the allowance, the next CEL expression fails.
            let _ = self.host.account.add_effort(label_count(object) / 4);
            label(object, key)
        })
    }

    /// Whether the selector matches the request's namespace. A Namespace is matched by its own
    /// labels, and any other cluster-scoped object always matches.
    pub fn namespace_matches(
        &self,
        selector: &LabelSelector,
        object: Option<Json<'_>>,
    ) -> Result<bool, Fault> {
        if selector.is_empty() {
            return Ok(true);
        }
        if let Some(itself) = object.or(self.request().old_object)
            && self.request().is_for_namespace()
        {
            let name = |key: &str| (key == NAME_LABEL).then(|| self.request().name());
            return Ok(selector.matches(|key| name(key).or_else(|| label(itself, key))));
        }
        let namespace = self.namespace_object()?;
        Ok(namespace.is_none_or(|namespace| selector.matches(|key| label(namespace.json(), key))))
    }

    /// Returns the Namespace of the object, or `None` if the object is cluster-scoped.
    pub fn namespace_object(&self) -> Result<Option<StoredObject>, Fault> {
        if !self.request().is_namespaced() {
            return Ok(None);
        }
        let name = self.request().namespace();
        let query = Query::all(&NAMESPACES).named(&name);
        let written = match self.host.lookups.find_recent(&query)?.pop() {
            Some(found) if label(found.json(), NAME_LABEL).is_some() => return Ok(Some(found)),
            // A Namespace from a file, or from a cluster older than 1.21, lacks the name label.
            Some(found) => found.json().to_tree(),
            None if self.host.lookups.knows_cluster() => {
                let problem =
                    format!("the cluster's state has no Namespace {}", text::quoted(&name));
                return Err(Fault::new(FaultKind::Invalid, FieldPath::root(), problem));
            }
            None => {
                let shown = text::quoted(&name);
                self.lacks_state(format_args!("the Namespace {shown} has only its name label"));
                None
            }
        };
        with_name_label(written, &name).map(Some)
    }
}

fn label_count(object: Json<'_>) -> usize {
    object.find(&["metadata", "labels"]).map_or(0, |labels| labels.inner_tokens().len() / 2)
}

fn with_name_label(written: Option<Value>, name: &str) -> Result<StoredObject, Fault> {
    let mut namespace = written.unwrap_or_else(|| {
        let status = json!({"phase": "Active"});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}, "spec": {}, "status": status})
    });
    // A stored Namespace was found by its name, so it has `metadata`.
    let labels = &mut namespace["metadata"]["labels"];
    if !labels.is_object() {
        *labels = json!({});
    }
    labels[NAME_LABEL] = name.into();
    let document = Document::parse(namespace.to_string()).map_err(Fault::failed)?;
    Ok(StoredObject::new(document))
}
