//! A body whose names are resolved, and in which each call is a goal of its own.

use std::ops::Range;
use std::rc::Rc;

use crate::Value;
use crate::builtins::Builtin;
use crate::code::{DocumentId, Target};
use crate::load::Span;
use crate::parse::tree::Collection;

/// An index into `Variables::names`.
pub(super) type Variable = usize;

/// The variables of one clause.
#[derive(Default)]
pub(super) struct Variables<'t> {
    /// A variable that the compiler has made up has no name.
    pub(super) names: Vec<Option<&'t str>>,
    /// Each use of a variable, in the order of the text.
    pub(super) uses: Vec<Variable>,
}

pub(super) enum Node {
    Scalar(Value<'static>),
    Variable(Variable, Span),
    Reference(Root, Vec<Node>, Span),
    Literal(Collection, Vec<Node>),
    Comprehension(Collection, Box<Query>),
}

pub(super) enum Root {
    Input,
    Data,
    Node(Box<Node>),
}

#[derive(Default)]
pub(super) struct Query {
    pub(super) goals: Vec<Goal>,
    /// The variables that take the values of the head.
    pub(super) outputs: Vec<Variable>,
    /// The variables that are used here, and not only in inner queries. They are sorted.
    pub(super) own: Vec<Variable>,
    /// The part of `Variables::uses` that lies in this query or in inner ones.
    pub(super) uses: Range<usize>,
}

/// What each `with` of a statement replaces, and the variable that has the new value.
pub(super) type Replacements = Rc<[(Target, Variable)]>;

pub(super) struct Goal {
    pub(super) kind: GoalKind,
    pub(super) is_negated: bool,
    pub(super) replacements: Replacements,
    pub(super) span: Span,
}

pub(super) enum GoalKind {
    Test(Node),
    Unify(Node, Node),
    /// Unlike `Unify`, it binds neither side.
    Equal(Node, Node),
    /// Without a pattern for the result, the result must not be `false`.
    Call(Callee, Vec<Node>, Option<Node>),
    Every {
        domain: Node,
        key: Variable,
        value: Variable,
        body: Query,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Callee {
    Builtin(&'static Builtin),
    Function(DocumentId),
    Walk,
}
