//! Compiles terms: it builds those whose variables are bound, and matches values against the others.

use doorward_object::work::{Account, Allowance, Meter};

use super::flat::{Node, Query, Root, Variable};
use super::goals::Emitter;
use super::{Emitted, Stuck};
use crate::Value;
use crate::code::{Instruction, Operand, Source};
use crate::load::{Loaded, Span};
use crate::parse::tree::Collection;

/// A term whose inner references have been followed.
pub(super) enum Pattern<'n> {
    Known(Operand),
    Variable(Variable, Span),
    Literal(Collection, Vec<Pattern<'n>>),
    /// A reference that is still to be followed. It is never part of another pattern.
    Reference(&'n Root, Vec<Pattern<'n>>, Span),
    /// A comprehension that is still to be run. It is never part of another pattern either.
    Comprehension(Collection, &'n Query),
}

impl Emitter<'_, '_> {
    pub(super) fn pattern<'n>(&mut self, node: &'n Node) -> Emitted<Pattern<'n>> {
        let pattern = self.shallow_pattern(node)?;
        self.followed(pattern)
    }

    pub(super) fn patterns<'n>(
        &mut self,
        nodes: impl IntoIterator<Item = &'n Node>,
    ) -> Emitted<Vec<Pattern<'n>>> {
        let mut patterns = Vec::new();
        for node in nodes {
            patterns.push(self.pattern(node)?);
        }
        Ok(patterns)
    }

    /// Follows the references within a node, but not the node itself.
    pub(super) fn shallow_pattern<'n>(&mut self, node: &'n Node) -> Emitted<Pattern<'n>> {
        self.compiler.load.add_effort(5)?;
        Ok(match node {
            Node::Scalar(value) => Pattern::Known(self.compiler.constant(value.clone())?),
            Node::Variable(variable, span) => Pattern::Variable(*variable, *span),
            Node::Literal(kind, parts) => Pattern::Literal(*kind, self.patterns(parts)?),
            Node::Comprehension(kind, query) => Pattern::Comprehension(*kind, query),
            Node::Reference(root, keys, span) => {
                Pattern::Reference(root, self.patterns(keys)?, *span)
            }
        })
    }

    pub(super) fn followed<'n>(&mut self, pattern: Pattern<'n>) -> Emitted<Pattern<'n>> {
        match pattern {
            Pattern::Reference(root, keys, span) => {
                Ok(Pattern::Known(self.follow(root, &keys, span)?))
            }
            Pattern::Comprehension(kind, query) => {
                Ok(Pattern::Known(self.comprehension(kind, query)?))
            }
            other => Ok(other),
        }
    }

    /// The first variable in the pattern that has no value yet.
    pub(super) fn unbound_in(&self, pattern: &Pattern<'_>) -> Option<(Variable, Span)> {
        match pattern {
            Pattern::Variable(variable, span) if self.bindings[*variable].is_none() => {
                Some((*variable, *span))
            }
            Pattern::Literal(_, parts) => parts.iter().find_map(|part| self.unbound_in(part)),
            _ => None,
        }
    }

    pub(super) fn is_wildcard(&self, pattern: &Pattern<'_>) -> bool {
        matches!(pattern, Pattern::Variable(variable, _) if self.variables.names[*variable] == Some("_"))
    }

    /// The value of a pattern, for an instruction that may look at all of it.
    pub(super) fn build(&mut self, pattern: &Pattern<'_>) -> Emitted<Operand> {
        let operand = self.operand(pattern)?;
        self.compiler.reads.pass_on(operand);
        Ok(operand)
    }

    pub(super) fn build_all(&mut self, patterns: &[Pattern<'_>]) -> Emitted<Box<[Operand]>> {
        self.compiler.load.keep(patterns.len() * size_of::<Operand>())?;
        let mut operands = Vec::with_capacity(patterns.len());
        for pattern in patterns {
            operands.push(self.build(pattern)?);
        }
        Ok(operands.into())
    }

    /// The value of a pattern, to give it a name or to look a key up in it.
    pub(super) fn operand(&mut self, pattern: &Pattern<'_>) -> Emitted<Operand> {
        match pattern {
            Pattern::Known(operand) => Ok(*operand),
            Pattern::Variable(variable, span) => {
                self.bindings[*variable].ok_or(Stuck::Unbound(*variable, *span))
            }
            Pattern::Reference(root, keys, span) => self.follow(root, keys, *span),
            Pattern::Comprehension(kind, query) => Ok(self.comprehension(*kind, query)?),
            Pattern::Literal(kind, patterns) => {
                let parts = self.build_all(patterns)?;
                if let Some(constant) = self.fold(*kind, &parts)? {
                    return Ok(self.compiler.constant(constant)?);
                }
                let value = self.compute(Source::Literal(*kind, parts.clone()))?;
                if let (Collection::Set, Operand::Slot(slot)) = (kind, value) {
                    // By then OPA has a variable for each comprehension, which sorts before a literal.
                    let mut members = Vec::from_iter(patterns.iter().zip(parts));
                    members.sort_by_key(|(pattern, _)| matches!(pattern, Pattern::Literal(..)));
                    self.set_literals.insert(slot, members.iter().map(|member| member.1).collect());
                }
                Ok(value)
            }
        }
    }

    /// Builds a literal of constants now, unless that is too much work.
    fn fold(&self, kind: Collection, parts: &[Operand]) -> Loaded<Option<Value<'static>>> {
        let constants = parts.iter().map(|part| self.compiler.constant_at(*part).cloned());
        let Some(constants) = constants.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let account = Account::new(Allowance::Short);
        let folded = crate::eval::literal(kind, constants, &Meter::new(&account));
        self.compiler.load.add_effort(account.usage().effort as usize)?;
        self.compiler.load.keep(account.usage().memory)?;
        Ok(folded.ok())
    }

    /// Matches a value against a pattern, and binds the pattern's variables.
    pub(super) fn destructure(&mut self, pattern: &Pattern<'_>, value: Operand) -> Emitted<()> {
        match (pattern, self.unbound_in(pattern)) {
            (_, None) => {
                let expected = self.build(pattern)?;
                self.compiler.reads.pass_on(value);
                self.emit(Instruction::Equal(expected, value))?;
            }
            (Pattern::Variable(variable, span), _) => self.bind(*variable, value, *span),
            (Pattern::Literal(Collection::Array, items), _) => {
                self.emit(Instruction::HasShape(value, Collection::Array, items.len()))?;
                for (index, item) in items.iter().enumerate() {
                    let index = self.compiler.constant(Value::Int(index as i64))?;
                    let found = self.get(value, &[index])?;
                    self.destructure(item, found)?;
                }
            }
            (Pattern::Literal(Collection::Object, parts), _) => {
                self.compiler.reads.pass_on(value);
                self.emit(Instruction::HasShape(value, Collection::Object, parts.len() / 2))?;
                for entry in parts.chunks_exact(2) {
                    let key = self.build(&entry[0])?;
                    let found = self.get(value, &[key])?;
                    self.destructure(&entry[1], found)?;
                }
            }
            (_, Some((variable, span))) => return Err(Stuck::Unbound(variable, span)),
        }
        Ok(())
    }

    /// Both sides may have unbound variables, as in `[a, 1] = [2, b]`.
    pub(super) fn unify(&mut self, left: &Pattern<'_>, right: &Pattern<'_>) -> Emitted<()> {
        let mut pending = vec![(left, right)];
        loop {
            let mut waiting = Vec::new();
            let mut stuck = None;
            let mut has_advanced = false;
            for (left, right) in pending {
                self.compiler
                    .load
                    .add_effort(5 + size_of_pattern(left) + size_of_pattern(right))?;
                match (self.unbound_in(left), self.unbound_in(right)) {
                    (_, None) => {
                        let value = self.operand(right)?;
                        self.destructure(left, value)?;
                    }
                    (None, _) => {
                        let value = self.operand(left)?;
                        self.destructure(right, value)?;
                    }
                    (_, Some((variable, span))) => {
                        let Some(pairs) = self.pairs(left, right)? else {
                            stuck.get_or_insert(Stuck::Unbound(variable, span));
                            waiting.push((left, right));
                            continue;
                        };
                        waiting.extend(pairs);
                    }
                }
                has_advanced = true;
            }
            if !has_advanced {
                return stuck.map_or(Ok(()), Err);
            }
            pending = waiting;
        }
    }

    /// The parts of two literals that must be unified, if the literals have the same shape.
    fn pairs<'p, 'l, 'r>(
        &self,
        left: &'p Pattern<'l>,
        right: &'p Pattern<'r>,
    ) -> Loaded<Option<Vec<(&'p Pattern<'l>, &'p Pattern<'r>)>>> {
        let (Pattern::Literal(kind, left), Pattern::Literal(other_kind, right)) = (left, right)
        else {
            return Ok(None);
        };
        if kind != other_kind || left.len() != right.len() || *kind == Collection::Set {
            return Ok(None);
        }
        if *kind == Collection::Array {
            return Ok(Some(left.iter().zip(right).collect()));
        }
        self.compiler.load.add_effort(left.len() * right.len())?;
        let pairs = left.chunks_exact(2).map(|entry| {
            let name = self.text_of(&entry[0])?;
            let other =
                right.chunks_exact(2).find(|other| self.text_of(&other[0]) == Some(name))?;
            Some((&entry[1], &other[1]))
        });
        Ok(pairs.collect())
    }

    /// The text of a pattern that is a constant string.
    pub(super) fn text_of(&self, pattern: &Pattern<'_>) -> Option<&str> {
        self.compiler.constant_at(self.known(pattern)?)?.as_str()
    }

    /// The value of a pattern, if it takes no instruction to compute.
    pub(super) fn known(&self, pattern: &Pattern<'_>) -> Option<Operand> {
        match pattern {
            Pattern::Known(operand) => Some(*operand),
            Pattern::Variable(variable, _) => self.bindings[*variable],
            _ => None,
        }
    }
}

fn size_of_pattern(pattern: &Pattern<'_>) -> usize {
    match pattern {
        Pattern::Literal(_, parts) => 1 + parts.iter().map(size_of_pattern).sum::<usize>(),
        _ => 1,
    }
}
