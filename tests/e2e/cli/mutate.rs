//! `doorward mutate`, and our reading of YAML beside kubectl's.

use doorward_e2e::fixtures::{
    ANTI_AFFINITY, deployment, list, pod, policy, read_by_kubectl, rule, spread_pod, values,
};
use doorward_e2e::process::{self, doorward, program_path, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository, recorded};
use serde_json::{Value, json};

const UNTOUCHED: &str =
    "# kept\r\nkind:   ConfigMap\r\napiVersion: v1\r\nmetadata: {name: 'a'}  # too";

fn changing() -> String {
    format!(
        "kind: Pod\napiVersion: v1\nspec:\n  containers: [{{name: a, image: a}}]\nmetadata:\n  name: a\n  labels: {{app: 'yes'}}\n  annotations:\n    {ANTI_AFFINITY}: '[{{topologyKey: zone, matchLabelKeys: [app]}}]'\n"
    )
}

#[test]
fn only_changed_documents_are_written_anew() {
    let (before, after) =
        (format!("{UNTOUCHED}\n--- # Source: a\n"), format!("---\n---\n{UNTOUCHED}"));
    let out = doorward(&["mutate"], format!("{before}{}{after}", changing())).ok();
    let middle = out.strip_prefix(&before).unwrap().strip_suffix(&after).unwrap();
    assert!(
        middle.starts_with("kind: Pod\napiVersion: v1\nspec:\n  containers:\n  - name: a\n    image: a\n  affinity:\n"),
        "{middle}"
    );
    assert_mentions(middle, &["- \"yes\"\n", "\nmetadata:\n  name: a\n  labels:"]);
    assert_eq!(doorward(&["mutate"], &out).ok(), out);

    let workload = deployment(&spread_pod()).to_string();
    assert_eq!(doorward(&["mutate"], &workload).ok(), workload);
    let diff = doorward(&["mutate", "--diff"], format!("{before}{}", changing())).ok();
    assert!(
        diff.contains("\n+  affinity:\n") && !diff.contains("\n-") && !diff.contains("ConfigMap"),
        "{diff}"
    );
}

#[test]
fn a_carriage_return_alone_ends_a_line() {
    let input = format!("# kept\n{}", changing());
    let clean = doorward(&["mutate"], &input).ok();
    assert_eq!(doorward(&["mutate"], input.replace('\n', "\r")).ok().replace('\r', "\n"), clean);
    let denied = input.replace("]}]", "]").replace('\n', "\r");
    assert_mentions(&doorward(&["mutate"], denied).failed(), &["<stdin>:10:5"]);
}

#[test]
fn nothing_is_written_after_a_denial_or_an_error() {
    for (last, code) in [(pod(json!({ANTI_AFFINITY: "[{"})).to_string(), 1), ("[".to_owned(), 2)] {
        let ran = doorward(&["mutate"], format!("{UNTOUCHED}\n---\n{last}"));
        assert_eq!((ran.code, ran.out.as_str()), (code, ""));
        assert_mentions(&ran.err, &["<stdin>:6:"]);
    }
}

#[test]
fn files_of_any_form_make_one_stream_for_kubectl() {
    if !process::has(&["kubectl"]) {
        return;
    }
    let (folder, plain) = (Folder::default(), pod(json!({"a": "b"})));
    let json = folder.write("a.json", format!("{plain}{}", list([plain.clone(), spread_pod()])));
    let yaml = folder.write("b.yaml", UNTOUCHED);
    for (files, count) in
        [(vec![&json, &json], 6), (vec![&json, &yaml, &yaml, &json], 8), (vec![&yaml, &json], 4)]
    {
        let arguments =
            Vec::from_iter(["mutate"].into_iter().chain(files.iter().map(|it| it.as_str())));
        let objects = read_by_kubectl(doorward(&arguments, "").ok());
        assert_eq!(objects.len(), count);
        assert!(objects[count - 1]["spec"]["affinity"].is_object());
    }
}

