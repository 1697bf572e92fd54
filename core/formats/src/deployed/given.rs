//! The documents of the user's own policies, which outrank the deployed ones.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::Cause;
use super::entry::{Entry, Key};
use crate::{Cache, Role, Unit, Units};

/// It is read once, and then serves every cluster.
pub(crate) struct Given {
    units: Vec<Arc<Unit>>,
    entries: BTreeMap<Key, Entry>,
}

/// What becomes of a deployed document beside the given ones.
pub(super) enum Ruling {
    Loaded,
    /// It is loaded, but a part of it is meant for a given policy.
    PartlyLoaded,
    /// A given document says the same, so there is nothing to tell.
    Needless,
    LeftOut(Cause),
}

impl Given {
    /// Reads the units, unless the last call with this cache had the same ones.
    pub(crate) fn of(units: &Units, cache: &mut Cache) -> Arc<Self> {
        let known = cache.given.take().filter(|given| given.is_read_from(units));
        Arc::clone(cache.given.insert(known.unwrap_or_else(|| Arc::new(Self::read(units)))))
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    fn read(units: &Units) -> Self {
        let mut entries = BTreeMap::new();
        for unit in &units.units {
            for file in &unit.files {
                // The loader reports the errors of these files.
                let _ = file.each_object(|_, object| {
                    let entry = Entry::new(object, unit.id.clone(), &file.path, None)?;
                    entries.extend(entry.key().map(|key| (key, entry)));
                    Ok(())
                });
            }
        }
        Self { units: units.units.clone(), entries }
    }

    fn is_read_from(&self, units: &Units) -> bool {
        self.units.iter().map(Arc::as_ptr).eq(units.units.iter().map(Arc::as_ptr))
    }

    pub(crate) fn rival_of(&self, key: &Key) -> Option<&Entry> {
        key.rivals().iter().find_map(|rival| self.entries.get(rival))
    }

    pub(super) fn rule_on(&self, deployed: &Entry) -> Ruling {
        let namesake = deployed.key().and_then(|key| self.rival_of(&key));
        let is_copy = namesake.is_some_and(|given| given.is_copy_of(deployed));
        let means_given = deployed.keys_meant().iter().any(|key| self.rival_of(key).is_some());
        match deployed.role() {
            // The given bindings belong to the given policies, so their names are free here.
            Some(Role::Binding(_)) if !means_given => Ruling::Loaded,
            _ if is_copy => Ruling::Needless,
            Some(Role::Binding(_)) => Ruling::LeftOut(Cause::ChangesGiven),
            _ if namesake.is_some() => Ruling::LeftOut(Cause::DiffersFromGiven),
            _ if means_given => Ruling::PartlyLoaded,
            _ => Ruling::Loaded,
        }
    }

    /// The templates of these deployed constraints, and the exceptions to these deployed policies.
    pub(super) fn needed_by(&self, deployed: &[&Entry]) -> Vec<&Entry> {
        let mut templates = HashSet::new();
        let mut policies = HashSet::new();
        for entry in deployed {
            match entry.role() {
                Some(Role::Constraint) => templates.insert(entry.kind.to_lowercase()),
                Some(Role::Policy(_)) => policies.insert(entry.written_name()),
                _ => false,
            };
        }
        let is_needed = |entry: &&Entry| match entry.role() {
            Some(Role::Template) => templates.contains(&entry.name),
            Some(Role::Exception) => {
                entry.policies_meant().iter().any(|name| policies.contains(&**name))
            }
            _ => false,
        };
        self.entries.values().filter(is_needed).collect()
    }
}
