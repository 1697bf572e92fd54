//! What an object may not do when Doorward enforces it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use doorward_engine::policy::{BindingId, Context, Declaration, Phase, Policy, Rule, Scope};
use doorward_object::field::{Edits, Fault};
use doorward_object::review::Operation;
use doorward_object::schema::ReportApi;
use serde_json::json;

use super::kinds::{format_of_group, is_followed_and_namespaced};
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

/// Keeps a policy from blocking the repair or the removal of itself, of a policy that protects it, or of
/// a report. Fails if the policy is then left with nothing to judge.
pub(super) fn spare_policies(loaded: &mut LoadedPolicy) -> Result<(), String> {
    let is_of_tenant = loaded.document.unit.tenant().is_some();
    let may_meet = |group: &String| {
        group == "*" || ReportApi::has_group(group) || format_of_group(group).is_some()
    };
    if !rules(&loaded.declaration).flat_map(|rule| &rule.api_groups).any(may_meet) {
        return Ok(());
    }
    // Otherwise those writes would still fail while Doorward is down.
    Arc::make_mut(&mut loaded.declaration).change_rules(|rule| without_spared(rule, is_of_tenant));
    loaded.policy = Arc::new(Sparing { policy: Arc::clone(&loaded.policy), is_of_tenant });
    match rules(&loaded.declaration).next() {
        Some(_) => Ok(()),
        None => Err("it matches only reports, or the updates and deletions of policies, which no policy object may block; give it as a file".to_owned()),
    }
}

/// A cluster's policy may still guard the namespaced ones and the exceptions, since it needs neither.
fn is_spared(group: &str, resource: &str, operation: Operation, is_of_tenant: bool) -> bool {
    let is_followed = is_followed_and_namespaced(group, resource)
        .is_some_and(|is_namespaced| is_of_tenant || !is_namespaced);
    ReportApi::has_group(group)
        || is_followed && matches!(operation, Operation::Update | Operation::Delete)
}

/// A wildcard stays, since a rule cannot say "all but these".
fn without_spared(rule: Rule, is_of_tenant: bool) -> Vec<Rule> {
    let pairs = || {
        rule.api_groups
            .iter()
            .flat_map(|group| rule.resources.iter().map(move |resource| (group, resource)))
    };
    let operations_for = |(group, resource): (&String, &String)| {
        let operations = rule.operations.iter().copied();
        Vec::from_iter(
            operations.filter(|&operation| !is_spared(group, resource, operation, is_of_tenant)),
        )
    };
    if pairs().all(|pair| operations_for(pair) == rule.operations) {
        return vec![rule];
    }
    let each = rule.api_groups.iter().flat_map(|group| {
        let mut by_operations = Vec::<Rule>::new();
        for resource in &rule.resources {
            let operations = operations_for((group, resource));
            match by_operations.iter_mut().find(|known| known.operations == operations) {
                Some(known) => known.resources.push(resource.clone()),
                None => by_operations.push(Rule {
                    api_groups: vec![group.clone()],
                    resources: vec![resource.clone()],
                    operations,
                    ..rule.clone()
                }),
            }
        }
        by_operations
    });
    each.filter(|rule| !rule.operations.is_empty()).collect()
}

struct Sparing {
    policy: Arc<dyn Policy>,
    is_of_tenant: bool,
}

impl Sparing {
    fn is_due(&self, context: &Context<'_>) -> bool {
        let request = context.request();
        let is_spared = request.operation().is_some_and(|operation| {
            is_spared(request.api_group(), request.resource(), operation, self.is_of_tenant)
        });
        if is_spared {
            context.skip(|| {
                "no policy object may block this change of a policy or a report".to_owned()
            });
        }
        !is_spared
    }
}

impl Policy for Sparing {
    fn declare(&self) -> Declaration {
        self.policy.declare()
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        if self.is_due(context) { self.policy.mutate(context, edits) } else { Ok(()) }
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        if self.is_due(context) { self.policy.validate(context) } else { Ok(()) }
    }
}
