//! The command line.

use clap::{Parser, Subcommand};
use doorward_core::program::ConfigFlags;

use crate::{audit, check, lint, mutate, policies, review, suites, webhooks};

/// Kubernetes admission policies, with the verdict that the cluster would give
#[derive(Parser)]
#[command(name = "doorward", version, max_term_width = 100)]
#[command(after_help = "Examples:
  doorward check manifests/ --policies policies/
  doorward lint policies/
  doorward test policies/
  doorward help check")]
pub(crate) struct Flags {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub config: ConfigFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Check(check::Flags),
    Mutate(mutate::Flags),
    Audit(audit::Flags),
    Lint(lint::Flags),
    Test(suites::Flags),
    Review(review::Flags),
    Policies(policies::Flags),
    Webhooks(webhooks::Flags),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Examples:
  source <(doorward completions bash)
  doorward completions fish > ~/.config/fish/completions/doorward.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
