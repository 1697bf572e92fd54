//! The engine, as the authors of policies see it.

use doorward_object::review::ReviewError;

use crate::EngineBuilder;

/// A set of configured policies. It answers AdmissionReviews, from any number of threads.
///
/// ```
/// use doorward_core::{Engine, Settings};
///
/// let engine = Engine::builder().build(&Settings::default())?;
/// let review = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
///     "request": {"uid": "1", "operation": "CREATE",
///         "resource": {"group": "", "version": "v1", "resource": "pods"}, "object": {}}}"#;
/// assert!(engine.review(review.as_bytes())?.contains(r#""allowed":true"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Engine(pub(crate) doorward_engine::Engine);

impl Engine {
    /// Starts from the built-in policies.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::with_built_ins()
    }

    /// Takes an AdmissionReview in JSON, runs mutation and then validation, and returns the
    /// response as an AdmissionReview in JSON.
    ///
    /// A denial is a normal response. An error means that `body` is not a valid AdmissionReview.
    pub fn review(&self, body: &[u8]) -> Result<String, ReviewError> {
        self.0.review(body)
    }

    /// Warnings about configuration that is valid but suspicious, such as a policy with no binding.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    /// The engine with all of its methods, for Doorward's own adapters. It is not stable API.
    #[doc(hidden)]
    pub fn into_inner(self) -> doorward_engine::Engine {
        self.0
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
