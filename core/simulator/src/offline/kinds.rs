//! Finding what the cluster knows of a manifest's kind: its resource, its scope and its schema.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use doorward_engine::policy::Scope;
use doorward_engine::settings::Validation;
use doorward_engine::state::{ClusterState, Query};
use doorward_engine::{DEFAULT_TIMEOUT, Engine, Origin};
use doorward_object::field::Fault;
use doorward_object::schema::{BuiltIn, Kind, Resource, TypeName, Types};
use doorward_object::source::Object;
use doorward_object::text;

use super::{Simulator, unserved};
use crate::apiserver::{Definition, ManifestError, Model, PluginLookups, Served};

/// An `apiVersion` and a kind.
type Key = (String, String);

#[derive(Default)]
pub(super) struct Kinds {
    /// The kinds that have been resolved since the last CRD was applied.
    resolved: Mutex<HashMap<Key, Arc<Resolved>>>,
    /// The catalog's definitions, which keep their compiled rules.
    catalogued: Mutex<HashMap<Key, Arc<Definition>>>,
}

pub(super) struct Resolved {
    pub served: Served,
    /// Why the API server would not take any object of this kind and version.
    pub refusal: Option<Fault>,
    pub deprecation: Option<Fault>,
    /// A note for the user, if the resource and the scope are guesses.
    pub guess: Option<String>,
    /// Why the catalog could not say whether it has the kind.
    pub error: Option<String>,
    /// Whether the result also depends on the manifest that it was resolved for.
    is_from_manifest: bool,
}

impl Kinds {
    /// Forgets the custom kinds, because a CRD has changed.
    pub(super) fn forget_custom(&mut self) {
        let known = self.resolved.get_mut().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, resolved| matches!(resolved.served.model, Model::BuiltIn(..)));
    }

    /// Keeps a kind that a policy confirmed for one manifest, and returns whether it is new. This
    /// waits for that manifest's turn, so that the first in the input settles the kind.
    pub(super) fn settle(&mut self, resolved: &Arc<Resolved>) -> bool {
        let kind = &resolved.served.kind;
        if !resolved.is_from_manifest || kind.is_guessed {
            return false;
        }
        let known = self.resolved.get_mut().unwrap_or_else(PoisonError::into_inner);
        let of = kind.type_name();
        known.insert((of.api_version(), of.kind.to_owned()), Arc::clone(resolved)).is_none()
    }
}

