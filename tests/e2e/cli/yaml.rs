//! Records how kubectl reads the corners of YAML's syntax. The core's tests replay its answers.

use doorward_e2e::fixtures::values;
use doorward_e2e::process::{self, run, tool};
use doorward_e2e::{Folder, recorded};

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
