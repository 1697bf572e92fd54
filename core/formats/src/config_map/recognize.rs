//! Tells the ConfigMaps of policies in a manifest from those that are only deployed with them.

use doorward_engine::settings::PolicyConfigMaps;
use doorward_object::source::{File, Object, is_blank, is_data_file, objects, own_documents};

use crate::{Unit, is_for_loader};

/// A ConfigMap in a manifest.
pub struct FoundConfigMap {
    /// Its content.
    pub unit: Unit,
    /// Whether it is taken for one of policies.
    pub standing: Standing,
    /// What the user should know of that choice.
    pub warning: Option<String>,
}

/// Whether a ConfigMap is taken for one of policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The settings select it, or it has policy documents and no other object.
    Certain,
    /// It has settings, policy documents among other objects, or a manifest that is too broken to tell.
    /// Another tool's ConfigMap may look the same.
    Likely,
    /// It is passed over.
    Unrelated,
}

impl FoundConfigMap {
    /// Returns `None` if the object is no ConfigMap. `followed` are the ConfigMaps that a server
    /// follows, if that is known.
    pub fn of(object: &Object<'_>, followed: Option<&PolicyConfigMaps>) -> Option<Self> {
        if object.api_version != "v1" || object.kind != "ConfigMap" {
            return None;
        }
        let unit = Unit::of_config_map(object.json);
        let name = unit.name();
        let (standing, warning) = match followed.map(|followed| followed.selects(object.json)) {
            Some(true) => (Standing::Certain, None),
            Some(false) => {
                let standing = by_documents(&unit);
                let may_be_meant = standing != Standing::Unrelated || !unit.settings.is_empty();
                let warning = format!(
                    "policy_config_maps does not select the ConfigMap {name}, so a server would not load it"
                );
                (standing, may_be_meant.then_some(warning))
            }
            None => match by_documents(&unit) {
                Standing::Unrelated if !unit.settings.is_empty() || has_broken_manifest(&unit) => {
                    (Standing::Likely, None)
                }
                Standing::Unrelated => {
                    let warning = format!(
                        "the ConfigMap {name} shows no policy, and is passed over; set policy_config_maps to say which ones count"
                    );
                    (Standing::Unrelated, Some(warning))
                }
                standing => (standing, None),
            },
        };
        Some(Self { unit, standing, warning })
    }
}

fn by_documents(unit: &Unit) -> Standing {
    let mut has_policy = false;
    let mut has_other = false;
    for document in unit.files.iter().flat_map(|file| own_documents(&file.text)).flatten() {
        for object in objects(document.root()).into_iter().flatten() {
            let is_policy = is_for_loader(object.type_name());
            has_policy |= is_policy;
            has_other |= !is_policy;
        }
    }
    match (has_policy, has_other) {
        (false, _) => Standing::Unrelated,
        (true, true) => Standing::Likely,
        (true, false) => Standing::Certain,
    }
}

fn has_broken_manifest(unit: &Unit) -> bool {
    let is_broken =
        |file: &&File| is_blank(&file.text) || own_documents(&file.text).any(|read| read.is_err());
    let mut broken = unit.files.iter().filter(is_broken).map(|file| &file.path).chain(&unit.binary);
    broken.any(|path| is_data_file(path))
}
