//! The policies that a cluster deploys among its other objects.
//!
//! They are loaded apart from the user's own policies, so nothing deployed can change one of those.
//! Nobody has chosen these documents for Doorward, so one that it cannot run is only left out.

mod cause;
mod config_map;
mod entry;
mod given;
mod round;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;

use doorward_engine::Enforcer;
use doorward_engine::policy::{Declaration, Policy};
use doorward_engine::settings::PolicyConfigMaps;
use doorward_object::source::{File, Object};
use doorward_object::text::SourceError;

pub use cause::{Cause, LeftOut};
pub(crate) use entry::{Entry, Key};
pub(crate) use given::Given;
pub(crate) use round::Results;
pub(crate) use webhook::Webhook;

use crate::format::{name_of, pattern_of};
use crate::gatekeeper::config::{self, Process};
use crate::{
    Cache, LoadOptions, LoadedPolicy, Role, Unit, UnitId, Units, gatekeeper, is_for_loader,
    join_namesakes, mutators,
};
use config_map::ConfigMap;
use entry::stated_namespace;
use round::Round;

/// Whether an object may have a part in a [`Deployment`]. Only its type is looked at, and the words
/// in the values of a ConfigMap.
pub fn may_be_policy(object: &Object<'_>) -> bool {
    match config_map::is_config_map(object) {
        true => config_map::may_hold_policies(object.json),
        false => is_for_loader(object.type_name()),
    }
}

/// The policy documents of one cluster.
#[derive(Default)]
pub struct Deployment {
    /// The policy objects, by their place in the input.
    objects: BTreeMap<usize, Entry>,
    /// The ConfigMaps, by their place in the input.
    config_maps: BTreeMap<usize, ConfigMap>,
    /// The place of the last ConfigMap of each namespace and name.
    config_map_places: BTreeMap<(String, String), usize>,
    /// The namespaces that Gatekeeper's Config excludes from validation and from mutation, if one is
    /// deployed.
    excluded: Option<[Vec<String>; 2]>,
    left_out: Vec<LeftOut>,
    count: usize,
}

/// A deployed policy that can run.
pub struct DeployedPolicy {
    /// Its code.
    pub policy: Arc<dyn Policy>,
    /// What the code declares.
    pub declaration: Arc<Declaration>,
    /// What enforces it in the cluster.
    pub enforcer: Enforcer,
}

/// The result of loading a [`Deployment`].
pub struct LoadedDeployment {
    /// The policies, sorted by name.
    pub policies: Vec<DeployedPolicy>,
    /// The ConfigMaps that are in force, whose settings are yet to be applied.
    pub config_maps: Vec<Unit>,
    /// The documents that have no effect.
    pub left_out: Vec<LeftOut>,
}

impl Deployment {
    /// Adds the objects of a text. Those that state no namespace are deployed into `namespace`.
    /// `followed` are the ConfigMaps that a server follows, if that is known.
    pub fn add(&mut self, file: &File, namespace: &str, followed: Option<&PolicyConfigMaps>) {
        let read = file.each_object(|_, object| {
            self.count += 1;
            if config_map::is_config_map(object) {
                self.add_config_map(object, namespace, followed);
            } else if is_for_loader(object.type_name()) {
                self.add_object(object, &file.path, namespace)?;
            }
            Ok(())
        });
        if read.is_err() {
            self.leave_out(file.path.display().to_string(), Cause::Mistake);
        }
    }

    fn add_object(
        &mut self,
        object: &Object<'_>,
        file: &Path,
        namespace: &str,
    ) -> Result<(), SourceError> {
        let role = pattern_of(object.type_name()).map(|pattern| pattern.role);
        let is_needless = role == Some(Role::Needless);
        if is_needless && object.kind == gatekeeper::CONFIG {
            let name = name_of(object.json);
            if name != config::NAME {
                self.leave_out(name, Cause::Idle);
                return Ok(());
            }
            let excluded = [Process::Webhook, Process::MutationWebhook]
                .map(|process| process.excluded_by(object.json));
            if self.excluded.replace(excluded).is_some() {
                self.leave_out(name, Cause::Replaced);
            }
        }
        // The loader learns from these two which kinds the templates can read.
        if !is_needless || [gatekeeper::CONFIG, gatekeeper::SYNC_SET].contains(&&*object.kind) {
            let entry = Entry::new(object, UnitId::File(file.into()), file, Some(namespace))?;
            self.objects.insert(self.count, entry);
        }
        Ok(())
    }

