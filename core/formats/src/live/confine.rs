//! What an object may not do when Doorward enforces it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_object::field::{Edits, Fault};
use doorward_object::review::{Operation, Request};
use doorward_object::schema::ReportApi;
use serde_json::json;

use super::format_of_group;
use crate::LoadedPolicy;

/// What one namespace may add to the webhook configurations, which all policies share and etcd limits.
const MAX_REGISTERED_BYTES: usize = 16 << 10;

fn rules(declaration: &Declaration) -> impl Iterator<Item = &Rule> {
    Phase::ALL.into_iter().flat_map(|phase| declaration.rules(phase))
}

pub(super) fn check_named_resources(declaration: &Declaration) -> Result<(), String> {
    if rules(declaration).any(Rule::has_any_resource) {
        return Err("it matches every resource, so all those writes would wait for Doorward. Name its kinds, or set registration.allow_wildcards".to_owned());
    }
    Ok(())
}

/// The distinct rules and selectors that the policies of each namespace need in the webhooks.
#[derive(Default)]
pub(super) struct Tenants(HashMap<String, HashSet<String>>);

impl Tenants {
    /// Keeps a namespaced policy to its namespace. Its own format already keeps its lookups there, but
    /// the server may have rights in that namespace which the policy's author lacks.
    pub(super) fn admit(
        &mut self,
        namespace: &str,
        declaration: &mut Declaration,
    ) -> Result<(), String> {
        if declaration.traits.reads_anything {
            return Err("a namespaced policy must name the resource of each lookup".to_owned());
        }
        if declaration.resources_read().iter().any(|read| read.is_secrets()) {
            return Err("a namespaced policy may not look up Secrets".to_owned());
        }
        declaration.confine_to_namespaces();
        let registered = self.0.entry(namespace.to_owned()).or_default();
        let selectors =
            declaration.traits.reaches.iter().map(|reach| json!([reach.namespaces, reach.objects]));
        let parts = rules(declaration).map(|rule| json!(rule)).chain(selectors);
        let new = HashSet::<_>::from_iter(
            parts.map(|part| part.to_string()).filter(|part| !registered.contains(part)),
        );
        if registered.iter().chain(&new).map(String::len).sum::<usize>() > MAX_REGISTERED_BYTES {
            return Err(format!(
                "with it, the policies of its namespace need over {} KiB of webhook rules and selectors",
                MAX_REGISTERED_BYTES >> 10
            ));
        }
        registered.extend(new);
        Ok(())
    }
}

/// Keeps a policy from blocking its own repair or removal, and from hiding its findings.
pub(super) fn spare_policies(loaded: &mut LoadedPolicy) {
    let groups = || rules(&loaded.declaration).flat_map(|rule| &rule.api_groups);
    if groups().any(|group| group == "*" || is_spared_group(group)) {
        loaded.policy = Arc::new(Sparing(Arc::clone(&loaded.policy)));
    }
}

fn is_spared_group(group: &str) -> bool {
    format_of_group(group).is_some() || ReportApi::has_group(group)
}

/// Teams have policies on what an exception may say, and no repair needs a new one.
fn is_spared(request: &Request<'_>) -> bool {
    let writes_exception =
        request.resource() == "policyexceptions" && request.operation() != Some(Operation::Delete);
    is_spared_group(request.api_group()) && !writes_exception
}

struct Sparing(Arc<dyn Policy>);

impl Sparing {
    fn is_due(context: &Context<'_>) -> bool {
        let is_spared = is_spared(context.request());
        if is_spared {
            context.skip(|| "a policy object judges no policy and no report".to_owned());
        }
        !is_spared
    }
}

impl Policy for Sparing {
    fn declare(&self) -> Declaration {
        self.0.declare()
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        if Self::is_due(context) { self.0.mutate(context, edits) } else { Ok(()) }
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        if Self::is_due(context) { self.0.validate(context) } else { Ok(()) }
    }
}
