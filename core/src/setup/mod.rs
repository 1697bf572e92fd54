//! The composition root: it builds an engine from a program's policies and its settings.

mod deployed;
mod guard;
mod live;
#[cfg(test)]
mod schema;
mod units;

use std::sync::{Arc, Mutex, PoisonError};

use doorward_engine::policy::{Phase, Policy};
use doorward_engine::registration::Registration;
use doorward_engine::settings::{CommonSettings, Settings, SetupError, StateSource};
use doorward_engine::state::{self, ClusterState, MemoryState, Query};
use doorward_engine::{ALL_CEL, Engine, Installed, Origin, PING, WORKLOADS, gateway};
use doorward_formats::{
    Cache, LoadFailure, LoadOptions, LoadedPolicy, PolicyFiles, PolicySource, Purpose, UnitId,
    Units,
};
use doorward_object::field::Mode;
use doorward_object::kubernetes::names;
use doorward_object::schema::{KubernetesVersion, Resource};
use doorward_object::text;
use doorward_simulator::{Workloads, add_initial_namespaces, as_stored};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

pub use deployed::DeployedDocument;
pub use live::LiveSettings;

use crate::builtin;
use guard::Guard;
use units::{Configured, Warning};

/// The policies that a program is built with. A builder creates an engine from any settings, and
/// can create another when the settings change.
#[derive(Clone)]
pub struct EngineBuilder {
    compiled: Vec<Compiled>,
    live: Option<Arc<dyn ClusterState>>,
    cache: Arc<Mutex<Cache>>,
    /// Whether the settings may name policies that only a cluster's manifests bring.
    expects_deployed: bool,
}

struct Assembled {
    engine: Engine,
    /// The engine has the same warnings, as text.
    warnings: Vec<Warning>,
}

/// What an engine is made of, before it gets the policies that follow from its settings.
struct Parts<'a> {
    /// The settings with those from ConfigMaps.
    settings: &'a Settings,
    policies: Vec<Installed>,
    state: Option<Arc<dyn ClusterState>>,
    warnings: Vec<Warning>,
}

#[derive(Clone)]
struct Compiled {
    name: String,
    install: fn(&str, &Settings) -> Result<Installed, SetupError>,
    is_built_in: bool,
}

/// The built-in policies that run if `enable` is not set. A program's own policies run then too.
const ENABLED_BY_DEFAULT: [&str; 5] = [
    "affinity-label-keys",
    "azure-zones",
    "kubedirector-app",
    "pod-decoration",
    "pod-unavailable-budget",
];

impl Compiled {
    fn is_enabled(&self, settings: &Settings) -> bool {
        let by_default = !self.is_built_in || ENABLED_BY_DEFAULT.contains(&self.name.as_str());
        settings.enables(&self.name).unwrap_or(by_default)
    }
}

impl EngineBuilder {
    /// Starts with no policy, not even the built-in ones.
    pub fn empty() -> Self {
        Self { compiled: Vec::new(), live: None, cache: Arc::default(), expects_deployed: false }
    }

    pub(crate) fn with_built_ins() -> Self {
        // The policies run in this order.
        let mut builder = Self::empty()
            .policy::<builtin::AffinityLabelKeys>()
            .policy::<builtin::AzureZones>()
            .policy::<builtin::KubeDirectorApp>()
            .policy::<builtin::PodDecoration>()
            .policy::<builtin::PodUnavailableBudget>()
            .policy::<builtin::PodSecurity>();
        for policy in &mut builder.compiled {
            policy.is_built_in = true;
        }
        builder
    }

