//! Puts the members of a set's literal in OPA's order, which is that of their terms.
//!
//! OPA evaluates them in this order. It also loops over them in this order, and over each of them,
//! even where their values sort otherwise or turn out equal. Its generated names sort as text,
//! so it differs from us where their counter gains a digit within one literal.

use std::sync::Arc;

use super::flat::{Node, Root};
use super::scope::Scopes;
use crate::Value;
use crate::load::{Load, Loaded};
use crate::parse::tree::Collection;

/// Sorts like the term that it stands for. Only terms that are the same have the same rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'t> {
    Null,
    Bool(bool),
    Int(i64),
    /// Any other number, by its place among the terms.
    Number(usize),
    String(Arc<str>),
    /// OPA renames a declared variable to one that sorts before the usual names.
    Declared(usize),
    Lifted(usize),
    Named(&'t str, usize),
    Reference(Vec<Rank<'t>>),
    Array(Vec<Rank<'t>>),
    Object(Vec<Rank<'t>>),
    Set(Vec<Rank<'t>>),
    Comprehension(usize),
}

struct Ranker<'r, 't> {
    scopes: &'r Scopes<'t>,
    terms: usize,
}

impl<'t> Ranker<'_, 't> {
    fn rank(&mut self, node: &Node) -> Rank<'t> {
        self.terms += 1;
        match node {
            Node::Scalar(Value::Null) => Rank::Null,
            Node::Scalar(Value::Bool(value)) => Rank::Bool(*value),
            Node::Scalar(Value::Int(value)) => Rank::Int(*value),
            Node::Scalar(Value::String(text)) => Rank::String(text.clone()),
            Node::Scalar(_) => Rank::Number(self.terms),
            Node::Variable(variable, _) => match self.scopes.variables.names[*variable] {
                None => Rank::Lifted(*variable),
                Some(name) if self.scopes.is_undeclared(name, *variable) => {
                    Rank::Named(name, *variable)
                }
                Some(_) => Rank::Declared(*variable),
            },
            Node::Reference(root, keys, _) => {
                let head = match root {
                    Root::Data => Rank::Named("data", 0),
                    Root::Input => Rank::Named("input", 0),
                    Root::Node(head) => self.rank(head),
                };
                Rank::Reference([head].into_iter().chain(self.ranks(keys)).collect())
            }
            Node::Literal(Collection::Array, parts) => Rank::Array(self.ranks(parts)),
            Node::Literal(Collection::Object, parts) => Rank::Object(self.ranks(parts)),
            Node::Literal(Collection::Set, parts) => Rank::Set(self.ranks(parts)),
            Node::Comprehension(..) => Rank::Comprehension(self.terms),
        }
    }

    fn ranks(&mut self, nodes: &[Node]) -> Vec<Rank<'t>> {
        nodes.iter().map(|node| self.rank(node)).collect()
    }
}

pub(super) fn sorted(
    members: Vec<Node>,
    scopes: &Scopes<'_>,
    load: &Load<'_>,
) -> Loaded<Vec<Node>> {
    let mut ranker = Ranker { scopes, terms: 0 };
    let mut ranked = Vec::from_iter(ranker.ranks(&members).into_iter().zip(members));
    load.add_effort(ranker.terms * (1 + ranked.len().max(1).ilog2() as usize))?;
    ranked.sort_by(|left, right| left.0.cmp(&right.0));
    ranked.dedup_by(|left, right| left.0 == right.0);
    Ok(ranked.into_iter().map(|(_, member)| member).collect())
}
