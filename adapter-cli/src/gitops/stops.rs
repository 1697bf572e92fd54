//! Turns the roots that gave no objects into errors, and into the one note on what is not judged.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use doorward_object::text::{Position, printable};
use indexmap::IndexMap;

use crate::render::{Origin, Rendered, Stop, shown};
use crate::report::{InputError, counted, listed};

/// One broken base fails every root that includes it.
#[derive(PartialEq, Eq, Hash)]
enum Cause {
    Line(Option<String>, Position),
    Own(InputError),
}

#[derive(Default)]
pub(super) struct Stops {
    /// Each error, with the other roots' errors that have the same cause.
    errors: IndexMap<Cause, (InputError, HashSet<InputError>)>,
    /// The names of what is not judged, by the reason and the kind.
    left_out: BTreeMap<(String, String), BTreeSet<String>>,
}

impl Cause {
    fn of_build(error: &InputError) -> Self {
        error.position.map_or_else(
            || Self::Own(error.clone()),
            |position| Self::Line(error.file.clone(), position),
        )
    }
}

impl Stops {
    /// For a root that nothing declares.
    pub fn add_of_root(&mut self, file: String, stop: Stop) {
        match stop {
            Stop::NotJudged(reason) => self.leave_out(reason, "root", file),
            Stop::Failed(problem) => {
                let error = InputError::in_file(&file, problem);
                self.fail(Cause::Own(error.clone()), error);
            }
            Stop::Unbuilt(error) => self.fail(Cause::of_build(&error), error),
        }
    }

    pub fn add(&mut self, declared: &Rendered, stop: Stop) {
        let head = &declared.head;
        // Flux may have put the value of a Secret into any field of the declaration.
        let subject = declared.terms.masked(head.subject());
        let (cause, error) = match stop {
            Stop::NotJudged(reason) => {
                let name = subject.strip_prefix(&head.kind).unwrap_or_default().trim_start();
                return self.leave_out(reason, &head.kind, name.to_owned());
            }
            Stop::Failed(problem) => {
                let Origin::StandIn { file, position } = declared.place() else { return };
                let error = InputError {
                    position: Some(position),
                    ..InputError::in_file(&shown(&file), problem)
                };
                (Cause::Own(error.clone()), error)
            }
            Stop::Unbuilt(error) => (Cause::of_build(&error), error),
        };
        let problem = format!("{}: {}", printable(&subject), declared.terms.masked(error.problem));
        self.fail(cause, InputError { problem, ..error });
    }

    fn fail(&mut self, cause: Cause, error: InputError) {
        let (first, others) =
            self.errors.entry(cause).or_insert_with(|| (error.clone(), HashSet::new()));
        if *first != error {
            others.insert(error);
        }
    }

    pub fn into_errors(self) -> Vec<InputError> {
        let folded = self.errors.into_values().map(|(mut first, others)| {
            if !others.is_empty() {
                first.problem +=
                    &format!(" (and {} at this place)", counted(others.len(), "more failed build"));
            }
            first
        });
        folded.collect()
    }

    fn leave_out(&mut self, reason: String, kind: &str, name: String) {
        self.left_out.entry((reason, kind.to_owned())).or_default().insert(name);
    }

    pub fn note(&self) -> Option<String> {
        let parts = self.left_out.iter().map(|((reason, kind), names)| {
            format!(
                "{} ({}), because {reason}",
                counted(names.len(), kind),
                listed(&Vec::from_iter(names))
            )
        });
        let parts = Vec::from_iter(parts);
        (!parts.is_empty())
            .then(|| printable(&format!("not judged: {}", parts.join("; "))).into_owned())
    }
}
