//! Turns the roots that gave no objects into errors, and into the one note on what is not judged.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use doorward_object::text::printable;

use crate::render::{Origin, Rendered, Stop, shown};
use crate::report::{InputError, counted, listed};

#[derive(Default)]
pub(super) struct Stops {
    pub errors: Vec<InputError>,
    /// Many clusters may have the same error.
    seen: HashSet<InputError>,
    /// The names of what is not judged, by the reason and the kind.
    left_out: BTreeMap<(String, String), BTreeSet<String>>,
}

impl Stops {
    /// For a root that nothing declares.
    pub fn add_of_root(&mut self, file: String, stop: Stop) {
        match stop {
            Stop::NotJudged(reason) => self.leave_out(reason, "root", file),
            Stop::Failed(problem) => self.errors.push(InputError::in_file(&file, problem)),
            Stop::Unbuilt(error) => self.errors.push(error),
        }
    }

    pub fn add(&mut self, declared: &Rendered, stop: Stop) {
        let head = &declared.head;
        let subject = head.subject();
        let error = match stop {
            Stop::NotJudged(reason) => {
                let name = subject.strip_prefix(&head.kind).unwrap_or_default().trim_start();
                return self.leave_out(reason, &head.kind, name.to_owned());
            }
            Stop::Failed(problem) => {
                let Origin::StandIn { file, position } = declared.place() else { return };
                InputError {
                    position: Some(position),
                    ..InputError::in_file(&shown(&file), problem)
                }
            }
            Stop::Unbuilt(error) => error,
        };
        if self.seen.insert(error.clone()) {
            let problem = format!("{}: {}", printable(&subject), error.problem);
            self.errors.push(InputError { problem, ..error });
        }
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
