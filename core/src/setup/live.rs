//! Builds an engine with the policies that a live cluster stores.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError};

use doorward_engine::settings::{Settings, SetupError};
use doorward_engine::{Enforcer, Engine};
use doorward_formats::{
    Found, LivePolicy, LoadFailure, LoadedLive, Purpose, Reason, Unit, Units, Unrun,
};

use super::units::{self, Warning};
use super::{EngineBuilder, deployed};

/// The settings under which the policies of a live cluster run.
#[derive(Clone, Copy)]
pub struct LiveSettings<'a> {
    /// Those of Doorward in that cluster.
    pub of_cluster: &'a Settings,
    /// Those that the user has given to a command. They hold for the policies that Doorward does not
    /// enforce in the cluster, so that the cluster's settings cannot soften any of those.
    pub of_command: Option<&'a Settings>,
}

#[doc(hidden)]
impl EngineBuilder {
    /// Like [`Self::build_from`], with what was found in the cluster. Also returns what of that has no
    /// effect. Nothing that was found makes this fail.
    pub fn build_beside(
        &self,
        given: LiveSettings<'_>,
        units: &Units,
        found: &Found,
    ) -> Result<(Engine, Vec<Unrun>), LoadFailure> {
        self.check_names()?;
        let mut found = found.clone();
        let mut unrun = Vec::new();
        let with_found =
            self.with_settings_found(given.of_cluster, units, &mut found, &mut unrun)?;
        let of_cluster = units::configure(&with_found, units)?.settings;
        let of_command = given.of_command.map(|own| units::configure(own, units)).transpose()?;
        let of_command = of_command.map(|configured| configured.settings);
        let of_compiled = of_command.as_ref().filter(|own| own.has_enable()).unwrap_or(&of_cluster);
        let state = self.source_of_state(&of_cluster)?;
        self.check_compiled_names(&of_cluster)?;

        let loaded =
            self.with_load_options(Purpose::Admission, of_compiled, state.as_ref(), |options| {
                let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
                found.load(units, options, &mut cache)
            });
        let LoadedLive { given: own, policies: loaded, unrun: left_out } =
            loaded.map_err(units::no_thread)?;
        unrun.extend(left_out);
        let mut warnings = Vec::from_iter(units.warnings.iter().cloned().map(Warning::from));
        units::check_loaded(&own, None, &mut warnings)?;

        let names = Vec::from_iter(loaded.iter().map(|policy| policy.loaded.declaration.name()));
        if !self.expects_deployed {
            let known = [&self.compiled_names()[..], &names].concat();
            // A name in a server's settings may await its object, however near it is to another one's.
            match of_command.as_ref().unwrap_or(&of_cluster).check_configured(&known) {
                Ok(idle) => warnings.extend(idle.into_iter().map(|idle| idle.warning.into())),
                Err(error) if of_command.is_some() => return Err(error.into()),
                Err(error) => warnings.push(error.to_string().into()),
            }
        }
        let mut policies = self.install_compiled(of_compiled, &names)?;
        // The API server takes no notice of a server's settings.
        let of_others = of_command.clone().unwrap_or_default();
        for LivePolicy { loaded, enforcer } in loaded {
            let settings = match enforcer {
                Some(Enforcer::Doorward) => &of_cluster,
                Some(Enforcer::ApiServer | Enforcer::OtherEngine) => &of_others,
                None => of_command.as_ref().unwrap_or(&of_cluster),
            };
            let installed = self.install_loaded(loaded, settings)?;
            // In a server, what Doorward enforces runs just as a file does.
            let deployed_for =
                enforcer.filter(|&enforcer| of_command.is_some() || enforcer != Enforcer::Doorward);
            policies.push(installed.deployed_for(deployed_for));
        }
        policies.sort_by_cached_key(deployed::place_in_order);
        let parts = super::Parts { settings: &of_cluster, policies, state, warnings };
        Ok((self.finish(given.of_cluster, units, parts)?.engine, unrun))
    }

    /// Adds the settings of the ConfigMaps that were found. One whose settings are not valid is taken out.
    fn with_settings_found(
        &self,
        settings: &Settings,
        units: &Units,
        found: &mut Found,
        unrun: &mut Vec<Unrun>,
    ) -> Result<Settings, SetupError> {
        if !found.tries_files {
            return Ok(settings.clone());
        }
        let given = HashSet::<_>::from_iter(units.units.iter().map(|unit| &unit.id));
        let mut alone = Settings::default().with_config_maps();
        let mut accepts = |unit: &Unit| {
            self.accepts_settings_of(unit)
                && unit.settings.iter().all(|file| alone.add(file).is_ok())
        };
        let mut combined = settings.with_config_maps();
        let mut kept = Vec::new();
        for unit in found.config_maps.iter().filter(|unit| !given.contains(&unit.id)) {
            if !accepts(unit) {
                let cause = "its settings are not valid; doorward lint says why";
                unrun.push(Unrun::of(
                    &unit.id,
                    ("ConfigMap", &unit.name()),
                    Reason::Invalid,
                    cause,
                ));
                continue;
            }
            for file in &unit.settings {
                combined.add(file)?;
            }
            kept.push(Arc::clone(unit));
        }
        found.config_maps = kept;
        Ok(combined.finish())
    }
}
