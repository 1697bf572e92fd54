//! The objects of a test of Kyverno, and the cluster and the requests that its runner makes up.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use doorward_engine::state::{ClusterState, MemoryState, Query, StateError, StoredObject};
use doorward_formats::TestValues;
use doorward_object::json::Document;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::Object;
use serde_json::{Value, json};

use super::read::Test;
use crate::suites::read::{self, Manifest};

pub(super) struct World {
    pub resources: Vec<Value>,
    values: Value,
    user: Value,
    namespaces: MemoryState,
    /// What `resource.Get` and `resource.List` find.
    context: MemoryState,
    /// The objects of `clusterResources`, with the resources. Lookups among them work as in a cluster.
    cluster: Option<MemoryState>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The `apiVersion`, the kind, the namespace and the name.
pub(super) fn identity(object: &Value) -> [&str; 4] {
    let metadata = &object["metadata"];
    [&object["apiVersion"], &object["kind"], &metadata["namespace"], &metadata["name"]].map(text)
}

/// Reads objects as Kyverno's runner does. They get a namespace, but no other default.
pub(super) fn objects_in(file: &Path) -> Result<Vec<Value>, String> {
    let manifests = read::manifests_in(file).map_err(|error| error.to_string())?;
    let mut objects: Vec<_> = manifests.iter().map(Manifest::tree).collect::<Result<_, _>>()?;
    for object in &mut objects {
        let [api_version, kind, namespace, _] = identity(object);
        let is_namespaced =
            Kind::built_in(TypeName::new(api_version, kind)).is_none_or(|kind| kind.is_namespaced);
        if is_namespaced
            && namespace.is_empty()
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
        {
            metadata.insert("namespace".to_owned(), "default".into());
        }
        fill_null_maps(object);
    }
    Ok(objects)
}

fn fill_null_maps(value: &mut Value) {
    const MAPS: [&str; 6] =
        ["labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(fill_null_maps),
        Value::Object(members) => {
            for (name, member) in members {
                match member {
                    Value::Null if MAPS.contains(&name.as_str()) => *member = json!({}),
                    _ => fill_null_maps(member),
                }
            }
        }
        _ => {}
    }
}

fn tree_in(file: Option<&Path>) -> Result<Option<Value>, String> {
    let parse = |root: doorward_core::Field<'_>, _: &Path| {
        serde_json::from_str(root.json().map_or("null", |json| json.raw()))
            .map_err(|error| root.invalid(error))
            .unwrap_or_default()
    };
    file.map(|file| read::one_document(file, parse)).transpose().map_err(|error| error.to_string())
}

fn add(state: &mut MemoryState, of: [&str; 2], object: &Value) -> Result<(), String> {
    let document = Document::parse(object.to_string()).map_err(|error| error.to_string())?;
    let object = Object { json: document.root(), api_version: of[0].into(), kind: of[1].into() };
    Ok(state.add(&object, "default")?)
}

impl World {
    pub fn of(test: &Test) -> Result<Self, String> {
        let mut resources = Vec::new();
        let mut seen = HashSet::new();
        for file in &test.resources {
            resources.extend(
                objects_in(file)?
                    .into_iter()
                    .filter(|object| seen.insert(identity(object).map(str::to_owned))),
            );
        }
        let values = tree_in(test.variables.as_deref())?.unwrap_or(test.values.clone());
        let mut namespaces = MemoryState::default();
        let mut context = MemoryState::default();
        let labelled = items(&values["namespaceSelector"]).iter().map(|selector| {
            let labels = selector.get("labels").cloned().unwrap_or(json!({}));
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": selector["name"], "labels": labels}})
        });
        for namespace in labelled.chain(items(&values["namespaces"]).iter().cloned()) {
            add(&mut namespaces, ["v1", "Namespace"], &namespace)?;
        }
        for object in
            items(&tree_in(test.context.as_deref())?.unwrap_or_default()["spec"]["resources"])
        {
            let [api_version, kind, ..] = identity(object);
            add(&mut context, [api_version, kind], object)?;
        }
        let mut cluster = MemoryState::default();
        let mut stored = resources.clone();
        for file in &test.cluster {
            let spec = &tree_in(Some(file))?.unwrap_or_default()["spec"];
            for definitions in items(&spec["crds"]) {
                stored.extend(objects_in(&file.with_file_name(text(definitions)))?);
            }
            stored.extend_from_slice(items(&spec["resources"]));
        }
        for object in stored.iter().filter(|_| !test.cluster.is_empty()) {
            let [api_version, kind, ..] = identity(object);
            add(&mut cluster, [api_version, kind], object)?;
        }
        let cluster = (!test.cluster.is_empty()).then_some(cluster);
        let user = tree_in(test.user.as_deref())?.unwrap_or_default();
        Ok(Self { resources, values, user, namespaces, context, cluster })
    }

