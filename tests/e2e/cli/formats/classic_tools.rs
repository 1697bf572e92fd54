//! ClusterPolicy and Policy in the commands: findings, `lint`, webhooks and `kyverno-test.yaml`.

use doorward_e2e::fixtures::{deployment, list, pod};
use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::classic::{denying, enforced, map, run};

fn on_pods(mut rule: Value) -> Value {
    rule["match"] = json!({"any": [{"resources": {"kinds": ["Pod"]}}]});
    enforced(rule)
}

fn with_images(images: &[&str]) -> Value {
    let mut pod = pod(json!({}));
    let containers =
        images.iter().zip('a'..).map(|(image, name)| json!({"name": name, "image": image}));
    pod["spec"]["containers"] = containers.collect();
    deployment(&pod)
}

#[test]
fn a_finding_names_its_rule_and_field_and_a_baseline_hides_no_further_one() {
    let each = |check: Value| json!({"foreach": [check]});
    let mut deny = denying("{{ element.image }}", "Equals", json!("*:latest"));
    deny["list"] = "request.object.spec.containers".into();
    for validate in [
        json!({"pattern": {"spec": {"containers": [{"image": "!*:latest"}]}}}),
        each(json!({"list": "request.object.spec.containers", "pattern": {"image": "!*:latest"}})),
        each(deny),
    ] {
        let policies = [on_pods(json!({"validate": validate}))];
        let known =
            run(&["check", "--output=json"], &policies, &[], with_images(&["a:1", "b:latest"])).out;
        let findings = &serde_json::from_str::<Value>(&known).unwrap()["findings"];
        assert_eq!(findings.as_array().unwrap().len(), 1, "{known}");
        assert_eq!(findings[0]["field"], "spec.template.spec.containers[1].image");
        assert_mentions(&findings[0]["message"].to_string(), &["rule autogen-r"]);
        let folder = Folder::default();
        let arguments = ["check", "--baseline", &folder.write("known.json", known)];
        run(&arguments, &policies, &[], with_images(&["b:latest", "a:1"])).ok();
        assert_eq!(run(&arguments, &policies, &[], with_images(&["b:latest", "c:latest"])).code, 1);
    }
}

#[test]
fn explain_gives_each_condition_and_the_reason_for_a_skip() {
    let conditions =
        json!([{"key": "{{ request.object.data.tier }}", "operator": "AnyIn", "value": ["gold"]}]);
    let policies = [enforced(json!({"preconditions": conditions, "validate": {"deny": {}}}))];
    let explained = |tier: &str| {
        run(&["check", "--explain"], &policies, &[], map("a", json!({"tier": tier}))).out
    };
    assert_mentions(
        &explained("gold"),
        &["rule r: a condition that is true", r#""gold" AnyIn ["gold"]"#],
    );
    assert_mentions(
        &explained("lead"),
        &["its rule r is skipped, because its preconditions do not hold"],
    );
}

#[test]
fn lint_finds_what_kyverno_takes_in_silence() {
    let pattern = |pattern: Value| on_pods(json!({"validate": {"pattern": pattern}}));
    let reading = |key: &str| on_pods(json!({"validate": denying(key, "Equals", json!("a"))}));
    let lint = |policy: &Value| doorward(&["lint", "-"], policy.to_string()).ok();
    for (policy, expected) in [
        (pattern(json!({"spec": {"=(hostNetwrk)": false}})), "hostNetwork"),
        (pattern(json!({"spec": {"^(containers)": {"name": "a"}}})), "can never hold"),
        (pattern(json!({"spec": {"+(hostPID)": false}})), "can never hold"),
        (
            pattern(json!({"spec": {"containers": [{"name": "a"}, {"name": "b"}]}})),
            "only the first item",
        ),
        (pattern(json!({"metadata": {"labels": {"X(debug)": null}}})), "only strings count"),
        (
            on_pods(
                json!({"mutate": {"patchStrategicMerge": {"spec": {"containers": [{"(name)": "*", "+(tty)": true}]}}}}),
            ),
            "use foreach",
        ),
        (reading("{{ request.object.metadata.labels.team }}"), "can be missing"),
        (reading("{{ request.oldObject.metadata.name }}"), "allowExistingViolations"),
        (on_pods(json!({"validate": {"podSecurity": {"level": "privileged"}}})), "restricted"),
        (reading("{{ request.object.spec.containers[].imag }}"), "unknown field \"imag\""),
        (
            enforced(
                json!({"match": {"resources": {"kinds": ["pods"]}}, "validate": {"deny": {}}}),
            ),
            "matches nothing",
        ),
        (
            enforced(
                json!({"match": {"resources": {"kinds": ["apps/v2/Deployment"]}}, "validate": {"deny": {}}}),
            ),
            "matches nothing",
        ),
    ] {
        assert_mentions(&lint(&policy), &[expected, "1 warning"]);
    }
    for sound in [
        "{{ request.object.metadata.labels.team || '' }}",
        "{{ request.object.spec.containers[0].image }}",
    ] {
        assert_mentions(&lint(&reading(sound)), &["0 warnings"]);
    }
    let examples = in_repository("examples/classic");
    assert_mentions(
        &doorward(&["lint", examples.to_str().unwrap()], "").ok(),
        &["0 errors, 0 warnings"],
    );
}

#[test]
fn lint_checks_the_types_in_each_rules_cel_against_its_own_kinds() {
    let rule = |kind: &str, variable: &str| {
        let cel = json!({
            "variables": [{"name": "v", "expression": variable}],
            "expressions": [{"expression": "size(variables.v) > 0"}],
        });
        let resources = json!({"kinds": [kind], "operations": ["CREATE"]});
        json!({"name": kind, "match": {"resources": resources}, "validate": {"cel": cel}})
    };
    let lint = |of_pod: &str| {
        let mut policy = enforced(json!({}));
        policy["spec"]["rules"] = json!([rule("ConfigMap", "object.data"), rule("Pod", of_pod)]);
        doorward(&["lint", "-"], policy.to_string()).ok()
    };
    assert_mentions(&lint("object.spec.containers"), &["0 warnings"]);
    assert_mentions(&lint("object.spec.containrs"), &["rules[1]", "containers", "1 warning"]);
    assert_mentions(&lint("object.spec.priority"), &["size", "1 warning"]);

    let validate = json!({"cel": {"expressions": [{"expression": "object.metadata.name != 'a'"}]}});
    let deletions = json!({"resources": {"operations": ["DELETE"]}});
    for (rule, expected) in [
        (json!({"validate": validate}), "null on DELETE"),
        (json!({"validate": validate, "exclude": deletions}), "0 warnings"),
    ] {
        assert_mentions(&doorward(&["lint", "-"], enforced(rule).to_string()).ok(), &[expected]);
    }
}

#[test]
fn a_webhook_gets_only_what_a_rule_could_judge() {
    let mut rule = json!({"exclude": {"any": [{"resources": {"namespaces": ["lab"]}}]}, "validate": {"pattern": {"spec": {"=(hostPID)": false}}}});
    let webhook = |rule: &Value| {
        let folder = Folder::default();
        let policies = folder.write("policies.json", on_pods(rule.clone()).to_string());
        let settings = folder.write("doorward.yaml", "enable: []");
        doorward(
            &["webhooks", "--url=https://a.test", "--policies", &policies, "--config", &settings],
            "",
        )
        .ok()
    };
    let printed = webhook(&rule);
    assert_mentions(
        &printed,
        &["pods/ephemeralcontainers", "cronjobs", "lab", "failurePolicy: Fail"],
    );
    assert!(!printed.contains("DELETE") && !printed.contains("replicasets"), "{printed}");
    rule["validate"] = json!({"failureAction": "Audit", "deny": {}});
    assert_mentions(&webhook(&rule), &["DELETE", "failurePolicy: Ignore"]);
}

/// Runs a test with one stated result for the policy `p`.
fn tested(policy: Value, resource: Value, more: Value, result: Value) -> String {
    let folder = Folder::default();
    folder.write("policy.json", policy.to_string());
    folder.write("resources.json", resource.to_string());
    folder.write(
        "user.json",
        json!({"clusterRoles": ["admin"], "userInfo": {"username": "ann"}}).to_string(),
    );
    folder.write(
        "cluster.json",
        json!({"spec": {"resources": [map("limits", json!({"most": "1"}))]}}).to_string(),
    );
    let mut test = json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "policies": ["policy.json"], "resources": ["resources.json"]});
    json_patch::merge(&mut test, &more);
    test["results"] = json!([{"policy": "p", "rule": "r", "result": result}]);
    folder.write("kyverno-test.yaml", format!("{test}\n---\n{test}\n"));
    let ran = doorward(&["test", "--coverage", &folder.path("")], "");
    assert!(ran.code == 0 && ran.out.contains("2 passed, 0 failed\n"), "{policy}\n{ran:?}");
    ran.out
}

