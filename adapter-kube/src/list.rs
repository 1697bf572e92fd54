//! List requests: builds their URLs, and reads the answers without buffering a whole page.

use std::fmt::{Display, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use doorward_engine::state::{Query, StoredObject};
use doorward_object::json::Document;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Resource, TypeName};
use futures_util::{AsyncBufRead, AsyncBufReadExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use crate::error::ApiError;
use crate::session::Sessions;
use crate::splitter::Splitter;

const PAGE_SIZE: usize = 500;

/// An answer that has begun and then stalls for this long has lost its connection.
const STALL_TIME: Duration = Duration::from_secs(10);

/// A [`Query`] that owns its parts, so that it can go to another thread.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct OwnedQuery {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Option<LabelSelector>,
}

impl OwnedQuery {
    pub fn new(query: &Query<'_>) -> Self {
        Self {
            resource: query.resource().clone(),
            namespace: query.namespace().map(str::to_owned),
            name: query.name().map(str::to_owned),
            selector: query.selector().cloned(),
        }
    }

    pub fn borrowed(&self) -> Query<'_> {
        let mut query = Query::all(&self.resource);
        query = self.namespace.as_deref().map_or(query, |namespace| query.in_namespace(namespace));
        query = self.name.as_deref().map_or(query, |name| query.named(name));
        self.selector.as_ref().map_or(query, |selector| query.selecting(selector))
    }
}

/// A query in one version of its resource.
#[derive(Clone)]
pub(crate) struct List {
    sessions: Arc<Sessions>,
    /// The URL's path and query. It ends in `?` or `&`, so that a parameter can be appended.
    path: String,
    resource: String,
    /// For a watched resource, the start of an object up to and with its `apiVersion` and `kind`.
    typed_start: Option<String>,
}

