//! Finds what the groups of a regex have matched.
//!
//! The DFA of `search` tells only where a match lies. So the match is read once more by the NFA, on
//! all of its paths at once, which takes linear time and lets the meter count each step.

use std::ops::Range;

use regex_automata::PatternID;
use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use crate::{Meter, Result};

/// A replacement names a group by one digit, so later groups are never read.
const GROUPS: usize = 10;

/// The start and the end of each group. No text comes near 4 GiB.
type Offsets = [u32; 2 * GROUPS];

const UNSET: u32 = u32::MAX;

/// One path through the NFA.
#[derive(Clone, Copy)]
struct Path {
    state: StateID,
    offsets: Offsets,
}

impl Path {
    fn moved_to(&self, state: StateID) -> Self {
        Self { state, offsets: self.offsets }
    }
}

/// The groups of one match. Group 0 is the whole match.
pub(super) struct Groups<'t> {
    text: &'t str,
    offsets: Offsets,
}

impl<'t> Groups<'t> {
    /// A match of which only group 0 will be read.
    pub(super) fn whole(text: &'t str, found: &Range<usize>) -> Self {
        let mut offsets = [UNSET; 2 * GROUPS];
        offsets[0] = found.start as u32;
        offsets[1] = found.end as u32;
        Self { text, offsets }
    }

    /// The text of a group, which is empty if the group has no part in the match.
    pub(super) fn get(&self, group: usize) -> &'t str {
        let Some(&[start, end]) = self.offsets.get(2 * group..2 * group + 2) else { return "" };
        self.text.get(start as usize..end as usize).unwrap_or_default()
    }
}

/// How many groups a regex has, apart from group 0.
pub(super) fn count(nfa: &NFA) -> usize {
    nfa.group_info().group_len(PatternID::ZERO).saturating_sub(1)
}

/// Reads the groups of the matches in one text.
pub(super) struct GroupReader<'r> {
    nfa: &'r NFA,
    text: &'r str,
    /// The paths that wait for the next byte, with the preferred one first.
    waiting: Vec<Path>,
    /// The paths that have yet to be followed to such a state, with the preferred one last.
    pending: Vec<Path>,
    /// The last round in which each state was reached. Only the first path to a state goes on.
    reached: Vec<usize>,
    round: usize,
}

impl<'r> GroupReader<'r> {
    /// Charges for the reader's tables, and holds their memory.
    pub(super) fn new(nfa: &'r NFA, text: &'r str, meter: &Meter) -> Result<Self> {
        let states = nfa.states().len();
        meter.add_effort(10 + states / 8)?;
        // Each list holds about one path for a state, and may have twice the capacity.
        meter.hold(states * (4 * size_of::<Path>() + size_of::<usize>()))?;
        let reached = vec![0; states];
        Ok(Self { nfa, text, waiting: Vec::new(), pending: Vec::new(), reached, round: 0 })
    }

    /// The groups of the match at `found`.
    pub(super) fn read(&mut self, found: &Range<usize>, meter: &Meter) -> Result<Groups<'r>> {
        self.waiting.clear();
        self.pending.push(Path { state: self.nfa.start_anchored(), offsets: [UNSET; 2 * GROUPS] });
        for (at, byte) in found.clone().zip(self.text[found.clone()].bytes()) {
            self.follow_pending(at, meter)?;
            for path in self.waiting.drain(..).rev() {
                let next = after_byte(self.nfa.state(path.state), byte);
                self.pending.extend(next.map(|state| path.moved_to(state)));
            }
        }
        self.follow_pending(found.end, meter)?;
        let has_matched = |path: &&Path| matches!(self.nfa.state(path.state), State::Match { .. });
        Ok(match self.waiting.iter().find(has_matched) {
            Some(path) => Groups { text: self.text, offsets: path.offsets },
            None => Groups::whole(self.text, found),
        })
    }

    /// Takes each pending path through the states that read no byte.
    fn follow_pending(&mut self, at: usize, meter: &Meter) -> Result<()> {
        self.round += 1;
        let mut steps = 1;
        while let Some(mut path) = self.pending.pop() {
            steps += 1;
            let last_round = &mut self.reached[path.state.as_usize()];
            if std::mem::replace(last_round, self.round) == self.round {
                continue;
            }
            match self.nfa.state(path.state) {
                State::Look { look, next } => {
                    if self.nfa.look_matcher().matches(*look, self.text.as_bytes(), at) {
                        self.pending.push(path.moved_to(*next));
                    }
                }
                State::Union { alternates } => {
                    let states = alternates.iter().rev();
                    self.pending.extend(states.map(|&state| path.moved_to(state)));
                }
                State::BinaryUnion { alt1, alt2 } => {
                    self.pending.extend([*alt2, *alt1].map(|state| path.moved_to(state)));
                }
                State::Capture { next, slot, .. } => {
                    if let Some(offset) = path.offsets.get_mut(slot.as_usize()) {
                        *offset = at as u32;
                    }
                    self.pending.push(path.moved_to(*next));
                }
                _ => self.waiting.push(path),
            }
        }
        meter.add_effort(steps)
    }
}

fn after_byte(state: &State, byte: u8) -> Option<StateID> {
    match state {
        State::ByteRange { trans } => trans.matches_byte(byte).then_some(trans.next),
        State::Sparse(transitions) => transitions.matches_byte(byte),
        State::Dense(transitions) => transitions.matches_byte(byte),
        _ => None,
    }
}
