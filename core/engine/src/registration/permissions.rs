//! Finds the lookups that the server may not make. It cannot grant itself what a policy needs.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_object::field::Mode;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, Resource, TypeName};

use crate::engine::{Engine, Installed};
use crate::state::{ClusterState, Query};

/// The time for all lookups together. One that does not end is not known to be forbidden.
const TIME: Duration = Duration::from_secs(2);

/// A lookup of a policy that RBAC forbids.
#[derive(PartialEq, Eq)]
pub struct MissingPermission {
    /// The policy's name.
    pub policy: Arc<str>,
    cause: String,
    /// Whether the policy would deny writes for it. A Role may be enough for a policy that is bound
    /// to some namespaces only, and what a tenant stores must not hold up a release.
    pub blocks_writes: bool,
}

impl fmt::Display for MissingPermission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.policy, self.cause)
    }
}

/// Tries each resource that an enabled policy reads. This blocks the thread.
pub fn missing_permissions(engine: &Engine, source: &dyn ClusterState) -> Vec<MissingPermission> {
    let deadline = Instant::now() + TIME;
    let mut tried = HashMap::new();
    let mut missing = Vec::new();
    let is_called = |policy: &&Installed| policy.is_enabled && !policy.is_enforced_elsewhere();
    for policy in engine.policies().iter().filter(is_called) {
        for read in policy.declaration.resources_read() {
            if let Some(cause) =
                tried.entry(read).or_insert_with(|| refusal(read, source, deadline))
            {
                let blocks_writes = policy.mode() == Some(Mode::Enforce)
                    && policy.tenant.is_none()
                    && (read.namespace().is_some() || is_for_any_namespace(policy));
                missing.push(MissingPermission {
                    policy: Arc::clone(&policy.name),
                    cause: cause.clone(),
                    blocks_writes,
                });
            }
        }
    }
    missing
}

fn is_for_any_namespace(policy: &Installed) -> bool {
    let is_open = |namespaces: &[LabelSelector]| {
        namespaces.iter().all(|selector| selector.required_labels().next().is_none())
    };
    let reaches = &policy.declaration.traits.reaches;
    reaches.is_empty() || reaches.iter().any(|reach| is_open(&reach.namespaces))
}

fn refusal(read: &Resource, source: &dyn ClusterState, deadline: Instant) -> Option<String> {
    // The plural of a custom kind may be a guess, and a kind that is not installed is never read.
    let name = if read.kind().is_empty() { read.plural() } else { read.kind() };
    let kind = read.versions().iter().find_map(|version| {
        let of = TypeName { group: read.group(), version, kind: name };
        Kind::built_in(of).or_else(|| source.kind(of, deadline).ok()?)
    })?;
    let object = read.watched().and_then(|watched| watched.name.as_deref()).unwrap_or("doorward");
    let query = Query::all(&kind.resource).named(object);
    let query = read
        .namespace()
        .filter(|_| kind.is_namespaced)
        .map_or(query, |namespace| query.in_namespace(namespace));
    source.refusal_of(&query, deadline).map(|cause| cause.to_string())
}
