//! Reads a block of text, which starts with `|` or `>`.

use super::cursor::{Cursor, Scope};
use super::dialect::Syntax;
use super::problem::Problem;
use super::scalar::Spelled;
use crate::text::SourceError;

struct Header {
    is_folded: bool,
    /// How many of the line breaks after the last line belong to the text.
    final_breaks: FinalBreaks,
    /// How much further than its key or dash the text is indented, if the header says so.
    indent: Option<usize>,
}

#[derive(Clone, Copy)]
enum FinalBreaks {
    None,
    One,
    All,
}

/// Reads the block. Its span leaves out the header and the white space around the text.
pub(super) fn read<'a>(cursor: &mut Cursor<'a>, scope: Scope) -> Result<Spelled<'a>, SourceError> {
    let mut span = cursor.at..cursor.at;
    let header = header(cursor)?;
    let least = scope.indent.max(1);
    let stated = header.indent.map(|further| least - 1 + further);
    let mut gap = cursor.at;
    let deepest = skip_empty_lines(cursor, stated.unwrap_or(usize::MAX))?;
    let indent = stated.unwrap_or(deepest.max(least));

    let mut text = String::new();
    let mut may_fold_previous = false;
    while cursor.column() == indent && cursor.peek().is_some() {
        let start = cursor.at;
        let may_fold = header.is_folded && !matches!(cursor.peek(), Some(b' ' | b'\t'));
        if text.is_empty() {
            span.start = start;
        }
        if may_fold && may_fold_previous {
            cursor.fold(gap..start, &mut text);
        } else {
            text.extend(cursor.breaks_in(gap..cursor.line));
        }
        may_fold_previous = may_fold;
        cursor.skip_to_end_of_line();
        text.push_str(&cursor.text[start..cursor.at]);
        gap = cursor.at;
        span.end = cursor.at;
        if cursor.skip_break() {
            skip_empty_lines(cursor, indent)?;
        }
    }

    // The last line counts as ended, even if the file has no final line break.
    let has_open_line = match cursor.syntax {
        Syntax::Kubectl => gap < cursor.at || !text.is_empty(),
        // Spaces after a line break of the block are no line of their own.
        Syntax::Wide => cursor.line <= gap && (gap < cursor.at || !text.is_empty()),
    };
    let is_break_added =
        has_open_line && cursor.peek().is_none() && !cursor.text.ends_with(['\n', '\r']);
    let breaks = cursor.breaks_in(gap..cursor.at).chain(is_break_added.then_some("\n"));
    match header.final_breaks {
        FinalBreaks::All => text.extend(breaks),
        FinalBreaks::One if !text.is_empty() => text.extend(breaks.take(1)),
        FinalBreaks::One | FinalBreaks::None => {}
    }
    Ok(Spelled { text: text.into(), is_plain: false, span })
}

/// Reads the line that starts the block.
fn header(cursor: &mut Cursor<'_>) -> Result<Header, SourceError> {
    let is_folded = cursor.peek() == Some(b'>');
    let mut header = Header { is_folded, final_breaks: FinalBreaks::One, indent: None };
    loop {
        cursor.at += 1;
        match (cursor.peek(), header.final_breaks, header.indent) {
            (Some(b'-'), FinalBreaks::One, _) => header.final_breaks = FinalBreaks::None,
            (Some(b'+'), FinalBreaks::One, _) => header.final_breaks = FinalBreaks::All,
            (Some(digit @ b'1'..=b'9'), _, None) => header.indent = Some(usize::from(digit - b'0')),
            _ => break,
        }
    }
    cursor.skip_blanks();
    if cursor.peek() == Some(b'#') {
        cursor.skip_to_end_of_line();
    }
    if cursor.skip_break() || cursor.peek().is_none() {
        Ok(header)
    } else {
        Err(Problem::BlockHeader.at(cursor.at))
    }
}

/// Steps over empty lines, and over at most `indent` spaces of the next line. Returns the highest
/// column that it has reached.
fn skip_empty_lines(cursor: &mut Cursor<'_>, indent: usize) -> Result<usize, SourceError> {
    let mut deepest = 0;
    loop {
        cursor.at += cursor.rest().iter().take(indent).take_while(|&&byte| byte == b' ').count();
        deepest = deepest.max(cursor.column());
        let is_tab_in_indentation = cursor.column() < indent && cursor.peek() == Some(b'\t');
        if is_tab_in_indentation && cursor.syntax == Syntax::Kubectl {
            return Err(Problem::Tab.at(cursor.at));
        }
        if !cursor.skip_break() {
            return Ok(deepest);
        }
    }
}
