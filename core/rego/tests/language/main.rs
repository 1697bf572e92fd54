//! The language and Gatekeeper's use of it, through the crate's public interface.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod answers;
mod limits;
mod templates;

use doorward_cel::Budget;
use doorward_object::json::Document;
use doorward_object::work::{Account, Allowance, Meter};
use doorward_rego::{CompileError, Error, Program, Version};

/// Compiles rules in the package `t`. In v0, all future keywords are imported.
fn compile(rules: &str, version: Version) -> Result<Program, CompileError> {
    let import = if version == Version::V0 { "import future.keywords" } else { "" };
    Program::of_modules(&[&format!("package t\n{import}\n{rules}")], version, &Budget::default())
}

/// The value of the rule `p`, as JSON.
fn evaluate(program: &Program, input: &str, allowance: Allowance) -> Result<Option<String>, Error> {
    let input = Document::parse(input).unwrap();
    let data = Document::parse(r#"{"d": {"a": 1}}"#).unwrap();
    let account = Account::new(allowance);
    let meter = Meter::new(&account);
    program.evaluate(
        &["t", "p"],
        Some(input.root().into()),
        Some(data.root().into()),
        &meter,
        &account,
    )
}
