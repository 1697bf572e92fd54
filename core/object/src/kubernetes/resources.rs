//! The requests, limits and claims of a container, and those of a whole pod.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use num_bigint::BigInt;

use super::Check::{self, All, Each, Is, Object, Opt, With};
use super::Form::{self, Like};
use super::Quantity;
use super::names::{self, LABEL};
use crate::field::{FaultKind, Field};
use crate::json::Json;

pub(super) const RESOURCES: Check = All(&[
    With(requests_and_limits),
    Object(&[(
        "claims",
        All(&[Each(&Object(&[("name", Is(LABEL)), ("request", Opt(LABEL))])), With(claims_differ)]),
    )]),
]);

const HUGE_PAGES: &str = "hugepages-";

/// The name of a resource in a container's requests or limits.
pub const NAME: Form = Like(
    "cpu, memory, ephemeral-storage, hugepages-<size> or a name with a domain, such as example.com/gpu",
    |name| {
        let is_standard =
            matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with(HUGE_PAGES);
        // A quota on an extended resource is named by putting `requests.` before it.
        let has_quota_name = || {
            !name.starts_with("requests.") && names::is_qualified_name(&format!("requests.{name}"))
        };
        names::is_qualified_name(name)
            && if is_extended(name) { has_quota_name() } else { is_standard || name.contains('/') }
    },
);

pub(crate) fn can_be_overcommitted(name: &str) -> bool {
    !is_extended(name) && !name.starts_with(HUGE_PAGES)
}

pub(super) fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// Checks one map, and returns its entries with their amounts, rounded to thousandths.
fn amounts(map: Field<'_>) -> Vec<(Cow<'_, str>, Field<'_>, Option<Quantity>)> {
    let entries = map.entries().map(|(name, field)| {
        NAME.check(field, &name);
        let amount = if field.is_set() { field.as_quantity() } else { Some(Quantity::whole(0)) };
        if let Some(problem) = amount.as_ref().and_then(|amount| problem_with(&name, amount)) {
            field.invalid(problem);
        }
        (name, field, amount.map(Quantity::rounded_to_millis))
    });
    entries.collect()
}

fn problem_with(name: &str, amount: &Quantity) -> Option<&'static str> {
    if amount.is_negative() {
        return Some("must not be negative");
    }
    if is_extended(name) && !amount.is_whole() {
        return Some("must be a whole number");
    }
    let page = Quantity::parse(name.strip_prefix(HUGE_PAGES)?);
    match page.filter(|page| page.is_positive() && page.is_whole()) {
        Some(page) => (amount.units() % page.units() != BigInt::ZERO)
            .then_some("must be a multiple of the page size"),
        None => Some("has no valid page size in its name"),
    }
}

fn requests_and_limits(resources: Field<'_>) {
    let limits = amounts(resources.get("limits"));
    let requests = amounts(resources.get("requests"));
    let limit_of: HashMap<_, _> = limits.iter().map(|(name, _, limit)| (name, limit)).collect();
    for (name, field, request) in &requests {
        let is_exact = !can_be_overcommitted(name);
        match (request, limit_of.get(name)) {
            (Some(request), Some(Some(limit))) if is_exact && request.nanos != limit.nanos => {
                field.invalid("must equal its limit")
            }
            (Some(request), Some(Some(limit))) if request.nanos > limit.nanos => {
                field.invalid(format_args!("must not be above its limit of {}", limit.readable()))
            }
            (_, None) if is_exact => resources.get("limits").absent_key(name).fault(
                FaultKind::Required,
                "is required, since this resource cannot be overcommitted",
            ),
            _ => {}
        }
    }
    check_huge_pages_have_company(
        resources,
        limits.iter().chain(&requests).map(|(name, ..)| &**name),
    );
}

