//! This build beside an earlier one, in turns, on the work that both can do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use doorward_e2e::fixtures::captured;
use doorward_e2e::lambda::{Emulator, Front};
use doorward_e2e::process::program_path;
use doorward_e2e::{Folder, in_repository};

use crate::{kyverno, median, peers};

/// Prints the medians of both builds, and that of the ratios within each round.
fn compare(
    what: &str,
    rounds: usize,
    programs: &[PathBuf; 2],
    mut measure: impl FnMut(&Path) -> f64,
) {
    let samples = Vec::from_iter((0..rounds).map(|round| {
        // Neither always comes first.
        let mut sample = [0.0; 2];
        for place in [round % 2, 1 - round % 2] {
            sample[place] = measure(&programs[place]);
        }
        sample
    }));
    let [now, earlier] = [0, 1].map(|place| median(samples.iter().map(|sample| sample[place])));
    let ratio = median(samples.iter().map(|[now, earlier]| now / earlier));
    println!("| {what} | {now:.2} | {earlier:.2} | {ratio:.2} |");
}

fn milliseconds(command: &mut Command, code: i32) -> f64 {
    let started = Instant::now();
    assert_eq!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().code(),
        Some(code)
    );
    started.elapsed().as_secs_f64() * 1e3
}

pub fn run(earlier: &Path) {
    let folder = Folder::default();
    // How a file was written decides how fast the kernel maps it, so both builds run from fresh copies.
    let both = |name: &str| {
        [("this", program_path(name)), ("earlier", earlier.join(name))].map(|(build, program)| {
            let copy = PathBuf::from(folder.write(&format!("{build}/{name}"), ""));
            fs::copy(program, &copy).unwrap();
            copy
        })
    };
    println!("| Work | This build | The earlier one | Ratio |\n|---|--:|--:|--:|");
    let pods = folder.write("pods.yaml", kyverno::pods(2000));
    compare("`check` with ten CEL validations, ms", 21, &both("doorward"), |program| {
        let mut check = Command::new(program);
        check
            .args(["check", &pods, "--validate=strict", "--policies"])
            .arg(in_repository("benches/peers/ten.yaml"));
        milliseconds(&mut check, 1)
    });
    let review = captured("pod-create-affinity");
    let file = folder.write("review.json", &review);
    compare("`review` from start to exit, ms", 501, &both("doorward"), |program| {
        milliseconds(Command::new(program).args(["review", &file]), 0)
    });
    compare("The server's CPU for the affinity pod, µs", 11, &both("doorward-server"), |program| {
        peers::cpu_for_affinity_pod(program, 2)
    });
    let event = Front::FunctionUrl.event("/t/secret/mutate", &review);
    compare("Lambda's first answer, ms", 101, &both("doorward-lambda"), |program| {
        let function = Emulator::start_as(program, &[("DOORWARD__AUTH__TOKENS", "secret")]);
        let started = Instant::now();
        assert!(function.invoke(&event)["body"].as_str().unwrap().contains("JSONPatch"));
        started.elapsed().as_secs_f64() * 1e3
    });
}
