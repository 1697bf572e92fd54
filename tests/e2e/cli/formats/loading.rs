//! What is loaded, what is refused, and what `lint` counts.

use std::fs;

use doorward_e2e::fixtures::{creation, list, read_by_kubectl};
use doorward_e2e::process::{self, doorward};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, in_repository, wait_until};
use serde_json::{Value, json};

use super::{
    TEMPLATE, config_map, constraint, exception, of_kyverno, on, validating, with_policies,
};

fn other(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "other"}, "spec": spec})
}

fn rego_template() -> Value {
    let rego = "package other\nviolation[{\"msg\": msg}] { data.inventory.cluster[_][_][_][msg] }";
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "rego": rego});
    other(
        "templates.gatekeeper.sh/v1",
        "ConstraintTemplate",
        json!({"crd": {"spec": {"names": {"kind": "Other"}}}, "targets": [target]}),
    )
}

#[test]
fn a_load_and_lint_refuse_the_same_documents_by_name() {
    let evaluating =
        |evaluation: Value| of_kyverno("MutatingPolicy", "p", json!({"evaluation": evaluation}));
    let conditional = json!({"variables": [{"name": "a", "expression": "true"}], "matchConditions": [{"name": "c", "expression": "variables.a"}]});
    for (document, said) in [
        (
            other("kyverno.io/v2", "CleanupPolicy", json!({})),
            "does not run the kind CleanupPolicy; it does not create or delete",
        ),
        (other("policies.kyverno.io/v1", "ImageValidatingPolicy", json!({})), "calls no registry"),
        (
            other("policies.kyverno.io/v1", "GeneratingPolicy", json!({})),
            "does not create or delete",
        ),
        (other("policies.kyverno.io/v2", "ValidatingPolicy", json!({})), "v1, v1beta1 or v1alpha1"),
        (other("externaldata.gatekeeper.sh/v1beta1", "Provider", json!({})), "calls no server"),
        (other("constraints.gatekeeper.sh/v1beta1", "Other", json!({})), "reads data.inventory"),
        (other("constraints.gatekeeper.sh/v1beta1", "NeedsLabel", json!({})), "NeedsLabels"),
        (validating("p", "http.Get('https://a.example').ok == true"), "does not run http.Get"),
        (validating("p", "image.GetMetadata('ab') != null"), "does not run image.GetMetadata"),
        (validating("p", "random() != ''"), "does not run random"),
        (validating("p", "resource.Get('v1', 'pods/log', 'a', 'b') != null"), "subresources"),
        (validating("p", "resource.Get('v1', 'pods', 'a') != null"), "resource.Get takes"),
        (validating("p", "params.a == 1"), "has no params"),
        (of_kyverno("ValidatingPolicy", "p", conditional), "cannot use variables"),
        (evaluating(json!({"mode": "JSON"})), "only the mode Kubernetes"),
        (
            evaluating(
                json!({"mutateExisting": {"enabled": true}, "admission": {"enabled": false}}),
            ),
            "stored objects",
        ),
        (constraint("c", json!({"parameters": {"kyes": []}})), "spec.parameters.kyes"),
        (constraint("c", json!({"parameters": {"most": 0}})), "spec.parameters.most"),
        (constraint("c", json!({"enforcementAction": "scoped"})), "scopedEnforcementActions"),
        (
            constraint("c", json!({"match": {"namespaces": ["a*b"]}})),
            "only at the start or the end",
        ),
        (constraint("c", json!({"match": {"source": "Generated"}})), "ExpansionTemplates"),
    ] {
        let documents = [rego_template(), document];
        assert_mentions(
            &with_policies(&documents, &["policies", "--policies", TEMPLATE], "").failed(),
            &["policies.json: line 1", said],
        );
        let linted = doorward(&["lint", TEMPLATE, "-"], list(documents).to_string());
        assert_eq!(linted.code, 1, "{}{}", linted.out, linted.err);
        assert_mentions(&linted.out, &[said, "; 2 would run in Doorward, 1 would not"]);
    }
}

