//! The two kinds of patch that a mutation can give, applied as the API server applies them.

pub(super) mod apply;
pub(super) mod json_patch;
