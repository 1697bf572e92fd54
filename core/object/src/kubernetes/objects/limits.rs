//! The objects that limit pods: quotas, limit ranges, priorities and disruption budgets.

use std::collections::BTreeSet;

use num_bigint::{BigInt, Sign};

use crate::field::{FaultKind, Field};
use crate::kubernetes::Check::{self, All, AtMostOne, Each, IfSet, Is, Object, UniqueBy, With};
use crate::kubernetes::Form::{self, Like, OneOf};
use crate::kubernetes::change::Change;
use crate::kubernetes::pod::PREEMPTION_POLICY;
use crate::kubernetes::portion::Portion;
use crate::kubernetes::selector::{OPERATOR, SELECTOR, values_suit_operator};
use crate::kubernetes::{Quantity, names, resources};

const PORTION: Check = With(|portion| {
    Portion::of_whole(portion);
});

pub(super) const BUDGET: Check = Object(&[(
    "spec",
    All(&[
        AtMostOne(&[("minAvailable", PORTION), ("maxUnavailable", PORTION)]),
        Object(&[
            ("selector", SELECTOR),
            ("unhealthyPodEvictionPolicy", IfSet(&Is(OneOf(&["IfHealthyBudget", "AlwaysAllow"])))),
        ]),
    ]),
)]);

pub(super) const PRIORITY_CLASS: Check =
    All(&[Object(&[("preemptionPolicy", PREEMPTION_POLICY)]), With(priority_is_not_reserved)]);

/// The classes that every cluster has.
pub const SYSTEM_PRIORITIES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

fn priority_is_not_reserved(class: Field<'_>) {
    let name = class.get("metadata").get("name");
    let value = class.get("value");
    if !name.text().starts_with("system-") {
        Check::Int(i64::MIN, 1_000_000_000).apply(value);
    } else if !SYSTEM_PRIORITIES.contains(&(&name.text(), value.as_i64().unwrap_or(0))) {
        name.forbid("may not begin with system-");
    }
}

pub(super) fn update_priority_class(class: Change<'_>) {
    class.get("value").keep();
    class.get("preemptionPolicy").keep();
}

const SCOPE: Check = Is(OneOf(&[
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]));

pub(super) const QUOTA: Check = Object(&[(
    "spec",
    All(&[
        Object(&[
            ("hard", With(hard_limits)),
            ("scopes", Each(&SCOPE)),
            ("scopeSelector", Object(&[("matchExpressions", Each(&SCOPE_REQUIREMENT))])),
        ]),
        With(|spec| {
            let selected = spec.get("scopeSelector").get("matchExpressions").items();
            scopes_fit(&Vec::from_iter(spec.get("scopes").items()), spec.get("hard"));
            scopes_fit(
                &Vec::from_iter(selected.map(|requirement| requirement.get("scopeName"))),
                spec.get("hard"),
            );
        }),
    ]),
)]);

const SCOPE_REQUIREMENT: Check = All(&[
    Object(&[("scopeName", SCOPE), ("operator", OPERATOR)]),
    With(values_suit_operator),
    With(|requirement| {
        if !requirement.get("scopeName").text().ends_with("Class") {
            Is(OneOf(&["Exists"])).apply(requirement.get("operator"));
        }
    }),
]);

const COUNTED: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

/// The resource that a quota on requests or limits is about.
fn computed(name: &str) -> &str {
    name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name)
}

fn is_standard(name: &str) -> bool {
    COUNTED.contains(&name)
        || matches!(computed(name), "cpu" | "memory" | "ephemeral-storage")
        || name == "requests.storage"
        || name.strip_prefix("requests.").unwrap_or(name).starts_with("hugepages-")
}

const QUOTA_NAME: Form =
    Like("a resource such as pods or requests.cpu, or a name with a '/'", |name| {
        names::is_qualified_name(name) && (name.contains('/') || is_standard(name))
    });

fn hard_limits(hard: Field<'_>) {
    for (name, field) in hard.entries() {
        QUOTA_NAME.check(field, &name);
        let is_count = COUNTED.contains(&&*name)
            || resources::is_extended(&name) && !name.starts_with("requests.");
        match field.as_quantity() {
            Some(amount) if amount.is_negative() => field.invalid("must not be negative"),
            Some(amount) if is_count && !amount.is_whole() => {
                field.invalid("must be a whole number")
            }
            _ => {}
        }
    }
}

