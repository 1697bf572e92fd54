//! FlowSchemas and PriorityLevelConfigurations.

use serde_json::{Value, json};

use crate::field::{FaultKind, Field};
use crate::json::Document;
use crate::kubernetes::Check::{self, All, Each, Int, Is, NotEmpty, Object, Present, Req, With};
use crate::kubernetes::Form::{self, Like, OneOf};
use crate::kubernetes::change::Change;
use crate::kubernetes::names::{self, LABEL, SUBDOMAIN};

/// Every cluster has a schema and a level of each of these names.
const EXEMPT: &str = "exempt";
const CATCH_ALL: &str = "catch-all";

const IS_FIXED: &str = "must keep the value that Kubernetes gives it in the object of this name";

/// The API server deals a flow's queues from a hash of this many bits.
const HASH_BITS: f64 = 60.0;

pub(super) const SCHEMA: Check = Object(&[(
    "spec",
    Object(&[
        ("distinguisherMethod", Object(&[("type", Is(OneOf(&["ByUser", "ByNamespace"])))])),
        ("matchingPrecedence", Int(1, 10_000)),
        ("priorityLevelConfiguration", Object(&[("name", Is(SUBDOMAIN))])),
        ("rules", Each(&RULE)),
    ]),
)]);

const RULE: Check = All(&[
    Object(&[
        ("subjects", All(&[NotEmpty, Each(&With(subject))])),
        ("resourceRules", Each(&RESOURCE_RULE)),
        ("nonResourceRules", Each(&Object(&[VERBS, ("nonResourceURLs", URLS)]))),
    ]),
    With(|rule| {
        if !rule.get("resourceRules").is_set() && !rule.get("nonResourceRules").is_set() {
            rule.fault(FaultKind::Required, "needs resourceRules or nonResourceRules");
        }
    }),
]);

const RESOURCE_RULE: Check = All(&[
    Object(&[
        VERBS,
        ("apiGroups", CHOICE),
        ("resources", CHOICE),
        ("namespaces", All(&[With(wildcard_stands_alone), Each(&Is(NAMESPACE))])),
    ]),
    With(|rule| {
        let namespaces = rule.get("namespaces");
        if namespaces.items().next().is_none() && !rule.get("clusterScope").is_true() {
            namespaces.fault(FaultKind::Required, "is required, unless clusterScope is true");
        }
    }),
]);

/// Some names, or only `*`.
const CHOICE: Check = All(&[NotEmpty, With(wildcard_stands_alone)]);
const VERBS: (&str, Check) = ("verbs", All(&[CHOICE, Each(&Is(VERB))]));
const URLS: Check = All(&[CHOICE, Each(&Is(URL))]);

const VERB: Form = OneOf(&[
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "proxy",
    "*",
]);
const NAMESPACE: Form = Like("a DNS label or '*'", |name| name == "*" || names::is_label(name));
const ACCOUNT: Form = Like("a DNS name or '*'", |name| name == "*" || names::is_subdomain(name));
const URL: Form = Like(
    "'*', or an absolute path without spaces and '//' that has '*' only as its last step",
    |url| {
        let is_plain = !url.strip_suffix("/*").unwrap_or(url).contains([' ', '*']);
        url == "*" || url.starts_with('/') && is_plain && !url.contains("//")
    },
);

/// The values of a field that tells the variants of a structure apart, each with the member that
/// describes the variant and that member's rules.
type Variants = [(&'static str, &'static str, Check)];

const NAMED: Check = All(&[Present, Object(&[("name", Req)])]);

const SUBJECTS: &Variants = &[
    ("User", "user", NAMED),
    ("Group", "group", NAMED),
    (
        "ServiceAccount",
        "serviceAccount",
        All(&[Present, Object(&[("name", Is(ACCOUNT)), ("namespace", Is(LABEL))])]),
    ),
];

const SHARES: Check =
    Object(&[("lendablePercent", Int(0, 100)), ("nominalConcurrencyShares", Check::NOT_NEGATIVE)]);

const LIMITED: Check = Object(&[
    ("borrowingLimitPercent", Check::NOT_NEGATIVE),
    ("limitResponse", With(limit_response)),
]);

const LEVELS: &Variants =
    &[("Exempt", "exempt", SHARES), ("Limited", "limited", All(&[Present, SHARES, LIMITED]))];

const QUEUING: Check = All(&[
    Present,
    Object(&[
        ("handSize", Check::POSITIVE),
        ("queueLengthLimit", Check::POSITIVE),
        ("queues", Int(1, 10_000_000)),
    ]),
    With(hand_can_be_dealt),
]);

