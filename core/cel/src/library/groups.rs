//! Finds what the groups of a regex have matched, within a match that is already known.

use std::ops::Range;

use doorward_object::work::Exhausted;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::captures::Captures;
use regex_automata::{Anchored, Input};

use crate::{Meter, Result};

/// This search cannot be interrupted, so it is refused if it could take more than about 200 ms.
const MAX_EFFORT: usize = 10_000_000;

#[derive(Debug)]
pub(super) struct Groups(PikeVM);

impl Groups {
    /// Returns `None` if the automaton would take more than `most_bytes`.
    pub(super) fn new(translated: &str, most_bytes: usize) -> Option<Self> {
        let regex = regex_syntax::parse(translated).ok()?;
        let config = thompson::Config::new().nfa_size_limit(Some(most_bytes));
        let nfa = NFA::compiler().configure(config).build_from_hir(&regex).ok()?;
        PikeVM::new_from_nfa(nfa).ok().map(Self)
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.get_nfa().memory_usage()
    }

    /// Returns a function that finds the groups of a match in `text`. Its tables are held on the meter.
    pub(super) fn searcher(
        &self,
        text: &str,
        meter: &Meter,
    ) -> Result<impl FnMut(Range<usize>) -> Result<Captures>> {
        let states = self.0.get_nfa().states().len();
        let slots = self.0.get_nfa().group_info().slot_len();
        let bytes = states * (48 + 2 * slots * size_of::<usize>());
        meter.hold(bytes)?;
        meter.add_effort(20 + bytes / 64)?;
        let mut cache = self.0.create_cache();
        Ok(move |found: Range<usize>| {
            let effort = (found.len() + 1).saturating_mul(2 + states * (16 + slots) / 64);
            if effort > MAX_EFFORT {
                return Err(Exhausted::Effort.into());
            }
            meter.add_effort(40 + effort)?;
            let mut captures = self.0.create_captures();
            let input = Input::new(text).range(found).anchored(Anchored::Yes);
            self.0.search(&mut cache, &input, &mut captures);
            Ok(captures)
        })
    }
}
