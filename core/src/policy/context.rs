//! Everything that a policy may know.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::time::Instant;

use super::{Declaration, Fault, FaultKind, Field, Report, Trail};
use crate::engine::Lookup;
use crate::json::{Json, JsonKind};
use crate::path::{FieldPath, Step};
use crate::review::{MAX_OBJECT_DEPTH, Operation, Request};
use crate::state::{ClusterState, Query, StoredObject};

/// Whether the calling thread may wait for cluster state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Waiting {
    Allowed,
    /// It serves other connections too. A request that must wait is run again elsewhere.
    NotHere,
}

/// One request's access to cluster state.
pub(crate) struct Lookups<'a> {
    pub source: Option<&'a dyn ClusterState>,
    pub waiting: Waiting,
    pub deadline: Instant,
    pub must_wait: Cell<bool>,
    pub made: RefCell<Vec<Lookup>>,
}

/// A policy's view of one request.
pub struct Context<'a> {
    pub(crate) request: &'a Request<'a>,
    /// With the mutations so far.
    pub(crate) object: Option<Json<'a>>,
    pub(crate) declaration: &'a Declaration,
    pub(crate) lookups: &'a Lookups<'a>,
    pub(crate) report: &'a Report,
}

impl<'a> Context<'a> {
    /// Who does what to which resource.
    pub fn request(&self) -> &'a Request<'a> {
        self.request
    }

    /// The object, with the mutations so far. On DELETE there is none, which is an error.
    pub fn object(&self) -> Result<Field<'a>, Fault> {
        self.readable("object", self.object, Trail::ROOT)
    }

    /// The stored object, on UPDATE and DELETE. Its faults are reported below `oldObject`.
    pub fn old_object(&self) -> Result<Field<'a>, Fault> {
        let trail = self.report.extend(Trail::ROOT, Step::Member("oldObject".into()));
        self.readable("oldObject", self.request.old_object, trail)
    }

    /// Whether this updates an object that is being deleted and leaves its `spec` and annotations
    /// as they are. That is how finalizers are removed, so denying it makes an object undeletable.
    pub fn is_finalizing(&self) -> bool {
        self.is_terminating_update()
            && self.is_unchanged(&["spec"])
            && self.is_unchanged(&["metadata", "annotations"])
    }

    pub(crate) fn is_terminating_update(&self) -> bool {
        let deleted = self.object.and_then(|new| new.find(&["metadata", "deletionTimestamp"]));
        self.request.operation() == Some(Operation::Update)
            && self.request.old_object.is_some()
            && deleted.is_some_and(|time| !time.is_null())
    }

    pub(crate) fn is_unchanged(&self, members: &[&str]) -> bool {
        let both = self.object.zip(self.request.old_object);
        both.is_some_and(|(new, old)| new.same_at(old, members))
    }

    /// Tells the user something, whatever the verdict.
    pub fn warn(&self, warning: impl Display) {
        self.report.findings.borrow_mut().warn(warning);
    }

    /// Looks up objects of a resource that the policy has declared.
    ///
    /// If the engine has no source of state, nothing is found and the user is warned.
    pub fn find(&self, query: &Query<'_>) -> Result<Vec<StoredObject>, Fault> {
        let resource = query.resource();
        if !self.declaration.reads.contains(resource) {
            return Err(Fault::failed(format!("the policy reads {resource} without declaring it")));
        }
        if !self.knows_cluster() {
            self.warn(format_args!(
                "rules that depend on the cluster's {resource} are incomplete, because no source \
                 of cluster state is configured"
            ));
        }
        self.find_quietly(query)
    }

    /// Whether an object that is not found does not exist.
    pub(crate) fn knows_cluster(&self) -> bool {
        self.lookups.source.is_some_and(ClusterState::is_complete)
    }

    pub(crate) fn find_quietly(&self, query: &Query<'_>) -> Result<Vec<StoredObject>, Fault> {
        let (resource, lookups) = (query.resource(), self.lookups);
        let Some(source) = lookups.source else { return Ok(Vec::new()) };
        let started = Instant::now();
        let found = match source.find_at_once(query) {
            Some(objects) => Ok(objects),
            None if lookups.waiting == Waiting::NotHere => {
                lookups.must_wait.set(true);
                return Err(Fault::failed("the lookup is put off"));
            }
            None => source.find(query, lookups.deadline),
        };
        lookups.made.borrow_mut().push(Lookup {
            resource: resource.clone(),
            succeeded: found.is_ok(),
            duration: started.elapsed(),
        });
        found.map_err(|error| Fault::failed(format!("cannot read {resource}: {error}")))
    }

    fn readable(&self, name: &str, value: Option<Json<'a>>, at: Trail) -> Result<Field<'a>, Fault> {
        let problem = match value {
            None => format!("the request has no {name}"),
            Some(value) if value.kind() != JsonKind::Object => {
                format!("the request's {name} must be an object, not {}", value.kind())
            }
            Some(_) if self.request.is_too_deep => {
                format!("the request is nested more than {MAX_OBJECT_DEPTH} levels deep")
            }
            Some(value) => return Ok(Field::new(value, at, self.report)),
        };
        Err(Fault::new(FaultKind::Unreadable, FieldPath::root(), problem))
    }
}
