//! Adds up what the documents of one load take.
//!
//! A document counts the same whether this load compiles it or an earlier one has. So a set that a
//! running server accepts also loads in one that starts.

use std::collections::HashSet;
use std::fmt;

use doorward_cel::{Bill, RegexKey};
use doorward_object::field::Fault;
use doorward_object::work::Usage;

use crate::cel_policy::{Depth, Remarks};

/// A server holds two sets during a reload, and one more document while it compiles that. With this
/// limit they fit into 256 MiB. The effort is about ten seconds.
const LIMIT: Usage = Usage { effort: 500_000_000, memory: 64 << 20 };

/// What all warnings together may take. Beyond that, a load no longer looks for any.
const LIMIT_OF_WARNINGS: Usage = Usage { effort: 250_000_000, memory: 4 << 20 };

/// A remark stays as a fault, and as a line that names its file.
const BYTES_PER_REMARK: usize = 600;

#[derive(Default)]
pub(super) struct Ledger {
    total: Usage,
    regexes: HashSet<RegexKey>,
    warnings: Usage,
}

/// The limit that a set would pass with one more document.
pub(super) enum Overrun {
    Effort,
    Memory,
}

impl Ledger {
    /// Counts a document, unless it does not fit.
    pub(super) fn add(&mut self, bill: &Bill) -> Result<(), Overrun> {
        let new = bill.regexes.iter().filter(|(key, _)| !self.regexes.contains(key));
        let total = new.fold(self.total + bill.own, |total, (_, usage)| total + *usage);
        if total.memory > LIMIT.memory {
            return Err(Overrun::Memory);
        }
        if total.effort > LIMIT.effort {
            return Err(Overrun::Effort);
        }
        self.total = total;
        self.regexes.extend(bill.regexes.iter().map(|(key, _)| key.clone()));
        Ok(())
    }

    /// How much to look for in the next document.
    pub(super) fn depth(&self) -> Depth {
        let Usage { effort, memory } = self.warnings;
        let has_room = effort <= LIMIT_OF_WARNINGS.effort && memory <= LIMIT_OF_WARNINGS.memory;
        if has_room { Depth::Warnings } else { Depth::Errors }
    }

    /// Counts the warnings of a document, which took `effort` to find. Drops them if there is no
    /// room left, since warnings must not keep a policy from loading.
    pub(super) fn add_warnings(&mut self, remarks: &mut Remarks, effort: u64) {
        if self.depth() == Depth::Errors {
            remarks.warnings = Vec::new();
        }
        self.warnings = self.warnings + Usage { effort, memory: bytes_of(&remarks.warnings) };
    }
}

pub(super) fn bytes_of(remarks: &[Fault]) -> usize {
    remarks.iter().map(|remark| BYTES_PER_REMARK + 3 * remark.message().len()).sum()
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("with it, loading takes more than the ")?;
        match self {
            Self::Effort => write!(f, "{} million steps", LIMIT.effort / 1_000_000)?,
            Self::Memory => write!(f, "{} MiB of memory", LIMIT.memory >> 20)?,
        }
        f.write_str(" that all policies together may take; remove some, or simplify their regexes")
    }
}
