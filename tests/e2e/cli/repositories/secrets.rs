//! What a build makes of a Secret's value is shown no more than the value itself.

use std::process::Command;

use doorward_e2e::Folder;
use doorward_e2e::process::run;

use super::{
    check, deployment, doorward_in, flux_kustomization, has_tools, repository, write_chart,
};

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

const REFUSES_DECOY: &str =
    "{{ if ne .Values.key (print `hunter` `2_x`) }}{{ fail `no` }}{{ end }}\n";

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
    for end in ["", REFUSES_DECOY] {
        let folder = with_template(&(template.clone() + end));
        for flag in ["--output=text", "--output=json"] {
            let ran = check(&folder, &[".", "--render", flag]);
            assert!(ran.code == 1 && ran.out.contains("serviceAccountName"), "{ran:?}");
            assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
            if flag == "--output=json" {
                assert!(ran.out.contains("Not_Secret"), "{ran:?}");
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

    let short = "        args: ['--pin={{ .Values.key }}']\n      hostname: {{ .Values.key }}\n";
    folder.write("charts/web/templates/web.yaml", &(deployment("web", "web:1") + short));
    folder.write("clusters/prod/web.yaml", RELEASE.replace("hunter2_x", "Zq7_k"));
    let ran = doorward_in(&folder, &["mutate", ".", "--render", "--diff", "--validate=warn"]);
    assert!(ran.out.contains("workingDir: /srv") && ran.err.contains("hostname"), "{ran:?}");
    assert!(!format!("{ran:?}").contains("Zq7_k"), "{ran:?}");
}

#[test]
fn a_value_that_has_become_a_key_is_masked_in_a_path() {
    if !has_tools() {
        return;
    }
    // The chart's own words do not make a secret public.
    let template =
        deployment("web", "web:1") + "      '{{ .Values.key | upper }}': 1 # HUNTER2, X\n";
    for end in ["", REFUSES_DECOY] {
        let folder = with_template(&(template.clone() + end));
        let ran = check(&folder, &[".", "--render", "--output=json"]);
        assert!(ran.out.contains("spec.template.spec") && ran.out.contains("***"), "{ran:?}");
        assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn a_block_that_a_secret_switches_on_keeps_its_names_and_fields() {
    if !has_tools() {
        return;
    }
    let workload = deployment("'{{ .Release.Name }}-frontend'", "web:1") + "      subdomain: A_b\n";
    let template =
        format!("{{{{ if hasPrefix `hunter` .Values.key }}}}\n{workload}{{{{ end }}}}\n");
    let packaged = with_template("");
    let source = repository(&[
        ("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("sub/templates/web.yaml", &template),
    ]);
    let destination = packaged.path("charts/web/charts");
    let ran =
        run(Command::new("helm").args(["package", &source.path("sub"), "-d", &destination]), "");
    assert_eq!(ran.code, 0, "{ran:?}");
    packaged
        .write("clusters/prod/web.yaml", RELEASE.replace("targetPath: key", "targetPath: sub.key"));
    for folder in [with_template(&template), packaged] {
        let ran = check(&folder, &[".", "--render", "--output=json"]);
        assert!(ran.out.contains("spec.template.spec.subdomain"), "{ran:?}");
        assert!(ran.out.contains("web-frontend") && !ran.out.contains("***"), "{ran:?}");
    }
}

#[test]
fn a_base_tells_findings_apart_that_look_alike_once_masked() {
    if !has_tools() {
        return;
    }
    let with_key = |key: &str| {
        let folder =
            with_template(&(deployment("web", "web:1") + "      '{{ .Values.key }}': 1\n"));
        folder.write("clusters/prod/web.yaml", RELEASE.replace("hunter2_x", key));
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

#[test]
fn a_value_is_masked_as_helm_reads_it() {
    if !has_tools() {
        return;
    }
    for (key, filter) in [("\"'hunter2_x'\"", "toString"), ("'{hunter2_x,hunter2_y}'", "last")] {
        let hostname = format!("      hostname: {{{{ .Values.key | {filter} }}}}\n");
        let folder = with_template(&(deployment("web", "web:1") + &hostname));
        folder.write("clusters/prod/web.yaml", RELEASE.replace("hunter2_x", key));
        assert_masks_hostname(&folder);
    }
}

#[test]
fn a_variable_is_masked_as_yaml_reads_it_and_through_a_config_map() {
    if !has_tools() {
        return;
    }
    let from = |kind: &str, name: &str| {
        format!("  postBuild: {{substituteFrom: [{{kind: {kind}, name: {name}}}]}}\n")
    };
    let workload =
        |hostname: &str| deployment("web", "web:1") + "      hostname: " + hostname + "\n";
    let copy = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: copy, namespace: flux-system}\ndata:\n  key: ${key}\n";
    let (release, secret) = RELEASE.split_once("---\n").unwrap();
    let users = [
        flux_kustomization("apps", "./apps", &from("Secret", "keys")),
        flux_kustomization("apps", "./apps", &from("ConfigMap", "copy")),
        release.replace("kind: Secret, name: keys", "kind: ConfigMap, name: copy"),
    ];
    for key in ["hunter2_x", "\"'hunter2_x'\"", r#""hunt\ner2_x""#] {
        for user in &users {
            let folder = repository(&[
                ("clusters/prod/user.yaml", user),
                ("clusters/prod/keys.yaml", &secret.replace("hunter2_x", key)),
                (
                    "clusters/prod/copy.yaml",
                    &flux_kustomization("copy", "./copy", &from("Secret", "keys")),
                ),
                ("copy/copy.yaml", copy),
            ]);
            if user.contains("HelmRelease") {
                write_chart(&folder, "charts/web");
                folder
                    .write("charts/web/templates/web.yaml", workload("{{ .Values.key | upper }}"));
            } else {
                folder.write("apps/web.yaml", workload("${key}"));
            }
            assert_masks_hostname(&folder);
        }
    }
}

fn assert_masks_hostname(folder: &Folder) {
    let ran = check(folder, &[".", "--render", "--output=json"]);
    assert!(ran.out.contains("spec.hostname") && ran.out.contains("***"), "{ran:?}");
    assert!(!format!("{ran:?}").to_lowercase().contains("hunter2"), "{ran:?}");
}

#[test]
fn a_short_value_is_masked_once_changed_and_within_a_text() {
    if !has_tools() {
        return;
    }
    let workload =
        |hostname: &str| deployment("web", "web:1") + "      hostname: " + hostname + "\n";
    let release = RELEASE.replace("hunter2_x", "Zq7_k");
    let changed = with_template(&workload("user{{ .Values.key | upper }}"));
    changed.write("clusters/prod/web.yaml", &release);
    let from = "  postBuild: {substituteFrom: [{kind: Secret, name: keys}]}\n";
    let substituted = repository(&[
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", from)),
        ("clusters/prod/keys.yaml", release.split_once("---\n").unwrap().1),
        ("apps/web.yaml", &workload("pin-${key}")),
    ]);
    for folder in [changed, substituted] {
        let ran = check(&folder, &[".", "--render", "--output=json"]);
        assert!(ran.out.contains("spec.hostname") && ran.out.contains("***"), "{ran:?}");
        assert!(!format!("{ran:?}").to_lowercase().contains("zq7_k"), "{ran:?}");
    }
}
