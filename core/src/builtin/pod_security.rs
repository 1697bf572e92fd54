//! The Pod Security Standards as a policy, so that they have Doorward's modes and exceptions.

use doorward_engine::policy::{Context, Declaration, Policy, Rule};
use doorward_object::field::Fault;
use doorward_object::kubernetes::pod_security::{self, Level, Standard, Version};
use doorward_object::review::Operation::{Create, Update};
use doorward_object::schema::Resource;
use serde::{Deserialize, Serialize};

/// The standard that is enforced in a Namespace whose labels choose none.
#[derive(Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PodSecurity {
    level: Level,
    version: Version,
}

impl Policy for PodSecurity {
    fn declare(&self) -> Declaration {
        let summary =
            "Holds pods to the Pod Security Standard that their Namespace's labels choose";
        let mut declaration = Declaration::new(pod_security::NAME, summary)
            .validates(Rule::new("", &["v1"], "pods", &[Create, Update]))
            .validates(Rule::new("", &["v1"], "pods/ephemeralcontainers", &[Update]))
            .reads(Resource::namespaces());
        declaration.traits.needs_version = true;
        declaration.traits.is_pod_security = true;
        declaration
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let Some(pod) = context.object()?.json() else { return Ok(()) };
        if context
            .request()
            .old_object
            .is_some_and(|old| !pod_security::is_significant_update(pod, old))
        {
            return Ok(());
        }
        let Some(namespace) = context.namespace_object()? else { return Ok(()) };
        let standards =
            Standard { level: self.level, version: self.version }.of_namespace(namespace.json());
        // Each standard takes some twenty passes over the containers.
        context.expect_effort(standards.len() * pod.inner_tokens().len())?;
        for (mode, fault) in pod_security::faults(pod, &standards, context.host.version) {
            context.host.report.findings.borrow_mut().add_in(mode, fault);
        }
        Ok(())
    }
}
