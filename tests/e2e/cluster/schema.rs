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
    let (index, mut objects) = (get("/openapi/v3"), Vec::new());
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
        }
    }
    assert!(objects.len() > 70, "{}", objects.len());
    // The values make no sense, so only the faults of decoding count.
    let of_decoding = [
        "unknown",
        "Kubernetes 1.",
        "not exist",
        "must be base64",
        ", not a",
        "such as 100m",
        "such as 2027",
    ];
    for source in [&[][..], &["--kubeconfig", &plane.kubeconfig]] {
        let ran = doorward(
            &[&["check", "--validate=strict", "--output=json"], source].concat(),
            objects.join("\n"),
        );
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        assert_eq!(
            (&report["summary"]["objects"], &report["summary"]["withoutSchema"]),
            (&json!(objects.len()), &json!(0)),
            "{}",
            ran.err
        );
        for finding in report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] == "error" && it["policy"] == "api-server")
        {
            let message = finding["message"].as_str().unwrap();
            assert!(!of_decoding.iter().any(|it| message.contains(it)), "{finding}");
        }
    }
}
