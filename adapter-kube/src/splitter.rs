//! Cuts the items out of a list's JSON as it arrives, because a page of 500 objects can be 500 MB.

/// Finds only where items begin and end. Syntax errors are found later, when the parts are parsed.
#[derive(Default)]
pub(crate) struct Splitter {
    /// The number of open objects and arrays. The list itself is at depth 1, and `items` at depth
    /// 2.
    depth: usize,
    is_in_items: bool,
    is_in_string: bool,
    is_escaped: bool,
    /// The start of an item that has not ended yet.
    item: Option<Vec<u8>>,
    envelope: Vec<u8>,
}

impl Splitter {
    /// Returns the items that end within these bytes.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut items = Vec::new();
        let mut start = 0;
        let mut next = 0;
        while let Some(at) = self.next_bracket(bytes, next) {
            next = at + 1;
            if matches!(bytes[at], b'{' | b'[') {
                self.depth += 1;
                if self.depth == 2 {
                    self.is_in_items = bytes[at] == b'[';
                } else if self.depth == 3 && self.is_in_items {
                    self.envelope.extend_from_slice(&bytes[start..at]);
                    self.envelope.push(b'0');
                    (self.item, start) = (Some(Vec::new()), at);
                }
            } else {
                self.depth = self.depth.saturating_sub(1);
                if let Some(mut item) = self.item.take_if(|_| self.depth == 2) {
                    item.extend_from_slice(&bytes[start..next]);
                    items.push(item);
                    start = next;
                }
            }
        }
        self.item.as_mut().unwrap_or(&mut self.envelope).extend_from_slice(&bytes[start..]);
        items
    }

    /// Returns the list's JSON with a `0` in place of each item.
    pub fn into_envelope(self) -> Vec<u8> {
        self.envelope
    }

    /// The place of the next bracket or brace that is outside any string.
    fn next_bracket(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            if self.is_in_string && !self.is_escaped {
                at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
            }
            match *bytes.get(at)? {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.is_in_string = !self.is_in_string,
                b'{' | b'[' | b'}' | b']' => return Some(at),
                _ => {}
            }
            at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_wherever_the_text_is_cut() {
        let items = [r#"{"a":"}]\"\\","b":[{"c":[]}]}"#, "{}", r#"{"é\\\"":"{["}"#];
        let list = |items: String| {
            format!(r#"{{"kind":"[{{","items":[{items}],"metadata":{{"a":{{"b":[{{}}]}}}}}}"#)
        };
        let text = list(items.join(", "));
        for step in 1..=text.len() {
            let mut splitter = Splitter::default();
            let found = text.as_bytes().chunks(step).flat_map(|part| splitter.feed(part));
            assert_eq!(Vec::from_iter(found), items.map(str::as_bytes), "in steps of {step}");
            assert_eq!(splitter.into_envelope(), list("0, 0, 0".to_owned()).as_bytes());
        }
    }
}
