//! Kubernetes' own policies and their bindings.

mod read;
mod refusals;
mod stricter;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use doorward_engine::policy::Phase::{self, Mutate, Validate};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::schema::{Kind, TypeName};
use doorward_object::text;
use doorward_object::work::Usage;

pub(crate) use refusals::classify;
pub use refusals::refusals_by_api_server;

use crate::cache::Fingerprint;
use crate::cel_policy::pending::{Attachments, PendingPolicy};
use crate::document::Document;
use crate::format::Format;
use crate::load::{Load, at_name};
use crate::{DocumentInfo, KindPattern, Role};
use read::NamedBinding;

const GROUP: &str = "admissionregistration.k8s.io";

/// Only this many bindings without a policy are told the nearest name, since each search goes through
/// all policies.
const MAX_SUGGESTIONS: usize = 100;

const fn native(kind: &'static str, role: Role) -> KindPattern {
    KindPattern { is_native: true, ..KindPattern::new(GROUP, kind, role) }
}

static KINDS: [KindPattern; 4] = [
    native("ValidatingAdmissionPolicy", Role::Policy(Validate)),
    native("ValidatingAdmissionPolicyBinding", Role::Binding(Validate)),
    native("MutatingAdmissionPolicy", Role::Policy(Mutate)),
    native("MutatingAdmissionPolicyBinding", Role::Binding(Mutate)),
];

/// A binding can name only a policy of its own phase.
type Key = (String, Phase);

#[derive(Default)]
pub(crate) struct Kubernetes {
    policies: BTreeMap<Key, PendingPolicy>,
    bindings: BTreeMap<Key, AddedBinding>,
    /// The policies that are there, and those that a binding names, whether or not they can be used.
    /// So a fault in one document causes no warning about the other.
    written: HashSet<Key>,
    named: HashSet<Key>,
}

struct AddedBinding {
    info: Arc<DocumentInfo>,
    read: Box<NamedBinding>,
    fingerprint: Fingerprint,
}

impl Format for Kubernetes {
    fn kinds(&self) -> &'static [KindPattern] {
        &KINDS
    }

    /// The group also has the webhook configurations, and other projects have kinds of similar names.
    fn resembles(&self, of: TypeName<'_>) -> bool {
        let has_our_group = of.group.starts_with("admissionregistration");
        if of.kind.contains("AdmissionPolic") {
            return has_our_group || !of.group.contains('.') || of.group.ends_with("k8s.io");
        }
        has_our_group && Kind::built_in(of).is_none() && !of.kind.contains("Webhook")
    }

    fn add(&mut self, document: &Document<'_>, load: &mut Load<'_>) {
        let key = (document.info.name.clone(), document.pattern.phase());
        if let Role::Binding(_) = document.pattern.role {
            return self.add_binding(key, document, load);
        }
        self.written.insert(key.clone());
        if let Some(policy) = PendingPolicy::read(document, read::POLICY_READER, load) {
            self.policies.insert(key, policy);
        }
    }

    fn finish(mut self: Box<Self>, load: &mut Load<'_>) {
        let mut bindings = self.bindings_by_policy(load);
        for (key, policy) in self.policies {
            if !self.named.contains(&key) {
                load.warn(&policy.info, at_name("the policy has no binding, so it does nothing"));
            }
            join(policy, bindings.remove(&key).unwrap_or_default(), load);
        }
    }
}

impl Kubernetes {
    fn add_binding(&mut self, key: Key, document: &Document<'_>, load: &mut Load<'_>) {
        let mut reduced = String::new();
        let accepted = load.examine(document, |root, _| {
            reduced = read::reduce(root, document.pattern);
            read::binding(root, key.1)
        });
        let is_new =
            load.check_name(&document.info, self.bindings.get(&key).map(|earlier| &earlier.info));
        let Some(read) = accepted.compiled.map(Box::new) else { return };
        self.named.insert((read.policy.clone(), key.1));
        if accepted.is_usable && is_new {
            let info = Arc::clone(&document.info);
            self.bindings
                .insert(key, AddedBinding { info, read, fingerprint: Fingerprint::of([reduced]) });
        }
    }

    /// Warns of the bindings that have no policy.
    fn bindings_by_policy(&mut self, load: &mut Load<'_>) -> HashMap<Key, Vec<AddedBinding>> {
        let mut by_policy: HashMap<Key, Vec<AddedBinding>> = HashMap::new();
        let mut suggestions = 0..MAX_SUGGESTIONS;
        for ((_, phase), binding) in std::mem::take(&mut self.bindings) {
            let key = (binding.read.policy.clone(), phase);
            if self.written.contains(&key) {
                by_policy.entry(key).or_default().push(binding);
                continue;
            }
            let candidates = suggestions.next().map(|_| self.policies.keys()).into_iter().flatten();
            let names = candidates.filter(|(_, own)| *own == phase).map(|(name, _)| name.as_str());
            let unknown = text::unknown("policy", &key.0, text::alike(&key.0, names));
            let problem = format_args!("the binding does nothing: {unknown}");
            load.warn(
                &binding.info,
                Fault::new(FaultKind::Invalid, ["spec", "policyName"], problem),
            );
        }
        by_policy
    }
}

fn join(policy: PendingPolicy, bindings: Vec<AddedBinding>, load: &mut Load<'_>) {
    if policy.code().needs_params() {
        for added in bindings.iter().filter(|added| added.read.binding.param_ref.is_none()) {
            load.warn(
                &added.info,
                at_name("the binding has no paramRef, so its policy gets null as params"),
            );
        }
    }
    let attachments = Attachments {
        fingerprint: Fingerprint::of(bindings.iter().map(|added| added.fingerprint)),
        binding_count: bindings.len(),
        usage: Usage::default(),
    };
    policy.finish(attachments, load, |policy| {
        policy.bindings = bindings.into_iter().map(|added| added.read.binding).collect();
        policy.bindings.shrink_to_fit();
    });
}
