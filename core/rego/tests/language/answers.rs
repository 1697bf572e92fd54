//! Small programs, each with the answer that OPA gives.

use doorward_object::work::Allowance;
use doorward_rego::Version;

use crate::{compile, evaluate};

const INPUT: &str = r#"{"l": [1, 2], "o": {"b": 2, "a": 1}, "m": {"z": 1, "1": 2},
    "text": "t", "null": null, "n": 3}"#;

/// Each line is a program, then `  =>  ` and the value of `p`. `⏎` stands for a line break.
fn check(table: &str, version: Version) {
    for line in table.lines() {
        let (rules, expected) = line.split_once("  =>  ").unwrap();
        let program = compile(&rules.replace('⏎', "\n"), version);
        match program.map(|program| evaluate(&program, INPUT, Allowance::Short)) {
            Err(error) => assert_eq!(expected, "refused", "{rules}: {error}"),
            Ok(Err(error)) => assert_eq!(expected, "error", "{rules}: {error}"),
            Ok(Ok(value)) => {
                assert_eq!(value.as_deref().unwrap_or("undefined"), expected, "{rules}")
            }
        }
    }
}

#[test]
fn programs_of_v0_get_opas_answers() {
    check(include_str!("answers-v0.txt"), Version::V0);
}

#[test]
fn programs_of_v1_get_opas_answers() {
    check(include_str!("answers-v1.txt"), Version::V1);
}

#[test]
fn a_refusal_points_at_its_cause() {
    for (rules, cause, is_unsupported) in [
        ("p { count(nothing) > 1 }", "nothing", false),
        ("p[{\"msg\": msg}] { true }", "msg", false),
        ("p { not input.l[_] }", "_", false),
        ("p { q }\nq { not p }", "not p", false),
        ("p { x := 1; x := 2 }", "x", false),
        ("p { count(1, 2, 3) }", "count(1, 2, 3)", false),
        ("p if { x := ]\n}", "]", false),
        ("p { cuont(input) }", "cuont", true),
        ("p { http.send({}) }", "http.send", true),
        ("p { external_data({}) }", "external_data", true),
        ("p { count([]) with count as 1 }", "count", true),
        ("p = $\"a\"", "$", true),
    ] {
        let error = compile(rules, Version::V0).err().unwrap();
        let text = format!("package t\nimport future.keywords\n{rules}");
        assert_eq!((&text[error.span], error.is_unsupported), (cause, is_unsupported), "{rules}");
    }
}
