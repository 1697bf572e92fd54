//! Finds how Doorward, Kyverno and Gatekeeper are installed in a cluster.
//!
//! A tenant can make a Deployment of any name. So the namespaces come from the webhook configurations,
//! which only the cluster's administrators may write.

use std::fmt::Display;
use std::path::Path;

use doorward_engine::settings::Settings;
use doorward_engine::state::{Query, StoredObject};
use doorward_formats::Unit;
use doorward_object::json::{Document, Json};
use doorward_object::kubernetes::metadata::label;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::schema::Resource;
use doorward_object::source::File;
use doorward_object::text::printable;
use doorward_simulator::Note;
use serde_json::{Map, json};

use super::Reader;

const NAME_LABEL: &str = "app.kubernetes.io/name";
const SETTINGS_KEY: &str = "doorward.yaml";

/// Where each engine runs, if it has webhooks.
#[derive(Default)]
pub(super) struct Homes {
    doorward: Option<Service>,
    kyverno: Option<String>,
    pub gatekeeper: Option<String>,
}

struct Service {
    namespace: String,
    name: String,
}

pub(super) fn unusable_settings(cause: &dyn Display) -> Note {
    let cause = cause.to_string();
    Note::general(format!(
        "the settings of the cluster's Doorward do not count here: {}",
        printable(&cause)
    ))
}

fn items<'a>(parent: Json<'a>, path: &[&str]) -> impl Iterator<Item = Json<'a>> + use<'a> {
    parent.find(path).into_iter().flat_map(Json::items)
}

fn service_of(configuration: Json<'_>) -> Option<Service> {
    let service = items(configuration, &["webhooks"])
        .find_map(|webhook| webhook.find(&["clientConfig", "service"]))?;
    Some(Service {
        namespace: service.find_str(&["namespace"])?.into(),
        name: service.find_str(&["name"])?.into(),
    })
}

impl Homes {
    pub fn find(reader: &mut Reader<'_>) -> Self {
        let resource =
            Resource::built_in("admissionregistration.k8s.io", "ValidatingWebhookConfiguration");
        let all = reader.list(&Query::all(&resource));
        let labelled = |key, value: &str| {
            let mut own = all
                .iter()
                .map(StoredObject::json)
                .filter(|object| label(*object, key).as_deref() == Some(value));
            own.find_map(service_of)
        };
        Self {
            doorward: labelled(NAME_LABEL, "doorward"),
            kyverno: labelled("webhook.kyverno.io/managed-by", "kyverno")
                .map(|service| service.namespace),
            gatekeeper: labelled("gatekeeper.sh/system", "yes").map(|service| service.namespace),
        }
    }

    pub fn doorward_namespace(&self) -> Option<&str> {
        self.doorward.as_ref().map(|service| &*service.namespace)
    }

    /// The settings and the policy files that Doorward's pods mount, as the chart and the Kustomize base
    /// arrange them.
    pub fn doorward(&self, namespace: &str, reader: &mut Reader<'_>) -> Option<(Settings, Unit)> {
        let deployments = Resource::built_in("apps", "Deployment");
        let query =
            Query::all(&deployments).in_namespace(namespace).named(&self.doorward.as_ref()?.name);
        let deployment = reader.list(&query).pop()?;
        let mut volumes = items(deployment.json(), &["spec", "template", "spec", "volumes"]);
        let volume =
            volumes.find(|volume| volume.find_str(&["name"]).as_deref() == Some("config"))?;
        let name = volume.find_str(&["configMap", "name"])?;
        let config_maps = Resource::built_in("", "ConfigMap");
        let mounted =
            reader.list(&Query::all(&config_maps).in_namespace(namespace).named(&name)).pop()?;
        let value = |key: &str| mounted.json().find_str(&["data", key]);
        let file = File {
            path: format!("ConfigMap {name}, key {SETTINGS_KEY}").into(),
            text: value(SETTINGS_KEY)?.into(),
        };
        let notes = &mut reader.account.notes;
        let settings = Settings::of_server(&file)
            .inspect_err(|cause| notes.push(unusable_settings(cause)))
            .ok()?;
        let mut data = Map::new();
        for path in settings.policy_files() {
            let key =
                path.strip_prefix(Path::new("/etc/doorward")).unwrap_or(path).to_string_lossy();
            match value(&key) {
                Some(text) => data.extend([(key.into_owned(), text.into())]),
                None => notes.push(Note::general(format!(
                    "the cluster's Doorward has policies in {}, which only its pods can read",
                    printable(&key)
                ))),
            }
        }
        let policies =
            Document::parse(json!({"metadata": {"name": name}, "data": data}).to_string()).ok()?;
        Some((settings, Unit::of_config_map(policies.root())))
    }

    /// The namespace from which Kyverno's flags let exceptions count. It may be `*`.
    pub fn trusted_by_kyverno(&self, reader: &mut Reader<'_>) -> Option<String> {
        let resource = Resource::built_in("apps", "Deployment");
        let selector = LabelSelector::default().and(
            "app.kubernetes.io/component",
            Operator::In,
            &["admission-controller"],
        );
        let query =
            Query::all(&resource).in_namespace(self.kyverno.as_deref()?).selecting(&selector);
        let controller = reader.list(&query).pop()?;
        let containers = items(controller.json(), &["spec", "template", "spec", "containers"]);
        let flags = Vec::from_iter(
            containers.flat_map(|container| items(container, &["args"])).filter_map(Json::as_str),
        );
        let mut flags = flags.iter().map(|flag| flag.trim_start_matches('-'));
        let is_on = flags
            .clone()
            .any(|flag| ["enablePolicyException", "enablePolicyException=true"].contains(&flag));
        flags
            .find_map(|flag| flag.strip_prefix("exceptionNamespace="))
            .filter(|_| is_on)
            .map(str::to_owned)
    }
}
