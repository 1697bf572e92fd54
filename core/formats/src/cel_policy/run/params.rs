//! The objects that a binding gives to its policy as `params`.

use std::borrow::Cow;

use doorward_engine::policy::Context;
use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, Resource, Watched};
use doorward_object::text;

/// A policy's `paramKind`. For a custom kind, its resource and scope are a guess until the cluster
/// is asked.
pub(crate) struct ParamKind(pub Kind);

pub(crate) struct ParamRef {
    pub name: Option<String>,
    pub selector: LabelSelector,
    pub namespace: Option<String>,
    pub is_optional: bool,
}

impl ParamKind {
    pub(crate) fn assumed(&self) -> &Kind {
        &self.0
    }

    fn actual(&self, context: &Context<'_>) -> Result<Option<Cow<'_, Kind>>, Fault> {
        if self.0.is_guessed {
            return Ok(context.host.lookups.kind(self.0.type_name())?.map(Cow::Owned));
        }
        Ok(Some(Cow::Borrowed(&self.0)))
    }
}

impl ParamRef {
    /// The resource to read params from. Its watch is narrowed to the namespace and the name that
    /// this reference gives.
    pub(crate) fn resource(&self, kind: &Kind) -> Resource {
        let watched = Watched { namespace: self.namespace.clone(), name: self.name.clone() };
        kind.resource.clone().watching(watched)
    }

    /// Finds the params. Finding none is an error, unless the binding has
    /// `parameterNotFoundAction: Allow`, or is deployed into a cluster that is only partly known.
    pub(crate) fn find(
        &self,
        kind: &ParamKind,
        context: &Context<'_>,
    ) -> Result<Vec<StoredObject>, Fault> {
        let wrong = |problem: &str| Fault::new(FaultKind::Invalid, FieldPath::root(), problem);
        let request = context.request();
        let actual = kind.actual(context)?;
        let namespace = match (actual.as_ref().map(|kind| kind.is_namespaced), &self.namespace) {
            (Some(false), Some(_)) => {
                return Err(wrong("paramRef has a namespace, but its kind has none"));
            }
            (Some(false), None) => Cow::Borrowed(""),
            (_, Some(namespace)) => Cow::Borrowed(namespace.as_str()),
            (Some(true), None) if request.namespace().is_empty() => {
                return Err(wrong("paramRef needs a namespace, since the object has none"));
            }
            (_, None) => request.namespace(),
        };
        let mut found = Vec::new();
        if let Some(resource) = actual.map(|kind| self.resource(&kind)) {
            let query = Query::all(&resource).in_namespace(&namespace);
            let query = self.name.as_deref().map_or(query, |name| query.named(name));
            found = context.host.lookups.find_recent(&query.selecting(&self.selector))?;
        }
        if !found.is_empty() || self.is_optional && context.host.lookups.knows_cluster() {
            return Ok(found);
        }
        let which =
            self.name.as_deref().map_or("that its selector selects".to_owned(), text::quoted);
        let place = if namespace.is_empty() {
            String::new()
        } else {
            format!(" in the namespace {namespace}")
        };
        let missing = format!("there is no param {} {which}{place}", kind.0.resource.kind());
        if !context.host.lookups.knows_cluster() {
            // The param of a deployed policy may come from a chart that was not rendered.
            if context.host.is_deployed && !self.is_optional {
                let missing = text::printable(&missing);
                context.lacks_state(format_args!("a binding is not applied: {missing}"));
                return Ok(found);
            }
            context.lacks_state(text::printable(&missing));
        }
        if self.is_optional { Ok(found) } else { Err(wrong(&missing)) }
    }
}
