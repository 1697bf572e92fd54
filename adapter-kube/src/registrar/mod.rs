//! Keeps the webhooks of a managed configuration current.
//!
//! Whoever installs Doorward creates the configuration with one *anchor*: a webhook without rules,
//! which says how the API server reaches Doorward. Every replica then writes its own webhooks beside
//! it, and each write replaces the whole list at once.
//!
//! Replicas may want different rules, during a rollout or while a change reaches them one by one. So
//! a replica adds what it lacks at once, but only *proposes* to take anything away. Any replica that
//! wants something else withdraws the proposal. One that stands for some seconds is carried out. A
//! webhook that another version of the program may not serve is only proposed, too.
//!
//! Credentials follow the same way. A replica adds its certificate authority at once, and an
//! authority goes by a proposal, so only once no replica needs it.

mod address;
mod entries;

use std::time::{Duration, Instant};

use doorward_core::internal::registration::Webhook;
use doorward_core::internal::serve::Phase;
use doorward_core::internal::state::Watched;
use doorward_core::{Query, Resource};
use serde_json::{Value, json};

use crate::registration::managed_name;
use crate::{ApiError, Cluster, Write};
use address::token_of;
pub use address::{Credentials, Token};
use entries::{entry, has_rules, is_anchor, is_doorwards, readdressed, widened};

/// The annotations hold a digest of the webhooks that were last written whole, and of those that a
/// replica proposes.
const SETTLED: &str = "doorward/settled";
const PROPOSED: &str = "doorward/proposed";

/// Several times as long as a replica takes to see a proposal.
const GRACE: Duration = Duration::from_secs(4);

/// How long a replica waits before it repeats a proposal.
const PAUSE: Duration = Duration::from_secs(30);

/// What is known of a managed configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The configuration has not been read.
    Unknown,
    /// It does not exist or has no anchor, so it is left alone.
    Absent,
    /// It waits for the proof that the API server can reach Doorward.
    Unreached,
    /// It has all that this replica needs.
    Current,
    /// It has just been given what this replica needs.
    Updated,
}

/// What a replica wants of the configurations.
pub struct Wanted<'a> {
    /// The webhooks of both phases.
    pub webhooks: &'a [Webhook],
    /// What their entries must carry.
    pub credentials: Credentials,
    /// Whether anything may be taken away. During a rollout, replicas may run that cannot object.
    pub may_narrow: bool,
    /// Doorward's namespace, until a ping has shown that the API server can reach Doorward.
    pub unreached: Option<&'a str>,
}

/// The keeper of one configuration.
pub struct Registrar {
    phase: Phase,
    /// The digest that this replica last proposed, and when.
    proposal: Option<(String, Instant)>,
    /// The configuration's `resourceVersion`, and when this replica first saw it.
    version: Option<(Value, Instant)>,
    /// The digest for which this replica has widened the webhooks since they were last settled.
    widened_for: Option<String>,
    /// The tokens in the configuration, as it last existed.
    tokens: Vec<Token>,
    is_answerable: bool,
}

impl Registrar {
    /// Creates the keeper of this phase's configuration.
    pub fn new(phase: Phase) -> Self {
        Self {
            phase,
            proposal: None,
            version: None,
            widened_for: None,
            tokens: Vec::new(),
            is_answerable: false,
        }
    }

    /// The tokens that the API server may send.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Whether the last step saw that this replica could answer every call from the configuration.
    pub fn is_answerable(&self) -> bool {
        self.is_answerable
    }

    /// Looks at the configuration `name` once, and writes to it if it must. Call this at least once
    /// a second.
    pub fn step(
        &mut self,
        cluster: &Cluster,
        name: &str,
        wanted: &Wanted<'_>,
    ) -> Result<Standing, ApiError> {
        self.is_answerable = false;
        let kind = if self.phase == Phase::Mutate {
            "MutatingWebhookConfiguration"
        } else {
            "ValidatingWebhookConfiguration"
        };
        let (group, plural) = ("admissionregistration.k8s.io", kind.to_lowercase() + "s");
        let resource = Resource::new(group, &["v1"], kind, &plural)
            .watching(Watched { namespace: None, name: Some(name.to_owned()) });
        let Some(found) = cluster.followed(&Query::all(&resource)) else {
            return Ok(Standing::Unknown);
        };
        let Some(stored) = found.first() else {
            self.is_answerable = true;
            return Ok(Standing::Absent);
        };
        let mut object: Value =
            serde_json::from_str(stored.json().raw()).map_err(ApiError::unusable)?;
        let before = object.clone();
        let standing =
            self.revise(&mut object, wanted, Instant::now()).map_err(ApiError::unusable)?;
        if object != before {
            (object["apiVersion"], object["kind"]) = (format!("{group}/v1").into(), kind.into());
            cluster.write(Write::Update, &resource, &object)?;
        }
        Ok(standing)
    }

