//! How Gatekeeper's constraints match, and what they register.

use std::fs;

use doorward_e2e::fixtures::creation;
use doorward_e2e::{Folder, assert_mentions, in_repository};
use serde_json::{Value, json};

use super::{TEMPLATE, config_map, constraint, findings, with_policies};

fn judged(spec: Value, manifests: &[Value]) -> Vec<String> {
    findings(&[constraint("c", spec)], &["--policies", TEMPLATE], manifests)
}

fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

#[test]
fn each_part_of_a_match_must_hold() {
    let cluster_scoped = |api_version, kind, name| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    let manifests = [
        labelled(cluster_scoped("v1", "Namespace", "team-a"), json!({"env": "live"})),
        cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", "role"),
        labelled(config_map("team-a", "web-a"), json!({"tier": "front"})),
        config_map("other", "db-b"),
    ];
    for (matched, expected) in [
        (json!({}), "team-a role web-a db-b"),
        (json!({"kinds": [{"apiGroups": [""], "kinds": ["ConfigMap"]}]}), "web-a db-b"),
        (json!({"kinds": [{"kinds": ["ClusterRole"]}, {"apiGroups": ["apps"]}]}), "role"),
        (json!({"scope": "Cluster"}), "team-a role"),
        (json!({"scope": "Namespaced"}), "web-a db-b"),
        (json!({"namespaces": ["team-*"]}), "team-a role web-a"),
        (json!({"excludedNamespaces": ["*-a"]}), "role db-b"),
        (json!({"labelSelector": {"matchLabels": {"tier": "front"}}}), "web-a"),
        (json!({"namespaceSelector": {"matchLabels": {"env": "live"}}}), "team-a role web-a"),
        (json!({"name": "*b-*"}), "web-a db-b"),
    ] {
        let found = judged(
            json!({"match": matched, "parameters": {}, "enforcementAction": "dryrun"}),
            &manifests,
        );
        let names = Vec::from_iter(found.iter().map(|it| it.split([' ', ':']).nth(1).unwrap()));
        assert_eq!(names.join(" "), expected, "{matched}");
    }
}

#[test]
fn the_old_object_is_enough_for_a_match_and_a_denial_is_forbidden() {
    let policies = [constraint(
        "c",
        json!({"match": {"labelSelector": {"matchLabels": {"a": "b"}}}, "parameters": {}}),
    )];
    let mut review: Value = serde_json::from_str(&creation(&config_map("default", "c"))).unwrap();
    review["request"]["operation"] = "UPDATE".into();
    review["request"]["oldObject"] = labelled(config_map("default", "c"), json!({"a": "b"}));
    let answer =
        with_policies(&policies, &["review", "--policies", TEMPLATE], review.to_string()).json();
    let status = &answer["response"]["status"];
    assert_eq!(
        (&status["code"], &status["message"]),
        (&json!(403), &json!("needslabels.c: lacks the label owner (at metadata)"))
    );
}

#[test]
fn parameters_get_defaults_only_where_they_are_present() {
    let object = [labelled(config_map("shop", "c"), json!({"a": "", "b": ""}))];
    assert_eq!(
        judged(json!({"parameters": {"most": 1}}), &object),
        ["denied c: lacks the label owner", "denied c: has too many labels"]
    );
    assert_mentions(&judged(json!({}), &object).concat(), &["null has no key \"keys\""]);
    assert_eq!(
        judged(
            json!({"parameters": {}}),
            &[labelled(config_map("shop", "c"), json!({"excused": ""}))]
        ),
        [""; 0]
    );
}

#[test]
fn the_strictest_action_on_a_write_counts() {
    let scoped = |action: &str, point: &str| json!({"action": action, "enforcementPoints": [{"name": point}]});
    for (action, list, expected) in [
        ("warn", json!(null), "warned"),
        ("dryrun", json!(null), "audited"),
        (
            "scoped",
            json!([
                scoped("deny", "audit.gatekeeper.sh"),
                scoped("warn", "validation.gatekeeper.sh")
            ]),
            "warned",
        ),
        ("scoped", json!([scoped("dryrun", "*"), scoped("deny", "*")]), "denied"),
        ("scoped", json!([scoped("warn", "vap.k8s.io")]), "warned"),
        (
            "scoped",
            json!([scoped("warn", "validation.gatekeeper.sh"), scoped("deny", "vap.k8s.io")]),
            "denied",
        ),
        (
            "scoped",
            json!([scoped("deny", "validation.gatekeeper.sh"), scoped("dryrun", "vap.k8s.io")]),
            "denied",
        ),
        ("scoped", json!([scoped("deny", "gator.gatekeeper.sh")]), ""),
    ] {
        let spec = json!({"parameters": {}, "enforcementAction": action, "scopedEnforcementActions": list});
        assert_eq!(
            judged(spec, &[config_map("shop", "c")]).concat().split(' ').next(),
            Some(expected)
        );
    }
}

#[test]
fn a_template_that_generates_no_native_policy_has_no_action_there() {
    let text = fs::read_to_string(in_repository(TEMPLATE)).unwrap();
    let text = text.replace("        variables:", "        generateVAP: false\n        variables:");
    let folder = Folder::default();
    let template = folder.write("template.yaml", text);
    let actions = json!([
        {"action": "deny", "enforcementPoints": [{"name": "vap.k8s.io"}]},
        {"action": "warn", "enforcementPoints": [{"name": "validation.gatekeeper.sh"}]},
    ]);
    let spec = json!({"parameters": {}, "enforcementAction": "scoped", "scopedEnforcementActions": actions});
    assert_eq!(
        findings(&[constraint("c", spec)], &["--policies", &template], &[config_map("shop", "c")]),
        ["warned c: lacks the label owner"]
    );
}

#[test]
fn kinds_become_resources_with_the_subresources_that_send_them() {
    let rules = |group: &str, kind: &str| {
        let policies = [constraint(
            "c",
            json!({"match": {"kinds": [{"apiGroups": [group], "kinds": [kind]}]}}),
        )];
        let printed =
            with_policies(&policies, &["webhooks", "--output=json", "--policies", TEMPLATE], "")
                .json();
        let rules = printed["items"][0]["webhooks"][0]["rules"].as_array().unwrap().iter();
        String::from_iter(rules.map(|it| format!("{}{}", it["operations"], it["resources"])))
            .replace('"', "")
    };
    assert_eq!(
        rules("", "Pod"),
        "[CREATE,UPDATE][pods][CREATE,UPDATE][pods/ephemeralcontainers,pods/resize]"
    );
    assert_eq!(rules("", "PodExecOptions"), "[CONNECT][pods/exec]");
    assert_eq!(rules("example.com", "Proxy"), "[CREATE,UPDATE][proxies]");
    assert_mentions(&rules("autoscaling", "Scale"), &["deployments/scale"]);
    let everything =
        with_policies(&[constraint("c", json!({}))], &["webhooks", "--policies", TEMPLATE], "");
    assert_mentions(&everything.failed(), &["needslabels.c", "allow_wildcards"]);
}
