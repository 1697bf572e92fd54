//! `--render`, with the real Kustomize, kubectl and Helm.

use std::os::unix::fs::symlink;

use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::process::{self, run, tool};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::json;

use super::{check, command, deployment, places, report, repository};

const SIDECAR: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - name: proxy
        image: proxy:latest
";

fn overlays() -> Folder {
    repository(&[
        ("base/Kustomization", "resources: [web.yaml]"),
        ("base/web.yaml", &deployment("web", "web:latest")),
        ("dev/kustomization.yaml", "\u{FEFF}resources:\r\n- ../base\r\nnamePrefix: dev-\r\n"),
        ("prod/kustomization.yaml", "{resources: [../base], components: [../proxy]}"),
        (
            "proxy/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, patches: [{path: add.yaml}]}",
        ),
        ("proxy/add.yaml", SIDECAR),
        ("loose.yaml", &deployment("loose", "loose:latest")),
    ])
}

#[test]
fn each_overlay_is_built_and_its_findings_point_at_the_base_or_the_patch() {
    if !process::has(&["kustomize", "kubectl"]) {
        return;
    }
    let folder = overlays();
    let found = report(&folder, &[".", "--render"]);
    assert_eq!(
        places(&found),
        ["loose.yaml:11 loose", "base/web.yaml:11 dev-web", "proxy/add.yaml:9 web"]
    );
    assert_eq!(
        (&found["findings"][1]["renderedFrom"], &found["summary"]["objects"]),
        (&json!("dev"), &json!(3))
    );

    folder.write("base/web.yaml", deployment("web", "web:1"));
    assert_eq!(places(&report(&folder, &["prod", "--render"])), ["proxy/add.yaml:9 web"]);
    folder.write("base/web.yaml", deployment("web", "web:1") + "        comand: [a]\n");
    let text = check(&folder, &["dev", "prod/kustomization.yaml", "--render"]).out;
    assert_eq!(text.matches("base/web.yaml:12:9").count(), 1, "{text}");
    assert_mentions(&text, &["rendered from dev", "1 repeat from other roots"]);

    let programs = Folder::default();
    let with_programs =
        || run(command(&folder, &["dev", "--render"]).env("PATH", programs.path("")), "");
    assert_mentions(&with_programs().failed(), &["--render needs kustomize or kubectl"]);
    symlink(tool("kubectl").get_program(), programs.path("kubectl")).unwrap();
    assert_mentions(&with_programs().out, &["base/web.yaml:12:9"]);
}

#[test]
fn without_the_flag_patches_are_skipped_and_one_note_says_what_was_left() {
    let folder = overlays();
    folder.write(
        "flux.yaml",
        "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}}",
    );
    folder.write(
        "argo.yaml",
        "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}}",
    );
    let found = report(&folder, &["."]);
    assert_eq!(places(&found), ["base/web.yaml:11 web", "loose.yaml:11 loose"]);
    let [guesses, unrendered] = &found["notes"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_mentions(&guesses.to_string(), &["Application, HelmRelease"]);
    assert_mentions(
        &unrendered.to_string(),
        &["2 kustomizations", "--render", "1 Flux HelmRelease and 1 Argo CD Application"],
    );
}

#[test]
fn policies_do_not_see_the_annotation_that_traces_an_object() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let spec = json!({"matchConstraints": {"resourceRules": [rule("apps", "deployments")]}, "validations": [{"expression": "!has(object.metadata.annotations)"}]});
    let folder = repository(&[
        ("in/kustomization.yaml", "resources: [web.yaml]"),
        ("in/web.yaml", &deployment("web", "web:1")),
        ("bare.json", &list(policy("bare", spec, json!({}))).to_string()),
    ]);
    check(&folder, &["in", "--render", "--policies=bare.json"]).ok();
}

