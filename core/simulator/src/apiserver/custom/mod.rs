//! Custom resources, by their CustomResourceDefinition.
//!
//! The schema is read in place from the CRD's JSON. Its rules are compiled when an object first
//! reaches them, because a large CRD has hundreds and an object meets few.

mod defaults;
mod formats;
mod prune;
mod rules;
mod values;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use doorward_cel::{Expression, Meter};
use doorward_engine::DEFAULT_TIMEOUT;
use doorward_engine::state::StoredObject;
use doorward_formats::Cluster;
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::{Document, Json, MAX_TREE_DEPTH};
use doorward_object::schema::{KubernetesVersion, ListType, Schema};
use doorward_object::text;
use doorward_object::work::{Account, Allowance};
use serde_json::{Value, json};

pub(super) use self::defaults::{Defaults, Position};
pub(super) use self::formats::is_known_format;
use super::ManifestError;
use crate::apiserver::{Note, strict};

/// The API server's limit on the cost of all rules of one object.
const BUDGET: u64 = 10_000_000;

/// One version of a CRD.
pub(crate) struct Definition {
    whole: StoredObject,
    version: String,
    /// The compiled expressions by their text, or the reason why one does not compile.
    compiled: Mutex<HashMap<String, Result<Arc<Expression>, String>>>,
}

impl Definition {
    /// Fails if the CRD is nested deeper than the code that walks its schema may go.
    pub(crate) fn read(whole: StoredObject, version: &str) -> Result<Self, ManifestError> {
        if whole.json().is_deeper_than(MAX_TREE_DEPTH) {
            return Err(ManifestError::DefinitionTooDeep(text::quoted(&whole.name())));
        }
        Ok(Self::new(whole, version))
    }

    fn new(whole: StoredObject, version: &str) -> Self {
        Self { whole, version: version.to_owned(), compiled: Mutex::default() }
    }

    pub(crate) fn versions(&self) -> impl Iterator<Item = Json<'_>> {
        self.whole.json().find(&["spec", "versions"]).into_iter().flat_map(Json::items)
    }

    fn says(&self, members: &[&str]) -> Option<Json<'_>> {
        self.versions()
            .find(|version| version.find_str(&["name"]).as_deref() == Some(&self.version))?
            .find(members)
    }

    pub(crate) fn kind(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.whole.json().find_str(&["spec", "names", "kind"])
    }

    pub(crate) fn served_versions(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        let served = self
            .versions()
            .filter(|version| version.get("served").and_then(Json::as_bool) == Some(true));
        served.filter_map(|version| version.find_str(&["name"]))
    }

    /// The same CRD in another served version, if the versions differ only in their `apiVersion`.
    pub(super) fn in_version(&self, version: &str) -> Option<Self> {
        let strategy = self.whole.json().find_str(&["spec", "conversion", "strategy"]);
        let is_plain = strategy.as_deref() != Some("Webhook");
        (is_plain && self.served_versions().any(|served| served == version))
            .then(|| Self::new(self.whole.clone(), version))
    }

    /// If this version is deprecated, the CRD's own warning about that, or `""`.
    pub(crate) fn deprecation(&self) -> Option<String> {
        self.says(&["deprecated"])?.as_bool().filter(|&is_deprecated| is_deprecated)?;
        Some(
            self.says(&["deprecationWarning"])
                .and_then(Json::as_str)
                .unwrap_or_default()
                .into_owned(),
        )
    }

    /// Whether only the `status` subresource can write an object's `status`.
    pub(super) fn keeps_status_apart(&self) -> bool {
        self.says(&["subresources", "status"]).is_some_and(|status| !status.is_null())
    }

    pub(super) fn schema(&self) -> Option<Schema<'_>> {
        self.says(&["schema", "openAPIV3Schema"]).map(Schema::Custom)
    }

    /// Reports the fields that pruning would drop.
    pub(super) fn report_unknown(&self, object: Field<'_>) {
        if let Some(schema) = self.schema() {
            prune::report(object, prune::Place::root(schema), strict::check_metadata);
        }
    }

    /// Drops unknown fields and nulls, and fills in defaults.
    pub(super) fn fill(&self, object: &mut Value) -> Result<(), ManifestError> {
        let Some(schema) = self.schema() else { return Ok(()) };
        prune::fill(object, prune::Place::root(schema), &mut prune::Room::default())
    }

    /// Validates an object against the schema, and then against its rules. A pattern or a rule that
    /// is beyond Doorward's own limits adds a note, because the API server may well take the object.
    pub(super) fn validate(
        &self,
        object: Json<'_>,
        old: Option<Json<'_>>,
        version: KubernetesVersion,
        notes: &mut Vec<Note>,
    ) -> Vec<Fault> {
        let Some(schema) = self.schema() else { return Vec::new() };
        let account = Account::new(Allowance::Full);
        account.end_at(Instant::now() + DEFAULT_TIMEOUT);
        let meter = &Meter::new(&account, BUDGET);
        let mut faults = Field::all_faults_of(object, |object| {
            values::check(object, schema, old, values::Judge { meter, version, is_default: false });
            self.check_scale(object);
        });
        // Rules assume that values have their types and that required fields exist.
        let blocks =
            |fault: &Fault| matches!(fault.kind(), FaultKind::Unreadable | FaultKind::Required);
        if !faults.iter().any(blocks) {
            faults.extend(rules::faults(self, object, old, schema, meter, notes));
        }
        for failure in faults.extract_if(.., |fault| fault.kind() == FaultKind::Failed) {
            let note = format!("the CRD {} is not applied in full: {failure}", self.whole.name());
            notes.push(Note::general(text::printable(&note).into_owned()));
        }
        faults
    }

    fn check_scale(&self, object: Field<'_>) {
        if let Some(path) =
            self.says(&["subresources", "scale", "specReplicasPath"]).and_then(Json::as_str)
        {
            let replicas = path.split('.').skip(1).fold(object, Field::named);
            doorward_object::kubernetes::Check::NOT_NEGATIVE.apply(replicas);
        }
    }
}

