//! Reads what kubectl's older parser accepts and YAML 1.2 does not, such as `[cat, -]`.
//!
//! Where our parser objects to one of these forms, the text is rewritten there and read again. Most
//! files have none of them, and are read once.

use std::ops::Range;

use granit_parser::ErrorKind;

use super::{Dialect, Documents};
use crate::source::SourceDocument;
use crate::text::SourceError;

/// Each repair takes another pass over the text, so this bounds the bytes of all passes together.
const MOST_BYTES_READ: usize = 256 << 20;

type Read = Result<SourceDocument, SourceError>;

/// A part of the text, and what YAML 1.2 writes for it.
type Repair = (Range<usize>, &'static str);

pub(crate) fn as_kubectl_reads(text: &str) -> impl Iterator<Item = Read> {
    let (mut documents, mut count) = (Documents::new(text, Dialect::Kubectl), 0);
    let mut rest = Vec::new().into_iter();
    std::iter::from_fn(move || match documents.next() {
        Some(Err(error)) if repair(text, &documents, &error).is_some() => {
            rest = Vec::from_iter(repaired(text).into_iter().skip(count)).into_iter();
            rest.next()
        }
        Some(read) => {
            count += 1;
            Some(read)
        }
        None => rest.next(),
    })
}

fn repaired(original: &str) -> Vec<Read> {
    let (mut text, mut repairs) = (original.to_owned(), Vec::<Repair>::new());
    loop {
        let mut documents = Documents::new(&text, Dialect::Kubectl);
        let mut all = Vec::from_iter(&mut documents);
        let error = all.last().and_then(|last| last.as_ref().err());
        let next = error.and_then(|error| repair(&text, &documents, error));
        drop(documents);
        if let Some((range, new)) = next.filter(|_| repairs.len() * text.len() < MOST_BYTES_READ) {
            text.replace_range(range.clone(), new);
            repairs.push((range, new));
            continue;
        }
        let in_original = |offset| repairs.iter().rev().fold(offset, before_repair);
        for read in &mut all {
            match read {
                Ok(document) => document.move_spans(in_original),
                Err(error) => error.offset = in_original(error.offset),
            }
        }
        return all;
    }
}

fn before_repair(offset: usize, (old, new): &Repair) -> usize {
    match offset.checked_sub(old.start + new.len()) {
        Some(beyond) => old.end + beyond,
        None => offset.min(old.start),
    }
}

fn repair(text: &str, documents: &Documents<'_>, error: &SourceError) -> Option<Repair> {
    let (at, rest) = (error.offset, text.get(error.offset..)?);
    match documents.objection.as_ref()? {
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some((at..at + 1, "'-'"))
        }
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((at..at, " ")),
        // kubectl cuts its input at `---`, and each piece may begin with a byte order mark.
        ErrorKind::BomInsideDocument if rest.starts_with('\u{FEFF}') => {
            let follows_separator =
                text[..at].lines().next_back().is_some_and(|it| it.starts_with("---"));
            follows_separator.then_some((at..at + '\u{FEFF}'.len_utf8(), ""))
        }
        // Tabs may indent the lines of a flow collection, as they do in JSON.
        ErrorKind::TabInBlockIndentation => {
            let line = text[..at].rfind('\n').map_or(0, |end| end + 1);
            let content = text[line..].trim_start_matches([' ', '\t']);
            let is_in_flow = text[..line].trim_end().ends_with(['{', '[', ','])
                || content.starts_with(['}', ']']);
            is_in_flow.then_some((line..text.len() - content.len(), " "))
        }
        // This error points at the start of the string.
        ErrorKind::UnknownQuotedScalarEscape => {
            let mut bytes = rest.bytes().enumerate().skip(1);
            while let Some((place, byte)) = bytes.next().filter(|&(_, byte)| byte != b'"') {
                if byte == b'\\' && bytes.next()?.1 == b'\'' {
                    return Some((at + place..at + place + 1, ""));
                }
            }
            None
        }
        _ => None,
    }
}
