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

// Only the chosen command's flags are built, which shortens the start. So a doc comment on a struct of flags
// would replace the description here.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Say what the cluster would say of manifests, at the line
    ///
    /// The exit code is 0 if nothing is denied, 1 if something is, and 2 if some input cannot be checked.
    Check(check::Flags),
    /// Write manifests out with the policies' mutations, ready for kubectl apply
    ///
    /// Documents that no policy changes come out byte for byte. Findings go to standard error. If
    /// anything is denied (exit code 1) or cannot be read (2), no manifest is written. Unlike `check`, it
    /// does not run a cluster's own policies.
    Mutate(mutate::Flags),
    /// Report what in a live cluster would be denied or changed if it were created now
    ///
    /// It runs the cluster's own policies and those that you give, and writes nothing. The exit
    /// code is 0 if nothing would be denied, 1 if something would, and 2 if some kind cannot be read.
    Audit(audit::Flags),
    /// Find the mistakes in policies, at the token
    ///
    /// An error is what the API server would refuse, or in a document of Kyverno or Gatekeeper, what
    /// Doorward would. A warning is what cannot work as written, such as a misspelt field.
    /// The exit code is 0 if there is no error, 1 if there is, and 2 if
    /// some input cannot be checked.
    Lint(lint::Flags),
    /// Run suites of policy tests
    ///
    /// In a folder, the suites are the files named *.test.yaml, Kyverno's kyverno-test.yaml and gator's
    /// suites. The exit code is 0 if no test fails, 1 if one does, and 2 if a suite cannot be run or there is no test.
    Test(suites::Flags),
    /// Answer AdmissionReviews, one response a line
    ///
    /// Reads one review or a stream of them, and answers each as it arrives. The exit code is 0 even
    /// for a denial, and 2 if some input was no review.
    Review(review::Flags),
    /// List the policies, or explain one
    Policies(policies::Flags),
    /// Print the webhook configurations for the enabled policies
    ///
    /// Selectors, failure policy and timeout come from the setting `registration`.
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
