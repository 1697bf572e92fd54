//! Doorward on the command line.
//!
//! To run policies of your own, write this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     doorward::run(doorward_core::Engine::builder() /* .policy::<Mine>() */)
//! }
//! ```

mod failure;
mod flags;
mod policies;
mod review;
mod webhooks;

use std::process::ExitCode;

use clap::Parser;
use doorward_core::EngineBuilder;
use doorward_core::internal::fail;
use doorward_kube::Connector;

use failure::Failure;
use flags::{Command, Flags};

const PROGRAM: &str = "doorward";

/// Runs the command that this process's arguments name, with these policies.
pub fn run(policies: EngineBuilder) -> ExitCode {
    match execute(Flags::parse(), &policies) {
        Ok(code) => code,
        Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Trouble(problem)) => fail(PROGRAM, problem),
    }
}

fn execute(flags: Flags, policies: &EngineBuilder) -> Result<ExitCode, Failure> {
    let settings = flags.config.inputs().load()?;
    let engine = || Connector::default().build(policies, &settings);
    // These only describe the policies, so they work where the settings' cluster is out of reach.
    let described = || policies.build(&settings.without_state());
    match flags.command {
        Command::Review(flags) => review::run(&flags, &engine()?),
        Command::Policies(flags) => policies::run(&flags, &described()?),
        Command::Webhooks(flags) => webhooks::run(flags, &described()?, &settings),
    }
}
