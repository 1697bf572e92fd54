//! Helpers for text that users wrote: positions in it, and safe quoting of it.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Position {
    /// The position of the first character of a text.
    pub const START: Self = Self { line: 1, column: 1 };

    /// The position of a byte offset in `text`.
    pub fn of(text: &[u8], offset: usize) -> Self {
        Self::START.after(&text[..offset.min(text.len())])
    }

    /// The position reached from this one by reading `text`, which must not end inside a CRLF.
    ///
    /// As in YAML and in editors, a line ends with LF, CRLF or a CR alone.
    #[must_use]
    pub fn after(self, text: &[u8]) -> Self {
        let characters = |bytes: &[u8]| match bytes.is_ascii() {
            true => bytes.len(),
            false => bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count(),
        };
        let Some(last) = memchr::memrchr2(b'\n', b'\r', text) else {
            return Self { line: self.line, column: self.column + characters(text) };
        };
        // Counting one byte is many times faster than visiting each place where it stands.
        let returns = memchr::memchr_iter(b'\r', text);
        let lone_returns = returns.filter(|&at| text.get(at + 1) != Some(&b'\n')).count();
        let lines = memchr::memchr_iter(b'\n', text).count() + lone_returns;
        Self { line: self.line + lines, column: 1 + characters(&text[last + 1..]) }
    }
}

/// Tracks the position in a text that arrives in parts. A part may end anywhere, even inside a
/// CRLF.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub position: Position,
    follows_cr: bool,
}

impl Cursor {
    pub(crate) const START: Self = Self { position: Position::START, follows_cr: false };

    pub(crate) fn advance(&mut self, part: &[u8]) {
        let Some(&last) = part.last() else { return };
        let ends_crlf = self.follows_cr && part[0] == b'\n';
        self.position = self.position.after(&part[usize::from(ends_crlf)..]);
        self.follows_cr = last == b'\r';
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// Why a source text cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError {
    /// The byte offset of the problem.
    pub offset: usize,
    /// A description of the problem.
    pub problem: String,
}

impl SourceError {
    /// Creates an error at this byte of the text.
    pub fn new(offset: usize, problem: impl fmt::Display) -> Self {
        Self { offset, problem: problem.to_string() }
    }

    /// Formats the problem, prefixed with its line and column in `text`.
    pub fn describe(&self, text: &str) -> String {
        format!("{}: {}", Position::of(text.as_bytes(), self.offset), self.problem)
    }
}

/// Whether a terminal or a log reader would act on the character instead of showing it.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Escapes control characters, so that the text stays on one line and cannot control a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte));
    if is_plain || !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_active(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// How `inert` escapes a character so that it loses its special meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// With a backslash in front, for output that people read.
    Plain,
    /// With a `\u` escape, as in a JSON string.
    Json,
    /// With an XML character reference.
    Xml,
}

/// Escapes everything in finished output that a CI runner would take for a command.
///
/// GitHub Actions takes a line that begins with `::` for a command. GitHub Actions, Azure Pipelines
/// and TeamCity also look anywhere in a line for `##[`, `##vso[` and `##teamcity[`. Escaping does
/// not change the meaning of JSON or XML output.
pub fn inert(output: &str, escape: Escape) -> Cow<'_, str> {
    let mut places = Vec::new();
    for (at, _) in output.match_indices("::") {
        let before = output[..at].trim_end_matches(|c: char| c.is_whitespace() && c != '\n');
        if before.is_empty() || before.ends_with('\n') {
            places.push(at);
        }
    }
    for (at, _) in output.match_indices('[') {
        if output[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).ends_with("##") {
            places.push(at);
        }
    }
    // JSON allows some control characters unescaped, so they are escaped here. Output in other
    // formats has already been made printable.
    if escape == Escape::Json {
        places.extend(output.match_indices(|c| c > '~' && is_active(c)).map(|(at, _)| at));
    }
    if places.is_empty() {
        return Cow::Borrowed(output);
    }
    places.sort_unstable();
    let mut escaped = String::with_capacity(output.len() + 6 * places.len());
    for (at, character) in output.char_indices() {
        let _ = match escape {
            _ if places.binary_search(&at).is_err() => escaped.write_char(character),
            Escape::Plain => write!(escaped, "\\{character}"),
            Escape::Json => write!(escaped, "\\u{:04x}", u32::from(character)),
            Escape::Xml => write!(escaped, "&#{};", u32::from(character)),
        };
    }
    Cow::Owned(escaped)
}

