//! HorizontalPodAutoscalers.

use crate::field::{FaultKind, Field};
use crate::json::Json;
use crate::kubernetes::Check::{
    self, All, Each, IfSet, Int, Is, NotEmpty, Object, Opt, Present, Req, With,
};
use crate::kubernetes::Form::{Like, OneOf};
use crate::kubernetes::change::Change;
use crate::kubernetes::names::{LABEL, PATH_SEGMENT};
use crate::kubernetes::{Gate, resources};
use crate::schema::KubernetesVersion;

pub(super) const V1: Check = Object(&[(
    "spec",
    All(&[SPEC, Object(&[("targetCPUUtilizationPercentage", IfSet(&Check::POSITIVE))])]),
)]);

pub(super) const V2: Check = Object(&[(
    "spec",
    All(&[
        SPEC,
        Object(&[
            ("metrics", Each(&With(metric))),
            ("behavior", Object(&[("scaleUp", SCALING), ("scaleDown", SCALING)])),
        ]),
    ]),
)]);

const SPEC: Check = All(&[
    Object(&[("maxReplicas", Check::POSITIVE), ("scaleTargetRef", REFERENCE)]),
    With(|spec| {
        let most = spec.get("maxReplicas");
        if most.as_i64() > Some(0) && most.as_i64() < spec.get("minReplicas").as_i64() {
            most.invalid("must be at least minReplicas");
        }
    }),
]);

const SEGMENT: Check = All(&[Req, Opt(PATH_SEGMENT)]);
const REFERENCE: Check = Object(&[
    (
        "apiVersion",
        Opt(Like("a version, or a group and a version", |api_version| {
            api_version.matches('/').count() < 2
        })),
    ),
    ("kind", SEGMENT),
    ("name", SEGMENT),
]);

const SCALING: Check = Object(&[
    ("stabilizationWindowSeconds", Int(0, 3600)),
    ("selectPolicy", IfSet(&Is(OneOf(&["Max", "Min", "Disabled"])))),
    (
        "policies",
        All(&[
            NotEmpty,
            Each(&Object(&[
                ("type", Is(OneOf(&["Pods", "Percent"]))),
                ("value", Check::POSITIVE),
                ("periodSeconds", Int(1, 1800)),
            ])),
        ]),
    ),
]);

const METRIC: (&str, Check) = ("metric", Object(&[("name", SEGMENT)]));

const AMOUNT: Check = With(|amount| {
    if amount.as_quantity().is_some_and(|quantity| !quantity.is_positive()) {
        amount.invalid("must be greater than 0");
    }
});

const TARGET: Check = Object(&[
    ("type", Is(OneOf(&["Utilization", "Value", "AverageValue"]))),
    ("value", AMOUNT),
    ("averageValue", AMOUNT),
    ("averageUtilization", IfSet(&Check::POSITIVE)),
]);

const RESOURCE_TARGETS: &[&str] = &["averageUtilization", "averageValue"];

/// For each type of metric: the member that describes it, that member's rules, and the members of
/// its target of which one is needed.
const SOURCES: [(&str, &str, Check, &[&str]); 5] = [
    ("Resource", "resource", Object(&[("name", Req)]), RESOURCE_TARGETS),
    (
        "ContainerResource",
        "containerResource",
        Object(&[("name", Is(resources::NAME)), ("container", Is(LABEL))]),
        RESOURCE_TARGETS,
    ),
    ("Pods", "pods", Object(&[METRIC]), &["averageValue"]),
    (
        "Object",
        "object",
        Object(&[METRIC, ("describedObject", REFERENCE)]),
        &["value", "averageValue"],
    ),
    ("External", "external", Object(&[METRIC]), &["value", "averageValue"]),
];

pub(super) fn check(autoscaler: Change<'_>) {
    let spec = autoscaler.get("spec");
    let target = spec.get("scaleTargetRef");
    let is_new_target = target.get("apiVersion").is_changed() || target.get("kind").is_changed();
    if is_new_target && autoscaler.version >= KubernetesVersion(34) {
        names_group(target.new);
    }
    least_replicas(autoscaler);
    if autoscaler.has(Gate::HpaConfigurableTolerance) {
        for direction in ["scaleUp", "scaleDown"] {
            let tolerance = spec.new.get("behavior").get(direction).get("tolerance");
            if tolerance.as_quantity().is_some_and(|amount| amount.is_negative()) {
                tolerance.invalid("must not be negative");
            }
        }
    }
}

fn least_replicas(autoscaler: Change<'_>) {
    let spec = autoscaler.get("spec");
    let least = spec.get("minReplicas");
    if least.new.as_i64() != Some(0) {
        return IfSet(&Check::POSITIVE).apply(least.new);
    }
    if !autoscaler.has(Gate::HpaScaleToZero) && least.old.and_then(Json::as_i64) != Some(0) {
        let since = Gate::HpaScaleToZero.since();
        return least.new.invalid(format_args!("must be at least 1 before Kubernetes {since}"));
    }
    // Without pods, only a metric from elsewhere can call for new ones. In `autoscaling/v1` such
    // metrics are in an annotation, which is not read.
    let annotations = autoscaler.new.get("metadata").get("annotations");
    let is_annotated = annotations.key("autoscaling.alpha.kubernetes.io/metrics").is_set();
    let mut types = spec.new.get("metrics").items().map(|metric| metric.get("type").text());
    if !is_annotated && !types.any(|kind| kind == "Object" || kind == "External") {
        least.new.forbid("may be 0 only with a metric of the type Object or External");
    }
}

fn names_group(target: Field<'_>) {
    let api_version = target.get("apiVersion");
    let has_group = api_version.text().split_once('/').is_some_and(|(group, _)| !group.is_empty());
    if !has_group && target.get("kind").text() != "ReplicationController" {
        api_version.invalid("must name the group of the target, as in apps/v1");
    }
}

fn metric(metric: Field<'_>) {
    Is(OneOf(&["Resource", "ContainerResource", "Pods", "Object", "External"]))
        .apply(metric.get("type"));
    let given = metric.get("type").text();
    if SOURCES.iter().all(|source| source.0 != given) {
        return;
    }
    for (kind, member, check, targets) in SOURCES {
        let source = metric.get(member);
        if kind != given {
            source.forbid(format_args!("may be set only if the type is {kind}"));
            continue;
        }
        Present.apply(source);
        let Some(target) = source.get("target").if_set() else { continue };
        check.apply(source);
        TARGET.apply(target);
        match targets.iter().filter(|name| target.get(name).is_set()).count() {
            0 => target.fault(FaultKind::Required, format_args!("needs {}", targets.join(" or "))),
            2 if kind != "Object" => {
                target.forbid(format_args!("may have only one of {}", targets.join(" or ")))
            }
            _ => {}
        }
    }
}
