//! Kyverno's policies in CEL, and their exceptions.

mod autogen;
mod exclusions;
mod read;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use doorward_engine::policy::Phase::{self, Mutate, Validate};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::FieldPath;
use doorward_object::source::Object;
use doorward_object::work::Usage;

use crate::cache::Fingerprint;
use crate::cel_policy::pending::{Attachments, PendingPolicy};
use crate::cel_policy::run::{Exception, PolicyRef};
use crate::document::Document;
use crate::format::Format;
use crate::load::Load;
use crate::{DocumentInfo, KindPattern, Role};

const GROUP: &str = "policies.kyverno.io";
const CLASSIC_GROUP: &str = "kyverno.io";

const NAMESPACED_VALIDATING: &str = "NamespacedValidatingPolicy";
const NAMESPACED_MUTATING: &str = "NamespacedMutatingPolicy";

const CONTEXT: Role = Role::Refused("read the objects with resource.Get or resource.List");
const CONTROLLER: Role =
    Role::Refused("it does not create or delete objects, so leave that to Kyverno");
const IMAGES: Role = Role::Refused("it calls no registry, so leave that to Kyverno");

static KINDS: [KindPattern; 14] = [
    KindPattern::new(GROUP, "ValidatingPolicy", Role::Policy(Validate)),
    KindPattern::new(GROUP, "MutatingPolicy", Role::Policy(Mutate)),
    KindPattern::new(GROUP, NAMESPACED_VALIDATING, Role::Policy(Validate)),
    KindPattern::new(GROUP, NAMESPACED_MUTATING, Role::Policy(Mutate)),
    KindPattern::new(GROUP, "PolicyException", Role::Exception),
    KindPattern::new(GROUP, "GeneratingPolicy", CONTROLLER),
    KindPattern::new(GROUP, "NamespacedGeneratingPolicy", CONTROLLER),
    KindPattern::new(GROUP, "DeletingPolicy", CONTROLLER),
    KindPattern::new(GROUP, "NamespacedDeletingPolicy", CONTROLLER),
    KindPattern::new(GROUP, "ImageValidatingPolicy", IMAGES),
    KindPattern::new(GROUP, "NamespacedImageValidatingPolicy", IMAGES),
    KindPattern::new(CLASSIC_GROUP, "CleanupPolicy", CONTROLLER),
    KindPattern::new(CLASSIC_GROUP, "ClusterCleanupPolicy", CONTROLLER),
    KindPattern::new(CLASSIC_GROUP, "GlobalContextEntry", CONTEXT),
];

/// What a policy takes for each lookup of one of its exceptions, which it has to declare.
const BYTES_PER_READING: usize = 512;

pub(crate) fn is_namespaced(pattern: &KindPattern) -> bool {
    pattern.role == Role::Exception
        || matches!(pattern.kind, Some(NAMESPACED_VALIDATING | NAMESPACED_MUTATING | "Policy"))
}

/// The phase of a policy that takes its name only for that phase. `None` for every other kind.
pub(crate) fn phase_of_name(pattern: Option<&KindPattern>) -> Option<Phase> {
    match pattern? {
        KindPattern { group: GROUP, role: Role::Policy(phase), .. } => Some(*phase),
        _ => None,
    }
}

/// Whether two policies may have the same name.
pub(crate) fn may_share_name(left: &DocumentInfo, right: &DocumentInfo) -> bool {
    let phases = phase_of_name(left.pattern).zip(phase_of_name(right.pattern));
    phases.is_some_and(|(left, right)| left != right)
}

#[derive(Default)]
pub(crate) struct Kyverno {
    policies: Vec<PendingPolicy>,
    exceptions: BTreeMap<String, AddedException>,
    /// The policies that are there, whether or not they can be used.
    written: HashSet<PolicyRef>,
}

struct AddedException {
    info: Arc<DocumentInfo>,
    exception: Arc<Exception>,
    fingerprint: Fingerprint,
}

fn reference_to(policy: &DocumentInfo) -> PolicyRef {
    PolicyRef { kind: policy.kind.clone(), name: policy.name.clone() }
}

impl Format for Kyverno {
    fn kinds(&self) -> &'static [KindPattern] {
        &KINDS
    }

    fn full_name(&self, object: &Object<'_>, pattern: &KindPattern) -> String {
        read::full_name(object.json, pattern)
    }

    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        if document.pattern.role == Role::Exception {
            return self.add_exception(document, load);
        }
        self.written.insert(reference_to(&document.info));
        if let Some(mut policy) = PendingPolicy::read(document, read::POLICY_READER, load) {
            let scored =
                document.json.find_str(&["metadata", "annotations", "policies.kyverno.io/scored"]);
            policy.is_scored = scored.as_deref() != Some("false");
            self.policies.push(policy);
        }
    }

    fn finish(self: Box<Self>, load: &mut Load<'_>) {
        let mut by_policy: HashMap<&PolicyRef, Vec<&AddedException>> = HashMap::new();
        for added in self.exceptions.values() {
            let mut seen = HashSet::new();
            for (index, meant) in added.exception.policies.iter().enumerate() {
                if !self.written.contains(meant) {
                    let field = FieldPath::from(["spec", "policyRefs"]).index(index);
                    let problem = format_args!("the input has no {} of this name", meant.kind);
                    load.warn(&added.info, Fault::new(FaultKind::Invalid, field, problem));
                } else if seen.insert(meant) {
                    by_policy.entry(meant).or_default().push(added);
                }
            }
        }
        for policy in self.policies {
            let exceptions = by_policy.get(&reference_to(&policy.info));
            join(policy, exceptions.map_or(&[], Vec::as_slice), load);
        }
    }
}

impl Kyverno {
    fn add_exception(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let info = &document.info;
        let mut reduced = String::new();
        let accepted = load.examine(document, |root, outline| {
            reduced = read::reduce(root, document.pattern);
            read::exception(root, info.full_name.clone(), outline)
        });
        let is_new = load
            .check_name(info, self.exceptions.get(&info.full_name).map(|earlier| &earlier.info));
        let Some(new) = accepted.compiled.filter(|_| accepted.is_usable && is_new) else { return };
        let fingerprint = Fingerprint::of([GROUP, &info.kind, &reduced]);
        let exception =
            load.cache.get(fingerprint).map_or_else(|| Arc::new(new), |(in_force, _)| in_force);
        load.cache.insert(fingerprint, &exception, &accepted.summary);
        self.exceptions.insert(
            info.full_name.clone(),
            AddedException { info: Arc::clone(info), exception, fingerprint },
        );
    }
}

fn join(policy: PendingPolicy, exceptions: &[&AddedException], load: &mut Load<'_>) {
    let conditions = exceptions.iter().flat_map(|added| &added.exception.conditions);
    let readings: usize = conditions.clone().map(|(_, condition)| condition.readings.len()).sum();
    let attachments = Attachments {
        fingerprint: Fingerprint::of(exceptions.iter().map(|added| added.fingerprint)),
        binding_count: 0,
        usage: Usage {
            effort: (conditions.count() + readings * readings) as u64,
            memory: readings * BYTES_PER_READING,
        },
    };
    policy.finish(attachments, load, |policy| {
        policy
            .set_exceptions(exceptions.iter().map(|added| Arc::clone(&added.exception)).collect());
    });
}
