//! The core alone, from the bytes of a review to those of its answer.

mod growth;

use divan::Bencher;
use doorward_core::{Engine, Settings};
use doorward_e2e::fixtures::captured;

fn main() {
    divan::main();
}

fn engine(configuration: &str) -> Engine {
    Engine::builder().build(&Settings::from_yaml(configuration).unwrap()).unwrap()
}

/// Times an answer, once it is seen to hold `expected`.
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
