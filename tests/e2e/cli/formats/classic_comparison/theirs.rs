//! What Kyverno's CLI makes of ClusterPolicies, rule by rule.

use std::collections::{HashMap, HashSet};

use doorward_e2e::Folder;
use doorward_e2e::process::{run, tool};
use serde_json::{Value, json};

use super::ours::{Judged, parsed, stream};

pub(super) struct Applied {
    /// By the names of the policy and of the object.
    pub judged: HashMap<[String; 2], Judged>,
    /// The policies that Kyverno finds invalid.
    pub refused: HashSet<String>,
}

pub(super) fn apply(documents: &[Value], objects: &[Value], setting: &Value) -> Applied {
    let folder = Folder::default();
    let (exceptions, policies): (Vec<_>, Vec<_>) =
        documents.iter().partition(|document| document["kind"] == "PolicyException");
    let values = json!({
        "apiVersion": "cli.kyverno.io/v1alpha1",
        "kind": "Values",
        "globalValues": {"request.operation": setting["operation"]},
        "namespaceSelector": setting["namespaces"],
    });
    let mut command = tool("kyverno");
    command.args(["apply", &folder.write("policies.yaml", stream(policies))]);
    command.args(["--resource", &folder.write("objects.yaml", stream(objects))]);
    command.args(["--values-file", &folder.write("values.yaml", stream([&values]))]);
    command.args(["--policy-report", "--output-format=json", "--continue-on-fail"]);
    if !exceptions.is_empty() {
        command.args(["--exception", &folder.write("exceptions.yaml", stream(exceptions))]);
    }
    if let Some(user) = setting.get("user") {
        let mut user = user.clone();
        user["apiVersion"] = "cli.kyverno.io/v1alpha1".into();
        user["kind"] = "UserInfo".into();
        command.args(["--userinfo", &folder.write("user.yaml", stream([&user]))]);
    }
    let ran = run(&mut command, "");
    let start = ran.out.find(r#"{"kind":"ClusterReport""#);
    let start = start.unwrap_or_else(|| panic!("{:.2000}{:.4000}", ran.out, ran.err));
    let (printed, report) = ran.out.split_at(start);
    let report: Value = serde_json::from_str(report.lines().next().unwrap()).unwrap();
    let mut judged = HashMap::<_, Judged>::new();
    for row in report["results"].as_array().into_iter().flatten() {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let own = judged.entry([&row["policy"], &row["resources"][0]["name"]].map(text));
        let result = (text(&row["result"]), text(&row["message"]));
        own.or_default().rules.insert(text(&row["rule"]), result);
    }
    for part in printed.split("\npolicy ").skip(1) {
        let (head, rest) = part.split_once(":\n").unwrap();
        let names = [head.split(' ').next(), head.rsplit('/').next()];
        if let Some(own) = judged.get_mut(&names.map(|name| name.unwrap().to_owned())) {
            own.object = parsed(rest.split("\n---").next().unwrap());
        }
    }
    let numbered = ran.out.lines().filter_map(|line| line.split_once(". "));
    let refused = numbered.filter(|(number, _)| number.parse::<u32>().is_ok());
    Applied { judged, refused: refused.map(|(_, name)| name.to_owned()).collect() }
}
