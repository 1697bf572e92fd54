//! The lookups that one request has made, which later policies and later attempts reuse.

use std::collections::HashMap;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use doorward_object::field::Fault;
use doorward_object::schema::{Kind, Resource};

use super::Lookup;
use crate::state::{OwnLimit, Pending, QueryKey, StateError, StoredObject};

#[derive(Default)]
pub struct Answers {
    pub objects: HashMap<QueryKey, Answer<Vec<StoredObject>>>,
    /// The results of discovery, by `apiVersion` and kind.
    pub kinds: HashMap<String, Answer<Option<Kind>>>,
}

pub struct Answer<T> {
    subject: Subject,
    started: Instant,
    /// Whether other work had used up most of the time before the lookup could start.
    is_late: bool,
    state: State<T>,
}

pub(crate) enum Subject {
    Objects(Resource),
    Kind(String),
}

enum State<T> {
    Pending(Pending<T>),
    Ready(Result<T, Fault>, Duration),
}

impl<T: Clone> Answer<T> {
    pub(crate) fn pending(subject: Subject, is_late: bool, lookup: Pending<T>) -> Self {
        Self { subject, started: Instant::now(), is_late, state: State::Pending(lookup) }
    }

    pub(crate) fn blocking(
        subject: Subject,
        is_late: bool,
        lookup: impl FnOnce() -> Result<T, StateError>,
    ) -> Self {
        let started = Instant::now();
        let result = lookup().map_err(|error| subject.fault(&error, is_late));
        Self { subject, started, is_late, state: State::Ready(result, started.elapsed()) }
    }

    pub(crate) fn get(&self) -> Option<Result<T, Fault>> {
        match &self.state {
            State::Ready(result, _) => Some(result.clone()),
            State::Pending(_) => None,
        }
    }

    /// Ends the lookup as failed, if it is still pending.
    pub(crate) fn give_up(&mut self) {
        if matches!(self.state, State::Pending(_)) {
            self.finish(Err("the API server did not answer in time".into()));
        }
    }

    fn finish(&mut self, result: Result<T, StateError>) {
        let result = result.map_err(|error| self.subject.fault(&error, self.is_late));
        self.state = State::Ready(result, self.started.elapsed());
    }

    /// Polls the lookup. Returns `None` if it had already ended before this poll.
    fn poll(&mut self, context: &mut Context<'_>) -> Option<Poll<()>> {
        let State::Pending(lookup) = &mut self.state else { return None };
        Some(lookup.as_mut().poll(context).map(|result| self.finish(result)))
    }
}

impl Subject {
    fn fault(&self, error: &StateError, is_late: bool) -> Fault {
        let problem = match self {
            Self::Objects(resource) => format!("cannot read {resource}: {error}"),
            Self::Kind(name) => format!("cannot discover {name}: {error}"),
        };
        if is_late || error.is::<OwnLimit>() {
            Fault::unjudged(problem)
        } else {
            Fault::failed(problem)
        }
    }
}

/// How many lookups ended in one poll, and how many are still pending.
#[derive(Default)]
pub(crate) struct Polled {
    pub finished: usize,
    pub pending: usize,
}

impl Answers {
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Polled {
        let mut polled = Polled::default();
        let mut count = |poll| match poll {
            Some(Poll::Ready(())) => polled.finished += 1,
            Some(Poll::Pending) => polled.pending += 1,
            None => {}
        };
        for answer in self.objects.values_mut() {
            count(answer.poll(context));
        }
        for answer in self.kinds.values_mut() {
            count(answer.poll(context));
        }
        polled
    }

    /// The finished lookups of objects, in the order in which they began.
    pub(crate) fn made(&self) -> Vec<Lookup> {
        let mut answers = Vec::from_iter(self.objects.values());
        answers.sort_by_key(|answer| answer.started);
        let made =
            answers.into_iter().filter_map(|answer| match (&answer.subject, &answer.state) {
                (Subject::Objects(resource), State::Ready(result, duration)) => Some(Lookup {
                    resource: resource.clone(),
                    succeeded: result.is_ok(),
                    duration: *duration,
                }),
                _ => None,
            });
        made.collect()
    }
}