/// Reports claims that overlap. An entry with no `request` takes the whole claim, so it overlaps
/// every other entry of the same name.
fn claims_differ(claims: Field<'_>) {
    let mut requests_of: HashMap<_, HashSet<_>> = HashMap::new();
    for claim in claims.items().filter(|claim| !claim.get("name").text().is_empty()) {
        let taken = requests_of.entry(claim.get("name").text()).or_default();
        let request = claim.get("request").text();
        if taken.contains("") || request.is_empty() && !taken.is_empty() || taken.contains(&request)
        {
            claim.fault(FaultKind::Duplicate, "overlaps an earlier claim of the same name");
        }
        taken.insert(request);
    }
}

pub(super) fn overhead(overhead: Field<'_>) {
    let amounts = amounts(overhead);
    check_huge_pages_have_company(overhead, amounts.iter().map(|(name, ..)| &**name));
}

fn check_huge_pages_have_company<'a>(
    at: Field<'_>,
    mut names: impl Iterator<Item = &'a str> + Clone,
) {
    if names.clone().any(|name| name.starts_with(HUGE_PAGES))
        && !names.any(|name| matches!(name, "cpu" | "memory"))
    {
        at.forbid("needs cpu or memory beside huge pages");
    }
}

/// Whether a pod may state this resource for all of its containers together.
pub fn is_pod_level(name: &str) -> bool {
    matches!(name, "cpu" | "memory") || name.starts_with(HUGE_PAGES)
}

/// Checks `spec.resources` of a pod, alone and against the resources of the containers.
pub(super) fn check_pod_level(spec: Field<'_>) {
    let (Some(own), Some(pod)) = (spec.get("resources").if_set(), spec.json()) else { return };
    requests_and_limits(own);
    own.get("claims").forbid("may be set only on a container");
    for side in ["requests", "limits"] {
        for (name, field) in own.get(side).entries() {
            let Some(amount) = field.as_quantity() else { continue };
            let must_cover_all = side == "requests" || name.starts_with(HUGE_PAGES);
            if !is_pod_level(&name) {
                field.fault(
                    FaultKind::NotSupported,
                    "is not supported for a whole pod; use cpu, memory or huge pages",
                );
            } else if let Some(total) =
                total(pod, side, &name).filter(|sum| must_cover_all && sum.nanos > amount.nanos)
            {
                field.invalid(format_args!(
                    "must be at least {}, which the containers need together",
                    total.readable()
                ));
            }
        }
    }
    for container in spec.get("containers").items() {
        for (name, limit) in container.get("resources").get("limits").entries() {
            let most = own.get("limits").key(name.into_owned()).as_quantity();
            if limit.as_quantity().zip(most).is_some_and(|(limit, most)| limit.nanos > most.nanos) {
                limit.invalid("must not be above the limit of the pod");
            }
        }
    }
}

/// The most that the containers of a pod need of a resource at any one time. `side` is `requests`
/// or `limits`. Returns `None` if no container states the resource.
pub fn total(spec: Json<'_>, side: &str, name: &str) -> Option<Quantity> {
    let amount =
        |container: Json<'_>| Quantity::parse(&container.find_str(&["resources", side, name])?);
    let plus = |sum: Option<Quantity>, more: Option<Quantity>| match (sum, more) {
        (Some(sum), Some(more)) => Some(Quantity { nanos: sum.nanos + more.nanos, ..sum }),
        (sum, more) => sum.or(more),
    };
    let list = |name| spec.get(name).into_iter().flat_map(Json::items);
    // A sidecar keeps running, so it counts beside all containers that start after it.
    let mut sidecars = None;
    let mut peaks = Vec::new();
    for container in list("initContainers") {
        let running = plus(sidecars.clone(), amount(container));
        if container.find_str(&["restartPolicy"]).as_deref() == Some("Always") {
            sidecars.clone_from(&running);
        }
        peaks.extend(running);
    }
    peaks.extend(list("containers").map(amount).fold(sidecars, plus));
    peaks.into_iter().max_by(|left, right| left.nanos.cmp(&right.nanos))
}
