//! Compares Doorward, OPA and the ceiling, a server that does nothing. They are measured in turn,
//! each alone on one core.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_e2e::certificates::Pair;
use doorward_e2e::http::{self, Connection};
use doorward_e2e::process::{self, Daemon, free_port, program_path, tool};
use doorward_e2e::{Folder, in_repository};
use openssl::ssl::SslConnector;
use serde_json::Value;

use crate::workloads::{self, Workload};
use crate::{ceiling, median, wrk};

#[derive(clap::Args)]
pub struct Flags {
    /// Only the workloads whose name holds this
    #[arg(default_value = "")]
    only: String,

    /// How often each server gets each workload
    #[arg(long, default_value = "5")]
    rounds: usize,

    /// For how long. In a much shorter turn, the wait behind wrk's first handshakes decides p99
    #[arg(long, default_value = "10")]
    seconds: u32,
}

struct Contender {
    name: &'static str,
    daemon: Daemon,
    port: u16,
    path: &'static str,
}

/// Requests per second, p50 and p99 latency, and CPU time per request. Times are in microseconds.
type Sample = [f64; 4];

/// The certificate and the key of all servers, and a client that trusts them.
struct Keys {
    folder: Folder,
    files: [String; 2],
    tls: SslConnector,
}

impl Keys {
    fn new() -> Self {
        let folder = Folder::default();
        let authority = Pair::authority();
        let pair = authority.issue(1);
        let files = [
            folder.write("tls.crt", pair.certificate_pem()),
            folder.write("tls.key", pair.key_pem()),
        ];
        Self { folder, files, tls: http::connector(&authority, None) }
    }
}

/// The microseconds of CPU that a build of Doorward's server takes for the affinity pod.
pub fn cpu_for_affinity_pod(server: &Path, seconds: u32) -> f64 {
    let workload =
        workloads::all().into_iter().find(|workload| workload.name == "affinity pod").unwrap();
    let [.., cpu] =
        Contender::start("Doorward", server, &workload, &Keys::new()).measure(&workload, seconds);
    cpu
}

pub fn run(flags: &Flags) {
    let keys = Keys::new();
    let server = program_path("doorward-server");
    println!(
        "| Workload | Server | Requests/s | p50 µs | p99 µs | CPU µs | Peak MB | × OPA | × ceiling | p99 × OPA |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for workload in workloads::all().iter().filter(|it| it.name.contains(&flags.only)) {
        let contenders = ["Doorward", "OPA", "Ceiling"]
            .map(|name| Contender::start(name, &server, workload, &keys));
        check_answers(workload, &contenders, &keys.tls);
        let round = |seconds| contenders.each_ref().map(|it| it.measure(workload, seconds));
        round(1);
        let rounds = Vec::from_iter((0..flags.rounds).map(|_| round(flags.seconds)));
        for (place, contender) in contenders.iter().enumerate() {
            let [rate, p50, p99, cpu] =
                [0, 1, 2, 3].map(|figure| median(rounds.iter().map(|it| it[place][figure])));
            // Ratios are taken within a round, so that a slow period of the machine cancels out.
            let [to_opa, to_ceiling, p99_to_opa] =
                [(1, 0), (2, 0), (1, 2)].map(|(other, figure)| {
                    median(rounds.iter().map(|it| it[place][figure] / it[other][figure]))
                });
            let (name, memory) =
                (contender.name, process::megabytes(contender.daemon.id(), "VmHWM").unwrap());
            let label = if place == 0 { workload.name } else { "" };
            println!(
                "| {label} | {name} | {rate:.0} | {p50:.0} | {p99:.0} | {cpu:.1} | {memory:.1} | {to_opa:.1} | {to_ceiling:.2} | {p99_to_opa:.2} |"
            );
        }
    }
}

/// Sends a review, and returns whether it was allowed and, if so, the patched object.
fn outcome(
    contender: &Contender,
    workload: &Workload,
    review: &str,
    tls: &SslConnector,
) -> (bool, Option<Value>) {
    let body = contender.body(workload, review);
    let answer =
        Connection::open(contender.port, Some(tls)).unwrap().post(contender.path, body).json();
    let mut request = serde_json::from_str::<Value>(review).unwrap()["request"].take();
    assert_eq!(answer["response"]["uid"], request["uid"], "{}: {answer}", contender.name);
    if let Some(patch) = answer["response"]["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut request["object"], &patch).unwrap();
    }
    let is_allowed = answer["response"]["allowed"] == true;
    (is_allowed, is_allowed.then(|| request["object"].take()))
}

fn check_answers(
    workload: &Workload,
    [doorward, opa, ceiling]: &[Contender; 3],
    tls: &SslConnector,
) {
    let controls = workload.controls.iter().map(|review| (review, false));
    for (review, is_allowed) in controls.chain([(&workload.review, workload.is_allowed)]) {
        let ours = outcome(doorward, workload, review, tls);
        assert_eq!(
            (ours.0, &ours),
            (is_allowed, &outcome(opa, workload, review, tls)),
            "{}",
            workload.name
        );
    }
    assert_eq!(
        Connection::open(ceiling.port, Some(tls)).unwrap().post("/", &workload.review).body,
        ceiling::ANSWER
    );
}

impl Contender {
    fn start(name: &'static str, server: &Path, workload: &Workload, keys: &Keys) -> Self {
        let Keys { folder, files: [certificate, key], tls } = keys;
        let (port, peers) = (free_port(), in_repository("benches/peers"));
        let (address, mut command) = (format!("127.0.0.1:{port}"), Command::new("taskset"));
        command.args(["-c", "0"]);
        match name {
            "Doorward" => command
                .arg(server)
                .args(["--listen", &address, "--tls-cert", certificate, "--tls-key", key])
                .args(workload.documents.iter().flat_map(|text| {
                    ["--policies".to_owned(), folder.write("policies.yaml", text)]
                })),
            "OPA" => command
                .arg(tool("opa").get_program())
                .args([
                    "run",
                    "--server",
                    "--skip-version-check",
                    "--log-level=error",
                    "--addr",
                    &address,
                ])
                .args(["--tls-cert-file", certificate, "--tls-private-key-file", key])
                .arg(peers.join(workload.rego)),
            _ => command.arg(std::env::current_exe().unwrap()).args([
                "ceiling",
                &address,
                certificate,
                key,
            ]),
        };
        let daemon =
            Daemon::start(&mut command).started(|| Connection::open(port, Some(tls)).is_ok());
        Self { name, daemon, port, path: if name == "Doorward" { workload.path } else { "/" } }
    }

    fn body(&self, workload: &Workload, review: &str) -> String {
        if self.name == "OPA" { workload.for_opa(review) } else { review.to_owned() }
    }

    fn measure(&self, workload: &Workload, seconds: u32) -> Sample {
        let before = self.cpu_micros();
        let load = wrk::post(
            &format!("https://127.0.0.1:{}{}", self.port, self.path),
            &self.body(workload, &workload.review),
            seconds,
        );
        [
            load.per_second,
            load.p50_micros,
            load.p99_micros,
            (self.cpu_micros() - before) / load.requests,
        ]
    }

    /// The server's CPU time in user space and in the kernel. Linux counts it in ticks of 10 ms.
    fn cpu_micros(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.daemon.id())).unwrap();
        let ticks = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap() * 1e4).sum()
    }
}
