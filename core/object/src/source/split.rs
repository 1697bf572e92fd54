//! Splits a stream of manifests where kubectl splits it, so that only one document is in memory at
//! a time.

use std::io::{self, BufRead};

use super::yaml::Dialect;
use super::{Decoded, SourceDocument, documents_in, yaml};
use crate::json::{Problem, Scanner};
use crate::text::{Position, SourceError};

/// One piece of the input. Joining all the chunks gives back the whole input.
pub struct Chunk {
    /// One JSON value, or the YAML from one `---` to the next.
    pub text: String,
    /// The position in the input at which the chunk begins.
    pub start: Position,
    /// If the text is one JSON value, the index that was built while searching for its end.
    scanned: Option<Scanner>,
}

impl Chunk {
    /// Parses the chunk's documents as kubectl does, stopping after the first error. JSON is not
    /// scanned a second time.
    pub fn parse(&mut self) -> Vec<Result<SourceDocument, SourceError>> {
        self.parse_as(Dialect::Kubectl)
    }

    /// Like [`Self::parse`], in any dialect.
    pub fn parse_as(&mut self, dialect: Dialect) -> Vec<Result<SourceDocument, SourceError>> {
        if dialect == Dialect::Kubectl
            && let Err(error) = yaml::check_separator(&self.text, self.start == Position::START)
        {
            return vec![Err(error)];
        }
        match self.scanned.take() {
            Some(scanner) => {
                vec![Ok(SourceDocument::verbatim(
                    scanner.into_document(self.text.clone().into()),
                    0,
                ))]
            }
            None => documents_in(&self.text, dialect).collect(),
        }
    }
}

/// An iterator over the chunks of an input.
pub struct Splitter<R> {
    input: Decoded<R>,
    buffer: Vec<u8>,
    /// How many bytes at the start of the buffer have been returned in chunks.
    returned: usize,
    position: Position,
    /// Set once the input turns out not to be a sequence of JSON values. The rest of it is then
    /// read as YAML.
    is_yaml: bool,
}

impl<R: BufRead> Splitter<R> {
    /// Reads from `input`.
    pub fn new(input: R) -> Self {
        let input = Decoded::new(input);
        Self { input, buffer: Vec::new(), returned: 0, position: Position::START, is_yaml: false }
    }

    /// The bytes that have been read but not yet returned in a chunk.
    fn pending(&self) -> &[u8] {
        &self.buffer[self.returned..]
    }

    /// Appends more input to the pending bytes. Returns false at the end of the input.
    fn read_more(&mut self) -> io::Result<bool> {
        let chunk = self.input.fill_buf()?;
        let length = chunk.len();
        self.buffer.drain(..std::mem::take(&mut self.returned));
        self.buffer.extend_from_slice(chunk);
        self.input.consume(length);
        Ok(length > 0)
    }

    /// If a JSON object comes next, returns its length, including the white space around it, and
    /// its index.
    fn scan_json(&mut self) -> io::Result<Option<(usize, Scanner)>> {
        let first = self.skip_space(0)?;
        if self.pending().get(first) != Some(&b'{') {
            return Ok(None);
        }
        let mut scanner = Scanner::new(0, usize::MAX);
        let end = loop {
            match scanner.scan(self.pending(), false) {
                Ok(end) => break self.skip_space(end)?,
                Err(error) if error.problem == Problem::CutShort && self.read_more()? => {}
                Err(_) => return Ok(None),
            }
        };
        Ok(matches!(self.pending().get(end), None | Some(b'{' | b'-')).then_some((end, scanner)))
    }

    fn skip_space(&mut self, mut at: usize) -> io::Result<usize> {
        loop {
            at += self.pending()[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            if at < self.pending().len() || !self.read_more()? {
                return Ok(at);
            }
        }
    }

    /// The length of the pending text up to the next `---` that follows a document.
    fn yaml_length(&mut self) -> io::Result<usize> {
        let mut start = 0;
        let mut searched = 0;
        let mut has_begun = false;
        loop {
            // Within a document, only a line that starts with dashes matters.
            if has_begun && searched == start {
                let rest = &self.pending()[start - 1..];
                let skipped =
                    memchr::memmem::find(rest, b"\n---").or_else(|| memchr::memrchr(b'\n', rest));
                start += skipped.unwrap_or_default();
                searched = start;
            }
            let end = match memchr::memchr(b'\n', &self.pending()[searched..]) {
                Some(line_break) => searched + line_break + 1,
                None => {
                    searched = self.pending().len();
                    if self.read_more()? {
                        continue;
                    }
                    return Ok(self.pending().len());
                }
            };
            let line = &self.pending()[start..end];
            if has_begun
                && matches!(line, [b'-', b'-', b'-', b' ' | b'\t' | b'\r' | b'\n' | b'#', ..])
            {
                return Ok(start);
            }
            // Comments and directives belong to the document that follows them.
            has_begun |= !matches!(line.trim_ascii_start().first(), None | Some(b'#' | b'%'));
            (start, searched) = (end, end);
        }
    }

    fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        let json = if self.is_yaml { None } else { self.scan_json()? };
        self.is_yaml = json.is_none();
        let (length, scanned) = match json {
            Some((length, scanner)) => (length, Some(scanner)),
            None => (self.yaml_length()?, None),
        };
        let bytes = self.pending()[..length].to_vec();
        self.returned += length;
        let start = self.position;
        self.position = start.after(&bytes);
        let text = String::from_utf8(bytes).map_err(io::Error::other)?;
        Ok((length > 0).then_some(Chunk { text, start, scanned }))
    }
}

impl<R: BufRead> Iterator for Splitter<R> {
    type Item = io::Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_is_cut_between_documents_however_it_arrives() {
        for chunks in [
            &["# a\n%YAML 1.1\n---\na: 1\n", "--- # b\r\n", "---\n---b: |\n  ---\n---"][..],
            &[" {\"a\": \"}\"}\n", "{}", "{\"b\": 1}\n", "---\n{}\n{}"],
            &["{a: 1}\n", "---\nb: 2"],
            &["{\"a\": 1} # flow\n"],
        ] {
            let input = chunks.concat();
            for capacity in [1, 4096] {
                let cut = Splitter::new(io::BufReader::with_capacity(capacity, input.as_bytes()));
                assert_eq!(Vec::from_iter(cut.map(|chunk| chunk.unwrap().text)), chunks);
            }
        }
    }
}
