//! Hooks that let a simulation do what an API server does before and after it calls webhooks.

use doorward_object::field::Fault;
use doorward_object::json::{Document, Json};

use super::Installed;
use crate::policy::{Context, Decoder, Phase};

/// What an API server does around its calls of a webhook, for a simulation to play.
pub trait ApiServerHooks: Decoder {
    /// Returns the reason why the API server would skip the policy's webhook, or `None` if it would
    /// call the webhook.
    fn skip_reason(
        &self,
        policy: &Installed,
        phase: Phase,
        context: &Context<'_>,
    ) -> Result<Option<&str>, Fault>;

    /// Returns the object as the step after a policy's mutations receives it, or `None` if that is
    /// the same as `after`. It is an error if the API server cannot decode `after`.
    fn after_mutation(
        &self,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Result<Option<Document<'static>>, Fault>;
}
