//! Measures an expression before it is parsed, since the parser cannot be stopped.

/// What the parser will find.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Extent {
    /// At most this many tokens.
    pub tokens: usize,
    /// At least this many levels.
    pub depth: usize,
}

/// Tracks what nests a tree most often: brackets, and chains such as `a.b.c` and `a + b + c`.
#[derive(Default)]
struct Nesting {
    brackets: usize,
    selections: usize,
    sums: usize,
}

impl Nesting {
    /// Returns the levels that are certain after this token.
    fn after(&mut self, token: &[u8]) -> usize {
        match token {
            b"." => self.selections += 1,
            b"+" => *self = Self { sums: self.sums + 1, selections: 0, ..*self },
            b"(" | b"[" | b"{" => *self = Self { brackets: self.brackets + 1, ..Self::default() },
            b")" | b"]" | b"}" => {
                *self = Self { brackets: self.brackets.saturating_sub(1), ..Self::default() }
            }
            [first, ..]
                if token != b"in" && (first.is_ascii_alphanumeric() || b"_'\"".contains(first)) => {
            }
            _ => *self = Self { brackets: self.brackets, ..Self::default() },
        }
        self.brackets.max(self.selections).max(self.sums)
    }
}

const PAIRS: [&[u8]; 6] = [b"&&", b"||", b"==", b"!=", b"<=", b">="];

impl Extent {
    pub(super) fn of(source: &str) -> Self {
        let mut extent = Self::default();
        let mut rest = source.as_bytes();
        let mut nesting = Nesting::default();
        // After a mistake the parser may take the inside of a string or a comment for code, and so
        // from there on these count as code too.
        let mut is_sound = true;
        while let [first, after @ ..] = rest {
            let length = match first {
                _ if first.is_ascii_whitespace() => {
                    rest = after;
                    continue;
                }
                b'/' if is_sound && after.starts_with(b"/") => run(rest, |byte| byte != b'\n'),
                b'0'..=b'9' => run(rest, |byte| byte.is_ascii_digit()),
                _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
                _ => {
                    let word = run(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
                    let is_quoted = matches!(rest.get(word), Some(b'"' | b'\''));
                    let string = (is_sound && is_quoted).then(|| string_length(rest, word));
                    is_sound &= string != Some(None) && !b"&|=`".contains(first);
                    string.flatten().unwrap_or(word.max(1))
                }
            };
            extent.tokens += 1;
            if is_sound {
                extent.depth = extent.depth.max(nesting.after(&rest[..length]));
            }
            rest = &rest[length..];
        }
        extent
    }
}

fn run(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| belongs(byte)).count()
}

/// The length of the string whose first quote is at `prefix`, or `None` if it is malformed.
fn string_length(text: &[u8], prefix: usize) -> Option<usize> {
    let is_raw = match &*text[..prefix].to_ascii_lowercase() {
        b"" | b"b" => false,
        b"r" | b"br" => true,
        _ => return None,
    };
    let triple = [text[prefix]; 3];
    let quote = if text[prefix..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let mut end = prefix + quote.len();
    while !text[end..].starts_with(quote) {
        end += match text.get(end)? {
            b'\n' | b'\r' if quote.len() == 1 => return None,
            b'\\' if !is_raw => 1 + escape_length(&text[end + 1..])?,
            _ => 1,
        };
    }
    Some(end + quote.len())
}

fn escape_length(text: &[u8]) -> Option<usize> {
    let (digits, radix) = match text.first()? {
        b'x' | b'X' => (2, 16),
        b'u' => (4, 16),
        b'U' => (8, 16),
        b'0'..=b'3' => (2, 8),
        other => return b"abfnrtv\"'\\?`".contains(other).then_some(1),
    };
    let is_whole = text.get(1..=digits)?.iter().all(|&digit| char::from(digit).is_digit(radix));
    is_whole.then_some(1 + digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_one_token_only_if_the_parser_takes_it_for_one() {
        for (source, tokens, depth) in [
            ("object.a == 1 && f([2])", 12, 2),
            (r"'[1, \' \u00e9]' + r'\d[' + b'(' // [1, 2]", 6, 2),
            ("a.b.c.d + 1.5 in e.f", 15, 3),
            ("'''a'\n[1]'''", 1, 0),
            (r"'\d[1,1]'", 9, 0),
            ("'[1,1]\n'", 7, 0),
            ("&'[1,1]'", 8, 0),
            ("a.`//`[1,1]", 11, 1),
            (r"1ur'\',1,1'", 10, 0),
        ] {
            assert_eq!(Extent::of(source), Extent { tokens, depth }, "{source}");
        }
    }
}
