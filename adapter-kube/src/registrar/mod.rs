//! Keeps the webhooks of a managed configuration current.
//!
//! Whoever installs Doorward creates the configuration with one *anchor*: a webhook without rules,
//! which says how the API server reaches Doorward. Every replica then writes its own webhooks beside
//! it, and each write replaces the whole list at once.
//!
//! Replicas may want different rules, during a rollout or while a change reaches them one by one. So
//! a replica adds what it lacks at once, but only *proposes* to take anything away. Any replica that
//! wants something else withdraws the proposal. One that stands for some seconds is carried out. A
//! webhook that another version of the program may not serve fails open until then.
//!
//! Credentials follow the same way. A replica adds its certificate authority at once, and an
//! authority goes by a proposal, so only once no replica needs it.

mod address;
mod entries;
mod proposal;

use std::time::Instant;

use doorward_engine::policy::Phase;
use doorward_engine::registration::Webhook;
use doorward_engine::state::Query;
use doorward_object::schema::{Resource, Watched};
use serde_json::Value;

use crate::{ApiError, Cluster, Write};
use address::token_of;
pub use address::{Credentials, Token};
use entries::{is_anchor, is_doorwards, readdressed};
use proposal::write;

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
        let group = "admissionregistration.k8s.io";
        let plural = kind.to_lowercase() + "s";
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

    /// Call this when a write has failed, so that what it held is written again.
    pub fn forget_write(&mut self) {
        (self.proposal, self.widened_for) = (None, None);
    }
}

#[cfg(test)]
mod tests;
