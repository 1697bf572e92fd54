//! Loads the costliest policies into a server that may allocate 256 MiB, and measures its memory.

use std::fs;
use std::ops::Range;
use std::time::Instant;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, pod, policy};
use doorward_e2e::process::{capped, megabytes};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, wait_until};
use serde_json::{Value, json};

/// It compiles to over a megabyte.
const COSTLY_REGEX: &str = r"[\pL\pN]{1,63}$";

/// A name, whether the documents fit, and the documents.
type Case = (&'static str, bool, Vec<Value>);

fn each_with(numbers: Range<usize>, expression: impl Fn(usize) -> String) -> Vec<Value> {
    let documents = numbers.flat_map(|number| {
        let spec = json!({"validations": [{"expression": expression(number)}]});
        policy(&format!("p{number}"), spec, json!({}))
    });
    documents.collect()
}

fn with_regexes(numbers: Range<usize>) -> Vec<Value> {
    each_with(numbers, |number| {
        format!("!object.metadata.name.matches(r'^{number}{COSTLY_REGEX}')")
    })
}

fn with_lists(numbers: Range<usize>, items: usize) -> Vec<Value> {
    each_with(numbers, |number| format!("{number} in [{}{number}]", "1,".repeat(items)))
}

fn with_sums(numbers: Range<usize>) -> Vec<Value> {
    each_with(numbers, |number| format!("{}{number} > 0", "size(object)+1>0||".repeat(500)))
}

fn constraints(count: usize) -> Vec<Value> {
    let validations =
        json!([{"expression": format!("object.metadata.name.matches(r'^{COSTLY_REGEX}')")}]);
    let code = json!({"engine": "K8sNativeValidation", "source": {"validations": validations}});
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "code": [code]});
    let template = json!({
        "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "named"},
        "spec": {"crd": {"spec": {"names": {"kind": "Named"}}}, "targets": [target]},
    });
    let each = (0..count).map(|number| {
        json!({
            "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Named", "metadata": {"name": format!("c{number}")},
            "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}},
        })
    });
    each.chain([template]).collect()
}

/// The sets that fit come close to the limit, and each one serves while the next is loaded.
fn cases() -> Vec<Case> {
    let with_longest_list =
        |documents: Vec<Value>| [documents, with_lists(999..1000, 5_300)].concat();
    vec![
        ("1,000 constraints with one costly regex", true, constraints(1_000)),
        ("30 costly regexes", true, with_regexes(0..30)),
        ("30 others, and the longest list", true, with_longest_list(with_regexes(30..60))),
        ("A list of 49,000 items", false, with_lists(0..1, 49_000)),
        ("200 costly regexes", false, with_regexes(100..300)),
        ("90 long expressions", true, with_sums(0..90)),
        ("90 others, and the longest list", true, with_longest_list(with_sums(100..190))),
        // Like the others, this set is small enough for one ConfigMap.
        ("80 lists of 5,000 items", false, with_lists(0..80, 5_000)),
    ]
}

pub fn run() {
    println!("\nLoading policies, with 256 MiB to allocate");
    println!("| By | Policies | Outcome | Time | Peak MB so far |\n|---|---|---|--:|--:|");
    by_reloads();
    by_the_guard();
}

fn start(configuration: &Value, arguments: &[&str]) -> Server {
    // The limit counts the parser's whole stack, which is 64 MiB larger in a debug build.
    let mut command =
        capped("doorward-server", if cfg!(debug_assertions) { 256 + 64 } else { 256 });
    Server::start_as(command.arg("--workers=2").args(arguments), &configuration.to_string())
}

/// `load` returns whether the documents were accepted.
fn measure(
    server: &Server,
    way: &str,
    (name, fits, documents): Case,
    load: impl Fn(String) -> bool,
) {
    let text = list(documents).to_string();
    let started = Instant::now();
    assert_eq!(load(text), fits, "{name}");
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(server.connect().post("/validate", creation(&pod(json!({})))).status, 200);
    let peak = megabytes(server.daemon.id(), "VmHWM").unwrap();
    let outcome = if fits { "Loaded" } else { "Refused" };
    println!("| {way} | {name} | {outcome} | {seconds:.2} s | {peak:.0} |");
}

fn by_reloads() {
    let folder = Folder::default();
    let file = folder.write("policies.json", list([]).to_string());
    let server = start(&json!({"enable": []}), &["--policies", &file, "--reload-interval=0.05"]);
    let counts = || ["reloaded", "may take"].map(|said| server.daemon.log().matches(said).count());
    for case in cases() {
        measure(&server, "Reload", case, |text| {
            let before = counts();
            fs::rename(folder.write(".next", text), &file).unwrap();
            wait_until("a reload or a refusal", || {
                assert!(megabytes(server.daemon.id(), "VmHWM").is_some(), "the server has died");
                counts() != before
            });
            counts()[0] > before[0]
        });
    }
}

/// A ConfigMap that nearly fills the limit is in force, and each case is offered in its place.
fn by_the_guard() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let holding = |text: String| {
        let metadata =
            json!({"name": "policies", "namespace": "doorward", "labels": {"policies": "yes"}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"p.json": text}})
    };
    let selector = json!({"matchLabels": {"policies": "yes"}});
    let mut settings = json!({"enable": [], "policy_config_maps": {"selector": selector}});
    let file = plane.folder.write("settings.json", settings.to_string());
    settings["auth"] = json!({"anonymous": true});
    settings["state"] =
        json!({"kubeconfig": plane.least_privileged_kubeconfig(&["--config", &file])});
    plane.apply(holding(list(with_regexes(500..530)).to_string())).ok();
    let server = start(&settings, &[]);
    for case in cases() {
        measure(&server, "Guard", case, |text| {
            let mut review: Value = serde_json::from_str(&creation(&holding(text))).unwrap();
            review["request"]["namespace"] = "doorward".into();
            let answer = server.connect().post("/validate?timeout=30s", review.to_string()).body;
            let is_allowed = answer.contains(r#""allowed":true"#);
            assert!(is_allowed || answer.contains("may take"), "{answer}");
            is_allowed
        });
    }
}
