//! Keeps the replicas' Secret filled, and follows it without failing a call.
//!
//! Any replica fills a Secret that is empty or due for renewal. Each replica then adds the new
//! authority to the webhooks and accepts the new tokens, but goes on using the earlier identity
//! until the API servers have had time to learn of that.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use doorward_engine::gateway::PING_STATUS;
use doorward_engine::registration::PING_LABEL;
use doorward_engine::state::{Query, StoredObject};
use doorward_kube::registrar::{Credentials, Token};
use doorward_kube::{ApiError, Cluster, Write};
use doorward_object::schema::{Resource, Watched};
use openssl::error::ErrorStack;
use serde_json::Value;

use super::identity::{HOUR, Identity};
use crate::first_read::first_read;
use crate::tls::OwnCertificate;

/// A token still counts this long after its hour, for a replica whose clock is behind.
const CLOCK_SKEW: u64 = 300;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

pub(super) fn unix_now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub(crate) struct Secret {
    resource: Resource,
    name: String,
    /// The host of `--managed-certificate`.
    host: Option<String>,
    /// The Secret as it was last read, or `None` if it does not exist.
    stored: Option<Value>,
    newest: Arc<Identity>,
    in_use: Arc<Identity>,
    /// Whether every replica has had the time to read `in_use` from the Secret.
    is_shared: bool,
    pub certificate: Option<Arc<OwnCertificate>>,
    next_write: Instant,
}

impl Secret {
    /// Reads the Secret, and fills it first if it needs that.
    pub fn open(
        cluster: &Cluster,
        namespace: &str,
        name: &str,
        host: Option<&str>,
    ) -> Result<Self, Box<dyn Error>> {
        let failed = |cause: &dyn Error| {
            format!("registration.secret: cannot use the Secret {name}: {cause}")
        };
        let unwatched = Resource::new("", &["v1"], "Secret", "secrets");
        let query = Query::all(&unwatched).in_namespace(namespace).named(name);
        let (stored, identity) = loop {
            let found = first_read(cluster, &query).map_err(|cause| failed(&*cause))?;
            let Some(stored) = found.first().and_then(parsed) else {
                // Refusing to start would turn a deleted Secret into an outage.
                report_missing(name);
                break (None, Identity::new(host, unix_now())?);
            };
            let identity = Identity::of_data(&stored["data"], host.is_some());
            if let Some(identity) =
                identity.filter(|own| own.is_for(host) && !own.is_due(unix_now()))
            {
                break (Some(stored), identity);
            }
            fill(cluster, &unwatched, &stored, host).map_err(|cause| failed(&*cause))?;
        };
        let identity = Arc::new(identity);
        let watched =
            Watched { namespace: Some(namespace.to_owned()), name: Some(name.to_owned()) };
        Ok(Self {
            resource: unwatched.watching(watched),
            name: name.to_owned(),
            host: host.map(str::to_owned),
            is_shared: stored.is_some(),
            stored,
            certificate: identity.certificate.clone().map(OwnCertificate::new),
            newest: Arc::clone(&identity),
            in_use: identity,
            next_write: Instant::now(),
        })
    }

    /// Takes the watch's copy, and renews the Secret if it is due. Returns whether it has a new identity.
    pub(super) fn refresh(&mut self, cluster: &Cluster) -> bool {
        let Some(found) = cluster.followed(&Query::all(&self.resource)) else { return false };
        let earlier = std::mem::replace(&mut self.stored, found.first().and_then(parsed));
        let Some(stored) = &self.stored else {
            self.is_shared = false;
            if earlier.is_some() {
                report_missing(&self.name);
            }
            return false;
        };
        let host = self.host.as_deref();
        let is_unchanged = earlier.is_some_and(|earlier| earlier["data"] == stored["data"]);
        let is_in_hand = self.newest.is_in(&stored["data"]);
        if is_unchanged && is_in_hand && !self.newest.is_due(unix_now()) {
            return false;
        }
        match Identity::of_data(&stored["data"], host.is_some())
            .filter(|own| !own.is_due(unix_now()))
        {
            // A replica that wants another host renews the Secret only at its start, or two such
            // replicas would take turns without end.
            Some(identity) if is_in_hand || !identity.is_for(host) => {}
            Some(identity) => {
                self.newest = Arc::new(identity);
                return true;
            }
            None if Instant::now() < self.next_write => {}
            None => {
                if let Err(cause) = fill(cluster, &self.resource, stored, host) {
                    tracing::error!(secret = self.name, %cause, "cannot renew the Secret");
                    self.next_write = Instant::now() + PAUSE_AFTER_FAILURE;
                }
            }
        }
        false
    }

