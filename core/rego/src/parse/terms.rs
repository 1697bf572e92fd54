//! Parses terms and operators.

use doorward_object::json::Document;

use super::lex::TokenKind;
use super::tree::{Collection, Statement, Term, TermKind};
use super::{MAX_NESTING, Parser};
use crate::Value;
use crate::load::{Loaded, Span};

pub(super) const MEMBER: &str = "internal.member_2";
pub(super) const KEYED_MEMBER: &str = "internal.member_3";

/// Each operator, with its built-in and how tightly it binds.
const OPERATORS: [(&str, &str, u8); 14] = [
    ("in", MEMBER, 0),
    ("==", "equal", 1),
    ("!=", "neq", 1),
    ("<", "lt", 1),
    ("<=", "lte", 1),
    (">", "gt", 1),
    (">=", "gte", 1),
    ("|", "or", 2),
    ("&", "and", 3),
    ("+", "plus", 4),
    ("-", "minus", 4),
    ("*", "mul", 5),
    ("/", "div", 5),
    ("%", "rem", 5),
];

/// What follows the first term in brackets or braces.
enum Rest<'t> {
    Body(Vec<Statement<'t>>),
    Literal(TermKind<'t>),
}

impl<'t> Parser<'_, 't> {
    pub(super) fn finish(&self, kind: TermKind<'t>, first: Span) -> Loaded<Term<'t>> {
        let term = Term { height: kind.height(), kind, span: self.span_from(first) };
        if term.height > MAX_NESTING { Err(self.too_deep(term.span)) } else { Ok(term) }
    }

    /// An expression where a comma cannot separate items, so that it may be `key, value in domain`.
    pub(super) fn expression(&mut self) -> Loaded<Term<'t>> {
        let key = self.operand(1)?;
        if !self.is_at(",") || !self.is_keyword("in") {
            return self.operators_after(key, 0);
        }
        let comma = self.next;
        self.advance();
        match self.operand(1) {
            Ok(value) if self.eat("in") => {
                let first = key.span;
                let operands = vec![key, value, self.operand(1)?];
                let member = self.finish(TermKind::Operator(KEYED_MEMBER, operands), first)?;
                self.operators_after(member, 0)
            }
            Err(error) if error.is_unsupported => Err(error),
            _ => {
                self.next = comma;
                Ok(key)
            }
        }
    }

    /// A term with the operators that bind at least as tightly as `weakest`.
    pub(super) fn operand(&mut self, weakest: u8) -> Loaded<Term<'t>> {
        let first = self.term()?;
        self.operators_after(first, weakest)
    }

    pub(super) fn next_operator(&self) -> Option<(&'static str, u8)> {
        let found = OPERATORS.iter().find(|(symbol, ..)| self.is_at(symbol));
        found.map(|&(_, name, strength)| (name, strength))
    }

    fn operators_after(&mut self, mut left: Term<'t>, weakest: u8) -> Loaded<Term<'t>> {
        while let Some((name, strength)) = self.next_operator()
            && strength >= weakest
        {
            self.advance();
            let first = left.span;
            let right = self.nested(|parser| parser.operand(strength + 1))?;
            left = self.finish(TermKind::Operator(name, vec![left, right]), first)?;
        }
        Ok(left)
    }

    /// A term with its keys and calls, but no operator.
    pub(super) fn term(&mut self) -> Loaded<Term<'t>> {
        self.nested(|parser| {
            if parser.eat("(") {
                let inner = parser.expression()?;
                parser.expect(")")?;
                return Ok(inner);
            }
            let first = parser.peek().span;
            let kind = parser.primary()?;
            let term = parser.finish(kind, first)?;
            if matches!(term.kind, TermKind::Scalar(_)) { Ok(term) } else { parser.suffixes(term) }
        })
    }

    fn primary(&mut self) -> Loaded<TermKind<'t>> {
        let token = self.peek();
        let following = self.peek_at(1);
        let is_before = |symbol: &str| following.is_attached && following.text == symbol;
        let scalar = match (token.kind, token.text) {
            (TokenKind::Number, digits) => number("", digits),
            (TokenKind::Symbol, "-") if following.kind == TokenKind::Number => {
                self.advance();
                number("-", following.text)
            }
            (TokenKind::Symbol, "-") => {
                self.advance();
                let zero = self.finish(TermKind::Scalar(Value::Int(0)), token.span)?;
                return Ok(TermKind::Operator("minus", vec![zero, self.term()?]));
            }
            (TokenKind::String, text) => string(text).ok_or_else(|| {
                self.load.invalid(token.span, "this string has a bad escape or a control character")
            })?,
            (TokenKind::Word, "null") => Value::Null,
            (TokenKind::Word, "true") => Value::Bool(true),
            (TokenKind::Word, "false") => Value::Bool(false),
            (TokenKind::Word, "set") if is_before("(") && self.peek_at(2).text == ")" => {
                self.next += 3;
                return Ok(TermKind::Literal(Collection::Set, Vec::new()));
            }
            (TokenKind::Word, word)
                if !self.is_keyword(word)
                    || is_before(".")
                    || word == "contains" && is_before("(") =>
            {
                return Ok(TermKind::Name(self.advance().text));
            }
            _ if self.eat("[") => return self.collection(Collection::Array, "]"),
            _ if self.eat("{") => return self.collection(Collection::Set, "}"),
            _ => return Err(self.expected("a term")),
        };
        self.advance();
        Ok(TermKind::Scalar(scalar))
    }

    /// A key or a call belongs to a term only if no space comes between them.
    fn suffixes(&mut self, mut term: Term<'t>) -> Loaded<Term<'t>> {
        let first = term.span;
        loop {
            let keys = self.keys()?;
            if !keys.is_empty() {
                term = self.finish(TermKind::Reference(Box::new(term), keys), first)?;
            }
            if !self.is_attached("(") {
                return Ok(term);
            }
            let Some(name) = term.as_path() else {
                return Err(self.load.invalid(term.span, "this is not the name of a function"));
            };
            self.advance();
            let arguments = self.list(")")?;
            term = self.finish(TermKind::Call(name, arguments), first)?;
        }
    }

    pub(super) fn keys(&mut self) -> Loaded<Vec<Term<'t>>> {
        let mut keys = Vec::new();
        loop {
            if self.is_attached(".") {
                self.advance();
                if self.peek().kind != TokenKind::Word || !self.peek().is_attached {
                    return Err(self.expected("a name directly after the dot"));
                }
                let name = self.advance();
                self.load.add_effort(5 + name.text.len() / 8)?;
                keys.push(
                    self.finish(TermKind::Scalar(Value::String(name.text.into())), name.span)?,
                );
            } else if self.is_attached("[") {
                self.advance();
                keys.push(self.expression()?);
                self.expect("]")?;
            } else {
                return Ok(keys);
            }
        }
    }

    pub(super) fn list(&mut self, close: &str) -> Loaded<Vec<Term<'t>>> {
        let mut terms = Vec::new();
        while !self.eat(close) {
            terms.push(self.operand(0)?);
            self.separator(close)?;
        }
        Ok(terms)
    }

    fn separator(&mut self, close: &str) -> Loaded<()> {
        if self.eat(",") || self.is_at(close) {
            return Ok(());
        }
        Err(self.expected(&format!("`,` or `{close}`")))
    }

    /// Braces come here as a set, and turn out to be an object at the first colon.
    fn collection(&mut self, mut kind: Collection, close: &str) -> Loaded<TermKind<'t>> {
        if self.eat(close) {
            let kind = if kind == Collection::Set { Collection::Object } else { kind };
            return Ok(TermKind::Literal(kind, Vec::new()));
        }
        let mut head = vec![self.term()?];
        if kind == Collection::Set && self.eat(":") {
            kind = Collection::Object;
            head.push(self.term()?);
        }
        if !self.is_at("|") {
            return self.literal(kind, head, close);
        }
        // `[a | b]` is a comprehension, but `[a | b, c]` starts with a union.
        let rest = self.either(
            |parser| {
                parser.advance();
                parser.statements(close).map(Rest::Body)
            },
            |parser| parser.literal(kind, std::mem::take(&mut head), close).map(Rest::Literal),
        );
        Ok(match rest? {
            Rest::Body(body) => TermKind::Comprehension(kind, head, body),
            Rest::Literal(literal) => literal,
        })
    }

    /// Operators may still follow the last of `terms`.
    fn literal(
        &mut self,
        mut kind: Collection,
        mut terms: Vec<Term<'t>>,
        close: &str,
    ) -> Loaded<TermKind<'t>> {
        if let Some(last) = terms.pop() {
            terms.push(self.operators_after(last, 0)?);
        }
        if kind == Collection::Set && self.eat(":") {
            kind = Collection::Object;
            terms.push(self.operand(0)?);
        }
        loop {
            self.separator(close)?;
            if self.eat(close) {
                return Ok(TermKind::Literal(kind, terms));
            }
            terms.push(self.operand(0)?);
            if kind == Collection::Object {
                self.expect(":")?;
                terms.push(self.operand(0)?);
            }
        }
    }
}

/// Rego also allows `.5`, which JSON does not.
fn number(sign: &str, digits: &str) -> Value<'static> {
    let zero = if digits.starts_with('.') { "0" } else { "" };

    Value::number(&format!("{sign}{zero}{digits}"))
}

fn string(quoted: &str) -> Option<Value<'static>> {
    if quoted.starts_with('`') {
        return Some(Value::String(quoted[1..quoted.len() - 1].into()));
    }
    Some(Value::String(Document::parse(quoted).ok()?.root().as_str()?.into()))
}
