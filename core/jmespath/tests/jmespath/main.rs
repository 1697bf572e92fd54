//! Tests of the crate through its API.

#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod functions;
mod language;
mod limits;
mod scope;

use doorward_jmespath::{Error, Evaluation, Expression, Root};
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};

fn evaluate(expression: &str, input: &str, allowance: Allowance) -> Result<String, Error> {
    let parsed =
        Expression::parse(expression).unwrap_or_else(|error| panic!("{expression}: {error}"));
    let document = Document::parse(input).unwrap();
    let account = Account::new(allowance);
    let meter = Meter::new(&account);
    let value =
        parsed.evaluate(Root::Value(document.root().into()), &Evaluation::new(&meter, &account))?;
    let mut json = String::new();
    value.write(&mut json, &meter)?;
    Ok(json)
}

/// Checks lines of the form `expression => outcome`. The outcome is JSON, `fails` or `lacks KEY`.
fn check(input: &str, table: &str) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expression, expected) = line.rsplit_once(" => ").unwrap();
        let outcome = match evaluate(expression, input, Allowance::Full) {
            Ok(json) => json,
            Err(Error::MissingKey(key)) => format!("lacks {key}"),
            Err(Error::Failed(_)) => "fails".to_owned(),
            Err(other) => panic!("{expression}: {other}"),
        };
        assert_eq!(outcome, expected, "{expression}");
    }
}
