//! The writes that no policy object may block, so that a faulty policy can always be repaired.

use std::sync::Arc;

use doorward_engine::policy::{Context, Declaration, Policy, Rule};
use doorward_object::field::{Edits, Fault};
use doorward_object::review::Operation;
use doorward_object::schema::{BuiltIn, ReportApi};

use super::confine::rules;
use super::kinds::{followed, format_of_group, is_followed_and_namespaced};
use crate::LoadedPolicy;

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
    let declaration = Arc::make_mut(&mut loaded.declaration);
    declaration.change_rules(|rule| without_spared(rule, is_of_tenant));
    // A condition costs each matching write some time, so one on the `pods` of any group gets none.
    let may_match_spared = |rule: &Rule| {
        let has_wildcard =
            rule.api_groups.iter().chain(&rule.resources).any(|name| name.contains('*'));
        has_wildcard
            && rule.api_groups.iter().any(may_meet)
            && !rule.resources.iter().all(|name| is_built_in(name))
    };
    if rules(declaration).any(may_match_spared) {
        declaration.traits.spared = spared_rules(is_of_tenant);
    }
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

fn is_built_in(resource: &str) -> bool {
    let plural = resource.split('/').next().unwrap_or_default();
    BuiltIn::all().any(|built_in| built_in.plural == plural)
}

/// All that [`is_spared`], with the subresources.
fn spared_rules(is_of_tenant: bool) -> Vec<Rule> {
    let reports = ReportApi::ALL.iter().map(|api| (api.group, "*"));
    let each = reports.chain(followed()).map(|(group, plural)| {
        let operations = [Operation::Create, Operation::Update, Operation::Delete];
        let operations = operations
            .into_iter()
            .filter(|&operation| is_spared(group, plural, operation, is_of_tenant));
        Rule::new(group, &["*"], &format!("{plural}/*"), &Vec::from_iter(operations))
    });
    each.filter(|rule| !rule.operations.is_empty()).collect()
}

/// A wildcard stays, since a rule cannot say "all but these". The webhook's `matchConditions` say that.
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
