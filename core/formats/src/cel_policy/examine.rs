//! Reads one document that has CEL, and finds all that is wrong with it alone.

use std::sync::Arc;

use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::Json;

use super::read::Outline;
use super::{CelPolicy, lint};
use crate::cache::Summary;
use crate::diagnostic::Diagnostics;
use crate::document::Document;
use crate::ledger::{self, Depth};
use crate::load::Load;
use crate::{Cluster, KindPattern, Severity, kubernetes};

/// The result of reading a document.
pub(crate) trait Compiled {
    /// The policy whose expressions are to be type-checked, if the document has one.
    fn policy(&self) -> Option<&CelPolicy> {
        None
    }
}

impl Compiled for () {}

impl Compiled for CelPolicy {
    fn policy(&self) -> Option<&CelPolicy> {
        Some(self)
    }
}

pub(crate) struct Examined<T> {
    /// `None` if the document is too large to be read at all. Where the document has faults, the
    /// value has placeholders.
    pub compiled: Option<T>,
    pub summary: Summary,
    /// The fault of a document that passes a limit on loading, and so is not checked whole.
    pub excess: Option<Fault>,
    /// The effort that went into warnings alone.
    pub effort_of_advice: u64,
}

/// The severity of a fault that a reader has found. A reader gives the kind `Refused` to what is no
/// mistake, but a feature that Doorward does not have.
pub(crate) fn severity_of(fault: &Fault) -> Severity {
    if fault.kind() == FaultKind::Refused { Severity::Unsupported } else { Severity::Invalid }
}

/// `read` reports the document's faults through its `Field`, and those of expressions in the
/// `Outline`. Must be called within [`with_room_to_parse`](doorward_cel::with_room_to_parse).
pub(crate) fn examine<T: Compiled>(
    object: Json<'_>,
    pattern: &KindPattern,
    cluster: Cluster<'_>,
    depth: Depth,
    read: impl FnOnce(Field<'_>, &mut Outline) -> T,
) -> Examined<T> {
    let own_limit = pattern.own_limit();
    let mut diagnostics = Diagnostics::default();
    let mut outline = match Outline::of(object) {
        Ok(outline) => outline,
        Err(excess) => {
            diagnostics.add(own_limit, excess.clone());
            let summary = Summary { diagnostics, ..Summary::default() };
            return Examined { compiled: None, summary, excess: Some(excess), effort_of_advice: 0 };
        }
    };
    let (compiled, faults) = Field::faults_of(object, |root| read(root, &mut outline));
    if pattern.is_native {
        kubernetes::classify(object, pattern.role, faults, &mut diagnostics);
    } else {
        diagnostics.0.extend(faults.into_iter().map(|fault| (severity_of(&fault), fault)));
        lint::add_failures(&outline, &mut diagnostics);
    }
    let effort_of_advice =
        lint::check(object, compiled.policy(), &outline, cluster, depth, &mut diagnostics);
    let excess = outline.excess().cloned();
    diagnostics.add_all(own_limit, excess.clone());

    let mut bill = outline.budget.bill();
    let errors = diagnostics.0.iter().filter(|(severity, _)| *severity != Severity::Warning);
    bill.own.memory += errors.map(|(_, fault)| ledger::bytes_of(fault)).sum::<usize>();
    bill.own.memory += compiled.policy().map_or(0, |policy| 2 * policy.summary.len());
    Examined {
        compiled: Some(compiled),
        summary: Summary { diagnostics, bill },
        excess,
        effort_of_advice,
    }
}

/// A document that has been examined during a load.
pub(crate) struct Accepted<T> {
    /// As in [`Examined`].
    pub compiled: Option<T>,
    pub summary: Arc<Summary>,
    pub is_usable: bool,
}

impl Load<'_> {
    /// Examines the document that is being added, reports its faults, and counts what it takes.
    pub(crate) fn examine<T: Compiled>(
        &mut self,
        document: &Document<'_>,
        read: impl FnOnce(Field<'_>, &mut Outline) -> T,
    ) -> Accepted<T> {
        let examined =
            examine(document.json, document.pattern, self.options.cluster, self.depth(), read);
        self.count_advice(examined.effort_of_advice);
        let is_usable = self.accept(&document.info, &examined.summary);
        Accepted { compiled: examined.compiled, summary: Arc::new(examined.summary), is_usable }
    }
}
