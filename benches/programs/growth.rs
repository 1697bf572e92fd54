//! How the time of `doorward test`, `doorward check` and a server's start grows with ten times the input.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use doorward_e2e::Folder;
use doorward_e2e::config_maps::{config_map, policy_text, selector};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{definition, list, object, pod, policy, rule};
use doorward_e2e::policy_objects::{classic, stored, template};
use doorward_e2e::process::{doorward, program, run as run_tool, tool};
use doorward_e2e::server::Server;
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

/// Every object of one base file has a finding, whose line must be found there.
fn findings_in_a_base(folder: &Folder, size: usize) -> (Vec<String>, String) {
    let objects = (0..size).map(|number| {
        format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: n{number}\n  labels: {{a: '!'}}\n")
    });
    folder.write("in/base/all.yaml", String::from_iter(objects));
    folder.write("in/base/kustomization.yaml", "resources: [all.yaml]");
    folder.write("in/overlay/kustomization.yaml", "resources: [../base]");
    // Kustomize itself takes quadratic time, so its output is made once and then replayed.
    let built = run_tool(tool("kustomize").args(["build", &folder.path("in/overlay")]), "").ok();
    let replay = folder.write(
        "bin/kustomize",
        format!("#!/bin/sh\nexec cat {}\n", folder.write("built.yaml", built)),
    );
    fs::set_permissions(replay, Permissions::from_mode(0o755)).unwrap();
    (vec!["check".into(), "--render".into(), folder.path("in")], format!("{size} findings"))
}

/// `check` on one pod with `containers` containers, under these policies.
fn judging(folder: &Folder, policies: Vec<Value>, containers: usize) -> (Vec<String>, String) {
    let mut pod = pod(json!({}));
    pod["spec"]["containers"] = (0..containers)
        .map(|number| json!({"name": format!("c{number}"), "image": "web:1"}))
        .collect();
    let policies = folder.write("policies.json", list(policies).to_string());
    (
        vec![
            "check".into(),
            "--policies".into(),
            policies,
            folder.write("pod.json", pod.to_string()),
        ],
        "1 matched by a policy".into(),
    )
}

fn cluster_policy(number: usize) -> Value {
    let each = json!({"list": "request.object.spec.containers", "pattern": {"image": format!("!other-{number}:*")}});
    classic(&format!("n{number}"), &["Pod"], json!({"foreach": [each]}))
}

fn patching_each_container() -> Value {
    let patch = "[{op: add, path: '/spec/containers/{{ elementIndex }}/args/-', value: a}]";
    let each = json!({"list": "request.object.spec.containers", "patchesJson6902": patch});
    let rule = json!({"name": "r", "match": {"resources": {"kinds": ["Pod"]}}, "mutate": {"foreach": [each]}});
    stored("ClusterPolicy", "patching", json!({"rules": [rule]}))
}

fn constraints(count: usize) -> Vec<Value> {
    let each = (0..count).map(|number| {
        let matched = json!({"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]});
        stored(
            "BannedName",
            &format!("n{number}"),
            json!({"match": matched, "parameters": {"name": format!("n{number}")}}),
        )
    });
    each.chain([template("input.review.object.spec.containers[_].name == input.parameters.name")])
        .collect()
}

fn mutator(number: usize) -> Value {
    let spec = json!({
        "applyTo": [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}],
        "location": "spec.containers[name: *].workingDir", "parameters": {"assign": {"value": "/srv"}},
    });
    json!({"apiVersion": "mutations.gatekeeper.sh/v1", "kind": "Assign", "metadata": {"name": format!("n{number}")}, "spec": spec})
}

/// The start of a server beside this many ConfigMaps of policies, of which one is broken.
fn start_beside_a_broken_one(plane: &ControlPlane, size: usize) -> f64 {
    let stored = |name: &str, expression| {
        let object = config_map(name, json!({"p.yaml": policy_text(name, "pods", expression)}));
        (format!("configmaps/doorward/{name}"), object)
    };
    plane.store_all(
        (0..size)
            .map(|number| stored(&format!("n{number}"), "true"))
            .chain([stored("broken", "true")]),
    );
    let settings =
        json!({"enable": [], "policy_config_maps": {"selector": selector()}}).to_string();
    let start = || Server::start(&settings, &["--kubeconfig", &plane.kubeconfig]);
    // This start records the last good versions.
    drop(start());
    plane.store_all([stored("broken", "1 +")]);
    median((0..5).map(|_| {
        let started = Instant::now();
        let server = start();
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(server.metric(&["policy_config_map_loaded"]), size as f64);
        seconds
    }))
}

fn seconds(workload: Workload, size: usize) -> f64 {
    let folder = Folder::default();
    let (arguments, expected) = workload(&folder, size);
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    let path = format!("{}:{}", folder.path("bin"), env::var("PATH").unwrap());
    median((0..5).map(|_| {
        let started = Instant::now();
        let ran = run_tool(program("doorward").args(&arguments).env("PATH", &path), "");
        let seconds = started.elapsed().as_secs_f64();
        assert!(ran.err.is_empty() && ran.out.contains(&expected), "{ran:?}");
        seconds
    }))
}

pub fn run(size: usize) {
    let workloads: [(&str, Workload); 16] = [
        ("pods, each after its ServiceAccount", dependent_objects),
        ("tests, as many params in the state", tests_with_params),
        ("tests, a Namespace for each", tests_with_namespaces),
        ("objects, their CRDs in the input", |folder, size| custom_kinds(folder, size, "--")),
        ("objects, their CRDs in the state", |folder, size| custom_kinds(folder, size, "--state")),
        ("tens of unrelated JSON lines", unrelated_lines),
        ("uses of [cat, -] in a List", lenient_list),
        ("copies in a baseline", baselined_copies),
        ("findings in one base file", findings_in_a_base),
        // Thousands of them would pass the limit on the memory for loading.
        ("/ 2 ClusterPolicies", |folder, size| {
            judging(folder, (0..size / 2).map(cluster_policy).collect(), 1)
        }),
        ("containers under a ClusterPolicy", |folder, size| {
            judging(folder, vec![cluster_policy(0)], size)
        }),
        ("containers under a loop of patches", |folder, size| {
            judging(folder, vec![patching_each_container()], size)
        }),
        ("constraints in Rego", |folder, size| judging(folder, constraints(size), 1)),
        ("containers under a constraint", |folder, size| judging(folder, constraints(1), size)),
        ("mutators", |folder, size| judging(folder, (0..size).map(mutator).collect(), 1)),
        ("containers under a mutator", |folder, size| judging(folder, vec![mutator(0)], size)),
    ];
    let ratio_of = |name: &str, measure: &dyn Fn(usize) -> f64| {
        let [small, large] = [size, 10 * size].map(measure);
        println!(
            "{size} and {} {name:36} {small:.3} s, {large:.3} s, x{:.1}",
            10 * size,
            large / small
        );
        large / small
    };
    let mut ratios = Vec::from(
        workloads.map(|(name, workload)| ratio_of(name, &|size| seconds(workload, size))),
    );
    let plane = ControlPlane::start(&[]).expect("a control plane");
    plane.kubectl(&["create", "namespace", "doorward"], "").ok();
    ratios.push(ratio_of("ConfigMaps beside a broken one", &|size| {
        start_beside_a_broken_one(&plane, size)
    }));
    assert!(ratios.iter().all(|&ratio| ratio < MAX_RATIO), "time grows faster than the input");
}