#[test]
fn a_test_gives_values_a_user_and_objects_to_look_up() {
    let context = json!([{"name": "limits", "configMap": {"name": "limits", "namespace": "shop"}}]);
    let looking = || {
        on_pods(
            json!({"context": context, "validate": denying("{{ limits.data.most }}", "Equals", json!("1"))}),
        )
    };
    let values = json!({"values": {"policies": [{"name": "p", "rules": [{"name": "r", "values": {"limits.data.most": "2"}}]}]}});
    let covered = tested(looking(), with_images(&["a:1"]), values, "pass".into());
    assert_mentions(&covered, &["no test saw the rule r"]);
    tested(
        looking(),
        with_images(&["a:1"]),
        json!({"clusterResources": ["cluster.json"]}),
        "fail".into(),
    );
    tested(looking(), with_images(&["a:1"]), json!({}), "error".into());

    let by_user = enforced(
        json!({"validate": denying("{{ request.userInfo.username }} {{ request.clusterRoles[0] }}", "Equals", json!("ann admin"))}),
    );
    tested(by_user, map("a", json!({})), json!({"userinfo": "user.json"}), "fail".into());
    let changed = json!({"values": {"globalValues": {"request.object.data.a": "b"}}});
    tested(
        enforced(json!({"validate": {"pattern": {"data": {"a": "b"}}}})),
        map("a", json!({})),
        changed,
        "pass".into(),
    );
}

#[test]
fn what_kyvernos_library_relies_on_works() {
    for validate in [
        json!({"cel": {"expressions": [{"expression": "namespaceObject.metadata.name == 'shop'"}]}}),
        json!({"cel": {"expressions": [{"expression": "object.data.orValue({}).size() == 0"}]}}),
        json!({"pattern": {}}),
    ] {
        tested(
            enforced(json!({"validate": validate})),
            map("a", json!({})),
            json!({}),
            "pass".into(),
        );
    }
    let last = on_pods(
        json!({"mutate": {"patchesJson6902": "- {op: add, path: /spec/imagePullSecrets/-1/name, value: a}"}}),
    );
    let changed = run(&["mutate"], &[last], &[], list([pod(json!({}))])).json();
    assert_eq!(changed["items"][0]["spec"]["imagePullSecrets"], json!([{"name": "a"}]));
}
