//! Which operations a budget protects against, and how many replicas it counts on.

use doorward_engine::policy::Context;
use doorward_object::field::Field;
use doorward_object::kubernetes::Check::{self, Each, Int, Is};
use doorward_object::kubernetes::Form::{self, OneOf};
use doorward_object::text;

const OPERATIONS: &str = "kruise.io/pub-protect-operations";
const TOTAL: &str = "pub.kruise.io/protect-total-replicas";
const OPERATION: Form = OneOf(&["DELETE", "UPDATE", "EVICT", "RESIZE"]);

pub(super) fn check(context: &Context<'_>, budget: Field<'_>) {
    let spec = budget.get("spec");
    let annotations = budget.get("metadata").get("annotations");
    let is_beta = context.request().version() == "v1beta1";
    let operations = annotations.key(OPERATIONS);
    for item in operations.text().split(',') {
        // Kruise trims the items in v1alpha1 only.
        let item = if is_beta { item } else { item.trim() };
        if item.is_empty() || OPERATION.accepts(item) {
            continue;
        }
        let problem = format!("{} is none of {}", text::quoted(item), OPERATION.expected());
        if is_beta {
            context.warn(format_args!(
                "in the annotation {OPERATIONS}, {problem}, so it protects nothing"
            ));
        } else {
            operations.invalid(problem);
        }
    }
    let mut in_spec = None;
    if is_beta {
        Each(&Is(OPERATION)).apply(spec.get("protectOperations"));
        Int(i32::MIN.into(), Check::INT32_MAX).apply(spec.get("protectTotalReplicas"));
        in_spec = spec.get("protectTotalReplicas").as_i64();
    }
    check_total(context, annotations.key(TOTAL), in_spec);
}

fn check_total(context: &Context<'_>, annotation: Field<'_>, in_spec: Option<i64>) {
    let Some(given) = annotation.as_str() else { return };
    let Ok(total) = given.parse::<i32>() else {
        return annotation
            .invalid(format_args!("{} must be a whole number of 32 bits", text::quoted(&given)));
    };
    if let Some(other) = in_spec.filter(|&other| other != i64::from(total)) {
        annotation.invalid(format_args!("is {total}, but spec.protectTotalReplicas is {other}"));
    }
    if total < 1 {
        context.warn(format_args!(
            "the annotation {TOTAL} is {total}, so the budget may protect no pod"
        ));
    }
}
