//! Generates calls of built-ins, from the table in `calls.txt`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::Value;

use crate::judge::Case;

#[derive(Default)]
struct Table {
    pools: BTreeMap<&'static str, Vec<&'static str>>,
    /// Each function, with the pools of its arguments.
    functions: Vec<(&'static str, &'static str)>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for line in include_str!("calls.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some((name, terms)) = line.split_once(" = ") {
            table.pools.entry(name).or_default().extend(terms.split("  "));
        } else if let Some((pools, names)) = line.split_once(": ") {
            table.functions.extend(names.split(' ').map(|name| (name, pools)));
        }
    }
    table
});

/// Unlike `Rng::choice`, this draws the same on every platform.
pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}

/// A term such as `@list` stands for any of that pool.
fn term(rng: &mut Rng, pool: &str) -> String {
    let chosen = pick(rng, &TABLE.pools[pool]);
    chosen.strip_prefix('@').map_or_else(|| chosen.to_owned(), |pool| term(rng, pool))
}

fn sprintf_arguments(rng: &mut Rng) -> Vec<String> {
    let mut format = String::new();
    let mut values = Vec::new();
    // Values shift between directives, and we lack some verbs for fractions.
    let (pools, verbs) = match rng.bool() {
        true => (["text", "int"], "vvsdqxXobcUTtf%z"),
        false => (["number", "value"], "vvvsdfeEgGq"),
    };
    for _ in 0..rng.u8(1..3) {
        let flags = pick(rng, &["", "", "", "", "+", "-", "0", " ", "+0", "[1]", "[3]", "[x]"]);
        let size = pick(rng, &["", "", "", "", "6", ".2", "12.3", ".0", "*", "."]);
        let pool = pick(rng, &pools);
        format += &format!("a%{flags}{size}{}", char::from(pick(rng, verbs.as_bytes())));
        values.extend((size == "*").then(|| term(rng, "int")));
        values.extend((0..pick(rng, &[0, 1, 1, 1, 1, 1, 1, 2])).map(|_| term(rng, pool)));
    }
    format += pick(rng, &["", "", "", "", "b", "%"]);
    vec![Value::from(format).to_string(), format!("[{}]", values.join(", "))]
}

pub fn case(rng: &mut Rng, number: u64) -> Case {
    let (name, pools) =
        if rng.u8(..8) == 0 { ("sprintf", "") } else { pick(rng, &TABLE.functions) };
    let mut arguments = match name {
        "sprintf" => sprintf_arguments(rng),
        _ => pools.split(' ').map(|pool| term(rng, pool)).collect(),
    };
    let mut given = Vec::new();
    for argument in &mut arguments {
        if rng.u8(..20) == 0 {
            *argument = term(rng, "any");
        }
        // Both forms hide the type from OPA's checker. Only the first stays in a document.
        if rng.bool() && serde_json::from_str::<Value>(argument).is_ok() {
            given.push(std::mem::replace(argument, format!("input[{}]", given.len())));
        } else {
            *argument = format!("same({argument})");
        }
    }
    // As text, a set differs from an array.
    let rule = format!("r = sprintf(\"%v\", [[{name}({})]])", arguments.join(", "));
    Case {
        modules: vec![format!("package p{number}\nsame(x) = x\n{rule}")],
        is_v1: false,
        rule: format!("p{number}.r"),
        inputs: vec![format!("[{}]", given.join(","))],
        inventory: Value::Null,
    }
}

/// The name and the arity of each function in the table.
pub fn functions() -> BTreeMap<&'static str, usize> {
    let listed = TABLE.functions.iter().map(|(name, pools)| (*name, pools.split(' ').count()));
    listed.chain([("sprintf", 2)]).collect()
}
