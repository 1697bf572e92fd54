//! Chooses the version of each ConfigMap that comes into force.
//!
//! The choice starts from the versions that were last in force, and takes each stored change that
//! loads. A deletion is such a change too. So a policy never goes because something else broke.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{LoadFailure, Unit, UnitId};

/// Versions of ConfigMaps, by name.
pub type Versions = BTreeMap<String, Arc<Unit>>;

/// The result of [`choose_versions`].
pub struct Choice<T> {
    /// What was built from the chosen versions.
    pub built: T,
    /// The chosen versions.
    pub chosen: Versions,
    /// The ConfigMaps whose change or deletion was not taken, each with the cause.
    pub refused: BTreeMap<String, String>,
}

/// Indexes ConfigMaps by their names.
pub fn by_name(units: impl IntoIterator<Item = Arc<Unit>>) -> Versions {
    units.into_iter().map(|unit| (unit.name().into_owned(), unit)).collect()
}

/// Builds a value from `last_good` with as many of the changes in `stored` as go together. It fails
/// if that would take a last good version out of force, as when new settings do not suit it.
pub fn choose_versions<T>(
    last_good: &Versions,
    stored: &Versions,
    build: impl FnMut(Vec<Arc<Unit>>) -> Result<T, LoadFailure>,
) -> Result<Choice<T>, LoadFailure> {
    let mut search = Search {
        last_good,
        stored,
        build,
        taken: Vec::new(),
        retries: Vec::new(),
        refused: BTreeMap::new(),
    };
    for name in BTreeSet::from_iter(last_good.keys().chain(stored.keys())) {
        let earlier = last_good.get(name);
        if earlier == stored.get(name) {
            continue;
        }
        match stored.get(name).map(|new| new.check_against(earlier.map(Arc::as_ref))) {
            Some(Err(emptied)) => search.refuse(name, &emptied),
            _ => search.taken.push(name),
        }
    }
    let fewest = search.leave_out_faulty()?;
    let built = search.retry_left_out().unwrap_or(fewest);
    Ok(Choice { built, chosen: by_name(search.units_with(&search.taken)), refused: search.refused })
}

struct Search<'a, B> {
    last_good: &'a Versions,
    stored: &'a Versions,
    build: B,
    /// The ConfigMaps whose change is taken.
    taken: Vec<&'a String>,
    /// Those that are left out, but whose change might load beside other changes.
    retries: Vec<&'a String>,
    refused: BTreeMap<String, String>,
}

impl<'a, T, B: FnMut(Vec<Arc<Unit>>) -> Result<T, LoadFailure>> Search<'a, B> {
    /// The changed ones come last, so that they are at fault if they clash with one in force.
    fn units_with(&self, changes: &[&String]) -> Vec<Arc<Unit>> {
        let changed = BTreeSet::from_iter(changes);
        let kept = self.last_good.iter().filter(|(name, _)| !changed.contains(name));
        let new = changes.iter().filter_map(|&name| self.stored.get(name));
        kept.map(|(_, unit)| unit).chain(new).cloned().collect()
    }

    fn build_with(&mut self, changes: &[&String]) -> Result<T, LoadFailure> {
        let units = self.units_with(changes);
        (self.build)(units)
    }

    fn refuse(&mut self, name: &str, cause: &impl ToString) {
        self.refused.insert(name.to_owned(), cause.to_string());
    }

    /// Replaces each faulty change by its last good version, and builds again, until a build succeeds.
    fn leave_out_faulty(&mut self) -> Result<T, LoadFailure> {
        loop {
            let failure = match self.build_with(&self.taken.clone()) {
                Ok(built) => return Ok(built),
                Err(failure) if self.taken.is_empty() => return Err(failure),
                Err(failure) => failure,
            };
            if self.leave_out_blamed(&failure) {
                continue;
            }
            if let Some(built) = self.leave_out_any_one(&failure) {
                return Ok(built);
            }
            for name in std::mem::take(&mut self.taken) {
                self.refuse(name, &failure);
                self.retries.push(name);
            }
        }
    }

    /// Returns whether the failure names any change. Those that fail alone go first, because the
    /// faults of the others may only follow from theirs.
    fn leave_out_blamed(&mut self, failure: &LoadFailure) -> bool {
        let fault_of = |name: &str| failure.by_unit.get(&UnitId::ConfigMap(name.into()));
        let any_fails_alone =
            self.taken.iter().filter_map(|name| fault_of(name)).any(|own| own.fails_alone);
        let count = self.taken.len();
        for name in std::mem::take(&mut self.taken) {
            match fault_of(name).filter(|own| own.fails_alone == any_fails_alone) {
                Some(own) => {
                    self.refuse(name, &own.message);
                    self.retries.extend((!own.fails_alone).then_some(name));
                }
                None => self.taken.push(name),
            }
        }
        self.taken.len() < count
    }

