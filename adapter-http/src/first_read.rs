//! The reads from the cluster that a start waits for.

use std::thread::sleep;
use std::time::{Duration, Instant};

use doorward_engine::state::{ClusterState, Query, StateError, StoredObject};
use doorward_kube::Cluster;

/// It is less than a liveness probe allows by default.
const PATIENCE: Duration = Duration::from_secs(20);

/// Lists objects, with patience.
pub(crate) fn first_read(
    cluster: &Cluster,
    query: &Query<'_>,
) -> Result<Vec<StoredObject>, StateError> {
    patiently(|deadline| cluster.find(query, deadline))
}

/// Reads, and tries again for a while. A role that was created together with the pod may take a moment
/// to count.
pub(crate) fn patiently<T, E>(mut read: impl FnMut(Instant) -> Result<T, E>) -> Result<T, E> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match read(deadline) {
            Err(_) if Instant::now() + Duration::from_secs(2) < deadline => {
                sleep(Duration::from_millis(500));
            }
            result => return result,
        }
    }
}
