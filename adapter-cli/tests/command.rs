//! The command by itself. The workspace's `tests/` runs it beside the other programs.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::process::Command;

use tempfile::TempDir;

struct Ran {
    code: i32,
    out: String,
    err: String,
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn doorward(folder: &TempDir, arguments: &[&str]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_doorward"));
    let output = command.args(arguments).current_dir(folder).env_clear().output().unwrap();
    Ran {
        code: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}}}}\n")
}

#[test]
fn it_runs_the_built_in_policies_with_no_configuration() {
    let ran = doorward(&folder_with(&[]), &["policies"]);
    assert_eq!(ran.out.matches(" enforce ").count(), 5);
}

#[test]
fn what_precedes_the_first_manifest_of_a_found_file_counts() {
    let text = format!("# a\n---\n---\n# b\n---\n{}", config_map("a"));
    assert_eq!(doorward(&folder_with(&[("a.yaml", &text)]), &["mutate", "."]).out, text);

    let text = format!("a: 1\n---\nb: 2\n---\n{}", config_map("a"));
    let ran = doorward(&folder_with(&[("a.yaml", &text)]), &["check", "."]);
    assert_eq!(ran.code, 2);
    assert!(ran.err.contains("a.yaml:1:1: ") && ran.err.contains("a.yaml:3:1: "), "{}", ran.err);
}

#[test]
fn each_copy_in_a_baseline_covers_one_finding_under_any_spelling() {
    let faulty = config_map("_");
    let folder = folder_with(&[("in/a.yaml", &faulty), ("in/b.yaml", &faulty)]);
    let path = |name| folder.path().join(name);
    let report = doorward(&folder, &["check", path("in").to_str().unwrap(), "--output=json"]);
    std::fs::write(path("known.json"), report.out).unwrap();
    let check = |input| doorward(&folder, &["check", input, "--baseline=known.json"]);
    assert_eq!(check("in").code, 0);

    std::fs::write(path("in/c.yaml"), &faulty).unwrap();
    assert_eq!(check("in/c.yaml").code, 1);
    std::fs::remove_file(path("in/a.yaml")).unwrap();
    assert_eq!(check("in").code, 0);
}

#[test]
fn a_later_namespace_counts_however_its_kind_is_spelt() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}, \
        spec: {hostNetwork: true, containers: [{name: a, image: 'a:1'}]}}";
    let namespace = r#"{apiVersion: v1, kind: "\x4eamespace",
        metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}}"#;
    let ran = doorward(&folder_with(&[("a.yaml", pod), ("z.yaml", namespace)]), &["check", "."]);
    assert!(ran.out.contains("error[pod-security]"), "{}", ran.out);
}

const FLUX: &str = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, \
    metadata: {name: a}, spec: {postBuild: {}}}";

/// A policy on ConfigMaps, with its binding.
fn policy(kind: &str, name: &str, rest_of_spec: &str, rest_of_binding: &str) -> String {
    let head = format!("apiVersion: admissionregistration.k8s.io/v1, metadata: {{name: {name}}}");
    let rule =
        "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}";
    format!(
        "{{{head}, kind: {kind}, spec: {{matchConstraints: {{resourceRules: [{rule}]}}, {rest_of_spec}}}}}\n\
        ---\n{{{head}, kind: {kind}Binding, spec: {{policyName: {name}, {rest_of_binding}}}}}\n"
    )
}

#[test]
fn a_policy_is_not_taken_for_the_api_server_by_its_name() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: '${NAME}'}}";
    for name in ["api-server", "pod-security"] {
        let validations = r#"validations: [{expression: "object.metadata.name == 'a'"}]"#;
        let policy =
            policy("ValidatingAdmissionPolicy", name, validations, "validationActions: [Deny]");
        let policy = policy.replace("configmaps", "namespaces");
        let folder =
            folder_with(&[("p.yaml", &policy), ("in/flux.yaml", FLUX), ("in/a.yaml", namespace)]);
        // The API server's findings about a variable are left out, but not those of a policy.
        let ran = doorward(
            &folder,
            &["check", "in", "--policies=p.yaml", "--validate=warn", "--output=sarif"],
        );
        assert_eq!(ran.code, 1, "{}", ran.err);
        assert!(ran.out.contains(&format!("The policy {name}")), "{}", ran.out);
    }
}

#[test]
fn a_variable_excuses_only_the_text_that_is_refused() {
    for (object, code) in [
        ("kind: ConfigMap, metadata: {name: a, labels: {'${KEY}': a}}", 0),
        ("kind: ConfigMap, metadata: {name: a, labels: {'${KEY}': a, b: _}}", 1),
        ("kind: ConfigMap, metadata: {name: a}, '${KEY}': '${VALUE}'", 1),
        // Kubernetes 1.33 does not have this field yet.
        (
            "kind: Pod, metadata: {name: a}, spec: {hostnameOverride: '${HOST}', containers: [{name: a, image: a}]}",
            1,
        ),
    ] {
        let object = format!("{{apiVersion: v1, {object}}}");
        let folder = folder_with(&[("flux.yaml", FLUX), ("a.yaml", &object)]);
        let ran = doorward(&folder, &["check", ".", "--kubernetes-version=1.33"]);
        assert_eq!(ran.code, code, "{object}: {}{}", ran.out, ran.err);
    }
}

#[test]
fn a_fault_of_the_manifest_does_not_hide_a_like_one_of_a_mutation() {
    let patch = "[JSONPatch{op: 'add', path: '/data/b', value: 2}]";
    let spec = format!(
        r#"reinvocationPolicy: Never, mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: "{patch}"}}}}]"#
    );
    let policy = policy("MutatingAdmissionPolicy", "p", &spec, "");
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: 1}}";
    let folder = folder_with(&[("p.yaml", &policy), ("a.yaml", map)]);
    let ran = doorward(&folder, &["check", "a.yaml", "--policies=p.yaml", "--validate=warn"]);
    assert!(ran.out.contains("cannot be decoded"), "{}{}", ran.out, ran.err);
}
