//! Applies and reports each step of the input in its turn.

use std::path::Path;

use doorward_engine::state::StoredObject;
use doorward_object::source::{NOT_AN_OBJECT, SourceDocument, may_spell, objects};
use doorward_object::text::printable;
use doorward_simulator::{Judged, Note};

use super::ahead::{Parsed, Step};
use super::earlier::Manifest;
use super::recognize::{
    has_lost_metadata, is_at_template, is_local, is_manifest, is_other_yaml, may_be_chart_data,
    resembles_object,
};
use super::{Changed, JudgedChunk, Memory, Reader};
use crate::render::{Head, Piece};
use crate::report::{InputError, Locator};

/// The chunk whose turn it is.
struct Place<'a> {
    piece: &'a Piece,
    locator: Locator<'a>,
}

impl Place<'_> {
    fn input_error(&mut self, offset: usize, problem: impl std::fmt::Display) -> InputError {
        match self.piece.origin.file() {
            Some(file) => InputError::in_file(&file, problem),
            None => self.locator.input_error(offset, problem),
        }
    }
}

impl Reader<'_, '_> {
    pub(super) fn take(&mut self, step: Step<Parsed>) {
        match step {
            Step::Begin(source) => self.source = source,
            Step::Chunk(_) | Step::Unreadable(_) if self.source.is_template => {}
            Step::Chunk(parsed) => self.chunk(parsed),
            Step::Unreadable(error) => {
                self.take_for_manifests();
                self.report.input_error(InputError::in_file(&self.source.name, error));
            }
            Step::End if self.source.may_be_other => {
                self.report.skip_file(std::mem::take(&mut self.source).name)
            }
            Step::End => self.report.count_file(),
            Step::Skip(file) => self.report.skip_file(file),
            Step::Error(error) => self.report.input_error(error),
        }
    }

    fn chunk(&mut self, Parsed { piece, documents, early }: Parsed) {
        let file = self.source.name.clone();
        let mut judged = Vec::new();
        let mut early = early.into_iter();
        let chunk = &piece.chunk;
        let place = &mut Place { piece: &piece, locator: Locator::new(&file, chunk) };
        for document in documents {
            match document {
                Ok(document) => {
                    let changed = self.document(&document, early.next().unwrap_or_default(), place);
                    judged.push((document, changed));
                }
                Err(error)
                    if self.source.may_be_other
                        && is_at_template(&chunk.text, error.offset)
                        && may_be_chart_data(Path::new(&file)) =>
                {
                    self.source.is_template = true;
                    return self
                        .report
                        .note(Note::about(printable(&file), "skipped as a raw template"));
                }
                Err(error) if self.source.may_be_other && is_other_yaml(&chunk.text) => {
                    self.source.held.add_refusal(place.input_error(error.offset, error.problem));
                }
                // Such a file has shown itself to be other data, such as a program's output.
                Err(error)
                    if self.source.may_be_other
                        && self.source.held.has_non_object()
                        && !may_spell(&chunk.text, ["apiVersion"]) =>
                {
                    self.source.held.add_refusal(place.input_error(error.offset, error.problem));
                }
                Err(error) => {
                    self.take_for_manifests();
                    self.report.input_error(place.input_error(error.offset, error.problem));
                }
            }
        }
        if self.source.may_be_other {
            self.source.held.add_chunk(chunk);
        } else {
            self.source.held.release(&file, self.dialect, self.each);
            let root = self.source.root.clone();
            (self.each)(JudgedChunk { file, piece, root, documents: judged });
        }
    }

    /// Marks the file as a manifest file. Anything in it that is not a manifest is then an error,
    /// so the errors that were held back are reported now.
    fn take_for_manifests(&mut self) {
        self.source.may_be_other = false;
        for error in self.source.held.take_errors(&self.source.name) {
            self.report.input_error(error);
        }
    }

    fn document(
        &mut self,
        document: &SourceDocument,
        early: Vec<Option<Judged>>,
        place: &mut Place<'_>,
    ) -> Option<Changed> {
        let mut changes = Vec::new();
        let mut secrets_read = Vec::new();
        let mut early = early.into_iter();
        for found in objects(document.root()) {
            let json = found.as_ref().map_or_else(|&json| json, |object| object.json);
            let early = early.next().flatten();
            let start = document.span_of(json).start;
            let is_nameless =
                self.source.may_be_other && found.as_ref().is_ok_and(has_lost_metadata);
            if is_nameless && self.passes_nameless {
                self.take_for_manifests();
                let problem =
                    "has no metadata, so it is written unjudged and kubectl will refuse it";
                self.report.warn(place.input_error(start, problem).to_string());
                continue;
            }
            if self.source.may_be_other
                && !is_nameless
                && !found.as_ref().map_or_else(|_| resembles_object(json), is_manifest)
            {
                self.source.held.add_non_object(place.locator.advance(start));
                continue;
            }
            self.take_for_manifests();
            let earlier = self.memory.earlier();
            let head = found
                .as_ref()
                .ok()
                .filter(|_| place.piece.scope.is_some())
                .map(|object| Head::of(object, &place.piece.terms.handling));
            let applied = match (found, &mut self.simulator) {
                (Ok(object), Some(simulator)) if !is_local(&object, document) => {
                    let early = early.filter(|judged| simulator.still_holds(judged));
                    let judged =
                        early.map_or_else(|| place.piece.judge(simulator, &object, earlier), Ok);
                    judged.map(|judged| simulator.commit(judged)).map_err(|error| error.to_string())
                }
                (Ok(_), _) => continue,
                (Err(_), _) => Err(NOT_AN_OBJECT.to_owned()),
            };
            match applied {
                Ok(mut admission) => {
                    if let Some(problem) = admission.error.take() {
                        self.report.input_error(place.input_error(start, problem));
                    }
                    changes.extend(admission.changed.take().map(|changed| (json, changed)));
                    secrets_read.append(&mut admission.secrets_read);
                    admission.fold_repeats();
                    let mut written = place.locator.written(document, json, &admission);
                    written.root.clone_from(&self.source.root);
                    self.sources.relocate(&mut written, place.piece, json, &admission);
                    if let Some(placeholders) = self.placeholders {
                        let variables = place.piece.terms.variables;
                        placeholders.suppress(json, variables, &mut admission, &mut written);
                    }
                    let is_refused = admission
                        .findings
                        .iter()
                        .any(|finding| finding.is_refusal && finding.created_kind.is_none());
                    if let Memory::Recording(recorded) = &mut self.memory
                        && let Some((scope, head)) = place.piece.scope.clone().zip(head)
                        && !is_refused
                        && !head.name.is_empty()
                    {
                        let variables = place.piece.terms.variables;
                        recorded.push((
                            scope,
                            head,
                            Manifest { object: StoredObject::copy_of(json), variables },
                        ));
                    }
                    self.report.deployed_object(admission, written, &place.piece.terms.secrets);
                }
                Err(problem) => self.report.input_error(place.input_error(start, problem)),
            }
        }
        let changed = (!changes.is_empty()).then(|| document.with_replaced(&changes))?;
        let changed =
            changed.map_err(|error| self.report.input_error(place.input_error(0, error.problem)));
        Some(Changed { document: changed.ok()?, secrets_read })
    }
}
