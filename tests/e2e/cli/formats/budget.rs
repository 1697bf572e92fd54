//! The limits on what loading policies may take.

use std::fs;

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, pod, policy};
use doorward_e2e::process::{Ran, capped, doorward, run};
use doorward_e2e::server::Server;
use doorward_e2e::{Folder, assert_mentions, wait_until};
use serde_json::{Value, json};

use super::{config_map, constraint, exception, of_kyverno, on, validating};

const PAST_MEMORY: &str = "more than the 32 MiB of memory that one document may take";
const PAST_EFFORT: &str = "more than the 50 million steps that one document may take";
const PAST_SET: &str = "more than the 64 MiB of memory that all policies together may take";

/// Loads the documents in a process that may allocate 256 MiB.
fn load(documents: impl IntoIterator<Item = Value>) -> Ran {
    let folder = Folder::default();
    let file = folder.write("policies.json", list(documents).to_string());
    run(capped("doorward", 256).args(["policies", "--policies", &file]), "")
}

fn native(name: &str, expressions: impl IntoIterator<Item = String>) -> [Value; 2] {
    let validations = expressions.into_iter().map(|expression| json!({"expression": expression}));
    policy(name, json!({"validations": Value::from_iter(validations)}), json!({}))
}

fn long_list(items: usize) -> String {
    format!("1 in [{}1]", "1,".repeat(items - 1))
}

/// A test with a regex that takes over a megabyte. Each `number` gives another regex.
fn costly_regex(number: usize) -> String {
    format!(r"request.name.matches(r'^{number}[\pL\pN]{{1,63}}$')")
}

/// Policies that each have a costly regex of their own.
fn costly_policies(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.flat_map(|number| native(&format!("p{number}"), [costly_regex(number)])).collect()
}

/// A template, and constraints that each deny a pod whose name is not in letters and digits.
fn constraints(count: usize) -> Vec<Value> {
    let pattern = r"^[\pL\pN]{1,63}$";
    let validations = json!([
        {"expression": format!("object.metadata.name.matches(r'{pattern}')"), "message": "has a bad name"},
        {"expression": long_list(2_000)},
    ]);
    let code = json!({"engine": "K8sNativeValidation", "source": {"validations": validations}});
    let schema =
        json!({"type": "object", "properties": {"team": {"type": "string", "pattern": pattern}}});
    let template = json!({
        "apiVersion": "templates.gatekeeper.sh/v1",
        "kind": "ConstraintTemplate",
        "metadata": {"name": "needslabels"},
        "spec": {
            "crd": {"spec": {"names": {"kind": "NeedsLabels"}, "validation": {"openAPIV3Schema": schema}}},
            "targets": [{"target": "admission.k8s.gatekeeper.sh", "code": [code]}],
        },
    });
    let spec = json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}, "parameters": {"team": "shop"}});
    let each = (0..count).map(|number| constraint(&format!("c{number}"), spec.clone()));
    each.chain([template]).collect()
}

fn answer_to_pod(server: &Server, name: &str) -> String {
    let mut pod = pod(json!({}));
    pod["metadata"]["name"] = name.into();
    server.connect().post("/validate", creation(&pod)).body
}

#[test]
fn an_expression_that_would_not_fit_is_refused_by_name() {
    let big_type =
        (0..40).fold("a".to_owned(), |inner, _| format!("cel.bind(a, {{a: a}}, {inner})"));
    for (expression, limit) in [
        (long_list(49_000), PAST_MEMORY),
        (format!("size({{{}1:1}}) > 0", "1:1,".repeat(20_000)), PAST_MEMORY),
        (format!("{}true", "true&&".repeat(15_000)), PAST_MEMORY),
        (format!(r"'\d{}' == ''", long_list(49_000)), PAST_MEMORY),
        (format!("request.name.matches(r'{}')", r"\pL".repeat(30_000)), PAST_MEMORY),
        (format!("request.name.matches(r'{}')", r"(?i)[\x00-\x{10FFFF}]".repeat(500)), PAST_EFFORT),
        (format!("cel.bind(a, 1, {big_type}) != null"), PAST_MEMORY),
    ] {
        let ran = load([validating("costly", &expression)]);
        let place = r#"ValidatingPolicy "costly": spec.validations[0].expression"#;
        assert_mentions(&ran.failed(), &["policies.json: line 1", place, limit]);
    }
    load(native("fits", [long_list(5_000)])).ok();
}

