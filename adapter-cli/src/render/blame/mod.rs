//! Says where and why a build failed, and shows no value of a Secret.
//!
//! The tools quote their input in errors. So where a root may have a Secret, nothing of a message is
//! passed on but what is recognized as harmless.

mod helm;
mod kustomize;

use std::path::{Path, PathBuf};

use doorward_object::source::{documents, read_text};
use doorward_object::text::Position;

use super::tool::Unbuilt;
use super::{Closure, Overlay, chart, may_make_secret, shown};
use crate::report::InputError;

/// A tool's message is cut off after this many characters.
const MAX_MESSAGE: usize = 600;

/// The usual causes in the tools' messages.
const CAUSES: [&str; 19] = [
    "cycle detected",
    "external plugins disabled",
    "must specify --enable-helm",
    "already registered id",
    "no matches for Id",
    "is not in or below",
    "invalid literal source",
    "unable to parse SM or JSON patch",
    "no such file or directory",
    "missing in charts/ directory",
    "chart requires kubeVersion",
    "values don't meet the specifications of the schema",
    "nil pointer",
    "can't evaluate field",
    "wrong type for value",
    "no template",
    "not defined",
    "YAML parse error",
    "parse error",
];

/// The place that a failure comes from.
struct Blame {
    file: PathBuf,
    position: Option<Position>,
    /// What may be shown of the cause, even if the root has Secrets.
    detail: Option<String>,
}

impl Blame {
    fn at(file: &Path, text: &str, offset: usize, detail: Option<String>) -> Self {
        Self {
            file: file.to_owned(),
            position: Some(Position::of(text.as_bytes(), offset)),
            detail,
        }
    }

    fn of_syntax_in(file: &Path) -> Option<Self> {
        let text = read_text(file).ok()?;
        let error = documents(&text).find_map(Result::err)?;
        Some(Self::at(file, &text, error.offset, Some(error.problem)))
    }
}

pub(super) fn of_overlay(
    overlay: &Overlay,
    text: &str,
    closure: &Closure,
    unbuilt: Unbuilt,
) -> InputError {
    let has_secrets = may_make_secret(text)
        || !closure.charts.is_empty()
        || kustomize::may_have_secrets(&closure.included, &closure.patches);
    input_error(&overlay.file, has_secrets, unbuilt, |said, _| {
        kustomize::blame(&overlay.folder, &closure.included, said)
    })
}

pub(super) fn of_chart(folder: &Path, has_secrets: bool, unbuilt: Unbuilt) -> InputError {
    input_error(&folder.join(chart::FILE), has_secrets, unbuilt, |said, printed| {
        helm::blame(folder, said, printed)
    })
}

/// The patches see all that a chart has made, so only the sort of failure is passed on.
pub(super) fn of_patches(unbuilt: Unbuilt) -> String {
    match unbuilt {
        Unbuilt::Refused { program, said, .. } => {
            format!("{program} failed on its postRenderers{}", cause_in(&said))
        }
        Unbuilt::Other(problem) => problem,
    }
}

/// For a tool that has seen nothing of the repository.
pub(super) fn in_short(unbuilt: Unbuilt) -> String {
    let (Unbuilt::Refused { said, .. } | Unbuilt::Other(said)) = unbuilt;
    end_of(without_warnings(&said))
}

fn cause_in(said: &str) -> String {
    let cause = CAUSES.iter().find(|cause| said.contains(**cause));
    cause.map(|cause| format!(" ({cause})")).unwrap_or_default()
}

/// Warnings come before the error.
fn without_warnings(said: &str) -> &str {
    let start = ["Error: ", "error: "].iter().find_map(|mark| Some(said.find(mark)? + mark.len()));
    &said[start.unwrap_or(0)..]
}

/// `blame` gets what the tool has said and what it has printed.
fn input_error(
    own_file: &Path,
    may_have_secrets: bool,
    unbuilt: Unbuilt,
    blame: impl FnOnce(&str, &str) -> Option<Blame>,
) -> InputError {
    let (program, said, printed) = match unbuilt {
        Unbuilt::Refused { program, said, printed } => (program, said, printed),
        Unbuilt::Other(problem) => return InputError::in_file(&shown(own_file), problem),
    };
    let said = without_warnings(&said);
    let blame = blame(said, &printed);
    let blame = blame.unwrap_or(Blame { file: own_file.to_owned(), position: None, detail: None });
    let file = shown(&blame.file);
    let own_file = shown(own_file);
    let failed = match file == own_file {
        true => format!("{program} failed"),
        false => format!("{program} failed for {own_file}"),
    };
    let problem = if may_have_secrets {
        format!(
            "{failed}{}{}; the rest of its message may quote a Secret, so run it by hand to see that",
            cause_in(said),
            blame.detail.map(|detail| format!(": {detail}")).unwrap_or_default()
        )
    } else {
        format!("{failed}: {}", end_of(said))
    };
    InputError { position: blame.position, ..InputError::in_file(&file, problem) }
}

/// Each tool wraps its cause in more and more context, so the end matters most.
fn end_of(said: &str) -> String {
    let innermost =
        said.rsplit_once("accumulation of path '").and_then(|(_, rest)| rest.split_once("': "));
    let said = innermost.map_or(said, |(_, cause)| cause);
    let line = Vec::from_iter(said.split_whitespace()).join(" ");
    match line.char_indices().rev().nth(MAX_MESSAGE) {
        Some((start, _)) => format!("...{}", &line[start..]),
        None => line,
    }
}