#[test]
fn a_template_is_held_to_gatekeepers_rules() {
    let text = fs::read_to_string(in_repository(TEMPLATE)).unwrap();
    for (right, wrong, said) in [
        ("matchCondition:", "matchConditions:", "the one that it reads is matchCondition"),
        ("name: needslabels", "name: labels", "must be needslabels"),
        ("missing", "anyObject", "reserves this name"),
        ("variables.params.?most", "params.?most", "params"),
    ] {
        let folder = Folder::default();
        let file = folder.write("template.yaml", text.replace(right, wrong));
        assert_mentions(&doorward(&["policies", "--policies", &file], "").failed(), &[said]);
    }
}

#[test]
fn a_legacy_schema_keeps_unknown_parameters() {
    if !process::has(&["kubectl"]) {
        return;
    }
    let mut template = read_by_kubectl(fs::read(in_repository(TEMPLATE)).unwrap()).remove(0);
    template["apiVersion"] = "templates.gatekeeper.sh/v1beta1".into();
    let documents = [constraint("c", json!({"parameters": {"extra": 1}})), template];
    assert_mentions(&with_policies(&documents, &["policies"], "").ok(), &["needslabels.c"]);
}

#[test]
fn lint_warns_of_what_loads_but_cannot_work() {
    let on_pods = |expression: &str| {
        of_kyverno(
            "ValidatingPolicy",
            "p",
            json!({"matchConstraints": on("", "pods"), "validations": [{"expression": expression}]}),
        )
    };
    for (document, said) in [
        (on_pods("!has(object.spec.hostPid)"), "hostPID"),
        (
            on_pods("object.metadata.name != 'a'"),
            "autogen makes this read the name of the template",
        ),
        (on_pods("resource.Get(object.apiVersion, 'pods', '', 'a') != null"), "by hand"),
        (on_pods("size(exceptions.allowedImage) == 0"), "allowedImages"),
        (on_pods("resource.Get('v1', 'configmap', 'a', 'b') != null"), "configmaps"),
        (of_kyverno("NamespacedValidatingPolicy", "p", json!({})), "only the namespace default"),
        (exception("missing", "true"), "has no ValidatingPolicy of this name"),
    ] {
        assert_mentions(
            &doorward(&["lint", "-"], document.to_string()).ok(),
            &[said, "0 errors, 1 warning; 1 would run"],
        );
    }
    let report =
        doorward(&["lint", "-", "examples/lookups", "--output=json"], rego_template().to_string())
            .json();
    assert_eq!(
        ["wouldRun", "wouldNotRun", "findings"].map(|it| report["summary"][it].clone()),
        [3, 0, 0]
    );
}

#[test]
fn a_folder_is_loaded_without_its_tests_and_samples() {
    let folder = Folder::default();
    let suite = json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [{"constraint": "real.json", "cases": [{"object": "object.json"}]}]});
    folder.write("gator/suite.yaml", suite.to_string());
    folder.write("gator/template.yaml", fs::read(in_repository(TEMPLATE)).unwrap());
    folder.write("gator/real.json", constraint("real", json!({})).to_string());
    folder.write("gator/object.json", config_map("a", "b").to_string());
    folder.write("gator/samples/one/constraint.json", constraint("sample", json!({})).to_string());
    folder.write(
        "gator/sync.json",
        other("config.gatekeeper.sh/v1alpha1", "Config", json!({"sync": {}})).to_string(),
    );
    folder.write("kyverno/never.json", validating("never", "false").to_string());
    folder.write("kyverno/artifacthub-pkg.yml", "name: never");
    folder.write(
        "kyverno/tests/kyverno-test.yaml",
        "{policies: [../never.json], resources: [object.json], exceptions: [lifted.json]}",
    );
    folder.write("kyverno/tests/object.json", config_map("a", "b").to_string());
    folder.write("kyverno/tests/lifted.json", exception("never", "true").to_string());
    let ran =
        doorward(&["check", "-", "--policies", &folder.path("")], config_map("a", "b").to_string());
    assert_mentions(&ran.out, &["error[never]", "error[needslabels.real]"]);
    assert!(!ran.out.contains("needslabels.sample"), "{}", ran.out);
    assert_mentions(
        &doorward(&["lint", &folder.path("")], "").ok(),
        &["3 would run in Doorward, 0 would not"],
    );
}

