//! The two kinds of patch that a mutation can give, applied as the API server applies them.

pub(super) mod apply;
pub(super) mod json_patch;

use doorward_object::work::Exhausted;

/// Why a patch was not applied.
pub(crate) enum PatchError {
    /// The patch does not fit the object.
    Refused {
        message: String,
        /// The message to use when the inputs hold a Secret. It shows no computed value.
        discreet: String,
    },
    /// The request's allowance is used up.
    Exhausted(Exhausted),
}

impl PatchError {
    /// A refusal whose message shows no computed value.
    fn new(message: String) -> Self {
        Self::Refused { discreet: message.clone(), message }
    }
}

impl From<Exhausted> for PatchError {
    fn from(what: Exhausted) -> Self {
        Self::Exhausted(what)
    }
}
