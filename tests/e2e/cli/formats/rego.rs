//! Gatekeeper's templates in Rego: their input, their inventory, their errors, and the Config.

use doorward_e2e::fixtures::{creation, list, object, pod};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::classic::{map, run};
use super::{findings, with_policies};

fn template_with(mut target: Value) -> Value {
    target["target"] = "admission.k8s.gatekeeper.sh".into();
    let schema = json!({"type": "object", "properties": {"most": {"type": "integer"}}});
    let defined = json!({"names": {"kind": "Rule"}, "validation": {"openAPIV3Schema": schema}});
    let spec = json!({"crd": {"spec": defined}, "targets": [target]});
    object("templates.gatekeeper.sh/v1", "ConstraintTemplate", "rule", spec)
}

fn constraint_on(kind: &str) -> Value {
    let spec = json!({"match": {"kinds": [{"apiGroups": ["*"], "kinds": [kind]}]}});
    object("constraints.gatekeeper.sh/v1beta1", "Rule", "all", spec)
}

/// A template whose one rule has this body, and its constraint on ConfigMaps.
fn saying(body: &str) -> Vec<Value> {
    let rego = format!("package rule\nviolation[{{\"msg\": msg}}] {{\n{body}\n}}");
    vec![template_with(json!({"rego": rego})), constraint_on("ConfigMap")]
}

fn config(spec: Value) -> Value {
    object("config.gatekeeper.sh/v1alpha1", "Config", "config", spec)
}

fn with(mut documents: Vec<Value>, further: Value) -> Vec<Value> {
    documents.push(further);
    documents
}

fn check(policies: &[Value], state: &[Value]) -> Ran {
    run(&["check"], policies, state, map("a", json!({})))
}

const NAMES: &str =
    r#"msg := concat(" ", sort({name | data.inventory.namespace[_][_][_][name]} | {"has"}))"#;

