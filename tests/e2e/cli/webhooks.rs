//! `doorward webhooks`.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, pod, policy, rule};
use doorward_e2e::process::doorward;
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

fn printed(configuration: &str, arguments: &[&str]) -> Vec<Value> {
    let folder = Folder::default();
    let file = folder.write("doorward.yaml", configuration);
    let list =
        doorward(&[&["webhooks", "--output=json", "--config", &file], arguments].concat(), "")
            .json();
    list["items"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["webhooks"].as_array().unwrap().clone())
        .collect()
}

#[test]
fn each_policy_has_its_own_exact_webhooks() {
    let webhooks = printed("", &["--namespace=admission"]);
    let paths: Vec<_> =
        webhooks.iter().map(|it| it["clientConfig"]["service"]["path"].as_str().unwrap()).collect();
    assert_eq!(
        paths,
        [
            "/mutate/affinity-label-keys",
            "/mutate/azure-zones",
            "/mutate/kubedirector-app",
            "/validate/kubedirector-app",
            "/validate/pod-decoration",
            "/validate/pod-unavailable-budget",
        ]
    );
    for (place, webhook) in webhooks.iter().enumerate() {
        let left_out =
            webhook["namespaceSelector"]["matchExpressions"].as_array().unwrap().last().unwrap();
        assert_eq!(left_out["values"], json!(["admission", "kube-system"]));
        assert_eq!(
            (&webhook["failurePolicy"], &webhook["timeoutSeconds"]),
            (&json!("Fail"), &json!(5))
        );
        assert_eq!(webhook["objectSelector"].to_string().contains("10h.in/ignore"), place == 0);
        assert!(!webhook["rules"].to_string().contains('*'));
    }
}

#[test]
fn a_webhook_that_can_neither_deny_nor_patch_is_ignored_when_it_fails() {
    let failure_policies = |settings: &str| -> Vec<Value> {
        let webhooks = printed(&format!("{{enable: [kubedirector-app], {settings}}}"), &[]);
        webhooks.iter().map(|webhook| webhook["failurePolicy"].clone()).collect()
    };
    assert_eq!(failure_policies("policies: {kubedirector-app: {mode: warn}}"), ["Fail", "Ignore"]);
    assert_eq!(
        failure_policies("policies: {kubedirector-app: {mode: audit, mutations: report}}"),
        ["Ignore", "Ignore"]
    );
    assert_eq!(
        failure_policies("registration: {webhooks: {kubedirector-app: {failure_policy: Ignore}}}"),
        ["Ignore", "Ignore"]
    );
}

#[test]
fn a_url_carries_the_first_token_unless_it_is_sent_as_a_header() {
    let url = |more: &[&str]| {
        printed("auth: {tokens: [new, old]}", &[&["--url=https://127.0.0.1/"], more].concat())[0]["clientConfig"]["url"].take()
    };
    assert_eq!(url(&[]), "https://127.0.0.1/t/new/mutate/affinity-label-keys");
    assert_eq!(url(&["--bearer"]), "https://127.0.0.1/mutate/affinity-label-keys");
    assert_mentions(&doorward(&["webhooks", "--url=http://127.0.0.1"], "").failed(), &["https://"]);
}

#[test]
fn a_policy_on_every_resource_takes_a_setting_and_leaves_leases_out() {
    let spec = json!({"matchConstraints": {"resourceRules": [rule("*", "*")]}, "validations": [{"expression": "true"}]});
    let folder = Folder::default();
    let file = folder.write("p.json", list(policy("everything", spec, json!({}))).to_string());
    let refusal = doorward(&["webhooks", "--policies", &file], "").failed();
    assert_mentions(&refusal, &["everything", "allow_wildcards"]);
    let webhooks =
        printed("{enable: [], registration: {allow_wildcards: true}}", &["--policies", &file]);
    assert_mentions(&webhooks[0]["matchConditions"].to_string(), &["!= 'leases'"]);
}

#[test]
fn annotations_go_on_the_webhook_configurations() {
    let given = ["--annotation=admissions.enforcer/disabled=true", "--annotation=a=b=c"];
    let list =
        doorward(&[&["webhooks", "--output=json", "--rbac"][..], &given].concat(), "").json();
    for object in list["items"].as_array().unwrap() {
        let expected = json!({"admissions.enforcer/disabled": "true", "a": "b=c"});
        let expected = if object["webhooks"].is_null() { Value::Null } else { expected };
        assert_eq!(object["metadata"]["annotations"], expected);
    }
    for (bad, said) in [("--annotation=a", "KEY=VALUE"), ("--annotation=a b=c", "expected a key")] {
        assert_mentions(&doorward(&["webhooks", bad], "").failed(), &[said]);
    }
}

/// Each CEL webhook's failure policy, reinvocation, resources and selectors, in a line.
fn outline(documents: &[[Value; 2]], settings: &str) -> Vec<String> {
    let folder = Folder::default();
    let file = folder.write("p.json", list(documents.concat()).to_string());
    let words = |list: &Value| {
        let words = list.as_array().into_iter().flatten().flat_map(Value::as_str);
        Vec::from_iter(words).join(",")
    };
    let webhooks = printed(&format!("{{enable: [], {settings}}}"), &["--policies", &file]);
    let lines = webhooks.iter().map(|webhook| {
        let mut line = vec![webhook["failurePolicy"].as_str().unwrap().to_owned()];
        line.extend(webhook["reinvocationPolicy"].as_str().map(str::to_owned));
        line.extend(
            webhook["rules"].as_array().unwrap().iter().map(|rule| words(&rule["resources"])),
        );
        let requirements = ["namespaceSelector", "objectSelector"].iter().flat_map(|selector| {
            webhook[selector]["matchExpressions"].as_array().into_iter().flatten()
        });
        let own = requirements.filter(|requirement| requirement["operator"] == "In");
        line.extend(own.map(|requirement| format!("in:{}", words(&requirement["values"]))));
        line.join(" ")
    });
    lines.collect()
}

