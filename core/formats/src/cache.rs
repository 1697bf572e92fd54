//! What earlier loads have compiled.
//!
//! During a reload the old engine serves while the new one is built, and allocators do not return
//! the old engine's fragmented memory to the system. So the new engine reuses each policy, template
//! and exception that has not changed, and only changed ones take memory.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use doorward_cel::Bill;
use doorward_engine::policy::Policy;
use doorward_object::schema::KubernetesVersion;
use sha2::{Digest, Sha256};

use crate::deployed::Given;
use crate::diagnostic::Diagnostics;

/// The policies of this many clusters stay compiled, since a fleet has only a few sorts of cluster.
const MAX_KEPT_LOADS: usize = 8;

/// Stands for everything that determines what a document means.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u8; 32]);

/// What loading a document has found in it, and has taken.
#[derive(Default)]
pub(crate) struct Summary {
    pub diagnostics: Diagnostics,
    pub bill: Bill,
}

/// What earlier loads have compiled. The references are weak, so they keep nothing alive but the
/// deployed policies of the last few clusters.
#[derive(Default)]
pub struct Cache {
    entries: HashMap<Fingerprint, Entry>,
    /// The release of Kubernetes that the entries were checked for.
    release: Option<KubernetesVersion>,
    kept: VecDeque<Vec<Arc<dyn Policy>>>,
    /// The user's own documents, as the last load of deployed policies has read them.
    pub(crate) given: Option<Arc<Given>>,
}

struct Entry {
    compiled: Weak<dyn Any + Send + Sync>,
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

impl Cache {
    /// Forgets what no engine holds any more, and what was checked for another release.
    pub(crate) fn prune(&mut self, release: KubernetesVersion) {
        let is_current = self.release.replace(release) == Some(release);
        self.entries.retain(|_, entry| is_current && entry.compiled.strong_count() > 0);
    }

    /// Keeps a cluster's policies for the next clusters, which come after its engine is gone.
    pub(crate) fn keep_alive(&mut self, policies: Vec<Arc<dyn Policy>>) {
        if !policies.is_empty() {
            self.kept.push_front(policies);
            self.kept.truncate(MAX_KEPT_LOADS);
        }
    }

    pub(crate) fn get<T: Any + Send + Sync>(
        &self,
        fingerprint: Fingerprint,
    ) -> Option<(Arc<T>, Arc<Summary>)> {
        let entry = self.entries.get(&fingerprint)?;
        Some((entry.compiled.upgrade()?.downcast().ok()?, Arc::clone(&entry.summary)))
    }

    pub(crate) fn insert<T: Any + Send + Sync>(
        &mut self,
        fingerprint: Fingerprint,
        compiled: &Arc<T>,
        summary: &Arc<Summary>,
    ) {
        let compiled = Arc::downgrade(compiled) as _;
        self.entries.insert(fingerprint, Entry { compiled, summary: Arc::clone(summary) });
    }
}