#[test]
fn the_input_is_gatekeepers() {
    let body = r#"review := input.review
        msg := sprintf("%v %v %v %v %v", [input.parameters, review.operation, review.object.metadata.name, review.oldObject == null, review.namespaceObject.metadata.labels.tier])"#;
    let namespace = [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"tier": "gold"}}}),
    ];
    let mut policies = saying(body);
    assert_mentions(&check(&policies, &namespace).out, &["{} CREATE a true gold"]);

    policies[0]["spec"]["targets"][0]["operations"] = json!(["DELETE"]);
    policies[1]["spec"]["parameters"] = json!({"most": 2});
    let mut review: Value = serde_json::from_str(&creation(&map("a", json!({})))).unwrap();
    review["request"]["oldObject"] = review["request"]["object"].take();
    review["request"]["operation"] = "DELETE".into();
    review["request"]["namespace"] = "shop".into();
    let answer = run(&["review"], &policies, &namespace, review).json();
    let message = answer["response"]["status"]["message"].as_str().unwrap();
    assert_mentions(message, &[r#"{"most": 2} DELETE a false gold"#]);
}

#[test]
fn the_older_field_replaces_the_entry_and_only_the_entry_has_a_version() {
    let lib = "package lib.words\nword(text) := upper(text) if text != \"\"";
    let rego = "package rule\nimport data.lib.words\nviolation contains {\"msg\": words.word(\"entry\")} if true";
    let entry = json!({"engine": "Rego", "source": {"version": "v1", "rego": rego, "libs": [lib]}});
    let older = "package rule\nviolation[{\"msg\": \"older\"}] { true }";
    for (target, expected) in [
        (json!({"code": [entry]}), "denied a: ENTRY"),
        (json!({"code": [entry], "rego": older}), "denied a: older"),
    ] {
        let policies = [template_with(target), constraint_on("ConfigMap")];
        assert_eq!(findings(&policies, &[], &[map("a", json!({}))]), [expected]);
    }
}

#[test]
fn what_cannot_run_is_refused_at_its_line_once_a_constraint_uses_it() {
    let text = "apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: rule}
spec:
  crd: {spec: {names: {kind: Rule}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package rule
      violation[{\"msg\": \"no\"}] {
        WRONG
      }
";
    for (wrong, said) in [
        ("not input.a[key]", "key"),
        ("nothing(1)", "nothing"),
        ("http.send({})", "http.send"),
        ("external_data({})", "external_data"),
    ] {
        let folder = Folder::default();
        let file =
            folder.write("template.yaml", text.replace("WRONG", wrong).replace('\n', "\r\n"));
        let load = ["policies", "--policies", &file];
        assert_mentions(
            &with_policies(&[constraint_on("Pod")], &load, "").failed(),
            &["line 11", said],
        );
        let unused = doorward(&load, "");
        assert!(unused.code == 0 && unused.err.contains(said), "{unused:?}");
        assert_eq!(doorward(&["lint", &file], "").code, 1);
    }
}

#[test]
fn a_conflict_is_a_violation_with_the_constraints_action() {
    let rego = "package rule\nsize = 1 { true }\nsize = 2 { input.review }\nviolation[{\"msg\": \"no\"}] { size > 5 }";
    let mut policies = [template_with(json!({"rego": rego})), constraint_on("ConfigMap")];
    for (action, outcome) in
        [("deny", "denied a: violation failed"), ("warn", "warned a: violation failed")]
    {
        policies[1]["spec"]["enforcementAction"] = action.into();
        assert_mentions(&findings(&policies, &[], &[map("a", json!({}))])[0], &[outcome]);
    }
}

#[test]
fn a_finding_is_at_the_field_that_was_read_last() {
    let policies = saying("input.review.object.data[key] == \"bad\"\nmsg := key");
    let input = map("a", json!({"one": "bad", "two": "good", "three": "bad"}));
    let ran = run(&["check", "--explain"], &policies, &[], input);
    assert_mentions(&ran.out, &["data.one", "data.three", "count(violation) = 2"]);
}

#[test]
fn the_inventory_has_the_kinds_that_are_named_and_no_others() {
    let placed = |api_version: &str, kind: &str, name: &str, namespace: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    let state = [
        placed("v1", "Secret", "secret", "shop"),
        placed("v1", "Service", "service", "shop"),
        placed("v1", "Service", "hidden", "kube-public"),
        placed("a.example/v1", "Widget", "widget", "shop"),
    ];
    assert_mentions(&check(&saying(NAMES), &state).failed(), &["nothing says which kinds"]);

    let sync = json!({"syncOnly": [{"version": "v1", "kind": "Service"}]});
    let unsynced = json!([{"processes": ["sync"], "excludedNamespaces": ["kube-*"]}]);
    let services = config(json!({"sync": sync, "match": unsynced}));
    let gvks = json!({"gvks": [{"group": "a.example", "version": "v1", "kind": "Widget"}]});
    let widgets = object("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "widgets", gvks);
    let mut annotated = saying(NAMES);
    let required = r#""[[{"groups": [""], "versions": ["v1"], "kinds": ["Service"]}]]""#;
    annotated[0]["metadata"]["annotations"] =
        json!({"metadata.gatekeeper.sh/requires-sync-data": required});
    let literal = saying(&NAMES.replace("[_][_][_]", "[input.review.namespace][_].Service"));
    for (policies, expected, resource) in [
        (with(saying(NAMES), services), "has service", "services"),
        (with(saying(NAMES), widgets.clone()), "has widget", "widgets"),
        (annotated, "has hidden service", "services"),
        (with(literal, widgets), "has service", "services"),
    ] {
        let report = run(&["check", "--output=json"], &policies, &state, map("a", json!({}))).out;
        assert_mentions(&report, &[&format!("\"{expected}\"")]);
        let rights = run(&["webhooks", "--rbac"], &policies, &[], "").ok();
        let granted =
            ["secrets", "services", "widgets"].into_iter().filter(|name| rights.contains(name));
        assert_eq!(Vec::from_iter(granted), [resource]);
    }
}

#[test]
fn the_inventory_has_the_earlier_input_and_is_never_empty_for_want_of_state() {
    let policies = saying("data.inventory.namespace[_].v1.ConfigMap[msg]");
    let maps = ["a", "b"].map(|name| map(name, json!({})));
    assert_eq!(findings(&policies, &[], &maps), ["denied b: a"]);
    let answer = with_policies(&policies, &["review"], creation(&maps[0])).out;
    assert_mentions(&answer, &["\"allowed\":false", "no source of cluster state"]);
}

#[test]
fn a_config_keeps_each_process_from_its_namespaces() {
    let change = json!({"location": "metadata.labels.seen", "parameters": {"assign": {"value": "yes"}}, "match": constraint_on("ConfigMap")["spec"]["match"]});
    let policies = with(
        saying("msg := \"no\""),
        object("mutations.gatekeeper.sh/v1", "AssignMetadata", "seen", change),
    );
    let excluding = |process: &str, namespace: &str| {
        let entry = json!({"processes": [process], "excludedNamespaces": [namespace]});
        with(policies.clone(), config(json!({"match": [entry]})))
    };
    for (process, namespace, expected) in [
        ("*", "sh*", [false, false]),
        ("webhook", "shop", [false, true]),
        ("mutation-webhook", "shop", [true, false]),
        ("audit", "shop", [true, true]),
        ("*", "blog", [true, true]),
    ] {
        let ran = run(
            &["check", "--output=json"],
            &excluding(process, namespace),
            &[],
            map("a", json!({})),
        );
        let summary = &serde_json::from_str::<Value>(&ran.out).unwrap()["summary"];
        assert_eq!(
            ["denied", "changed"].map(|count| summary[count] == 1),
            expected,
            "{process} {summary}"
        );
    }
    assert_mentions(&run(&["webhooks"], &excluding("*", "shop"), &[], "").ok(), &["NotIn", "shop"]);
    assert_mentions(&check(&excluding("webhoook", "shop"), &[]).failed(), &["processes[0]"]);
}

#[test]
fn lint_warns_of_a_field_that_the_kinds_never_have() {
    let lint = |kind: &str, body: &str| {
        let documents = [saying(body).remove(0), constraint_on(kind)];
        doorward(&["lint", "-"], list(documents).to_string()).ok()
    };
    let misspelt = "container := input.review.object.spec.containers[_]\nmsg := container.imag";
    assert_mentions(&lint("Pod", misspelt), &["spec.containers[_].imag in line 4", "\"image\""]);
    let of_pods = "msg := input.review.object.spec.containers[_].image";
    assert_mentions(&lint("Deployment", of_pods), &["unknown field \"containers\""]);
    let of_both = format!(
        "{of_pods}\n}} {{\nmsg := input.review.object.spec.template.spec.containers[_].image"
    );
    for (kind, body) in [
        ("Pod", of_pods),
        ("Pod", &of_both),
        ("Pod", "msg := input.review.object.metadata.labels.any"),
    ] {
        assert_mentions(&lint(kind, body), &["0 errors, 0 warnings"]);
    }
}

#[test]
fn a_suite_gives_the_whole_inventory_and_coverage_wants_both_verdicts() {
    let folder = Folder::default();
    let documents =
        [saying(NAMES).remove(0), constraint_on("Pod"), pod(json!({})), map("b", json!({}))];
    for (name, document) in ["template", "constraint", "pod", "map"].iter().zip(documents) {
        folder.write(&format!("{name}.json"), document.to_string());
    }
    let case = json!({"name": "a", "object": "pod.json", "inventory": ["map.json"], "assertions": [{"violations": 1, "message": "^b has$"}]});
    let test = json!({"name": "a", "template": "template.json", "constraint": "constraint.json", "cases": [case]});
    let suite =
        json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [test]});
    let ran = doorward(&["test", "--coverage", &folder.write("suite.json", suite.to_string())], "");
    assert_mentions(&ran.out, &["1 passed", "no test saw the policy let an object pass"]);
}

#[test]
fn a_secrets_value_is_in_no_message() {
    let mut policies = saying("msg := sprintf(\"%v is weak\", [input.review.object.data.key])");
    policies[1] = constraint_on("Secret");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"key": "aHVudGVyMi1odW50ZXIy"}});
    let ran = run(&["check", "--explain"], &policies, &[], secret);
    assert!(ran.out.contains("is weak") && !format!("{ran:?}").contains("aHVudGVy"), "{ran:?}");
}

