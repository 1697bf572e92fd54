//! Gatekeeper's mutators: Assign, AssignMetadata, ModifySet and AssignImage.
//!
//! `read` turns a document into a `Mutator`, and each mutator becomes one `policy`. That takes a `walk`
//! along its `location`, and makes its `change` at the end. The engine runs the policies in rounds, in
//! the order of their names, which is Gatekeeper's order by kind and name.

mod change;
mod conflict;
mod image;
mod lint;
mod location;
mod policy;
mod read;
mod target;
mod walk;

use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::{Phase, Rule};
use doorward_object::source::Object;
use doorward_object::work::Usage;

use crate::cache::Fingerprint;
use crate::document::Document;
use crate::format::{Format, name_of};
use crate::gatekeeper::rules;
use crate::load::{Load, TestTraits, at_name};
use crate::{DocumentInfo, KindPattern, LoadedPolicy, Role, Severity};
use policy::MutatorPolicy;
use read::Mutator;

/// The API group of the mutators.
pub(crate) const GROUP: &str = "mutations.gatekeeper.sh";

const MUTATOR: Role = Role::Policy(Phase::Mutate);

static KINDS: [KindPattern; 4] = [
    KindPattern::new(GROUP, "Assign", MUTATOR),
    KindPattern::new(GROUP, "AssignImage", MUTATOR),
    KindPattern::new(GROUP, "AssignMetadata", MUTATOR),
    KindPattern::new(GROUP, "ModifySet", MUTATOR),
];

#[derive(Default)]
pub(crate) struct Mutators {
    added: Vec<Added>,
}

struct Added {
    info: Arc<DocumentInfo>,
    mutator: Arc<Mutator>,
    rules: Vec<Rule>,
}

impl Format for Mutators {
    fn kinds(&self) -> &'static [KindPattern] {
        &KINDS
    }

    /// A mutator's name is unique only within its kind.
    fn full_name(&self, object: &Object<'_>, _: &KindPattern) -> String {
        format!("{}.{}", object.kind.to_lowercase(), name_of(object.json))
    }

    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let Document { json, info, .. } = document;
        let fingerprint = Fingerprint::of([GROUP, json.raw()]);
        let (mutator, summary, is_usable) = match load.cache.get::<Mutator>(fingerprint) {
            Some((mutator, summary)) => {
                let is_usable = load.accept(info, &summary);
                (Some(mutator), summary, is_usable)
            }
            None => {
                let accepted = load
                    .examine(document, |root, outline| read::mutator(root, &info.kind, outline));
                (accepted.compiled.map(Arc::new), accepted.summary, accepted.is_usable)
            }
        };
        let is_named = load.take_policy_name(info, is_usable);
        let Some(mutator) = mutator.filter(|_| is_named) else { return };
        load.cache.insert(fingerprint, &mutator, &summary);
        let cluster = load.options.cluster;
        let rules = target::rules(&mutator, json.find(&["spec", "match"]), cluster);
        if load.is_lint() {
            for warning in lint::advice(*json, &mutator, &rules, cluster) {
                load.note(Severity::Warning, warning);
            }
        }
        let own = Usage { effort: 0, memory: rules.iter().map(rules::bytes_of).sum() };
        if load.charge(info, &Bill { own, ..Bill::default() }) {
            self.added.push(Added { info: Arc::clone(info), mutator, rules });
        }
    }

    fn finish(self: Box<Self>, load: &mut Load<'_>) {
        for Added { info, mutator, rules } in conflict::compatible(self.added, load) {
            if mutator.is_for_generated {
                let problem =
                    "the mutator is only for objects that Gatekeeper expands, so it does nothing";
                load.warn(&info, at_name(problem));
            }
            if rules.is_empty() {
                load.mark_idle(&info);
            }
            let policy = MutatorPolicy::new(&info, mutator, rules);
            let declaration = Arc::clone(&policy.declaration);
            let in_tests = TestTraits {
                phase: Phase::Mutate,
                has_selector: false,
                is_scored: true,
                classic: None,
            };
            let policy = Arc::new(policy);
            load.add_policy(LoadedPolicy { policy, declaration, document: info, in_tests });
        }
    }
}
