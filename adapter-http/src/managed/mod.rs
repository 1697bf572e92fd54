//! The thread behind the setting `registration.managed`. It keeps the webhooks and the credentials
//! in them current, and says when the replica can answer their calls.

mod identity;
mod plurals;
mod rollout;
mod secret;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{io, thread};

use doorward_engine::policy::Phase;
use doorward_engine::registration::{MissingPermission, missing_permissions};
use doorward_engine::settings::Managed;
use doorward_kube::registrar::{Credentials, Registrar, Standing, Token, Wanted};
use doorward_kube::{ApiError, Cluster};

use crate::configuration::Served;
use crate::tls::OwnCertificate;
use crate::{Flags, Shared};
pub(crate) use identity::Certificate;
use plurals::Plurals;
use rollout::Rollout;
use secret::{Secret, unix_now};

const INTERVAL: Duration = Duration::from_millis(250);

/// How long to wait after a write was refused for another reason than a conflict.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// How long API servers and the other replicas may take to see a change that this replica has seen.
const PROPAGATION: Duration = Duration::from_secs(3);

/// How long a token is accepted once it has left the webhooks. That outlasts any call.
const TOKEN_AFTERLIFE: Duration = Duration::from_secs(60);

/// How long pings may fail before that is logged, and then between two such lines.
const UNREACHED_FOR: Duration = Duration::from_secs(20);

pub(crate) struct Manager {
    secret: Option<Secret>,
    /// The certificate of `--managed-certificate`.
    pub certificate: Option<Arc<OwnCertificate>>,
    phases: [PhaseState; 2],
    rollout: Rollout,
    /// Its thread starts with the first guessed plural.
    plurals: Option<Arc<Plurals>>,
    /// The tokens that the webhooks have had lately, each with when it was last there.
    registered_tokens: BTreeMap<Token, Instant>,
    answerable_since: Option<Instant>,
    /// When the policies' permissions were last tried, and one that was missing.
    permission: Option<(Instant, Option<MissingPermission>)>,
    is_reached: bool,
    unreached_since: Option<Instant>,
}

struct PhaseState {
    phase: Phase,
    registrar: Registrar,
    last: Result<Standing, String>,
}

impl Manager {
    /// Gets the replica's credentials. A server that may not write keeps to credentials of its own,
    /// which no caller has.
    pub fn new(served: &Served, flags: &Flags) -> Result<Self, Box<dyn Error>> {
        let host = flags.managed_certificate.as_deref();
        let managed = served.settings.managed_registration();
        let name = managed
            .as_ref()
            .and_then(|managed| Some((&managed.namespace, managed.secret.as_ref()?)));
        let (secret, certificate) = match name.zip(served.cluster.as_ref()) {
            None if host.is_some() => {
                return Err("--managed-certificate needs the settings registration.managed and registration.secret".into());
            }
            None => (None, None),
            Some(((namespace, name), cluster)) if flags.writes() => {
                let secret = Secret::open(cluster, namespace, name, host)?;
                let certificate = secret.certificate.clone();
                (Some(secret), certificate)
            }
            Some(_) if flags.answers_reviews() => {
                return Err("--read-only keeps the server from registering its credentials; leave out the flag, or registration.secret".into());
            }
            Some(_) => {
                let certificate =
                    host.map(|host| Certificate::new(host, unix_now())).transpose()?;
                (None, certificate.map(Arc::new).map(OwnCertificate::new))
            }
        };
        Ok(Self {
            phases: Phase::ALL.map(|phase| PhaseState {
                phase,
                registrar: Registrar::new(phase),
                last: Ok(Standing::Unknown),
            }),
            rollout: Rollout::new(flags.shutdown_delay),
            plurals: None,
            registered_tokens: BTreeMap::new(),
            answerable_since: None,
            permission: None,
            is_reached: secret.is_none(),
            unreached_since: None,
            secret,
            certificate,
        })
    }

    /// Whether the replica must not get calls before the webhooks have its credentials.
    pub fn delays_readiness(&self) -> bool {
        self.secret.is_some()
    }

    pub fn start(mut self, shared: Arc<Shared>) -> io::Result<()> {
        let keep = move || {
            loop {
                let pause = self.step(&shared).unwrap_or_else(|cause| {
                    tracing::error!(%cause, "cannot update the webhooks");
                    PAUSE_AFTER_FAILURE
                });
                thread::sleep(pause);
            }
        };
        thread::Builder::new().name("doorward-register".to_owned()).spawn(keep).map(drop)
    }