/// The cluster that policy documents are checked for.
pub fn cluster(release: KubernetesVersion, definitions: &[StoredObject]) -> Cluster<'_> {
    Cluster { release, definitions, catalogued: &[], conform }
}

fn conform(schema: &Value, object: &mut Value) -> Vec<Fault> {
    let whole =
        json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema}}]}});
    let parsed = |tree: &Value| Document::parse(tree.to_string()).map_err(Fault::failed);
    let mut check = || {
        let definition = Definition::new(StoredObject::new(parsed(&whole)?), "v1");
        let mut faults =
            Field::all_faults_of(parsed(object)?.root(), |root| definition.report_unknown(root));
        definition.fill(object).map_err(Fault::failed)?;
        faults.extend(definition.validate(
            parsed(object)?.root(),
            None,
            KubernetesVersion::DEFAULT,
            &mut Vec::new(),
        ));
        Ok(faults)
    };
    check().unwrap_or_else(|fault| vec![fault])
}

/// The value of a keyword. The API server drops one that is null.
fn keyword_of<'s>(schema: Schema<'s>, keyword: &str) -> Option<Json<'s>> {
    schema.says(keyword).filter(|value| !value.is_null())
}

/// What identifies an item of a list that is a set or a map. Other items have no identity.
fn identity(item: Json<'_>, list: &ListType<'_>) -> Option<String> {
    let spelt = |value: Json<'_>| {
        let mut tree = value.to_tree().unwrap_or_default();
        tree.sort_all_objects();
        tree.to_string()
    };
    match list {
        ListType::Atomic => None,
        ListType::Set => Some(spelt(item)),
        ListType::Keyed(keys) => Some(
            Vec::from_iter(keys.iter().map(|key| item.get(key).map(spelt).unwrap_or_default()))
                .join(","),
        ),
    }
}

/// The children of a value, each with its schema and its counterpart in the stored object. Only the
/// members of objects and the items of keyed lists have counterparts.
fn children<'a, 's, 'o>(
    field: Field<'a>,
    schema: Schema<'s>,
    old: Option<Json<'o>>,
) -> Vec<(Field<'a>, Schema<'s>, Option<Json<'o>>)> {
    use doorward_object::json::JsonKind::{List, Object};
    match (field.json().map(Json::kind), schema.says("items")) {
        (Some(List), Some(item)) => {
            let list = schema.list_type();
            let old = old
                .filter(|_| matches!(list, ListType::Keyed(_)))
                .into_iter()
                .flat_map(Json::items);
            let old = HashMap::<_, _>::from_iter(old.map(|entry| (identity(entry, &list), entry)));
            let counterpart = |entry: Field<'_>| {
                if old.is_empty() {
                    None
                } else {
                    old.get(&identity(entry.json()?, &list)).copied()
                }
            };
            field.items().map(|entry| (entry, Schema::Custom(item), counterpart(entry))).collect()
        }
        (Some(Object), _) => {
            let old = HashMap::<_, _>::from_iter(old.into_iter().flat_map(Json::members));
            let described = field.members().filter_map(|(name, member)| {
                Some((member, prune::described(schema, &name)?, old.get(&*name).copied()))
            });
            described.collect()
        }
        _ => Vec::new(),
    }
}
