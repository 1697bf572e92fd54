//! The flags of the commands whose output is findings.

use clap::builder::NonEmptyStringValueParser;

use super::Report;

#[derive(clap::Args)]
pub(crate) struct ReportFlags {
    /// The form of the findings
    #[arg(long, short, value_enum, default_value = "text")]
    output: Output,

    /// The least severity that gives exit code 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "error")]
    fail_on: FailOn,

    /// The category of SARIF in code scanning, which tells several reports on one commit apart
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    sarif_category: Option<String>,
}

impl ReportFlags {
    pub fn report(&self) -> Report {
        Report::new(self.output, self.fail_on, self.sarif_category.as_deref())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum FailOn {
    Error,
    Warning,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Output {
    /// Like a compiler's
    Text,
    /// One object with the findings, the errors and the counts
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test case for each object
    Junit,
    /// Annotations for GitHub Actions
    Github,
}
