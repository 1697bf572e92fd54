//! Turns the kinds that a constraint names into the resource rules that a webhook needs.

use std::borrow::Cow;

use indexmap::IndexSet;

use crate::cel_policy::Cluster;
use crate::field::{Fault, FaultKind};
use crate::json::{FieldPath, Json};
use crate::policy::Rule;
use crate::review::Operation;
use crate::schema::{Kind, TypeName};
use crate::text;

/// What Gatekeeper's webhook gets as it is shipped.
const USUAL: [Operation; 2] = [Operation::Create, Operation::Update];

/// The subresources that Gatekeeper registers: the group and the kind of the object that is sent,
/// and then the group and the names of the subresources.
#[rustfmt::skip]
const SUBRESOURCES: [(&str, &str, &str, &[&str]); 12] = [
    ("", "Pod", "", &["pods/ephemeralcontainers", "pods/resize"]),
    ("", "Service", "", &["services/status"]),
    ("", "Binding", "", &["pods/binding"]),
    ("policy", "Eviction", "", &["pods/eviction"]),
    ("autoscaling", "Scale", "", &["replicationcontrollers/scale"]),
    ("autoscaling", "Scale", "apps", &["deployments/scale", "replicasets/scale", "statefulsets/scale"]),
    ("", "PodExecOptions", "", &["pods/exec"]),
    ("", "PodAttachOptions", "", &["pods/attach"]),
    ("", "PodPortForwardOptions", "", &["pods/portforward"]),
    ("", "PodProxyOptions", "", &["pods/proxy"]),
    ("", "ServiceProxyOptions", "", &["services/proxy"]),
    ("", "NodeProxyOptions", "", &["nodes/proxy"]),
];

/// `named` are the operations that the template names, if it names any.
pub(super) fn of(
    matched: Option<Json<'_>>,
    named: &[Cow<'_, str>],
    cluster: Cluster<'_>,
) -> Vec<Rule> {
    let is_named = |operation: &Operation| named.iter().any(|name| name == operation.as_str());
    let operations = match named {
        [] => USUAL.to_vec(),
        _ => Operation::ALL.into_iter().filter(is_named).collect(),
    };
    let mut entries = Vec::from_iter(
        matched.and_then(|it| it.get("kinds")).into_iter().flat_map(Json::items).map(Some),
    );
    if entries.is_empty() {
        entries.push(None);
    }
    let mut rules = Vec::new();
    for entry in entries {
        let [groups, kinds] =
            ["apiGroups", "kinds"].map(|list| names(entry.and_then(|it| it.get(list))));
        let has = |all: &[Cow<'_, str>], name: &str| all.iter().any(|it| it == "*" || it == name);
        let mut add =
            |api_groups: Vec<String>, resources: Vec<String>, operations: &[Operation]| {
                let rule = Rule { api_groups, resources, ..Rule::new("", &["*"], "", operations) };
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            };
        let resources = IndexSet::<_>::from_iter(
            kinds.iter().flat_map(|kind| resources(&groups, kind, cluster)),
        );
        if !resources.is_empty() {
            add(owned(&groups), Vec::from_iter(resources), &operations);
        }
        for (group, kind, parents, subresources) in SUBRESOURCES {
            // Only CONNECT sends options, so a constraint that names them must mean it.
            let is_connect = kind.ends_with("Options");
            let is_meant =
                has(&kinds, kind) && (!is_connect || kinds[0] != "*" || has(named, "CONNECT"));
            if has(&groups, group) && is_meant {
                add(
                    owned(&[parents]),
                    owned(subresources),
                    if is_connect { &[Operation::Connect] } else { &operations },
                );
            }
        }
    }
    rules
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

/// What a rule takes in a policy and in its declaration.
pub(super) fn bytes_of(rule: &Rule) -> usize {
    let names = rule.api_groups.iter().chain(&rule.api_versions).chain(&rule.resources);
    2 * (2 * size_of::<Rule>() + names.map(|name| 64 + name.len()).sum::<usize>())
}

/// Warns of each kind whose resource is not known. With a wrong guess the constraint never runs.
pub(in crate::cel_policy) fn doubts(constraint: Json<'_>, cluster: Cluster<'_>) -> Vec<Fault> {
    let entries = constraint.find(&["spec", "match", "kinds"]).into_iter().flat_map(Json::items);
    let mut doubts = Vec::new();
    for (place, entry) in entries.enumerate() {
        let [groups, kinds] = ["apiGroups", "kinds"].map(|list| names(entry.get(list)));
        for kind in
            kinds.iter().filter(|it| *it != "*" && SUBRESOURCES.iter().all(|sent| sent.1 != *it))
        {
            let known = Vec::from_iter(cluster.resources_in(&groups).map(|it| it.kind));
            let problem = match groups.iter().all(|it| Kind::is_built_in_group(it)) {
                _ if known.contains(kind) => continue,
                true => {
                    text::unknown("kind", kind, text::alike(kind, known.iter().map(|it| &**it)))
                }
                false => format!(
                    "no CRD is known for {kind}, so the constraint runs only if the resource is named {}",
                    resources(&groups, kind, cluster).concat()
                ),
            };
            let field = FieldPath::from(["spec", "match", "kinds"]).index(place).member("kinds");
            doubts.push(Fault::new(FaultKind::Invalid, field, problem));
        }
    }
    doubts
}

/// The names in a list, or only `*` if the list takes any name.
fn names(list: Option<Json<'_>>) -> Vec<Cow<'_, str>> {
    let names = Vec::from_iter(list.into_iter().flat_map(Json::items).filter_map(Json::as_str));
    if names.is_empty() || names.iter().any(|it| it == "*") { vec!["*".into()] } else { names }
}

/// The resources that have this kind. For a custom kind whose CRD is not known, that is a guess.
fn resources(groups: &[Cow<'_, str>], kind: &str, cluster: Cluster<'_>) -> Vec<String> {
    if kind == "*" {
        return vec!["*".to_owned()];
    }
    let known = Vec::from_iter(
        cluster.resources_in(groups).filter(|it| it.kind == kind).map(|it| it.plural.into_owned()),
    );
    let is_sent_below = |group: &str| SUBRESOURCES.iter().any(|it| (it.0, it.1) == (group, kind));
    if !known.is_empty() || groups.iter().all(|it| is_sent_below(it)) {
        return known;
    }
    vec![Kind::guess(TypeName::new("v1", kind), true).resource.plural().to_owned()]
}
