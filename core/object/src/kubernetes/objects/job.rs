//! Jobs and CronJobs.

use super::cron::TIME_ZONE;
use super::workload::{check_template, selects_template};
use crate::field::{FaultKind, Field};
use crate::json::Json;
use crate::kubernetes::Check::{
    self, All, AtMost, Each, ExactlyOne, IfSet, Is, NotEmpty, Object, With,
};
use crate::kubernetes::Form::{Like, OneOf};
use crate::kubernetes::change::Change;
use crate::kubernetes::container::all_containers;
use crate::kubernetes::names::{self, DOMAIN_PATH, QUALIFIED_NAME};
use crate::kubernetes::{Gate, LabelSelector};
use crate::schema::KubernetesVersion;
use crate::text;

const COUNT: Check = IfSet(&Check::Int(0, i64::MAX));

/// The most pods that an indexed Job may run at once, and the most indexes that may fail.
const MAX_INDEXES: i64 = 100_000;

const SPEC: Check = Object(&[
    ("activeDeadlineSeconds", COUNT),
    ("backoffLimit", COUNT),
    ("backoffLimitPerIndex", COUNT),
    ("completionMode", IfSet(&Is(OneOf(&["NonIndexed", "Indexed"])))),
    ("completions", COUNT),
    ("managedBy", IfSet(&All(&[Is(DOMAIN_PATH), Check::AtMostBytes(63)]))),
    ("maxFailedIndexes", IfSet(&Check::Int(0, MAX_INDEXES))),
    ("parallelism", COUNT),
    ("podFailurePolicy", Object(&[("rules", All(&[AtMost(20), Each(&FAILURE_RULE)]))])),
    ("podReplacementPolicy", IfSet(&Is(OneOf(&["Failed", "TerminatingOrFailed"])))),
    ("successPolicy", Object(&[("rules", All(&[NotEmpty, AtMost(20)]))])),
    ("ttlSecondsAfterFinished", COUNT),
]);

const FAILURE_RULE: Check = All(&[
    Object(&[("action", Is(OneOf(&["Count", "FailIndex", "FailJob", "Ignore"])))]),
    ExactlyOne(&[
        (
            "onExitCodes",
            All(&[
                Object(&[
                    ("operator", Is(OneOf(&["In", "NotIn"]))),
                    ("values", All(&[NotEmpty, AtMost(255)])),
                ]),
                With(exit_codes_rise),
            ]),
        ),
        (
            "onPodConditions",
            All(&[
                AtMost(20),
                Each(&Object(&[
                    ("type", Is(QUALIFIED_NAME)),
                    ("status", Is(OneOf(&["True", "False", "Unknown"]))),
                ])),
            ]),
        ),
    ]),
]);

pub(super) const NEW_CRON_JOB: Check = Object(&[(
    "metadata",
    Object(&[(
        "name",
        Is(Like("at most 52 characters, which leaves room for a Job's suffix", |name| {
            name.len() <= 52
        })),
    )]),
)]);

pub(super) fn check(job: Field<'_>, version: KubernetesVersion) {
    let spec = job.get("spec");
    let name = job.get("metadata").get("name");
    check_spec(spec, version);
    selects_template(spec);
    if !spec.get("manualSelector").is_true() {
        has_generated_labels(job);
    }
    let last = spec.get("completions").as_i64().unwrap_or(0).saturating_sub(1);
    if is_indexed(spec) && last >= 0 && !names::is_label(&format!("{}-{last}", name.text())) {
        name.invalid(
            "must be a DNS label even with '-' and the last index, since that is a pod's host name",
        );
    }
}

pub(super) fn check_cron_job(cron_job: Field<'_>, version: KubernetesVersion) {
    let spec = cron_job.get("spec");
    Object(&[
        ("concurrencyPolicy", Is(OneOf(&["Allow", "Forbid", "Replace"]))),
        ("failedJobsHistoryLimit", COUNT),
        ("startingDeadlineSeconds", COUNT),
        ("successfulJobsHistoryLimit", COUNT),
        ("timeZone", IfSet(&Is(TIME_ZONE))),
    ])
    .apply(spec);
    let job = spec.get("jobTemplate").get("spec");
    check_spec(job, version);
    job.get("selector").forbid("may not be set, since each Job gets its own");
    if job.get("manualSelector").is_true() {
        job.get("manualSelector").forbid("may not be true in a CronJob");
    }
}

