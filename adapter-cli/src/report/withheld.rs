//! The lines of a document that a finding must not show, because they may hold a Secret's value.

use std::ops::Range;

use doorward_engine::secret::secret_spans;
use doorward_object::source::SourceDocument;

pub(super) struct Withheld {
    document: Range<usize>,
    /// The byte ranges that may hold a Secret's values. They are sorted and do not overlap.
    secrets: Vec<Range<usize>>,
    pub has_anchors_and_secrets: bool,
}

impl Withheld {
    /// `text` is the source of the document.
    pub fn of(document: &SourceDocument, text: &str) -> Self {
        let mut spans = secret_spans(document);
        spans.sort_by_key(|span| span.start);
        let mut secrets: Vec<Range<usize>> = Vec::new();
        for span in spans {
            // A YAML block's span runs up to the start of the next block, so it may include the
            // dash of the next list item. Trim that, or the next line would be withheld too.
            let written = text
                .get(span.clone())
                .map(|source| source.trim_end_matches([' ', '-', '\r', '\n']));
            let end = written.map_or(span.end, |written| span.start + written.len().max(1));
            match secrets.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(end),
                _ => secrets.push(span.start..end),
            }
        }
        let has_anchors_and_secrets = !secrets.is_empty() && document.has_anchors();
        Self { document: document.span_of(document.root()), secrets, has_anchors_and_secrets }
    }

    pub fn is_of(&self, document: &SourceDocument) -> bool {
        self.document == document.span_of(document.root())
    }

    /// Whether this line of `text` must be withheld. That is so if it holds part of a Secret, or
    /// text outside the document, which may belong to another document or to an unparsable one.
    pub fn covers(&self, line: Range<usize>, text: &str) -> bool {
        let next = self.secrets.partition_point(|secret| secret.end <= line.start);
        let before = text.get(line.start..self.document.start).unwrap_or_default().trim();
        let after = text.get(self.document.end..line.end).unwrap_or_default().trim();
        self.secrets.get(next).is_some_and(|secret| secret.start < line.end)
            || !matches!(before, "" | "---")
            || !(after.is_empty() || after.starts_with('#'))
    }
}
