//! A build that fails names its file and line, and no value of a Secret.

use doorward_e2e::{assert_mentions, process};

use super::{check, repository};

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n";

/// Builds `common` with one more file, and looks for `said` in the error.
#[track_caller]
fn assert_fails(common: &[(&str, &str)], file: (&str, &str), said: &[&str]) {
    let folder = repository(&[common, &[file]].concat());
    let ran = check(&folder, &[".", "--render", "--output=json"]);
    assert_eq!(ran.code, 2, "{ran:?}");
    assert_mentions(&ran.err, said);
    assert!(!ran.out.contains("hunter2") && !ran.err.contains("hunter2"), "{ran:?}");
}

#[test]
fn helm_is_led_back_to_the_template() {
    if !process::has(&["helm"]) {
        return;
    }
    let helpers = format!(
        "{{{{ define \"login\" }}}}\n{SECRET}data:\n  a: {{{{ .Values.key }}}}\n{{{{ end }}}}\n{}",
        "{{ define \"deep\" }}{{ .Values.no.such }}{{ end }}"
    );
    let chart = [
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("values.yaml", "key: '*hunter2'"),
        ("templates/_helpers.tpl", &helpers),
    ];
    for (text, said) in [
        (
            "{{ include \"login\" . }}",
            &["templates/a.yaml:1:1: helm failed", "no anchor above"][..],
        ),
        ("{{/* a */ -}}\na: 1\nb: {{ .Values.key }}", &["templates/a.yaml:3:1: "]),
        ("a: 1\nb: {{ required \"set b\" .Values.b }}", &["templates/a.yaml:2:7: ", "set b"]),
        ("a: 1\nb: {{ fail .Values.key }}", &["templates/a.yaml:2:7: "]),
        (
            "a: {{ include \"deep\" . }}",
            &["nil pointer", ".Values.no.such in templates/_helpers.tpl:8"],
        ),
        ("a: 1\nb: {{ hunter2 }}", &["templates/a.yaml:2:1: ", "not defined"]),
    ] {
        assert_fails(&chart, ("templates/a.yaml", text), said);
    }
    assert_fails(&chart, ("values.yaml", "a: 1\nkey: *hunter2"), &["values.yaml:2:6: "]);
    let schema = r#"{"properties": {"key": {"pattern": "^x"}}}"#;
    assert_fails(&chart, ("values.schema.json", schema), &["values.schema.json: ", "at /key"]);
    let needy =
        "apiVersion: v2\nname: a\nversion: 1.0.0\ndependencies: [{name: db, version: 1.0.0}]";
    assert_fails(&chart, ("Chart.yaml", needy), &["Chart.yaml:4:1: ", "dependency build for db"]);
}

#[test]
fn kustomize_is_led_back_to_the_file_or_the_entry() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let patch = SECRET.replace("login", "other") + "stringData: {a: hunter2}";
    let overlay = [
        ("kustomization.yaml", "resources: [base]"),
        ("base/kustomization.yaml", "resources: [login.yaml]"),
        ("base/login.yaml", SECRET),
        ("base/patch.yaml", &patch),
    ];
    for (more, said) in [
        ("data: {a: *hunter2}", "base/login.yaml:4:11: kustomize failed for kustomization.yaml"),
        ("data: {a: hunter2, a: b}", "base/login.yaml:4:"),
        ("---\n{apiVersion: v1, kind: Secret, data: {a: hunter2}}", "base/login.yaml:5:1: "),
    ] {
        assert_fails(&overlay, ("base/login.yaml", &format!("{SECRET}{more}")), &[said]);
    }
    for (more, said) in [
        ("- gone.yaml", &["base/kustomization.yaml:3:3: ", "gone.yaml"][..]),
        ("- ./login.yaml", &["base/kustomization.yaml:3:3: ", "already registered"]),
        ("pathces: []", &["base/kustomization.yaml:3:1: ", "pathces"]),
        ("patches: [{path: patch.yaml}]", &["base/patch.yaml:1:1: ", "no matches"]),
        ("secretGenerator: [{name: a, literals: [hunter2]}]", &["base/kustomization.yaml:3:1: "]),
        ("secretGenerator: [{name: a, files: [a=hunter2]}]", &["base/kustomization.yaml:3:37: "]),
        ("secretGenerator: [*hunter2]", &["base/kustomization.yaml:3:19: "]),
    ] {
        let text = format!("resources:\n- login.yaml\n{more}");
        assert_fails(&overlay, ("base/kustomization.yaml", &text), said);
    }
}
