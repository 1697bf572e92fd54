//! A live cluster as a source of state.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_engine::settings::{Live, SetupError};
use doorward_engine::state::{ClusterState, Pending, Query, StateError, StoredObject};
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, Resource, TypeName};

use crate::credentials::TokenSource;
use crate::discovery::Discovery;
use crate::error::ApiError;
use crate::list::{List, OwnedQuery, Reader};
use crate::lookups::{Found, Lookups};
use crate::memory::Memory;
use crate::session::Sessions;
use crate::watches::{WatchHealth, Watches};
use crate::worker::Worker;

/// The time limit for setup. It is long because a credential plugin may ask its user to log in.
const SETUP_TIME: Duration = Duration::from_secs(300);

/// The time limit for each request of an audit. It can be long, as no webhook call is waiting.
const SCAN_TIME: Duration = Duration::from_secs(60);

/// The time limit for a request that carries no list of objects.
pub(crate) const CALL_TIME: Duration = Duration::from_secs(15);

/// A connection to an API server.
pub struct Cluster {
    pub(crate) worker: Worker,
    pub(crate) sessions: Arc<Sessions>,
    memory: Arc<Memory>,
    discovery: Arc<Discovery>,
    lookups: Arc<Lookups>,
    /// This is `None` except in a long-running process, because only such a process can watch.
    watches: Option<Watches>,
}

impl Cluster {
    pub(crate) fn new(
        live: &Live,
        eks_tokens: Option<Arc<dyn TokenSource>>,
        watches: bool,
        max_memory_mib: u32,
    ) -> Result<Self, SetupError> {
        let worker = Worker::start().map_err(SetupError::new)?;
        let opened =
            worker.wait(Sessions::open(live.clone(), eks_tokens), Instant::now() + SETUP_TIME);
        let sessions = Arc::new(opened.map_err(SetupError::new)?.map_err(SetupError::new)?);
        // Only the server limits memory. The CLI and the Lambda function judge one object at a
        // time, so the lookups of concurrent reviews cannot add up.
        let memory = Arc::new(Memory::new(watches.then_some(max_memory_mib)));
        let discovery = Arc::new(Discovery::new(sessions.clone()));
        let lookups = Arc::new(Lookups::new(sessions.clone(), memory.clone(), discovery.clone()));
        let watches =
            watches.then(|| Watches::new(sessions.clone(), memory.clone(), worker.handle.clone()));
        Ok(Self { worker, sessions, memory, discovery, lookups, watches })
    }

    /// Every group that the cluster serves, with its versions, the preferred one first.
    pub fn groups(&self) -> Result<Vec<(String, Vec<String>)>, ApiError> {
        let discovery = Arc::clone(&self.discovery);
        self.scan(async move { discovery.groups().await })
    }

    /// The kinds of a group's version whose objects can be listed.
    pub fn listable(&self, group: &str, version: &str) -> Result<Vec<Kind>, ApiError> {
        let discovery = Arc::clone(&self.discovery);
        let group = group.to_owned();
        let version = version.to_owned();
        let kinds = async move { discovery.kinds(&group, &version).await };
        let served = self.worker.wait(kinds, Instant::now() + CALL_TIME)??;
        Ok(served.into_iter().filter(|served| served.can_list).map(|served| served.kind).collect())
    }

    /// The resources of a group, or of every group for `*`. A version that cannot be read is an
    /// error of its own, since one broken API must not hide the others.
    pub fn resources(&self, group: &str) -> Vec<Result<Resource, ApiError>> {
        let groups = match self.groups() {
            Ok(groups) => groups,
            Err(error) => return vec![Err(error)],
        };
        let mut found = Vec::new();
        for (name, versions) in groups.iter().filter(|(name, _)| group == "*" || name == group) {
            for version in versions {
                match self.listable(name, version) {
                    Ok(kinds) => found.extend(kinds.into_iter().map(|kind| Ok(kind.resource))),
                    Err(error) => found.push(Err(error)),
                }
            }
        }
        found
    }

    /// All objects of a kind, a page at a time.
    pub fn pages(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = Found> + use<'_> {
        let query = Query::all(&kind.resource).in_namespace(namespace.unwrap_or_default());
        let mut reader = List::new(&self.sessions, &query, kind.type_name().version).read();
        reader.outlives_expiry = true;
        let mut reader = Some(reader);
        std::iter::from_fn(move || {
            let page = self.scan(read_page(reader.take()?));
            Some(page.map(|(objects, rest)| {
                reader = rest;
                objects
            }))
        })
    }

