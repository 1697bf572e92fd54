//! Reads the simple YAML that most manifests are written in, much faster than the parser.
//!
//! That is one document of printable ASCII, with block maps and lists whose other values each end on
//! their line, and with no anchor, tag or escape. At anything else this gives up, and the parser reads
//! the text from its start. So it never reports an error, and a test holds its results and positions
//! against the parser's.

use std::ops::Range;

use super::Dialect;
use super::scalar::Spelled;
use super::writer::Writer;
use crate::source::SourceDocument;

const MAX_DEPTH: usize = 64;

/// YAML allows a longer key only after a `?`.
const MAX_KEY_BYTES: usize = 1000;

pub(crate) fn read(text: &str) -> Option<SourceDocument> {
    // The fold has no early exit, so that the compiler vectorizes it.
    let is_printable =
        text.bytes().fold(true, |all, byte| all & matches!(byte, b'\n' | b' '..=b'~'));
    if !is_printable || !text.ends_with('\n') {
        return None;
    }
    let mut reader = Reader {
        text,
        at: 0,
        line: 0,
        depth: 0,
        writer: Writer::new(Dialect::Kubectl, text.len()),
    };
    reader.skip_empty_lines();
    if reader.column() == Some(0) && reader.rest().starts_with(b"---\n") {
        reader.at += "---".len();
        reader.end_line()?;
    }
    reader.block()?;
    reader.writer.take_document().ok()?.filter(|_| reader.at == text.len())
}

struct Reader<'a> {
    /// It ends with a line break, so every scan within a line stops.
    text: &'a str,
    at: usize,
    /// The start of the line that holds `at`.
    line: usize,
    depth: usize,
    writer: Writer,
}

impl Reader<'_> {
    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// There is none at the end of the text.
    fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then_some(self.at - self.line)
    }

    fn is_at(&self, indicator: u8) -> bool {
        matches!(self.rest(), [first, b' ' | b'\n', ..] if *first == indicator)
    }

    fn skip_spaces(&mut self) {
        self.at += self.rest().iter().take_while(|&&byte| byte == b' ').count();
    }

    fn is_at_end_of_line(&self) -> bool {
        matches!(self.rest(), [b'\n', ..])
            || matches!(self.rest(), [b'#', ..]) && self.text[..self.at].ends_with(' ')
    }

    fn skip_empty_lines(&mut self) {
        loop {
            self.skip_spaces();
            self.at += match self.rest() {
                [b'\n', ..] => 1,
                comment @ [b'#', ..] => memchr::memchr(b'\n', comment).unwrap_or(0) + 1,
                _ => return,
            };
            self.line = self.at;
        }
    }

    fn end_line(&mut self) -> Option<()> {
        self.skip_spaces();
        self.is_at_end_of_line().then(|| self.skip_empty_lines())
    }

    fn open(&mut self, is_map: bool, offset: usize) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| self.writer.open(is_map, 0, offset).ok())?
    }

    fn close(&mut self) -> Option<()> {
        self.depth -= 1;
        self.writer.close(self.at).ok()
    }

    /// Reads a node at the start of a line or after a dash, and goes on to the next line with content.
    fn block(&mut self) -> Option<()> {
        match self.rest() {
            _ if self.is_at(b'-') => self.list(self.at),
            [b'[' | b'{', ..] => self.flow(false).and_then(|()| self.end_line()),
            _ => {
                let column = self.column()?;
                let first = self.scalar(false)?;
                if self.is_at(b':') {
                    return self.map(column, first);
                }
                self.write(first)?;
                self.end_line()
            }
        }
    }

    fn list(&mut self, start: usize) -> Option<()> {
        let column = self.column();
        self.open(false, start)?;
        while self.column() == column && self.is_at(b'-') {
            self.at += 1;
            self.skip_spaces();
            self.block()?;
        }
        self.close().filter(|()| self.column() <= column)
    }

    fn map(&mut self, column: usize, mut key: Range<usize>) -> Option<()> {
        self.open(true, key.start)?;
        loop {
            if !self.is_at(b':') || key.len() > MAX_KEY_BYTES {
                return None;
            }
            self.write(key)?;
            let colon = self.at..self.at;
            self.at += 1;
            if self.end_line().is_none() {
                self.flow(false)?;
                self.end_line()?;
            } else if self.column() > Some(column) {
                self.block()?;
            } else if self.column() == Some(column) && self.is_at(b'-') {
                self.list(self.at)?;
            } else {
                self.writer
                    .scalar(Spelled { text: "".into(), is_plain: true, span: colon }, None, 0)
                    .ok()?;
            }
            if self.column() != Some(column) {
                return self.close().filter(|()| self.column() < Some(column));
            }
            key = self.scalar(false)?;
        }
    }

    /// Reads a scalar, or a list or map in brackets.
    fn flow(&mut self, is_in_brackets: bool) -> Option<()> {
        let end = match self.rest() {
            [b'[', ..] => b']',
            [b'{', ..] => b'}',
            _ => return self.scalar(is_in_brackets).and_then(|scalar| self.write(scalar)),
        };
        self.open(end == b'}', self.at)?;
        self.at += 1;
        self.skip_spaces();
        while self.rest()[0] != end {
            if end == b'}' {
                let key = self
                    .scalar(true)
                    .filter(|key| self.is_at(b':') && key.len() <= MAX_KEY_BYTES)?;
                self.write(key)?;
                self.at += 1;
                self.skip_spaces();
            }
            self.flow(true)?;
            self.skip_spaces();
            match self.rest()[0] {
                b',' => self.at += 1,
                next if next == end => {}
                _ => return None,
            }
            self.skip_spaces();
        }
        self.at += 1;
        self.close()
    }

    /// Steps over a scalar, and returns where it is written.
    fn scalar(&mut self, is_in_brackets: bool) -> Option<Range<usize>> {
        let rest = self.rest();
        let length = match rest {
            [quote @ (b'"' | b'\''), inside @ ..] => {
                let end = memchr::memchr3(*quote, b'\\', b'\n', inside)?;
                (inside[end] == *quote).then_some(end + 2)?
            }
            // `---` and `...` may be the marks between documents.
            [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => return None,
            [b'-', b'-' | b'0'..=b'9' | b'a'..=b'z', ..] => plain_length(rest, is_in_brackets),
            [
                b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'/' | b'.' | b'_' | b'$' | b'(' | b'~',
                ..,
            ] => plain_length(rest, is_in_brackets),
            _ => return None,
        };
        self.at += length;
        Some(self.at - length..self.at)
    }

    fn write(&mut self, span: Range<usize>) -> Option<()> {
        let written = &self.text[span.clone()];
        let is_plain = !written.starts_with(['"', '\'']);
        let text = if is_plain { written } else { &written[1..written.len() - 1] };
        self.writer.scalar(Spelled { text: text.into(), is_plain, span }, None, 0).ok()
    }
}

