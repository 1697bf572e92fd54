//! The methods of `Settings` and `SetupError` that Doorward's own adapter crates use. They are not
//! stable API.

use std::fmt::Display;
use std::path::PathBuf;

use super::{Auth, Managed, RegistrationSettings, Settings, SetupError, StateSource, Validation};
use crate::text;

#[doc(hidden)]
impl Settings {
    /// The source of cluster state.
    pub fn state(&self) -> &StateSource {
        &self.state
    }

    /// The most memory that a server may hold for the objects of a live cluster.
    pub fn max_state_mib(&self) -> u32 {
        self.keys.state.max_memory_mib()
    }

    /// Returns a copy of the settings with no source of cluster state.
    #[must_use]
    pub fn without_state(&self) -> Self {
        Self { state: StateSource::None, ..self.clone() }
    }

    /// Replaces the policy files with these, and drops the routes. Settings for policies that are
    /// no longer loaded are then ignored instead of being an error.
    #[must_use]
    pub fn narrowed_to(mut self, policy_files: Vec<PathBuf>) -> Self {
        self.is_narrowed = true;
        self.keys.routes.clear();
        self.keys.policy_config_maps = None;
        self.keys.policy_files = policy_files;
        self
    }

    /// Adds these policy files to the configured ones.
    #[must_use]
    pub fn with_policy_files(mut self, more: &[PathBuf]) -> Self {
        self.keys.policy_files.extend_from_slice(more);
        self
    }

    /// Whether `enable` names this policy, or `None` if there is no such setting.
    pub fn enables(&self, name: &str) -> Option<bool> {
        self.keys.enable.as_ref().map(|enabled| enabled.iter().any(|each| each == name))
    }

    /// The setting `validate`, if it is given.
    pub fn validation(&self) -> Option<Validation> {
        self.keys.validate
    }

    /// The objects with which the server keeps its webhooks current, if it is to.
    pub fn managed_registration(&self) -> Option<Managed> {
        let RegistrationSettings { managed, name, namespace, secret, deployment, .. } =
            self.keys.registration.clone();
        managed.then_some(Managed { name, namespace, secret, deployment })
    }

    /// Whether the setting `enable` is given.
    pub fn has_enable(&self) -> bool {
        self.keys.enable.is_some()
    }

    /// The settings that authenticate callers.
    pub fn auth(&self) -> &Auth {
        &self.keys.auth
    }

    /// The files and folders of policy documents.
    pub fn policy_files(&self) -> &[PathBuf] {
        &self.keys.policy_files
    }
}

#[doc(hidden)]
impl SetupError {
    /// Creates an error. Control characters in the message are escaped.
    pub fn new(problem: impl Display) -> Self {
        Self(text::printable(&problem.to_string()).into_owned())
    }
}
