//! The kustomizations and charts of a repository: finding them, building them with the user's own
//! tools, and leading a finding about their output back to its source.

mod blame;
mod builder;
mod chart;
mod fetch;
mod flux;
mod helm;
mod kustomization;
mod kustomize;
mod origin;
mod placeholders;
mod plan;
mod rendered;
mod setters;
mod shadow;
mod source_file;
mod source_lines;
mod survey;
mod template;
mod tool;
mod unrendered;
mod values;

use std::path::{Path, PathBuf};

use doorward_object::json::Json;
use doorward_object::source::{Chunk, SourceDocument, documents, may_spell};

use crate::input::Scope;
pub(crate) use builder::{Bounds, BuildSettings, Builder, Stop};
pub(crate) use chart::{FILE as CHART_FILE, texts_in as chart_texts};
pub(crate) use fetch::Remote;
pub(crate) use helm::{HOOK, Install, with_escaped_commas};
pub(crate) use kustomization::{Closure, Kustomizations, kustomization_in};
pub(crate) use kustomize::Overlay;
pub(crate) use origin::{Origin, Sources};
pub(crate) use placeholders::Placeholders;
pub(crate) use plan::{Built, Plan, Root};
pub(crate) use rendered::{Draft, Head, Printed, Rendered, Terms, Variables, spellings_of};
pub(crate) use setters::Setters;
pub(crate) use shadow::normalized;
pub(crate) use source_lines::SourceLines;
pub(crate) use survey::{RootCounts, Survey};
pub(crate) use unrendered::Unrendered;
pub(crate) use values::Values;

/// A document of the input, with what is known about it.
pub(crate) struct Piece {
    pub chunk: Chunk,
    pub origin: Origin,
    pub terms: Terms,
    /// Where its objects are unique, if they are compared with a base.
    pub scope: Option<Scope>,
}

/// A kustomization or a chart.
#[derive(Clone)]
pub(crate) struct Package {
    /// Its kustomization file or its `Chart.yaml`.
    pub file: PathBuf,
    pub tool: Tool,
}

#[derive(Clone)]
pub(crate) enum Tool {
    Helm,
    Kustomize(Closure),
}

impl From<(Chunk, Origin)> for Piece {
    fn from((chunk, origin): (Chunk, Origin)) -> Self {
        Self { chunk, origin, terms: Terms::default(), scope: None }
    }
}

impl Package {
    /// Its real folder.
    pub fn folder(&self) -> PathBuf {
        real(folder_of(&self.file))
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

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The one name that a file has, whichever way leads to it.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The name of a file in a report: relative to the working folder if it lies below that.
pub(crate) fn shown(path: &Path) -> String {
    let path = real(path);
    let below = path.strip_prefix(real(Path::new("."))).unwrap_or(&path);
    if below.as_os_str().is_empty() { ".".to_owned() } else { below.to_string_lossy().into_owned() }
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
