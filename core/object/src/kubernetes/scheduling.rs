//! Where a pod may run: affinity, and spreading over topology.

use std::collections::HashSet;

use super::Check::{self, All, Each, IfSet, Int, Is, NotEmpty, Object, Present, Req, With};
use super::Form::OneOf;
use super::names::{LABEL, LABEL_VALUE, QUALIFIED_NAME, SUBDOMAIN};
use super::selector::SELECTOR;
use crate::field::{FaultKind, Field};

pub(super) const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub(super) const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const WEIGHT: (&str, Check) = ("weight", Int(1, 100));

pub(super) const AFFINITY: Check = Object(&[
    (
        "nodeAffinity",
        Object(&[
            (REQUIRED, NODE_SELECTOR),
            (PREFERRED, Each(&Object(&[WEIGHT, ("preference", NODE_TERM)]))),
        ]),
    ),
    ("podAffinity", POD_AFFINITY),
    ("podAntiAffinity", POD_AFFINITY),
]);

pub(super) const NODE_SELECTOR: Check = Object(&[(
    "nodeSelectorTerms",
    All(&[
        NotEmpty,
        Each(&All(&[NODE_TERM, Object(&[("matchExpressions", Each(&LABEL_VALUES))])])),
    ]),
)]);

/// Only a required term must have values that a label can have.
const LABEL_VALUES: Check = Object(&[("values", Each(&Is(LABEL_VALUE)))]);

const NODE_TERM: Check = Object(&[
    (
        "matchExpressions",
        Each(&All(&[Object(&[("key", Is(QUALIFIED_NAME))]), With(node_operator)])),
    ),
    (
        "matchFields",
        Each(&Object(&[
            ("key", Is(OneOf(&["metadata.name"]))),
            ("operator", Is(OneOf(&["In", "NotIn"]))),
            ("values", All(&[NotEmpty, Check::AtMost(1), Each(&Is(SUBDOMAIN))])),
        ])),
    ),
]);

const POD_AFFINITY: Check = Object(&[
    (REQUIRED, Each(&POD_TERM)),
    (PREFERRED, Each(&Object(&[WEIGHT, ("podAffinityTerm", POD_TERM)]))),
]);

const POD_TERM: Check = All(&[
    Object(&[
        ("labelSelector", SELECTOR),
        ("namespaceSelector", SELECTOR),
        ("namespaces", Each(&Is(LABEL))),
        ("topologyKey", Is(QUALIFIED_NAME)),
    ]),
    With(label_keys),
]);

const POLICY: Check = IfSet(&Is(OneOf(&["Honor", "Ignore"])));

pub(super) const SPREAD: Check = All(&[
    Each(&All(&[
        Object(&[
            ("maxSkew", Check::POSITIVE),
            ("topologyKey", Req),
            ("whenUnsatisfiable", Is(OneOf(&["DoNotSchedule", "ScheduleAnyway"]))),
            ("minDomains", IfSet(&Check::POSITIVE)),
            ("nodeAffinityPolicy", POLICY),
            ("nodeTaintsPolicy", POLICY),
            ("labelSelector", SELECTOR),
        ]),
        With(label_keys),
    ])),
    With(constraints_agree),
]);

fn node_operator(requirement: Field<'_>) {
    let operator = requirement.get("operator");
    let values = requirement.get("values");
    Is(OneOf(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])).apply(operator);
    let needs = match (&*operator.text(), values.items().count()) {
        ("In" | "NotIn", 0) => "needs an entry",
        ("Exists" | "DoesNotExist", 1..) => "must be empty",
        ("Gt" | "Lt", 0 | 2..) => "needs exactly one entry",
        _ => return,
    };
    values.invalid(format_args!("{needs}, since the operator is {}", operator.text()));
}

/// The API server has by now added a requirement to a pod's selector for each of its label keys,
/// so a key that the author also wrote there is in it twice.
fn label_keys(term: Field<'_>) {
    let selector = term.get("labelSelector");
    let matching = term.get("matchLabelKeys");
    let mismatching = term.get("mismatchLabelKeys");
    for keys in [matching, mismatching].into_iter().filter(|keys| keys.is_set()) {
        Each(&Is(QUALIFIED_NAME)).apply(keys);
        Present.apply(selector);
    }
    if !matching.is_set() {
        return;
    }
    let mut seen =
        HashSet::<_>::from_iter(selector.get("matchLabels").entries().map(|(key, _)| key));
    let expressions =
        selector.get("matchExpressions").items().map(|requirement| requirement.get("key").text());
    let repeated = HashSet::<_>::from_iter(expressions.filter(|key| !seen.insert(key.clone())));
    let mismatched = HashSet::<_>::from_iter(mismatching.items().map(Field::text));
    for key in matching.items() {
        if mismatched.contains(&key.text()) {
            key.invalid("is also among the mismatchLabelKeys");
        } else if repeated.contains(&key.text()) {
            key.invalid("is also a key of the labelSelector");
        }
    }
}

fn constraints_agree(constraints: Field<'_>) {
    let mut seen = HashSet::new();
    for constraint in constraints.items() {
        let key = constraint.get("topologyKey");
        let action = constraint.get("whenUnsatisfiable").text();
        if action != "DoNotSchedule" {
            constraint.get("minDomains").forbid("needs whenUnsatisfiable to be DoNotSchedule");
        }
        if !seen.insert((key.text(), action)) {
            key.fault(FaultKind::Duplicate, "is already used with the same whenUnsatisfiable");
        }
    }
}
