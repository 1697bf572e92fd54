//! The validation of CustomResourceDefinitions. Each case is a valid CRD with one change.

use doorward_core::{EngineBuilder, Settings};
use doorward_engine::settings::Validation;
use doorward_object::json::Document;
use doorward_object::source::objects;
use doorward_simulator::{Admission, Scenario, Simulator};
use serde_json::{Value, json};

use crate::support::with;

const ROOT: &str = "/spec/versions/0/schema/openAPIV3Schema";
const RULES: &str = "x-kubernetes-validations";

/// A CRD whose objects have one field, `spec`, with this schema.
fn definition(spec: Value) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "boats.harbour.example"},
        "spec": {
            "group": "harbour.example", "scope": "Namespaced", "names": {"kind": "Boat", "plural": "boats"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn valid() -> Value {
    definition(json!({"type": "string"}))
}

fn ruled(mut schema: Value, rule: &str) -> Value {
    schema[RULES] = json!([{"rule": rule}]);
    schema
}

fn judge_with(mut settings: Value, definition: &Value, stored: Option<&Value>) -> Admission {
    let folder = tempfile::tempdir().unwrap();
    if let Some(stored) = stored {
        let file = folder.path().join("state.json");
        std::fs::write(&file, stored.to_string()).unwrap();
        settings["state"] = json!({"files": [file]});
    }
    let settings = Settings::from_yaml(&settings.to_string()).unwrap();
    let engine = EngineBuilder::empty().build(&settings).unwrap().into_inner();
    let scenario = Scenario { validation: Validation::Strict, ..Scenario::default() };
    let document = Document::parse(definition.to_string()).unwrap();
    let manifest = objects(document.root()).remove(0).unwrap();
    Simulator::new(&engine, &settings, scenario).apply(&manifest).unwrap()
}

fn create(definition: &Value) -> Admission {
    judge_with(json!({}), definition, None)
}

fn update(definition: &Value, stored: &Value) -> Admission {
    judge_with(json!({}), definition, Some(stored))
}

/// The fields of the findings. Those in the schema of `spec` are relative to it.
fn fields(admission: &Admission) -> Vec<String> {
    let field = |finding: &doorward_simulator::Finding| {
        finding
            .field
            .to_string()
            .replace("spec.versions[0].schema.openAPIV3Schema.properties.spec.", "")
    };
    admission.findings.iter().map(field).collect()
}

#[test]
fn names_versions_and_conversion_are_checked() {
    let webhook =
        json!({"conversionReviewVersions": ["v2"], "clientConfig": {"url": "https://a.example"}});
    let cases: [(&str, Value, &[&str]); 10] = [
        ("/spec/names/singular", json!("boat"), &[]),
        ("/metadata/name", json!("boats"), &["metadata.name"]),
        ("/spec/group", Value::Null, &["spec.group"]),
        ("/spec/scope", json!("Global"), &["spec.scope"]),
        ("/spec/names/listKind", json!("Boat"), &["spec.names.listKind"]),
        ("/spec/preserveUnknownFields", json!(true), &["spec.preserveUnknownFields"]),
        ("/spec/versions/0/storage", json!(false), &["spec.versions"]),
        (
            "/spec/versions/0/deprecationWarning",
            json!("old"),
            &["spec.versions[0].deprecationWarning"],
        ),
        (
            "/spec/versions/0/selectableFields",
            json!([{"jsonPath": ".spec"}, {"jsonPath": ".none"}]),
            &["spec.versions[0].selectableFields[1].jsonPath"],
        ),
        (
            "/spec/conversion",
            json!({"strategy": "Webhook", "webhook": webhook}),
            &["spec.conversion.webhook.conversionReviewVersions"],
        ),
    ];
    for (pointer, value, expected) in cases {
        assert_eq!(fields(&create(&with(valid(), pointer, value))), expected, "{pointer}");
    }
}

#[test]
fn a_protected_group_needs_an_approval_unless_it_never_had_one() {
    let protected = with(valid(), "/spec/group", json!("harbour.k8s.io"));
    let protected = with(protected, "/metadata/name", json!("boats.harbour.k8s.io"));
    assert!(create(&protected).is_denied());
    assert!(!update(&protected, &protected).is_denied());
    for (approval, is_denied) in
        [("https://a.example/1", false), ("unapproved", false), ("yes", true)]
    {
        let annotations = json!({"api-approved.kubernetes.io": approval});
        let annotated = with(protected.clone(), "/metadata/annotations", annotations);
        assert_eq!(create(&annotated).is_denied(), is_denied, "{approval}");
    }
}

#[test]
fn a_schema_is_structural_and_its_defaults_fit() {
    let keyed = |item: Value| json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"], "items": item});
    let number = json!({"a": {"type": "integer"}});
    let cases: [(Value, &[&str]); 18] = [
        (
            json!({"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]}),
            &[],
        ),
        (json!({}), &["type"]),
        (json!({"type": "array"}), &["items"]),
        (
            json!({"type": "array", "items": {"type": "string", "maxLength": "3"}}),
            &["items.maxLength"],
        ),
        (json!({"type": "string", "oneOf": [{"description": "a"}]}), &["oneOf[0].description"]),
        (json!({"type": "string", "pattern": "a++"}), &["pattern"]),
        (
            json!({"type": "object", "properties": number, "additionalProperties": false}),
            &["additionalProperties"],
        ),
        (json!({"type": "object", "x-kubernetes-embedded-resource": true}), &["properties"]),
        (keyed(json!({"type": "object", "required": ["a"], "properties": number})), &[]),
        (keyed(json!({"type": "object", "properties": number})), &["items.properties.a"]),
        (json!({"type": "object", "properties": number, "default": {"a": "1"}}), &["default.a"]),
        (json!({"type": "object", "properties": number, "default": {"b": 1}}), &["default.b"]),
        (json!({"type": "integer", "not": null, "maximum": null, "default": 1}), &[]),
        (json!({"type": "number", "minimum": 2.5, "default": 2}), &[]),
        (json!({"type": "string", "maxLength": -1, "default": ""}), &["default"]),
        (json!({"type": "object", "dependencies": {}}), &["dependencies"]),
        (json!({"type": "integer", "multipleOf": -1, "default": 1}), &["default"]),
        (ruled(json!({"type": "integer", "default": 1}), "self > 1"), &["default"]),
    ];
    for (schema, expected) in cases {
        assert_eq!(fields(&create(&definition(schema.clone()))), expected, "{schema}");
    }
}

#[test]
fn a_rule_compiles_against_its_schema() {
    let text = json!({"type": "string", "maxLength": 9});
    let object = json!({"type": "object", "properties": {"namespace": text, "a-b": text, "at": {"type": "string", "format": "date"}}});
    for (entry, faulty) in [
        (json!({"rule": "self.namespace == self.__namespace__ + self.a__dash__b"}), None),
        (
            json!({"rule": "[self.namespace].all(ip, ip.isCanonical(ip))", "fieldPath": "['a-b']"}),
            None,
        ),
        (
            json!({"rule": "oldSelf.hasValue() && self.at > timestamp(0)", "optionalOldSelf": true}),
            None,
        ),
        (json!({"rule": "self.at == 'today'"}), Some("rule")),
        (json!({"rule": "has(self.name)"}), Some("rule")),
        (json!({"rule": "object.at == self.at"}), Some("rule")),
        (json!({"rule": "self.namespace"}), Some("rule")),
        (json!({"rule": "self.at >"}), Some("rule")),
        (json!({"rule": "true", "messageExpression": "self.at"}), Some("messageExpression")),
        (json!({"rule": "true", "optionalOldSelf": false}), Some("optionalOldSelf")),
        (json!({"rule": "true", "fieldPath": ".name"}), Some("fieldPath")),
        (json!({"rule": "true", "reason": "Because"}), Some("reason")),
    ] {
        let schema = with(object.clone(), &format!("/{RULES}"), json!([entry]));
        let expected = Vec::from_iter(faulty.map(|member| format!("{RULES}[0].{member}")));
        assert_eq!(fields(&create(&definition(schema))), expected, "{entry}");
    }
    let unkeyed = json!({"type": "array", "maxItems": 3, "items": ruled(text, "self == oldSelf")});
    assert_eq!(fields(&create(&definition(unkeyed))), [format!("items.{RULES}[0].rule")]);
}

fn pairs(max_items: Option<u64>) -> Value {
    let list = json!({"type": "array", "maxItems": max_items, "items": {"type": "integer"}});
    ruled(list, "self.all(a, self.exists_one(b, a == b))")
}

#[test]
fn a_costly_rule_is_told_its_factor_and_the_bound_that_it_needs() {
    // For n items, the rule costs 2 + n * (6 + 4 * n).
    assert!(!create(&definition(pairs(Some(1580)))).is_denied());
    let names = json!({"type": "object", "additionalProperties": ruled(json!({"type": "string"}), "self.contains('a')")});
    let joined = ruled(json!({"type": "integer"}), "'a' + string(self) != ''");
    for (schema, words) in [
        (pairs(Some(1581)), ["10007732, which is 1.0008 times", "lower maxItems of \"spec\""]),
        (pairs(None), ["times the limit of 10000000", "add maxItems to \"spec\""]),
        (
            names,
            [
                "can run 1048576 times",
                "add maxLength to \"spec[*]\", and maxProperties to \"spec\"",
            ],
        ),
        (joined, ["is unbounded", "no bound for the value of \"string\""]),
    ] {
        let message = create(&definition(schema)).findings.remove(0).message;
        assert!(words.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn the_rules_of_one_schema_share_a_limit() {
    let copies = |count| {
        let properties =
            Value::from_iter((0..count).map(|index| (format!("p{index}"), pairs(Some(1580)))));
        create(&definition(json!({"type": "object", "properties": properties})))
    };
    assert!(!copies(10).is_denied());
    let found = fields(&copies(11));
    assert_eq!(found.len(), 5, "the schema, and its costliest rules: {found:?}");
    assert!(found.contains(&"spec.versions[0].schema.openAPIV3Schema".to_owned()));
}

#[test]
fn an_update_keeps_what_is_stored() {
    let stored = valid();
    for (pointer, value, field) in [
        ("/spec/scope", "Cluster", "spec.scope"),
        ("/spec/names/kind", "Ship", "spec.names.kind"),
        ("/spec/versions/0/name", "v2", "spec.versions"),
    ] {
        let changed = with(valid(), pointer, value.into());
        assert!(!create(&changed).is_denied());
        assert_eq!(fields(&update(&changed, &stored)), [field]);
    }
    let waiting = json!({"conditions": [{"type": "Established", "status": "False"}]});
    let changed = with(valid(), "/spec/scope", json!("Cluster"));
    assert!(!update(&changed, &with(stored, "/status", waiting)).is_denied());
}

#[test]
fn an_update_may_keep_some_faults_of_the_stored_definition() {
    let granular =
        json!({"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "object"}});
    let sorted = ruled(pairs(Some(9)), "self.sort() == self");
    for schema in [granular, sorted.clone(), pairs(Some(2000))] {
        let old = definition(schema);
        assert!(create(&old).is_denied() && update(&old, &valid()).is_denied(), "{old}");
        assert!(!update(&old, &old).is_denied(), "{old}");
    }
    let costly = definition(pairs(Some(2000)));
    let described = with(costly.clone(), &format!("{ROOT}/description"), json!("A boat"));
    assert!(update(&described, &costly).is_denied(), "any change of the schema ends the waiver");
    let later = json!({"kubernetes_version": "1.35"});
    assert!(!judge_with(later, &definition(sorted), None).is_denied());
}

#[test]
fn what_is_not_judged_gets_a_note_and_no_refusal() {
    let nested = (0..120)
        .fold(json!({"type": "integer"}), |items, _| json!({"type": "array", "items": items}));
    let groups = format!("{}a{}", "(".repeat(400), ")".repeat(400));
    for unjudged in [
        with(valid(), "/spec", json!({"conversion": {"strategy": "Webhook"}})),
        definition(ruled(nested, "size(self) > 0")),
        definition(json!({"type": "string", "pattern": groups})),
        definition(json!({"type": "string", "pattern": r"^\pL{1,255}$", "default": "a"})),
    ] {
        let admission = create(&unjudged);
        assert_eq!(
            (fields(&admission), admission.notes.len()),
            (Vec::new(), 1),
            "{:?}",
            admission.notes
        );
    }
}
