//! A ConfigMap of policies, as a unit.

mod recognize;
mod versions;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::{self, File, Object, is_blank};
use serde_json::{Value, json};

pub use recognize::{FoundConfigMap, Standing};
pub use versions::{Choice, Versions, by_name, choose_versions};

use crate::format::pattern_of;
use crate::tool_tests::is_beside_policies;
use crate::{LoadFailure, Role, Unit, UnitId};

const ADVICE: &str = "If that is meant, remove the key, or delete the ConfigMap";

/// What stands between a ConfigMap's name and a key, in the name of a value. Neither can hold it.
const BEFORE_KEY: &str = ", key ";

/// The key of the value that a ConfigMap's unit has as this file.
pub fn key_of(file: &Path) -> &str {
    let name = file.to_str().unwrap_or_default();
    name.split_once(BEFORE_KEY).map_or(name, |(_, key)| key)
}

/// The error of a ConfigMap whose name an earlier one of the input has.
pub const REPEATED_CONFIG_MAP: &str =
    "an earlier ConfigMap has the same name, and a cluster would keep only one";

impl Unit {
    /// Reads a ConfigMap. The files that `--from-file` brings along from a policy folder, such as
    /// suites, are left out.
    pub fn of_config_map(config_map: Json<'_>) -> Self {
        let name = config_map.find_str(&["metadata", "name"]).unwrap_or_default();
        let entries = |member| {
            let all = config_map.get(member).into_iter().flat_map(Json::members);
            all.filter(|(key, _)| !is_beside_policies(Path::new(&**key)))
        };
        let path_of = |key: &str| PathBuf::from(format!("ConfigMap {name}{BEFORE_KEY}{key}"));
        let values = entries("data").map(|(key, value)| {
            let text = value.as_str().unwrap_or_default();
            File { path: path_of(&key), text: text.trim_start_matches('\u{FEFF}').to_owned() }
        });
        let (settings, files) = values.partition(holds_settings);
        let binary = entries("binaryData").next().map(|(key, _)| path_of(&key));
        Self {
            id: UnitId::ConfigMap((*name).into()),
            files,
            settings,
            binary,
            holds_config_maps: false,
        }
    }

    /// A ConfigMap from which [`Self::of_config_map`] reads the same content.
    pub fn to_config_map(&self) -> Value {
        let data = BTreeMap::from_iter(self.values().map(|file| (key_of(&file.path), &file.text)));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name()}, "data": data})
    }

    /// The ConfigMap's name, or the file's path.
    pub fn name(&self) -> Cow<'_, str> {
        match &self.id {
            UnitId::ConfigMap(name) => Cow::Borrowed(name),
            UnitId::File(path) => path.to_string_lossy(),
            UnitId::Object(id) => Cow::Owned(id.to_string()),
        }
    }

    fn values(&self) -> impl Iterator<Item = &File> {
        self.files.iter().chain(&self.settings)
    }

    /// Fails if this version looks like the result of a failed export or of an empty template.
    /// Loading that would drop a policy, or the settings that keep a policy from denying.
    pub fn check_against(&self, earlier: Option<&Self>) -> Result<(), LoadFailure> {
        let earlier = earlier.into_iter().flat_map(Self::values);
        let had = BTreeMap::from_iter(earlier.map(|file| (&file.path, Content::of(file))));
        let is_gone = |path: &PathBuf| self.values().all(|file| file.path != *path);
        let has_lost_content =
            had.iter().any(|(path, &had)| had == Content::Policies && is_gone(path));
        let mut has_content = self.binary.is_some();
        for file in self.values() {
            let content = Content::of(file);
            has_content |= content >= Content::Exceptions;
            let problem = match (had.get(&file.path), content) {
                (_, Content::Policies | Content::Exceptions) => continue,
                (Some(&had), _) if had == content => continue,
                (_, Content::UnsetSetting) => "has a mode or mutations with no value",
                (Some(Content::Policies), _) | (Some(Content::Exceptions), Content::Blank) => {
                    "has become empty"
                }
                (Some(_), _) => continue,
                (None, Content::Nothing) if !has_lost_content => continue,
                (None, _) => "is empty",
            };
            let place = file.path.display();
            return Err(LoadFailure::new(format_args!("{place}: the value {problem}. {ADVICE}")));
        }
        if has_lost_content && !has_content {
            return Err(LoadFailure::new(format_args!(
                "ConfigMap {}: it has lost all of its policies and settings. If that is meant, delete it",
                self.name()
            )));
        }
        Ok(())
    }
}

