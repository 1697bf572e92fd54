//! `data.inventory`: which kinds it has for a template, and their objects in the engine's state.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::Fault;
use doorward_object::json::Json;
use doorward_object::kubernetes::names::{PATH_SEGMENT, is_label, is_subdomain};
use doorward_object::schema::{BuiltIn, Kind, KubernetesVersion, Resource, TypeName, Watched};
use doorward_rego::{Error, InventoryRead, Program, Wanted};
use typed_arena::Arena;

use crate::cel_policy::run::{Pattern, Session};
use crate::gatekeeper::config::Config;

const ANNOTATION: &str = "metadata.gatekeeper.sh/requires-sync-data";

/// A product of three lists could be huge, and no server follows this many kinds.
const MAX_REQUIRED_KINDS: usize = 256;

/// The part of the cluster that one template can read.
#[derive(Debug, Default)]
pub(crate) struct Synced {
    kinds: Vec<Kind>,
    /// The patterns of the namespaces that are left out.
    excluded: Vec<Pattern>,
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
        named.extend(reads.iter().flat_map(named_by));
        named.retain(|kind| is_valid(kind.type_name()));
        named.retain(|kind| reads.iter().any(|read| reaches(read, kind.type_name())));
        if named.is_empty() {
            return Err(format!(
                "its template reads data.inventory, and nothing says which kinds that has; list them in a SyncSet, in a Config's syncOnly, or in the template's annotation {ANNOTATION}"
            ));
        }
        let mut kinds = Vec::new();
        for kind in named.into_iter().filter_map(|kind| served(kind, release)) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        Ok(Self { kinds, excluded: config.unsynced.iter().cloned().map(Pattern).collect() })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.kinds.iter().map(watched)
    }
}

fn watched(kind: &Kind) -> Resource {
    kind.resource.clone().watching(Watched::default())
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

/// The kinds that a reference names. With no apiVersion, those are the built-in ones of that name.
fn named_by(read: &InventoryRead) -> Vec<Kind> {
    match (&read.api_version, &read.kind) {
        (Some(api_version), Some(kind)) => {
            vec![Kind::guess(TypeName::new(api_version, kind), true)]
        }
        (None, Some(kind)) => {
            let mut found: Vec<TypeName<'_>> = Vec::new();
            let lasting = BuiltIn::all().filter(|built_in| built_in.lifetime.removed.is_none());
            for of in lasting.map(|built_in| built_in.of).filter(|of| of.kind == kind) {
                if !found.iter().any(|other| other.group == of.group) {
                    found.push(of);
                }
            }
            found.into_iter().map(|of| Kind::guess(of, true)).collect()
        }
        (_, None) => Vec::new(),
    }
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

/// The inventory of one evaluation.
pub(super) struct Inventory<'s, 'c> {
    pub session: &'s Session<'c>,
    pub synced: &'s Synced,
    /// The results of lookups, which values borrow from.
    pub found: &'s OnceCell<Arena<Vec<StoredObject>>>,
}

impl Inventory<'_, '_> {
    fn find(&self, wanted: &Wanted<'_>) -> Result<Vec<StoredObject>, Fault> {
        let lookups = &self.session.context.host.lookups;
        // In a suite of gator, the inventory has whatever the case gives.
        if let Some(objects) = lookups.made_up_objects() {
            return Ok(objects);
        }
        // A template would take an empty inventory for proof that there is no such object.
        if !lookups.has_source() {
            return Err(Fault::failed(
                "it reads data.inventory, and no source of cluster state is configured; set state.kubeconfig, state.in_cluster or state.files",
            ));
        }
        // These may come from the object under review, and they become parts of a URL.
        if !wanted.namespace.is_none_or(is_label)
            || !wanted.name.is_none_or(|name| !name.is_empty() && PATH_SEGMENT.accepts(name))
        {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        for kind in self.synced.kinds.iter().filter(|kind| is_of_type(wanted, kind.type_name())) {
            all.extend(self.objects_of(kind, wanted)?);
        }
        all.retain(|object| {
            let namespace = object.namespace();
            namespace.is_empty()
                || !self.synced.excluded.iter().any(|pattern| pattern.matches(&namespace))
        });
        Ok(all)
    }

    fn objects_of(&self, kind: &Kind, wanted: &Wanted<'_>) -> Result<Vec<StoredObject>, Fault> {
        let context = self.session.context;
        let lookups = &context.host.lookups;
        let actual = match kind.is_guessed {
            true => lookups.kind(kind.type_name())?.map(Cow::Owned),
            false => Some(Cow::Borrowed(kind)),
        };
        context.note_missing_state(&kind.resource);
        // A kind that the cluster does not serve has no objects.
        let has_scope =
            |kind: &Kind| wanted.is_namespaced.is_none_or(|is| is == kind.is_namespaced);
        let Some(actual) = actual.filter(|kind| has_scope(kind)) else {
            return Ok(Vec::new());
        };
        let resource = watched(&actual);
        let mut query = Query::all(&resource);
        query = wanted.namespace.map_or(query, |namespace| query.in_namespace(namespace));
        query = wanted.name.map_or(query, |name| query.named(name));
        let mut objects = lookups.find_recent(&query)?;
        // State from files gives an object for every version of its kind.
        let api_version = kind.type_name().api_version();
        objects.retain(|object| {
            object.json().get("apiVersion").is_some_and(|own| own.is_string(&api_version))
        });
        Ok(objects)
    }
}

fn is_of_type(wanted: &Wanted<'_>, of: TypeName<'_>) -> bool {
    wanted.kind.is_none_or(|kind| kind == of.kind)
        && wanted.api_version.is_none_or(|api_version| TypeName::new(api_version, of.kind) == of)
}

impl<'s> doorward_rego::Inventory<'s> for Inventory<'s, '_> {
    fn objects(&self, wanted: &Wanted<'_>) -> Result<Vec<Json<'s>>, Error> {
        let objects = self.find(wanted).map_err(|fault| {
            self.session.stop(fault);
            Error::Interrupted
        })?;
        Ok(self
            .found
            .get_or_init(Arena::new)
            .alloc(objects)
            .iter()
            .map(StoredObject::json)
            .collect())
    }
}
