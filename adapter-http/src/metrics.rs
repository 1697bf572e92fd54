//! Prometheus metrics. Every label value comes from our own code, the configuration or the policies, so
//! no caller can make the number of series grow.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use doorward_engine::gateway::Refusal;
use doorward_engine::policy::Phase;
use doorward_engine::{Decision, Engine, Installed, Verdict};
use doorward_object::field::Mode;
use doorward_object::review::Operation;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::gauges::Gauges;
use crate::reload::Subject;
use crate::watch_metrics::WatchMetrics;

const SECONDS: [f64; 19] = [
    10e-6, 25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 10e-3, 25e-3, 50e-3, 0.1,
    0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct DecisionLabels {
    policy: Arc<str>,
    phase: &'static str,
    operation: &'static str,
    outcome: &'static str,
}

impl DecisionLabels {
    fn new(policy: &Installed, phase: Phase, operation: &'static str, verdict: Verdict) -> Self {
        Self {
            policy: Arc::clone(&policy.name),
            phase: phase.as_str(),
            operation,
            outcome: verdict.as_str(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RouteLabels {
    route: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct LookupLabels {
    resource: String,
    result: &'static str,
}

pub(crate) struct Metrics {
    registry: Registry,
    decisions: Family<DecisionLabels, Counter>,
    errors: Family<[(&'static str, Arc<str>); 1], Counter>,
    review_time: Family<RouteLabels, Histogram>,
    lookup_time: Family<LookupLabels, Histogram>,
    refusals: Family<[(&'static str, u16); 1], Counter>,
    reloads: Family<Labels<2>, Counter>,
    is_current: Family<Labels<1>, Gauge>,
    certificate_expiry: Family<Labels<0>, Gauge>,
    pub watches: WatchMetrics,
    pub config_maps: Gauges,
    pub last_good_recorded: Gauges,
    pub policy_objects: Gauges,
    pub policy_objects_current: Gauges,
    pub policy_objects_unfollowed: Gauges,
    pub objects_recorded: Gauges,
    policies: Gauges,
    pub policies_digest: Gauges,
    pub ready: Gauges,
    pub audit_interval: Gauges,
    pub registration: Gauges,
    pub secret_current: Gauges,
    pub violations: Gauges,
    pub audit_complete: Gauges,
    pub audit_time: Gauges,
    pub policy_reports_current: Gauges,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("doorward"),
            decisions: Family::default(),
            errors: Family::default(),
            review_time: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            lookup_time: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            refusals: Family::default(),
            reloads: Family::default(),
            is_current: Family::default(),
            certificate_expiry: Family::default(),
            watches: WatchMetrics::default(),
            config_maps: Gauges::new(
                "policy_config_map_loaded",
                "Whether the stored version of a ConfigMap is in force.",
            ),
            last_good_recorded: Gauges::new(
                "last_good_recorded",
                "Whether a starting replica would find the ConfigMaps' last good versions.",
            ),
            policy_objects: Gauges::new(
                "policy_object_loaded",
                "Whether the stored version of a policy object is in force.",
            ),
            policy_objects_current: Gauges::new(
                "policy_objects_current",
                "Whether every kind of policy object can be read.",
            ),
            policy_objects_unfollowed: Gauges::new(
                "policy_objects_unfollowed",
                "The formats whose objects the cluster has, and this server does not follow.",
            ),
            objects_recorded: Gauges::new(
                "policy_objects_recorded",
                "Whether a starting replica would find the objects' last good versions.",
            ),
            policies: Gauges::new("policy_in_force", "The policies that judge requests."),
            policies_digest: Gauges::new(
                "policies_digest",
                "A digest of the policies and their settings.",
            ),
            ready: Gauges::new("ready", "Whether this replica is ready for reviews."),
            audit_interval: Gauges::new("audit_interval_seconds", "How often an audit starts."),
            registration: Gauges::new(
                "registration_current",
                "Whether the managed webhooks cover the policies.",
            ),
            secret_current: Gauges::new(
                "secret_current",
                "Whether the replicas' Secret exists and holds keys that need no renewal.",
            ),
            violations: Gauges::new("violations", "Findings of the last audit."),
            audit_complete: Gauges::new(
                "audit_complete",
                "Whether the last audit could read all that it needed.",
            ),
            audit_time: Gauges::new("audit_timestamp_seconds", "When the last audit ended."),
            policy_reports_current: Gauges::new(
                "policy_reports_current",
                "Whether the PolicyReports hold the results of the last audit.",
            ),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "decisions",
            "Outcomes of the policies that matched a review",
            metrics.decisions.clone(),
        );
        registry.register(
            "policy_errors",
            "Times that a policy could not reach a verdict",
            metrics.errors.clone(),
        );
        registry.register(
            "review_duration_seconds",
            "From a review's headers to its answer",
            metrics.review_time.clone(),
        );
        registry.register(
            "state_lookup_duration_seconds",
            "Lookups of cluster state",
            metrics.lookup_time.clone(),
        );
        registry.register(
            "refused_requests",
            "Requests that got an HTTP error",
            metrics.refusals.clone(),
        );
        registry.register("reloads", "Attempts to load changed files", metrics.reloads.clone());
        registry.register(
            "last_reload_successful",
            "Whether the files on disk are in force",
            metrics.is_current.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "The end of the certificate in use",
            metrics.certificate_expiry.clone(),
        );
        registry.register(
            "build",
            "This program",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        registry.register_collector(Box::new(metrics.watches.clone()));
        for gauges in [
            &metrics.config_maps,
            &metrics.last_good_recorded,
            &metrics.policy_objects,
            &metrics.policy_objects_current,
            &metrics.policy_objects_unfollowed,
            &metrics.objects_recorded,
            &metrics.policies,
            &metrics.policies_digest,
            &metrics.ready,
            &metrics.audit_interval,
            &metrics.registration,
            &metrics.secret_current,
            &metrics.violations,
            &metrics.audit_complete,
            &metrics.audit_time,
            &metrics.policy_reports_current,
        ] {
            registry.register_collector(Box::new(gauges.clone()));
        }
        metrics
    }

    pub fn render(&self) -> String {
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut page, &self.registry);
        page
    }

    pub fn count_decision(&self, route: Arc<str>, decision: &Decision<'_>, time: Duration) {
        self.review_time.get_or_create(&RouteLabels { route }).observe(time.as_secs_f64());
        let operation = decision.request.operation().map_or("", |operation| operation.as_str());
        for outcome in &decision.outcomes {
            let labels =
                DecisionLabels::new(outcome.policy, outcome.phase, operation, outcome.verdict);
            self.decisions.get_or_create(&labels).inc();
            if outcome.is_error() {
                self.errors.get_or_create(&[("policy", labels.policy)]).inc();
            }
        }
        for lookup in &decision.lookups {
            let labels = LookupLabels {
                resource: lookup.resource.to_string(),
                result: result(lookup.succeeded),
            };
            self.lookup_time.get_or_create(&labels).observe(lookup.duration.as_secs_f64());
        }
    }

    pub fn count_refusal(&self, status: u16) {
        self.refusals.get_or_create(&[("code", status)]).inc();
    }

    /// Starts the reload counters at 0, so that an alert on their increase sees the first failure.
    pub fn note_first_load(&self, subject: Subject) {
        for succeeded in [true, false] {
            self.reloads
                .get_or_create(&[("subject", subject.as_str()), ("result", result(succeeded))])
                .inc_by(0);
        }
        self.is_current.get_or_create(&[("subject", subject.as_str())]).set(1);
    }

    /// Lists the policies in force. Their counters and those of refusals start at 0, so that a
    /// query on an increase sees the first one.
    pub fn expect_policies(&self, engine: &Engine) {
        let mut in_force = Vec::new();
        let is_called = |policy: &&Installed| policy.is_enabled && !policy.is_enforced_elsewhere();
        for policy in engine.policies().iter().filter(is_called) {
            self.errors.get_or_create(&[("policy", Arc::clone(&policy.name))]).inc_by(0);
            for (phase, operation, verdict) in policy.expected_decisions() {
                let labels = DecisionLabels::new(policy, phase, operation.as_str(), verdict);
                self.decisions.get_or_create(&labels).inc_by(0);
            }
            if let Some(mode) = policy.mode() {
                let labels = vec![
                    ("policy", policy.name.to_string()),
                    ("mode", mode_label(mode).to_owned()),
                ];
                in_force.push((labels, 1));
            }
        }
        self.policies.replace(in_force);
        for status in Refusal::STATUSES {
            self.refusals.get_or_create(&[("code", status)]).inc_by(0);
        }
    }

    /// Drops the counters of the policy objects that have gone. Otherwise whoever may create such
    /// objects could make the number of series grow without end.
    pub fn forget_objects(&self, earlier: &Engine, now: &Engine) {
        let kept = HashSet::<_>::from_iter(now.policies().iter().map(|policy| &policy.name));
        for policy in earlier
            .policies()
            .iter()
            .filter(|policy| policy.is_found && !kept.contains(&policy.name))
        {
            self.errors.remove(&[("policy", Arc::clone(&policy.name))]);
            for phase in Phase::ALL {
                for operation in Operation::ALL {
                    for verdict in Verdict::ALL {
                        self.decisions.remove(&DecisionLabels::new(
                            policy,
                            phase,
                            operation.as_str(),
                            verdict,
                        ));
                    }
                }
            }
        }
    }

    pub fn count_reload(&self, subject: Subject, succeeded: bool) {
        self.reloads
            .get_or_create(&[("subject", subject.as_str()), ("result", result(succeeded))])
            .inc();
        self.is_current.get_or_create(&[("subject", subject.as_str())]).set(succeeded.into());
    }

    pub fn set_certificate_expiry(&self, seconds: i64) {
        self.certificate_expiry.get_or_create(&[]).set(seconds);
    }
}

fn mode_label(mode: Mode) -> &'static str {
    match mode {
        Mode::Enforce => "enforce",
        Mode::Warn => "warn",
        Mode::Audit => "audit",
    }
}

fn result(succeeded: bool) -> &'static str {
    if succeeded { "success" } else { "failure" }
}
