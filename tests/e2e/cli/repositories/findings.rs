//! One mistake is one finding, and what another tool fills in is none.

use doorward_e2e::assert_mentions;
use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::process::doorward;
use serde_json::{Value, json};

use super::{check, deployment, places, report, repository};

#[test]
fn a_policy_on_pods_and_on_workloads_reports_a_field_once() {
    let validations = json!([
        {"expression": "object.kind != 'Pod' || object.spec.containers.all(c, c.image != 'a:1')", "message": "pods must not"},
        {"expression": "object.kind != 'Deployment' || object.spec.template.spec.containers.all(c, c.image != 'a:1')", "message": "workloads must not"},
        {"expression": "object.kind != 'Pod' || object.spec.containers.all(c, c.name != 'web')", "message": "only of pods"},
        {"expression": "object.metadata.namespace != 'legacy'", "message": "not here"},
    ]);
    let rules = json!({"resourceRules": [rule("", "pods"), rule("apps", "deployments")]});
    let both = list(policy(
        "both",
        json!({"matchConstraints": rules, "validations": validations}),
        json!({}),
    ));
    let folder = repository(&[
        ("web.yaml", &deployment("web", "a:1")),
        ("p.json", &both.to_string()),
        ("spared.yaml", "policies: {both: {exceptions: [{kind: Deployment, reason: r}]}}"),
        ("namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: _}}"),
    ]);
    let messages = |arguments: &[&str]| {
        let found = report(&folder, &[&["web.yaml", "--policies=p.json"], arguments].concat());
        let denials =
            found["findings"].as_array().unwrap().iter().filter(|it| it["outcome"] == "denied");
        Value::from_iter(denials.map(|it| it["message"].clone()))
    };
    assert_eq!(messages(&[]), json!(["workloads must not", "only of pods"]));
    assert_eq!(messages(&["--config=spared.yaml"]), json!(["pods must not", "only of pods"]));
    assert_eq!(
        messages(&["--namespace=legacy"]),
        json!(["workloads must not", "not here", "only of pods"])
    );
    assert_eq!(places(&report(&folder, &["namespace.yaml"])).len(), 1);
    folder.write(
        "web.yaml",
        deployment("web", "a:1").replace("  selector: {matchLabels: {app: a}}\n", ""),
    );
    assert_eq!(places(&report(&folder, &["web.yaml"])).len(), 1);
}

#[test]
fn the_pods_of_custom_workloads_are_judged() {
    let of_type = |api_version: &str, kind: &str| {
        deployment("web", "a:latest").replace("apps/v1", api_version).replace("Deployment", kind)
    };
    let claim = "        volumeMounts: [{name: data, mountPath: /a}]\n  volumeClaimTemplates: [{metadata: {name: data}}]\n";
    let job = "{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: web}, spec: {jobTargetRef: {template: {spec: {containers: [{name: a, image: a}]}}}}}";
    let folder = repository(&[
        ("in/a.yaml", &of_type("argoproj.io/v1alpha1", "Rollout")),
        ("in/b.yaml", &(of_type("apps.kruise.io/v1alpha1", "CloneSet") + claim)),
        ("in/c.yaml", &(of_type("apps.kruise.io/v1beta1", "StatefulSet") + claim)),
        ("in/d.yaml", job),
        ("in/e.yaml", &of_type("other.test/v1", "Rollout")),
        (
            "in/f.yaml",
            "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: b}, spec: {workloadRef: {name: a}, template: {metadata: {}}}}",
        ),
        (
            "spared.yaml",
            "policies: {no-latest-tag: {exceptions: [{namespace: default, workload: Rollout/web, reason: r}]}}",
        ),
    ]);
    assert_eq!(
        places(&report(&folder, &["in"])),
        ["in/a.yaml:11 web", "in/b.yaml:11 web", "in/c.yaml:11 web", "in/d.yaml:1 web"]
    );
    assert_mentions(&check(&folder, &["in/a.yaml", "--config=spared.yaml"]).ok(), &["excepted"]);
}

#[test]
fn what_flux_sops_or_kustomize_fill_in_is_a_note() {
    let folder = repository(&[
        (
            "in/app.yaml",
            &(deployment("'${APP}'", "a:1") + "  replicas: ${COUNT}\n  replica: ${COUNT}\n"),
        ),
        (
            "in/secret.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: 'ENC[AES256_GCM,data:a]'}, sops: {mac: b}}",
        ),
        ("in/team/kustomization.yaml", "{namespace: team, resources: [namespace.yaml]}"),
        ("in/team/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: _}}"),
    ]);
    assert_eq!(places(&report(&folder, &["in"])).len(), 3);
    folder.write("in/flux.yaml", "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {postBuild: {}}}");
    let found = report(&folder, &["in"]);
    assert_eq!(places(&found), ["in/app.yaml:13 ${APP}"]);
    assert_mentions(
        &found["notes"].to_string(),
        &[
            "in/app.yaml: the values that Flux",
            "in/secret.yaml: what SOPS",
            "in/team/namespace.yaml: the name",
        ],
    );
}

#[test]
fn notes_that_say_the_same_fold_into_one() {
    let folder = repository(&[("web.yaml", &deployment("web", "a:1")), ("Chart.yaml", "name: a")]);
    (0..5).for_each(|number| drop(folder.write(&format!("{number}.yaml"), "a: {{ b }} c\n")));
    assert_eq!(
        check(&folder, &["."]).err.lines().next().unwrap(),
        "doorward: note: 0.yaml, 1.yaml, 2.yaml and 2 more: skipped as a raw template"
    );
    assert_eq!(check(&folder, &[".", "--explain"]).err.matches("raw template").count(), 5);
}

#[test]
fn a_kustomize_function_passes_an_empty_list_through() {
    let empty = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: []\n";
    assert_eq!(doorward(&["mutate"], empty).ok(), empty);
}

#[test]
fn findings_that_are_alike_are_soon_shown_in_one_line() {
    let all = ["a", "b", "c"].map(|name| deployment(name, "web:latest")).join("---\n");
    let ran = check(&repository(&[("all.yaml", &all)]), &["."]);
    assert_eq!(ran.out.matches("-->").count(), 2, "{ran:?}");
    let last = ran.out.lines().rev().nth(1).unwrap();
    assert!(
        last.starts_with("error[no-latest-tag]: all.yaml:35:9: ")
            && last.contains("Deployment default/c"),
        "{last}"
    );
}
