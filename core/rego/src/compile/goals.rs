//! Puts the goals of a query in an order that binds each variable before it is needed, and compiles them.

use std::collections::HashMap;

use super::documents::Dependency;
use super::flat::{Callee, Goal, GoalKind, Node, Query, Root, Variable, Variables};
use super::patterns::Pattern;
use super::{Compiler, Emitted, Stuck};
use crate::Value;
use crate::code::{Body, DocumentId, Instruction, Loop, Operand, Slot, Source};
use crate::load::{Loaded, Span};
use crate::parse::tree::Collection;

/// Compiles one clause.
pub(super) struct Emitter<'e, 'l> {
    pub(super) compiler: &'e mut Compiler<'l>,
    /// The document that the clause belongs to.
    document: DocumentId,
    pub(super) variables: &'e Variables<'e>,
    pub(super) bindings: Vec<Option<Operand>>,
    /// The variables that have a binding, in the order in which they got it.
    bound: Vec<(Variable, Span)>,
    /// The instructions of the innermost body so far.
    instructions: Vec<Instruction>,
    /// The members of each set that a literal with variables has put in a slot, in a loop's order.
    pub(super) set_literals: HashMap<Slot, Box<[Operand]>>,
    /// The goal at hand.
    pub(super) span: Span,
}

impl<'e, 'l> Emitter<'e, 'l> {
    pub(super) fn new(
        compiler: &'e mut Compiler<'l>,
        document: DocumentId,
        variables: &'e Variables<'e>,
    ) -> Self {
        Self {
            compiler,
            document,
            variables,
            bindings: vec![None; variables.names.len()],
            bound: Vec::new(),
            instructions: Vec::new(),
            set_literals: HashMap::new(),
            span: Span::default(),
        }
    }

    pub(super) fn bind(&mut self, variable: Variable, value: Operand, span: Span) {
        self.bindings[variable] = Some(value);
        self.bound.push((variable, span));
    }

    fn unbind_after(&mut self, count: usize) {
        for (variable, _) in self.bound.drain(count..) {
            self.bindings[variable] = None;
        }
    }

    pub(super) fn new_slot(&mut self) -> Slot {
        self.compiler.code.slots += 1;
        self.compiler.code.slots - 1
    }

    pub(super) fn emit(&mut self, instruction: Instruction) -> Loaded<()> {
        self.compiler.load.keep(size_of::<Instruction>() + 32)?;
        self.instructions.push(instruction);
        Ok(())
    }

    pub(super) fn compute(&mut self, source: Source) -> Loaded<Operand> {
        if let Source::Document(on) | Source::Entry(on, _) | Source::Function(on, _) = source {
            let module = self.compiler.load.module.get();
            self.compiler.dependencies[self.document].push(Dependency {
                on,
                module,
                span: self.span,
            });
        }
        let slot = self.new_slot();
        self.emit(Instruction::Let(slot, source))?;
        Ok(Operand::Slot(slot))
    }

    /// Compiles a query. Its variables are unbound again afterwards.
    pub(super) fn body(&mut self, query: &Query) -> Loaded<Body> {
        let outer = std::mem::take(&mut self.instructions);
        let bound = self.bound.len();
        let mut pending = Vec::from_iter(&query.goals);
        while !pending.is_empty() {
            pending = self.place(&pending, query)?;
        }
        let outputs =
            Box::from_iter(query.outputs.iter().filter_map(|output| self.bindings[*output]));
        outputs.iter().for_each(|output| self.compiler.reads.pass_on(*output));
        self.unbind_after(bound);
        Ok(Body { instructions: std::mem::replace(&mut self.instructions, outer).into(), outputs })
    }

