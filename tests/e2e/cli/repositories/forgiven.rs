//! What the API server refuses fails by default, and an object that is forgiven still counts.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::{list, policy, rule};
use serde_json::{Value, json};

use super::{
    FLUX, HOST_POD, check, definition, doorward_in, namespace, places, report, repository,
};

#[test]
fn what_the_api_server_refuses_fails_with_no_flag() {
    let folder = repository(&[(
        "a.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dat: {}}",
    )]);
    for command in ["check", "mutate"] {
        assert_eq!(doorward_in(&folder, &[command, "."]).code, 1, "{command}");
        doorward_in(&folder, &[command, ".", "--validate=warn"]).ok();
    }
}

fn denying(name: &str, group: &str, resource: &str) -> String {
    let rules = json!({"resourceRules": [rule(group, resource)]});
    let spec = json!({"matchConstraints": rules, "validations": [{"expression": "false"}]});
    list(policy(name, spec, json!({}))).to_string()
}

/// The report with only the findings of one policy.
fn only_of(policy: &str, mut report: Value) -> String {
    report["findings"].as_array_mut().unwrap().retain(|finding| finding["policy"] == policy);
    report.to_string()
}

#[test]
fn a_namespace_and_a_crd_in_the_baseline_still_judge() {
    let sample = "{apiVersion: a.example/v1, kind: Lamp, metadata: {name: lamp}, spec: {wats: 1}}";
    for (group, resource, known, new, expected) in [
        ("", "namespaces", namespace("shop", "baseline"), HOST_POD, "in/m.yaml:1 host"),
        (
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            definition("watts"),
            sample,
            "in/m.yaml:1 lamp",
        ),
    ] {
        for file in ["in/a.yaml", "in/z.yaml"] {
            let denying = denying("no", group, resource);
            let folder = repository(&[("p.json", &denying), (file, &known), ("in/m.yaml", new)]);
            let whole = report(&folder, &["in", "--policies=p.json"]);
            let arguments = ["in", "--policies=p.json", "--baseline=known.json"];
            folder.write("known.json", whole.to_string());
            check(&folder, &arguments).ok();
            folder.write("known.json", only_of("no", whole));
            assert_eq!(places(&report(&folder, &arguments)), [expected], "{file}");
        }
    }
}

#[test]
fn a_copy_of_a_denied_object_is_no_update_of_it() {
    let mut rule = rule("", "pods");
    rule["operations"] = json!(["CREATE", "UPDATE"]);
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "oldObject != null"}]});
    let only_old = list(policy("only-old", spec, json!({}))).to_string();
    let folder =
        repository(&[("p.json", &only_old), ("in/a.yaml", HOST_POD), ("in/b.yaml", HOST_POD)]);
    assert_eq!(places(&report(&folder, &["in", "--policies=p.json"])).len(), 2);
}

#[test]
fn a_namespace_with_a_variable_keeps_its_level_if_that_is_known() {
    let with_variable =
        namespace("shop", "baseline").replace("labels: {", "labels: {env: '${ENV}', ");
    let folder =
        repository(&[("flux.yaml", FLUX), ("pod.yaml", HOST_POD), ("z.yaml", &with_variable)]);
    assert_eq!(places(&report(&folder, &["."])), ["pod.yaml:1 host"]);

    folder.write("z.yaml", namespace("shop", "${LEVEL}"));
    for command in ["check", "mutate"] {
        let ran = doorward_in(&folder, &[command, "."]);
        assert_mentions(&ran.err, &["its level is not known", "Flux substitutes"]);
        ran.ok();
    }
}

#[test]
fn only_what_flux_really_substitutes_is_forgiven() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NAME}'}}";
    let folder = repository(&[("flux.yaml", FLUX), ("map.yaml", map)]);
    check(&folder, &["."]).ok();
    folder.write("flux.yaml", FLUX.replace("  postBuild", "  # postBuild"));
    assert_eq!(check(&folder, &["."]).code, 1);
    folder.write("flux.yaml", FLUX);
    let disabled = "{labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}, name";
    folder.write("map.yaml", map.replace("{name", disabled));
    assert_eq!(check(&folder, &["."]).code, 1);
}

#[test]
fn mutate_writes_no_patch_and_says_so() {
    let folder = repository(&[
        ("kustomization.yaml", "{resources: [pod.yaml], patches: [{path: patch.yaml}]}"),
        ("patch.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: host, labels: {a: b}}}"),
        ("pod.yaml", HOST_POD),
    ]);
    let ran = doorward_in(&folder, &["mutate", "."]);
    assert_mentions(&ran.err, &["kustomization.yaml: left out", "patch.yaml: left out"]);
    assert_eq!(ran.ok(), HOST_POD);
}
