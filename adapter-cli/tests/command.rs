//! The command by itself. The workspace's `tests/` runs it beside the other programs.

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
