//! Reads the structure of one document by recursive descent, and hands its values to the writer.
//!
//! Only the colon after a scalar shows that the scalar is a key, and that a map starts with it. So a
//! scalar or an alias is first read as a `Leaf`, and is written once its role is known. No text is
//! read twice. The writer's limit on depth also bounds the recursion.

mod block;
mod flow;

use std::collections::HashMap;

use super::cursor::{Cursor, Scope};
use super::problem::Problem;
use super::properties::{self, Properties};
use super::scalar::Spelled;
use super::writer::Writer;
use super::{plain, quoted};
use crate::text::SourceError;

/// The most characters between the start of a key and its colon, unless a `?` announces the key.
const MAX_KEY_LENGTH: usize = 1024;

type Outcome = Result<(), SourceError>;

/// A value that may turn out to be a key.
enum Leaf<'a> {
    Scalar(Spelled<'a>),
    Alias { name: &'a str, offset: usize },
}

struct Parser<'a, 'b> {
    cursor: &'b mut Cursor<'a>,
    writer: &'b mut Writer,
    /// The writer's number for the latest anchor of each name.
    anchors: HashMap<&'a str, usize>,
    anchor_count: usize,
}

/// Reads the outermost value of a document, and steps to the content after it.
pub(super) fn read(cursor: &mut Cursor<'_>, writer: &mut Writer) -> Outcome {
    Parser { cursor, writer, anchors: HashMap::new(), anchor_count: 0 }.root()
}

impl<'a> Parser<'a, '_> {
    /// Reads an alias, or a scalar that is no block of text. Returns `None` if neither comes next.
    fn leaf(&mut self, scope: Scope) -> Result<Option<Leaf<'a>>, SourceError> {
        let cursor = &mut *self.cursor;
        let offset = cursor.at;
        let leaf = match cursor.peek() {
            Some(b'*') => {
                cursor.is_in_indentation = false;
                let mut name = properties::name(cursor)?;
                // To YAML 1.2 the colon in `*a: b` is part of the name, and to kubectl it ends a key.
                if let Some(key) = name.strip_suffix(':')
                    && !self.anchors.contains_key(name)
                {
                    name = key;
                    cursor.at -= 1;
                }
                Leaf::Alias { name, offset }
            }
            Some(quote @ (b'"' | b'\'')) => Leaf::Scalar(quoted::read(cursor, quote)?),
            _ if plain::starts(cursor, scope) => Leaf::Scalar(plain::read(cursor, scope)?),
            _ => return Ok(None),
        };
        if !cursor.is_in_indentation {
            cursor.skip_blanks();
        }
        Ok(Some(leaf))
    }

    /// Fails if the key from the offset `start` to the cursor is too long.
    fn check_key_length(&self, start: usize) -> Outcome {
        let key = &self.cursor.text[start..self.cursor.at];
        if key.len() > MAX_KEY_LENGTH && key.chars().count() > MAX_KEY_LENGTH {
            return Err(Problem::LongKey.at(start));
        }
        Ok(())
    }

    fn write(&mut self, leaf: Leaf<'a>, properties: Properties<'a>) -> Outcome {
        match leaf {
            Leaf::Scalar(scalar) => {
                let anchor = self.define_anchor(properties);
                self.writer.scalar(scalar, properties.tag, anchor)
            }
            Leaf::Alias { offset, .. } if !properties.is_empty() => {
                Err(Problem::ExtraProperty.at(offset))
            }
            Leaf::Alias { name, offset } => match self.anchors.get(name) {
                Some(&anchor) => self.writer.alias(anchor, offset),
                None => Err(Problem::UnknownAlias.at(offset)),
            },
        }
    }

    fn open_map(&mut self, properties: Properties<'a>, offset: usize) -> Outcome {
        let anchor = self.define_anchor(properties);
        self.writer.open(true, anchor, offset)
    }

    fn open_list(&mut self, properties: Properties<'a>, offset: usize) -> Outcome {
        let anchor = self.define_anchor(properties);
        self.writer.open(false, anchor, offset)
    }

    /// Returns the writer's number for the anchor, which is 0 if there is none.
    fn define_anchor(&mut self, properties: Properties<'a>) -> usize {
        let Some(name) = properties.anchor else { return 0 };
        self.anchor_count += 1;
        self.anchors.insert(name, self.anchor_count);
        self.anchor_count
    }
}

impl Leaf<'_> {
    /// The scalar that stands for a value that is left out.
    fn empty(offset: usize) -> Self {
        Self::Scalar(Spelled { text: "".into(), is_plain: true, span: offset..offset })
    }
}
