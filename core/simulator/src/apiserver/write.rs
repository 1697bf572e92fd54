//! One write to the API server, and the AdmissionReview that it sends about it.

use doorward_object::json::{Document, Json};
use doorward_object::review::{Operation, Review};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Decoded, ManifestError, Served, lifecycle, update};

/// A request, with its objects as admission gets them.
pub(crate) struct Write<'k> {
    pub served: &'k Served,
    pub operation: Operation,
    pub object: Option<Value>,
    pub old: Option<Value>,
    /// Whether `old` is an object of the cluster, so that the rules for an update apply.
    pub replaces_stored: bool,
    pub user: User,
}

/// Who sends a request.
pub(crate) struct User {
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
struct Named<'a> {
    group: &'a str,
    version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: &'a str,
    kind: Named<'a>,
    resource: Named<'a>,
    request_kind: Named<'a>,
    request_resource: Named<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a Value>,
    operation: Operation,
    user_info: Value,
    object: Option<&'a Value>,
    old_object: Option<&'a Value>,
    dry_run: bool,
    options: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'a str,
    kind: &'a str,
    request: Request<'a>,
}

impl<'k> Write<'k> {
    /// Builds the request that applying a manifest causes. `stored` is the object with the same
    /// name in the cluster, if there is one. Unless `operation` is given, the request updates that
    /// object, or else creates a new one.
    pub(crate) fn of(
        manifest: &Decoded<'k>,
        stored: Option<Json<'_>>,
        operation: Option<Operation>,
        user: User,
    ) -> Result<Self, ManifestError> {
        let served = manifest.served;
        let implied = if stored.is_some() { Operation::Update } else { Operation::Create };
        let operation = operation.unwrap_or(implied);
        let mut object = manifest.with_defaults(manifest.json)?;
        if operation == Operation::Create {
            return Ok(Self::creation(served, object, user));
        }
        let old = match stored {
            Some(stored)
                if stored
                    .find_str(&["apiVersion"])
                    .is_none_or(|api_version| object["apiVersion"] == *api_version) =>
            {
                manifest.with_defaults(stored)?
            }
            Some(stored) => {
                served.convert(stored.to_tree().ok_or(ManifestError::TooDeep)?, None)?
            }
            // An object that the cluster does not have stands in for its own old version.
            None => {
                let mut itself = object.clone();
                lifecycle::begin(&mut itself);
                lifecycle::admit(&mut itself, served);
                lifecycle::store(&mut itself, served, *lifecycle::BEFORE_INPUT);
                itself
            }
        };
        update::inherit(&mut object, manifest.json, &old, served);
        let object = (operation != Operation::Delete).then_some(object);
        Ok(Self {
            served,
            operation,
            object,
            old: Some(old),
            replaces_stored: stored.is_some(),
            user,
        })
    }

    pub(super) fn creation(served: &'k Served, mut object: Value, user: User) -> Self {
        lifecycle::begin(&mut object);
        Self {
            served,
            operation: Operation::Create,
            object: Some(object),
            old: None,
            replaces_stored: false,
            user,
        }
    }

    /// The review of this write, with its objects converted to `version` if that is given.
    pub(super) fn review(
        &self,
        version: Option<&Served>,
    ) -> Result<Review<'static>, ManifestError> {
        let plural = self.served.kind.resource.plural();
        let [(kind, resource), (request_kind, request_resource)] =
            [version.unwrap_or(self.served), self.served].map(|served| {
                let of = served.kind.type_name();
                let kind = Named {
                    group: of.group,
                    version: of.version,
                    kind: Some(of.kind),
                    resource: None,
                };
                (kind, Named { kind: None, resource: Some(plural), ..kind })
            });
        let [new, old] =
            [&self.object, &self.old].map(|object| Some(version?.convert(object.clone()?, None)));
        let new = new.transpose()?;
        let old = old.transpose()?;
        let metadata =
            &self.object.as_ref().or(self.old.as_ref()).unwrap_or(&Value::Null)["metadata"];
        let mut groups = Vec::from_iter(self.user.groups.iter().map(String::as_str));
        if !groups.contains(&"system:authenticated") {
            groups.push("system:authenticated");
        }
        let options = match self.operation {
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            _ => "CreateOptions",
        };
        let request = Request {
            uid: "simulated",
            kind,
            resource,
            request_kind,
            request_resource,
            name: metadata.get("name"),
            namespace: metadata.get(if plural == "namespaces" { "name" } else { "namespace" }),
            operation: self.operation,
            user_info: json!({"username": self.user.name, "groups": groups}),
            object: new.as_ref().or(self.object.as_ref()),
            old_object: old.as_ref().or(self.old.as_ref()),
            dry_run: false,
            options: json!({"kind": options, "apiVersion": "meta.k8s.io/v1"}),
        };
        let review =
            Envelope { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", request };
        Ok(Review(Document::parse(text_of(&review))?))
    }
}

/// Serializes a value as JSON. This is several times as fast as the `Display` of a `Value`.
pub(super) fn text_of(value: &impl Serialize) -> String {
    // Most objects fit, so that the text is not moved as it grows.
    let mut text = Vec::with_capacity(4 << 10);
    serde_json::to_writer(&mut text, value)
        .ok()
        .and_then(|()| String::from_utf8(text).ok())
        .unwrap_or_default()
}
