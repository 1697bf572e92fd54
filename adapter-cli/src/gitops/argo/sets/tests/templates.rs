use serde_json::{Value, json};

use super::{Repository, go, has_helm, yaml};

const ENTRY: &str = "list: {elements: [{name: My_App.v2 beta, big: 12345678, none: null, \
                     map: {b: [1, x], a: true}, items: [{id: p}, {id: q}]}]}";

/// Renders all templates in one set, and compares each with its expected text.
fn assert_rendered(repository: &Repository, mut spec: Value, cases: &[(&str, &str)]) {
    spec["template"]["spec"] = json!({"info": Vec::from_iter(cases.iter().map(|case| case.0))});
    let applications = repository.expand(&spec).unwrap().applications;
    for (index, (template, expected)) in cases.iter().enumerate() {
        assert_eq!(applications[0]["spec"]["info"][index], *expected, "{template}");
    }
}

fn strict(mut spec: Value) -> Value {
    spec["goTemplateOptions"] = json!(["missingkey=error"]);
    spec
}

#[test]
fn an_application_is_whole() {
    let spec = yaml(
        "
goTemplate: true
generators:
- list:
    elements: [{name: web, key: tier}]
    template: {metadata: {}, spec: {project: '', source: {path: own}}}
template:
  metadata: {name: '{{.name}}', namespace: other, labels: {'{{.key}}': '{{.name}}', old: x}}
  spec: {project: default, source: {path: shared, repoURL: own}, info: [a, b]}
templatePatch: |
  metadata: {labels: {old: null}}
  spec: {project: other, info: ['{{.name}}']}",
    );
    let expected = yaml(
        "
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  labels: {tier: web}
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec: {project: default, source: {path: own, repoURL: own}, info: [web]}",
    );
    assert_eq!(Repository::with(&[]).expand(&spec).unwrap().applications, [expected]);
}

#[test]
fn a_malformed_patch_is_refused() {
    let mut spec = go(ENTRY, "x");
    for patch in ["text", "spec: 1", "a: [", "metadata: {labels: {a: {{.map.a}} }}"] {
        spec["templatePatch"] = patch.into();
        assert!(Repository::with(&[]).refusal(&spec).contains("templatePatch"), "{patch}");
    }
}

#[test]
fn lookups_give_the_same_with_and_without_helm() {
    let cases = [
        ("{{ .big }} {{ $.map }}", "1.2345678e+07 map[a:true b:[1 x]]"),
        ("{{ .none }} {{ .absent }} {{ .absent.deep }}", "<no value> <no value> <no value>"),
        ("a {{- /* }} */ -}} b {{- .map.a -}} c", "abtruec"),
        (r#"{{ index .map.b 1 }} {{ index . "absent" }} {{ "}}" }} {"#, "x <no value> }} {"),
        ("{{ .name | normalize }} {{ normalize .name }}", "my-app.v2-beta my-app.v2-beta"),
    ];
    let repository = Repository::with(&[]);
    assert_rendered(&repository, go(ENTRY, "x"), &cases);
    assert_eq!(repository.helm_calls.get(), 0);
    if !has_helm() {
        return;
    }
    let wrapped = cases.map(|(template, text)| (format!("{{{{ print }}}}{template}"), text));
    let wrapped = wrapped.each_ref().map(|(template, text)| (template.as_str(), *text));
    assert_rendered(&repository, go(ENTRY, "x"), &wrapped);
    assert_eq!(repository.helm_calls.get(), 1);
}

#[test]
fn helm_evaluates_the_rest_in_one_call() {
    if !has_helm() {
        return;
    }
    let cases = [
        ("{{ range $i, $item := .items }}{{ $i }}{{ $item.id }}{{ .id }}{{ end }}", "0pp1qq"),
        ("{{ if eq .big 1.0 }}a{{ else if not .map.a }}b{{ else }}c{{ end }}", "c"),
        ("{{ with .map }}{{ toYaml .b }}{{ end }}", "- 1\n- x"),
        (r#"{{ .none | default "d" | quote }} {{ (index .items 1).id }}"#, "\"d\" q"),
        (r#"{{ printf "%s!" (normalize (trunc -4 .name)) }}"#, "beta!"),
        ("{{ slugify .name }} {{ .name | slugify 8 }}", "my-app-v2-beta my-app"),
        ("{{ slugify 8 false .name }} {{ slugify 9 .name }}", "my-app-v my-app-v2"),
        (r#"{{ (fromYaml "a: b").a }} {{ "[1]" | fromJson }}"#, "b [1]"),
        (r#"{{ $parts := split "_" .name }}{{ $parts._0 }} {{ (semver "1.2.3").Minor }}"#, "My 2"),
    ];
    let repository = Repository::with(&[]);
    assert_rendered(&repository, go(ENTRY, "x"), &cases);
    assert_rendered(&repository, strict(go(ENTRY, "x")), &cases);
    assert_eq!(repository.helm_calls.get(), 2);
}

#[test]
fn a_missing_key_is_an_error_only_if_the_set_says_so() {
    let repository = Repository::with(&[]);
    assert!(repository.refusal(&strict(go(ENTRY, "{{ .map.typo }}"))).contains("\"typo\""));
    if !has_helm() {
        return;
    }
    let defaulted = go(ENTRY, r#"{{ .typo.deep | default "d" }}"#);
    assert_eq!(repository.names(&defaulted), ["d"]);
    assert!(repository.refusal(&strict(defaulted)).contains("\"typo\""));
    let guarded = go(ENTRY, r#"{{ if hasKey . "typo" }}{{ .typo }}{{ end }}x"#);
    assert_eq!(repository.names(&strict(guarded)), ["x"]);
}

#[test]
fn a_flat_list_keeps_its_maps_of_strings() {
    if !has_helm() {
        return;
    }
    let name = r#"{{ range .clusters }}{{ .values.a }}[{{ index .values "b" }}]{{ end }}"#;
    let spec = go("clusters: {flatList: true, values: {a: '{{ upper .name }}'}}", name);
    assert_eq!(Repository::with(&[]).names(&spec), ["IN-CLUSTER[]"]);
}

#[test]
fn what_cannot_be_evaluated_is_not_judged() {
    let repository = Repository::with(&[]);
    for (template, expected) in [
        ("{{ randAlpha 5 }}", "calls randAlpha"),
        (r#"{{ lookup "v1" "Pod" "" "" }}"#, "calls lookup"),
        (r#"{{ define "a" }}{{ end }}"#, "syntax"),
        ("{{ unknownFunction }}", "cannot evaluate"),
        (r#"{{ fromYaml "[" }}"#, "cannot evaluate"),
        ("{{ .none.deep | quote }}", "cannot evaluate"),
    ] {
        assert!(repository.cause(&go(ENTRY, template)).contains(expected), "{template}");
    }
    if has_helm() {
        assert!(repository.cause(&go(ENTRY, r#"{{ set . "a" 1 }}"#)).contains("changes"));
    }
}

#[test]
fn malformed_go_templates_are_refused() {
    let repository = Repository::with(&[]);
    for template in [
        "{{ .a",
        "{{ }}",
        "{{ end }}",
        "{{ if .a }}",
        "{{ (.a }}",
        "{{ \"é",
        "{{.a-b}}",
        "{{path.basename}}",
    ] {
        assert!(repository.refusal(&go(ENTRY, template)).contains("Go template"), "{template}");
    }
}
