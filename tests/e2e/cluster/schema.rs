//! The core's tables of built-in kinds and types, against a real API server's discovery and OpenAPI.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::process::doorward;
use doorward_object::schema::{Kind, TypeName};
use serde_json::{Value, json};

/// An object with every field that the schema has. A type that contains itself ends the recursion.
fn filled(schema: &Value, all: &Value, within: &[&str]) -> Value {
    if let Some(target) = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
        let name = target.rsplit('/').next().unwrap();
        return match name.rsplit('.').next().unwrap() {
            _ if within.contains(&name) => Value::Null,
            "Time" | "MicroTime" => json!("2027-03-01T12:00:00.000000Z"),
            "Quantity" | "IntOrString" => json!("1"),
            either if either.starts_with("JSONSchemaPropsOr") => json!({}),
            _ => filled(&all[name], all, &[within, &[name]].concat()),
        };
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(fields)) => {
            fields.iter().map(|(name, it)| (name, filled(it, all, within))).collect()
        }
        (Some("object"), _) if schema["additionalProperties"].is_null() => json!({}),
        (Some("object"), _) => json!({"a": filled(&schema["additionalProperties"], all, within)}),
        (Some("array"), _) => json!([filled(&schema["items"], all, within)]),
        (Some("boolean"), _) => json!(true),
        (Some("integer" | "number"), _) => json!(1),
        _ => json!("YQ=="),
    }
}

/// Returns a phrase from the message of each fault of decoding, and an object that has the fault.
fn undecodable() -> [(&'static str, Value); 7] {
    let with = |api_version: &str, kind: &str, members: Value| {
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        json_patch::merge(&mut object, &members);
        object
    };
    [
        ("unknown field", with("v1", "ConfigMap", json!({"date": {}}))),
        ("Kubernetes 1.", with("batch/v1beta1", "CronJob", json!({}))),
        ("not exist", with("apps/v9", "Deployment", json!({}))),
        ("must be base64", with("v1", "ConfigMap", json!({"binaryData": {"a": "!"}}))),
        (", not a", with("v1", "ConfigMap", json!({"data": {"a": 1}}))),
        ("such as 100m", with("v1", "ResourceQuota", json!({"spec": {"hard": {"cpu": "much"}}}))),
        ("such as 2027", with("v1", "Event", json!({"firstTimestamp": "today"}))),
    ]
}

/// Returns the errors that `check` reports in the API server's name. Every object must have a schema.
fn errors_in(objects: &[String], source: &[&str]) -> Vec<Value> {
    let arguments = [&["check", "--validate=strict", "--output=json"], source].concat();
    let ran = doorward(&arguments, objects.join("\n"));
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(report["summary"]["objects"], objects.len(), "{}", ran.err);
    assert_eq!(report["summary"]["withoutSchema"], 0, "{}", ran.err);
    let mut findings = report["findings"].as_array().unwrap().clone();
    findings.retain(|finding| finding["severity"] == "error" && finding["policy"] == "api-server");
    findings
}

#[test]
fn the_tables_have_every_kind_and_field_that_the_api_server_has() {
    if !doorward_e2e::process::has(&["etcd", "kube-apiserver", "kubectl"]) {
        return;
    }
    let plane = ControlPlane::start_with(&[
        "--runtime-config=api/all=true",
        "--feature-gates=AllAlpha=true,AllBeta=true",
    ]);
    let get = |path: &str| plane.send("GET", path, "").json();
    let index = get("/openapi/v3");
    let mut objects = Vec::new();
    let mut misspelt = Vec::new();
    let is_version = |path: &&String| {
        *path == "api/v1" || path.starts_with("apis/") && path.split('/').count() == 3
    };
    for path in index["paths"].as_object().unwrap().keys().filter(is_version) {
        let api_version = path.split_once('/').unwrap().1;
        let all = get(&format!("/openapi/v3/{path}"))["components"]["schemas"].take();
        for resource in get(&format!("/{path}"))["resources"].as_array().unwrap() {
            let [kind, plural] = ["kind", "name"].map(|name| resource[name].as_str().unwrap());
            if plural.contains('/') {
                continue;
            }
            let of = TypeName::new(api_version, kind);
            assert_eq!(
                Kind::built_in(of),
                Some(Kind::new(of, plural, resource["namespaced"] == true))
            );
            let is_it = |it: &&Value| it["x-kubernetes-group-version-kind"][0]["kind"] == kind;
            let mut object =
                filled(all.as_object().unwrap().values().find(is_it).unwrap(), &all, &[]);
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
            objects.push(object.to_string());
            let metadata = json!({"name": "a"});
            misspelt.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "metdata": {}}).to_string());
        }
    }
    assert!(objects.len() > 70, "{}", objects.len());
    let undecodable = undecodable();
    for source in [&[][..], &["--kubeconfig", &plane.kubeconfig]] {
        // The values make no sense, so only the faults of decoding count.
        for finding in errors_in(&objects, source) {
            let message = finding["message"].as_str().unwrap();
            assert!(!undecodable.iter().any(|(phrase, _)| message.contains(phrase)), "{finding}");
        }
        // A check that decodes nothing would pass so far, so each kind must refuse a misspelt field.
        let errors = errors_in(&misspelt, source);
        let refusals = errors.iter().filter(|finding| finding["field"] == "metdata");
        assert_eq!(refusals.count(), misspelt.len(), "{source:?}");
    }
}

/// The test above looks for faults by their wording, so it would pass if the wording changed.
#[test]
fn each_fault_of_decoding_is_refused_in_the_expected_words() {
    for (phrase, object) in undecodable() {
        let errors = errors_in(&[object.to_string()], &[]);
        let has_phrase = |finding: &Value| finding["message"].as_str().unwrap().contains(phrase);
        assert!(errors.iter().any(has_phrase), "{phrase:?} is not in {errors:?}");
    }
}
