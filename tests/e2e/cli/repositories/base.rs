//! `--base`: the earlier input stands for the stored objects, and its findings are known.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use doorward_e2e::process::{git, has, run};
use doorward_e2e::{Folder, assert_mentions};

use super::{
    check, command, deployment, flux_kustomization, has_tools, places, report, repository,
};

fn with_other_selector(deployment: &str) -> String {
    deployment.replace("app: a", "app: b")
}

fn commit(folder: &Folder) {
    for step in ["init", "add .", "commit --message=base"] {
        git(folder, step);
    }
}

#[test]
fn only_new_findings_fail_and_a_change_is_an_update() {
    let [old, moved] = [deployment("old", "a:latest"), deployment("moved", "a:1")];
    let folder = repository(&[
        ("before/old.yaml", &old),
        ("before/here.yaml", &moved),
        ("after/old.yaml", &format!("# A comment\n{old}")),
        ("after/there.yaml", &moved),
    ]);
    let arguments = ["after", "--base", "before"];
    check(&folder, &arguments).ok();
    folder.write("after/new.yaml", deployment("new", "a:latest"));
    folder.write("after/there.yaml", with_other_selector(&moved));
    assert_eq!(
        places(&report(&folder, &arguments)),
        ["after/new.yaml:11 new", "after/there.yaml:5 moved"]
    );
}

#[test]
fn a_revision_is_built_as_the_working_tree_is() {
    if !has_tools() || !has(&["git"]) {
        return;
    }
    let web = deployment("web", "a:latest");
    let folder = repository(&[
        (
            "clusters/dev/apps.yaml",
            &flux_kustomization("apps", "./apps", "  targetNamespace: shop\n  force: true\n"),
        ),
        (
            "clusters/prod/apps.yaml",
            &flux_kustomization("apps", "./apps", "  targetNamespace: shop\n"),
        ),
        ("apps/web.yaml", &web),
    ]);
    commit(&folder);
    let arguments = [".", "--render", "--base=HEAD"];
    check(&folder, &arguments).ok();
    folder.write("apps/web.yaml", with_other_selector(&web));
    let report = report(&folder, &arguments);
    assert_eq!(places(&report), ["apps/web.yaml:5 web"]);
    assert_eq!(report["findings"][0]["cluster"], "clusters/prod");
    assert_eq!(git(&folder, "status --short --ignored"), " M apps/web.yaml\n");

    for missing in ["--base=elsewhere", "--base=--help"] {
        assert_mentions(
            &check(&folder, &[".", missing]).failed(),
            &["neither a folder nor a revision"],
        );
    }
}

#[test]
fn a_root_that_has_not_changed_is_built_once() {
    if !has(&["git"]) {
        return;
    }
    let folder = repository(&[
        ("same/kustomization.yaml", "resources: [web.yaml]"),
        ("same/web.yaml", &deployment("same", "a:1")),
        ("changed/kustomization.yaml", "resources: [web.yaml]"),
        ("changed/web.yaml", &deployment("changed", "a:1")),
    ]);
    commit(&folder);
    folder.write("changed/web.yaml", deployment("changed", "a:2"));
    let tools = Folder::default();
    let script = format!("#!/bin/sh\ncat \"$2/web.yaml\" | tee -a '{}'\n", tools.path("built"));
    fs::set_permissions(tools.write("kustomize", script), fs::Permissions::from_mode(0o755))
        .unwrap();
    let path = format!("{}:/usr/bin:/bin", tools.path(""));
    run(command(&folder, &[".", "--render", "--base=HEAD"]).env("PATH", path), "").ok();
    let built = fs::read_to_string(tools.path("built")).unwrap();
    assert_eq!(["name: same", "name: changed"].map(|name| built.matches(name).count()), [1, 2]);
}

#[test]
fn a_broken_base_forgives_nothing_and_fails_nothing() {
    let folder = repository(&[
        ("before/a.yaml", "apiVersion: v1\nkind: ["),
        ("after/a.yaml", &deployment("a", "a:1")),
    ]);
    let ran = check(&folder, &["after", "--base=before"]);
    assert!(ran.code == 0 && ran.err.contains("the base has 1 error"), "{ran:?}");
    assert_eq!(check(&folder, &["before", "--base=before"]).code, 2);
}

#[test]
fn a_revision_counts_from_where_the_change_began() {
    if !has(&["git"]) {
        return;
    }
    let web = deployment("web", "a:1");
    let folder = repository(&[("production/web.yaml", &web)]);
    commit(&folder);
    git(&folder, "switch --create production");
    folder.write("production/web.yaml", with_other_selector(&web));
    git(&folder, "commit --all --message=landed");
    git(&folder, "switch --create change HEAD~1");
    check(&folder, &[".", "--base=heads/production"]).ok();
    assert_mentions(
        &check(&folder, &[".", "--base=production"]).failed(),
        &["both a path and a revision"],
    );
}

#[test]
fn an_object_is_followed_out_of_a_file_and_into_a_renamed_cluster() {
    if !has_tools() {
        return;
    }
    let [web, other] = ["web", "other"].map(|name| deployment(name, "a:latest"));
    let changed = with_other_selector(&web);
    let files = repository(&[
        ("before/all.yaml", &[&*web, &other].join("---\n")),
        ("after/all.yaml", &other),
        ("after/web.yaml", &changed),
        // A copy for another environment is no update.
        ("after/copy.yaml", &with_other_selector(&other).replace("latest", "1")),
    ]);
    assert_eq!(places(&report(&files, &["after", "--base=before"])), ["after/web.yaml:5 web"]);

    let apps = flux_kustomization("apps", "./apps", "  targetNamespace: shop\n");
    let clusters = repository(&[
        ("before/old/apps.yaml", &apps),
        ("before/apps/web.yaml", &web),
        ("after/new/apps.yaml", &apps),
        ("after/apps/web.yaml", &changed),
    ]);
    assert_eq!(
        places(&report(&clusters, &["after", "--render", "--base=before"])),
        ["after/apps/web.yaml:5 web"]
    );
}

#[test]
fn a_job_with_the_revision_in_its_name_is_a_new_one() {
    if !has_tools() {
        return;
    }
    for (name, code) in [("migrate-{{ .Release.Revision }}", 0), ("migrate-1", 1)] {
        let folder = Folder::default();
        for (tree, tag) in [("before", 1), ("after", 2)] {
            super::write_chart(&folder, tree);
            let pod =
                format!("{{restartPolicy: Never, containers: [{{name: a, image: 'a:{tag}'}}]}}");
            folder.write(&format!("{tree}/templates/job.yaml"), format!("apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\nspec:\n  template:\n    spec: {pod}\n"));
        }
        assert_eq!(check(&folder, &["after", "--render", "--base=before"]).code, code, "{name}");
    }
}
