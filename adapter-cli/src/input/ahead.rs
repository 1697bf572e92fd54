//! Parses and judges the input ahead of its turn, a batch at a time and on every core.

use std::io;

use doorward_object::source::yaml::Dialect;
use doorward_object::source::{Object, SourceDocument, objects};
use doorward_object::text::SourceError;
use doorward_simulator::{Judged, ManifestError, Simulator};

use super::recognize::is_manifest;
use super::{Earlier, Source};
use crate::cores;
use crate::render::{Head, Piece};
use crate::report::InputError;

/// A batch holds this much text for each core. Less than this is not worth starting threads for.
const BYTES_PER_CORE: usize = 128 << 10;

/// What a step costs beside its text.
const STEP_BYTES: usize = 256;

/// What the reader meets, in the order of the input.
pub(super) enum Step<C> {
    Begin(Source),
    Chunk(C),
    Unreadable(io::Error),
    End,
    Skip(String),
    Error(InputError),
}

/// A chunk with its documents. Making it changes no state and reports nothing.
pub(super) struct Parsed {
    pub piece: Piece,
    pub documents: Vec<Result<SourceDocument, SourceError>>,
    /// For each document, an early judgment of each object, as far as they were made.
    pub early: Vec<Vec<Option<Judged>>>,
}

#[derive(Default)]
pub(super) struct Batch {
    steps: Vec<Step<Piece>>,
    bytes: usize,
}

impl Batch {
    /// Adds a step, and returns whether the batch is full.
    pub fn push(&mut self, step: Step<Piece>) -> bool {
        self.bytes +=
            STEP_BYTES + if let Step::Chunk(piece) = &step { piece.chunk.text.len() } else { 0 };
        self.steps.push(step);
        self.bytes >= BYTES_PER_CORE && self.bytes >= BYTES_PER_CORE * cores::count()
    }

    pub fn parse(
        self,
        dialect: Dialect,
        simulator: Option<&Simulator<'_>>,
        earlier: Option<&Earlier>,
    ) -> Vec<Step<Parsed>> {
        let is_spread = self.bytes >= BYTES_PER_CORE / 8 && cores::count() > 1;
        let parse = |step| match step {
            Step::Chunk(piece) => {
                Step::Chunk(Parsed::of(piece, dialect, simulator.filter(|_| is_spread), earlier))
            }
            Step::Begin(source) => Step::Begin(source),
            Step::Unreadable(error) => Step::Unreadable(error),
            Step::End => Step::End,
            Step::Skip(file) => Step::Skip(file),
            Step::Error(error) => Step::Error(error),
        };
        if is_spread {
            cores::map(self.steps, parse)
        } else {
            self.steps.into_iter().map(parse).collect()
        }
    }
}

impl Parsed {
    fn of(
        mut piece: Piece,
        dialect: Dialect,
        simulator: Option<&Simulator<'_>>,
        earlier: Option<&Earlier>,
    ) -> Self {
        let documents = piece.chunk.parse_as(dialect);
        let judge = |simulator: &Simulator<'_>, document: &SourceDocument| {
            // An object that fails here is judged again in its turn, which reports the cause.
            cores::map(objects(document.root()), |object| {
                piece.judge(simulator, &object.ok().filter(is_manifest)?, earlier).ok()
            })
        };
        let early = documents
            .iter()
            .map_while(|document| Some(judge(simulator?, document.as_ref().ok()?)))
            .collect();
        Self { piece, documents, early }
    }
}

impl Piece {
    pub(super) fn judge(
        &self,
        simulator: &Simulator<'_>,
        object: &Object<'_>,
        earlier: Option<&Earlier>,
    ) -> Result<Judged, ManifestError> {
        let handling = &self.terms.handling;
        let earlier = earlier.zip(self.scope.as_ref()).and_then(|(earlier, scope)| {
            earlier.version_of(scope, &Head::of(object, handling), object.json)
        });
        simulator.judge_as(object, handling, earlier.as_ref().map(|earlier| earlier.json()))
    }
}
