//! How the time of `doorward test` and `doorward check` grows with ten times the input.

use std::time::Instant;

use doorward_e2e::Folder;
use doorward_e2e::fixtures::{definition, list, object, pod, policy, rule};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use crate::median;

/// Linear growth gives 10, and quadratic growth up to 100.
const MAX_RATIO: f64 = 15.0;

/// Writes an input of this size. Returns the arguments and a text that the output must contain.
type Workload = fn(&Folder, usize) -> (Vec<String>, String);

fn named(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

fn suite(folder: &Folder, state: Vec<Value>, namespaces: Vec<String>) -> (Vec<String>, String) {
    let validations = json!([{"expression": "params.metadata.name == 'n0'"}]);
    let spec =
        json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": validations});
    let binding = json!({"paramRef": {"name": "n0", "parameterNotFoundAction": "Deny"}});
    let policies = folder.write("policy.json", list(policy("p", spec, binding)).to_string());
    let mut pod = pod(json!({}));
    pod["metadata"]["namespace"].take();
    let tests = namespaces.iter().map(|namespace| {
        json!({"name": "a", "namespace": namespace, "input": pod, "expect": {"verdict": "allowed"}})
    });
    let suite = json!({"policies": policies, "state": state, "tests": Value::from_iter(tests)});
    let file = folder.write("a.test.yaml", suite.to_string());
    (vec!["test".into(), file], format!("{} passed", namespaces.len()))
}

fn tests_with_params(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let state = (0..size).map(|number| named("ConfigMap", &format!("n{number}")));
    suite(folder, state.collect(), (0..size).map(|number| format!("n{}", number % 3)).collect())
}

fn tests_with_namespaces(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let names = Vec::from_iter((0..size).map(|number| format!("n{number}")));
    let state = names.iter().map(|name| named("Namespace", name)).chain([named("ConfigMap", "n0")]);
    suite(folder, state.collect(), names)
}

/// Writes `size` CRDs, and one object of each.
fn custom_kinds(folder: &Folder, size: usize, flag: &str) -> (Vec<String>, String) {
    let objects = (0..size).map(|n| object("example.test/v1", &format!("Kind{n}"), "a", json!({})));
    let any = json!({"resourceRules": [rule("example.test", "*")]});
    let spec =
        json!({"matchConstraints": any, "validations": [{"expression": "has(object.spec)"}]});
    let lines =
        |all: &mut dyn Iterator<Item = Value>| String::from_iter(all.map(|it| format!("{it}\n")));
    let arguments = vec![
        "check".into(),
        "--policies".into(),
        folder.write("policy.json", list(policy("p", spec, json!({}))).to_string()),
        flag.into(),
        folder.write("definitions.json", lines(&mut objects.clone().map(|it| definition(&it)))),
        folder.write("objects.json", lines(&mut objects.clone())),
    ];
    (arguments, format!("{size} matched"))
}

/// Each pod reads the ServiceAccount before it, so no judgment made ahead of its turn holds.
fn dependent_objects(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let pairs = (0..size).map(|number| {
        let (name, mut pod) = (format!("n{number}"), pod(json!({})));
        (pod["metadata"]["name"], pod["spec"]["serviceAccountName"]) = (json!(name), json!(name));
        format!("{}\n{pod}\n", named("ServiceAccount", &name))
    });
    (
        vec!["check".into(), folder.write("objects.json", String::from_iter(pairs))],
        format!("{} objects", 2 * size),
    )
}

/// The file has no manifest, and every line must be read to know that.
fn unrelated_lines(folder: &Folder, size: usize) -> (Vec<String>, String) {
    folder.write("in/log.json", "{\"level\": \"info\"}\n".repeat(10 * size));
    let file = folder.write("in/map.json", named("ConfigMap", "a").to_string());
    (vec!["check".into(), file.replace("/map.json", "")], "1 file skipped".into())
}

fn lenient_list(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let items = (0..size).map(|number| {
        format!("- {{apiVersion: v1, kind: Pod, metadata: {{name: n{number}}}, spec: {{containers: [{{name: a, image: a, args: [cat, -]}}]}}}}\n")
    });
    let text = format!("apiVersion: v1\nkind: List\nitems:\n{}", String::from_iter(items));
    (vec!["check".into(), folder.write("list.yaml", text)], format!("{size} objects"))
}

/// Each file has a copy of one faulty object, and the baseline spells every path in another way.
fn baselined_copies(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let faulty = named("ConfigMap", "_").to_string();
    let files =
        Vec::from_iter((0..size).map(|number| folder.write(&format!("in/{number}.json"), &faulty)));
    let input = files[0].replace("/0.json", "");
    let report = doorward(&["check", &format!("{input}/../in"), "--output=json"], "").out;
    let baseline = format!("--baseline={}", folder.write("known.json", report));
    (vec!["check".into(), input, baseline], format!("{size} more in the baseline"))
}

fn seconds(workload: Workload, size: usize) -> f64 {
    let folder = Folder::default();
    let (arguments, expected) = workload(&folder, size);
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    median((0..5).map(|_| {
        let started = Instant::now();
        let ran = doorward(&arguments, "");
        let seconds = started.elapsed().as_secs_f64();
        assert!(ran.err.is_empty() && ran.out.contains(&expected), "{ran:?}");
        seconds
    }))
}

pub fn run(size: usize) {
    let workloads: [(&str, Workload); 8] = [
        ("pods, each after its ServiceAccount", dependent_objects),
        ("tests, as many params in the state", tests_with_params),
        ("tests, a Namespace for each", tests_with_namespaces),
        ("objects, their CRDs in the input", |folder, size| custom_kinds(folder, size, "--")),
        ("objects, their CRDs in the state", |folder, size| custom_kinds(folder, size, "--state")),
        ("tens of unrelated JSON lines", unrelated_lines),
        ("uses of [cat, -] in a List", lenient_list),
        ("copies in a baseline", baselined_copies),
    ];
    let ratios = workloads.map(|(name, workload)| {
        let [small, large] = [size, 10 * size].map(|size| seconds(workload, size));
        println!(
            "{size} and {} {name:36} {small:.3} s, {large:.3} s, x{:.1}",
            10 * size,
            large / small
        );
        large / small
    });
    assert!(ratios.iter().all(|&ratio| ratio < MAX_RATIO), "time grows faster than the input");
}
