//! Decides at load which kinds `data.inventory` has for a template.

use std::collections::HashMap;

use doorward_object::json::Json;
use doorward_object::kubernetes::names::{is_label, is_subdomain};
use doorward_object::schema::{BuiltIn, Kind, KubernetesVersion, Resource, TypeName};
use doorward_object::text;
use doorward_rego::{InventoryRead, Program};

use crate::cel_policy::run::Pattern;
use crate::gatekeeper::config::Config;

const HOW_TO_SYNC: &str =
    "name each kind in a SyncSet, in a Config's syncOnly, or in the template's annotation";

const ANNOTATION: &str = "metadata.gatekeeper.sh/requires-sync-data";

/// A product of three lists could be huge, and no server follows this many kinds.
const MAX_REQUIRED_KINDS: usize = 256;

/// The part of the cluster that one template can read.
#[derive(Debug, Default)]
pub(crate) struct Synced {
    pub(super) kinds: Vec<Kind>,
    /// The patterns of the namespaces that are left out.
    pub(super) excluded: Vec<Pattern>,
}

/// An entry of the annotation, with the lists `groups`, `versions` and `kinds`.
type Alternatives = HashMap<String, Vec<String>>;

impl Synced {
    /// The kinds that the code names, and those of the template's annotation and of `config` that it
    /// can reach. The error says why the template cannot run.
    pub(crate) fn of(
        program: &Program,
        template: Json<'_>,
        config: &Config,
        release: KubernetesVersion,
    ) -> Result<Self, String> {
        let reads = program.inventory_reads();
        if reads.is_empty() {
            return Ok(Self::default());
        }
        let mut named = Vec::from_iter(config.synced.iter().cloned().chain(required_by(template)?));
        named.extend(reads.iter().filter_map(|read| {
            Some(Kind::guess(TypeName::new(read.api_version.as_ref()?, read.kind.as_ref()?), true))
        }));
        named.retain(|kind| is_valid(kind.type_name()));
        named.retain(|kind| reads.iter().any(|read| reaches(read, kind.type_name())));
        let has_named = !named.is_empty();
        let mut kinds = Vec::new();
        for kind in named.into_iter().filter_map(|kind| served(kind, release)) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        let unversioned = reads.iter().filter(|read| read.api_version.is_none());
        for name in unversioned.filter_map(|read| read.kind.as_deref()) {
            if !kinds.iter().any(|kind| kind.resource.kind() == name) {
                kinds.extend(newest_built_in(name, release));
            }
        }
        if kinds.is_empty() && !has_named {
            return Err(format!(
                "its template reads data.inventory, and nothing says which kinds that has; {HOW_TO_SYNC} {ANNOTATION}"
            ));
        }
        Ok(Self { kinds, excluded: config.unsynced.iter().cloned().map(Pattern).collect() })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.kinds.iter().map(|kind| kind.resource.as_inventory())
    }

    /// A warning for each kind that the template seeks and will never find.
    pub(crate) fn gaps(&self, program: &Program) -> Vec<String> {
        let mut gaps = Vec::new();
        for name in program.inventory_reads().iter().filter_map(|read| read.kind.as_deref()) {
            if !self.kinds.iter().any(|kind| kind.resource.kind() == name) {
                gaps.push(format!(
                    "its template reads the kind {} of data.inventory, which is synced in no version that the cluster serves; {HOW_TO_SYNC} {ANNOTATION}",
                    text::quoted(name)
                ));
            }
        }
        for of in self.kinds.iter().filter(|kind| kind.is_guessed).map(Kind::type_name) {
            let of_group = BuiltIn::all().filter(|built_in| built_in.of.group == of.group);
            if Kind::is_built_in_group(of.group) && Kind::built_in(of).is_none() {
                let alike = text::alike(of.kind, of_group.map(|built_in| built_in.of.kind));
                gaps.push(format!(
                    "its template's inventory has an {}",
                    text::unknown("kind", of.kind, alike)
                ));
            } else if Kind::is_built_in_group(of.group) {
                gaps.push(format!(
                    "its template's inventory has {of}, and that version does not exist"
                ));
            }
        }
        gaps.sort();
        gaps.dedup();
        gaps
    }
}

fn required_by(template: Json<'_>) -> Result<Vec<Kind>, String> {
    let Some(text) = template.find_str(&["metadata", "annotations", ANNOTATION]) else {
        return Ok(Vec::new());
    };
    // Gatekeeper's library puts the JSON between quotes.
    let requirements: Vec<Vec<Alternatives>> = serde_json::from_str(text.trim().trim_matches('"'))
        .map_err(|error| format!("its template's annotation {ANNOTATION} is not valid: {error}"))?;
    let mut all = Vec::new();
    for entry in requirements.iter().flatten() {
        let [groups, versions, kinds] = ["groups", "versions", "kinds"]
            .map(|list| entry.get(list).map_or(&[][..], Vec::as_slice));
        let count = groups.len().saturating_mul(versions.len()).saturating_mul(kinds.len());
        if count > MAX_REQUIRED_KINDS - all.len() {
            return Err(format!(
                "its template's annotation {ANNOTATION} names more than {MAX_REQUIRED_KINDS} kinds"
            ));
        }
        for group in groups {
            for version in versions {
                all.extend(
                    kinds.iter().map(|kind| Kind::guess(TypeName { group, version, kind }, true)),
                );
            }
        }
    }
    Ok(all)
}

/// The newest stable version of a built-in kind, in each group that has one of this name.
fn newest_built_in(name: &str, release: KubernetesVersion) -> Vec<Kind> {
    let served = BuiltIn::all().filter(|built_in| built_in.lifetime.includes(release));
    let mut found = Vec::from_iter(served.map(|built_in| built_in.of).filter(|of| of.kind == name));
    // The name of a stable version is the shortest.
    found.sort_by_key(|of| (of.group, of.version.len(), std::cmp::Reverse(of.version)));
    found.dedup_by_key(|of| of.group);
    found.into_iter().filter_map(Kind::built_in).collect()
}

fn reaches(read: &InventoryRead, of: TypeName<'_>) -> bool {
    read.kind.as_ref().is_none_or(|kind| kind == of.kind)
        && read.api_version.as_ref().is_none_or(|api_version| *api_version == of.api_version())
}

/// The names become parts of a URL.
fn is_valid(of: TypeName<'_>) -> bool {
    (of.group.is_empty() || is_subdomain(of.group))
        && is_label(of.version)
        && is_label(&of.kind.to_lowercase())
}

/// Gives a built-in kind its true resource and scope, or drops it if the release has no such version.
fn served(kind: Kind, release: KubernetesVersion) -> Option<Kind> {
    let of = kind.type_name();
    match BuiltIn::find(of) {
        Some(built_in) => Kind::built_in(of).filter(|_| built_in.lifetime.includes(release)),
        None => Some(kind),
    }
}
