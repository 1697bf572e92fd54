//! What a policy is, and what it works with.

mod answers;
mod attempt;
mod context;
mod declaration;
mod lookups;
mod reach;
mod rule;
mod selection;

use doorward_object::field::{Edits, Fault};

pub(crate) use answers::Answers;
pub use attempt::{Attempt, Blocking, Deadlines, Stakes};
pub use context::{Bindings, Context, Decoder, Host};
pub use declaration::{Declaration, Phase};
pub use lookups::{Lookup, Lookups};
pub use reach::{BindingId, Reach};
pub use rule::{Rule, Scope};

/// An admission policy: a function of the request, its own settings and looked-up state.
///
/// A policy does not know how the request arrived or which mode it runs in. It must have no side
/// effects, because the engine may run it again for the same request. A panic becomes an error of
/// the policy.
pub trait Policy: Send + Sync + 'static {
    /// Returns the policy's name, the requests that it matches and the state that it reads. This is
    /// called whenever an engine is built. The name must not depend on the policy's settings, but
    /// the rest may.
    fn declare(&self) -> Declaration;

    /// Changes the object. If there is any fault, the edits are dropped.
    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        let _ = (context, edits);
        Ok(())
    }

    /// Reports what is wrong with the object, as it stands after all mutations.
    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let _ = context;
        Ok(())
    }
}
