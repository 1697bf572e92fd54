//! The kustomizations and charts of a repository: finding them, building them with the user's own
//! tools, and leading a finding about their output back to its source.

mod blame;
mod chart;
mod flux;
mod kustomization;
mod origin;
mod placeholders;
mod plan;
mod source_file;
mod source_lines;
mod survey;
mod template;
mod tool;
mod unrendered;
mod values;

use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::{SourceDocument, documents, may_spell};

pub(crate) use chart::Helm;
use kustomization::Kustomization;
pub(crate) use origin::{Origin, Sources};
pub(crate) use placeholders::Placeholders;
use plan::Root;
pub(crate) use plan::{Built, Plan, Release};
pub(crate) use source_lines::SourceLines;
pub(crate) use survey::{RootCounts, Survey};
pub(crate) use unrendered::Unrendered;

/// A kustomization or a chart.
#[derive(Clone)]
pub(crate) struct Package {
    /// Its kustomization file or its `Chart.yaml`.
    pub file: PathBuf,
    tool: Tool,
}

#[derive(Clone)]
enum Tool {
    Helm,
    Kustomize {
        /// The files and folders that it includes.
        included: Vec<PathBuf>,
        /// The patch files among all those, the last to apply first.
        patches: Vec<PathBuf>,
    },
}

impl Package {
    fn folder(&self) -> &Path {
        folder_of(&self.file)
    }
}

/// The words without which no Secret is made.
const SECRET_WORDS: [&str; 5] =
    ["Secret", "SecretList", "secretGenerator", "SecretGenerator", "stringData"];

/// Whether a template or a kustomization may make a Secret. Neither need be valid YAML, so the text is
/// searched. As far as it is YAML, its strings are searched too, since an escape may spell a word.
fn may_make_secret(text: &str) -> bool {
    let has_word = |text: &str| {
        let mut words = text.split(|character: char| !character.is_alphanumeric());
        words.any(|word| SECRET_WORDS.contains(&word))
    };
    let has_in_strings = |document: SourceDocument| {
        document.root().inner_tokens().filter_map(Json::as_str).any(|string| has_word(&string))
    };
    has_word(text) || may_spell(text, SECRET_WORDS) && documents(text).flatten().any(has_in_strings)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one name that a file has, whichever way leads to it.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The name of a file in a report: relative to the working folder if it lies below that.
fn shown(path: &Path) -> String {
    let path = real(path);
    let below = path.strip_prefix(real(Path::new("."))).unwrap_or(&path);
    below.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_recognized_under_any_spelling() {
        assert!(may_make_secret("kind: Secret\n{{ end }}"));
        assert!(may_make_secret(r#"kind: "\x53ecret""#));
        assert!(!may_make_secret(r#"secretName: "\x53""#));
    }
}
