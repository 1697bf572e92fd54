//! The webhooks through which an API server calls the policies.
//!
//! Each compiled policy has its own webhook in each phase, so that one policy's opt-out label never
//! lets an object bypass another policy. The CEL policies share a few, as `groups` describes.

mod exemptions;
mod groups;
mod labels;
mod narrowing;
mod permissions;
mod webhook;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use doorward_object::field::Fault;
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{LabelSelector, Operator};
use doorward_object::schema::{ReportApi, Resource};

pub use crate::engine::Share;
pub use labels::widened_selector;
pub use narrowing::NARROWING_CONDITIONS;
pub use permissions::{MissingPermission, missing_permissions};
pub use webhook::{PING_LABEL, Webhook};

use crate::engine::{ALL_CEL, Installed, Origin};
use crate::policy::{Context, Phase};
use crate::settings::{Managed, PolicyConfigMaps, Settings, SetupError};

/// What must exist in a cluster for an engine to do its work there.
pub struct Registration {
    webhooks: Vec<Webhook>,
    reads: HashSet<Resource>,
    reads_anything: bool,
    has_own_namespace_selector: bool,
    /// What the settings add to the selectors of every CEL policy, for namespaces and for objects.
    cel_namespaces: LabelSelector,
    cel_objects: LabelSelector,
    namespace: String,
    left_out: Vec<String>,
    /// Whether any policy judges writes without a call to one of these webhooks.
    has_other_enforcer: bool,
    allows_wildcards: bool,
    managed: Option<Managed>,
    config_maps: Option<PolicyConfigMaps>,
    /// The ConfigMap with the last good versions of policy objects, if the server follows any.
    record_of_objects: Option<String>,
    writes_reports: bool,
}

/// The permission to use one resource.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission<'a> {
    /// The resource's API group.
    pub group: &'a str,
    /// The resource's plural name.
    pub resource: &'a str,
    /// The RBAC verbs that Doorward uses on it.
    pub verbs: &'static [&'static str],
    /// The only object that the permission is for.
    pub name: Option<&'a str>,
}

impl Registration {
    /// Derives the registration of the enabled policies. `namespace` overrides the setting for the
    /// namespace in which Doorward runs.
    pub fn new(policies: &[Installed], settings: &Settings, namespace: Option<&str>) -> Self {
        let managed = settings.managed_registration();
        let config_maps = settings.policy_config_maps().cloned();
        let record_of_objects = settings.policy_objects().map(|objects| objects.last_good.clone());
        let writes_reports = settings.writes_policy_reports();
        let settings = settings.registration();
        let namespace = namespace.unwrap_or(&settings.namespace);
        let mut left_out: Vec<_> = settings.exclude_namespaces.iter().map(String::as_str).collect();
        left_out.push(namespace);
        left_out.sort_unstable();
        left_out.dedup();
        let enabled = Vec::from_iter(policies.iter().filter(|policy| policy.is_enabled));
        let mut webhooks = Vec::new();
        let are_cel = |left: &&Installed, right: &&Installed| {
            [left.origin, right.origin] == [Origin::Loaded; 2]
        };
        let (elsewhere, called): (Vec<&Installed>, Vec<_>) =
            enabled.iter().partition(|policy| policy.is_enforced_elsewhere());
        for policies in called.chunk_by(are_cel) {
            for phase in Phase::ALL {
                match policies[0].origin {
                    Origin::Loaded => {
                        webhooks.extend(Webhook::of_cel(phase, policies, settings, &left_out))
                    }
                    _ => webhooks.extend(Webhook::of_compiled(
                        phase,
                        policies[0],
                        settings,
                        &left_out,
                    )),
                }
            }
        }
        let for_cel = settings.webhooks.get(ALL_CEL).cloned().unwrap_or_default();
        let cel_namespaces = for_cel.namespace_selector.unwrap_or_default();
        let reads =
            enabled.iter().flat_map(|policy| policy.declaration.resources_read().iter().cloned());
        Self {
            webhooks,
            cel_namespaces: cel_namespaces.and(NAME_LABEL, Operator::NotIn, &left_out),
            cel_objects: for_cel.object_selector.unwrap_or_default(),
            reads: reads.collect(),
            reads_anything: enabled.iter().any(|policy| policy.declaration.traits.reads_anything),
            has_own_namespace_selector: settings
                .webhooks
                .values()
                .any(|webhook| webhook.namespace_selector.is_some()),
            namespace: namespace.to_owned(),
            left_out: left_out.iter().map(|&name| name.to_owned()).collect(),
            has_other_enforcer: elsewhere.iter().any(|policy| policy.mode().is_some()),
            allows_wildcards: settings.allow_wildcards,
            managed: managed.map(|managed| Managed { namespace: namespace.to_owned(), ..managed }),
            config_maps,
            record_of_objects,
            writes_reports,
        }
    }

    /// The namespace in which Doorward runs.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The server's own objects, if it keeps its webhooks current.
    pub fn managed(&self) -> Option<&Managed> {
        self.managed.as_ref()
    }

    /// The ConfigMaps from which the server takes further policies.
    pub fn config_maps(&self) -> Option<&PolicyConfigMaps> {
        self.config_maps.as_ref()
    }

    /// The ConfigMap in Doorward's namespace with the last good versions of policy objects.
    pub fn record_of_objects(&self) -> Option<&str> {
        self.record_of_objects.as_deref()
    }

    /// Adds resources that the server reads for another reason than a policy's lookups.
    pub fn add_reads(&mut self, resources: impl IntoIterator<Item = Resource>) {
        self.reads.extend(resources);
    }

