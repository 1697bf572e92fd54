//! Runs random ClusterPolicies on random objects, and compares the result of each rule and each
//! patched object with those of Kyverno's CLI.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more policies.

mod grammar;
pub(super) mod ours;
mod theirs;

use std::collections::{BTreeMap, BTreeSet};

use doorward_e2e::{process, setting};
use serde_json::{Value, json};

use grammar::Grammar;
use ours::Judged;

/// The CLI tries each policy on each object, so its time grows with the square of this.
const POLICIES_PER_RUN: u64 = 30;

/// How often each result was compared, and each difference.
#[derive(Default)]
struct Tally {
    counts: BTreeMap<String, u64>,
    differences: Vec<String>,
}

/// Makes a policy with its exception, and adds the objects that are meant for it.
fn make_case(grammar: &mut Grammar, subject: &str, objects: &mut Vec<Value>) -> Vec<Value> {
    let mut case = grammar.make(subject);
    let id = &grammar.id;
    for (place, object) in case["objects"].as_array_mut().unwrap().iter_mut().enumerate() {
        object["metadata"]["name"] = format!("{id}-{place}").into();
        objects.push(object.take());
    }
    let mut spec = case["spec"].take();
    // Kyverno refuses a policy on users unless it is for admission only.
    spec["background"] = false.into();
    let annotations = json!({"pod-policies.kyverno.io/autogen-controllers": case["autogen"]});
    let mut metadata = json!({"name": id});
    if case["autogen"].is_string() {
        metadata["annotations"] = annotations;
    }
    let policy = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": spec});
    let exception = case.get("exception").map(|spec| {
        json!({"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": id, "namespace": "shop"}, "spec": spec})
    });
    [policy].into_iter().chain(exception).collect()
}

impl Tally {
    fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }

    fn compare(&mut self, documents: &[Value], object: &Value, ours: &Judged, theirs: &Judged) {
        let rules = documents[0]["spec"]["rules"].as_array().unwrap();
        let is_mutation = rules[0].get("mutate").is_some();
        let exception = documents.get(1).map(|exception| &exception["spec"]);
        for name in BTreeSet::from_iter(ours.rules.keys().chain(theirs.rules.keys())) {
            let none = ("none".to_owned(), String::new());
            let [own, other] = [ours, theirs].map(|side| side.rules.get(name).unwrap_or(&none));
            self.count(&other.0);
            // Kyverno compares the texts, so a patch may pass there that leaves the same object.
            let is_idle = is_mutation && own.0 == "skip" && other.0 == "pass";
            if own.0 != other.0 && !is_idle {
                let rule = rules.iter().find(|rule| name.ends_with(rule["name"].as_str().unwrap()));
                let case = json!({"name": name, "ours": own, "theirs": other, "rule": rule, "exception": exception, "object": object});
                return self.differences.push(case.to_string());
            }
            // After an error the CLI goes on with an empty object.
            if is_mutation && other.0 == "error" {
                return;
            }
        }
        if is_mutation && !theirs.rules.is_empty() && ours.object != theirs.object {
            let patch = json_patch::diff(&ours.object, &theirs.object);
            let case = json!({"fromOursToTheirs": patch, "rule": rules, "object": object});
            self.differences.push(case.to_string());
        }
    }
}

fn compare(subject: &str) {
    if !process::has(&["kyverno"]) {
        return;
    }
    let mut grammar = Grammar::new(setting("DOORWARD_TEST_SEED", 1));
    let mut tally = Tally::default();
    let count = setting("DOORWARD_TEST_CASES", POLICIES_PER_RUN);
    for first in (0..count).step_by(POLICIES_PER_RUN as usize) {
        let setting = grammar.make(&format!("{subject}-setting"));
        let mut objects = Vec::new();
        let mut cases = BTreeMap::new();
        for place in first..count.min(first + POLICIES_PER_RUN) {
            grammar.id = format!("c{place}");
            cases.insert(grammar.id.clone(), make_case(&mut grammar, subject, &mut objects));
        }
        let all = Vec::from_iter(cases.values().flatten().cloned());
        let mut applied = theirs::apply(&all, &objects, &setting);
        for (id, documents) in &cases {
            if applied.refused.contains(id) {
                tally.count("refused");
                continue;
            }
            let harness = match ours::load(documents) {
                Ok(harness) => harness,
                Err(why) => {
                    tally.differences.push(json!({"refused": why, "rule": documents}).to_string());
                    continue;
                }
            };
            for object in &objects {
                let name = object["metadata"]["name"].as_str().unwrap().to_owned();
                let theirs = applied.judged.remove(&[id.clone(), name]).unwrap_or_default();
                tally.compare(documents, object, &ours::judge(&harness, object, &setting), &theirs);
            }
        }
    }
    let Tally { counts, differences } = tally;
    println!("{subject}: {counts:?}");
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(counts.contains_key("pass"), "nothing was compared");
    assert!(counts.get("refused").unwrap_or(&0) * 2 <= count, "Kyverno refuses most policies");
}

#[test]
fn patterns_give_kyvernos_results() {
    compare("patterns");
}

#[test]
fn conditions_and_variables_give_kyvernos_results() {
    compare("conditions");
}

#[test]
fn workloads_give_kyvernos_results() {
    compare("workloads");
}

#[test]
fn standards_of_pod_security_give_kyvernos_results() {
    compare("standards");
}

#[test]
fn patches_give_kyvernos_objects() {
    compare("patches");
}
