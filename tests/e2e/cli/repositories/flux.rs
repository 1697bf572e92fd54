//! `--render` follows Flux's Kustomizations and HelmReleases.

use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

use super::{
    applied, check, deployment, flux_kustomization, has_tools, images, places, report, repository,
    write_chart,
};

const IN_SHOP: &str = "  targetNamespace: shop\n";

/// A HelmRelease of the chart in `charts/web`. `more` stands from line 6 on.
fn release(more: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web, namespace: flux-system}}
spec:
  chart: {{spec: {{chart: charts/web, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}
{more}"
    )
}

fn with_release(more: &str, beside: &str) -> Folder {
    let folder = repository(&[
        ("clusters/prod/web.yaml", &release(more)),
        ("clusters/prod/values.yaml", beside),
    ]);
    write_chart(&folder, "charts/web");
    folder
}

#[test]
fn a_kustomization_is_built_with_its_edits_and_variables() {
    if !has_tools() {
        return;
    }
    let edits = "  targetNamespace: shop
  namePrefix: a-
  commonMetadata: {labels: {team: red}}
  postBuild:
    substitute: {TAG: '2'}
    substituteFrom: [{kind: ConfigMap, name: settings}]
  patches:
  - target: {kind: Deployment}
    patch: '- {op: add, path: /spec/replicas, value: \"${REPLICAS:=3}\"}'
";
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: flux-system}, data: {TAG: '1', NAME: web}}";
    let folder = repository(&[
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", edits)),
        ("clusters/prod/settings.yaml", settings),
        ("apps/deep/web.yaml", &deployment("web", "${NAME}:${TAG}")),
    ]);
    assert_eq!(images(&folder), ["a-web web:2"]);
    let web = &applied(&folder, "Deployment")[0];
    assert_eq!(web["spec"]["replicas"], 3);
    let labels = json!({"team": "red", "kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    assert_eq!(web["metadata"], json!({"name": "a-web", "namespace": "shop", "labels": labels}));
}

#[test]
fn a_finding_names_its_clusters_and_appears_once() {
    if !has_tools() {
        return;
    }
    let pinned = format!("{IN_SHOP}  images: [{{name: web, newTag: '1'}}]\n");
    let folder = repository(&[
        ("clusters/east/apps.yaml", &flux_kustomization("apps", "./apps", IN_SHOP)),
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", &pinned)),
        ("clusters/west/apps.yaml", &flux_kustomization("apps", "./apps", IN_SHOP)),
        ("apps/web.yaml", &deployment("web", "web:latest")),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert_eq!(ran.out.matches("error[no-latest-tag]").count(), 1, "{ran:?}");
    assert_mentions(&ran.out, &["apps/web.yaml:11", "clusters/east", "clusters/west"]);
    assert!(!ran.out.contains("clusters/prod"), "{ran:?}");
}

#[test]
fn a_finding_points_at_the_line_that_set_the_value() {
    if !has_tools() {
        return;
    }
    let patch = "  patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/image
        value: web:latest
";
    let variable = "  postBuild: {substitute: {IMAGE: 'web:latest'}}\n";
    for (edit, place) in
        [(patch, "clusters/prod/apps.yaml:13 web"), (variable, "clusters/prod/apps.yaml:8 web")]
    {
        let folder = repository(&[
            (
                "clusters/prod/apps.yaml",
                &flux_kustomization("apps", "./apps", &[IN_SHOP, edit].concat()),
            ),
            ("apps/web.yaml", &deployment("web", "${IMAGE}")),
        ]);
        assert_eq!(places(&report(&folder, &[".", "--render"])), [place]);
        let text = check(&folder, &[".", "--render"]).out;
        assert_eq!(text.contains("through apps/web.yaml:11"), edit == variable, "{text}");
    }
    let folder = with_release("  values:\n    image: web:latest\n", "");
    assert_eq!(places(&report(&folder, &[".", "--render"])), ["clusters/prod/web.yaml:7 web"]);
}

#[test]
fn a_finding_points_at_the_variable_that_is_its_whole_value() {
    if !has_tools() {
        return;
    }
    let from = format!(
        "{IN_SHOP}  postBuild: {{substituteFrom: [{{kind: ConfigMap, name: settings}}]}}\n"
    );
    let settings = "apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: flux-system}
data:
  UNUSED: web:latest
  IMAGE: web:latest
  NAME: web
  NUMBER: '7'
";
    for (manifest, place) in [
        (deployment("web", "${IMAGE:=web:1}"), "clusters/prod/settings.yaml:6 web"),
        (release("  values:\n    image: ${IMAGE}\n"), "clusters/prod/settings.yaml:6 web"),
        (deployment("web", "${NAME}:latest"), "apps/web.yaml:11 web"),
        (deployment("web", "web:1") + "        workingDir: '${NUMBER}'\n", "apps/web.yaml:12 web"),
    ] {
        let from = if manifest.contains("HelmRelease") { &from[IN_SHOP.len()..] } else { &from };
        let folder = repository(&[
            ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", from)),
            ("clusters/prod/settings.yaml", settings),
            ("apps/web.yaml", &manifest),
        ]);
        write_chart(&folder, "charts/web");
        assert_eq!(places(&report(&folder, &[".", "--render"])), [place]);
    }
}

#[test]
fn a_value_is_not_blamed_on_a_namesake_elsewhere_in_the_values() {
    if !has_tools() {
        return;
    }
    let variables = "  postBuild:\n    substitute:\n      API: web:latest\n      WEB: web:latest\n";
    for (values, place) in [
        (
            "    api: {image: '${API}'}\n    web: {image: '${WEB}'}\n",
            "clusters/prod/apps.yaml:10 web",
        ),
        ("    api: {image: 'web:latest'}\n    web: {image: 'web:latest'}\n", "apps/web.yaml:8 web"),
        ("    api: {web: {image: '${API}'}}\n", "charts/web/templates/web.yaml:11 web"),
    ] {
        let folder = repository(&[
            ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", variables)),
            ("apps/web.yaml", &release(&format!("  values:\n{values}"))),
        ]);
        write_chart(&folder, "charts/web");
        folder.write("charts/web/values.yaml", "web: {image: 'web:latest'}");
        folder.write("charts/web/templates/web.yaml", deployment("web", "{{ .Values.web.image }}"));
        assert_eq!(places(&report(&folder, &[".", "--render"])), [place]);
    }
}

#[test]
fn a_release_gets_its_values_and_helms_labels() {
    if !has_tools() {
        return;
    }
    let values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: flux-system}, data: {values.yaml: 'image: web:2'}}";
    let from = format!("{IN_SHOP}  valuesFrom: [{{kind: ConfigMap, name: web}}]\n");
    let folder = with_release(&from, values);
    assert_eq!(images(&folder), ["shop-web web:2"]);
    assert_eq!(
        applied(&folder, "Deployment")[0]["metadata"]["labels"]["app.kubernetes.io/managed-by"],
        "Helm"
    );
    assert_eq!(
        images(&with_release(&(from.clone() + "  values: {image: 'web:3'}\n"), values)),
        ["shop-web web:3"]
    );

    // The chart's defaults must not stand in for values that are not known.
    let unknown = with_release(&from, "");
    assert_eq!(images(&unknown), [""; 0]);
    assert_mentions(
        &check(&unknown, &[".", "--render"]).err,
        &["not judged: 1 HelmRelease (flux-system/web)"],
    );
}

#[test]
fn no_value_of_a_secret_is_shown() {
    if !has_tools() {
        return;
    }
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: flux-system}, stringData: {KEY: Hunter2_}}";
    let from =
        format!("{IN_SHOP}  postBuild: {{substituteFrom: [{{kind: Secret, name: keys}}]}}\n");
    let folder = repository(&[
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", &from)),
        ("clusters/prod/keys.yaml", secret),
        (
            "apps/inner.yaml",
            &flux_kustomization("inner", "./${KEY}", "").replace(
                "name: flux-system}\n  path",
                "name: flux-system, namespace: flux-system}\n  path",
            ),
        ),
        (
            "apps/web.yaml",
            &(deployment("a-${KEY}", "${KEY^^}:latest")
                .replace("{name: a-${KEY}}", "\n  name: a-${KEY}")
                + "      serviceAccountName: ${KEY}\n"),
        ),
    ]);
    for flag in ["--output=text", "--output=json", "--explain"] {
        let ran = check(&folder, &[".", "--render", flag]);
        assert!(
            ran.code == 2
                && ran.out.contains("pin a version")
                && !format!("{ran:?}").to_lowercase().contains("hunter2_"),
            "{ran:?}"
        );
    }
}

