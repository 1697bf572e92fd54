//! The standing audit behind `--audit-interval`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use doorward_engine::Engine;
use doorward_kube::audit::{Observer, Scan};
use doorward_object::schema::Kind;
use doorward_object::text::printable;
use doorward_simulator::{Admission, Scenario, Simulator};

use crate::Shared;
use crate::configuration::Served;

/// What tells one finding from another. The message is not among it, since that may quote the object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Violation {
    policy: Arc<str>,
    outcome: &'static str,
    group: Box<str>,
    kind: Box<str>,
    namespace: Box<str>,
    name: Box<str>,
    field: Box<str>,
}

impl Violation {
    /// Only the policy and the object.
    fn subject(&self) -> Self {
        Self { outcome: "error", field: "".into(), ..self.clone() }
    }

    fn log(&self, message: &str) {
        let Self { policy, outcome, kind, namespace, name, field, .. } = self;
        let [kind, namespace, name, field] = [kind, namespace, name, field]
            .map(|part| Some(printable(part)).filter(|text| !text.is_empty()));
        tracing::info!(
            policy = &**policy,
            outcome,
            kind = kind.as_deref(),
            namespace = namespace.as_deref(),
            name = name.as_deref(),
            field = field.as_deref(),
            "{message}"
        );
    }
}

/// What one scan has found.
struct Findings<'e> {
    engine: &'e Engine,
    violations: BTreeSet<Violation>,
    objects: usize,
    /// The API groups of which some objects were not read, with their kind if it is known.
    unread: BTreeSet<(Box<str>, Option<Box<str>>)>,
    /// Each object on which a policy has failed with an error, as its [`Violation::subject`].
    unjudged: BTreeSet<Violation>,
    /// The policies that have not judged all their objects.
    incomplete: BTreeSet<Arc<str>>,
    notes: BTreeSet<String>,
}

/// What the log has said so far.
#[derive(Default)]
struct Logged {
    violations: BTreeSet<Violation>,
    unjudged: BTreeSet<Violation>,
    notes: BTreeSet<String>,
}

impl<'e> Findings<'e> {
    fn new(engine: &'e Engine) -> Self {
        Self {
            engine,
            violations: BTreeSet::new(),
            objects: 0,
            unread: BTreeSet::new(),
            unjudged: BTreeSet::new(),
            incomplete: BTreeSet::new(),
            notes: BTreeSet::new(),
        }
    }

    fn may_have_missed(&self, violation: &Violation) -> bool {
        let is_unread = self.unread.iter().any(|(group, kind)| {
            *group == violation.group && kind.as_ref().is_none_or(|kind| *kind == violation.kind)
        });
        is_unread || self.unjudged.contains(&violation.subject())
    }

    /// The numbers of violations by policy and outcome. Only a policy that has judged all its objects
    /// is said to have none.
    fn counts(&self) -> BTreeMap<(&str, &'static str), i64> {
        let policies = self.engine.policies().iter();
        let complete = policies
            .filter(|policy| policy.mode().is_some() && !self.incomplete.contains(&policy.name));
        let mut counts = BTreeMap::from_iter(complete.map(|policy| ((&*policy.name, "denied"), 0)));
        for violation in &self.violations {
            *counts.entry((&violation.policy, violation.outcome)).or_default() += 1;
        }
        counts
    }

    fn log_changes(mut self, logged: &mut Logged) {
        for note in self.notes.difference(&logged.notes) {
            tracing::warn!("{}", printable(note));
        }
        for object in self.unjudged.difference(&logged.unjudged) {
            object.log("a policy failed with an error, so the audit is incomplete");
        }
        // Keep the earlier violations that this scan could not look for, since they may still
        // exist.
        let unseen = logged.violations.iter().filter(|violation| self.may_have_missed(violation));
        self.violations.extend(Vec::from_iter(unseen.cloned()));
        for violation in self.violations.difference(&logged.violations) {
            violation.log("a violation appeared");
        }
        for violation in logged.violations.difference(&self.violations) {
            violation.log("a violation is gone");
        }
        *logged =
            Logged { violations: self.violations, unjudged: self.unjudged, notes: self.notes };
    }
}

