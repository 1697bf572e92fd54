//! Gatekeeper's Config and SyncSets: the namespaces that it leaves out, and the kinds that it syncs.

use std::sync::Arc;

use doorward_engine::policy::{Context, Declaration, Phase, Policy};
use doorward_object::field::{Edits, Fault, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::metadata::NAME_LABEL;
use doorward_object::kubernetes::{Check, LabelSelector, Operator, names};
use doorward_object::schema::{Kind, TypeName};

use super::constraint::PATTERN;
use crate::LoadedPolicy;
use crate::cel_policy::read::parts::word;
use crate::cel_policy::run::Pattern;

/// The only name under which Gatekeeper reads a Config.
pub(crate) const NAME: &str = "config";

/// A part of Gatekeeper from which a Config can keep namespaces.
#[derive(Clone, Copy)]
pub(crate) enum Process {
    Webhook,
    MutationWebhook,
    Sync,
}

impl Process {
    fn name(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::MutationWebhook => "mutation-webhook",
            Self::Sync => "sync",
        }
    }

    /// The patterns of the namespaces that this Config keeps from the process.
    pub(crate) fn excluded_by(self, config: Json<'_>) -> Vec<String> {
        let strings = |entry: Json<'_>, list: &str| {
            let items = entry.get(list).into_iter().flat_map(Json::items);
            Vec::from_iter(items.filter_map(|item| Some(item.as_str()?.into_owned())))
        };
        let mut excluded = Vec::new();
        for entry in config.find(&["spec", "match"]).into_iter().flat_map(Json::items) {
            if strings(entry, "processes").iter().any(|name| name == "*" || name == self.name()) {
                excluded.extend(strings(entry, "excludedNamespaces"));
            }
        }
        excluded
    }
}

/// What all Configs and SyncSets of a load say together.
#[derive(Default)]
pub(crate) struct Config {
    unvalidated: Vec<String>,
    unmutated: Vec<String>,
    pub(super) unsynced: Vec<String>,
    /// Their resources and scopes are guesses.
    pub(super) synced: Vec<Kind>,
}

pub(super) fn check_config(root: Field<'_>) {
    for entry in root.get("spec").get("match").set_items() {
        entry.allow_only(&["excludedNamespaces", "processes"]);
        for process in entry.get("processes").set_items() {
            word(process, &["*", "audit", "webhook", "mutation-webhook", "sync"], None);
        }
        for pattern in entry.get("excludedNamespaces").set_items() {
            PATTERN.check(pattern, &pattern.text());
            Check::Req.apply(pattern);
        }
    }
}

/// Finds the keys of a Config or a SyncSet that Gatekeeper drops without a word, and the kinds that
/// it cannot sync.
pub(super) fn advice(document: Json<'_>) -> Vec<Fault> {
    let ((), faults) = Field::faults_of(document, |root| {
        let spec =
            root.get("spec").allow_only(&["match", "sync", "validation", "readiness", "gvks"]);
        let only = spec.get("sync").allow_only(&["syncOnly"]).get("syncOnly");
        for entry in only.set_items().chain(spec.get("gvks").set_items()) {
            entry.allow_only(&["group", "version", "kind"]);
            Check::Req.apply(entry.get("version"));
            Check::Req.apply(entry.get("kind"));
        }
    });
    faults
}

impl Config {
    /// Adds the kinds in a Config's `syncOnly` or a SyncSet's `gvks`.
    pub(super) fn add_synced(&mut self, document: Json<'_>) {
        let lists =
            [document.find(&["spec", "sync", "syncOnly"]), document.find(&["spec", "gvks"])];
        for entry in lists.into_iter().flatten().flat_map(Json::items) {
            let [group, version, kind] = ["group", "version", "kind"]
                .map(|member| entry.find_str(&[member]).unwrap_or_default());
            let of = TypeName { group: &group, version: &version, kind: &kind };
            self.synced.push(Kind::guess(of, true));
        }
        self.unsynced.extend(Process::Sync.excluded_by(document));
    }

    pub(super) fn add_exclusions(&mut self, config: Json<'_>) {
        self.unvalidated.extend(Process::Webhook.excluded_by(config));
        self.unmutated.extend(Process::MutationWebhook.excluded_by(config));
    }

    /// Keeps a constraint or a mutator from the excluded namespaces.
    pub(crate) fn confine(&self, loaded: &mut LoadedPolicy) {
        let excluded = match loaded.in_tests.phase {
            Phase::Validate => &self.unvalidated,
            Phase::Mutate => &self.unmutated,
        };
        if excluded.is_empty() {
            return;
        }
        // A webhook can leave out only the namespaces that are named in full.
        let named = excluded.iter().map(String::as_str).filter(|name| names::LABEL.accepts(name));
        let named = Vec::from_iter(named);
        if !named.is_empty() {
            let selector = LabelSelector::default().and(NAME_LABEL, Operator::NotIn, &named);
            for reach in &mut Arc::make_mut(&mut loaded.declaration).traits.reaches {
                reach.namespaces.push(selector.clone());
            }
        }
        loaded.policy = Arc::new(Confined {
            excluded: excluded.iter().cloned().map(Pattern).collect(),
            declaration: Arc::clone(&loaded.declaration),
            policy: Arc::clone(&loaded.policy),
        });
    }
}

struct Confined {
    excluded: Vec<Pattern>,
    declaration: Arc<Declaration>,
    policy: Arc<dyn Policy>,
}

impl Confined {
    /// If the namespace is excluded, the policy is marked as skipped.
    fn is_due(&self, context: &Context<'_>) -> bool {
        let request = context.request();
        let name = if request.is_for_namespace() { request.name() } else { request.namespace() };
        if name.is_empty() || !self.excluded.iter().any(|pattern| pattern.matches(&name)) {
            return true;
        }
        context.skip(|| "Gatekeeper's Config leaves out this namespace".to_owned());
        false
    }
}

impl Policy for Confined {
    fn declare(&self) -> Declaration {
        Declaration::clone(&self.declaration)
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        if self.is_due(context) { self.policy.mutate(context, edits) } else { Ok(()) }
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        if self.is_due(context) { self.policy.validate(context) } else { Ok(()) }
    }
}
