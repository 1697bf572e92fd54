//! What Doorward's programs have in common: flags, logs and the way they fail.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use doorward_engine::settings::{CONFIG_VARIABLE, Inputs};
use doorward_object::text::{Escape, inert, printable};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The exit code for any error that keeps a program from doing its job.
pub const TROUBLE: u8 = 2;

/// The flags that choose the configuration.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Configuration", about = None, long_about = None)]
pub struct ConfigFlags {
    /// Configuration file: YAML, JSON or TOML
    #[arg(long, global = true, value_name = "FILE", env = CONFIG_VARIABLE)]
    config: Option<std::ffi::OsString>,

    /// File or folder of policy documents, or of ConfigMaps that hold them; may be repeated
    #[arg(long, global = true, value_name = "PATH")]
    policies: Vec<PathBuf>,

    /// File or folder of objects that stand for the cluster; may be repeated
    #[arg(long, global = true, value_name = "PATH", conflicts_with = "kubeconfig")]
    state: Vec<PathBuf>,

    /// Read cluster state from the API server of this kubeconfig, or of several as in `a:b`
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use, in place of its current one
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "state")]
    context: Option<String>,

    /// The release of Kubernetes to follow [default: the live cluster's, else 1.34]
    #[arg(long, global = true, value_name = "1.N")]
    kubernetes_version: Option<String>,
}

impl ConfigFlags {
    /// Combines the flags with this process's environment. The flags take precedence.
    pub fn inputs(self) -> Inputs {
        Inputs {
            policy_files: self.policies,
            state_files: self.state,
            kubeconfig: self.kubeconfig,
            context: self.context,
            kubernetes_version: self.kubernetes_version,
            ..Inputs::of_process(self.config.filter(|file| !file.is_empty()).map(PathBuf::from))
        }
    }
}

/// The form of log lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people
    Text,
    /// One object a line
    Json,
}

/// How much is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogLevel {
    /// Errors of policies and failed reloads
    Error,
    /// Also refused requests
    Warn,
    /// Also denials, warnings and exceptions
    Info,
    /// Every decision
    Debug,
}

/// Sends the log to standard error.
///
/// `level` applies to Doorward's own messages. Libraries log only warnings and errors, because at
/// more verbose levels some of them would print whole requests.
pub fn start_logging(format: LogFormat, level: LogLevel) {
    let own = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    let filter =
        Targets::new().with_default(own.min(LevelFilter::WARN)).with_target("doorward", own);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    // The error is ignored: a program that embeds the server or the Lambda handler may already have
    // installed its own subscriber.
    let _ = tracing_subscriber::registry().with(lines).with(filter).try_init();
    if !std::io::stderr().is_terminal() {
        // The default hook prints the panic's text, which may quote an object.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(ToString::to_string), "a panic");
        }));
    }
}

/// Writes a line to standard error. A write error is ignored, since the stream may be closed.
pub fn complain(program: &str, problem: impl Display) {
    let line = format!("{program}: {problem}");
    let _ = writeln!(std::io::stderr(), "{}", inert(&printable(&line), Escape::Plain));
}

/// Prints why the program stops, and returns its exit code.
pub fn fail(program: &str, problem: impl Display) -> ExitCode {
    complain(program, problem);
    ExitCode::from(TROUBLE)
}
