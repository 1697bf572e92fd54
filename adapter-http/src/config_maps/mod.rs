//! The policies that come from ConfigMaps, and which version of each is in force.

mod last_good;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_engine::settings::{PolicyConfigMaps, SetupError};
use doorward_engine::state::{Query, StoredObject};
use doorward_formats::{
    Choice, LoadFailure, PolicySource, Unit, Units, Versions, by_name, choose_versions,
};
use doorward_kube::{Cluster, Warning};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::source::FileError;

use crate::Metrics;
use crate::first_read::first_read;
use crate::record::{self, Recorder};
use last_good::LastGood;

#[derive(Default)]
pub(crate) struct ConfigMaps {
    source: Option<(PolicyConfigMaps, Arc<Cluster>)>,
    writes: bool,
    stored: Versions,
    /// How often the content of the stored ones has changed.
    generation: u64,
    /// The `resourceVersion`s of the stored ones, so that they are read only when one has changed.
    resource_versions: Vec<Option<String>>,
    uids: BTreeMap<String, String>,
    /// At a start these are the recorded versions.
    in_force: Versions,
    /// The result of the last load, until it comes into force.
    chosen: Versions,
    /// Why the stored state of each of these is not in force.
    refused: BTreeMap<String, String>,
    /// The version of each refused one that has been reported. `None` stands for a deletion.
    reported: BTreeMap<String, Option<Arc<Unit>>>,
    recorder: Recorder,
}

impl ConfigMaps {
    /// `writes` says whether Events and the record of last good versions may be written.
    pub fn new(writes: bool) -> Self {
        Self { writes, ..Self::default() }
    }

    /// Turns to these ConfigMaps, and waits until it has read them.
    pub fn follow(
        &mut self,
        source: Option<(PolicyConfigMaps, Arc<Cluster>)>,
    ) -> Result<(), SetupError> {
        let Some((maps, cluster)) = &source else {
            self.source = None;
            self.stored.clear();
            return Ok(());
        };
        if self.source.as_ref().is_none_or(|(earlier, _)| earlier != maps) {
            let last = match &self.source {
                Some((earlier, _)) => Some(LastGood {
                    selector: earlier.selector.clone(),
                    in_force: self.in_force.clone(),
                }),
                None => last_good::read(maps, cluster)?,
            };
            let found = list(maps, &maps.selector, cluster)?;
            if let Some(last) = last.as_ref().filter(|last| last.selector != maps.selector) {
                check_none_is_left_behind(
                    &list(maps, &last.selector, cluster)?,
                    &found,
                    &last.in_force,
                )?;
            }
            self.store(&found, &maps.last_good);
            // Without a record, any stored ConfigMap may be in force on another replica, so every
            // one of them must load.
            self.in_force = last.map_or(self.stored.clone(), |last| last.in_force);
        }
        self.source = source;
        Ok(())
    }

    /// Takes the watch's copy. While the watch is out of sync, nothing changes.
    pub fn refresh(&mut self) {
        let Some((maps, cluster)) = self.source.clone() else { return };
        if let Some(found) =
            cluster.followed(&Query::all(&maps.resource()).selecting(&maps.selector))
        {
            self.store(&found, &maps.last_good);
        }
    }

    fn store(&mut self, found: &[StoredObject], record: &str) {
        let metadata = |object: &StoredObject, key| {
            object.json().find_str(&["metadata", key]).map(String::from)
        };
        let found = Vec::from_iter(found.iter().filter(|object| object.name() != record));
        let versions =
            Vec::from_iter(found.iter().map(|object| metadata(object, "resourceVersion")));
        if versions == self.resource_versions && found.len() == self.stored.len() {
            return;
        }
        self.resource_versions = versions;
        let mut stored = Versions::new();
        for object in found {
            let name = object.name().into_owned();
            self.uids.extend(metadata(object, "uid").map(|uid| (name.clone(), uid)));
            stored.insert(name, Arc::new(Unit::of_config_map(object.json())));
        }
        if stored != self.stored {
            self.stored = stored;
            self.generation += 1;
        }
    }

    /// Builds a value from the versions in force, with as many of the stored changes as go together.
    pub fn load<T>(
        &mut self,
        build: impl FnMut(Vec<Arc<Unit>>) -> Result<T, LoadFailure>,
    ) -> Result<T, SetupError> {
        let stored = by_name(self.units()?.units);
        let Choice { built, chosen, refused } =
            choose_versions(&self.in_force, &stored, build).map_err(SetupError::new)?;
        self.chosen = chosen;
        self.refused = refused;
        Ok(built)
    }

    /// The result of the last load, until it comes into force.
    pub fn chosen(&self) -> &Versions {
        &self.chosen
    }

    pub fn in_force(&self) -> &Versions {
        &self.in_force
    }

