//! Finds the mutators whose locations give one field of one kind different types.

use std::fmt;

use doorward_cel::Bill;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::JsonKind;
use doorward_object::text;
use doorward_object::work::Usage;

use super::Added;
use super::location::{self, Step};
use super::read::Mutator;
use super::target::Target;
use crate::load::Load;
use crate::{Blame, Severity};

/// What a location takes a value for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Implied<'a> {
    Object,
    ListKeyedBy(&'a str),
    Set,
    String,
}

impl fmt::Display for Implied<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object => f.write_str("an object"),
            Self::ListKeyedBy(key) => write!(f, "a list with the key {}", text::quoted(key)),
            Self::Set => f.write_str("a set"),
            Self::String => f.write_str("a string"),
        }
    }
}

/// The type of the value after this many steps. An Assign says nothing of the value that it sets.
fn implied(mutator: &Mutator, steps: usize) -> Option<Implied<'_>> {
    Some(match mutator.location.get(steps) {
        Some(Step::Field(_)) => Implied::Object,
        Some(Step::Items { key, .. }) => Implied::ListKeyedBy(key),
        None if mutator.change.needed_kind()? == JsonKind::List => Implied::Set,
        None => Implied::String,
    })
}

/// The number of steps to the value on which two mutators disagree, and what each takes it for.
fn conflict<'a>(own: &'a Mutator, other: &'a Mutator) -> Option<(usize, [Implied<'a>; 2])> {
    // All items of a list have one type, so the values of keys do not matter.
    let is_shared = |steps: &(&Step, &Step)| match steps {
        (Step::Items { key: left, .. }, Step::Items { key: right, .. }) => left == right,
        (left, right) => left == right,
    };
    let steps = own.location.iter().zip(&other.location).take_while(is_shared).count();
    let types = [implied(own, steps)?, implied(other, steps)?];
    let is_met = |target: &Target| targets(other).any(|theirs| target.overlaps(theirs));
    (types[0] != types[1] && targets(own).any(is_met)).then_some((steps, types))
}

fn targets(mutator: &Mutator) -> impl Iterator<Item = &Target> {
    mutator.targets.iter().flatten()
}

/// Reports both sides of each conflict, and returns the other mutators.
pub(super) fn compatible(all: Vec<Added>, load: &mut Load<'_>) -> Vec<Added> {
    let names_in = |added: &Added| targets(&added.mutator).map(Target::name_count).sum::<usize>();
    let all_names: usize = all.iter().map(names_in).sum();
    let mut are_kept = Vec::new();
    for added in &all {
        let effort = all.len() * added.mutator.location.len() + all_names * names_in(added) / 8;
        let own = Usage { effort: effort as u64, memory: 0 };
        let fits = load.charge(&added.info, &Bill { own, ..Bill::default() });
        are_kept.push(fits && !report_conflict(added, &all, load));
    }
    all.into_iter().zip(are_kept).filter_map(|(added, is_kept)| is_kept.then_some(added)).collect()
}

/// Returns whether there was a conflict to report.
fn report_conflict(added: &Added, others: &[Added], load: &mut Load<'_>) -> bool {
    // What a cluster stores must not break the user's own documents.
    let mut rivals = others.iter().filter(|other| added.info.is_found || !other.info.is_found);
    let found = rivals.find_map(|other| Some((other, conflict(&added.mutator, &other.mutator)?)));
    let Some((other, (steps, [own, theirs]))) = found else { return false };
    let field = location::outline(&added.mutator.location[..steps]);
    let problem = format_args!(
        "conflicts with {} at {}, which takes {field} for {theirs} and not for {own}; Gatekeeper would run neither",
        other.info.full_name, other.info.location
    );
    let fault = Fault::new(FaultKind::Invalid, ["spec", "location"], problem);
    load.report(&added.info, Severity::Invalid, Blame::Combination, fault);
    true
}
