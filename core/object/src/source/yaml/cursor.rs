//! A place in a YAML text, and the steps over white space, line breaks and comments.

use std::ops::Range;

use super::dialect::Syntax;
use super::problem::Problem;
use crate::text::SourceError;

/// YAML 1.1, and so kubectl, also ends a line at these characters.
const UNICODE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// What encloses a value.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The first column to the right of the enclosing map's keys, or of the enclosing list's dashes.
    pub indent: usize,
    pub is_in_brackets: bool,
}

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub syntax: Syntax,
    /// An offset between two characters of the text.
    pub at: usize,
    /// The start of the line that holds `at`.
    pub line: usize,
    /// Whether the line so far has only indentation, which includes the `-` of an item. A list or a
    /// map without brackets can start only then.
    pub is_in_indentation: bool,
    has_unicode_breaks: bool,
}

impl<'a> Cursor<'a> {
    /// Starts at the offset `start`. Fails if a character from there on is not allowed in YAML.
    pub(super) fn new(text: &'a str, start: usize, syntax: Syntax) -> Result<Self, SourceError> {
        let rest = text[start..].strip_prefix('\u{FEFF}').unwrap_or(&text[start..]);
        let at = text.len() - rest.len();
        // The fold has no early exit, so that the compiler vectorizes it.
        let is_printable_ascii =
            rest.bytes().fold(true, |all, byte| all & matches!(byte, b'\n' | b'\r' | b' '..=b'~'));
        let mut has_unicode_breaks = false;
        if !is_printable_ascii {
            if let Some(offset) = rest.find(|character| is_forbidden(character, syntax)) {
                return Err(Problem::ControlCharacter.at(at + offset));
            }
            has_unicode_breaks = syntax == Syntax::Kubectl && rest.contains(UNICODE_BREAKS);
        }
        Ok(Self { text, syntax, at, line: at, is_in_indentation: true, has_unicode_breaks })
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Counts bytes, which is exact in indentation, where columns matter.
    pub(super) fn column(&self) -> usize {
        self.at - self.line
    }

    /// The length of the line break at `offset`, and what it stands for in a string.
    pub(super) fn break_at(&self, offset: usize) -> Option<(usize, &'static str)> {
        match self.text.as_bytes().get(offset..)? {
            [b'\n', ..] => Some((1, "\n")),
            // kubectl drops one carriage return from each line before it parses the text.
            [b'\r', b'\r', b'\n', ..] if self.syntax == Syntax::Kubectl => Some((3, "\n")),
            [b'\r', b'\n', ..] => Some((2, "\n")),
            [b'\r', ..] => Some((1, "\n")),
            _ if !self.has_unicode_breaks => None,
            [0xC2, 0x85, ..] => Some((2, "\n")),
            [0xE2, 0x80, 0xA8, ..] => Some((3, "\u{2028}")),
            [0xE2, 0x80, 0xA9, ..] => Some((3, "\u{2029}")),
            _ => None,
        }
    }

    /// The line breaks in a stretch of white space, as they stand in a string.
    pub(super) fn breaks_in(&self, mut gap: Range<usize>) -> impl Iterator<Item = &'static str> {
        std::iter::from_fn(move || {
            let (length, meaning) = gap.find_map(|offset| self.break_at(offset))?;
            gap.start += length - 1;
            Some(meaning)
        })
    }

    /// Whether white space or the end of the text is at `offset`.
    pub(super) fn is_space_at(&self, offset: usize) -> bool {
        matches!(self.text.as_bytes().get(offset), None | Some(b' ' | b'\t'))
            || self.break_at(offset).is_some()
    }

    /// Whether `indicator` comes next, with white space after it.
    pub(super) fn is_at(&self, indicator: u8) -> bool {
        self.peek() == Some(indicator) && self.is_space_at(self.at + 1)
    }

    /// Whether `---` or `...` comes next, as a word at the start of a line.
    pub(super) fn is_at_marker(&self) -> bool {
        self.at == self.line
            && matches!(self.rest(), [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..])
            && (self.is_space_at(self.at + 3)
                || self.syntax == Syntax::Wide && self.rest().starts_with(b"---#"))
    }

    pub(super) fn is_at_directive(&self) -> bool {
        self.at == self.line && self.peek() == Some(b'%')
    }

    pub(super) fn is_at_byte_order_mark(&self) -> bool {
        self.at == self.line && self.text[self.at..].starts_with('\u{FEFF}')
    }

    pub(super) fn is_at_end_of_document(&self) -> bool {
        self.peek().is_none() || self.is_at_marker() || self.is_at_directive()
    }

    /// `is_skipped` must give the same answer for all bytes that are not ASCII.
    pub(super) fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        let rest = self.rest();
        self.at += rest.iter().position(|&byte| !is_skipped(byte)).unwrap_or(rest.len());
    }

    /// Steps over spaces and tabs.
    pub(super) fn skip_blanks(&mut self) {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    /// Steps over a line break, and returns whether there was one.
    pub(super) fn skip_break(&mut self) -> bool {
        let Some((length, _)) = self.break_at(self.at) else { return false };
        self.at += length;
        self.line = self.at;
        self.is_in_indentation = true;
        true
    }

    pub(super) fn skip_to_end_of_line(&mut self) {
        let length = if self.has_unicode_breaks {
            (0..self.rest().len()).find(|length| self.break_at(self.at + length).is_some())
        } else {
            memchr::memchr2(b'\n', b'\r', self.rest())
        };
        self.at += length.unwrap_or(self.rest().len());
    }

    /// Steps over white space and comments.
    pub(super) fn skip_to_content(&mut self, scope: Scope) -> Result<(), SourceError> {
        loop {
            self.skip_while(|byte| byte == b' ');
            match self.peek() {
                Some(b'#') => self.skip_to_end_of_line(),
                Some(b'\t') => self.skip_tab(scope)?,
                _ if self.skip_break() => {}
                _ => return Ok(()),
            }
        }
    }

    fn skip_tab(&mut self, scope: Scope) -> Result<(), SourceError> {
        let tab = self.at;
        self.skip_blanks();
        if scope.is_in_brackets || !self.is_in_indentation {
            return Ok(());
        }
        // The wide syntax objects only if the tab decides what the line belongs to.
        let is_harmless = tab - self.line >= scope.indent
            || matches!(self.peek(), Some(b'#' | b'[' | b'{'))
            || self.is_space_at(self.at);
        if self.syntax == Syntax::Kubectl || !is_harmless {
            return Err(Problem::Tab.at(tab));
        }
        Ok(())
    }

    /// Appends what the white space `gap` stands for, between two lines of a folded string. One line
    /// break is a space, and each further one is kept.
    pub(super) fn fold(&self, gap: Range<usize>, out: &mut String) {
        let mut breaks = self.breaks_in(gap).peekable();
        if breaks.next_if_eq(&"\n").is_some() && breaks.peek().is_none() {
            out.push(' ');
        }
        out.extend(breaks);
    }
}

fn is_forbidden(character: char, syntax: Syntax) -> bool {
    match character {
        '\t' | '\n' | '\r' | '\u{85}' => false,
        '\0'..' ' => true,
        // JSON allows these, and YAML 1.2 reads all JSON.
        '\u{7F}'..'\u{A0}' | '\u{FFFE}' | '\u{FFFF}' => syntax == Syntax::Kubectl,
        _ => false,
    }
}
