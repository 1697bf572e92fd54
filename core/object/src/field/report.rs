//! Collects a policy's findings while the policy runs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt;

use super::Mode;
use super::fault::{Fault, FaultKind, Severity};
use crate::json::{FieldPath, Json, Step};
use crate::text;
use crate::text::Explained;

/// The limit on the faults that one policy lists, and likewise on its warnings. Further ones are
/// only counted.
const MAX_LISTED: usize = 250;

/// The faults and warnings of one run of one policy.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The faults, up to the limit on listed ones.
    pub faults: Vec<Fault>,
    /// How many further faults there were.
    pub unlisted_faults: usize,
    /// The highest severity of all faults, including the unlisted ones.
    pub severity: Option<Severity>,
    /// The warnings, each with the field that it is about, or else the root path.
    pub warnings: Vec<(String, FieldPath)>,
    /// How many warnings there were beyond the limit on listed ones.
    pub unlisted_warnings: usize,
    /// Warnings that are about Doorward's set-up, and not about the object.
    pub caveats: Vec<String>,
    /// Faults from bindings that only warn or audit. They never deny, whatever the policy's mode.
    pub non_enforced: Vec<(Mode, Fault)>,
    /// Keys and values for the audit log.
    pub annotations: BTreeSet<(String, String)>,
    /// Whether an expression failed, even if that denies nothing.
    pub has_error: bool,
    /// The first error that was ignored because of the policy's `failurePolicy`.
    pub ignored: Option<Fault>,
    /// Whether the policy was skipped, so that it has only caveats to report.
    pub is_skipped: bool,
    /// What a CEL policy did, if the call asks for an explanation.
    pub trace: Vec<Trace>,
}

/// One thing that happened in a policy's run. An index counts validations or mutations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Trace {
    /// The policy judged the request.
    Matched,
    /// The policy's rules matched, but it was skipped for this reason.
    Skipped(String),
    /// A condition or an exception spared a request that the policy matches.
    Spared {
        /// Whether the exception asks to be reported as a pass.
        counts_as_pass: bool,
    },
    /// The validation was true.
    Held(usize),
    /// The validation was false.
    Failed(usize),
    /// A policy that has no validations of its own, such as one in Rego, came to a verdict.
    Judged {
        /// Whether it found a violation.
        is_violated: bool,
    },
    /// The mutation changed the object.
    Applied(usize),
    /// A value that a validation's failure depends on, as a line of text.
    Detail(Explained),
}

#[derive(Clone, Copy)]
pub struct Mark {
    faults: usize,
    non_enforced: usize,
}

impl Findings {
    /// Counts a fault, and builds it only if it will be listed. A fault that is more severe than
    /// all earlier ones is always listed, because it explains the denial's status code.
    pub fn add(&mut self, kind: FaultKind, fault: impl FnOnce() -> Fault) {
        let severity = Some(kind.severity());
        if self.faults.len() < MAX_LISTED || severity > self.severity {
            self.faults.push(fault());
        } else {
            self.unlisted_faults += 1;
        }
        self.severity = self.severity.max(severity);
    }

    /// Adds a fault of a binding with this mode.
    pub fn add_in(&mut self, mode: Mode, fault: Fault) {
        match mode {
            Mode::Enforce => self.add(fault.kind(), || fault),
            Mode::Warn | Mode::Audit => self.non_enforced.push((mode, fault)),
        }
    }

    /// The numbers of listed faults so far, for [`Self::added_since`].
    pub fn mark(&self) -> Mark {
        Mark { faults: self.faults.len(), non_enforced: self.non_enforced.len() }
    }

    /// The first fault that has been listed since the mark was taken.
    pub fn added_since(&mut self, mark: Mark) -> Option<&mut Fault> {
        let non_enforced = self.non_enforced.get_mut(mark.non_enforced).map(|(_, fault)| fault);
        self.faults.get_mut(mark.faults).or(non_enforced)
    }

    /// Adds a warning, or only counts it if there are too many.
    pub fn warn(&mut self, warning: impl fmt::Display, about: FieldPath) {
        if self.warnings.len() >= MAX_LISTED {
            self.unlisted_warnings += 1;
            return;
        }
        let warning = text::printable(&warning.to_string()).into_owned();
        if self.warnings.iter().all(|(earlier, _)| *earlier != warning) {
            self.warnings.push((warning, about));
        }
    }
}

/// A handle to a path stored in a [`Report`]. It makes a `Field` cheap to create and to copy.
#[derive(Clone, Copy, Debug)]
pub struct Trail(usize);

impl Trail {
    /// The trail of the object itself.
    pub const ROOT: Self = Self(0);
}

/// Collects what one run of a policy finds.
#[derive(Debug, Default)]
pub struct Report {
    /// What has been found so far.
    pub findings: RefCell<Findings>,
    /// The reason why the policy was skipped, if it was.
    pub skip_reason: RefCell<Option<String>>,
    /// Whether the run is to be explained.
    pub explains: bool,
    /// Whether each fault is to say what it hides.
    pub finds_further: Cell<bool>,
    /// The parent and the last step of each trail except the root.
    trails: RefCell<Vec<(Trail, Step)>>,
    /// The addresses of the values that were already reported as having the wrong type.
    mistyped: RefCell<BTreeSet<usize>>,
}

impl Report {
    /// Creates a report with no findings.
    pub fn new(explains: bool) -> Self {
        Self { explains, ..Self::default() }
    }

    /// Creates a report for a check that visits most fields of an object.
    pub(crate) fn for_whole_object() -> Self {
        Self { trails: Vec::with_capacity(512).into(), ..Self::default() }
    }

    /// Runs a second part of the policy. The policy counts as skipped only if both parts are
    /// skipped.
    pub fn resume(&self, run: impl FnOnce()) {
        let first = self.skip_reason.take();
        run();
        let reason = first.zip(self.skip_reason.take()).map(|(first, second)| {
            if first == second { first } else { format!("{first}; {second}") }
        });
        self.skip_reason.replace(reason);
    }

    /// Returns the trail that goes one step further.
    #[inline]
    pub fn extend(&self, trail: Trail, step: Step) -> Trail {
        let mut trails = self.trails.borrow_mut();
        if trails.is_empty() {
            trails.reserve(16);
        }
        trails.push((trail, step));
        Trail(trails.len())
    }

    pub(crate) fn path(&self, mut trail: Trail) -> FieldPath {
        let trails = self.trails.borrow();
        let mut steps = Vec::new();
        while let Some((parent, step)) = trail.0.checked_sub(1).map(|index| &trails[index]) {
            steps.push(step.clone());
            trail = *parent;
        }
        steps.reverse();
        FieldPath(steps)
    }

    pub(crate) fn mark_mistyped(&self, value: Json<'_>) {
        self.mistyped.borrow_mut().insert(value.raw().as_ptr().addr());
    }

    pub(crate) fn is_mistyped(&self, value: Json<'_>) -> bool {
        self.mistyped.borrow().contains(&value.raw().as_ptr().addr())
    }

    /// How many faults have been reported.
    pub fn fault_count(&self) -> usize {
        let findings = self.findings.borrow();
        findings.faults.len() + findings.unlisted_faults
    }
}
