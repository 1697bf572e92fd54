//! What an object may not ask of the webhooks and of the server's rights.

use std::collections::{HashMap, HashSet};

use doorward_engine::policy::{BindingId, Declaration, Phase, Rule, Scope};
use serde_json::json;

/// What one namespace may add to the webhook configurations, which all policies share and etcd limits.
const MAX_REGISTERED_BYTES: usize = 16 << 10;

pub(super) fn rules(declaration: &Declaration) -> impl Iterator<Item = &Rule> {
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
        // A webhook's `namespaceSelector` does not keep away the objects that are in no namespace.
        declaration.change_rules(|rule| {
            Vec::from_iter(
                (rule.scope != Some(Scope::Cluster))
                    .then_some(Rule { scope: Some(Scope::Namespaced), ..rule }),
            )
        });
        // A webhook's path lists the ids of bindings, so a tenant must not be able to add many.
        for reach in &mut declaration.traits.reaches {
            reach.id = BindingId::new(&format!("/{namespace}"), reach.phase.as_str());
        }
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
