//! The policies that a cluster deploys judge its objects, with no flag.

use std::fs;

use doorward_e2e::Folder;
use serde_json::Value;

use super::{deployment, doorward_in, example_policy, flux_kustomization, has_tools, repository};

const KYVERNO: &str = "apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: never}
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
  validations: [{expression: 'false'}]
";

const EXCEPTION: &str = "apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: all, namespace: kyverno}
spec:
  policyRefs: [{name: never, kind: ValidatingPolicy}]
  matchConditions: [{name: all, expression: 'true'}]
";

/// Two clusters with the same Deployment, of which `prod` has these policies too.
fn clusters(policies: &str) -> Folder {
    let apps = flux_kustomization("apps", "./apps", "  targetNamespace: shop\n");
    repository(&[
        ("clusters/dev/apps.yaml", &apps),
        ("clusters/prod/apps.yaml", &apps),
        ("clusters/prod/guard.yaml", &flux_kustomization("guard", "./guard", "")),
        ("guard/all.yaml", policies),
        ("apps/web.yaml", &deployment("web", "web:latest")),
    ])
}

/// Each denial as `policy cluster`.
fn denials(folder: &Folder, flags: &[&str]) -> Vec<String> {
    let ran = doorward_in(folder, &[&["check", ".", "--render", "--output=json"], flags].concat());
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_ne!(ran.code, 2, "{ran:?}");
    let denials = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["severity"] == "error");
    denials
        .map(|finding| format!("{} {}", finding["policy"], finding["cluster"]).replace('"', ""))
        .collect()
}

#[test]
fn a_policy_judges_only_the_cluster_that_deploys_it() {
    if !has_tools() {
        return;
    }
    let native = fs::read_to_string(example_policy()).unwrap();
    assert_eq!(denials(&clusters(&native), &[]), ["no-latest-tag clusters/prod"]);
    assert_eq!(denials(&clusters(KYVERNO), &[]), ["never clusters/prod"]);
}

#[test]
fn a_deployed_exception_lifts_only_a_deployed_policy() {
    if !has_tools() {
        return;
    }
    assert_eq!(denials(&clusters(&[KYVERNO, EXCEPTION].join("---\n")), &[]), [""; 0]);
    let given = Folder::default();
    let flags = ["--policies", &given.write("never.yaml", KYVERNO)];
    assert_eq!(
        denials(&clusters(EXCEPTION), &flags),
        ["never clusters/dev", "never clusters/prod"]
    );
}

#[test]
fn a_policy_only_warns_of_a_value_that_is_not_known() {
    if !has_tools() {
        return;
    }
    let policy = KYVERNO.replace(
        "{expression: 'false'}",
        "{expression: \"object.spec.template.spec.containers[0].image == 'web:1'\"}, {expression: \"object.metadata.name == 'web'\"}",
    );
    let unknown =
        "  targetNamespace: shop\n  postBuild: {substituteFrom: [{kind: Secret, name: absent}]}\n";
    for (name, image, code, said) in [
        ("web", "web:${TAG}", 0, "warning[never]"),
        ("web", "web:2", 1, "error[never]"),
        ("other", "web:${TAG}", 1, "error[never]"),
    ] {
        let folder = repository(&[
            ("clusters/prod/apps.yaml", &flux_kustomization("apps", "./apps", unknown)),
            ("clusters/prod/policy.yaml", &policy),
            ("apps/web.yaml", &deployment(name, image)),
        ]);
        let ran = doorward_in(&folder, &["check", ".", "--render"]);
        assert!(ran.code == code && ran.out.contains(said), "{ran:?}");
    }
}
