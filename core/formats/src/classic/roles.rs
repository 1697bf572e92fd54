//! The roles that a request's user has, by the bindings that name the user.

use std::collections::BTreeSet;

use doorward_engine::state::Query;
use doorward_jmespath::Error;
use doorward_object::json::Json;
use doorward_object::schema::{Resource, Watched};

use super::run::Run;

#[derive(Default)]
pub(super) struct Roles {
    /// Each is `namespace:name`.
    pub in_namespaces: BTreeSet<String>,
    pub of_cluster: BTreeSet<String>,
}

impl Roles {
    pub(super) fn resources() -> [Resource; 2] {
        ["RoleBinding", "ClusterRoleBinding"].map(|kind| {
            Resource::built_in("rbac.authorization.k8s.io", kind).watching(Watched::default())
        })
    }

    pub(super) fn of(run: &Run<'_>) -> Result<Self, Error> {
        if let Some(test) = run.test {
            return Ok(Self {
                in_namespaces: test.roles.iter().cloned().collect(),
                of_cluster: test.cluster_roles.iter().cloned().collect(),
            });
        }
        let request = run.context.request();
        let user = request.user();
        let groups = BTreeSet::from_iter(request.user_groups());
        let mut roles = Self::default();
        // Both lookups start before either is waited for.
        let answers = Self::resources()
            .map(|resource| run.context.host.lookups.find_recent(&Query::all(&resource)));
        run.context.note_missing_state("role bindings");
        for answer in answers {
            for binding in answer.map_err(|fault| run.interrupt(fault))? {
                run.meter.add_effort(10 + binding.json().raw().len() / 64)?;
                let namespace = binding.namespace();
                let is_user = |subject: Json<'_>| {
                    let [kind, name] =
                        ["kind", "name"].map(|key| subject.find_str(&[key]).unwrap_or_default());
                    let home = subject
                        .find_str(&["namespace"])
                        .filter(|own| !own.is_empty())
                        .unwrap_or(namespace.clone());
                    match &*kind {
                        "User" => name == user,
                        "Group" => groups.contains(&name),
                        _ => {
                            user.strip_prefix("system:serviceaccount:")
                                .and_then(|rest| rest.split_once(':'))
                                == Some((&home, &name))
                        }
                    }
                };
                if !binding.json().get("subjects").into_iter().flat_map(Json::items).any(is_user) {
                    continue;
                }
                let [kind, name] = ["kind", "name"]
                    .map(|key| binding.json().find_str(&["roleRef", key]).unwrap_or_default());
                match &*kind {
                    "Role" => roles.in_namespaces.insert(format!("{namespace}:{name}")),
                    _ => roles.of_cluster.insert(name.into_owned()),
                };
            }
        }
        Ok(roles)
    }
}
