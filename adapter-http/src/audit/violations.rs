//! Counts the violations of a scan, and logs those that have appeared or gone since the last one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::{Engine, Origin};
use doorward_object::text::printable;
use doorward_simulator::Admission;

use super::Unread;
use super::interned::Interned;

/// The outcome of a policy that has failed with an error, which is no violation.
const ERROR: &str = "error";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Object {
    group: Arc<str>,
    kind: Arc<str>,
    namespace: Arc<str>,
    name: Box<str>,
}

/// What tells one finding of an object from another. The message is not among it, since that may quote
/// the object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Violation {
    policy: Arc<str>,
    outcome: &'static str,
    field: Arc<str>,
}

/// The findings of one scan, sorted and without repeats for each object.
#[derive(Default)]
pub(super) struct Violations {
    by_object: BTreeMap<Object, Arc<[Violation]>>,
    texts: Interned<str>,
    lists: Interned<[Violation]>,
}

impl Violations {
    pub fn add(&mut self, admission: &Admission) {
        if admission.findings.is_empty() {
            return;
        }
        let own = BTreeSet::from_iter(admission.findings.iter().map(|finding| {
            let has_field = !finding.is_error && !finding.place.is_root();
            Violation {
                policy: Arc::clone(&finding.policy),
                outcome: if finding.is_error { ERROR } else { finding.verdict.as_str() },
                field: self.texts.get(&if has_field {
                    finding.place.to_string()
                } else {
                    String::new()
                }),
            }
        }));
        let object = Object {
            group: self.texts.get(admission.api_version.split_once('/').unwrap_or_default().0),
            kind: self.texts.get(&admission.kind),
            namespace: self.texts.get(&admission.namespace),
            name: admission.name.as_str().into(),
        };
        self.by_object.insert(object, self.lists.get(&Vec::from_iter(own)));
    }

    fn all(&self) -> impl Iterator<Item = &Violation> {
        self.by_object.values().flat_map(|list| &**list)
    }

    pub fn count(&self) -> usize {
        self.all().filter(|violation| violation.outcome != ERROR).count()
    }

    /// The policies that have failed with an error on some object.
    pub fn failed_policies(&self) -> BTreeSet<&Arc<str>> {
        self.all()
            .filter(|violation| violation.outcome == ERROR)
            .map(|error| &error.policy)
            .collect()
    }

    /// The numbers of violations by policy and outcome. Only a policy that has judged all its objects
    /// is said to have none.
    pub fn counts<'a>(
        &'a self,
        engine: &'a Engine,
        unread: &Unread,
    ) -> BTreeMap<(&'a str, &'static str), i64> {
        let failed = self.failed_policies();
        let complete = engine.policies().iter().filter(|policy| {
            policy.mode().is_some()
                && policy.origin != Origin::Workloads
                && !failed.contains(&policy.name)
                && !unread.policies.contains(&policy.name)
        });
        let mut counts = BTreeMap::from_iter(complete.map(|policy| ((&*policy.name, "denied"), 0)));
        for violation in self.all().filter(|violation| violation.outcome != ERROR) {
            *counts.entry((&violation.policy, violation.outcome)).or_default() += 1;
        }
        counts
    }

    /// Logs the differences from `logged`, and then takes its place.
    pub fn log_changes(mut self, logged: &mut Self, unread: &Unread) {
        self.keep_unseen(logged, unread);
        for (object, violation) in self.beyond(logged) {
            let message = match violation.outcome {
                ERROR => "a policy failed with an error, so the audit is incomplete",
                _ => "a violation appeared",
            };
            log(object, violation, message);
        }
        for (object, violation) in logged.beyond(&self).filter(|(_, gone)| gone.outcome != ERROR) {
            log(object, violation, "a violation is gone");
        }
        *logged = Self { by_object: self.by_object, ..Self::default() };
    }

    /// Keeps the earlier violations that this scan could not look for, since they may still exist.
    fn keep_unseen(&mut self, earlier: &Self, unread: &Unread) {
        for (object, violations) in &earlier.by_object {
            let now = self.of(object);
            let is_unread = unread.covers(&object.group, &object.kind);
            let has_failed =
                |policy| now.iter().any(|own| own.outcome == ERROR && own.policy == policy);
            let unseen = violations.iter().filter(|old| {
                old.outcome != ERROR && (is_unread || has_failed(Arc::clone(&old.policy)))
            });
            let all = Vec::from_iter(BTreeSet::from_iter(now.iter().chain(unseen).cloned()));
            if all.len() > now.len() {
                self.by_object.insert(object.clone(), self.lists.get(&all));
            }
        }
    }

    fn of(&self, object: &Object) -> &[Violation] {
        self.by_object.get(object).map_or(&[], |list| list)
    }

    fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Object, &'a Violation)> {
        self.by_object.iter().flat_map(|(object, own)| {
            let others = other.of(object);
            own.iter()
                .filter(|violation| others.binary_search(violation).is_err())
                .map(move |violation| (object, violation))
        })
    }
}

fn log(object: &Object, violation: &Violation, message: &str) {
    let [kind, namespace, name, field] =
        [&*object.kind, &object.namespace, &object.name, &violation.field]
            .map(|part| Some(printable(part)).filter(|text| !text.is_empty()));
    tracing::info!(
        policy = &*violation.policy,
        outcome = violation.outcome,
        kind = kind.as_deref(),
        namespace = namespace.as_deref(),
        name = name.as_deref(),
        field = field.as_deref(),
        "{message}"
    );
}
