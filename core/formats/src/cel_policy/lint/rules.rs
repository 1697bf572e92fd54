//! Rules that can match nothing, and params that cannot exist.

use std::borrow::Cow;

use doorward_object::field::Field;
use doorward_object::review::Operation;
use doorward_object::schema::{BuiltIn, Kind, TypeName};
use doorward_object::text;

use super::resources::{Known, subresources_of};
use crate::Cluster;

/// Reports a fault for each part of a rule that keeps it from matching.
pub(super) fn check(root: Field<'_>, cluster: Cluster<'_>) {
    check_param_kind(root.get("spec").get("paramKind"));
    for matching in ["matchConstraints", "matchResources"].map(|key| root.get("spec").get(key)) {
        for rules in ["resourceRules", "excludeResourceRules"].map(|key| matching.get(key)) {
            for rule in rules.items() {
                check_rule(rule, cluster);
            }
        }
    }
}

fn check_param_kind(field: Field<'_>) {
    let api_version = field.get("apiVersion").text();
    let kind = field.get("kind").text();
    let of = TypeName::new(&api_version, &kind);
    if !kind.is_empty() && !of.group.contains('.') && Kind::built_in(of).is_none() {
        let known = BuiltIn::all()
            .filter(|built_in| built_in.of.group == of.group)
            .map(|built_in| built_in.of.kind);
        field.get("kind").invalid(text::unknown("kind", &kind, text::alike(&kind, known)));
    }
}

fn strings(list: Field<'_>) -> Vec<Cow<'_, str>> {
    list.items().map(Field::text).collect()
}

fn check_rule(rule: Field<'_>, cluster: Cluster<'_>) {
    let mut has_bad_group = false;
    for group in rule.get("apiGroups").items() {
        if let Some(why) = flaw_of_group(&group.text()) {
            group.invalid(format_args!(
                "no request has the group {}; {why}",
                text::quoted(&group.text())
            ));
            has_bad_group = true;
        }
    }
    let groups = strings(rule.get("apiGroups"));
    if has_bad_group || groups.is_empty() {
        return;
    }
    let known = Vec::from_iter(cluster.resources_in(&groups));
    for resource in rule.get("resources").items().filter(|resource| !resource.text().is_empty()) {
        let given = resource.text();
        let (plural, below) = given.split_once('/').unwrap_or((&given, ""));
        let versions = Vec::from_iter(known.iter().filter(|known| known.plural == plural));
        // Another group of the rule may have a resource of the same name.
        let is_certain = groups.iter().all(|group| known.iter().any(|known| known.group == *group));
        let why = match versions.first() {
            None if plural == "*" => None,
            None => flaw_of_name(plural, &groups, &known),
            Some(first)
                if first.group == "admissionregistration.k8s.io"
                    && plural.contains("admissionpolic") =>
            {
                Some("no policy judges policies and bindings".to_owned())
            }
            Some(_) if is_certain => flaw_of_use(rule, &versions, below, cluster),
            Some(_) => None,
        };
        if let Some(why) = why {
            resource.invalid(format_args!(
                "the rule never matches {}; {why}",
                text::shortened(&given, 100)
            ));
        }
    }
}

/// The group of a CRD has a dot and is in lower case, so any other must be a built-in one.
fn flaw_of_group(group: &str) -> Option<String> {
    let is_possible =
        group.contains('.') && !group.contains(|c: char| c == '/' || c == '*' || c.is_uppercase());
    let is_slip = |built_in: &BuiltIn| {
        group.len() < 100
            && !group.ends_with(".x-k8s.io")
            && built_in.of.group.ends_with(".k8s.io")
            && strsim::damerau_levenshtein(group, built_in.of.group) <= 1
    };
    if group == "*" || is_possible && !BuiltIn::all().any(is_slip) || Kind::is_built_in_group(group)
    {
        return None;
    }
    let built_in = || BuiltIn::all().map(|built_in| built_in.of.group);
    Some(match group.split_once('/') {
        _ if matches!(group, "core" | "v1" | "core/v1") => "the core group is \"\"".to_owned(),
        Some(_) => "give the version in apiVersions".to_owned(),
        None if group.contains('*') => "* can only stand alone".to_owned(),
        None => match text::nearest(group, text::alike(group, built_in())) {
            Some(nearest) => format!("the nearest is {}", text::quoted(nearest)),
            None => "a group is a DNS name in lower case, such as example.com".to_owned(),
        },
    })
}

/// For a resource that none of the `known` ones of the rule's groups is.
fn flaw_of_name(plural: &str, groups: &[Cow<'_, str>], known: &[Known<'_>]) -> Option<String> {
    let is_meant = |resource: &&Known<'_>| {
        [&resource.kind, &resource.plural].iter().any(|name| name.eq_ignore_ascii_case(plural))
    };
    let is_built_in = groups.iter().all(|group| Kind::is_built_in_group(group));
    let is_misspelt = plural.contains(|c: char| c == '*' || c.is_uppercase());
    if let Some(meant) = known.iter().find(is_meant) {
        return Some(format!("the resource is {}", meant.plural));
    }
    if !is_built_in {
        return is_misspelt.then(|| {
            "a resource is plural and in lower case, and * can only stand alone".to_owned()
        });
    }
    let elsewhere = BuiltIn::all()
        .filter(|built_in| built_in.plural == plural)
        .min_by_key(|built_in| built_in.lifetime.removed.is_some());
    let nearest =
        text::nearest(plural, text::alike(plural, known.iter().map(|resource| &*resource.plural)));
    Some(match (elsewhere, nearest) {
        (Some(kind), _) => format!("that resource is in the group {}", text::quoted(kind.of.group)),
        (None, Some(nearest)) => format!("the nearest resource is {nearest}"),
        (None, None) => "its group has no such resource".to_owned(),
    })
}

