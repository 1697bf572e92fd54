//! Kyverno's ClusterPolicy and Policy, and their exceptions.
//!
//! `read` turns a document into rules, and `autogen` adds their twins. A request takes the way from `policy`
//! through `rule` to `validate` or `mutate`. Every part with `{{ }}` is a `template`, whose expressions find
//! their names in a `scope`.

mod autogen;
mod cel;
mod conditions;
mod context;
mod declare;
mod each;
mod exception;
mod lint;
mod matching;
mod mutate;
mod pattern;
mod pod_security;
mod policy;
mod read;
mod roles;
mod rule;
mod run;
mod scope;
mod template;
mod testing;
mod validate;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::{Phase, Rule};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{FieldPath, Json};
use doorward_object::source::Object;
use doorward_object::work::Usage;

pub(crate) use policy::ClassicPolicy;
pub use testing::{RuleResult, TestValues};

use crate::cache::Fingerprint;
use crate::document::Document;
use crate::format::{Format, name_of};
use crate::load::{Load, TestTraits, at_name};
use crate::{DocumentInfo, KindPattern, LoadedPolicy, Role, Severity};
use cel::Cel;
use exception::Exception;
use read::Code;

const GROUP: &str = "kyverno.io";

/// What a rule of a webhook takes in a declaration, and the search for its resource.
const BYTES_PER_RULE: usize = 4 * size_of::<Rule>() + 400;
const EFFORT_PER_RULE: u64 = 1_000;

static KINDS: [KindPattern; 3] = [
    KindPattern {
        versions: &["v1", "v2beta1"],
        ..KindPattern::new(GROUP, "ClusterPolicy", Role::Policy(Phase::Validate))
    },
    KindPattern {
        versions: &["v1", "v2beta1"],
        ..KindPattern::new(GROUP, "Policy", Role::Policy(Phase::Validate))
    },
    KindPattern {
        versions: &["v2", "v2beta1", "v2alpha1"],
        ..KindPattern::new(GROUP, "PolicyException", Role::Exception)
    },
];

#[derive(Default)]
pub(crate) struct Classic {
    policies: Vec<AddedPolicy>,
    exceptions: BTreeMap<String, (Arc<DocumentInfo>, Arc<Exception>)>,
    /// The policies that are there, whether or not they can be used, as exceptions name them.
    written: HashSet<String>,
}

struct AddedPolicy {
    info: Arc<DocumentInfo>,
    code: Arc<Code>,
    is_scored: bool,
}

/// As with kubectl, an object that states no namespace is in `default`.
fn namespace_of(root: Json<'_>, pattern: &KindPattern) -> Option<String> {
    let own = root.find_str(&["metadata", "namespace"]).filter(|name| !name.is_empty());
    (pattern.kind != Some("ClusterPolicy")).then(|| own.unwrap_or("default".into()).into_owned())
}

fn joined_name(root: Json<'_>, pattern: &KindPattern, separator: char) -> String {
    let name = name_of(root);
    namespace_of(root, pattern)
        .map_or(name.clone(), |namespace| format!("{namespace}{separator}{name}"))
}

impl Format for Classic {
    fn kinds(&self) -> &'static [KindPattern] {
        &KINDS
    }

    fn full_name(&self, object: &Object<'_>, pattern: &KindPattern) -> String {
        joined_name(object.json, pattern, if pattern.role == Role::Exception { '/' } else { '.' })
    }

    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let Document { json, pattern, info } = document;
        if pattern.role == Role::Exception {
            let accepted = load.examine(document, |root, outline| {
                Exception::read(root, info.full_name.clone(), outline)
            });
            let is_new = load
                .check_name(info, self.exceptions.get(&info.full_name).map(|(earlier, _)| earlier));
            if let Some(exception) = accepted.compiled.filter(|_| accepted.is_usable && is_new) {
                self.exceptions
                    .insert(info.full_name.clone(), (Arc::clone(info), Arc::new(exception)));
            }
            return;
        }
        self.written.insert(joined_name(*json, pattern, '/'));
        let fingerprint = Fingerprint::of([GROUP, json.raw()]);
        let (code, summary, is_usable) = match load.cache.get::<Code>(fingerprint) {
            Some((code, summary)) => {
                let is_usable = load.accept(info, &summary);
                (Some(code), summary, is_usable)
            }
            None => {
                let accepted = load.examine(document, |root, outline| {
                    read::policy(root, namespace_of(*json, pattern), outline)
                });
                (accepted.compiled.flatten().map(Arc::new), accepted.summary, accepted.is_usable)
            }
        };
        // A policy that has run under Kyverno for years should not bring a page of advice to every start.
        if load.is_lint() && is_usable {
            lint::advice(*json, load.options.cluster)
                .into_iter()
                .for_each(|fault| load.note(Severity::Warning, fault));
            Field::faults_of(*json, |root| {
                root.get("spec").get("rules").items().for_each(|rule| Cel::lint(rule, load));
            });
        }
        let is_named = load.take_policy_name(info, is_usable);
        if let Some(code) = code.filter(|_| is_named) {
            load.cache.insert(fingerprint, &code, &summary);
            let is_scored = json
                .find_str(&["metadata", "annotations", "policies.kyverno.io/scored"])
                .as_deref()
                != Some("false");
            self.policies.push(AddedPolicy { info: Arc::clone(info), code, is_scored });
        }
    }

    fn finish(self: Box<Self>, load: &mut Load<'_>) {
        let mut by_policy = HashMap::<&str, Vec<Arc<Exception>>>::new();
        for (info, exception) in self.exceptions.values() {
            let mut seen = HashSet::new();
            for (index, (policy, _)) in exception.rules.iter().enumerate() {
                if !self.written.contains(policy) {
                    let field = FieldPath::from(["spec", "exceptions"]).index(index);
                    load.warn(
                        info,
                        Fault::new(
                            FaultKind::Invalid,
                            field,
                            "the input has no policy of this name",
                        ),
                    );
                } else if seen.insert(policy) {
                    by_policy.entry(policy).or_default().push(Arc::clone(exception));
                }
            }
        }
        for policy in self.policies {
            let exceptions = by_policy.remove(&*policy.code.reference).unwrap_or_default();
            policy.join(exceptions, load);
        }
    }
}

impl AddedPolicy {
    fn join(self, exceptions: Vec<Arc<Exception>>, load: &mut Load<'_>) {
        let Self { info, code, is_scored } = self;
        let blocks = code
            .mutations
            .iter()
            .map(|rule| &rule.matching)
            .chain(code.validations.iter().map(|rule| &rule.matching));
        let rules: usize = blocks.map(|block| block.most_rules()).sum();
        let own = Usage {
            effort: rules as u64 * (EFFORT_PER_RULE + rules as u64),
            memory: rules * BYTES_PER_RULE,
        };
        if !load.charge(&info, &Bill { own, ..Bill::default() }) {
            return;
        }
        if !code.is_admitting {
            load.warn(&info, at_name("the policy has admission turned off, so it does nothing"));
            load.mark_idle(&info);
        }
        let (declaration, exclusions) =
            code.declaration(&info.full_name, &exceptions, load.options.cluster);
        let declaration = Arc::new(declaration);
        let policy = Arc::new(ClassicPolicy {
            code,
            exceptions,
            exclusions,
            declaration: Arc::clone(&declaration),
        });
        let in_tests = TestTraits {
            phase: Phase::Validate,
            has_selector: false,
            is_scored,
            classic: Some(Arc::clone(&policy)),
        };
        load.add_policy(LoadedPolicy { policy, declaration, document: info, in_tests });
    }
}
