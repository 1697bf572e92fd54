//! The groups that `regex.replace` finds, beside those of the `regex` crate.

use serde_json::json;

use crate::cel_policies::{load, pod};
use crate::support::create;

const PARTS: [&str; 20] = [
    "a", "b", "é", ".", "[^a]", "|", "*", "+", "?", "*?", "^", "$", "(a|ab)", "(b*)", "(.*?)", "(",
    ")", "(?m:^)", "()", "((a)|b)",
];

#[test]
fn random_regexes_have_the_groups_of_the_regex_crate() {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let expression =
        "regex.replace(object.spec.text, object.spec.regex, object.spec.new) == object.spec.result";
    let policy = json!({
        "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]},
    });
    let engine = load(&policy.to_string(), "").unwrap();
    let judge = |spec| create(&engine, &pod(spec)).message().to_owned();
    assert_ne!(judge(json!({"regex": "a", "text": "a", "new": "b", "result": "a"})), "");
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..3000 {
        let source =
            String::from_iter((0..random.usize(1..7)).map(|_| PARTS[random.usize(..PARTS.len())]));
        let text = String::from_iter(
            (0..random.usize(..8)).map(|_| random.choice(['a', 'b', 'é', '\n']).unwrap()),
        );
        let Ok(regex) = regex::Regex::new(&source) else { continue };
        let groups = 0..regex.captures_len().min(10);
        let ours = String::from_iter(groups.clone().map(|group| format!(r"<\{group}>")));
        let theirs = String::from_iter(groups.map(|group| format!("<${{{group}}}>")));
        let result = regex.replace_all(&text, &theirs);
        let spec = json!({"regex": source, "text": text, "new": ours, "result": result});
        assert_eq!(judge(spec.clone()), "", "{spec}");
    }
}
