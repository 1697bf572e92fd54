//! Keeps the cluster's PolicyReports in step with the audit. There is one for each namespace, and one for
//! the objects in none.

mod document;
mod results;

use std::collections::BTreeSet;
use std::time::SystemTime;

use doorward_engine::state::{Query, StoredObject};
use doorward_kube::{ApiError, Cluster, Write};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, ReportApi, Resource};
use serde_json::{Value, json};

use super::Unread;
use crate::Flags;
use document::{Content, LEFT_OUT, Scanned, UNREAD};
pub(super) use results::Results;

const LABELS: [(&str, &str); 1] = [("app.kubernetes.io/managed-by", "doorward")];

const NO_API: &str = "the cluster serves neither wgpolicyk8s.io nor openreports.io. Install the CRDs of one: those of openreports.io are config/install.yaml in github.com/openreports/reports-api";

/// What has become of the reports after one scan.
#[derive(Clone, Copy, Default)]
pub(super) struct Published {
    pub writes: usize,
    pub is_current: bool,
}

pub(super) struct Publisher {
    /// The name of every report.
    name: String,
    may_write: bool,
    /// Whether reports may be stored, which must go if they are no longer wanted.
    may_have_stored: bool,
    /// The last problem that was logged.
    problem: Option<String>,
}

/// One round of writes.
struct Round<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    /// The reference to the object with which the reports are deleted, if there is one.
    owner: Option<Value>,
    writes: usize,
    /// The first failure. The other reports are still written.
    failure: Option<ApiError>,
}

impl Publisher {
    pub fn new(flags: &Flags) -> Self {
        Self {
            name: flags.reports_name.clone(),
            may_write: !flags.trial,
            may_have_stored: flags.writes(),
            problem: None,
        }
    }

    /// Writes the results. With none, it removes the reports that may be stored, and returns `None`.
    pub fn publish(
        &mut self,
        cluster: &Cluster,
        results: Option<Results<'_>>,
        unread: &Unread,
    ) -> Option<Published> {
        let mut round = Round { cluster, name: &self.name, owner: None, writes: 0, failure: None };
        let Some(results) = results.filter(|_| self.may_write) else {
            if self.may_have_stored {
                let removed = round.run(None);
                // A server that may not even list reports has written none.
                self.may_have_stored = !matches!(
                    removed.err().or(round.failure),
                    None | Some(ApiError::Forbidden { .. })
                );
            }
            return None;
        };
        self.may_have_stored = true;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let problem = match round.run(Some(&Scanned { results: &results, unread, now })) {
            Ok(false) => Some(NO_API.to_owned()),
            Ok(true) => round.failure.as_ref().map(ToString::to_string),
            Err(cause) => Some(cause.to_string()),
        };
        if let Some(cause) = problem.as_ref().filter(|_| problem != self.problem) {
            tracing::error!(cause, "cannot write PolicyReports");
        }
        let published = Published { writes: round.writes, is_current: problem.is_none() };
        self.problem = problem;
        Some(published)
    }
}

