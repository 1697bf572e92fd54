//! Lookups that go to the API server, within bounds of memory and of concurrency.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use doorward_engine::state::{OwnLimit, StateError, StoredObject};
use doorward_object::schema::Resource;
use tokio::sync::Semaphore;

use crate::batches::Batches;
use crate::discovery::Discovery;
use crate::error::ApiError;
use crate::list::{List, OwnedQuery};
use crate::memory::{Memory, size_of_all};
use crate::session::Sessions;

const SHORT_LISTS_AT_ONCE: usize = 32;

/// A list counts as long once it has more bytes than this, or a second page.
const SHORT_LIST_BYTES: usize = 256 << 10;

pub(crate) type Found = Result<Vec<StoredObject>, ApiError>;

pub(crate) struct Lookups {
    sessions: Arc<Sessions>,
    memory: Arc<Memory>,
    discovery: Arc<Discovery>,
    batches: Batches<OwnedQuery, Found>,
    /// The version in which each resource was last served.
    served: Mutex<HashMap<Resource, String>>,
    short_lists: Semaphore,
    /// Only one long list is read at a time, because two could each take half of the memory and
    /// then wait for the other half.
    long_list: tokio::sync::Mutex<()>,
    /// How many waits for `short_lists` or `long_list` have begun. `waits_ended` counts their ends.
    waits_begun: AtomicUsize,
    waits_ended: AtomicUsize,
}

/// Counts a wait as ended when it is dropped, since its lookup may be cancelled.
struct Wait<'a>(&'a AtomicUsize);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

impl Lookups {
    pub fn new(sessions: Arc<Sessions>, memory: Arc<Memory>, discovery: Arc<Discovery>) -> Self {
        let short_lists = Semaphore::new(SHORT_LISTS_AT_ONCE);
        Self {
            sessions,
            memory,
            discovery,
            batches: Batches::default(),
            served: Mutex::default(),
            short_lists,
            long_list: tokio::sync::Mutex::default(),
            waits_begun: AtomicUsize::default(),
            waits_ended: AtomicUsize::default(),
        }
    }

    /// Returns the objects as they are at some time after this call, never from an earlier read.
    pub async fn find(self: &Arc<Self>, query: &OwnedQuery) -> Found {
        self.batches.join(query.clone(), Arc::clone(self).in_served_version(query.clone())).await
    }

    /// Call this when a lookup starts. The returned function wraps the lookup's error in `OwnLimit`
    /// if Doorward's own limits caused it: the objects did not fit in memory, or the time ran out
    /// while lookups were queueing here.
    pub fn blame(self: &Arc<Self>) -> impl FnOnce(StateError) -> StateError + use<> {
        let lookups = Arc::clone(self);
        let ended = self.waits_ended.load(Ordering::Relaxed);
        move |error| {
            let has_queued = lookups.waits_begun.load(Ordering::Relaxed) != ended;
            match error.downcast_ref() {
                Some(ApiError::TooLarge(_)) => OwnLimit(error).into(),
                Some(ApiError::TooSlow) if has_queued => OwnLimit(error).into(),
                _ => error,
            }
        }
    }

    async fn queue_for<T>(&self, turn: impl Future<Output = T>) -> T {
        self.waits_begun.fetch_add(1, Ordering::Relaxed);
        let _wait = Wait(&self.waits_ended);
        turn.await
    }

    fn served(&self) -> MutexGuard<'_, HashMap<Resource, String>> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tries the resource's versions in turn, starting with the one that was last served.
    async fn in_served_version(self: Arc<Self>, query: OwnedQuery) -> Found {
        let last = self.served().get(&query.resource).cloned();
        let mut versions = query.resource.versions().to_vec();
        versions.sort_by_key(|version| Some(version) != last.as_ref());
        for version in versions {
            let list = List::new(&self.sessions, &query.borrowed(), &version);
            let mut objects = match self.read(list).await {
                Err(ApiError::NotServed) => continue,
                found => found?,
            };
            self.served().insert(query.resource, version);
            // The API has no URL for only the objects without a namespace, so filter them here.
            if query.namespace.as_deref() == Some("") {
                objects.retain(|object| object.namespace().is_empty());
            }
            return Ok(objects);
        }
        // No version is served: the CRD is not installed, or has changed since it was discovered.
        self.discovery.forget(&query.resource);
        Ok(Vec::new())
    }

    async fn read(&self, list: List) -> Found {
        let place = match self.short_lists.try_acquire() {
            Ok(place) => Some(place),
            Err(_) => self.queue_for(self.short_lists.acquire()).await.ok(),
        };
        let mut reader = list.read();
        let mut start = Vec::new();
        loop {
            match reader.next().await? {
                Some(objects) => start.extend(objects),
                None => return self.memory.short_lists.hold(start).await,
            }
            if reader.received > SHORT_LIST_BYTES || reader.is_between_pages() {
                break;
            }
        }
        drop(place);
        let _turn = match self.long_list.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                // Discard the partial list and read it again later, so that this lookup holds no
                // memory and no connection while it waits.
                (reader, start) = (list.read(), Vec::new());
                self.queue_for(self.long_list.lock()).await
            }
        };
        let share = &self.memory.long_lists;
        let mut all = Vec::new();
        let mut bytes = 0;
        let mut next = Some(start);
        while let Some(objects) = next {
            bytes += size_of_all(&objects);
            if bytes > share.bytes {
                return Err(share.exceeded());
            }
            all.extend(share.hold(objects).await?);
            next = reader.next().await?;
        }
        Ok(all)
    }
}