#[test]
fn nothing_outside_the_repository_is_read() {
    if !has_tools() {
        return;
    }
    for path in ["../outside", "./linked", "./includes"] {
        let folder = repository(&[
            ("repo/clusters/prod/apps.yaml", &flux_kustomization("apps", path, IN_SHOP)),
            ("outside/web.yaml", &deployment("hidden", "web:latest")),
        ]);
        match path {
            "./linked" => {
                std::os::unix::fs::symlink("../outside", folder.path("repo/linked")).unwrap()
            }
            "./includes" => {
                drop(folder.write(
                    "repo/includes/kustomization.yaml",
                    "resources: [../../outside/web.yaml]",
                ))
            }
            _ => {}
        }
        let ran = check(&folder, &["repo", "--render"]);
        assert!(ran.code == 2 && !ran.out.contains("hidden"), "{ran:?}");
        assert_mentions(&ran.err, &["outside the repository"]);
    }
}

#[test]
fn an_unset_variable_and_a_broken_base_are_each_reported_once() {
    if !has_tools() {
        return;
    }
    let substitutes = format!("{IN_SHOP}  postBuild: {{substitute: {{OTHER: a}}}}\n");
    let folder = repository(&[
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", &substitutes)),
        ("apps/a.yaml", &deployment("a", "a:${TAG}")),
        ("apps/b.yaml", &deployment("b", "b:${TAG}")),
        ("base/kustomization.yaml", "resources: [gone.yaml]"),
        ("east/kustomization.yaml", "resources: [../base]"),
        ("west/kustomization.yaml", "resources: [../base]"),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert_eq!(ran.out.matches("TAG is not set").count(), 1, "{ran:?}");
    assert_eq!(ran.err.matches("kustomize failed").count(), 1, "{ran:?}");
    assert_mentions(
        &ran.err,
        &["and 1 more failed build", "nothing here deploys 2 roots (east, west)"],
    );
}

#[test]
fn an_unknown_variable_does_not_excuse_a_template_that_cannot_be_parsed() {
    if !has_tools() {
        return;
    }
    let from = "  postBuild: {substituteFrom: [{kind: Secret, name: absent}]}\n";
    let folder = repository(&[
        ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", from)),
        ("apps/web.yaml", &release("  values:\n    host: a.${DOMAIN}\n")),
    ]);
    write_chart(&folder, "charts/web");
    folder.write("charts/web/templates/broken.yaml", "{{ end }}");
    assert_eq!(check(&folder, &[".", "--render"]).code, 2);
}

#[test]
fn a_number_that_a_chart_makes_of_an_unknown_variable_is_passed_over() {
    if !has_tools() {
        return;
    }
    let from = "  postBuild: {substituteFrom: [{kind: Secret, name: absent}]}\n";
    let values = "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: flux-system}, data: {values.yaml: 'size: ${SIZE}'}}";
    let template = deployment("web", "web:1")
        + "        ports:
        - {name: a, containerPort: {{ .Values.size | int }}}
        - {name: b, containerPort: {{ .Values.other | int }}}
        - {name: c, containerPort: {{ div (int .Values.third) 1000 }}}
        {{- if gt (int .Values.size) 1 }}
        - {name: d, containerPort: 81}
        {{- end }}
        {{- if lt (len .Values.password) 8 }}{{ fail \"too short\" }}{{ end }}
        resources:
          requests: {memory: 1Mi}
          limits: {memory: '{{ mul .Values.size 2 }}Mi'}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: {{ .Values.third }}
  externalTrafficPolicy: Local
  ports:
  - {name: a, port: {{ .Values.size | int }}}
  - {name: b, port: {{ .Values.third | int }}}
";
    for given in ["    size: ${SIZE}\n", "  valuesFrom: [{kind: ConfigMap, name: web}]\n"] {
        let findings = |other: u16| {
            let folder = repository(&[
                ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", from)),
                (
                    "apps/web.yaml",
                    &release(&format!(
                        "  values:\n    other: {other}\n    third: ${{THIRD}}\n    password: ${{PASSWORD}}\n{given}"
                    )),
                ),
                ("apps/values.yaml", values),
            ]);
            write_chart(&folder, "charts/web");
            folder.write("charts/web/templates/web.yaml", &template);
            places(&report(&folder, &[".", "--render"]))
        };
        assert_eq!(findings(80), [""; 0]);
        assert_eq!(findings(0), ["apps/web.yaml:7 web"]);
    }
}

#[test]
fn an_unknown_variable_in_the_base_may_have_had_the_new_value() {
    if !has_tools() {
        return;
    }
    let from =
        format!("{IN_SHOP}  postBuild: {{substituteFrom: [{{kind: Secret, name: absent}}]}}\n");
    let with_class = |class: &str| {
        let claim = format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, spec: {{storageClassName: '{class}', accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
        );
        repository(&[
            ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", &from)),
            ("apps/claim.yaml", &claim),
        ])
    };
    let base = with_class("disk-${CLASS}");
    for (class, code) in [("disk-fast", 0), ("tape", 1)] {
        let ran = check(&with_class(class), &[".", "--render", "--base", &base.path("")]);
        assert_eq!(ran.code, code, "{ran:?}");
    }
}
