//! How kubectl reads the corners of YAML's syntax, and which files need not follow it. The core's
//! tests replay kubectl's answers.

use std::fs;

use doorward_e2e::fixtures::values;
use doorward_e2e::process::{self, doorward, run, tool};
use doorward_e2e::{Folder, assert_mentions, in_repository, recorded};

#[test]
fn kubectl_gives_the_recorded_answers() {
    if !process::has(&["kubectl"]) {
        return;
    }
    let lines = recorded::input("syntax.jsonl");
    let cases: Vec<String> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let folder = Folder::default();
    // kubectl goes on after a file that it cannot read, so one call answers for all cases.
    let mut kubectl = tool("kubectl");
    kubectl.args(["label", "--local", "--output=json", "none-"]);
    for (number, case) in cases.iter().enumerate() {
        let name = format!("case-{number}");
        let file = folder.write(&format!("{name}.yaml"), recorded::manifest(case, &name));
        kubectl.args(["--filename", &file]);
    }
    let ran = run(&mut kubectl, "");
    let objects = values(&ran.out);
    let answers = cases.into_iter().enumerate().map(|(number, case)| {
        let name = format!("case-{number}");
        let object = objects.iter().find(|object| object["metadata"]["name"] == name);
        match object {
            Some(object) if !ran.err.contains(&format!("{name}.yaml")) => {
                (case, object["spec"].clone())
            }
            _ => (case, recorded::UNREADABLE.into()),
        }
    });
    recorded::check("syntax.jsonl", &Vec::from_iter(answers));
}

#[test]
fn lint_and_a_start_take_a_policy_file_that_is_no_manifest_to_kubectl() {
    let example = fs::read_to_string(in_repository("examples/policies/replica-cap.yaml")).unwrap();
    let folder = Folder::default();
    let file = folder.write("cap.yaml", format!("%YAML 1.2\n---\n{example}"));
    assert_mentions(&doorward(&["policies", "--policies", &file], "").ok(), &["replica-cap"]);
    doorward(&["lint", &file], "").ok();
    let ran = doorward(&["check", &file], "");
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.err, &["cap.yaml:1:1", "directive"]);
}