#[test]
fn a_root_that_cannot_be_built_is_an_error_and_runs_no_plugin() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let function = "{apiVersion: a/v1, kind: F, metadata: {name: f, annotations: {config.kubernetes.io/function: 'exec: {path: touch, args: [ran]}'}}}";
    let folder = repository(&[
        ("a/kustomization.yaml", "resources: [../b]"),
        ("b/kustomization.yaml", "resources: [../a]"),
        ("c/kustomization.yaml", "generators: [function.yaml]"),
        ("c/function.yaml", function),
        (
            "d/kustomization.yaml",
            "{resources: [secret.yaml], patches: [{target: {kind: Secret}, patch: '{kind: Secret, stringData: {a: hunter2}, ['}]}",
        ),
        ("d/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}}"),
        ("e/kustomization.yaml", "resources: [web.yaml]"),
        ("e/web.yaml", &deployment("web", "web:latest")),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.out, &["e/web.yaml:11:9", "incomplete after 3 errors"]);
    assert_mentions(
        &ran.err,
        &[
            "kustomization.yaml:1:13: kustomize failed",
            "cycle",
            "plugins disabled",
            "may quote a Secret",
        ],
    );
    assert!(!ran.err.contains("hunter2") && !std::fs::exists(folder.path("c/ran")).unwrap());
}

fn chart() -> Folder {
    let template = "{{- /* Two lines that */ -}}\n{{- /* the output lacks. */ -}}\n".to_owned()
        + &deployment("first", "first:1")
        + "---\n"
        + &deployment("second", "web:{{ .Values.tag }}");
    repository(&[
        (
            "deploy/app/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: '>=1.33.0'}",
        ),
        ("deploy/app/values.yaml", "{tag: latest, cache: {tag: '1'}}"),
        ("deploy/app/templates/web.yaml", &template),
        ("deploy/app/charts/cache/Chart.yaml", "{apiVersion: v2, name: cache, version: 1.0.0}"),
        ("deploy/app/charts/cache/values.yaml", "tag: latest"),
        (
            "deploy/app/charts/cache/templates/a.yaml",
            &deployment("cache", "cache:{{ .Values.tag }}"),
        ),
        (
            "deploy/common/Chart.yaml",
            "{apiVersion: v2, name: common, version: 1.0.0, type: library}",
        ),
        ("prod.yaml", "{tag: '2', cache: {tag: latest}}"),
    ])
}

#[test]
fn a_chart_takes_values_and_its_findings_point_at_the_template() {
    if !process::has(&["helm"]) {
        return;
    }
    let folder = chart();
    assert_eq!(
        places(&report(&folder, &[".", "--render"])),
        ["deploy/app/templates/web.yaml:25 second"]
    );
    assert_mentions(
        &check(&folder, &[".", "--render"]).out,
        &["25 |         image: web:{{ .Values.tag }}"],
    );
    assert_eq!(
        places(&report(&folder, &["deploy", "--render", "--values=prod.yaml"])),
        ["deploy/app/charts/cache/templates/a.yaml:11 cache"]
    );
    assert_mentions(
        &check(&folder, &[".", "--render", "--values=none.yaml"]).failed(),
        &["none.yaml"],
    );
    assert_mentions(
        &check(&folder, &["prod.yaml", "--render", "--values=prod.yaml"]).failed(),
        &["the input has none"],
    );
}

#[test]
fn helms_comments_name_the_file_of_a_piped_document() {
    if !process::has(&["helm"]) {
        return;
    }
    let folder = chart();
    let piped = run(
        tool("helm").args(["template", "--kube-version=1.34.0", &folder.path("deploy/app")]),
        "",
    )
    .ok();
    let annotated = |folder: &Folder, input: &str| {
        run(&mut command(folder, &["-", "--output=github"]), input).out
    };
    assert_mentions(
        &annotated(&folder, &piped),
        &["file=deploy/app/templates/web.yaml,line=25,col=9"],
    );
    assert_mentions(
        &annotated(&Folder::default(), &piped),
        &["file=shop/templates/web.yaml,line=11,"],
    );
    assert_mentions(
        &annotated(&folder, &piped.replace("shop/templates", "shop/../..")),
        &["file=<stdin>"],
    );
}