    /// Adds a policy, to run after those before it. It replaces a built-in policy of the same name.
    ///
    /// The fields of `P` are the policy's settings, read from `policies.<name>` in the
    /// configuration. Give `P` the attribute `#[serde(default, deny_unknown_fields)]`, so that a
    /// misspelt setting is an error. No field may be named `mode`, `mutations` or `exceptions`,
    /// because every policy already has those settings.
    #[must_use]
    pub fn policy<P: Policy + Default + Serialize + DeserializeOwned>(mut self) -> Self {
        let name = P::default().declare().name().to_owned();
        self.compiled.retain(|other| !other.is_built_in || other.name != name);
        self.compiled.push(Compiled { name, install: install::<P>, is_built_in: false });
        self
    }

    /// Applies the settings, and reads the files that they name.
    pub fn build(&self, settings: &Settings) -> Result<crate::Engine, SetupError> {
        let units = policy_files(settings).units()?;
        self.build_from(settings, &units).map(crate::Engine).map_err(SetupError::new)
    }

    /// The unit `early` may refer to a document that is yet to come.
    fn assemble(
        &self,
        given: &Settings,
        units: &Units,
        early: Option<&UnitId>,
    ) -> Result<Assembled, LoadFailure> {
        self.check_names()?;
        let configured = units::configure(given, units)?;
        let settings = &configured.settings;
        let state = self.source_of_state(settings)?;
        self.check_compiled_names(settings)?;
        let mut warnings = Vec::new();
        let loaded =
            self.with_load_options(Purpose::Admission, settings, state.as_ref(), |options| {
                let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
                units::load(units, early, options, &mut cache, &mut warnings)
            })?;
        let policies = self.install_all(&configured, loaded, &mut warnings)?;
        if settings.policy_files().is_empty() {
            let for_server = [
                ("policy_config_maps", settings.lacks_config_maps()),
                ("policy_objects", settings.policy_objects().is_some()),
            ];
            for (key, _) in for_server.iter().filter(|(_, is_unread)| *is_unread) {
                warnings.push(Warning::from(format!(
                    "only the server, and check and audit with --kubeconfig, read {key} from a cluster; here, give those policies with --policies"
                )));
            }
        }
        self.finish(given, units, Parts { settings, policies, state, warnings })
    }

    /// `given` are the settings without those from ConfigMaps.
    fn finish(
        &self,
        given: &Settings,
        units: &Units,
        parts: Parts<'_>,
    ) -> Result<Assembled, LoadFailure> {
        let Parts { settings, mut policies, state, mut warnings } = parts;
        let version =
            version_to_follow(settings, &policies, state.as_deref()).unwrap_or_else(|warning| {
                warnings.push(warning.into());
                KubernetesVersion::DEFAULT
            });
        if settings.warns_of_workloads() {
            let common = CommonSettings { mode: Mode::Warn, ..CommonSettings::default() };
            let workloads = Workloads::new(&policies, settings, version);
            policies.push(Installed::new(workloads, common, Origin::Workloads));
        }
        if let Some(source) = settings.policy_config_maps() {
            let guard = Guard::new(self.clone(), given, units, source.clone());
            policies.push(Installed::new(guard, CommonSettings::default(), Origin::Guard));
        }
        if settings.managed_registration().is_some() {
            // The server could not register such policies, and so would never be called for them.
            Registration::new(&policies, settings, None).webhooks()?;
        }
        let texts = warnings.iter().map(|warning| warning.text.clone()).collect();
        let engine = Engine::new(policies, state, texts, version);
        // The routes are checked here, so that an offline command refuses the same configuration
        // that a server would refuse.
        gateway::check_routes(&engine, settings)?;
        Ok(Assembled { engine, warnings })
    }

