//! Compiled policies, shared between the engines of one builder.
//!
//! During a reload the old engine serves while the new one is built, and allocators do not return
//! the old engine's fragmented memory to the system. So the new engine reuses each policy, template
//! and exception that has not changed, and only changed ones take memory.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use doorward_cel::Bill;
use doorward_engine::policy::{Declaration, Policy};
use sha2::{Digest, Sha256};

use crate::cel_policy::run::Exception;
use crate::cel_policy::{CelPolicy, Remarks};
use crate::gatekeeper::Template;

/// A compiled policy with its bindings, and its declaration.
pub struct Bound {
    /// The policy.
    pub policy: Arc<CelPolicy>,
    /// What the policy declares.
    pub declaration: Arc<Declaration>,
}

/// Stands for everything that determines what a document means.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u8; 32]);

/// What loading a document has found in it, and has taken.
#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub remarks: Remarks,
    pub bill: Bill,
}

/// What earlier loads compiled. The references are weak, so they keep nothing alive.
#[derive(Default)]
pub struct SharedPolicies {
    policies: HashMap<Fingerprint, Entry>,
    templates: HashMap<Fingerprint, (Weak<Template>, Arc<Summary>)>,
    exceptions: HashMap<Fingerprint, Weak<Exception>>,
}

struct Entry {
    /// Stands for the policy's bindings and exceptions, or for a constraint's template.
    attached: Fingerprint,
    policy: Weak<CelPolicy>,
    declaration: Weak<Declaration>,
    summary: Arc<Summary>,
}

impl Fingerprint {
    pub(crate) fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part.as_ref().len().to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }
}

impl AsRef<[u8]> for Fingerprint {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl SharedPolicies {
    /// Forgets what no engine holds any more.
    pub(crate) fn prune(&mut self) {
        self.policies.retain(|_, entry| entry.policy.strong_count() > 0);
        self.templates.retain(|_, (template, _)| template.strong_count() > 0);
        self.exceptions.retain(|_, exception| exception.strong_count() > 0);
    }

    /// Returns `None` unless an earlier load has compiled this policy.
    pub(crate) fn summary(&self, policy: Fingerprint) -> Option<Arc<Summary>> {
        self.policies.get(&policy).map(|entry| Arc::clone(&entry.summary))
    }

    pub(crate) fn policy(&self, policy: Fingerprint, attached: Fingerprint) -> Option<Bound> {
        let entry = self.policies.get(&policy).filter(|entry| entry.attached == attached)?;
        Some(Bound { policy: entry.policy.upgrade()?, declaration: entry.declaration.upgrade()? })
    }

    pub(crate) fn insert_policy(
        &mut self,
        fingerprint: Fingerprint,
        attached: Fingerprint,
        policy: CelPolicy,
        summary: Arc<Summary>,
    ) -> Bound {
        let declaration = Arc::new(policy.declare());
        let policy = Arc::new(policy);
        let entry = Entry {
            attached,
            policy: Arc::downgrade(&policy),
            declaration: Arc::downgrade(&declaration),
            summary,
        };
        self.policies.insert(fingerprint, entry);
        Bound { policy, declaration }
    }

    pub(crate) fn template(
        &self,
        fingerprint: Fingerprint,
    ) -> Option<(Arc<Template>, Arc<Summary>)> {
        let (template, summary) = self.templates.get(&fingerprint)?;
        Some((template.upgrade()?, Arc::clone(summary)))
    }

    pub(crate) fn insert_template(
        &mut self,
        fingerprint: Fingerprint,
        template: &Arc<Template>,
        summary: Arc<Summary>,
    ) {
        self.templates.insert(fingerprint, (Arc::downgrade(template), summary));
    }

    /// Returns the equal exception that is already in force, or else `new`.
    pub(crate) fn exception(&mut self, fingerprint: Fingerprint, new: Exception) -> Arc<Exception> {
        let entry = self.exceptions.entry(fingerprint).or_default();
        let exception = entry.upgrade().unwrap_or_else(|| Arc::new(new));
        *entry = Arc::downgrade(&exception);
        exception
    }
}
