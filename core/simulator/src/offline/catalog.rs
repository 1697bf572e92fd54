//! Catalogs of JSON Schemas, which stand in for the CRDs that a repository does not have.
//!
//! The tools that make a catalog change each schema to suit a plain validator, which neither prunes nor
//! fills in defaults. Undoing that lets an object take the same way as with its CRD.

use doorward_engine::state::StoredObject;
use doorward_object::json::{Document, Json, MAX_TREE_DEPTH};
use doorward_object::schema::{Kind, TypeName};
use serde_json::{Map, Value, json};

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

/// A source of schemas for custom kinds.
pub trait Catalog: Sync {
    /// The result of [`definition_from`] for this kind, if the catalog has the kind. The error is a whole
    /// message.
    fn definition(&self, of: TypeName<'_>) -> Result<Option<StoredObject>, String>;

    /// The API groups that the catalog is known to have.
    fn groups(&self) -> Vec<String>;
}

/// Turns a catalog's schema back into a CRD, whose plural and scope are guesses. The error says why the
/// schema cannot be a CRD's.
pub fn definition_from(schema: Json<'_>, of: TypeName<'_>) -> Result<StoredObject, String> {
    // A CRD has its schema five levels down.
    let depth = MAX_TREE_DEPTH - 5;
    let tree = schema.to_tree().filter(|_| !schema.is_deeper_than(depth));
    let mut root = tree.ok_or_else(|| format!("it is nested over {depth} deep"))?;
    if root.get("$ref").is_some() {
        return Err("it is a $ref, which the schema of a CRD cannot be".to_owned());
    }
    let says_something =
        ["type", "properties", "description", KEEPS_UNKNOWN].map(|keyword| root.get(keyword));
    if says_something == [None; 4]
        || root.get("type").is_some_and(|name| types_in(name).all(|name| name != "object"))
    {
        return Err("it is not the JSON Schema of an object".to_owned());
    }
    reopen(&mut root);
    let is_from_go = schema
        .descendants()
        .any(|part| part.get("type").is_some_and(|types| types.items().next().is_some()));
    // Before schemas had to be structural, nothing was pruned.
    let is_loose = is_from_go || root.get("type").is_none() || root.get("properties").is_none();
    Restorer { is_from_go, is_loose }.restore(&mut root);

    let mut version = json!({"name": of.version, "served": true, "storage": true});
    // Nearly every kind with a status has the subresource, and assuming so raises no false alarm.
    if root["properties"].get("status").is_some() {
        version["subresources"] = json!({"status": {}});
    }
    version["schema"] = Value::from_iter([("openAPIV3Schema", root)]);
    let guess = Kind::guess(of, true);
    let plural = guess.resource.plural();
    let mut definition = json!({
        "metadata": {"name": format!("{plural}.{}", of.group)},
        "spec": {"group": of.group, "names": {"kind": of.kind, "plural": plural}},
    });
    definition["spec"]["versions"] = vec![version].into();
    let document = Document::parse(serde_json::to_string(&definition).unwrap_or_default());
    document.map(StoredObject::new).map_err(|error| error.to_string())
}

/// Drops each `additionalProperties: false`. One tool adds it wherever it sees the word `properties`,
/// even in a default or among the fields themselves.
fn reopen(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|name, member| name != "additionalProperties" || *member != false);
            members.values_mut().for_each(reopen);
        }
        Value::Array(items) => items.iter_mut().for_each(reopen),
        _ => {}
    }
}

fn types_in(keyword: &Value) -> impl Iterator<Item = &str> {
    keyword.as_array().into_iter().flatten().chain([keyword]).filter_map(Value::as_str)
}

#[derive(Clone, Copy)]
struct Restorer {
    /// Whether the schema describes the Go types of an aggregated API, and never was a CRD's.
    is_from_go: bool,
    /// Whether an object without `properties` may hold anything.
    is_loose: bool,
}

impl Restorer {
    fn restore(self, schema: &mut Value) {
        let Some(keywords) =
            schema.as_object_mut().filter(|keywords| !keywords.contains_key("$ref"))
        else {
            *schema = json!({KEEPS_UNKNOWN: true, "nullable": true});
            return;
        };
        restore_type(keywords);
        if let Some(only) = keywords.shift_remove("const") {
            keywords.insert("enum".to_owned(), vec![only].into());
        }
        // Go's zero values are listed as defaults, but they do not make a field count as set.
        if self.is_from_go && keywords.get("default").is_some_and(is_zero) {
            keywords.shift_remove("default");
        }
        if self.keeps_unknown(keywords) {
            keywords.insert(KEEPS_UNKNOWN.to_owned(), true.into());
        }
        for (keyword, inner) in keywords {
            match (keyword.as_str(), inner) {
                ("properties", Value::Object(fields)) => {
                    fields.values_mut().for_each(|field| self.restore(field));
                }
                ("items" | "additionalProperties", inner) => self.restore(inner),
                _ => {}
            }
        }
    }

