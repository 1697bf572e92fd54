//! Decodes bytes to text, for every file and stream that Doorward reads.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use encoding_rs::{Decoder, DecoderResult, UTF_8};

use crate::text::Cursor;

/// Reads UTF-8, or UTF-16 with a byte order mark as PowerShell writes it, and gives UTF-8.
///
/// Invalid bytes give an error with their position, after the valid text before them has been
/// returned. Text is passed on as soon as it arrives, which the `review` command needs.
pub struct Decoded<R> {
    input: R,
    decoder: Decoder,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The position of the end of the text decoded so far.
    end: Cursor,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Reading,
    Ended,
    Damaged,
}

impl<R: BufRead> Decoded<R> {
    /// Reads from `input`.
    pub fn new(input: R) -> Self {
        let decoder = UTF_8.new_decoder();
        let end = Cursor::START;
        Self { input, decoder, buffer: Vec::new(), unread: 0..0, end, state: State::Reading }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.input.fill_buf()?;
        let is_last = bytes.is_empty();
        // The decoder needs room for a character, and for a part of one that it has held back.
        self.buffer.resize(self.buffer.len().max(bytes.len() + 16), 0);
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, &mut self.buffer, is_last);
        self.input.consume(read);
        self.unread = 0..written;
        self.end.advance(&self.buffer[..written]);
        self.state = match result {
            DecoderResult::Malformed(..) => State::Damaged,
            DecoderResult::InputEmpty if is_last => State::Ended,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => State::Reading,
        };
        Ok(())
    }

    fn damage(&self) -> io::Error {
        let found = if self.decoder.encoding() == UTF_8 { "not UTF-8" } else { "damaged UTF-16" };
        let problem = format!("{}: {found} text; save the file as UTF-8", self.end.position);
        io::Error::new(io::ErrorKind::InvalidData, problem)
    }
}

impl<R: BufRead> BufRead for Decoded<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread.is_empty() {
            match self.state {
                State::Reading => self.decode_more()?,
                State::Ended => break,
                State::Damaged => return Err(self.damage()),
            }
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, length: usize) {
        self.unread.start += length;
    }
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes `bytes` both whole and one byte at a time, and checks that the results agree.
    fn decode(bytes: &[u8]) -> Result<String, String> {
        let [whole, bytewise] = [4096, 1].map(|capacity| {
            let input = Decoded::new(io::BufReader::with_capacity(capacity, bytes));
            io::read_to_string(input).map_err(|error| error.to_string())
        });
        assert_eq!(whole, bytewise);
        whole
    }

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        let text = "a: 😀".to_owned() + &"語".repeat(100);
        let marked = format!("\u{FEFF}{text}");
        let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(unit));
        let little = utf16(u16::to_le_bytes);
        let big = utf16(u16::to_be_bytes);
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).as_ref(), Ok(&text));
        }
    }

    #[test]
    fn damage_is_an_error_at_its_place() {
        for (bytes, expected) in [
            (&b"a\n\xE9b"[..], "line 2, column 1: not UTF-8"),
            (b"\xEF\xBB\xBFa\xC3", "line 1, column 2: not UTF-8"),
            (b"\xFF\xFEa\0b", "line 1, column 2: damaged UTF-16"),
            (b"\xFF\xFE\n\0\x00\xD8a\0", "line 2, column 1: damaged UTF-16"),
            (b"\xFE\xFF\0a\xDC\x00", "line 1, column 2: damaged UTF-16"),
        ] {
            assert!(decode(bytes).unwrap_err().starts_with(expected), "{expected}");
        }
    }
}
