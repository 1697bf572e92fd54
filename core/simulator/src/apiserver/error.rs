//! Why a manifest cannot be judged.

use doorward_engine::state::StateError;
use doorward_object::json::{JsonKind, MAX_TREE_DEPTH, SyntaxError};
use doorward_object::review::ReviewError;
use doorward_object::schema::Resource;

/// The limits on what the defaults of a CRD add to one object. No API server stores so much.
pub(super) const MAX_DEFAULT_VALUES: usize = 250_000;
pub(super) const MAX_DEFAULT_MIB: usize = 3;

/// Why a manifest cannot be made into a request.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    /// A member of `metadata` that identifies the object has another type.
    #[error("metadata.{member} must be a string, not {found}")]
    NotAString {
        /// The member's name.
        member: &'static str,
        /// The JSON type that the member has.
        found: JsonKind,
    },
    /// The object has neither a `name` nor a `generateName`.
    #[error("the object needs a metadata.name")]
    NoName,
    /// The object is nested too deeply for its defaults to be filled in.
    #[error("nested over {MAX_TREE_DEPTH} deep")]
    TooDeep,
    /// The CRD of this name is nested too deeply to be applied.
    #[error("its CRD {0} is nested over {MAX_TREE_DEPTH} deep")]
    DefinitionTooDeep(String),
    /// The defaults of the object's CRD would make it too large.
    #[error(
        "the defaults of its CRD add more than the limit of {MAX_DEFAULT_VALUES} values or {MAX_DEFAULT_MIB} MiB"
    )]
    TooManyDefaults,
    /// The object has a built-in kind, but not that kind's API group.
    #[error("there is no kind {given}; its apiVersion is {meant}")]
    WrongApiVersion {
        /// The `apiVersion` and `kind` as written.
        given: String,
        /// The `apiVersion` of the built-in kind.
        meant: String,
    },
    /// The cluster could not say which resource the kind belongs to.
    #[error("cannot discover {kind}: {cause}")]
    Discovery {
        /// The `apiVersion` and `kind`.
        kind: String,
        /// The error of the source of state.
        cause: StateError,
    },
    /// The cluster could not say whether the object exists.
    #[error("cannot read {resource}: {cause}")]
    Lookup {
        /// The object's resource.
        resource: Box<Resource>,
        /// The error of the source of state.
        cause: StateError,
    },
    /// The review built from the manifest exceeds the limits on a JSON document.
    #[error(transparent)]
    Json(#[from] SyntaxError),
    /// The engine refused the review built from the manifest.
    #[error(transparent)]
    Review(#[from] ReviewError),
}
