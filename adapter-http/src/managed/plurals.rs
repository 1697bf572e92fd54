//! Finds the resources of the kinds that constraints name, also of those whose CRD comes later.
//!
//! Discovery needs no permission, but cannot be watched. It is asked on a thread of its own, because
//! a broken aggregated API can take long to fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use doorward_engine::registration::Webhook;
use doorward_object::schema::Resource;

use crate::Shared;

const INTERVAL: Duration = Duration::from_secs(1);

/// Asking about every group takes a request for each.
const INTERVAL_FOR_ANY_GROUP: Duration = Duration::from_secs(30);

/// The resources of each group that a rule has guessed about, and when they were asked for.
type ByGroup = BTreeMap<String, (Instant, Vec<Resource>)>;

#[derive(Default)]
pub(super) struct Plurals(Mutex<ByGroup>);

impl Plurals {
    pub fn start(shared: Arc<Shared>) -> io::Result<Arc<Self>> {
        let plurals = Arc::<Self>::default();
        let own = Arc::clone(&plurals);
        let follow = move || {
            loop {
                own.refresh(&shared);
                thread::sleep(INTERVAL);
            }
        };
        thread::Builder::new().name("doorward-plurals".to_owned()).spawn(follow)?;
        Ok(plurals)
    }

    /// Returns the webhooks with the resources found so far, and whether every group has been asked.
    pub fn complete(&self, webhooks: &[Webhook]) -> (Vec<Webhook>, bool) {
        let known = self.known();
        let mut complete = webhooks.to_vec();
        for webhook in &mut complete {
            webhook.add_discovered(known.values().flat_map(|(_, resources)| resources));
        }
        (complete, guessed_groups(webhooks).iter().all(|group| known.contains_key(group)))
    }

    fn known(&self) -> MutexGuard<'_, ByGroup> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refresh(&self, shared: &Shared) {
        let served = shared.served.get();
        let groups = guessed_groups(&served.webhooks);
        let Some(cluster) = served.cluster.clone() else { return };
        drop(served);
        self.known().retain(|group, _| groups.contains(group));
        for group in groups {
            let earlier = self.known().get(&group).cloned();
            if group == "*"
                && earlier
                    .as_ref()
                    .is_some_and(|(asked, _)| asked.elapsed() < INTERVAL_FOR_ANY_GROUP)
            {
                continue;
            }
            let found = cluster.resources(&group);
            // A resource that could not be read again is not known to be gone.
            let has_failed = found.iter().any(Result::is_err);
            let kept =
                earlier.filter(|_| has_failed).into_iter().flat_map(|(_, resources)| resources);
            let mut resources = Vec::from_iter(found.into_iter().flatten().chain(kept));
            resources.sort_by_cached_key(Resource::to_string);
            resources.dedup_by_key(|resource| resource.to_string());
            self.known().insert(group, (Instant::now(), resources));
        }
    }
}

fn guessed_groups(webhooks: &[Webhook]) -> BTreeSet<String> {
    webhooks.iter().flat_map(Webhook::guessed_kinds).map(|(group, _)| group.to_owned()).collect()
}
