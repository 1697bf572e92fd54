//! Measures Doorward's programs as they are released. `benches/run` builds and starts it.

#![forbid(unsafe_code)]

mod lambda;

use clap::Parser;

#[derive(Parser)]
enum Benchmark {
    /// The Lambda function's start, memory and zip, under AWS's emulator
    Lambda,
}

fn main() {
    match Benchmark::parse() {
        Benchmark::Lambda => lambda::run(),
    }
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