    /// Compiles each goal that can run by its turn, and returns the others.
    fn place<'q>(&mut self, goals: &[&'q Goal], query: &Query) -> Loaded<Vec<&'q Goal>> {
        let mut waiting = Vec::new();
        let mut culprit = None;
        for &goal in goals {
            let instructions = self.instructions.len();
            let bound = self.bound.len();
            let reads = self.compiler.reads.mark();
            self.compiler.load.add_effort(10 + goal.replacements.len())?;
            self.span = goal.span;
            match self.goal_with_replacements(goal, query) {
                Ok(()) => {}
                Err(Stuck::Refused(error)) => return Err(*error),
                Err(Stuck::Unbound(variable, span)) => {
                    self.instructions.truncate(instructions);
                    self.unbind_after(bound);
                    self.compiler.reads.forget_since(reads);
                    culprit = culprit.or(self.variables.names[variable].map(|name| (name, span)));
                    waiting.push(goal);
                }
            }
        }
        if waiting.len() < goals.len() {
            return Ok(waiting);
        }
        let (name, span) = culprit.unwrap_or(("_", goals[0].span));
        Err(self
            .compiler
            .load
            .invalid(span, format!("`{name}` is unsafe: nothing gives it a value")))
    }

    /// Compiles into a body of its own.
    fn apart(&mut self, compile: impl FnOnce(&mut Self) -> Emitted<()>) -> Emitted<Body> {
        let outer = std::mem::take(&mut self.instructions);
        let compiled = compile(self);
        let instructions = std::mem::replace(&mut self.instructions, outer).into();
        compiled.map(|()| Body { instructions, outputs: Box::default() })
    }

    /// A goal under `with` finds all its solutions first, so that the replacements end with it.
    fn goal_with_replacements(&mut self, goal: &Goal, query: &Query) -> Emitted<()> {
        if goal.replacements.is_empty() {
            return self.goal(goal, query);
        }
        let mut replacements = Vec::new();
        for (target, variable) in goal.replacements.iter() {
            self.compiler.load.keep(48)?;
            replacements
                .push((target.clone(), self.build(&Pattern::Variable(*variable, goal.span))?));
        }
        let bound = self.bound.len();
        let mut body = self.apart(|emitter| emitter.goal(goal, query))?;
        let outputs =
            self.bound[bound..].iter().map(|&(variable, span)| Pattern::Variable(variable, span));
        let outputs = Vec::from_iter(outputs);
        body.outputs = self.build_all(&outputs)?;
        self.unbind_after(bound);
        let over = self.compute(Source::With(replacements.into(), body))?;
        let value = self.new_slot();
        self.emit(Instruction::Each(Loop { over, key: None, value, document: None }))?;
        self.destructure(&Pattern::Literal(Collection::Array, outputs), Operand::Slot(value))
    }

    fn goal(&mut self, goal: &Goal, query: &Query) -> Emitted<()> {
        match &goal.kind {
            GoalKind::Test(node) => self.await_within([node], query)?,
            GoalKind::Unify(left, right) | GoalKind::Equal(left, right) => {
                self.await_within([left, right], query)?;
            }
            GoalKind::Call(_, arguments, result) => {
                self.await_within(arguments.iter().chain(result), query)?;
            }
            GoalKind::Every { body, .. } => self.await_shared(body, query)?,
        }
        match &goal.kind {
            GoalKind::Every { domain, key, value, body } => self.every(domain, *key, *value, body),
            _ if goal.is_negated => self.negation(&goal.kind),
            _ => {
                let operands = self.operands(&goal.kind)?;
                self.check(&goal.kind, operands)
            }
        }
    }

    /// A goal waits for all that its comprehensions wait for.
    fn await_within<'n>(
        &self,
        nodes: impl IntoIterator<Item = &'n Node>,
        outer: &Query,
    ) -> Emitted<()> {
        for node in nodes {
            self.compiler.load.add_effort(1)?;
            match node {
                Node::Scalar(_) | Node::Variable(..) => {}
                Node::Comprehension(_, inner) => self.await_shared(inner, outer)?,
                Node::Literal(_, parts) => self.await_within(parts, outer)?,
                Node::Reference(root, keys, _) => {
                    if let Root::Node(head) = root {
                        self.await_within([&**head], outer)?;
                    }
                    self.await_within(keys, outer)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn comprehension(&mut self, kind: Collection, inner: &Query) -> Loaded<Operand> {
        let span = self.span;
        let body = self.body(inner)?;
        self.span = span;
        self.compute(Source::Comprehension(kind, body))
    }

    /// An inner query waits for the variables that it shares with the one around it.
    fn await_shared(&self, inner: &Query, outer: &Query) -> Emitted<()> {
        self.compiler.load.add_effort(inner.uses.len())?;
        for &variable in &self.variables.uses[inner.uses.clone()] {
            if self.bindings[variable].is_none() && outer.own.binary_search(&variable).is_ok() {
                return Err(Stuck::Unbound(variable, self.span));
            }
        }
        Ok(())
    }

    fn every(
        &mut self,
        domain: &Node,
        key: Variable,
        value: Variable,
        body: &Query,
    ) -> Emitted<()> {
        let domain = self.pattern(domain)?;
        let over = self.build(&domain)?;
        let key_slot = self.new_slot();
        let value_slot = self.new_slot();
        self.compiler.reads.step(over, None, Operand::Slot(value_slot));
        let bound = self.bound.len();
        self.bind(key, Operand::Slot(key_slot), self.span);
        self.bind(value, Operand::Slot(value_slot), self.span);
        let body = self.body(body)?;
        self.unbind_after(bound);
        let each = Loop { over, key: Some(key_slot), value: value_slot, document: None };
        Ok(self.emit(Instruction::Every(each, body))?)
    }

    /// The operands are evaluated before the negation, so it fails if one is undefined.
    fn negation(&mut self, kind: &GoalKind) -> Emitted<()> {
        let bound = self.bound.len();
        let operands = self.operands(kind)?;
        let body = self.apart(|emitter| emitter.check(kind, operands))?;
        if let Some(&(variable, span)) = self.bound.get(bound) {
            return Err(Stuck::Unbound(variable, span));
        }
        Ok(self.emit(Instruction::Not(body))?)
    }

    /// A reference or a comprehension that is the whole goal, or a whole side, is left for `check`.
    fn operands<'n>(&mut self, kind: &'n GoalKind) -> Emitted<Vec<Pattern<'n>>> {
        match kind {
            GoalKind::Test(node) => Ok(vec![self.shallow_pattern(node)?]),
            GoalKind::Unify(left, right) | GoalKind::Equal(left, right) => {
                Ok(vec![self.shallow_pattern(left)?, self.shallow_pattern(right)?])
            }
            GoalKind::Call(_, arguments, result) => self.patterns(arguments.iter().chain(result)),
            GoalKind::Every { .. } => Ok(Vec::new()),
        }
    }

    /// OPA runs a comprehension last, and not at all beside a value that shows a mismatch by its type.
    /// That decides whether a conflict within it is seen.
    fn follow_all<'n>(&mut self, mut operands: Vec<Pattern<'n>>) -> Emitted<Vec<Pattern<'n>>> {
        let is_swapped =
            matches!(operands[..], [Pattern::Comprehension(..), Pattern::Reference(..)]);
        if is_swapped {
            operands.reverse();
        }
        let mut followed = Vec::new();
        for operand in operands {
            if let (Pattern::Comprehension(kind, _), [other]) = (&operand, &followed[..])
                && let Some(other) = self.known(other)
            {
                self.emit(Instruction::MayEqual(other, *kind))?;
            }
            followed.push(self.followed(operand)?);
        }
        if is_swapped {
            followed.reverse();
        }
        Ok(followed)
    }

    fn check(&mut self, kind: &GoalKind, operands: Vec<Pattern<'_>>) -> Emitted<()> {
        let followed = self.follow_all(operands)?;
        let instruction = match kind {
            GoalKind::Unify(..) => return self.unify(&followed[0], &followed[1]),
            GoalKind::Equal(..) => {
                Instruction::Equal(self.build(&followed[0])?, self.build(&followed[1])?)
            }
            GoalKind::Call(callee, arguments, _) => {
                let (arguments, result) = followed.split_at(arguments.len());
                match *callee {
                    Callee::Walk => return self.walk(&arguments[0], result.first()),
                    Callee::Builtin(_) | Callee::Function(_) => {}
                }
                let value = self.call(*callee, arguments)?;
                match result.first() {
                    Some(pattern) => return self.destructure(pattern, value),
                    None => Instruction::Holds(value),
                }
            }
            _ => Instruction::Holds(self.build(&followed[0])?),
        };
        Ok(self.emit(instruction)?)
    }

    fn call(&mut self, callee: Callee, arguments: &[Pattern<'_>]) -> Emitted<Operand> {
        let was_whole = self.compiler.reads.is_review_passed_on;
        let operands = self.build_all(arguments)?;
        let builtin = match callee {
            Callee::Builtin(builtin) => builtin,
            Callee::Function(id) if !operands.is_empty() => {
                return Ok(self.compute(Source::Function(id, operands))?);
            }
            Callee::Function(on) => {
                let module = self.compiler.load.module.get();
                self.compiler.called_rules.push(Dependency { on, module, span: self.span });
                return Ok(self.compute(Source::Document(on))?);
            }
            Callee::Walk => return Ok(operands[0]),
        };
        let constants =
            Vec::from_iter(operands.iter().map(|operand| self.compiler.constant_at(*operand)));
        let prepared =
            builtin.prepare.and_then(|prepare| prepare(&constants, self.compiler.load.budget));
        let key = constants.get(1).copied().flatten().cloned();
        let value = self.compute(Source::Builtin(builtin, operands.clone(), prepared))?;
        // Many templates read the input through `object.get`, which reads no more than a reference.
        if builtin.name == "object.get"
            && let Some(Value::String(name)) = key
            && matches!(arguments[0], Pattern::Known(_) | Pattern::Variable(..))
            && matches!(operands[2], Operand::Constant(_))
        {
            self.compiler.reads.is_review_passed_on = was_whole;
            self.compiler.reads.step(operands[0], Some(&name), value);
            self.compiler.reads.record(value, self.span, self.compiler.load)?;
        }
        Ok(value)
    }

    fn walk(&mut self, root: &Pattern<'_>, result: Option<&Pattern<'_>>) -> Emitted<()> {
        let over = self.build(root)?;
        let path = self.new_slot();
        let value = self.new_slot();
        let parts = match result {
            Some(Pattern::Literal(Collection::Array, parts)) if parts.len() == 2 => Some(parts),
            _ => None,
        };
        let key = (!parts.is_some_and(|parts| self.is_wildcard(&parts[0]))).then_some(path);
        self.emit(Instruction::Walk(Loop { over, key, value, document: None }))?;
        let pair = [Operand::Slot(path), Operand::Slot(value)];
        if let Some(parts) = parts {
            self.destructure(&parts[0], pair[0])?;
            return self.destructure(&parts[1], pair[1]);
        }
        let pair = self.compute(Source::Literal(Collection::Array, pair.into()))?;
        result.map_or(Ok(()), |pattern| self.destructure(pattern, pair))
    }
}
