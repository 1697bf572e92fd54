//! A policy's access to cluster state.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use doorward_object::field::Fault;
use doorward_object::schema::{Kind, Resource, TypeName};

use super::answers::{Answer, Subject};
use super::{Attempt, Blocking, Context, Stakes};
use crate::state::{ClusterState, Pending, Query, StateError, StoredObject};

type Found = Result<Vec<StoredObject>, Fault>;

/// One lookup of cluster state.
#[derive(Debug)]
pub struct Lookup {
    /// What was looked up.
    pub resource: Resource,
    /// Whether the lookup succeeded.
    pub succeeded: bool,
    /// How long the lookup took.
    pub duration: Duration,
}

/// One policy's access to cluster state.
#[derive(Clone, Copy)]
pub struct Lookups<'a> {
    /// The attempt whose source and answers are used.
    pub attempt: &'a Attempt<'a>,
    /// Whether the verdict or only advice depends on these lookups. A failed lookup can deny a
    /// request even where the policy's expressions cannot.
    pub stakes: Stakes,
}

impl Lookups<'_> {
    /// Whether there is anywhere to look.
    pub fn has_source(&self) -> bool {
        self.attempt.source.is_some()
    }

    /// Whether a test of Kyverno or of gator has made the source up.
    pub fn is_made_up(&self) -> bool {
        self.attempt.source.is_some_and(|source| source.is_made_up())
    }

    /// The whole inventory, if a test of gator has made it up.
    pub fn made_up_objects(&self) -> Option<Vec<StoredObject>> {
        self.attempt.source?.made_up_objects()
    }

    /// Whether the source covers the whole cluster, so that an object that is not found does not
    /// exist.
    pub fn knows_cluster(&self) -> bool {
        self.attempt.source.is_some_and(ClusterState::is_complete)
    }

    /// Whether a custom kind that is not found does not exist.
    pub fn knows_every_kind(&self) -> bool {
        self.attempt.source.is_some_and(ClusterState::knows_every_kind)
    }

    fn has_given_objects(&self) -> bool {
        self.attempt.source.is_some_and(ClusterState::has_given_objects)
    }

    /// Finds the objects as they are now, without using a watch's cache.
    pub fn find(&self, query: &Query<'_>) -> Found {
        let Some(source) = self.attempt.source else { return Ok(Vec::new()) };
        if let Some(objects) = source.try_find(query) {
            return Ok(objects);
        }
        self.ask(
            &mut self.attempt.answers.borrow_mut().objects,
            query.key(),
            || Subject::Objects(query.resource().clone()),
            |deadline| source.find(query, deadline),
            |deadline| source.start_find(query, deadline),
        )
    }

    /// Finds the objects in a watch's cache if possible, and otherwise as they are now.
    pub fn find_recent(&self, query: &Query<'_>) -> Found {
        // If this request has already asked the API server, that answer is newer than the cache.
        let answers = self.attempt.answers.borrow();
        let is_asked = !answers.objects.is_empty() && answers.objects.contains_key(&query.key());
        drop(answers);
        match self.attempt.source {
            Some(source) if !is_asked => {
                source.find_cached(query).map_or_else(|| self.find(query), Ok)
            }
            _ => self.find(query),
        }
    }

    /// Discovers the resource and scope of a kind that is not built in. Returns `None` if the
    /// cluster does not have the kind.
    pub fn kind(&self, of: TypeName<'_>) -> Result<Option<Kind>, Fault> {
        let Some(source) = self.attempt.source else { return Ok(None) };
        if let Some(known) = source.try_kind(of) {
            return Ok(known);
        }
        self.ask(
            &mut self.attempt.answers.borrow_mut().kinds,
            of.to_string(),
            || Subject::Kind(of.to_string()),
            |deadline| source.kind(of, deadline),
            |deadline| source.start_kind(of, deadline),
        )
    }

    /// Asks the source, unless this request has already made the same lookup.
    fn ask<K: Eq + Hash, T: Clone>(
        &self,
        answers: &mut HashMap<K, Answer<T>>,
        key: K,
        subject: impl FnOnce() -> Subject,
        block: impl FnOnce(Instant) -> Result<T, StateError>,
        start: impl FnOnce(Instant) -> Pending<T>,
    ) -> Result<T, Fault> {
        let Attempt { deadlines, blocking, gives_up_advice, awaits, .. } = self.attempt;
        let answer = answers.entry(key).or_insert_with(|| {
            let deadline = deadlines.lookups();
            let is_late = deadlines.is_late();
            match (blocking, self.stakes) {
                (Blocking::Forbidden, _) => Answer::pending(subject(), is_late, start(deadline)),
                (_, Stakes::Verdict) => Answer::blocking(subject(), is_late, || block(deadline)),
                (_, Stakes::Advice) => {
                    Answer::blocking(subject(), is_late, || block(deadline.min(deadlines.advice())))
                }
            }
        });
        if *gives_up_advice && self.stakes == Stakes::Advice {
            answer.give_up();
        }
        answer.get().unwrap_or_else(|| {
            awaits.update(|highest| highest.max(Some(self.stakes)));
            self.attempt.pending_reads.update(|count| count + 1);
            Err(Fault::repeated())
        })
    }
}

impl Context<'_> {
    /// Looks up objects of a resource that the policy has declared.
    ///
    /// If the engine has no source of state, nothing is found and the user is warned.
    pub fn find(&self, query: &Query<'_>) -> Result<Vec<StoredObject>, Fault> {
        let resource = query.resource();
        if !self.host.declaration.resources_read().contains(resource) {
            return Err(Fault::failed(format!("the policy reads {resource} without declaring it")));
        }
        self.note_missing_state(resource);
        let found = self.host.lookups.find(query)?;
        // A compiled policy cannot be interrupted, so it is charged in advance for reading all of
        // the objects.
        self.expect_effort(found.iter().map(|object| 10 + object.json().raw().len() / 64).sum())?;
        Ok(found)
    }
}

#[doc(hidden)]
impl Context<'_> {
    /// Warns the user if a lookup of these objects had no state to look in.
    pub fn note_missing_state(&self, objects: impl std::fmt::Display) {
        if !self.host.lookups.knows_cluster() && !self.host.lookups.has_given_objects() {
            self.lacks_state(format_args!(
                "rules that depend on the cluster's {objects} are incomplete"
            ));
        }
    }

    pub fn lacks_state(&self, effect: impl std::fmt::Display) {
        let cause = match self.host.lookups.has_given_objects() {
            true => "the given state does not have it",
            false => "no source of cluster state is configured",
        };
        let caveat = format!("{effect}, because {cause}");
        let caveats = &mut self.host.report.findings.borrow_mut().caveats;
        if !caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    }
}
