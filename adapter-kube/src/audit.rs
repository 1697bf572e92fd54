//! Judges the objects of a live cluster, a page at a time.

use std::collections::HashSet;
use std::fmt::Display;

use doorward_engine::Engine;
use doorward_engine::state::StoredObject;
use doorward_object::review::Operation;
use doorward_object::schema::{Kind, Resource};
use doorward_simulator::{Admission, ManifestError, Simulator};

use crate::{ApiError, Cluster};

/// Takes what a scan finds.
pub trait Observer {
    /// One object has been judged.
    fn object(&mut self, admission: &Admission, stored: &StoredObject);

    /// Some objects of this kind were not judged. Without a kind, any in the API group may be missing.
    fn trouble(&mut self, group: &str, kind: Option<&Kind>, problem: &dyn Display);

    /// The scan lacks something, and is still complete.
    fn note(&mut self, note: String);

    /// A page of this resource is about to be read.
    fn progress(&mut self, _resource: &Resource) {}

    /// Judges the objects of a page, and returns the judgments in their order.
    fn judge_page(&self, objects: &[StoredObject], judge: &Judge<'_>) -> Vec<Judgment> {
        objects.iter().map(judge).collect()
    }
}

/// What became of one object.
pub type Judgment = Result<Admission, ManifestError>;

/// Judges one object. Several threads may call it at once.
pub type Judge<'a> = dyn Fn(&StoredObject) -> Judgment + Sync + 'a;

/// One pass over a cluster. It only lists.
pub struct Scan<'a, 'e> {
    /// The cluster to read.
    pub cluster: &'a Cluster,
    /// The policies.
    pub engine: &'e Engine,
    /// A simulator of the same engine.
    pub simulator: Simulator<'e>,
    /// The only namespace to look in. Objects in no namespace are then left out.
    pub namespace: Option<&'a str>,
}

impl Scan<'_, '_> {
    /// Fails only if the cluster does not even list its API groups.
    pub fn run(mut self, observer: &mut dyn Observer) -> Result<(), ApiError> {
        let engine = self.engine;
        let is_confined = self.namespace.is_some();
        for (group, versions) in self
            .cluster
            .groups()?
            .iter()
            .filter(|(group, _)| Simulator::audits_group(engine, group))
        {
            // A resource is listed only once, in the first API version that some policy matches.
            let mut seen = HashSet::new();
            for version in versions {
                let kinds = self.cluster.listable(group, version).unwrap_or_else(|error| {
                    observer.trouble(
                        group,
                        None,
                        &format_args!("cannot discover {group}/{version}: {error}"),
                    );
                    Vec::new()
                });
                for kind in kinds.iter().filter(|kind| kind.is_namespaced || !is_confined) {
                    if Simulator::audits(engine, kind)
                        && seen.insert(kind.resource.plural().to_owned())
                    {
                        self.kind(kind, observer);
                    }
                }
            }
        }
        Ok(())
    }

    fn kind(&mut self, kind: &Kind, observer: &mut dyn Observer) {
        let resource = &kind.resource;
        let group = kind.resource.group();
        observer.progress(resource);
        for page in self.cluster.pages(kind, self.namespace) {
            let objects = match page {
                Ok(objects) => objects,
                // A user who may list only the resources that the policies match still gets a whole
                // audit of those resources.
                Err(error @ ApiError::Forbidden { .. })
                    if !self.engine.judges(kind, Operation::Create) =>
                {
                    return observer
                        .note(format!("the templates of {resource} are not judged: {error}"));
                }
                Err(error) => {
                    return observer.trouble(
                        group,
                        Some(kind),
                        &format_args!("cannot read {resource}: {error}"),
                    );
                }
            };
            let judgments =
                observer.judge_page(&objects, &|object| self.simulator.recreate(kind, object));
            for (object, judgment) in objects.iter().zip(judgments) {
                match judgment {
                    Ok(admission) => {
                        observer.object(&self.simulator.without_repeated_notes(admission), object)
                    }
                    Err(problem) => {
                        let namespace = object.namespace();
                        let name = object.name();
                        observer.trouble(
                            group,
                            Some(kind),
                            &format_args!("{resource} {namespace}/{name}: {problem}"),
                        );
                    }
                }
            }
            observer.progress(resource);
        }
    }
}
