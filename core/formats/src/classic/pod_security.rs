//! `validate.podSecurity`: Kubernetes' own checks, less the controls that a rule or an exception lifts.

use doorward_jmespath::Error;
use doorward_object::field::{Fault, FaultKind, Field, Mode};
use doorward_object::json::{FieldPath, Json, JsonKind, Step};
use doorward_object::kubernetes::container::all_containers;
use doorward_object::kubernetes::pod_security::{self, Level, Standard, Version};
use doorward_object::work::{Exhausted, Meter};

use super::matching::is_among;
use super::run::Run;
use crate::cel_policy::read::parts::{strings, word};

/// Each control, with the fields that it is about.
const CONTROLS: [(&str, &[&str]); 15] = [
    ("AppArmor", &["appArmorProfile", "annotations"]),
    ("Capabilities", &["capabilities"]),
    ("Host Namespaces", &["hostNetwork", "hostPID", "hostIPC"]),
    ("Host Ports", &["hostPort"]),
    ("HostPath Volumes", &["hostPath"]),
    ("HostProcess", &["hostProcess"]),
    ("Privilege Escalation", &["allowPrivilegeEscalation"]),
    ("Privileged Containers", &["privileged"]),
    ("/proc Mount Type", &["procMount"]),
    ("Running as Non-root", &["runAsNonRoot"]),
    ("Running as Non-root user", &["runAsUser"]),
    ("Seccomp", &["seccompProfile"]),
    ("SELinux", &["seLinuxOptions"]),
    ("Sysctls", &["sysctls"]),
    ("Volume Types", &["volumes"]),
];

pub(super) struct PodSecurity {
    level: Level,
    /// A field is reported for the first of these that it breaks.
    standards: Vec<(Mode, Standard)>,
    exclusions: Vec<Exclusion>,
}

pub(super) struct Exclusion {
    control: String,
    /// Without any it is meant for the pod's own fields, and with some only for those containers' fields.
    images: Vec<String>,
    field: String,
    values: Vec<String>,
}

/// A fault that is not lifted yet.
struct Breach {
    fault: Fault,
    /// The controls that still forbid it. A fault that belongs to none cannot be lifted.
    controls: Vec<&'static str>,
    /// Its field as `restrictedField` names it, and the values there that are not allowed.
    shape: String,
    values: Vec<String>,
}

impl Breach {
    /// A profile that a container names breaks the baseline too, which a blank container does not.
    fn is_like_blank_container(&self) -> bool {
        self.shape.starts_with("spec.containers[")
            && (self.values.is_empty() || !self.controls.contains(&"Seccomp"))
    }
}

/// Where an object of this kind has its pod.
pub(super) fn template_path(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        "Pod" => &[],
        "DaemonSet"
        | "Deployment"
        | "Job"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet" => &["spec", "template"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template"],
        _ => return None,
    })
}

/// Kyverno runs a check also for a version that is older than the check. It runs the baseline's checks
/// also where a restricted one replaces them, so Windows pods are not spared.
fn as_in_kyverno(level: Level, version: Version) -> [(Mode, Standard); 3] {
    const LAST_RESTRICTED_CHECK: u32 = 23;
    const LAST_BASELINE_CHECK: u32 = 34;
    let minor = String::from(version).strip_prefix("v1.").and_then(|minor| minor.parse().ok());
    let at_least = |oldest: u32| {
        let raised = minor.map(|minor: u32| format!("v1.{}", minor.max(oldest)));
        raised.and_then(|raised| Version::try_from(raised).ok()).unwrap_or(version)
    };
    [
        Standard { level, version: at_least(LAST_RESTRICTED_CHECK) },
        Standard { level: Level::Baseline, version: at_least(LAST_RESTRICTED_CHECK) },
        Standard { level: Level::Baseline, version: at_least(LAST_BASELINE_CHECK) },
    ]
    .map(|standard| (Mode::Enforce, standard))
}

