//! Searching with a regex, a few bytes at a time.
//!
//! One call of the `regex` crate can take minutes, and cannot be interrupted. So this module steps
//! the crate's lazy DFA by hand, which lets the meter count the work as it is done.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use doorward_object::work::KEPT_STATE_BYTES;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::Hir;

use crate::{Error, Meter, Result};

/// An automaton caches up to this many bytes of states, and then clears its cache.
const STATE_BYTES: usize = 256 << 10;

/// A scan reports its work to the meter each time it has read this many bytes.
const STRIDE: usize = 64;

thread_local! {
    static KEPT: RefCell<KeptStates> = RefCell::new(KeptStates::new());
}

/// The number of threads that cache states. Each gets an equal share of `KEPT_STATE_BYTES`.
static KEEPERS: AtomicUsize = AtomicUsize::new(0);

struct KeptStates {
    by_automaton: BTreeMap<u64, Box<Cache>>,
    bytes: usize,
}

impl KeptStates {
    fn new() -> Self {
        KEEPERS.fetch_add(1, Ordering::Relaxed);
        Self { by_automaton: BTreeMap::new(), bytes: 0 }
    }
}

impl Drop for KeptStates {
    fn drop(&mut self) {
        KEEPERS.fetch_sub(1, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    /// Scans forward, with an NFA that also marks the groups.
    ForwardWithGroups,
    /// Scans backward from the end of a match, to find its start.
    Backward,
}

/// Which match ends a scan.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    First,
    Last,
}

#[derive(Clone, Debug)]
pub(super) struct Automaton {
    dfa: DFA,
    /// The key of this automaton's states in each thread's cache.
    id: u64,
}

impl Automaton {
    /// Returns `None` if the automaton would take more than `most_bytes`.
    pub(super) fn new(regex: &Hir, direction: Direction, most_bytes: usize) -> Option<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let is_backward = direction == Direction::Backward;
        let has_groups = direction == Direction::ForwardWithGroups;
        let nfa = thompson::Config::new()
            .reverse(is_backward)
            .which_captures(if has_groups { WhichCaptures::All } else { WhichCaptures::None })
            .nfa_size_limit(Some(most_bytes));
        let nfa = NFA::compiler().configure(nfa).build_from_hir(regex).ok()?;
        let dfa = DFA::config()
            .match_kind(if is_backward { MatchKind::All } else { MatchKind::LeftmostFirst })
            .cache_capacity(STATE_BYTES)
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(dfa).build_from_nfa(nfa).ok()?;
        Some(Self { dfa, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) })
    }

    pub(super) fn nfa(&self) -> &NFA {
        self.dfa.get_nfa()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + self.dfa.get_nfa().memory_usage()
    }

    pub(super) fn is_match(&self, text: &str, meter: &Meter) -> Result<bool> {
        Ok(self.end_of_match(text, 0, Until::First, meter)?.is_some())
    }

    /// Finds the leftmost match at or after the byte offset `from`.
    pub(super) fn find(
        &self,
        backward: &Self,
        text: &str,
        from: usize,
        meter: &Meter,
    ) -> Result<Option<Range<usize>>> {
        let Some(end) = self.end_of_match(text, from, Until::Last, meter)? else { return Ok(None) };
        let bytes = text.as_bytes();
        let start =
            start::Config::new().anchored(Anchored::Yes).look_behind(bytes.get(end).copied());
        let beyond = bytes[..from].last().copied();
        let length =
            backward.scan(&start, bytes[from..end].iter().rev(), beyond, Until::Last, meter)?;
        Ok(Some(text.ceil_char_boundary(end - length.unwrap_or(0))..end))
    }

    fn end_of_match(
        &self,
        text: &str,
        mut from: usize,
        mut until: Until,
        meter: &Meter,
    ) -> Result<Option<usize>> {
        let bytes = text.as_bytes();
        loop {
            let start = start::Config::new().look_behind(bytes[..from].last().copied());
            match self.scan(&start, bytes[from..].iter(), None, until, meter)? {
                // An empty match, such as that of `\B`, does not count inside a character. If the
                // scan stopped at the first match to end, a longer match may begin earlier, so scan
                // again for the full match.
                Some(length) if !text.is_char_boundary(from + length) => match until {
                    Until::First => until = Until::Last,
                    Until::Last => from = text.ceil_char_boundary(from + length),
                },
                length => return Ok(length.map(|length| from + length)),
            }
        }
    }

    /// Returns how many of `bytes` are read up to the end of a match. `beyond` is the byte after
    /// them, which only assertions such as `\b` look at.
    fn scan<'b>(
        &self,
        start: &start::Config,
        bytes: impl ExactSizeIterator<Item = &'b u8>,
        beyond: Option<u8>,
        until: Until,
        meter: &Meter,
    ) -> Result<Option<usize>> {
        self.with_states(meter, |cache| {
            let total = bytes.len();
            let mut known = extent(cache);
            let mut state = self.dfa.start_state(cache, start).map_err(gave_up)?;
            let mut length = None;
            let mut scanned = 0;
            // The DFA reports a match one byte after the match ends.
            let mut is_over = |state: LazyStateID, before: usize| {
                if state.is_match() {
                    length = Some(before);
                }
                state.is_dead() || state.is_match() && until == Until::First
            };
            for &byte in bytes {
                state = self.dfa.next_state(cache, state, byte).map_err(gave_up)?;
                if state.is_tagged() && is_over(state, scanned) {
                    break;
                }
                scanned += 1;
                if scanned % STRIDE == 0 {
                    self.report(STRIDE, &mut known, cache, meter)?;
                }
            }
            if scanned == total {
                let last = match beyond {
                    Some(byte) => self.dfa.next_state(cache, state, byte),
                    None => self.dfa.next_eoi_state(cache, state),
                };
                is_over(last.map_err(gave_up)?, total);
            }
            self.report(scanned % STRIDE + 1, &mut known, cache, meter)?;
            Ok(length)
        })
    }

    /// Charges the meter for `steps` bytes of scanning. A step between cached states is quick, but
    /// building a new state may take a pass over the whole regex.
    fn report(
        &self,
        steps: usize,
        known: &mut (usize, usize),
        cache: &Cache,
        meter: &Meter,
    ) -> Result<()> {
        if std::mem::replace(known, extent(cache)) == *known {
            return meter.add_effort(2 + steps / 8);
        }
        meter.add_effort(steps * (8 + self.dfa.get_nfa().states().len() / 4))
    }

    fn with_states<T>(
        &self,
        meter: &Meter,
        scan: impl FnOnce(&mut Cache) -> Result<T>,
    ) -> Result<T> {
        // `memory_usage` counts the length of the cache's tables, whose capacity may be twice that.
        let bytes_of = |cache: &Cache| size_of::<Cache>() + 2 * cache.memory_usage();
        KEPT.with_borrow_mut(|kept| {
            let mut before = 0;
            let cache = (kept.by_automaton.entry(self.id))
                .and_modify(|cache| before = bytes_of(cache))
                .or_insert_with(|| Box::new(self.dfa.create_cache()));
            let result = scan(cache);
            let after = bytes_of(cache);
            kept.bytes = kept.bytes + after - before;
            if after > before && kept.bytes > KEPT_STATE_BYTES / KEEPERS.load(Ordering::Relaxed) {
                kept.by_automaton.retain(|&id, _| id == self.id);
                kept.bytes = after;
            }
            meter.add_pass(after.saturating_sub(before))?;
            result
        })
    }
}

/// Returns a value that changes whenever the cache builds a new state.
fn extent(cache: &Cache) -> (usize, usize) {
    (cache.memory_usage(), cache.clear_count())
}

/// The error for a DFA that gives up. That can happen only with settings that are not used here.
fn gave_up<E>(_: E) -> Error {
    Error::new("the search with a regex gave up")
}