    fn with_load_options<T>(
        &self,
        purpose: Purpose,
        settings: &Settings,
        state: Option<&Arc<dyn ClusterState>>,
        load: impl FnOnce(LoadOptions<'_>) -> T,
    ) -> T {
        // A live cluster is not asked for its CRDs, because a start must not wait for warnings.
        let definitions =
            state.and_then(|state| state.try_find(&Query::all(&Resource::definitions())));
        let release = settings.kubernetes_version().unwrap_or(KubernetesVersion::DEFAULT);
        let cluster =
            doorward_simulator::cluster(release, definitions.as_deref().unwrap_or_default());
        load(LoadOptions { purpose, cluster, reserved: &self.reserved_names(settings) })
    }

    fn compiled_names(&self) -> Vec<&str> {
        self.compiled.iter().map(|policy| policy.name.as_str()).collect()
    }

    /// Checks the settings that can name only compiled policies.
    fn check_compiled_names(&self, settings: &Settings) -> Result<(), SetupError> {
        let compiled = self.compiled_names();
        settings.check_enabled(&compiled)?;
        settings.registration().check(settings, &[&compiled[..], &[ALL_CEL, WORKLOADS]].concat())
    }

    /// Returns the compiled policies and then the loaded ones, each with its settings.
    fn install_all(
        &self,
        Configured { settings, setters }: &Configured,
        loaded: Vec<LoadedPolicy>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Installed>, SetupError> {
        let loaded_names = Vec::from_iter(loaded.iter().map(|policy| policy.declaration.name()));
        if !self.expects_deployed {
            let known = [&self.compiled_names()[..], &loaded_names].concat();
            for idle in settings.check_configured(&known)? {
                // The policy may come as an object, and its settings must not fail only then.
                if settings.policy_objects().is_some() {
                    settings.of_policy::<NoSettings>(&idle.policy)?;
                    continue;
                }
                let unit = setters.get(&idle.policy).cloned();
                warnings.push(Warning { unit, text: idle.warning });
            }
        }
        let mut policies = self.install_compiled(settings, &loaded_names)?;
        for policy in loaded {
            policies.push(self.install_loaded(policy, settings)?);
        }
        Ok(policies)
    }

    /// A loaded policy may have the name of a compiled one that is not enabled.
    fn install_compiled(
        &self,
        settings: &Settings,
        loaded_names: &[&str],
    ) -> Result<Vec<Installed>, SetupError> {
        let mut policies = Vec::new();
        for policy in self.compiled.iter().filter(|policy| !loaded_names.contains(&&*policy.name)) {
            let installed = (policy.install)(&policy.name, settings)?;
            policies.push(installed.enabled_if(policy.is_enabled(settings)));
        }
        Ok(policies)
    }

    fn install_loaded(
        &self,
        loaded: LoadedPolicy,
        settings: &Settings,
    ) -> Result<Installed, SetupError> {
        let LoadedPolicy { policy, declaration, document, .. } = loaded;
        let name = declaration.name();
        // What the user has set for a compiled policy must not fail for an object of its name.
        let common = match document.is_found && self.compiled_names().contains(&name) {
            true => settings.of_policy::<IgnoredAny>(name)?.0,
            false => settings.of_policy::<NoSettings>(name)?.0,
        };
        let mut installed = Installed::shared(policy, declaration, common, Origin::Loaded);
        installed.is_found = document.is_found;
        installed.tenant = document.unit.tenant().map(Arc::from);
        installed.reporting = document.reporting.clone();
        Ok(installed)
    }

    fn source_of_state(
        &self,
        settings: &Settings,
    ) -> Result<Option<Arc<dyn ClusterState>>, SetupError> {
        Ok(match settings.state() {
            StateSource::None => None,
            StateSource::Files(paths) => {
                let mut objects = MemoryState::load(paths)?;
                add_initial_namespaces(&mut objects);
                Some(Arc::new(as_stored(objects).map_err(SetupError::new)?))
            }
            StateSource::Live(_) => Some(self.live.clone().ok_or_else(|| {
                SetupError::new("state: this program cannot read a live cluster; use state.files")
            })?),
        })
    }

    fn check_names(&self) -> Result<(), SetupError> {
        for (place, Compiled { name, .. }) in self.compiled.iter().enumerate() {
            let problem = if !names::is_subdomain(name) {
                "is not a lower-case DNS name"
            } else if [ALL_CEL, WORKLOADS].contains(&name.as_str())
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

/// The files and folders of policies that these settings name.
pub fn policy_files(settings: &Settings) -> PolicyFiles<'_> {
    PolicyFiles { paths: settings.policy_files(), followed: settings.policy_config_maps() }
}

/// The release of Kubernetes that the policies follow. The cluster is asked only if the answer matters,
/// so that most programs start without it. The error is a warning that it has not answered.
fn version_to_follow(
    settings: &Settings,
    policies: &[Installed],
    state: Option<&dyn ClusterState>,
) -> Result<KubernetesVersion, String> {
    let matters =
        policies.iter().any(|policy| policy.is_enabled && policy.declaration.traits.needs_version);
    let version = match (settings.kubernetes_version(), state) {
        (None, Some(state)) if matters => state::version_of(state)?,
        (given, _) => given,
    };
    Ok(version.unwrap_or(KubernetesVersion::DEFAULT))
}

fn install<P: Policy + Default + Serialize + DeserializeOwned>(
    name: &str,
    settings: &Settings,
) -> Result<Installed, SetupError> {
    let (common, policy) = settings.of_policy::<P>(name)?;
    let own_settings = serde_json::to_value(&policy).unwrap_or_default();
    let mut installed = Installed::new(policy, common, Origin::Compiled);
    installed.settings = own_settings;
    match flaw_of(&installed, name) {
        Some(flaw) => Err(SetupError::new(format_args!("the policy {name} {flaw}"))),
        None => Ok(installed),
    }
}

/// Finds a mistake by a compiled policy's author that would otherwise silently allow every request.
fn flaw_of(policy: &Installed, name: &str) -> Option<String> {
    if *policy.name != *name {
        return Some("declares another name once it has its settings".to_owned());
    }
    if let Some(key) = CommonSettings::KEYS.iter().find(|&&key| policy.settings.get(key).is_some())
    {
        return Some(format!("has a field named {key}, which is a setting of every policy"));
    }
    let mut rules = Phase::ALL.into_iter().flat_map(|phase| policy.declaration.rules(phase));
    rules.find_map(|rule| Some(format!("has a rule that matches nothing: {}", rule.flaw()?)))
}

/// A CEL policy has no settings of its own, only those that every policy has.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct NoSettings {}

impl std::fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.compiled.iter().map(|policy| &policy.name)).finish()
    }
}

#[doc(hidden)]
impl EngineBuilder {
    /// Like [`Self::build`], with these units in place of the files that the settings name.
    pub fn build_from(&self, settings: &Settings, units: &Units) -> Result<Engine, LoadFailure> {
        Ok(self.assemble(settings, units, None)?.engine)
    }

    /// Fails if the settings do not suit the policy of this name, which is a loaded one or else a
    /// compiled one. They suit any policy that is neither.
    pub fn check_settings_of(
        &self,
        settings: &Settings,
        name: &str,
        is_loaded: bool,
    ) -> Result<(), SetupError> {
        match self.compiled.iter().find(|policy| policy.name == name) {
            _ if is_loaded => settings.of_policy::<NoSettings>(name).map(drop),
            Some(compiled) => (compiled.install)(name, settings).map(drop),
            None => Ok(()),
        }
    }

    /// The names that no loaded policy may have under these settings.
    pub fn reserved_names(&self, settings: &Settings) -> Vec<&str> {
        let enabled = self.compiled.iter().filter(|policy| policy.is_enabled(settings));
        let mut reserved = Vec::from_iter(enabled.map(|policy| policy.name.as_str()));
        reserved.extend([ALL_CEL, WORKLOADS, PING]);
        reserved.extend(settings.policy_config_maps().map(|_| guard::NAME));
        reserved
    }

    /// Supplies the connection to the live cluster that the settings name.
    #[must_use]
    pub fn live_state(self, live: Arc<dyn ClusterState>) -> Self {
        Self { live: Some(live), ..self }
    }
}
