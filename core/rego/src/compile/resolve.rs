//! Resolves the names of a clause, and lifts each call into a goal of its own.
//!
//! A lifted goal is never negated. That is why `not f(g(x))` fails if `g(x)` is undefined, as in OPA.

use std::collections::HashSet;

use super::flat::{Goal, GoalKind, Node, Query, Replacements, Root, Variable, Variables};
use super::members;
use super::names::Names;
use super::scope::{Origin, Scopes, names_in};
use crate::Value;
use crate::code::Code;
use crate::load::{Loaded, Span};
use crate::parse::Version;
use crate::parse::tree::{
    Branch, Collection, Head, Membership, Path, Statement, StatementKind, Term, TermKind,
};

/// A clause whose names are resolved.
pub(super) struct Resolved<'t> {
    pub(super) query: Query,
    pub(super) variables: Variables<'t>,
    /// The variables that have the arguments of a function.
    pub(super) arguments: Vec<Variable>,
}

struct Resolver<'r, 't> {
    names: &'r Names<'r>,
    code: &'r Code,
    scopes: Scopes<'t>,
    /// Those of the statement at hand, which also hold for what is lifted from it.
    replacements: Replacements,
}

/// The outputs of the query are `keys` and then the branch's value.
pub(super) fn resolve<'t>(
    head: &Head<'t>,
    keys: &[Term<'t>],
    branch: &Branch<'t>,
    names: &Names<'_>,
    code: &Code,
) -> Loaded<Resolved<'t>> {
    let replacements = Replacements::default();
    let mut resolver = Resolver { names, code, scopes: Scopes::default(), replacements };
    resolver.scopes.open(&branch.body);
    for parameter in &head.parameters {
        resolver.declare(parameter, Origin::Parameter)?;
    }
    let mut arguments = Vec::new();
    for parameter in &head.parameters {
        let pattern = resolver.node(parameter)?;
        arguments.push(resolver.name_value(pattern, parameter.span)?);
    }
    let query = resolver.finish_query(&branch.body, keys.iter().chain([&*branch.value]))?;
    Ok(Resolved { query, variables: resolver.scopes.variables, arguments })
}

