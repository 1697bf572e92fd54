//! Builds the `Gateway` from the configuration, at startup and on each reload.

use std::path::PathBuf;
use std::sync::Arc;

use doorward_core::{EngineBuilder, LiveSettings};
use doorward_engine::Engine;
use doorward_engine::gateway::{Gateway, IssuedTokens};
use doorward_engine::registration::{Registration, Webhook};
use doorward_engine::settings::{Inputs, Live, Settings, SetupError, StateSource};
use doorward_formats::{PolicySource, Units};
use doorward_kube::{Cluster, Connector};
use doorward_object::source::{FileError, stamp};

use crate::blank::Contents;
use crate::config_maps::ConfigMaps;
use crate::digest::digests;
use crate::policy_objects::PolicyObjects;
use crate::reload::{Reloadable, Subject};
use crate::{Flags, Metrics};

const NO_CREDENTIALS: &str = "auth: this server reads a cluster, and its answers can show any caller what it has read. Set auth.tokens or registration.secret, or give --client-ca. If only the API server can reach the port, set auth.anonymous to true";

/// All that follows from one version of the configuration.
pub(crate) struct Served {
    pub gateway: Gateway,
    pub settings: Settings,
    pub cluster: Option<Arc<Cluster>>,
    /// The webhooks to register, if the server manages them.
    pub webhooks: Vec<Webhook>,
}

impl Served {
    fn new(
        engine: Engine,
        settings: &Settings,
        cluster: Option<Arc<Cluster>>,
        issued: Option<Arc<IssuedTokens>>,
    ) -> Result<Self, SetupError> {
        let webhooks = match settings.managed_registration() {
            Some(_) => Registration::new(engine.policies(), settings, None).webhooks()?.to_vec(),
            None => Vec::new(),
        };
        let gateway = Gateway::new(engine, settings)?.requiring(issued);
        Ok(Self { gateway, settings: settings.clone(), cluster, webhooks })
    }
}

/// The configuration file, and the files, ConfigMaps and objects that the settings name.
pub(crate) struct Configuration {
    policies: EngineBuilder,
    inputs: Inputs,
    connector: Connector,
    kubeconfig: Option<u64>,
    /// The policy files as last read, so that a change of a ConfigMap does not read them again.
    files: Units,
    files_generation: Option<u64>,
    /// The settings as last read. If that reload failed, they are newer than the settings in force.
    settings: Settings,
    /// Which files were blank at the last attempt to load. `in_force` records the same for the
    /// gateway that is in force.
    tried: Contents,
    in_force: Contents,
    config_maps: ConfigMaps,
    objects: PolicyObjects,
    is_trial: bool,
    answers_reviews: bool,
    has_client_ca: bool,
    tokens: Arc<IssuedTokens>,
    /// The setting `registration.secret` at the start.
    secret: Option<String>,
}

impl Configuration {
    pub fn new(policies: EngineBuilder, flags: &Flags, tokens: Arc<IssuedTokens>) -> Self {
        let inputs = flags.config.clone().inputs();
        // An error is ignored here, because `load` reads the settings again and reports it.
        let settings = inputs.load().unwrap_or_default();
        Self {
            policies,
            inputs,
            connector: Connector::default().watching(),
            kubeconfig: None,
            files: Units::default(),
            files_generation: None,
            tokens,
            secret: secret_of(&settings),
            settings,
            tried: Contents::default(),
            in_force: Contents::default(),
            config_maps: ConfigMaps::new(flags.writes()),
            objects: PolicyObjects::new(flags),
            is_trial: flags.trial,
            answers_reviews: flags.answers_reviews(),
            has_client_ca: flags.client_ca.is_some(),
        }
    }

    fn read_policy_files(&mut self) -> Result<(), FileError> {
        let source = doorward_core::policy_files(&self.settings);
        let generation = Some(source.generation());
        if generation != self.files_generation {
            source.check_none_is_blank()?;
            self.files = source.units()?;
            self.files_generation = generation;
        }
        Ok(())
    }

    /// Returns the server's own tokens if callers must present one. They give way to the
    /// credentials that the user has set up, since a token in a path is the weaker kind.
    fn issued_tokens(&self, reads_cluster: bool) -> Result<Option<Arc<IssuedTokens>>, SetupError> {
        if secret_of(&self.settings) != self.secret {
            return Err(SetupError::new("registration.secret: a change takes a restart"));
        }
        if self.secret.is_some() && !self.settings.has_enable() {
            return Err(SetupError::new(
                "enable: a server that installs itself registers only what you choose. List the built-in policies that you use, or give [] for none",
            ));
        }
        let auth = self.settings.auth();
        if !reads_cluster || auth.anonymous || !auth.tokens.is_empty() || self.has_client_ca {
            return Ok(None);
        }
        match self.secret {
            Some(_) => Ok(Some(Arc::clone(&self.tokens))),
            None => Err(SetupError::new(NO_CREDENTIALS)),
        }
    }
}

