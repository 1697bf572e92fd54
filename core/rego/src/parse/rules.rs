//! Parses rules.

use std::rc::Rc;

use super::tree::{Branch, Collection, Head, Rule, Statement, StatementKind, Term, TermKind};
use super::{Parser, Version};
use crate::Value;
use crate::load::Loaded;

impl<'t> Parser<'_, 't> {
    /// Adds one rule for each body that follows the head.
    pub(super) fn rule(&mut self, rules: &mut Vec<Rule<'t>>) -> Loaded<()> {
        let (head, value) = self.head()?;
        let has_body = self.is_at("if") || self.is_at("{");
        let is_fact =
            !head.parameters.is_empty() || self.version == Version::V0 && !head.keys.is_empty();
        let needs_value = head.is_default || !has_body && !is_fact;
        if value.is_none() && needs_value {
            return Err(self.expected(if head.is_default {
                "a value"
            } else {
                "a value or a body"
            }));
        }
        if head.is_default && (has_body || head.is_member) {
            return Err(self.load.invalid(head.span, "a default has only a value"));
        }
        self.require_if()?;
        let head = Rc::new(head);
        let value = self.or_true(value)?;
        loop {
            let mut branches = vec![Branch { value: Rc::clone(&value), body: self.body()? }];
            while has_body && self.is_at("else") {
                branches.push(self.otherwise(&head)?);
            }
            rules.push(Rule { head: Rc::clone(&head), branches });
            if !self.is_at("{") {
                return Ok(());
            }
        }
    }

    fn head(&mut self) -> Loaded<(Head<'t>, Option<Term<'t>>)> {
        let is_default = self.eat("default");
        let first = self.peek().span;
        let name = self.name()?;
        let mut keys = self.keys()?;
        let is_function = self.is_attached("(") && self.eat("(");
        let parameters = if is_function { self.list(")")? } else { Vec::new() };
        let span = self.span_from(first);
        let mut is_member = !is_function && self.eat("contains");
        let has_value = is_member || self.eat(":=") || self.eat("=");
        let mut value = if has_value { Some(self.expression()?) } else { None };
        if !has_value && !is_function && keys.len() == 1 && !self.is_at("if") {
            if self.version == Version::V1 {
                return Err(self.load.invalid(span, "in Rego v1, a set is built with `contains`"));
            }
            is_member = true;
            value = keys.pop();
        }
        if (is_function || is_default) && keys.iter().any(|key| key.as_str().is_none()) {
            let problem = "the name of a function or a default must consist of names";
            return Err(self.load.unsupported(span, problem));
        }
        Ok((Head { name, keys, parameters, is_member, is_default, span }, value))
    }

    fn or_true(&self, value: Option<Term<'t>>) -> Loaded<Rc<Term<'t>>> {
        let truth =
            || self.finish(TermKind::Scalar(Value::Bool(true)), self.tokens[self.next - 1].span);
        value.map_or_else(truth, Ok).map(Rc::new)
    }

    fn otherwise(&mut self, head: &Head<'t>) -> Loaded<Branch<'t>> {
        let keyword = self.advance().span;
        let has_variable_key = head.keys.iter().any(|key| !matches!(key.kind, TermKind::Scalar(_)));
        if head.is_member || has_variable_key {
            return Err(self.load.invalid(keyword, "`else` needs a rule that has a single value"));
        }
        let has_value = self.eat(":=") || self.eat("=");
        let value = if has_value { Some(self.expression()?) } else { None };
        self.require_if()?;
        Ok(Branch { value: self.or_true(value)?, body: self.body()? })
    }

    fn require_if(&self) -> Loaded<()> {
        if self.version == Version::V1 && self.is_at("{") {
            return Err(self
                .load
                .invalid(self.peek().span, "in Rego v1, a body needs `if` before it"));
        }
        Ok(())
    }

    /// The body, which is empty if the rule has none.
    fn body(&mut self) -> Loaded<Vec<Statement<'t>>> {
        if !self.eat("if") {
            return if self.is_at("{") { self.block() } else { Ok(Vec::new()) };
        }
        // Braces may start a single statement, as in `if {1} == x`. But `if {x}` is no set.
        let first = self.peek().span;
        let single = |parser: &mut Self| {
            let statement = parser.statement()?;
            let is_set = matches!(
                statement.kind,
                StatementKind::Test(Term { kind: TermKind::Literal(Collection::Set, _), span, .. })
                    if span.start == first.start
            );
            if is_set {
                Err(parser.load.invalid(first, "expected a body"))
            } else {
                Ok(vec![statement])
            }
        };
        if self.is_at("{") { self.either(single, Self::block) } else { single(self) }
    }
}
