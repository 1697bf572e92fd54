//! Documents that people wrote in YAML or JSON, with the position of each value in the source text.

mod blank;
mod counterpart;
mod decode;
mod files;
mod manifest;
mod search;
mod split;
mod token;
pub mod yaml;

use std::ops::Range;

pub use blank::is_blank;
pub use counterpart::Counterpart;
pub use decode::Decoded;
pub use files::{
    File, FileError, files_to_read, is_kustomization, is_test_suite, read_files, read_text,
};
pub use manifest::{NOT_AN_OBJECT, Object, may_spell, objects};
pub use search::{Found, files_at, files_below, files_even_hidden, is_data_file, is_hidden, stamp};
pub use split::{Chunk, Splitter};

use crate::json::{Document, FieldPath, Json, Scanner, Step, SyntaxError};
use crate::text::SourceError;
use yaml::Dialect;

/// A document converted to JSON, with the position of each value in its source text.
#[derive(Debug)]
pub struct SourceDocument {
    document: Document<'static>,
    spans: Spans,
    /// The scalars that have a local tag, by their ordinal.
    tagged: Vec<(usize, LocalTag)>,
    has_anchors: bool,
}

/// A YAML tag such as `!name`, which JSON drops.
#[derive(Clone, Copy, Debug)]
pub struct LocalTag {
    /// Whether the value also has an anchor.
    pub has_anchor: bool,
}

#[derive(Debug)]
enum Spans {
    /// The document is the source text from this offset on.
    Verbatim(usize),
    /// The source span of each value and member name, in document order.
    Translated(Vec<Range<usize>>),
}

impl From<SyntaxError> for SourceError {
    fn from(error: SyntaxError) -> Self {
        Self::new(error.offset(), error)
    }
}

impl SourceDocument {
    pub(crate) fn translated(document: Document<'static>, spans: Vec<Range<usize>>) -> Self {
        Self { document, spans: Spans::Translated(spans), tagged: Vec::new(), has_anchors: false }
    }

    /// Wraps a document that is identical to the source text from the offset `start` on.
    fn verbatim(document: Document<'static>, start: usize) -> Self {
        Self { document, spans: Spans::Verbatim(start), tagged: Vec::new(), has_anchors: false }
    }

    /// Reads a text that is one JSON value.
    pub fn json(text: &str) -> Result<Self, SourceError> {
        Ok(Self::verbatim(Document::parse(text.to_owned())?, 0))
    }