impl Observer for Findings<'_> {
    fn object(&mut self, admission: &Admission) {
        self.objects += 1;
        for finding in &admission.findings {
            let field = (!finding.place.is_root()).then(|| finding.place.to_string());
            let violation = Violation {
                policy: Arc::clone(&finding.policy),
                outcome: finding.verdict.as_str(),
                group: admission.api_version.split_once('/').unwrap_or_default().0.into(),
                kind: admission.kind.as_str().into(),
                namespace: admission.namespace.as_str().into(),
                name: admission.name.as_str().into(),
                field: field.unwrap_or_default().into(),
            };
            if finding.is_error {
                self.incomplete.insert(Arc::clone(&finding.policy));
                self.unjudged.insert(violation.subject());
            } else {
                self.violations.insert(violation);
            }
        }
    }

    fn trouble(&mut self, group: &str, kind: Option<&Kind>, problem: &dyn Display) {
        log_incomplete(problem);
        self.unread.insert((group.into(), kind.map(|kind| kind.resource.kind().into())));
        self.incomplete.extend(Simulator::auditors(self.engine, group, kind));
    }

    fn note(&mut self, note: String) {
        self.notes.insert(note);
    }
}

fn log_incomplete(cause: &dyn Display) {
    tracing::error!(cause = &*printable(&cause.to_string()), "the audit is incomplete");
}

pub(crate) fn start(shared: Arc<Shared>, interval: Duration) -> io::Result<()> {
    let mut logged = Logged::default();
    let audit = move || {
        loop {
            let started = Instant::now();
            scan(&shared, &shared.served.get(), &mut logged);
            // A scan that takes longer than the interval still leaves the API server a pause.
            thread::sleep(interval.saturating_sub(started.elapsed()).max(interval / 4));
        }
    };
    thread::Builder::new()
        .name("doorward-audit".to_owned())
        .stack_size(8 << 20)
        .spawn(audit)
        .map(drop)
}

fn scan(shared: &Shared, served: &Served, logged: &mut Logged) {
    let metrics = &shared.metrics;
    let started = Instant::now();
    let found = match findings(served) {
        Ok(found) => found,
        Err(cause) => {
            metrics.violations.replace([]);
            metrics.audit_complete.replace([(Vec::new(), 0)]);
            return log_incomplete(&cause);
        }
    };
    let counts = Vec::from_iter(found.counts().into_iter().map(|((policy, outcome), count)| {
        (vec![("policy", policy.to_owned()), ("outcome", outcome.to_owned())], count)
    }));
    let is_complete = found.unread.is_empty() && found.unjudged.is_empty();
    let objects = found.objects;
    let violations = found.violations.len();
    found.log_changes(logged);

    metrics.violations.replace(counts);
    metrics.audit_complete.replace([(Vec::new(), is_complete.into())]);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    metrics.audit_time.replace([(Vec::new(), now.cast_signed())]);
    let seconds = started.elapsed().as_secs_f32();
    tracing::info!(objects, violations, seconds, "audited the cluster");
}

fn findings(served: &Served) -> Result<Findings<'_>, String> {
    let engine = served.gateway.engine();
    let cluster = served.cluster.as_ref().ok_or("the configuration names no live cluster")?;
    let half_of_state = (served.settings.max_state_mib() as usize) << 19;
    let simulator = Simulator::new(engine, &served.settings, Scenario::default())
        .remembering_up_to(half_of_state);
    let mut found = Findings::new(engine);
    let scan = Scan { cluster, engine, simulator, namespace: None };
    scan.run(&mut found).map_err(|cause| cause.to_string())?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use doorward_engine::settings::Settings;
    use doorward_object::schema::TypeName;

    use super::*;

    #[test]
    fn a_kind_that_cannot_be_read_does_not_freeze_the_rest_of_its_group() {
        let engine =
            doorward_core::Engine::builder().build(&Settings::default()).unwrap().into_inner();
        let pod = Violation {
            policy: "p".into(),
            outcome: "denied",
            group: "".into(),
            kind: "Pod".into(),
            namespace: "a".into(),
            name: "b".into(),
            field: "".into(),
        };
        for (group, kind, is_missed) in [
            ("", Some("Secret"), false),
            ("", Some("Pod"), true),
            ("", None, true),
            ("apps", None, false),
        ] {
            let mut found = Findings::new(&engine);
            let of = kind.and_then(|kind| Kind::built_in(TypeName::new("v1", kind)));
            found.trouble(group, of.as_ref(), &"forbidden");
            assert_eq!(found.may_have_missed(&pod), is_missed, "{group} {kind:?}");
        }
    }
}
