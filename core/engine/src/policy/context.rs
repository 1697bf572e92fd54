//! The context of a policy's run, which holds everything that the policy can read.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use doorward_object::field::{Fault, FaultKind, Field, Report, Trail};
use doorward_object::json::{Document, FieldPath, Json, JsonKind, Step};
use doorward_object::review::{MAX_OBJECT_DEPTH, Operation, Request};
use doorward_object::schema::KubernetesVersion;
use doorward_object::work::Account;

use super::{BindingId, Declaration, Lookups};

/// A policy's view of one request.
pub struct Context<'a> {
    request: &'a Request<'a>,
    #[doc(hidden)]
    pub host: Host<'a>,
}

/// All that a policy language needs of the engine, beyond the stable API.
pub struct Host<'a> {
    /// The object, with the mutations so far applied.
    pub object: Option<Json<'a>>,
    /// The declaration of the policy that runs.
    pub declaration: &'a Declaration,
    /// The policy's access to cluster state.
    pub lookups: Lookups<'a>,
    /// The account to which the policy's work is charged.
    pub account: &'a Account<'a>,
    /// Which of the policy's bindings are due.
    pub bindings: Bindings,
    /// Tells which bindings the webhook that was called has, if it does not have all.
    pub has_binding: Option<&'a dyn Fn(BindingId) -> bool>,
    /// Where the policy's findings go.
    pub report: &'a Report,
    /// In a simulation, the API server's decoding.
    pub decoder: Option<&'a dyn Decoder>,
    /// The release of Kubernetes to follow.
    pub version: KubernetesVersion,
    /// Whether some mutation reads Secrets, so that the object may hold their values.
    pub may_hold_secrets: bool,
    /// Whether the policy was found among the manifests, so that nobody has chosen state for it.
    pub is_deployed: bool,
}

/// The decoding that an API server repeats after each mutation of a CEL policy.
pub trait Decoder {
    /// Returns `after` with its defaults, or `None` if it needs none. The error says why `after`
    /// cannot be decoded.
    fn decode(&self, before: Json<'_>, after: Json<'_>)
    -> Result<Option<Document<'static>>, Fault>;
}

/// Which bindings of a CEL policy to run. The denying bindings of all policies run before any
/// binding that does not deny.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Bindings {
    All,
    Denying,
    Others,
}

impl<'a> Context<'a> {
    /// The request: its user, operation and resource.
    pub fn request(&self) -> &'a Request<'a> {
        self.request
    }

    /// The object, with the mutations so far applied. A DELETE has no object, so this then returns
    /// an error.
    pub fn object(&self) -> Result<Field<'a>, Fault> {
        self.readable("object", self.host.object, Trail::ROOT)
    }

    /// The stored object, on UPDATE and DELETE. Its faults are reported below `oldObject`.
    pub fn old_object(&self) -> Result<Field<'a>, Fault> {
        let trail = self.host.report.extend(Trail::ROOT, Step::Member("oldObject".into()));
        self.readable("oldObject", self.request.old_object, trail)
    }

    /// Whether the request only finalizes an object that is being deleted: it changes nothing but
    /// `status`, finalizers, owner references and the metadata that the API server maintains.
    /// Denying such a request makes the object impossible to delete.
    pub fn is_finalizing(&self) -> bool {
        const WOUND_UP: [&str; 6] = [
            "finalizers",
            "ownerReferences",
            "deletionGracePeriodSeconds",
            "generation",
            "managedFields",
            "resourceVersion",
        ];
        let metadata = |object: Option<Json<'a>>| object?.get("metadata");
        self.is_terminating_update()
            && same_but_for(&["metadata", "status"], self.host.object, self.request.old_object)
            && same_but_for(
                &WOUND_UP,
                metadata(self.host.object),
                metadata(self.request.old_object),
            )
    }

    /// Whether the request is an update that leaves the value at the path `members` unchanged. At
    /// that path, an absent value, `null` and `{}` count as equal.
    pub fn is_unchanged(&self, members: &[&str]) -> bool {
        let both = self.host.object.zip(self.request.old_object);
        both.is_some_and(|(new, old)| new.same_at(old, members))
    }

    /// Adds a warning for the user, whatever the verdict.
    pub fn warn(&self, warning: impl Display) {
        self.host.report.findings.borrow_mut().warn(warning, FieldPath::root());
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
            Some(value) => return Ok(Field::new(value, at, self.host.report)),
        };
        Err(Fault::new(FaultKind::Unreadable, FieldPath::root(), problem))
    }
}

#[doc(hidden)]
impl<'a> Context<'a> {
    /// Creates the context of one run of a policy.
    pub fn new(request: &'a Request<'a>, host: Host<'a>) -> Self {
        Self { request, host }
    }

    pub fn is_terminating_update(&self) -> bool {
        let deleted = self.host.object.and_then(|new| new.find(&["metadata", "deletionTimestamp"]));
        self.request.operation() == Some(Operation::Update)
            && self.request.old_object.is_some()
            && deleted.is_some_and(|time| !time.is_null())
    }

    /// Marks the policy as skipped although its rules matched. `reason` is called only if an
    /// explanation was requested.
    pub fn skip(&self, reason: impl FnOnce() -> String) {
        let reason = if self.host.report.explains { reason() } else { String::new() };
        self.host.report.skip_reason.replace(Some(reason));
    }

    /// Charges in advance for work that cannot be interrupted. Fails if the work exceeds this
    /// attempt's allowance and can be retried with a larger one on another thread.
    pub fn expect_effort(&self, units: usize) -> Result<(), Fault> {
        match self.host.account.add_effort(units) {
            Err(what) if self.host.account.retries_after(what) => Err(Fault::repeated()),
            _ => Ok(()),
        }
    }
}

fn same_but_for(names: &[&str], left: Option<Json<'_>>, right: Option<Json<'_>>) -> bool {
    let [left, right] = [left, right].map(|object| {
        let members = object.into_iter().flat_map(Json::members);
        BTreeMap::from_iter(
            members.filter(|(name, value)| !names.contains(&&**name) && !value.is_null()),
        )
    });
    left.keys().eq(right.keys()) && left.values().zip(right.values()).all(|(a, b)| a.same_as(*b))
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("request", self.request).finish_non_exhaustive()
    }
}
