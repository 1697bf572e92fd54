//! One load of a cluster's documents: which of them go to the loader, and what becomes of each.

use std::collections::{HashMap, HashSet};
use std::io;

use doorward_engine::policy::Phase;

use super::entry::{Entry, Key};
use super::given::{Given, Ruling};
use super::{Cause, LeftOut};
use crate::{Cache, Diagnostic, LoadOptions, Loaded, LoadedPolicy, Role, load_with};

#[derive(Default)]
pub(super) struct Round {
    pub policies: Vec<LoadedPolicy>,
    pub left_out: Vec<LeftOut>,
    /// The places of the objects in which the loader has found an error.
    pub faulty_places: Vec<usize>,
}

impl Round {
    /// Each entry comes with the place of its object.
    pub(super) fn run(
        entries: &[(usize, &Entry)],
        given: &Given,
        options: LoadOptions<'_>,
        cache: &mut Cache,
    ) -> io::Result<Self> {
        let mut round = Self::default();
        let chosen = round.choose(entries, given, options.reserved);
        if chosen.is_empty() {
            return Ok(round);
        }
        let deployed = Vec::from_iter(chosen.iter().map(|&(_, entry)| entry));
        let needed = given.needed_by(&deployed);
        // The given documents come first, so that the deployed ones cannot take their room.
        let loaded = load_with(options, cache, |loader| {
            for entry in needed.iter().chain(&deployed) {
                entry.add_to(loader);
            }
        })?;
        let results = Results::of(&loaded);
        for (index, (place, entry)) in (needed.len()..).zip(chosen) {
            if let Some(error) = results.errors.get(&index) {
                round.faulty_places.push(place);
                round.leave_out(entry, Cause::of(error));
            } else if let Some(cause) = results.why_idle(index, entry) {
                round.leave_out(entry, cause);
            }
        }
        Ok(Self { policies: loaded.policies, ..round })
    }

    /// Leaves out the documents whose name is another's.
    fn choose<'e>(
        &mut self,
        entries: &[(usize, &'e Entry)],
        given: &Given,
        reserved: &[&str],
    ) -> Vec<(usize, &'e Entry)> {
        let mut last = HashMap::new();
        for (index, (_, entry)) in entries.iter().enumerate() {
            last.extend(entry.key().map(|key| (key, index)));
        }
        let mut chosen = Vec::new();
        for (index, &(place, entry)) in entries.iter().enumerate() {
            let comes_later = |rival: &Key| last.get(rival).is_some_and(|&other| other > index);
            let ruling = match entry.key() {
                Some(key) if key.rivals().iter().any(comes_later) => {
                    Ruling::LeftOut(Cause::Replaced)
                }
                Some(Key::Policy(_, name)) if reserved.contains(&name.as_str()) => {
                    Ruling::LeftOut(Cause::Reserved)
                }
                _ => given.rule_on(entry),
            };
            match ruling {
                Ruling::Loaded => chosen.push((place, entry)),
                Ruling::PartlyLoaded => {
                    self.leave_out(entry, Cause::ChangesGiven);
                    chosen.push((place, entry));
                }
                Ruling::Needless => {}
                Ruling::LeftOut(cause) => self.leave_out(entry, cause),
            }
        }
        chosen
    }

    fn leave_out(&mut self, entry: &Entry, cause: Cause) {
        self.left_out.push(LeftOut { name: entry.name.clone(), cause });
    }
}

/// What the loader has made of each document, by the document's index.
pub(crate) struct Results<'l> {
    pub errors: HashMap<usize, &'l Diagnostic>,
    policies: HashMap<usize, &'l LoadedPolicy>,
    idle: &'l HashSet<usize>,
    /// The policies that a binding can name.
    bindable: HashSet<(Phase, &'l str)>,
}

impl<'l> Results<'l> {
    pub(crate) fn of(loaded: &'l Loaded) -> Self {
        let mut errors = HashMap::new();
        for error in loaded.diagnostics.iter().filter(|diagnostic| diagnostic.rejects_unit()) {
            let Some(document) = &error.document else { continue };
            let worst = errors.entry(document.index).or_insert(error);
            if error.severity < worst.severity {
                *worst = error;
            }
        }
        let policies = loaded.policies.iter();
        let native = policies.clone().filter(|policy| policy.document.is_native());
        Self {
            errors,
            policies: policies.map(|policy| (policy.document.index, policy)).collect(),
            idle: &loaded.idle,
            bindable: native
                .map(|policy| (policy.in_tests.phase, &*policy.document.name))
                .collect(),
        }
    }

    /// Why a document that has no error of its own judges nothing, if it does not.
    pub(crate) fn why_idle(&self, index: usize, entry: &Entry) -> Option<Cause> {
        let is_idle = self.idle.contains(&index);
        match (entry.role()?, self.policies.get(&index)) {
            (Role::Binding(phase), _) => {
                let meant = entry.policies_meant();
                let has_policy = meant.iter().any(|name| self.bindable.contains(&(phase, &**name)));
                (!has_policy).then_some(Cause::LacksPolicy)
            }
            (Role::Constraint, None) => Some(Cause::LacksTemplate),
            (_, Some(_)) if is_idle => Some(Cause::Idle),
            (_, Some(policy)) => {
                policy.declaration.traits.reaches.is_empty().then_some(Cause::LacksBinding)
            }
            (_, None) => None,
        }
    }
}
