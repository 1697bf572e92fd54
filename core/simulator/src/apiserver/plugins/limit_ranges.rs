//! The defaults and the bounds of a namespace's LimitRanges.

use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::{Quantity, resources};
use serde_json::Value;

use super::{PluginLookups, READ};
use crate::apiserver::defaults::{child, items, put};

fn ranges(namespace: &str, cluster: &PluginLookups<'_>) -> Vec<StoredObject> {
    cluster.find(&Query::all(&READ.limit_ranges).in_namespace(namespace)).unwrap_or_default()
}

/// The entries of a LimitRange that are about `subject`, such as `Container`.
fn limits_on<'a>(range: &'a StoredObject, subject: &'a str) -> impl Iterator<Item = Json<'a>> {
    let all = range.json().find(&["spec", "limits"]).into_iter().flat_map(Json::items);
    all.filter(move |limit| limit.find_str(&["type"]).as_deref() == Some(subject))
}

pub(super) fn set_defaults(pod: &mut Value, cluster: &PluginLookups<'_>) {
    for range in ranges(pod["metadata"]["namespace"].as_str().unwrap_or_default(), cluster) {
        let mut record = Vec::new();
        for (list, noun) in [("containers", "container"), ("initContainers", "init container")] {
            for container in items(&mut pod["spec"], list) {
                for (source, side) in [("defaultRequest", "requests"), ("default", "limits")] {
                    let defaults =
                        limits_on(&range, "Container").filter_map(|limit| limit.get(source));
                    let set = fill(container, side, defaults.flat_map(Json::members).collect());
                    if !set.is_empty() {
                        let side = side.trim_end_matches('s');
                        let name = container["name"].as_str().unwrap_or_default();
                        record.push(format!("{} {side} for {noun} {name}", set.join(", ")));
                    }
                }
            }
        }
        if !record.is_empty() {
            // Policies can read this annotation, so it has the API server's form.
            let record = format!("LimitRanger plugin set: {}", record.join("; "));
            put(child(child(pod, "metadata"), "annotations"), "kubernetes.io/limit-ranger", || {
                record.into()
            });
        }
    }
}

/// Sets the amounts that a container lacks, and returns their names in order.
fn fill(
    container: &mut Value,
    side: &str,
    defaults: std::collections::BTreeMap<std::borrow::Cow<'_, str>, Json<'_>>,
) -> Vec<String> {
    let mut set = Vec::new();
    for (name, amount) in defaults {
        if container["resources"][side].get(&*name).is_none() {
            put(child(child(container, "resources"), side), &name, || amount.to_tree().into());
            set.push(name.into_owned());
        }
    }
    set
}

/// A request or a limit, and the field at which a fault in it is reported.
type Amount<'a> = (Option<Quantity>, Field<'a>);

pub(super) fn check_pod(pod: Field<'_>, cluster: &PluginLookups<'_>) {
    let spec = pod.get("spec");
    for range in ranges(&pod.get("metadata").get("namespace").text(), cluster) {
        for container in
            ["initContainers", "containers"].into_iter().flat_map(|list| spec.get(list).items())
        {
            check(&range, "Container", true, |side, name| stated(container, side, name));
        }
        check(&range, "Pod", true, |side, name| {
            let own = Some(stated(spec, side, name)).filter(|(amount, _)| amount.is_some());
            own.unwrap_or_else(|| {
                (
                    spec.json().and_then(|spec| resources::total(spec, side, name)),
                    spec.get("containers"),
                )
            })
        });
    }
}

pub(super) fn check_claim(claim: Field<'_>, cluster: &PluginLookups<'_>) {
    for range in ranges(&claim.get("metadata").get("namespace").text(), cluster) {
        check(&range, "PersistentVolumeClaim", false, |_, name| {
            stated(claim.get("spec"), "requests", name)
        });
    }
}

fn stated<'a>(holder: Field<'a>, side: &'static str, name: &str) -> Amount<'a> {
    let field = holder.get("resources").get(side).key(name.to_owned());
    (field.as_quantity(), field)
}

fn check<'a>(
    range: &StoredObject,
    subject: &str,
    has_limits: bool,
    amount: impl Fn(&'static str, &str) -> Amount<'a>,
) {
    let demand = format!("the LimitRange {} requires that each {subject} has", range.name());
    let bounds = |keyword| {
        let all = limits_on(range, subject)
            .filter_map(move |limit| limit.get(keyword))
            .flat_map(Json::members);
        all.filter_map(|(name, bound)| Some((name, Quantity::parse(&bound.as_str()?)?)))
    };
    for (keyword, needed, words) in [("min", "requests", "at least"), ("max", "limits", "at most")]
    {
        for (name, bound) in bounds(keyword) {
            for side in
                ["requests", "limits"].into_iter().filter(|&side| has_limits || side == needed)
            {
                let (given, field) = amount(side, &name);
                let is_beyond = |quantity: &Quantity| {
                    if keyword == "min" {
                        quantity.nanos < bound.nanos
                    } else {
                        quantity.nanos > bound.nanos
                    }
                };
                if given.map_or(side == needed, |quantity| is_beyond(&quantity)) {
                    let what = if has_limits { side.trim_end_matches('s') } else { "request" };
                    field.fault(
                        FaultKind::Refused,
                        format_args!(
                            "{demand} a {what} of {words} {} for {name}",
                            bound.readable()
                        ),
                    );
                }
            }
        }
    }
    for (name, ratio) in bounds("maxLimitRequestRatio").filter(|_| has_limits) {
        let (request, _) = amount("requests", &name);
        let (limit, field) = amount("limits", &name);
        let both = request
            .zip(limit)
            .filter(|(request, limit)| request.is_positive() && limit.is_positive());
        if both.is_none_or(|(request, limit)| {
            limit.millis() * 1000 > request.millis() * ratio.millis()
        }) {
            field.fault(
                FaultKind::Refused,
                format_args!(
                    "{demand} a request for {name}, and a limit of at most {} times that",
                    ratio.readable()
                ),
            );
        }
    }
}