    /// Is called when the last load comes into force. `removed` are the policies that it ends.
    pub fn note_in_force(&mut self, removed: &[String], metrics: &Metrics) {
        let earlier = std::mem::replace(&mut self.in_force, std::mem::take(&mut self.chosen));
        let deleted_but_kept = self.refused.keys().filter(|name| !self.stored.contains_key(*name));
        metrics.config_maps.replace(self.stored.keys().chain(deleted_but_kept).map(|name| {
            (vec![("config_map", name.clone())], i64::from(!self.refused.contains_key(name)))
        }));
        self.report_removals(&earlier, removed);
        self.report_refusals();
        self.uids
            .retain(|name, _| self.stored.contains_key(name) || self.in_force.contains_key(name));
        self.recorder = Recorder::default();
        self.keep_record(metrics);
    }

    fn report_removals(&self, earlier: &Versions, removed: &[String]) {
        for (name, version) in earlier {
            let cause = match self.in_force.get(name) {
                None => "The ConfigMap was deleted or has lost its label",
                Some(now) if now != version && !removed.is_empty() => "The ConfigMap has changed",
                Some(_) => continue,
            };
            let effect = if removed.is_empty() { "what it held" } else { &removed.join(", ") };
            self.warn(
                name,
                "PoliciesRemoved",
                &format!("{cause}, and Doorward no longer applies {effect}"),
            );
        }
    }

    /// Reports each refused version once.
    fn report_refusals(&mut self) {
        self.reported.retain(|name, _| self.refused.contains_key(name));
        for (name, cause) in &self.refused {
            let version = self.stored.get(name).cloned();
            if self.reported.insert(name.clone(), version.clone()).as_ref() == Some(&version) {
                continue;
            }
            let (failure, effect) = match (version, self.in_force.contains_key(name)) {
                (None, _) => ("remove", "its last good version stays in force"),
                (Some(_), true) => ("load", "its last good version stays in force"),
                (Some(_), false) => ("load", "its policies are not in force"),
            };
            tracing::error!(config_map = name, %cause, "cannot {failure} a ConfigMap; {effect}");
            let message = format!("Doorward cannot {failure} it, so {effect}: {cause}");
            self.warn(name, "PoliciesNotLoaded", &message);
        }
    }

    fn warn(&self, name: &str, reason: &'static str, message: &str) {
        let Some((maps, cluster)) = self.source.as_ref().filter(|_| self.writes) else { return };
        let uid = self.uids.get(name).map(String::as_str);
        let namespace = &maps.namespace;
        cluster.warn(&Warning {
            api_version: "v1",
            kind: "ConfigMap",
            namespace,
            name,
            uid,
            reason,
            message,
        });
    }

    /// Writes the record of last good versions if that is due. Call this at every poll.
    pub fn keep_record(&mut self, metrics: &Metrics) {
        let Some((maps, cluster)) = self.source.as_ref().filter(|_| self.writes) else {
            return metrics.last_good_recorded.replace([]);
        };
        let text = || last_good::encode(maps, &self.in_force);
        if let Some(is_recorded) = self.recorder.keep(&last_good::record(maps), cluster, text) {
            metrics.last_good_recorded.replace([(Vec::new(), is_recorded.into())]);
        }
    }
}

/// The units are the stored versions, of which [`ConfigMaps::load`] takes those that load.
impl PolicySource for ConfigMaps {
    fn generation(&self) -> u64 {
        self.generation
    }

    fn units(&self) -> Result<Units, FileError> {
        Ok(Units::default().with_config_maps(self.stored.values().cloned()))
    }
}

fn list(
    maps: &PolicyConfigMaps,
    selector: &LabelSelector,
    cluster: &Cluster,
) -> Result<Vec<StoredObject>, SetupError> {
    let resource = record::config_maps();
    let query = Query::all(&resource).in_namespace(&maps.namespace).selecting(selector);
    first_read(cluster, &query).map_err(|cause| {
        SetupError::new(format_args!("policy_config_maps: cannot read them: {cause}"))
    })
}

/// Fails if a new selector would drop a ConfigMap in force that nobody has removed.
fn check_none_is_left_behind(
    by_earlier: &[StoredObject],
    by_new: &[StoredObject],
    in_force: &Versions,
) -> Result<(), SetupError> {
    let kept = BTreeSet::from_iter(by_new.iter().map(StoredObject::name));
    let mut names = by_earlier.iter().map(StoredObject::name);
    match names.find(|name| in_force.contains_key(&**name) && !kept.contains(name)) {
        Some(name) => Err(SetupError::new(format_args!(
            "policy_config_maps.selector: it no longer selects the ConfigMap {name}, which is in force. Give that ConfigMap the new labels first, or delete it"
        ))),
        None => Ok(()),
    }
}
