//! The setting `registration`.

use std::collections::BTreeMap;

use doorward_object::json::FieldPath;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::names::{LABEL, SUBDOMAIN};
use doorward_object::text;
use serde::{Deserialize, Serialize};

use super::{Settings, SetupError};

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RegistrationSettings {
    /// The namespace in which Doorward runs. No webhook covers it, because Doorward's pods could
    /// otherwise not start while Doorward is down.
    pub namespace: String,
    /// Further namespaces that no webhook covers.
    pub exclude_namespaces: Vec<String>,
    /// Lets a policy that matches every resource be registered.
    pub allow_wildcards: bool,
    /// Lets the server keep the webhooks of its two configurations current.
    pub managed: bool,
    /// The name of those configurations.
    pub name: String,
    /// The Secret in `namespace` in which the replicas keep the key of their tokens, and the
    /// certificate of `--managed-certificate`. It needs `managed`.
    pub secret: Option<String>,
    /// The replicas' Deployment in `namespace`. During its rollouts, managed webhooks only grow.
    pub deployment: Option<String>,
    /// Settings for single webhooks, by the name of their policy. `cel` stands for those of all CEL policies.
    pub webhooks: BTreeMap<String, WebhookSettings>,
}

impl Default for RegistrationSettings {
    fn default() -> Self {
        Self {
            namespace: "doorward".to_owned(),
            exclude_namespaces: vec!["kube-system".to_owned()],
            allow_wildcards: false,
            managed: false,
            name: "doorward".to_owned(),
            secret: None,
            deployment: None,
            webhooks: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    pub failure_policy: Option<FailurePolicy>,
    #[cfg_attr(feature = "schemars", schemars(range(min = 1, max = 30)))]
    pub timeout_seconds: Option<u8>,
    pub namespace_selector: Option<LabelSelector>,
    pub object_selector: Option<LabelSelector>,
}

/// The objects of a server that keeps its own webhooks current.
#[derive(Clone, PartialEq, Eq)]
pub struct Managed {
    /// The name of the two webhook configurations.
    pub name: String,
    /// The namespace of the Secret and of the Deployment.
    pub namespace: String,
    /// The setting `registration.secret`.
    pub secret: Option<String>,
    /// The setting `registration.deployment`.
    pub deployment: Option<String>,
}

/// What the API server does with a write when a webhook does not answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum FailurePolicy {
    /// The API server refuses the write.
    Fail,
    /// The API server goes on without the webhook.
    Ignore,
}

impl FailurePolicy {
    /// Writes need not fail for a webhook that can neither deny nor change them.
    pub(crate) fn of(can_deny_or_change: bool) -> Self {
        if can_deny_or_change { Self::Fail } else { Self::Ignore }
    }
}

impl RegistrationSettings {
    /// Rejects values that an API server would refuse. Checking them here lets the error say where
    /// the setting was written.
    pub fn check(&self, settings: &Settings, webhooks: &[&str]) -> Result<(), SetupError> {
        let excluded = self.exclude_namespaces.iter().map(|name| ("exclude_namespaces", name));
        for (key, name) in excluded.chain([("namespace", &self.namespace)]) {
            if !LABEL.accepts(name) {
                let problem = format!("{} must be {}", text::quoted(name), LABEL.expected());
                return Err(settings.error_at(["registration", key], problem));
            }
        }
        let names = [
            ("name", Some(&self.name)),
            ("secret", self.secret.as_ref()),
            ("deployment", self.deployment.as_ref()),
        ];
        for (key, name) in names {
            if name.is_some_and(|name| !SUBDOMAIN.accepts(name)) {
                let problem = format_args!("must be {}", SUBDOMAIN.expected());
                return Err(settings.error_at(["registration", key], problem));
            }
        }
        if self.secret.is_some() && !self.managed {
            let problem = "needs registration.managed, since the server must write its token and its CA into the webhooks";
            return Err(settings.error_at(["registration", "secret"], problem));
        }
        for (name, webhook) in &self.webhooks {
            let path = FieldPath::from(["registration", "webhooks"]).member(name.clone());
            settings.check_known(
                path.clone(),
                name,
                webhooks,
                "The name cel stands for the webhooks of all CEL policies",
            )?;
            if let Some((key, problem)) = webhook.problem() {
                return Err(settings.error_at(path.member(key), problem));
            }
        }
        Ok(())
    }
}

impl WebhookSettings {
    /// The first key whose value an API server would refuse, and why.
    fn problem(&self) -> Option<(&'static str, String)> {
        if self.timeout_seconds.is_some_and(|seconds| !(1..=30).contains(&seconds)) {
            return Some(("timeout_seconds", "must be from 1 to 30".to_owned()));
        }
        [
            ("namespace_selector", &self.namespace_selector),
            ("object_selector", &self.object_selector),
        ]
        .into_iter()
        .find_map(|(key, selector)| Some((key, selector.as_ref()?.problem()?)))
    }
}
