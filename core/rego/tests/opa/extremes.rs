//! Gives each built-in values that are long, deep or exponentially large.

use doorward_cel::Budget;
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};
use doorward_rego::{Program, Version};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::calls::{functions, pick};

/// Memory that need not be charged. Regexes and time zones are caches with budgets of their own.
const FREE_BYTES: usize = 32 << 10;
const FREE_BYTES_WITH_CACHE: usize = 2 << 20;

const TEXTS: &[&str] =
    &["input.long", "input.digits", "input.format", "input.brackets", "\"\"", "\"a\""];
const OTHERS: &[&str] = &[
    "input.deep",
    "input.nested",
    "input.texts",
    "input.map",
    "input.huge",
    "doubled",
    "{doubled}",
    "[{\"a\": doubled}]",
    "-1",
    "9223372036854775807",
    "-9223372036854775808",
    "1e-1900",
];

fn input() -> Document<'static> {
    let input = json!({
        "long": "a/é=&\n".repeat(8_000),
        "digits": "9".repeat(50_000),
        "format": "%999999[1]v".repeat(100),
        "brackets": format!("{}{}", "[".repeat(10_000), "]".repeat(10_000)),
        "texts": vec!["10.0.0.0/8"; 2_000],
        "map": Value::from_iter((0..2_000).map(|number| (number.to_string(), "a"))),
    });
    let deep = input["brackets"].as_str().unwrap();
    let nested = format!("{}1{}", r#"{"a":"#.repeat(10_000), "}".repeat(10_000));
    let rest = &input.to_string()[1..];
    Document::parse(format!(r#"{{"deep":{deep},"nested":{nested},"huge":1e999999999,{rest}"#))
        .unwrap()
}

#[test]
fn built_ins_stop_and_are_charged_for_their_memory() {
    let rng = &mut Rng::with_seed(crate::setting("DOORWARD_TEST_SEED", 1));
    let input = input();
    let doubled =
        format!("twice(x) = [x, x]\ndoubled = {}1{}", "twice(".repeat(20), ")".repeat(20));
    for (name, arity) in functions() {
        let uses_cache =
            ["re_", "regex.", "glob.", "time."].iter().any(|start| name.starts_with(start));
        let free_bytes = if uses_cache { FREE_BYTES_WITH_CACHE } else { FREE_BYTES };
        for _ in 0..8 {
            let pool = pick(rng, &[&[TEXTS][..], &[OTHERS], &[TEXTS, OTHERS]]).concat();
            let arguments = Vec::from_iter((0..arity).map(|_| pick(rng, &pool)));
            let call = format!("{name}({})", arguments.join(", "));
            let module = format!("package p\n{doubled}\nr = is_null({call})");
            let program = Program::of_modules(&[&module], Version::V0, &Budget::default()).unwrap();
            let account = Account::new(Allowance::Short);
            let meter = Meter::new(&account);
            let measured = allocation_counter::measure(|| {
                _ = program.evaluate(
                    &["p", "r"],
                    Some(input.root().into()),
                    None,
                    &meter,
                    &account,
                );
            });
            let peak = measured.bytes_max as usize;
            let charged = account.usage().memory;
            assert!(
                peak <= free_bytes + 2 * charged,
                "{call} held {peak}, and was charged {charged}"
            );
        }
    }
}
