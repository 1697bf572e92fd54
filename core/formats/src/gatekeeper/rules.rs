//! Turns the kinds that a constraint names into the resource rules that a webhook needs.

use std::borrow::Cow;

use doorward_engine::policy::Rule;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, TypeName};
use doorward_object::text;
use indexmap::IndexSet;

use crate::Cluster;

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
pub(crate) fn of(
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
        matched
            .and_then(|matched| matched.get("kinds"))
            .into_iter()
            .flat_map(Json::items)
            .map(Some),
    );
    if entries.is_empty() {
        entries.push(None);
    }
    let mut rules = Vec::new();
    let mut add = |rule: Rule| {
        if !rule.api_groups.is_empty() && !rule.resources.is_empty() && !rules.contains(&rule) {
            rules.push(rule);
        }
    };
    let rule = |api_groups, resources, operations: &[Operation]| Rule {
        api_groups,
        resources,
        ..Rule::new("", &["*"], "", operations)
    };
    for entry in entries {
        let [groups, kinds] =
            ["apiGroups", "kinds"].map(|list| names(entry.and_then(|entry| entry.get(list))));
        let has = |all: &[Cow<'_, str>], name: &str| {
            all.iter().any(|listed| listed == "*" || listed == name)
        };
        let places = Vec::from_iter(kinds.iter().map(|kind| Places::of(kind, &groups, cluster)));
        let certain =
            IndexSet::<_>::from_iter(places.iter().flat_map(|places| places.certain.clone()));
        add(rule(owned(&groups), Vec::from_iter(certain), &operations));
        for (kind, Places { open_groups, guessed, .. }) in kinds.iter().zip(places) {
            add(Rule {
                guessed_kind: Some(kind.to_string()),
                ..rule(open_groups, guessed, &operations)
            });
        }
        for (group, kind, parents, subresources) in SUBRESOURCES {
            // Only CONNECT sends options, so a constraint that names them must mean it.
            let is_connect = kind.ends_with("Options");
            let is_meant =
                has(&kinds, kind) && (!is_connect || kinds[0] != "*" || has(named, "CONNECT"));
            if has(&groups, group) && is_meant {
                let operations = if is_connect { &[Operation::Connect] } else { &*operations };
                add(rule(owned(&[parents]), owned(subresources), operations));
            }
        }
    }
    rules
}

fn owned(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

/// What a rule takes in a policy and in its declaration.
pub(crate) fn bytes_of(rule: &Rule) -> usize {
    let names = rule.api_groups.iter().chain(&rule.api_versions).chain(&rule.resources);
    2 * (2 * size_of::<Rule>() + names.map(|name| 64 + name.len()).sum::<usize>())
}

/// Why a kind of a constraint may be a mistake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KindWarning {
    /// Its groups are Kubernetes' own, and do not have it.
    Misspelt,
    /// Its CRD is not known. That matters only to a webhook that is registered without discovery.
    Guessed,
}

/// Warns of each kind whose resource is not known, if that sort of warning is `wanted`.
pub(crate) fn kind_warnings(
    constraint: Json<'_>,
    cluster: Cluster<'_>,
    wanted: &[KindWarning],
) -> Vec<Fault> {
    let entries = constraint.find(&["spec", "match", "kinds"]).into_iter().flat_map(Json::items);
    let mut warnings = Vec::new();
    for (place, entry) in entries.enumerate() {
        let [groups, kinds] = ["apiGroups", "kinds"].map(|list| names(entry.get(list)));
        let known = Vec::from_iter(cluster.resources_in(&groups).map(|known| known.kind));
        let is_built_in = groups.iter().all(|group| Kind::is_built_in_group(group));
        let warning = if is_built_in { KindWarning::Misspelt } else { KindWarning::Guessed };
        let is_unknown = |kind: &&Cow<'_, str>| {
            *kind != "*" && !known.contains(kind) && SUBRESOURCES.iter().all(|sent| sent.1 != *kind)
        };
        for kind in kinds.iter().filter(is_unknown).filter(|_| wanted.contains(&warning)) {
            let problem = match warning {
                KindWarning::Misspelt => {
                    text::unknown("kind", kind, text::alike(kind, known.iter().map(|name| &**name)))
                }
                KindWarning::Guessed => format!(
                    "no CRD is known for {kind}, so a printed webhook gets it only if the resource is named {}",
                    guessed_plural(kind)
                ),
            };
            let field = FieldPath::from(["spec", "match", "kinds"]).index(place).member("kinds");
            warnings.push(Fault::new(FaultKind::Invalid, field, problem));
        }
    }
    warnings
}

/// The names in a list, or only `*` if the list takes any name.
pub(super) fn names(list: Option<Json<'_>>) -> Vec<Cow<'_, str>> {
    let names = Vec::from_iter(list.into_iter().flat_map(Json::items).filter_map(Json::as_str));
    if names.is_empty() || names.iter().any(|name| name == "*") { vec!["*".into()] } else { names }
}

/// The resources under which some groups have one kind.
#[derive(Default)]
pub(crate) struct Places {
    pub certain: Vec<String>,
    /// The groups in which a CRD that is not known may define the kind, and its likely resources there.
    pub open_groups: Vec<String>,
    pub guessed: Vec<String>,
}

impl Places {
    pub(crate) fn of(kind: &str, groups: &[Cow<'_, str>], cluster: Cluster<'_>) -> Self {
        if kind == "*" {
            return Self { certain: vec!["*".to_owned()], ..Self::default() };
        }
        let known = Vec::from_iter(cluster.resources_in(groups).filter(|known| known.kind == kind));
        let plurals = IndexSet::<_>::from_iter(known.iter().map(|known| known.plural.to_string()));
        if groups == ["*"] && !known.is_empty() {
            return Self {
                certain: Vec::new(),
                open_groups: owned(groups),
                guessed: Vec::from_iter(plurals),
            };
        }
        let is_settled = |group: &str| {
            known.iter().any(|known| known.group == group)
                || SUBRESOURCES.iter().any(|sent| (sent.0, sent.1) == (group, kind))
                // A kind that is known nowhere may be one of a later Kubernetes.
                || !known.is_empty() && Kind::is_built_in_group(group)
        };
        let open_groups = groups.iter().filter(|group| !is_settled(group));
        Self {
            certain: Vec::from_iter(plurals),
            open_groups: open_groups.map(|group| group.to_string()).collect(),
            guessed: vec![guessed_plural(kind)],
        }
    }
}

fn guessed_plural(kind: &str) -> String {
    Kind::guess(TypeName::new("v1", kind), true).resource.plural().to_owned()
}
