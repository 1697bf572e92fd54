//! Gets the answers to programs, from OPA and from our evaluator.

use std::fs;
use std::path::Path;
use std::process::Command;

use doorward_cel::Budget;
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};
use doorward_rego::{Program, Version};
use serde_json::{Value, json};

/// The answers that are no JSON.
pub const UNDEFINED: &str = "undefined";
pub const REFUSED: &str = "refused";
pub const FAILED: &str = "failed";
/// Any answer of ours will do. OPA's type checker, which we lack, refuses the program, or OPA crashes.
pub const UNJUDGED: &str = "unjudged";

/// Modules, and the inputs to run one of their rules on.
pub struct Case {
    /// Cases that go to OPA together must not share a package.
    pub modules: Vec<String>,
    pub is_v1: bool,
    /// The rule's path below `data`, with dots.
    pub rule: String,
    pub inputs: Vec<String>,
    pub inventory: Value,
}

impl Case {
    /// Our answer for each input, with the reason for a refusal or a failure.
    pub fn ours(&self) -> Vec<(String, String)> {
        let modules = Vec::from_iter(self.modules.iter().map(String::as_str));
        let version = if self.is_v1 { Version::V1 } else { Version::V0 };
        let program = match Program::of_modules(&modules, version, &Budget::default()) {
            Ok(program) => program,
            Err(error) => return vec![(REFUSED.to_owned(), error.problem); self.inputs.len()],
        };
        let path = Vec::from_iter(self.rule.split('.'));
        let data = Document::parse(json!({"inventory": self.inventory}).to_string()).unwrap();
        let answer = |input: &String| {
            let input = Document::parse(input.as_str()).unwrap();
            let account = Account::new(Allowance::Full);
            let meter = Meter::new(&account);
            let input = Some(input.root().into());
            match program.evaluate(&path, input, Some(data.root().into()), &meter, &account) {
                Ok(value) => (value.unwrap_or_else(|| UNDEFINED.to_owned()), String::new()),
                Err(error) => (FAILED.to_owned(), error.to_string()),
            }
        };
        self.inputs.iter().map(answer).collect()
    }
}

/// Describes each input on which our answer is not OPA's.
pub fn differences(case: &Case, theirs: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    for ((input, theirs), (ours, reason)) in case.inputs.iter().zip(theirs).zip(case.ours()) {
        if *theirs != ours && theirs != UNJUDGED {
            let modules = case.modules.join("\n");
            found.push(format!(
                "{modules}\ninput: {input}\n  OPA: {theirs}\n ours: {ours} {reason}"
            ));
        }
    }
    found
}

/// OPA's answer for each input of each case. The cases must all be of one version.
pub fn ask_opa(cases: &[&Case]) -> Vec<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let batch = Batch { cases, folder: folder.path() };
    for (number, case) in cases.iter().enumerate() {
        fs::create_dir(batch.folder.join(number.to_string())).unwrap();
        for (place, module) in case.modules.iter().enumerate() {
            fs::write(batch.folder.join(format!("{number}/{place}.rego")), module).unwrap();
        }
    }
    let Some(refusals) = batch.refusals() else {
        if let [case] = cases {
            return vec![vec![UNJUDGED.to_owned(); case.inputs.len()]];
        }
        return cases.chunks(cases.len().div_ceil(2)).flat_map(ask_opa).collect();
    };
    let mut questions = Vec::new();
    for (number, case) in cases.iter().enumerate().filter(|(number, _)| refusals[*number].is_none())
    {
        questions.extend(case.inputs.iter().map(|input| (number, input.as_str())));
    }
    let mut values = batch.values(&questions).into_iter();
    let answers = |(case, refusal): (&&Case, Option<&str>)| match refusal {
        Some(refusal) => vec![refusal.to_owned(); case.inputs.len()],
        None => values.by_ref().take(case.inputs.len()).collect(),
    };
    cases.iter().zip(refusals).map(answers).collect()
}

/// Each case has a folder that is named by its number.
struct Batch<'b> {
    cases: &'b [&'b Case],
    folder: &'b Path,
}