/// The length of the unquoted scalar that `line` begins with.
fn plain_length(line: &[u8], is_in_brackets: bool) -> usize {
    let ends_at = |pair: &[u8]| match pair {
        [b'\n', _] | [b':', b' ' | b'\n'] | [b' ', b'#'] => true,
        [b',' | b'[' | b']' | b'{' | b'}' | b'?', _] | [b':', b',' | b'[' | b']' | b'{' | b'}'] => {
            is_in_brackets
        }
        // The parser has rules of its own for a dash after a space.
        [b' ', b'-'] => is_in_brackets,
        _ => false,
    };
    let end = line.windows(2).position(ends_at).unwrap_or(line.len() - 1);
    line[..end].trim_ascii_end().len()
}

#[cfg(test)]
mod tests {
    use super::super::Documents;
    use super::*;

    const SAMPLE: &str = "# a
---
a: 1 # b
'b': \"c: d\"
c:

  - x y
  - k: [1, 'a', {b: c, \"d\": []}, -e]
    l:
    - - --f=a:b
      - ~
    m:
  -   n: {}
      n: a#b

  # c
d:
- http://a/b?c
e:
   0644
f:
";

    /// The sample with a few random edits, each of the sort that changes what YAML means.
    fn edited(random: &mut fastrand::Rng) -> String {
        let pieces = [
            " ", "  ", "\n", "\n  ", "- ", "-", ": ", ":", "a", "no", "#", " #", "'", "\"", ",",
            "[", "]", "{", "}", "? ", "---", "...", "<<", "\\", "&a ", "*", "!", "|", "%", "",
        ];
        let mut text = SAMPLE.to_owned();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..text.len());
            text.replace_range(
                at..text.len().min(at + random.usize(..3)),
                pieces[random.usize(..pieces.len())],
            );
        }
        text
    }

    #[test]
    fn whatever_it_reads_the_parser_reads_the_same() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut read_here = 0;
        assert!(read(SAMPLE).is_some());
        for text in [SAMPLE.to_owned()].into_iter().chain((0..20_000).map(|_| edited(&mut random)))
        {
            let Some(ours) = read(&text) else { continue };
            let theirs = Vec::from_iter(Documents::new(&text, Dialect::Kubectl));
            assert_eq!(format!("{:?}", [Ok::<_, ()>(ours)]), format!("{theirs:?}"), "{text}");
            read_here += 1;
        }
        assert!(read_here > 2000, "{read_here}");
    }
}
