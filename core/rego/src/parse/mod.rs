//! Parses a module. Where the grammar is ambiguous, it decides as OPA's parser does.

mod lex;
mod rules;
mod statements;
mod terms;
pub(crate) mod tree;

use lex::{Token, TokenKind};
use tree::{Import, Module, Path};

use crate::CompileError;
use crate::load::{Load, Loaded, Span};

/// Brackets, bodies and operators may nest this deep.
pub const MAX_NESTING: usize = 48;

const KEYWORDS: [&str; 11] =
    ["not", "package", "import", "as", "default", "else", "with", "null", "true", "false", "some"];

/// These are keywords in v1, and in v0 once they are imported.
const FUTURE_KEYWORDS: [&str; 4] = ["in", "every", "contains", "if"];

/// The syntax of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// The syntax before OPA 1.0, which is Gatekeeper's default.
    V0,
    /// A rule needs `if` before its body, and `contains` to build a set.
    V1,
}

struct Parser<'l, 't> {
    load: &'l Load<'l>,
    tokens: Vec<Token<'t>>,
    next: usize,
    depth: usize,
    version: Version,
    future_keywords: Vec<&'static str>,
}

pub(crate) fn parse<'t>(text: &'t str, version: Version, load: &Load<'_>) -> Loaded<Module<'t>> {
    let tokens = lex::tokens(text, load)?;
    let future_keywords = if version == Version::V1 { FUTURE_KEYWORDS.into() } else { Vec::new() };
    Parser { load, tokens, next: 0, depth: 0, version, future_keywords }.module()
}

impl<'t> Parser<'_, 't> {
    fn module(mut self) -> Loaded<Module<'t>> {
        self.expect("package")?;
        let package = self.path()?;
        let mut imports = Vec::new();
        let mut rules = Vec::new();
        while self.peek().kind != TokenKind::End {
            if self.eat("import") {
                imports.push(self.import()?);
            } else {
                self.rule(&mut rules)?;
            }
        }
        Ok(Module { package, imports, rules, version: self.version })
    }

    fn path(&mut self) -> Loaded<Path> {
        let term = self.term()?;
        term.as_path().ok_or_else(|| self.load.invalid(term.span, "expected names joined by dots"))
    }

    fn import(&mut self) -> Loaded<Import> {
        let path = self.path()?;
        let names = Vec::from_iter(path.names.iter().map(String::as_str));
        let enabled: &[&'static str] = match names[..] {
            ["input" | "data", ..] => &[],
            ["future", "keywords"] => &FUTURE_KEYWORDS,
            ["future", "keywords", "in"] => &["in"],
            ["future", "keywords", "every"] => &["every", "in"],
            ["future", "keywords", "contains"] => &["contains"],
            ["future", "keywords", "if"] => &["if"],
            ["future", ..] => {
                return Err(self.load.unsupported(path.span, "this import is not supported"));
            }
            ["rego", "v1"] => {
                self.version = Version::V1;
                &FUTURE_KEYWORDS
            }
            _ => {
                let problem = "an import must start with `data`, `input`, `future` or `rego`";
                return Err(self.load.invalid(path.span, problem));
            }
        };
        self.future_keywords.retain(|keyword| !enabled.contains(keyword));
        self.future_keywords.extend(enabled);
        let is_renamed = enabled.is_empty() && self.eat("as");
        let alias = if is_renamed { self.name()? } else { names[names.len() - 1] }.to_owned();
        Ok(Import { path, alias })
    }

    fn peek(&self) -> Token<'t> {
        self.peek_at(0)
    }

    fn peek_at(&self, ahead: usize) -> Token<'t> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn advance(&mut self) -> Token<'t> {
        let token = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    /// From `first` to the end of the last token that has been taken.
    fn span_from(&self, first: Span) -> Span {
        first.to(self.tokens[self.next.saturating_sub(1)].span)
    }

    fn is_keyword(&self, word: &str) -> bool {
        KEYWORDS.contains(&word) || self.future_keywords.contains(&word)
    }

    /// Whether the next token is this symbol or keyword.
    fn is_at(&self, text: &str) -> bool {
        let token = self.peek();
        token.text == text && (token.kind == TokenKind::Symbol || self.is_keyword(text))
    }

    fn is_attached(&self, symbol: &str) -> bool {
        self.is_at(symbol) && self.peek().is_attached
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_there = self.is_at(text);
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, text: &str) -> Loaded<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn name(&mut self) -> Loaded<&'t str> {
        if self.peek().kind != TokenKind::Word || self.is_keyword(self.peek().text) {
            return Err(self.expected("a name"));
        }
        Ok(self.advance().text)
    }

    fn expected(&self, what: &str) -> CompileError {
        let token = self.peek();
        let text = token.text;
        let found = match token.kind {
            TokenKind::End => "the end".to_owned(),
            TokenKind::String => "a string".to_owned(),
            TokenKind::Number => "a number".to_owned(),
            _ if FUTURE_KEYWORDS.contains(&text) && !self.is_keyword(text) => {
                format!("`{text}`, which needs `import future.keywords.{text}`")
            }
            _ => format!("`{text:.60}`"),
        };
        self.load.invalid(token.span, format!("expected {what}, found {found}"))
    }

    fn too_deep(&self, span: Span) -> CompileError {
        self.load.unsupported(span, format!("this is nested more than {MAX_NESTING} levels deep"))
    }

    /// Every recursion of the parser passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Loaded<T>) -> Loaded<T> {
        if self.depth == MAX_NESTING {
            return Err(self.too_deep(self.peek().span));
        }
        self.load.add_effort(20 + self.peek().text.len() / 8)?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Tries two readings of the same tokens. If both fail, the one that came further is at fault.
    fn either<T>(
        &mut self,
        first: impl FnOnce(&mut Self) -> Loaded<T>,
        second: impl FnOnce(&mut Self) -> Loaded<T>,
    ) -> Loaded<T> {
        let start = self.next;
        let earlier = match first(self) {
            Err(error) if !error.is_unsupported => error,
            decided => return decided,
        };
        self.next = start;
        second(self).map_err(|later| {
            if later.is_unsupported || later.span.start >= earlier.span.start {
                later
            } else {
                earlier
            }
        })
    }
}
