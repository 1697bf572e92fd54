//! The standing audit behind `--audit-interval`.

mod interned;
mod reports;
mod violations;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use doorward_engine::state::StoredObject;
use doorward_engine::{Engine, Installed};
use doorward_kube::audit::{Observer, Scan};
use doorward_object::schema::Kind;
use doorward_object::text::printable;
use doorward_simulator::{Admission, Scenario, Simulator};

use crate::configuration::Served;
use crate::{Flags, Shared};
use reports::{Publisher, Results};
use violations::Violations;

/// What a scan could not read.
#[derive(Default)]
struct Unread {
    /// The API groups of which some objects were not read, with their kind if it is known.
    kinds: BTreeSet<(Box<str>, Option<Box<str>>)>,
    /// The policies that judge those objects.
    policies: BTreeSet<Arc<str>>,
    /// The kinds that only tenants' policies judge, by the tenant's namespace. Those say nothing about the
    /// rest of the audit.
    of_tenants: BTreeMap<Arc<str>, BTreeSet<Box<str>>>,
}

impl Unread {
    fn covers(&self, group: &str, kind: &str) -> bool {
        let mut kinds = self.kinds.iter();
        kinds.any(|(own_group, own)| {
            **own_group == *group && own.as_deref().is_none_or(|own| own == kind)
        })
    }
}

/// What one scan has found.
struct Findings<'e> {
    engine: &'e Engine,
    objects: usize,
    violations: Violations,
    /// The results for PolicyReports, if those are written.
    results: Option<Results<'e>>,
    unread: Unread,
    notes: BTreeSet<String>,
}

impl<'e> Findings<'e> {
    fn new(engine: &'e Engine, has_reports: bool) -> Self {
        Self {
            engine,
            objects: 0,
            violations: Violations::default(),
            results: has_reports.then(|| Results::new(engine)),
            unread: Unread::default(),
            notes: BTreeSet::new(),
        }
    }
}

impl Observer for Findings<'_> {
    fn object(&mut self, admission: &Admission, stored: &StoredObject) {
        self.objects += 1;
        self.violations.add(admission);
        if let Some(results) = &mut self.results {
            results.add(admission, stored.json());
        }
    }

    fn trouble(&mut self, group: &str, kind: Option<&Kind>, problem: &dyn Display) {
        let auditors = BTreeSet::from_iter(Simulator::auditors(self.engine, group, kind));
        let policies =
            self.engine.policies().iter().filter(|policy| auditors.contains(&policy.name));
        let tenants = policies.map(|policy| policy.tenant.clone()).collect::<Option<BTreeSet<_>>>();
        let kind = kind.map(|kind| kind.resource.kind());
        match tenants.filter(|tenants| !tenants.is_empty()) {
            Some(tenants) => {
                self.notes.insert(format!("a namespaced policy is not audited: {problem}"));
                for tenant in tenants {
                    self.unread
                        .of_tenants
                        .entry(tenant)
                        .or_default()
                        .insert(kind.unwrap_or(group).into());
                }
            }
            None => {
                log_incomplete(problem);
                self.unread.kinds.insert((group.into(), kind.map(Box::from)));
            }
        }
        self.unread.policies.extend(auditors);
    }

    fn note(&mut self, note: String) {
        self.notes.insert(note);
    }
}

fn log_incomplete(cause: &dyn Display) {
    tracing::error!(cause = &*printable(&cause.to_string()), "the audit is incomplete");
}

/// What lasts from one scan to the next.
struct Auditor {
    logged: Violations,
    notes: BTreeSet<String>,
    publisher: Publisher,
}

pub(crate) fn start(shared: Arc<Shared>, interval: Duration, flags: &Flags) -> io::Result<()> {
    let mut auditor = Auditor {
        logged: Violations::default(),
        notes: BTreeSet::new(),
        publisher: Publisher::new(flags),
    };
    let audit = move || {
        loop {
            let started = Instant::now();
            if let Err(cause) = auditor.scan(&shared, &shared.served.get()) {
                shared.metrics.violations.replace([]);
                shared.metrics.audit_complete.replace([(Vec::new(), 0)]);
                log_incomplete(&cause);
            }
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

impl Auditor {
    fn scan(&mut self, shared: &Shared, served: &Served) -> Result<(), String> {
        let metrics = &shared.metrics;
        let started = Instant::now();
        let engine = served.gateway.engine();
        let cluster = served.cluster.as_ref().ok_or("the configuration names no live cluster")?;
        let half_of_state = (served.settings.max_state_mib() as usize) << 19;
        let simulator = Simulator::new(engine, &served.settings, Scenario::default())
            .remembering_up_to(half_of_state);
        let mut found = Findings::new(engine, served.settings.writes_policy_reports());
        let scan = Scan { cluster, engine, simulator, namespace: None };
        scan.run(&mut found).map_err(|cause| cause.to_string())?;

        let Findings { objects, violations: found, results, unread, notes, .. } = found;
        let counts = Vec::from_iter(found.counts(engine, &unread).into_iter().map(
            |((policy, outcome), count)| {
                (vec![("policy", policy.to_owned()), ("outcome", outcome.to_owned())], count)
            },
        ));
        let failed = found.failed_policies();
        let has_failed =
            |policy: &Installed| policy.tenant.is_none() && failed.contains(&policy.name);
        let is_complete = unread.kinds.is_empty() && !engine.policies().iter().any(has_failed);
        let violations = found.count();
        for note in notes.difference(&self.notes) {
            tracing::warn!("{}", printable(note));
        }
        self.notes = notes;
        found.log_changes(&mut self.logged, &unread);
        let published = self.publisher.publish(cluster, results, &unread);

        metrics.violations.replace(counts);
        metrics.audit_complete.replace([(Vec::new(), is_complete.into())]);
        metrics
            .policy_reports_current
            .replace(published.map(|done| (Vec::new(), done.is_current.into())));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        metrics.audit_time.replace([(Vec::new(), now.cast_signed())]);
        let seconds = started.elapsed().as_secs_f32();
        let reports_written = published.map(|done| done.writes);
        tracing::info!(objects, violations, reports_written, seconds, "audited the cluster");
        Ok(())
    }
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
        for (group, kind, is_missed) in [
            ("", Some("Secret"), false),
            ("", Some("Pod"), true),
            ("", None, true),
            ("apps", None, false),
        ] {
            let mut found = Findings::new(&engine, false);
            let of = kind.and_then(|kind| Kind::built_in(TypeName::new("v1", kind)));
            found.trouble(group, of.as_ref(), &"forbidden");
            assert_eq!(found.unread.covers("", "Pod"), is_missed, "{group} {kind:?}");
        }
    }
}
