//! The types and the limits of `yaml.parse` and `regex.*`. Their results are in `kyverno.cel`.

use doorward_e2e::fixtures::creation;
use doorward_e2e::{assert_mentions, calls};
use serde_json::{Value, json};

use super::{config_map, on, validating, with_policies};

/// The message with which a review is denied, which is empty if it is allowed.
fn denial(policies: &[Value], object: &Value) -> String {
    let answer = with_policies(policies, &["review"], creation(object)).json();
    answer["response"]["status"]["message"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn each_call_of_the_benchmark_succeeds() {
    let policies = calls::of_kyverno().into_iter().enumerate().map(|(place, call)| {
        let mut policy = validating(&format!("p{place}"), &calls::with_inputs(&calls::made(call)));
        policy["spec"]["matchConstraints"] = on("", "pods");
        policy
    });
    assert_eq!(denial(&Vec::from_iter(policies), &calls::pod(40, 6)), "");
}

#[test]
fn lint_knows_the_types_and_reads_literal_regexes() {
    for (expression, said) in [
        ("yaml.parse(1) == 1", "yaml.parse"),
        ("regex.extract(object.data.a, 'b') == 'b'", "optional"),
        ("regex.replace(object.data.a, 'b', 1) == ''", "regex.replace"),
        ("regex.extractAll(object.data.a, '(') == []", "is no valid regex"),
    ] {
        let linted = with_policies(&[validating("p", expression)], &["lint"], "");
        assert_mentions(&linted.out, &["validations[0].expression", said]);
    }
}

#[test]
fn what_grows_beyond_the_memory_of_a_request_is_stopped() {
    let doubling = (0..40).map(|level| format!("a{}: &a{0} [*a{level}, *a{level}]\n", level + 1));
    let nested = format!("{}{{a: {}}}{}", "{<<: ".repeat(100), "b".repeat(99_000), "}".repeat(100));
    for (expression, text) in [
        (
            "yaml.parse(object.data.a) != null",
            format!("a0: &a0 1\n{}", String::from_iter(doubling)),
        ),
        ("yaml.parse(object.data.a) != null", nested),
        ("yaml.parse(object.data.a) != null", format!("[{}]", "1,".repeat(400_000))),
        ("regex.replace(object.data.a, '', object.data.a) != ''", "a".repeat(50_000)),
    ] {
        let mut object = config_map("shop", "c");
        object["data"] = json!({"a": text});
        assert_mentions(&denial(&[validating("p", expression)], &object), &["32 MiB"]);
    }
}

#[test]
fn a_large_configuration_is_read() {
    let entries = (0..3000).map(|place| format!("- name: job-{place}\n  run: make && make test\n"));
    let mut object = config_map("shop", "c");
    object["data"] = json!({"a": String::from_iter(entries)});
    let policy = validating("p", "yaml.parse(object.data.a)[2999].name == 'job-2999'");
    assert_eq!(denial(&[policy], &object), "");
}
