//! What only one way of applying refuses.

use std::borrow::Cow;
use std::collections::HashSet;

use doorward_engine::Verdict;
use doorward_engine::settings::Validation;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{Document, FieldPath, Json, JsonKind, MAX_TREE_DEPTH};
use doorward_object::kubernetes::metadata::MAX_ANNOTATION_BYTES;
use doorward_object::schema::{ListType, Schema, Shape};
use doorward_object::text;
use serde_json::Value;

use super::{Applier, LAST_APPLIED, Way, identity, schema_of, top_level};
use crate::apiserver::defaults::child;
use crate::apiserver::write::text_of;
use crate::apiserver::{Admission, Decoded, FindingSource};

/// The most faults that are listed for one object.
const MAX_FAULTS: usize = 100;

/// How a manifest reaches the API server.
pub(crate) struct Delivery {
    pub applier: Applier,
    /// `None` if the way is not known.
    pub way: Option<Way>,
    /// The result of the merge into the stored object, before it is decoded.
    pub merged: Option<Document<'static>>,
    /// Whether the stored object comes from a cluster, but without the record that the merge needs.
    pub lacks_managed_fields: bool,
}

impl Delivery {
    pub(crate) const VERBATIM: Self =
        Self { applier: Applier::Verbatim, way: None, merged: None, lacks_managed_fields: false };
}

impl Admission {
    /// Adds what the way of applying refuses, or warnings for both ways if it is not known.
    pub(crate) fn judge_delivery(
        &mut self,
        manifest: &Decoded<'_>,
        delivery: &Delivery,
        validation: Validation,
    ) {
        let Delivery { applier, way, .. } = *delivery;
        if applier == Applier::Verbatim || validation == Validation::Ignore {
            return;
        }
        let mut faults = Vec::from_iter(generated_name(manifest, applier));
        if way != Some(Way::ClientSide) {
            faults.extend(by_server_side(manifest, delivery));
        }
        if way != Some(Way::ServerSide) {
            faults.extend(by_client_side(manifest));
        }
        // What every way refuses needs no second finding.
        for fault in self.not_yet_refused(&faults, None) {
            // The API server's own warning of a repeated item says less of the same mistake.
            let is_same = |field: &FieldPath| {
                field.0.starts_with(&fault.field().0) && field.0.len() <= fault.field().0.len() + 1
            };
            self.findings.retain(|finding| {
                let is_warning = finding.source == FindingSource::ApiServer && !finding.is_refusal;
                !(is_warning && fault.kind() == FaultKind::Duplicate && is_same(&finding.field))
            });
            match way {
                Some(_) => self.refuse(FindingSource::ApiServer, fault, None, validation),
                None => self.add_finding(FindingSource::ApiServer, Verdict::Warned, fault, None),
            }
        }
    }
}

/// Only a plain creation takes a `generateName`. Argo CD creates its hooks so, also those of a chart.
fn generated_name(manifest: &Decoded<'_>, applier: Applier) -> Option<Fault> {
    let is_hook =
        manifest.json.find(&["metadata", "annotations", "argocd.argoproj.io/hook"]).is_some();
    let tool = match applier {
        _ if !manifest.identity.has_generated_name || is_hook => return None,
        Applier::Verbatim | Applier::Unknown => return None,
        Applier::Helm => "Helm",
        Applier::Applies(_) => "an apply",
    };
    let problem = format_args!("{tool} cannot generate a name; give the object a metadata.name");
    Some(Fault::new(FaultKind::Required, ["metadata", "generateName"], problem))
}

/// kubectl copies the manifest into an annotation, where it counts against the limit on all of them.
fn by_client_side(manifest: &Decoded<'_>) -> Option<Fault> {
    // Go writes one character as six at most, and the object's own annotations count twice.
    if manifest.json.raw().len() * 8 < MAX_ANNOTATION_BYTES {
        return None;
    }
    let mut copy = manifest.json.to_tree()?;
    let metadata = child(&mut copy, "metadata").as_object_mut()?;
    if manifest.served.kind.is_namespaced {
        metadata.insert("namespace".to_owned(), manifest.identity.namespace.clone().into());
    }
    let annotations = child(&mut copy["metadata"], "annotations").as_object_mut()?;
    annotations.shift_remove(LAST_APPLIED);
    let size_of = |(key, value): (&String, &Value)| key.len() + value.as_str().map_or(0, str::len);
    let own: usize = annotations.iter().map(size_of).sum();
    let escaped = |character: char| match character {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => r"\u0000".len(),
        _ => character.len_utf8(),
    };
    let copied = text_of(&copy).chars().chain(['\n']).map(escaped).sum::<usize>();
    let is_too_large = own + LAST_APPLIED.len() + copied > MAX_ANNOTATION_BYTES;
    (is_too_large && own <= MAX_ANNOTATION_BYTES).then(|| {
        let problem = format_args!(
            "is too large for a client-side apply, which copies it into the annotations, \
            where {MAX_ANNOTATION_BYTES} bytes fit; apply it server-side"
        );
        Fault::new(FaultKind::Invalid, FieldPath::root(), problem)
    })
}

