//! Chooses the version of each ConfigMap that comes into force.
//!
//! The choice starts from the versions that were last in force, and takes each stored change that
//! loads. A deletion is such a change too. So a policy never goes because something else broke.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Bundle, SetupError};

/// Versions of ConfigMaps, by name.
pub type Bundles = BTreeMap<String, Arc<Bundle>>;

/// The result of [`choose_versions`].
pub struct Choice<T> {
    /// What was built from the chosen versions.
    pub built: T,
    /// The chosen versions.
    pub chosen: Bundles,
    /// The ConfigMaps whose change or deletion was not taken, each with the cause.
    pub refused: BTreeMap<String, SetupError>,
}

/// Builds a value from `last_good` with as many of the changes in `stored` as go together. It fails
/// if that would take a last good version out of force, as when new settings do not suit it.
pub fn choose_versions<T>(
    last_good: &Bundles,
    stored: &Bundles,
    mut build: impl FnMut(Vec<Arc<Bundle>>) -> Result<T, SetupError>,
) -> Result<Choice<T>, SetupError> {
    let mut refused = BTreeMap::new();
    let mut changed = Vec::new();
    for name in BTreeSet::from_iter(last_good.keys().chain(stored.keys())) {
        let earlier = last_good.get(name);
        if earlier == stored.get(name) {
            continue;
        }
        match stored.get(name).map(|new| new.check_against(earlier.map(Arc::as_ref))) {
            Some(Err(emptied)) => _ = refused.insert(name.clone(), emptied),
            _ => changed.push(name),
        }
    }
    let mut build_with = |taken: &[&String]| {
        let mut chosen = last_good.clone();
        for &name in taken {
            match stored.get(name) {
                Some(new) => chosen.insert(name.clone(), Arc::clone(new)),
                None => chosen.remove(name),
            };
        }
        build(chosen.values().cloned().collect()).map(|built| (built, chosen))
    };
    let error = match build_with(&changed) {
        Ok((built, chosen)) => return Ok(Choice { built, chosen, refused }),
        Err(error) => error,
    };
    // Most often one change is at fault. The others may load only together, as when a policy moves
    // from one ConfigMap to another.
    for &suspect in &changed {
        let others = Vec::from_iter(changed.iter().copied().filter(|&name| name != suspect));
        if let Ok((built, chosen)) = build_with(&others) {
            refused.insert(suspect.clone(), error);
            return Ok(Choice { built, chosen, refused });
        }
    }
    if changed.len() < 2 {
        return Err(error);
    }
    // A change may need another, as a constraint needs its template, so the rounds go on for as long
    // as one more can be taken.
    let mut best = build_with(&[])?;
    let mut taken = Vec::new();
    loop {
        let taken_before = taken.len();
        for name in std::mem::take(&mut changed) {
            match build_with(&[&taken[..], &[name]].concat()) {
                Ok(better) => {
                    best = better;
                    taken.push(name);
                    refused.remove(name);
                }
                Err(error) => {
                    refused.insert(name.clone(), error);
                    changed.push(name);
                }
            }
        }
        if taken.len() == taken_before {
            let (built, chosen) = best;
            return Ok(Choice { built, chosen, refused });
        }
    }
}

#[cfg(test)]
mod tests {
    use doorward_object::json::Document;
    use serde_json::json;

    use super::*;

    /// Reads `name=text` pairs.
    fn bundles(written: &str) -> Bundles {
        let pairs = written.split_whitespace().flat_map(|pair| pair.split_once('='));
        let bundles = pairs.map(|(name, text)| {
            let object = json!({"metadata": {"name": name}, "data": {"p": text}}).to_string();
            (name.to_owned(), Arc::new(Bundle::of(Document::parse(object).unwrap().root())))
        });
        bundles.collect()
    }

    /// `bad` never loads, `constraint` needs `template`, and no text may stand twice.
    fn load(chosen: Vec<Arc<Bundle>>) -> Result<(), SetupError> {
        let texts = BTreeSet::from_iter(chosen.iter().map(|bundle| &*bundle.documents[0].text));
        let lacks_template = texts.contains("constraint") && !texts.contains("template");
        if texts.contains("bad") || lacks_template || texts.len() < chosen.len() {
            return Err(SetupError::new("it does not load"));
        }
        Ok(())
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
        ] {
            let choice = choose_versions(&bundles(last_good), &bundles(stored), load).unwrap();
            assert_eq!(choice.chosen, bundles(chosen), "{last_good} to {stored}");
            assert_eq!(Vec::from_iter(choice.refused.into_keys()).join(" "), refused, "{stored}");
        }
    }

    #[test]
    fn a_last_good_version_that_no_longer_loads_fails_the_whole() {
        for stored in ["a=bad", "a=bad b=1", "a=bad b=1 c=2"] {
            assert!(choose_versions(&bundles("a=bad"), &bundles(stored), load).is_err());
        }
    }

    #[test]
    fn one_broken_config_map_among_many_costs_one_more_build() {
        let good = String::from_iter((0..300).map(|number| format!("n{number}={number} ")));
        let mut builds = 0;
        let counting = |chosen| {
            builds += 1;
            load(chosen)
        };
        choose_versions(&bundles(&good), &bundles(&format!("{good} z=bad")), counting).unwrap();
        assert_eq!(builds, 2);
    }
}
