//! What a stored object tells of the manifest that was applied before.

use std::borrow::Cow;
use std::collections::HashMap;

use doorward_object::json::{Document, Json, MAX_TREE_DEPTH};
use doorward_object::schema::Schema;
use serde_json::Value;

use super::{LAST_APPLIED, Way, identity};

/// The field managers that stand for a manifest even if they own none of the new one's values.
const DEPLOYERS: [&str; 7] = [
    "argocd-controller",
    "helm",
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kustomize-controller",
];

pub(in crate::apiserver) enum Record {
    /// The earlier manifest itself, from the last-applied annotation.
    Manifest(Value),
    /// The entries of `managedFields`, as trees in the format `FieldsV1`.
    Managed { own: Value, others: Vec<Value>, is_by_apply: bool },
}

/// One entry of `managedFields`.
struct Entry<'a> {
    manager: Cow<'a, str>,
    is_by_apply: bool,
    is_for_subresource: bool,
    fields: Value,
}

impl Record {
    /// The record of an object from which no manifest takes anything away.
    pub(in crate::apiserver) const EMPTY: Self = Self::Manifest(Value::Null);

    /// Reads the record that a stored object has for the tool that applies `manifest`, in `way` if that is known.
    pub(in crate::apiserver) fn of(
        stored: Json<'_>,
        manifest: &Value,
        way: Option<Way>,
    ) -> Option<Self> {
        let annotation = stored.find_str(&["metadata", "annotations", LAST_APPLIED]);
        let earlier = annotation
            .and_then(|text| Document::parse(text).ok()?.root().to_tree())
            .filter(Value::is_object);
        let listed = stored.find(&["metadata", "managedFields"]).into_iter().flat_map(Json::items);
        let mut entries = Vec::from_iter(listed.filter_map(Entry::read));
        let own = own_entry(&entries, manifest).map(|place| entries.remove(place));
        match own {
            // A client-side apply reads only the annotation. Helm has a record of its own instead.
            Some(own) if way == Some(Way::ClientSide) && !own.manager.starts_with("helm") => {
                Some(earlier.map_or(Self::EMPTY, Self::Manifest))
            }
            // What kubectl wrote in another way passes to the new manager only after an apply has succeeded.
            Some(own)
                if way == Some(Way::ServerSide)
                    && !own.is_by_apply
                    && own.manager.starts_with("kubectl") =>
            {
                Some(Self::EMPTY)
            }
            Some(own) if own.is_by_apply || earlier.is_none() => Some(Self::Managed {
                own: own.fields,
                others: entries.into_iter().map(|entry| entry.fields).collect(),
                is_by_apply: own.is_by_apply,
            }),
            None if earlier.is_none() && !entries.is_empty() => {
                Some(Self::Managed { own: Value::Null, others: Vec::new(), is_by_apply: false })
            }
            _ => earlier.map(Self::Manifest),
        }
    }

    pub(super) fn way(&self) -> Option<Way> {
        match self {
            Self::Manifest(_) => Some(Way::ClientSide),
            Self::Managed { is_by_apply, .. } => is_by_apply.then_some(Way::ServerSide),
        }
    }

    pub(super) fn root(&self) -> Earlier<'_> {
        match self {
            Self::Manifest(manifest) => Earlier::Written(manifest.as_object().map(|_| manifest)),
            Self::Managed { own, others, .. } => {
                Earlier::Owned { own: Some(own), others: others.iter().collect() }
            }
        }
    }
}

impl<'a> Entry<'a> {
    fn read(entry: Json<'a>) -> Option<Self> {
        Some(Self {
            manager: entry.find_str(&["manager"]).unwrap_or_default(),
            is_by_apply: entry.get("operation").is_some_and(|verb| verb.is_string("Apply")),
            is_for_subresource: entry
                .find_str(&["subresource"])
                .is_some_and(|name| !name.is_empty()),
            fields: entry.get("fieldsV1")?.to_tree()?,
        })
    }
}

