//! Writes JSON as the values of a YAML document arrive, and resolves its aliases.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::copies::Copies;
use super::dialect::{Dialect, Syntax};
use super::merge;
use super::problem::Problem;
use super::properties::Tag;
use super::scalar::{self, Spelled};
use crate::json::Document;
use crate::source::{LocalTag, SourceDocument};
use crate::text::SourceError;

/// The limit on a document's depth, as it is written and once its aliases are resolved.
const MAX_HEIGHT: usize = 256;

/// Up to this many names are compared with each other, which is faster than hashing them.
const FEW_MEMBERS: usize = 24;

/// JSON text, with what that text does not show.
#[derive(Default)]
pub(super) struct Written {
    pub json: String,
    /// One for each value and member name, in the order of the text.
    pub marks: Vec<Mark>,
}

#[derive(Clone)]
pub(super) struct Mark {
    pub span: Range<usize>,
    /// Whether this name was written twice in its map.
    pub is_repeated: bool,
    /// Whether this is an unquoted `<<`.
    pub is_merge_key: bool,
    /// Whether an alias put this value here.
    pub is_aliased: bool,
    tag: Option<LocalTag>,
}

/// A node that has begun, at these lengths of the text and the marks.
#[derive(Clone, Copy)]
struct Start {
    json: usize,
    mark: usize,
}

/// A list or map whose end has not arrived yet. A map's children alternate between key and value.
struct Open {
    is_map: bool,
    anchor: usize,
    start: Start,
    children: usize,
    height: usize,
    has_merge_key: bool,
}

pub(super) struct Writer {
    dialect: Dialect,
    out: Written,
    open: Vec<Open>,
    /// Where the member names of all open maps stand in the text.
    names: Vec<Range<usize>>,
    /// Each anchored node, with its height.
    anchors: HashMap<usize, (Written, usize)>,
    pub copies: Copies,
}

type Outcome = Result<(), SourceError>;

impl Writer {
    pub(super) fn new(dialect: Dialect, text_length: usize) -> Self {
        let room = text_length.min(16 << 10);
        let out =
            Written { json: String::with_capacity(room), marks: Vec::with_capacity(room / 8) };
        Self {
            dialect,
            out,
            open: Vec::new(),
            names: Vec::new(),
            anchors: HashMap::new(),
            copies: Copies::for_text(text_length),
        }
    }

    /// Returns the document once its outermost value is whole, and begins the next.
    pub(super) fn take_document(&mut self) -> Result<Option<SourceDocument>, SourceError> {
        let Some(root) = self.out.marks.first().filter(|_| self.open.is_empty()) else {
            return Ok(None);
        };
        let start = root.span.start;
        let Written { json, marks } = std::mem::take(&mut self.out);
        let has_anchors = !self.anchors.is_empty();
        self.anchors.clear();
        let mut document = Document::parse(json).map_err(|error| SourceError::new(start, error))?;
        let mut tagged = Vec::new();
        for (ordinal, mark) in marks.iter().enumerate() {
            if let Some(tag) = mark.tag {
                tagged.push((ordinal, tag));
            }
            if mark.is_repeated {
                document.mark_repeated(ordinal);
            }
        }
        let spans = marks.iter().map(|mark| mark.span.clone()).collect();
        Ok(Some(SourceDocument {
            tagged,
            has_anchors,
            ..SourceDocument::translated(document, spans)
        }))
    }

    /// Here and below, an `anchor` of 0 means none.
    pub(super) fn scalar(
        &mut self,
        scalar: Spelled<'_>,
        tag: Option<Tag>,
        anchor: usize,
    ) -> Outcome {
        let Spelled { text, is_plain, span } = scalar;
        let text = &*text;
        let is_merge_key = text == "<<"
            && match (tag, self.dialect.syntax()) {
                (Some(tag), Syntax::Kubectl) => tag == Tag::Merge,
                _ => is_plain,
            };
        let resolve = if self.awaits_key() { scalar::resolve_key } else { scalar::resolve };
        let scalar = resolve(text, is_plain, tag, self.dialect);
        let scalar = scalar.map_err(|problem| SourceError::new(span.start, problem))?;
        let is_local = tag == Some(Tag::Local);
        let start = self.begin();
        let tag = is_local.then_some(LocalTag { has_anchor: anchor != 0 });
        self.out.marks.push(Mark {
            span,
            is_repeated: false,
            is_merge_key,
            is_aliased: false,
            tag,
        });
        scalar.write(&mut self.out.json, self.dialect.values());
        self.finish(start, anchor, 0)
    }