fn in_namespace(name: &str) -> Value {
    json!({"matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}})
}

fn denying(name: &str, resources: &[&str], binding: Value) -> [Value; 2] {
    let rules = Value::from_iter(resources.iter().map(|resource| rule("", resource)));
    let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false"}]});
    policy(name, spec, binding)
}

#[test]
fn a_webhook_fails_closed_only_for_what_its_bindings_could_deny() {
    let only_secrets = json!({"matchResources": {"resourceRules": [rule("*", "secrets")]}});
    let documents = [
        denying("audits", &["pods"], json!({"validationActions": ["Audit"]})),
        denying("in-shop", &["pods"], in_namespace("shop")),
        denying("narrowed", &["*"], only_secrets),
        denying("services", &["services"], json!({})),
        denying("set-to-warn", &["configmaps"], json!({})),
    ];
    assert_eq!(
        outline(&documents, "policies: {set-to-warn: {mode: warn}}"),
        ["Fail secrets services", "Fail pods in:shop", "Ignore pods configmaps"]
    );
}

#[test]
fn what_kyverno_excludes_does_not_wait_for_its_policies() {
    let folder = Folder::default();
    let rules = [rule("", "services"), rule("", "events")];
    let spec = json!({"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "false"}]});
    let document = json!({"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"}, "spec": spec});
    let webhook =
        printed("enable: []", &["--policies", &folder.write("p.json", document.to_string())])
            .remove(0);
    assert_eq!(webhook["rules"], json!([rule("", "services")]));
    assert_mentions(&webhook["namespaceSelector"].to_string(), &["kube-node-lease"]);
}

#[test]
fn many_selectors_still_give_few_webhooks() {
    let teams = Vec::from_iter((10..40).map(|number| format!("team-{number}")));
    let mut documents =
        Vec::from_iter(teams.iter().map(|team| denying(team, &["pods"], in_namespace(team))));
    documents.push(denying("services", &["services"], json!({})));
    assert_eq!(
        outline(&documents, ""),
        [format!("Fail pods in:{}", teams.join(",")), "Fail services".to_owned()]
    );

    let by_label =
        |team: &String| json!({"matchResources": {"objectSelector": {"matchLabels": {team: "a"}}}});
    let mut documents =
        Vec::from_iter(teams.iter().map(|team| denying(team, &["pods"], by_label(team))));
    documents.push(denying("audits", &["services"], json!({"validationActions": ["Audit"]})));
    let webhooks = outline(&documents, "");
    assert_eq!((webhooks.len(), &*webhooks[11]), (12, "Ignore services"));
}

#[test]
fn mutations_keep_their_order_and_their_own_reinvocation() {
    let mutating = |name: &str, resource: &str, reinvocation: &str| {
        let mutations = json!([{"patchType": "JSONPatch", "jsonPatch": {"expression": "[]"}}]);
        let spec = json!({"matchConstraints": {"resourceRules": [rule("", resource)]}, "mutations": mutations, "reinvocationPolicy": reinvocation});
        policy(name, spec, json!({}))
    };
    let documents = [
        mutating("a", "pods", "Never"),
        mutating("b", "pods", "IfNeeded"),
        mutating("c", "services", "Never"),
        mutating("d", "pods", "Never"),
    ];
    assert_eq!(
        outline(&documents, ""),
        ["Fail Never pods services", "Fail IfNeeded pods", "Fail Never pods"]
    );
}

#[test]
fn an_outage_blocks_only_the_writes_that_a_policy_could_deny() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    plane.kubectl(&["create", "namespace", "shop"], "").ok();
    let [on_pods, in_shop] = denying("on-pods", &["pods"], in_namespace("shop"));
    let mut elsewhere = in_shop.clone();
    elsewhere["metadata"]["name"] = "everywhere".into();
    elsewhere["spec"] = json!({"policyName": "on-pods", "validationActions": ["Warn"]});
    let documents =
        [&[on_pods, in_shop, elsewhere][..], &denying("on-secrets", &["secrets"], json!({}))];
    let file = plane.folder.write("p.json", list(documents.concat()).to_string());
    let server = Server::start(&json!({"enable": [], "policy_files": [file]}).to_string(), &[]);
    plane.register(&server);
    let statuses = || {
        let mut pod = pod(json!({}));
        pod["metadata"]["namespace"].take();
        let secret = json!({"metadata": {"name": "s"}});
        [("default/pods", &pod), ("shop/pods", &pod), ("default/secrets", &secret)].map(
            |(path, object)| {
                plane.create(&format!("/api/v1/namespaces/{path}?dryRun=All"), object).status
            },
        )
    };
    assert_eq!(statuses(), [201, 422, 422]);
    assert_eq!(server.metric(&["decisions_total", "on-secrets"]), 1.0);
    // In `shop` both webhooks are called, and each runs only its own binding.
    assert_eq!(server.metric(&["decisions_total", "on-pods", "denied"]), 1.0);
    drop(server);
    assert_eq!(statuses(), [201, 500, 500]);
}
