//! Warnings about pods and workloads. Each kind has its own idea of when an update repeats the
//! warnings about its template.

use std::collections::HashMap;

use super::{metadata, pod, storage};
use crate::field::Field;
use crate::json::Json;
use crate::kubernetes::change::Change;
use crate::schema::KubernetesVersion;

/// No update of a pod gets a warning.
pub(super) fn pod(write: Change<'_>) {
    if write.old.is_some() {
        return;
    }
    metadata::host_name(write);
    pod::check(write.new);
    // Windows has no AppArmor, so the annotations of such a pod are not looked at.
    if write.new.get("spec").get("os").get("name").text() != "windows" {
        pod::app_armor_annotations(write.new);
    }
}

fn template(template: Field<'_>) {
    pod::check(template);
    pod::app_armor_annotations(template);
}

fn template_if_changed(part: Change<'_>) {
    if part.is_changed() {
        template(part.new);
    }
}

pub(super) fn pod_template(write: Change<'_>) {
    template_if_changed(write.get("template"));
}

pub(super) fn daemon_set(write: Change<'_>) {
    template_if_changed(write.get("spec").get("template"));
}

pub(super) fn replica_set(write: Change<'_>) {
    metadata::host_name(write);
    if write.get("spec").is_changed() {
        template(write.new.get("spec").get("template"));
    }
}

/// On an update the API server looks at the stored template, so a changed one gets no warnings.
pub(super) fn replication_controller(write: Change<'_>) {
    if write.old.is_none() || !write.get("spec").get("template").is_changed() {
        replica_set(write);
    }
}

/// A Deployment hands its annotations on, so a change to them counts like one to its `spec`.
pub(super) fn deployment(write: Change<'_>) {
    metadata::host_name(write);
    if write.get("spec").is_changed() || has_other_annotations(write) {
        template(write.new.get("spec").get("template"));
    }
}

/// An apply keeps the annotations that others have added, so only the manifest's own count.
fn has_other_annotations(write: Change<'_>) -> bool {
    let annotations = write.get("metadata").get("annotations");
    let old = annotations.old.into_iter().flat_map(Json::members);
    let stored = HashMap::<_, _>::from_iter(old.map(|(key, value)| (key, value.as_str())));
    annotations.new.entries().any(|(key, value)| stored.get(&key) != Some(&value.as_str()))
}

pub(super) fn stateful_set(write: Change<'_>) {
    let spec = write.new.get("spec");
    if write.get("spec").is_changed() {
        template(spec.get("template"));
    }
    for claim in spec.get("volumeClaimTemplates").items() {
        storage::claim_spec(claim.get("spec"));
    }
    let history = spec.get("revisionHistoryLimit");
    if write.version >= KubernetesVersion(34) && history.as_i64().is_some_and(|limit| limit < 0) {
        history.invalid("is negative, so every revision is kept for ever");
    }
}

pub(super) fn job(write: Change<'_>) {
    metadata::host_name(write);
    if write.get("spec").is_changed() {
        job_spec(write.new.get("spec"));
    }
}

pub(super) fn cron_job(write: Change<'_>) {
    metadata::host_name(write);
    if write.get("spec").is_changed() {
        job_spec(write.new.get("spec").get("jobTemplate").get("spec"));
    }
    let schedule = write.new.get("spec").get("schedule");
    if schedule.text().contains("TZ") {
        schedule.invalid("should leave the time zone to spec.timeZone");
    }
}

fn job_spec(spec: Field<'_>) {
    let parallelism = spec.get("parallelism");
    if spec.get("completionMode").text() == "Indexed"
        && spec.get("completions").as_i64() > Some(100_000)
        && parallelism.as_i64() > Some(10_000)
    {
        parallelism.invalid(
            "is above 10000 with over 100000 completions, so the Job may lose track of its indexes",
        );
    }
    template(spec.get("template"));
}
