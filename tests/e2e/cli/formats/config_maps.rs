//! ConfigMaps of policies, in the files that the commands are given.

use doorward_e2e::fixtures::list;
use doorward_e2e::process::{self, doorward, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::{config_map, findings, validating, with_policies};

fn holding(name: &str, data: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "doorward", "labels": {"policies": "true"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

#[test]
fn an_export_gives_its_policies_and_their_settings() {
    let exported = [
        holding(
            "rules",
            json!({"a.yaml": validating("no", "false").to_string(), "a.test.yaml": "tests: []"}),
        ),
        holding("kube-root-ca.crt", json!({"ca.crt": "-----BEGIN CERTIFICATE-----"})),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "doorward"}}),
    ];
    let outcome = |config_maps: &[Value]| {
        let found = findings(config_maps, &[], &[config_map("shop", "web")]);
        Vec::from_iter(found.iter().map(|finding| finding.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(outcome(&exported), ["denied"]);
    let modes = holding("modes", json!({"settings.yaml": "policies: {'no': {mode: warn}}"}));
    assert_eq!(outcome(&[&exported[..], &[modes]].concat()), ["warned"]);
}

#[test]
fn a_broken_one_is_never_passed_over() {
    let good = holding("good", json!({"a.yaml": validating("a", "true").to_string()}));
    for (data, said) in [
        (json!({"b.yaml": "{apiVersion: ["}), "ConfigMap broken, key b.yaml: line 1"),
        (json!({"b.yaml": ""}), "ConfigMap broken, key b.yaml: the value is empty"),
        (json!({"b": validating("b", "1 +").to_string()}), "ConfigMap broken, key b: line 1"),
        (
            json!({"b": validating("a", "true").to_string()}),
            "already used at ConfigMap good, key a.yaml",
        ),
        (json!({"b": "policies: {a: {mode: sometimes}}"}), "policies.a.mode"),
    ] {
        let both = [good.clone(), holding("broken", data)];
        assert_mentions(&with_policies(&both, &["policies"], "").failed(), &[said]);
        assert_eq!(with_policies(&both, &["lint"], "").code, 1, "{said}");
    }
    let twice = [good.clone(), holding("good", json!({"b": validating("b", "true").to_string()}))];
    assert_mentions(&with_policies(&twice, &["policies"], "").failed(), &["has the same name"]);
    assert_eq!(with_policies(&twice, &["lint"], "").code, 1);
    let mut misspelt = holding("b", json!({}));
    misspelt["kind"] = "Configmap".into();
    assert_mentions(
        &with_policies(&[good.clone(), misspelt], &["policies"], "").failed(),
        &["Configmap"],
    );
    let unclear =
        with_policies(&[good, holding("b", json!({"b": "{apiVersion: ["}))], &["policies"], "");
    assert_mentions(&unclear.err, &["the ConfigMap b shows no policy"]);
    let params = with_policies(&[config_map("shop", "limits")], &["policies"], "");
    assert_mentions(&params.failed(), &["params belong in the cluster, or in --state"]);
}

#[test]
fn one_that_the_server_would_not_select_is_a_warning() {
    let folder = Folder::default();
    let config = folder.write(
        "doorward.yaml",
        "policy_config_maps: {namespace: doorward, selector: {matchLabels: {policies: 'true'}}}",
    );
    let mut unlabelled = holding("b", json!({"b": validating("b", "true").to_string()}));
    unlabelled["metadata"]["labels"] = json!({});
    let both =
        list(vec![holding("a", json!({"a": validating("a", "true").to_string()})), unlabelled]);
    let file = folder.write("policies.json", both.to_string());
    let ran = doorward(&["policies", "--config", &config, "--policies", &file], "");
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    assert_mentions(&ran.err, &["does not select the ConfigMap b,"]);
}

#[test]
fn lint_leaves_the_config_maps_of_other_tools_alone() {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}});
    let add_on = holding(
        "add-on",
        json!({"all.yaml": list([validating("a", "true"), account]).to_string()}),
    );
    let template = holding("app", json!({"app.yaml": "{{ a: ["}));
    let input = list([validating("b", "true"), add_on, template]).to_string();
    assert_mentions(&doorward(&["lint", "-"], input).ok(), &["1 document"]);
}

#[test]
fn lint_marks_the_token_in_the_output_of_kustomize() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let built = run(tool("kustomize").arg("build").arg(in_repository("examples/gitops")), "").ok();
    assert_mentions(&doorward(&["lint", "-", "--fail-on=warning"], &built).ok(), &["0 errors"]);
    let folder = Folder::default();
    let listed = doorward(&["policies", "--policies", &folder.write("all.yaml", &built)], "");
    assert_mentions(&listed.ok(), &["team-label"]);

    let misspelt = built.replacen("object.", "objekt.", 1);
    let (index, line) =
        misspelt.lines().enumerate().find(|(_, line)| line.contains("objekt")).unwrap();
    let ran = doorward(&["lint", "-", "--output=json"], &misspelt);
    assert_eq!(ran.code, 1, "{ran:?}");
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let finding = &report["findings"][0];
    assert_eq!(finding["line"], index + 1, "{finding}");
    assert_eq!(finding["column"], line.find("objekt").unwrap() + 1, "{finding}");
}
