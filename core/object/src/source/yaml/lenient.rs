//! Reads what kubectl's older parser accepts and YAML 1.2 does not, such as `[cat, -]`.
//!
//! If our parser objects to one of these forms, all of them are found and rewritten, and the text is
//! read again. Most files have none of them, and are read once.

use std::ops::Range;

use granit_parser::ErrorKind;

use super::rescan::Rescan;
use super::{Dialect, Documents};
use crate::source::SourceDocument;
use crate::text::SourceError;

type Read = Result<SourceDocument, SourceError>;

/// A part of the text, and what YAML 1.2 writes for it.
struct Repair {
    old: Range<usize>,
    new: &'static str,
}

pub(crate) fn as_kubectl_reads(text: &str) -> impl Iterator<Item = Read> {
    let mut documents = Documents::new(text, Dialect::Kubectl);
    let mut count = 0;
    let mut rest = Vec::new().into_iter();
    std::iter::from_fn(move || match documents.next() {
        Some(Err(error))
            if documents
                .objection
                .as_ref()
                .is_some_and(|objection| repair(text, objection, error.offset).is_some()) =>
        {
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
    let mut text = String::with_capacity(original.len());
    // Each repair's range in the original, and its range in the repaired text.
    let mut moves = Vec::new();
    let mut copied = 0;
    for Repair { old, new } in repairs(original) {
        text.push_str(&original[copied..old.start]);
        copied = old.end;
        moves.push((old, text.len()..text.len() + new.len()));
        text.push_str(new);
    }
    text.push_str(&original[copied..]);

    let in_original = |offset: usize| {
        let begun = moves.partition_point(|(_, new)| new.start <= offset);
        match moves[..begun].last() {
            None => offset,
            Some((old, new)) if offset < new.end => old.start,
            Some((old, new)) => old.end + (offset - new.end),
        }
    };
    let mut all = Vec::from_iter(Documents::new(&text, Dialect::Kubectl));
    for read in &mut all {
        match read {
            Ok(document) => document.move_spans(in_original),
            Err(error) => error.offset = in_original(error.offset),
        }
    }
    all
}

/// The repairs that the text needs before its first real error, in order.
fn repairs(original: &str) -> Vec<Repair> {
    let mut scan = Rescan::new(original);
    let mut found = Vec::new();
    let mut mended_to = 0;
    while let Some((objection, at)) = scan.next_objection()
        && let Some(next) = repair(&scan.text, &objection, at)
        && next.old.start >= mended_to
    {
        let old = next.old.clone();
        mended_to = old.end.max(old.start + 1);
        // A stand-in gives the text the same structure as the repair, and is no longer than the old part.
        match objection {
            ErrorKind::CommentNotSeparated => {
                let rest = &scan.text[at..];
                let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
                scan.overwrite(at..at + length, &(" ".to_owned() + &"#".repeat(length - 1)));
            }
            ErrorKind::UnknownQuotedScalarEscape => scan.overwrite(old, "x"),
            // No quoted scalar fits into one byte, but the scanner treats a missing one alike.
            ErrorKind::PlainScalarStartsWithDashFlowIndicator => scan.overwrite(old, " "),
            _ => scan.overwrite(old, next.new),
        }
        found.push(next);
    }
    found
}

fn repair(text: &str, objection: &ErrorKind, at: usize) -> Option<Repair> {
    let rest = text.get(at..)?;
    match objection {
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some(Repair { old: at..at + 1, new: "'-'" })
        }
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            Some(Repair { old: at..at, new: " " })
        }
        // kubectl cuts its input at `---`, and each piece may begin with a byte order mark.
        ErrorKind::BomInsideDocument if rest.starts_with('\u{FEFF}') => {
            let follows_separator =
                text[..at].lines().next_back().is_some_and(|line| line.starts_with("---"));
            follows_separator.then_some(Repair { old: at..at + '\u{FEFF}'.len_utf8(), new: "" })
        }
        // Tabs may indent the lines of a flow collection, as they do in JSON.
        ErrorKind::TabInBlockIndentation => {
            let line = text[..at].rfind('\n').map_or(0, |end| end + 1);
            let content = text[line..].trim_start_matches([' ', '\t']);
            let is_in_flow = text[..line].trim_end().ends_with(['{', '[', ','])
                || content.starts_with(['}', ']']);
            let old = line..text.len() - content.len();
            (is_in_flow && !old.is_empty()).then_some(Repair { old, new: " " })
        }
        // This error points at the start of the string.
        ErrorKind::UnknownQuotedScalarEscape => {
            let mut bytes = rest.bytes().enumerate().skip(1);
            while let Some((place, byte)) = bytes.next().filter(|&(_, byte)| byte != b'"') {
                if byte == b'\\' && bytes.next()?.1 == b'\'' {
                    return Some(Repair { old: at + place..at + place + 1, new: "" });
                }
            }
            None
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_repair_is_found_and_nothing_that_only_looks_like_one() {
        let forms = [
            ("[cat, -]", r#"["cat","-"]"#),
            ("[é: -, {a: -}]", r#"[{"é":"-"},{"a":"-"}]"#),
            ("['é, -]', \"a\\'b\\'\", [-, -]]#c", r#"["é, -]","a'b'",["-","-"]]"#),
            ("{\n\t\"a\": [-],\n\t\"b\": []\n\t}", r#"{"a":["-"],"b":[]}"#),
            ("[a, [ -,\n\t\t\"\\'\"],#c\n   b]", r#"["a",["-","'"],"b"]"#),
            ("|\n    a: [b, -]#\n", r#""a: [b, -]#\n""#),
        ];
        for (written, json) in forms {
            let text = format!("items:\n{}last: 1\n", format!("- a: {written}\n").repeat(50));
            let document = as_kubectl_reads(&text).next().unwrap().unwrap();
            let items = vec![format!(r#"{{"a":{json}}}"#); 50].join(",");
            assert_eq!(document.root().raw(), format!(r#"{{"items":[{items}],"last":1}}"#));
            let last = document.span_of(document.root().get("last").unwrap());
            assert_eq!(last, text.len() - 2..text.len() - 1, "{written}");
        }
    }

    #[test]
    fn a_long_flow_collection_is_repaired_throughout() {
        let text = format!("a:\n  é: [{}]\n  b: [-]\n", "{é: [é, -]}, ".repeat(500));
        assert_eq!(repairs(&text).len(), 501);
        assert!(as_kubectl_reads(&text).all(|read| read.is_ok()));
    }
}
