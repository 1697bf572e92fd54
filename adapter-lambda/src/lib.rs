//! Doorward as an admission webhook on AWS Lambda, behind a function URL, API Gateway or an ALB.
//!
//! To serve policies of your own, write this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     doorward_lambda::run(doorward_core::Engine::builder() /* .policy::<Mine>() */)
//! }
//! ```

mod eks;
mod event;
mod handler;
mod metrics;
mod start;

use std::process::ExitCode;

use clap::Parser;
use doorward_core::EngineBuilder;
use doorward_core::program::{LogFormat, LogLevel, fail, start_logging};
use lambda_http::{Error, lambda_runtime, service_fn};

/// Doorward's admission webhook for AWS Lambda
///
/// Lambda starts it. It reads doorward.yaml beside the binary or the file that DOORWARD_CONFIG
/// names, and the variables that begin with DOORWARD__.
#[derive(Parser)]
#[command(name = "doorward-lambda", version)]
struct Flags {
    /// How much is logged
    #[arg(long, value_enum, default_value = "info", env = "DOORWARD_LOG_LEVEL")]
    log_level: LogLevel,
}

/// Answers Lambda's invocations with these policies, until Lambda ends the process.
///
/// Call this function from `main`, outside any async runtime. For `--help` or a bad flag, it exits
/// the process. It sets a panic hook that keeps a panic's text out of the log. Unless you have
/// already set a `tracing` subscriber, it sets one that shows other crates' events from `warn` up.
pub fn run(policies: EngineBuilder) -> ExitCode {
    start_logging(LogFormat::Json, Flags::parse().log_level);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Error::from).and_then(|runtime| runtime.block_on(serve(&policies))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => fail("doorward-lambda", problem),
    }
}

async fn serve(policies: &EngineBuilder) -> Result<(), Error> {
    let gateway = match start::gateway(policies) {
        Ok(gateway) => gateway,
        Err(error) => {
            start::report(&error).await;
            return Err(error.into());
        }
    };
    start::check_environment()?;
    // An instance gets one invocation at a time, so a lookup may block this thread.
    lambda_runtime::run(service_fn(|event| std::future::ready(handler::invoke(&gateway, &event))))
        .await
}
