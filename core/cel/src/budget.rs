//! Counts the time and memory that loading one document takes.
//!
//! Every charge follows from the document's text alone, and never from a clock or a cache. So a
//! document fits on every machine or on none. Effort is in the units of [`doorward_object::work`].

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use doorward_object::work::{Allowance, Usage};

use super::Pattern;

/// Loading a document may take as much memory as running it, and about a second.
const LIMIT: Usage = Usage { effort: 50_000_000, memory: Allowance::Full.memory() };

/// The limit that a document has passed.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Excess {
    Effort,
    Memory,
}

/// What identifies a compiled regex.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RegexKey {
    pub(super) source: Box<str>,
    /// Whether it can also tell where a match begins.
    pub(super) finds: bool,
}

/// What a loaded document has taken: the effort of loading it, and the memory that stays in use.
#[derive(Clone, Default)]
pub struct Bill {
    /// What the document takes apart from its regexes.
    pub own: Usage,
    /// Its regexes are listed apart, because documents share them.
    pub regexes: Box<[(RegexKey, Usage)]>,
}

/// Once a charge has failed, every later one fails too.
#[derive(Default)]
pub struct Budget {
    effort: Cell<u64>,
    /// The bytes that stay in use after the load.
    kept: Cell<usize>,
    /// The bytes that are in use until the document is loaded.
    held: Cell<usize>,
    regexes: RefCell<HashMap<RegexKey, (Arc<Pattern>, Usage)>>,
    excess: Cell<Option<Excess>>,
}

impl Budget {
    /// The limit that has been passed, if any.
    pub fn excess(&self) -> Option<Excess> {
        self.excess.get()
    }

    /// The effort so far.
    pub fn effort(&self) -> u64 {
        self.effort.get()
    }

    /// Counts effort. Fails once a limit has been passed.
    pub fn add_effort(&self, units: usize) -> Result<(), Excess> {
        self.effort.update(|effort| effort.saturating_add(units as u64));
        self.require(self.effort.get() <= LIMIT.effort, Excess::Effort)
    }

    /// Fails unless this many more bytes fit. Call it before a step that frees what it allocates.
    pub fn ensure_room(&self, bytes: usize) -> Result<(), Excess> {
        let total = bytes.saturating_add(self.kept.get() + self.held.get());
        self.require(total <= LIMIT.memory, Excess::Memory)
    }

    /// Counts bytes until the document is loaded.
    pub fn hold(&self, bytes: usize) -> Result<(), Excess> {
        self.ensure_room(bytes).map(|()| self.held.update(|held| held + bytes))
    }

    /// Counts bytes that stay in use for as long as the document is in force.
    pub fn keep(&self, bytes: usize) -> Result<(), Excess> {
        self.ensure_room(bytes).map(|()| self.kept.update(|kept| kept + bytes))
    }

    pub(super) fn regex(&self, key: &RegexKey) -> Option<Arc<Pattern>> {
        self.regexes.borrow().get(key).map(|(pattern, _)| Arc::clone(pattern))
    }

    /// Notes that `usage`, which has been charged, is that of a regex.
    pub(super) fn add_regex(&self, key: RegexKey, pattern: &Arc<Pattern>, usage: Usage) {
        self.regexes.borrow_mut().insert(key, (Arc::clone(pattern), usage));
    }

    /// What the document has taken so far.
    pub fn bill(&self) -> Bill {
        let regexes = self.regexes.borrow();
        let regexes = Box::from_iter(regexes.iter().map(|(key, (_, usage))| (key.clone(), *usage)));
        let mut own = Usage { effort: self.effort.get(), memory: self.kept.get() };
        for (_, usage) in &regexes {
            own.effort -= usage.effort;
            own.memory -= usage.memory;
        }
        Bill { own, regexes }
    }

    fn require(&self, fits: bool, otherwise: Excess) -> Result<(), Excess> {
        self.excess.update(|earlier| earlier.or((!fits).then_some(otherwise)));
        self.excess.get().map_or(Ok(()), Err)
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("loading it takes more than the ")?;
        match self {
            Self::Effort => write!(f, "{} million steps", LIMIT.effort / 1_000_000)?,
            Self::Memory => write!(f, "{} MiB of memory", LIMIT.memory >> 20)?,
        }
        f.write_str(" that one document may take; split it, or shorten its lists and regexes")
    }
}
