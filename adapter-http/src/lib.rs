//! Doorward as an HTTPS admission webhook.
//!
//! To serve policies of your own, write this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     doorward_server::run(doorward_core::Engine::builder() /* .policy::<Mine>() */)
//! }
//! ```

mod audit;
mod blank;
mod body;
mod config_maps;
mod configuration;
mod digest;
mod first_read;
mod flags;
mod gauges;
mod handler;
mod judge;
mod lane;
mod listen;
mod managed;
mod metrics;
mod policy_objects;
mod record;
mod reload;
mod tls;
mod watch_metrics;

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use doorward_core::EngineBuilder;
use doorward_core::program::{fail, start_logging};
use doorward_engine::gateway::IssuedTokens;

use body::Budget;
use configuration::{Configuration, Served};
use flags::Flags;
use lane::Lanes;
use managed::Manager;
use metrics::Metrics;
use reload::{Current, Polled};
use tls::Credentials;

/// The state that all workers share.
struct Shared {
    served: Arc<Current<Served>>,
    metrics: Metrics,
    budget: Budget,
    lanes: Lanes,
    requires_client_certificate: bool,
    answers_reviews: bool,
    /// The tokens of `registration.secret`.
    tokens: Arc<IssuedTokens>,
    /// Whether the webhooks have had all that this replica needs to answer their calls.
    is_registered: AtomicBool,
    is_stopping: AtomicBool,
}

impl Shared {
    fn is_ready(&self) -> bool {
        self.is_registered.load(Ordering::Relaxed) && !self.is_stopping.load(Ordering::Relaxed)
    }
}

/// Serves these policies, configured by the process's arguments, until a signal stops the server.
///
/// Call this function from `main`, outside any async runtime. For `--help` or a bad flag, it exits
/// the process. It sets a panic hook that keeps a panic's text out of the log. Unless you have
/// already set a `tracing` subscriber, it sets one that shows other crates' events from `warn` up.
pub fn run(policies: EngineBuilder) -> ExitCode {
    let flags = Flags::of_process();
    start_logging(flags.log_format, flags.log_level);
    match serve(&flags, policies) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => fail("doorward-server", problem),
    }
}

/// Everything is loaded before a port opens, so a server that answers has all of its policies.
fn serve(flags: &Flags, policies: EngineBuilder) -> Result<(), Box<dyn Error>> {
    let metrics = Metrics::new();
    let tokens = Arc::<IssuedTokens>::default();
    let configuration =
        Polled::load(Configuration::new(policies, flags, Arc::clone(&tokens)), &metrics)?;
    let manager = Manager::new(&configuration.current().get(), flags)?;
    let credentials = Credentials::of(flags, manager.certificate.clone());
    let credentials =
        credentials.map(|credentials| Polled::load(credentials, &metrics)).transpose()?;
    let acceptor =
        credentials.as_ref().map(|credentials| tls::acceptor(credentials.current())).transpose()?;
    let shared = Arc::new(Shared {
        served: configuration.current(),
        metrics,
        budget: Budget::new(flags.max_in_flight_mib, flags.body_timeout),
        lanes: Lanes::new(flags.max_evaluation_mib, flags.workers())?,
        requires_client_certificate: flags.client_ca.is_some(),
        answers_reviews: flags.answers_reviews(),
        tokens,
        is_registered: AtomicBool::new(!manager.delays_readiness()),
        is_stopping: AtomicBool::new(false),
    });
    reload::keep_fresh(configuration, credentials, flags.reload_interval, Arc::clone(&shared))?;
    if flags.writes() {
        manager.start(Arc::clone(&shared))?;
    }
    if flags.answers_reviews() && shared.served.get().cluster.is_some() {
        policy_objects::unfollowed::start(Arc::clone(&shared))?;
    }
    if let Some(interval) = flags.audit_interval {
        if shared.served.get().cluster.is_none() {
            return Err(
                "--audit-interval needs a live cluster; set state.in_cluster or give --kubeconfig"
                    .into(),
            );
        }
        shared
            .metrics
            .audit_interval
            .replace([(Vec::new(), interval.as_secs().cast_signed().max(1))]);
        audit::start(Arc::clone(&shared), interval, flags)?;
    }
    actix_web::rt::System::new().block_on(listen::serve(flags, acceptor, shared))
}
