//! Finds the mutators whose locations give one field of one kind different types.

use std::collections::HashMap;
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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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

/// One value that locations pass or end at, in a tree of all locations.
#[derive(Default)]
struct Place<'a> {
    /// The numbers of the places below. All items of a list have one type, so they share a place.
    below: HashMap<(Implied<'a>, &'a str), usize>,
    takers: HashMap<Implied<'a>, Takers>,
}

/// The mutators that take one value for one type, and how many names their kinds have in all.
#[derive(Default)]
struct Takers {
    mutators: Vec<usize>,
    names: usize,
}

/// Another mutator that takes the value after `steps` steps for the second of `types`, and not the first.
struct Rival<'a> {
    mutator: usize,
    steps: usize,
    types: [Implied<'a>; 2],
}

struct Locations<'a> {
    places: Vec<Place<'a>>,
    /// For each mutator, the places on its way and what it takes each for.
    ways: Vec<Vec<(usize, Implied<'a>)>>,
}

impl<'a> Locations<'a> {
    fn of(all: &'a [Added]) -> Self {
        let mut places = vec![Place::default()];
        let mut ways = Vec::new();
        for (number, Added { mutator, .. }) in all.iter().enumerate() {
            let names = names_in(mutator);
            let mut way = Vec::new();
            let mut place = 0;
            while let Some(taken_for) = implied(mutator, way.len()) {
                let takers = places[place].takers.entry(taken_for).or_default();
                takers.mutators.push(number);
                takers.names += names;
                way.push((place, taken_for));
                let Some(Step::Field(name) | Step::Items { key: name, .. }) =
                    mutator.location.get(way.len() - 1)
                else {
                    break;
                };
                let unused = places.len();
                place = *places[place].below.entry((taken_for, name)).or_insert(unused);
                places.resize_with(unused.max(place + 1), Place::default);
            }
            ways.push(way);
        }
        Self { places, ways }
    }

    /// Who disagrees with this mutator, whatever their kinds: after how many steps, and on which types.
    fn dissent(&self, mutator: usize) -> impl Iterator<Item = (usize, [Implied<'a>; 2], &Takers)> {
        self.ways[mutator].iter().enumerate().flat_map(|(steps, &(place, own))| {
            let others =
                self.places[place].takers.iter().filter(move |(theirs, _)| **theirs != own);
            others.map(move |(&theirs, takers)| (steps, [own, theirs], takers))
        })
    }

    fn rivals(&self, mutator: usize) -> impl Iterator<Item = Rival<'a>> {
        self.dissent(mutator).flat_map(|(steps, types, takers)| {
            takers.mutators.iter().map(move |&mutator| Rival { mutator, steps, types })
        })
    }
}

fn names_in(mutator: &Mutator) -> usize {
    targets(mutator).map(Target::name_count).sum()
}

fn targets(mutator: &Mutator) -> impl Iterator<Item = &Target> {
    mutator.targets.iter().flatten()
}

/// Reports both sides of each conflict, and returns the other mutators.
pub(super) fn compatible(all: Vec<Added>, load: &mut Load<'_>) -> Vec<Added> {
    let locations = Locations::of(&all);
    let mut are_kept = Vec::new();
    for (number, added) in all.iter().enumerate() {
        let names = names_in(&added.mutator);
        let effort_for =
            |(.., takers): (_, _, &Takers)| 4 * takers.mutators.len() + takers.names * names / 8;
        let effort: usize = locations.dissent(number).map(effort_for).sum();
        let own = Usage { effort: effort as u64, memory: 0 };
        let fits = load.charge(&added.info, &Bill { own, ..Bill::default() });
        are_kept.push(fits && !report_conflict(added, locations.rivals(number), &all, load));
    }
    all.into_iter().zip(are_kept).filter_map(|(added, is_kept)| is_kept.then_some(added)).collect()
}

/// Returns whether there was a conflict to report.
fn report_conflict<'a>(
    added: &Added,
    rivals: impl Iterator<Item = Rival<'a>>,
    all: &[Added],
    load: &mut Load<'_>,
) -> bool {
    let is_met = |other: &Added| {
        // What a cluster stores must not break the user's own documents.
        (added.info.is_found || !other.info.is_found)
            && targets(&added.mutator)
                .any(|own| targets(&other.mutator).any(|theirs| own.overlaps(theirs)))
    };
    let found =
        rivals.filter(|rival| is_met(&all[rival.mutator])).min_by_key(|rival| rival.mutator);
    let Some(Rival { mutator, steps, types: [own, theirs] }) = found else { return false };
    let other = &all[mutator];
    let field = location::outline(&added.mutator.location[..steps]);
    let problem = format_args!(
        "conflicts with {} at {}, which takes {field} for {theirs} and not for {own}; Gatekeeper would run neither",
        other.info.full_name, other.info.location
    );
    let fault = Fault::new(FaultKind::Invalid, ["spec", "location"], problem);
    load.report(&added.info, Severity::Invalid, Blame::Combination, fault);
    true
}
