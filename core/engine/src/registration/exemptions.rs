//! The requests that must not wait for Doorward, as a webhook's `matchConditions`.

use doorward_object::review::Request;
use serde_json::json;

use super::Webhook;
use super::narrowing::as_cel;
use crate::policy::Rule;

/// Kubelets and aggregated APIs authenticate and authorize their callers through these resources.
/// The API server exempts them from its own admission policies, but before 1.37 it does not exempt
/// them from webhooks.
const REVIEWS: [&str; 6] = [
    "localsubjectaccessreviews",
    "selfsubjectaccessreviews",
    "selfsubjectreviews",
    "selfsubjectrulesreviews",
    "subjectaccessreviews",
    "tokenreviews",
];
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// A CEL expression that is true unless the cluster needs the write to bring Doorward back up. Such
/// writes are leases, the API server's own writes, and those that let a node join and stay ready.
const IS_NOT_VITAL: &str = "\
(request.resource.group != 'coordination.k8s.io' || request.resource.resource != 'leases')
&& request.userInfo.username != 'system:apiserver'
&& !(request.resource.group + '/' + request.resource.resource in ['/nodes', 'storage.k8s.io/csinodes', 'certificates.k8s.io/certificatesigningrequests']
  && request.userInfo.username.matches('^system:(node:|bootstrap:|kube-controller-manager$|serviceaccount:kube-system:)'))";

/// A CEL expression that is true if `rule` matches the request by the resource's name, and not by
/// `*`.
const IS_NAMED: &str = "\
request.operation in rule.operations
  && rule.apiGroups.exists(group, group in ['*', request.resource.group])
  && rule.resources.exists(name, name in [request.resource.resource + '/*', request.resource.resource + (has(request.subResource) ? '/' + request.subResource : '')])";

impl Webhook {
    /// The name and the expression of each of the webhook's `matchConditions`. Most webhooks have
    /// none, and so also work before Kubernetes 1.28.
    pub fn match_conditions(&self) -> Vec<(&'static str, String)> {
        let mut conditions = Vec::new();
        if self.leaves_reviews_out() {
            let expression = format!(
                "!(request.resource.group in {} && request.resource.resource in {})",
                json!(REVIEW_GROUPS),
                json!(REVIEWS)
            );
            conditions.push(("no-reviews", expression));
        }
        if self.wildcard_policy.is_some() {
            // One policy's wildcard must not hide a request from another policy that names it.
            let rules = as_cel(&self.rules);
            let expression = format!("{IS_NOT_VITAL}\n|| {rules}.exists(rule, {IS_NAMED})");
            conditions.push(("no-vital-writes-unless-named", expression));
        }
        conditions.extend(self.narrowing.conditions());
        conditions
    }

    /// Returns the reason why the `matchConditions` keep this request from the webhook, if they do.
    /// Conditions that depend on the user are not considered.
    pub(super) fn exemption(&self, request: &Request<'_>) -> Option<&'static str> {
        let group = request.api_group();
        let resource = request.resource();
        if REVIEW_GROUPS.contains(&group)
            && REVIEWS.contains(&resource)
            && self.leaves_reviews_out()
        {
            return Some("its webhook leaves out the reviews that authenticate and authorize");
        }
        let is_lease = group == "coordination.k8s.io" && resource == "leases";
        let names_it = |rule: &Rule| !rule.has_any_resource() && rule.matches(request);
        (is_lease && self.wildcard_policy.is_some() && !self.rules.iter().any(names_it))
            .then_some("its webhook leaves leases out")
    }

    /// Whether the webhook must skip the resources in `REVIEWS`. A webhook with a wildcard rule
    /// skips them. So does the webhook of the CEL policies, even if a policy names one of them.
    fn leaves_reviews_out(&self) -> bool {
        let mut resources = self.rules.iter().flat_map(|rule| &rule.resources);
        self.wildcard_policy.is_some()
            || self.share.is_some() && resources.any(|name| REVIEWS.contains(&name.as_str()))
    }
}
