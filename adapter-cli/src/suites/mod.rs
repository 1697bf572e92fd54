//! `doorward test`: suites of manifests, each with what must come of it.

mod expect;
mod read;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate_snippets::renderer::AnsiColor;
use doorward_core::internal::{
    Inputs, MemoryState, Simulator, TROUBLE, complain, files_at, is_test_suite, printable,
};
use doorward_core::{Engine, EngineBuilder, Settings};
use doorward_kube::Connector;

use crate::report::counted;
use crate::report::junit::{self, Case, CaseResult};
use crate::{DENIED, Failure, PROGRAM};
use read::{Suite, Test};

/// Run suites of policy tests
///
/// In a folder, the suites are the files named *.test.yaml. The exit code is 0 if all tests pass,
/// 1 if one fails, and 2 if a suite cannot be run or there is no test.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward test policies/
  doorward test policies/ --output junit > report.xml")]
pub(crate) struct Flags {
    /// Suites, and folders of them
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,

    /// The form of the results
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Junit,
}

pub(crate) fn run(
    flags: &Flags,
    inputs: &Inputs,
    policies: &EngineBuilder,
) -> Result<ExitCode, Failure> {
    let (mut cases, mut connector) = (Vec::new(), Connector::default());
    for path in &flags.paths {
        for file in files_at(path)?.iter().filter(|&file| file == path || is_test_suite(file)) {
            let results =
                run_suite(file, inputs, policies, &mut connector).unwrap_or_else(|problem| {
                    complain(PROGRAM, &problem);
                    vec![("the suite can be run".to_owned(), CaseResult::Error, problem)]
                });
            let suite = || file.to_string_lossy().into_owned();
            cases.extend(results.into_iter().map(|(name, result, details)| Case {
                suite: suite(),
                name,
                result,
                details,
            }));
        }
    }
    if cases.is_empty() {
        return Err(Failure::trouble("found no test; in a folder, suites are named *.test.yaml"));
    }
    let out = &mut anstream::stdout().lock();
    let written = match flags.output {
        Format::Text => write_text(out, &cases),
        Format::Junit => {
            cases.iter_mut().for_each(|case| {
                case.details = anstream::adapter::strip_str(&case.details).to_string()
            });
            junit::write(out, &cases)
        }
    };
    let has = |result| cases.iter().any(|case| case.result == result);
    match written.map_err(Failure::from) {
        Err(failure @ Failure::Trouble(_)) => Err(failure),
        _ if has(CaseResult::Error) => Ok(TROUBLE.into()),
        _ if has(CaseResult::Failed) => Ok(DENIED.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn run_suite(
    file: &Path,
    given: &Inputs,
    policies: &EngineBuilder,
    connector: &mut Connector,
) -> Result<Vec<(String, CaseResult, String)>, String> {
    let suite = Suite::read(file).map_err(|error| error.to_string())?;
    let mut inputs = given.clone();
    inputs.file = suite.config.clone().or(inputs.file);
    inputs.policy_files.extend(suite.policies.iter().cloned());
    let settings = inputs.load().map_err(|error| error.to_string())?;
    let engine = connector.build(policies, &settings).map_err(|error| error.to_string())?;
    crate::tell_warnings(&engine);
    let results = suite.tests.iter().map(|test| match run_test(&suite, test, &engine, &settings) {
        Ok(misses) if misses.is_empty() => (test.name.clone(), CaseResult::Passed, String::new()),
        Ok(misses) => (test.name.clone(), CaseResult::Failed, misses.join("\n")),
        Err(problem) => (test.name.clone(), CaseResult::Error, printable(&problem).into_owned()),
    });
    Ok(results.collect())
}

/// What is not as expected.
fn run_test(
    suite: &Suite,
    test: &Test,
    engine: &Engine,
    settings: &Settings,
) -> Result<Vec<String>, String> {
    let mut state = MemoryState::default();
    for manifest in suite.state.iter().chain(&test.state) {
        state.add(&manifest.object(), &test.scenario.namespace)?;
    }
    let mut simulator = Simulator::new(engine, settings, test.scenario.clone()).with_state(state);
    let admissions = test.input.iter().map(|manifest| simulator.apply(&manifest.object()));
    Ok(test.expect.misses(&test.input, &admissions.collect::<Result<Vec<_>, _>>()?))
}

fn write_text(out: &mut impl Write, cases: &[Case]) -> io::Result<()> {
    for Case { suite, name, result, details } in cases {
        let (word, colour) = match result {
            CaseResult::Passed => ("ok", AnsiColor::Green),
            CaseResult::Failed => ("FAILED", AnsiColor::Red),
            CaseResult::Error => ("ERROR", AnsiColor::Red),
        };
        let style = colour.on_default().bold();
        writeln!(out, "{style}{word:6}{style:#} {}: {}", printable(suite), printable(name))?;
        details.lines().try_for_each(|line| writeln!(out, "       {line}"))?;
    }
    let passed = cases.iter().filter(|case| case.result == CaseResult::Passed).count();
    writeln!(
        out,
        "{}, {passed} passed, {} failed",
        counted(cases.len(), "test"),
        cases.len() - passed
    )
}
