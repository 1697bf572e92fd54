//! One watch, and the copy of objects that it keeps current.
//!
//! While a watch is out of sync with the cluster, it has no copy, and lookups go to the API server.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use doorward_engine::state::{MemoryState, Query, StoredObject};
use futures_util::{AsyncBufReadExt, StreamExt};
use tokio::time::{sleep, sleep_until, timeout};

use crate::error::ApiError;
use crate::list::{List, OwnedQuery, parse};
use crate::lookups::{Found, Lookups};
use crate::memory::{Memory, Share};

/// The API server is asked to end each request after this long. That end is the only sign of life
/// that a quiet watch gives, so a request that lasts [`OVERTIME`] longer has lost its connection.
const ROUND: Duration = Duration::from_secs(10);
const OVERTIME: Duration = Duration::from_secs(3);

/// How long the API server may take to start sending a page of the initial list.
const PAGE_TIME: Duration = Duration::from_secs(30);

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A watch ends when no lookup has used it for this long. A failing watch ends sooner, so that
/// removing a policy together with its RBAC permissions does not raise an alert.
const IDLE_TIME: Duration = Duration::from_secs(30 * 60);
const IDLE_TIME_WHILE_FAILING: Duration = Duration::from_secs(2 * 60);

/// How long a review waits for a watch event about an object that was missing before and may have
/// just been created.
const EVENT_TIME: Duration = Duration::from_millis(50);

/// Even a repeated miss is checked with the API server this often, to detect a watch that lags by
/// more than `EVENT_TIME`.
const RECHECK_EVERY: Duration = Duration::from_secs(3);

/// Caps the number of remembered misses, because incoming reviews choose the names looked up.
const MAX_MISSES: usize = 20_000;

pub(crate) struct Watch {
    pub followed: OwnedQuery,
    state: RwLock<State>,
    is_used: AtomicBool,
}

pub(crate) struct State {
    objects: Option<MemoryState>,
    /// When the API server accepted the current watch request. It is `None` between requests.
    pub connected: Option<Instant>,
    /// When the API server last showed that the copy is current, or else when the watch started.
    pub heard: Instant,
    pub failures: u64,
    /// Hashes of the queries for which the API server, too, had no object.
    misses: HashSet<u64>,
    checked: Instant,
}

impl State {
    pub fn is_synced(&self) -> bool {
        self.objects.is_some()
    }
}

impl Watch {
    pub fn new(followed: OwnedQuery) -> Self {
        let now = Instant::now();
        let misses = HashSet::new();
        let state =
            State { objects: None, connected: None, heard: now, failures: 0, misses, checked: now };
        Self { followed, state: RwLock::new(state), is_used: AtomicBool::new(false) }
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the matching objects if the copy has any. An empty result is not trusted, because
    /// the object may have been created so recently that its event has not arrived.
    pub fn hits(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.select(query).filter(|found| !found.is_empty())
    }

    /// Returns the matching objects, unless the watch is out of sync.
    pub fn select(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.is_used.store(true, Ordering::Relaxed);
        // The API server has already applied the selector.
        Some(self.state().objects.as_ref()?.select(&query.without_selector()))
    }

    /// Looks up objects that the copy may lack. The first miss for a query asks the API server.
    /// Later misses only wait briefly for an event that may be on its way, so an object that stays
    /// missing does not cost a list request each time.
    pub async fn find(&self, query: &OwnedQuery, lookups: &Arc<Lookups>) -> Found {
        if let Some(found) = self.hits(&query.borrowed()) {
            return Ok(found);
        }
        let miss = self.state().misses.hasher().hash_one((&query.namespace, &query.name));
        if let Some(connected) = self.trusted_for(miss) {
            sleep(EVENT_TIME).await;
            // Trust the copy only if the same watch request is still running. Otherwise an event
            // that fell between two requests may still be on its way.
            if self.state().connected == Some(connected) {
                return Ok(self.hits(&query.borrowed()).unwrap_or_default());
            }
        }
        let found = lookups.find(query).await?;
        let mut state = self.state_mut();
        let is_lagging = !found.is_empty() && state.misses.contains(&miss);
        if is_lagging || state.misses.len() >= MAX_MISSES {
            state.misses.clear();
        }
        if found.is_empty() {
            state.misses.insert(miss);
        }
        Ok(found)
    }

    /// Returns the time at which the watch connected, if this miss can be answered without asking
    /// the API server.
    fn trusted_for(&self, miss: u64) -> Option<Instant> {
        let mut state = self.state_mut();
        if !state.misses.contains(&miss) {
            return None;
        }
        if state.checked.elapsed() > RECHECK_EVERY {
            state.checked = Instant::now();
            return None;
        }
        state.connected
    }

    /// Runs until the watch is idle.
    pub async fn maintain(self: Arc<Self>, list: List, memory: Arc<Memory>) {
        let mut task = Task {
            watch: &self,
            list,
            memory: &memory.watches,
            pause: FIRST_PAUSE,
            used: Instant::now(),
            has_warned: false,
        };
        while let Err(error) = task.follow().await {
            task.fall_behind(&error);
            // The jitter keeps many watches from listing at the same moment.
            sleep(task.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            task.pause = (task.pause * 2).min(LONGEST_PAUSE);
            if task.idle_time() > IDLE_TIME_WHILE_FAILING {
                break;
            }
        }
    }
}

struct Task<'a> {
    watch: &'a Watch,
    list: List,
    memory: &'a Share,
    pause: Duration,
    used: Instant,
    has_warned: bool,
}

impl Task<'_> {
    fn idle_time(&mut self) -> Duration {
        if self.watch.is_used.swap(false, Ordering::Relaxed) {
            self.used = Instant::now();
        }
        self.used.elapsed()
    }