    fn revise(
        &mut self,
        object: &mut Value,
        wanted: &Wanted<'_>,
        now: Instant,
    ) -> serde_json::Result<Standing> {
        let phase = self.phase;
        let live = object["webhooks"].as_array().cloned().unwrap_or_default();
        let own = Vec::from_iter(live.iter().filter(|entry| is_doorwards(entry, phase)));
        self.tokens = own.iter().filter_map(|entry| token_of(entry, phase)).collect();
        self.is_answerable = own.iter().all(|entry| wanted.credentials.are_met_by(entry, phase));
        let Some(anchor) = live.iter().find(|entry| is_anchor(entry)) else {
            return Ok(Standing::Absent);
        };
        let mut credentials = wanted.credentials.clone();
        credentials.token = self.tokens.iter().chain(&credentials.token).max().cloned();
        let addressed = readdressed(&live, phase, anchor, &credentials);
        if addressed != live {
            // A newer token alone leaves nothing behind that a proposal would have to remove.
            let has_grown = !self.is_answerable
                || addressed.iter().zip(&live).any(|(new, old)| {
                    new["name"] != old["name"]
                        || new["clientConfig"]["caBundle"] != old["clientConfig"]["caBundle"]
                });
            object["webhooks"] = addressed.into();
            if has_grown {
                self.proposal = None;
                write(object, None, None, None);
            }
            return Ok(Standing::Updated);
        }
        self.revise_rules(object, anchor, wanted, &credentials, now)
    }

    /// `credentials` have the newest token, which need not be this replica's.
    fn revise_rules(
        &mut self,
        object: &mut Value,
        anchor: &Value,
        wanted: &Wanted<'_>,
        credentials: &Credentials,
        now: Instant,
    ) -> serde_json::Result<Standing> {
        let mut live = object["webhooks"].as_array().cloned().unwrap_or_default();
        let webhooks =
            Vec::from_iter(wanted.webhooks.iter().filter(|webhook| webhook.phase == self.phase));
        let entries_with = |credentials: &Credentials| {
            let entries = webhooks.iter().map(|webhook| entry(webhook, anchor, credentials));
            entries.collect::<serde_json::Result<Vec<_>>>()
        };
        let has_token = wanted.credentials.token.is_some();
        let without_token = entries_with(&Credentials { token: None, ..credentials.clone() })?;
        let digest = digest_of(&json!([without_token, has_token]));
        let exact = if has_token { entries_with(credentials)? } else { without_token };
        let whole = || Some([anchor].into_iter().chain(&exact).cloned().collect());
        let annotation = |key| object["metadata"]["annotations"][key].as_str().map(str::to_owned);
        let settled = annotation(SETTLED);
        let proposed = annotation(PROPOSED);
        let stood_for = self.age_of(&object["metadata"]["resourceVersion"], now);
        if settled.is_some() {
            self.widened_for = None;
        }
        if proposed.as_ref().is_some_and(|other| *other != digest) {
            write(object, None, settled.as_deref(), None);
            return Ok(Standing::Current);
        }
        let is_settled = settled.as_ref() == Some(&digest);
        let ping = Webhook::ping(self.phase, wanted.unreached.unwrap_or_default());
        let is_ping = |entry: &Value| entry["name"] == managed_name(&ping);
        // Where writes fail without Doorward already, nobody needs a ping to learn of it.
        let fails_closed =
            live.iter().any(|entry| has_rules(entry) && entry["failurePolicy"] == "Fail");
        if wanted.unreached.is_some() && !is_settled && !fails_closed && !exact.is_empty() {
            if !live.iter().any(is_ping) {
                live.push(entry(&ping, anchor, credentials)?);
                object["webhooks"] = live.into();
            }
            return Ok(Standing::Unreached);
        }
        if !exact.is_empty() && live.iter().all(|entry| !has_rules(entry) || is_ping(entry)) {
            write(object, whole(), Some(&digest), None);
            return Ok(Standing::Updated);
        }
        // AKS adds requirements of its own to every selector, and would add them again without end.
        let has_own_selectors = is_settled || self.widened_for.as_ref() == Some(&digest);
        if let Some(wider) = widened(&live, &webhooks, anchor, credentials, !has_own_selectors)? {
            (self.proposal, self.widened_for) = (None, Some(digest));
            write(object, Some(wider), None, None);
            return Ok(Standing::Updated);
        }
        let is_pausing = self
            .proposal
            .as_ref()
            .is_some_and(|(last, time)| *last == digest && now - *time < PAUSE);
        match proposed {
            _ if !wanted.may_narrow => {}
            _ if is_settled && live.len() == exact.len() + 1 => self.proposal = None,
            Some(_) if stood_for >= GRACE => {
                write(object, whole(), Some(&digest), None);
                return Ok(Standing::Updated);
            }
            // The proposal may be that of another replica that wants the same.
            Some(_) => self.proposal = Some((digest, now)),
            None if is_pausing => {}
            None => {
                write(object, None, settled.as_deref(), Some(&digest));
                self.proposal = Some((digest, now));
            }
        }
        Ok(Standing::Current)
    }

    /// How long nobody has written to the configuration. A proposal that is withdrawn and made again
    /// between two looks differs in nothing but this version.
    fn age_of(&mut self, version: &Value, now: Instant) -> Duration {
        self.version.take_if(|it| it.0 != *version);
        now - self.version.get_or_insert_with(|| (version.clone(), now)).1
    }

    /// Call this when a write has failed, so that what it held is written again.
    pub fn forget_write(&mut self) {
        (self.proposal, self.widened_for) = (None, None);
    }
}

fn digest_of(value: &Value) -> String {
    let digest = openssl::sha::sha256(value.to_string().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn write(
    object: &mut Value,
    webhooks: Option<Vec<Value>>,
    settled: Option<&str>,
    proposed: Option<&str>,
) {
    if let Some(webhooks) = webhooks {
        object["webhooks"] = webhooks.into();
    }
    let mut annotations =
        object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    for (key, digest) in [(SETTLED, settled), (PROPOSED, proposed)] {
        match digest {
            Some(digest) => annotations.insert(key.to_owned(), digest.into()),
            None => annotations.remove(key),
        };
    }
    object["metadata"]["annotations"] = annotations.into();
}

#[cfg(test)]
mod tests;
