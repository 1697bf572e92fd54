//! The setting `policy_config_maps`, and what such a ConfigMap adds to the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::{Value, ValueKind};
use doorward_object::json::FieldPath;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::names::{LABEL, SUBDOMAIN};
use doorward_object::schema::{Resource, Watched};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Bundle, Settings, SetupError, Table, file};

/// The ConfigMaps from which a server takes further policies.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PolicyConfigMaps {
    /// Their namespace. By default it is `registration.namespace`.
    #[serde(default)]
    pub namespace: String,
    /// The labels that they have.
    pub selector: LabelSelector,
    /// The ConfigMap beside them in which the server records their last good versions.
    #[serde(default = "default_last_good")]
    pub last_good: String,
}

fn default_last_good() -> String {
    "doorward-last-good".to_owned()
}

impl PolicyConfigMaps {
    /// The resource to watch.
    pub fn resource(&self) -> Resource {
        Resource::built_in("", "ConfigMap")
            .watching(Watched { namespace: Some(self.namespace.clone()), name: None })
    }

    /// The first key whose value cannot be used, and why.
    pub(super) fn problem(&self) -> Option<(&'static str, String)> {
        if !LABEL.accepts(&self.namespace) {
            Some(("namespace", format!("must be {}", LABEL.expected())))
        } else if !SUBDOMAIN.accepts(&self.last_good) {
            Some(("last_good", format!("must be {}", SUBDOMAIN.expected())))
        } else if self.selector.is_empty() {
            Some(("selector", "is empty, which would take every ConfigMap for policies".to_owned()))
        } else {
            self.selector.problem().map(|problem| ("selector", problem))
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BundleKeys {
    policies: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

#[doc(hidden)]
impl Settings {
    /// The ConfigMaps from which a server takes further policies.
    pub fn policy_config_maps(&self) -> Option<&PolicyConfigMaps> {
        self.keys.policy_config_maps.as_ref()
    }

    /// Returns the settings with these ConfigMaps in the place of any earlier ones. A ConfigMap's
    /// settings override those of the configuration, except that exceptions add up.
    pub fn with_bundles(&self, bundles: Vec<Arc<Bundle>>) -> Result<Self, SetupError> {
        let configured = self.configured.as_ref().unwrap_or(&self.tree).clone();
        let (mut tree, mut setters) = (configured.clone(), BTreeMap::new());
        if let Some(key) = bundles.iter().find_map(|it| it.binary.as_ref()) {
            return Err(SetupError::new(format_args!(
                "{}: it is not text in UTF-8",
                key.display()
            )));
        }
        for file in bundles.iter().flat_map(|it| &it.settings) {
            let mut table = file::yaml(&file.path, &file.text)?;
            // A key with no value counts as absent.
            table.entry("policies".to_owned()).or_insert_with(|| Table::new().into());
            let alone = Self { tree: table.clone().into(), ..Self::default() };
            for name in alone
                .read::<BundleKeys>(FieldPath::root(), table.clone(), &[])?
                .policies
                .into_keys()
            {
                alone.of_policy::<IgnoredAny>(&name)?;
                let all = member(&mut tree, "policies").and_then(as_table);
                let given = table.get_mut("policies").and_then(|all| member(all, &name));
                let Some((all, given)) = all.zip(given) else { continue };
                let entries = as_table(given).map(std::mem::take).unwrap_or_default();
                // The emptied table still knows its place, which a warning about the policy names.
                let Some(own) = as_table(all.entry(name.clone()).or_insert_with(|| given.clone()))
                else {
                    continue;
                };
                for (key, value) in entries {
                    if key != "exceptions"
                        && let Some(other) = setters.insert((name.clone(), key.clone()), &file.path)
                    {
                        let path = FieldPath::from(["policies"]).member(name).member(key);
                        return Err(alone.error_at(
                            path,
                            format_args!("it is also set in {}", other.display()),
                        ));
                    }
                    match (own.get_mut(&key).map(|it| &mut it.kind), value.kind.clone()) {
                        (Some(ValueKind::Array(all)), ValueKind::Array(more))
                            if key == "exceptions" =>
                        {
                            all.extend(more)
                        }
                        _ => _ = own.insert(key, value),
                    }
                }
            }
        }
        Ok(Self { tree, configured: Some(configured), bundles, ..self.clone() })
    }
}

fn as_table(value: &mut Value) -> Option<&mut Table> {
    if value.kind == ValueKind::Nil {
        value.kind = ValueKind::Table(Table::new());
    }
    match &mut value.kind {
        ValueKind::Table(table) => Some(table),
        _ => None,
    }
}

fn member<'v>(value: &'v mut Value, key: &str) -> Option<&'v mut Value> {
    Some(as_table(value)?.entry(key.to_owned()).or_default())
}