/// What one value holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    /// It has not even a comment.
    Blank,
    /// It has only comments, an empty List, or `policies` with no setting.
    Nothing,
    /// It has only PolicyExceptions, of which an export may rightly find none next time.
    Exceptions,
    /// It has `mode` or `mutations` with no value, as an unset variable leaves it.
    UnsetSetting,
    /// It has documents or settings, or cannot be read.
    Policies,
}

impl Content {
    fn of(file: &File) -> Self {
        if is_blank(&file.text) {
            return if file.text.contains('#') { Self::Nothing } else { Self::Blank };
        }
        let documents = source::own_documents(&file.text);
        let each = documents
            .map(|read| read.map_or(Self::Policies, |document| Self::of_document(document.root())));
        each.max().unwrap_or(Self::Nothing)
    }

    fn of_document(root: Json<'_>) -> Self {
        if let Some(policies) = root.get("policies").filter(|_| root.get("kind").is_none()) {
            let settings =
                Vec::from_iter(policies.members().flat_map(|(_, policy)| policy.members()));
            let mut unset = settings.iter().filter(|(_, value)| value.is_null());
            return match unset.any(|(key, _)| key == "mode" || key == "mutations") {
                true => Self::UnsetSetting,
                false if settings.iter().all(|(_, value)| value.is_null()) => Self::Nothing,
                false => Self::Policies,
            };
        }
        let each = source::objects(root).into_iter().map(|object| match object {
            Ok(object) if is_exception(&object) => Self::Exceptions,
            Err(other) if other.is_null() => Self::Nothing,
            _ => Self::Policies,
        });
        each.max().unwrap_or(Self::Nothing)
    }
}

fn is_exception(object: &Object<'_>) -> bool {
    pattern_of(object.type_name()).is_some_and(|pattern| pattern.role == Role::Exception)
}

fn holds_settings(file: &File) -> bool {
    let first =
        source::own_documents(&file.text).flatten().find(|document| !document.root().is_null());
    first.is_some_and(|document| {
        document.root().get("policies").is_some() && document.root().get("kind").is_none()
    })
}

#[cfg(test)]
mod tests {
    use doorward_object::json::Document;

    use super::*;

    #[test]
    fn a_value_may_not_lose_all_that_it_held() {
        let unit = |text: &str| {
            let object = json!({"metadata": {"name": "a"}, "data": {"k": text}}).to_string();
            Unit::of_config_map(Document::parse(object).unwrap().root())
        };
        let policy = "{apiVersion: a/v1, kind: ValidatingPolicy, metadata: {name: p}}";
        let exception =
            "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: p}}";
        let no_items = "{apiVersion: v1, kind: List, items: []}";
        let audit = "policies: {p: {mode: audit}}";
        for (earlier, new, is_taken) in [
            (Some(policy), no_items, false),
            (Some(policy), "# gone", false),
            (Some(audit), "policies: {}", false),
            (Some(audit), "policies:\n  p:\n", false),
            (Some(audit), "policies: {p: {mode: null, mutations: report}}", false),
            (Some(audit), "policies: {p: {mode: enforce}}", true),
            (Some(exception), no_items, true),
            (Some(exception), "", false),
            (None, no_items, true),
            (None, "# draft", true),
            (None, "null", false),
            (Some(""), "", true),
        ] {
            let checked = unit(new).check_against(earlier.map(unit).as_ref());
            assert_eq!(checked.is_ok(), is_taken, "{earlier:?} to {new:?}: {checked:?}");
        }
    }
}
