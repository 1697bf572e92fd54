//! The steps by which a configuration's rules change: the ping, widening, and proposals.

use std::time::{Duration, Instant};

use doorward_engine::registration::Webhook;
use serde_json::{Value, json};

use super::entries::{entry, has_rules, widened};
use super::{Credentials, Registrar, Standing, Wanted};
use crate::registration::managed_name;

/// The annotations hold a digest of the webhooks that were last written whole, and of those that a
/// replica proposes.
const SETTLED: &str = "doorward/settled";
const PROPOSED: &str = "doorward/proposed";

/// Several times as long as a replica takes to see a proposal.
const GRACE: Duration = Duration::from_secs(4);

/// How long a replica waits before it repeats a proposal.
const PAUSE: Duration = Duration::from_secs(30);

impl Registrar {
    /// `credentials` have the newest token, which need not be this replica's.
    pub(super) fn revise_rules(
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
            // The proposal may come from another replica that wants the same registration.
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
        self.version.take_if(|(seen, _)| *seen != *version);
        now - self.version.get_or_insert_with(|| (version.clone(), now)).1
    }
}

fn digest_of(value: &Value) -> String {
    let digest = openssl::sha::sha256(value.to_string().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn write(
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
