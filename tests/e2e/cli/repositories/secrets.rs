//! What a build makes of a Secret's value is shown no more than the value itself.

use doorward_e2e::Folder;

use super::{check, deployment, doorward_in, has_tools, repository, write_chart};

const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: flux-system}
spec:
  chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system}}}
  valuesFrom: [{kind: Secret, name: keys, valuesKey: key, targetPath: key}]
  postRenderers: [{kustomize: {images: [{name: web, newTag: '2'}]}}]
---
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: flux-system}, stringData: {key: hunter2_x}}
";

fn with_template(template: &str) -> Folder {
    let folder = repository(&[("clusters/prod/web.yaml", RELEASE)]);
    write_chart(&folder, "charts/web");
    folder.write("charts/web/templates/web.yaml", template);
    folder
}

#[test]
fn a_value_that_a_chart_has_changed_is_masked() {
    if !has_tools() {
        return;
    }
    let template = deployment("'{{ .Values.key | upper }}'", "web:1")
        + "      serviceAccountName: A-{{ .Values.key | trunc 7 }}\n      hostname: Not_Secret\n";
    let only_this_key = "{{ if ne .Values.key (print `hunter` `2_x`) }}{{ fail `no` }}{{ end }}\n";
    for (end, shows_other_values) in [("", true), (only_this_key, false)] {
        let folder = with_template(&(template.clone() + end));
        for flag in ["--output=text", "--output=json"] {
            let ran = check(&folder, &[".", "--render", flag]);
            assert!(ran.code == 1 && ran.out.contains("serviceAccountName"), "{ran:?}");
            assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
            if flag == "--output=json" {
                assert_eq!(ran.out.contains("Not_Secret"), shows_other_values, "{ran:?}");
            }
        }
    }
}

#[test]
fn a_diff_masks_what_went_into_the_build() {
    if !has_tools() {
        return;
    }
    let policy = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: directory}
spec:
  rules:
  - name: set
    match: {any: [{resources: {kinds: [Pod]}}]}
    mutate: {patchStrategicMerge: {spec: {containers: [{name: web, workingDir: /srv}]}}}
";
    let arguments = "        args: ['--key={{ .Values.key }}', '{{ .Values.key | upper }}']\n";
    let folder = with_template(&(deployment("web", "web:1") + arguments));
    folder.write("clusters/prod/policy.yaml", policy);
    let ran = doorward_in(&folder, &["mutate", ".", "--render", "--diff"]);
    assert!(ran.out.contains("workingDir: /srv") && ran.out.contains("***"), "{ran:?}");
    assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
}

#[test]
fn a_value_that_has_become_a_key_is_masked_in_a_path() {
    if !has_tools() {
        return;
    }
    let folder =
        with_template(&(deployment("web", "web:1") + "      '{{ .Values.key | upper }}': 1\n"));
    let ran = check(&folder, &[".", "--render", "--output=json"]);
    assert!(ran.out.contains("spec.template.spec") && ran.out.contains("***"), "{ran:?}");
    assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
}

#[test]
fn a_base_tells_findings_apart_that_look_alike_once_masked() {
    if !has_tools() {
        return;
    }
    let with_key = |key: &str| {
        let folder =
            with_template(&(deployment("web", "web:1") + "      '{{ .Values.key }}': 1\n"));
        folder.write("clusters/prod/web.yaml", &RELEASE.replace("hunter2_x", key));
        folder
    };
    let base = with_key("hunter2_a");
    let flag = format!("--base={}", base.path(""));
    for (key, code) in [("hunter2_a", 0), ("hunter2_b", 1)] {
        let ran = check(&with_key(key), &[".", "--render", &flag]);
        assert_eq!(ran.code, code, "{ran:?}");
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
    base.write("known.json", &check(&base, &[".", "--render", "--output=json"]).out);
    let ran = check(&base, &[".", "--render", "--baseline=known.json"]);
    assert_eq!(ran.code, 0, "{ran:?}");
}
