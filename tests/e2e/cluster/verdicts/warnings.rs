//! Compares the fields that `check` warns of with those in the `Warning` headers of a dry run.

use doorward_e2e::http::Response;
use doorward_simulator::{Finding, FindingSource, Level};

/// The beginnings of the API server's warnings that are not about a field.
const ABOUT_NO_FIELD: [&str; 5] = [
    "v1 endpoints is deprecated",
    "would violate podsecurity",
    "existing pods in",
    "new podsecurity",
    "namespace ",
];

/// Parts of the warnings that later releases give whatever their feature gates.
const OF_LATER_RELEASES: [&str; 4] = [
    "PreferClose is deprecated",
    "some clusters do not implement it",
    "is above limits.",
    "serviceAccountTokenInSecrets",
];

/// The steps of a path. The API server's texts are careless about case and about `spec`, and they
/// name the first item of a list such as `clusterIPs` where a manifest has `clusterIP`.
fn steps(path: &str) -> Vec<String> {
    let path = path.to_lowercase();
    let path = path.replace("clusterips[0]", "clusterip").replace("podcidrs[0]", "podcidr");
    let all = path.split(['.', '[', ']', '"', '\\', ':']);
    all.filter(|step| !["", "spec"].contains(step)).map(str::to_owned).collect()
}

/// The path that a warning of the API server is about, or a stretch of that path.
fn subject(warning: &str, theirs: &Response) -> Vec<String> {
    let mut words = warning.split(' ');
    let first = words.next().unwrap();
    let second = words.next().unwrap_or_default().trim_matches(['"', '\\']);
    match first {
        "annotation" => steps(second),
        "cannot" => steps("schedule"),
        "tls:" => steps("data.tls"),
        "volume" => {
            let object = theirs.json();
            let pods = ["", "/template", "/spec/template", "/spec/jobTemplate/spec/template"];
            let volumes =
                pods.iter().find_map(|pod| object.pointer(&format!("{pod}/spec/volumes")));
            let mut volumes = volumes.unwrap().as_array().unwrap().iter();
            let index = volumes.position(|volume| volume["name"] == second).unwrap();
            steps(&format!("volumes[{index}]"))
        }
        path => steps(path),
    }
}

/// Whether our field is the one that the API server names, or lies within that.
fn lies_at(field: &[String], subject: &[String]) -> bool {
    subject.is_empty() || field.windows(subject.len()).any(|stretch| stretch == subject)
}

/// Names a warning that only one side gives about an object that both take.
pub fn difference(theirs: &Response, findings: &[Finding]) -> Option<String> {
    let headers = theirs.head.lines().filter_map(|line| line.strip_prefix("warning: 299 - \""));
    let warnings =
        headers.filter(|text| !ABOUT_NO_FIELD.iter().any(|start| text.starts_with(start)));
    let expected = Vec::from_iter(warnings.map(|text| (subject(text, theirs), text)));
    let own = findings.iter().filter(|finding| {
        finding.source == FindingSource::ApiServer
            && finding.level() == Level::Warning
            && finding.created_kind.is_none()
            && finding.field.to_string() != "apiVersion"
            && !OF_LATER_RELEASES.iter().any(|part| finding.message.contains(part))
    });
    let given = Vec::from_iter(own.map(|finding| {
        (steps(&finding.field.to_string().replace("generateName", "name")), finding)
    }));
    for (subject, text) in &expected {
        if !given.iter().any(|(field, _)| lies_at(field, subject)) {
            return Some(format!("missed warning: {text:.300}"));
        }
    }
    let (_, needless) = given
        .iter()
        .find(|(field, _)| !expected.iter().any(|(subject, _)| lies_at(field, subject)))?;
    Some(format!("needless warning: {needless}"))
}
