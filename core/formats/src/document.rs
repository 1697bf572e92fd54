//! A document on its way through the loader.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use doorward_engine::Reporting;
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json, Step};
use doorward_object::source::SourceDocument;
use doorward_object::text::{Position, shortened};

use crate::diagnostic::Diagnostics;
use crate::{KindPattern, Location, Severity, UnitId};

/// What stays known of a document once its text has been read.
#[derive(Debug)]
pub struct DocumentInfo {
    /// Its place in [`Loaded::documents`](crate::Loaded::documents).
    pub index: usize,
    /// The unit that holds it.
    pub unit: UnitId,
    /// Where it begins.
    pub location: Location,
    /// Its kind, as it is written.
    pub kind: String,
    /// Its `metadata.name`.
    pub name: String,
    /// Its name in Doorward, which may also say its namespace or its kind.
    pub full_name: String,
    /// The pattern that it matches, if any format has one.
    pub pattern: Option<&'static KindPattern>,
    /// Whether it was found in a cluster, and not given by the user.
    pub is_found: bool,
    /// What it says about reports of its findings.
    pub reporting: Reporting,
}

/// Reads Kyverno's annotations and its switch for scans, which a policy of any format may have.
pub(crate) fn reporting_of(document: Json<'_>) -> Reporting {
    let annotation = |key| {
        let text = document.find_str(&["metadata", "annotations", key])?;
        Some(Arc::from(shortened(&text, 100)))
    };
    let is_off = |path: &[&str]| document.find(path).and_then(Json::as_bool) == Some(false);
    Reporting {
        category: annotation("policies.kyverno.io/category"),
        severity: annotation("policies.kyverno.io/severity"),
        spares_stored_objects: is_off(&["spec", "background"])
            || is_off(&["spec", "evaluation", "background", "enabled"]),
    }
}

impl DocumentInfo {
    /// Whether the document is of a kind that the API server itself checks and runs.
    pub fn is_native(&self) -> bool {
        self.pattern.is_some_and(|pattern| pattern.is_native)
    }

    /// Whether the document becomes a policy, if it loads.
    pub fn becomes_policy(&self) -> bool {
        self.pattern.is_some_and(KindPattern::becomes_policy)
    }

    /// The severity of passing a limit that only Doorward has.
    pub(crate) fn own_limit(&self) -> Severity {
        self.pattern.map_or(Severity::Invalid, KindPattern::own_limit)
    }
}

/// A document, as a format gets it.
pub(crate) struct Document<'a> {
    pub json: Json<'a>,
    pub pattern: &'static KindPattern,
    pub info: Arc<DocumentInfo>,
}

/// The text from which documents are being added. It remembers the last position that it gave, so
/// that lines are counted only once.
pub struct SourceText<'a> {
    pub(crate) unit: UnitId,
    file: Arc<Path>,
    text: &'a str,
    start: Position,
    last_offset: usize,
    last_position: Position,
}

impl<'a> SourceText<'a> {
    /// `start` is the position in `file` at which `text` begins.
    pub fn new(unit: UnitId, file: &Path, text: &'a str, start: Position) -> Self {
        Self { unit, file: file.into(), text, start, last_offset: 0, last_position: start }
    }

    pub(crate) fn locate(&mut self, span: Range<usize>) -> Location {
        let location = self.locate_near(span);
        self.last_offset = location.span.start.min(self.text.len());
        self.last_position = location.position.unwrap_or(self.start);
        location
    }

    /// Like `locate`, for a place after which an earlier one may be asked for.
    fn locate_near(&self, span: Range<usize>) -> Location {
        let text = &self.text.as_bytes()[..span.start.min(self.text.len())];
        // The offset goes back when a YAML alias stands for a value that was written earlier.
        let position = match text.get(self.last_offset..) {
            Some(rest) => self.last_position.after(rest),
            None => self.start.after(text),
        };
        Location { file: Arc::clone(&self.file), position: Some(position), span }
    }

    /// The place of a fault of `object`.
    pub(crate) fn locate_fault(
        &self,
        source: &SourceDocument,
        object: Json<'_>,
        fault: &Fault,
    ) -> Location {
        self.locate_near(match fault.detail.token.clone() {
            Some(token) => source.span_of_token(self.text, object, fault.field(), token),
            None => source.span_at(object, fault.field()),
        })
    }
}

impl Diagnostics {
    /// Adds the expressions whose start YAML has taken for a tag, in place of the errors that follow
    /// from that. Such an expression may still compile, with a part missing. If `&&` follows, YAML
    /// takes that for an anchor, which kubectl refuses.
    pub(crate) fn add_tagged(&mut self, source: &SourceDocument, object: Json<'_>) {
        const PROBLEM: &str =
            "YAML drops a leading ! and the word after it as a tag; put the expression in quotes";
        for (field, tag) in source.tagged_in(object).filter(|(field, _)| is_expression(field)) {
            let errors = self.0.extract_if(.., |(severity, fault)| {
                *severity != Severity::Warning && *fault.field() == field
            });
            let own = if tag.has_anchor { Severity::RefusedByApiServer } else { Severity::Warning };
            let severity = errors.map(|(severity, _)| severity).fold(own, Ord::min);
            self.add(severity, Fault::new(FaultKind::Invalid, field, PROBLEM));
        }
    }
}

fn is_expression(field: &FieldPath) -> bool {
    let Some(Step::Member(name)) = field.0.last() else { return false };
    ["expression", "messageExpression", "valueExpression"].contains(&&**name)
}