#[test]
fn no_secret_shows_in_a_template_or_in_a_tools_error() {
    if !process::has(&["helm", "kustomize"]) {
        return;
    }
    let helper = "{{- define \"map\" }}\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: b}\ndata:\n  token: 5\n{{- end }}";
    let secret = "kind: Secret\napiVersion: v1\nmetadata: {name: a}\ndata:\n  token: hunter22\n";
    let description = "{apiVersion: v2, name: c, version: 1.0.0}";
    let folder = repository(&[
        ("a/Chart.yaml", description),
        ("a/templates/_map.tpl", helper),
        ("a/templates/both.yaml", &format!("{{{{ include \"map\" . }}}}\n---\n{secret}")),
        ("b/Chart.yaml", description),
        ("b/templates/a.yaml", &secret.replace("hunter", "*hunter")),
        ("c/kustomization.yaml", "secretGenerator: [{name: a, literals: [hunter22]}]"),
        ("d/kustomization.yaml", "resources: [sealedSecret-database.yaml]"),
    ]);
    let ran = check(&folder, &[".", "--render"]);
    assert!(!ran.out.contains("hunter") && !ran.err.contains("hunter"), "{ran:?}");
    assert_mentions(&ran.out, &["a/templates/both.yaml"]);
    assert_mentions(
        &ran.err,
        &[
            "b/templates/a.yaml:5:1: helm failed",
            "c/kustomization.yaml",
            "sealedSecret-database.yaml",
        ],
    );
}

#[test]
fn a_finding_goes_to_the_object_and_the_patch_that_it_came_from() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let folder = repository(&[
        ("a/kustomization.yaml", "{resources: [both.yaml], namePrefix: shop-}"),
        ("a/both.yaml", &(deployment("web", "a:latest") + "---\n" + &deployment("shop", "a:1"))),
        (
            "b/kustomization.yaml",
            "{resources: [web.yaml], patches: [{path: all.yaml, target: {kind: Deployment}}]}",
        ),
        ("b/web.yaml", &deployment("web", "a:1")),
        ("b/all.yaml", &deployment("any", "a:latest")),
    ]);
    assert_eq!(
        places(&report(&folder, &[".", "--render"])),
        ["a/both.yaml:11 shop-web", "b/all.yaml:11 web"]
    );
}

#[test]
fn a_chart_gets_piped_values_and_the_kinds_and_names_its_aliased_subcharts() {
    if !process::has(&["helm"]) {
        return;
    }
    let [first, second] =
        ["{{ .Values.a }}", "{{ .Values.b }}"].map(|it| deployment(it, &format!("a:{it}")));
    let template = format!(
        "{{{{ if and (.Capabilities.APIVersions.Has \"apps/v1/Deployment\") (.Capabilities.APIVersions.Has \"apiregistration.k8s.io/v1\") }}}}\n{first}---\n{second}{{{{ end }}}}"
    );
    let folder = repository(&[
        (
            "Chart.yaml",
            "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, alias: one}]}",
        ),
        ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("charts/sub/templates/a.yaml", &template),
        ("templates/own.yaml", &deployment("own", "a:1")),
    ]);
    let piped = |more: &[&str]| {
        let arguments =
            [&[".", "--render", "--values=/dev/stdin", "--output=github"], more].concat();
        run(&mut command(&folder, &arguments), "one: {a: v1, b: latest}")
    };
    assert_mentions(&piped(&[]).out, &["file=charts/sub/templates/a.yaml,line=24,"]);
    assert!(!piped(&["--exclude=sub"]).ok().contains("no-latest-tag"));
}