fn secret_of(settings: &Settings) -> Option<String> {
    settings.managed_registration()?.secret
}

impl Reloadable for Configuration {
    type Loaded = Served;
    type Error = SetupError;
    const SUBJECT: Subject = Subject::Configuration;

    fn files(&self) -> Vec<PathBuf> {
        let state = match self.settings.state() {
            StateSource::Files(files) => files.as_slice(),
            StateSource::Live(Live::Kubeconfig { files, .. }) => files.as_slice(),
            StateSource::Live(_) | StateSource::None => &[],
        };
        self.inputs.file.iter().chain(self.settings.policy_files()).chain(state).cloned().collect()
    }

    fn has_news(&mut self, metrics: &Metrics) -> bool {
        self.config_maps.keep_record(metrics);
        let before = self.config_maps.generation();
        self.config_maps.refresh();
        let have_objects_changed = self.objects.refresh(metrics);
        self.config_maps.generation() != before || have_objects_changed
    }

    fn load(&mut self) -> Result<Served, SetupError> {
        self.settings = self.inputs.load()?;
        self.tried = Contents::of(&self.files());
        self.tried.check_against(&self.in_force)?;
        if let StateSource::Live(Live::Kubeconfig { files, .. }) = self.settings.state() {
            let now = stamp(files);
            if self.kubeconfig.replace(now) != Some(now) {
                self.connector.disconnect();
            }
        }
        self.read_policy_files()?;
        let cluster = self.connector.cluster(&self.settings)?;
        let maps = self.settings.policy_config_maps();
        let needs_cluster = maps.is_some()
            || self.settings.policy_objects().is_some()
            || self.settings.managed_registration().is_some();
        if cluster.is_none() && needs_cluster {
            return Err(SetupError::new(
                "policy_config_maps, policy_objects and registration.managed need a live cluster; set state.in_cluster or give --kubeconfig",
            ));
        }
        let issued = self.issued_tokens(cluster.is_some())?;
        self.config_maps.follow(maps.cloned().zip(cluster.clone()))?;
        self.objects.follow(&self.settings, cluster.as_ref())?;
        let builder = self.connector.connect(&self.policies, &self.settings)?;
        let settings = &self.settings;
        let units_with = |config_maps| match maps {
            Some(_) => self.files.with_config_maps(config_maps),
            None => self.files.clone(),
        };
        let serve = |engine| Served::new(engine, settings, cluster.clone(), issued.clone());
        // The files and ConfigMaps must load by themselves, so that no object can break them.
        let mut served = self.config_maps.load(|config_maps| {
            Ok(serve(builder.build_from(settings, &units_with(config_maps))?)?)
        })?;
        if self.objects.is_following() {
            let units = units_with(self.config_maps.chosen().values().cloned().collect());
            let live = LiveSettings { of_cluster: settings, of_command: None };
            served = serve(
                self.objects.load(settings, |found| builder.build_beside(live, &units, found))?,
            )?;
        }
        if self.is_trial {
            let policies = served.gateway.engine().policies().iter();
            served
                .settings
                .check_overridden(&Vec::from_iter(policies.map(|policy| &*policy.name)))?;
        }
        Ok(served)
    }

    fn note_in_force(&mut self, served: &Served, earlier: Option<&Served>, metrics: &Metrics) {
        metrics.expect_policies(served.gateway.engine());
        metrics.watches.follow(served.cluster.as_ref());
        self.in_force = std::mem::take(&mut self.tried);
        served.gateway.log_setup();
        let removed = earlier.map(|earlier| served.gateway.log_changes_since(&earlier.gateway));
        self.config_maps.note_in_force(&removed.unwrap_or_default(), metrics);
        self.objects.note_in_force(served.gateway.engine(), metrics);
        if let Some(earlier) = earlier {
            metrics.forget_objects(earlier.gateway.engine(), served.gateway.engine());
        }
        if served.settings.policy_objects().is_some()
            && served.settings.managed_registration().is_none()
            && self.answers_reviews
        {
            tracing::warn!(
                "policy_objects: without registration.managed, the webhooks do not follow the objects"
            );
        }
        if self.answers_reviews {
            let digests =
                digests(served, &self.files, self.config_maps.in_force(), self.objects.in_force());
            metrics
                .policies_digest
                .replace(digests.map(|(of, digest)| (vec![("of", of.to_owned())], digest)));
        }
    }
}