    /// What the test gives a policy's rules for one resource. A stated `operation` outranks the values.
    pub fn values(&self, policy: &str, resource: &str, operation: Option<&str>) -> TestValues {
        let names =
            |key| Vec::from_iter(items(&self.user[key]).iter().map(|name| text(name).to_owned()));
        let mut values = TestValues::default();
        (values.roles, values.cluster_roles) = (names("roles"), names("clusterRoles"));
        values.has_user = values.roles.len() + values.cluster_roles.len() > 0
            || self.user["userInfo"].as_object().is_some_and(|user| !user.is_empty());
        values.has_cluster = self.cluster.is_some();
        let mut set = |rule: Option<&str>, given: &Value, pick: fn(&Value) -> &Value| {
            given
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| values.set(rule, name, pick(value)));
        };
        set(None, &self.values["globalValues"], |value| value);
        for own in items(&self.values["policies"]).iter().filter(|own| own["name"] == policy) {
            for entry in items(&own["resources"]).iter().filter(|entry| entry["name"] == resource) {
                set(None, &entry["values"], |value| value);
            }
            for rule in items(&own["rules"]) {
                set(rule["name"].as_str(), &rule["values"], |value| value);
                // Kyverno's runner gives every element the first of these.
                set(rule["name"].as_str(), &rule["foreachValues"], |all| &all[0]);
            }
        }
        operation
            .into_iter()
            .for_each(|operation| values.set(None, "request.operation", &operation.into()));
        values
    }

    pub fn request(&self, object: &Value, operation: Option<&str>) -> Value {
        let operation = operation
            .or(self.values["globalValues"]["request.operation"].as_str())
            .unwrap_or("CREATE");
        let user = self.user.get("userInfo").cloned().unwrap_or(json!({}));
        let mut request = json!({"operation": operation, "userInfo": user, "dryRun": false});
        if operation != "DELETE" {
            request["object"] = object.clone();
        }
        if matches!(operation, "UPDATE" | "DELETE") {
            request["oldObject"] = object.clone();
        }
        let mut subresources = items(&self.values["subresources"]).iter();
        if let Some(known) =
            subresources.find(|entry| entry["subresource"]["kind"] == object["kind"])
        {
            let parent = &known["parentResource"];
            let name = text(&known["subresource"]["name"]);
            request["resource"] = json!({"group": text(&parent["group"]), "version": parent["version"], "resource": parent["name"]});
            request["subResource"] = name.rsplit('/').next().into();
        }
        request
    }
}

/// The runner's lookups are not a cluster's: a list ignores labels, takes `""` for no namespace, and
/// fails if the resource has no objects at all.
impl ClusterState for World {
    fn find(&self, query: &Query<'_>, _: Instant) -> Result<Vec<StoredObject>, StateError> {
        // Only the engine's own lookups, of a Namespace or a CRD, could be served by a watch.
        let own = query.resource().watched().map(|_| self.namespaces.select(query));
        match (own, &self.cluster) {
            (Some(own), cluster) if !own.is_empty() || cluster.is_none() => return Ok(own),
            (_, Some(cluster)) => return Ok(cluster.select(query)),
            _ => {}
        }
        if query.name().is_none() && self.context.select(&Query::all(query.resource())).is_empty() {
            return Err("the test's context has none".into());
        }
        Ok(self
            .context
            .select(&query.without_selector().in_namespace(query.namespace().unwrap_or_default())))
    }

    fn try_find(&self, _: &Query<'_>) -> Option<Vec<StoredObject>> {
        None
    }

    fn kind(&self, of: TypeName<'_>, deadline: Instant) -> Result<Option<Kind>, StateError> {
        self.cluster.as_ref().unwrap_or(&self.context).kind(of, deadline)
    }

    fn try_kind(&self, of: TypeName<'_>) -> Option<Option<Kind>> {
        self.cluster.as_ref().unwrap_or(&self.context).try_kind(of)
    }

    fn is_complete(&self) -> bool {
        false
    }

    fn is_made_up(&self) -> bool {
        true
    }

    fn knows_every_kind(&self) -> bool {
        true
    }
}