pub(super) fn update(job: Change<'_>) {
    let spec = job.get("spec");
    for name in [
        "backoffLimitPerIndex",
        "completionMode",
        "managedBy",
        "podFailurePolicy",
        "selector",
        "successPolicy",
    ] {
        spec.get(name).keep();
    }
    let completions = spec.get("completions");
    let is_elastic =
        is_indexed(spec.new) && completions.new.as_i64() == spec.new.get("parallelism").as_i64();
    if !is_elastic {
        completions.keep();
    }
    if is_at_rest(job) {
        spec.get("template").get("metadata").keep_all_but(&["annotations", "labels"]);
        keep_what_runs(spec.get("template").get("spec"));
    } else {
        spec.get("template").keep();
    }
}

/// Whether the stored Job is suspended, and far enough from running that its template may change.
fn is_at_rest(job: Change<'_>) -> bool {
    let status = job.get("status");
    let is_suspended = job.get("spec").get("suspend").old.and_then(Json::as_bool) == Some(true);
    let has_started = status.get("startTime").old.is_some_and(|time| !time.is_null());
    if !job.has(Gate::MutableSchedulingDirectivesForSuspendedJobs) {
        return is_suspended && !has_started;
    }
    let has_stopped =
        status.get("conditions").old.into_iter().flat_map(Json::items).any(|condition| {
            ["type", "status"].map(|name| condition.find_str(&[name]).unwrap_or_default())
                == ["Suspended", "True"]
        });
    let has_pods = status.get("active").old.and_then(Json::as_i64) > Some(0);
    is_suspended && (!has_started || has_stopped) && !has_pods
}

/// A suspended Job may still be told where its pods are to run, and in later releases what they
/// request.
fn keep_what_runs(pod: Change<'_>) {
    let mut free = vec!["affinity", "nodeSelector", "schedulingGates", "tolerations"];
    for name in ["containers", "initContainers"] {
        if pod.has(Gate::MutablePodResourcesForSuspendedJobs) && pod.get(name).has_same_length() {
            for container in pod.get(name).items() {
                container.keep_all_but(&["resources"]);
            }
            free.push(name);
        }
    }
    pod.keep_all_but(&free);
    pod.get("affinity").get("podAffinity").keep();
    pod.get("affinity").get("podAntiAffinity").keep();
}

fn is_indexed(spec: Field<'_>) -> bool {
    spec.get("completionMode").text() == "Indexed"
}

fn check_spec(spec: Field<'_>, version: KubernetesVersion) {
    SPEC.apply(spec);
    check_template(spec.get("template"), None, version);
    let restart = spec.get("template").get("spec").get("restartPolicy");
    let has_failure_policy = spec.get("podFailurePolicy").is_set();
    match &*restart.text() {
        "Always" => {
            restart.fault(FaultKind::Required, "must be set to OnFailure or Never in a Job")
        }
        "OnFailure" if has_failure_policy => {
            restart.invalid("must be Never, since podFailurePolicy is set")
        }
        _ => {}
    }
    if has_failure_policy && spec.get("podReplacementPolicy").text() == "TerminatingOrFailed" {
        spec.get("podReplacementPolicy").invalid("must be Failed, since podFailurePolicy is set");
    }
    failure_rules_fit(spec);
    if is_indexed(spec) {
        check_indexes(spec);
    } else {
        for name in ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"] {
            spec.get(name).forbid("needs completionMode to be Indexed");
        }
    }
}