impl<'t> Resolver<'_, 't> {
    /// Fills the scope that has been opened, and closes it.
    fn finish_query<'h>(
        &mut self,
        body: &[Statement<'t>],
        head: impl IntoIterator<Item = &'h Term<'t>>,
    ) -> Loaded<Query>
    where
        't: 'h,
    {
        let outer = std::mem::take(&mut self.replacements);
        for statement in body {
            self.replacements = self.replacements_of(statement)?;
            self.statement(statement)?;
            self.replacements = Replacements::default();
        }
        for term in head {
            let node = self.node(term)?;
            let output = self.name_value(node, term.span)?;
            self.scopes.query().outputs.push(output);
        }
        self.replacements = outer;
        self.scopes.close(self.names.load)
    }

    fn add(&mut self, kind: GoalKind, is_negated: bool, span: Span) -> Loaded<()> {
        self.names.load.hold(2 * size_of::<Goal>())?;
        let replacements = self.replacements.clone();
        self.scopes.query().goals.push(Goal { kind, is_negated, replacements, span });
        Ok(())
    }

    /// Makes up a variable that is unified with the node.
    fn name_value(&mut self, node: Node, span: Span) -> Loaded<Variable> {
        let variable = self.scopes.fresh(None);
        self.add(GoalKind::Unify(Node::Variable(variable, span), node), false, span)?;
        Ok(variable)
    }

    fn replacements_of(&mut self, statement: &Statement<'t>) -> Loaded<Replacements> {
        let mut replacements = Vec::new();
        for (target, value) in &statement.replacements {
            let Some(path) = target.as_path() else {
                return Err(self
                    .names
                    .load
                    .invalid(target.span, "`with` needs names joined by dots"));
            };
            if path.names[0] != "input" && self.scopes.hides(&path.names[0]) {
                return Err(self
                    .names
                    .load
                    .invalid(target.span, "`with` cannot replace a variable"));
            }
            let target = self.names.target(&path, self.code)?;
            let node = self.node(value)?;
            replacements.push((target, self.name_value(node, value.span)?));
        }
        Ok(replacements.into())
    }

    fn statement(&mut self, statement: &Statement<'t>) -> Loaded<()> {
        let kind = match &statement.kind {
            StatementKind::Test(term) => self.test(term)?,
            StatementKind::Unify(left, right) => {
                GoalKind::Unify(self.node(left)?, self.node(right)?)
            }
            StatementKind::Assign(pattern, value) => {
                let value = self.node(value)?;
                self.check_assignable(pattern)?;
                self.declare(pattern, Origin::Assigned)?;
                GoalKind::Unify(self.node(pattern)?, value)
            }
            StatementKind::Declare(names) => {
                return names.iter().try_for_each(|name| self.declare(name, Origin::Declared));
            }
            StatementKind::SomeIn(membership) => self.some_in(membership)?,
            StatementKind::Every(membership, body) => self.every(membership, body)?,
        };
        self.add(kind, statement.is_negated, statement.span)
    }

    fn test(&mut self, term: &Term<'t>) -> Loaded<GoalKind> {
        let operator;
        let (name, arguments) = match &term.kind {
            TermKind::Call(name, arguments) => (name, &arguments[..]),
            TermKind::Operator(name, operands) => {
                operator = Path::of(name, term.span);
                (&operator, &operands[..])
            }
            _ => return Ok(GoalKind::Test(self.node(term)?)),
        };
        let builtin = match &name.names[..] {
            [only] if self.names.expand(only).is_none() => only,
            _ => "",
        };
        Ok(match (builtin, arguments) {
            ("equal", [left, right]) => GoalKind::Equal(self.node(left)?, self.node(right)?),
            ("eq", [left, right]) => GoalKind::Unify(self.node(left)?, self.node(right)?),
            ("print", _) => self.print(arguments)?,
            _ => self.call(name, arguments, None, term.span)?,
        })
    }

    /// Gatekeeper drops a `print` with its arguments, once their names are resolved.
    fn print(&mut self, arguments: &[Term<'t>]) -> Loaded<GoalKind> {
        let goals = self.scopes.query().goals.len();
        let own = self.scopes.query().own.len();
        self.nodes(arguments)?;
        self.scopes.query().goals.truncate(goals);
        self.scopes.query().own.truncate(own);
        Ok(GoalKind::Test(Node::Scalar(Value::Bool(true))))
    }

    fn check_assignable(&self, pattern: &Term<'t>) -> Loaded<()> {
        match &pattern.kind {
            TermKind::Name(_) => Ok(()),
            TermKind::Literal(Collection::Array, items) => {
                items.iter().try_for_each(|item| self.check_assignable(item))
            }
            TermKind::Literal(Collection::Object, parts) => {
                parts.iter().skip(1).step_by(2).try_for_each(|value| self.check_assignable(value))
            }
            _ => Err(self.names.load.invalid(pattern.span, "only a variable can be assigned to")),
        }
    }

    fn declare(&mut self, pattern: &Term<'t>, origin: Origin) -> Loaded<()> {
        let mut names = Vec::new();
        names_in(pattern, &mut names);
        self.declare_names(names, origin)
    }

    fn declare_names(&mut self, names: Vec<(&'t str, Span)>, origin: Origin) -> Loaded<()> {
        for (name, span) in names {
            if self.names.version == Version::V1 && matches!(name, "input" | "data") {
                let problem = format!("in Rego v1, a variable cannot be called `{name}`");
                return Err(self.names.load.invalid(span, problem));
            }
            self.scopes.declare(name, origin, span, self.names.load)?;
        }
        Ok(())
    }

    /// `some key, value in domain` means `value = domain[key]`.
    fn some_in(&mut self, membership: &Membership<'t>) -> Loaded<GoalKind> {
        let span = membership.domain.span;
        let start = self.scopes.variables.uses.len();
        let domain = self.node(&membership.domain)?;
        let Variables { names, uses } = &self.scopes.variables;
        self.names.load.add_effort(uses.len() - start)?;
        let mentioned: HashSet<_> = uses[start..].iter().filter_map(|used| names[*used]).collect();
        let mut declared = Vec::new();
        for pattern in membership.key.iter().chain([&membership.value]) {
            names_in(pattern, &mut declared);
        }
        // OPA does not declare a name that the domain mentions, even within a comprehension.
        declared.retain(|(name, _)| !mentioned.contains(name));
        self.declare_names(declared, Origin::Iterated(span.start))?;
        let key = match &membership.key {
            Some(key) => self.node(key)?,
            None => Node::Variable(self.scopes.use_name("_"), span),
        };
        let entry = match domain {
            Node::Reference(root, mut keys, span) => {
                keys.push(key);
                Node::Reference(root, keys, span)
            }
            other => Node::Reference(Root::Node(Box::new(other)), vec![key], span),
        };
        Ok(GoalKind::Unify(self.node(&membership.value)?, entry))
    }

    fn every(&mut self, membership: &Membership<'t>, body: &[Statement<'t>]) -> Loaded<GoalKind> {
        let span = membership.domain.span;
        let domain = self.node(&membership.domain)?;
        let domain = Node::Variable(self.name_value(domain, span)?, span);
        self.scopes.open(body);
        let mut declare = |term: Option<&Term<'t>>| match term {
            Some(&Term { kind: TermKind::Name(name), span, .. }) => {
                self.scopes.declare(name, Origin::Declared, span, self.names.load)
            }
            _ => Ok(self.scopes.fresh(Some("_"))),
        };
        let key = declare(membership.key.as_ref())?;
        let value = declare(Some(&membership.value))?;
        Ok(GoalKind::Every { domain, key, value, body: self.finish_query(body, [])? })
    }

    /// A call that is a statement has no `result`, but may have one more argument to take its place.
    fn call(
        &mut self,
        name: &Path,
        arguments: &[Term<'t>],
        mut result: Option<Node>,
        span: Span,
    ) -> Loaded<GoalKind> {
        let (callee, arity) = self.names.function(name, self.code)?;
        let mut arguments = self.nodes(arguments)?;
        if result.is_none() && arguments.len() == arity + 1 {
            result = arguments.pop();
        }
        if arguments.len() != arity {
            let plural = if arity == 1 { "" } else { "s" };
            let problem =
                format!("this function takes {arity} argument{plural}, not {}", arguments.len());
            return Err(self.names.load.invalid(span, problem));
        }
        Ok(GoalKind::Call(callee, arguments, result))
    }

    fn nodes(&mut self, terms: &[Term<'t>]) -> Loaded<Vec<Node>> {
        let mut nodes = Vec::with_capacity(terms.len());
        for term in terms {
            nodes.push(self.node(term)?);
        }
        Ok(nodes)
    }

    fn node(&mut self, term: &Term<'t>) -> Loaded<Node> {
        self.names.load.hold(2 * size_of::<Node>())?;
        let span = term.span;
        match &term.kind {
            TermKind::Scalar(value) => Ok(Node::Scalar(value.clone())),
            TermKind::Name(_) => self.reference(term, &[], span),
            TermKind::Reference(head, keys) => self.reference(head, keys, span),
            TermKind::Literal(Collection::Object, parts) => self.object(parts),
            TermKind::Literal(Collection::Set, terms) => {
                let members = members::sorted(self.nodes(terms)?, &self.scopes, self.names.load)?;
                Ok(Node::Literal(Collection::Set, members))
            }
            TermKind::Literal(kind, terms) => Ok(Node::Literal(*kind, self.nodes(terms)?)),
            TermKind::Comprehension(kind, head, body) => {
                self.scopes.open(body);
                Ok(Node::Comprehension(*kind, Box::new(self.finish_query(body, head)?)))
            }
            TermKind::Call(name, arguments) => self.lift_call(name, arguments, span),
            TermKind::Operator(name, operands) => {
                self.lift_call(&Path::of(name, span), operands, span)
            }
        }
    }

    /// Entries are evaluated in the order of their names, and the last of each name counts.
    fn object(&mut self, parts: &[Term<'t>]) -> Loaded<Node> {
        let mut entries = Vec::from_iter(parts.chunks_exact(2));
        if entries.iter().all(|entry| entry[0].as_str().is_some()) {
            entries.reverse();
            entries.sort_by_key(|entry| entry[0].as_str());
            entries.dedup_by_key(|entry| entry[0].as_str());
        }
        let mut nodes = Vec::with_capacity(parts.len());
        for entry in entries {
            nodes.extend(self.nodes(entry)?);
        }
        Ok(Node::Literal(Collection::Object, nodes))
    }

    fn lift_call(&mut self, name: &Path, arguments: &[Term<'t>], span: Span) -> Loaded<Node> {
        let result = self.scopes.fresh(None);
        let call = self.call(name, arguments, Some(Node::Variable(result, span)), span)?;
        self.add(call, false, span)?;
        Ok(Node::Variable(result, span))
    }

    fn reference(&mut self, head: &Term<'t>, keys: &[Term<'t>], span: Span) -> Loaded<Node> {
        let head = match head.kind {
            TermKind::Name(name) => {
                self.names.load.add_effort(10 + name.len())?;
                if !self.scopes.hides(name)
                    && let Some(path) = self.names.expand(name)
                {
                    self.names.check_reach(name, keys.first().and_then(Term::as_str), span)?;
                    return self.global(&path, keys, span);
                }
                Node::Variable(self.scopes.use_name(name), head.span)
            }
            _ => {
                let node = self.node(head)?;
                Node::Variable(self.name_value(node, head.span)?, head.span)
            }
        };
        if keys.is_empty() {
            return Ok(head);
        }
        Ok(Node::Reference(Root::Node(Box::new(head)), self.nodes(keys)?, span))
    }

    fn global(&mut self, path: &[&str], keys: &[Term<'t>], span: Span) -> Loaded<Node> {
        let mut nodes = Vec::new();
        for &name in &path[1..] {
            self.names.load.hold(2 * size_of::<Node>() + name.len())?;
            nodes.push(Node::Scalar(Value::String(name.into())));
        }
        nodes.extend(self.nodes(keys)?);
        Ok(Node::Reference(if path[0] == "input" { Root::Input } else { Root::Data }, nodes, span))
    }
}
