//! The policy behind the setting `workload_warnings`. It warns whoever applies a workload of what
//! the pod policies would say about the workload's pods.

use doorward_engine::policy::{Context, Declaration, Phase, Policy, Rule};
use doorward_engine::registration::Registration;
use doorward_engine::settings::Settings;
use doorward_engine::{Engine, Installed, WORKLOADS};
use doorward_object::field::Fault;
use doorward_object::review::Operation::{Create, Update};
use doorward_object::schema::{Kind, KubernetesVersion, Resource, TypeName};

use super::{Admission, ApiServer, Finding, Level, Model, Served, controllers};

/// The policy behind the setting `workload_warnings`.
pub struct Workloads {
    /// An engine with those of the other policies that have a rule on pods.
    pod_policies: Engine,
    registration: Registration,
}

impl Workloads {
    /// `others` are the policies that judge a workload's pods.
    pub fn new(others: &[Installed], settings: &Settings, version: KubernetesVersion) -> Self {
        let judges_pods = |policy: &&Installed| {
            let mut rules = Phase::ALL.iter().flat_map(|&phase| policy.declaration.rules(phase));
            policy.is_enabled && rules.any(|rule| rule.is_about(&controllers::pod_kind().kind))
        };
        // The inner engine has no source of state. Each request passes in the source of the engine
        // that holds this policy.
        let pod_policies = others.iter().filter(judges_pods).cloned().collect();
        Self {
            pod_policies: Engine::new(pod_policies, None, Vec::new(), version),
            registration: Registration::new(others, settings, None),
        }
    }
}

// Otherwise the documentation of the stable API would list this type among the implementors.
#[doc(hidden)]
impl Policy for Workloads {
    fn declare(&self) -> Declaration {
        let summary = "Warns of what the pod policies would say of a workload's pods";
        let mut declaration = Declaration::new(WORKLOADS, summary);
        declaration.traits.can_deny = false;
        let rule = |group, resources: &[&str]| Rule {
            resources: resources.iter().map(|&resource| resource.to_owned()).collect(),
            ..Rule::new(group, &["v1"], "", &[Create, Update])
        };
        if self.pod_policies.policies().is_empty() {
            return declaration;
        }
        if self.registration.has_own_namespace_selector() {
            declaration = declaration.reads(Resource::namespaces());
        }
        declaration
            .validates(rule("apps", &["deployments", "statefulsets", "daemonsets", "replicasets"]))
            .validates(rule("batch", &["jobs", "cronjobs"]))
    }

    fn validate(&self, context: &Context<'_>) -> Result<(), Fault> {
        let request = context.request();
        let Some(workload) = context.host.object else { return Ok(()) };
        // Building a pod from the template takes several passes over the workload.
        context.expect_effort(2 * workload.raw().len())?;
        let of = TypeName { group: request.api_group(), version: "v1", kind: &request.kind() };
        let mut server = ApiServer::new(
            &self.pod_policies,
            &self.registration,
            context.host.lookups.attempt.source,
        );
        server.within = Some(context);
        let mut pods = Admission { namespace: request.namespace().into(), ..Admission::default() };
        let served =
            Served { kind: Kind::new(of, request.resource(), true), model: Model::Unknown };
        server.admit_pods(&served, workload, &mut pods).map_err(Fault::failed)?;
        // The API server reads the params of its own policies with rights that Doorward may lack.
        let is_doubtful = |finding: &Finding| {
            let mut policies = self.pod_policies.policies().iter();
            finding.is_error
                && policies
                    .any(|policy| policy.name == finding.policy && policy.is_enforced_elsewhere())
        };
        for finding in pods.findings.into_iter().filter(|finding| !is_doubtful(finding)) {
            let effect = match finding.level() {
                Level::Denial => "would be denied",
                Level::Warning => "would get a warning",
                Level::Record | Level::Change => continue,
            };
            let policy = finding.policy;
            let field = finding.field;
            let message = finding.message;
            context.warn(format_args!("its pods {effect} by {policy}: {field}: {message}"));
        }
        Ok(())
    }
}