/// For a resource that exists in these `versions`.
fn flaw_of_use(
    rule: Field<'_>,
    versions: &[&Known<'_>],
    below: &str,
    cluster: Cluster<'_>,
) -> Option<String> {
    let lists = |list, name: &str| {
        let given = strings(rule.get(list));
        given.is_empty() || given.iter().any(|listed| listed == "*" || listed == name)
    };
    // A version that a later release brings may be named ahead of time.
    let remaining = || {
        versions.iter().filter(|version| {
            version.lifetime.removed.is_none_or(|removed| removed > cluster.release)
        })
    };
    let Some(named) = remaining().find(|known| lists("apiVersions", &known.version)) else {
        let served = remaining().filter(|known| known.lifetime.includes(cluster.release));
        return Some(match text::one_of(served.map(|known| known.type_name().api_version())) {
            none if none.is_empty() => {
                format!("Kubernetes {} does not have it in this group", cluster.release)
            }
            served => format!("it is served as {served}"),
        });
    };
    match (&*rule.get("scope").text(), named.is_namespaced) {
        ("Cluster", true) => {
            return Some("the scope is Cluster, and these objects are in namespaces".to_owned());
        }
        ("Namespaced", false) => {
            return Some(
                "the scope is Namespaced, and these objects are in no namespace".to_owned(),
            );
        }
        _ => {}
    }
    let operations =
        match (below, subresources_of(&named.plural).find(|subresource| subresource.name == below))
        {
            ("*", _) => return None,
            ("", _) => vec![Operation::Create, Operation::Update, Operation::Delete],
            (_, Some(subresource)) => vec![subresource.operation],
            (_, None) => {
                let names = text::one_of(
                    subresources_of(&named.plural).map(|subresource| subresource.name),
                );
                return Some(format!("a subresource that reaches admission is {names}"));
            }
        };
    let is_missed = !operations.iter().any(|operation| lists("operations", operation.as_str()));
    is_missed.then(|| {
        format!(
            "its operation is {}",
            text::one_of(operations.iter().map(|operation| operation.as_str()))
        )
    })
}