    fn add_config_map(
        &mut self,
        object: &Object<'_>,
        namespace: &str,
        followed: Option<&PolicyConfigMaps>,
    ) {
        let namespace = stated_namespace(object.json).unwrap_or(namespace.into());
        let Some(read) = ConfigMap::read(object.json, &namespace, followed) else { return };
        let name = name_of(object.json);
        let earlier = self.config_map_places.insert((namespace.into(), name.clone()), self.count);
        if let Some(earlier) = earlier {
            self.leave_out_config_map(earlier, Cause::Replaced);
        }
        match read {
            Ok(config_map) => {
                self.config_maps.insert(self.count, config_map);
            }
            Err(cause) => self.leave_out(name, cause),
        }
    }

    /// Leaves out each ConfigMap whose settings are not accepted, together with its policies.
    pub fn check_settings(&mut self, mut accepts: impl FnMut(&Unit) -> bool) {
        let refused = self.config_maps.iter().filter(|(_, config_map)| !accepts(&config_map.unit));
        for place in Vec::from_iter(refused.map(|(&place, _)| place)) {
            self.leave_out_config_map(place, Cause::BrokenConfigMap);
        }
    }

    fn leave_out(&mut self, name: String, cause: Cause) {
        self.left_out.push(LeftOut { name, cause });
    }

    fn leave_out_config_map(&mut self, place: usize, cause: Cause) {
        if let Some(config_map) = self.config_maps.remove(&place) {
            self.leave_out(config_map.unit.name().into_owned(), cause);
        }
    }

    /// Compiles what can run beside the user's own `units`, whose templates and exceptions count
    /// here too. It fails only if it cannot start a thread.
    pub fn load(
        mut self,
        units: &Units,
        options: LoadOptions<'_>,
        cache: &mut Cache,
    ) -> io::Result<LoadedDeployment> {
        let given = Given::of(units, cache);
        let mut round = Round::run(&self.entries(), &given, options, cache)?;
        // A ConfigMap comes into force whole or not at all. What fails only for want of a broken
        // one is left out by itself, so that there are never more than two rounds.
        let broken =
            round.faulty_places.iter().filter(|place| self.config_maps.contains_key(place));
        let broken = BTreeSet::from_iter(broken.copied());
        if !broken.is_empty() {
            for place in broken {
                self.leave_out_config_map(place, Cause::BrokenConfigMap);
            }
            round = Round::run(&self.entries(), &given, options, cache)?;
        }
        cache.keep_alive(round.policies.iter().map(|loaded| Arc::clone(&loaded.policy)).collect());
        self.left_out.extend(round.left_out);
        Ok(LoadedDeployment {
            policies: with_enforcers(round.policies, &self.excluded.unwrap_or_default()),
            config_maps: self.config_maps.into_values().map(|config_map| config_map.unit).collect(),
            left_out: self.left_out,
        })
    }

    /// All documents in the order of the input, each with the place of its object.
    fn entries(&self) -> Vec<(usize, &Entry)> {
        let mut all = Vec::from_iter(self.objects.iter().map(|(&place, entry)| (place, entry)));
        for (&place, config_map) in &self.config_maps {
            all.extend(config_map.entries.iter().map(|entry| (place, entry)));
        }
        all.sort_by_key(|&(place, _)| place);
        all
    }
}

/// `excluded` are the namespaces that Gatekeeper's Config excludes.
fn with_enforcers(policies: Vec<LoadedPolicy>, excluded: &[Vec<String>; 2]) -> Vec<DeployedPolicy> {
    let kyverno = Arc::new(Webhook::of_kyverno());
    let [gatekeeper, of_mutators] =
        excluded.each_ref().map(|names| Arc::new(Webhook::of_gatekeeper(names)));
    // Two policies of one name stay apart if they have different enforcers.
    let (in_config_maps, objects): (Vec<_>, Vec<_>) = policies
        .into_iter()
        .partition(|policy| matches!(policy.document.unit, UnitId::ConfigMap(_)));
    let mut policies = join_namesakes(in_config_maps);
    policies.extend(join_namesakes(objects));
    policies.sort_by(|left, right| left.declaration.name().cmp(right.declaration.name()));
    let each =
        policies.into_iter().map(|LoadedPolicy { policy, declaration, document, .. }| {
            let (policy, enforcer) = if matches!(document.unit, UnitId::ConfigMap(_)) {
                (policy, Enforcer::Doorward)
            } else if document.is_native() {
                (policy, Enforcer::ApiServer)
            } else if document.pattern.is_some_and(|pattern| pattern.role == Role::Constraint) {
                (gatekeeper.calling(policy), Enforcer::OtherEngine)
            } else if document.pattern.is_some_and(|pattern| pattern.group == mutators::GROUP) {
                (of_mutators.calling(policy), Enforcer::OtherEngine)
            } else {
                (kyverno.calling(policy), Enforcer::OtherEngine)
            };
            DeployedPolicy { policy, declaration, enforcer }
        });
    each.collect()
}
