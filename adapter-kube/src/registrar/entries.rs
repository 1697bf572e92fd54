//! The entries of a managed configuration, and how they are widened to cover a replica's policies.

use doorward_core::internal::registration::{Share, Webhook, widened_selector};
use doorward_core::internal::serve::Phase;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::registration::{ANCHOR, webhook_object};

/// The names differ from those of a webhook that the chart writes, so that Helm never takes one of
/// these for its own.
const MANAGED: &str = ".managed.doorward";

pub(super) fn is_managed(entry: &Value) -> bool {
    entry["name"].as_str().is_some_and(|name| name.ends_with(MANAGED))
}

/// A webhook as the API server stores it, with the anchor's address.
pub(super) fn entry(webhook: &Webhook, anchor: &Value) -> serde_json::Result<Value> {
    let mut entry = webhook_object(webhook)?;
    entry["name"] = format!("{}.{}{MANAGED}", webhook.name, webhook.phase).into();
    entry["clientConfig"] = anchor["clientConfig"].clone();
    for pointer in ["/clientConfig/service/path", "/clientConfig/url"] {
        if let Some(Value::String(address)) = entry.pointer_mut(pointer) {
            let base = address.trim_end_matches(&format!("/{}/{ANCHOR}", webhook.phase));
            *address = format!("{base}{}", webhook.route());
        }
    }
    for rule in entry["rules"].as_array_mut().into_iter().flatten() {
        if rule["scope"].is_null() {
            rule["scope"] = "*".into();
        }
    }
    Ok(entry)
}

/// The bindings that a live entry calls, if it is one of the CEL policies'.
fn share_of(entry: &Value, phase: Phase) -> Option<Share> {
    let client = &entry["clientConfig"];
    let address = client["url"].as_str().or(client["service"]["path"].as_str())?;
    let route = &address[address.rfind(&format!("/{phase}/"))?..];
    Share::of_route(route).map(|(_, share)| share).filter(|_| is_managed(entry))
}

/// The live entries with all that `wanted` needs added, or `None` if they lack nothing.
///
/// Every difference is settled in one direction only, so two replicas cannot undo each other's
/// writes. No binding moves to another webhook here. The webhook that has it grows instead.
pub(super) fn widened(
    live: &[Value],
    wanted: &[&Webhook],
    anchor: &Value,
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
        let own = entry(webhook, anchor)?;
        let mut is_held = false;
        for (stored, share) in &mut all {
            let holds_it = match share {
                Some(share) => webhook.has_bindings_in(share),
                None => stored["name"] == own["name"],
            };
            if holds_it {
                widen(stored, &own, webhook, compares_selectors)?;
                is_held = true;
            }
        }
        if !is_held && webhook.is_safe_before_rollout() {
            added.push(own);
        }
    }
    let all = Vec::from_iter(all.into_iter().map(|(entry, _)| entry).chain(added));
    Ok((all != live).then_some(all))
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
