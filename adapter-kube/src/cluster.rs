//! A live cluster as a source of state, for callers that block.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use doorward_core::internal::{ClusterState, Kind, Live, StateError, TypeName};
use doorward_core::{Query, Resource, SetupError, StoredObject};
use tokio::runtime::{self, Handle, Runtime};

use crate::api::{Api, ApiError, List, TokenSource};
use crate::discovery::{self, Discovery, Served};
use crate::watch::Watches;

/// A credential plugin may ask its user to log in.
const SETUP_TIME: Duration = Duration::from_secs(300);

/// For each request of an audit, which no webhook call waits for.
const SCAN_TIME: Duration = Duration::from_secs(60);

/// A connection to an API server.
pub struct Cluster {
    api: Api,
    worker: Worker,
    /// The version in which each resource was last served.
    served: Mutex<HashMap<Resource, String>>,
    discovery: Discovery,
    /// Only a process that runs all the time can follow changes.
    watches: Option<Watches>,
}

impl Cluster {
    pub(crate) fn new(
        live: &Live,
        eks_tokens: Option<Arc<dyn TokenSource>>,
        watches: bool,
    ) -> Result<Self, SetupError> {
        let worker = Worker::start().map_err(SetupError::new)?;
        let api = worker.wait(Api::new(live.clone(), eks_tokens), Instant::now() + SETUP_TIME);
        let api = api.map_err(SetupError::new)?.map_err(SetupError::new)?;
        let watches = watches.then(|| Watches::new(api.clone(), worker.handle.clone()));
        Ok(Self { api, worker, served: Mutex::default(), discovery: Discovery::default(), watches })
    }

    /// Every group that the cluster serves, with its versions, the preferred one first.
    pub fn groups(&self) -> Result<Vec<(String, Vec<String>)>, ApiError> {
        self.worker.wait(discovery::groups(self.api.clone()), Instant::now() + SCAN_TIME)?
    }

    /// The kinds of a group's version whose objects can be listed.
    pub fn listable(&self, group: &str, version: &str) -> Result<Vec<Kind>, ApiError> {
        let served = self.discover(group, version, Instant::now() + SCAN_TIME)?;
        Ok(served.into_iter().filter(|it| it.can_list).map(|it| it.kind).collect())
    }

    /// All objects of a kind, a page at a time.
    pub fn pages(&self, kind: &Kind) -> impl Iterator<Item = Result<Vec<StoredObject>, ApiError>> {
        let list = List::new(&Query::all(&kind.resource), kind.type_name().version);
        let mut next = Some(String::new());
        std::iter::from_fn(move || {
            let (api, list, after) = (self.api.clone(), list.clone(), next.take()?);
            let page = async move { api.page(&list, &after).await };
            Some(self.worker.wait(page, Instant::now() + SCAN_TIME).flatten().map(|page| {
                next = Some(page.next).filter(|next| !next.is_empty());
                page.objects
            }))
        })
    }

    fn discover(
        &self,
        group: &str,
        version: &str,
        deadline: Instant,
    ) -> Result<Vec<Served>, ApiError> {
        self.worker.wait(
            discovery::kinds(self.api.clone(), group.to_owned(), version.to_owned()),
            deadline,
        )?
    }

    /// Tries the resource's versions in turn. If none is served, its CRD is not installed.
    fn in_served_version<T>(
        &self,
        resource: &Resource,
        mut ask: impl FnMut(&str) -> Result<T, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        let served = || self.served.lock().unwrap_or_else(PoisonError::into_inner);
        let last = served().get(resource).cloned();
        let others = resource.versions().iter().filter(|&version| Some(version) != last.as_ref());
        for version in last.iter().chain(others) {
            match ask(version) {
                Err(ApiError::NotServed) => {}
                Err(error) => return Err(error),
                Ok(answer) => {
                    served().insert(resource.clone(), version.clone());
                    return Ok(Some(answer));
                }
            }
        }
        Ok(None)
    }
}

impl ClusterState for Cluster {
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError> {
        let found = self.in_served_version(query.resource(), |version| {
            let (api, list) = (self.api.clone(), List::new(query, version));
            self.worker.wait(async move { api.all(&list).await }, deadline)?
        })?;
        let mut objects = found.map(|page| page.objects).unwrap_or_default();
        // No URL asks for the objects that have no namespace.
        objects.retain(|object| query.namespace() != Some("") || object.namespace().is_empty());
        Ok(objects)
    }

    fn find_at_once(&self, _: &Query<'_>) -> Option<Vec<StoredObject>> {
        None
    }

    fn find_cached(&self, query: &Query<'_>) -> Option<Vec<StoredObject>> {
        self.watches.as_ref()?.find(query)
    }

    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError> {
        if let Some(known) = self.discovery.recall(of) {
            return Ok(known);
        }
        let mut kinds =
            self.discover(of.group, of.version, deadline)?.into_iter().map(|it| it.kind);
        let kind = kinds.find(|kind| kind.type_name() == of);
        self.discovery.remember(of, kind.clone());
        Ok(kind)
    }

    fn kind_at_once(&self, of: TypeName<'_>) -> Option<Option<Kind>> {
        self.discovery.recall(of)
    }
}

/// The client's own thread, so that it works alike under any runtime and under none.
struct Worker {
    runtime: Option<Runtime>,
    handle: Handle,
}

impl Worker {
    fn start() -> std::io::Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(1).thread_name("doorward-kube").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        deadline: Instant,
    ) -> Result<T, ApiError> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = self.handle.spawn(async move { drop(sender.send(work.await)) });
        let result = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        task.abort();
        result.map_err(|_| ApiError::TooSlow)
    }
}

impl Drop for Worker {
    /// A plain drop waits for the thread, which panics within another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