fn wildcard_stands_alone(list: Field<'_>) {
    if list.items().nth(1).is_some() && list.items().any(|item| item.text() == "*") {
        list.invalid("may not have '*' beside another entry");
    }
}

fn subject(subject: Field<'_>) {
    Is(OneOf(&["User", "Group", "ServiceAccount"])).apply(subject.get("kind"));
    check_variant(subject, "kind", SUBJECTS);
}

fn check_variant(structure: Field<'_>, tag: &'static str, variants: &Variants) {
    let given = structure.get(tag).text();
    if variants.iter().all(|(variant, ..)| *variant != given) {
        return;
    }
    for (variant, member, check) in variants {
        if *variant == given {
            check.apply(structure.get(member));
        } else {
            structure.get(member).forbid(format_args!("may be set only if the {tag} is {variant}"));
        }
    }
}

fn limit_response(response: Field<'_>) {
    Is(OneOf(&["Queue", "Reject"])).apply(response.get("type"));
    match &*response.get("type").text() {
        "Queue" => QUEUING.apply(response.get("queuing")),
        "Reject" => response.get("queuing").forbid("may be set only if the type is Queue"),
        _ => {}
    }
}

fn hand_can_be_dealt(queuing: Field<'_>) {
    let hand = queuing.get("handSize");
    let Some((size, queues @ 1..)) = hand.as_i64().zip(queuing.get("queues").as_i64()) else {
        return;
    };
    let bits_of_queue = (queues as f64).log2();
    if size > queues {
        hand.invalid(format_args!("must be at most queues, which is {queues}"));
    } else if bits_of_queue * size as f64 > HASH_BITS {
        let most = (HASH_BITS / bits_of_queue).floor();
        hand.invalid(format_args!("must be at most {most} with {queues} queues"));
    }
}

/// Checks what follows from a FlowSchema's name.
pub(super) fn check_schema(schema: Change<'_>) {
    let spec = schema.get("spec");
    let fixed = match &*schema.new.get("metadata").get("name").text() {
        EXEMPT => json!({
            "matchingPrecedence": 1,
            "priorityLevelConfiguration": {"name": EXEMPT},
            "rules": all_requests_of(&["system:masters"]),
        }),
        CATCH_ALL => json!({
            "distinguisherMethod": {"type": "ByUser"},
            "matchingPrecedence": 10_000,
            "priorityLevelConfiguration": {"name": CATCH_ALL},
            "rules": all_requests_of(&["system:unauthenticated", "system:authenticated"]),
        }),
        _ => {
            let precedence = spec.new.get("matchingPrecedence");
            if precedence.as_i64() == Some(1) {
                precedence.invalid("may be 1 only in the FlowSchema named exempt");
            }
            return;
        }
    };
    must_equal(spec, &fixed);
}

fn all_requests_of(groups: &[&str]) -> Value {
    let subjects = groups.iter().map(|name| json!({"kind": "Group", "group": {"name": name}}));
    let all = ["*"];
    json!([{
        "subjects": Value::from_iter(subjects),
        "resourceRules": [
            {"verbs": all, "apiGroups": all, "resources": all, "namespaces": all, "clusterScope": true},
        ],
        "nonResourceRules": [{"verbs": all, "nonResourceURLs": all}],
    }])
}

pub(super) fn check_level(level: Change<'_>) {
    let metadata = level.new.get("metadata");
    let spec = level.get("spec");
    let name = metadata.get("name").text();
    let kind = spec.new.get("type");
    Is(OneOf(&["Limited", "Exempt"])).apply(kind);
    check_variant(spec.new, "type", LEVELS);
    match (name == EXEMPT, &*kind.text()) {
        (true, "Limited") => kind.invalid("must be Exempt in the level named exempt"),
        (false, "Exempt") => kind.invalid("may be Exempt only in the level named exempt"),
        _ => {}
    }
    if name == CATCH_ALL {
        let limited = json!({
            "lendablePercent": 0,
            "limitResponse": {"type": "Reject"},
            "nominalConcurrencyShares": 5,
        });
        must_equal(spec, &json!({"type": "Limited", "limited": limited}));
    }
    metadata
        .get("annotations")
        .key("flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares")
        .forbid("may be set only by the API server");
}

fn must_equal(spec: Change<'_>, fixed: &Value) {
    if let Ok(fixed) = Document::parse(fixed.to_string()) {
        Change { old: Some(fixed.root()), ..spec }.forbid_changes(&[], IS_FIXED);
    }
}
