//! Tracks how the indices of a list's items shift when other items are removed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::json::path::pointer;
use crate::json::{FieldPath, Step};

/// For each list, keyed by its JSON pointer, the sorted indices of the removed items. All indices,
/// including those in the pointers, are the ones from before any removal.
#[derive(Debug, Default)]
pub(super) struct Removed(BTreeMap<String, Vec<usize>>);

impl Removed {
    /// Adjusts the list indices in `path` for the removed items. Returns `None` if the field was
    /// removed along with an item.
    pub(super) fn shifted<'p>(&self, path: &'p FieldPath) -> Option<Cow<'p, FieldPath>> {
        let mut now = Cow::Borrowed(path);
        if self.is_empty() {
            return Some(now);
        }
        for (depth, step) in path.0.iter().enumerate() {
            if let Step::Index(index) = step
                && let Some(gone) = self.0.get(&pointer(&path.0[..depth]))
            {
                let before = gone.binary_search(index).err()?;
                now.to_mut().0[depth] = Step::Index(index - before);
            }
        }
        Some(now)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, path: &FieldPath) {
        self.forget_within(path);
        if let Some((&Step::Index(index), list)) = path.0.split_last() {
            let gone = self.0.entry(pointer(list)).or_default();
            gone.insert(gone.partition_point(|&other| other < index), index);
        }
    }

    /// Forgets the removals from the lists at and below `path`. Those lists have been replaced, so
    /// their indices need no adjustment.
    pub(super) fn forget_within(&mut self, path: &FieldPath) {
        if !self.0.is_empty() {
            let own = pointer(&path.0);
            self.0.remove(&own);
            // `0` is the character after `/`, so this range holds every pointer below `own`.
            self.0.extract_if(format!("{own}/")..format!("{own}0"), |_, _| true).for_each(drop);
        }
    }
}
