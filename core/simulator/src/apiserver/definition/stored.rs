//! What the stored CRD means for an update.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use doorward_object::field::{Field, Report};
use doorward_object::json::Json;
use doorward_object::text;

use super::node::Node;
use super::versions::Version;
use super::{defaults, keywords, lists, structural};

/// The checks that an update is spared, because the stored CRD fails them already. One such fault
/// anywhere in the stored CRD waives its check everywhere.
#[derive(Clone, Copy, Default)]
pub(super) struct Waivers {
    pub missing_schemas: bool,
    pub unknown_types: bool,
    pub not_structural: bool,
    pub unknown_fields_in_defaults: bool,
    pub granular_set_items: bool,
    pub absent_keys: bool,
}

impl Waivers {
    /// `report` is the one to which the fields of `stored` belong.
    pub(super) fn earned_by(stored: &[Version<'_>], report: &Report) -> Self {
        let schemas = || stored.iter().filter_map(|version| version.schema.as_ref());
        let fails = |check: &dyn Fn(&Node<'_>)| {
            let before = report.fault_count();
            schemas().for_each(check);
            report.fault_count() > before
        };
        let fails_anywhere =
            |check: fn(&Node<'_>)| fails(&|root| root.for_each(&mut |node| check(node)));
        Self {
            missing_schemas: stored.iter().any(|version| version.schema.is_none()),
            unknown_types: fails_anywhere(keywords::check_type),
            not_structural: fails(&structural::check),
            unknown_fields_in_defaults: schemas().any(defaults::has_unknown_fields),
            granular_set_items: fails_anywhere(lists::check_set_items_are_atomic),
            absent_keys: fails_anywhere(lists::check_items_have_identity),
        }
    }
}

/// Whether the API server has begun to serve the kind. A CRD without conditions was written by hand,
/// and stands for one that has been in the cluster for a while.
pub(super) fn is_established(stored: Json<'_>) -> bool {
    let says = |condition: Json<'_>, member, expected| {
        condition.get(member).is_some_and(|value| value.is_string(expected))
    };
    let conditions = stored.find(&["status", "conditions"]).filter(|list| !list.is_empty());
    conditions.is_none_or(|conditions| {
        let mut all = conditions.items();
        all.any(|condition| {
            says(condition, "type", "Established") && says(condition, "status", "True")
        })
    })
}

pub(super) fn schemas_by_version<'n, 'a>(
    stored: &'n [Version<'a>],
) -> HashMap<Cow<'a, str>, &'n Node<'a>> {
    stored.iter().filter_map(|version| Some((version.name(), version.schema.as_ref()?))).collect()
}

/// A version in which objects may still be stored cannot be removed.
pub(super) fn check_versions_are_kept(spec: Field<'_>, versions: &[Version<'_>], stored: Json<'_>) {
    let listed = stored.find(&["status", "storedVersions"]).into_iter().flat_map(Json::items);
    let mut in_use = Vec::from_iter(listed.filter_map(Json::as_str));
    if in_use.is_empty() {
        let all = stored.find(&["spec", "versions"]).into_iter().flat_map(Json::items);
        let storage =
            all.filter(|version| version.get("storage").and_then(Json::as_bool) == Some(true));
        in_use.extend(storage.take(1).filter_map(|version| version.find_str(&["name"])));
    }
    let kept = HashSet::<_>::from_iter(versions.iter().map(Version::name));
    for name in in_use.iter().filter(|name| !kept.contains(*name)) {
        spec.get("versions").invalid(format_args!(
            "must keep {}, which is in status.storedVersions; first migrate the stored objects, and \
             take the version out of that list",
            text::quoted(name)
        ));
    }
}
