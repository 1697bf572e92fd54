//! The values that `--explain` shows for a validation that fails.

use doorward_e2e::fixtures::{creation, list, policy, rule};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions, recorded};
use serde_json::{Value, json};

/// The lines about validations, without what precedes each.
fn explained(documents: impl IntoIterator<Item = Value>, input: &Value) -> Vec<String> {
    let folder = Folder::default();
    let file = folder.write("p.json", list(documents).to_string());
    let ran = doorward(
        &["check", "-", "--explain", "--validate=ignore", "--policies", &file],
        input.to_string(),
    );
    assert_eq!(ran.code, 1, "{}{}", ran.out, ran.err);
    ran.out
        .lines()
        .filter_map(|line| Some(line.split_once("p: validations[0]: ")?.1.to_owned()))
        .collect()
}

#[test]
#[rustfmt::skip]
fn the_variables_and_the_deciding_parts_are_shown() {
    let variables = json!([
        {"name": "unused", "expression": "1"},
        {"name": "allowed", "expression": "['registry.example/']"},
        {"name": "isOpen", "expression": "size(object.spec.containers) > 5"},
    ]);
    for (expression, lines) in [
        ("object.spec.containers.all(c, variables.allowed.exists(r, c.image.startsWith(r)))", &[
            r#"variables.allowed = ["registry.example/"]"#,
            r#"c = object.spec.containers[1], named "proxy""#,
            "variables.allowed.exists(r, c.image.startsWith(r)) is false",
            r#"c.image = "proxy""#,
        ][..]),
        ("variables.isOpen || object.metadata.name != 'a' && !object.spec.containers.exists(i, c, has(c.args))", &[
            "variables.isOpen is false",
            "size(object.spec.containers) > 5 is false",
            "size(object.spec.containers) = 2",
            "object.spec.containers = [{",
            "i = 1",
            r#"c = object.spec.containers[1], named "proxy""#,
            "has(c.args) is true",
        ]),
        ("object.kind == 'Pod' ? object.metadata.annotations.all(k, k.matches('^[a-z]+$')) : true", &[
            r#"object.kind == "Pod" is true"#, r#"object.kind = "Pod""#, r#"k = "a/b""#, r#"k.matches("^[a-z]+$") is false"#,
        ]),
        ("object.spec.containers.all(c, quantity(c.resources.limits.cpu).isLessThan(quantity('1')))", &[
            r#"c = object.spec.containers[1], named "proxy""#,
            r#"quantity(c.resources.limits.cpu).isLessThan(quantity("1")) fails"#,
            "quantity(c.resources.limits.cpu) fails",
            "c.resources.limits.cpu fails",
        ]),
    ] {
        let spec = json!({"variables": variables, "validations": [{"expression": expression}]});
        let found = explained(policy("p", spec, json!({})), &recorded::pod(0));
        let is_alike = found.len() == lines.len() && found.iter().zip(lines).all(|(found, line)| found.starts_with(line));
        assert!(is_alike, "{expression}: {found:#?}");
    }
}

#[test]
fn review_explains_values_too_and_answers_as_without() {
    let folder = Folder::default();
    let spec = json!({"validations": [{"expression": "object.metadata.name == 'db'"}]});
    let file = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
    let [plain, explained] = [&[][..], &["--explain"]].map(|flag| {
        doorward(&[&["review", "--policies", &file], flag].concat(), creation(&recorded::pod(0)))
    });
    assert_eq!(plain.out, explained.out);
    assert_mentions(&explained.err, &["p: validations[0]: object.metadata.name = \"web\""]);
}

fn secret() -> Value {
    let metadata =
        json!({"name": "db", "namespace": "default", "annotations": {"copy": "hunter2-pw"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": "aHVudGVyMi1wdw=="}})
}

#[test]
fn nothing_that_is_computed_from_a_secret_is_shown() {
    let expression = "object.metadata.name == 'web' || [variables.all].exists(it, it.data.exists(k, v, v.substring(1) == k || size(v) == 1))
        || size(string(variables.all.metadata.annotations.copy)) == 0 || size(dyn(request)) == 0 || [variables.all].all(it, it == {})";
    let spec = |source: &str| json!({"variables": [{"name": "all", "expression": source}], "validations": [{"expression": expression}]});
    let assert_discreet = |lines: Vec<String>| {
        let text = lines.join("\n");
        assert_mentions(&text, &["variables.all = (hidden)"]);
        assert!(
            ["hunter", "HVudGVy", "= 10", "= 16"].iter().all(|part| !text.contains(part)),
            "{text}"
        );
        text
    };

    let mut on_secrets = spec("object");
    on_secrets["matchConstraints"]["resourceRules"] = json!([rule("", "secrets")]);
    let text = assert_discreet(explained(policy("p", on_secrets, json!({})), &secret()));
    assert_mentions(&text, &["object.metadata.name = \"db\""]);

    let with_param = |name: &str, mut spec: Value| {
        spec["paramKind"] = json!({"apiVersion": "v1", "kind": "Secret"});
        policy(name, spec, json!({"paramRef": {"name": "db", "parameterNotFoundAction": "Deny"}}))
    };
    let mut pod = recorded::pod(0);
    pod["metadata"]["name"] = "other".into();
    let input = list([secret(), pod]);
    assert_discreet(explained(with_param("p", spec("params")), &input));

    // This validation has no Secret of its own, but a mutation has copied a value into its object.
    let copy = recorded::mutating(
        "Object{metadata: Object.metadata{annotations: {'copy': params.data.password.substring(1)}}}",
    );
    assert_discreet(explained(
        with_param("copy", copy).into_iter().chain(policy("p", spec("object"), json!({}))),
        &input,
    ));
}
