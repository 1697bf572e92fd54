//! Measures Doorward's programs as they are released. `benches/run` builds and starts it.

#![forbid(unsafe_code)]

mod audit;
mod ceiling;
mod commands;
mod earlier;
mod expressions;
mod gitops;
mod growth;
mod kyverno;
mod lambda;
mod library;
mod loading;
mod native;
mod overload;
mod peers;
mod rego;
mod reloads;
mod reports;
mod rules;
mod soak;
mod templates;
mod workloads;
mod wrk;

use std::path::PathBuf;

use clap::Parser;

/// `benches/run core` times the core alone
#[derive(Parser)]
#[command(bin_name = "benches/run")]
enum Benchmark {
    /// The server beside OPA and a server that does nothing. Needs Linux and two cores
    Peers(peers::Flags),
    /// The time that kube-apiserver spends on Doorward's webhook, beside that on its own policies
    Native {
        #[arg(long, default_value = "3000")]
        requests: usize,
    },
    /// `check` beside `kyverno apply`
    Kyverno {
        #[arg(long, default_value = "2000")]
        pods: usize,
        #[arg(long, default_value = "5")]
        rounds: usize,
        /// A checkout of kyverno/policies, whose baseline ClusterPolicies then run in place of ten CEL validations
        #[arg(long)]
        library: Option<PathBuf>,
    },
    /// Each template of Gatekeeper's library beside `opa bench`. Fails if one is slower
    Rego {
        /// A checkout of open-policy-agent/gatekeeper-library
        library: PathBuf,
    },
    /// This build beside an earlier one. Needs Linux and two cores
    Earlier {
        /// The folder with that build's three programs
        folder: PathBuf,
    },
    /// The filter's start and rate, and `check` on many manifests
    Commands,
    /// `test` and `check` on ten times the input. Fails if their time grows faster than that
    Growth {
        #[arg(long, default_value = "300")]
        size: usize,
    },
    /// `check --render` on a Flux repository of ten clusters, and on ten times the roots. Needs Linux
    Gitops {
        #[arg(long, default_value = "300")]
        roots: usize,
    },
    /// A standing audit of a tenth of the pods, and of all. Fails if its memory grows
    Audit {
        #[arg(long, default_value = "50000")]
        pods: usize,
    },
    /// Two scans that write PolicyReports. Fails at 128 MB, or if the second one writes
    Reports {
        /// A checkout of kyverno/policies
        library: PathBuf,
        #[arg(long, default_value = "50000")]
        pods: usize,
    },
    /// The Lambda function's start, memory and zip, under AWS's emulator
    Lambda,
    /// The server's memory over reloads of many policies. Fails if it grows
    Reloads {
        #[arg(long, default_value = "5000")]
        policies: usize,
    },
    /// Good and bad requests with reloads. Fails if a good call does, or if memory grows
    Soak {
        #[arg(long, default_value = "10")]
        minutes: u64,
    },
    /// Huge, deep, stalled and idle requests, costly CEL and costly loads. Fails at 256 MB. Needs 4,096 open files
    Overload(overload::Flags),
    #[command(hide = true)]
    Ceiling(ceiling::Flags),
}

fn main() {
    // cargo adds this flag.
    match Benchmark::parse_from(std::env::args().filter(|argument| argument != "--bench")) {
        Benchmark::Peers(flags) => peers::run(&flags),
        Benchmark::Native { requests } => native::run(requests),
        Benchmark::Kyverno { pods, rounds, library } => {
            kyverno::run(pods, rounds, library.as_deref())
        }
        Benchmark::Rego { library } => rego::run(&library),
        Benchmark::Earlier { folder } => earlier::run(&folder),
        Benchmark::Commands => commands::run(),
        Benchmark::Growth { size } => growth::run(size),
        Benchmark::Gitops { roots } => gitops::run(roots),
        Benchmark::Audit { pods } => audit::run(pods),
        Benchmark::Reports { library, pods } => reports::run(&library, pods),
        Benchmark::Lambda => lambda::run(),
        Benchmark::Reloads { policies } => reloads::run(policies),
        Benchmark::Soak { minutes } => soak::run(minutes),
        Benchmark::Overload(flags) => overload::run(&flags),
        Benchmark::Ceiling(flags) => ceiling::serve(&flags),
    }
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
