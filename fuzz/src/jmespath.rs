//! The fuzz target `jmespath`. It checks that any text is parsed and evaluated without a panic, and is
//! charged for the time and memory that this takes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use doorward_jmespath::{Evaluation, Expression, Root};
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter, Usage};
use serde_json::json;

/// A unit of effort stands for 20 ns, and the fuzzer's instrumentation slows code about tenfold.
/// A further factor of five keeps a busy machine from raising false alarms.
const TIME_PER_UNIT: Duration = Duration::from_micros(1);
const FREE_TIME: Duration = Duration::from_millis(2);

/// Memory that need not be charged. A regex gets more, because its search states are a cache with a
/// budget of its own.
const FREE_BYTES: usize = 32 << 10;
const FREE_BYTES_WITH_REGEX: usize = 2 << 20;

static INPUT: LazyLock<Document<'static>> = LazyLock::new(|| {
    let input = json!({
        "n": 3,
        "s": "a-b",
        "null": null,
        "map": {"a": 1, "b": {"c": [1, 2]}, "é\n": "x"},
        "list": [{"k": "b", "v": 1}, {"k": "a", "v": [2, [3]]}, {}],
        "numbers": Vec::from_iter(0..2000),
        "long": "ab\n".repeat(5000),
    });
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    Document::parse(format!(r#"{{"deep":{deep},{}"#, &input.to_string()[1..])).unwrap()
});

pub(crate) fn expression(text: &str) {
    LazyLock::force(&INPUT);
    if let Ok(expression) = Expression::parse(text) {
        expression.paths();
    }
    let free_bytes = if text.contains("regex_") { FREE_BYTES_WITH_REGEX } else { FREE_BYTES };
    let mut overruns = Vec::new();
    // A thread may lose its processor at any time, so only an overrun that repeats counts.
    while overruns.len() < 5 {
        let account = Account::new(Allowance::Short);
        let started = Instant::now();
        let peak = allocation_counter::measure(|| _ = run(text, &account)).bytes_max as usize;
        let time = started.elapsed();
        let Usage { effort, memory } = account.usage();
        assert!(peak <= free_bytes + 2 * memory, "it held {peak} bytes, and was charged {memory}");
        if time <= FREE_TIME + TIME_PER_UNIT * effort.min(1 << 30) as u32 {
            return;
        }
        overruns.push((time, effort));
    }
    panic!("its time is far beyond its effort: {overruns:?}");
}

fn run(text: &str, account: &Account<'_>) -> Option<()> {
    let meter = Meter::new(account);
    let expression = Expression::parse_charged(text, &meter).ok()?.ok()?;
    let evaluation = Evaluation::new(&meter, account);
    let value = expression.evaluate(Root::Value(INPUT.root().into()), &evaluation).ok()?;
    let mut json = String::new();
    value.write(&mut json, &meter).ok()?;
    meter.ensure_room(json.len() + Document::index_bytes(&json)).ok()?;
    Document::parse(json).unwrap();
    Some(())
}
