//! The syntax tree.

use std::rc::Rc;

use super::Version;
use crate::Value;
use crate::load::Span;

pub(crate) struct Module<'t> {
    pub(crate) package: Path,
    pub(crate) imports: Vec<Import>,
    pub(crate) rules: Vec<Rule<'t>>,
    /// `import rego.v1` makes this `V1` in a program of `V0`.
    pub(crate) version: Version,
}

/// Names that are joined by dots.
pub(crate) struct Path {
    pub(crate) names: Vec<String>,
    pub(crate) span: Span,
}

impl Path {
    pub(crate) fn of(dotted: &str, span: Span) -> Self {
        Self { names: dotted.split('.').map(str::to_owned).collect(), span }
    }
}

pub(crate) struct Import {
    pub(crate) path: Path,
    pub(crate) alias: String,
}

pub(crate) struct Rule<'t> {
    /// The bodies of `f(x) { a } { b }` are rules that share a head.
    pub(crate) head: Rc<Head<'t>>,
    /// The body, and then each `else`.
    pub(crate) branches: Vec<Branch<'t>>,
}

pub(crate) struct Head<'t> {
    pub(crate) name: &'t str,
    /// What follows the name, as in `name.a[b]`.
    pub(crate) keys: Vec<Term<'t>>,
    pub(crate) parameters: Vec<Term<'t>>,
    /// Whether the value is a member of a set.
    pub(crate) is_member: bool,
    pub(crate) is_default: bool,
    pub(crate) span: Span,
}

pub(crate) struct Branch<'t> {
    pub(crate) value: Rc<Term<'t>>,
    pub(crate) body: Vec<Statement<'t>>,
}

pub(crate) struct Statement<'t> {
    pub(crate) kind: StatementKind<'t>,
    pub(crate) is_negated: bool,
    /// The target and the value of each `with`.
    pub(crate) replacements: Vec<(Term<'t>, Term<'t>)>,
    pub(crate) span: Span,
}

pub(crate) enum StatementKind<'t> {
    Test(Term<'t>),
    Unify(Term<'t>, Term<'t>),
    Assign(Term<'t>, Term<'t>),
    Declare(Vec<Term<'t>>),
    SomeIn(Box<Membership<'t>>),
    Every(Box<Membership<'t>>, Vec<Statement<'t>>),
}

/// `key, value in domain`
pub(crate) struct Membership<'t> {
    pub(crate) key: Option<Term<'t>>,
    pub(crate) value: Term<'t>,
    pub(crate) domain: Term<'t>,
}

pub(crate) struct Term<'t> {
    pub(crate) kind: TermKind<'t>,
    pub(crate) span: Span,
    /// The levels of the tree from here down.
    pub(super) height: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collection {
    Array,
    Set,
    Object,
}

pub(crate) enum TermKind<'t> {
    Scalar(Value<'static>),
    Name(&'t str),
    Reference(Box<Term<'t>>, Vec<Term<'t>>),
    /// The keys and the values of an object alternate.
    Literal(Collection, Vec<Term<'t>>),
    /// The head is one term, or a key and a value.
    Comprehension(Collection, Vec<Term<'t>>, Vec<Statement<'t>>),
    Call(Path, Vec<Term<'t>>),
    /// A call of the built-in with this name. As in OPA, a rule with that name takes its place.
    Operator(&'static str, Vec<Term<'t>>),
}

impl Term<'_> {
    pub(crate) fn as_str(&self) -> Option<&str> {
        if let TermKind::Scalar(value) = &self.kind { value.as_str() } else { None }
    }

    /// The names of a term such as `a.b["c"]`.
    pub(crate) fn as_path(&self) -> Option<Path> {
        let (head, keys) = match &self.kind {
            TermKind::Reference(head, keys) => (&**head, &keys[..]),
            _ => (self, &[][..]),
        };
        let TermKind::Name(first) = head.kind else { return None };
        let names = [Some(first)].into_iter().chain(keys.iter().map(Term::as_str));
        let names = names.map(|name| name.map(str::to_owned)).collect::<Option<_>>()?;
        Some(Path { names, span: self.span })
    }
}

impl TermKind<'_> {
    pub(super) fn height(&self) -> usize {
        1 + match self {
            Self::Scalar(_) | Self::Name(_) => 0,
            Self::Reference(head, keys) => head.height.max(tallest(keys)),
            Self::Literal(_, terms) | Self::Call(_, terms) | Self::Operator(_, terms) => {
                tallest(terms)
            }
            Self::Comprehension(_, head, body) => tallest(head).max(height_of_body(body)),
        }
    }
}

fn tallest<'r, 't: 'r>(terms: impl IntoIterator<Item = &'r Term<'t>>) -> usize {
    terms.into_iter().map(|term| term.height).max().unwrap_or(0)
}

fn height_of_body(body: &[Statement<'_>]) -> usize {
    let of_membership = |membership: &Membership<'_>| {
        tallest(membership.key.iter().chain([&membership.value, &membership.domain]))
    };
    let heights = body.iter().map(|statement| {
        let own = match &statement.kind {
            StatementKind::Test(term) => term.height,
            StatementKind::Unify(left, right) | StatementKind::Assign(left, right) => {
                tallest([left, right])
            }
            StatementKind::Declare(names) => tallest(names),
            StatementKind::SomeIn(membership) => of_membership(membership),
            StatementKind::Every(membership, body) => {
                of_membership(membership).max(1 + height_of_body(body))
            }
        };
        own.max(tallest(statement.replacements.iter().flat_map(|(target, value)| [target, value])))
    });
    heights.max().unwrap_or(0)
}