    /// Gives each selected object of a kind to `each` as it arrives, so that not even a page is held.
    pub fn each_object(
        &self,
        kind: &Kind,
        selector: Option<&LabelSelector>,
        mut each: impl FnMut(StoredObject),
    ) -> Result<(), ApiError> {
        let all = Query::all(&kind.resource);
        let query = selector.map_or(all, |selector| all.selecting(selector));
        let mut reader = List::new(&self.sessions, &query, kind.type_name().version).read();
        loop {
            let objects;
            (objects, reader) = self.scan(async move { Ok((reader.next().await?, reader)) })?;
            let Some(objects) = objects else { return Ok(()) };
            objects.into_iter().for_each(&mut each);
        }
    }

    /// The objects as they are now.
    pub fn list(&self, query: &Query<'_>) -> Found {
        self.worker.wait(self.look_up(query), Instant::now() + CALL_TIME)?
    }

    /// The objects as a watch has them, or `None` while it is out of sync. The first call starts the
    /// watch, and further ones keep it running.
    pub fn followed(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.watches.as_ref()?.serving(query)?.select(query)
    }

    /// Returns the health of each running watch.
    pub fn watch_health(&self) -> Vec<WatchHealth> {
        self.watches.as_ref().map(Watches::health).unwrap_or_default()
    }

    /// Returns the bytes that currently count against `state.max_memory_mib`.
    pub fn memory_bytes(&self) -> usize {
        self.memory.used_bytes()
    }

    fn scan<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.worker.wait(work, Instant::now() + SCAN_TIME)?
    }

    fn look_up(&self, query: &Query<'_>) -> impl Future<Output = Found> + use<> {
        let watch = self.watches.as_ref().and_then(|watches| watches.serving(query));
        let lookups = Arc::clone(&self.lookups);
        let query = OwnedQuery::new(query);
        async move {
            match watch {
                Some(watch) => watch.find(&query, &lookups).await,
                None => lookups.find(&query).await,
            }
        }
    }

    fn discover(
        &self,
        of: TypeName<'_>,
    ) -> impl Future<Output = Result<Option<Kind>, ApiError>> + use<> {
        let known = self.try_kind(of);
        let discovery = Arc::clone(&self.discovery);
        let [group, version, kind] = [of.group, of.version, of.kind].map(str::to_owned);
        async move {
            match known {
                Some(known) => Ok(known),
                None => {
                    discovery.kind(TypeName { group: &group, version: &version, kind: &kind }).await
                }
            }
        }
    }
}

/// Returns the objects of one page, and also the reader if there is another page.
async fn read_page(mut reader: Reader) -> Result<(Vec<StoredObject>, Option<Reader>), ApiError> {
    let mut page = Vec::new();
    while let Some(objects) = reader.next().await? {
        page.extend(objects);
        if reader.is_between_pages() {
            return Ok((page, Some(reader)));
        }
    }
    Ok((page, None))
}

impl ClusterState for Cluster {
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError> {
        Ok(self.worker.wait(self.look_up(query), deadline)??)
    }

    fn start_find(&self, query: &Query<'_>, deadline: Instant) -> Pending<Vec<StoredObject>> {
        let blame = self.lookups.blame();
        let found = self.worker.spawn(self.look_up(query), deadline);
        Box::pin(async move { found.await.map_err(blame) })
    }

    fn try_find(&self, _: &Query<'_>) -> Option<Vec<StoredObject>> {
        None
    }

    fn find_cached(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.watches.as_ref()?.serving(query)?.hits(query)
    }

    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError> {
        Ok(self.worker.wait(self.discover(of), deadline)??)
    }

    fn start_kind(&self, of: TypeName<'_>, deadline: Instant) -> Pending<Option<Kind>> {
        self.worker.spawn(self.discover(of), deadline)
    }

    fn describe(&self, path: &str, deadline: Instant) -> Result<Option<StoredObject>, StateError> {
        let discovery = Arc::clone(&self.discovery);
        let path = path.to_owned();
        Ok(self.worker.wait(async move { discovery.describe(path).await }, deadline)??)
    }

    fn refusal_of(&self, query: &Query<'_>, deadline: Instant) -> Option<StateError> {
        match self.worker.wait(self.look_up(query), deadline) {
            Ok(Err(refusal @ ApiError::Forbidden { .. })) => Some(refusal.into()),
            _ => None,
        }
    }

    fn knows_every_kind(&self) -> bool {
        true
    }

    fn try_kind(&self, of: TypeName<'_>) -> Option<Option<Kind>> {
        self.discovery.recall(of, |resource: &Resource, since| {
            self.watches.as_ref().is_some_and(|watches| watches.has_followed_since(resource, since))
        })
    }
}
