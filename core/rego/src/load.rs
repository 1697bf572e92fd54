//! What the stages of loading a program share: its budget, and the way to refuse it.

use std::cell::Cell;
use std::ops::Range;

use doorward_cel::{Budget, Excess};

use crate::CompileError;

/// The result of a stage.
pub(crate) type Loaded<T> = Result<T, CompileError>;

/// Some bytes of a module's text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

pub(crate) struct Load<'b> {
    pub(crate) budget: &'b Budget,
    /// The module that is being worked on.
    pub(crate) module: Cell<usize>,
    /// The bytes that are dropped when the program has been compiled.
    scratch: Cell<usize>,
}

impl<'b> Load<'b> {
    pub(crate) fn new(budget: &'b Budget) -> Self {
        Self { budget, module: Cell::new(0), scratch: Cell::new(0) }
    }

    /// The error for a program that OPA refuses too.
    pub(crate) fn invalid(&self, span: Span, problem: impl Into<String>) -> CompileError {
        let module = self.module.get();
        CompileError { module, span: span.range(), problem: problem.into(), is_unsupported: false }
    }

    /// The error for a program that OPA may accept.
    pub(crate) fn unsupported(&self, span: Span, problem: impl Into<String>) -> CompileError {
        CompileError { is_unsupported: true, ..self.invalid(span, problem) }
    }

    pub(crate) fn add_effort(&self, units: usize) -> Loaded<()> {
        self.budget.add_effort(units).map_err(|excess| self.exceeded(excess))
    }

    /// Charges for bytes that only the compiler needs, and for the work of filling them.
    pub(crate) fn hold(&self, bytes: usize) -> Loaded<()> {
        self.scratch.update(|scratch| scratch.saturating_add(bytes));
        self.add_effort(1 + bytes / 32)?;
        self.budget.ensure_room(self.scratch.get()).map_err(|excess| self.exceeded(excess))
    }

    /// Charges for bytes of the compiled program.
    pub(crate) fn keep(&self, bytes: usize) -> Loaded<()> {
        self.add_effort(bytes / 32)?;
        self.budget.keep(bytes).map_err(|excess| self.exceeded(excess))?;
        self.hold(0)
    }

    fn exceeded(&self, excess: Excess) -> CompileError {
        self.unsupported(Span::default(), excess.to_string())
    }
}
