//! Benchmarks of the core alone, from the bytes of a review to the bytes of its response.

mod growth;

use divan::Bencher;
use doorward_core::Settings;
use doorward_e2e::fixtures::{captured, list, policy, rule};
use doorward_e2e::{Folder, in_repository};
use doorward_engine::Engine;
use serde_json::json;

fn main() {
    divan::main();
}

fn engine(configuration: &str) -> Engine {
    doorward_core::Engine::builder()
        .build(&Settings::from_yaml(configuration).unwrap())
        .unwrap()
        .into_inner()
}

/// Times a review, after checking that its response contains `expected`.
fn time(bencher: Bencher, engine: &Engine, review: &str, expected: &str) {
    let answer = engine.review(review.as_bytes()).unwrap();
    assert!(answer.contains(expected), "{expected} is not in {answer:.600}");
    bencher.bench_local(|| engine.review(divan::black_box(review.as_bytes())));
}

#[divan::bench(min_time = 1)]
fn pod_plain(bencher: Bencher) {
    time(bencher, &engine(""), &captured("pod-create-plain"), r#""allowed":true}"#);
}

#[divan::bench(min_time = 1)]
fn pod_affinity(bencher: Bencher) {
    time(bencher, &engine(""), &captured("pod-create-affinity"), r#""patch":"#);
}

/// Times ten validations while `others` policies on other kinds are loaded too.
#[divan::bench(min_time = 1, args = [0, 1000])]
fn ten_validations(bencher: Bencher, others: usize) {
    let others = (0..others).flat_map(|number| {
        let rules = json!({"resourceRules": [rule("example.test", &format!("kind{number}s"))]});
        let spec = json!({"matchConstraints": rules, "validations": [{"expression": "object.spec.size < 5"}]});
        policy(&format!("other-{number}"), spec, json!({}))
    });
    let folder = Folder::default();
    let files = json!([
        in_repository("benches/peers/ten.yaml"),
        folder.write("others.json", list(others).to_string())
    ]);
    let engine = engine(&json!({"policy_files": files}).to_string());
    let review = captured("pod-create-plain");
    assert!(engine.review(review.replace("512Mi", "9Gi").as_bytes()).unwrap().contains("ten: "));
    time(bencher, &engine, &review, r#""allowed":true}"#);
}
