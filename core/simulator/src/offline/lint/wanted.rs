//! The custom kinds that policies name, for which a catalog may have a schema.

use std::collections::BTreeSet;

use doorward_object::json::Json;
use doorward_object::schema::{Kind, TypeName};

/// A catalog cannot be listed, so these are tried for a rule on every version.
const USUAL_VERSIONS: [&str; 6] = ["v1", "v2", "v1beta1", "v1beta2", "v1alpha1", "v1alpha2"];

/// Beyond this many kinds in one policy, the rest go without a schema.
const MAX_KINDS: usize = 500;

/// Each `apiVersion` and kind that a policy's rules or its `paramKind` may stand for. A rule has only
/// plurals, so its kinds are in lower case, as a catalog's files are.
pub(super) fn kinds_named_in(policy: Json<'_>) -> BTreeSet<(String, String)> {
    let spec = policy.get("spec");
    let param = spec.and_then(|spec| spec.get("paramKind")).and_then(|param| {
        Some((param.find_str(&["apiVersion"])?.into(), param.find_str(&["kind"])?.into()))
    });
    let rules = spec.and_then(|spec| spec.find(&["matchConstraints", "resourceRules"]));
    let by_rules = rules.into_iter().flat_map(Json::items).flat_map(kinds_of_rule);
    param.into_iter().chain(by_rules).take(MAX_KINDS).collect()
}

fn kinds_of_rule(rule: Json<'_>) -> Vec<(String, String)> {
    let texts = |list| {
        let items = rule.get(list).into_iter().flat_map(Json::items).filter_map(Json::as_str);
        Vec::from_iter(items.take(MAX_KINDS).map(String::from))
    };
    let mut versions = texts("apiVersions");
    if versions.iter().any(|version| version == "*") {
        versions = USUAL_VERSIONS.map(String::from).into();
    }
    let groups = texts("apiGroups");
    let custom =
        groups.iter().filter(|group| group.contains('.') && !Kind::is_built_in_group(group));
    let api_versions =
        custom.flat_map(|group| versions.iter().map(move |version| format!("{group}/{version}")));
    let kinds = Vec::from_iter(texts("resources").iter().flat_map(|resource| singulars(resource)));
    let pairs = api_versions
        .take(MAX_KINDS)
        .flat_map(|api_version| kinds.iter().map(move |kind| (api_version.clone(), kind.clone())));
    pairs.take(MAX_KINDS).collect()
}

/// The kinds whose plural this resource would be.
fn singulars(resource: &str) -> Vec<String> {
    let plural = resource.split('/').next().unwrap_or_default();
    let candidates = [("s", ""), ("es", ""), ("ies", "y")]
        .into_iter()
        .filter_map(|(end, own)| Some(format!("{}{own}", plural.strip_suffix(end)?)));
    let fits =
        |kind: &String| Kind::guess(TypeName::new("", kind), true).resource.plural() == plural;
    candidates.filter(fits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plural_leads_to_its_kind() {
        for (resource, kind) in [
            ("cranes/status", "crane"),
            ("policies", "policy"),
            ("classes", "class"),
            ("helmreleases", "helmrelease"),
        ] {
            assert!(singulars(resource).iter().any(|found| found == kind), "{resource}");
        }
        assert!(singulars("*").is_empty());
    }
}
