//! What a `.gitignore` hides, and what it must not.

use doorward_e2e::assert_mentions;
use doorward_e2e::process::{self, run, tool};

use super::{check, deployment, doorward_in, places, report, repository};

#[test]
fn ignored_manifests_are_left_out_unless_they_are_named() {
    let bad = deployment("bad", "a:latest");
    let folder = repository(&[
        (".gitignore", "node_modules/\n/out/*\n*.gen.yaml\nbuild/**\n"),
        ("apps/.gitignore", "!kept.gen.yaml\n"),
        ("apps/kept.gen.yaml", &deployment("kept", "a:latest")),
        ("apps/web.gen.yaml", &bad),
        ("apps/node_modules/broken.yaml", "a: ["),
        ("build/chart/Chart.yaml", "name: ["),
        ("out/web.yaml", &bad),
    ]);
    let found = |arguments: &[&str]| places(&report(&folder, arguments));
    for arguments in [&["."][..], &["apps"], &[".", "--render"]] {
        assert_eq!(found(arguments), ["apps/kept.gen.yaml:11 kept"], "{arguments:?}");
    }
    assert_eq!(found(&["apps/web.gen.yaml"]), ["apps/web.gen.yaml:11 bad"]);
    assert_eq!(found(&["apps", "out"]), ["apps/kept.gen.yaml:11 kept", "out/web.yaml:11 bad"]);
    assert_mentions(&check(&folder, &["apps/node_modules"]).failed(), &["broken.yaml"]);

    let mutated = doorward_in(&folder, &["mutate", "apps"]);
    assert_mentions(&mutated.err, &["apps/web.gen.yaml: left out", "apps/node_modules: left out"]);
    assert!(!mutated.ok().contains("bad"));
}

#[test]
fn policies_and_state_are_never_ignored() {
    let policy = std::fs::read_to_string(super::example_policy()).unwrap();
    let folder = repository(&[
        (".gitignore", "*.gen.yaml\n"),
        ("policies/tag.gen.yaml", &policy),
        ("state/other.yaml", &super::namespace("other", "privileged")),
        ("state/default.gen.yaml", &super::namespace("default", "restricted")),
        ("web.yaml", &deployment("web", "a:latest")),
    ]);
    let ran = doorward_in(&folder, &["check", "web.yaml", "--policies=policies", "--state=state"]);
    assert_mentions(&ran.out, &["[no-latest-tag]", "[pod-security]"]);
    assert_mentions(&doorward_in(&folder, &["lint", "."]).ok(), &["2 documents read"]);
}

#[test]
fn a_committed_file_counts_and_patterns_above_the_repository_do_not() {
    if !process::has(&["git"]) {
        return;
    }
    let folder = repository(&[
        (".gitignore", "*\n"),
        ("repo/.gitignore", "secrets/\n"),
        ("repo/a.yaml", &deployment("a", "a:latest")),
        ("repo/secrets/committed.yaml", &deployment("committed", "a:latest")),
        ("repo/secrets/local.yaml", &deployment("local", "a:latest")),
    ]);
    for arguments in [&["init"][..], &["add", "--force", "secrets/committed.yaml"]] {
        // A Git hook that runs the tests sets variables that lead to its own repository.
        run(tool("git").env_clear().current_dir(folder.path("repo")).args(arguments), "").ok();
    }
    assert_eq!(
        places(&report(&folder, &["repo"])),
        ["repo/a.yaml:11 a", "repo/secrets/committed.yaml:11 committed"]
    );
    // Without Git, nobody knows which of the ignored files are committed.
    let without_git = run(super::command(&folder, &["repo"]).env("PATH", ""), "");
    assert_mentions(&without_git.out, &["committed.yaml", "local.yaml"]);
}

#[test]
fn a_blank_file_of_policies_is_named_in_a_warning() {
    let folder = repository(&[("web.yaml", &deployment("web", "a:1")), ("blank.yaml", "")]);
    for (level, code) in [("--fail-on=error", 0), ("--fail-on=warning", 1)] {
        let ran = doorward_in(&folder, &["check", "web.yaml", "--policies", "blank.yaml", level]);
        assert_eq!(ran.code, code, "{ran:?}");
        assert_mentions(&ran.err, &["blank.yaml: the file holds no policy"]);
    }
}

#[test]
fn an_empty_folder_or_export_of_policies_fails_the_check() {
    let folder = repository(&[
        ("web.yaml", &deployment("web", "a:1")),
        ("export.yaml", "{apiVersion: v1, kind: List, items: []}"),
        ("submodule/.git", ""),
    ]);
    for (source, said) in [
        ("export.yaml", "export.yaml: the file holds no policy"),
        ("submodule", "submodule: the folder holds no policy"),
    ] {
        let ran = doorward_in(&folder, &["check", "web.yaml", "--policies", source]);
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_mentions(&ran.err, &[said, "hold no policy"]);
    }
}
