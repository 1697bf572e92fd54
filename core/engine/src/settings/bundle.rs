//! The content of one ConfigMap of policies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::{self, File};
use serde_json::{Value, json};

use super::{SetupError, is_blank};

const ADVICE: &str = "If that is meant, remove the key, or delete the ConfigMap";

/// The content of one ConfigMap of policies.
#[derive(Debug, PartialEq, Eq)]
pub struct Bundle {
    /// The ConfigMap's name.
    pub name: String,
    /// The values that hold policy documents.
    pub documents: Vec<File>,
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
            all.filter(|(key, _)| !is_beside_policies(Path::new(&**key)))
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
    pub fn prefix(name: &str) -> String {
        format!("ConfigMap {name}, key ")
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        self.documents.iter().chain(&self.settings)
    }

    /// Fails if this version looks like the result of a failed export or of an empty template.
    /// Loading that would drop a policy, or the settings that keep a policy from denying.
    pub fn check_against(&self, earlier: Option<&Self>) -> Result<(), SetupError> {
        let earlier = earlier.into_iter().flat_map(Self::files);
        let had = BTreeMap::from_iter(earlier.map(|file| (&file.path, Content::of(file))));
        let is_gone = |path: &PathBuf| self.files().all(|file| file.path != *path);
        let has_lost_content =
            had.iter().any(|(path, &had)| had == Content::Policies && is_gone(path));
        let mut has_content = self.binary.is_some();
        for file in self.files() {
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
            return Err(SetupError::new(format_args!("{place}: the value {problem}. {ADVICE}")));
        }
        if has_lost_content && !has_content {
            return Err(SetupError::new(format_args!(
                "ConfigMap {}: it has lost all of its policies and settings. If that is meant, delete it",
                self.name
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
        let documents = source::documents(&file.text);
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
            Ok(object) if object.kind == "PolicyException" => Self::Exceptions,
            Err(other) if other.is_null() => Self::Nothing,
            _ => Self::Policies,
        });
        each.max().unwrap_or(Self::Nothing)
    }
}

fn holds_settings(file: &File) -> bool {
    let first = source::documents(&file.text).flatten().find(|document| !document.root().is_null());
    first.is_some_and(|document| {
        document.root().get("policies").is_some() && document.root().get("kind").is_none()
    })
}

/// Whether the name alone shows that a file beside policies holds none.
fn is_beside_policies(file: &Path) -> bool {
    source::is_test_suite(file)
        || source::is_kustomization(file)
        || file.file_stem().is_some_and(|stem| stem == "artifacthub-pkg" || stem == "kyverno-test")
        || file.extension().is_some_and(|extension| extension == "md")
}

#[cfg(test)]
mod tests {
    use doorward_object::json::Document;

    use super::*;

    #[test]
    fn a_value_may_not_lose_all_that_it_held() {
        let bundle = |text: &str| {
            let object = json!({"metadata": {"name": "a"}, "data": {"k": text}}).to_string();
            Bundle::of(Document::parse(object).unwrap().root())
        };
        let policy = "{apiVersion: a/v1, kind: ValidatingPolicy, metadata: {name: p}}";
        let exception = "{apiVersion: a/v1, kind: PolicyException, metadata: {name: p}}";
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
            let checked = bundle(new).check_against(earlier.map(bundle).as_ref());
            assert_eq!(checked.is_ok(), is_taken, "{earlier:?} to {new:?}: {checked:?}");
        }
    }
}