impl Round<'_> {
    /// Writes the reports in the preferred API, and removes those in any other. Returns whether the cluster
    /// serves any.
    fn run(&mut self, mut scanned: Option<&Scanned<'_>>) -> Result<bool, ApiError> {
        let mut has_api = false;
        for api in &ReportApi::ALL {
            let served = self.cluster.listable(api.group, api.version)?;
            let kinds =
                Vec::from_iter(api.kinds().into_iter().filter(|kind| served.contains(kind)));
            let wanted = scanned.take_if(|_| kinds.iter().any(|kind| kind.is_namespaced));
            if wanted.is_some() {
                has_api = true;
                self.owner = self.find_owner()?;
            }
            for kind in &kinds {
                match self.sync(kind, wanted) {
                    // Whoever grants only one API has never had reports in the other.
                    Err(ApiError::Forbidden { .. }) if wanted.is_none() && has_api => {}
                    synced => synced?,
                }
            }
        }
        Ok(has_api)
    }

    /// The ClusterRole `<name>-reports` owns the reports if it exists, so that they go when Doorward does.
    fn find_owner(&self) -> Result<Option<Value>, ApiError> {
        let roles = Resource::built_in("rbac.authorization.k8s.io", "ClusterRole");
        let name = format!("{}-reports", self.name);
        let found = match self.cluster.list(&Query::all(&roles).named(&name)) {
            Err(ApiError::Forbidden { .. }) => None,
            found => found?.pop(),
        };
        Ok(found.map(|role| {
            let uid = role.json().find_str(&["metadata", "uid"]);
            json!([{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": name, "uid": uid}])
        }))
    }

    /// The stored reports are compared as they arrive, and only those that differ are read again.
    fn sync(&mut self, kind: &Kind, scanned: Option<&Scanned<'_>>) -> Result<(), ApiError> {
        let judged = scanned.iter().flat_map(|scanned| scanned.results.by_namespace.keys());
        let mut unstored = BTreeSet::from_iter(
            judged.filter(|namespace| namespace.is_empty() != kind.is_namespaced).cloned(),
        );
        let mut outdated = Vec::new();
        let selector = LabelSelector::of_labels(
            LABELS.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        );
        self.cluster.each_object(kind, Some(&selector), |report| {
            if report.name() != self.name {
                return;
            }
            let namespace = report.namespace().into_owned();
            unstored.remove(&namespace);
            let stored = tree(&report);
            if self.wanted(kind, &namespace, Some(&stored), scanned).as_ref() != Some(&stored) {
                outdated.push(namespace);
            }
        })?;
        unstored.retain(|namespace| {
            scanned.is_some_and(|scanned| scanned.content(namespace, None).is_some())
        });
        for namespace in outdated.iter().chain(&unstored) {
            match self.write(kind, namespace, scanned) {
                Ok(()) => self.writes += 1,
                // Another writer was faster, and the next scan looks again.
                Err(ApiError::Refused(409, _)) => {}
                Err(error @ (ApiError::TooSlow | ApiError::Unreachable(_))) => return Err(error),
                Err(_) if self.is_going(namespace) => {}
                Err(error) => self.failure = self.failure.take().or(Some(error)),
            }
        }
        Ok(())
    }

    fn write(
        &self,
        kind: &Kind,
        namespace: &str,
        scanned: Option<&Scanned<'_>>,
    ) -> Result<(), ApiError> {
        let query = Query::all(&kind.resource).in_namespace(namespace).named(self.name);
        let stored = self.cluster.list(&query)?.first().map(tree);
        match (self.wanted(kind, namespace, stored.as_ref(), scanned), stored) {
            (Some(wanted), Some(_)) => self.cluster.write(Write::Update, &kind.resource, &wanted),
            (Some(wanted), None) => self.cluster.write(Write::Create, &kind.resource, &wanted),
            (None, Some(stored)) => self.cluster.write(Write::Delete, &kind.resource, &stored),
            (None, None) => Ok(()),
        }
    }

    /// The report as it should be, with what others have added to its metadata. `None` if there should be none.
    fn wanted(
        &self,
        kind: &Kind,
        namespace: &str,
        stored: Option<&Value>,
        scanned: Option<&Scanned<'_>>,
    ) -> Option<Value> {
        let Content { results, summary, annotations } = scanned?.content(namespace, stored)?;
        let mut metadata =
            stored.map_or(json!({"name": self.name}), |stored| stored["metadata"].clone());
        if kind.is_namespaced {
            metadata["namespace"] = namespace.into();
        }
        for (key, value) in LABELS {
            metadata["labels"][key] = value.into();
        }
        let mut all = metadata
            .as_object_mut()?
            .remove("annotations")
            .and_then(|all| all.as_object().cloned())
            .unwrap_or_default();
        all.retain(|key, _| key != LEFT_OUT && key != UNREAD);
        all.extend(annotations);
        if !all.is_empty() {
            metadata["annotations"] = all.into();
        }
        if let Some(owner) = &self.owner {
            metadata["ownerReferences"] = owner.clone();
        }
        let of = kind.type_name();
        Some(
            json!({"apiVersion": of.api_version(), "kind": of.kind, "metadata": metadata, "summary": summary, "results": results}),
        )
    }

    /// Whether a namespace is being deleted, so that it takes no new object.
    fn is_going(&self, namespace: &str) -> bool {
        let resource = Resource::built_in("", "Namespace");
        let is_deleted = |found: &StoredObject| {
            found.json().find_str(&["metadata", "deletionTimestamp"]).is_some()
        };
        !namespace.is_empty()
            && self
                .cluster
                .list(&Query::all(&resource).named(namespace))
                .is_ok_and(|found| found.iter().all(is_deleted))
    }
}

fn tree(object: &StoredObject) -> Value {
    object.json().to_tree().unwrap_or_default()
}
