//! The watches of Namespaces and params. Each starts with the first lookup that it can serve.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::time::{Duration, Instant};

use doorward_engine::state::Query;
use doorward_object::schema::{Resource, Watched};
use tokio::runtime::Handle;

use crate::list::{List, OwnedQuery};
use crate::memory::Memory;
use crate::session::Sessions;
use crate::watch::Watch;

/// Caps the number of watches, because incoming requests determine which CRDs are watched.
const MAX_WATCHES: usize = 256;

/// Each resource has one watch per label selector. The references are weak because each watch is
/// owned by its task.
type ByResource = HashMap<Resource, Vec<Weak<Watch>>>;

pub(crate) struct Watches {
    sessions: Arc<Sessions>,
    memory: Arc<Memory>,
    runtime: Handle,
    all: RwLock<ByResource>,
}

/// The health of one watch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WatchHealth {
    /// The watched resource, with the namespace and the name that the watch is limited to.
    pub resource: Resource,
    /// The watch's label selector, or `""` if it has none.
    pub selector: String,
    /// Whether lookups are answered from the watch's copy.
    pub is_synced: bool,
    /// The time since the API server last showed that the copy is current.
    pub age: Duration,
    /// How many times the watch has failed.
    pub failures: u64,
}

impl Watches {
    pub fn new(sessions: Arc<Sessions>, memory: Arc<Memory>, runtime: Handle) -> Self {
        Self { sessions, memory, runtime, all: RwLock::default() }
    }

    /// Returns the watch that serves this query, starting it if needed. Returns `None` if the
    /// resource is not one to watch, or if `MAX_WATCHES` are already running.
    pub fn serving(&self, query: &Query<'_>) -> Option<Arc<Watch>> {
        let watched = query.resource().watched()?;
        let running = serving(&self.all(), query);
        running.or_else(|| self.start(query, watched))
    }

    /// Whether a single watch request has followed the resource ever since `time`. If so, its CRD
    /// is still the same, because the API server ends the watches of a CRD that is deleted.
    pub fn has_followed_since(&self, resource: &Resource, time: Instant) -> bool {
        let all = self.all();
        let of_kind = all.iter().filter(|(watched, _)| watched.has_kind_of(resource));
        let mut watches = of_kind.flat_map(|(_, watches)| watches).filter_map(Weak::upgrade);
        watches.any(|watch| watch.state().connected.is_some_and(|connected| connected <= time))
    }

    pub fn health(&self) -> Vec<WatchHealth> {
        let all = self.all();
        let health = all.values().flatten().filter_map(Weak::upgrade).map(|watch| {
            let state = watch.state();
            let selector = watch.followed.selector.as_ref();
            WatchHealth {
                resource: watch.followed.resource.clone(),
                selector: selector.map(ToString::to_string).unwrap_or_default(),
                is_synced: state.is_synced(),
                age: state.heard.elapsed(),
                failures: state.failures,
            }
        });
        health.collect()
    }

    fn all(&self) -> RwLockReadGuard<'_, ByResource> {
        self.all.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, query: &Query<'_>, watched: &Watched) -> Option<Arc<Watch>> {
        let version = query.resource().versions().first()?;
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(started_meanwhile) = serving(&all, query) {
            return Some(started_meanwhile);
        }
        all.retain(|_, watches| {
            watches.retain(|watch| watch.strong_count() > 0);
            !watches.is_empty()
        });
        if all.values().map(Vec::len).sum::<usize>() >= MAX_WATCHES {
            return None;
        }
        let Watched { namespace, name } = watched.clone();
        let watch = Arc::new(Watch::new(OwnedQuery { namespace, name, ..OwnedQuery::new(query) }));
        let list = List::new(&self.sessions, &watch.followed.borrowed(), version);
        all.entry(query.resource().clone()).or_default().push(Arc::downgrade(&watch));
        self.runtime.spawn(Arc::clone(&watch).maintain(list, Arc::clone(&self.memory)));
        Some(watch)
    }
}

fn serving(all: &ByResource, query: &Query<'_>) -> Option<Arc<Watch>> {
    let mut watches = all.get(query.resource())?.iter().filter_map(Weak::upgrade);
    watches.find(|watch| watch.followed.selector.as_ref() == query.selector())
}
