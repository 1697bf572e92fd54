//! Makes a document from parts of others, by copying their text and their index in long runs.

use std::collections::BTreeMap;
use std::ops::Range;

use super::scan::Token;
use super::{Document, Json, JsonKind};

/// A value that is put together from values of other documents.
///
/// Unlike a [`Draft`](super::Draft), it does not take an object apart to change it, and its result
/// needs no scan. So a small change to a large object costs little more than a copy of the object.
pub enum Spliced<'a> {
    /// A value as it stands.
    Copied(Json<'a>),
    /// A new list.
    List(Vec<Spliced<'a>>),
    /// An object with changes.
    Object(Amended<'a>),
}

/// An object, or nothing, with some values replaced and some members added.
pub struct Amended<'a> {
    old: Option<Json<'a>>,
    /// The new values, by the ordinals of the old ones.
    replaced: BTreeMap<usize, Spliced<'a>>,
    added: Vec<(Json<'a>, Spliced<'a>)>,
}

impl<'a> Amended<'a> {
    /// Starts from `old` if that is an object, and else from an empty one.
    pub fn new(old: Option<Json<'a>>) -> Self {
        let old = old.filter(|old| old.kind() == JsonKind::Object);
        Self { old, replaced: BTreeMap::new(), added: Vec::new() }
    }

    /// Replaces `old`, which must be the value of one of the object's own members.
    pub fn replace(&mut self, old: Json<'a>, new: Spliced<'a>) {
        self.replaced.insert(old.ordinal(), new);
    }

    /// Adds a member at the end. `name` must be a string.
    pub fn add(&mut self, name: Json<'a>, value: Spliced<'a>) {
        self.added.push((name, value));
    }
}

impl Spliced<'_> {
    /// Writes the value out.
    pub fn to_document(&self) -> Document<'static> {
        let mut writer = Writer::default();
        if let Self::Object(Amended { old: Some(old), .. }) = self {
            // The spare room lets a small change fit without reallocating the copy.
            writer.text.reserve(old.span().len() + 256);
            writer.tokens.reserve(old.inner_tokens().len() + 32);
        }
        writer.value(self);
        Document { text: writer.text.into(), tokens: writer.tokens }
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    tokens: Vec<Token>,
}

impl Writer {
    fn value(&mut self, value: &Spliced<'_>) {
        match value {
            Spliced::Copied(json) => self.whole(*json),
            Spliced::List(items) => {
                let list = self.open(JsonKind::List, '[');
                for item in items {
                    self.separate(list);
                    self.value(item);
                }
                self.close(list, ']');
            }
            Spliced::Object(Amended { old, replaced, added }) => {
                let object = self.open(JsonKind::Object, '{');
                if let Some(old) = old {
                    self.members(*old, replaced);
                }
                for (name, value) in added {
                    self.separate(object);
                    self.whole(*name);
                    self.text.push(':');
                    self.value(value);
                }
                self.close(object, '}');
            }
        }
    }

    /// Copies all that stands between the braces of `old`, apart from the replaced values.
    fn members(&mut self, old: Json<'_>, replaced: &BTreeMap<usize, Spliced<'_>>) {
        let mut byte = old.span().start + 1;
        let mut token = old.ordinal() + 1;
        for (&ordinal, new) in replaced {
            let gone = old.other(ordinal);
            self.copy(old, byte..gone.span().start, token..ordinal);
            self.value(new);
            byte = gone.span().end;
            token = gone.token().next as usize;
        }
        self.copy(old, byte..old.span().end - 1, token..old.token().next as usize);
    }

    fn whole(&mut self, value: Json<'_>) {
        self.copy(value, value.span(), value.ordinal()..value.token().next as usize);
    }

    /// Copies some bytes of the document of `from`, and the tokens that lie within them.
    fn copy(&mut self, from: Json<'_>, bytes: Range<usize>, tokens: Range<usize>) {
        let byte_shift = (self.text.len() as u32).wrapping_sub(bytes.start as u32);
        let token_shift = (self.tokens.len() as u32).wrapping_sub(tokens.start as u32);
        self.text.push_str(&from.document.text[bytes]);
        self.tokens.extend(from.document.tokens[tokens].iter().map(|token| Token {
            start: token.start.wrapping_add(byte_shift),
            end: token.end.wrapping_add(byte_shift),
            next: token.next.wrapping_add(token_shift),
            was_repeated: false,
            ..*token
        }));
    }

    fn open(&mut self, kind: JsonKind, bracket: char) -> usize {
        let start = self.text.len() as u32;
        self.text.push(bracket);
        self.tokens.push(Token {
            start,
            end: 0,
            next: 0,
            kind,
            has_escapes: false,
            was_repeated: false,
        });
        self.tokens.len() - 1
    }

    fn separate(&mut self, container: usize) {
        if self.tokens.len() > container + 1 {
            self.text.push(',');
        }
    }

    fn close(&mut self, container: usize, bracket: char) {
        self.text.push(bracket);
        self.tokens[container].end = self.text.len() as u32;
        self.tokens[container].next = self.tokens.len() as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_is_that_of_a_scan() {
        let old =
            Document::parse(r#" { "a\n" : [1, {}], "b": { }, "c": {"d": 2} , "é": 3 } "#).unwrap();
        let other = Document::parse(r#"["x\t", {"y": [null]}]"#).unwrap();
        let member = |name| old.root().get(name).unwrap();
        let item = |index| other.root().items().nth(index).unwrap();
        let with_member = |old| {
            let mut amended = Amended::new(Some(old));
            amended.add(item(0), Spliced::Copied(item(1)));
            amended
        };
        let mut root = with_member(old.root());
        root.replace(
            member("c"),
            Spliced::List(vec![
                Spliced::Copied(item(0)),
                Spliced::Object(with_member(member("é"))),
            ]),
        );
        root.replace(member("b"), Spliced::Object(with_member(member("b"))));
        let expected = r#"{ "a\n" : [1, {}], "b": { +}, "c": ["x\t",{+}] , "é": 3 ,+}"#;
        let expected = Document::parse(expected.replace('+', r#""x\t":{"y": [null]}"#)).unwrap();
        assert_eq!(format!("{:?}", Spliced::Object(root).to_document()), format!("{expected:?}"));
    }
}
