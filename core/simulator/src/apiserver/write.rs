//! One write to the API server, and the AdmissionReview that it sends about it.

use doorward_object::json::{Document, Json, write_tree};
use doorward_object::review::{Operation, Review};
use serde::Serialize;
use serde_json::{Value, json};

use super::apply::{self, Delivery, Record};
use super::{Applier, Decoded, ManifestError, Served, Way, lifecycle, update};

/// Most objects are smaller, so a text with this much room is not moved as it grows.
const USUAL_BYTES: usize = 4 << 10;

/// A request, with its objects as admission gets them.
pub(crate) struct Write<'k> {
    pub served: &'k Served,
    pub operation: Operation,
    pub object: Option<Value>,
    pub old: Option<Value>,
    /// Whether `old` is an object of the cluster, so that the rules for an update apply.
    pub replaces_stored: bool,
    pub delivery: Delivery,
    pub user: User,
}

/// What a user means to do with a manifest.
pub(crate) struct Intent<'a> {
    /// With `None`, a stored object is updated and any other is created.
    pub operation: Option<Operation>,
    pub applier: Applier,
    /// The manifest that was deployed before. It counts only if there is no stored object.
    pub earlier: Option<Json<'a>>,
    /// Whether the stored object is only an earlier manifest of the input. It may be a copy for another
    /// environment, so the API server's rules against changes do not apply.
    pub follows_copy: bool,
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

/// A request without its objects.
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
    user_info: UserInfo<'a>,
    dry_run: bool,
    options: Options<'a>,
}

#[derive(Serialize)]
struct UserInfo<'a> {
    username: &'a str,
    groups: Vec<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Options<'a> {
    kind: &'a str,
    api_version: &'a str,
}

impl<'k> Write<'k> {
    /// Builds the request that applying a manifest causes. `stored` is the object with the same
    /// name in the cluster, if there is one.
    pub(crate) fn of(
        manifest: &Decoded<'k>,
        stored: Option<Json<'_>>,
        intent: Intent<'_>,
    ) -> Result<Self, ManifestError> {
        let served = manifest.served;
        let earlier = intent
            .earlier
            .filter(|earlier| stored.is_none() && earlier.same_at(manifest.json, &["apiVersion"]));
        let exists = stored.or(earlier).is_some();
        let implied = if exists { Operation::Update } else { Operation::Create };
        let operation = intent.operation.unwrap_or(implied);
        let mut written = manifest.json.to_tree().ok_or(ManifestError::TooDeep)?;
        let applier = intent.applier;
        let mut delivery =
            Delivery { applier, way: applier.way(None), merged: None, lacks_managed_fields: false };
        if operation == Operation::Create {
            let creation = Self::creation(served, manifest.received(written)?, intent.user);
            return Ok(Self { delivery, ..creation });
        }
        let old = match stored {
            Some(stored) => in_version_of(manifest, stored)?,
            // An object that the cluster does not have stands in for its own old version.
            None => once_created(manifest, earlier.unwrap_or(manifest.json))?,
        };
        let has_record = applier != Applier::Verbatim && !intent.follows_copy;
        let record = stored
            .filter(|_| has_record)
            .and_then(|stored| Record::of(stored, &written, delivery.way));
        delivery.way = applier.way(record.as_ref());
        delivery.lacks_managed_fields = has_record
            && record.is_none()
            && delivery.way == Some(Way::ServerSide)
            && stored.is_some_and(|stored| stored.find(&["metadata", "resourceVersion"]).is_some());
        let record = record.or_else(|| Some(Record::Manifest(earlier?.to_tree()?)));
        match &record {
            Some(record) => {
                let way = delivery.way.unwrap_or(Way::ClientSide);
                written = apply::merged(&old, written, record, served, way);
                delivery.merged = Some(Document::parse(text_of(&written))?);
            }
            None => update::keep_fixed_parts(&mut written, &old, served),
        }
        let mut object = manifest.received(written)?;
        if record.is_none() {
            update::keep_assigned(&mut object, &old, served);
        }
        update::inherit(&mut object, &old, served);
        Ok(Self {
            served,
            operation,
            object: (operation != Operation::Delete).then_some(object),
            old: Some(old),
            replaces_stored: exists && !intent.follows_copy,
            delivery,
            user: intent.user,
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
            delivery: Delivery::VERBATIM,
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
            user_info: UserInfo { username: &self.user.name, groups },
            dry_run: false,
            options: Options { kind: options, api_version: "meta.k8s.io/v1" },
        };
        let request = serde_json::to_string(&request).unwrap_or_default();
        let mut review = String::with_capacity(2 * USUAL_BYTES);
        review
            .push_str(r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":"#);
        review.push_str(request.strip_suffix('}').unwrap_or_default());
        for (member, converted, own) in
            [(r#","object":"#, new, &self.object), (r#","oldObject":"#, old, &self.old)]
        {
            review.push_str(member);
            write_tree(&mut review, converted.as_ref().or(own.as_ref()).unwrap_or(&Value::Null));
        }
        Ok(Review(Document::parse(review + "}}")?))
    }
}

/// What the cluster holds after it has created the object from `written`.
fn once_created(manifest: &Decoded<'_>, written: Json<'_>) -> Result<Value, ManifestError> {
    let served = manifest.served;
    let mut object = manifest.with_defaults(written)?;
    lifecycle::begin(&mut object);
    lifecycle::admit(&mut object, served);
    lifecycle::store(&mut object, served, *lifecycle::BEFORE_INPUT);
    // Only a bound claim may grow, and a claim that is in use is bound.
    if served.is("", "PersistentVolumeClaim") {
        object["status"] = json!({"phase": "Bound"});
    }
    Ok(object)
}

/// The stored object in the version of the manifest, with its defaults.
fn in_version_of(manifest: &Decoded<'_>, stored: Json<'_>) -> Result<Value, ManifestError> {
    let served = manifest.served;
    match stored.find_str(&["apiVersion"]) {
        Some(api_version) if api_version != served.kind.type_name().api_version() => {
            served.convert(stored.to_tree().ok_or(ManifestError::TooDeep)?, None)
        }
        _ => manifest.with_defaults(stored),
    }
}

/// Serializes a value as JSON. This is several times as fast as the `Display` of a `Value`.
pub(super) fn text_of(value: &Value) -> String {
    let mut text = String::with_capacity(USUAL_BYTES);
    write_tree(&mut text, value);
    text
}
