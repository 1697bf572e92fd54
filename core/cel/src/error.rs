//! How an evaluation fails.

use std::fmt::{self, Display};
use std::sync::Arc;

use doorward_object::text;
use doorward_object::work::{Allowance, Exhausted};

use super::meter::EXPRESSION_LIMIT;

/// Why an evaluation has no value.
#[derive(Clone, Debug)]
pub enum Error {
    /// The function does not take values of these types. Another overload of the same name may.
    Mismatch,
    /// The expression is at fault, as when it selects a field that is absent.
    Failed(Arc<Failure>),
    /// Evaluation was stopped. Unlike `Failed`, this error is never absorbed by `||` or `&&`.
    Stopped(Stop),
}

#[derive(Clone, Debug)]
pub struct Failure {
    message: String,
    /// The message to use when the inputs hold a Secret. It is set only if `message` shows a
    /// computed value.
    discreet: Option<String>,
    /// The innermost variable whose expression failed.
    variable: Option<String>,
}

/// Why an evaluation was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// One expression has passed the API server's limit on cost.
    ExpressionTooCostly,
    /// The policy's expressions together have passed their limit on cost.
    BudgetSpent,
    /// One of Doorward's own limits was reached. The API server might have reached a verdict.
    Exhausted(Exhausted),
    /// A regex that was computed at run time exceeds Doorward's own limit on regexes.
    RegexTooLarge,
    /// The caller could not supply an input. The caller holds the reason.
    NoInput,
}

impl Error {
    /// A failure whose message is always shown. The message must not contain a computed value,
    /// because such a value may come from a Secret.
    pub fn new(message: impl Display) -> Self {
        let message = message.to_string();
        Self::Failed(Arc::new(Failure { message, discreet: None, variable: None }))
    }

    /// A failure with two messages: `message` shows a computed value, and `discreet` does not.
    pub fn revealing(message: String, discreet: String) -> Self {
        Self::Failed(Arc::new(Failure { message, discreet: Some(discreet), variable: None }))
    }

    /// A failure whose message shows a computed `value` between `before` and `after`. The discreet
    /// message says `(hidden)` instead.
    pub(super) fn showing(before: &str, value: impl Display, after: impl Display) -> Self {
        Self::revealing(format!("{before}{value}{after}"), format!("{before}(hidden){after}"))
    }

    /// Like `showing`, for a string value, which is quoted and shortened.
    pub fn quoting(before: &str, value: &str, after: impl Display) -> Self {
        Self::showing(before, text::quoted(&text::shortened(value, 80)), after)
    }

    pub(super) fn in_variable(mut self, name: &str) -> Self {
        if let Self::Failed(failure) = &mut self {
            Arc::make_mut(failure).variable.get_or_insert_with(|| name.to_owned());
        }
        self
    }

    /// Returns the error without computed values, for use when the inputs hold a Secret.
    pub fn discreet(mut self) -> Self {
        if let Self::Failed(failure) = &mut self {
            let failure = Arc::make_mut(failure);
            if let Some(discreet) = failure.discreet.take() {
                failure.message = discreet;
            }
        }
        self
    }
}

impl From<Exhausted> for Error {
    fn from(what: Exhausted) -> Self {
        Self::Stopped(Stop::Exhausted(what))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch => f.write_str("a value has the wrong type"),
            Self::Failed(failure) => match &failure.variable {
                Some(name) => write!(f, "in variables.{name}, {}", failure.message),
                None => f.write_str(&failure.message),
            },
            Self::Stopped(stop) => stop.fmt(f),
        }
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ExpressionTooCostly => {
                write!(f, "it exceeds the cost limit of {EXPRESSION_LIMIT}")
            }
            Self::BudgetSpent => {
                f.write_str("the policy's expressions together exceed their cost limit")
            }
            Self::Exhausted(Exhausted::Memory) => {
                write!(f, "it needs more than {} MiB of memory", Allowance::Full.memory() >> 20)
            }
            Self::Exhausted(Exhausted::Effort | Exhausted::Time) => {
                f.write_str("the time for the request ran out")
            }
            Self::RegexTooLarge => f.write_str("a regex is too large to compile"),
            Self::NoInput => f.write_str("an input cannot be read"),
        }
    }
}
