//! The namespaces that the webhooks of Kyverno and Gatekeeper leave out, as their charts install them.

use std::sync::{Arc, LazyLock};

use doorward_engine::policy::{Context, Declaration, Policy};
use doorward_engine::state::Query;
use doorward_object::field::{Edits, Fault};
use doorward_object::json::Json;
use doorward_object::kubernetes::metadata::label;
use doorward_object::schema::Resource;

use crate::cel_policy::run::Pattern;

static NAMESPACES: LazyLock<Resource> = LazyLock::new(Resource::namespaces);

/// The webhook of another engine.
pub(crate) struct Webhook {
    engine: &'static str,
    excluded: Vec<Pattern>,
    /// The label with which a Namespace is left out too.
    opt_out: Option<&'static str>,
}

impl Webhook {
    /// Each of Kyverno's policies has the other exclusions itself.
    pub(crate) fn of_kyverno() -> Self {
        Self { engine: "Kyverno", excluded: vec![Pattern("kyverno".to_owned())], opt_out: None }
    }

    pub(crate) fn of_gatekeeper(configured: &[String]) -> Self {
        let names = configured.iter().map(String::as_str).chain(["gatekeeper-system"]);
        Self {
            engine: "Gatekeeper",
            excluded: names.map(|name| Pattern(name.to_owned())).collect(),
            opt_out: Some("admission.gatekeeper.sh/ignore"),
        }
    }

    /// Wraps a policy, so that it judges only what this webhook is called for.
    pub(crate) fn calling(self: &Arc<Self>, policy: Arc<dyn Policy>) -> Arc<dyn Policy> {
        Arc::new(Called { webhook: Arc::clone(self), policy })
    }

    /// If the webhook is not called, the policy is marked as skipped.
    fn is_called(&self, context: &Context<'_>) -> Result<bool, Fault> {
        let what = if context.request().api_group() == "admissionregistration.k8s.io" {
            "the configuration of admission"
        } else if self.leaves_namespace_out(context)? {
            "this namespace"
        } else {
            return Ok(true);
        };
        context.skip(|| format!("{} leaves out {what}", self.engine));
        Ok(false)
    }

    fn leaves_namespace_out(&self, context: &Context<'_>) -> Result<bool, Fault> {
        let request = context.request();
        let name = if request.is_for_namespace() { request.name() } else { request.namespace() };
        if name.is_empty() {
            return Ok(false);
        }
        if self.excluded.iter().any(|pattern| pattern.matches(&name)) {
            return Ok(true);
        }
        let Some(key) = self.opt_out else { return Ok(false) };
        let opts_out = |namespace: Json<'_>| label(namespace, key).is_some();
        if request.is_for_namespace() {
            return Ok(context.host.object.or(request.old_object).is_some_and(opts_out));
        }
        // Few Namespaces have the label, so one that is not known is worth no note.
        let found = context.host.lookups.find_recent(&Query::all(&NAMESPACES).named(&name))?;
        Ok(found.iter().any(|namespace| opts_out(namespace.json())))
    }
}

struct Called {
    webhook: Arc<Webhook>,
    policy: Arc<dyn Policy>,
}

impl Policy for Called {
    fn declare(&self) -> Declaration {
        self.policy.declare()
    }

    fn mutate(&self, context: &Context<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        if self.webhook.is_called(context)? { self.policy.mutate(context, edits) } else { Ok(()) }
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        if self.webhook.is_called(context)? { self.policy.validate(context) } else { Ok(()) }
    }
}