    /// The webhooks to register. It is an error if one of them matches the resource `*`, unless
    /// `registration.allow_wildcards` is set.
    pub fn webhooks(&self) -> Result<&[Webhook], SetupError> {
        let wildcard = self.webhooks.iter().find_map(|webhook| webhook.wildcard_policy.as_ref());
        match wildcard {
            Some(policy) if !self.allows_wildcards => Err(SetupError::new(format_args!(
                "the policy {policy} matches the resource \"*\", so all those writes would wait for Doorward. Name its resources, or set registration.allow_wildcards"
            ))),
            _ => Ok(&self.webhooks),
        }
    }

    /// Gives the webhooks the real resources of the kinds whose plural they have guessed.
    pub fn add_discovered(&mut self, resources: &[Resource]) {
        for webhook in &mut self.webhooks {
            webhook.add_discovered(resources);
        }
    }

    /// The permissions that the policies' lookups and the server need, by namespace. The key `None` stands for
    /// cluster-wide permissions.
    pub fn permissions(&self) -> BTreeMap<Option<&str>, BTreeSet<Permission<'_>>> {
        let mut permissions: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for read in &self.reads {
            let namespace = read.namespace();
            let group = read.group();
            let resource = read.plural();
            let verbs = read.verbs();
            permissions.entry(namespace).or_default().insert(Permission {
                group,
                resource,
                verbs,
                name: None,
            });
        }
        if let Some(PolicyConfigMaps { namespace, last_good, .. }) = &self.config_maps {
            permissions.entry(Some(namespace)).or_default().extend([
                Permission { group: "", resource: "events", verbs: &["create"], name: None },
                Permission {
                    group: "",
                    resource: "configmaps",
                    verbs: &["update"],
                    name: Some(last_good),
                },
            ]);
        }
        if let Some(name) = self.record_of_objects() {
            let events =
                Permission { group: "", resource: "events", verbs: &["create"], name: None };
            permissions.entry(None).or_default().insert(events);
            let record = Permission {
                group: "",
                resource: "configmaps",
                verbs: &["list", "update"],
                name: Some(name),
            };
            permissions.entry(Some(&self.namespace)).or_default().insert(record);
        }
        for api in ReportApi::ALL.iter().filter(|_| self.writes_reports) {
            let verbs = &["list", "create", "update", "delete"];
            permissions.entry(None).or_default().extend(
                [api.namespaced.plural, api.of_cluster.plural].map(|resource| Permission {
                    group: api.group,
                    resource,
                    verbs,
                    name: None,
                }),
            );
        }
        if let Some(Managed { name, namespace, secret, deployment }) = &self.managed {
            const FOLLOW: &[&str] = &["list", "watch"];
            const KEEP: &[&str] = &["list", "watch", "update"];
            let admission = "admissionregistration.k8s.io";
            let namespace = Some(namespace.as_str());
            for (namespace, group, resource, verbs, name) in [
                (None, admission, "mutatingwebhookconfigurations", KEEP, Some(name)),
                (None, admission, "validatingwebhookconfigurations", KEEP, Some(name)),
                (namespace, "", "secrets", KEEP, secret.as_ref()),
                (namespace, "apps", "deployments", FOLLOW, deployment.as_ref()),
            ] {
                if let Some(name) = name {
                    let permission = Permission { group, resource, verbs, name: Some(name) };
                    permissions.entry(namespace).or_default().insert(permission);
                }
            }
        }
        permissions
    }

    /// Whether no policy can judge this namespace, because no webhook covers it.
    pub fn leaves_out(&self, namespace: &str) -> bool {
        !self.has_other_enforcer && self.left_out.iter().any(|name| name == namespace)
    }

    /// Whether the settings give any webhook a `namespace_selector`.
    pub fn has_own_namespace_selector(&self) -> bool {
        self.has_own_namespace_selector
    }

    /// Whether a policy or a selector reads objects of this kind.
    pub fn reads(&self, resource: &Resource) -> bool {
        // A policy that names a custom resource by its plural does not know its kind.
        let has_plural = |read: &Resource| {
            (read.group(), read.plural()) == (resource.group(), resource.plural())
        };
        self.reads_anything
            || self.reads.iter().any(|read| read.has_kind_of(resource) || has_plural(read))
            || self.has_own_namespace_selector && resource.has_kind_of(&Resource::namespaces())
    }

    /// Returns the reason why an API server would skip the policy's webhook, or `None` if it would
    /// call the webhook.
    pub fn skip_reason(
        &self,
        policy: &Installed,
        phase: Phase,
        context: &Context<'_>,
    ) -> Result<Option<&str>, Fault> {
        if policy.is_enforced_elsewhere() {
            return Ok(None);
        }
        let is_its = |webhook: &&Webhook| webhook.phase == phase && webhook.calls(policy);
        let Some(webhook) = self.webhooks.iter().find(is_its) else {
            return Ok(None);
        };
        // A CEL policy applies its own selectors, and says better why they leave a request out.
        let (namespaces, objects) = match webhook.share {
            Some(_) => (&self.cel_namespaces, &self.cel_objects),
            None => (&webhook.namespace_selector, &webhook.object_selector),
        };
        let request = context.request();
        let is_selected = || {
            if request.is_namespaced() && namespaces.reads_only(NAME_LABEL) {
                return Ok(namespaces.matches(|_| Some(request.namespace())));
            }
            context.namespace_matches(namespaces, context.host.object)
        };
        Ok(if request.api_group() == "admissionregistration.k8s.io" {
            Some("no webhook is called for the configuration of admission")
        } else if let Some(exemption) = webhook.exemption(request) {
            Some(exemption)
        } else if !context.object_matches(objects, context.host.object) {
            Some("its webhook's objectSelector leaves the object out")
        } else if !is_selected()? {
            Some("its webhook's namespaceSelector leaves the namespace out")
        } else {
            None
        })
    }
}
