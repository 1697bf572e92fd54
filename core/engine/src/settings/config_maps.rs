//! The setting `policy_config_maps`, and what such a ConfigMap adds to the settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use config::{Value, ValueKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::metadata::label;
use doorward_object::kubernetes::names::{LABEL, SUBDOMAIN};
use doorward_object::schema::{Resource, Watched};
use doorward_object::source::File;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Settings, SetupError, Table, file};

/// The ConfigMaps from which a server takes further policies.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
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

    /// Whether a server would take this ConfigMap for one of policies. A manifest may leave its
    /// namespace to whoever applies it.
    pub fn selects(&self, config_map: Json<'_>) -> bool {
        let metadata = |name| config_map.find_str(&["metadata", name]).unwrap_or_default();
        ["", &self.namespace].contains(&&*metadata("namespace"))
            && metadata("name") != self.last_good
            && self.selector.matches(|key| label(config_map, key))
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
struct ValueKeys {
    policies: BTreeMap<String, BTreeMap<String, IgnoredAny>>,
}

#[doc(hidden)]
impl Settings {
    /// The ConfigMaps from which a server takes further policies.
    pub fn policy_config_maps(&self) -> Option<&PolicyConfigMaps> {
        self.keys.policy_config_maps.as_ref()
    }

    /// Starts to add the settings that ConfigMaps hold.
    pub fn with_config_maps(&self) -> ConfigMapSettings {
        ConfigMapSettings {
            settings: Self { has_config_maps: true, ..self.clone() },
            setters: BTreeMap::new(),
        }
    }
}

/// Settings to which the values of ConfigMaps are being added. Such a value overrides the
/// configuration, except that exceptions add up.
pub struct ConfigMapSettings {
    settings: Settings,
    /// The value that has set each key of each policy.
    setters: BTreeMap<FieldPath, PathBuf>,
}

impl ConfigMapSettings {
    /// Adds one value, and returns the names of the policies that it has settings for.
    pub fn add(&mut self, file: &File) -> Result<Vec<String>, SetupError> {
        let mut table = file::yaml(&file.path, &file.text)?;
        // A key with no value counts as absent.
        table.entry("policies".to_owned()).or_insert_with(|| Table::new().into());
        let alone = Settings { tree: table.clone().into(), ..Settings::default() };
        let keys: ValueKeys = alone.read(FieldPath::root(), table.clone(), &[])?;
        for name in keys.policies.keys() {
            alone.of_policy::<IgnoredAny>(name)?;
            let all = member(&mut self.settings.tree, "policies").and_then(as_table);
            let given = table.get_mut("policies").and_then(|all| member(all, name));
            let Some((all, given)) = all.zip(given) else { continue };
            let entries = as_table(given).map(std::mem::take).unwrap_or_default();
            // The emptied table still knows its place, which a warning about the policy names.
            let own = all.entry(name.clone()).or_insert_with(|| given.clone());
            let Some(own) = as_table(own) else { continue };
            for (key, value) in entries {
                if key == "exceptions" {
                    add_exceptions(own.entry(key).or_default(), value);
                    continue;
                }
                let path = FieldPath::from(["policies"]).member(name.clone()).member(key.clone());
                if let Some(other) = self.setters.insert(path.clone(), file.path.clone()) {
                    return Err(
                        alone.error_at(path, format_args!("it is also set in {}", other.display()))
                    );
                }
                own.insert(key, value);
            }
        }
        Ok(keys.policies.into_keys().collect())
    }

    /// The settings with all that has been added.
    pub fn finish(self) -> Settings {
        self.settings
    }
}

fn add_exceptions(earlier: &mut Value, more: Value) {
    match (&mut earlier.kind, &more.kind) {
        (ValueKind::Array(all), ValueKind::Array(more)) => all.extend_from_slice(more),
        // A key with no value must not take away the exceptions that are given elsewhere.
        (_, ValueKind::Nil) => {}
        _ => *earlier = more,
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
