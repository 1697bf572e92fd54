//! Compares generated JMESPath expressions with `kyverno jp query`.
//!
//! `DOORWARD_TEST_SEED` and `DOORWARD_TEST_CASES` choose other and more expressions.

mod generate;

use std::env;

use doorward_e2e::process::{has, tool};
use doorward_jmespath::{Evaluation, Expression, Root};
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};
use generate::Generator;

/// One run of Kyverno gets this many expressions on one document.
const BATCH: usize = 100;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Kyverno stops at the first error. So this turns a failure into null, and shows a missing key as a
/// second null.
fn wrapped(expression: &str) -> String {
    format!("[[{expression}, ({expression}).not_null('found')]][]")
}

fn own_answer(expression: &str, document: &Document<'_>) -> String {
    let Ok(expression) = Expression::parse(expression) else { return "refused".to_owned() };
    let account = Account::new(Allowance::Full);
    let meter = Meter::new(&account);
    let evaluation = Evaluation::new(&meter, &account);
    let value = expression.evaluate(Root::Value(document.root().into()), &evaluation).unwrap();
    let mut json = String::new();
    value.write(&mut json, &meter).unwrap();
    json
}

/// Kyverno's answer to each expression, or `None` where it panics or cannot write its result.
fn answers_of_kyverno(expressions: &[String], document: &str) -> Vec<Option<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, document).unwrap();
    let mut answers = Vec::new();
    while answers.len() < expressions.len() {
        let mut command = tool("kyverno");
        command.args(["jp", "query", "--compact", "--input"]).arg(file.path()).arg("--");
        let output = command.args(&expressions[answers.len()..]).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let lines = printed.lines().filter(|line| line.starts_with('[') || *line == "null");
        answers.extend(lines.map(|line| Some(line.to_owned())));
        let error = String::from_utf8_lossy(&output.stderr);
        if error.contains("failed to compile") {
            answers.push(Some("refused".to_owned()));
        } else if !output.status.success() {
            assert!(error.starts_with("panic") || error.contains("unsupported value"), "{error}");
            answers.push(None);
        }
    }
    answers
}

fn are_same(own: &str, theirs: &str) -> bool {
    match (Document::parse(own), Document::parse(theirs)) {
        (Ok(own), Ok(theirs)) => own.root().same_as(theirs.root()),
        _ => own == theirs,
    }
}

#[test]
fn generated_expressions_give_what_kyverno_gives() {
    if !has(&["kyverno"]) {
        return;
    }
    let mut generator = Generator::new(setting("DOORWARD_TEST_SEED", 1));
    let mut differences = Vec::new();
    let mut compared = 0;
    let mut with_value = 0;
    for _ in 0..(setting("DOORWARD_TEST_CASES", 2000) as usize).div_ceil(BATCH) {
        let text = generator.document();
        let document = Document::parse(text.as_str()).unwrap();
        let cases = Vec::from_iter((0..BATCH).map(|_| generator.case()));
        let expressions = Vec::from_iter(cases.iter().map(|case| wrapped(case)));
        for (case, theirs) in cases.iter().zip(answers_of_kyverno(&expressions, &text)) {
            let Some(theirs) = theirs else { continue };
            let own = own_answer(&wrapped(case), &document);
            compared += 1;
            with_value += usize::from(theirs.starts_with('[') && !theirs.starts_with("[null"));
            if !are_same(&own, &theirs) {
                differences.push(format!("{case}\n  own {own}\n  theirs {theirs}\n  on {text}"));
            }
        }
    }
    println!("{compared} compared, {with_value} with a value, {} differ", differences.len());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(4 * with_value > compared, "too few expressions have a value");
}
