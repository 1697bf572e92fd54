//! The workloads that keep their pods running.

use crate::field::{FaultKind, Field};
use crate::json::Json;
use crate::kubernetes::Check::{self, Each, IfSet, Is, Object, Opt, With};
use crate::kubernetes::Form::OneOf;
use crate::kubernetes::change::Change;
use crate::kubernetes::metadata::LABELS;
use crate::kubernetes::names::LABEL;
use crate::kubernetes::portion::Portion;
use crate::kubernetes::selector::SELECTOR;
use crate::kubernetes::{Gate, LabelSelector, claim, pod};
use crate::schema::KubernetesVersion;

const COUNTS: Check =
    Object(&[("replicas", Check::NOT_NEGATIVE), ("minReadySeconds", Check::NOT_NEGATIVE)]);

const RETENTION: Check = Is(OneOf(&["Retain", "Delete"]));

/// Older releases took more here, and a stored StatefulSet is not held to the newer rules.
pub(super) const NEW_STATEFUL_SET: Check = Object(&[(
    "spec",
    Object(&[
        ("serviceName", Opt(LABEL)),
        ("volumeClaimTemplates", Each(&With(check_claim_template))),
    ]),
)]);

fn check_claim_template(template: Field<'_>) {
    // Each claim becomes a volume of the same name.
    Is(LABEL).apply(template.get("metadata").get("name"));
    claim::check_spec(template.get("spec"));
}

pub(super) fn pod_template(object: Field<'_>, version: KubernetesVersion) {
    check_template(object.get("template"), None, version);
}

pub(super) fn replication_controller(object: Field<'_>, version: KubernetesVersion) {
    let spec = object.get("spec");
    let selector = spec.get("selector");
    let template = spec.get("template");
    COUNTS.apply(spec);
    Check::All(&[Check::Present, LABELS]).apply(selector);
    Check::Present.apply(template);
    if !template.is_set() {
        return;
    }
    let labels = template.get("metadata").get("labels");
    if selector
        .entries()
        .any(|(key, value)| labels.key(key.into_owned()).as_str() != Some(value.text()))
    {
        labels.invalid("must match the selector");
    }
    keeps_running(template, None, version);
}

pub(super) fn replica_set(object: Field<'_>, version: KubernetesVersion) {
    check_spec(object.get("spec"), None, version);
}

pub(super) fn deployment(object: Field<'_>, version: KubernetesVersion) {
    let spec = object.get("spec");
    check_spec(spec, None, version);
    Check::NOT_NEGATIVE.apply(spec.get("revisionHistoryLimit"));
    let deadline = spec.get("progressDeadlineSeconds");
    let ready = spec.get("minReadySeconds").as_i64();
    if deadline.as_i64().is_some_and(|deadline| deadline <= ready.unwrap_or(0).max(0)) {
        deadline.invalid("must be greater than minReadySeconds");
    }
    let strategy = spec.get("strategy");
    Is(OneOf(&["RollingUpdate", "Recreate"])).apply(strategy.get("type"));
    let rolling = strategy.get("rollingUpdate");
    match &*strategy.get("type").text() {
        "Recreate" => rolling.forbid("may not be set, since the type is Recreate"),
        "RollingUpdate" => {
            let unavailable = Portion::of_whole(rolling.get("maxUnavailable"));
            if unavailable.is_zero() & Portion::read(rolling.get("maxSurge")).is_zero() {
                rolling.get("maxUnavailable").invalid("may not be 0 while maxSurge is 0");
            }
        }
        _ => {}
    }
}

pub(super) fn daemon_set(object: Field<'_>, version: KubernetesVersion) {
    let spec = object.get("spec");
    check_spec(spec, None, version);
    Check::NOT_NEGATIVE.apply(spec.get("revisionHistoryLimit"));
    let strategy = spec.get("updateStrategy");
    Is(OneOf(&["RollingUpdate", "OnDelete"])).apply(strategy.get("type"));
    if strategy.get("type").text() == "RollingUpdate" {
        let [unavailable, surge] =
            ["maxUnavailable", "maxSurge"].map(|name| strategy.get("rollingUpdate").get(name));
        match [unavailable, surge].map(|field| Portion::of_whole(field).is_zero()) {
            [true, true] => unavailable.invalid("may not be 0 while maxSurge is 0"),
            [false, false] => surge.invalid("must be 0 unless maxUnavailable is 0"),
            _ => {}
        }
    }
}

