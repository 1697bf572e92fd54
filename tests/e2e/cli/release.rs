//! The steps of a release that need no other machine, the GitHub Action, and the pre-commit hooks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use doorward_e2e::process::{self, Ran, git, program_path, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn release(dist: &str, arguments: &[&str]) -> Ran {
    let mut script = Command::new(in_repository("scripts/release"));
    run(script.env("DIST", dist).env("REGISTRY", "registry.example/Team").args(arguments), "")
}

fn workspace() -> Folder {
    let folder = Folder::default();
    for (name, source) in [
        ("my app/a.yaml", "examples/mistakes.yaml"),
        ("policies/p.yaml", "examples/policies/no-latest-tag.yaml"),
    ] {
        folder.write(name, fs::read(in_repository(source)).unwrap());
    }
    folder
}

#[test]
fn the_pinned_helm_wins_over_one_on_the_path() {
    let pinned = in_repository("target/tools/conda/bin/helm");
    if !pinned.exists() {
        return process::not_run("the Helm of scripts/tools");
    }
    assert_eq!(tool("helm").get_program(), pinned);
    let nested = run(tool("sh").args(["-c", "command -v helm"]), "").ok();
    assert_eq!(nested.trim_end(), pinned.to_str().unwrap());
}

#[test]
fn the_tag_must_name_the_version_and_the_chart_names_the_image() {
    if !process::has(&["helm"]) {
        return;
    }
    let dist = Folder::default();
    release(&dist.path(""), &["verify", &format!("v{VERSION}")]).ok();
    assert_mentions(&release(&dist.path(""), &["verify", "v99.0.0"]).failed(), &[VERSION]);
    release(&dist.path(""), &["chart"]).ok();
    let rendered = run(
        tool("helm").args([
            "template",
            "--set-json=config.enable=[]",
            &dist.path(&format!("doorward-{VERSION}.tgz")),
        ]),
        "",
    )
    .ok();
    assert_mentions(&rendered, &[&format!("registry.example/team/doorward:{VERSION}")]);
}

#[test]
fn the_action_installs_the_release_and_annotates() {
    if !process::has(&["curl", "shasum"]) {
        return;
    }
    let (server, workspace) = (Folder::default(), workspace());
    // Debug builds are too large to pack in a test.
    for name in ["doorward", "doorward-server"] {
        let script = server
            .write(name, format!("#!/bin/sh\nexec '{}' \"$@\"\n", program_path(name).display()));
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let dist = format!("team/doorward/releases/download/v{VERSION}");
    release(&server.path(&dist), &["pack", &server.path("")]).ok();
    release(&server.path(&dist), &["checksums"]).ok();
    let action = || {
        let mut script = Command::new(in_repository("scripts/action"));
        script.current_dir(workspace.path("")).envs([
            ("PATH", "/usr/bin:/bin"),
            ("GITHUB_SERVER_URL", &format!("file://{}", server.path(""))),
            ("GITHUB_PATH", &server.path("path")),
            ("RUNNER_TEMP", &server.path("")),
            ("ACTION_REPOSITORY", "team/doorward"),
            ("INPUT_PATHS", "my app\n"),
            ("INPUT_POLICIES", "policies"),
            ("INPUT_FLAGS", "--validate=strict\r\n--namespace=shop\r\n"),
        ]);
        run(&mut script, "")
    };
    let ran = action();
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_mentions(&ran.out, &["::error file=my app/a.yaml,line=15,", "title=no-latest-tag"]);

    let sums = fs::read_to_string(server.path(&format!("{dist}/SHA256SUMS"))).unwrap();
    server.write(&format!("{dist}/SHA256SUMS"), "0".repeat(64) + &sums[64..]);
    let ran = action();
    assert!(ran.code == 2 && ran.out.contains("does not have its checksum"), "{ran:?}");
}

#[test]
fn the_action_compares_a_pull_request_with_what_it_is_merged_into() {
    if !process::has(&["git"]) {
        return;
    }
    let (origin, checkout) = (workspace(), Folder::default());
    let commit = |file: &str, text: &str| {
        origin.write(file, text);
        git(&origin, "add .");
        git(&origin, "commit --message=change");
        git(&origin, "rev-parse HEAD").trim().to_owned()
    };
    let pod =
        |name| format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{}}}}");
    git(&origin, "init --initial-branch=main");
    let in_event = commit("my app/b.yaml", &pod("oldest"));
    git(&origin, "switch --create change");
    commit("my app/c.yaml", &pod("proposed"));
    git(&origin, "switch main");
    commit("my app/d.yaml", &pod("landed"));
    git(&origin, "merge --no-edit change");
    git(&checkout, &format!("clone --depth=1 file://{} .", origin.path("")));
    let action = |base: &str| {
        let programs = program_path("doorward").parent().unwrap().display().to_string();
        let mut script = Command::new(in_repository("scripts/action"));
        script.current_dir(checkout.path("")).envs([
            ("PATH", &*format!("{programs}:/usr/bin:/bin")),
            ("GITHUB_EVENT_NAME", "pull_request"),
            ("GITHUB_SHA", git(&origin, "rev-parse HEAD").trim()),
            ("EVENT_BASE", &in_event),
            ("INPUT_PATHS", "my app"),
            ("INPUT_BASE", base),
        ]);
        let ran = run(&mut script, "");
        ["oldest", "landed", "proposed"].map(|name| ran.out.contains(name))
    };
    assert_eq!(action(""), [false, false, true]);
    assert_eq!(action("none"), [true, true, true]);
}

#[test]
fn pre_commit_runs_both_hooks() {
    if !process::has(&["pre-commit", "git"]) {
        return;
    }
    let (hooks, workspace, home) = (Folder::default(), workspace(), Folder::default());
    hooks.write(
        ".pre-commit-hooks.yaml",
        fs::read(in_repository(".pre-commit-hooks.yaml")).unwrap(),
    );
    for step in [
        "init --initial-branch=main",
        "add .",
        "commit --message=hooks",
        &format!("tag v{VERSION}"),
    ] {
        git(&hooks, step);
    }
    // The configuration is the manual's own.
    let manual = fs::read_to_string(in_repository("docs/ci.md")).unwrap();
    let documented = manual
        .split("```yaml\n")
        .find(|it| it.starts_with("repos:"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    workspace.write(
        ".pre-commit-config.yaml",
        documented.replace("REPOSITORY_OF_DOORWARD", &hooks.path("")),
    );
    fs::rename(workspace.path("my app"), workspace.path("manifests")).unwrap();
    git(&workspace, "init");
    let pre_commit = || {
        git(&workspace, "add .");
        let path = format!(
            "{}:{}",
            program_path("doorward").parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        run(
            tool("pre-commit")
                .current_dir(workspace.path(""))
                .env("PATH", path)
                .env("PRE_COMMIT_HOME", home.path(""))
                .arg("run"),
            "",
        )
    };
    let ran = pre_commit();
    assert_eq!((ran.code, ran.out.matches("Passed").count()), (1, 1), "{ran:?}");
    assert_mentions(&ran.out, &["error[no-latest-tag]", "manifests/a.yaml:27:9"]);
    workspace.write("manifests/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    assert_eq!(pre_commit().ok().matches("Passed").count(), 2);
}