    /// Looks at everything once, and returns how long to wait before the next look.
    fn step(&mut self, shared: &Arc<Shared>) -> Result<Duration, Box<dyn Error>> {
        let served = shared.served.get();
        let Some((cluster, managed)) =
            served.cluster.as_ref().zip(served.settings.managed_registration())
        else {
            shared.metrics.registration.replace([]);
            return Ok(4 * INTERVAL);
        };
        let mut credentials = Credentials::default();
        if let Some(secret) = &mut self.secret {
            if secret.refresh(cluster) {
                self.answerable_since = None;
            }
            shared.metrics.secret_current.replace([(Vec::new(), secret.is_current().into())]);
            credentials = secret.credentials(unix_now())?;
            credentials.token.take_if(|_| !served.gateway.requires_issued_tokens());
        }
        self.publish_tokens(shared)?;
        if self.plurals.is_none()
            && served.webhooks.iter().any(|webhook| webhook.guessed_kinds().next().is_some())
        {
            self.plurals = Some(Plurals::start(Arc::clone(shared))?);
        }
        let completed = self.plurals.as_ref().map(|plurals| plurals.complete(&served.webhooks));
        let (webhooks, is_complete) = match &completed {
            Some((webhooks, is_complete)) => (webhooks, *is_complete),
            None => (&served.webhooks, true),
        };
        let wanted = Wanted {
            webhooks,
            credentials,
            may_narrow: self.rollout.is_over(cluster, &managed) && is_complete,
            unreached: (!self.is_reached).then_some(&managed.namespace),
        };
        for phase in &mut self.phases {
            phase.step(cluster, &managed, &wanted);
        }
        self.publish_tokens(shared)?;
        let lacks_permission = !shared.is_registered.load(Ordering::Relaxed)
            && self.lacks_permission(&served, cluster);
        self.note_answerable(shared, lacks_permission);
        if shared.is_ready() {
            self.ping(cluster)?;
        }
        shared.metrics.registration.replace(self.phases.iter().map(
            |PhaseState { phase, last, .. }| {
                let is_current = matches!(last, Ok(Standing::Current | Standing::Updated));
                (vec![("phase", phase.to_string())], is_current.into())
            },
        ));
        Ok(if self.phases.iter().any(|phase| phase.last.is_err()) {
            PAUSE_AFTER_FAILURE
        } else {
            INTERVAL
        })
    }

    /// A token stays valid while the webhooks have it, so a failure to replace it fails no call.
    fn publish_tokens(&mut self, shared: &Shared) -> Result<(), Box<dyn Error>> {
        let Some(secret) = &self.secret else { return Ok(()) };
        let registered = self.phases.iter().flat_map(|phase| phase.registrar.tokens());
        self.registered_tokens.extend(registered.map(|token| (token.clone(), Instant::now())));
        self.registered_tokens.retain(|_, last_seen| last_seen.elapsed() < TOKEN_AFTERLIFE);
        let mut tokens = secret.tokens(unix_now())?;
        tokens.extend(self.registered_tokens.keys().cloned());
        tokens.sort();
        tokens.dedup();
        shared.tokens.replace(tokens.iter().map(Token::to_string).collect());
        Ok(())
    }

    /// Whether a new release or revision would deny writes for want of a permission. A replica that
    /// only restarts does not ask, because being unready would then make matters worse.
    fn lacks_permission(&mut self, served: &Served, cluster: &Cluster) -> bool {
        let is_new = self.rollout.is_under_way()
            || self.phases.iter().any(|phase| phase.last == Ok(Standing::Unreached));
        if !is_new {
            return false;
        }
        if self.permission.as_ref().is_none_or(|(asked, _)| asked.elapsed() > PAUSE_AFTER_FAILURE) {
            let all = missing_permissions(served.gateway.engine(), cluster);
            let missing = all.into_iter().find(|permission| permission.blocks_writes);
            let earlier = self.permission.take().and_then(|(_, earlier)| earlier);
            if let Some(cause) = missing.as_ref().filter(|_| missing != earlier) {
                tracing::error!(%cause, "not ready, because a policy would deny every write that it matches");
            }
            self.permission = Some((Instant::now(), missing));
        }
        self.permission.as_ref().is_some_and(|(_, missing)| missing.is_some())
    }

    fn note_answerable(&mut self, shared: &Shared, lacks_permission: bool) {
        if lacks_permission || !self.phases.iter().all(|phase| phase.registrar.is_answerable()) {
            self.answerable_since = None;
        } else if self.answerable_since.get_or_insert_with(Instant::now).elapsed() >= PROPAGATION {
            shared.is_registered.store(true, Ordering::Relaxed);
            if let Some(secret) = &mut self.secret {
                secret.use_newest();
            }
        }
    }

    fn ping(&mut self, cluster: &Cluster) -> Result<(), ApiError> {
        let is_awaited = self.phases.iter().any(|phase| phase.last == Ok(Standing::Unreached));
        let Some(secret) = self.secret.as_ref().filter(|_| is_awaited) else { return Ok(()) };
        self.is_reached = secret.ping(cluster)?;
        let since = self.unreached_since.get_or_insert_with(Instant::now);
        if !self.is_reached && since.elapsed() > UNREACHED_FOR {
            *since = Instant::now();
            tracing::error!(
                "the API server cannot reach Doorward, so the webhooks are not registered; look at the Service, and at firewalls and NetworkPolicies on its port"
            );
        }
        Ok(())
    }
}

impl PhaseState {
    fn step(&mut self, cluster: &Cluster, managed: &Managed, wanted: &Wanted<'_>) {
        let name = managed.name.as_str();
        let now = self.registrar.step(cluster, name, wanted);
        if now.is_err() {
            self.registrar.forget_write();
        }
        // Another replica was faster, and the watch will bring its write.
        if matches!(now, Err(ApiError::Refused(409, _))) {
            return;
        }
        let phase = self.phase.as_str();
        let now = now.map_err(|error| error.to_string());
        match &now {
            Ok(Standing::Updated) => tracing::info!(phase, name, "updated the webhooks"),
            _ if now == self.last => {}
            Ok(Standing::Absent) => tracing::warn!(
                phase,
                name,
                "no webhook configuration of this name has an anchor, so nothing is registered"
            ),
            Err(cause) => tracing::error!(phase, name, cause, "cannot update the webhooks"),
            Ok(_) => {}
        }
        self.last = now;
    }
}
