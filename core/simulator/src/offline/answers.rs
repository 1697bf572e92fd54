//! The answers of a live cluster, kept so that it gets each query only once.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_engine::state::{QueryKey, StoredObject};

/// A policy may look up something else for each object, and an audit must not keep it all.
const MAX_ANSWERS: usize = 4096;

#[derive(Default)]
pub(super) struct Answers {
    known: HashMap<QueryKey, Vec<StoredObject>>,
    bytes: usize,
    /// The newest answer is kept even if it alone is larger than this.
    pub max_bytes: Option<usize>,
}

impl Answers {
    pub(super) fn get(&self, query: &QueryKey) -> Option<Vec<StoredObject>> {
        self.known.get(query).cloned()
    }

    pub(super) fn insert(&mut self, query: QueryKey, found: &[StoredObject]) {
        let bytes = found.iter().map(StoredObject::memory_bytes).sum::<usize>();
        let is_full = self.max_bytes.is_some_and(|most| self.bytes + bytes > most);
        if is_full || self.known.len() >= MAX_ANSWERS {
            self.known.clear();
            self.bytes = 0;
        }
        // An object holds its share of the memory for lookups until it is dropped. These copies let
        // go of that, or later lookups would fail for want of it.
        let nothing = Arc::new(());
        let kept = found.iter().map(|object| object.clone().holding(nothing.clone()));
        self.known.insert(query, kept.collect());
        self.bytes += bytes;
    }
}
