//! Answers an expression's lookups from the engine's state.

use doorward_cel::{Error, Found, ObjectSource, Stop, Wanted};
use doorward_engine::state::{Query, StoredObject};
use doorward_object::field::Fault;
use doorward_object::json::Json;
use doorward_object::kubernetes::LabelSelector;
use doorward_object::kubernetes::names::{PATH_SEGMENT, is_label, is_subdomain};
use doorward_object::schema::{Kind, Resource, TypeName};

use super::session::Session;

impl ObjectSource for Session<'_> {
    fn namespace(&self) -> Option<Option<Json<'_>>> {
        let found = self.namespace.get_or_init(|| {
            let context = self.context;
            let found = match context.host.lookups.is_made_up()
                && !self.policy.format.tests_assume_namespace
            {
                true => {
                    let all = Resource::namespaces();
                    let name = context.request().namespace();
                    context
                        .host
                        .lookups
                        .find(&Query::all(&all).named(&name))
                        .map(|mut found| found.pop())
                }
                false => context.namespace_object(),
            };
            found.map_err(|fault| self.stop(fault)).ok()
        });
        Some(found.as_ref()?.as_ref().map(StoredObject::json))
    }

    fn find(&self, wanted: &Wanted<'_>) -> Result<Found<'_>, Error> {
        let of = TypeName::new(wanted.api_version, wanted.resource);
        let namespace =
            wanted.namespace.or(self.policy.matching.namespace.as_deref()).unwrap_or_default();
        let selector = LabelSelector::of_labels(wanted.labels.clone());
        check_names(of, namespace, wanted.name, &selector)?;
        // This lookup would never find an object, and a policy would conclude that none exists.
        if !self.context.host.lookups.has_source() {
            let problem = "it looks up objects, and no source of cluster state is configured; set state.kubeconfig, state.in_cluster or state.files";
            return Err(self.stop(Fault::failed(problem)));
        }
        let kind = match self.place_of(of, namespace)? {
            Place::Served(kind) => kind,
            Place::Unknown => return Ok(Found::default()),
            // An API server answers 404 here too, which Kyverno's `Get` takes for a missing object.
            // A kind is different: it comes from `resource.ToGVR`, which fails if it is not served.
            Place::Absent(_) if wanted.name.is_some() && of.is_plural() => {
                return Ok(Found::default());
            }
            Place::Absent(error) => return Err(error),
        };
        let query = Query::all(&kind.resource).selecting(&selector);
        let query = match wanted.name {
            Some(name) => query.in_namespace(namespace).named(name),
            None if namespace.is_empty() => query,
            None => query.in_namespace(namespace),
        };
        let objects = self.context.host.lookups.find(&query).map_err(|fault| self.stop(fault))?;
        self.context.note_missing_state(&kind.resource);
        if kind.resource.is_secrets() {
            self.secrets_found.borrow_mut().extend_from_slice(&objects);
        }
        let (kind, objects) = self.found.get_or_init(Default::default).alloc((kind, objects));
        Ok(Found {
            kind: kind.resource.kind(),
            objects: objects.iter().map(StoredObject::json).collect(),
        })
    }
}

/// Where a lookup's resource and namespace lead.
enum Place {
    Served(Kind),
    /// The cluster has no such place, and the error says why.
    Absent(Error),
    /// It is a custom resource that an incomplete state knows nothing of.
    Unknown,
}

impl Session<'_> {
    fn place_of(&self, of: TypeName<'_>, namespace: &str) -> Result<Place, Error> {
        if !namespace.is_empty() && !is_label(namespace) {
            return Ok(Place::Absent(no_namespace(namespace)));
        }
        let lookups = &self.context.host.lookups;
        let kind = match Kind::built_in_by_any_name(of) {
            None => lookups.kind(of).map_err(|fault| self.stop(fault))?,
            built_in => built_in,
        };
        Ok(match kind {
            Some(kind) if !kind.is_namespaced && !kind.is_guessed && !namespace.is_empty() => {
                Place::Absent(Error::quoting("", of.kind, " are in no namespace"))
            }
            Some(kind) => Place::Served(kind),
            None if lookups.knows_every_kind() || Kind::is_built_in_group(of.group) => {
                Place::Absent(Error::quoting("the cluster does not serve ", &of.to_string(), ""))
            }
            // State from files has no trace of a custom resource that has no objects yet.
            None => {
                self.context.note_missing_state("custom resources");
                Place::Unknown
            }
        })
    }

    /// Notes why a lookup has failed, and returns the error that ends the evaluation.
    pub(crate) fn stop(&self, fault: Fault) -> Error {
        self.failed_lookup.replace(Some(fault));
        Error::Stopped(Stop::NoInput)
    }
}

/// The arguments may come from the object under review, and they become parts of a URL.
fn check_names(
    of: TypeName<'_>,
    namespace: &str,
    name: Option<&str>,
    selector: &LabelSelector,
) -> Result<(), Error> {
    if !(of.group.is_empty() || is_subdomain(of.group)) || !is_label(of.version) {
        Err(Error::quoting("", &of.api_version(), " is no apiVersion"))
    } else if !is_label(&of.kind.to_lowercase()) {
        Err(Error::quoting("", of.kind, " is no resource"))
    } else if !namespace.is_empty() && !PATH_SEGMENT.accepts(namespace) {
        Err(no_namespace(namespace))
    } else if let Some(name) = name.filter(|name| !PATH_SEGMENT.accepts(name)) {
        Err(Error::quoting("", name, " is no name of an object"))
    } else if !selector.is_empty() && selector.problem().is_some() {
        Err(Error::new("the labels to select by are not valid"))
    } else {
        Ok(())
    }
}

fn no_namespace(given: &str) -> Error {
    Error::quoting("", given, " is no name of a namespace")
}
