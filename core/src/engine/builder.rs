//! From the policies that a program has, and its settings, to an engine.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ALL_DOCUMENTS, Engine, Index, Installed};
use crate::kubernetes::names;
use crate::policy::Policy;
use crate::settings::{Settings, SetupError, StateSource};
use crate::state::{ClusterState, MemoryState};
use crate::text;

/// The policies that a program is built with. It makes an engine for any settings, and can do so
/// again when they change.
#[derive(Clone)]
pub struct EngineBuilder {
    compiled: Vec<Compiled>,
    live: Option<Arc<dyn ClusterState>>,
}

#[derive(Clone)]
struct Compiled {
    name: String,
    install: fn(&str, &Settings) -> Result<Installed, SetupError>,
}

impl EngineBuilder {
    pub(super) fn empty() -> Self {
        Self { compiled: Vec::new(), live: None }
    }

    /// Adds a policy, to run after those before it.
    ///
    /// Its fields are its settings, read from `policies.<name>` in the configuration. Give it
    /// `#[serde(default, deny_unknown_fields)]`, so that a misspelt setting is an error.
    #[must_use]
    pub fn policy<P: Policy + Default + Serialize + DeserializeOwned>(mut self) -> Self {
        self.compiled.push(Compiled { name: P::default().declare().name, install: install::<P> });
        self
    }

    /// Gives the connection to the cluster that the settings name.
    #[doc(hidden)]
    #[must_use]
    pub fn live_state(self, live: Arc<dyn ClusterState>) -> Self {
        Self { live: Some(live), ..self }
    }

    /// Applies the settings, and reads the files that they name.
    pub fn build(&self, settings: &Settings) -> Result<Engine, SetupError> {
        self.check_names()?;
        let compiled = || self.compiled.iter().map(|policy| policy.name.as_str());
        settings.check_enabled(compiled())?;
        settings.check_configured(compiled())?;
        settings.registration().check(settings, compiled())?;
        let policies: Vec<_> = (self.compiled.iter())
            .map(|policy| (policy.install)(&policy.name, settings))
            .collect::<Result<_, _>>()?;
        let state: Option<Arc<dyn ClusterState>> = match settings.state() {
            StateSource::None => None,
            StateSource::Files(paths) => Some(Arc::new(MemoryState::load(paths)?)),
            StateSource::Live(_) => Some(self.live.clone().ok_or_else(|| {
                SetupError::new("state: this program cannot read a live cluster; use state.files")
            })?),
        };
        Ok(Engine { index: Index::new(&policies), policies, state })
    }

    fn check_names(&self) -> Result<(), SetupError> {
        for (place, Compiled { name, .. }) in self.compiled.iter().enumerate() {
            let problem = if !names::is_subdomain(name) {
                "is not a lower-case DNS name"
            } else if name == ALL_DOCUMENTS
                || self.compiled[..place].iter().any(|p| p.name == *name)
            {
                "is already taken"
            } else {
                continue;
            };
            return Err(SetupError::new(format!(
                "the policy name {} {problem}",
                text::quoted(name)
            )));
        }
        Ok(())
    }
}

fn install<P: Policy + Default + Serialize + DeserializeOwned>(
    name: &str,
    settings: &Settings,
) -> Result<Installed, SetupError> {
    let (handling, policy) = settings.of_policy::<P>(name)?;
    Ok(Installed {
        name: name.into(),
        declaration: policy.declare(),
        handling,
        settings: serde_json::to_value(&policy).unwrap_or_default(),
        is_enabled: settings.enables(name),
        is_document: false,
        policy: Box::new(policy),
    })
}

impl std::fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.compiled.iter().map(|policy| &policy.name)).finish()
    }
}
