//! Turns a `Registration` into Kubernetes objects: webhook configurations and RBAC roles.

use doorward_engine::policy::Phase;
use doorward_engine::registration::{Registration, Webhook};
use doorward_engine::settings::SetupError;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MutatingWebhook, MutatingWebhookConfiguration, ServiceReference,
    ValidatingWebhook, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::api::rbac::v1::{
    self as rbac, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;

const RBAC: &str = "rbac.authorization.k8s.io";

/// The name of the webhook from which a server takes its own address. See [`crate::registrar`].
pub(crate) const ANCHOR: &str = "anchor";

/// Where the API server finds Doorward.
pub enum Target {
    /// A Service in Doorward's namespace, and its port.
    Service(String, u16),
    /// A URL, to which the routes are appended.
    Url(String),
}

/// How the API server comes to trust Doorward's certificate.
pub enum Authority {
    /// The API server uses its own system's root certificates.
    System,
    /// The API server trusts these certificates, given in PEM.
    Bundle(String),
    /// cert-manager injects the CA of the Certificate with this `namespace/name`.
    CertManager(String),
}

/// The RBAC subject as which Doorward reads cluster state.
pub enum Subject {
    /// A service account in Doorward's namespace.
    ServiceAccount(String),
    /// A group, such as that of an EKS access entry.
    Group(String),
}

/// One of the objects that make an API server call Doorward and let Doorward read from it.
#[derive(Serialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "each variant is the kind of its name")]
pub enum RegistrationObject {
    ClusterRole(ClusterRole),
    ClusterRoleBinding(ClusterRoleBinding),
    Role(Role),
    RoleBinding(RoleBinding),
    ConfigMap(ConfigMap),
    Secret(Secret),
    MutatingWebhookConfiguration(MutatingWebhookConfiguration),
    ValidatingWebhookConfiguration(ValidatingWebhookConfiguration),
}

/// The webhook configuration of each phase that has any webhook. If the server manages them, they
/// have only their anchors.
pub fn webhook_configurations(
    registration: &Registration,
    name: &str,
    annotations: &[(String, String)],
    target: &Target,
    authority: &Authority,
) -> Result<Vec<RegistrationObject>, SetupError> {
    let mut mutating = Vec::new();
    let mut validating = Vec::new();
    let anchors = Phase::ALL.map(|phase| Webhook::idle(ANCHOR, phase));
    for webhook in
        if registration.managed().is_some() { &anchors } else { registration.webhooks()? }
    {
        let client = client_config(webhook, registration.namespace(), target, authority);
        let mut object = validating_webhook(webhook, client).map_err(SetupError::new)?;
        if registration.managed().is_some() {
            object.name = managed_name(webhook);
        }
        match webhook.phase {
            Phase::Mutate => mutating.push(mutating_webhook(object, webhook.is_reinvoked)),
            Phase::Validate => validating.push(object),
        }
    }
    let name = registration.managed().map_or(name, |managed| &managed.name);
    // The command for an emergency finds the configurations by this label.
    let labels = Some([("app.kubernetes.io/name".to_owned(), "doorward".to_owned())].into());
    let mut metadata = ObjectMeta { name: Some(name.to_owned()), labels, ..ObjectMeta::default() };
    if let Authority::CertManager(certificate) = authority {
        let own = metadata.annotations.get_or_insert_default();
        own.insert("cert-manager.io/inject-ca-from".to_owned(), certificate.clone());
    }
    if !annotations.is_empty() {
        metadata.annotations.get_or_insert_default().extend(annotations.iter().cloned());
    }
    let mut objects = Vec::new();
    if !mutating.is_empty() {
        let metadata = metadata.clone();
        let webhooks = Some(mutating);
        let configuration = MutatingWebhookConfiguration { metadata, webhooks };
        objects.push(RegistrationObject::MutatingWebhookConfiguration(configuration));
    }
    if !validating.is_empty() {
        let configuration = ValidatingWebhookConfiguration { metadata, webhooks: Some(validating) };
        objects.push(RegistrationObject::ValidatingWebhookConfiguration(configuration));
    }
    Ok(objects)
}

/// How the name of each entry of a managed configuration ends. Helm must never take an entry that
/// the server wrote for a printed one.
pub(crate) const MANAGED: &str = ".managed.doorward";

pub(crate) fn managed_name(webhook: &Webhook) -> String {
    format!("{}.{}{MANAGED}", webhook.name, webhook.phase)
}

fn client_config(
    webhook: &Webhook,
    namespace: &str,
    target: &Target,
    authority: &Authority,
) -> WebhookClientConfig {
    let mut client = WebhookClientConfig::default();
    let path = webhook.route();
    match target {
        Target::Service(name, port) => {
            client.service = Some(ServiceReference {
                name: name.clone(),
                namespace: namespace.to_owned(),
                path: Some(path),
                port: Some(i32::from(*port)),
            });
        }
        Target::Url(url) => client.url = Some(format!("{}{path}", url.trim_end_matches('/'))),
    }
    if let Authority::Bundle(pem) = authority {
        client.ca_bundle = Some(ByteString(pem.clone().into_bytes()));
    }
    client
}

/// A webhook as it stands in the configuration of its phase, without an address.
pub(crate) fn webhook_object(webhook: &Webhook) -> serde_json::Result<serde_json::Value> {
    let common = validating_webhook(webhook, WebhookClientConfig::default())?;
    match webhook.phase {
        Phase::Mutate => serde_json::to_value(mutating_webhook(common, webhook.is_reinvoked)),
        Phase::Validate => serde_json::to_value(common),
    }
}

fn validating_webhook(
    webhook: &Webhook,
    client_config: WebhookClientConfig,
) -> serde_json::Result<ValidatingWebhook> {
    let conditions = webhook.match_conditions().into_iter();
    let conditions = Vec::from_iter(
        conditions.map(|(name, expression)| MatchCondition { name: name.to_owned(), expression }),
    );
    Ok(ValidatingWebhook {
        name: format!("{}.{}.doorward", webhook.name, webhook.phase),
        client_config,
        rules: converted(Some(&webhook.rules).filter(|rules| !rules.is_empty()))?,
        namespace_selector: converted(&webhook.namespace_selector)?,
        object_selector: converted(&webhook.object_selector)?,
        match_conditions: (!conditions.is_empty()).then_some(conditions),
        match_policy: None,
        failure_policy: converted(webhook.failure_policy)?,
        timeout_seconds: Some(webhook.timeout_seconds.into()),
        side_effects: "None".to_owned(),
        admission_review_versions: vec!["v1".to_owned(), "v1beta1".to_owned()],
    })
}

/// A mutating webhook has the members of a validating one, and a `reinvocationPolicy`.
fn mutating_webhook(common: ValidatingWebhook, is_reinvoked: bool) -> MutatingWebhook {
    MutatingWebhook {
        name: common.name,
        client_config: common.client_config,
        rules: common.rules,
        namespace_selector: common.namespace_selector,
        object_selector: common.object_selector,
        match_conditions: common.match_conditions,
        match_policy: common.match_policy,
        failure_policy: common.failure_policy,
        timeout_seconds: common.timeout_seconds,
        side_effects: common.side_effects,
        admission_review_versions: common.admission_review_versions,
        reinvocation_policy: Some(if is_reinvoked { "IfNeeded" } else { "Never" }.to_owned()),
    }
}

/// Converts a core type to its `k8s_openapi` equivalent through JSON, where both have the same
/// form. The core has its own types for rules and selectors so that it builds without choosing a
/// Kubernetes version.
fn converted<T: DeserializeOwned>(value: impl Serialize) -> serde_json::Result<T> {
    serde_json::from_value(serde_json::to_value(value)?)
}

/// Returns roles that grant just what the policies look up, with their bindings. There is one role
/// for the cluster, and one for each namespace from which a policy binding takes its params.
pub fn roles(
    registration: &Registration,
    name: &str,
    subject: &Subject,
) -> Vec<RegistrationObject> {
    let subject = match subject {
        Subject::ServiceAccount(name) => rbac::Subject {
            api_group: None,
            kind: "ServiceAccount".to_owned(),
            name: name.clone(),
            namespace: Some(registration.namespace().to_owned()),
        },
        Subject::Group(name) => rbac::Subject {
            api_group: Some(RBAC.to_owned()),
            kind: "Group".to_owned(),
            name: name.clone(),
            namespace: None,
        },
    };
    let mut objects = Vec::new();
    for (namespace, permissions) in registration.permissions() {
        let rules = permissions.iter().map(|permission| PolicyRule {
            api_groups: Some(vec![permission.group.to_owned()]),
            resources: Some(vec![permission.resource.to_owned()]),
            verbs: permission.verbs.iter().map(|&verb| verb.to_owned()).collect(),
            resource_names: permission.name.map(|name| vec![name.to_owned()]),
            ..PolicyRule::default()
        });
        let rules = Some(rules.collect());
        let subjects = Some(vec![subject.clone()]);
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            namespace: namespace.map(str::to_owned),
            ..ObjectMeta::default()
        };
        if namespace.is_some() {
            let role_ref = role_ref("Role", name);
            objects.push(RegistrationObject::Role(Role { metadata: metadata.clone(), rules }));
            objects.push(RegistrationObject::RoleBinding(RoleBinding {
                metadata,
                role_ref,
                subjects,
            }));
        } else {
            let role = ClusterRole { metadata: metadata.clone(), rules, aggregation_rule: None };
            let binding =
                ClusterRoleBinding { metadata, role_ref: role_ref("ClusterRole", name), subjects };
            objects.push(RegistrationObject::ClusterRole(role));
            objects.push(RegistrationObject::ClusterRoleBinding(binding));
        }
    }
    objects
}