    /// Whether the Secret has the identity that this replica uses or is turning to.
    pub(super) fn is_current(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| self.newest.is_in(&stored["data"]))
            && !self.newest.is_due(unix_now())
    }

    /// Turns to the newest identity. Call this once the API servers trust its authority.
    pub(super) fn use_newest(&mut self) {
        self.in_use = Arc::clone(&self.newest);
        self.is_shared =
            self.stored.as_ref().is_some_and(|stored| self.in_use.is_in(&stored["data"]));
        if let Some((own, newest)) = self.certificate.as_ref().zip(self.newest.certificate.clone())
        {
            own.offer(newest);
        }
    }

    /// What the webhooks must carry at this time.
    pub(super) fn credentials(&self, now: u64) -> Result<Credentials, ErrorStack> {
        let serving = self.certificate.as_ref().map(|own| own.serving());
        let mut authorities = Vec::new();
        for certificate in
            serving.iter().chain(&self.in_use.certificate).chain(&self.newest.certificate)
        {
            authorities
                .push(String::from_utf8_lossy(&certificate.authority.to_pem()?).into_owned());
        }
        // No other replica could foresee the tokens of a key that is not in the Secret. The token of
        // hour 0 gives way to any that is registered.
        let hour = if self.is_shared { now / HOUR } else { 0 };
        Ok(Credentials { token: Some(self.in_use.token(hour)?), authorities })
    }

    /// The tokens that any replica may write into the webhooks about this time.
    pub(super) fn tokens(&self, now: u64) -> Result<Vec<Token>, ErrorStack> {
        let hours = now.saturating_sub(CLOCK_SKEW) / HOUR..=now / HOUR + 1;
        let hours = hours.chain((!self.is_shared).then_some(0));
        hours.flat_map(|hour| [self.in_use.token(hour), self.newest.token(hour)]).collect()
    }

    /// Sends a dry run that the ping's webhook matches, and returns whether Doorward answered it.
    /// Without the Secret there is nothing to send, and the answer is taken for granted.
    pub(super) fn ping(&self, cluster: &Cluster) -> Result<bool, ApiError> {
        let Some(mut secret) = self.stored.clone() else { return Ok(true) };
        secret["metadata"]["labels"][PING_LABEL] = "true".into();
        match cluster.write(Write::DryRun, &self.resource, &secret) {
            Err(ApiError::Refused(PING_STATUS, _)) => Ok(true),
            Ok(()) | Err(ApiError::Refused(409, _)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn parsed(object: &StoredObject) -> Option<Value> {
    serde_json::from_str(object.json().raw()).ok()
}

fn report_missing(secret: &str) {
    tracing::error!(
        secret,
        "the Secret does not exist, so replicas cannot share their keys; apply the chart or the manifests again"
    );
}

/// Writes a new identity into the Secret, unless another replica is faster.
fn fill(
    cluster: &Cluster,
    resource: &Resource,
    stored: &Value,
    host: Option<&str>,
) -> Result<(), Box<dyn Error>> {
    let mut secret = stored.clone();
    secret["data"] = Identity::new(host, unix_now())?.to_data()?;
    match cluster.write(Write::Update, resource, &secret) {
        Ok(()) => tracing::info!(certificate = host, "made new keys"),
        Err(ApiError::Refused(409, _)) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
