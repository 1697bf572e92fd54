//! What GitHub's code scanning requires of SARIF.

use doorward_e2e::fixtures::{list, policy, rule};
use doorward_e2e::process::{Ran, program, run};
use doorward_e2e::{Folder, assert_mentions};
use serde_json::{Value, json};

const DENIED: &str = "{apiVersion: v1, kind: Pod, metadata: {name: empty}, spec: {}}";

fn check(folder: &Folder, arguments: &[&str]) -> Ran {
    let mut command = program("doorward");
    command.current_dir(folder.path("")).args(["check", "in", "--output=sarif"]);
    run(command.args(arguments), "")
}

/// Returns the runs of the report, each of which must claim success to be accepted.
fn runs(ran: &Ran) -> Vec<Value> {
    let mut report: Value = serde_json::from_str(&ran.out).unwrap();
    let runs: Vec<Value> = serde_json::from_value(report["runs"].take()).unwrap();
    assert!(runs.iter().all(|run| run["invocations"][0]["executionSuccessful"] == true));
    runs
}

/// Returns the category of each run, with its number of results.
fn categories(ran: &Ran) -> Value {
    let describe = |run: &Value| {
        json!([run["automationDetails"]["id"], run["results"].as_array().unwrap().len()])
    };
    runs(ran).iter().map(describe).collect()
}

#[test]
fn an_unreadable_file_moves_the_report_to_a_category_that_the_next_complete_one_empties() {
    let folder = Folder::default();
    folder.write("in/a.yaml", DENIED);
    folder.write("in/b.yaml", "apiVersion: v1\nkind: [");
    let broken = check(&folder, &[]);
    assert_eq!(broken.code, 2);
    assert_eq!(categories(&broken), json!([["doorward-incomplete/", 1]]));
    let error = &runs(&broken)[0]["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(error["level"], "error");
    assert_eq!(error["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "in/b.yaml");
    let named = check(&folder, &["--sarif-category=apps"]);
    assert_eq!(categories(&named), json!([["apps-incomplete/", 1]]));

    folder.write("in/b.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}");
    assert_eq!(categories(&check(&folder, &[])), json!([[null, 1], ["doorward-incomplete/", 0]]));
    let named = check(&folder, &["--sarif-category=apps/"]);
    assert_eq!(categories(&named), json!([["apps/", 1], ["apps-incomplete/", 0]]));
}

#[test]
fn an_input_without_objects_closes_no_alert() {
    let folder = Folder::default();
    folder.write("in/empty.yaml", "");
    let ran = check(&folder, &[]);
    assert_eq!(categories(&ran), json!([["doorward-incomplete/", 0]]));
    let error = &runs(&ran)[0]["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(error["locations"], json!([]));
}

#[test]
fn beyond_25000_results_the_most_severe_are_kept() {
    let folder = Folder::default();
    let validations = (0..50).map(|n| json!({"expression": "false", "message": format!("no {n}")}));
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("", "configmaps")]},
        "validations": Value::from_iter(validations),
    });
    let warning = policy("noisy", spec, json!({"validationActions": ["Warn"]}));
    folder.write("noisy.json", list(warning).to_string());
    let config_map =
        |n| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{n}}}}}\n---\n");
    let warned: String = (0..500).map(config_map).collect();
    folder.write("in/a.yaml", &warned);
    let full = check(&folder, &["--policies=noisy.json"]);
    assert_eq!(categories(&full)[0], json!([null, 25_000]));
    assert!(!full.err.contains("leaves out"), "{}", full.err);

    folder.write("in/a.yaml", warned + DENIED);
    let cut = check(&folder, &["--policies=noisy.json"]);
    assert_eq!(cut.code, 1);
    let run = &runs(&cut)[0];
    let results = run["results"].as_array().unwrap();
    assert_eq!(results.len(), 25_000);
    assert_eq!(results[24_999]["level"], "error");
    assert_mentions(&cut.err, &["leaves out 1 finding"]);
    assert_mentions(&run["invocations"].to_string(), &["leaves out 1 finding"]);
}
