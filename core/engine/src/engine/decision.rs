//! The result of running the policies on a request.

use doorward_object::field::{Fault, Findings, Mode, Severity};
use doorward_object::json::{Document, FieldPath};
use doorward_object::review::Request;

use super::Installed;
use crate::policy::{Lookup, Phase};
use crate::settings::Exception;

/// The combined result of all policies for one request.
pub struct Decision<'a> {
    /// The request.
    pub request: Request<'a>,
    /// The outcomes of each policy and phase that matched, in the order in which they ran.
    pub outcomes: Vec<Outcome<'a>>,
    /// The calls that the policies made to an API server.
    pub lookups: Vec<Lookup>,
    /// A warning from the engine itself, rather than from a policy.
    pub(crate) notice: Option<String>,
    /// The patch's operations, with commas between them.
    pub(crate) operations: String,
    /// In a simulation, the object as the last step left it, if any step changed it.
    pub object: Option<Document<'static>>,
    /// The policies whose rules matched but that were skipped, each with the reason. The list is
    /// filled only if `Call::explains` is set.
    pub skipped: Vec<(&'a Installed, Phase, String)>,
}

/// The result of one phase of one policy, with its findings.
pub struct Outcome<'a> {
    /// The policy.
    pub policy: &'a Installed,
    /// The phase.
    pub phase: Phase,
    /// The verdict, after the policy's mode and exceptions are applied.
    pub verdict: Verdict,
    /// The fields that the policy changed, or would have changed under `mutations: report`.
    pub changed: Vec<FieldPath>,
    /// What the policy reported.
    pub findings: Findings,
    /// The exception that exempted the request from the policy's faults.
    pub(crate) exception: Option<&'a Exception>,
}

/// The result of one phase of one policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// The policy found no fault and made no change.
    Allowed,
    /// The object was changed.
    Mutated,
    /// The object would have been changed, but the policy is set to `mutations: report`.
    Reported,
    /// Faults deny the request.
    Denied,
    /// Faults became warnings.
    Warned,
    /// Faults were only recorded.
    Audited,
    /// Faults were waived by an exception.
    Excepted,
}

impl Verdict {
    /// Every verdict.
    pub const ALL: [Self; 7] = [
        Self::Allowed,
        Self::Mutated,
        Self::Reported,
        Self::Denied,
        Self::Warned,
        Self::Audited,
        Self::Excepted,
    ];

    /// The verdict's name in logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Mutated => "mutated",
            Self::Reported => "reported",
            Self::Denied => "denied",
            Self::Warned => "warned",
            Self::Audited => "audited",
            Self::Excepted => "excepted",
        }
    }
}

impl Decision<'_> {
    /// Whether nothing denies the request.
    pub fn is_allowed(&self) -> bool {
        self.outcomes.iter().all(|outcome| outcome.verdict != Verdict::Denied)
    }
}

impl<'a> Outcome<'a> {
    /// Adds one outcome for each mode that has faults, because the bindings of one policy may have
    /// different `validationActions`. The first outcome also carries the policy's warnings.
    pub(super) fn record(
        outcomes: &mut Vec<Self>,
        policy: &'a Installed,
        phase: Phase,
        mut findings: Findings,
        request: &Request<'_>,
    ) {
        if findings.non_enforced.is_empty() {
            return outcomes.push(Self::new(policy, phase, findings, request, Mode::Enforce));
        }
        let non_enforced = std::mem::take(&mut findings.non_enforced);
        for mode in [Mode::Enforce, Mode::Warn, Mode::Audit] {
            for (_, fault) in non_enforced.iter().filter(|(own, _)| *own == mode) {
                findings.add(fault.kind(), || fault.clone());
            }
            if !findings.faults.is_empty() {
                let in_this_mode = std::mem::take(&mut findings);
                outcomes.push(Self::new(policy, phase, in_this_mode, request, mode));
            }
        }
    }

    /// Merges the outcome of a reinvoked mutation into the outcome of its first run.
    pub(super) fn absorb(&mut self, mut second: Self) {
        if second.verdict != Verdict::Allowed {
            second.changed.splice(..0, std::mem::take(&mut self.changed));
            std::mem::swap(self, &mut second);
        }
        self.findings.has_error |= second.findings.has_error;
        self.findings.ignored = self.findings.ignored.take().or(second.findings.ignored);
        self.findings.trace.extend(second.findings.trace);
        for (text, about) in second.findings.warnings {
            self.findings.warn(text, about);
        }
    }

    pub(super) fn new(
        policy: &'a Installed,
        phase: Phase,
        mut findings: Findings,
        request: &Request<'_>,
        strictest: Mode,
    ) -> Self {
        let mut exception = None;
        let verdict = if findings.faults.is_empty() {
            Verdict::Allowed
        } else {
            exception = policy
                .common
                .exception_for(request, |expired| findings.warn(expired, FieldPath::root()));
            match policy.common.mode.max(strictest) {
                _ if exception.is_some() => Verdict::Excepted,
                Mode::Enforce => Verdict::Denied,
                Mode::Warn => Verdict::Warned,
                Mode::Audit => Verdict::Audited,
            }
        };
        Self { policy, phase, verdict, changed: Vec::new(), findings, exception }
    }

    /// The faults that are listed individually. Their number is capped.
    pub fn faults(&self) -> &[Fault] {
        &self.findings.faults
    }

    /// How many further faults were only counted, because the list was full.
    pub fn unlisted_faults(&self) -> usize {
        self.findings.unlisted_faults
    }

    /// The policy's own warnings.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.findings.warnings.iter().map(|(text, _)| text).chain(&self.findings.caveats)
    }

    /// The reason given for the exception that exempted the request.
    pub fn exception_reason(&self) -> Option<&str> {
        self.exception.map(Exception::reason)
    }

    /// Whether the policy could not reach a verdict.
    pub fn is_error(&self) -> bool {
        self.findings.has_error || self.findings.severity == Some(Severity::InternalError)
    }
}
