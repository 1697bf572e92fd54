//! The `match` of one of Gatekeeper's constraints, which looks at objects instead of requests.

use doorward_engine::policy::{Context, Scope};
use doorward_object::field::Fault;
use doorward_object::json::Json;
use doorward_object::kubernetes::LabelSelector;

/// An empty list or selector matches every object.
pub(crate) struct ObjectMatch {
    /// Lists of groups and of kinds. One pair must have both of the object's.
    pub kinds: Vec<[Vec<String>; 2]>,
    pub scope: Scope,
    pub namespaces: Vec<Pattern>,
    pub excluded_namespaces: Vec<Pattern>,
    pub name: Option<Pattern>,
    pub labels: LabelSelector,
    pub namespace_labels: LabelSelector,
}

/// A name, with or without `*` at either end.
#[derive(Debug)]
pub(crate) struct Pattern(pub String);

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        let fixed = self.0.trim_matches('*');
        match (self.0.starts_with('*'), self.0.ends_with('*')) {
            (true, true) => name.contains(fixed),
            (true, false) => name.ends_with(fixed),
            (false, true) => name.starts_with(fixed),
            (false, false) => name == fixed,
        }
    }
}

impl ObjectMatch {
    /// Returns the part that leaves the request out, unless the new or the old object matches.
    pub(crate) fn skip_reason(
        &self,
        context: &Context<'_>,
        object: Option<Json<'_>>,
    ) -> Result<Option<&'static str>, Fault> {
        let mut reason = None;
        for object in object.into_iter().chain(context.request().old_object) {
            let Some(part) = self.unmet_part(context, object)? else { return Ok(None) };
            reason.get_or_insert(part);
        }
        Ok(reason.or(Some("match")))
    }

    /// Returns the first part that this one object does not meet.
    pub(crate) fn unmet_part(
        &self,
        context: &Context<'_>,
        object: Json<'_>,
    ) -> Result<Option<&'static str>, Fault> {
        let request = context.request();
        let says = |path: &[&str]| object.find_str(path).unwrap_or_default();
        let api_version = says(&["apiVersion"]);
        let kind = says(&["kind"]);
        let name = says(&["metadata", "name"]);
        let group = api_version.split_once('/').unwrap_or_default().0;
        let has = |all: &[String], own: &str| {
            all.is_empty() || all.iter().any(|listed| listed == "*" || listed == own)
        };
        let has_kind = |[groups, kinds]: &[Vec<String>; 2]| has(groups, group) && has(kinds, &kind);
        let namespace = if request.is_for_namespace() { name.clone() } else { request.namespace() };
        let lists_namespace =
            |all: &[Pattern]| all.iter().any(|pattern| pattern.matches(&namespace));
        let has_name = |pattern: &Pattern| {
            pattern.matches(&name)
                || pattern.0.ends_with('*') && pattern.matches(&says(&["metadata", "generateName"]))
        };
        let scope = if request.is_namespaced() { Scope::Namespaced } else { Scope::Cluster };
        Ok(if !self.kinds.is_empty() && !self.kinds.iter().any(has_kind) {
            Some("match.kinds")
        } else if ![Scope::Any, scope].contains(&self.scope) {
            Some("match.scope")
        } else if !namespace.is_empty()
            && !self.namespaces.is_empty()
            && !lists_namespace(&self.namespaces)
        {
            Some("match.namespaces")
        } else if !namespace.is_empty() && lists_namespace(&self.excluded_namespaces) {
            Some("match.excludedNamespaces")
        } else if !context.labels_match(&self.labels, object) {
            Some("match.labelSelector")
        } else if !context.namespace_matches(&self.namespace_labels, Some(object))? {
            Some("match.namespaceSelector")
        } else {
            (!self.name.as_ref().is_none_or(has_name)).then_some("match.name")
        })
    }
}
