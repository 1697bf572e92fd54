//! The server's memory while many policies are loaded again and again.

use std::fs;
use std::time::{Duration, Instant};

use doorward_e2e::fixtures::{creation, pod, policy};
use doorward_e2e::process::megabytes;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, wait_until};
use serde_json::json;

const RELOADS: usize = 6;

/// Builds `count` policies, each with its own regex. The first `changed` of them are at `revision`,
/// and the rest at revision 0.
fn policies(count: usize, changed: usize, revision: usize) -> String {
    let documents = (0..count).flat_map(|number| {
        let revision = if number < changed { revision } else { 0 };
        let pattern = format!("^registry{number}/[a-z]+:v{revision}[0-9.]+$");
        let expression = format!("object.spec.containers.all(c, c.image.matches('{pattern}'))");
        let message = format!("revision {revision}");
        let spec = json!({"validations": [{"expression": expression, "message": message}]});
        policy(&format!("p{number}"), spec, json!({}))
    });
    documents.map(|document| format!("---\n{document}\n")).collect()
}

/// The resident MB at the start, and after each reload.
fn memory(count: usize, changed: usize) -> Vec<f64> {
    let folder = Folder::default();
    let file = folder.write("policies.yaml", policies(count, changed, 0));
    let server = Server::start("", &["--policies", &file, "--reload-interval=0.05"]);
    let resident = || megabytes(server.daemon.id(), "VmRSS").unwrap();
    let (mut memory, mut time) = (vec![resident()], Duration::ZERO);
    for revision in 1..=RELOADS {
        fs::rename(folder.write("next", policies(count, changed, revision)), &file).unwrap();
        let started = Instant::now();
        wait_until("a reload", || server.daemon.log().matches("reloaded").count() == revision);
        time += started.elapsed();
        let answer = server.connect().post("/validate/p0", creation(&pod(json!({})))).body;
        assert!(answer.contains(&format!("revision {revision}")), "{answer}");
        memory.push(resident());
    }
    let seconds = time.as_secs_f64() / RELOADS as f64;
    println!("{changed:5} of {count} policies change: {seconds:.2} s a reload, MB {memory:.0?}");
    memory
}

pub fn run(count: usize) {
    let few = memory(count, 10);
    let all = memory(count, count);
    let growth = |megabytes: &[f64]| megabytes[RELOADS] - megabytes[0];
    // Any reload takes memory for the files and the routes, which later reloads reuse. If all policies
    // change, the old ones also serve until the new ones are loaded.
    assert!(growth(&few) < growth(&all) / 2.0, "a reload copies policies that have not changed");
    for megabytes in [few, all] {
        assert!(megabytes[RELOADS] < megabytes[2] * 1.1, "memory grows with each reload");
    }
}