impl Batch<'_> {
    fn opa(&self, subcommand: &str) -> Command {
        let mut command = Command::new("opa");
        command.current_dir(self.folder).args([subcommand, "--format=json"]);
        command.args((!self.cases[0].is_v1).then_some("--v0-compatible"));
        command
    }

    /// OPA stops at the first stage that has errors, so it is asked until it finds none. Returns
    /// `None` if its compiler crashes.
    fn refusals(&self) -> Option<Vec<Option<&'static str>>> {
        let mut refusals = vec![None; self.cases.len()];
        while refusals.contains(&None) {
            let left = (0..refusals.len()).filter(|number| refusals[*number].is_none());
            let mut check = self.opa("check");
            check.arg("--max-errors=-1").args(left.map(|number| number.to_string()));
            let output = check.output().expect("`opa` must be on the PATH");
            if output.status.success() {
                break;
            }
            if output.stderr.starts_with(b"panic:") {
                return None;
            }
            let report: Value = read_report(&output.stderr);
            for error in report["errors"].as_array().unwrap() {
                let Some(number) = case_at_fault(error) else { panic!("{error}") };
                let message = error["message"].as_str().unwrap();
                let is_about_types = error["code"] == "rego_type_error"
                    && ["invalid argument", "match error", "undefined ref"]
                        .iter()
                        .any(|words| message.contains(words));
                // A function that is ill-typed is also reported as undefined where it is called.
                if refusals[number] != Some(UNJUDGED) {
                    refusals[number] = Some(if is_about_types { UNJUDGED } else { REFUSED });
                }
            }
        }
        Some(refusals)
    }

    /// One conflict fails the whole query, which is then asked in halves.
    fn values(&self, questions: &[(usize, &str)]) -> Vec<String> {
        if questions.is_empty() {
            return Vec::new();
        }
        let report = self.evaluate(questions);
        let Some(values) = report["result"][0]["expressions"][0]["value"].as_array() else {
            if questions.len() == 1 {
                assert_eq!(report["errors"][0]["code"], "eval_conflict_error", "{report}");
                return vec![FAILED.to_owned()];
            }
            let (first, second) = questions.split_at(questions.len() / 2);
            return [self.values(first), self.values(second)].concat();
        };
        values.iter().map(|found| found[0].as_str().unwrap_or(UNDEFINED).to_owned()).collect()
    }

    fn evaluate(&self, questions: &[(usize, &str)]) -> Value {
        let mut numbers = Vec::from_iter(questions.iter().map(|(number, _)| *number));
        numbers.dedup();
        let mut given = Vec::new();
        let mut queries = Vec::new();
        for (place, (number, input)) in questions.iter().enumerate() {
            let Case { rule, inventory, .. } = self.cases[*number];
            given.push(format!("[{input},{inventory}]"));
            queries.push(format!(
                "[json.marshal(x) | [given, stored] := data.given[{place}]; \
                 x := data.{rule} with input as given with data.inventory as stored]"
            ));
        }
        let given = format!(r#"{{"given":[{}]}}"#, given.join(","));
        fs::write(self.folder.join("given.json"), given).unwrap();
        let query = self.folder.join("query");
        fs::write(&query, format!("[{}]", queries.join(","))).unwrap();
        let mut eval = self.opa("eval");
        eval.args(["--stdin", "--data=given.json"]).stdin(fs::File::open(query).unwrap());
        // OPA's index skips some bodies that cannot hold, and so hides their conflicts. Ours does not.
        // Without the index, its early exit goes wrong.
        eval.args(["--disable-indexing", "--disable-early-exit"]);
        eval.args(numbers.iter().map(|number| format!("--data={number}")));
        let output = eval.output().unwrap();
        read_report(if output.stdout.is_empty() { &output.stderr } else { &output.stdout })
    }
}

fn read_report(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(bytes)))
}

fn case_at_fault(error: &Value) -> Option<usize> {
    error["location"]["file"].as_str()?.split('/').next()?.parse().ok()
}
