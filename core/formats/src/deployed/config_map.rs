//! Tells the deployed ConfigMaps of Doorward's policies from all others.

use doorward_engine::settings::{CommonSettings, PolicyConfigMaps};
use doorward_object::json::Json;
use doorward_object::source::{File, Object, documents};

use super::Cause;
use super::entry::Entry;
use crate::{Unit, is_for_loader};

/// A text with a policy document has one of these, as a part of its `apiVersion`.
const GROUPS: [&str; 3] = ["admissionregistration.k8s.io/", "kyverno.io/", "gatekeeper.sh/"];

pub(super) fn is_config_map(object: &Object<'_>) -> bool {
    object.api_version == "v1" && object.kind == "ConfigMap"
}

/// Whether a ConfigMap may hold policy documents or settings. Its values are not parsed.
pub(super) fn may_hold_policies(config_map: Json<'_>) -> bool {
    let values = config_map.get("data").into_iter().flat_map(Json::members);
    values.filter_map(|(_, value)| value.as_str()).any(|text| {
        GROUPS.iter().any(|group| text.contains(group))
            || text.contains("policies")
                && CommonSettings::KEYS.iter().any(|key| text.contains(key))
    })
}

/// A ConfigMap that a server would read.
pub(super) struct ConfigMap {
    pub unit: Unit,
    pub entries: Vec<Entry>,
}

impl ConfigMap {
    /// Returns `None` if the ConfigMap has nothing to do with Doorward. It is deployed into
    /// `namespace`, and `followed` are those that a server follows, if that is known.
    pub(super) fn read(
        object: Json<'_>,
        namespace: &str,
        followed: Option<&PolicyConfigMaps>,
    ) -> Option<Result<Self, Cause>> {
        let unit = Unit::of_config_map(object);
        let mut entries = Vec::new();
        let mut is_meant = unit.settings.iter().any(has_common_settings);
        let mut is_broken = unit.binary.is_some();
        for file in &unit.files {
            let read = file.each_object(|_, object| {
                is_meant |= is_for_loader(object.type_name());
                entries.push(Entry::new(object, unit.id.clone(), &file.path, None)?);
                Ok(())
            });
            is_broken |= read.is_err();
            is_meant |= read.is_err() && file.text.lines().any(begins_policy);
        }
        match followed.map(|followed| followed.namespace == namespace && followed.selects(object)) {
            Some(false) => is_meant.then_some(Err(Cause::UnselectedConfigMap)),
            None if !is_meant => None,
            _ if is_broken || unit.check_against(None).is_err() => {
                Some(Err(Cause::BrokenConfigMap))
            }
            _ => Some(Ok(Self { unit, entries })),
        }
    }
}

/// Tells a policy in a value that cannot be parsed.
fn begins_policy(line: &str) -> bool {
    line.starts_with("apiVersion:") && GROUPS.iter().any(|group| line.contains(group))
}

/// Other tools have a key `policies` too, but not with Doorward's settings below it.
fn has_common_settings(file: &File) -> bool {
    documents(&file.text).flatten().any(|document| {
        let policies = document.root().get("policies").into_iter().flat_map(Json::members);
        let mut settings = policies.flat_map(|(_, policy)| policy.members());
        settings.any(|(key, _)| CommonSettings::KEYS.contains(&&*key))
    })
}
