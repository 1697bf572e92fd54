//! `matchConstraints` and `matchResources`.

use doorward_engine::policy::{Context, Rule};
use doorward_object::json::Json;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::review::Request;

use crate::cel_policy::semantics::Semantics;

#[derive(Default)]
pub(crate) struct Matching {
    /// The only namespace that the policy is for.
    pub namespace: Option<String>,
    /// An empty list matches every request.
    pub rules: Vec<NamedRule>,
    pub excluded: Vec<NamedRule>,
    pub namespaces: LabelSelector,
    pub objects: LabelSelector,
    /// Whether `matchPolicy` is `Exact`.
    pub is_exact: bool,
}

pub(crate) struct NamedRule {
    pub rule: Rule,
    /// The rule's `resourceNames`. An empty list matches any name.
    pub names: Vec<String>,
}

impl Matching {
    /// Returns the name of the field that excludes the request, if any. `namespaceSelector` is not
    /// checked here, because it needs a lookup.
    pub(crate) fn skip_reason(
        &self,
        context: &Context<'_>,
        object: Option<Json<'_>>,
        format: &Semantics,
    ) -> Option<&'static str> {
        let request = context.request();
        let any = |rules: &[NamedRule]| rules.iter().any(|rule| rule.matches(request, format));
        if self
            .namespace
            .as_ref()
            .is_some_and(|namespace| !request.is_namespaced() || *namespace != request.namespace())
        {
            Some("namespace")
        } else if !self.rules.is_empty() && !any(&self.rules) {
            Some("resourceRules")
        } else if any(&self.excluded) {
            Some("excludeResourceRules")
        } else {
            (!context.object_matches(&self.objects, object)).then_some("objectSelector")
        }
    }
}

impl NamedRule {
    fn matches(&self, request: &Request<'_>, format: &Semantics) -> bool {
        let is_meant = |name: &String| match request.name() {
            own if own.is_empty() && format.matches_generated_names => {
                request.name_or_prefix().starts_with(name)
            }
            own => *name == own,
        };
        self.rule.matches(request) && (self.names.is_empty() || self.names.iter().any(is_meant))
    }
}

/// Whether the request is exempt from all policies. Policies and bindings are exempt, or a policy
/// could block its own removal. So are the reviews through which the API server authenticates and
/// authorizes.
pub(crate) fn is_exempt(request: &Request<'_>) -> bool {
    match request.api_group() {
        "admissionregistration.k8s.io" => request.resource().contains("admissionpolic"),
        "authentication.k8s.io" | "authorization.k8s.io" => request.resource().ends_with("reviews"),
        _ => false,
    }
}
