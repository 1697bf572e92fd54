//! Lists and maps in brackets, which YAML calls flow style.

use super::{Leaf, Outcome, Parser};
use crate::source::yaml::cursor::Scope;
use crate::source::yaml::dialect::Syntax;
use crate::source::yaml::problem::Problem;
use crate::source::yaml::properties::Properties;
use crate::text::SourceError;

/// The list or map that is being read.
#[derive(Clone, Copy)]
struct Brackets {
    /// The offset of the opening bracket.
    start: usize,
    closing: u8,
    scope: Scope,
}

impl<'a> Parser<'a, '_> {
    /// Reads the list or map whose opening bracket is at the cursor.
    pub(super) fn bracketed(&mut self, outer: Scope, properties: Properties<'a>) -> Outcome {
        let start = self.cursor.at;
        let closing = if self.cursor.peek() == Some(b'{') {
            self.open_map(properties, start)?;
            b'}'
        } else {
            self.open_list(properties, start)?;
            b']'
        };
        let brackets = Brackets { start, closing, scope: Scope { is_in_brackets: true, ..outer } };
        self.cursor.at += 1;
        while self.next_in(brackets)? != closing {
            self.entry(brackets)?;
            let problem = match self.next_in(brackets)? {
                b',' => {
                    self.cursor.at += 1;
                    continue;
                }
                next if next == closing => break,
                b'?' => Problem::QuestionMarkInBrackets,
                _ => Problem::ExpectedComma(char::from(closing)),
            };
            return Err(problem.at(self.cursor.at));
        }
        self.cursor.at += 1;
        self.cursor.is_in_indentation = false;
        self.writer.close(self.cursor.at)
    }

    /// Steps to the next content, and returns its first byte.
    fn next_in(&mut self, brackets: Brackets) -> Result<u8, SourceError> {
        self.cursor.skip_to_content(brackets.scope)?;
        let next = self.cursor.peek().filter(|_| !self.cursor.is_at_marker());
        next.ok_or_else(|| Problem::UnclosedBracket.at(brackets.start))
    }

    /// Reads an item or a member. A member within a list, as in `[a: b]`, is a map of its own.
    fn entry(&mut self, brackets: Brackets) -> Outcome {
        let start = self.cursor.at;
        let is_in_map = brackets.closing == b'}';
        let is_wide = self.cursor.syntax == Syntax::Wide;
        let is_announced =
            if is_wide { self.cursor.is_at(b'?') } else { self.cursor.peek() == Some(b'?') };
        if is_announced {
            self.cursor.at += 1;
        }
        let properties = self.flow_properties(brackets)?;
        if matches!(self.cursor.peek(), Some(b'[' | b'{')) {
            self.bracketed(brackets.scope, properties)?;
            let is_key = is_announced || self.next_in(brackets)? == b':';
            return if is_key { Err(Problem::KeyIsNoString.at(start)) } else { Ok(()) };
        }
        let leaf = self.flow_leaf(brackets)?;
        let is_colon = self.cursor.peek() == Some(b':');
        if self.cursor.at == start && !(is_colon && is_wide) {
            let problem = if is_colon { Problem::ColonInBrackets } else { Problem::ExpectedValue };
            return Err(problem.at(start));
        }
        let mut has_value = self.next_in(brackets)? == b':';
        if has_value && !is_announced && !is_wide {
            // kubectl looks for the colon of a key only nearby.
            self.check_key_length(start)?;
            has_value = self.cursor.line <= start;
        }
        if !is_in_map && !is_announced && !has_value {
            return self.write(leaf, properties);
        }
        if !is_in_map {
            self.open_map(Properties::default(), start)?;
        }
        self.write(leaf, properties)?;
        if has_value {
            self.cursor.at += 1;
            self.flow_value(brackets)?;
        } else {
            self.write(Leaf::empty(self.cursor.at), Properties::default())?;
        }
        if is_in_map { Ok(()) } else { self.writer.close(self.cursor.at) }
    }

    /// Reads the value after a colon.
    fn flow_value(&mut self, brackets: Brackets) -> Outcome {
        let properties = self.flow_properties(brackets)?;
        match self.cursor.peek() {
            Some(b'[' | b'{') => self.bracketed(brackets.scope, properties),
            _ => {
                let start = self.cursor.at;
                let mut leaf = self.flow_leaf(brackets)?;
                if self.cursor.at == start && self.cursor.peek() == Some(b':') {
                    return Err(Problem::ColonInBrackets.at(start));
                }
                // YAML 1.2 stops before the last colon of `{ip: fd00::}` and fails, where kubectl reads on.
                if let Leaf::Scalar(scalar) = &mut leaf
                    && scalar.is_plain
                    && scalar.span.end == self.cursor.at
                    && matches!(self.cursor.rest(), [b':', b',' | b']' | b'}', ..])
                {
                    scalar.text.to_mut().push(':');
                    scalar.span.end += 1;
                    self.cursor.at += 1;
                }
                self.write(leaf, properties)
            }
        }
    }

    /// Reads properties on any number of lines, and steps to the content after them.
    fn flow_properties(&mut self, brackets: Brackets) -> Result<Properties<'a>, SourceError> {
        let mut all = Properties::default();
        while matches!(self.next_in(brackets)?, b'&' | b'!') {
            let start = self.cursor.at;
            all = all.with(Properties::read(self.cursor, brackets.scope)?, start)?;
        }
        Ok(all)
    }

    fn flow_leaf(&mut self, brackets: Brackets) -> Result<Leaf<'a>, SourceError> {
        let start = self.cursor.at;
        match (self.leaf(brackets.scope)?, self.cursor.peek()) {
            (Some(leaf), _) => Ok(leaf),
            (None, Some(b',' | b':' | b']' | b'}')) => Ok(Leaf::empty(start)),
            (None, _) => Err(Problem::ReservedStart.at(start)),
        }
    }
}
