//! Expressions and mutations, given to the API server's own policies. The core's tests compare
//! Doorward with the answers that are recorded here.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, policy};
use doorward_e2e::process::doorward;
use doorward_e2e::recorded::{self, FAILED, INVALID, REFUSED, Reception, pod};
use doorward_e2e::{Folder, wait_until};
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods?dryRun=All";

/// Installs a policy for each line, which only that line's pod matches. Returns whether each was
/// accepted, and its file.
fn install(
    plane: &ControlPlane,
    folder: &Folder,
    specs: impl Iterator<Item = (Value, Reception)>,
) -> Vec<(bool, String)> {
    let add = |case: usize, (mut spec, reception): (Value, Reception)| {
        spec["matchConstraints"]["objectSelector"] =
            json!({"matchLabels": {"case": case.to_string()}});
        let documents = policy(&format!("case-{case}"), spec, json!({}));
        let is_stored = reception == Reception::OnlyStored;
        if is_stored {
            plane.store_policy(&documents[0]);
        }
        let is_accepted = documents[usize::from(is_stored)..].iter().all(|it| {
            let plural = it["kind"]
                .as_str()
                .unwrap()
                .to_lowercase()
                .replace("policybinding", "policybindings");
            let plural =
                plural.strip_suffix('y').map_or(plural.clone(), |stem| format!("{stem}ies"));
            plane
                .create(&format!("/apis/{}/{plural}", it["apiVersion"].as_str().unwrap()), it)
                .status
                == 201
        });
        (is_accepted, folder.write(&format!("{case}.json"), list(documents).to_string()))
    };
    let installed = Vec::from_iter(specs.enumerate().map(|(case, spec)| add(case, spec)));
    let failing = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'remove', path: '/none'}]"}});
    for (case, spec) in [
        (9000, json!({"validations": [{"expression": "false"}]})),
        (9001, json!({"mutations": [failing]})),
    ] {
        add(case, (spec, Reception::Taken));
        wait_until("the policies to take effect", || {
            plane.create(PODS, &pod(case)).body.contains(&format!("case-{case}"))
        });
    }
    installed
}

/// Checks the recording for a `.cel` file. `answer` gets each case that the API server accepts,
/// with the file of its policy.
fn record(
    file: &str,
    spec: fn(&str) -> Value,
    answer: impl Fn(&ControlPlane, usize, &str) -> Value,
) {
    let Some(plane) = ControlPlane::start_with_policies() else { return };
    let (cases, folder) = (recorded::expressions(file), Folder::default());
    let installed = install(
        &plane,
        &folder,
        cases.iter().map(|(expression, reception)| (spec(expression), *reception)),
    );
    let mut answers = Vec::new();
    for (case, (expression, reception)) in cases.into_iter().enumerate() {
        let (is_accepted, policy_file) = &installed[case];
        assert_eq!(
            *is_accepted,
            reception != Reception::Refused,
            "whether the API server takes {expression}"
        );
        let answer = if *is_accepted { answer(&plane, case, policy_file) } else { REFUSED.into() };
        answers.push((expression, answer));
    }
    recorded::check(file, &answers);
}

#[test]
fn the_recorded_values_are_the_api_servers() {
    record("expressions.cel", recorded::showing, |plane, case, _| {
        let status = plane.create(PODS, &pod(case)).json();
        let message = status["message"].as_str().unwrap();
        if let Some(value) = recorded::value_in(message) {
            return value.into();
        }
        // A stored policy can still fail to compile, which would be an error of the other kind.
        assert!(message.contains("resulted in error") && !message.contains("compil"), "{message}");
        FAILED.into()
    });
}

#[test]
fn the_recorded_mutations_are_the_api_servers_and_mutate_writes_the_same_pods() {
    record("mutations.cel", recorded::mutating, |plane, case, policy_file| {
        let theirs = plane.create(PODS, &pod(case)).json();
        let ran = doorward(&["mutate", "--policies", policy_file], pod(case).to_string());
        if let Ok(mut written) = serde_json::from_str::<Value>(&ran.out) {
            written["metadata"]["labels"].take();
            let ours = plane.create(PODS, &written).json();
            assert_eq!(ours["kind"], theirs["kind"], "case {case}: {ours} {theirs}");
            let [ours, theirs] = [&ours, &theirs].map(with_sorted_tolerations);
            assert_eq!(recorded::change(&theirs, &ours), json!([]), "case {case}");
        } else {
            assert_eq!(theirs["kind"], "Status", "case {case}: only `mutate` refuses: {ran:?}");
        }
        match theirs["message"].as_str() {
            None => recorded::change(&plane.create(PODS, &pod(usize::MAX)).json(), &theirs),
            Some(message) if message.contains(&format!("case-{case}")) => {
                assert!(!message.contains("compil"), "{message}");
                FAILED.into()
            }
            Some(_) => INVALID.into(),
        }
    });
}

/// The default tolerations come before those of a mutation, but after those of a manifest.
fn with_sorted_tolerations(pod: &Value) -> Value {
    let mut pod = pod.clone();
    if let Some(tolerations) = pod.pointer_mut("/spec/tolerations").and_then(Value::as_array_mut) {
        tolerations.sort_by_key(Value::to_string);
    }
    pod
}
