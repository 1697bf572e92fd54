//! An expression with its names resolved.

use super::Value;
use super::cost::{Cost, Known};
use super::library::Function;
use super::lookup::Lookup;

/// An input that a request supplies to expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Input {
    Object,
    OldObject,
    Request,
    Params,
    Namespace,
    Exceptions,
    /// Kyverno's `request.object`. Unlike `object`, it is null if it is absent, and the policy's
    /// mutations do not change it.
    SentObject,
    /// Kyverno's `request.oldObject`, which is null if it is absent.
    SentOldObject,
}

impl Input {
    pub(super) const NAMED: [(&str, Self); 6] = [
        ("object", Self::Object),
        ("oldObject", Self::OldObject),
        ("request", Self::Request),
        ("params", Self::Params),
        ("namespaceObject", Self::Namespace),
        ("exceptions", Self::Exceptions),
    ];

    /// The input as an expression writes it.
    pub(super) fn spelling(self) -> &'static str {
        match self {
            Self::SentObject => "request.object",
            Self::SentOldObject => "request.oldObject",
            _ => Self::NAMED.iter().find(|(_, input)| *input == self).map_or("", |(name, _)| name),
        }
    }
}

#[derive(Debug)]
pub(super) enum Node {
    Constant(Value<'static>),
    /// A value that was computed at load, and what the API server charges for computing it.
    Computed(Value<'static>, usize),
    Input(Input),
    /// A loop variable, by its index counted from the outermost loop.
    Local(usize),
    /// One of the policy's `variables`.
    Variable(usize),
    /// `a.b`, `a[b]` and their optional forms, with the cost of the selection.
    Access(Box<[Node; 2]>, Access, usize),
    /// `&&` or `||`, with the value that decides the result: false for `&&`, true for `||`.
    Logic(Box<[Node; 2]>, bool),
    Choose(Box<[Node; 3]>),
    /// A call: its candidate overloads, its arguments with any receiver first, and its cost.
    Call(Vec<&'static Function>, Vec<Node>, Cost),
    /// A method of an optional that evaluates its argument only if the argument is needed.
    Lazy(Box<[Node; 2]>, Lazy),
    List(Vec<Element>),
    Map(Option<String>, Vec<(Node, Element)>),
    Loop(Box<Loop>),
    Lookup(Box<Lookup>),
    /// `cel.bind`: the name of a new local, its value, and the expression that sees it.
    Bind(Box<str>, Box<[Node; 2]>),
}

impl Node {
    /// Whether the node is a name or a selection outside `has`. The cost of such a node includes 1
    /// for the name.
    pub(super) fn is_name(&self) -> bool {
        match self {
            Self::Access(_, access, _) => *access != Access::Test,
            _ => matches!(self, Self::Input(_) | Self::Local(_) | Self::Variable(_)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Required,
    Optional,
    /// A presence test, as in `has(a.b)`.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lazy {
    Or,
    OrValue,
    /// `orValue` in Kyverno, where a receiver that is no optional is itself the result.
    LenientOrValue,
    Map,
    FlatMap,
}

#[derive(Debug)]
pub(super) struct Element {
    pub node: Node,
    /// Whether the element is written with `?`. It is then an optional, and is left out if empty.
    pub is_optional: bool,
}

#[derive(Debug)]
pub(super) struct Loop {
    pub range: Node,
    /// Two variables bind index and item, or key and value. One binds the item or the key.
    pub names: Box<[String]>,
    pub fold: Fold,
    pub filter: Option<Node>,
    pub body: Node,
    pub gives: Known,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    /// Builds a list for `sortBy`, in which each item follows the key that the body gives for it.
    Keyed,
    /// Builds a map. The first loop variable is the key, and the body gives the value.
    Map,
    /// Builds a map. The body gives a map, whose entries are added to the result.
    MapEntries,
}
