//! Gives generated programs, and templates with inputs that lack one field, to OPA and to us, and
//! requires the same values or the same refusal.
//!
//! By default it replays the answers in `answers.txt`, and needs no OPA. `DOORWARD_TEST_SEED` and
//! `DOORWARD_TEST_CASES` choose other and more programs, for which `opa` must be on the PATH.
//! `DOORWARD_TEST_UPDATE=1` records the default ones again.

#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod calls;
mod extremes;
mod judge;
mod programs;
mod templates;

use std::collections::BTreeMap;
use std::{env, fs};

use fastrand::Rng;
use judge::{Case, FAILED, REFUSED, UNDEFINED, UNJUDGED};
use sha2::{Digest, Sha256};

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/opa/answers.txt");
const SEED: u64 = 1;
const CASES: u64 = 1500;

/// A larger batch would be compiled again too often, since each conflict splits it.
const BATCH: usize = 150;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn generate(seed: u64, count: u64) -> Vec<Case> {
    let rng = &mut Rng::with_seed(seed);
    let mut cases = Vec::from_iter((0..count * 2 / 3).map(|number| calls::case(rng, number)));
    cases.extend((count * 2 / 3..count).map(|number| programs::case(rng, number)));
    cases.extend(templates::cases());
    cases.sort_by_key(|case| case.is_v1);
    cases
}

/// The first line of the record, which ties the answers to their questions.
fn fingerprint(cases: &[Case]) -> String {
    let mut hash = Sha256::new();
    for text in cases.iter().flat_map(|case| case.modules.iter().chain(&case.inputs)) {
        hash.update(text);
    }
    hex::encode(hash.finalize())
}

fn ask_opa(cases: &[Case]) -> Vec<String> {
    let versions = cases.chunk_by(|left, right| left.is_v1 == right.is_v1);
    let batches = versions.flat_map(|cases| cases.chunks(BATCH));
    batches.flat_map(|batch| judge::ask_opa(&Vec::from_iter(batch)).concat()).collect()
}

fn recorded(cases: &[Case]) -> Vec<String> {
    if setting("DOORWARD_TEST_UPDATE", 0) == 1 {
        fs::write(RECORD, format!("{}\n{}\n", fingerprint(cases), ask_opa(cases).join("\n")))
            .unwrap();
    }
    let record = fs::read_to_string(RECORD).unwrap();
    let mut lines = record.lines().map(str::to_owned);
    assert_eq!(lines.next(), Some(fingerprint(cases)), "record again with DOORWARD_TEST_UPDATE=1");
    lines.collect()
}

#[test]
fn answers_are_those_of_opa() {
    let seed = setting("DOORWARD_TEST_SEED", SEED);
    let count = setting("DOORWARD_TEST_CASES", CASES);
    let cases = generate(seed, count);
    let answers = if (seed, count) == (SEED, CASES) { recorded(&cases) } else { ask_opa(&cases) };
    let mut tally = BTreeMap::new();
    for answer in &answers {
        let kind = [UNDEFINED, REFUSED, FAILED, UNJUDGED].into_iter().find(|kind| kind == answer);
        *tally.entry(kind.unwrap_or("value")).or_insert(0) += 1;
    }
    println!("seed {seed}: {tally:?}");
    assert!(2 * tally["value"] > answers.len(), "too few programs have a value");
    let mut rest = &answers[..];
    let mut differences = Vec::new();
    for case in &cases {
        differences.extend(judge::differences(case, rest.split_off(..case.inputs.len()).unwrap()));
    }
    assert!(
        differences.is_empty(),
        "{} differ:\n\n{}",
        differences.len(),
        differences.join("\n\n")
    );
}
