//! How Kyverno's policies run, beside Kyverno's own CLI where that can judge.

use std::fs;

use doorward_e2e::fixtures::{creation, deployment, list, pod, policy};
use doorward_e2e::process::{self, doorward, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::{config_map, exception, findings, of_kyverno, on, validating, with_policies};

/// Each result of `kyverno test` that is not the stated one, as the policy, the resource and the
/// reason. The CLI's exit code would not do, since it lets an expected `fail` pass whatever happened.
fn disputed_by_kyverno(folder: &str, at_least: usize) -> Vec<String> {
    let ran = run(tool("kyverno").args(["test", folder, "--output-format=json"]), "");
    let start = ran.out.find("\n[").unwrap_or_else(|| panic!("{}{}", ran.out, ran.err));
    let rows = serde_json::Deserializer::from_str(&ran.out[start..]).into_iter::<Vec<Value>>();
    let rows = rows.map(Result::unwrap).next().unwrap();
    assert!(rows.iter().filter(|it| it["REASON"] == "Ok").count() >= at_least, "{}", ran.out);
    // A controller gets one row from the policy on pods, and another from its generated copy.
    let disputed = rows.iter().filter(|it| it["REASON"] != "Ok" && it["REASON"] != "Excluded");
    disputed
        .map(|it| {
            ["POLICY", "RESOURCE", "REASON"].map(|column| it[column].as_str().unwrap()).join(" ")
        })
        .collect()
}

#[test]
fn exceptions_autogen_and_errors_give_kyvernos_results() {
    let tested = doorward(&["test", "tests/e2e/data/kyverno", "--fail-on=warning"], "").ok();
    assert_mentions(&tested, &["27 tests, 27 passed"]);
    if !process::has(&["kyverno"]) {
        return;
    }
    let folder =
        |name| in_repository(&format!("tests/e2e/data/kyverno/{name}")).display().to_string();
    // The CLI 1.17 lets a Namespaced policy judge every namespace, and shows each mutation the
    // original object. Doorward follows Kyverno's webhook and its later source.
    assert_eq!(
        disputed_by_kyverno(&folder("validating"), 21),
        ["in-shop v1/ConfigMap/blog/other Want skip, got fail"]
    );
    assert_eq!(
        disputed_by_kyverno(&folder("mutating"), 3),
        ["once v1/ConfigMap/shop/settings Resource diff"]
    );
}

/// Writes a test with one policy for each pair of a result and an expression.
fn write_test(cases: &[(&str, &str)]) -> Folder {
    let (folder, name) = (Folder::default(), |place| format!("case-{place}"));
    let policies = cases.iter().enumerate().map(|(place, (_, it))| validating(&name(place), it));
    folder
        .write("policies.yaml", Vec::from_iter(policies.map(|it| format!("---\n{it}\n"))).concat());
    let mut object = config_map("default", "c");
    object["data"] = json!({"text": "Some text", "json": r#"{"a": [1, "x"], "b": null}"#});
    folder.write("object.yaml", object.to_string());
    let mut limits = config_map("shop", "limits");
    limits["data"] = json!({"most": "3"});
    let typed = |kind| json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": kind, "metadata": {"name": "n"}});
    let (mut context, mut test) = (typed("Context"), typed("Test"));
    context["spec"] = json!({"resources": [limits]});
    folder.write("context.yaml", context.to_string());
    (test["policies"], test["resources"]) = (json!(["policies.yaml"]), json!(["object.yaml"]));
    test["context"] = "context.yaml".into();
    test["results"] = Value::from_iter(cases.iter().enumerate().map(|(place, (result, _))| {
        json!({"policy": name(place), "result": result.trim_end_matches('+'), "resources": ["c"], "isValidatingPolicy": true})
    }));
    folder.write("kyverno-test.yaml", test.to_string());
    folder
}

#[test]
fn each_function_gives_what_it_gives_in_kyverno() {
    let text = fs::read_to_string(in_repository("tests/e2e/data/kyverno.cel")).unwrap();
    let lines = text.lines().filter(|it| !it.starts_with('#'));
    let mut cases = Vec::from_iter(lines.map(|it| it.split_once(' ').unwrap()));
    let tested = doorward(&["test", &write_test(&cases).path(""), "--fail-on=warning"], "").ok();
    assert_mentions(&tested, &[&format!("{} passed", cases.len())]);
    if process::has(&["kyverno"]) {
        cases.retain(|(result, _)| !result.ends_with('+'));
        assert_eq!(disputed_by_kyverno(&write_test(&cases).path(""), cases.len()), [""; 0]);
    }
}

#[test]
fn kyvernos_names_exist_in_no_other_format() {
    for expression in [
        "image('ab').tag() == ''",
        "math.abs(1) == 1",
        "yaml.parse('a') == 'a'",
        "regex.replace('a', 'a', '') == ''",
        "cel.bind(a, true, a)",
        "size(exceptions) == 0",
        "resource.Get('v1', 'pods', 'a', 'b') != null",
    ] {
        let documents =
            policy("p", json!({"validations": [{"expression": expression}]}), json!({}));
        assert_mentions(&with_policies(&documents, &["policies"], "").failed(), &["unknown"]);
    }
}

#[test]
fn actions_decide_what_a_failure_and_an_error_do() {
    let outcome = |actions: Value, expression: &str| {
        let mut policy = validating("p", expression);
        (policy["spec"]["validationActions"], policy["spec"]["failurePolicy"]) =
            (actions, "Ignore".into());
        findings(&[policy], &[], &[config_map("shop", "c")]).concat()
    };
    for (actions, expected) in [
        (json!(null), "denied"),
        (json!(["Audit", "Warn"]), "warned"),
        (json!(["Audit"]), "audited"),
    ] {
        for expression in
            ["false", "object.missing == 1", "namespaceObject.metadata.labels.x == ''"]
        {
            assert!(
                outcome(actions.clone(), expression).starts_with(expected),
                "{actions} {expression}"
            );
        }
    }
}

#[test]
fn only_the_first_failure_is_reported_with_whatever_its_message_gives() {
    let message = |computed: &str| {
        let first =
            json!({"expression": "false", "message": "plain", "messageExpression": computed});
        let policy = of_kyverno(
            "ValidatingPolicy",
            "p",
            json!({"validations": [first, {"expression": "false"}]}),
        );
        findings(&[policy], &[], &[config_map("shop", "c")])
    };
    assert_eq!(message("'two\\nlines'"), ["denied c: two lines"]);
    assert_eq!(message("''"), ["denied c: plain"]);
    assert_eq!(
        message("string(object.missing)"),
        [r#"denied c: its messageExpression failed: the key "missing" is absent"#]
    );
}

#[test]
fn an_exception_counts_only_from_the_policy_sources_and_until_it_expires() {
    let (never, object, mut lifting) =
        (validating("never", "false"), config_map("shop", "c"), exception("never", "true"));
    let count = |policies: &[Value], manifests: &[Value]| findings(policies, &[], manifests).len();
    assert_eq!(count(std::slice::from_ref(&never), &[lifting.clone(), object.clone()]), 1);
    for (end, expected) in [("2099-01-01T00:00:00Z", 0), ("2020-01-01T00:00:00Z", 1)] {
        lifting["spec"]["expiresAt"] = end.into();
        assert_eq!(
            count(&[never.clone(), lifting.clone()], std::slice::from_ref(&object)),
            expected
        );
    }
    let explained = with_policies(
        &[never, exception("never", "true")],
        &["check", "-", "--explain"],
        object.to_string(),
    );
    assert_mentions(&explained.ok(), &["the PolicyException default/lifted exempts the request"]);
}

#[test]
fn a_controller_is_judged_once() {
    let spec = json!({"matchConstraints": on("", "pods"), "validations": [{"expression": "size(object.spec.containers) > 1", "message": "too few"}]});
    let (policies, workload) =
        ([of_kyverno("ValidatingPolicy", "p", spec)], deployment(&pod(json!({}))));
    assert_eq!(findings(&policies, &[], std::slice::from_ref(&workload)).len(), 1);
}

#[test]
fn an_error_undoes_the_earlier_mutations() {
    let patch = |operation: &str| json!({"patchType": "JSONPatch", "jsonPatch": {"expression": format!("[JSONPatch{{{operation}}}]")}});
    let data = |second: &str| {
        let mutations = [patch("op: 'add', path: '/data/new', value: 'x'"), patch(second)];
        let policy = of_kyverno(
            "MutatingPolicy",
            "p",
            json!({"failurePolicy": "Ignore", "mutations": mutations}),
        );
        with_policies(&[policy], &["mutate", "-"], list([config_map("shop", "c")]).to_string()).ok()
    };
    assert!(data("op: 'test', path: '/data/a', value: 'other'").contains("new"));
    assert!(!data("op: 'remove', path: '/data/missing'").contains("new"));
}

#[test]
fn resource_names_match_the_start_of_a_generated_name() {
    let mut policy = validating("p", "false");
    policy["spec"]["matchConstraints"]["resourceRules"][0]["resourceNames"] = json!(["web"]);
    let is_allowed = |metadata: Value| {
        let review =
            creation(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        with_policies(std::slice::from_ref(&policy), &["review"], review).json()["response"]["allowed"].take()
    };
    assert_eq!(
        [is_allowed(json!({"generateName": "web-"})), is_allowed(json!({"name": "web-1"}))],
        [false, true]
    );
}

#[test]
fn an_exception_with_a_broken_condition_lifts_nothing() {
    for (failure_policy, said) in
        [("Ignore", "is false"), ("Fail", "of the PolicyException default/lifted failed")]
    {
        let mut never = validating("never", "false");
        never["spec"]["failurePolicy"] = failure_policy.into();
        let policies = [never, exception("never", "object.metadata.labels.skip == 'yes'")];
        assert_mentions(
            &findings(&policies, &[], &[config_map("shop", "c")]).concat(),
            &["denied c", said],
        );
    }
}