    pub(super) fn alias(&mut self, anchor: usize, offset: usize) -> Outcome {
        let start = self.begin();
        let (node, height) = self
            .anchors
            .get(&anchor)
            .ok_or_else(|| SourceError::new(offset, "the alias contains itself"))?;
        self.copies.spend(node.json.len(), offset)?;
        self.out.json.push_str(&node.json);
        self.out.marks.extend_from_slice(&node.marks);
        self.out.marks[start.mark].is_aliased = true;
        self.finish(start, 0, *height)
    }

    pub(super) fn open(&mut self, is_map: bool, anchor: usize, offset: usize) -> Outcome {
        if self.open.len() == MAX_HEIGHT {
            return Err(too_deep(offset));
        }
        let start = self.begin();
        self.out.json.push(if is_map { '{' } else { '[' });
        self.out.marks.push(Mark {
            span: offset..offset,
            is_repeated: false,
            is_merge_key: false,
            is_aliased: false,
            tag: None,
        });
        self.open.push(Open {
            is_map,
            anchor,
            start,
            children: 0,
            height: 1,
            has_merge_key: false,
        });
        Ok(())
    }

    pub(super) fn close(&mut self, offset: usize) -> Outcome {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let span = &mut self.out.marks[open.start.mark].span;
        span.end = offset;
        if open.height > MAX_HEIGHT {
            return Err(too_deep(span.start));
        }
        self.out.json.push(if open.is_map { '}' } else { ']' });
        if open.is_map && (self.take_names(open.children.div_ceil(2)) || open.has_merge_key) {
            let json = self.out.json.split_off(open.start.json);
            if self.copies.counts_rewrites {
                self.copies.spend(json.len(), offset)?;
            }
            let marks = self.out.marks.split_off(open.start.mark);
            merge::rewrite(Written { json, marks }, self.dialect, &mut self.out)?;
        }
        self.finish(open.start, open.anchor, open.height)
    }

    fn awaits_key(&self) -> bool {
        self.open.last().is_some_and(|open| open.is_map && open.children % 2 == 0)
    }

    /// Writes what parts the next node from the one before it.
    fn begin(&mut self) -> Start {
        if let Some(open) = self.open.last().filter(|open| open.children > 0) {
            self.out.json.push(if open.is_map && open.children % 2 == 1 { ':' } else { ',' });
        }
        Start { json: self.out.json.len(), mark: self.out.marks.len() }
    }

    /// Adds the node that has just been written to its list or map.
    fn finish(&mut self, start: Start, anchor: usize, height: usize) -> Outcome {
        let is_key = self.awaits_key();
        let Written { json, marks } = &mut self.out;
        let offset = marks[start.mark].span.start;
        if anchor != 0 {
            self.copies.spend(json.len() - start.json, offset)?;
            let node = Written {
                json: json[start.json..].to_owned(),
                marks: marks[start.mark..].to_vec(),
            };
            self.anchors.insert(anchor, (node, height));
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        (parent.children, parent.height) = (parent.children + 1, parent.height.max(height + 1));
        if is_key {
            match json.as_bytes()[start.json] {
                b'"' => {}
                b'n' | b'[' | b'{' => {
                    return Err(Problem::KeyIsNoString.at(offset));
                }
                _ => {
                    json.insert(start.json, '"');
                    json.push('"');
                }
            }
            marks[start.mark].tag = None;
            parent.has_merge_key |= marks[start.mark].is_merge_key;
            self.names.push(start.json..json.len());
        }
        Ok(())
    }

    /// Takes the last `count` names off the stack, and returns whether two of them are the same.
    fn take_names(&mut self, count: usize) -> bool {
        let first = self.names.len() - count;
        let names = &self.names[first..];
        let text = |name: &Range<usize>| &self.out.json.as_bytes()[name.clone()];
        let has_repeats = if count <= FEW_MEMBERS {
            (1..count).any(|at| {
                names[..at].iter().any(|earlier| {
                    earlier.len() == names[at].len() && text(earlier) == text(&names[at])
                })
            })
        } else {
            HashSet::<_>::from_iter(names.iter().map(text)).len() < count
        };
        self.names.truncate(first);
        has_repeats
    }
}

fn too_deep(offset: usize) -> SourceError {
    SourceError::new(offset, format!("nested over {MAX_HEIGHT} deep"))
}
