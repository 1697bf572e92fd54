//! How an evaluation fails, and the count of its work.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::Result;
use super::access::Indexes;

/// The API server's limit for one expression. A step of a simple loop costs about 5.
const EXPRESSION_LIMIT: u64 = 1_000_000;

/// The clock is read after this much work, which takes about a millisecond.
const TICK: u64 = 50_000;

#[derive(Clone, Debug)]
pub(crate) enum Error {
    /// A function does not take values of these types. Another of its name may.
    Mismatch,
    Failed(Arc<str>),
    /// Unlike a failure, `||` and `&&` do not absorb it.
    Stopped(Stop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    ExpressionTooCostly,
    BudgetSpent,
    OutOfTime,
    /// The thread has other work waiting.
    Paused,
    /// The caller could not give an input, and knows why.
    NoInput,
}

impl Error {
    pub fn new(problem: impl fmt::Display) -> Self {
        Self::Failed(problem.to_string().into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch => f.write_str("a value has the wrong type"),
            Self::Failed(problem) => f.write_str(problem),
            Self::Stopped(Stop::ExpressionTooCostly) => {
                write!(f, "it exceeds the cost limit of {EXPRESSION_LIMIT}")
            }
            Self::Stopped(Stop::BudgetSpent) => {
                f.write_str("the policy's expressions together exceed their cost limit")
            }
            Self::Stopped(_) => f.write_str("the time for the request ran out"),
        }
    }
}

/// The bounds on a series of expressions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Of their cost together.
    pub budget: u64,
    /// The effort after which to stop with [`Stop::Paused`].
    pub pause_after: u64,
    pub deadline: Option<Instant>,
}

/// Cost follows the API server's count and decides verdicts, so it never depends on a cache or a
/// clock. Effort also counts what only this evaluator does, and decides when to pause or give up.
pub(crate) struct Meter {
    limits: Limits,
    cost: Cell<u64>,
    /// The cost at which the current expression ends.
    ceiling: Cell<u64>,
    effort: Cell<u64>,
    next_tick: Cell<u64>,
    pub(super) indexes: Indexes,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            cost: Cell::new(0),
            ceiling: Cell::new(EXPRESSION_LIMIT),
            effort: Cell::new(0),
            next_tick: Cell::new(TICK.min(limits.pause_after)),
            indexes: Indexes::default(),
        }
    }

    pub fn effort(&self) -> u64 {
        self.effort.get()
    }

    /// Gives one expression a limit of its own, also while another waits for it.
    pub(super) fn apart<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        let (start, ceiling) = (self.cost.get(), self.ceiling.get());
        self.ceiling.set((start + EXPRESSION_LIMIT).min(self.limits.budget));
        let result = evaluate();
        self.ceiling.set((ceiling + self.cost.get() - start).min(self.limits.budget));
        result
    }

    #[inline]
    pub(super) fn charge(&self, units: usize) -> Result<()> {
        let cost = self.cost.get() + (units as u64).min(2 * EXPRESSION_LIMIT);
        self.cost.set(cost);
        if cost <= self.ceiling.get() {
            return self.strain(units);
        }
        let is_all = cost > self.limits.budget;
        Err(Error::Stopped(if is_all { Stop::BudgetSpent } else { Stop::ExpressionTooCostly }))
    }

    /// For one pass over a string.
    pub(super) fn charge_bytes(&self, length: usize) -> Result<()> {
        self.charge(length / 10)
    }

    #[inline]
    pub fn strain(&self, units: usize) -> Result<()> {
        let effort = self.effort.get().saturating_add(units as u64);
        self.effort.set(effort);
        if effort <= self.next_tick.get() { Ok(()) } else { self.tick(effort) }
    }

    #[cold]
    fn tick(&self, effort: u64) -> Result<()> {
        if effort > self.limits.pause_after {
            return Err(Error::Stopped(Stop::Paused));
        }
        if self.limits.deadline.is_some_and(|deadline| deadline < Instant::now()) {
            return Err(Error::Stopped(Stop::OutOfTime));
        }
        self.next_tick.set((effort + TICK).min(self.limits.pause_after));
        Ok(())
    }
}
