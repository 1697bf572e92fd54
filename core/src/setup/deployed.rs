//! Adds the policies that one cluster deploys to those that the user has given.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use doorward_engine::settings::{Settings, SetupError};
use doorward_engine::{Enforcer, Engine, Installed, Origin};
use doorward_formats::{
    Cause, DeployedPolicy, Deployment, LeftOut, LoadedDeployment, Purpose, Unit, Units,
};
use doorward_object::source::File;
use doorward_object::text;
use doorward_simulator::Note;
use serde::de::IgnoredAny;

use super::{EngineBuilder, NoSettings, units};

/// An object that a cluster deploys, and that may have a part in its policies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeployedDocument {
    /// The file that messages name.
    pub file: PathBuf,
    /// The namespace that it is deployed into if it states none.
    pub namespace: String,
    /// One object, as JSON or YAML.
    pub text: String,
}

#[doc(hidden)]
impl EngineBuilder {
    /// Lets `policies` and `overrides` name policies that only [`Self::with_deployed`] brings. Once
    /// all of those are known, the caller finds misspelt names with [`Settings::check_configured`].
    #[must_use]
    pub fn expecting_deployed(self) -> Self {
        Self { expects_deployed: true, ..self }
    }

    /// Builds an engine with the given policies and the deployed ones, and says which deployed
    /// documents have no effect. `given` is the engine that `build_from(settings, units)` has made
    /// from the user's own policies. No deployed document makes this fail.
    pub fn with_deployed(
        &self,
        given: &Engine,
        settings: &Settings,
        units: &Units,
        deployed: &[DeployedDocument],
    ) -> Result<(Engine, Vec<Note>), SetupError> {
        let LoadedDeployment { policies: loaded, config_maps, mut left_out } =
            self.load_deployed(given, settings, units, deployed)?;
        let own = units::configure(settings, units).map_err(SetupError::new)?.settings;
        let combined = with_settings_of(&config_maps, &own, given, units, &mut left_out)?;
        let mut policies = Vec::new();
        for DeployedPolicy { policy, declaration, enforcer } in loaded {
            let name = declaration.name();
            // A compiled policy that is turned off may have this name, and settings of its own.
            if !self.compiled_names().contains(&name) {
                own.of_policy::<NoSettings>(name)?;
            }
            let (common, IgnoredAny) = combined.of_policy(name)?;
            let installed = Installed::shared(policy, declaration, common, Origin::Loaded);
            policies.push(installed.deployed_for(Some(enforcer)));
        }
        let engine = Engine::new(
            in_order(given.policies(), policies),
            given.state().cloned(),
            given.warnings().to_vec(),
            given.version(),
        );
        let notes = left_out
            .iter()
            .map(|LeftOut { name, cause }| Note::about(text::printable(name), cause.to_string()));
        Ok((engine, notes.collect()))
    }

    fn load_deployed(
        &self,
        given: &Engine,
        settings: &Settings,
        units: &Units,
        deployed: &[DeployedDocument],
    ) -> Result<LoadedDeployment, SetupError> {
        let mut deployment = Deployment::default();
        for DeployedDocument { file, namespace, text } in deployed {
            let file = File { path: file.clone(), text: text.clone() };
            deployment.add(&file, namespace, settings.policy_config_maps());
        }
        let mut earlier = Settings::default().with_config_maps();
        deployment.check_settings(|unit| {
            // The second check finds a key that an earlier ConfigMap has set.
            self.accepts_settings_of(unit)
                && unit.settings.iter().all(|file| earlier.add(file).is_ok())
        });
        self.with_load_options(Purpose::Deployed, settings, given.state(), |options| {
            let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
            deployment.load(units, options, &mut cache)
        })
        .map_err(|error| SetupError::new(units::no_thread(error)))
    }

    /// Whether the settings in a ConfigMap are valid by themselves.
    pub(super) fn accepts_settings_of(&self, config_map: &Unit) -> bool {
        config_map.settings.iter().all(|file| {
            let mut alone = Settings::default().with_config_maps();
            let Ok(names) = alone.add(file) else { return false };
            let alone = alone.finish();
            let compiled = self.compiled_names();
            let mut loaded = names.iter().filter(|name| !compiled.contains(&name.as_str()));
            loaded.all(|name| alone.of_policy::<NoSettings>(name).is_ok())
        })
    }
}

/// The settings of the deployed policies. The given policies keep those that they were built with,
/// so a ConfigMap that would change them is added to `left_out`.
fn with_settings_of(
    config_maps: &[Unit],
    own: &Settings,
    given: &Engine,
    units: &Units,
    left_out: &mut Vec<LeftOut>,
) -> Result<Settings, SetupError> {
    let enabled = given.policies().iter().filter(|policy| policy.is_enabled && !policy.is_found);
    let given_names = HashSet::<&str>::from_iter(enabled.map(|policy| &*policy.name));
    let given_files = units.units.iter().flat_map(|unit| &unit.settings);
    let given_texts = HashSet::<&str>::from_iter(given_files.map(|file| file.text.as_str()));
    let mut combined = own.with_config_maps();
    for config_map in config_maps {
        let mut changes_given = false;
        for file in config_map.settings.iter().filter(|file| !given_texts.contains(&*file.text)) {
            changes_given |= combined.add(file)?.iter().any(|name| given_names.contains(&**name));
        }
        if changes_given {
            left_out.push(LeftOut { name: config_map.name().into(), cause: Cause::ChangesGiven });
        }
    }
    Ok(combined.finish())
}

/// All policies in the order in which they run.
fn in_order(given: &[Installed], deployed: Vec<Installed>) -> Vec<Installed> {
    let names = HashSet::<&str>::from_iter(deployed.iter().map(|policy| &*policy.name));
    // A deployed policy takes the place of the live cluster's, and the name of a compiled one that is
    // turned off. A file's policy of its name is for the other phase.
    let stays = |policy: &&Installed| {
        policy.origin == Origin::Loaded && !policy.is_found || !names.contains(&*policy.name)
    };
    let mut all = Vec::from_iter(given.iter().filter(stays).cloned());
    all.extend(deployed);
    all.sort_by_cached_key(place_in_order);
    all
}

/// The API server runs its own policies before it calls any webhook, and Doorward runs its loaded ones by
/// name, after the compiled ones. Those of tenants come first, so that they cannot undo another mutation.
pub(super) fn place_in_order(policy: &Installed) -> (u8, Option<Arc<str>>) {
    match (policy.deployed_for, policy.origin) {
        (Some(Enforcer::ApiServer), _) => (0, None),
        (Some(Enforcer::OtherEngine), _) => (1, None),
        (_, Origin::Compiled) => (2, None),
        (_, Origin::Loaded) if policy.tenant.is_some() => (3, Some(policy.name.clone())),
        (_, Origin::Loaded) => (4, Some(policy.name.clone())),
        (_, Origin::Workloads | Origin::Guard) => (5, None),
    }
}
