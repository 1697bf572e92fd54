//! The thread that keeps a copy of the cluster's policy objects.
//!
//! Watches bring the objects. The kinds come from discovery, which needs no permission but cannot be
//! watched. Both may wait for the API server, so they must not hold up the thread that reloads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use doorward_engine::settings::{PolicyFormat, SetupError};
use doorward_engine::state::{Query, StoredObject};
use doorward_formats::{ObjectVersions, PolicyObject, format_of_group};
use doorward_kube::policy_objects::WantedKinds;
use doorward_kube::{ApiError, Cluster};
use doorward_object::schema::{Kind, Resource, Watched};

use crate::first_read::patiently;

const INTERVAL: Duration = Duration::from_millis(250);
const DISCOVER_EVERY: Duration = Duration::from_secs(3);

/// How often a kind is listed while it has no watch that is in sync.
const LIST_EVERY: Duration = Duration::from_secs(15);

/// The formats to follow.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Formats {
    /// A start fails if it cannot read these.
    pub required: BTreeSet<PolicyFormat>,
    /// These include the required ones.
    pub all: BTreeSet<PolicyFormat>,
}

/// The objects as they were last seen.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pub objects: Arc<ObjectVersions>,
    /// Whether every kind of the required formats could be read.
    pub is_current: bool,
}

/// Its thread ends when it is dropped.
pub(super) struct Follower(Arc<Mutex<Snapshot>>);

impl Follower {
    /// Returns once it has read the objects.
    pub fn start(cluster: Arc<Cluster>, formats: Formats) -> Result<Self, SetupError> {
        let mut state = State {
            cluster,
            formats,
            kinds: BTreeMap::new(),
            discovered: None,
            undiscovered: None,
            objects: Arc::default(),
        };
        patiently(|_| state.read_now()).map_err(|cause| {
            SetupError::new(format_args!("policy_objects: cannot read them: {cause}"))
        })?;
        let snapshot = Arc::new(Mutex::new(state.snapshot()));
        let shared = Arc::downgrade(&snapshot);
        let follow = move || {
            let mut logged = Vec::new();
            while let Some(shared) = shared.upgrade() {
                state.step();
                state.log_problems(&mut logged);
                *shared.lock().unwrap_or_else(PoisonError::into_inner) = state.snapshot();
                thread::sleep(INTERVAL);
            }
        };
        thread::Builder::new()
            .name("doorward-objects".to_owned())
            .spawn(follow)
            .map_err(SetupError::new)?;
        Ok(Self(snapshot))
    }

