//! Configuration. Flags override the environment, which overrides the file, which overrides the
//! defaults.

mod check;
mod config_maps;
mod error;
mod file;
mod keys;
mod layers;
mod names;
mod overrides;
mod per_policy;
mod policy_objects;
mod read;
mod registration;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use config::{Value, ValueKind};
use doorward_object::field::Mismatch;
use doorward_object::json::{FieldPath, Step};
use doorward_object::schema::KubernetesVersion;
use doorward_object::text;
use serde::de::DeserializeOwned;

pub use check::{CheckSettings, RootSettings};
pub use config_maps::{ConfigMapSettings, PolicyConfigMaps};
pub use error::SetupError;
pub(crate) use keys::RouteSetting;
pub use keys::{Auth, Eks, Live, StateSource, Validation};
pub use layers::Inputs;
pub use names::IdleSettings;
pub(crate) use per_policy::Exception;
pub use per_policy::{CommonSettings, Mutations};
pub use policy_objects::{PolicyFormat, PolicyObjects};
pub use registration::{FailurePolicy, Managed};
pub(crate) use registration::{RegistrationSettings, WebhookSettings};

use keys::Keys;
use read::Setting;

type Table = config::Map<String, Value>;

/// The environment variable that names the configuration file.
pub const CONFIG_VARIABLE: &str = "DOORWARD_CONFIG";

/// The lowest valid `state.max_memory_mib`. With less memory, one of the largest objects that etcd
/// stores might not fit.
const MIN_STATE_MIB: u32 = 12;

/// Doorward's configuration. The default runs the compiled-in policies, except `pod-security`,
/// with no cluster state.
#[derive(Clone, Default)]
pub struct Settings {
    /// All settings as they were written, each with its origin.
    tree: Value,
    /// Whether `tree` has the settings from the ConfigMaps of policies.
    has_config_maps: bool,
    keys: Keys,
    state: StateSource,
    /// Whether only some of the configured policies are loaded, so that settings may name others.
    is_narrowed: bool,
}

impl Settings {
    /// Reads the text of a configuration file. The environment plays no part.
    pub fn from_yaml(yaml: &str) -> Result<Self, SetupError> {
        Self::from_tree(file::yaml(Path::new("configuration"), yaml)?)
    }

    fn from_tree(mut tree: Table) -> Result<Self, SetupError> {
        file::split_kubeconfig(&mut tree, Path::new(""));
        let mut settings = Self { tree: tree.clone().into(), ..Self::default() };
        let mut keys: Keys = settings.read(FieldPath::root(), tree, &[])?;
        if let Some(maps) = &mut keys.policy_config_maps {
            if maps.namespace.is_empty() {
                maps.namespace.clone_from(&keys.registration.namespace);
            }
            if let Some((key, problem)) = maps.problem() {
                return Err(settings.error_at(["policy_config_maps", key], problem));
            }
        }
        if let Some((key, problem)) = keys.policy_objects.as_ref().and_then(PolicyObjects::problem)
        {
            return Err(settings.error_at(["policy_objects", key], problem));
        }
        settings.state =
            keys.state.source().map_err(|problem| settings.error_at(["state"], problem))?;
        if keys.state.max_memory_mib() < MIN_STATE_MIB {
            let problem = format!("must be at least {MIN_STATE_MIB}");
            return Err(settings.error_at(["state", "max_memory_mib"], problem));
        }
        keys.auth.check().map_err(|problem| settings.error_at(["auth", "tokens"], problem))?;
        Ok(Self { keys, ..settings })
    }

    pub(crate) fn routes(&self) -> &[RouteSetting] {
        &self.keys.routes
    }

    /// Creates an error about the setting at `path`. The message begins with the place where the
    /// setting was written.
    pub(crate) fn error_at(&self, path: impl Into<FieldPath>, problem: impl Display) -> SetupError {
        let path = path.into();
        match self.values_along(&path).filter_map(Value::origin).last() {
            Some(origin) => SetupError::new(format_args!("{origin}: {path}: {problem}")),
            None => SetupError::new(format_args!("{path}: {problem}")),
        }
    }

    /// The value at each step of a path, as far as the path exists.
    fn values_along(&self, path: &FieldPath) -> impl Iterator<Item = &Value> {
        path.0.iter().scan(&self.tree, |value, step| {
            *value = match (&value.kind, step) {
                (ValueKind::Table(table), Step::Member(name)) => table.get(&**name)?,
                (ValueKind::Array(items), Step::Index(index)) => items.get(*index)?,
                _ => return None,
            };
            Some(*value)
        })
    }

    /// Deserializes `table`, which is at `path`. `siblings` are further keys that are valid there
    /// but are read elsewhere. An error about an unknown key can suggest them.
    fn read<T: DeserializeOwned>(
        &self,
        path: FieldPath,
        table: Table,
        siblings: &[&str],
    ) -> Result<T, SetupError> {
        let depth = path.0.len();
        let read = Mismatch::read(Setting(table.into()), || path, |name| Step::Member(name.into()));
        read.map_err(|(path, mismatch)| match mismatch {
            Mismatch::UnknownField { given, known } => {
                let siblings = if path.0.len() == depth + 1 { siblings } else { &[] };
                let known = known.iter().chain(siblings).copied();
                self.error_at(path, text::unknown("key", &given, known))
            }
            Mismatch::UnknownVariant { given, known } => {
                let given = text::quoted(&given);
                let known = text::one_of(known);
                self.error_at(path, format_args!("{given} is none of {known}"))
            }
            other => self.error_at(path, other),
        })
    }
}

/// Shows no value, since some are secret.
impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl Settings {
    pub fn registration(&self) -> &RegistrationSettings {
        &self.keys.registration
    }

    /// Whether the settings name ConfigMaps that this program has not read.
    pub fn lacks_config_maps(&self) -> bool {
        self.keys.policy_config_maps.is_some() && !self.has_config_maps
    }

    pub fn warns_of_workloads(&self) -> bool {
        self.keys.workload_warnings
    }

    pub fn kubernetes_version(&self) -> Option<KubernetesVersion> {
        self.keys.kubernetes_version
    }

    /// Reads `policies.<name>`. Returns the settings that every policy has, and the policy's own.
    pub fn of_policy<P: Default + DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<(CommonSettings, P), SetupError> {
        let path = FieldPath::from(["policies"]).member(name.to_owned());
        let given =
            self.values_along(&path).nth(1).and_then(|value| value.clone().into_table().ok());
        let (common, own): (Table, Table) = (given.into_iter().flatten())
            .partition(|(key, _)| CommonSettings::KEYS.contains(&key.as_str()));
        let policy = match own.is_empty() {
            true => P::default(),
            false => self.read(path.clone(), own, &CommonSettings::KEYS)?,
        };
        let mut common = self.read(path, common, &[])?;
        self.apply_overrides(name, &mut common);
        Ok((common, policy))
    }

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
        self.keys.policy_objects = None;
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

    /// The section `check`.
    pub fn check(&self) -> &CheckSettings {
        &self.keys.check
    }

    /// The catalogs of schemas for custom kinds.
    pub fn schemas(&self) -> &[String] {
        &self.keys.schemas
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

/// The JSON Schema of a configuration file, without the settings of the built-in policies.
#[cfg(feature = "schemars")]
pub fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    <Keys as schemars::JsonSchema>::json_schema(generator)
}
