//! Parses the statements of a body.

use super::Parser;
use super::terms::{KEYED_MEMBER, MEMBER};
use super::tree::{Membership, Statement, StatementKind, Term, TermKind};
use crate::load::Loaded;

impl<'t> Parser<'_, 't> {
    pub(super) fn block(&mut self) -> Loaded<Vec<Statement<'t>>> {
        self.expect("{")?;
        self.nested(|parser| parser.statements("}"))
    }

    /// One or more statements, and the symbol that closes them.
    pub(super) fn statements(&mut self, close: &str) -> Loaded<Vec<Statement<'t>>> {
        let mut body = Vec::new();
        loop {
            body.push(self.statement()?);
            if self.eat(close) {
                return Ok(body);
            }
            if !self.eat(";") && !self.peek().starts_line {
                return Err(self.expected(&format!("a new line, `;` or `{close}`")));
            }
        }
    }

    pub(super) fn statement(&mut self) -> Loaded<Statement<'t>> {
        let first = self.peek().span;
        let is_negated = self.eat("not");
        let kind = if self.eat("some") {
            self.some()?
        } else if self.eat("every") {
            self.every()?
        } else {
            self.equation()?
        };
        if is_negated && !matches!(kind, StatementKind::Test(_) | StatementKind::Unify(..)) {
            let problem = "`not` cannot stand before `some`, `every` or an assignment";
            return Err(self.load.invalid(self.span_from(first), problem));
        }
        let mut replacements = Vec::new();
        while self.eat("with") {
            let target = self.term()?;
            self.expect("as")?;
            replacements.push((target, self.expression()?));
        }
        Ok(Statement { kind, is_negated, replacements, span: self.span_from(first) })
    }

    fn equation(&mut self) -> Loaded<StatementKind<'t>> {
        let left = self.expression()?;
        Ok(if self.eat(":=") {
            StatementKind::Assign(left, self.expression()?)
        } else if self.eat("=") {
            StatementKind::Unify(left, self.expression()?)
        } else {
            StatementKind::Test(left)
        })
    }

    fn some(&mut self) -> Loaded<StatementKind<'t>> {
        self.either(
            |parser| parser.membership().map(StatementKind::SomeIn),
            |parser| {
                let mut names = Vec::new();
                while names.is_empty() || parser.eat(",") {
                    let first = parser.peek().span;
                    let name = parser.name()?;
                    names.push(parser.finish(TermKind::Name(name), first)?);
                }
                Ok(StatementKind::Declare(names))
            },
        )
    }

    fn every(&mut self) -> Loaded<StatementKind<'t>> {
        let membership = self.membership()?;
        let mut variables = membership.key.iter().chain(std::iter::once(&membership.value));
        if let Some(other) = variables.find(|term| !matches!(term.kind, TermKind::Name(_))) {
            return Err(self.load.invalid(other.span, "`every` needs a variable here"));
        }
        Ok(StatementKind::Every(membership, self.block()?))
    }

    fn membership(&mut self) -> Loaded<Box<Membership<'t>>> {
        if let Term { kind: TermKind::Operator(MEMBER | KEYED_MEMBER, mut operands), .. } =
            self.expression()?
            && let Some(domain) = operands.pop()
            && let Some(value) = operands.pop()
        {
            return Ok(Box::new(Membership { key: operands.pop(), value, domain }));
        }
        Err(self.expected("`in`"))
    }
}