    fn fall_behind(&mut self, error: &ApiError) {
        // These are not failures: 410 only says that the `resourceVersion` is too old to resume
        // from, and 404 that the CRD is gone.
        let is_failure = !matches!(
            error,
            ApiError::Refused(410, _) | ApiError::Expired(_) | ApiError::NotServed
        );
        let mut state = self.watch.state_mut();
        (state.objects, state.connected) = (None, None);
        state.failures += u64::from(is_failure);
        drop(state);
        if is_failure {
            let resource = &self.watch.followed.resource;
            tracing::warn!(%resource, cause = %error, "cannot watch; reading for each request");
            self.has_warned = true;
        }
    }

    async fn follow(&mut self) -> Result<(), ApiError> {
        let (objects, mut version) = self.read_all().await?;
        let mut listed = Some(objects);
        while self.idle_time() < IDLE_TIME {
            let started = Instant::now();
            let mut events = timeout(ROUND, self.list.watch(&version, ROUND)).await??.lines();
            self.connect(listed.take());
            let round = async {
                while let Some(line) = events.next().await {
                    version = self.apply(line?)?;
                }
                Ok::<_, ApiError>(())
            };
            let silent = |_| ApiError::Unreachable("the connection went silent".to_owned());
            timeout(ROUND + OVERTIME, round).await.map_err(silent)??;
            self.end_round();
            // A server that ends each request at once must not be asked in a tight loop.
            sleep_until((started + FIRST_PAUSE).into()).await;
        }
        Ok(())
    }

    async fn read_all(&self) -> Result<(MemoryState, String), ApiError> {
        let mut reader = self.list.read();
        let mut all = MemoryState::default();
        let resource = &self.watch.followed.resource;
        while let Some(objects) = timeout(PAGE_TIME, reader.next()).await?? {
            for object in objects {
                all.insert(resource.group(), resource.kind(), self.memory.try_hold(object)?);
            }
        }
        Ok((all, reader.version))
    }

    /// Records that a watch request was accepted. The listed objects become the copy only now, when
    /// it is known that later changes will be seen.
    fn connect(&mut self, listed: Option<MemoryState>) {
        let mut state = self.watch.state_mut();
        let now = Instant::now();
        (state.connected, state.heard) = (Some(now), now);
        if listed.is_some() {
            state.objects = listed;
        }
        drop(state);
        if std::mem::take(&mut self.has_warned) {
            tracing::info!(resource = %self.watch.followed.resource, "watching again");
        }
    }

    fn end_round(&mut self) {
        let mut state = self.watch.state_mut();
        (state.connected, state.heard) = (None, Instant::now());
        self.pause = FIRST_PAUSE;
    }

    /// Applies one watch event to the copy, and returns the `resourceVersion` to resume from.
    fn apply(&self, line: String) -> Result<String, ApiError> {
        let event = parse(line.into_bytes())?;
        let json =
            event.root().get("object").ok_or(ApiError::unusable("an event has no object"))?;
        let said = |members| json.find_str(members).unwrap_or_default();
        let object = StoredObject::copy_of(json);
        let resource = &self.watch.followed.resource;
        let group = resource.group();
        let kind = resource.kind();
        let mut state = self.watch.state_mut();
        match (event.root().find_str(&["type"]).as_deref(), &mut state.objects) {
            (Some("ADDED" | "MODIFIED"), Some(copy)) => {
                copy.insert(group, kind, self.memory.try_hold(object)?);
            }
            (Some("DELETED"), Some(copy)) => {
                copy.remove(group, kind, &object.namespace(), &object.name());
            }
            (Some("ERROR"), _) => {
                let code = json.get("code").and_then(|code| code.as_i64()?.try_into().ok());
                return Err(ApiError::Refused(
                    code.unwrap_or(500),
                    said(&["message"]).into_owned(),
                ));
            }
            _ => {}
        }
        state.heard = Instant::now();
        Ok(said(&["metadata", "resourceVersion"]).into_owned())
    }
}
