//! Checks OpenKruise's PodUnavailableBudgets. A budget must have exactly one target and one amount,
//! its target must never change, and no other budget may cover the same pods.

mod protection;
mod target;

use std::sync::LazyLock;

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_engine::state::Query;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::JsonKind;
use doorward_object::kubernetes::Check::{self, All, Is, Object, Req, With};
use doorward_object::kubernetes::Form::{self, Like};
use doorward_object::kubernetes::selector::SELECTOR;
use doorward_object::review::Operation::{Create, Update};
use doorward_object::schema::Resource;
use doorward_object::text;
use serde::{Deserialize, Serialize};

use target::{Overlap, Reference, Selector, Target};

const GROUP: &str = "policy.kruise.io";
const VERSIONS: &[&str] = &["v1beta1", "v1alpha1"];

static BUDGETS: LazyLock<Resource> = LazyLock::new(|| {
    Resource::new(GROUP, VERSIONS, "PodUnavailableBudget", "podunavailablebudgets")
});

const POD_SELECTOR: Check = All(&[
    SELECTOR,
    With(|selector| {
        if selector.get("matchLabels").entries().next().is_none()
            && selector.get("matchExpressions").items().next().is_none()
        {
            selector.invalid("needs an entry in matchLabels or matchExpressions");
        }
    }),
]);

const API_VERSION: Form = Like("a version, or a group and a version with one '/'", |given| {
    !given.is_empty() && given.matches('/').count() <= 1
});
const REFERENCE: Check = Object(&[("apiVersion", Is(API_VERSION)), ("kind", Req), ("name", Req)]);

const PERCENTAGE: Form =
    Like("a percentage from 0% to 100%, or a number without quotes", |given| {
        let digits = given
            .strip_suffix('%')
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        digits.is_some_and(|digits| digits.parse::<u8>().is_ok_and(|percent| percent <= 100))
    });

#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct PodUnavailableBudget {}

impl Policy for PodUnavailableBudget {
    fn declare(&self) -> Declaration {
        let summary =
            "Checks an OpenKruise PodUnavailableBudget, and denies a second one for the same pods";
        Declaration::new("pod-unavailable-budget", summary)
            .validates(Rule::new(GROUP, VERSIONS, BUDGETS.plural(), &[Create, Update]))
            .reads(BUDGETS.clone())
            .upstream_path("/validate-policy-kruise-io-podunavailablebudget", Phase::Validate)
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let budget = context.object()?;
        let old = (context.request().operation() == Some(Update))
            .then(|| context.old_object())
            .transpose()?;
        let is_kept = || {
            context.is_unchanged(&["spec"]) && context.is_unchanged(&["metadata", "annotations"])
        };
        if context.is_terminating_update() && is_kept() {
            return Ok(());
        }
        let spec = budget.get("spec");
        protection::check(context, budget);
        let faults_before = context.host.report.fault_count();
        match either(spec, "selector", "targetRef") {
            Some(("selector", selector)) => POD_SELECTOR.apply(selector),
            Some((_, reference)) => REFERENCE.apply(reference),
            None => {}
        }
        let has_sound_target = context.host.report.fault_count() == faults_before;
        if let Some((_, amount)) = either(spec, "maxUnavailable", "minAvailable") {
            let is_text = amount.json().is_some_and(|value| value.kind() == JsonKind::String);
            if is_text { Is(PERCENTAGE) } else { Check::NOT_NEGATIVE }.apply(amount);
        }
        if context.request().version() == "v1beta1" {
            POD_SELECTOR.apply(spec.get("ignoredPodSelector"));
        }
        if let Some(old) = old {
            keeps_target(spec, old.get("spec"));
        }
        if has_sound_target && !budget.get("metadata").get("deletionTimestamp").is_set() {
            has_no_rival(context, budget)?;
        }
        Ok(())
    }
}

/// Returns whichever of the two members is set. Reports a fault if neither or both are.
fn either<'a>(
    spec: Field<'a>,
    first: &'static str,
    second: &'static str,
) -> Option<(&'static str, Field<'a>)> {
    match (spec.get(first).if_set(), spec.get(second).if_set()) {
        (Some(field), None) => return Some((first, field)),
        (None, Some(field)) => return Some((second, field)),
        (None, None) => spec
            .get(first)
            .fault(FaultKind::Required, format_args!("is required, unless {second} is set")),
        (Some(_), Some(field)) => field.invalid(format_args!("may not be set beside {first}")),
    }
    None
}

fn keeps_target(spec: Field<'_>, old: Field<'_>) {
    const UNCHANGEABLE: &str = "cannot be changed; create another budget instead";
    if Selector::read(spec.get("selector")) != Selector::read(old.get("selector")) {
        spec.get("selector").invalid(UNCHANGEABLE);
    }
    if Reference::read(spec.get("targetRef")) != Reference::read(old.get("targetRef")) {
        spec.get("targetRef").invalid(UNCHANGEABLE);
    }
}

fn has_no_rival(context: &Context<'_>, budget: Field<'_>) -> Result<(), Fault> {
    let spec = budget.get("spec");
    let name = budget.get("metadata").get("name").text();
    let target = Target::read(spec);
    let field = spec.get("targetRef").if_set().unwrap_or_else(|| spec.get("selector"));
    let mut others =
        context.find(&Query::all(&BUDGETS).in_namespace(&context.request().namespace()))?;
    others.sort_by_cached_key(|other| other.name().into_owned());
    for other in others.iter().filter(|other| other.name() != name) {
        // A stored budget that cannot be read protects no pods, and must not block the rest.
        let overlap = Field::read_apart(other.json(), |other| {
            target.overlap(&Target::read(other.get("spec")))
        });
        let name = || text::quoted(&other.name());
        match overlap.flatten() {
            Some(Overlap::Conflict) => {
                field.invalid(format_args!("the budget {} already covers these pods", name()))
            }
            Some(Overlap::Possible) => {
                context.warn(format_args!("the budget {} may select some of the same pods", name()))
            }
            None => {}
        }
    }
    Ok(())
}
