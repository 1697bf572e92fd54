//! Finds the line and column of a field in its source file.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use doorward_object::json::Json;
use doorward_object::source::{Chunk, SourceDocument};
use doorward_object::text::{Position, printable};
use doorward_simulator::{Admission, Finding, Level};

use super::RootName;
use super::baseline::Unmasked;
use super::withheld::Withheld;

/// A source line of this length or more, as in compact JSON, is not shown with a finding.
const MAX_LINE_BYTES: usize = 1000;

/// A place in a file.
pub(crate) struct Spot {
    pub file: String,
    pub position: Position,
    /// The source line, if it can be shown, and the range of its bytes to underline.
    pub line: Option<(String, Range<usize>)>,
    /// If the place sets a variable, the file and the line that have the field.
    pub used_at: Option<(String, usize)>,
}

/// Where an object and its findings are written.
pub(crate) struct Written {
    pub file: String,
    /// The kustomization or the chart that the object was rendered from.
    pub root: Option<Arc<RootName>>,
    /// The place of each finding. A change by a mutation has none.
    pub spots: Vec<Option<Spot>>,
    /// Whether the object may share a value with a Secret, through a YAML anchor.
    pub may_share_secret: bool,
    /// It is there if Secrets went into the object's build, and there is a baseline to compare with.
    pub unmasked: Option<Unmasked>,
}

/// Why some input cannot be judged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct InputError {
    pub file: Option<String>,
    pub position: Option<Position>,
    pub problem: String,
}

impl InputError {
    pub fn new(problem: impl Display) -> Self {
        Self { file: None, position: None, problem: printable(&problem.to_string()).into_owned() }
    }

    pub fn in_file(file: &str, problem: impl Display) -> Self {
        Self { file: Some(file.to_owned()), ..Self::new(problem) }
    }
}

impl Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_deref().map(printable), self.position) {
            (Some(file), Some(Position { line, column })) => write!(f, "{file}:{line}:{column}: "),
            (Some(file), None) => write!(f, "{file}: "),
            (None, _) => Ok(()),
        }?;
        f.write_str(&self.problem)
    }
}

/// Finds places in one chunk of a file.
pub(crate) struct Locator<'a> {
    file: &'a str,
    chunk: &'a Chunk,
    known: Bookmark,
}

/// What a locator has worked out, so that a long `List` is not rescanned for every item.
#[derive(Clone)]
pub(crate) struct Bookmark {
    /// The offset of the last object. Lines are counted on from there.
    offset: usize,
    position: Position,
    /// The lines to withhold in the last document that had a finding.
    withheld: Option<Arc<Withheld>>,
}

impl<'a> Locator<'a> {
    /// Creates a locator at the start of the chunk.
    pub fn new(file: &'a str, chunk: &'a Chunk) -> Self {
        Self::at(file, chunk, Bookmark { offset: 0, position: chunk.start, withheld: None })
    }

    /// Creates a locator that continues from a bookmark in the same chunk.
    pub fn at(file: &'a str, chunk: &'a Chunk, bookmark: Bookmark) -> Self {
        Self { file, chunk, known: bookmark }
    }

    /// Makes a bookmark from which the fields of `object` are found without reading other objects.
    pub fn bookmark(&mut self, document: &SourceDocument, object: Json<'_>) -> Bookmark {
        self.advance(document.span_of(object).start);
        self.withheld(document);
        self.known.clone()
    }

    fn position(&self, offset: usize) -> Position {
        let text = self.chunk.text.as_bytes();
        let end = offset.min(text.len());
        match text.get(self.known.offset..end) {
            Some(between) => self.known.position.after(between),
            None => self.chunk.start.after(&text[..end]),
        }
    }

    /// Returns the position of an offset, and counts lines from there on.
    pub fn advance(&mut self, offset: usize) -> Position {
        self.known.position = self.position(offset);
        self.known.offset = offset.min(self.chunk.text.len());
        self.known.position
    }

    pub fn input_error(&mut self, offset: usize, problem: impl Display) -> InputError {
        InputError {
            position: Some(self.advance(offset)),
            ..InputError::in_file(self.file, problem)
        }
    }

    /// The bytes of the chunk that a finding about `object` marks. One about the whole object marks
    /// its name.
    pub fn span(
        &self,
        document: &SourceDocument,
        object: Json<'_>,
        finding: &Finding,
    ) -> Range<usize> {
        match (&finding.place, finding.token.clone()) {
            (path, Some(token)) => document.span_of_token(&self.chunk.text, object, path, token),
            (path, None) if path.is_root() => {
                document.span_at(object, &["metadata", "name"].into())
            }
            (path, None) => document.span_at(object, path),
        }
    }

    pub fn written(
        &mut self,
        document: &SourceDocument,
        object: Json<'_>,
        admission: &Admission,
    ) -> Written {
        let spots = admission.findings.iter().map(|finding| {
            (finding.level() != Level::Change).then(|| self.spot(document, object, finding))
        });
        let spots = spots.collect();
        let may_share_secret = !admission.explanation.is_empty()
            && admission.kind != "Secret"
            && !document.is_json()
            && self.withheld(document).has_anchors_and_secrets;
        Written { file: self.file.to_owned(), root: None, spots, may_share_secret, unmasked: None }
    }

    pub fn spot(&mut self, document: &SourceDocument, object: Json<'_>, finding: &Finding) -> Spot {
        self.advance(document.span_of(object).start);
        let span = self.span(document, object, finding);
        let text = &self.chunk.text;
        let line = self.line(span.clone()).filter(|(line, mark)| {
            let start = span.start - mark.start;
            !self.withheld(document).covers(start..start + line.len(), text)
        });
        let line = line.map(|(line, mark)| (line.to_owned(), mark));
        Spot {
            file: self.file.to_owned(),
            position: self.position(span.start),
            line,
            used_at: None,
        }
    }

    fn withheld(&mut self, document: &SourceDocument) -> &Withheld {
        let cached = &mut self.known.withheld;
        cached.take_if(|withheld| !withheld.is_of(document));
        cached.get_or_insert_with(|| Arc::new(Withheld::of(document, &self.chunk.text)))
    }

    fn line(&self, span: Range<usize>) -> Option<(&'a str, Range<usize>)> {
        let text = self.chunk.text.as_str();
        let (before, after) = text.as_bytes().split_at_checked(span.start)?;
        let is_inside = |byte: &&u8| !matches!(byte, b'\n' | b'\r');
        let column = before.iter().rev().take(MAX_LINE_BYTES).take_while(is_inside).count();
        let rest = after.iter().take(MAX_LINE_BYTES).take_while(is_inside).count();
        let line = text.get(span.start - column..span.start + rest)?;
        let is_whole =
            line.len() < MAX_LINE_BYTES && (column < span.start || self.chunk.start.column == 1);
        is_whole.then_some((line, column..column + span.len().min(rest)))
    }
}