pub(super) fn stateful_set(object: Field<'_>, version: KubernetesVersion) {
    let spec = object.get("spec");
    check_spec(spec, Some(spec.get("volumeClaimTemplates")), version);
    Object(&[
        ("podManagementPolicy", Is(OneOf(&["OrderedReady", "Parallel"]))),
        (
            "persistentVolumeClaimRetentionPolicy",
            Object(&[("whenDeleted", RETENTION), ("whenScaled", RETENTION)]),
        ),
        ("ordinals", Object(&[("start", Check::NOT_NEGATIVE)])),
        (
            "updateStrategy",
            Object(&[
                ("type", Is(OneOf(&["RollingUpdate", "OnDelete"]))),
                ("rollingUpdate", Object(&[("partition", IfSet(&Check::NOT_NEGATIVE))])),
            ]),
        ),
    ])
    .apply(spec);
    let strategy = spec.get("updateStrategy");
    if strategy.get("type").text() == "OnDelete" {
        strategy.get("rollingUpdate").forbid("may not be set, since the type is OnDelete");
    }
}

pub(super) fn most_unavailable(stateful_set: Change<'_>) {
    let rolling = stateful_set.new.get("spec").get("updateStrategy").get("rollingUpdate");
    let most = rolling.get("maxUnavailable");
    if stateful_set.has(Gate::MaxUnavailableStatefulSet)
        && most.is_set()
        && Portion::of_whole(most).is_zero()
    {
        most.invalid("may not be 0");
    }
}

pub(super) fn keep_selector(object: Change<'_>) {
    object.get("spec").get("selector").keep();
}

pub(super) fn update_stateful_set(object: Change<'_>) {
    object.get("spec").keep_all_but(&[
        "minReadySeconds",
        "ordinals",
        "persistentVolumeClaimRetentionPolicy",
        "replicas",
        "revisionHistoryLimit",
        "template",
        "updateStrategy",
    ]);
}

fn check_spec(spec: Field<'_>, claims: Option<Field<'_>>, version: KubernetesVersion) {
    COUNTS.apply(spec);
    let selector = spec.get("selector");
    // Decoding has dropped an empty `matchLabels` and an empty `matchExpressions`.
    if selector.json().is_some_and(Json::is_empty) {
        selector.invalid("may not be empty");
    }
    selects_template(spec);
    keeps_running(spec.get("template"), claims, version);
}

/// Checks that a workload has a valid selector, which matches the labels of its template.
pub(super) fn selects_template(spec: Field<'_>) {
    let selector = spec.get("selector");
    let labels = spec.get("template").get("metadata").get("labels");
    let Some(written) = selector.json().filter(|json| !json.is_null()) else {
        return selector.report_missing();
    };
    match Field::read_apart(written, LabelSelector::read) {
        Some(valid) if !valid.matches(|key| labels.json()?.find_str(&[key])) => {
            labels.invalid(format_args!("must match the selector, which is {valid}"));
        }
        Some(_) => {}
        None => SELECTOR.apply(selector),
    }
}

pub(super) fn check_template(
    template: Field<'_>,
    claims: Option<Field<'_>>,
    version: KubernetesVersion,
) {
    pod::check_template(template, claims, version);
    template.get("spec").get("ephemeralContainers").forbid("may not be set in a template");
}

fn keeps_running(template: Field<'_>, claims: Option<Field<'_>>, version: KubernetesVersion) {
    check_template(template, claims, version);
    let spec = template.get("spec");
    if matches!(&*spec.get("restartPolicy").text(), "OnFailure" | "Never") {
        spec.get("restartPolicy")
            .fault(FaultKind::NotSupported, "must be Always in this kind of workload");
    }
    spec.get("activeDeadlineSeconds").forbid("may not be set in this kind of workload");
}