#[test]
fn check_does_not_hold_other_engines_documents_against_a_manifest() {
    let manifests = list([
        other("kyverno.io/v1", "ClusterPolicy", json!({})),
        validating("p", "random() != ''"),
    ]);
    assert_mentions(
        &doorward(&["check", "-", "--validate=strict"], manifests.to_string()).ok(),
        &["0 denied, 2 findings; 2 objects had no schema"],
    );
}

#[test]
fn a_reload_follows_an_exception_and_a_constraint() {
    let folder = Folder::default();
    let write = |name: &str, document: Value| {
        fs::rename(folder.write(".next", document.to_string()), folder.path(name)).unwrap();
    };
    write("never.json", validating("never", "false"));
    let settings = json!({"policy_files": [folder.path(""), in_repository(TEMPLATE)], "policies": {"never": {"mode": "warn"}}});
    let server = Server::start(&settings.to_string(), &["--reload-interval=0.02"]);
    let says = |part: &str| {
        server
            .connect()
            .post("/validate", creation(&config_map("default", "c")))
            .body
            .contains(part)
    };
    assert!(says(r#""warnings":["never: "#));
    assert_eq!(server.metric(&[r#"policy="never""#, "warned"]), 1.0);
    write("lifted.json", exception("never", "true"));
    wait_until("the exception", || !says("never"));
    write("lifted.json", exception("never", "false"));
    wait_until("the narrower exception", || says("never"));
    for key in ["first", "second"] {
        write("c.json", constraint("c", json!({"parameters": {"keys": [key]}})));
        wait_until("the constraint", || says(&format!("lacks the label {key}")));
    }
}

#[test]
fn lint_warns_of_a_constraint_that_may_never_run() {
    let naming = |group: &str, kind: &str| json!({"match": {"kinds": [{"apiGroups": [group], "kinds": [kind]}]}});
    let elsewhere =
        json!([{"action": "deny", "enforcementPoints": [{"name": "gator.gatekeeper.sh"}]}]);
    for (spec, said) in [
        (naming("", "Pods"), "the nearest is \"Pod\""),
        (naming("example.com", "Person"), "only if the resource is named persons"),
        (json!({}), "allow_wildcards"),
        (
            json!({"enforcementAction": "scoped", "scopedEnforcementActions": elsewhere}),
            "1 would not",
        ),
    ] {
        assert_mentions(
            &doorward(&["lint", TEMPLATE, "-"], constraint("c", spec).to_string()).ok(),
            &[said, "1 warning"],
        );
    }
    let same_name = list([validating("p", "true"), validating("p", "false")]);
    assert_mentions(
        &doorward(&["lint", "-"], same_name.to_string()).out,
        &["1 error", "1 would not"],
    );
}

#[test]
fn a_file_that_may_be_a_policy_or_serve_a_test_gets_a_warning() {
    let folder = Folder::default();
    let suite = json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite"});
    folder.write("mixed.json", format!("{suite}{}", validating("beside-a-suite", "false")));
    folder.write("subject.json", validating("subject", "false").to_string());
    folder.write("lifted.json", exception("beside-a-suite", "false").to_string());
    folder.write(
        "tests/kyverno-test.yaml",
        "{resources: [../subject.json], exceptions: [../lifted.json]}",
    );
    let ran = doorward(&["policies", "--policies", &folder.path("")], "");
    assert_mentions(
        &ran.err,
        &["subject.json: its policies are not loaded", "lifted.json: its exceptions are in force"],
    );
    assert_mentions(&ran.ok(), &["beside-a-suite"]);
}