impl PodSecurity {
    pub(super) fn read(field: Field<'_>) -> Self {
        field.allow_only(&["level", "version", "exclude"]);
        // Kyverno runs every check unless the level is baseline, so also for privileged.
        let level = match word(field.get("level"), &["privileged", "baseline", "restricted"], None)
        {
            "baseline" => Level::Baseline,
            _ => Level::Restricted,
        };
        let version = field.get("version").as_str().and_then(|given| {
            Version::try_from(given.into_owned())
                .map_err(|problem| field.get("version").invalid(problem))
                .ok()
        });
        let mut standards = Vec::from(as_in_kyverno(level, version.unwrap_or_default()));
        standards.dedup();
        Self { level, standards, exclusions: Exclusion::read_all(field.get("exclude")) }
    }

    /// The faults that neither the rule's own exclusions nor the `further` ones lift.
    pub(super) fn faults(
        &self,
        run: &Run<'_>,
        object: Json<'_>,
        further: &[&Exclusion],
    ) -> Result<Vec<Fault>, Error> {
        let path = template_path(&run.context.request().kind()).ok_or_else(|| {
            Error::Failed("podSecurity is for pods and their controllers".to_owned())
        })?;
        let Some(pod) = object.find(path) else { return Ok(Vec::new()) };
        run.meter.add_effort(self.standards.len() * (200 + 4 * pod.inner_tokens().len()))?;
        let found = pod_security::faults(pod, &self.standards, run.context.host.version);
        let mut found = Vec::from_iter(found.into_iter().map(|(_, fault)| fault));
        let has_exclusions = !self.exclusions.is_empty() || !further.is_empty();
        if has_exclusions && let Some(own) = found.iter().find(|fault| is_about_root_pod(fault)) {
            found.extend(inheriting_containers(pod, own.message()));
        }
        let mut breaches = Vec::from_iter(found.into_iter().map(|fault| {
            let described = has_exclusions.then(|| shape_and_values(fault.field(), pod));
            let (shape, values) = described.unwrap_or_default();
            Breach { controls: self.controls_of(fault.field()), fault, shape, values }
        }));
        for exclusion in self.exclusions.iter().chain(further.iter().copied()) {
            run.meter.add_effort(1 + 2 * breaches.len())?;
            exclusion.lift(&mut breaches, pod, run.meter)?;
        }
        let faults = breaches.into_iter().map(|Breach { fault, controls, .. }| {
            let steps = path
                .iter()
                .map(|name| Step::Member((*name).into()))
                .chain(fault.field().0.iter().cloned());
            let control =
                controls.last().map(|control| format!(" ({control})")).unwrap_or_default();
            Fault::new(
                FaultKind::Invalid,
                FieldPath(steps.collect()),
                format_args!("{}{control}", fault.message()),
            )
        });
        Ok(faults.collect())
    }

    /// At the restricted level, a `hostPath` breaks two.
    fn controls_of(&self, field: &FieldPath) -> Vec<&'static str> {
        let names = Vec::from_iter(field.0.iter().filter_map(|step| match step {
            Step::Member(name) | Step::Key(name) => Some(&**name),
            Step::Index(_) => None,
        }));
        if names.iter().any(|name| name.contains("seccomp.security")) {
            return vec!["Seccomp"];
        }
        let is_in_force =
            |control: &str| control != "Volume Types" || self.level == Level::Restricted;
        let found = CONTROLS.iter().filter(|(control, fields)| {
            is_in_force(control) && fields.iter().any(|own| names.contains(own))
        });
        found.map(|(control, _)| *control).collect()
    }
}

