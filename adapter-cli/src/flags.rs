//! The command line.

use clap::{Parser, Subcommand};
use doorward_core::internal::ConfigFlags;

use crate::{policies, review, webhooks};

/// Kubernetes admission policies, with the verdict that the cluster would give
#[derive(Parser)]
#[command(name = "doorward", version, max_term_width = 100)]
pub(crate) struct Flags {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub config: ConfigFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Review(review::Flags),
    Policies(policies::Flags),
    Webhooks(webhooks::Flags),
}
