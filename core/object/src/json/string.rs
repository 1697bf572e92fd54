//! Decoding and encoding of JSON strings.

use super::lex::has_marks;

/// Decodes the escapes in the text between a scanned string's quotes. As in the API server, half a
/// surrogate pair becomes U+FFFD.
pub(super) fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    // Escapes tend to be close together, so a plain loop is faster than setting up a search.
    while let Some(backslash) = rest.bytes().position(|byte| byte == b'\\') {
        text.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        if rest.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let (digits, after) = rest.strip_prefix("\\u")?.split_at_checked(4)?;
                rest = after;
                u16::from_str_radix(digits, 16).ok()
            });
            text.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or('\u{FFFD}')));
        } else {
            text.push(match rest.as_bytes()[1] {
                b'b' => '\u{8}',
                b'f' => '\u{C}',
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                itself => char::from(itself),
            });
            rest = &rest[2..];
        }
    }
    text + rest
}

/// Appends `text` as a JSON string.
pub fn write_string(json: &mut String, text: &str) {
    if has_marks(text.as_bytes()) {
        json.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        json.push('"');
        json.push_str(text);
        json.push('"');
    }
}
