//! Accounting for the time and memory that one request uses.
//!
//! Time is counted as effort, in units of about 20 ns, so that the clock is seldom read. Memory is
//! counted in bytes by the code that holds it, and is limited by [`Allowance::memory`].

mod meter;

use std::cell::Cell;
use std::ops::Add;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

pub use meter::{Mark, Meter};

/// The clock is read after this much effort, which takes about a millisecond.
const CHECK_INTERVAL: u64 = 50_000;

/// Every policy gets this much effort even after the deadline, so that an ordinary policy still
/// gives its verdict when it runs after a slow one.
const GRACE: u64 = 2_000;

/// Work that cannot deny the request may use this much effort before it has to give up its thread
/// to waiting requests.
const EFFORT_BEFORE_YIELDING: u64 = 1_000_000;

/// The process caches up to this many bytes of regexes that are compiled at run time, such as those
/// from params.
pub const KEPT_REGEX_BYTES: usize = 4 << 20;

/// All threads together cache up to this many bytes of the DFA states that regex searches build.
pub const KEPT_STATE_BYTES: usize = 8 << 20;

/// The total size of the caches that evaluation keeps from one request to the next.
pub const CACHE_BYTES: usize = KEPT_REGEX_BYTES + KEPT_STATE_BYTES;

/// How much one attempt at a request may use. An attempt that needs more is dropped, and repeated
/// with the next allowance on another thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Allowance {
    /// Under a millisecond, which is short enough for a thread that also serves connections.
    Inline,
    /// Under ten milliseconds.
    Short,
    /// All the time until the deadline.
    #[default]
    Full,
}

impl Allowance {
    /// The bytes that evaluation may hold at once.
    pub const fn memory(self) -> usize {
        match self {
            Self::Inline => 512 << 10,
            Self::Short => 4 << 20,
            Self::Full => 32 << 20,
        }
    }

    /// The allowance of the next attempt.
    pub fn next(self) -> Self {
        if self == Self::Inline { Self::Short } else { Self::Full }
    }

    const fn effort(self) -> u64 {
        match self {
            Self::Inline => 40_000,
            Self::Short => 400_000,
            Self::Full => u64::MAX,
        }
    }
}

/// The effort and memory that were charged to an account.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The time spent, in units of about 20 ns.
    pub effort: u64,
    /// The most bytes that were held at once.
    pub memory: usize,
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { effort: self.effort + other.effort, memory: self.memory + other.memory }
    }
}

/// Why work has to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    /// The allowance's effort is used up.
    Effort,
    /// The allowance's memory is used up.
    Memory,
    /// The deadline has passed, or the work has to give up its thread to waiting requests.
    Time,
}

/// The effort and the memory that one attempt has used.
pub struct Account<'a> {
    /// How much the attempt may use.
    pub allowance: Allowance,
    deadline: Cell<Option<Instant>>,
    effort: Cell<u64>,
    next_check: Cell<u64>,
    most_memory: Cell<usize>,
    /// How many requests that have no verdict yet are waiting for this thread.
    queue: Option<&'a AtomicUsize>,
    may_retry: bool,
    is_outgrown: Cell<bool>,
}

impl<'a> Account<'a> {
    /// Creates an account with no deadline.
    pub fn new(allowance: Allowance) -> Self {
        Self {
            allowance,
            deadline: Cell::new(None),
            effort: Cell::new(0),
            next_check: Cell::new(CHECK_INTERVAL.min(allowance.effort())),
            most_memory: Cell::new(0),
            queue: None,
            may_retry: allowance != Allowance::Full,
            is_outgrown: Cell::new(false),
        }
    }

    /// Sets the deadline.
    pub fn end_at(&self, deadline: Instant) {
        self.deadline.set(Some(deadline));
    }

    /// Makes the account also run out of time once it has used `EFFORT_BEFORE_YIELDING` and other
    /// requests are waiting in `queue`.
    pub fn yielding_to(self, queue: Option<&'a AtomicUsize>) -> Self {
        Self { queue, ..self }
    }

    /// Marks this attempt as the last: no retry with a larger allowance will follow.
    pub fn without_retry(self) -> Self {
        Self { may_retry: false, ..self }
    }

    /// Returns whether a retry with a larger allowance would help after `what` ran out. If so, it
    /// also marks this attempt as one to drop and repeat.
    pub fn retries_after(&self, what: Exhausted) -> bool {
        let retries = self.may_retry && what != Exhausted::Time;
        self.is_outgrown.update(|earlier| earlier || retries);
        retries
    }

    /// Whether the attempt is to be dropped, and repeated with a larger allowance.
    pub fn is_outgrown(&self) -> bool {
        self.is_outgrown.get()
    }

    /// Counts effort. Fails once the allowance or the time is used up.
    #[inline]
    pub fn add_effort(&self, units: usize) -> Result<(), Exhausted> {
        let effort = self.effort.get().saturating_add(units as u64);
        self.effort.set(effort);
        if effort <= self.next_check.get() { Ok(()) } else { self.check() }
    }

    /// Fails unless an evaluation may hold this many bytes.
    #[inline]
    pub fn ensure_room(&self, bytes: usize) -> Result<(), Exhausted> {
        if bytes <= self.most_memory.get() {
            return Ok(());
        }
        if bytes > self.allowance.memory() {
            return Err(self.run_out_of(Exhausted::Memory));
        }
        self.most_memory.set(bytes);
        Ok(())
    }

    /// What has been charged so far.
    pub fn usage(&self) -> Usage {
        Usage { effort: self.effort.get(), memory: self.most_memory.get() }
    }

    /// Postpones the next deadline check, so that the next policy gets at least `GRACE` effort.
    pub fn begin_policy(&self) {
        let with_grace = self.effort.get().saturating_add(GRACE);
        self.next_check.update(|next| next.max(with_grace).min(self.allowance.effort()));
    }

    /// The account itself asks for the retry, so that no language can turn a small allowance into a verdict.
    #[cold]
    fn run_out_of(&self, what: Exhausted) -> Exhausted {
        self.retries_after(what);
        what
    }

    #[cold]
    fn check(&self) -> Result<(), Exhausted> {
        let effort = self.effort.get();
        if effort > self.allowance.effort() {
            return Err(self.run_out_of(Exhausted::Effort));
        }
        let is_late = self.deadline.get().is_some_and(|deadline| deadline < Instant::now());
        let others_wait = self.queue.is_some_and(|queue| queue.load(Ordering::Relaxed) > 0);
        if is_late || others_wait && effort > EFFORT_BEFORE_YIELDING {
            return Err(Exhausted::Time);
        }
        self.next_check.set(effort.saturating_add(CHECK_INTERVAL).min(self.allowance.effort()));
        Ok(())
    }
}