/// Controllers have entries too, so the manifest's own is the one that has the most in common with it.
/// A controller may have taken over most fields, so the entry of a known tool goes first.
fn own_entry(entries: &[Entry<'_>], manifest: &Value) -> Option<usize> {
    let candidates = entries.iter().enumerate().filter(|(_, entry)| !entry.is_for_subresource);
    let ranked = candidates.map(|(place, entry)| {
        let is_deployer = DEPLOYERS.contains(&&*entry.manager);
        let shared = shared_values(&entry.fields, manifest, 0);
        (
            is_deployer && (shared > 0 || entry.is_by_apply),
            shared,
            is_deployer,
            entry.is_by_apply,
            place,
        )
    });
    let (_, shared, is_deployer, _, place) = ranked.max()?;
    (shared > 0 || is_deployer).then_some(place)
}

/// Counts the fields that are both owned and written. A list counts once.
fn shared_values(fields: &Value, written: &Value, depth: usize) -> usize {
    let Some(members) = written.as_object().filter(|_| depth < MAX_TREE_DEPTH) else { return 1 };
    let owned = fields.as_object().into_iter().flatten();
    let shared = owned.filter_map(|(key, inner)| {
        let value = members.get(key.strip_prefix("f:")?)?;
        Some(if is_leaf(inner) { 1 } else { shared_values(inner, value, depth + 1) })
    });
    shared.sum()
}

fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(|members| members.is_empty())
}

/// What the record says of one value of the stored object.
#[derive(Clone)]
pub(super) enum Earlier<'r> {
    /// The value in the earlier manifest, if that had it.
    Written(Option<&'r Value>),
    /// The fields in the value that the manifest's own manager has, and those that others have.
    Owned { own: Option<&'r Value>, others: Vec<&'r Value> },
}

impl Earlier<'_> {
    /// Whether the earlier manifest had nothing here.
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Written(None) | Self::Owned { own: None, .. })
    }

    pub(super) fn was_null(&self) -> bool {
        matches!(self, Self::Written(Some(Value::Null)))
    }

    /// Whether a member goes as a whole when the manifest leaves it out.
    pub(super) fn drops_member(&self) -> bool {
        match self {
            Self::Written(value) => value.is_some(),
            Self::Owned { own, others } => own.is_some() && others.is_empty(),
        }
    }

    /// Likewise for an item. To own a field of an item is not to own the item.
    pub(super) fn drops_item(&self) -> bool {
        let is_whole = |fields: &&Value| is_leaf(fields) || fields.get(".").is_some();
        match self {
            Self::Written(value) => value.is_some(),
            Self::Owned { own, others } => own.iter().any(is_whole) && !others.iter().any(is_whole),
        }
    }

    pub(super) fn member(&self, name: &str) -> Self {
        match self {
            Self::Written(value) => Self::Written(value.and_then(|value| value.get(name))),
            Self::Owned { own, others } => {
                let key = format!("f:{name}");
                let own = own.and_then(|fields| fields.get(&key));
                let others = others.iter().filter(|_| own.is_some());
                Self::Owned { own, others: others.filter_map(|fields| fields.get(&key)).collect() }
            }
        }
    }

    /// The items that the earlier manifest had, by their identity.
    pub(super) fn items(&self, keys: &[Cow<'_, str>], item: Schema<'_>) -> HashMap<String, Self> {
        let (own, others) = match self {
            Self::Written(list) => {
                let items = list.and_then(Value::as_array).into_iter().flatten();
                let named = |value| (identity(value, keys, item), Self::Written(Some(value)));
                return items.map(named).collect();
            }
            Self::Owned { own, others } => (own, others),
        };
        let mut items = HashMap::new();
        for (name, fields) in own.iter().flat_map(|fields| owned_items(fields, keys, item)) {
            items.insert(name, Self::Owned { own: Some(fields), others: Vec::new() });
        }
        for (name, fields) in others.iter().flat_map(|fields| owned_items(fields, keys, item)) {
            if let Some(Self::Owned { others, .. }) = items.get_mut(&name) {
                others.push(fields);
            }
        }
        items
    }
}

/// An item is written as `k:` with its keys, or in a set as `v:` with its value.
fn owned_items<'r>(
    fields: &'r Value,
    keys: &[Cow<'_, str>],
    item: Schema<'_>,
) -> impl Iterator<Item = (String, &'r Value)> {
    fields.as_object().into_iter().flatten().filter_map(move |(name, inner)| {
        let spelt = name.strip_prefix("k:").or(name.strip_prefix("v:"))?;
        Some((identity(&serde_json::from_str(spelt).ok()?, keys, item), inner))
    })
}
