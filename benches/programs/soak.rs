//! A long run of good and bad requests, while the certificate, settings and policies change.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use doorward_e2e::fixtures::{captured, list, read_by_kubectl};
use doorward_e2e::http::{JSON, head};
use doorward_e2e::process::megabytes;
use doorward_e2e::server::{Server, mount};
use doorward_e2e::{Folder, in_repository};

use crate::median;
use crate::workloads::{denied_pod, large_app, peer_file, template};

pub fn run(minutes: u64) {
    let folder = Folder::default();
    let example = |name: &str| fs::read_to_string(in_repository(name)).unwrap();
    let mut of_kyverno = read_by_kubectl(peer_file("ten.yaml")).remove(0);
    of_kyverno["apiVersion"] = "policies.kyverno.io/v1".into();
    of_kyverno["kind"] = "ValidatingPolicy".into();
    of_kyverno["metadata"]["name"] = "ten-of-kyverno".into();
    // Every format is loaded, and each reload changes a policy of each.
    let policies = [
        peer_file("ten.yaml"),
        template().to_string(),
        example("examples/classic/policies.yaml")
            .replace("pin a version", "8Gi is not enough to pin a version"),
        example("examples/gatekeeper/policies.yaml"),
        of_kyverno.to_string(),
    ];
    let policies = policies.join("\n---\n");
    let arguments = [
        "--policies",
        &folder.write("ten.yaml", &policies),
        "--state",
        &folder.write("state.json", list([]).to_string()),
        "--reload-interval=0.2",
        "--log-level=error",
    ];
    let server = &Server::start("", &arguments);
    let end = Instant::now() + Duration::from_secs(60 * minutes);
    let goes_on = || Instant::now() < end;
    let (good, bad, mut memory) = (AtomicU64::new(0), AtomicU64::new(0), Vec::new());
    let calls = [
        ("/mutate", captured("pod-create-affinity")),
        ("/validate", captured("pod-create-plain")),
        ("/mutate", denied_pod()),
        ("/policies/kubedirector-app", large_app()),
    ];
    thread::scope(|scope| {
        for (path, review) in &calls {
            scope.spawn(|| {
                let mut connection = server.connect();
                let first = connection.post(path, &*review);
                assert_eq!(first.status, 200);
                while goes_on() {
                    assert_eq!(connection.post(path, &*review).body, first.body);
                    good.fetch_add(1, Relaxed);
                }
            });
        }
        scope.spawn(|| {
            (0..).take_while(|_| goes_on()).for_each(|number| misbehave(server, number, &bad))
        });
        for second in (1..).take_while(|_| goes_on()) {
            mount(&server.folder, &server.authority.issue(second), second);
            let settings = if second % 3 == 0 {
                "policies: {".to_owned()
            } else {
                format!("policies: {{azure-zones: {{region: r{second}}}}}")
            };
            server.folder.write("doorward.yaml", settings);
            fs::rename(
                folder.write("next", policies.replace("8Gi", &format!("{}Gi", 8 + second))),
                folder.path("ten.yaml"),
            )
            .unwrap();
            thread::sleep(Duration::from_secs(1));
            memory.push(megabytes(server.daemon.id(), "VmRSS").unwrap());
        }
    });
    let tenths = Vec::from_iter(
        memory.chunks(memory.len().div_ceil(10)).map(|it| median(it.iter().copied())),
    );
    let reloads = ["success", "failure"].map(|result| server.metric(&["reloads_total", result]));
    println!(
        "{good:?} good calls, none failed; {bad:?} bad ones; {} reloads and {} refused",
        reloads[0], reloads[1]
    );
    println!("Resident MB in each tenth of the run: {tenths:.1?}");
    assert!(tenths[tenths.len() - 1] < tenths[2] * 1.1, "memory grows");
}

fn misbehave(server: &Server, number: usize, count: &AtomicU64) {
    let (review, mut connection) = (captured("pod-create-affinity"), server.connect());
    let part = &review[..number * 37 % (review.len() - 2)];
    match number % 6 {
        0 => assert_eq!(connection.post("/mutate", part).status, 400),
        1 => assert_eq!(connection.post(&format!("/mutate/n{number}"), &review).status, 404),
        2 => assert_eq!(connection.post("/validate", "[".repeat(100_000)).status, 400),
        3 => assert_eq!(
            connection.post("/validate", review.replace("\"containers\"", "\"other\"")).status,
            200
        ),
        4 => connection.write(head("POST", "/mutate", &[JSON], review.len()) + part).unwrap(),
        _ => connection.write(part).unwrap(),
    }
    count.fetch_add(1, Relaxed);
    thread::sleep(Duration::from_millis(5));
}
