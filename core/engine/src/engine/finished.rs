//! The results that earlier attempts at a request have finished, kept so that slow work is not
//! repeated.
//!
//! Without these results, a policy that took more than half of a request's time would run out of
//! time whenever a later policy had to wait for a lookup.

use std::collections::HashMap;
use std::sync::Arc;

use doorward_object::field::{Findings, Report};
use doorward_object::json::FieldPath;

use super::mutations::Changes;
use crate::policy::Bindings;

#[derive(Default)]
pub(super) struct Finished {
    /// The results of the mutating policies' runs, in order. The list stops before the first run
    /// that did not finish.
    pub mutations: Vec<FinishedMutation>,
    /// The changes that those runs made to the object.
    pub changes: Changes,
    /// The results of finished validations, by policy name and set of bindings. The map has entries
    /// only once the whole mutating phase is finished.
    pub validations: HashMap<(Arc<str>, Bindings), Conclusion>,
}

#[derive(Clone)]
pub(super) struct FinishedMutation {
    pub conclusion: Conclusion,
    /// The fields that the policy changed, or would have changed. `None` if it made no edit or
    /// found a fault.
    pub changed: Option<Vec<FieldPath>>,
}

/// A copy of what a policy's run left in its report.
#[derive(Clone)]
pub(super) struct Conclusion {
    findings: Findings,
    skip_reason: Option<String>,
}

impl Conclusion {
    pub(super) fn of(report: &Report) -> Self {
        let findings = report.findings.borrow();
        let skip_reason = report.skip_reason.borrow();
        Self { findings: findings.clone(), skip_reason: skip_reason.clone() }
    }

    pub(super) fn restore_to(self, report: &Report) {
        report.findings.replace(self.findings);
        report.skip_reason.replace(self.skip_reason);
    }
}
