//! Finds a part of a string in the YAML or JSON scalar that spells the string.
//!
//! Folding and indentation only add, drop or change white space. So the characters that are not
//! white space are the same in the string and in its scalar, and in the same order.

use std::ops::Range;

/// Returns the bytes of `written` that spell the bytes `part` of `value`. Returns `None` if
/// `written` is not known to spell `value`.
pub(super) fn spelling_of(written: &str, value: &str, part: Range<usize>) -> Option<Range<usize>> {
    let count = |end| {
        value[..value.floor_char_boundary(end)]
            .chars()
            .filter(|character| !character.is_whitespace())
            .count()
    };
    let visible = || value.chars().filter(|character| !character.is_whitespace());
    // The content of a block may begin with a quote too, so each reading is tried.
    let spelt = [Style::Plain, Style::SingleQuoted, Style::DoubleQuoted]
        .into_iter()
        .map(|style| characters(written, style))
        .find(|all| all.iter().map(|(character, _)| *character).eq(visible()))?;
    // An error at the end of an expression marks its last character.
    let last = spelt.len().checked_sub(1)?;
    let first = count(part.start).min(last);
    Some(spelt[first].1.start..spelt[count(part.end).saturating_sub(1).clamp(first, last)].1.end)
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Also the content of a block.
    Plain,
    SingleQuoted,
    DoubleQuoted,
}

/// The characters of a scalar that are not white space, each with the bytes that spell it.
fn characters(written: &str, style: Style) -> Vec<(char, Range<usize>)> {
    let quote = match style {
        Style::Plain => "",
        Style::SingleQuoted => "'",
        Style::DoubleQuoted => "\"",
    };
    let content = written
        .strip_prefix(quote)
        .and_then(|inside| inside.strip_suffix(quote))
        .unwrap_or_default();
    let mut all = Vec::new();
    let mut rest = content;
    while let Some(next) = rest.chars().next() {
        let (character, length) = match (next, style) {
            ('\'', Style::SingleQuoted) => ('\'', 2),
            ('\\', Style::DoubleQuoted) => escaped(rest),
            _ => (next, next.len_utf8()),
        };
        let start = quote.len() + content.len() - rest.len();
        all.extend((!character.is_whitespace()).then_some((character, start..start + length)));
        rest = rest.get(length..).unwrap_or_default();
    }
    all
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escaped(text: &str) -> (char, usize) {
    let number = |digits: Range<usize>| u32::from_str_radix(text.get(digits)?, 16).ok();
    let coded = |length| (number(2..length).and_then(char::from_u32).unwrap_or('\0'), length);
    match text[1..].chars().next().unwrap_or_default() {
        'u' if let (Some(high @ 0xD800..0xDC00), Some(low @ 0xDC00..0xE000)) =
            (number(2..6), number(8..12)) =>
        {
            (char::from_u32(0x10000 + ((high - 0xD800) << 10) + low - 0xDC00).unwrap_or('\0'), 12)
        }
        'x' => coded(4),
        'u' => coded(6),
        'U' => coded(10),
        'n' | 'r' | 't' | 'v' | 'f' | 'N' | '_' | 'L' | 'P' => (' ', 2),
        itself => (itself, 1 + itself.len_utf8()),
    }
}

#[cfg(test)]
mod tests {
    use crate::json::FieldPath;
    use crate::source::documents;

    #[test]
    fn a_token_is_found_in_every_style_of_scalar() {
        for (text, spelt) in [
            ("e: a == 'é' &&  here # not here", "here"),
            ("e: a &&\n  b &&\n\n  here\nf: here", "here"),
            ("e: 'a == ''é'' &&\n  here'", "here"),
            ("e: \"a == \\\"\\u00e9\\x41\\\\\\\" &&\\n\\t\\\n   \\ h\\x65re\"", "h\\x65re"),
            ("e: >- # here\n  'é' &&\n    b &&\n\n  here\n# here\nf: 1", "here"),
            ("e: |2+\r\n   \"a\" &&\r\n  here == \"b\"\r\n\r\n", "here"),
            ("e: &name !!str >\n  a || here\n", "here"),
            ("d: &it a || here\ne: *it", "here"),
            (r#"{"e": "'\ud83d\ude00\/' \u0026\u0026\n here"}"#, "here"),
        ] {
            let document = documents(text).next().unwrap().unwrap();
            let start = document.root().find_str(&["e"]).unwrap().find("here").unwrap();
            let found = document.span_of_token(
                text,
                document.root(),
                &FieldPath::from(["e"]),
                start..start + 4,
            );
            assert_eq!(&text[found.clone()], spelt, "{text}");
            assert!(!text[..found.start].ends_with("# "), "{text}");
        }
    }
}
