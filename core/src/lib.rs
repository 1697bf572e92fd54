//! The engine of Doorward. It takes a Kubernetes AdmissionReview and returns the response.
//!
//! Implement [`Policy`], add it with [`EngineBuilder::policy`], and hand the builder to the `run`
//! function of `doorward`, `doorward-server` or `doorward-lambda`. To test it, build an [`Engine`]
//! and call [`Engine::review`].
//!
//! ```
//! use doorward_core::{Context, Declaration, Engine, Fault, Operation, Policy, Rule, Settings};
//!
//! #[derive(Default, serde::Serialize, serde::Deserialize)]
//! #[serde(default, deny_unknown_fields)]
//! struct NoHostNetwork {}
//!
//! impl Policy for NoHostNetwork {
//!     fn declare(&self) -> Declaration {
//!         Declaration::new("no-host-network", "Keeps pods off the node's network")
//!             .validates(Rule::new("", &["v1"], "pods", &[Operation::Create]))
//!     }
//!
//!     fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
//!         let host_network = context.object()?.get("spec").get("hostNetwork");
//!         if host_network.is_true() {
//!             host_network.invalid("must not be true");
//!         }
//!         Ok(())
//!     }
//! }
//!
//! let engine = Engine::builder().policy::<NoHostNetwork>().build(&Settings::default())?;
//! # Ok::<(), doorward_core::SetupError>(())
//! ```

#![warn(unreachable_pub)]

mod builtin;
mod engine;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod program;
mod setup;

pub use doorward_engine::policy::{Context, Declaration, Policy, Rule};
pub use doorward_engine::settings::{Settings, SetupError};
pub use doorward_engine::state::{Query, StoredObject};
#[doc(hidden)]
pub use doorward_formats::may_be_policy;
pub use doorward_object::field::{Edits, Fault, FaultKind, Field};
pub use doorward_object::json::{FieldPath, Json, JsonKind};
pub use doorward_object::review::{Operation, Request, ReviewError};
pub use doorward_object::schema::Resource;
pub use engine::Engine;
/// The version of `json_patch` whose patches [`Edits::apply`] takes.
#[doc(no_inline)]
pub use json_patch;
pub use setup::EngineBuilder;
#[doc(hidden)]
pub use setup::{DeployedDocument, LiveSettings, policy_files};