    /// A change may break a ConfigMap that has not changed, as when it removes a template. Most often
    /// one change is at fault, and the others may load only together, as when a policy moves.
    fn leave_out_any_one(&mut self, failure: &LoadFailure) -> Option<T> {
        for index in 0..self.taken.len() {
            let mut others = self.taken.clone();
            let suspect = others.remove(index);
            if let Ok(built) = self.build_with(&others) {
                self.refuse(suspect, failure);
                self.taken = others;
                return Some(built);
            }
        }
        None
    }

    /// Returns the last build that has taken one more change. A change may need another, as a constraint
    /// needs its template, so the rounds go on for as long as one more can be taken.
    fn retry_left_out(&mut self) -> Option<T> {
        let mut best = None;
        loop {
            let count = self.taken.len();
            for name in std::mem::take(&mut self.retries) {
                match self.build_with(&[&self.taken[..], &[name]].concat()) {
                    Ok(built) => {
                        best = Some(built);
                        self.taken.push(name);
                        self.refused.remove(name);
                    }
                    Err(failure) => {
                        self.refuse(name, &failure);
                        self.retries.push(name);
                    }
                }
            }
            if self.taken.len() == count {
                return best;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use doorward_object::json::Document;
    use serde_json::json;

    use super::*;
    use crate::failure::UnitFailure;

    /// Reads `name=text` pairs.
    fn versions(written: &str) -> Versions {
        let pairs = written.split_whitespace().flat_map(|pair| pair.split_once('='));
        let versions = pairs.map(|(name, text)| {
            let object = json!({"metadata": {"name": name}, "data": {"p": text}}).to_string();
            (
                name.to_owned(),
                Arc::new(Unit::of_config_map(Document::parse(object).unwrap().root())),
            )
        });
        versions.collect()
    }

    /// `bad` never loads, `constraint` needs `template`, and no text may stand twice.
    fn load(chosen: Vec<Arc<Unit>>) -> Result<(), LoadFailure> {
        let text_of = |unit: &Arc<Unit>| unit.files[0].text.clone();
        let has_template = chosen.iter().any(|unit| text_of(unit) == "template");
        let mut failure = LoadFailure::new("it does not load");
        let mut seen = BTreeSet::new();
        for unit in &chosen {
            let text = text_of(unit);
            let fails_alone = text == "bad";
            if fails_alone || text == "constraint" && !has_template || !seen.insert(text) {
                failure
                    .by_unit
                    .insert(unit.id.clone(), UnitFailure { message: String::new(), fails_alone });
            }
        }
        if failure.by_unit.is_empty() { Ok(()) } else { Err(failure) }
    }

    /// Like `load`, for an error that names no ConfigMap.
    fn load_without_blame(chosen: Vec<Arc<Unit>>) -> Result<(), LoadFailure> {
        load(chosen).map_err(LoadFailure::new)
    }

    #[test]
    fn a_change_that_does_not_load_leaves_all_else_in_force() {
        for (last_good, stored, chosen, refused) in [
            ("a=1", "a=bad b=2", "a=1 b=2", "a"),
            ("a=1", "a= b=2", "a=1 b=2", "a"),
            ("a=", "a= b=#draft", "a= b=#draft", ""),
            ("", "a= b=2", "b=2", "a"),
            ("a=constraint b=template c=1", "a=constraint", "a=constraint b=template", "b"),
            ("a=constraint b=template", "", "", ""),
            ("a=1 b=2", "a=2 b=1 c=bad", "a=2 b=1", "c"),
            ("", "a=constraint b=bad c=bad d=template", "a=constraint d=template", "b c"),
            ("a=bad", "a=1 b=bad", "a=1", "b"),
            ("b=1", "a=1 b=1", "b=1", "a"),
        ] {
            for load in [load, load_without_blame] {
                let choice =
                    choose_versions(&versions(last_good), &versions(stored), load).unwrap();
                assert_eq!(choice.chosen, versions(chosen), "{last_good} to {stored}");
                assert_eq!(
                    Vec::from_iter(choice.refused.into_keys()).join(" "),
                    refused,
                    "{stored}"
                );
            }
        }
    }

    #[test]
    fn a_last_good_version_that_no_longer_loads_fails_the_whole() {
        for stored in ["a=bad", "a=bad b=1", "a=bad b=1 c=2"] {
            assert!(choose_versions(&versions("a=bad"), &versions(stored), load).is_err());
        }
    }

    #[test]
    fn broken_config_maps_among_many_new_ones_cost_one_more_build() {
        let good = String::from_iter((0..300).map(|number| format!("n{number}={number} ")));
        let mut builds = 0;
        let counting = |chosen| {
            builds += 1;
            load(chosen)
        };
        let stored = versions(&format!("{good} x=bad y=bad z=bad"));
        let choice = choose_versions(&Versions::new(), &stored, counting).unwrap();
        assert_eq!((choice.chosen, builds), (versions(&good), 2));
    }
}
