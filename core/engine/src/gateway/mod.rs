//! The HTTP logic of a webhook, without any socket: authentication, routing and the response to
//! each kind of bad request. The server and the Lambda function both use it.

mod ping;
mod refusal;
mod routes;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::metadata::NAME_LABEL;

pub use ping::{PING_STATUS, answer_ping};
pub use refusal::Refusal;
pub use routes::check as check_routes;
pub use tokens::IssuedTokens;

use crate::engine::{
    ALL_CEL, Call, Chosen, DEFAULT_TIMEOUT, Engine, Installed, PING, Share, TraceId,
};
use crate::policy::Phase;
use crate::settings::{Settings, SetupError};

/// The body of a passing probe.
pub const HEALTHY: &str = r#"{"status":"UP"}"#;

/// In a path with this prefix, the next segment is a token.
pub const TOKEN_PREFIX: &str = "/t/";

/// An engine, with its routes and the tokens that callers must present.
pub struct Gateway {
    engine: Engine,
    routes: BTreeMap<Arc<str>, (Option<Phase>, Chosen)>,
    tokens: Vec<String>,
    issued: Option<Arc<IssuedTokens>>,
}

/// What is known of an HTTP request before its body is read.
#[derive(Clone, Copy, Default)]
pub struct Head<'a> {
    /// The method.
    pub method: &'a str,
    /// The path, without the query.
    pub path: &'a str,
    /// The query, without the `?`.
    pub query: &'a str,
    /// The `Content-Type` header.
    pub content_type: Option<&'a [u8]>,
    /// The `Authorization` header.
    pub authorization: Option<&'a [u8]>,
    /// The `traceparent` header.
    pub traceparent: Option<&'a [u8]>,
}

impl Head<'_> {
    /// The trace that the request belongs to, if the API server traces its calls.
    pub fn trace(&self) -> Option<TraceId> {
        TraceId::of_header(self.traceparent?)
    }
}

/// What a request asks for.
#[derive(Clone)]
pub enum Route {
    /// A review of the request's body. The path is that of the route, without any token or share.
    Review(Arc<str>, Call<'static>, Option<Share>),
    /// The server's own test call, for [`answer_ping`].
    Ping,
    /// A probe, which needs no credentials.
    Probe(Probe),
}

/// The routes that tell how the process is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// `/healthz`
    Health,
    /// `/readyz`
    Readiness,
    /// `/metrics`
    Metrics,
}

impl Probe {
    fn at(path: &str) -> Option<Self> {
        match path {
            "/healthz" => Some(Self::Health),
            "/readyz" => Some(Self::Readiness),
            "/metrics" => Some(Self::Metrics),
            _ => None,
        }
    }

    /// Returns the probe that a request asks for, or `None` if its path is not a probe's path.
    pub fn asked_by(head: &Head<'_>) -> Result<Option<Self>, Refusal> {
        let Some(probe) = Self::at(head.path) else { return Ok(None) };
        if matches!(head.method, "GET" | "HEAD") {
            Ok(Some(probe))
        } else {
            Err(Refusal::WrongMethod("GET"))
        }
    }
}

impl Gateway {
    /// Creates a gateway to `engine`, with the routes and tokens from the settings.
    pub fn new(engine: Engine, settings: &Settings) -> Result<Self, SetupError> {
        check_state(&engine)?;
        let routes = routes::table(&engine, settings)?;
        let routes = routes.into_iter().map(|(path, route)| (path.into(), route)).collect();
        Ok(Self { engine, routes, tokens: settings.auth().tokens.clone(), issued: None })
    }

    /// Makes the gateway ask for one of these tokens, in place of those from the settings.
    #[must_use]
    pub fn requiring(self, issued: Option<Arc<IssuedTokens>>) -> Self {
        Self { issued, ..self }
    }

    /// Whether callers must present one of the server's own tokens.
    pub fn requires_issued_tokens(&self) -> bool {
        self.issued.is_some()
    }

    /// The engine that answers the reviews.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Logs what has changed since `earlier` was in force, and returns the removed policies.
    pub fn log_changes_since(&self, earlier: &Self) -> Vec<String> {
        let before = earlier.policies_in_force();
        let now = self.policies_in_force();
        for policy in now.difference(&before) {
            tracing::info!(policy, "added a policy");
        }
        for policy in before.difference(&now) {
            tracing::warn!(policy, "removed a policy");
        }
        if self.tokens.is_empty() && self.issued.is_none() && !earlier.tokens.is_empty() {
            tracing::warn!("removed the tokens; a review no longer needs one");
        }
        before.difference(&now).map(|&policy| policy.to_owned()).collect()
    }