#[test]
fn the_parts_of_one_document_add_up() {
    let variables =
        (0..20_000).map(|number| json!({"name": format!("v{number}"), "expression": "1"}));
    let many_variables = json!({"variables": Value::from_iter(variables)});
    let names = Value::from_iter((0..20_000).map(|number| format!("r{number}")));
    let mut many_resources = validating("p", "true");
    many_resources["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = names;
    for (document, field) in [
        (native("p", (0..40).map(costly_regex))[0].take(), "spec.validations["),
        (of_kyverno("ValidatingPolicy", "p", many_variables), "spec.variables["),
        (many_resources, "spec: "),
        (exception("p", &long_list(49_000)), "spec.matchConditions[0].expression"),
    ] {
        assert_mentions(&load([document]).failed(), &[field, "that one document may take"]);
    }
    load(native("equal", (0..200).map(|_| costly_regex(0)))).ok();
}

#[test]
fn autogens_copies_count() {
    let validations = Value::from_iter((0..6).map(|_| json!({"expression": long_list(2_500)})));
    let spec = json!({"matchConstraints": on("", "pods"), "validations": validations});
    let mut policy = of_kyverno("ValidatingPolicy", "p", spec);
    assert_mentions(&load([policy.clone()]).failed(), &["that one document may take"]);
    policy["spec"]["autogen"] = json!({"podControllers": {"controllers": []}});
    load([policy]).ok();
}

#[test]
fn lint_and_check_say_what_passes_a_limit() {
    let foreign = doorward(&["lint", "-"], validating("p", &long_list(49_000)).to_string());
    assert_eq!(foreign.code, 1);
    assert_mentions(&foreign.out, &[PAST_MEMORY, "1 would not"]);

    let documents = list(native("p", [long_list(49_000)])).to_string();
    let linted = doorward(&["lint", "-"], &documents);
    assert_mentions(&linted.out, &["only the API server can load this", PAST_MEMORY]);
    let checked = doorward(&["check", "-", "--validate=strict"], &documents);
    assert_mentions(&(checked.out + &checked.err), &["a policy is not validated", PAST_MEMORY]);
}

#[test]
fn equal_templates_and_regexes_count_once() {
    assert_mentions(&load(constraints(1_000)).ok(), &["needslabels.c999"]);
    let equal = (0..1_000).flat_map(|number| native(&format!("p{number}"), [costly_regex(0)]));
    assert_mentions(&load(equal).ok(), &["p999"]);
}

#[test]
fn a_reload_counts_the_policies_that_it_need_not_compile() {
    let refusal = load(costly_policies(0..100)).failed();
    assert_mentions(&refusal, &["policies.json: line 1", PAST_SET]);
    let name = refusal.split('"').nth(1).unwrap();
    let most: usize = name.trim_start_matches('p').parse().unwrap();

    let folder = Folder::default();
    let file = folder.write("policies.json", list(costly_policies(0..most)).to_string());
    let mut command = capped("doorward-server", 256);
    command.args(["--policies", &file, "--workers=2", "--reload-interval=0.05"]);
    let server = Server::start_as(&mut command, "enable: []");
    let replace = |numbers| {
        let next = folder.write(".next", list(costly_policies(numbers)).to_string());
        fs::rename(next, &file).unwrap();
    };
    replace(0..most + 1);
    wait_until("the refusal", || server.daemon.log().contains(PAST_SET));
    assert_mentions(&answer_to_pod(&server, "web"), &["p0: "]);
    replace(0..0);
    wait_until("the reload", || !answer_to_pod(&server, "web").contains("p0: "));
}

#[test]
fn a_capped_server_lives_through_costly_config_maps() {
    let Some(plane) = ControlPlane::start(&[]) else { return };
    let holding = |name: &str, documents: Vec<Value>| {
        let mut object = config_map("doorward", name);
        object["metadata"]["labels"] = json!({"policies": "yes"});
        object["data"] = json!({"p.json": list(documents).to_string()});
        object
    };
    let store = |object: Value| plane.kubectl(&["create", "--filename=-"], object.to_string()).ok();
    let selector = json!({"matchLabels": {"policies": "yes"}});
    let mut settings = json!({"enable": [], "policy_config_maps": {"selector": selector}});
    let file = plane.folder.write("settings.json", settings.to_string());
    settings["auth"] = json!({"anonymous": true});
    settings["state"] =
        json!({"kubeconfig": plane.least_privileged_kubeconfig(&["--config", &file])});
    let long = holding("long", native("long", [long_list(49_000)]).into());
    // Once a server has recorded its ConfigMaps, a later one can start beside a broken one.
    drop(Server::start(&settings.to_string(), &[]));
    store(long.clone());
    store(holding("constraints", constraints(1_000)));
    store(holding("first", costly_policies(0..20)));

    let mut command = capped("doorward-server", 256);
    let server = Server::start_as(command.arg("--workers=2"), &settings.to_string());
    assert_mentions(&server.daemon.log(), &[PAST_MEMORY]);
    let guard = |object: Value| {
        let mut review: Value = serde_json::from_str(&creation(&object)).unwrap();
        review["request"]["namespace"] = "doorward".into();
        server.connect().post("/validate?timeout=30s", review.to_string()).body
    };
    assert_mentions(&guard(long), &[PAST_MEMORY]);
    assert_mentions(&guard(holding("second", costly_policies(20..100))), &["second", PAST_SET]);
    assert_mentions(&guard(holding("second", costly_policies(20..21))), &[r#""allowed":true"#]);
    assert_mentions(&answer_to_pod(&server, "a-b"), &["needslabels.c0: has a bad name"]);
}
