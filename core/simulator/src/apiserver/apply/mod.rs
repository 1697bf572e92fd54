//! What becomes of a manifest on its way to the API server, which depends on the tool that applies it.
//!
//! `record` reads what a stored object tells of the earlier manifest, and `merge` lays the new one over
//! the stored object. `places` leads the findings about the result back to the manifest. `refusals` has
//! what only one way of applying refuses.

mod merge;
mod places;
mod record;
mod refusals;

use doorward_object::json::{FieldPath, Step};
use doorward_object::schema::Schema;
use serde_json::Value;

pub(super) use merge::merged;
pub(super) use record::Record;
pub(crate) use refusals::Delivery;

use super::Served;

/// The annotation in which a client-side apply keeps a copy of the manifest.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What sends the manifests to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applier {
    /// Each manifest is the whole object of its request, as in a test.
    Verbatim,
    /// Any tool. A stored object may tell which way it takes.
    Unknown,
    /// Helm, whose way depends on its release and on what drives it.
    Helm,
    /// A tool that is known to take this way.
    Applies(Way),
}

/// Where a manifest is merged into the stored object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The tool computes a patch, as `kubectl apply` does by default.
    ClientSide,
    /// The API server merges, and keeps track of who has set each field.
    ServerSide,
}

impl Applier {
    /// Adds what the user has said of all manifests to what is known of some.
    pub(crate) fn or(self, general: Self) -> Self {
        match (self, general) {
            (Self::Applies(_), _) | (Self::Helm, Self::Unknown) => self,
            _ => general,
        }
    }

    /// The way of one object, if it is known. A stored object tells only how it was applied last time.
    pub(super) fn way(self, record: Option<&Record>) -> Option<Way> {
        match self {
            Self::Verbatim => None,
            Self::Unknown | Self::Helm => record?.way(),
            Self::Applies(way) => Some(way),
        }
    }
}

/// Whether a server-side apply drops this unknown field in silence, as it does in an object for which
/// the CRD lists no fields at all.
pub(crate) fn is_dropped_in_silence(field: &FieldPath, served: &Served) -> bool {
    let Some((_, parents)) = field.0.split_last() else { return false };
    let parent = parents.iter().try_fold(schema_of(served), |schema, step| match step {
        Step::Member(name) | Step::Key(name) => schema.member(name),
        Step::Index(_) => schema.says("items").map(Schema::Custom),
    });
    let is_in_metadata = matches!(parents.first(), Some(Step::Member(name)) if name == "metadata");
    !is_in_metadata
        && parent.is_some_and(|parent| {
            parent.text("type") == "object" && parent.fields().next().is_none()
        })
}

/// The type of a whole object.
fn schema_of(served: &Served) -> Schema<'_> {
    let custom = served.definition().and_then(|definition| definition.schema());
    custom.or(served.structure().map(Schema::from)).unwrap_or_default()
}

/// The type of a member of a whole object. No CRD describes `metadata` in full.
fn top_level<'a>(schema: Schema<'a>, name: &str) -> Schema<'a> {
    if name == "metadata" { Schema::metadata() } else { schema.member(name).unwrap_or_default() }
}

/// What identifies an item of a set, which has no keys, or of a keyed list. A key that the item leaves
/// out counts with its default.
fn identity(item: &Value, keys: &[impl AsRef<str>], schema: Schema<'_>) -> String {
    if keys.is_empty() {
        return item.to_string();
    }
    let part = |key: &str| match item.get(key).filter(|value| !value.is_null()) {
        Some(value) => value.to_string(),
        None => schema.member(key).and_then(Schema::default_value).unwrap_or_default().to_owned(),
    };
    Vec::from_iter(keys.iter().map(|key| part(key.as_ref()))).join(",")
}
