//! The tree of a parsed expression.
//!
//! An expression is a chain of operations, each of which takes the result of the one before. So
//! `a.b.c` and `a || b || c` are flat, and only what is nested in the text is nested here.

use crate::Value;
use crate::functions::{Function, Keyed};
use crate::value::Text;

/// The empty chain is `@`.
pub(crate) type Chain = Box<[Operation]>;

pub(crate) enum Operation {
    Field(Box<str>),
    Index(i32),
    Literal(Value<'static>),
    /// What follows a dot, unless it has only fields and indexes.
    Then(Chain),
    Pipe(Chain),
    /// The right operand of this and of the next two reads the input of the whole chain.
    Or(Chain),
    And(Chain),
    Compare(Comparison, Chain),
    Not(Chain),
    List(Box<[Chain]>),
    Map(Box<[(Text<'static>, Chain)]>),
    /// Applies a chain to each element, and leaves out the nulls.
    Project(Box<Elements>, Chain),
    Call(&'static Function, Box<[Chain]>),
    /// A call that takes `&expression`: the chain of its list, and that expression.
    CallKeyed(Keyed, Box<[Chain; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// The elements of a projection.
pub(crate) enum Elements {
    /// `[*]`
    Items,
    /// `[]`
    Flattened,
    /// `*`
    Values,
    /// `[?condition]`
    Filtered(Chain),
    /// `[start:stop:step]`
    Slice { start: Option<i32>, stop: Option<i32>, step: i32 },
}

impl Operation {
    pub(crate) fn is_step(&self) -> bool {
        matches!(self, Self::Field(_) | Self::Index(_))
    }
}
