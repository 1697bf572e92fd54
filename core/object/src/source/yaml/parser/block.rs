//! Lists and maps whose structure is given by indentation.
//!
//! Each function that reads a value leaves the cursor at the content after that value.

use super::{Leaf, Outcome, Parser};
use crate::source::yaml::cursor::Scope;
use crate::source::yaml::dialect::Syntax;
use crate::source::yaml::problem::Problem;
use crate::source::yaml::properties::Properties;
use crate::source::yaml::{block_text, plain};
use crate::text::SourceError;

/// What a value belongs to, with the column of its dash or key.
#[derive(Clone, Copy)]
enum Parent {
    Document,
    List(usize),
    Map(usize),
}

impl Parent {
    fn scope(self) -> Scope {
        let indent = match self {
            Self::Document => 0,
            Self::List(column) | Self::Map(column) => column + 1,
        };
        Scope { indent, is_in_brackets: false }
    }
}

impl<'a> Parser<'a, '_> {
    pub(super) fn root(&mut self) -> Outcome {
        self.block_value(Parent::Document, self.cursor.at)
    }

    /// Reads any value. If it is left out, its position is the offset `empty_at`.
    fn block_value(&mut self, parent: Parent, empty_at: usize) -> Outcome {
        let scope = parent.scope();
        // Properties on an earlier line belong to the value. Those on the line of a key belong to the key.
        let mut above = Properties::default();
        loop {
            self.cursor.skip_to_content(scope)?;
            if !self.is_inside(parent) {
                return self.write(Leaf::empty(empty_at), above);
            }
            let start = self.cursor.at;
            let may_nest = self.cursor.is_in_indentation;
            if may_nest && self.cursor.is_at(b'-') {
                return self.block_list(above);
            }
            if may_nest && self.cursor.is_at(b'?') {
                self.open_map(above, start)?;
                return self.block_members(self.cursor.column());
            }
            let beside = Properties::read(self.cursor, scope)?;
            if self.cursor.peek() == Some(b'#') || self.cursor.is_space_at(self.cursor.at) {
                above = above.with(beside, start)?;
                continue;
            }
            match self.cursor.peek() {
                Some(b'[' | b'{') => {
                    self.bracketed(scope, above.with(beside, start)?)?;
                    self.cursor.skip_blanks();
                    if self.cursor.is_at(b':') {
                        return Err(Problem::KeyIsNoString.at(start));
                    }
                }
                Some(b'|' | b'>') => {
                    let text = block_text::read(self.cursor, scope)?;
                    self.write(Leaf::Scalar(text), above.with(beside, start)?)?;
                }
                _ => {
                    let leaf = self.block_leaf(scope)?;
                    if may_nest && self.is_after_key(start) {
                        let column = start - self.cursor.line;
                        self.open_map(above, start)?;
                        self.block_member(leaf, beside, start)?;
                        return self.block_members(column);
                    }
                    self.refuse_colon(start)?;
                    self.write(leaf, above.with(beside, start)?)?;
                }
            }
            return self.end_line(scope);
        }
    }

    /// Whether the content at the cursor can be a value of `parent`.
    fn is_inside(&self, parent: Parent) -> bool {
        let cursor = &*self.cursor;
        match parent {
            _ if cursor.is_at_end_of_document() => false,
            Parent::Document => true,
            // A list need not be indented below its key, and kubectl says the same of `|` and `>`.
            Parent::Map(column) if cursor.column() == column && cursor.is_at(b'-') => true,
            Parent::Map(column) | Parent::List(column) => {
                cursor.column() > column
                    || cursor.column() == column && matches!(cursor.peek(), Some(b'|' | b'>'))
            }
        }
    }

    fn block_leaf(&mut self, scope: Scope) -> Result<Leaf<'a>, SourceError> {
        let start = self.cursor.at;
        match self.leaf(scope)? {
            Some(leaf) => Ok(leaf),
            None if self.cursor.is_at(b':') => Ok(Leaf::empty(start)),
            None if self.cursor.is_at(b'-') => Err(Problem::MisplacedDash.at(start)),
            None => Err(Problem::ReservedStart.at(start)),
        }
    }

    /// Whether a colon makes a key of the text from the offset `start` to the cursor.
    fn is_after_key(&self, start: usize) -> bool {
        self.cursor.line <= start && self.cursor.is_at(b':')
    }

    /// Fails if a colon follows the value that began at the offset `start`.
    fn refuse_colon(&self, start: usize) -> Outcome {
        let cursor = &*self.cursor;
        if cursor.is_in_indentation || !cursor.is_at(b':') {
            return Ok(());
        }
        let problem = if cursor.line > start { Problem::KeyInValue } else { Problem::ColonInValue };
        Err(problem.at(cursor.at))
    }

    /// Steps to the next content, which must not share its line with the value before it.
    fn end_line(&mut self, scope: Scope) -> Outcome {
        self.cursor.skip_to_content(scope)?;
        if self.cursor.is_in_indentation || self.cursor.peek().is_none() {
            return Ok(());
        }
        Err(Problem::AfterValue.at(self.cursor.at))
    }

    /// Whether the list or map in this column may go on at the cursor.
    fn is_in_column(&self, column: usize) -> Result<bool, SourceError> {
        if self.cursor.is_at_end_of_document() {
            return Ok(false);
        }
        if self.cursor.column() > column {
            return Err(Problem::Indentation.at(self.cursor.at));
        }
        Ok(self.cursor.column() == column)
    }

    fn block_list(&mut self, properties: Properties<'a>) -> Outcome {
        let column = self.cursor.column();
        self.open_list(properties, self.cursor.at)?;
        while self.is_in_column(column)? && self.cursor.is_at(b'-') {
            self.cursor.at += 1;
            self.block_value(Parent::List(column), self.cursor.at)?;
        }
        self.writer.close(self.cursor.at)
    }

    /// Reads the remaining members of the open map, and closes it.
    fn block_members(&mut self, column: usize) -> Outcome {
        while self.is_in_column(column)? {
            let start = self.cursor.at;
            if let Some(key) = plain::read_simple_key(self.cursor) {
                self.block_member(Leaf::Scalar(key), Properties::default(), start)?;
                continue;
            }
            if self.cursor.is_at(b'?') {
                self.announced_member(column)?;
                continue;
            }
            let scope = Parent::Map(column).scope();
            let properties = Properties::read(self.cursor, scope)?;
            let key = self.leaf(scope)?;
            if !self.is_after_key(start) {
                return Err(Problem::ExpectedKey.at(start));
            }
            self.block_member(key.unwrap_or(Leaf::empty(start)), properties, start)?;
        }
        self.writer.close(self.cursor.at)
    }

    /// Writes the key that began at the offset `start`, and reads the colon and the value.
    fn block_member(&mut self, key: Leaf<'a>, properties: Properties<'a>, start: usize) -> Outcome {
        let colon = self.cursor.at;
        if colon == start && self.cursor.syntax == Syntax::Kubectl {
            return Err(Problem::ExpectedKey.at(start));
        }
        self.check_key_length(start)?;
        self.write(key, properties)?;
        self.cursor.at += 1;
        self.block_value(Parent::Map(start - self.cursor.line), colon)
    }

    /// Reads `? key`, and the `: value` that may follow on a later line.
    fn announced_member(&mut self, column: usize) -> Outcome {
        let start = self.cursor.at;
        self.cursor.at += 1;
        self.block_value(Parent::Map(column), start)?;
        if !self.is_in_column(column)? || !self.cursor.is_at(b':') {
            return self.write(Leaf::empty(start), Properties::default());
        }
        let colon = self.cursor.at;
        self.cursor.at += 1;
        self.block_value(Parent::Map(column), colon)
    }
}
