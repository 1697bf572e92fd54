//! Which kinds a cluster serves.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};
use std::time::{Duration, Instant};

use doorward_engine::state::StoredObject;
use doorward_object::json::{Document, Json};
use doorward_object::schema::{Kind, Resource, TypeName};
use futures_util::AsyncReadExt;

use crate::batches::Batches;
use crate::error::ApiError;
use crate::list::{group_path, parse};
use crate::session::Sessions;

/// How long a discovered kind is cached. The time is short because a CRD may be replaced by one
/// with another scope. The API server delays the first objects of a new CRD for two seconds, so an
/// answer that is cached for less than that never hides one of them.
const FOUND_FOR: Duration = Duration::from_secs(1);
const MISSING_FOR: Duration = Duration::from_millis(200);

/// A policy may take the kind that it asks for from the object under review.
const MAX_ANSWERS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Served {
    pub kind: Kind,
    pub can_list: bool,
}

pub(crate) struct Discovery {
    sessions: Arc<Sessions>,
    answers: RwLock<HashMap<String, Answer>>,
    batches: Batches<String, Result<Vec<Served>, ApiError>>,
    descriptions: Mutex<HashMap<String, Option<StoredObject>>>,
}

struct Answer {
    kind: Option<Kind>,
    asked: Instant,
    end: Instant,
}

impl Discovery {
    pub fn new(sessions: Arc<Sessions>) -> Self {
        Self {
            sessions,
            answers: RwLock::default(),
            batches: Batches::default(),
            descriptions: Mutex::default(),
        }
    }

    /// Returns the cached answer if it has not expired, or if `is_unchanged` confirms that the
    /// resource has not changed since the API server was asked.
    pub fn recall(
        &self,
        of: TypeName<'_>,
        is_unchanged: impl FnOnce(&Resource, Instant) -> bool,
    ) -> Option<Option<Kind>> {
        let answers = self.answers.read().unwrap_or_else(PoisonError::into_inner);
        let Answer { kind, asked, end } = answers.get(&of.to_string())?;
        let is_valid = Instant::now() < *end
            || kind.as_ref().is_some_and(|kind| is_unchanged(&kind.resource, *asked));
        is_valid.then(|| kind.clone())
    }

    pub fn forget(&self, resource: &Resource) {
        let is_other = |kind: &Kind| !kind.resource.has_kind_of(resource);
        self.answers().retain(|_, answer| answer.kind.as_ref().is_none_or(is_other));
    }

    fn answers(&self) -> RwLockWriteGuard<'_, HashMap<String, Answer>> {
        self.answers.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks the API server, and remembers the answer.
    pub async fn kind(&self, of: TypeName<'_>) -> Result<Option<Kind>, ApiError> {
        let asked = Instant::now();
        let served = self.kinds(of.group, of.version).await?;
        let is_meant =
            |kind: &Kind| [kind.resource.kind(), kind.resource.plural()].contains(&of.kind);
        let kind = served.into_iter().map(|served| served.kind).find(is_meant);
        let end = Instant::now() + if kind.is_some() { FOUND_FOR } else { MISSING_FOR };
        let mut answers = self.answers();
        if answers.len() >= MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(of.to_string(), Answer { kind: kind.clone(), asked, end });
        Ok(kind)
    }

    pub async fn kinds(&self, group: &str, version: &str) -> Result<Vec<Served>, ApiError> {
        let work = kinds(Arc::clone(&self.sessions), group.to_owned(), version.to_owned());
        self.batches.join(group_path(group, version), work).await
    }

    /// Reads a document that changes only when the cluster is upgraded, so it is read only once.
    pub async fn describe(&self, path: String) -> Result<Option<StoredObject>, ApiError> {
        let known = || self.descriptions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = known().get(&path) {
            return Ok(known.clone());
        }
        let found = match get(&self.sessions, &path, &path).await {
            Err(ApiError::NotServed) => None,
            found => Some(StoredObject::copy_of(found?.root())),
        };
        known().insert(path, found.clone());
        Ok(found)
    }

    pub async fn groups(&self) -> Result<Vec<(String, Vec<String>)>, ApiError> {
        let answer = get(&self.sessions, "/apis", "API groups").await?;
        let groups = items(answer.root(), "groups").filter_map(|group| {
            let versions = items(group, "versions")
                .filter_map(|version| Some(version.find_str(&["version"])?.into()));
            Some((group.find_str(&["name"])?.into(), versions.collect()))
        });
        Ok([(String::new(), vec!["v1".to_owned()])].into_iter().chain(groups).collect())
    }
}

async fn get(sessions: &Sessions, path: &str, what: &str) -> Result<Document<'static>, ApiError> {
    let mut bytes = Vec::new();
    sessions.get(path, "list", what).await?.read_to_end(&mut bytes).await?;
    parse(bytes)
}

fn items<'a>(parent: Json<'a>, list: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
    parent.get(list).into_iter().flat_map(Json::items)
}

async fn kinds(
    sessions: Arc<Sessions>,
    group: String,
    version: String,
) -> Result<Vec<Served>, ApiError> {
    let answer = match get(&sessions, &group_path(&group, &version), "API resources").await {
        Err(ApiError::NotServed) => return Ok(Vec::new()),
        answer => answer?,
    };
    let served = items(answer.root(), "resources").filter_map(|resource| {
        let plural = resource.find_str(&["name"]).filter(|name| !name.contains('/'))?;
        let of =
            TypeName { group: &group, version: &version, kind: &resource.find_str(&["kind"])? };
        Some(Served {
            kind: Kind::new(of, &plural, resource.get("namespaced")?.as_bool()?),
            can_list: items(resource, "verbs").any(|verb| verb.as_str().as_deref() == Some("list")),
        })
    });
    Ok(served.collect())
}
