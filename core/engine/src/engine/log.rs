//! Logging of decisions.
//!
//! Fault messages and warnings may quote the object, so a log line names only the fields at fault.
//! The exception is a fault of the kind `Failed`, which is an error in the policy itself. Its
//! message is logged, because the user who sent the request cannot fix it.

use doorward_object::field::{Fault, FaultKind, FaultSource};
use doorward_object::text;
use indexmap::IndexSet;
use tracing::Level;

use super::{Decision, Outcome, TraceId, Verdict};

const MAX_FIELDS: usize = 10;

impl Decision<'_> {
    /// Writes a line for each denial, warning or error, and for every other outcome at debug
    /// level.
    pub fn log(&self, trace: Option<TraceId>) {
        for outcome in &self.outcomes {
            self.log_outcome(outcome, trace);
        }
        if self.outcomes.is_empty() {
            let request = &self.request;
            tracing::debug!(
                uid = safe(request.uid()),
                trace_id = trace.map(tracing::field::display),
                resource = safe(request.resource()),
                namespace = given(&request.namespace()),
                name = given(&request.name_or_prefix()),
                "no policy matched"
            );
        }
    }

    fn log_outcome(&self, outcome: &Outcome<'_>, trace: Option<TraceId>) {
        let request = &self.request;
        let error = || {
            let mut faults = outcome.faults().iter().chain(&outcome.findings.ignored);
            faults.find(|fault| fault.kind() == FaultKind::Failed)
        };
        let count = |count: usize| Some(count).filter(|&count| count > 0);
        let warnings = outcome.warnings().count();
        // This is a macro because `tracing` needs a constant level, and computes the fields only if
        // that level is enabled.
        macro_rules! line {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    outcome = outcome.verdict.as_str(),
                    uid = safe(request.uid()),
                    trace_id = trace.map(tracing::field::display),
                    policy = &*outcome.policy.name,
                    phase = outcome.phase.as_str(),
                    operation = request.operation().map(|operation| operation.as_str()),
                    resource = safe(request.resource()),
                    namespace = given(&request.namespace()),
                    name = given(&request.name_or_prefix()),
                    user = safe(&request.user()),
                    faults = count(outcome.faults().len() + outcome.unlisted_faults()),
                    warnings = count(warnings),
                    fields = fields(outcome),
                    binding = sources(outcome, |source| &source.binding),
                    validation = sources(outcome, |source| &source.expression),
                    exception = outcome.exception_reason().map(safe),
                    error = error().map(|fault| fault.message()),
                    "decided",
                )
            };
        }
        match outcome.verdict {
            _ if outcome.is_error() => line!(Level::ERROR),
            Verdict::Allowed | Verdict::Mutated if warnings == 0 => {
                line!(Level::DEBUG);
            }
            _ => line!(Level::INFO),
        }
    }
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| safe(text))
}

fn safe(given: &str) -> String {
    text::printable(&text::shortened(given, 400)).into_owned()
}

fn fields(outcome: &Outcome<'_>) -> Option<String> {
    let at_fault = outcome.faults().iter().map(Fault::place);
    let paths = at_fault.chain(&outcome.changed).filter(|path| !path.is_root());
    let mut shown: Vec<_> = paths.take(MAX_FIELDS).map(ToString::to_string).collect();
    shown.dedup();
    (!shown.is_empty()).then(|| shown.join(", "))
}

/// One part of the sources of a CEL policy's faults, without repeats.
fn sources(outcome: &Outcome<'_>, part: fn(&FaultSource) -> &str) -> Option<String> {
    let faults = outcome.faults().iter().chain(&outcome.findings.ignored);
    let parts = faults
        .filter_map(|fault| fault.detail.source.as_deref().map(part))
        .filter(|text| !text.is_empty());
    let shown = Vec::from_iter(IndexSet::<_>::from_iter(parts).into_iter().take(MAX_FIELDS));
    (!shown.is_empty()).then(|| safe(&shown.join(", ")))
}
