//! `doorward test`: runs suites of tests, each of which has manifests and an expected result.

mod coverage;
mod expect;
mod gator;
mod kyverno;
mod read;
mod run;
#[cfg(test)]
mod schema;
mod state;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use annotate_snippets::renderer::AnsiColor;
use doorward_core::EngineBuilder;
use doorward_core::program::complain;
use doorward_engine::settings::Inputs;
use doorward_formats::{ToolTest, hidden_tool_tests};
use doorward_kube::Connector;
use doorward_object::source::{files_at, is_test_suite};
use doorward_object::text::{Escape, inert, printable};

use crate::report::junit::{self, Case, CaseResult};
use crate::report::{FailOn, counted};
use crate::request::ValidateFlag;
use crate::{Failure, PROGRAM};
use coverage::Coverage;
use run::Runner;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward test policies/
  doorward test policies/ --filter 'too many'
  doorward test policies/ --coverage --fail-on warning
  doorward test policies/ --output junit > report.xml")]
pub(crate) struct Flags {
    /// Suites, and folders of them
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,

    /// Run only the tests that have this text in their name or in their suite's path; may be repeated
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,

    /// List the policies, validations and mutations that the tests leave untried
    #[arg(long)]
    coverage: bool,

    /// With warning, also fail on a gap in coverage, and on an allowed that no policy matched
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "error")]
    fail_on: FailOn,

    /// The form of the results
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,

    /// What to make of an object that the API server itself would refuse, where a suite does not say [default: ignore]
    #[arg(long, value_enum, value_name = "MODE")]
    validate: Option<ValidateFlag>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Junit,
}

impl Flags {
    fn chooses(&self, suite: &str, test: &str) -> bool {
        self.filter.is_empty()
            || self.filter.iter().any(|wanted| format!("{suite}: {test}").contains(wanted))
    }

    fn fails_on_warning(&self) -> bool {
        self.fail_on == FailOn::Warning
    }
}

pub(crate) fn run(
    flags: &Flags,
    given: &Inputs,
    policies: &EngineBuilder,
) -> Result<ExitCode, Failure> {
    let mut coverage = flags.coverage.then(Coverage::default);
    if let Some(coverage) = &mut coverage {
        // A policy that has no suite at all is the widest gap.
        coverage.add_files(&flags.paths);
        coverage.add_files(given.load().as_ref().map_or(&[], |settings| settings.policy_files()));
    }
    let connector = Connector::default();
    let told = HashSet::new();
    let mut runner = Runner {
        flags,
        given,
        policies,
        connector,
        coverage,
        warnings: 0,
        told,
        load_warnings: Vec::new(),
    };
    let mut cases = run_all(&mut runner);
    if cases.is_empty() {
        return Err(Failure::trouble(match flags.filter.is_empty() {
            true => {
                "found no test; in a folder, suites are named *.test.yaml or kyverno-test.yaml, or are gator's"
            }
            false => "found no test that --filter chooses",
        }));
    }
    if flags.fails_on_warning() && !runner.load_warnings.is_empty() {
        cases.push(Case::of_load_warnings(&runner.load_warnings));
    }
    let (gaps, is_covered) =
        runner.coverage.map_or((String::new(), true), |coverage| coverage.report());
    let gaps = inert(&gaps, Escape::Plain);
    let out = &mut anstream::stdout().lock();
    let written = match flags.output {
        Format::Text => {
            write_text(out, &cases, runner.warnings).and_then(|()| write!(out, "{gaps}"))
        }
        Format::Junit => {
            for case in &mut cases {
                case.details = anstream::adapter::strip_str(&case.details).to_string();
            }
            let _ = write!(io::stderr(), "{gaps}");
            junit::write(out, &cases)
        }
    };
    let has = |result| cases.iter().any(|case| case.result == result);
    let has_failed = has(CaseResult::Failed) || flags.fails_on_warning() && !is_covered;
    let ran_none =
        flags.filter.is_empty() && cases.iter().all(|case| case.result == CaseResult::Skipped);
    if ran_none {
        complain(PROGRAM, "every test was skipped, so nothing was tested");
    }
    Failure::or_code(written, has(CaseResult::Error) || ran_none, has_failed)
}

fn run_all(runner: &mut Runner<'_>) -> Vec<Case> {
    let mut cases = Vec::new();
    for path in &runner.flags.paths {
        for found in files_at(path).into_iter().chain(hidden_tool_tests(path).into_iter().map(Ok)) {
            let (results, file) = match found {
                Ok(file) => match ToolTest::of(&file) {
                    Some(ToolTest::Kyverno) => (kyverno::run(runner, &file), file),
                    Some(ToolTest::Gator) => (gator::run(runner, &file), file),
                    None if file != *path && !is_test_suite(&file) => continue,
                    None => (runner.suite(&file), file),
                },
                Err(error) => (Err(error.to_string()), error.path),
            };
            cases.extend(results.unwrap_or_else(|problem| {
                complain(PROGRAM, &problem);
                // A terminal has just shown the problem, but a JUnit file is read on its own.
                let details = match runner.flags.output {
                    Format::Junit => problem,
                    Format::Text => String::new(),
                };
                let suite = file.to_string_lossy().into_owned();
                let name = "the suite cannot be run".to_owned();
                vec![Case { suite, name, result: CaseResult::Error, details }]
            }));
        }
    }
    cases
}

fn write_text(out: &mut impl Write, cases: &[Case], warnings: usize) -> io::Result<()> {
    for Case { suite, name, result, details } in cases {
        let (word, colour) = match result {
            CaseResult::Passed => ("ok", AnsiColor::Green),
            CaseResult::Failed => ("FAILED", AnsiColor::Red),
            CaseResult::Error => ("ERROR", AnsiColor::Red),
            CaseResult::Skipped => ("skip", AnsiColor::Yellow),
        };
        let style = colour.on_default().bold();
        let title = format!("{}: {}", printable(suite), printable(name));
        writeln!(out, "{style}{word:6}{style:#} {}", inert(&title, Escape::Plain))?;
        inert(details, Escape::Plain)
            .lines()
            .try_for_each(|line| writeln!(out, "       {line}"))?;
    }
    let count = |result| cases.iter().filter(|case| case.result == result).count();
    let [passed, failed, broken] =
        [CaseResult::Passed, CaseResult::Failed, CaseResult::Error].map(count);
    let others =
        [(broken, "error"), (warnings, "warning")].into_iter().filter(|(count, _)| *count > 0);
    let others =
        String::from_iter(others.map(|(count, what)| format!(", {}", counted(count, what))));
    let skipped = match count(CaseResult::Skipped) {
        0 => String::new(),
        count => format!(", {count} skipped"),
    };
    writeln!(
        out,
        "{}, {passed} passed, {failed} failed{skipped}{others}",
        counted(cases.len(), "test")
    )
}
