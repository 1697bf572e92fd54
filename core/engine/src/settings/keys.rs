//! The keys of the configuration.

use std::collections::BTreeMap;
use std::path::PathBuf;

use doorward_object::schema::KubernetesVersion;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::overrides::Override;
use super::{CheckSettings, PolicyConfigMaps, PolicyObjects, RegistrationSettings};

/// The configuration file. Paths in it are relative to its folder.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a map of settings")]
pub(crate) struct Keys {
    /// The compiled-in policies that run. By default, all but `pod-security` do.
    pub enable: Option<Vec<String>>,
    /// The settings of each policy, by its name.
    // Only a policy knows the type of its own settings, so the values here are read later.
    #[cfg_attr(feature = "schemars", schemars(with = "BTreeMap<String, super::CommonSettings>"))]
    #[allow(dead_code, reason = "the field only checks the shape of the map")]
    pub policies: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
    /// Modes and mutations that outrank those of `policies` and of ConfigMaps. A name may have `*`.
    pub overrides: BTreeMap<String, Override>,
    /// Files and folders of CEL policies.
    pub policy_files: Vec<PathBuf>,
    /// The ConfigMaps from which a server takes further policies and their settings.
    pub policy_config_maps: Option<PolicyConfigMaps>,
    /// The objects of the cluster from which a server takes further policies.
    pub policy_objects: Option<PolicyObjects>,
    /// Makes a standing audit write PolicyReports.
    pub policy_reports: bool,
    /// Where policies look up objects, such as Namespaces and params. Give only one source.
    pub(super) state: StateSettings,
    /// Additional HTTP paths, each of which runs one policy.
    pub routes: Vec<RouteSetting>,
    pub auth: Auth,
    /// What goes into the webhook objects.
    pub registration: RegistrationSettings,
    /// Warns whoever applies a workload about what its pods would be told.
    pub workload_warnings: bool,
    pub validate: Option<Validation>,
    /// Catalogs of JSON Schemas for `check`, `mutate` and `lint`: folders, URLs or templates.
    pub schemas: Vec<String>,
    pub check: CheckSettings,
    /// The release whose kinds, rules and CEL apply. By default it is the cluster's, or else 1.34.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<String>", extend("type" = ["string", "number", "null"])))]
    pub kubernetes_version: Option<KubernetesVersion>,
}

/// What the offline commands make of an object that the API server itself would refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    /// It is denied
    Strict,
    /// It gets a warning
    Warn,
    /// It is not looked for
    Ignore,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct RouteSetting {
    pub path: String,
    pub policy: String,
}

/// The settings that authenticate callers.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    /// The accepted tokens. If the list is not empty, a review must carry one of them.
    pub tokens: Vec<String>,
    /// Lets a server that reads a live cluster, or a Lambda function, answer callers without credentials.
    pub anonymous: bool,
}

impl Auth {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_visible = |token: &str| token.bytes().all(|byte| byte.is_ascii_graphic());
        match self.tokens.iter().position(|token| token.is_empty() || !is_visible(token)) {
            Some(place) => Err(format!(
                "token {} is empty, or holds a space or a character that is not ASCII",
                place + 1
            )),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct StateSettings {
    /// Files and folders of objects, which stand for the whole cluster.
    files: Vec<PathBuf>,
    /// The kubeconfig of an API server, or several to merge.
    #[cfg_attr(feature = "schemars", schemars(extend("type" = ["string", "array", "null"])))]
    kubeconfig: Vec<PathBuf>,
    /// The context of the kubeconfig. By default it is the current one.
    context: Option<String>,
    /// Reads the cluster with the pod's service account.
    in_cluster: bool,
    eks: Option<Eks>,
    /// The most memory that a server holds for the objects of a live cluster. By default it is 96.
    max_memory_mib: Option<u32>,
}

/// An EKS cluster, read with the process's own AWS role.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Eks {
    /// The cluster's name.
    pub name: String,
    /// The URL of its API server.
    pub endpoint: String,
    /// Its certificate authority: PEM, or PEM in base64 as `describe-cluster` gives it.
    pub ca: String,
}

/// Where cluster state comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StateSource {
    /// There is no source of cluster state.
    #[default]
    None,
    /// Files and folders that stand for the whole cluster.
    Files(Vec<PathBuf>),
    /// An API server.
    Live(Live),
}

/// How to connect to an API server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Live {
    /// A context of a kubeconfig.
    Kubeconfig {
        /// The files to merge. The first that sets a value wins.
        files: Vec<PathBuf>,
        /// The context to use. With `None`, the current context is used.
        context: Option<String>,
    },
    /// The pod's service account.
    InCluster,
    /// An EKS cluster.
    Eks(Eks),
}

impl StateSettings {
    pub(super) fn max_memory_mib(&self) -> u32 {
        self.max_memory_mib.unwrap_or(96)
    }

    pub(super) fn source(&self) -> Result<StateSource, &'static str> {
        if self.context.is_some() && self.kubeconfig.is_empty() {
            return Err("a context needs a kubeconfig; give --kubeconfig or state.kubeconfig");
        }
        let kubeconfig =
            Live::Kubeconfig { files: self.kubeconfig.clone(), context: self.context.clone() };
        let given = [
            (!self.files.is_empty()).then(|| StateSource::Files(self.files.clone())),
            (!self.kubeconfig.is_empty()).then_some(StateSource::Live(kubeconfig)),
            self.in_cluster.then_some(StateSource::Live(Live::InCluster)),
            self.eks.clone().map(|cluster| StateSource::Live(Live::Eks(cluster))),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (source, None) => Ok(source.unwrap_or_default()),
            _ => Err("give only one of files, kubeconfig, in_cluster and eks"),
        }
    }
}
