//! The cost of expressions, which must be the API server's to the unit: it decides verdicts.
//!
//! Neither tells a cost. So each expression follows padding whose cost the pod sets, and both must
//! first exceed the limit with the same pod.

use doorward_core::{Engine, Settings};
use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{creation, list, policy};
use doorward_e2e::{Folder, calls, wait_until};
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods?dryRun=All";

/// Costs 996,004 and a little, and a tenth of the length of the second variable.
const PADDING: &str = "object.spec.containers[0].env[0].value.contains(object.spec.containers[0].env[0].value) \
    && object.spec.containers[0].env[1].value.startsWith('')";
const MOST_PADDING: usize = 4096;

fn pod(case: usize, padding: usize) -> Value {
    let mut pod = calls::pod(40, 6);
    pod["metadata"]["labels"] = json!({"case": case.to_string()});
    pod["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "x".repeat(9975)}, {"name": "B", "value": "x".repeat(10 * padding + 5)}]);
    pod
}

/// The least padding that is refused.
fn threshold(admits: impl Fn(usize) -> bool) -> usize {
    Vec::from_iter(0..MOST_PADDING).partition_point(|&padding| admits(padding))
}

#[test]
fn every_call_costs_what_the_api_server_charges() {
    let Some(plane) = ControlPlane::start_with_policies() else { return };
    let calls = calls::all();
    let documents = |case: usize, call: &str| {
        let expression = format!("{PADDING} && {}", calls::with_inputs(&calls::made(call)));
        let selector = json!({"objectSelector": {"matchLabels": {"case": case.to_string()}}});
        let spec =
            json!({"matchConstraints": selector, "validations": [{"expression": expression}]});
        policy(&format!("case-{case}"), spec, json!({}))
    };
    let pairs = Vec::from_iter(calls.iter().enumerate().map(|(case, call)| documents(case, call)));
    pairs.iter().for_each(|[policy, _]| plane.store_policy(policy));
    let bindings = list(pairs.iter().map(|[_, binding]| binding.clone()));
    plane.kubectl(&["create", "--validate=false", "--filename=-"], bindings.to_string()).ok();
    let all = list(pairs.concat());
    let folder = Folder::default();
    let settings = json!({"enable": [], "policy_files": [folder.write("p.json", all.to_string())]});
    let engine =
        Engine::builder().build(&Settings::from_yaml(&settings.to_string()).unwrap()).unwrap();

    let they_admit = |case, padding| plane.create(PODS, &pod(case, padding)).status == 201;
    wait_until("the policies to take effect", || !they_admit(calls.len() - 1, MOST_PADDING));
    let differences = calls.iter().enumerate().filter_map(|(case, call)| {
        let answer = |padding| engine.review(creation(&pod(case, padding)).as_bytes()).unwrap();
        let ours = threshold(|padding| answer(padding).contains(r#""allowed":true"#));
        if ours == 0 || ours == MOST_PADDING {
            return Some(format!("{call}\n  is not decided by its cost: {}", answer(ours)));
        }
        if they_admit(case, ours - 1) && !they_admit(case, ours) {
            return None;
        }
        let theirs = threshold(|padding| they_admit(case, padding));
        Some(format!("{call}\n  costs {:+} here", theirs as isize - ours as isize))
    });
    let differences = Vec::from_iter(differences);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