/// Without a manual selector the API server adds labels, and the author's own must agree with them.
fn has_generated_labels(job: Field<'_>) {
    let metadata = job.get("metadata");
    let spec = job.get("spec");
    let labels = spec.get("template").get("metadata").get("labels");
    let mut generated = Vec::new();
    for prefix in ["", "batch.kubernetes.io/"] {
        for (key, member) in [("controller-uid", "uid"), ("job-name", "name")] {
            let key = format!("{prefix}{key}");
            let value = metadata.get(member).text();
            if labels.key(key.clone()).text() != value {
                labels.key(key.clone()).invalid(format_args!(
                    "must be the Job's own {member}, unless manualSelector is true"
                ));
            }
            generated.push((key, value));
        }
    }
    let selector = spec.get("selector");
    let valid = selector.json().and_then(|json| Field::read_apart(json, LabelSelector::read));
    let label =
        |key: &str| generated.iter().find(|(name, _)| *name == key).map(|(_, value)| value.clone());
    if valid.is_some_and(|selector| !selector.matches(label)) {
        selector.invalid("is generated, unless manualSelector is true");
    }
}

fn exit_codes_rise(requirement: Field<'_>) {
    let mut last = None;
    for code in requirement.get("values").items() {
        if code.as_i64() == Some(0) && requirement.get("operator").text() == "In" {
            code.invalid("may not be 0, since the operator is In");
        } else if last.is_some() && code.as_i64() <= last {
            code.invalid("must be greater than the code before it");
        }
        last = code.as_i64();
    }
}

fn failure_rules_fit(spec: Field<'_>) {
    let pod = spec.get("template").get("spec");
    for rule in spec.get("podFailurePolicy").get("rules").items().take(21) {
        if rule.get("action").text() == "FailIndex" && !spec.get("backoffLimitPerIndex").is_set() {
            rule.get("action").invalid("may be FailIndex only beside backoffLimitPerIndex");
        }
        let name = rule.get("onExitCodes").get("containerName");
        if name.is_set()
            && all_containers(pod).all(|container| container.get("name").text() != name.text())
        {
            name.invalid(format_args!("there is no container {}", text::quoted(&name.text())));
        }
    }
}

fn check_indexes(spec: Field<'_>) {
    let parallelism = spec.get("parallelism");
    let most_failed = spec.get("maxFailedIndexes");
    let is_per_index = spec.get("backoffLimitPerIndex").is_set();
    if !is_per_index {
        most_failed.forbid("needs backoffLimitPerIndex");
    }
    let Some(completions) = spec.get("completions").as_i64() else {
        return spec
            .get("completions")
            .fault(FaultKind::Required, "is required, since completionMode is Indexed");
    };
    if most_failed.as_i64() > Some(completions) {
        most_failed.invalid("must be at most completions");
    }
    let mut most = MAX_INDEXES;
    if is_per_index && completions > MAX_INDEXES {
        most = MAX_INDEXES / 10;
        Check::Present.apply(most_failed);
        if most_failed.as_i64() > Some(most) {
            most_failed.invalid(format_args!("must be at most {most} with this many completions"));
        }
    }
    if parallelism.as_i64() > Some(most) {
        parallelism.invalid(format_args!("must be at most {most} in this indexed Job"));
    }
    for rule in spec.get("successPolicy").get("rules").items() {
        check_success_rule(rule, completions);
    }
}

fn check_success_rule(rule: Field<'_>, completions: i64) {
    let indexes = rule.get("succeededIndexes");
    let count = rule.get("succeededCount");
    if !indexes.is_set() && !count.is_set() {
        rule.fault(FaultKind::Required, "needs succeededIndexes or succeededCount");
    }
    let mut most = completions;
    if let Some(given) = indexes.as_str() {
        match count_indexes(&given, completions) {
            Some(total) => most = total,
            None => indexes.invalid("must be rising indexes below completions, such as 1,3-5"),
        }
    }
    IfSet(&Check::NOT_NEGATIVE).apply(count);
    if count.as_i64() > Some(most) {
        count.invalid(format_args!("must be at most {most}, the number of indexes"));
    }
}

fn count_indexes(given: &str, completions: i64) -> Option<i64> {
    let mut total = 0;
    let mut last = -1;
    for interval in given.split_terminator(',') {
        let (from, to) = interval.split_once('-').unwrap_or((interval, interval));
        let from: i64 = from.parse().ok()?;
        let to: i64 = to.parse().ok()?;
        if from <= last || to < from || to >= completions || to == from && interval.contains('-') {
            return None;
        }
        (total, last) = (total + to - from + 1, to);
    }
    (!given.ends_with(',')).then_some(total)
}
