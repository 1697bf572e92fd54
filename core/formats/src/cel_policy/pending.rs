//! A policy that has been read, and waits for its bindings or its exceptions.

use std::sync::Arc;

use doorward_cel::Bill;
use doorward_engine::policy::Policy;
use doorward_object::field::{Fault, Field};
use doorward_object::json;
use doorward_object::work::Usage;

use super::CelPolicy;
use super::read::{self, Outline};
use crate::cache::{Fingerprint, Summary};
use crate::document::Document;
use crate::load::{Load, TestTraits, at_name};
use crate::{Blame, DocumentInfo, KindPattern, LoadedPolicy, Severity};

/// How a format reads its policies.
#[derive(Clone, Copy)]
pub(crate) struct PolicyReader {
    /// Checks the top-level fields and the metadata, and returns as JSON the parts that `read`
    /// depends on. Two documents of one kind with the same result mean the same.
    pub reduce: fn(Field<'_>, &KindPattern) -> String,
    pub read: fn(Field<'_>, &KindPattern, &mut Outline) -> CelPolicy,
}

pub(crate) struct PendingPolicy {
    pub info: Arc<DocumentInfo>,
    pub is_scored: bool,
    code: Code,
    fingerprint: Fingerprint,
    summary: Arc<Summary>,
    bytes_per_binding: usize,
}

enum Code {
    New(Box<CelPolicy>),
    /// An earlier load has compiled the same policy. `reduced` is read only if the bindings or the
    /// exceptions have changed since.
    Known {
        earlier: Arc<CelPolicy>,
        reduced: String,
        reader: PolicyReader,
        pattern: &'static KindPattern,
    },
}

/// What a policy is joined with.
pub(crate) struct Attachments {
    /// Stands for all of its bindings and exceptions.
    pub fingerprint: Fingerprint,
    pub binding_count: usize,
    /// What they take beyond their own documents.
    pub usage: Usage,
}

impl PendingPolicy {
    /// Returns `None` if the policy cannot be used.
    pub(crate) fn read(
        document: &Document<'_>,
        reader: PolicyReader,
        load: &mut Load<'_>,
    ) -> Option<Self> {
        let Document { json, pattern, info } = document;
        let (reduced, faults) = Field::faults_of(*json, |root| (reader.reduce)(root, pattern));
        let fingerprint = Fingerprint::of([pattern.group, &info.kind, &reduced]);
        let known = load.cache.get::<CelPolicy>(fingerprint).filter(|_| faults.is_empty());
        let (code, summary, is_usable) = match known {
            Some((earlier, summary)) => {
                let is_usable = load.accept(info, &summary);
                (Some(Code::Known { earlier, reduced, reader, pattern }), summary, is_usable)
            }
            None => {
                let accepted = load.examine(document, |root, outline| {
                    (reader.reduce)(root, pattern);
                    (reader.read)(root, pattern, outline)
                });
                (
                    accepted.compiled.map(Box::new).map(Code::New),
                    accepted.summary,
                    accepted.is_usable,
                )
            }
        };
        if !load.take_policy_name(info, is_usable) {
            return None;
        }
        Some(Self {
            info: Arc::clone(info),
            is_scored: true,
            code: code?,
            fingerprint,
            summary,
            bytes_per_binding: read::bytes_per_binding(*json),
        })
    }

    /// The compiled policy, whose bindings and exceptions may be those of an earlier load.
    pub(crate) fn code(&self) -> &CelPolicy {
        match &self.code {
            Code::New(policy) => policy,
            Code::Known { earlier, .. } => earlier,
        }
    }

    /// Gives the finished policy to `load`. `attach` is called unless an earlier load has joined the
    /// same documents.
    pub(crate) fn finish(
        self,
        attachments: Attachments,
        load: &mut Load<'_>,
        attach: impl FnOnce(&mut CelPolicy),
    ) {
        let mut own = attachments.usage;
        own.memory += attachments.binding_count * self.bytes_per_binding;
        if !load.charge(&self.info, &Bill { own, ..Bill::default() }) {
            return;
        }
        let joined = Fingerprint::of([self.fingerprint, attachments.fingerprint]);
        let policy = match load.cache.get::<CelPolicy>(joined) {
            Some((unchanged, _)) => unchanged,
            None => match self.code.into_new() {
                Ok(mut policy) => {
                    attach(&mut policy);
                    Arc::new(policy)
                }
                Err(fault) => {
                    return load.report(&self.info, Severity::Invalid, Blame::Unit, fault);
                }
            },
        };
        for fingerprint in [self.fingerprint, joined] {
            load.cache.insert(fingerprint, &policy, &self.summary);
        }
        load.add_cel_policy(policy, &self.info, self.is_scored);
    }
}

impl Code {
    fn into_new(self) -> Result<CelPolicy, Fault> {
        match self {
            Self::New(policy) => Ok(*policy),
            Self::Known { reduced, reader, pattern, .. } => {
                let document = json::Document::parse(reduced).map_err(Fault::failed)?;
                let mut outline = Outline::of(document.root())?;
                let (policy, faults) = Field::faults_of(document.root(), |root| {
                    (reader.read)(root, pattern, &mut outline)
                });
                let excess = outline.excess().cloned();
                faults
                    .into_iter()
                    .chain(outline.faults)
                    .chain(excess)
                    .next()
                    .map_or(Ok(policy), Err)
            }
        }
    }
}

impl Load<'_> {
    pub(crate) fn warn_if_idle(&mut self, policy: &CelPolicy, info: &Arc<DocumentInfo>) {
        if let Some(why) = policy.idle {
            self.warn(info, at_name(format_args!("the policy {why}, so it does nothing")));
            self.mark_idle(info);
        }
    }

    /// Adds a finished policy, and warns if it judges nothing.
    pub(crate) fn add_cel_policy(
        &mut self,
        policy: Arc<CelPolicy>,
        info: &Arc<DocumentInfo>,
        is_scored: bool,
    ) {
        self.warn_if_idle(&policy, info);
        let matching = &policy.matching;
        let has_selector = !matching.namespaces.is_empty() || !matching.objects.is_empty();
        self.add_policy(LoadedPolicy {
            declaration: Arc::clone(policy.declaration.get_or_init(|| Arc::new(policy.declare()))),
            document: Arc::clone(info),
            in_tests: TestTraits { phase: policy.phase, has_selector, is_scored, classic: None },
            policy,
        });
    }
}
