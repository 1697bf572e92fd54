//! Collects the notes of a run, and folds those that say the same of different things.

use std::collections::{HashMap, HashSet};

use doorward_object::text::printable;
use doorward_simulator::{Admission, Note};

/// A folded note names this many of the things that it is about.
const MOST_NAMED: usize = 3;

#[derive(Default)]
pub(super) struct Notes {
    pub is_unfolded: bool,
    notes: Vec<Note>,
    /// Each guessed kind, with its note.
    guesses: Vec<(String, String)>,
}

impl Notes {
    pub fn add(&mut self, note: Note) {
        self.notes.push(note);
    }

    pub fn add_those_of(&mut self, admission: &Admission) {
        self.notes.extend_from_slice(&admission.notes);
        self.guesses.extend(
            admission.guess.clone().map(|note| (printable(&admission.kind).into_owned(), note)),
        );
    }

    pub fn folded(mut self) -> Vec<String> {
        let mut seen = HashSet::new();
        self.notes.retain(|note| seen.insert(note.clone()));
        let mut seen = HashSet::new();
        self.guesses.retain(|guess| seen.insert(guess.clone()));
        let (mut kinds, guesses): (Vec<_>, Vec<_>) = self.guesses.into_iter().unzip();
        if self.is_unfolded {
            return guesses.into_iter().chain(self.notes.iter().map(Note::to_string)).collect();
        }
        let mut folded = guesses;
        if folded.len() > 1 {
            kinds.sort();
            kinds.dedup();
            folded = vec![format!(
                "guessed the resource and the scope of {}; their CRDs, in the input or the state, would settle that",
                listed(&kinds)
            )];
        }
        // Notes that have a subject and share their text form one group. A subject with a space in it
        // stays out of the list of names.
        let mut groups = Vec::<(Vec<&str>, String)>::new();
        let mut places = HashMap::new();
        for note in &self.notes {
            match note.subject.as_deref().filter(|subject| !subject.contains(' ')) {
                Some(subject) => {
                    let place = *places.entry(&note.text).or_insert_with(|| {
                        groups.push((Vec::new(), note.text.clone()));
                        groups.len() - 1
                    });
                    groups[place].0.push(subject);
                }
                None => groups.push((Vec::new(), note.to_string())),
            }
        }
        folded.extend(groups.into_iter().map(|(names, text)| match names.is_empty() {
            true => text,
            false => format!("{}: {text}", listed(&names)),
        }));
        folded
    }
}

pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
