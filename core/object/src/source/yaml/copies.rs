//! Limits how much of a document is copied while it is read.

use crate::text::SourceError;

/// Anchors and aliases may copy this many bytes, plus `ALIAS_GROWTH` times the text's length. That
/// is ample for real manifests, and stops an alias bomb.
const ALIAS_ALLOWANCE: usize = 1 << 20;
const ALIAS_GROWTH: usize = 16;

/// The bytes of JSON that may still be copied.
pub(super) struct Copies {
    left: usize,
    /// Whether a map that is written again, for a merge key or a repeated key, counts too.
    pub counts_rewrites: bool,
    /// Whether a copy has been refused.
    pub is_overspent: bool,
}

impl Copies {
    /// The limit for a file of this length.
    pub(super) fn for_text(length: usize) -> Self {
        let left = ALIAS_ALLOWANCE + ALIAS_GROWTH * length;
        Self { left, counts_rewrites: false, is_overspent: false }
    }

    /// A limit on all copies, for a reader that has to pay for them.
    pub(super) fn at_most(bytes: usize) -> Self {
        Self { left: bytes, counts_rewrites: true, is_overspent: false }
    }

    /// Counts a copy that is made for the value at `offset`.
    pub(super) fn spend(&mut self, bytes: usize, offset: usize) -> Result<(), SourceError> {
        let Some(left) = self.left.checked_sub(bytes) else {
            self.is_overspent = true;
            return Err(SourceError::new(offset, "aliases expand the text too much"));
        };
        self.left = left;
        Ok(())
    }
}