    /// The outermost value.
    pub fn root(&self) -> Json<'_> {
        self.document.root()
    }

    /// The byte range of one of this document's values in the source text.
    pub fn span_of(&self, value: Json<'_>) -> Range<usize> {
        match &self.spans {
            Spans::Verbatim(start) => start + value.span().start..start + value.span().end,
            Spans::Translated(spans) => spans.get(value.ordinal()).cloned().unwrap_or_default(),
        }
    }

    /// Returns a copy of the document with the values in `changes` replaced. They must be given in
    /// document order.
    pub fn with_replaced(
        &self,
        changes: &[(Json<'_>, Document<'_>)],
    ) -> Result<Document<'static>, SourceError> {
        let changes = changes.iter().map(|(old, new)| (*old, new.root().raw()));
        Ok(Document::parse(self.root().with_replaced(changes))?)
    }

    /// The fields of `object` whose value has a local tag.
    pub fn tagged_in(&self, object: Json<'_>) -> impl Iterator<Item = (FieldPath, LocalTag)> {
        let values = self.tagged.iter().map(move |&(ordinal, tag)| (object.other(ordinal), tag));
        values
            .filter(move |(value, _)| object.contains(*value))
            .map(move |(value, tag)| (FieldPath::between(object, value), tag))
    }

    /// The offset in the source text of a value whose key its mapping has more than once.
    pub fn first_repeated_key(&self) -> Option<usize> {
        let (_, value) = self.root().descendants().flat_map(Json::repeated_members).next()?;
        Some(self.span_of(value).start)
    }

    /// Whether the source text has a YAML anchor, through which two fields may share a value.
    pub fn has_anchors(&self) -> bool {
        self.has_anchors
    }

    /// Whether the source text is JSON.
    pub fn is_json(&self) -> bool {
        matches!(self.spans, Spans::Verbatim(_))
    }

    /// The source range of the name of the field at `path` below `from`. If that field is missing,
    /// the nearest field that encloses it is used.
    pub fn span_at<'a>(&'a self, from: Json<'a>, path: &FieldPath) -> Range<usize> {
        self.span_of(Self::nearest(from, path).0)
    }

    /// The source range of the bytes `token` of the string at `path` below `from`. `text` is the
    /// document's source.
    pub fn span_of_token<'a>(
        &'a self,
        text: &str,
        from: Json<'a>,
        path: &FieldPath,
        token: Range<usize>,
    ) -> Range<usize> {
        let (name, value) = Self::nearest(from, path);
        let scalar = self.span_of(value);
        let inside = (text.get(scalar.clone()).zip(value.as_str()))
            .and_then(|(written, value)| token::spelling_of(written, &value, token));
        inside.map_or(self.span_of(name), |range| {
            scalar.start + range.start..scalar.start + range.end
        })
    }

    /// The name and the value of the field at `path`, or of the nearest field that encloses it.
    fn nearest<'a>(mut from: Json<'a>, path: &FieldPath) -> (Json<'a>, Json<'a>) {
        let mut mark = from;
        for step in &path.0 {
            let found = match step {
                Step::Index(index) => from.items().nth(*index).map(|item| (item, item)),
                Step::Member(name) | Step::Key(name) => from
                    .named_members()
                    .filter(|(key, _)| key.as_str().is_some_and(|key| key == *name))
                    .last(),
            };
            let Some(found) = found else { break };
            (mark, from) = found;
        }
        (mark, from)
    }
}

/// Reads the documents of a manifest text as kubectl does: as a sequence of JSON values if the text
/// begins like JSON, and otherwise as YAML. The iterator ends after its first error.
pub fn documents(text: &str) -> impl Iterator<Item = Result<SourceDocument, SourceError>> {
    documents_in(text, Dialect::Kubectl)
}

/// Like [`documents`], for a text that need not pass through kubectl, such as a policy file or a test
/// suite. It may also use the syntax of YAML 1.2.
pub fn own_documents(text: &str) -> impl Iterator<Item = Result<SourceDocument, SourceError>> {
    documents_in(text, Dialect::Own)
}

fn documents_in(
    text: &str,
    dialect: Dialect,
) -> Box<dyn Iterator<Item = Result<SourceDocument, SourceError>> + '_> {
    let as_yaml = || yaml::Documents::new(text, dialect);
    // A map whose first key has no double quotes is YAML, and should get YAML's errors.
    let members = text.trim_start().strip_prefix('{').map(str::trim_start);
    if !members.is_some_and(|members| members.starts_with(['"', '}'])) {
        return Box::new(as_yaml());
    }
    // YAML in brackets may begin in the same way, and so does YAML whose first document is JSON.
    let values = Vec::from_iter(json_values(text));
    if values.iter().all(Result::is_ok) || as_yaml().any(|document| document.is_err()) {
        Box::new(values.into_iter())
    } else {
        Box::new(as_yaml())
    }
}

fn json_values(text: &str) -> impl Iterator<Item = Result<SourceDocument, SourceError>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = Some(text[next..].trim_start()).filter(|rest| !rest.is_empty())?;
        let start = text.len() - rest.len();
        let mut scanner = Scanner::new(0, usize::MAX);
        let scanned = scanner.scan(rest.as_bytes(), true);
        next = scanned.map_or(text.len(), |length| start + length);
        Some(match scanned {
            Ok(length) => {
                let document = scanner.into_document(rest[..length].to_owned().into());
                Ok(SourceDocument::verbatim(document, start))
            }
            Err(error) => Err(SourceError::new(start + error.offset(), error)),
        })
    })
}
