//! Finds what the groups of a regex have matched, within a match that is already known.

use std::ops::Range;

use doorward_object::work::Exhausted;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input, PatternID};

use super::Pattern;
use crate::{Error, Meter, Result};

/// This search cannot be interrupted, so it is refused if it could take more than about 200 ms.
const MAX_EFFORT: usize = 10_000_000;

impl Pattern {
    /// How many groups the regex has, apart from group 0. It must have been compiled to find matches.
    pub(super) fn group_count(&self) -> usize {
        self.nfa().group_info().group_len(PatternID::ZERO).saturating_sub(1)
    }

    /// Returns a function that finds the groups of a match in `text`. Its tables are held on the meter.
    pub(super) fn group_searcher(
        &self,
        text: &str,
        meter: &Meter,
    ) -> Result<impl FnMut(Range<usize>) -> Result<Captures>> {
        let states = self.nfa().states().len();
        let slots = self.nfa().group_info().slot_len();
        let bytes = states * (48 + 2 * slots * size_of::<usize>());
        meter.hold(bytes)?;
        meter.add_effort(20 + bytes / 64)?;
        let machine = PikeVM::new_from_nfa(self.nfa().clone()).map_err(Error::new)?;
        let mut cache = machine.create_cache();
        Ok(move |found: Range<usize>| {
            let effort = (found.len() + 1).saturating_mul(2 + states * (16 + slots) / 64);
            if effort > MAX_EFFORT {
                return Err(Exhausted::Effort.into());
            }
            meter.add_effort(40 + effort)?;
            let mut captures = machine.create_captures();
            let input = Input::new(text).range(found).anchored(Anchored::Yes);
            machine.search(&mut cache, &input, &mut captures);
            Ok(captures)
        })
    }
}
