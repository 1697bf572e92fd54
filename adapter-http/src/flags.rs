//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, value_parser};
use doorward_core::program::{ConfigFlags, LogFormat, LogLevel};
use doorward_object::kubernetes::names::is_subdomain;

/// Doorward's Kubernetes admission webhook
#[derive(Parser)]
#[command(name = "doorward-server", version, max_term_width = 100)]
#[command(after_help = "Examples:
  doorward-server --tls-cert tls.crt --tls-key tls.key --config doorward.yaml
  doorward-server --disable-tls --listen 127.0.0.1:8080")]
pub(crate) struct Flags {
    /// Address for reviews; `:PORT` is every interface [default: :8443, or :8080 without TLS]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// Address at which probes and metrics are also served, in plain HTTP
    #[arg(long, value_name = "ADDR")]
    pub admin_listen: Option<String>,

    /// Certificate chain, in PEM
    #[arg(long, value_name = "FILE", default_value = "/certs/tls.crt")]
    pub tls_cert: PathBuf,

    /// Private key, in PEM
    #[arg(long, value_name = "FILE", default_value = "/certs/tls.key")]
    pub tls_key: PathBuf,

    /// Make and renew a certificate for this host name, and keep it in the Secret registration.secret
    #[arg(long, value_name = "HOST", conflicts_with_all = ["tls_cert", "tls_key", "disable_tls"])]
    pub managed_certificate: Option<String>,

    /// Answer reviews only for clients with a certificate from these authorities, in PEM
    #[arg(long, value_name = "FILE", conflicts_with = "disable_tls")]
    pub client_ca: Option<PathBuf>,

    /// Serve plain HTTP, behind something else that does TLS
    #[arg(long)]
    pub disable_tls: bool,

    /// How long to keep serving after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    pub shutdown_delay: Duration,

    /// How often to look for changed certificates, configuration and policies
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = some_seconds)]
    pub reload_interval: Duration,

    /// Audit the cluster this often, for the metric doorward_violations and the log
    #[arg(long, value_name = "SECONDS", value_parser = some_seconds)]
    pub audit_interval: Option<Duration>,

    /// The name of the audit's PolicyReports. The ClusterRole NAME-reports owns them, if it exists
    #[arg(long, value_name = "NAME", default_value = "doorward", value_parser = subdomain)]
    pub reports_name: String,

    /// Write no Events, no last good versions and no managed webhooks
    // The chart gives the audit's pod this flag, and then the same `extraArgs` as the other pods.
    #[arg(long, overrides_with = "read_only")]
    read_only: bool,

    /// Only try the configuration and the policies, and write nothing
    #[arg(long)]
    pub trial: bool,

    /// The form of log lines
    #[arg(long, value_enum, default_value = "text", env = "DOORWARD_LOG_FORMAT")]
    pub log_format: LogFormat,

    /// How much is logged
    #[arg(long, value_enum, default_value = "info", env = "DOORWARD_LOG_LEVEL")]
    pub log_level: LogLevel,

    /// Threads that serve connections [default: the CPUs that the container may use]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=512), help_heading = "Limits")]
    workers: Option<u16>,

    /// Open connections; further ones wait
    #[arg(long, value_name = "N", default_value = "4096", value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    pub max_connections: u32,

    /// Bytes of request bodies held at once; further requests get 429
    #[arg(long, value_name = "MIB", default_value = "48", value_parser = value_parser!(u16).range(40..), help_heading = "Limits")]
    pub max_in_flight_mib: u16,

    /// Memory for evaluating expressions, caches included; further requests wait, or get 429
    #[arg(long, value_name = "MIB", default_value = "96", value_parser = value_parser!(u16).range(96..), help_heading = "Limits")]
    pub max_evaluation_mib: u16,

    /// Time for a TLS handshake, and for a request's headers
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = some_seconds, help_heading = "Limits")]
    pub header_timeout: Duration,

    /// Time for a request's body
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = some_seconds, help_heading = "Limits")]
    pub body_timeout: Duration,

    #[command(flatten)]
    pub config: ConfigFlags,
}

impl Flags {
    pub fn writes(&self) -> bool {
        !self.read_only && !self.trial
    }

    /// Whether an API server is meant to call this process. A trial and a pod that only audits get no calls.
    pub fn answers_reviews(&self) -> bool {
        let only_audits = self.read_only && self.audit_interval.is_some();
        !self.trial && !only_audits
    }

    pub fn workers(&self) -> usize {
        // This honours the container's CPU limit.
        let cpus = || std::thread::available_parallelism().map_or(1, NonZero::get);
        self.workers.map_or_else(cpus, usize::from)
    }

    pub fn of_process() -> Self {
        // Accept Go's spellings of `--disable-tls`, because the webhook that the policy
        // `affinity-label-keys` replaces is started with them.
        Self::parse_from(std::env::args_os().filter_map(|argument| match argument.to_str() {
            Some("-disable-tls" | "-disable-tls=true" | "--disable-tls=true") => {
                Some("--disable-tls".into())
            }
            Some("-disable-tls=false" | "--disable-tls=false") => None,
            _ => Some(argument),
        }))
    }

    pub fn listen(&self) -> &str {
        self.listen.as_deref().unwrap_or(if self.disable_tls { ":8080" } else { ":8443" })
    }
}

fn subdomain(text: &str) -> Result<String, &'static str> {
    is_subdomain(text).then(|| text.to_owned()).ok_or("expected a lower-case DNS name")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, at most a day")
}

fn some_seconds(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|time| time.as_millis() > 0).ok_or("expected more than 0 seconds")
}