    fn keeps_unknown(self, keywords: &Map<String, Value>) -> bool {
        let has = |keyword: &str| keywords.contains_key(keyword);
        let is_bare = !has("properties") && !has("additionalProperties") && !has("items");
        let is_open = match keywords.get("type") {
            Some(name) => name == "object" && self.is_loose,
            None => !has(INT_OR_STRING),
        };
        has("patternProperties") || is_bare && is_open
    }
}

/// Brings the ways in which JSON Schema lists several types into the forms that a CRD has.
fn restore_type(keywords: &mut Map<String, Value>) {
    let mut types =
        Vec::from_iter(keywords.get("type").into_iter().flat_map(types_in).map(str::to_owned));
    for junctor in ["oneOf", "anyOf"] {
        let Some(branches) = keywords.get(junctor).and_then(Value::as_array) else { continue };
        // In a CRD, only the branches of an int-or-string have types.
        if types.is_empty() && branches.iter().all(|branch| branch.get("type").is_some()) {
            types.extend(
                branches.iter().flat_map(|branch| types_in(&branch["type"])).map(str::to_owned),
            );
            keywords.shift_remove(junctor);
        }
    }
    if types.extract_if(.., |name| name == "null").count() > 0 {
        keywords.insert("nullable".to_owned(), true.into());
    }
    types.sort();
    types.dedup();
    keywords.shift_remove("type");
    if types == ["integer", "string"]
        || keywords.get("format").is_some_and(|format| format == "int-or-string")
    {
        keywords.insert(INT_OR_STRING.to_owned(), true.into());
    } else if let [only] = types.as_slice() {
        keywords.insert("type".to_owned(), only.as_str().into());
    }
}

fn is_zero(value: &Value) -> bool {
    [json!({}), json!(""), json!(0), json!(false)].contains(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(field: Value) -> Value {
        let schema = json!({"type": "object", "properties": {"spec": field}}).to_string();
        let of = TypeName::new("example.com/v1", "Crane");
        let definition = definition_from(Document::parse(schema).unwrap().root(), of).unwrap();
        let tree = definition.json().to_tree().unwrap();
        tree["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
    }

    #[test]
    fn what_the_converters_changed_is_undone() {
        let either = json!([{"type": "string"}, {"type": "integer"}]);
        let text = json!({"type": "string"});
        for (converted, original) in [
            (json!({"oneOf": either, "default": 1}), json!({INT_OR_STRING: true, "default": 1})),
            (
                json!({"oneOf": [text, {"type": "integer"}, {"type": "null"}]}),
                json!({INT_OR_STRING: true, "nullable": true}),
            ),
            (
                json!({"type": ["string", "null"], "default": ""}),
                json!({"type": "string", "nullable": true}),
            ),
            (json!({"type": "object"}), json!({"type": "object"})),
            (
                json!({"type": ["object", "null"]}),
                json!({"type": "object", "nullable": true, KEEPS_UNKNOWN: true}),
            ),
            (
                json!({"type": "object", "additionalProperties": false, "properties": {"properties": text, "additionalProperties": false}}),
                json!({"type": "object", "properties": {"properties": text}}),
            ),
            (
                json!({"type": "object", "oneOf": [{"required": ["a"], "properties": {"a": {}}, "additionalProperties": false}]}),
                json!({"type": "object", "oneOf": [{"required": ["a"], "properties": {"a": {}}}]}),
            ),
            (json!({"$ref": "#/definitions/a"}), json!({KEEPS_UNKNOWN: true, "nullable": true})),
            (json!({"const": "a", "type": "string"}), json!({"enum": ["a"], "type": "string"})),
        ] {
            assert_eq!(restored(converted.clone()), original, "{converted}");
        }
    }

    #[test]
    fn what_is_no_schema_is_refused() {
        for text in
            ["[]", "7", "{}", r#"{"kind": "A"}"#, r#"{"type": "string"}"#, r##"{"$ref": "#/a"}"##]
        {
            let of = TypeName::new("example.com/v1", "Crane");
            assert!(definition_from(Document::parse(text).unwrap().root(), of).is_err(), "{text}");
        }
    }
}