#[test]
fn tricky_yaml_is_read_and_written_as_kubectl_reads_it() {
    if !process::has(&["kubectl"]) {
        return;
    }
    let folder = Folder::default();
    let touch = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'add', path: '/seen', value: object.spec}]"}});
    let spec =
        json!({"matchConstraints": {"resourceRules": [rule("*", "*")]}, "mutations": [touch]});
    let file = folder.write("touch.json", list(policy("touch", spec, json!({}))).to_string());
    let yaml = include_str!("../data/tricky.yaml");
    for input in [yaml.to_owned(), yaml.replace('\n', "\r\n"), format!("\u{FEFF}{yaml}")] {
        let (theirs, ours) = (
            read_by_kubectl(&input),
            read_by_kubectl(
                doorward(&["mutate", "--validate=warn", "--policies", &file], &input).ok(),
            ),
        );
        assert_eq!((theirs.len(), ours.len()), (4, 4));
        let answers = theirs.iter().map(|object| (recorded::name_of(object), object.clone()));
        recorded::check("tricky.yaml", &Vec::from_iter(answers));
        for (theirs, ours) in theirs.iter().zip(&ours) {
            for (key, value) in theirs["spec"].as_object().unwrap() {
                assert_eq!([&ours["spec"][key], &ours["seen"][key]], [value, value], "{key}");
            }
            assert_eq!(ours["seen"], theirs["spec"]);
        }
    }
}

#[test]
fn helm_output_is_checked_and_kustomize_runs_us_as_a_function() {
    if !process::has(&["helm", "kustomize", "kubectl"]) {
        return;
    }
    let chart = run(
        tool("helm")
            .args(["template", "--namespace=shop", "--set-json=config.enable=[]"])
            .arg(in_repository("deploy/helm/doorward")),
        "",
    )
    .ok();
    let ran = doorward(&["check", "-", "-o", "json", "--policies", "examples/policies"], &chart);
    let report: &Value = &values(&ran.out)[0];
    assert_eq!(
        (ran.code, &report["summary"]["objects"]),
        (1, &json!(read_by_kubectl(&chart).len()))
    );
    assert_eq!(
        (&report["findings"][0]["policy"], &report["findings"][0]["file"]),
        (&json!("allowed-registries"), &json!("deploy/helm/doorward/templates/deployment.yaml"))
    );
    assert_eq!(doorward(&["mutate"], &chart).ok(), chart);

    let folder = Folder::default();
    let function =
        json!({"exec": {"path": program_path("doorward"), "args": ["mutate"]}}).to_string();
    let metadata =
        json!({"name": "doorward", "annotations": {"config.kubernetes.io/function": function}});
    folder.write(
        "function.yaml",
        json!({"apiVersion": "doorward/v1", "kind": "Mutate", "metadata": metadata}).to_string(),
    );
    folder.write(
        "kustomization.yaml",
        "resources: [pod.yaml]\ntransformers: [function.yaml]\nnamePrefix: my-\n",
    );
    let build = |pod: Value| {
        folder.write("pod.yaml", pod.to_string());
        run(
            tool("kustomize").args([
                "build",
                "--enable-alpha-plugins",
                "--enable-exec",
                &folder.path(""),
            ]),
            "",
        )
    };
    let built = read_by_kubectl(build(spread_pod()).ok());
    assert_eq!(
        (&built[0]["metadata"]["name"], built[0]["spec"]["affinity"].is_object()),
        (&json!("my-web"), true)
    );
    assert_mentions(
        &build(pod(json!({ANTI_AFFINITY: "[{"}))).failed(),
        &["error[affinity-label-keys]"],
    );
}

#[test]
fn string_data_does_not_undo_a_mutation_of_a_secret() {
    let removal = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'remove', path: '/data/a'}]"}});
    let spec = json!({"matchConstraints": {"resourceRules": [rule("", "secrets")]}, "mutations": [removal]});
    let folder = Folder::default();
    let file = folder.write("p.json", list(policy("p", spec, json!({}))).to_string());
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "1", "b": "hi"}});
    let out = doorward(&["mutate", "--policies", &file], secret.to_string()).json();
    assert_eq!([&out["data"], &out["stringData"]], [&json!({"b": "aGk="}), &Value::Null]);
}