impl Exclusion {
    pub(super) fn read_all(list: Field<'_>) -> Vec<Self> {
        let read = |field: Field<'_>| {
            let control = field
                .allow_only(&["controlName", "images", "restrictedField", "values"])
                .get("controlName");
            if CONTROLS.iter().all(|(known, _)| *known != control.text()) {
                control.invalid(doorward_object::text::unknown(
                    "control",
                    &control.text(),
                    CONTROLS.map(|(known, _)| known),
                ));
            }
            Self {
                control: control.text().into_owned(),
                images: strings(field.get("images")),
                field: field.get("restrictedField").text().into_owned(),
                values: strings(field.get("values")),
            }
        };
        list.set_items().map(read).collect()
    }

    fn lift(
        &self,
        breaches: &mut Vec<Breach>,
        pod: Json<'_>,
        meter: &Meter<'_>,
    ) -> Result<(), Exhausted> {
        let mut may_lift_container = self.lifts_one_container(pod);
        let is_meant = |breach: &Breach| {
            breach.controls.contains(&&*self.control)
                && (self.field.is_empty() || self.field == breach.shape)
        };
        // Kyverno moves the last fault into the place of the pod's own, so that container counts as the first.
        if may_lift_container
            && let Some(own) = breaches.iter().position(|breach| is_about_root_pod(&breach.fault))
            && is_meant(&breaches[own])
            && let Some(last) = breaches.iter().rposition(is_meant)
        {
            breaches.swap(own, last);
        }
        let mut left = Vec::new();
        for mut breach in std::mem::take(breaches) {
            let is_lifted = is_meant(&breach)
                && (self.covers(&breach, pod, meter)?
                    || breach.is_like_blank_container() && std::mem::take(&mut may_lift_container));
            breach.controls.retain(|control| !is_lifted || *control != self.control);
            if !is_lifted || !breach.controls.is_empty() {
                left.push(breach);
            }
        }
        *breaches = left;
        Ok(())
    }

    /// Kyverno lifts what an exclusion without images finds in the pod with one blank container. So where the pod
    /// itself lacks a good setting, the first container that is at fault is lifted too.
    fn lifts_one_container(&self, pod: Json<'_>) -> bool {
        let own = |setting| pod.find(&["spec", "securityContext", setting]);
        let is_lacking = match &*self.control {
            "Seccomp" => own("seccompProfile").is_none_or(Json::is_null),
            "Running as Non-root" => own("runAsNonRoot").and_then(Json::as_bool) != Some(true),
            _ => false,
        };
        self.images.is_empty() && is_lacking
    }

    fn covers(&self, breach: &Breach, pod: Json<'_>, meter: &Meter<'_>) -> Result<bool, Exhausted> {
        meter.add_effort(20)?;
        let container = match &breach.fault.field().0[..] {
            [_, Step::Member(list), Step::Index(index), ..] if list.ends_with("ontainers") => {
                pod.find(&["spec", list]).and_then(|list| list.items().nth(*index))
            }
            _ => None,
        };
        let mut is_covered = match container {
            Some(container) => {
                is_among(&self.images, &container.find_str(&["image"]).unwrap_or_default(), meter)?
            }
            None => self.images.is_empty(),
        };
        for value in breach.values.iter().filter(|_| !self.values.is_empty()) {
            is_covered = is_covered && is_among(&self.values, value, meter)?;
        }
        Ok(is_covered)
    }
}

fn is_about_root_pod(fault: &Fault) -> bool {
    fault.field().to_string() == "spec.securityContext.runAsNonRoot"
}

/// If a pod has `runAsNonRoot: false`, Kyverno also blames each container that inherits it.
fn inheriting_containers(pod: Json<'_>, message: &str) -> Vec<Fault> {
    let ((), faults) = Field::faults_of(pod, |pod| {
        for container in all_containers(pod.get("spec")) {
            let setting = container.get("securityContext").get("runAsNonRoot");
            if !setting.is_set() {
                setting.invalid(message);
            }
        }
    });
    faults
}

fn shape_and_values(field: &FieldPath, pod: Json<'_>) -> (String, Vec<String>) {
    let mut shape = String::from_iter(field.0.iter().map(|step| match step {
        Step::Member(name) => format!(".{name}"),
        Step::Key(key) => format!("[{key}]"),
        Step::Index(_) => "[*]".to_owned(),
    }));
    let mut found = Some(field.follow_in(pod))
        .filter(|&found| FieldPath::between(pod, found).0.len() == field.0.len());
    if shape.ends_with(".capabilities.add[*]") {
        shape.truncate(shape.len() - "[*]".len());
    } else if shape.ends_with("Profile") {
        shape.push_str(".type");
    } else if shape.ends_with(".hostPath") {
        found = found.and_then(|source| source.get("path"));
    }
    let scalar = found.filter(|found| {
        matches!(found.kind(), JsonKind::String | JsonKind::Number | JsonKind::Bool)
    });
    (
        shape.trim_start_matches('.').to_owned(),
        Vec::from_iter(
            scalar.map(|found| found.as_str().unwrap_or(found.raw().into()).into_owned()),
        ),
    )
}