fn scopes_fit(scopes: &[Field<'_>], hard: Field<'_>) {
    let given = BTreeSet::from_iter(scopes.iter().map(|scope| scope.text()));
    let limited =
        Vec::from_iter(hard.entries().map(|(name, _)| name).filter(|name| is_standard(name)));
    for scope in scopes {
        let name = scope.text();
        let covers = |resource: &str| match &*name {
            "BestEffort" => resource == "pods",
            "VolumeAttributesClass" => {
                matches!(resource, "persistentvolumeclaims" | "requests.storage")
            }
            _ => resource == "pods" || matches!(computed(resource), "cpu" | "memory"),
        };
        if let Some(resource) = limited.iter().find(|resource| !covers(resource)) {
            scope.invalid(format_args!("does not apply to {resource}"));
        }
        if let Some(opposite) =
            name.strip_prefix("Not").filter(|opposite| given.contains(*opposite))
        {
            scope.invalid(format_args!("may not be given beside {opposite}"));
        }
    }
}

pub(super) fn update_quota(quota: Change<'_>) {
    let scopes = quota.get("spec").get("scopes");
    let old =
        scopes.old.into_iter().flat_map(|list| list.items()).filter_map(|scope| scope.as_str());
    if BTreeSet::from_iter(scopes.new.items().map(Field::text)) != BTreeSet::from_iter(old) {
        scopes.keep();
    }
}

pub(super) const LIMIT_RANGE: Check =
    Object(&[("spec", Object(&[("limits", All(&[Each(&With(limit)), UniqueBy("type")]))]))]);

const LIMIT_TYPE: Form =
    Like("Container, Pod, PersistentVolumeClaim or a name with a '/'", |name| {
        matches!(name, "Container" | "Pod" | "PersistentVolumeClaim")
            || name.contains('/') && names::is_qualified_name(name)
    });

/// The bounds of a limit, each of which must not be above a later one.
const BOUNDS: [&str; 4] = ["min", "defaultRequest", "default", "max"];

fn limit(limit: Field<'_>) {
    let kind = limit.get("type").text();
    Is(LIMIT_TYPE).apply(limit.get("type"));
    let mut limited = BTreeSet::new();
    for (name, field) in
        BOUNDS.iter().chain(&["maxLimitRequestRatio"]).flat_map(|bound| limit.get(bound).entries())
    {
        match &*kind {
            "Container" | "Pod" => resources::NAME.check(field, &name),
            _ if name == "storage" => {}
            _ => QUOTA_NAME.check(field, &name),
        }
        limited.insert(name.into_owned());
    }
    let storage = |bound| limit.get(bound).key("storage");
    match &*kind {
        "Pod" => {
            for bound in ["default", "defaultRequest"] {
                limit.get(bound).forbid("may not be set for the type Pod");
            }
        }
        "PersistentVolumeClaim" if !storage("min").is_set() && !storage("max").is_set() => {
            limit.fault(FaultKind::Required, "needs storage under min or max");
        }
        _ => {}
    }
    for name in &limited {
        bounds_rise(limit, name);
    }
}

fn bounds_rise(limit: Field<'_>, name: &str) {
    let field = |bound| limit.get(bound).key(name.to_owned());
    let amounts = BOUNDS.map(|bound| field(bound).as_quantity().map(|quantity| quantity.nanos));
    for (place, amount) in amounts.iter().enumerate().filter(|(_, amount)| amount.is_some()) {
        let mut later = BOUNDS.iter().zip(&amounts).skip(place + 1);
        // Where a default is out of bounds, the default is at fault.
        match later.find(|(_, other)| other.is_some() && *other < amount) {
            Some((bound, _)) if place == 0 && *bound != "max" => {
                field(bound).invalid("must not be below min")
            }
            Some((bound, _)) => {
                field(BOUNDS[place]).invalid(format_args!("must not be above {bound}"))
            }
            None => {}
        }
    }
    let [least, request, default, most] = &amounts;
    if !resources::can_be_overcommitted(name) && request.is_some() && request < default {
        field("defaultRequest")
            .invalid("must equal default, since this resource cannot be overcommitted");
    }
    let Some(ratio) = field("maxLimitRequestRatio").as_quantity() else { return };
    let one = Quantity::whole(1).nanos;
    let is_above_quotient = |(least, most): (&BigInt, &BigInt)| {
        let scaled = &ratio.nanos * least;
        let most = most * &one;
        if least.sign() == Sign::Minus { scaled < most } else { scaled > most }
    };
    if ratio.nanos < one {
        field("maxLimitRequestRatio").invalid("must be at least 1");
    } else if least.as_ref().zip(most.as_ref()).is_some_and(is_above_quotient) {
        field("maxLimitRequestRatio").invalid("must not be above max divided by min");
    }
}
