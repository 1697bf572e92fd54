//! The policies that come from the cluster's own objects, and which version of each is in force.

mod follower;
mod last_good;
mod news;
pub(crate) mod unfollowed;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::Engine;
use doorward_engine::settings::{PolicyFormat, Settings, SetupError};
use doorward_formats::{
    Found, LoadFailure, ObjectChoice, ObjectId, ObjectVersions, Reason, Unrun,
    choose_object_versions,
};
use doorward_kube::Cluster;

use crate::record::{Record, Recorder};
use crate::{Flags, Metrics};
use follower::{Follower, Formats};
use news::News;

pub(crate) struct PolicyObjects {
    source: Option<Source>,
    writes: bool,
    audits: bool,
    is_trial: bool,
    stored: Arc<ObjectVersions>,
    /// At a start these are the recorded versions.
    in_force: ObjectVersions,
    /// The result of the last load, until it comes into force.
    chosen: ObjectVersions,
    /// Why the stored version of each of these has no effect.
    unrun: BTreeMap<Arc<ObjectId>, Unrun>,
    news: News,
    recorder: Recorder,
}

struct Source {
    cluster: Arc<Cluster>,
    formats: Formats,
    follower: Follower,
    /// The namespace and the name of the record. A server that follows no format by choice has none.
    record: Option<(String, String)>,
}

impl Source {
    fn record(&self) -> Option<Record<'_>> {
        let (namespace, name) = self.record.as_ref()?;
        Some(Record { namespace, name, key: last_good::KEY })
    }
}

impl PolicyObjects {
    pub fn new(flags: &Flags) -> Self {
        Self {
            source: None,
            writes: flags.writes(),
            audits: flags.audit_interval.is_some(),
            is_trial: flags.trial,
            stored: Arc::default(),
            in_force: ObjectVersions::new(),
            chosen: ObjectVersions::new(),
            unrun: BTreeMap::new(),
            news: News::default(),
            recorder: Recorder::default(),
        }
    }

    /// Turns to the objects that the settings name, and waits until it has read them. An audit also
    /// takes Kubernetes' own policies, if it may read them.
    pub fn follow(
        &mut self,
        settings: &Settings,
        cluster: Option<&Arc<Cluster>>,
    ) -> Result<(), SetupError> {
        let given = settings.policy_objects();
        let required = given.map(|given| given.formats.clone()).unwrap_or_default();
        let all = &required | &BTreeSet::from_iter(self.audits.then_some(PolicyFormat::Kubernetes));
        let Some(cluster) = cluster.filter(|_| !all.is_empty()) else {
            self.source = None;
            self.stored = Arc::default();
            self.chosen.clear();
            self.unrun.clear();
            return Ok(());
        };
        let formats = Formats { required, all };
        let record =
            given.map(|given| (settings.registration().namespace.clone(), given.last_good.clone()));
        match &mut self.source {
            Some(source) if Arc::ptr_eq(&source.cluster, cluster) && source.formats == formats => {
                source.record = record;
            }
            earlier => {
                let follower = Follower::start(Arc::clone(cluster), formats.clone())?;
                let source = Source { cluster: Arc::clone(cluster), formats, follower, record };
                if let Some(record) = source.record().filter(|_| self.in_force.is_empty()) {
                    self.in_force = last_good::read(&record, cluster);
                }
                self.stored = source.follower.snapshot().objects;
                *earlier = Some(source);
            }
        }
        Ok(())
    }

    pub fn is_following(&self) -> bool {
        self.source.is_some()
    }

    /// Takes the follower's copy, and returns whether it has changed. Call this at every poll.
    pub fn refresh(&mut self, metrics: &Metrics) -> bool {
        let snapshot = self.source.as_ref().map(|source| source.follower.snapshot());
        let is_current = snapshot.as_ref().map(|snapshot| (Vec::new(), snapshot.is_current.into()));
        metrics.policy_objects_current.replace(is_current);
        self.keep_record(metrics);
        snapshot.is_some_and(|snapshot| {
            !Arc::ptr_eq(&std::mem::replace(&mut self.stored, snapshot.objects), &self.stored)
        })
    }

    /// Builds a value from the stored objects, with the last good version of each that does not load.
    pub fn load<T>(
        &mut self,
        settings: &Settings,
        mut build: impl FnMut(&Found) -> Result<(T, Vec<Unrun>), LoadFailure>,
    ) -> Result<T, SetupError> {
        let given = settings.policy_objects();
        let mut found = Found {
            followed: given.map(|given| given.formats.clone()).unwrap_or_default(),
            exception_namespaces: given
                .map(|given| given.exception_namespaces.clone())
                .unwrap_or_default(),
            refuses_wildcards: !settings.registration().allow_wildcards,
            ..Found::default()
        };
        let choice = choose_object_versions(&self.in_force, &self.stored, |objects| {
            found.objects = objects;
            build(&found)
        });
        let ObjectChoice { built, chosen, unrun } = choice.map_err(SetupError::new)?;
        self.chosen = chosen;
        self.unrun = unrun;
        if self.is_trial {
            self.check_none_is_lost()?;
        }
        Ok(built)
    }

    /// Fails if this release or these settings would drop a policy of the cluster that is in force.
    fn check_none_is_lost(&self) -> Result<(), SetupError> {
        let is_lost = |id: &Arc<ObjectId>| {
            let is_same = self
                .in_force
                .get(id)
                .zip(self.stored.get(id))
                .is_some_and(|(good, now)| good.uid == now.uid);
            is_same && id.tenant().is_none() && !self.chosen.contains_key(id)
        };
        let mut faulty = self
            .unrun
            .iter()
            .filter(|(_, unrun)| matches!(unrun.reason, Reason::Invalid | Reason::Unsupported));
        match faulty.find(|(id, _)| is_lost(id)) {
            Some((id, unrun)) => Err(SetupError::new(format_args!(
                "policy_objects: {id} is in force, and would no longer load: {}",
                unrun.cause
            ))),
            None => Ok(()),
        }
    }

    pub fn in_force(&self) -> &ObjectVersions {
        &self.in_force
    }

    /// Is called when the last load comes into force.
    pub fn note_in_force(&mut self, engine: &Engine, metrics: &Metrics) {
        let earlier = std::mem::replace(&mut self.in_force, std::mem::take(&mut self.chosen));
        metrics.policy_objects.replace(self.stored.keys().map(|id| {
            let state = news::state(self.unrun.get(id), self.in_force.contains_key(id));
            let labels = vec![
                ("kind", id.kind.clone()),
                ("object_namespace", id.namespace.clone()),
                ("object_name", id.name.clone()),
                ("state", state.to_owned()),
            ];
            (labels, i64::from(state == news::CURRENT))
        }));
        if let Some(source) = &self.source {
            let events = self.writes.then_some(&*source.cluster);
            self.news.report_removals(&earlier, &self.stored, events);
            self.news.report_unrun(&self.unrun, &self.stored, &self.in_force, events);
            self.news.report_permissions(engine, &source.cluster);
        }
        self.recorder = Recorder::default();
        self.keep_record(metrics);
    }

    fn keep_record(&mut self, metrics: &Metrics) {
        let source = self.source.as_ref().filter(|_| self.writes);
        let Some((source, record)) = source.and_then(|source| Some((source, source.record()?)))
        else {
            return metrics.objects_recorded.replace([]);
        };
        let text = || last_good::encode(&self.in_force, &self.stored);
        if let Some(is_recorded) = self.recorder.keep(&record, &source.cluster, text) {
            metrics.objects_recorded.replace([(Vec::new(), is_recorded.into())]);
        }
    }
}
