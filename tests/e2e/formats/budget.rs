//! The limits on what loading policies may take.

use doorward_e2e::fixtures::{list, policy};
use doorward_e2e::process::{Ran, capped, doorward, run};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::{exception, of_kyverno, on, validating};

const PAST_MEMORY: &str = "more than the 32 MiB of memory that one document may take";
const PAST_EFFORT: &str = "more than the 50 million steps that one document may take";

/// Loads the documents in a process that may allocate 256 MiB.
fn load(documents: impl IntoIterator<Item = Value>) -> Ran {
    let folder = Folder::default();
    let file = folder.write("policies.json", list(documents).to_string());
    run(capped("doorward", 256).args(["policies", "--policies", &file]), "")
}

fn native(name: &str, expressions: impl IntoIterator<Item = String>) -> [Value; 2] {
    let validations = expressions.into_iter().map(|expression| json!({"expression": expression}));
    policy(name, json!({"validations": Value::from_iter(validations)}), json!({}))
}

fn long_list(items: usize) -> String {
    format!("1 in [{}1]", "1,".repeat(items - 1))
}

/// A test with a regex that takes over a megabyte. Each `number` gives another regex.
fn costly_regex(number: usize) -> String {
    format!(r"request.name.matches(r'^{number}[\pL\pN]{{1,63}}$')")
}

#[test]
fn an_expression_that_would_not_fit_is_refused_by_name() {
    let big_type =
        (0..40).fold("a".to_owned(), |inner, _| format!("cel.bind(a, {{a: a}}, {inner})"));
    for (expression, limit) in [
        (long_list(49_000), PAST_MEMORY),
        (format!("size({{{}1:1}}) > 0", "1:1,".repeat(20_000)), PAST_MEMORY),
        (format!("{}true", "true&&".repeat(15_000)), PAST_MEMORY),
        (format!(r"'\d{}' == ''", long_list(49_000)), PAST_MEMORY),
        (format!("request.name.matches(r'{}')", r"\pL".repeat(30_000)), PAST_MEMORY),
        (format!("request.name.matches(r'{}')", r"(?i)[\x00-\x{10FFFF}]".repeat(500)), PAST_EFFORT),
        (format!("size([{}1]) > 0", "dyn(lists.range(200)),".repeat(1_200)), ""),
        (format!("cel.bind(a, 1, {big_type}) != null"), PAST_MEMORY),
    ] {
        let ran = load([validating("costly", &expression)]);
        if limit.is_empty() {
            assert_mentions(&ran.ok(), &["costly"]);
        } else {
            let place = r#"ValidatingPolicy "costly": spec.validations[0].expression"#;
            assert_mentions(&ran.failed(), &["policies.json: line 1", place, limit]);
        }
    }
    load(native("fits", [long_list(5_000)])).ok();
}

#[test]
fn the_parts_of_one_document_add_up() {
    let variables =
        (0..20_000).map(|number| json!({"name": format!("v{number}"), "expression": "1"}));
    let many_variables = json!({"variables": Value::from_iter(variables)});
    let names = Value::from_iter((0..20_000).map(|number| format!("r{number}")));
    let mut many_resources = validating("p", "true");
    many_resources["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = names;
    for (document, field) in [
        (native("p", (0..40).map(costly_regex))[0].take(), "spec.validations["),
        (of_kyverno("ValidatingPolicy", "p", many_variables), "spec.variables["),
        (many_resources, "spec: "),
        (exception("p", &long_list(49_000)), "spec.matchConditions[0].expression"),
    ] {
        assert_mentions(&load([document]).failed(), &[field, "that one document may take"]);
    }
    load(native("equal", (0..200).map(|_| costly_regex(0)))).ok();
}

#[test]
fn autogens_copies_count() {
    let validations = Value::from_iter((0..6).map(|_| json!({"expression": long_list(2_500)})));
    let spec = json!({"matchConstraints": on("", "pods"), "validations": validations});
    let mut policy = of_kyverno("ValidatingPolicy", "p", spec);
    assert_mentions(&load([policy.clone()]).failed(), &["that one document may take"]);
    policy["spec"]["autogen"] = json!({"podControllers": {"controllers": []}});
    load([policy]).ok();
}

#[test]
fn lint_and_check_say_what_passes_a_limit() {
    let foreign = doorward(&["lint", "-"], validating("p", &long_list(49_000)).to_string());
    assert_eq!(foreign.code, 1);
    assert_mentions(&foreign.out, &[PAST_MEMORY, "1 would not"]);

    let documents = list(native("p", [long_list(49_000)])).to_string();
    let linted = doorward(&["lint", "-"], &documents);
    assert_mentions(&linted.out, &["only the API server can load this", PAST_MEMORY]);
    let checked = doorward(&["check", "-", "--validate=strict"], &documents);
    assert_mentions(&(checked.out + &checked.err), &["a policy is not validated", PAST_MEMORY]);
}
