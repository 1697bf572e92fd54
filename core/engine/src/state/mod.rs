//! What policies may know of the cluster, whichever source it comes from.

mod index;
mod memory;
mod object;

use std::future::ready;
use std::pin::Pin;
use std::time::{Duration, Instant};

use doorward_object::kubernetes::LabelSelector;
use doorward_object::schema::{Kind, KubernetesVersion, Resource, TypeName};
use doorward_object::text;

pub use memory::MemoryState;
pub use object::StoredObject;

/// Which objects of a resource to find.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    resource: &'a Resource,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    selector: Option<&'a LabelSelector>,
}

impl<'a> Query<'a> {
    /// Every object of the resource, in all namespaces.
    pub fn all(resource: &'a Resource) -> Self {
        Self { resource, namespace: None, name: None, selector: None }
    }

    /// Restricts the query to objects in this namespace.
    #[must_use]
    pub fn in_namespace(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Restricts the query to objects with this name.
    #[must_use]
    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }
}

/// Identifies a query, so that its answer can be shared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QueryKey {
    names: [Option<String>; 4],
    selector: Option<String>,
    versions: Vec<String>,
}

/// Why a lookup failed. The message appears in the denial.
pub type StateError = Box<dyn std::error::Error + Send + Sync>;

/// The error of a lookup that hit one of Doorward's own limits, although the API server might have
/// answered. No `failurePolicy` ignores such a failure.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct OwnLimit(pub StateError);

/// A lookup that is under way. It resolves by its deadline, and dropping it cancels the work.
pub type Pending<T> = Pin<Box<dyn Future<Output = Result<T, StateError>> + Send + 'static>>;

/// A source of cluster state.
pub trait ClusterState: Send + Sync {
    /// Finds the objects. This may block the thread, but not past `deadline`.
    fn find(&self, query: &Query<'_>, deadline: Instant) -> Result<Vec<StoredObject>, StateError>;

    /// Starts the same lookup as [`Self::find`], and returns a future for it. A source that can
    /// block must override this, so that the work goes on whether or not the caller is awaiting it.
    fn start_find(&self, query: &Query<'_>, deadline: Instant) -> Pending<Vec<StoredObject>> {
        Box::pin(ready(self.find(query, deadline)))
    }

    /// The objects, if they are known without waiting.
    fn try_find(&self, query: &Query<'_>) -> Option<Vec<StoredObject>>;

    /// The objects as a watch last saw them, if that answer can be trusted. This never blocks.
    fn find_cached(&self, _query: &Query<'_>) -> Option<Vec<StoredObject>> {
        None
    }

    /// Discovers the resource and scope of a custom kind, if the cluster has the kind. `of` may
    /// name it by its resource instead. This may block the thread, but not past `deadline`.
    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError>;

    /// Starts the same lookup as [`Self::kind`], under the same rules as [`Self::start_find`].
    fn start_kind(&self, of: TypeName<'_>, deadline: Instant) -> Pending<Option<Kind>> {
        Box::pin(ready(self.kind(of, deadline)))
    }

    /// The kind, if it is known without waiting.
    fn try_kind(&self, of: TypeName<'_>) -> Option<Option<Kind>>;

    /// Reads a document in which a live cluster describes itself, such as `/version`. Returns `None`
    /// if there is no such document. This may block the thread, but not past `deadline`.
    fn describe(
        &self,
        _path: &str,
        _deadline: Instant,
    ) -> Result<Option<StoredObject>, StateError> {
        Ok(None)
    }

    /// Returns the error if the source lacks the permission to find these objects. This may block
    /// the thread, but not past `deadline`.
    fn refusal_of(&self, _query: &Query<'_>, _deadline: Instant) -> Option<StateError> {
        None
    }

    /// Whether the source covers a whole cluster, so that an object that is not found does not
    /// exist.
    fn is_complete(&self) -> bool {
        true
    }

    /// Whether a test of Kyverno or of gator has made the cluster up. Those tools invent no Namespace,
    /// and exclude no request.
    fn is_made_up(&self) -> bool {
        false
    }

    /// The whole inventory, if a test of gator has made it up. That tool syncs every kind.
    fn made_up_objects(&self) -> Option<Vec<StoredObject>> {
        None
    }

    /// Whether the source knows the kinds that have no objects too, as only an API server does.
    fn knows_every_kind(&self) -> bool {
        false
    }

    /// Whether a source that is not complete has objects that the user gave as state, as a test
    /// does.
    fn has_given_objects(&self) -> bool {
        false
    }
}

/// Asks a source for its release of Kubernetes. Only a live cluster has one.
pub fn version_of(source: &dyn ClusterState) -> Result<Option<KubernetesVersion>, String> {
    // The wait is short, because a server must start even while the API server is away.
    let answer =
        source.describe("/version", Instant::now() + Duration::from_secs(3)).map_err(|cause| {
            let note = format!(
                "Kubernetes {} is assumed, because the cluster did not tell its version: {cause}",
                KubernetesVersion::DEFAULT
            );
            text::printable(&note).into_owned()
        })?;
    Ok(answer.and_then(|answer| answer.json().find_str(&["gitVersion"])?.parse().ok()))
}

#[doc(hidden)]
impl<'a> Query<'a> {
    /// A key that is equal for two queries about the same objects, whatever API versions they ask
    /// for.
    pub fn subject(&self) -> QueryKey {
        let names =
            [Some(self.resource.group()), Some(self.resource.kind()), self.namespace, self.name];
        QueryKey {
            names: names.map(|names| names.map(str::to_owned)),
            selector: self.selector.map(ToString::to_string),
            versions: Vec::new(),
        }
    }

    /// A key that is equal for two queries that get the same answer.
    pub fn key(&self) -> QueryKey {
        QueryKey { versions: self.resource.versions().to_vec(), ..self.subject() }
    }

    /// Restricts the query to objects whose labels match `selector`.
    #[must_use]
    pub fn selecting(self, selector: &'a LabelSelector) -> Self {
        Self { selector: (!selector.is_empty()).then_some(selector), ..self }
    }

    /// Returns the same query without its label selector.
    #[must_use]
    pub fn without_selector(self) -> Self {
        Self { selector: None, ..self }
    }

    /// The resource asked for.
    pub fn resource(&self) -> &'a Resource {
        self.resource
    }

    /// The namespace asked for, if any.
    pub fn namespace(&self) -> Option<&'a str> {
        self.namespace
    }

    /// The name asked for, if any.
    pub fn name(&self) -> Option<&'a str> {
        self.name
    }

    /// The selector asked for, unless it selects everything.
    pub fn selector(&self) -> Option<&'a LabelSelector> {
        self.selector
    }
}
