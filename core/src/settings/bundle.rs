//! The content of one ConfigMap of policies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{SetupError, is_blank};
use crate::json::Json;
use crate::source::{self, File};

const ADVICE: &str = "If that is meant, remove the key, or delete the ConfigMap";

/// The content of one ConfigMap of policies.
#[derive(Debug, PartialEq, Eq)]
pub struct Bundle {
    pub(crate) name: String,
    /// The values that hold policy documents.
    pub(crate) documents: Vec<File>,
    /// The values that hold `policies.<name>` settings.
    pub(super) settings: Vec<File>,
    /// A key in `binaryData`, where kubectl puts a file that is not UTF-8.
    pub(super) binary: Option<PathBuf>,
}

impl Bundle {
    /// Reads a ConfigMap. The files that `--from-file` brings along from a policy folder, such as
    /// suites, are left out.
    pub fn of(config_map: Json<'_>) -> Self {
        let name = config_map.find_str(&["metadata", "name"]).unwrap_or_default().into_owned();
        let entries = |member| {
            let all = config_map.get(member).into_iter().flat_map(Json::members);
            all.filter(|(key, _)| !source::is_beside_policies(Path::new(&**key)))
        };
        let path_of = |key: &str| PathBuf::from(format!("{}{key}", Self::prefix(&name)));
        let files = entries("data").map(|(key, value)| {
            let text = value.as_str().unwrap_or_default();
            File { path: path_of(&key), text: text.trim_start_matches('\u{FEFF}').to_owned() }
        });
        let (settings, documents) = files.partition(holds_settings);
        let binary = entries("binaryData").next().map(|(key, _)| path_of(&key));
        Self { name, documents, settings, binary }
    }

    /// A ConfigMap from which [`Self::of`] reads the same content.
    pub fn to_config_map(&self) -> Value {
        let prefix = Self::prefix(&self.name);
        let key_of = |file: &File| file.path.to_string_lossy().replacen(&prefix, "", 1);
        let data = BTreeMap::from_iter(self.files().map(|file| (key_of(file), &file.text)));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name}, "data": data})
    }

    /// The ConfigMap's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How a message about one of a ConfigMap's values begins.
    pub(crate) fn prefix(name: &str) -> String {
        format!("ConfigMap {name}, key ")
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        self.documents.iter().chain(&self.settings)
    }

    /// Fails if this version looks like the result of a failed export or of an empty template.
    /// Loading that would drop a policy, or the settings that keep a policy from denying.
    pub(crate) fn check_against(&self, earlier: Option<&Self>) -> Result<(), SetupError> {
        let earlier = earlier.into_iter().flat_map(Self::files);
        let was_blank = BTreeMap::from_iter(earlier.map(|file| (&file.path, is_blank(&file.text))));
        let is_gone = |path: &PathBuf| self.files().all(|file| file.path != *path);
        let has_lost_content = was_blank.iter().any(|(path, &blank)| !blank && is_gone(path));
        for file in self.files().filter(|file| is_blank(&file.text)) {
            let problem = match was_blank.get(&file.path) {
                Some(true) => continue,
                Some(false) => "has become empty",
                // A new file of comments is somebody's draft.
                None if file.text.contains('#') && !has_lost_content => continue,
                None => "is empty",
            };
            let place = file.path.display();
            return Err(SetupError::new(format_args!("{place}: the value {problem}. {ADVICE}")));
        }
        let has_content = self.binary.is_some() || self.files().any(|file| !is_blank(&file.text));
        if has_lost_content && !has_content {
            return Err(SetupError::new(format_args!(
                "ConfigMap {}: it has lost all of its policies and settings. If that is meant, delete it",
                self.name
            )));
        }
        Ok(())
    }
}

fn holds_settings(file: &File) -> bool {
    let first = source::documents(&file.text).flatten().find(|document| !document.root().is_null());
    first.is_some_and(|document| {
        document.root().get("policies").is_some() && document.root().get("kind").is_none()
    })
}
