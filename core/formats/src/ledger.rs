//! Adds up what the documents of one load take.
//!
//! A document counts the same whether this load compiles it or an earlier one has. So a set that a
//! running server accepts also loads in one that starts. A document that does not load counts too,
//! or faulty documents could take any amount of time.

use std::collections::{HashMap, HashSet};
use std::fmt;

use doorward_cel::{Bill, RegexKey};
use doorward_object::field::Fault;
use doorward_object::work::Usage;

/// A server holds two sets during a reload, and one more document while it compiles that. With this
/// limit they fit into 256 MiB. The effort is about ten seconds.
const LIMIT: Usage = Usage { effort: 500_000_000, memory: 64 << 20 };

/// What all warnings together may take. Beyond that, a load no longer looks for any.
const LIMIT_OF_WARNINGS: Usage = Usage { effort: 250_000_000, memory: 4 << 20 };

/// A diagnostic stays as a fault, and as a line that names its file.
const BYTES_PER_DIAGNOSTIC: usize = 600;

#[derive(Default)]
pub(crate) struct Ledger {
    total: Usage,
    regexes: HashSet<RegexKey>,
    warnings: Usage,
}

/// How much to look for in a document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Only what keeps it from loading, and what the API server refuses.
    Errors,
    /// Also what cannot work as it is written.
    Warnings,
}

/// The limit that a set would pass with one more document.
#[derive(Clone, Copy)]
pub(crate) struct Overrun {
    is_of_memory: bool,
    payer: Payer,
}

/// The documents that share a limit.
#[derive(Clone, Copy)]
enum Payer {
    All,
    AllTenants,
    OneTenant,
}

impl Payer {
    fn limit(self) -> Usage {
        let share = match self {
            Self::All => 1,
            Self::AllTenants => 2,
            Self::OneTenant => 16,
        };
        Usage { effort: LIMIT.effort / share as u64, memory: LIMIT.memory / share }
    }
}

/// Namespaced policy objects have limits of their own. So a tenant can neither take the room of the
/// cluster's policies, nor all of the other tenants' room.
#[derive(Default)]
pub(crate) struct TenantLedgers {
    all: Ledger,
    each: HashMap<String, Ledger>,
    /// The tenants with a document that did not fit. Their further ones are not even compiled.
    full: HashSet<String>,
}

impl TenantLedgers {
    pub(crate) fn has_room(&self, tenant: &str) -> bool {
        !self.full.contains(tenant)
    }

    pub(crate) fn add(&mut self, tenant: &str, bill: &Bill) -> Result<(), Overrun> {
        let own = self.each.entry(tenant.to_owned()).or_default();
        let added = own.add_for(Payer::OneTenant, bill);
        let added = added.and_then(|()| self.all.add_for(Payer::AllTenants, bill));
        if added.is_err() {
            self.full.insert(tenant.to_owned());
        }
        added
    }
}

impl Ledger {
    /// Counts a document, unless it does not fit.
    pub(crate) fn add(&mut self, bill: &Bill) -> Result<(), Overrun> {
        self.add_for(Payer::All, bill)
    }

    fn add_for(&mut self, payer: Payer, bill: &Bill) -> Result<(), Overrun> {
        let new = bill.regexes.iter().filter(|(key, _)| !self.regexes.contains(key));
        let total = new.fold(self.total + bill.own, |total, (_, usage)| total + *usage);
        let limit = payer.limit();
        if total.memory > limit.memory || total.effort > limit.effort {
            return Err(Overrun { is_of_memory: total.memory > limit.memory, payer });
        }
        self.total = total;
        self.regexes.extend(bill.regexes.iter().map(|(key, _)| key.clone()));
        Ok(())
    }

    /// How much to look for in the next document.
    pub(crate) fn depth(&self) -> Depth {
        let Usage { effort, memory } = self.warnings;
        let has_room = effort <= LIMIT_OF_WARNINGS.effort && memory <= LIMIT_OF_WARNINGS.memory;
        if has_room { Depth::Warnings } else { Depth::Errors }
    }

    /// Counts the effort of looking for warnings, and the memory that they take.
    pub(crate) fn add_warnings(&mut self, effort: u64, memory: usize) {
        self.warnings = self.warnings + Usage { effort, memory };
    }
}

/// What a diagnostic with this fault takes.
pub(crate) fn bytes_of(fault: &Fault) -> usize {
    BYTES_PER_DIAGNOSTIC + 3 * fault.message().len()
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("with it, loading takes more than the ")?;
        let limit = self.payer.limit();
        match self.is_of_memory {
            true => write!(f, "{} MiB of memory", limit.memory >> 20)?,
            false => write!(f, "{} million steps", limit.effort / 1_000_000)?,
        }
        let payer = match self.payer {
            Payer::All => "all policies together",
            Payer::AllTenants => "all namespaced policy objects together",
            Payer::OneTenant => "the policy objects of one namespace",
        };
        write!(f, " that {payer} may take; remove some, or simplify their regexes")
    }
}
