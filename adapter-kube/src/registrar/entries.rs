//! The entries of a managed configuration, and how they are widened to cover a replica's policies.

use doorward_engine::policy::Phase;
use doorward_engine::registration::{NARROWING_CONDITIONS, Share, Webhook, widened_selector};
use serde::Deserialize;
use serde_json::{Value, json};

use super::address::{Credentials, authorities_of, route_of};
use crate::registration::{ANCHOR, MANAGED, managed_name, webhook_object};

fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

pub(super) fn has_rules(entry: &Value) -> bool {
    entry["rules"].as_array().is_some_and(|rules| !rules.is_empty())
}

pub(super) fn is_anchor(entry: &Value) -> bool {
    name_of(entry).split('.').next() == Some(ANCHOR) && !has_rules(entry)
}

/// The name that a server gives an entry of Doorward's, whether it was printed or is managed already.
fn adopted_name(entry: &Value, phase: Phase) -> Option<String> {
    let name = name_of(entry);
    let stem = name.strip_suffix(MANAGED).or(name.strip_suffix(".doorward"))?;
    (stem.ends_with(&format!(".{phase}")) && has_rules(entry)).then(|| format!("{stem}{MANAGED}"))
}

pub(super) fn is_doorwards(entry: &Value, phase: Phase) -> bool {
    adopted_name(entry, phase).is_some()
}

/// The live entries with the anchor's address and these credentials. Their routes, rules and
/// authorities stay, so the replicas that answered them before still can.
pub(super) fn readdressed(
    live: &[Value],
    phase: Phase,
    anchor: &Value,
    credentials: &Credentials,
) -> Vec<Value> {
    let mut all = Vec::new();
    for stored in live {
        let mut entry = stored.clone();
        if let Some((name, route)) = adopted_name(stored, phase).zip(route_of(stored, phase)) {
            let is_superseded =
                name != name_of(stored) && live.iter().any(|other| name_of(other) == name);
            if is_superseded {
                continue;
            }
            entry["name"] = name.into();
            entry["clientConfig"] =
                credentials.beside_those_of(stored).client_config(anchor, phase, route);
            if authorities_of(&entry)
                .iter()
                .all(|authority| authorities_of(stored).contains(authority))
                && let Some(bundle) = stored["clientConfig"].get("caBundle")
            {
                entry["clientConfig"]["caBundle"] = bundle.clone();
            }
        }
        all.push(entry);
    }
    all
}

/// A webhook as the API server stores it.
pub(super) fn entry(
    webhook: &Webhook,
    anchor: &Value,
    credentials: &Credentials,
) -> serde_json::Result<Value> {
    let mut entry = webhook_object(webhook)?;
    entry["name"] = managed_name(webhook).into();
    entry["clientConfig"] = credentials.client_config(anchor, webhook.phase, &webhook.route());
    for rule in entry["rules"].as_array_mut().into_iter().flatten() {
        if rule["scope"].is_null() {
            rule["scope"] = "*".into();
        }
    }
    Ok(entry)
}

/// The bindings that a live entry calls, if it is one of the CEL policies'.
fn share_of(entry: &Value, phase: Phase) -> Option<Share> {
    Share::of_route(route_of(entry, phase)?)
        .map(|(_, share)| share)
        .filter(|_| is_doorwards(entry, phase))
}

/// The live entries with all that `wanted` needs added, or `None` if they lack nothing.
///
/// Every difference is settled in one direction only, so two replicas cannot undo each other's
/// writes. No binding moves to another webhook here. The webhook that has it grows instead.
pub(super) fn widened(
    live: &[Value],
    wanted: &[&Webhook],
    anchor: &Value,
    credentials: &Credentials,
    compares_selectors: bool,
) -> serde_json::Result<Option<Vec<Value>>> {
    let Some(phase) = wanted.first().map(|webhook| webhook.phase) else { return Ok(None) };
    let mut all = Vec::from_iter(live.iter().map(|entry| (entry.clone(), share_of(entry, phase))));
    // Without the webhook for the rest, the others cannot hold every binding.
    if !all.iter().flat_map(|(_, share)| share).any(Share::is_rest) {
        all.retain(|(_, share)| share.is_none());
    }
    let mut added = Vec::new();
    for webhook in wanted {
        let own = entry(webhook, anchor, credentials)?;
        let provisional = provisional(&own);
        let mut is_held = false;
        for (stored, share) in &mut all {
            let holds_it = match share {
                Some(share) => webhook.has_bindings_in(share),
                None => stored["name"] == own["name"] || stored["name"] == provisional["name"],
            };
            is_held |= holds_it;
            // A binding that only advises can wait for a webhook of its own. Here it would make
            // further writes fail during an outage.
            let must_wait = share.is_some()
                && stored["failurePolicy"] == "Fail"
                && own["failurePolicy"] != "Fail";
            if holds_it && !must_wait {
                let own = if stored["name"] == provisional["name"] { &provisional } else { &own };
                widen(stored, own, webhook, compares_selectors)?;
            }
        }
        if !is_held {
            added.push(if webhook.is_safe_before_rollout() { own } else { provisional });
        }
    }
    let all = Vec::from_iter(all.into_iter().map(|(entry, _)| entry).chain(added));
    Ok((all != live).then_some(all))
}

/// The entry for a policy that replicas of another version may not know. Their errors are ignored,
/// and the new replicas' verdicts count from the start.
fn provisional(own: &Value) -> Value {
    let mut entry = own.clone();
    entry["name"] = format!("new.{}", name_of(own)).into();
    entry["failurePolicy"] = "Ignore".into();
    entry
}

fn widen(
    stored: &mut Value,
    own: &Value,
    webhook: &Webhook,
    compares_selectors: bool,
) -> serde_json::Result<()> {
    let mut rules = stored["rules"].as_array().cloned().unwrap_or_default();
    let own_rules = own["rules"].as_array().into_iter().flatten();
    let lacking = Vec::from_iter(own_rules.filter(|rule| !rules.contains(rule)));
    if !lacking.is_empty() {
        rules.extend(lacking.into_iter().cloned());
        // A wildcard rule must never stand without the conditions that spare vital writes.
        let joined = webhook.with_rules(&json!(rules))?;
        stored["matchConditions"] = webhook_object(&joined)?["matchConditions"].take();
        stored["rules"] = rules.into();
    }
    // Another replica's condition may leave out a request that a policy needs here.
    if let Some(conditions) = stored.get_mut("matchConditions").and_then(Value::as_array_mut) {
        let own = own["matchConditions"].as_array().map_or(&[][..], Vec::as_slice);
        let narrows =
            |condition: &Value| NARROWING_CONDITIONS.iter().any(|name| condition["name"] == *name);
        conditions.retain(|stored| !narrows(stored) || own.contains(stored));
    }
    for (member, safer) in [("failurePolicy", "Fail"), ("reinvocationPolicy", "Never")] {
        if own[member] == safer {
            stored[member] = safer.into();
        }
    }
    let selectors = [
        ("namespaceSelector", &webhook.namespace_selector),
        ("objectSelector", &webhook.object_selector),
    ];
    for (member, wanted) in selectors.into_iter().filter(|_| compares_selectors) {
        if let Some(wider) = widened_selector(&Deserialize::deserialize(&stored[member])?, wanted) {
            stored[member] = json!(wider);
        }
    }
    Ok(())
}
