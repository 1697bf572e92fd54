//! Gatekeeper's mutators: their paths, tests, order, rounds and conflicts.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, object, pod};
use doorward_e2e::process::{self, Ran, doorward};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

use super::with_policies;

/// A mutator of pods. An AssignMetadata names them in its `match`.
fn mutator(kind: &str, name: &str, location: &str, parameters: Value) -> Value {
    let mut spec = json!({"location": location, "parameters": parameters});
    if kind == "AssignMetadata" {
        spec["match"] = json!({"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]});
    } else {
        spec["applyTo"] = json!([{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]);
    }
    json!({"apiVersion": "mutations.gatekeeper.sh/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn assign(name: &str, location: &str, value: Value) -> Value {
    mutator("Assign", name, location, json!({"assign": {"value": value}}))
}

fn label(name: &str, value: &str) -> Value {
    let location = format!("metadata.labels.{name}");
    mutator("AssignMetadata", name, &location, json!({"assign": {"value": value}}))
}

fn modify_set(operation: &str, location: &str, values: Value) -> Value {
    let parameters = json!({"operation": operation, "values": {"fromList": values}});
    mutator("ModifySet", operation, location, parameters)
}

fn tested(mut mutator: Value, tests: &[(&str, &str)]) -> Value {
    let tests =
        tests.iter().map(|(path, condition)| json!({"subPath": path, "condition": condition}));
    mutator["spec"]["parameters"]["pathTests"] = tests.collect();
    mutator
}

fn for_labelled(mut mutator: Value, key: &str) -> Value {
    let exists = json!({"key": key, "operator": "Exists"});
    mutator["spec"]["match"]["labelSelector"] = json!({"matchExpressions": [exists]});
    mutator
}

fn with_spec(spec: Value) -> Value {
    object("v1", "Pod", "web", spec)
}

fn response(mutators: &[Value], review: &str) -> Value {
    with_policies(mutators, &["review"], review).json()["response"].take()
}

/// The object with the response's patch.
fn patched(object: &Value, response: &Value) -> Value {
    assert_eq!(response["allowed"], true, "{response}");
    let mut object = object.clone();
    if let Some(patch) = response["patch"].as_str() {
        let patch = openssl::base64::decode_block(patch).unwrap();
        let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
    }
    object
}

fn mutated(mutators: &[Value], object: &Value) -> Value {
    patched(object, &response(mutators, &creation(object)))
}

fn linted(mutators: &[Value]) -> Ran {
    let folder = Folder::default();
    doorward(&["lint", &folder.write("mutators.json", list(mutators.to_vec()).to_string())], "")
}

#[test]
fn a_location_selects_and_creates() {
    let two = json!({"l": [{"k": "a"}, {"k": 1, "v": 0}]});
    for (location, value, before, after) in [
        ("spec.a.b", json!(1), json!({}), json!({"a": {"b": 1}})),
        (r#" spec . "a.b/c" . 'd\'e' "#, json!(1), json!({}), json!({"a.b/c": {"d'e": 1}})),
        ("spec.a", json!([1]), json!({"a": null}), json!({"a": [1]})),
        ("spec.a.l[k: *].v", json!(1), json!({}), json!({})),
        ("spec.l[k: a].v", json!(1), json!({}), json!({"l": [{"k": "a", "v": 1}]})),
        ("spec.l[k: a].m[k: *].v", json!(1), json!({"l": []}), json!({"l": []})),
        (
            "spec.l[k: *].v",
            json!(2),
            two.clone(),
            json!({"l": [{"k": "a", "v": 2}, {"k": 1, "v": 2}]}),
        ),
        ("spec.l[k: 1].v", json!(2), two.clone(), json!({"l": [{"k": "a"}, {"k": 1, "v": 2}]})),
        ("spec.l[k: 1]", json!({"k": 1}), two, json!({"l": [{"k": "a"}, {"k": 1}]})),
        (
            "spec.l[k: '1']",
            json!({"k": "1"}),
            json!({"l": [{"k": 1}]}),
            json!({"l": [{"k": 1}, {"k": "1"}]}),
        ),
    ] {
        let result = mutated(&[assign("a", location, value)], &with_spec(before));
        assert_eq!(result["spec"], after, "{location}");
    }
}

#[test]
fn path_tests_hold_item_by_item() {
    let before = with_spec(json!({"l": [{"k": "a", "v": 0}, {"k": "b"}]}));
    for (location, path, condition, values) in [
        ("spec.l[k: *].v", "spec.l[k: *].v", "MustNotExist", "0 1"),
        ("spec.l[k: *].v", "spec.l[k: *].v", "MustExist", "1 null"),
        ("spec.l[k: *].v", "spec.l[k: *]", "MustNotExist", "0 null"),
        ("spec.l[k: c].v", "spec.l[k: c]", "MustExist", "0 null"),
        ("spec.l[k: c].v", "spec.l[k: c]", "MustNotExist", "0 null 1"),
        ("spec.l[k: b].v", "spec.l[k: b]", "MustNotExist", "0 null"),
    ] {
        let after =
            mutated(&[tested(assign("a", location, json!(1)), &[(path, condition)])], &before);
        let items = after["spec"]["l"].as_array().unwrap().iter();
        let found = Vec::from_iter(items.map(|item| item["v"].to_string()));
        assert_eq!(found.join(" "), values, "{path} {condition}");
    }
}

#[test]
fn a_value_of_the_wrong_type_fails_the_request() {
    for (mutator, spec, said) in [
        (assign("a", "spec.a.b", json!(1)), json!({"a": null}), "needs an object here, not null"),
        (assign("a", "spec.a[k: *].b", json!(1)), json!({"a": {}}), "needs a list"),
        (modify_set("prune", "spec.a", json!([1])), json!({"a": "text"}), "needs a list"),
    ] {
        let status = response(&[mutator], &creation(&with_spec(spec)))["status"].take();
        assert_eq!(status["code"], 500);
        assert_mentions(&status.to_string(), &[said, "spec.a"]);
    }
}

#[test]
fn metadata_is_read_from_the_request_and_only_added() {
    let from = |field: &str| {
        let parameters = json!({"assign": {"fromMetadata": {"field": field}}});
        mutator("AssignMetadata", field, &format!("metadata.annotations.{field}"), parameters)
    };
    let mut before = pod(json!({}));
    before["metadata"] = json!({"name": "web", "labels": {"app": "web"}});
    let after = mutated(&[from("name"), from("namespace"), label("app", "other")], &before);
    let annotations = json!({"name": "web", "namespace": "default"});
    assert_eq!(
        after["metadata"],
        json!({"name": "web", "labels": {"app": "web"}, "annotations": annotations})
    );
}

#[test]
fn a_set_is_merged_or_pruned() {
    for (operation, before, after) in [
        ("merge", json!({}), json!({"a": {"s": ["x", {"y": 1, "z": 2}]}})),
        (
            "merge",
            json!({"a": {"s": [{"z": 2, "y": 1}]}}),
            json!({"a": {"s": [{"y": 1, "z": 2}, "x"]}}),
        ),
        ("prune", json!({"a": {"s": ["x", "w", "x"]}}), json!({"a": {"s": ["w"]}})),
        ("prune", json!({}), json!({"a": {}})),
    ] {
        let mutator = modify_set(operation, "spec.a.s", json!(["x", {"y": 1, "z": 2}]));
        assert_eq!(mutated(&[mutator], &with_spec(before))["spec"], after, "{operation}");
    }
}

#[test]
fn the_parts_of_an_image_are_replaced() {
    for (parameters, before, after) in [
        (json!({"assignDomain": "a.example"}), "library/web:1", "a.example/library/web:1"),
        (json!({"assignDomain": "a.example"}), "localhost/web", "a.example/web"),
        (json!({"assignDomain": "a.example"}), "b.example", "a.example/b.example"),
        (json!({"assignPath": "team/app"}), "host:5000/web:1", "host:5000/team/app:1"),
        (json!({"assignTag": ":2"}), "a.example/web:1@sha256:abc", "a.example/web:2"),
    ] {
        let mutator = mutator("AssignImage", "a", "spec.image", parameters);
        assert_eq!(
            mutated(&[mutator], &with_spec(json!({"image": before})))["spec"]["image"],
            after
        );
    }
}

#[test]
fn only_the_new_object_and_the_listed_operations_match() {
    let before = pod(json!({}));
    let mut update: Value = serde_json::from_str(&creation(&before)).unwrap();
    update["request"]["operation"] = "UPDATE".into();
    update["request"]["oldObject"] = before;
    update["request"]["oldObject"]["metadata"]["labels"] = json!({"old": ""});
    let plain = assign("a", "spec.a", json!(1));
    let mut on_creation = plain.clone();
    on_creation["spec"]["applyTo"][0]["operations"] = json!(["CREATE"]);
    let mut generated = plain.clone();
    generated["spec"]["match"] = json!({"source": "Generated"});
    let patches = |mutator: Value| response(&[mutator], &update.to_string())["patch"].is_string();
    assert!(patches(plain.clone()));
    assert_eq!([on_creation, generated, for_labelled(plain, "old")].map(patches), [false; 3]);
}

#[test]
fn rounds_go_by_kind_and_name_until_nothing_changes() {
    let image = "spec.containers[name: *].image";
    let mutators = [
        mutator("AssignImage", "a", image, json!({"assignTag": ":3"})),
        assign("z", image, json!("last:2")),
        assign("y", image, json!("first:2")),
        for_labelled(assign("x", "spec.hostname", json!("third")), "a"),
        for_labelled(label("a", "second"), "b"),
        label("b", "first"),
    ];
    let once = mutated(&mutators, &pod(json!({})));
    assert_eq!(
        once["spec"],
        json!({"containers": [{"name": "web", "image": "last:3"}], "hostname": "third"})
    );
    assert_eq!(response(&mutators, &creation(&once))["patch"], Value::Null);
}

#[test]
fn mutators_that_do_not_converge_fail_the_request() {
    // The new path turns the start of this image into a domain, so the second round changes it again.
    let before = with_spec(json!({"image": "web@a/b"}));
    let slow = mutator("AssignImage", "slow", "spec.image", json!({"assignPath": "x.y"}));
    let status = response(std::slice::from_ref(&slow), &creation(&before))["status"].take();
    assert_eq!(status["code"], 500);
    assert_mentions(&status.to_string(), &["assignimage.slow", "do not converge"]);

    // Each mutator allows one more round, even one that is for another kind.
    let mut other = assign("other", "spec.a", json!(1));
    other["spec"]["applyTo"][0]["kinds"] = json!(["Service"]);
    assert_eq!(mutated(&[slow, other], &before)["spec"]["image"], "x.y@a/x.y");
}

#[test]
fn each_mutator_has_its_own_settings_and_explanation() {
    let folder = Folder::default();
    let mutators = [label("a", "1"), for_labelled(label("b", "2"), "a"), label("c", "3")];
    let file = folder.write("mutators.json", list(mutators).to_string());
    let policies = json!({"assignmetadata.a": {"mutations": "report"}});
    let settings = json!({"enable": [], "policy_files": [file], "policies": policies});
    let config = folder.write("doorward.json", settings.to_string());
    let before = pod(json!({}));
    let ran = doorward(&["review", "--explain", "--config", &config], creation(&before));
    assert_mentions(
        &ran.err,
        &[
            "mutate: reported",
            "assignmetadata.b: not matched: its match.labelSelector",
            "mutate: mutated",
        ],
    );
    let after = patched(&before, &ran.json()["response"]);
    assert_eq!(after["metadata"]["labels"], json!({"app": "web", "c": "3"}));
}

#[test]
fn a_simulation_fills_in_defaults_only_after_the_last_round() {
    let policy = "spec.containers[name: side].imagePullPolicy";
    let mutators = [
        assign("a", "spec.containers[name: side].image", json!("side:1")),
        tested(assign("b", policy, json!("Never")), &[(policy, "MustNotExist")]),
    ];
    let written = with_policies(&mutators, &["mutate", "-"], pod(json!({})).to_string()).ok();
    assert_mentions(&written, &["side:1", "Never"]);
}

#[test]
fn mistakes_are_reported_at_their_field() {
    let image = |parameters| mutator("AssignImage", "a", "spec.image", parameters);
    let one = |location| assign("a", location, json!(1));
    let external = json!({"assign": {"externalData": {"provider": "p"}}});
    for (document, said) in [
        (one(""), "spec.location: is required"),
        (one("spec."), "spec.location: at character 6: expected a name"),
        (one("spec.a/b"), "in quotes"),
        (one("spec.'é"), "the quote is not closed"),
        (one("spec.l[k: 1a].v"), "expected ']'"),
        (one("spec.l[k: 99999999999999999999].v"), "too large"),
        (one(&["a"; 200].join(".")), "over 128 steps"),
        (one("metadata.labels.a"), "only an AssignMetadata"),
        (one("spec.l[k: *].k"), "must not change the key"),
        (one("spec.l[k: *]"), "must not end in '*'"),
        (one("spec.l[k: a]"), "assign.value: must be an object whose k is"),
        (assign("a", "spec.a", Value::Null), "parameters.assign: needs a value"),
        (tested(one("spec.a"), &[("spec.b", "MustExist")]), "pathTests[0].subPath"),
        (
            tested(one("spec.a"), &[("spec", "MustNotExist"), ("spec.a", "MustExist")]),
            "pathTests[1].condition",
        ),
        (mutator("Assign", "a", "spec.a", external), "assign.externalData"),
        (
            mutator("AssignMetadata", "a", "metadata.name", json!({"assign": {"value": "a"}})),
            "metadata.labels.KEY",
        ),
        (modify_set("merge", "spec.l[k: a]", json!([])), "the name of a list"),
        (image(json!({})), "needs assignDomain, assignPath or assignTag"),
        (image(json!({"assignTag": "latest"})), "parameters.assignTag"),
        (image(json!({"assignPath": "a.example/web"})), "begins like a domain"),
    ] {
        let ran = with_policies(&[document], &["review"], creation(&pod(json!({}))));
        assert_mentions(&ran.failed(), &[said]);
    }
}

#[test]
fn locations_that_disagree_on_a_type_are_refused() {
    let by_name = assign("a", "spec.l[name: a].v", json!(1));
    let mut on_services = assign("b", "spec.l.v", json!(1));
    on_services["spec"]["applyTo"][0]["kinds"] = json!(["Service"]);
    for (other, conflicts) in [
        (assign("b", "spec.l.v", json!(1)), true),
        (assign("b", "spec.l[id: a].v", json!(1)), true),
        (modify_set("merge", "spec.l", json!([])), true),
        (assign("b", "spec.l[name: b].v.w", json!(1)), false),
        (assign("b", "spec.l", json!([])), false),
        (on_services, false),
    ] {
        let ran = linted(&[by_name.clone(), other]);
        assert_eq!(ran.code == 1, conflicts, "{}", ran.out);
        assert_eq!(ran.out.contains("conflicts with assign.a"), conflicts);
    }
}

#[test]
fn lint_warns_of_a_location_that_the_kind_lacks() {
    for (location, said) in [
        ("spec.containers[name: *].imagePulPolicy", "imagePullPolicy"),
        ("spec.template.spec.hostname", "template"),
        ("spec.containers.image", "spec.containers is a list"),
        ("spec.containers[name: *].ports[containerPort: '80'].name", "is a number"),
        ("spec.containers[name: *].resources.limits.cpu", " 0 warnings"),
    ] {
        assert_mentions(&linted(&[assign("a", location, json!("a"))]).out, &[said]);
    }
}

#[test]
fn rounds_that_outgrow_a_first_attempt_are_applied_once() {
    let folder = Folder::default();
    let mutators = [label("a", "1"), modify_set("merge", "spec.l[k: *].s", json!(["x"]))];
    let file = folder.write("mutators.json", list(mutators).to_string());
    let server = Server::start(&json!({"enable": [], "policy_files": [file]}).to_string(), &[]);
    let before = with_spec(json!({"l": vec![json!({"s": ["w"]}); 10_000]}));
    let answer = server.connect().post("/mutate", creation(&before)).json();
    let after = patched(&before, &answer["response"]);
    assert_eq!(after["metadata"]["labels"], json!({"a": "1"}));
    assert_eq!(after["spec"]["l"], json!(vec![json!({"s": ["w", "x"]}); 10_000]));
}

#[test]
fn deployed_mutators_follow_gatekeepers_config_and_conflicts() {
    if !process::has(&["kustomize"]) {
        return;
    }
    let folder = Folder::default();
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let flux = json!({"path": "./apps", "interval": "1m", "prune": true, "sourceRef": source});
    let mut entry = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", flux);
    entry["metadata"]["namespace"] = "flux-system".into();
    folder.write("cluster/apps.yaml", entry.to_string());
    let excluded = [("mutation-webhook", "spared"), ("webhook", "changed")]
        .map(|(process, name)| json!({"processes": [process], "excludedNamespaces": [name]}));
    let mut deployed = vec![
        object("config.gatekeeper.sh/v1alpha1", "Config", "config", json!({"match": excluded})),
        label("mark", "yes"),
        assign("host", "spec.hostAliases.ip", json!("a")),
        modify_set("merge", "spec.hostAliases", json!([{"ip": "192.0.2.1"}])),
    ];
    deployed.extend(["spared", "changed", "gatekeeper-system"].map(|namespace| {
        let mut pod = pod(json!({}));
        pod["metadata"]["namespace"] = namespace.into();
        pod
    }));
    let documents = Vec::from_iter(deployed.iter().map(Value::to_string));
    folder.write("apps/all.yaml", documents.join("\n---\n"));
    let mut command = process::program("doorward");
    let ran =
        process::run(command.args(["mutate", "--render", "."]).current_dir(folder.path("")), "");
    assert_mentions(
        &ran.err,
        &["assign.host", "modifyset.merge", "deployed but not run", " 1 changed"],
    );
}

#[test]
fn an_api_server_stores_each_change_once() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let arguments = "spec.containers[name: *].args";
    let mutators = [
        assign("side", "spec.containers[name: side]", json!({"name": "side", "image": "side:1"})),
        for_labelled(assign("host", "spec.hostname", json!("marked")), "mark"),
        label("mark", "yes"),
        modify_set("merge", arguments, json!(["--quiet"])),
    ];
    let file = plane.folder.write("mutators.json", list(mutators).to_string());
    let state = json!({"kubeconfig": plane.kubeconfig});
    let settings = json!({"enable": [], "policy_files": [file], "state": state});
    let server = Server::start(&settings.to_string(), &[]);
    plane.register(&server);

    plane.apply(pod(json!({}))).ok();
    let stored = plane.get(&["pod", "web"]);
    let containers = stored["spec"]["containers"].as_array().unwrap().iter();
    let found =
        Value::from_iter(containers.map(|container| json!([container["name"], container["args"]])));
    assert_eq!(found, json!([["web", ["--quiet"]], ["side", ["--quiet"]]]));
    // The label comes from a later mutator with another selector, so both must share a webhook.
    assert_eq!(stored["spec"]["hostname"], "marked");

    plane.kubectl(&["label", "pod", "web", "touched=yes"], "").ok();
    assert_eq!(plane.get(&["pod", "web"])["spec"], stored["spec"]);
}
