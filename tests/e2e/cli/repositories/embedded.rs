//! No finding quotes a value of a Secret that another object embeds.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::{list, policy, rule};
use serde_json::{Value, json};

use super::{check, definition_with, repository};

fn lamp(value: &Value) -> String {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": value}});
    let metadata = json!({"name": "lamp", "namespace": "shop"});
    json!({"apiVersion": "a.example/v1", "kind": "Lamp", "metadata": metadata, "spec": secret})
        .to_string()
}

#[test]
fn no_message_of_a_schema_quotes_it() {
    let echo = json!([{"rule": "false", "messageExpression": "'bad ' + self + ' here'"}]);
    let long = format!("zq\"7\n{}", "zq7-".repeat(100));
    for (schema, value, said) in [
        (json!({"pattern": "^x"}), json!("zq7"), r#""***" must match ^x"#),
        (json!({"pattern": "^x"}), json!(long), "must match ^x"),
        (json!({"enum": ["x"]}), json!(long), r#"is not supported; use "x""#),
        (json!({"format": "uuid"}), json!("zq7 and zq7"), "must have the format uuid"),
        (json!({"maximum": 5}), json!(70007), "*** must be at most 5"),
        (json!({"anyOf": [{"pattern": "^x"}]}), json!("zq7"), "fits none of the forms"),
        (json!({"type": "string", "x-kubernetes-validations": echo}), json!("zq7"), "bad *** here"),
    ] {
        let data = json!({"type": "object", "additionalProperties": schema});
        let spec = json!({"type": "object", "x-kubernetes-embedded-resource": true, "properties": {"stringData": data}});
        let folder =
            repository(&[("crd.json", &definition_with(spec)), ("lamp.json", &lamp(&value))]);
        assert_mentions(&check(&folder, &["."]).out, &[said]);
        for output in ["text", "json", "sarif", "junit", "github"] {
            let ran = check(&folder, &[".", "--output", output]);
            assert_eq!(ran.code, 1, "{ran:?}");
            let shown = ran.out + &ran.err;
            assert!(!shown.contains("zq") && !shown.contains("70007"), "{shown}");
        }
    }
}

#[test]
fn no_message_that_a_policy_computes_quotes_it() {
    let validations = json!([
        {"expression": "false", "messageExpression": "object.spec.stringData.key + ' is weak'"},
        {"expression": "object.metadata[object.spec.stringData.key] == ''"},
    ]);
    let rules = json!({"resourceRules": [rule("a.example", "lamps")]});
    let echo =
        policy("echo", json!({"matchConstraints": rules, "validations": validations}), json!({}));
    let folder =
        repository(&[("p.json", &list(echo).to_string()), ("lamp.json", &lamp(&json!("zq7-zq7")))]);
    let arguments = ["lamp.json", "--policies=p.json", "--output=json"];
    let shown = check(&folder, &arguments).out;
    assert_mentions(&shown, &["*** is weak", "validations[1] failed"]);
    assert!(!shown.contains("zq7"), "{shown}");

    for known in [shown.clone(), shown.replace("***", "zq7-zq7")] {
        folder.write("known.json", known);
        check(&folder, &[&arguments[..], &["--baseline=known.json"]].concat()).ok();
    }
}
