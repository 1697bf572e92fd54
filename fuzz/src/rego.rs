//! The fuzz target `rego`. It checks that any text is compiled and evaluated without a
//! panic, and is charged for the time and memory that this takes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use doorward_cel::Budget;
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter, Usage};
use doorward_rego::{Program, Version};
use serde_json::json;

/// A unit of effort stands for 20 ns, and the fuzzer's instrumentation slows code about tenfold.
/// A further factor of five keeps a busy machine from raising false alarms.
const TIME_PER_UNIT: Duration = Duration::from_micros(1);
const FREE_TIME: Duration = Duration::from_millis(2);

/// Memory that need not be charged. A regex gets more, because its search states are a cache with a
/// budget of its own. So does a time, because the zones are cached.
const FREE_BYTES: usize = 32 << 10;
const FREE_BYTES_WITH_CACHE: usize = 2 << 20;

static INPUT: LazyLock<Document<'static>> = LazyLock::new(|| {
    let input = json!({
        "n": 3,
        "s": "a-b",
        "null": null,
        "map": {"a": 1.5, "b": {"c": [1, 2]}, "é\n": "x"},
        "list": [{"k": "b", "v": 1}, {"k": "a", "v": [2, [3]]}, {}],
        "numbers": Vec::from_iter(0..2000),
        "long": "ab\n".repeat(5000),
    });
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    Document::parse(format!(r#"{{"deep":{deep},{}"#, &input.to_string()[1..])).unwrap()
});

/// The text is a module without its first line, and the rule `r` is evaluated.
pub(crate) fn module(text: &str) {
    LazyLock::force(&INPUT);
    let module = format!("package p\n{text}");
    let uses_cache =
        ["regex.", "re_match", "glob.", "time."].iter().any(|name| text.contains(name));
    let free_bytes = if uses_cache { FREE_BYTES_WITH_CACHE } else { FREE_BYTES };
    for version in [Version::V0, Version::V1] {
        match Program::of_modules(&[&module], version, &Budget::default()) {
            Ok(program) => check_charges(&program, free_bytes),
            Err(error) => assert!(module.get(error.span).is_some()),
        }
    }
}

fn check_charges(program: &Program, free_bytes: usize) {
    let mut overruns = Vec::new();
    // A thread may lose its processor at any time, so only an overrun that repeats counts.
    while overruns.len() < 5 {
        let account = Account::new(Allowance::Short);
        let meter = Meter::new(&account);
        let input = Some(INPUT.root().into());
        let mut json = None;
        let started = Instant::now();
        let measured = allocation_counter::measure(|| {
            json = program.evaluate(&["p", "r"], input, None, &meter, &account).unwrap_or_default();
        });
        let time = started.elapsed();
        if let Some(json) = json {
            Document::parse(json).unwrap();
        }
        let peak = measured.bytes_max as usize;
        let Usage { effort, memory } = account.usage();
        assert!(peak <= free_bytes + 2 * memory, "it held {peak} bytes, and was charged {memory}");
        if time <= FREE_TIME + TIME_PER_UNIT * effort.min(1 << 30) as u32 {
            return;
        }
        overruns.push((time, effort));
    }
    panic!("its time is far beyond its effort: {overruns:?}");
}
