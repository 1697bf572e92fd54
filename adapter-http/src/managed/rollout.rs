//! Tells when no replica of an earlier revision is left.
//!
//! Such a replica may not object when webhooks are narrowed, because it was registered by other
//! means or cannot read the cluster.

use std::time::{Duration, Instant};

use doorward_engine::settings::Managed;
use doorward_engine::state::Query;
use doorward_kube::Cluster;
use doorward_object::json::Json;
use doorward_object::schema::{Resource, Watched};

pub(super) struct Rollout {
    /// A Deployment does not count a pod that is shutting down, which still answers for this long.
    shutdown_delay: Duration,
    over_since: Option<Instant>,
    is_under_way: bool,
}

impl Rollout {
    pub fn new(shutdown_delay: Duration) -> Self {
        Self { shutdown_delay, over_since: None, is_under_way: false }
    }

    /// Whether the last call of [`Self::is_over`] saw pods of several revisions.
    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    pub fn is_over(&mut self, cluster: &Cluster, managed: &Managed) -> bool {
        let Some(name) = &managed.deployment else { return true };
        let watched =
            Watched { namespace: Some(managed.namespace.clone()), name: Some(name.clone()) };
        let resource =
            Resource::new("apps", &["v1"], "Deployment", "deployments").watching(watched);
        let found = cluster.followed(&Query::all(&resource));
        self.is_under_way =
            found.iter().flatten().any(|deployment| !is_rolled_out(deployment.json()));
        if found.is_none() || self.is_under_way {
            self.over_since = None;
            return false;
        }
        self.over_since.get_or_insert_with(Instant::now).elapsed() >= self.shutdown_delay
    }
}

fn is_rolled_out(deployment: Json<'_>) -> bool {
    let number =
        |section, key| deployment.find(&[section, key]).and_then(Json::as_i64).unwrap_or(0);
    number("status", "observedGeneration") >= number("metadata", "generation")
        && number("status", "updatedReplicas") >= number("status", "replicas")
}