    pub fn snapshot(&self) -> Snapshot {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

struct State {
    cluster: Arc<Cluster>,
    formats: Formats,
    kinds: BTreeMap<(String, String), Followed>,
    discovered: Option<Instant>,
    /// Why the last discovery is not complete.
    undiscovered: Option<String>,
    objects: Arc<ObjectVersions>,
}

/// One kind. While it cannot be read, its objects stay as they are.
struct Followed {
    kind: Kind,
    watched: Resource,
    objects: Vec<Arc<PolicyObject>>,
    /// The `resourceVersion`s in the watch's copy, so that it is read only when one has changed.
    versions: Option<Vec<String>>,
    listed: Option<Instant>,
    failure: Option<ApiError>,
    is_discovered: bool,
}

impl State {
    fn read_now(&mut self) -> Result<(), String> {
        self.discovered = None;
        for followed in self.kinds.values_mut().filter(|followed| followed.failure.is_some()) {
            followed.listed = None;
        }
        self.step();
        self.problems()
            .find(|(is_required, _)| *is_required)
            .map_or(Ok(()), |(_, cause)| Err(cause))
    }

    fn step(&mut self) {
        if self.discovered.is_none_or(|last| last.elapsed() >= DISCOVER_EVERY) {
            self.discover();
            self.discovered = Some(Instant::now());
        }
        let mut has_changed = false;
        for followed in self.kinds.values_mut() {
            has_changed |= followed.refresh(&self.cluster);
        }
        // An API server that has just started may not list a kind yet, so only its objects can end it.
        self.kinds.retain(|_, followed| followed.is_discovered || !followed.objects.is_empty());
        if has_changed {
            let all = self.kinds.values().flat_map(|followed| &followed.objects);
            self.objects =
                Arc::new(all.map(|object| (Arc::clone(&object.id), Arc::clone(object))).collect());
        }
    }

    fn discover(&mut self) {
        let found = match self.cluster.policy_kinds(&self.formats.all, WantedKinds::Runnable) {
            Ok(found) => found,
            Err(cause) => return self.undiscovered = Some(cause.to_string()),
        };
        self.undiscovered =
            found.undiscovered.first().map(|(group, cause)| format!("{group}: {cause}"));
        for (key, followed) in &mut self.kinds {
            followed.is_discovered = found.kinds.contains_key(key) || self.undiscovered.is_some();
        }
        for (key, kind) in found.kinds {
            let earlier = self.kinds.remove(&key);
            let followed = match earlier {
                Some(earlier) if earlier.kind == kind => earlier,
                _ => {
                    Followed::new(kind, earlier.map(|earlier| earlier.objects).unwrap_or_default())
                }
            };
            self.kinds.insert(key, followed);
        }
    }

    /// What cannot be read, each with whether it is required.
    fn problems(&self) -> impl Iterator<Item = (bool, String)> {
        let of_kinds = self.kinds.values().filter_map(|followed| {
            let resource = &followed.kind.resource;
            let format = format_of_group(resource.group())?;
            Some((
                self.formats.required.contains(&format),
                format!("{resource}: {}", followed.failure.as_ref()?),
            ))
        });
        let is_required = !self.formats.required.is_empty();
        self.undiscovered.iter().map(move |cause| (is_required, cause.clone())).chain(of_kinds)
    }

    fn log_problems(&self, logged: &mut Vec<(bool, String)>) {
        let problems = Vec::from_iter(self.problems());
        for (is_required, cause) in problems.iter().filter(|problem| !logged.contains(problem)) {
            match is_required {
                true => tracing::error!(cause, "cannot read policy objects; those in force stay"),
                false => tracing::warn!(
                    cause,
                    "cannot read Kubernetes' own policies, so the audit leaves them out"
                ),
            }
        }
        *logged = problems;
    }

    fn snapshot(&self) -> Snapshot {
        let is_current = self.problems().all(|(is_required, _)| !is_required);
        Snapshot { objects: Arc::clone(&self.objects), is_current }
    }
}

impl Followed {
    fn new(kind: Kind, objects: Vec<Arc<PolicyObject>>) -> Self {
        let watched = kind.resource.clone().watching(Watched::default());
        Self {
            kind,
            watched,
            objects,
            versions: None,
            listed: None,
            failure: None,
            is_discovered: true,
        }
    }

    /// Returns whether the objects have changed.
    fn refresh(&mut self, cluster: &Cluster) -> bool {
        // A watch starts only once a list has worked, so that a missing permission is one error.
        let may_watch = self.listed.is_some() && self.failure.is_none();
        if let Some(copy) =
            may_watch.then(|| cluster.followed(&Query::all(&self.watched))).flatten()
        {
            return self.take_copy(&copy);
        }
        self.versions = None;
        if self.listed.is_some_and(|last| last.elapsed() < LIST_EVERY) {
            return false;
        }
        let listed = cluster.policy_objects(&self.kind);
        self.listed = Some(Instant::now());
        self.failure = listed.as_ref().err().cloned();
        listed.is_ok_and(|objects| self.replace(objects))
    }

    fn take_copy(&mut self, copy: &[StoredObject]) -> bool {
        let version = |object: &StoredObject| {
            object
                .json()
                .find_str(&["metadata", "resourceVersion"])
                .unwrap_or_default()
                .into_owned()
        };
        let versions = Some(Vec::from_iter(copy.iter().map(version)));
        if versions == self.versions {
            return false;
        }
        self.versions = versions;
        let read = |object: &StoredObject| {
            Arc::new(PolicyObject::new(self.kind.type_name(), object.json()))
        };
        self.replace(copy.iter().map(read).collect())
    }

    fn replace(&mut self, mut objects: Vec<Arc<PolicyObject>>) -> bool {
        objects.sort_by(|left, right| left.id.cmp(&right.id));
        let has_changed = objects != self.objects;
        if has_changed {
            self.objects = objects;
        }
        has_changed
    }
}
