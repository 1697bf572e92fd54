//! Counts an evaluation's cost, effort and memory.

use std::cell::Cell;

use doorward_object::work::{self, Account, Mark};

use super::access::Caches;
use super::{Error, Result, Stop, Value};

/// The API server's limit for one expression. A step of a simple loop costs about 5.
pub(super) const EXPRESSION_LIMIT: u64 = 1_000_000;

/// Temporary values of up to this many bytes are not worth measuring. They stay counted for as long
/// as the list or map that was built from them.
const WORTH_MEASURING: usize = 4 << 10;

/// Measures a series of expressions on one set of inputs.
///
/// Cost is counted as the API server counts it. It decides verdicts, so it never depends on a cache
/// or a clock. But cost leaves much work free, such as `in` on a list in the object. So all work
/// also adds effort to the request's account, and every allocation counts against the allowance's
/// memory.
pub struct Meter<'w> {
    /// The count of effort and memory, for work that is no part of an expression.
    pub work: work::Meter<'w>,
    /// The limit on the cost of the whole series.
    budget: Cell<u64>,
    cost: Cell<u64>,
    /// The total cost above which the current expression is stopped.
    ceiling: Cell<u64>,
    pub(super) caches: Caches,
}

impl<'w> Meter<'w> {
    /// `budget` is the limit on the cost of the whole series.
    pub fn new(account: &'w Account<'w>, budget: u64) -> Self {
        Self {
            work: work::Meter::new(account),
            budget: Cell::new(budget),
            cost: Cell::new(0),
            ceiling: Cell::new(EXPRESSION_LIMIT),
            caches: Caches::default(),
        }
    }

    /// Starts another series of expressions with a fresh budget. It shares only the variables with
    /// the previous series.
    pub fn renew(&self, budget: u64) {
        self.budget.set(self.cost.get() + budget);
    }

    /// Runs `evaluate` under its own per-expression cost limit. A variable gets its own limit too,
    /// and its cost does not count against the limit of the expression that reads it.
    pub(super) fn with_expression_limit<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        let start = self.cost.get();
        let ceiling = self.ceiling.get();
        let budget = self.budget.get();
        self.ceiling.set((start + EXPRESSION_LIMIT).min(budget));
        let result = evaluate();
        self.ceiling.set((ceiling + self.cost.get() - start).min(budget));
        result
    }

    /// Counts one step of evaluation, which the API server prices at `cost`.
    #[inline]
    pub(super) fn charge(&self, cost: usize) -> Result<()> {
        let cost = self.cost.get() + (cost as u64).min(2 * EXPRESSION_LIMIT);
        self.cost.set(cost);
        if cost <= self.ceiling.get() {
            return self.add_effort(1);
        }
        let is_all = cost > self.budget.get();
        Err(Error::Stopped(if is_all { Stop::BudgetSpent } else { Stop::ExpressionTooCostly }))
    }

    /// What the current expression may still cost.
    pub(super) fn cost_left(&self) -> usize {
        self.ceiling.get().saturating_sub(self.cost.get()) as usize
    }

    /// Refunds one unit of cost, for a name or a selection that the API server does not charge for
    /// in this position.
    pub(super) fn refund_one(&self) {
        self.cost.update(|cost| cost.saturating_sub(1));
    }

    /// Counts effort in the request's account.
    #[inline]
    pub fn add_effort(&self, units: usize) -> Result<()> {
        Ok(self.work.add_effort(units)?)
    }

    /// Adds the effort of one pass over this many bytes.
    #[inline]
    pub fn add_pass(&self, bytes: usize) -> Result<()> {
        Ok(self.work.add_pass(bytes)?)
    }

    /// The bytes that still fit in the allowance.
    pub(super) fn room_left(&self) -> usize {
        self.work.room_left()
    }

    /// Fails unless this many more bytes fit in the allowance. Call it before allocating.
    #[inline]
    pub fn ensure_room(&self, bytes: usize) -> Result<()> {
        Ok(self.work.ensure_room(bytes)?)
    }

    /// Counts bytes as held, until a release shows that their value has been dropped.
    #[inline]
    pub fn hold(&self, bytes: usize) -> Result<()> {
        Ok(self.work.hold(bytes)?)
    }

    /// Counts bytes for as long as the meter lives.
    pub fn keep(&self, bytes: usize) -> Result<()> {
        Ok(self.work.keep(bytes)?)
    }

    #[inline]
    pub(super) fn mark(&self) -> Mark {
        self.work.mark()
    }

    /// Runs `work`, which drops every value that it creates.
    pub fn releasing<T>(&self, work: impl FnOnce() -> T) -> T {
        let mark = self.mark();
        let result = work();
        self.release(mark);
        result
    }

    /// Records that every value created since `mark` has been dropped.
    #[inline]
    pub(super) fn release(&self, mark: Mark) {
        self.work.release(mark);
    }

    /// Records that every value created since `mark` has been dropped, except `result`.
    #[inline]
    pub(super) fn release_all_but(&self, mark: Mark, result: &Value<'_>) {
        if let Some(bytes) = result.heap_bytes() {
            self.work.release_all_but(mark, bytes);
        } else if self.work.held_since(mark) > WORTH_MEASURING {
            self.release_all_but_container(mark, result);
        }
    }

    /// Measuring a list or a map means walking it. That is worth the time only if the result is
    /// much smaller than all that was allocated to build it, so the walk stops at half of that.
    #[cold]
    fn release_all_but_container(&self, mark: Mark, result: &Value<'_>) {
        let limit = self.work.held_since(mark) / 2;
        // The error is ignored here: if the allowance is used up, the next evaluation step fails.
        let _ = self.add_effort(limit / 128);
        if let Some(bytes) = result.heap_bytes_within(limit) {
            self.work.release_all_but(mark, bytes);
        }
    }

    /// Records that the bytes held since `mark` belong to a variable, so they are never released.
    pub(super) fn keep_since(&self, mark: Mark) {
        self.work.keep_since(mark);
    }
}