#[test]
fn a_variable_in_cel_sees_the_constraint_as_params() {
    let variable = json!({"name": "said", "expression": "params.metadata.name + string(params.spec.parameters.most)"});
    let source = json!({"variables": [variable], "validations": [{"expression": "false", "messageExpression": "variables.said"}]});
    let mut policies = saying("");
    policies[0] =
        template_with(json!({"code": [{"engine": "K8sNativeValidation", "source": source}]}));
    policies[1]["spec"]["parameters"] = json!({"most": 2});
    assert_eq!(findings(&policies, &[], &[map("a", json!({}))]), ["denied a: all2"]);
}

#[test]
fn an_object_in_a_file_is_in_the_inventory_once_whatever_its_version() {
    let mut policies = saying(
        "msg := sprintf(\"%v\", [[version | data.inventory.namespace[_][version].HorizontalPodAutoscaler[_]]])",
    );
    let state = ["v1", "v2"].map(|version| {
        object(&format!("autoscaling/{version}"), "HorizontalPodAutoscaler", version, json!({}))
    });
    let gvks = ["v1", "v2"].map(|version| json!({"group": "autoscaling", "version": version, "kind": "HorizontalPodAutoscaler"}));
    let expected = r#"["autoscaling/v1", "autoscaling/v2"]"#;
    assert_mentions(&check(&policies, &state).out, &[expected]);
    policies.push(config(json!({"sync": {"syncOnly": gvks}})));
    assert_mentions(&check(&policies, &state).out, &[expected]);
}