/// At most `limit` characters of the text, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match (text.len() > limit).then(|| text.char_indices().nth(limit)).flatten() {
        Some((end, _)) => Cow::Owned(format!("{}...", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// Formats a user's value for a message: quoted, printable and of bounded length.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(&shortened(text, 320)))
}

/// Joins the choices as `a`, `a or b` or `a, b or c`.
pub fn one_of<T: fmt::Display>(choices: impl IntoIterator<Item = T>) -> String {
    let mut choices = choices.into_iter().peekable();
    let mut text = String::new();
    while let Some(choice) = choices.next() {
        if !text.is_empty() {
            text.push_str(if choices.peek().is_some() { ", " } else { " or " });
        }
        let _ = write!(text, "{choice}");
    }
    text
}

/// Builds the message that `given` is an unknown `thing`, and suggests the most similar name in
/// `known`.
pub fn unknown<'a>(thing: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(given, known) {
        Some(nearest) => {
            format!("unknown {thing} {}; the nearest is {}", quoted(given), quoted(nearest))
        }
        None => format!("unknown {thing} {}", quoted(given)),
    }
}

/// A line of an explanation. Its value stands apart, so that a report can hide it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Explained {
    /// The line up to the value.
    pub text: String,
    /// What an expression gave, if the line shows that.
    pub value: Option<String>,
}

impl Explained {
    /// Creates a line that shows no value.
    pub fn plain(text: String) -> Self {
        Self { text, value: None }
    }

    /// Puts `prefix` before the line, and escapes the line's control characters.
    pub fn after(&self, prefix: &str) -> Self {
        Self {
            text: printable(&format!("{prefix}{}", self.text)).into_owned(),
            value: self.value.as_deref().map(|value| printable(value).into_owned()),
        }
    }
}

impl std::fmt::Display for Explained {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} = {value}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

/// Joins the lines of a text with single spaces.
pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty())).join(" ")
}

/// The name in `known` that is most like `given`.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = shortened(given, 100).to_lowercase();
    let distance = |name: &&str| {
        let unlike = 1.0 - strsim::jaro_winkler(&typed, &name.to_lowercase());
        (unlike * 1e6) as u32
    };
    known.into_iter().min_by_key(distance)
}

/// The names that are close enough to `given` to be offered in its place.
pub fn alike<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = shortened(given, 100).to_lowercase();
    let is_alike = |name: &&str| strsim::jaro_winkler(&typed, &name.to_lowercase()) >= 0.8;
    names.into_iter().filter(is_alike).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        assert_eq!(Position::of("a\nééx".as_bytes(), 6), Position { line: 2, column: 3 });
    }

    #[test]
    fn every_kind_of_line_end_counts_once_wherever_the_text_is_cut() {
        let text = b"a\r\nb\rc\n\r\r\nde";
        for cut in 0..=text.len() {
            let mut cursor = Cursor::START;
            for part in [&text[..cut], b"", &text[cut..]] {
                cursor.advance(part);
            }
            assert_eq!(cursor.position, Position { line: 6, column: 3 }, "{cut}");
        }
    }

    #[test]
    fn only_what_a_runner_would_obey_is_escaped() {
        for (output, escape, expected) in [
            ("a::b [::1] ## c[0] #[d]", Escape::Plain, "a::b [::1] ## c[0] #[d]"),
            (":::a\n \u{A0}::b", Escape::Plain, "\\:::a\n \u{A0}\\::b"),
            ("a ###[b] ##vso[c]", Escape::Plain, r"a ###\[b] ##vso\[c]"),
            ("[\"##[é\u{9B}\"]", Escape::Json, "[\"##\\u005bé\\u009b\"]"),
            ("<a>\n::b ##[</a>", Escape::Xml, "<a>\n&#58;:b ##&#91;</a>"),
        ] {
            assert_eq!(inert(output, escape), expected);
        }
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\n\x1b[2J\u{202E}é"), r"a\n\u{1b}[2J\u{202e}é");
    }
}
