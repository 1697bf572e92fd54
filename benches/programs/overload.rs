//! Sends the worst requests that clients can send, and measures the server's memory.

use std::collections::BTreeMap;
use std::net::Shutdown;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use doorward_e2e::fixtures::{captured, creation, pod, spread_pod};
use doorward_e2e::http::{JSON, head};
use doorward_e2e::in_repository;
use doorward_e2e::process::{capped, megabytes, program};
use doorward_e2e::server::Server;
use serde_json::json;

#[derive(clap::Args)]
pub struct Flags {
    /// Run only the part for CEL, and only the calls that hold this text
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    cel: Option<String>,
    /// Run only the part that loads costly policies
    #[arg(long, conflicts_with = "cel")]
    loading: bool,
}

pub fn run(flags: &Flags) {
    if flags.loading {
        return crate::loading::run();
    }
    if flags.cel.is_none() {
        floods();
        crate::loading::run();
    }
    println!("\nCEL, with 256 MiB to allocate");
    crate::expressions::run(flags.cel.as_deref().unwrap_or_default());
}

fn floods() {
    // Test both kinds of memory limit. A container's limit counts resident memory and kills the
    // process, so the first run checks the resident peak. A `ulimit` makes allocations fail.
    println!("With no limit");
    flood(program("doorward-server"));
    println!("\nWith 256 MiB to allocate");
    flood(capped("doorward-server", 256));
}

fn flood(mut command: Command) {
    command.arg("--policies").arg(in_repository("benches/peers/ten.yaml"));
    let server = &Server::start_as(
        command.args(["--workers=2", "--body-timeout=5", "--header-timeout=5"]),
        "",
    );

    let with_member = |value: &str| {
        creation(&spread_pod()).replace("\"spec\"", &format!("\"more\":{value},\"spec\""))
    };
    let long = creation(&pod(json!({"a": "x".repeat(30_000_000)})));
    let wide = with_member(&format!("[{}1]", "1234567,".repeat(3_750_000)));
    let too_wide = with_member(&format!("[{}1]", "1,".repeat(15_000_000)));
    let middling = with_member(&format!("[{}1]", "1,".repeat(1_000_000)));
    let deep = with_member(&("[".repeat(9_990) + &"]".repeat(9_990)));
    let too_long = " ".repeat(40 << 20);

    let mut idle = Vec::from_iter((0..2000).map(|_| {
        let mut connection = server.connect();
        assert_eq!(connection.post("/mutate", captured("pod-create-plain")).status, 200);
        connection
    }));
    println!(
        "2,000 idle connections: {:.0} MB resident",
        megabytes(server.daemon.id(), "VmRSS").unwrap()
    );
    println!(
        "| 64 clients at once | Statuses | Slowest refusal | Slowest ordinary review | Peak MB so far |\n|---|---|--:|--:|--:|"
    );
    for (name, body) in [
        // This case runs first, so that the memory that the allocator keeps from it adds to the
        // peaks of the later cases.
        ("2 MB in a million values", &middling),
        ("30 MB in one string", &long),
        ("30 MB in 3.75 million values", &wide),
        ("30 MB in 15 million values", &too_wide),
        ("10,000 deep", &deep),
        ("40 MB", &too_long),
    ] {
        storm(server, name, |_| upload(server, body));
    }
    storm(server, "Stalled or half closed", |number| {
        let mut connection = server.connect();
        connection.write(head("POST", "/mutate", &[JSON], 200_000) + &" ".repeat(100_000))?;
        if number % 2 == 0 {
            connection.socket.shutdown(Shutdown::Write)?;
        }
        connection.read().map(|it| it.status)
    });
    idle.iter_mut().for_each(|it| assert_eq!(it.get("/healthz").status, 200));
    assert!(megabytes(server.daemon.id(), "VmHWM").unwrap() < 256.0, "it would not fit in 256 MB");
}

/// Uploads a body and returns the status. Like an API server, it stops once a response arrives.
fn upload(server: &Server, body: &str) -> std::io::Result<u16> {
    let mut connection = server.connect();
    connection.write(head("POST", "/policies/affinity-label-keys", &[JSON], body.len()))?;
    for chunk in body.as_bytes().chunks(64 << 10) {
        connection.socket.set_nonblocking(true)?;
        let is_answered = connection.socket.peek(&mut [0]).is_ok();
        connection.socket.set_nonblocking(false)?;
        if is_answered || connection.write(chunk).is_err() {
            break;
        }
    }
    connection.read().map(|it| it.status)
}

/// Runs 64 clients at once, while another keeps sending an ordinary review.
fn storm(server: &Server, name: &str, client: impl Fn(usize) -> std::io::Result<u16> + Sync) {
    let (is_over, review, client) =
        (AtomicBool::new(false), captured("pod-create-affinity"), &client);
    let timed = |work: &mut dyn FnMut() -> Option<u16>| {
        let started = Instant::now();
        (work(), started.elapsed())
    };
    thread::scope(|scope| {
        let ordinary = scope.spawn(|| {
            let (mut connection, mut slowest) = (server.connect(), Duration::ZERO);
            loop {
                let (status, time) =
                    timed(&mut || Some(connection.post("/mutate", &review).status));
                assert_eq!(status, Some(200));
                slowest = slowest.max(time);
                if is_over.load(Relaxed) {
                    return slowest;
                }
                thread::sleep(Duration::from_millis(2));
            }
        });
        let clients = Vec::from_iter(
            (0..64).map(|number| scope.spawn(move || timed(&mut || client(number).ok()))),
        );
        let results = Vec::from_iter(clients.into_iter().map(|client| client.join()));
        is_over.store(true, Relaxed);
        let (mut statuses, mut refusal) = (BTreeMap::new(), Duration::ZERO);
        for (status, time) in results.into_iter().map(Result::unwrap) {
            *statuses
                .entry(status.map_or("closed".to_owned(), |it| it.to_string()))
                .or_insert(0) += 1;
            refusal = if status == Some(200) { refusal } else { refusal.max(time) };
        }
        let statuses =
            Vec::from_iter(statuses.iter().map(|(status, count)| format!("{count} × {status}")))
                .join(", ");
        let (ordinary, peak) =
            (ordinary.join().unwrap().as_millis(), megabytes(server.daemon.id(), "VmHWM").unwrap());
        println!(
            "| {name} | {statuses} | {} ms | {ordinary} ms | {peak:.0} |",
            refusal.as_millis()
        );
    });
}
