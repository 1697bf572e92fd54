//! The fuzz target `cel`. It checks that an expression gives a well-formed response, and that the
//! engine charges the expression for the time and memory that it takes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use doorward_core::Settings;
use doorward_engine::{Call, Engine, Progress};
use doorward_object::review::Review;
use doorward_object::work::{Allowance, Usage};
use serde_json::{Value, json};

use crate::{POD, calls, check_answer, creation};

/// A unit of effort stands for 20 ns, and the fuzzer's instrumentation slows code about tenfold.
/// A further factor of five keeps a busy machine from raising false alarms.
const TIME_PER_UNIT: Duration = Duration::from_micros(1);
const FREE_TIME: Duration = Duration::from_millis(2);

/// Memory that need not be charged. It covers the engine's own findings, and the copies of the
/// object that a mutation makes.
const FREE_BYTES: usize = 256 << 10;

/// More is allowed with a regex, because its search states are a cache with a budget of its own.
const FREE_BYTES_WITH_REGEX: usize = 2 << 20;

static LARGE_POD: LazyLock<String> =
    LazyLock::new(|| creation("", "v1", "pods", calls::pod(60_000, 600)));

pub fn expression(source: &str) {
    let has_regex = source.contains("matches") || source.contains("find");
    let free_bytes = if has_regex { FREE_BYTES_WITH_REGEX } else { FREE_BYTES };
    let validation = json!({"expression": calls::with_inputs(&calls::made(source))});
    if let Some(engine) = engine("Validating", json!({"validations": [validation]})) {
        check_charge(&engine, LARGE_POD.as_bytes(), free_bytes);
    }
    if !source.contains("JSONPatch") && !source.contains("Object") {
        return;
    }
    let mutations = json!([
        {"patchType": "JSONPatch", "jsonPatch": {"expression": "variables.it"}},
        {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": "variables.it"}},
    ]);
    let variables = json!([{"name": "it", "expression": source}]);
    let spec =
        json!({"reinvocationPolicy": "Never", "variables": variables, "mutations": mutations});
    if let Some(engine) = engine("Mutating", spec)
        && check_charge(&engine, &POD, free_bytes)
    {
        check_answer(&engine, &POD);
    }
}

/// Builds an engine with one policy. Returns `None` if the expression does not compile.
fn engine(phase: &str, mut spec: Value) -> Option<Engine> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    spec["matchConstraints"] = json!({"resourceRules": [rule]});
    spec["failurePolicy"] = "Ignore".into();
    let mut binding = json!({"policyName": "p"});
    if phase == "Validating" {
        binding["validationActions"] = json!(["Deny"]);
    }
    let documents = [("", spec), ("Binding", binding)].map(|(suffix, spec)| {
        let kind = format!("{phase}AdmissionPolicy{suffix}");
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec}).to_string()
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, documents.concat()).unwrap();
    let settings = json!({"enable": [], "policy_files": [file.path()]});
    doorward_core::Engine::builder()
        .build(&Settings::from_yaml(&settings.to_string()).unwrap())
        .map(doorward_core::Engine::into_inner)
        .ok()
}

/// Asserts that the time and memory of a review stay in proportion to what it was charged. Returns
/// whether `Allowance::Short` was enough to reach a decision.
fn check_charge(engine: &Engine, body: &[u8], free_bytes: usize) -> bool {
    let review = Review::parse(body).unwrap();
    let mut overruns = Vec::new();
    // A thread may lose its processor at any time, so only an overrun that repeats counts.
    while overruns.len() < 5 {
        let mut progress = Progress::new(Call::default(), Allowance::Short);
        let (started, mut is_decided) = (Instant::now(), false);
        let allocated = allocation_counter::measure(|| {
            is_decided = progress.attempt(engine, &review, None).unwrap().is_some();
        });
        let (time, Usage { effort, memory }) = (started.elapsed(), progress.usage());
        let peak = allocated.bytes_max as usize;
        assert!(peak <= free_bytes + 2 * memory, "it held {peak} bytes, and was charged {memory}");
        if time <= FREE_TIME + TIME_PER_UNIT * effort.min(1 << 30) as u32 {
            return is_decided;
        }
        overruns.push((time, effort));
    }
    panic!("its time is far beyond its effort: {overruns:?}");
}
