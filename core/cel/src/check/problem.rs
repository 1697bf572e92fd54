//! What the checker says of a place in an expression.

use std::fmt::{self, Display};

/// What is wrong, and perhaps how to mend it.
#[derive(Clone)]
pub struct Problem {
    statement: String,
    /// Advice that depends on the types, so that only some of a policy's kinds may lead to it. Advice
    /// that every kind would get may be part of the statement.
    advice: Option<String>,
}

impl Problem {
    pub(super) fn new(statement: impl Display) -> Self {
        Self { statement: statement.to_string(), advice: None }
    }

    pub(super) fn advised(statement: impl Display, advice: Option<impl Display>) -> Self {
        Self { advice: advice.map(|advice| advice.to_string()), ..Self::new(statement) }
    }

    /// Whether the problem comes with advice for the types at hand.
    pub fn has_advice(&self) -> bool {
        self.advice.is_some()
    }

    pub(super) fn bytes(&self) -> usize {
        self.statement.len() + self.advice.as_ref().map_or(0, String::len)
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.advice {
            Some(advice) => write!(f, "{}; {advice}", self.statement),
            None => f.write_str(&self.statement),
        }
    }
}
