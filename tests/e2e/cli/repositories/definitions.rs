//! A CRD that is beyond a limit is refused by that limit's name.

use doorward_e2e::assert_mentions;
use doorward_e2e::process::{capped, run};
use serde_json::json;

use super::{definition_with, repository};

const LAMP: &str = "{apiVersion: a.example/v1, kind: Lamp, metadata: {name: lamp}, spec: {}}";

#[track_caller]
fn assert_refused(definition: &str, limit: &str) {
    let suite = json!({
        "state": "crd.json", "validate": "strict",
        "tests": [{"name": "a", "input": "lamp.yaml", "expect": {"verdict": "skipped"}}],
    });
    let folder = repository(&[
        ("crd.json", definition),
        ("lamp.yaml", LAMP),
        ("other.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"),
        ("a.test.yaml", &suite.to_string()),
    ]);
    for arguments in [
        &["check", "lamp.yaml", "--state=crd.json"][..],
        &["check", "lamp.yaml", "crd.json"],
        &["check", "other.yaml", "--state=crd.json", "--state=lamp.yaml"],
        &["mutate", "lamp.yaml", "--state=crd.json"],
        &["test", "a.test.yaml"],
    ] {
        let ran = run(capped("doorward", 128).current_dir(folder.path("")).args(arguments), "");
        assert_eq!(ran.code, 2, "{arguments:?}: {ran:?}");
        assert_mentions(&(ran.out + &ran.err), &[limit]);
    }
}

#[test]
fn a_schema_may_be_nested_only_so_deep() {
    for (opening, closing) in [
        (r#"{"not":"#, "}"),
        (r#"{"allOf":["#, "]}"),
        (r#"{"type":"object","default":{},"properties":{"a":"#, "}}"),
    ] {
        let nested = opening.repeat(100_000) + "{}" + &closing.repeat(100_000);
        let definition = definition_with(json!("here")).replace(r#""here""#, &nested);
        assert_refused(&definition, "nested over 256 deep");
    }
}

#[test]
fn defaults_may_add_only_so_much() {
    for leaf in [json!(1), json!("a".repeat(100_000))] {
        let mut schema = json!({"type": "object", "properties": {"a": {"default": leaf}}});
        for _ in 0..8 {
            let list = json!({"type": "array", "default": vec![json!({}); 10], "items": schema});
            schema = json!({"type": "object", "properties": {"a": list}});
        }
        assert_refused(&definition_with(schema), "the limit of 250000 values or 3 MiB");
    }
}