#[test]
fn an_excluded_root_hides_no_base_and_loose_namespaces_count() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let folder = overlays();
    folder.write("loose.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: restricted}}}");
    assert_mentions(
        &check(&folder, &[".", "--render", "--exclude=prod"]).out,
        &["error[pod-security]"],
    );
    let alone = report(&folder, &[".", "--render", "--exclude={prod,dev}"]);
    assert_eq!(alone["findings"][0]["renderedFrom"], "base");

    folder.write("known.json", report(&folder, &[".", "--render"]).to_string());
    folder.write("alpha/kustomization.yaml", "{resources: [../base], namePrefix: dev-}");
    let found = report(&folder, &[".", "--render", "--baseline=known.json"]);
    let roots =
        Vec::from_iter(found["findings"].as_array().unwrap().iter().map(|it| &it["renderedFrom"]));
    assert!(!roots.is_empty() && roots.iter().all(|it| *it == "alpha"), "{found}");
}

#[test]
fn a_chart_that_only_an_excluded_one_depends_on_is_a_root() {
    if !process::has(&["helm"]) {
        return;
    }
    let chart = |name: &str, needs: &str| {
        format!("{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{needs}]}}")
    };
    let template = deployment("web", "web:latest");
    for (app, repository_url, pattern) in
        [("app", "file://../app", "demo"), ("demo/charts/app", "", "demo/Chart.yaml")]
    {
        let needs = format!("{{name: app, version: 1.0.0, repository: '{repository_url}'}}");
        let folder = repository(&[
            ("demo/Chart.yaml", &chart("demo", &needs)),
            (&format!("{app}/Chart.yaml"), &chart("app", "")),
            (&format!("{app}/templates/web.yaml"), &template),
        ]);
        let found = report(&folder, &[".", "--render", "--exclude", pattern]);
        assert_eq!(places(&found), [format!("{app}/templates/web.yaml:11 web")]);
        assert_eq!(found["findings"][0]["renderedFrom"], app);
    }
}

#[test]
fn values_merge_as_in_helm_and_are_written_to_no_file() {
    if !process::has(&["helm"]) {
        return;
    }
    let folder = repository(&[
        ("in/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"),
        ("in/values.yaml", "{a: {gone: 1, kept: 2}}"),
        (
            "in/templates/a.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ toJson .Values | sha1sum }}_'}}",
        ),
        ("one,.yaml", "a: {gone: null, list: [1, 2], mode: 0644, is: yes, text: \"\\x85é\\n\"}"),
        ("two.yaml", "a: {list: [3], password: hunter2, big: 12345678, half: 0.5}"),
        ("bad.yaml", "a: 1\nb: *hunter2"),
    ]);
    // This stands before Helm on the PATH, and notes what the temporary folder holds meanwhile.
    let helm = tool("helm").get_program().to_str().unwrap().to_owned();
    let spy = folder
        .write("bin/helm", format!("#!/bin/sh\nfind tmp -type f >seen\nexec '{helm}' \"$@\""));
    run(std::process::Command::new("chmod").args(["+x", &spy]), "").ok();
    std::fs::create_dir(folder.path("tmp")).unwrap();
    let mut ours = command(&folder, &["in", "--render", "--values=one,.yaml", "--values=two.yaml"]);
    ours.env("TMPDIR", folder.path("tmp"));
    let ours = run(ours.env("PATH", format!("{}:/usr/bin:/bin", folder.path("bin"))), "");
    assert_eq!(std::fs::read_to_string(folder.path("seen")).unwrap(), "");

    let arguments = ["template", "in", "--values=\"one,.yaml\"", "--values=two.yaml"];
    let theirs = run(tool("helm").current_dir(folder.path("")).args(arguments), "").ok();
    assert_mentions(&ours.out, &[theirs.split('\'').nth(1).unwrap()]);

    let refused = check(&folder, &["in", "--render", "--values=bad.yaml"]).failed();
    assert!(refused.contains("bad.yaml: line 2") && !refused.contains("hunter2"), "{refused}");
}
