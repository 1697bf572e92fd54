//! Times each policy on an input of the usual size, and on ten and a hundred times that size.

use divan::Bencher;
use doorward_e2e::Folder;
use doorward_e2e::fixtures::{
    ANTI_AFFINITY, app, budget, cluster, creation, decoration, list, object, pod, policy,
};
use doorward_engine::Engine;
use serde_json::{Value, json};

use crate::{engine, time};

const SIZES: [usize; 3] = [10, 100, 1000];
const STORED: [usize; 3] = [50, 500, 5000];
const ALLOWED: &str = r#""allowed":true"#;

fn many(count: usize, make: impl Fn(String) -> Value) -> Value {
    (0..count).map(|number| make(format!("n{number}"))).collect()
}

fn with_state(objects: impl Iterator<Item = Value>) -> Engine {
    let folder = Folder::default();
    let file = folder.write("state.json", list(objects).to_string());
    engine(&json!({"state": {"files": [file]}}).to_string())
}

#[divan::bench(args = SIZES)]
fn affinity_terms(bencher: Bencher, count: usize) {
    let terms = many(count, |name| json!({"topologyKey": name, "matchLabelKeys": ["app"]}));
    let review = creation(&pod(json!({ANTI_AFFINITY: terms.to_string()})));
    time(bencher, &engine(""), &review, r#""patch":"#);
}

#[divan::bench(args = SIZES)]
fn azure_zones(bencher: Bencher, count: usize) {
    let zones: Vec<_> = (0..count).map(|number| format!("eastus-{number}")).collect();
    let mut namespace = object("v1", "Namespace", "shoot", json!({}));
    namespace["metadata"]["annotations"] = json!({
        "high-availability-config.resources.gardener.cloud/failure-tolerance-type": "zone",
        "high-availability-config.resources.gardener.cloud/zones": zones.join(","),
    });
    let engine = engine("policies: {azure-zones: {region: eastus}}");
    time(bencher, &engine, &creation(&namespace), r#""patch":"#);
}

#[divan::bench(args = SIZES)]
fn app_roles(bencher: Bencher, count: usize) {
    let mut app = app("large");
    app["spec"]["roles"] = many(count, |id| json!({"id": id, "cardinality": "1"}));
    app["spec"]["services"] = many(count, |id| json!({"id": id}));
    app["spec"]["config"] = json!({
        "selectedRoles": many(count, Value::from),
        "roleServices": many(count, |id| json!({"roleID": id, "serviceIDs": [id]})),
    });
    time(bencher, &engine(""), &creation(&app), r#""patch":"#);
}

#[divan::bench(args = SIZES)]
fn decoration_volumes(bencher: Bencher, count: usize) {
    let volumes = many(count, |name| json!({"name": name, "configMap": {"name": name}}));
    time(bencher, &engine(""), &creation(&decoration(json!({"volumes": volumes}))), ALLOWED);
}

#[divan::bench(args = SIZES)]
fn decoration_env(bencher: Bencher, count: usize) {
    let env = many(count, |name| json!({"name": name, "value": "1"}));
    let template = json!({"containers": [{"name": "c", "image": "i", "env": env}]});
    time(bencher, &engine(""), &creation(&decoration(template)), ALLOWED);
}

#[divan::bench(args = SIZES)]
fn decoration_faults(bencher: Bencher, count: usize) {
    let volumes = many(count, |name| json!({"name": name.to_uppercase()}));
    time(bencher, &engine(""), &creation(&decoration(json!({"volumes": volumes}))), "422");
}

#[divan::bench(args = STORED)]
fn stored_budgets(bencher: Bencher, count: usize) {
    let budgets = (1..=count).map(|number| format!("b{number}"));
    let engine = with_state(budgets.map(|name| budget(&name, json!({"app": name}))));
    let review = creation(&budget("new", json!({"app": format!("b{count}")})));
    time(bencher, &engine, &review, &format!(r#"\"b{count}\" already covers"#));
}

#[divan::bench(args = STORED)]
fn stored_clusters(bencher: Bencher, count: usize) {
    let clusters = (1..count).map(|number| cluster(&format!("c{number}"), "other"));
    let engine = with_state(clusters.chain([cluster("the-user", "used"), app("used")]));
    let mut review: Value = serde_json::from_str(&creation(&app("used"))).unwrap();
    review["request"]["operation"] = "DELETE".into();
    review["request"]["oldObject"] = review["request"]["object"].take();
    time(bencher, &engine, &review.to_string(), "the-user");
}

/// One of the stored ConfigMaps is the param.
#[divan::bench(args = STORED)]
fn params_by_selector(bencher: Bencher, count: usize) {
    let params = (0..count).map(|number| {
        let mut param = object("v1", "ConfigMap", &format!("n{number}"), json!({}));
        param["metadata"]["labels"] = json!({"team": format!("t{number}")});
        param
    });
    let validation = json!({"expression": "false", "messageExpression": "params.metadata.name"});
    let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let spec = json!({"paramKind": kind, "validations": [validation]});
    let selector = json!({"matchLabels": {"team": "t7"}});
    let binding = json!({"paramRef": {"selector": selector, "parameterNotFoundAction": "Deny"}});
    let folder = Folder::default();
    let policies = folder.write("policy.json", list(policy("p", spec, binding)).to_string());
    let state = folder.write("state.json", list(params).to_string());
    let settings = json!({"policy_files": [policies], "state": {"files": [state]}});
    time(bencher, &engine(&settings.to_string()), &creation(&pod(json!({}))), "p: n7");
}

/// Each policy adds a label, so the object grows with the number of policies.
#[divan::bench(args = SIZES)]
fn mutating_policies(bencher: Bencher, count: usize) {
    time_labelling(bencher, count, |number| format!("'l{number}': 'v'"));
}

#[divan::bench(args = SIZES)]
fn mutating_policies_on_one_label(bencher: Bencher, count: usize) {
    time_labelling(bencher, count, |number| format!("'l': 'v{number}'"));
}

fn time_labelling(bencher: Bencher, count: usize, label: fn(usize) -> String) {
    let documents = (0..count).flat_map(|number| {
        let expression = format!("Object{{metadata: Object.metadata{{labels: {{{}}}}}}}", label(number));
        let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}});
        policy(&format!("p{number}"), json!({"mutations": [mutation]}), json!({}))
    });
    let folder = Folder::default();
    let file = folder.write("policies.json", list(documents).to_string());
    let engine = engine(&json!({"policy_files": [file]}).to_string());
    time(bencher, &engine, &creation(&pod(json!({}))), r#""patch":"#);
}
