//! The start of a file that may yet turn out to hold manifests.

use doorward_object::source::yaml::Dialect;
use doorward_object::source::{Chunk, NOT_AN_OBJECT};
use doorward_object::text::Position;

use super::{JudgedChunk, chunks_of};
use crate::render::Origin;
use crate::report::InputError;

/// What has been read of a found file before its first manifest. Most such files never have one, and
/// a parsed chunk takes many times the room of a short text, so only the text is kept.
#[derive(Default)]
pub(super) struct Held {
    text: String,
    /// The places of the values that are no Kubernetes objects.
    non_objects: Vec<Position>,
    /// The first place at which the file is YAML that kubectl cannot parse.
    refusal: Option<InputError>,
}

impl Held {
    /// Keeps the next chunk of the file.
    pub fn add_chunk(&mut self, chunk: &Chunk) {
        self.text.push_str(&chunk.text);
    }

    /// Keeps the place of a value that is an error only in a file of manifests.
    pub fn add_non_object(&mut self, position: Position) {
        self.non_objects.push(position);
    }

    pub fn has_non_object(&self) -> bool {
        !self.non_objects.is_empty()
    }

    /// Keeps a syntax error that counts only in a file of manifests.
    pub fn add_refusal(&mut self, error: InputError) {
        self.refusal.get_or_insert(error);
    }

    /// Takes out the errors that were kept.
    pub fn take_errors(&mut self, file: &str) -> impl Iterator<Item = InputError> {
        let positions = std::mem::take(&mut self.non_objects).into_iter();
        let errors = positions.map(|position| InputError {
            position: Some(position),
            ..InputError::in_file(file, NOT_AN_OBJECT)
        });
        errors.chain(self.refusal.take())
    }

    /// Takes out the chunks, and passes each on. Their errors have been reported, and nothing in
    /// them was judged.
    pub fn release(&mut self, file: &str, dialect: Dialect, each: &mut dyn FnMut(JudgedChunk)) {
        if self.text.is_empty() {
            return;
        }
        let text = std::mem::take(&mut self.text);
        for mut chunk in chunks_of(text.as_bytes()).flatten() {
            let parsed = chunk.parse_as(dialect).into_iter().flatten();
            let documents = parsed.map(|document| (document, None)).collect();
            each(JudgedChunk {
                file: file.to_owned(),
                piece: (chunk, Origin::Itself).into(),
                root: None,
                documents,
            });
        }
    }
}
