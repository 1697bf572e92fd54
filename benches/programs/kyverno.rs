//! Compares `doorward check` with `kyverno apply`, on the same pods and the same policy file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use doorward_e2e::process::{program, run as ran, tool};
use doorward_e2e::{Folder, in_repository};
use serde_json::Value;

use crate::commands::peak_megabytes;
use crate::workloads::{BREAKS, pod_named};
use crate::{library, median};

/// One pod in this many breaks one of the ten validations.
const BROKEN_EVERY: usize = 100;

/// Each pod that breaks a policy, with that policy.
type Failures = BTreeSet<(String, String)>;

pub fn pods(count: usize) -> String {
    String::from_iter((0..count).map(|number| {
        let broken = (number % BROKEN_EVERY == 0).then_some(number / BROKEN_EVERY % BREAKS.len());
        let pod = pod_named(&format!("web-{number}"), "shop", broken);
        format!("---\n{}", serde_saphyr::to_string(&pod).unwrap())
    }))
}

/// The library's policies only audit. They are enforced here, so that both programs exit with 1.
fn baseline(checkout: &Path, folder: &Folder) -> PathBuf {
    let documents = library::pod_security(checkout, &["baseline"]).into_iter().map(|mut policy| {
        policy["spec"]["validationFailureAction"] = "Enforce".into();
        format!("---\n{}", serde_saphyr::to_string(&policy).unwrap())
    });
    folder.write("baseline.yaml", String::from_iter(documents)).into()
}

pub fn run(count: usize, rounds: usize, library: Option<&Path>) {
    let folder = Folder::default();
    let policy = library
        .map_or(in_repository("benches/peers/ten.yaml"), |checkout| baseline(checkout, &folder));
    let pods = pods(count);
    let file = folder.write("pods.yaml", &pods);
    let ours = || {
        let mut command = program("doorward");
        command.args(["check", &file, "--validate=strict", "--policies"]).arg(&policy);
        command
    };
    let theirs = || {
        let mut command = tool("kyverno");
        command.arg("apply").arg(&policy).args(["--resource", &file]);
        command
    };
    let failures = by_doorward(&mut ours());
    assert!(!failures.is_empty());
    assert_eq!(failures, by_kyverno(&mut theirs(), count));

    let times = Vec::from_iter(
        (0..rounds).map(|_| [median((0..5).map(|_| seconds(&mut ours()))), seconds(&mut theirs())]),
    );
    println!("{count} pods of {} bytes, with {} failures", pods.len() / count, failures.len());
    for (place, (name, mut command)) in
        [("doorward check", ours()), ("kyverno apply", theirs())].into_iter().enumerate()
    {
        let time = median(times.iter().map(|round| round[place]));
        println!("{name:16} {time:.3} s, {:.1} MB", peak_megabytes(&mut command));
    }
    println!("{:.1} times as fast", median(times.iter().map(|[ours, theirs]| theirs / ours)));
}

fn seconds(command: &mut Command) -> f64 {
    let started = Instant::now();
    assert_eq!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().code(),
        Some(1)
    );
    started.elapsed().as_secs_f64()
}

fn by_doorward(command: &mut Command) -> Failures {
    let report: Value = serde_json::from_str(&ran(command.arg("--output=json"), "").out).unwrap();
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["policyError"] == false), "{report}");
    findings
        .iter()
        .map(|finding| (finding["name"].to_string(), finding["policy"].to_string()))
        .collect()
}

fn by_kyverno(command: &mut Command, count: usize) -> Failures {
    let output = command.args(["--policy-report", "--output-format=json"]).output().unwrap().stdout;
    let start = output.iter().position(|&byte| byte == b'{').expect("a report");
    let report: Value = serde_json::from_slice(&output[start..]).unwrap();
    let results = report["results"].as_array().unwrap();
    let pod_of = |result: &Value| result["resources"][0]["name"].to_string();
    assert_eq!(BTreeSet::from_iter(results.iter().map(pod_of)).len(), count);
    let failed =
        results.iter().filter(|result| result["result"] != "pass" && result["result"] != "skip");
    failed.map(|result| (pod_of(result), result["policy"].to_string())).collect()
}
