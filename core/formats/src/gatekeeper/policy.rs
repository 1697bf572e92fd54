//! Gives a load the policy of one constraint, from an earlier load if nothing has changed.

use std::any::Any;
use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::{Phase, Rule};
use doorward_object::field::{Fault, FaultKind};
use doorward_rego::Program;

use super::join::{EnforcementPoint, Joined};
use super::rego::{RegoPolicy, Synced, lint};
use super::template::Code;
use super::{AddedConstraint, AddedTemplate};
use crate::cache::{Fingerprint, Summary};
use crate::cel_policy::CelPolicy;
use crate::cel_policy::examine::severity_of;
use crate::load::{Load, TestTraits, at_name};
use crate::{Blame, LoadedPolicy, Purpose, Severity};

/// Adds the policy, or reports why the constraint does not suit its template.
pub(super) fn add(constraint: &AddedConstraint, template: &AddedTemplate, load: &mut Load<'_>) {
    match &template.compiled.code {
        Code::Cel(_) => {
            if let Some(policy) = policy_of(constraint, template, "", load, |policy| policy) {
                load.add_cel_policy(policy, &constraint.info, true);
            }
        }
        Code::Rego(program) => add_in_rego(constraint, template, program, load),
    }
}

fn add_in_rego(
    constraint: &AddedConstraint,
    template: &AddedTemplate,
    program: &Arc<Program>,
    load: &mut Load<'_>,
) {
    let info = &constraint.info;
    let cluster = load.options.cluster;
    let synced = match load.options.purpose {
        // Each case of a suite gives the whole inventory.
        Purpose::Test => Ok(Synced::default()),
        _ => Synced::of(program, template.object.json(), &load.gatekeeper, cluster.release),
    };
    let synced = match synced {
        Ok(synced) => synced,
        Err(problem) => {
            let fault = Fault::new(FaultKind::Invalid, ["kind"], problem);
            return load.report(info, Severity::Invalid, Blame::Combination, fault);
        }
    };
    if load.options.purpose != Purpose::Test {
        for gap in synced.gaps(program) {
            load.warn(info, Fault::new(FaultKind::Invalid, ["kind"], gap));
        }
    }
    if load.is_lint() {
        for warning in
            lint::advice(program, template.object.json(), constraint.object.json(), cluster)
        {
            load.warn(info, warning);
        }
    }
    let kinds = format!("{synced:?}");
    let finish = |policy| RegoPolicy::new(policy, Arc::clone(program), synced);
    let Some(policy) = policy_of(constraint, template, &kinds, load, finish) else { return };
    load.warn_if_idle(&policy.constraint, info);
    load.add_policy(LoadedPolicy {
        declaration: Arc::clone(&policy.declaration),
        document: Arc::clone(info),
        in_tests: TestTraits {
            phase: Phase::Validate,
            has_selector: false,
            is_scored: true,
            classic: None,
        },
        policy,
    });
}

/// `extra` stands for what `finish` adds to the policy.
fn policy_of<P: Any + Send + Sync>(
    AddedConstraint { info, object }: &AddedConstraint,
    template: &AddedTemplate,
    extra: &str,
    load: &mut Load<'_>,
    finish: impl FnOnce(CelPolicy) -> P,
) -> Option<Arc<P>> {
    let cluster = load.options.cluster;
    let point = match load.options.purpose {
        Purpose::Admission | Purpose::Deployed | Purpose::Lint => EnforcementPoint::Admission,
        Purpose::Test => EnforcementPoint::Gator,
    };
    let joined = Joined::new(object.json(), template.object.json(), cluster, point);
    // A program that registers webhooks fails on such a rule by itself, and other programs need no
    // rules.
    if load.is_lint() && joined.idle().is_none() && joined.rules.iter().any(Rule::has_any_resource)
    {
        load.warn(info, at_name("the constraint names no kind, so a webhook for it needs registration.allow_wildcards"));
    }
    let parts =
        [joined.fingerprint(&info.full_name), template.fingerprint, Fingerprint::of([extra])];
    let fingerprint = Fingerprint::of(parts);
    if let Some((unchanged, summary)) = load.cache.get(fingerprint) {
        return load.charge(info, &summary.bill).then_some(unchanged);
    }
    match joined.into_policy(&info.full_name, &template.compiled, cluster) {
        Ok((policy, mut own)) => {
            let policy = Arc::new(finish(policy));
            own.memory += 2 * extra.len();
            let summary =
                Arc::new(Summary { bill: Bill { own, ..Bill::default() }, ..Summary::default() });
            load.cache.insert(fingerprint, &policy, &summary);
            load.charge(info, &summary.bill).then_some(policy)
        }
        Err(faults) => {
            // Checking the parameters has taken as long as for a constraint that loads.
            let own = template.compiled.usage_of_refusal(&faults);
            for fault in faults {
                load.report(info, severity_of(&fault), Blame::Combination, fault);
            }
            load.charge(info, &Bill { own, ..Bill::default() });
            None
        }
    }
}
