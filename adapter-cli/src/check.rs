//! `doorward check`: what the cluster would say of manifests.

use std::path::PathBuf;
use std::process::ExitCode;

use doorward_core::internal::{Scenario, Simulator, is_label};
use doorward_core::{Engine, Operation, Settings};

use crate::Failure;
use crate::input::Reader;
use crate::report::{Output, Report};

/// Say what the cluster would say of manifests, at the line
///
/// The exit code is 0 if nothing is denied, 1 if something is, and 2 if some input cannot be checked.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward check manifests/ --policies policies/
  helm template . | doorward check - --namespace shop
  doorward check . --output sarif > doorward.sarif")]
pub(crate) struct Flags {
    /// Files and folders of manifests; - is standard input
    paths: Vec<PathBuf>,

    /// The form of the findings
    #[arg(long, short, value_enum, default_value = "text")]
    output: Output,

    /// Say for each policy why it matched or did not
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    request: RequestFlags,
}

/// The flags that shape each request.
#[derive(clap::Args)]
#[command(next_help_heading = "Request", about = None, long_about = None)]
pub(crate) struct RequestFlags {
    /// For objects that state no namespace
    #[arg(long, short, default_value = "default", value_parser = namespace)]
    namespace: String,

    #[command(flatten)]
    asker: AskerFlags,

    /// Make every request this [default: update what exists, create the rest]
    #[arg(long, value_enum, ignore_case = true)]
    operation: Option<Verb>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Request", about = None, long_about = None)]
pub(crate) struct AskerFlags {
    /// Who asks
    #[arg(long, value_name = "NAME", default_value_t = Scenario::default().user)]
    user: String,

    /// A group of who asks; may be repeated
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Verb {
    Create,
    Update,
    Delete,
}

impl From<Verb> for Operation {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Create => Self::Create,
            Verb::Update => Self::Update,
            Verb::Delete => Self::Delete,
        }
    }
}

impl AskerFlags {
    pub fn scenario(self) -> Scenario {
        Scenario { user: self.user, groups: self.group, ..Scenario::default() }
    }
}

impl RequestFlags {
    pub fn scenario(self) -> Scenario {
        let operation = self.operation.map(Operation::from);
        Scenario { namespace: self.namespace, operation, ..self.asker.scenario() }
    }
}

pub(crate) fn namespace(name: &str) -> Result<String, &'static str> {
    is_label(name).then(|| name.to_owned()).ok_or("expected lower-case letters, digits and '-'")
}

pub(crate) fn run(flags: Flags, engine: &Engine, settings: &Settings) -> Result<ExitCode, Failure> {
    let scenario = Scenario { explains: flags.explain, ..flags.request.scenario() };
    let mut report = Report::to_output(flags.output);
    let simulator = Simulator::new(engine, settings, scenario);
    Reader { simulator, report: &mut report, each: &mut drop }.read(&flags.paths)?;
    report.finish()
}
