//! The policies that a live cluster stores.
//!
//! They are loaded together with the user's own documents, so that a file can take the place of one of
//! them. Nobody has chosen them for Doorward, so one that it cannot run is only left out. `plan` decides
//! what goes to the loader and under which name, and `versions` falls back on the last good version.

mod confine;
mod kinds;
mod object;
mod plan;
mod sparing;
mod unrun;
mod versions;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use doorward_engine::Enforcer;
use doorward_engine::settings::PolicyFormat;

pub use kinds::{followed_resources, format_of_group, version_to_read};
pub use object::{ObjectId, PolicyObject};
pub use unrun::{Reason, Unrun};
pub use versions::{ObjectChoice, ObjectVersions, choose_object_versions};

use crate::deployed::{Given, Results, Webhook};
use crate::{
    Cache, LoadOptions, Loaded, LoadedPolicy, Unit, UnitId, Units, join_namesakes, load_with,
};
use confine::Tenants;
use plan::Plan;

/// What has been found in a cluster, and what counts there.
#[derive(Clone, Default)]
pub struct Found {
    /// The policy objects. If not all fit within the limits on loading, the earlier ones are run.
    pub objects: Vec<Arc<PolicyObject>>,
    /// The ConfigMaps of policies, unless they are among the user's own units.
    pub config_maps: Vec<Arc<Unit>>,
    /// The formats whose objects Doorward follows there. Their own engines enforce the others.
    pub followed: BTreeSet<PolicyFormat>,
    /// The namespaces in which a PolicyException counts. A name may have `*`.
    pub exception_namespaces: Vec<String>,
    /// Gatekeeper's namespace, if it is not the usual one. A Config counts only there.
    pub gatekeeper_namespace: Option<String>,
    /// Whether a policy that Doorward enforces must name its resources, so that it can be registered.
    pub refuses_wildcards: bool,
    /// Whether the user's own documents stand for a change to the cluster, as they do in `check`. In a
    /// server they are in force beside it.
    pub tries_files: bool,
}

/// A policy that can run.
pub struct LivePolicy {
    /// The policy.
    pub loaded: LoadedPolicy,
    /// What enforces it, if the cluster has it or one that it stands for.
    pub enforcer: Option<Enforcer>,
}

/// The result of [`Found::load`].
pub struct LoadedLive {
    /// The diagnostics of the user's own units. It has no policies.
    pub given: Loaded,
    /// The policies of those units and of the cluster, sorted by name.
    pub policies: Vec<LivePolicy>,
    /// What was found and has no effect.
    pub unrun: Vec<Unrun>,
}

impl Found {
    /// Loads the user's own units and what was found. It fails only if it cannot start a thread.
    pub fn load(
        &self,
        units: &Units,
        options: LoadOptions<'_>,
        cache: &mut Cache,
    ) -> io::Result<LoadedLive> {
        let given = Given::of(units, cache);
        let Plan { entries, replaced, mut unrun } = Plan::new(self, &given, options.reserved);
        let mut added = Vec::new();
        let mut loaded = load_with(options, cache, |loader| {
            units.units.iter().for_each(|unit| loader.add_unit(unit));
            loader.begin_found();
            for entry in &entries {
                match loader.has_room_for(&entry.unit) {
                    true => added.push((entry.add_to(loader).index, entry)),
                    false => unrun.push(Unrun::without_room(entry)),
                }
            }
        })?;
        let results = Results::of(&loaded);
        for (index, entry) in added {
            unrun.extend(Unrun::of_loaded(index, entry, &results));
        }
        loaded.diagnostics.retain(|diagnostic| {
            diagnostic.document.as_ref().is_none_or(|document| !document.is_found)
        });
        let mut tenants = Tenants::default();
        let mut policies = std::mem::take(&mut loaded.policies);
        policies.retain_mut(|policy| {
            let unit = &policy.document.unit;
            let (refusal, reason) = match unit.object().map(|_| self.enforcer_of(unit)) {
                Some(Enforcer::Doorward) => {
                    (self.confine(policy, &mut tenants).err(), Reason::Invalid)
                }
                Some(Enforcer::OtherEngine) => {
                    (self.confine(&mut policy.clone(), &mut tenants).err(), Reason::NotForServer)
                }
                Some(Enforcer::ApiServer) | None => return true,
            };
            let is_kept = refusal.is_none() || reason == Reason::NotForServer;
            unrun.extend(
                refusal.map(|cause| Unrun::of(&policy.document.unit, ("", ""), reason, cause)),
            );
            is_kept
        });
        let policies = join_namesakes(policies).into_iter();
        let policies = policies.map(|policy| self.with_enforcer(policy, &replaced)).collect();
        Ok(LoadedLive { given: loaded, policies, unrun })
    }

    fn enforcer_of(&self, unit: &UnitId) -> Enforcer {
        match unit.object().and_then(ObjectId::format) {
            Some(PolicyFormat::Kubernetes) => Enforcer::ApiServer,
            Some(format) if !self.followed.contains(&format) => Enforcer::OtherEngine,
            _ => Enforcer::Doorward,
        }
    }

    /// Applies the rules for the objects that Doorward enforces. The error says which one is broken.
    fn confine(&self, policy: &mut LoadedPolicy, tenants: &mut Tenants) -> Result<(), String> {
        if self.refuses_wildcards {
            confine::check_named_resources(&policy.declaration)?;
        }
        if let Some(namespace) = policy.document.unit.tenant() {
            tenants.admit(namespace, Arc::make_mut(&mut policy.declaration))?;
        }
        sparing::spare_policies(policy)
    }

    /// `replaced` has the unit whose place each of the user's own policies takes, by their name.
    fn with_enforcer(
        &self,
        mut loaded: LoadedPolicy,
        replaced: &HashMap<String, UnitId>,
    ) -> LivePolicy {
        let document = &loaded.document;
        let unit = match document.is_found {
            true => Some(&document.unit),
            false => replaced.get(&document.full_name).filter(|_| self.tries_files),
        };
        let enforcer = unit.map(|unit| self.enforcer_of(unit));
        if enforcer == Some(Enforcer::OtherEngine) {
            // The loader has applied Gatekeeper's Config already.
            let webhook = match unit.and_then(UnitId::object).and_then(ObjectId::format) {
                Some(PolicyFormat::Gatekeeper) => Webhook::of_gatekeeper(&[]),
                _ => Webhook::of_kyverno(),
            };
            loaded.policy = Arc::new(webhook).calling(loaded.policy);
        }
        LivePolicy { loaded, enforcer }
    }
}
