//! One attempt at judging a request: the time, the memory and the state that it may use.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use doorward_object::work::{Account, Allowance};

use super::Answers;
use crate::state::ClusterState;

/// Whether the calling thread may wait for cluster state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    /// A lookup waits for its answer.
    Allowed,
    /// A lookup is started but not waited for. The caller awaits it, and then makes another
    /// attempt.
    Forbidden,
}

/// Which part of the response depends on a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stakes {
    /// Only warnings and audit records depend on the work. Such work is abandoned before it can
    /// make the request miss its deadline.
    Advice,
    /// The verdict or the patch depends on the work.
    Verdict,
}

/// The deadlines for the different parts of a request's work.
#[derive(Clone, Debug)]
pub struct Deadlines {
    /// When the request arrived.
    pub started: Instant,
    /// When the answer is due.
    pub request: Instant,
    advice: OnceCell<Instant>,
}

impl Deadlines {
    /// Creates the deadlines of a request that arrived at `started`.
    pub fn new(started: Instant, request: Instant) -> Self {
        Self { started, request, advice: OnceCell::new() }
    }

    /// The deadline for lookups. It reserves the last eighth of the request's time, so that other
    /// policies can still run after a lookup that hangs.
    pub(crate) fn lookups(&self) -> Instant {
        self.request - self.request.saturating_duration_since(self.started) / 8
    }

    /// The deadline for advice. Advice gets half of the time that is left when this is first
    /// called.
    pub(crate) fn advice(&self) -> Instant {
        *self.advice.get_or_init(|| halfway(Instant::now(), self.request))
    }

    /// Whether a lookup that starts now has less than half of the time allotted to lookups.
    pub(crate) fn is_late(&self) -> bool {
        Instant::now() > halfway(self.started, self.lookups())
    }
}

fn halfway(from: Instant, to: Instant) -> Instant {
    to - to.saturating_duration_since(from) / 2
}

/// The time, the memory and the state that one attempt at a request may use.
pub struct Attempt<'a> {
    /// The source of cluster state.
    pub source: Option<&'a dyn ClusterState>,
    /// Whether lookups may wait.
    pub blocking: Blocking,
    /// The request's deadlines, which all of its attempts share.
    pub deadlines: &'a Deadlines,
    /// The results of the request's lookups. All policies share them, so a hundred policies that
    /// read the same Namespace cause only one call.
    pub answers: &'a RefCell<Answers>,
    /// The highest stakes among the pending lookups that policies have asked for.
    pub awaits: Cell<Option<Stakes>>,
    /// How many times policies have asked for a lookup that was still pending.
    pub pending_reads: Cell<usize>,
    /// Whether advice that cannot finish in this attempt is abandoned instead of retried.
    pub gives_up_advice: bool,
    for_verdict: Account<'a>,
    for_advice: Account<'a>,
}

impl<'a> Attempt<'a> {
    /// Starts an attempt with empty accounts.
    pub fn new(
        source: Option<&'a dyn ClusterState>,
        blocking: Blocking,
        allowance: Allowance,
        deadlines: &'a Deadlines,
        answers: &'a RefCell<Answers>,
    ) -> Self {
        let for_verdict = Account::new(allowance);
        for_verdict.end_at(deadlines.request);
        Self {
            source,
            blocking,
            deadlines,
            answers,
            awaits: Cell::new(None),
            pending_reads: Cell::new(0),
            gives_up_advice: false,
            for_verdict,
            for_advice: Account::new(allowance),
        }
    }

    /// Makes slow advice stop when other requests need the thread. `queue` counts the requests that
    /// have no verdict yet and are waiting for this thread.
    pub(crate) fn with_advice_yielding_to(self, queue: Option<&'a AtomicUsize>) -> Self {
        Self { for_advice: self.for_advice.yielding_to(queue), ..self }
    }

    pub(crate) fn giving_up_advice(self) -> Self {
        Self { gives_up_advice: true, for_advice: self.for_advice.without_retry(), ..self }
    }

    /// Returns the account that work with these stakes is charged to. Advice has an account of its
    /// own, so it cannot use up the allowance of the verdict.
    pub fn account(&self, stakes: Stakes) -> &Account<'a> {
        if stakes == Stakes::Verdict {
            return &self.for_verdict;
        }
        self.for_advice.end_at(self.deadlines.advice());
        &self.for_advice
    }

    /// The highest stakes of work that needs a larger allowance.
    pub(crate) fn outgrown(&self) -> Option<Stakes> {
        if self.for_verdict.is_outgrown() {
            return Some(Stakes::Verdict);
        }
        self.for_advice.is_outgrown().then_some(Stakes::Advice)
    }
}
