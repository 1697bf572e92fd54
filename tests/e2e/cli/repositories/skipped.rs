//! No manifest is passed over for a mistake in it, and no warning is lost.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::policy;
use serde_json::json;

use super::{HOST_POD, check, deployment, doorward_in, repository};

#[test]
fn braces_make_a_template_only_within_a_chart() {
    let rule = "apiVersion: a.example/v1\nkind: Alert\nmetadata: {name: a}\nspec:\n  text: {{ $pod }} is down\n";
    for (file, is_skipped) in [
        ("alert.yaml", false),
        ("templates/alert.yaml", false),
        ("chart/crds/alert.yaml", false),
        ("chart/files/alert.yaml", true),
        ("chart/templates/alert.yaml", true),
    ] {
        let folder =
            repository(&[("pod.yaml", HOST_POD), ("chart/Chart.yaml", "name: a"), (file, rule)]);
        for command in ["check", "mutate"] {
            let ran = doorward_in(&folder, &[command, "."]);
            assert_eq!(ran.code, if is_skipped { 0 } else { 2 }, "{file}: {ran:?}");
            if !is_skipped || command == "mutate" {
                assert_mentions(&ran.err, &[file]);
            }
        }
    }
}

#[test]
fn an_object_that_has_lost_its_metadata_is_no_file_of_a_tool() {
    for rest in ["metdata: {name: a}", "name: a, spec: {}"] {
        let typo = format!("{{apiVersion: a.example/v1, kind: Lamp, {rest}}}\n");
        let folder = repository(&[("pod.yaml", HOST_POD), ("typo.yaml", &typo)]);
        assert_mentions(&check(&folder, &["."]).failed(), &["typo.yaml:1:1", "metadata.name"]);
        let mutated = doorward_in(&folder, &["mutate", "."]);
        assert_mentions(&mutated.err, &["warning: typo.yaml:1:1"]);
        assert!(mutated.ok().ends_with(&typo));
    }
}

#[test]
fn a_file_that_kubectl_refuses_for_its_form_is_an_error() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    for text in [
        format!("- {map}"),
        format!("{{apiVersion: v1, kind: List, item: [{map}]}}"),
        map.replace("apiVersion", "apiversion").replace("kind", "Kind"),
    ] {
        let folder = repository(&[("pod.yaml", HOST_POD), ("typo.yaml", &text)]);
        for command in ["check", "mutate"] {
            assert_mentions(&doorward_in(&folder, &[command, "."]).failed(), &["typo.yaml:1:1"]);
        }
    }
}

#[test]
fn mutate_names_every_file_that_it_leaves_out() {
    let others = [
        (".hidden.yaml", HOST_POD),
        ("empty.yaml", ""),
        ("kind.yaml", "{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster}"),
        ("skaffold.yaml", "{apiVersion: skaffold/v4beta6, kind: Config, metadata: {name: a}}"),
        ("values.yaml", "a: b"),
    ];
    let folder = repository(&others);
    folder.write("pod.yaml", HOST_POD);
    let ran = doorward_in(&folder, &["mutate", "."]);
    for (file, _) in others {
        assert_mentions(&ran.err, &[&format!("{file}: left out")]);
    }
    assert_eq!(ran.ok(), HOST_POD);
}

#[test]
fn a_warning_at_load_fails_a_run_that_fails_on_warnings() {
    let [unbound, _] = policy("idle", json!({"validations": [{"expression": "false"}]}), json!({}));
    let suite =
        json!({"tests": [{"name": "a", "input": "pod.yaml", "expect": {"verdict": "skipped"}}]});
    let folder = repository(&[
        ("pod.yaml", HOST_POD),
        ("idle.json", &unbound.to_string()),
        ("a.test.yaml", &suite.to_string()),
    ]);
    for (arguments, shown) in [
        (["check", "pod.yaml", "--output=text"], "1 warning about the policies"),
        (["check", "pod.yaml", "--output=json"], "has no binding"),
        (["check", "pod.yaml", "--output=sarif"], r#""level":"warning""#),
        (["check", "pod.yaml", "--output=github"], "::warning "),
        (["check", "pod.yaml", "--output=junit"], r#"failures="1""#),
        (["test", "a.test.yaml", "--output=text"], "1 failed"),
    ] {
        let arguments = [&arguments[..], &["--policies=idle.json"]].concat();
        doorward_in(&folder, &arguments).ok();
        let ran = doorward_in(&folder, &[&arguments[..], &["--fail-on=warning"]].concat());
        assert_eq!(ran.code, 1, "{ran:?}");
        assert_mentions(&ran.out, &[shown]);
    }
}

#[test]
fn a_run_that_skips_every_test_fails() {
    let template = json!({
        "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "a"},
        "spec": {"crd": {"spec": {"names": {"kind": "A"}}}, "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": "package a"}]},
    });
    let case = json!({"name": "a", "object": "pod.yaml", "assertions": [{"violations": "yes"}]});
    let suite = json!({
        "apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite",
        "tests": [{"name": "a", "skip": true, "template": "template.json", "constraint": "a.yaml", "cases": [case]}],
    });
    let folder = repository(&[
        ("template.json", &template.to_string()),
        ("a.yaml", "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: A, metadata: {name: a}}"),
        ("pod.yaml", HOST_POD),
        ("suite.json", &suite.to_string()),
    ]);
    assert_mentions(&doorward_in(&folder, &["test", "."]).failed(), &["every test was skipped"]);
}

#[test]
fn other_data_with_trailing_text_is_skipped() {
    let folder = repository(&[
        ("web.yaml", &deployment("web", "a:1")),
        ("output.json", "{\"models\": []}\nERROR: init\n"),
    ]);
    assert!(check(&folder, &["."]).ok().contains("1 file skipped"));
    folder.write("output.json", "{\"models\": []}\n{\"apiVersion\": \"v1\",\n");
    assert_eq!(check(&folder, &["."]).code, 2);
}
