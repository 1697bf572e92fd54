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
use super::{Helm, Root, Tool, shown};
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

pub(super) fn input_error(root: &Root, helm: &Helm, unbuilt: Unbuilt) -> InputError {
    let package = &root.package;
    let (program, said) = match unbuilt {
        Unbuilt::Refused { program, said } => (program, said),
        Unbuilt::Other(problem) => return InputError::in_file(&shown(&package.file), problem),
    };
    // Warnings come before the error.
    let start = ["Error: ", "error: "].iter().find_map(|mark| Some(said.find(mark)? + mark.len()));
    let said = &said[start.unwrap_or(0)..];
    let (blame, may_have_secrets) = match &package.tool {
        Tool::Helm => {
            (helm::blame(root, helm, said), helm::may_have_secrets(package.folder(), &root.release))
        }
        Tool::Kustomize { included, patches } => (
            kustomize::blame(package.folder(), included, said),
            kustomize::may_have_secrets(included, patches),
        ),
    };
    let blame = blame.unwrap_or(Blame { file: package.file.clone(), position: None, detail: None });
    let file = shown(&blame.file);
    let own_file = shown(&package.file);
    let failed = match file == own_file {
        true => format!("{program} failed"),
        false => format!("{program} failed for {own_file}"),
    };
    let problem = if may_have_secrets {
        let cause = CAUSES.iter().find(|cause| said.contains(**cause));
        format!(
            "{failed}{}{}; the rest of its message may quote a Secret, so run it by hand to see that",
            cause.map(|cause| format!(" ({cause})")).unwrap_or_default(),
            blame.detail.map(|detail| format!(": {detail}")).unwrap_or_default()
        )
    } else {
        format!("{failed}: {}", end_of(said))
    };
    InputError { position: blame.position, ..InputError::in_file(&file, problem) }
}

/// Each tool wraps its cause in more and more context, so the end matters most.
fn end_of(said: &str) -> String {
    let line = Vec::from_iter(said.split_whitespace()).join(" ");
    match line.char_indices().rev().nth(MAX_MESSAGE) {
        Some((start, _)) => format!("...{}", &line[start..]),
        None => line,
    }
}