impl List {
    /// A single object is requested with a field selector on its name, so that RBAC needs to grant
    /// only `list` and not `get`.
    pub fn new(sessions: &Arc<Sessions>, query: &Query<'_>, version: &str) -> Self {
        let resource = query.resource();
        let mut path = group_path(resource.group(), version);
        if let Some(namespace) = query.namespace().filter(|namespace| !namespace.is_empty()) {
            let _ = write!(path, "/namespaces/{}", encoded(namespace));
        }
        let _ = write!(path, "/{}?", resource.plural());
        if let Some(name) = query.name() {
            let escaped = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
            let _ = write!(path, "fieldSelector=metadata.name%3D{}&", encoded(&escaped));
        }
        if let Some(selector) = query.selector() {
            let _ = write!(path, "labelSelector={}&", encoded(&selector.to_string()));
        }
        let of = TypeName { group: resource.group(), version, kind: resource.kind() };
        let typed_start = resource.watched().map(|_| {
            let [api_version, kind] = [&*of.api_version(), of.kind].map(serde_json::Value::from);
            format!(r#"{{"apiVersion":{api_version},"kind":{kind},"#)
        });
        Self { sessions: Arc::clone(sessions), path, resource: resource.to_string(), typed_start }
    }

    /// An API server leaves `apiVersion` and `kind` out of the items of a built-in kind, but not out
    /// of a watch's events. A watched object must look the same whichever of the two brought it.
    fn store(&self, item: Vec<u8>) -> Result<StoredObject, ApiError> {
        let mut document = parse(item)?;
        let root = document.root();
        if let Some(start) = &self.typed_start
            && root.get("kind").is_none()
            && root.get("metadata").is_some()
        {
            document = parse([start, &root.raw()[1..]].concat().into_bytes())?;
        }
        // Store a copy, because a parsed document has spare capacity and its copy has none.
        Ok(StoredObject::copy_of(document.root()))
    }

    /// Returns a reader for the list. No request is sent until the reader is asked for objects.
    pub fn read(&self) -> Reader {
        let next_page = Some(String::new());
        let version = String::new();
        Reader {
            list: self.clone(),
            page: None,
            next_page,
            version,
            received: 0,
            outlives_expiry: false,
        }
    }

    /// Streams the changes after the `resourceVersion` `version`, one event per line, for `time`.
    pub async fn watch(
        &self,
        version: &str,
        time: Duration,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, ApiError> {
        let path = format!(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            self.path,
            time.as_secs(),
            encoded(version)
        );
        self.sessions.get(&path, "watch", &self.resource).await
    }
}

/// One pass over a list. No `resourceVersion` is sent, so the API server does a consistent read.
pub(crate) struct Reader {
    list: List,
    page: Option<(Pin<Box<dyn AsyncBufRead + Send>>, Splitter)>,
    /// The `continue` token of the page to ask for next.
    next_page: Option<String>,
    /// The list's `resourceVersion`, once a page is read.
    pub version: String,
    /// The number of bytes of JSON received so far.
    pub received: usize,
    /// Whether to go on after the list has expired, although its pages are then from different times.
    pub outlives_expiry: bool,
}

impl Reader {
    /// Reads the next bytes and returns the objects that they complete, which may be an empty list.
    /// Returns `None` at the end of the list.
    pub async fn next(&mut self) -> Result<Option<Vec<StoredObject>>, ApiError> {
        let (mut body, mut splitter) = match (self.page.take(), self.next_page.take()) {
            (Some(page), _) => page,
            (None, Some(token)) => (self.request(&token).await?, Splitter::default()),
            (None, None) => return Ok(None),
        };
        let bytes = timeout(STALL_TIME, body.fill_buf()).await??;
        let length = bytes.len();
        if length == 0 {
            self.end_page(splitter)?;
            return Ok(self.is_between_pages().then(Vec::new));
        }
        let store = |item| self.list.store(item);
        let objects =
            splitter.feed(bytes).into_iter().map(store).collect::<Result<_, ApiError>>()?;
        body.consume_unpin(length);
        self.received += length;
        self.page = Some((body, splitter));
        Ok(Some(objects))
    }

    /// Whether the next call of `next` will request a new page.
    pub fn is_between_pages(&self) -> bool {
        self.next_page.is_some()
    }

    async fn request(
        &mut self,
        token: &str,
    ) -> Result<Pin<Box<dyn AsyncBufRead + Send>>, ApiError> {
        let List { sessions, path, resource, .. } = &self.list;
        let page = |token: &str| format!("{path}limit={PAGE_SIZE}&continue={}", encoded(token));
        Ok(Box::pin(match sessions.get(&page(token), "list", resource).await {
            Err(ApiError::Expired(token)) if self.outlives_expiry => {
                sessions.get(&page(&token), "list", resource).await?
            }
            answer => answer?,
        }))
    }

    fn end_page(&mut self, splitter: Splitter) -> Result<(), ApiError> {
        let envelope = parse(splitter.into_envelope())?;
        if envelope.root().get("items").is_none() {
            return Err(ApiError::unusable("the answer is not a list"));
        }
        let metadata = |name| envelope.root().find_str(&["metadata", name]).map(String::from);
        self.next_page = metadata("continue").filter(|token| !token.is_empty());
        self.version = metadata("resourceVersion").unwrap_or_default();
        Ok(())
    }
}

pub(crate) fn parse(bytes: Vec<u8>) -> Result<Document<'static>, ApiError> {
    let not_json =
        |error: &dyn Display| ApiError::Unusable(format!("the answer is not JSON: {error}"));
    let text = String::from_utf8(bytes).map_err(|error| not_json(&error))?;
    Document::parse(text).map_err(|error| not_json(&error))
}

const IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');

/// Returns the URL path of a group and version. Both are escaped, as they may come from a manifest.
pub(crate) fn group_path(group: &str, version: &str) -> String {
    let group = utf8_percent_encode(group, IN_NAME);
    let version = utf8_percent_encode(version, IN_NAME);
    match group.to_string().as_str() {
        "" => format!("/api/{version}"),
        group => format!("/apis/{group}/{version}"),
    }
}

fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}
