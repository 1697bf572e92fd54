//! An expression, and what its evaluation is given.

use std::cell::Cell;

use doorward_object::json::{Json, Step};
use doorward_object::work::{Account, Exhausted, Meter};

use crate::parse::{MAX_BYTES, MAX_TOKENS, Parsed, parse};
use crate::tree::Operation;
use crate::{Error, ParseError, Value, depth, paths};

/// A parsed expression.
pub struct Expression(Parsed);

/// What an expression reads.
pub enum Root<'r, 'a> {
    /// One value.
    Value(Value<'a>),
    /// Names that load when they are read. An expression that reads them all, such as `@`, fails.
    Scope(&'r dyn Scope<'a>),
}

/// The top-level names of an expression.
pub trait Scope<'a> {
    /// Returns `None` for a missing key. An error ends the evaluation, wherever the name stands.
    /// What this holds on the meter is not released by the evaluation.
    fn get(&self, name: &str) -> Result<Option<Value<'a>>, Error>;
}

/// What evaluations are charged to, and what they have read last.
pub struct Evaluation<'m, 'a> {
    /// It holds the memory of each result, and of some values on the way, until the caller releases it.
    pub meter: &'m Meter<'m>,
    /// The value in a document, even a scalar, that a field or an index has read last.
    pub focus: Cell<Option<Json<'a>>>,
    pub(crate) account: &'m Account<'m>,
}

impl<'m> Evaluation<'m, '_> {
    /// `account` must be the meter's own.
    pub fn new(meter: &'m Meter<'m>, account: &'m Account<'m>) -> Self {
        Self { meter, focus: Cell::new(None), account }
    }
}

impl Expression {
    /// Parses a text, and checks the names of its functions and the number of their arguments.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        parse(text).map(Self)
    }

    /// Parses a text during a request. It charges for the work, and holds the expression's memory.
    pub fn parse_charged(
        text: &str,
        meter: &Meter<'_>,
    ) -> Result<Result<Self, ParseError>, Exhausted> {
        Self::charge_parsing(text, meter)?;
        let parsed = Self::parse(text);
        match &parsed {
            Ok(expression) => meter.hold(expression.memory_bytes())?,
            // The name of an unknown function has been compared with all known ones.
            Err(_) => meter.add_effort(2000 + 150 * text.len().min(100))?,
        }
        Ok(parsed)
    }

    /// Charges for a successful parse of `text`, before it begins.
    pub fn charge_parsing(text: &str, meter: &Meter<'_>) -> Result<(), Exhausted> {
        let bytes = text.len().min(MAX_BYTES);
        let (per_byte, effort) = if text.contains('`') { (128, 4 * bytes) } else { (6, bytes / 2) };
        let tokens = bytes.min(MAX_TOKENS);
        meter.ensure_room(per_byte * bytes + 384 * tokens)?;
        meter.add_effort(20 + effort + 8 * tokens)
    }

    /// Evaluates the expression. The result never borrows from the expression.
    pub fn evaluate<'a>(
        &self,
        root: Root<'_, 'a>,
        evaluation: &Evaluation<'_, 'a>,
    ) -> Result<Value<'a>, Error> {
        let value = evaluation.run(&self.0.chain, &root)?;
        if self.0.may_deepen {
            depth::check(&value, evaluation.meter)?;
        }
        Ok(value)
    }

    /// The steps, if the whole expression is a chain of `.name` and `[n]`, with no negative `n`.
    pub fn as_chain(&self) -> Option<Vec<Step>> {
        let steps = self.0.chain.iter().map(|operation| match operation {
            Operation::Field(name) => Some(Step::Member(name.to_string().into())),
            Operation::Index(index) => usize::try_from(*index).ok().map(Step::Index),
            _ => None,
        });
        steps.collect::<Option<Vec<_>>>().filter(|steps| !steps.is_empty())
    }

    /// Each path that is read from the root, as far as it is plain. `Step::Index(0)` stands for
    /// any item: `[]`, `[*]`, `[n]`, a slice or a filter.
    pub fn paths(&self) -> Vec<Vec<Step>> {
        paths::of(&self.0.chain)
    }

    /// An upper bound on the bytes that the expression takes.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.0.bytes
    }
}