#[test]
fn a_namespace_is_in_no_namespace() {
    let mut policies = saying("not input.review.namespace\nmsg := \"nowhere\"");
    policies[1] = constraint_on("Namespace");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    assert_eq!(findings(&policies, &[], &[namespace]), ["denied shop: nowhere"]);
}

#[test]
fn what_a_template_seeks_in_vain_is_a_warning() {
    let beside_services =
        |read: &str| saying(&format!("data.inventory.namespace[_].v1.Service[msg]\n{read}"));
    let set = |entry: Value| {
        object("syncset.gatekeeper.sh/v1alpha1", "SyncSet", "set", json!({"gvks": [entry]}))
    };
    for (documents, expected) in [
        (beside_services("data.inventory.namespace[_][_].Widget"), "\"Widget\" of data.inventory"),
        (beside_services("data.inventory.namespace[_].v1.Servise"), "unknown kind \"Servise\""),
        (beside_services("data.inventory.namespace[_].v2.Secret"), "that version does not exist"),
        (
            beside_services("data.inventory.namespace[_][\"batch/v1beta1\"].CronJob"),
            "no version that the cluster serves",
        ),
        (beside_services("input.review.objct"), "unknown field \"objct\""),
        (beside_services("input.parameter"), "unknown field \"parameter\""),
        (vec![set(json!({"verison": "v1", "kind": "Pod"}))], "verison"),
        (vec![config(json!({"macth": []}))], "macth"),
    ] {
        assert_mentions(&doorward(&["lint", "-"], list(documents).to_string()).ok(), &[expected]);
    }
}
