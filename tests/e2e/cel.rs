//! Expressions and mutations, given both to the API server's own policies and to Doorward.

use doorward_e2e::control_plane::ControlPlane;
use doorward_e2e::fixtures::{list, object, policy};
use doorward_e2e::process::{Ran, doorward};
use doorward_e2e::{Folder, wait_until};
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods?dryRun=All";

/// A line that begins so must be refused at load, and no other may be.
const REFUSED: &str = "refused: ";

fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect()
}

fn pod(case: usize) -> Value {
    let env = ["A", "B", "C", "D"].map(|name| json!({"name": name, "value": "1"}));
    let limits = json!({"memory": "0.5Gi", "cpu": 0.5});
    let app = json!({"name": "app", "image": "registry.example/web:1", "env": env, "ports": [{"containerPort": 80}], "resources": {"limits": limits}});
    let mut pod = object(
        "v1",
        "Pod",
        "web",
        json!({"containers": [app, {"name": "proxy", "image": "proxy", "args": ["a", "b"]}]}),
    );
    pod["metadata"]["labels"] = json!({"case": case.to_string()});
    pod["metadata"]["annotations"] = json!({"a/b": "é\n\"", "many": "x".repeat(400)});
    pod
}

/// Installs a policy for each line, which only that line's pod matches. Returns whether each was
/// accepted, and its file.
fn install(
    plane: &ControlPlane,
    folder: &Folder,
    specs: impl Iterator<Item = Value>,
) -> Vec<(bool, String)> {
    let add = |case: usize, mut spec: Value| {
        spec["matchConstraints"]["objectSelector"] =
            json!({"matchLabels": {"case": case.to_string()}});
        let documents = policy(&format!("case-{case}"), spec, json!({}));
        let is_accepted = documents.iter().all(|it| {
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
        add(case, spec);
        wait_until("the policies to take effect", || {
            plane.create(PODS, &pod(case)).body.contains(&format!("case-{case}"))
        });
    }
    installed
}

/// Fails with every line on which the two differ. `compare` gets the lines that both accept.
fn agree(
    text: &str,
    spec: impl Fn(&str) -> Value,
    command: &[&str],
    compare: impl Fn(&ControlPlane, usize, Ran) -> [String; 2],
) {
    let Some(plane) = ControlPlane::start_with_policies() else { return };
    let (lines, folder) = (lines(text), Folder::default());
    let installed =
        install(&plane, &folder, lines.iter().map(|line| spec(line.trim_start_matches(REFUSED))));
    let differences = lines.iter().zip(installed).enumerate().filter_map(
        |(case, (line, (is_accepted, file)))| {
            let ran = doorward(&[command, &["--policies", &file]].concat(), pod(case).to_string());
            let [theirs, ours] = match (line.starts_with(REFUSED), is_accepted, ran.code != 2) {
                (true, false, false) => return None,
                (false, true, true) => compare(&plane, case, ran),
                _ => [
                    format!("accepted: {is_accepted}"),
                    format!("exit {}: {}", ran.code, ran.err.trim()),
                ],
            };
            (theirs != ours).then(|| format!("{line}\n  server:   {theirs}\n  doorward: {ours}"))
        },
    );
    let differences = Vec::from_iter(differences);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn expressions_have_the_api_servers_values() {
    let spec = |expression: &str| {
        let variables = json!([
            {"name": "many", "expression": "object.metadata.annotations.many.split('')"},
            {"name": "broken", "expression": "object.nothing"},
            {"name": "it", "expression": expression},
        ]);
        let message = "'value: %s'.format([[dyn(variables.it)]])";
        let validation = json!({"expression": "size([variables.it]) == 0", "messageExpression": message, "message": "value: not shown"});
        json!({"variables": variables, "validations": [validation]})
    };
    let outcome = |message: &Value| {
        let message = message.as_str().unwrap();
        message
            .find("value: [")
            .or(message.find("value: not shown"))
            .map_or("an error", |at| &message[at..])
            .to_owned()
    };
    agree(
        include_str!("data/expressions.cel"),
        spec,
        &["check", "--output=json"],
        |plane, case, ran| {
            let ours: Value = serde_json::from_str(&ran.out).unwrap();
            [
                outcome(&plane.create(PODS, &pod(case)).json()["message"]),
                outcome(&ours["findings"][0]["message"]),
            ]
        },
    );
}

#[test]
fn mutations_give_the_api_servers_object() {
    let spec = |expression: &str| match expression.starts_with("Object") {
        true => {
            json!({"mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}]})
        }
        false => {
            json!({"mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}]})
        }
    };
    agree(include_str!("data/mutations.cel"), spec, &["mutate"], |plane, case, ran| {
        let stored = |pod: &Value| {
            let mut stored = plane.create(PODS, pod).json();
            let metadata = stored["metadata"].take();
            // The default ones come before a mutation's, or after the manifest's.
            if let Some(tolerations) = stored["spec"]["tolerations"].as_array_mut() {
                tolerations.sort_by_key(Value::to_string);
            }
            match stored["kind"] == "Pod" {
                true => format!(
                    "{} {} {}",
                    stored["spec"], metadata["annotations"], metadata["finalizers"]
                ),
                false => "an error".to_owned(),
            }
        };
        let ours =
            serde_json::from_str(&ran.out).map_or("an error".to_owned(), |mut mutated: Value| {
                mutated["metadata"]["labels"].take();
                stored(&mutated)
            });
        [stored(&pod(case)), ours]
    });
}
