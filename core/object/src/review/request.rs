//! The envelope of a request.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{MAX_OBJECT_DEPTH, Review, ReviewError, ReviewVersion, Workload};
use crate::json::{Json, JsonKind};
use crate::text;

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// The request has an object and no old object.
    Create,
    /// The request has both an object and an old object.
    Update,
    /// The request has only an old object.
    Delete,
    /// `exec`, `attach` and the like. The object holds their options.
    Connect,
}

impl Operation {
    /// Its name on the wire.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

#[doc(hidden)]
impl Operation {
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];
}

/// The `request` of an AdmissionReview. A string that the request omits reads as `""`.
pub struct Request<'a> {
    #[doc(hidden)]
    pub review_version: ReviewVersion,
    uid: Cow<'a, str>,
    operation: Option<Operation>,
    group: Cow<'a, str>,
    version: Cow<'a, str>,
    resource: Cow<'a, str>,
    subresource: Cow<'a, str>,
    kind: Option<Json<'a>>,
    namespace: Option<Json<'a>>,
    name: Option<Json<'a>>,
    #[doc(hidden)]
    pub object: Option<Json<'a>>,
    #[doc(hidden)]
    pub old_object: Option<Json<'a>>,
    #[doc(hidden)]
    pub is_too_deep: bool,
    /// The whole request. The other fields are read from it only when they are asked for.
    json: Json<'a>,
}

impl<'a> Request<'a> {
    /// The id of this call.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// The operation, or `None` if it is missing or unknown. Such a request matches no policy.
    pub fn operation(&self) -> Option<Operation> {
        self.operation
    }

    /// The resource's API group.
    pub fn api_group(&self) -> &str {
        &self.group
    }

    /// The resource's version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The resource, such as `pods`.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The subresource, such as `status`.
    pub fn subresource(&self) -> &str {
        &self.subresource
    }

    /// The object's kind.
    pub fn kind(&self) -> Cow<'a, str> {
        self.kind.and_then(|kind| kind.find_str(&["kind"])).unwrap_or_default()
    }

    /// The object's namespace. For a Namespace, its own name.
    pub fn namespace(&self) -> Cow<'a, str> {
        self.given_or_in_metadata(self.namespace, "namespace")
    }

    /// The object's name. In a collection delete it comes from the old object's metadata. It is
    /// empty if the name has yet to be generated.
    pub fn name(&self) -> Cow<'a, str> {
        self.given_or_in_metadata(self.name, "name")
    }

    /// The name of the user who made the request.
    pub fn user(&self) -> Cow<'a, str> {
        self.json.find_str(&["userInfo", "username"]).unwrap_or_default()
    }

    /// The groups of the user who made the request.
    pub fn user_groups(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let groups = self.json.find(&["userInfo", "groups"]);
        groups.into_iter().flat_map(Json::items).filter_map(Json::as_str)
    }

    /// The whole request as it was sent.
    pub fn json(&self) -> Json<'a> {
        self.json
    }

    fn given_or_in_metadata(&self, given: Option<Json<'a>>, member: &str) -> Cow<'a, str> {
        let given = given.and_then(Json::as_str).filter(|text| !text.is_empty());
        given.or_else(|| self.metadata()?.find_str(&[member])).unwrap_or_default()
    }
}

#[doc(hidden)]
impl<'a> Request<'a> {
    pub fn read(review: &'a Review<'a>) -> Result<Self, ReviewError> {
        let refuse = |problem: &str| ReviewError::NotAReview(problem.to_owned());
        let review_version = version_of(review.0.root()).map_err(ReviewError::NotAReview)?;
        let json = review.0.root().get("request").filter(|json| json.kind() == JsonKind::Object);
        let json = json.ok_or_else(|| refuse("it has no request object"))?;
        let [uid, operation, resource, subresource, kind, namespace, name, object, old_object] =
            json.pick([
                "uid",
                "operation",
                "resource",
                "subResource",
                "kind",
                "namespace",
                "name",
                "object",
                "oldObject",
            ]);
        let text = |value: Option<Json<'a>>| value.and_then(Json::as_str).unwrap_or_default();
        let [group, version, resource] = resource
            .map_or([None; 3], |resource| resource.pick(["group", "version", "resource"]))
            .map(text);
        let uid = Some(text(uid)).filter(|uid| !uid.is_empty());
        let operation = text(operation);
        Ok(Self {
            review_version,
            uid: uid.ok_or_else(|| refuse("request.uid must be a string that is not empty"))?,
            operation: Operation::ALL.into_iter().find(|known| known.as_str() == operation),
            group,
            version,
            resource,
            subresource: text(subresource),
            kind,
            namespace,
            name,
            object: object.filter(|object| !object.is_null()),
            old_object: old_object.filter(|object| !object.is_null()),
            // The review and its request add two levels around the object.
            is_too_deep: review.0.root().is_deeper_than(MAX_OBJECT_DEPTH + 2),
            json,
        })
    }

    pub fn is_for_namespace(&self) -> bool {
        self.resource == "namespaces" && self.group.is_empty()
    }

    /// Whether the object lies in a namespace.
    pub fn is_namespaced(&self) -> bool {
        !self.is_for_namespace() && !self.namespace().is_empty()
    }

    /// The name, or else the prefix from which one will be generated.
    pub fn name_or_prefix(&self) -> Cow<'a, str> {
        let name = Some(self.name()).filter(|name| !name.is_empty());
        name.or_else(|| self.metadata()?.find_str(&["generateName"])).unwrap_or_default()
    }

    /// The metadata of the object, or on DELETE that of the old object.
    pub fn metadata(&self) -> Option<Json<'a>> {
        self.object.or(self.old_object)?.get("metadata")
    }

    pub fn workloads(&self) -> Vec<Workload> {
        Workload::chain(&self.group, &self.resource, &self.name(), self.metadata())
    }
}

/// Leaves out the objects, since they may be Secrets.
impl std::fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Request({self})")
    }
}

/// Formats the request the way a rule is shown: `CREATE of pods (v1)`.
impl std::fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operation = self.operation.map_or("an unknown operation", Operation::as_str);
        let Self { group, version, resource, subresource, .. } = self;
        let slash = |beside: &str| if beside.is_empty() { "" } else { "/" };
        let inner = slash(subresource);
        let outer = slash(group);
        write!(f, "{operation} of {resource}{inner}{subresource} ({group}{outer}{version})")
    }
}

fn version_of(review: Json<'_>) -> Result<ReviewVersion, String> {
    if review.kind() != JsonKind::Object {
        return Err(format!("expected an object, found {}", review.kind()));
    }
    let shown = |value: Option<Cow<'_, str>>| {
        value.map_or("missing".to_owned(), |value| text::quoted(&text::shortened(&value, 64)))
    };
    let kind = review.find_str(&["kind"]);
    if kind.as_deref() != Some("AdmissionReview") {
        return Err(format!("its kind is {}", shown(kind)));
    }
    let given = review.find_str(&["apiVersion"]);
    let is_given = |known: &ReviewVersion| given.as_deref() == Some(known.api_version());
    ReviewVersion::ALL.into_iter().find(is_given).ok_or_else(|| {
        let known = text::one_of(ReviewVersion::ALL.map(ReviewVersion::api_version));
        format!("its apiVersion is {}; expected {known}", shown(given))
    })
}
