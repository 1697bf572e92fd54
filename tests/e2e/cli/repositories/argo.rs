//! `--render` follows Argo CD's Applications and ApplicationSets.

use doorward_e2e::assert_mentions;

use super::{
    application, applied, check, deployment, has_tools, images, places, report, repository,
    write_chart,
};

/// An ApplicationSet whose Applications are called `name` and deploy `path`.
fn set(generator: &str, name: &str, path: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: all, namespace: argocd}}
spec:
  goTemplate: true
  generators: [{generator}]
  template:
    metadata: {{name: '{name}'}}
    spec:
      destination: {{name: in-cluster, namespace: '{name}'}}
      source: {{repoURL: 'https://git.example/team/deploy.git', path: '{path}'}}
"
    )
}

#[test]
fn a_chart_is_built_only_with_the_values_of_its_applications() {
    if !has_tools() {
        return;
    }
    let folder = repository(&[
        (
            "argo/a.yaml",
            &application("a", "path: charts/web, helm: {valueFiles: [../../values/a.yaml]}"),
        ),
        (
            "argo/b.yaml",
            &application(
                "b",
                "path: charts/web, helm: {valuesObject: {image: 'web:latest'}, parameters: [{name: image, value: 'web:3'}]}",
            ),
        ),
        ("values/a.yaml", "other: 1\nimage: web:latest\n"),
    ]);
    write_chart(&folder, "charts/web");
    assert_eq!(images(&folder), ["a web:latest", "b web:3"]);
    assert_eq!(places(&report(&folder, &[".", "--render"])), ["values/a.yaml:2 a"]);
}

#[test]
fn a_set_in_an_application_deploys_each_folder() {
    if !has_tools() {
        return;
    }
    let folders =
        "{git: {repoURL: 'https://git.example/team/deploy.git', directories: [{path: apps/*}]}}";
    let folder = repository(&[
        ("root.yaml", &application("root", "path: sets")),
        (
            "sets/all.yaml",
            &set(folders, "{{ .path.basename | replace \"_\" \"-\" }}", "{{ .path.path }}"),
        ),
        ("apps/a_1/web.yaml", &deployment("web", "web:1")),
        ("apps/b/web.yaml", &deployment("web", "web:1")),
        (
            "apps/b/kustomization.yaml",
            "resources: [web.yaml]\nimages: [{name: web, newTag: '2'}]\n",
        ),
    ]);
    assert_eq!(images(&folder), ["web web:1", "web web:2"]);
    let first = &applied(&folder, "Deployment")[0]["metadata"];
    assert_eq!(first["namespace"], "a-1");
    assert_eq!(
        first["annotations"]["argocd.argoproj.io/tracking-id"],
        "a-1:apps/Deployment:a-1/web"
    );
}

#[test]
fn what_cannot_be_known_is_counted_and_does_not_fail() {
    if !has_tools() {
        return;
    }
    let folder = repository(&[
        ("argo/own.yaml", &application("own", "path: apps/web")),
        ("argo/pinned.yaml", &application("pinned", "path: apps/web, targetRevision: v1.2.3")),
        ("argo/plugin.yaml", &application("plugin", "path: apps/web, plugin: {name: a}")),
        ("argo/remote.yaml", &application("remote", "chart: web, targetRevision: 1.0.0")),
        ("argo/set.yaml", &set("{pullRequest: {}}", "a", "apps/web")),
        ("apps/web/web.yaml", &deployment("web", "web:1")),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert_eq!((ran.code, ran.err.matches("not judged").count()), (0, 1), "{ran:?}");
    assert_mentions(
        &ran.err,
        &["argocd/pinned", "argocd/plugin", "argocd/remote", "--fetch", "argocd/all"],
    );
}

#[test]
fn a_loop_and_a_set_past_the_limit_are_refused() {
    if !has_tools() {
        return;
    }
    let circle = repository(&[
        ("a/to-b.yaml", &application("b", "path: b")),
        ("b/to-a.yaml", &application("a", "path: a")),
    ]);
    let ran = check(&circle, &[".", "--render"]);
    assert!(ran.code == 2 && ran.err.contains("a loop of Applications"), "{ran:?}");

    let list = |key: &str| {
        let elements = Vec::from_iter((0..100).map(|number| format!("{{{key}: n{number}}}")));
        format!("{{list: {{elements: [{}]}}}}", elements.join(", "))
    };
    let matrix = format!("{{matrix: {{generators: [{}, {}]}}}}", list("a"), list("b"));
    let large = repository(&[
        ("argo/set.yaml", &set(&matrix, "{{ .a }}{{ .b }}", "apps")),
        ("apps/web.yaml", &deployment("web", "web:1")),
    ]);
    let ran = check(&large, &[".", "--render"]);
    assert_eq!(ran.code, 2, "{ran:?}");
    assert_mentions(&ran.err, &["argo/set.yaml", "5000"]);
}

#[test]
fn a_repeated_key_in_a_chart_is_a_warning_and_the_last_value_counts() {
    if !has_tools() {
        return;
    }
    let folder = repository(&[("argo/a.yaml", &application("a", "path: web"))]);
    write_chart(&folder, "web");
    folder.write(
        "web/templates/web.yaml",
        deployment("web", "web:latest") + "        image: web:1\n",
    );
    for path in [".", "web"] {
        assert_mentions(
            &check(&folder, &[path, "--render"]).ok(),
            &["given more than once", "web.yaml:12"],
        );
    }
    assert_eq!(applied(&folder, "Deployment")[0]["metadata"]["namespace"], "shop");
}

#[test]
fn nothing_that_argo_cd_passes_over_goes_unmentioned() {
    if !has_tools() {
        return;
    }
    let folder = repository(&[
        ("argo/a.yaml", &application("a", "path: apps")),
        ("argo/b.yaml", &application("a", "path: other")),
        ("argo/set.yaml", &set("{list: {elements: [{name: generated}]}}", "{{ .name }}", "empty")),
        ("apps/web.yaml", &deployment("web", "web:1").replace("apiVersion: apps/v1\n", "")),
        ("empty/README.md", ""),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert_mentions(&ran.err, &["apps/web.yaml:1", "another of that name"]);
    assert_mentions(&ran.out, &["4 objects read"]);
}