impl Simulator<'_> {
    pub(super) fn resolve(
        &self,
        manifest: &Object<'_>,
        state: &dyn ClusterState,
        cluster: &PluginLookups<'_>,
    ) -> Result<Arc<Resolved>, ManifestError> {
        let key = (manifest.api_version.to_string(), manifest.kind.to_string());
        let known = || self.kinds.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = known().get(&key) {
            return Ok(Arc::clone(known));
        }
        let resolved = Arc::new(match Kind::built_in(manifest.type_name()) {
            Some(kind) => self.built_in(kind, state),
            None => self.custom(manifest, state, cluster)?,
        });
        if !resolved.is_from_manifest {
            known().insert(key, Arc::clone(&resolved));
        }
        Ok(resolved)
    }

    fn built_in(&self, kind: Kind, state: &dyn ClusterState) -> Resolved {
        let mut served = Served::by_table(kind.clone());
        let deadline = Instant::now() + DEFAULT_TIMEOUT;
        let of = kind.type_name();
        let release = self.release();
        let mut refusal = unserved::built_in(of, release.version);
        // A live cluster knows best. Where it cannot be asked, the table applies.
        if release.is_live
            && let Ok(found) = state.kind(of, deadline)
        {
            refusal = found.is_none().then(|| refusal.unwrap_or_else(|| unserved::by_cluster(of)));
            let root = if of.group.is_empty() { "api" } else { "apis" };
            let document =
                state.describe(&format!("/openapi/v3/{root}/{}", of.api_version()), deadline);
            if let Some((types, name)) = document
                .ok()
                .flatten()
                .and_then(|document| Types::from_openapi(document.json(), of))
            {
                served.model = Model::BuiltIn(Arc::new(types), name);
            }
        }
        Resolved {
            served,
            refusal,
            deprecation: unserved::deprecation(of, release.version),
            guess: None,
            error: None,
            is_from_manifest: false,
        }
    }

    fn custom(
        &self,
        manifest: &Object<'_>,
        state: &dyn ClusterState,
        cluster: &PluginLookups<'_>,
    ) -> Result<Resolved, ManifestError> {
        let of = manifest.type_name();
        let found = state.kind(of, Instant::now() + DEFAULT_TIMEOUT);
        let found =
            found.map_err(|cause| ManifestError::Discovery { kind: of.to_string(), cause })?;
        if let Some(kind) = found.clone().filter(|kind| !kind.is_guessed) {
            let definition = definition_named_after(&kind, cluster)?.map(Arc::new);
            let (model, error) = match &definition {
                Some(definition) => (Model::Custom(Arc::clone(definition)), None),
                None => self.by_catalog(of),
            };
            return Ok(Resolved {
                refusal: definition
                    .as_deref()
                    .and_then(|definition| unserved::by_definition(of, definition)),
                deprecation: definition
                    .as_deref()
                    .and_then(|definition| unserved::deprecation_by_definition(of, definition)),
                served: Served { kind, model },
                guess: None,
                error,
                is_from_manifest: false,
            });
        }
        let kind = by_policies(manifest, found, self.engine);
        let version = self.release().version;
        // The group of a CRD always has a dot, so a group without one must be a built-in one. Under
        // `strict` this is a finding like any other refusal.
        if kind.is_guessed
            && !of.group.contains('.')
            && self.scenario.validation != Validation::Strict
            && let Some(meant) = BuiltIn::preferred(of, version)
        {
            return Err(ManifestError::WrongApiVersion {
                given: of.to_string(),
                meant: meant.of.api_version(),
            });
        }
        let scope = if kind.is_namespaced { "namespaced" } else { "cluster-scoped" };
        let guess = kind.is_guessed.then(|| {
            let note = format!(
                "guessed that {of} is the {scope} resource {}; its CRD, in the input or the state, would settle that",
                kind.resource.plural()
            );
            text::printable(&note).into_owned()
        });
        // Discovery does not list a version that is not served, or a kind in the wrong case.
        let definition = (self.scenario.validation != Validation::Ignore && of.group.contains('.'))
            .then(|| definition_named_after(&kind, cluster))
            .transpose()?;
        let refusal =
            definition.flatten().and_then(|definition| unserved::by_definition(of, &definition));
        let refusal = refusal
            .or_else(|| unserved::misspelt(of, version))
            .or_else(|| state.knows_every_kind().then(|| self.unless_in_input(of))?);
        let (model, error) =
            if refusal.is_none() { self.by_catalog(of) } else { (Model::Unknown, None) };
        Ok(Resolved {
            served: Served { kind, model },
            refusal,
            deprecation: None,
            guess,
            error,
            is_from_manifest: true,
        })
    }

    /// Whether the catalog will be asked for this kind, as far as that is known before its turn.
    pub fn needs_catalog(&self, of: TypeName<'_>) -> bool {
        let view = self.state.view();
        let is_known = || {
            let found = view.kind(of, Instant::now() + DEFAULT_TIMEOUT);
            found.is_ok_and(|kind| kind.is_some_and(|kind| !kind.is_guessed))
        };
        Kind::built_in(of).is_none() && !view.knows_every_kind() && !is_known()
    }

    /// Describes a kind that has no known CRD, and says why if the catalog has failed.
    fn by_catalog(&self, of: TypeName<'_>) -> (Model, Option<String>) {
        // A catalog has its kinds in lower case, so only the first letter shows a kind that is written so.
        let catalog = self.catalog.filter(|_| !of.kind.starts_with(char::is_lowercase));
        let whole = match catalog.map_or(Ok(None), |catalog| catalog.definition(of)) {
            Ok(Some(whole)) => whole,
            other => return (Model::Unknown, other.err()),
        };
        let mut known = self.kinds.catalogued.lock().unwrap_or_else(PoisonError::into_inner);
        let definition = match known.entry((of.api_version(), of.kind.to_owned())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => match Definition::read(whole, of.version) {
                Ok(definition) => entry.insert(Arc::new(definition)),
                Err(error) => return (Model::Unknown, Some(error.to_string())),
            },
        };
        (Model::Custom(Arc::clone(definition)), None)
    }
}

fn definition_named_after(
    kind: &Kind,
    cluster: &PluginLookups<'_>,
) -> Result<Option<Definition>, ManifestError> {
    let of = kind.type_name();
    let resource = Resource::definitions();
    let name = format!("{}.{}", kind.resource.plural(), of.group);
    let found = cluster.find(&Query::all(&resource).named(&name)).and_then(|mut found| found.pop());
    found.map(|whole| Definition::read(whole, of.version)).transpose()
}

/// Guesses the resource and scope of a kind. The guess counts as certain if a policy that names the
/// resource confirms it.
fn by_policies(manifest: &Object<'_>, guess: Option<Kind>, engine: &Engine) -> Kind {
    let of = manifest.type_name();
    let mut read = engine.policies().iter().flat_map(|policy| policy.declaration.resources_read());
    let declared = read.find(|resource| {
        resource.watched().is_none() && (resource.group(), resource.kind()) == (of.group, of.kind)
    });
    if let Some(resource) = declared {
        return Kind::new(of, resource.plural(), true);
    }
    let has_namespace = manifest.json.find(&["metadata", "namespace"]).is_some();
    let is_namespaced = has_namespace || guess.is_none_or(|kind| kind.is_namespaced);
    let confirmed = [is_namespaced, !is_namespaced].into_iter().find_map(|is_namespaced| {
        let kind = Kind::guess(of, is_namespaced);
        let is_confirmed = engine.rules_about(&kind).any(|(policy, rule)| {
            let knows_scope = rule.scope.is_some_and(|scope| scope != Scope::Any);
            !rule.has_any_resource()
                && (knows_scope || has_namespace || policy.origin == Origin::Compiled)
        });
        is_confirmed.then_some(Kind { is_guessed: false, ..kind })
    });
    confirmed.unwrap_or_else(|| Kind::guess(of, is_namespaced))
}