/// Returns the objects that the server fills, still empty. RBAC cannot limit `create` to a name, so
/// whoever installs Doorward creates them.
pub fn own_objects(registration: &Registration) -> Vec<RegistrationObject> {
    let named = |namespace: &str, name: &str| ObjectMeta {
        name: Some(name.to_owned()),
        namespace: Some(namespace.to_owned()),
        ..ObjectMeta::default()
    };
    let of_config_maps =
        registration.config_maps().map(|maps| named(&maps.namespace, &maps.last_good));
    let of_objects =
        registration.record_of_objects().map(|name| named(registration.namespace(), name));
    let records = of_config_maps.into_iter().chain(of_objects);
    let records = records.map(|metadata| {
        RegistrationObject::ConfigMap(ConfigMap { metadata, ..ConfigMap::default() })
    });
    let secret = registration.managed().and_then(|managed| {
        let metadata = named(&managed.namespace, managed.secret.as_ref()?);
        Some(RegistrationObject::Secret(Secret { metadata, ..Secret::default() }))
    });
    records.chain(secret).collect()
}

#[allow(clippy::useless_conversion, reason = "later Kubernetes versions make the group optional")]
fn role_ref(kind: &str, name: &str) -> RoleRef {
    RoleRef { api_group: RBAC.to_owned().into(), kind: kind.to_owned(), name: name.to_owned() }
}