    /// A policy that is not enabled, or has no binding, is not in force.
    fn policies_in_force(&self) -> BTreeSet<&str> {
        let in_force = self.engine.policies().iter().filter(|policy| policy.mode().is_some());
        in_force.map(|policy| &*policy.name).collect()
    }

    /// Logs the numbers of policies and tokens, and the warnings about the configuration.
    pub fn log_setup(&self) {
        let policies = self.engine.policies().iter().filter(|policy| policy.is_enabled).count();
        tracing::info!(policies, tokens = self.tokens.len(), "loaded the configuration");
        for warning in self.engine.warnings() {
            tracing::warn!("{warning}");
        }
    }

    /// Routes or refuses a request by its head. The token is checked before the route is looked up,
    /// so that an unauthenticated caller learns nothing about the routes.
    pub fn route(&self, head: &Head<'_>, arrived: Instant) -> Result<Route, Refusal> {
        if let Some(probe) = Probe::asked_by(head)? {
            return Ok(Route::Probe(probe));
        }
        let path = self.authenticate(head)?;
        let asked = routes::without_final_slash(path);
        let mut route = self.routes.get_key_value(asked);
        let mut share = None;
        if route.is_none()
            && let Some((phase, listed)) = Share::of_route(asked)
        {
            route = self.routes.get_key_value(&*format!("/{phase}/{ALL_CEL}"));
            share = Some(listed);
        }
        if route.is_none() && Phase::ALL.iter().any(|phase| asked == format!("/{phase}/{PING}")) {
            return Ok(Route::Ping);
        }
        let (path, &(phase, chosen)) = route.ok_or_else(|| routes::unknown(&self.engine, path))?;
        if head.method != "POST" {
            return Err(Refusal::WrongMethod("POST"));
        }
        let media_type = head.content_type.and_then(|all| all.split(|&byte| byte == b';').next());
        if !media_type.is_some_and(|media_type| {
            media_type.trim_ascii().eq_ignore_ascii_case(b"application/json")
        }) {
            return Err(Refusal::WrongContentType);
        }
        let deadline = Some(arrived + time_to_work(head.query));
        Ok(Route::Review(
            Arc::clone(path),
            Call { phase, chosen, deadline, ..Call::default() },
            share,
        ))
    }

    /// Checks the request's token, and returns the path without the token.
    fn authenticate<'a>(&self, head: &Head<'a>) -> Result<&'a str, Refusal> {
        let (in_path, path) = match head.path.strip_prefix(TOKEN_PREFIX) {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", head.path),
        };
        // A registration may still carry a token that the settings no longer ask for.
        if self.tokens.is_empty() && self.issued.is_none() {
            return Ok(path);
        }
        let in_header =
            (head.authorization.and_then(|value| value.split_at_checked("Bearer ".len())))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
                .map_or(&[][..], |(_, token)| token.trim_ascii());
        let presented = [in_header, in_path.as_bytes()];
        let is_valid = match &self.issued {
            Some(issued) => issued.accept(&presented),
            None => tokens::is_among(&self.tokens, &presented),
        };
        if is_valid { Ok(path) } else { Err(Refusal::NoToken) }
    }
}

/// Fails if a binding could never apply, because it selects Namespaces by a label that nothing
/// supplies. Its writes would all be admitted.
fn check_state(engine: &Engine) -> Result<(), SetupError> {
    let needs_labels = |policy: &&Installed| {
        let selectors =
            policy.declaration.traits.reaches.iter().flat_map(|reach| &reach.namespaces);
        selectors.flat_map(LabelSelector::required_labels).any(|(key, _)| key != NAME_LABEL)
    };
    match engine.policies().iter().filter(|_| engine.state().is_none()).find(needs_labels) {
        Some(policy) => Err(SetupError::new(format_args!(
            "state: the policy {} selects namespaces by their labels, so without a source of cluster state it would judge nothing",
            policy.name
        ))),
        None => Ok(()),
    }
}

/// Returns the `timeout` that the API server sends, minus a margin. The margin is needed because
/// the API server rounds the remaining time up, and the response still has to reach it.
fn time_to_work(query: &str) -> Duration {
    let seconds =
        query.split('&').find_map(|pair| pair.strip_prefix("timeout=")?.strip_suffix('s'));
    let seconds = seconds.and_then(|seconds| seconds.parse::<u64>().ok());
    let timeout =
        seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.clamp(1, 30)));
    timeout - (timeout / 4).min(Duration::from_secs(1))
}