fn by_server_side(manifest: &Decoded<'_>, delivery: &Delivery) -> Vec<Fault> {
    let schema = schema_of(manifest.served);
    let definition = manifest.served.definition();
    // In a custom object, the merge can both fill a null and leave a new one.
    let merged =
        delivery.merged.as_ref().filter(|_| definition.is_some() && delivery.way.is_some());
    let root = merged.map_or(manifest.json, Document::root);
    let mut walk = Walk { root, manifest: manifest.json, faults: Vec::new() };
    for (name, value) in root.members() {
        let is_dropped = name == "status" && definition.is_some_and(|crd| crd.keeps_status_apart());
        if !is_dropped {
            walk.value(value, top_level(schema, &name), 0);
        }
    }
    walk.faults
}

struct Walk<'a> {
    root: Json<'a>,
    manifest: Json<'a>,
    faults: Vec<Fault>,
}

impl Walk<'_> {
    fn value(&mut self, value: Json<'_>, schema: Schema<'_>, depth: usize) {
        match value.kind() {
            _ if depth > MAX_TREE_DEPTH || self.faults.len() >= MAX_FAULTS => {}
            _ if matches!(schema, Schema::Any) => {}
            JsonKind::Null => self.null(value, schema),
            JsonKind::Object => {
                for (name, member) in value.members().filter(|(_, member)| !is_plain(*member)) {
                    self.value(member, schema.member(&name).unwrap_or_default(), depth + 1);
                }
            }
            JsonKind::List => {
                let Shape::List(item) = schema.shape() else { return };
                self.keys(value, schema, item);
                for entry in value.items().filter(|entry| !is_plain(*entry) && !entry.is_null()) {
                    self.value(entry, item, depth + 1);
                }
            }
            JsonKind::Bool | JsonKind::Number | JsonKind::String => {}
        }
    }

    /// The other ways drop a null from a custom object before it is validated.
    fn null(&mut self, value: Json<'_>, schema: Schema<'_>) {
        let has_type = schema.says("type").or(schema.says("x-kubernetes-int-or-string")).is_some();
        if !has_type || schema.affirms("nullable") || schema.says("default").is_some() {
            return;
        }
        let path = FieldPath::between(self.root, value);
        let problem = match path.follow_in(self.manifest).is_null() {
            true => "a server-side apply refuses a null here; give a value, or leave the field out",
            false => {
                "a server-side apply refuses to take the last entry out of this; leave the field out"
            }
        };
        self.faults.push(Fault::new(FaultKind::Unreadable, path, problem));
    }

    /// The API server merges a list by what identifies its items.
    fn keys(&mut self, list: Json<'_>, schema: Schema<'_>, item: Schema<'_>) {
        let keys = match schema.list_type() {
            ListType::Atomic => return,
            ListType::Set => Vec::new(),
            ListType::Keyed(keys) => keys,
        };
        let has_default = |key: &str| item.member(key).and_then(Schema::default_value).is_some();
        let is_alone = list.items().nth(1).is_none();
        let mut seen = HashSet::new();
        for entry in list.items() {
            let lacks = |key: &str| entry.get(key).is_none() && !has_default(key);
            let (kind, problem) = if entry.is_null() {
                (FaultKind::Unreadable, "is null".to_owned())
            } else if !keys.is_empty() && keys.iter().all(|key| lacks(key)) {
                (FaultKind::Required, format!("has no {}", text::one_of(&keys)))
            } else if is_alone || seen.insert(identity_in_place(entry, &keys, item)) {
                continue;
            } else if keys.is_empty() {
                (FaultKind::Duplicate, "is the same as an earlier item".to_owned())
            } else {
                (
                    FaultKind::Duplicate,
                    format!("has the same {} as an earlier item", keys.join(" and ")),
                )
            };
            if self.faults.len() >= MAX_FAULTS {
                return;
            }
            let problem = format_args!("{problem}, which a server-side apply refuses");
            self.faults.push(Fault::new(kind, FieldPath::between(self.root, entry), problem));
        }
    }
}

/// Like `identity`. Most items are told apart by one name, whose text needs no tree.
fn identity_in_place<'a>(
    item: Json<'a>,
    keys: &[impl AsRef<str>],
    schema: Schema<'_>,
) -> Cow<'a, str> {
    if let [key] = keys
        && let Some(name) = item.get(key.as_ref()).filter(|name| name.as_plain_str().is_some())
    {
        return name.raw().into();
    }
    let own =
        keys.iter().filter_map(|key| Some((key.as_ref(), item.get(key.as_ref())?.to_tree()?)));
    let tree = if keys.is_empty() { item.to_tree() } else { Some(own.collect()) };
    identity(&tree.unwrap_or_default(), keys, schema).into()
}

fn is_plain(value: Json<'_>) -> bool {
    matches!(value.kind(), JsonKind::Bool | JsonKind::Number | JsonKind::String)
}
