//! The warning of a format that the API server does not know.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::list;
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use super::dry_creation;

fn definition(field: &Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": field}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "buoys.formats.example.com"},
        "spec": {
            "group": "formats.example.com", "scope": "Cluster", "names": {"kind": "Buoy", "plural": "buoys"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn warnings(definition: &Value, more: &[&str]) -> usize {
    let arguments = [&["check", "-o=json", "--kubernetes-version=1.34"], more].concat();
    let report = doorward(&arguments, definition.to_string()).json();
    report["findings"].as_array().unwrap().len()
}

#[test]
fn a_new_unknown_format_is_warned_of_once() {
    let Some(plane) = ControlPlane::shared(&[]).filter(|plane| plane.minor_version == 34) else {
        return;
    };
    let of = |kind, format| json!({"type": kind, "format": format});
    let url = of("string", "url");
    let mut fields = Vec::from_iter(
        ["date-time", "password", "uuid4", "k8s-short-name", "int32", "URI", "binary"]
            .map(|format| of("string", format)),
    );
    fields.extend([
        of("integer", "int32"),
        of("integer", "uint8"),
        json!({"type": "array", "items": url}),
        json!({"type": "object", "additionalProperties": url}),
        json!({"type": "object", "properties": {"a": url, "b": url}}),
        json!({"type": "object", "example": url}),
    ]);
    for field in &fields {
        let theirs = dry_creation(plane, &definition(field)).unwrap();
        assert_eq!(theirs.status, 201, "{}", theirs.body);
        let expected = theirs.head.matches("unrecognized format").count();
        assert_eq!(warnings(&definition(field), &[]), expected, "{field}");
    }
    let stored = plane.folder.write("buoys.json", list([definition(&url)]).to_string());
    assert_eq!(warnings(&definition(&url), &["--state", &stored]), 0);
    assert_eq!(warnings(&definition(&of("string", "urn")), &["--state", &stored]), 1);
}
